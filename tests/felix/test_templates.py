import json

import pytest

from d2t_jax.config import EditSettings
from d2t_jax.data.corpora.fusion import fusion_steps
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split, statistics
from d2t_jax.errors import UserError
from d2t_jax.inputs.templates import Templates
from d2t_jax.matching import Matcher
from d2t_jax.systems.felix.lexicalizer import Lexicalizer, mine
from d2t_jax.systems.felix.pairs import text_pairs

BORN, WORKS = Fact("Ada_King", "birthPlace", "London"), Fact("Ada_King", "employer", "Acme Inc.")
FRIENDLY, FOOD = Fact("Aromi", "familyFriendly", "no"), Fact("Aromi", "food", "Thai")


def read(tmp_path, content):
    path = tmp_path / "mine.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return Templates.read([str(path)])


@pytest.mark.parametrize(
    "content",
    [
        {"birthPlace": ["<subject> was born in <object>."]},
        {"Birth place": "<Subject> was  born in <OBJECT> ."},
        '\ufeff{\r\n"birth_place": ["<subject> was born in <object>."]}\r\n',
    ],
)
def test_a_file_as_people_type_it(tmp_path, content):
    assert read(tmp_path, content).first(BORN) == "Ada King was born in London."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{'a': 1}", "not JSON"),
        ([], "Write templates as"),
        ({"a": [3]}, "list of sentences"),
        ({"a": ["<subject> is."]}, "<object> and <subject>"),
        ({"a": ["<subject> is <object> at <place>."]}, "no others"),
        ({"a": ["<subject> <object1> <object2>"]}, "two predicates"),
        ({"a": {"maybe": ["<subject>."]}}, "yes and no"),
        ('{"a": [], "a": []}', "twice"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    with pytest.raises(UserError, match=f"mine.json.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("fact", "sentence"),
    [
        (WORKS, "The employer of Ada King is Acme Inc."),
        (FRIENDLY, "Aromi is not family friendly."),
        (Fact("Inn", "hasGarden", "No"), "Inn has no garden."),
        (Fact("<object>", "<subject>", r"\1"), r"The <subject> of <object> is \1."),
    ],
)
def test_any_fact_has_a_sentence_that_states_it(fact, sentence):
    assert Templates().first(fact) == sentence
    assert not Matcher().match([fact], sentence).missing


def test_only_general_wording_is_mined():
    texts = (
        *("Ada King was born in London.", "She was born in London."),
        *("Ada King was born in London, England.", "Ada King was born in London in 1815."),
    )
    assert mine([Record((BORN,), texts)]).table == {
        "birthPlace": ["<subject> was born in <object>."]
    }


def test_a_mined_template_that_says_more_than_its_fact_is_dropped():
    texts = ("Ada King was born in London.", "The famous poet Ada King was born in London.")
    assert len(mine([Record((BORN,), texts)]).table["birthPlace"]) == 2
    assert len(mine([Record((BORN,), texts)], cautious=True).table["birthPlace"]) == 1
    assert not mine([Record((BORN,), texts[1:])], cautious=True).table


def test_without_a_template_only_a_run_that_has_the_built_in_wording_uses_it():
    def sentence(**settings):
        return Lexicalizer(Templates(), None, EditSettings(**settings)).options((BORN,))[0].text

    assert sentence() == "Ada King was born in London."
    assert sentence(wording=False) == "The birth place of Ada King is London."
    assert sentence(mend=False) == sentence(wording=False)


def test_facts_that_never_come_alone_give_single_and_double_templates():
    texts = (
        "Aromi serves Thai food and is not family friendly.",
        "Aromi cooks Thai meals. Aromi is not family friendly.",
    )
    templates = mine([Record((FOOD, FRIENDLY), texts)])
    lexicalizer = Lexicalizer(
        Templates(json.loads(json.dumps(templates.table))), None, EditSettings()
    )
    near = Fact("Aromi", "near", "Bo")
    assert lexicalizer.plan((FOOD, near, FRIENDLY)) == [(FOOD, FRIENDLY), (near,)]
    assert lexicalizer.options((FOOD, FRIENDLY))[0].text == texts[0]
    assert templates.first(FOOD) == "Aromi cooks Thai meals."
    assert templates.first(FRIENDLY._replace(object="yes")) == "Aromi is family friendly."


def test_the_most_fluent_template_is_picked():
    templates = Templates({"birthPlace": ["<subject>, <object>.", "<subject> is from <object>."]})
    picked = Lexicalizer(templates, lambda texts: list(map(len, texts)), EditSettings()).best(
        [(BORN,)]
    )
    assert picked[BORN,].text == "Ada King is from London."


def test_pairs_go_from_an_entry_to_one_with_another_fact():
    small = Record((BORN,), ("London bore Ada King.", "Ada King is from London."))
    large = Record((WORKS, BORN), ("Ada King is from London and works at Acme Inc.",))
    added = " Ada King has worked for Acme Inc."
    (step,) = fusion_steps([small, large, Record((FOOD,), ("Thai.",))])
    assert (step.facts, step.text_so_far) == ((BORN, WORKS), small.references[0])

    def sources(records, method):
        settings = EditSettings(pairs=method)
        return [
            x.source
            for x in text_pairs(records, Lexicalizer(Templates(), None, settings), settings)
        ]

    assert sources([small, large], "all") == [text + added for text in small.references]
    assert sources([small, large], "closest") == [small.references[1] + added]
    assert sources([large], "closest") == [small.references[1] + added]


@pytest.mark.real_data
def test_enriched_webnlg_has_the_published_pairs(data_dir):
    counts = statistics(DataSettings("webnlg_enriched", str(data_dir / "webnlg_enriched")))
    pairs = [counts[f"{split}_fusion"]["inputs"] for split in ("train", "dev", "test")]
    assert pairs == [6616, 136, 283]


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "files"), [("webnlg_enriched", ["webnlg"]), ("e2e", ["e2e", "e2e_double"])]
)
def test_published_templates_state_every_value(data_dir, name, files):
    templates = Templates.read([str(data_dir / f"templates/{file}.json") for file in files])
    lexicalizer = Lexicalizer(templates, None, EditSettings())
    records = load_split(DataSettings(name, str(data_dir / name)), "dev")
    plans = [lexicalizer.plan(record.facts) for record in records]
    assert any(len(plan[0]) == 2 for plan in plans) == (name == "e2e")
    for record, plan in zip(records, plans, strict=True):
        text = " ".join(lexicalizer.options(facts)[0].text for facts in plan)
        assert not Matcher().match(record.facts, text).missing, text


