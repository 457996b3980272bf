import cProfile
import itertools
import json
import logging
import pstats
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.guard import guarded
from d2t_jax.inputs.linearization import linearize
from d2t_jax.matching import Matcher
from d2t_jax.matching.profile import DataProfile
from d2t_jax.matching.schema import Column
from d2t_jax.runs.lifecycle import load_system, train_run
from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.templates.wording import describe
from tests import tiny

MUG = Record((Fact("Mug", "height", "9"), Fact("Mug", "colour", "red")))


class Scripted(System):
    """Says what `script` gives for a record's facts, and `again` when it is told of a fault."""

    knows_only_training = True

    def __init__(self, script, again=()):
        self._script, self._again = script, again

    def write(self, records, places):
        for record in records:
            best, *spares = (Candidate(text, -1.0, False) for text in self._script(record.facts))
            yield Output(record, [best], spares=spares)

    def revise(self, drafts):
        return [[Candidate(text, -2.0, False) for text in self._again] for _ in drafts]


def first_fact_only(facts):
    return [f"{facts[0].subject} has {facts[0].object}"]


def test_rerank_takes_the_candidate_with_most_values_and_no_new_number():
    texts = ["Mug.", "The red Mug is 9 or 10.", "The Mug is red.", "A Mug in red."]
    assert guarded(Scripted(lambda _: texts), "rerank", DataProfile()).generate([MUG]) == [texts[2]]


@pytest.mark.parametrize(
    ("system", "method", "text"),
    [
        (Scripted(lambda _: ["Mug.", "A red Mug of 9."]), "model", "A red Mug of 9."),
        (Scripted(first_fact_only, ["Mug is 9 and red."]), "model", "Mug is 9 and red."),
        (Scripted(first_fact_only, ["Mug is 8 and red."]), "template", describe(MUG.facts)),
        (Scripted(first_fact_only), "template", describe(MUG.facts)),
        (Scripted(lambda _: [""]), "template", describe(MUG.facts)),
    ],
)
def test_strict_goes_no_further_than_it_must(system, method, text, caplog):
    with caplog.at_level(logging.INFO):
        [output] = guarded(system, "strict", DataProfile()).stream([MUG])
    assert (output.method, output.text, output.review) == (method, text, "")
    assert output.fallback.startswith("failed the check") == (method == "template")
    assert f"1 {method}" in caplog.text
    assert "--guard=off" in caplog.text


@pytest.mark.parametrize("mode", ["strict", "verified"])
@pytest.mark.parametrize(
    "echo",
    [
        *(linearize(MUG.facts, style) for style in ("grouped", "triples")),
        "The Mug is red | height: 9",
        "Mug - Height: 9, Colour: red",
        "Mug\n* **Height**: 9\n* **Colour**: red",
        "Mug(height=9, colour=red)",
        json.dumps({"Mug": {"height": 9, "colour": "red"}}),
    ],
)
def test_an_echo_of_the_input_is_no_text(echo, mode):
    [output] = guarded(Scripted(lambda _: [echo]), mode, DataProfile()).stream([MUG])
    assert (output.method, "echo" in output.fallback) == ("template", True)


@pytest.mark.parametrize(
    ("text", "colour", "columns"),
    [
        ("Mug has a height of 9 and this colour: red.", "red", {}),
        ("Mug is 9 high, and red | height: tall.", "red | height: tall", {}),
        ("Mug. Height: 9. Colour: red.", "red", {"height": Column(), "colour": Column()}),
    ],
)
def test_a_colon_or_a_tables_own_labels_make_no_echo(text, colour, columns):
    record = Record((MUG.facts[0], Fact("Mug", "colour", colour)))
    system = guarded(Scripted(lambda _: [text]), "strict", DataProfile(columns=columns))
    assert system.generate([record]) == [text]


WORDS = "no not yes true The one two 5 5.0 19 1930 1930-01-20 -3 1,50 007 New York US a A é - ? (x)"
parts = st.lists(st.sampled_from([*WORDS.split(), "\n"]), min_size=1, max_size=3)
values = parts.map(" ".join).filter(str.strip)
predicates = st.sampled_from(["size", "has wifi", "isOpen", "no smoking", "2nd floor", "free"])


@given(
    st.lists(
        st.builds(Fact, st.sampled_from(["Mug", "New York", "19"]), predicates, values),
        min_size=1,
        max_size=6,
        unique_by=lambda fact: fact.predicate,
    )
)
def test_awkward_values_are_written_out_when_the_system_says_nothing(facts):
    [output] = guarded(Scripted(lambda _: [""]), "strict", DataProfile(3)).stream(
        [Record(tuple(facts))]
    )
    for subject, _, value in facts:
        assert subject in output.text
        value = " ".join(value.split())
        others = {"1930-01-20": "20 January 1930", "1930": "1,930"}
        is_answer = value in ("yes", "true", "no")
        assert is_answer or value in output.text or others[value] in output.text
    assert "\n" not in output.text
    assert output.verdict.ok


