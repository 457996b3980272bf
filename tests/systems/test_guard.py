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
from d2t_jax.guard import Guard, guarded
from d2t_jax.guard.checks import default_checks
from d2t_jax.guard.modes import MODES
from d2t_jax.guard.repairs import split
from d2t_jax.matching import Matcher, lexical_constraints
from d2t_jax.matching.profile import DataProfile
from d2t_jax.runs.lifecycle import load_system, train_run
from d2t_jax.systems.base import GUARDS, Candidate, Output, Retry, System
from d2t_jax.systems.saved_model import SavedModel
from tests import tiny

MUG = Record((Fact("Mug", "height", "9"), Fact("Mug", "colour", "red")))


class Scripted(System):
    """Says what `script` gives for a record's facts, and on a second search `again`."""

    learns_sizes = True

    def __init__(self, script, again=()):
        self._script, self._again = script, again

    def write(self, records, places):
        for record in records:
            best, *spares = (Candidate(text, -1.0, False) for text in self._script(record.facts))
            yield Output(record, [best], spares=spares)

    def rewrite(self, retries):
        return [[Candidate(text, -2.0, False) for text in self._again] for _ in retries]


def first_fact_only(facts):
    return [f"{facts[0].subject} has {facts[0].object}"]


def test_rerank_takes_the_candidate_with_most_values_and_no_new_number():
    texts = ["Mug.", "The red Mug is 9 or 10.", "The Mug is red.", "A Mug in red."]
    assert guarded(Scripted(lambda _: texts), "rerank", DataProfile()).generate([MUG]) == [texts[2]]


@pytest.mark.parametrize(
    ("system", "method", "text"),
    [
        (Scripted(lambda _: ["Mug.", "A red Mug of 9."]), "model", "A red Mug of 9."),
        (Scripted(first_fact_only, ["Mug 8 red", "Mug 9 red"]), "constrained", "Mug 9 red"),
        (Scripted(first_fact_only, ["Mug 8 red"]), "split", "Mug has 9. Mug has red."),
        (Scripted(lambda _: ["Mug is red."]), "split", "Mug has a height of 9. Mug is red."),
        (Scripted(lambda _: [""]), "template", "Mug has a height of 9. The colour of Mug is red."),
    ],
)
def test_strict_goes_no_further_than_it_must(system, method, text, caplog):
    with caplog.at_level(logging.INFO):
        [output] = guarded(system, "strict", DataProfile()).stream([MUG])
    assert (output.method, output.text) == (method, text)
    assert f"1 {method}" in caplog.text
    assert "--guard=off" in caplog.text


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

    learns_sizes = True

    def __init__(self, rate, seed=0):
        self._rate, self._seed = rate, seed

    def write(self, records, places):
        for record, place in zip(records, places, strict=True):
            best, *spares = self._candidates(record, place)
            yield Output(record, [best], spares=spares)

    def rewrite(self, retries):
        return [self._candidates(x.draft.record, x.constraints) for x in retries]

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
            denials = re.findall(rf"(not? (?:for )?)?\b{predicate}\b", text)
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


def trained_on(sizes, subjects):
    facts = [tuple(Fact(subjects[n % 2], f"p{n}", "v") for n in range(size)) for size in sizes]
    return DataProfile.learn([Record(some, ("A has v, as has B.",)) for some in facts])


@pytest.mark.parametrize(
    ("profile", "most_searched"),
    [
        (lambda: trained_on([2, 3, 7] * 4, "AB"), 3),
        (lambda: trained_on([2, 3, 7] * 4, "AA"), 7),
        (lambda: trained_on([7] * 4, "AA"), 7),
        (lambda: DataProfile.from_json('{"most_facts": 7, "aliases": {}}'), 7),
    ],
    ids=["triples", "table", "short table", "version 0.1.0"],
)
def test_a_large_record_is_split_before_any_search_if_its_parts_are_nothing_new(
    profile, most_searched
):
    searched = set()

    class Watched(Careless):
        def rewrite(self, retries):
            searched.update(len(x.draft.record.facts) for x in retries)
            return super().rewrite(retries)

    records = [made_up(1 + seed % 7, seed) for seed in range(70)]
    outputs = guarded(Watched(0.5), "strict", profile()).stream(records)
    assert all(is_true(x.record, x.text) for x in outputs)
    assert searched == set(range(1, most_searched + 1))