def test_a_later_file_replaces_a_predicate_however_it_is_spelled(tmp_path):
    files = {
        "a": {"birthPlace": ["<subject> <object>."]},
        "b": {"birth_place": "<object> bore <subject>"},
    }
    for name, table in files.items():
        (tmp_path / name).write_text(json.dumps(table))
    found = Templates.read([str(tmp_path / name) for name in files])
    assert list(found.of([BORN])) == ["London bore Ada King."]


def test_an_answer_is_kept_apart_from_a_value():
    templates = Templates(
        {
            "vegan": {"yes": "<subject> is vegan."},
            "familyFriendly": "<subject>, for families: <object>.",
            "food, not_family_friendly": "<subject> has <object1> food and no children.",
        }
    )
    assert not templates.of([Fact("X", "isVegan", "partly")])
    assert not templates.of([Fact("X", "vegan", "no")])
    assert templates.first(FRIENDLY) == "Aromi, for families: no."
    assert list(templates.of([FRIENDLY, FOOD])) == ["Aromi has Thai food and no children."]


def test_a_template_that_hides_its_fact_is_replaced_with_a_warning(caplog):
    templates = Templates({"familyFriendly": {"no": "<subject> bars children."}})
    (sentence,) = Lexicalizer(templates, None, EditSettings()).options((FRIENDLY,))
    assert sentence.text == "Aromi is not family friendly."
    assert "bars children" in caplog.text


def test_values_that_share_a_mention_give_no_template():
    assert not mine(
        [Record((Fact("New_York", "city", "New York"),), ("New York is a city.",))]
    ).table


@pytest.mark.parametrize(
    ("mend", "sentence"),
    [(True, "Soho is part of London."), (False, "The is part of of Soho is London.")],
)
def test_a_predicate_that_is_a_verb_becomes_the_sentences_verb(mend, sentence):
    lexicalizer = Lexicalizer(Templates(), None, EditSettings(mend=mend))
    assert [x.text for x in lexicalizer.options((Fact("Soho", "isPartOf", "London"),))] == [
        sentence
    ]