NONSENSE = ["".join(x) for x in itertools.product("bdfgkp", "aeiou", "qxz", "bdfgkpqvxz", "aiou")]


class Careless(System):
    """Says each fact in turn. At the given rate it drops, changes, denies or adds something."""

    knows_only_training = True

    def __init__(self, rate, seed=0):
        self._rate, self._seed = rate, seed

    def write(self, records, places):
        for record, place in zip(records, places, strict=True):
            best, *spares = self._candidates(record, place)
            yield Output(record, [best], spares=spares)

    def _candidates(self, record, draw):
        choose = random.Random(repr((self._seed, record.facts, draw)))
        texts = [" ".join(self._say(fact, choose) for fact in record.facts) for _ in range(2)]
        return [Candidate(text, -1.0, False) for text in texts]

    def _say(self, fact, choose):
        subject, predicate, value = fact
        if value in ("yes", "no"):
            has, lacks = f"{subject} has {predicate}.", f"{subject} has no {predicate}."
            right, wrong = (has, [lacks]) if value == "yes" else (lacks, [has])
        else:
            right = f"{subject} shows {value}."
            wrong = [f"{subject} shows {x}." for x in (f"{value}9", value[:-1], f"not {value}")]
        wrong += [f"{subject} is nice.", f"{right} It won 77 prizes."]
        return choose.choice(wrong) if choose.random() < self._rate else right


def made_up(count, seed):
    """A record whose values are all unlike, so that plain string search can judge its text."""
    choose = random.Random(seed)
    words = iter(choose.sample(NONSENSE, 2 * count))
    facts = []
    for number in choose.sample(range(1000, 10000), count):
        value = choose.choice([str(number), next(words).title(), "yes", "no"])
        facts.append(Fact("Mug", next(words), value))
    return Record(tuple(facts))