@pytest.mark.parametrize("mode", ["rerank", "strict"])
def test_a_sample_depends_on_its_place_and_on_no_other_record(mode):
    system = guarded(Careless(0.4), mode, DataProfile(4))
    kept = [made_up(1 + seed % 9, seed) for seed in range(20)]

    def beside(size):
        records = [each for record in kept for each in (made_up(size, 99), record)]
        return list(system.stream(records))[1::2]

    assert beside(1) == beside(9)
    assert beside(1) != list(system.stream(kept))


def test_a_further_check_steers_the_guard_and_sees_each_text_once_in_a_batch():
    batches = []

    def no_praise(records, texts):
        batches.append(list(zip(records, texts, strict=True)))
        return [Verdict((Fault("claim", "nice"),) * ("nice" in text)) for text in texts]

    def praising(facts):
        text = " ".join(f"{x.subject} shows {x.object}." for x in facts)
        return [f"{text} It is nice."] + [text] * (len(facts) == 1)

    records = [Record(tuple(Fact("Mug", x, f"{x}{n}") for x in "uvw")) for n in range(20)]
    checks = [*default_checks(DataProfile()), no_praise]
    guard = Guard(Scripted(praising), checks, MODES["strict"].repairs, reranks=True)
    outputs = list(guard.write(records, range(20)))
    assert {output.method for output in outputs} == {"split"}
    assert outputs[3].text == "Mug shows u3. Mug shows v3. Mug shows w3."
    seen = [pair for batch in batches for pair in batch]
    assert len(seen) == len(set(seen)) > 10 * len(batches)


def test_the_work_for_a_wide_record_grows_about_as_its_facts():
    """Counts the calls of Python functions, which a busy machine does not change."""

    def calls(count):
        system, record = Careless(1.0), made_up(count, count)
        system.learns_sizes = False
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


@given(st.integers(2, 40), st.integers(1, 9))
def test_groups_hold_every_fact_once_and_are_even(count, most):
    record = Record(tuple(Fact("ab"[n % 2], "p", str(n)) for n in range(count)))
    sizes = [len(group.facts) for group in split(record, most)]
    assert sorted(x for group in split(record, most) for x in group.facts) == sorted(record.facts)
    assert max(sizes) <= min(most, min(sizes) + 1)


def test_a_trained_model_states_what_it_has_never_seen(trained_run):
    assert SavedModel.open(str(trained_run)).profile.most_facts == 3
    wide = tuple(Fact("Ada", f"column {n}", f"v{n}x") for n in range(30))
    long = (Fact("Bo", "likes", "tea"), Fact("Bo", "says", "x" * 900))
    repeated = [Fact("Cy", "likes", "jazz"), Fact("Cy", "hates", "tea")]
    records = [Record(wide), Record(long), Record(tuple(repeated))]
    outputs = list(load_system(str(trained_run), guard="strict").stream(records))
    assert all(Matcher().match(x.record.facts, x.text).is_whole for x in outputs)
    assert sum(outputs[0].group_sizes) == 30
    assert max(outputs[0].group_sizes) <= 3
    assert outputs[1].text.endswith("x" * 900 + ".")


def test_a_model_is_led_to_a_value_that_its_text_lacks(trained_run):
    system = load_system(str(trained_run))
    facts = (Fact("Ada", "likes", "tea"), Fact("Ada", "hates", "jazz"))
    # The model is never shown the jazz, and may lose any likelihood for it.
    draft = Output(Record(facts[:1]), [Candidate("Ada likes tea.", -20.0, False)])
    [found] = system.rewrite([Retry(draft, lexical_constraints(facts, ["jazz"], []))])
    assert found
    assert all(" jazz" in candidate.text for candidate in found)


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


def test_the_modes_are_those_that_a_config_can_name():
    assert tuple(MODES) == GUARDS


@pytest.mark.parametrize(
    ("trained", "named", "is_marked"),
    [("de", None, True), (None, "de", True), ("en", None, False), ("de", "en-GB", False)],
)
def test_english_wording_is_marked_in_another_language(trained, named, is_marked):
    system = guarded(Scripted(lambda _: ["Nichts."]), "strict", DataProfile(language=trained))
    [output] = system.stream([Record(MUG.facts, language=named)])
    assert (output.method, "English" in output.review) == ("template", is_marked)
    assert system.reviews == (trained == "de")