def is_true(record, text):
    """The oracle for `made_up` records. It shares no code with the matcher."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text)
    for _, predicate, value in record.facts:
        if value in ("yes", "no"):
            denials = re.findall(rf"(not? (?:for )?(?:\w+(?:, | or ))*)?\b{predicate}\b", text)
            stated = set(map(bool, denials)) == {value == "no"}
        else:
            stated = re.search(rf"(?<!not )\b{value}\b", text)
        if not stated:
            return False
    return "Mug" in text and set(re.findall(r"\d+", text)) <= {x.object for x in record.facts}


@pytest.mark.parametrize("rate", [0.1, 0.5, 1.0])
def test_strict_gives_a_true_text_whatever_the_system_writes(rate):
    records = [made_up(1 + seed % 9, seed) for seed in range(90)]
    unguarded = list(
        guarded(Careless(rate), "off", DataProfile(), always_check=True).stream(records)
    )
    assert [x.verdict.ok for x in unguarded] == [is_true(x.record, x.text) for x in unguarded]
    assert not all(x.verdict.ok for x in unguarded)
    outputs = list(guarded(Careless(rate), "strict", DataProfile(5)).stream(records))
    assert [output.record for output in outputs] == records
    assert [x.text for x in outputs if not is_true(x.record, x.text)] == []


@pytest.mark.parametrize("mode", ["rerank", "strict"])
def test_a_sample_depends_on_its_place_and_on_no_other_record(mode):
    system = guarded(Careless(0.4), mode, DataProfile(4))
    kept = [made_up(1 + seed % 9, seed) for seed in range(20)]

    def beside(size):
        records = [each for record in kept for each in (made_up(size, 99), record)]
        return list(system.stream(records))[1::2]

    assert beside(1) == beside(9)
    assert beside(1) != list(system.stream(kept))


def test_a_systems_own_check_steers_the_guard_and_sees_each_text_once_in_a_batch():
    batches = []

    def no_praise(records, texts):
        batches.append(list(zip(records, texts, strict=True)))
        return [Verdict((Fault("claim", "nice"),) * ("nice" in text)) for text in texts]

    system = Scripted(lambda facts: [f"Mug shows {facts[0].object}{x}." for x in (", nice", "")])
    system.own_checks = [no_praise]
    records = [Record((Fact("Mug", "code", f"u{n}"),)) for n in range(20)]
    texts = guarded(system, "strict", DataProfile()).generate(records)
    assert texts == [f"Mug shows u{n}." for n in range(20)]
    seen = [pair for batch in batches for pair in batch]
    assert len(seen) == len(set(seen)) > 10 * len(batches)


def test_the_work_for_a_wide_record_grows_about_as_its_facts():
    """Counts the calls of Python functions, which a busy machine does not change."""

    def calls(count):
        system, record = Careless(1.0), made_up(count, count)
        system.knows_only_training = False
        with cProfile.Profile() as profile:
            [text] = guarded(system, "strict", DataProfile()).generate([record])
        assert is_true(record, text)
        return pstats.Stats(profile).total_calls

    assert calls(128) < 6 * calls(32)


@pytest.mark.parametrize("value", ["6'2\"", "jo_doe@example.org", "AB_12_X", "007", "1,50"])
def test_a_template_keeps_a_value_as_it_is_typed(value):
    system = guarded(Scripted(lambda _: ["Mug."]), "strict", DataProfile())
    assert system.generate([Record((Fact("Mug", "code", value),))]) == [
        f"The code of Mug is {value}."
    ]


def test_a_trained_model_states_what_it_has_never_seen(trained_run):
    assert SavedModel.open(str(trained_run)).profile.most_facts == 3
    wide = tuple(Fact("Ada", f"column {n}", f"v{n}x") for n in range(30))
    long = (Fact("Bo", "likes", "tea"), Fact("Bo", "says", "x" * 900))
    repeated = [Fact("Cy", "likes", "jazz"), Fact("Cy", "hates", "tea")]
    records = [Record(wide), Record(long), Record(tuple(repeated))]
    outputs = list(load_system(str(trained_run), guard="strict").stream(records))
    assert all(Matcher().match(x.record.facts, x.text).is_whole for x in outputs)
    assert [x.fallback for x in outputs[:2]] == ["too many facts: over 3", "too long for the model"]
    assert "x" * 900 in outputs[1].text


def test_a_trained_model_draws_its_sample_by_the_records_place(trained_run):
    system = load_system(str(trained_run), {"decode.temperature": 3.0})
    records = tiny.records(1) * 4
    texts = system.generate(records)
    assert len(set(texts)) == 4
    assert [output.text for output in system.write(records[:2], [3, 1])] == [texts[3], texts[1]]


def test_nlgi_names_the_texts_that_it_doubts_and_changes_none(tiny_inputs, tmp_path):
    train_run(
        tiny.config(model__kind="copy", data__path=tiny_inputs["data__path"]), tmp_path / "run"
    )
    facts = [("Ada", "likes", "tea"), ("Bo", "hates", "jazz"), ("Cy", "likes", "tea " * 40 + "red")]
    source = tiny.write_records(tmp_path / "in.jsonl", [Record((Fact(*x),)) for x in facts])
    _, log = tiny.call(
        "generate",
        *(f"--model={tmp_path / 'run'}", f"--input={source}", f"--output={tmp_path / 'out.jsonl'}"),
        f"--nlgi={tiny.write_doubter(tmp_path / 'nli')}",
    )
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [line["text"] for line in lines] == [" ".join(fact) for fact in facts]
    assert [line["nlgi"] for line in lines] == [
        {"nlgi_class": "OK", "omitted": []},
        {"nlgi_class": "O+H", "omitted": [["Bo", "hates", "jazz"]]},
        {"nlgi_class": "too long", "omitted": []},
    ]
    assert "NLGI doubts 2 of 3 texts: 2, 3." in log


def test_nlgi_refuses_a_text_pair(tmp_path):
    system = guarded(Careless(0), "off", DataProfile(), str(tiny.write_doubter(tmp_path)))
    with pytest.raises(UserError, match="Leave out --nlgi"):
        system.generate([Record((), source="Ada likes tea.")])


@pytest.mark.parametrize(
    ("trained", "named", "is_marked"),
    [("de", None, True), (None, "de", True), ("en", None, False), ("de", "en-GB", False)],
)
def test_english_wording_is_marked_in_another_language(trained, named, is_marked):
    system = guarded(Scripted(lambda _: ["Nichts."]), "strict", DataProfile(language=trained))
    [output] = system.stream([Record(MUG.facts, language=named)])
    assert (output.method, "English" in output.review) == ("template", is_marked)
    assert system.reviews == (trained == "de")


def test_a_prompted_models_failed_texts_show_their_language():
    model = Scripted(lambda _: ["Dieser Becher ist leider nicht so hoch, wie man denken würde."])
    model.knows_only_training = False
    [output] = guarded(model, "strict", DataProfile()).stream([MUG])
    assert (output.method, "English" in output.review) == ("template", True)
