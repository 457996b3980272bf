import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.records import Fact, Record
from d2t_jax.guard import guarded
from d2t_jax.guard.modes import split
from d2t_jax.matching import Matcher, demands
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.runs.loading import load_system
from d2t_jax.systems.base import Candidate, Output, Retry, System
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.seq2seq.finetuning import warn_of_unstated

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
    assert guarded(Scripted(lambda _: texts), "rerank", Knowledge()).generate([MUG]) == [texts[2]]


@pytest.mark.parametrize(
    ("system", "method", "text"),
    [
        (Scripted(lambda _: ["Mug.", "A red Mug of 9."]), "model", "A red Mug of 9."),
        (Scripted(first_fact_only, ["Mug 8 red", "Mug 9 red"]), "constrained", "Mug 9 red"),
        (Scripted(first_fact_only, ["Mug 8 red"]), "split", "Mug has 9. Mug has red."),
        (Scripted(lambda _: ["Mug is red."]), "template", "The height of Mug is 9. Mug is red."),
    ],
)
def test_strict_goes_no_further_than_it_must(system, method, text, caplog):
    with caplog.at_level(logging.INFO):
        [output] = guarded(system, "strict", Knowledge()).stream([MUG])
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
    ),
    st.lists(values, min_size=1, max_size=2),
)
def test_strict_gives_a_whole_text_whatever_the_system_writes(facts, junk):
    junk = [" ".join(text.split()) for text in junk]
    system = guarded(Scripted(lambda some: [*junk, some[0].subject], junk), "strict", Knowledge(3))
    [text] = system.generate([Record(tuple(facts))])
    assert Matcher().match(facts, text).is_whole, text
    assert "\n" not in text


@pytest.mark.parametrize(
    ("other", "text"),
    [
        (("open", "yes"), "The Mug has no wifi. Mug is open."),
        (("wifi speed", "low"), "The wifi speed of Mug is low. It has no wifi."),
    ],
)
def test_a_no_is_not_blurred_by_the_sentence_beside_it(other, text):
    assert Matcher().match([Fact("Mug", "wifi", "no"), Fact("Mug", *other)], text).is_whole


@pytest.mark.parametrize(
    ("said", "true", "false"),
    [
        ({"debt": "-$5.00"}, "Mug owes minus $5.", "Mug owes $5.00."),
        ({"heat": "5"}, "Mug is at five.", "Mug is at minus 5."),
        ({"heat": "–5"}, "Mug is at -5.", "Mug is at 5."),
        ({"blood": "AB-"}, "Mug is AB-.", "Mug is AB."),
        ({"colour": "red"}, "Mug is red.", "Mug is not red."),
        ({"colour": "red"}, "Mug is red.", "Mug is red, as dozens are."),
        ({"born": "1930-01-20"}, "Mug: 20 Jan 1930.", "Mug: 20 Jan 1930, 20 awards."),
        ({"phone": "+1 (555) 123"}, "Mug: +1 555 123.", "Mug: +1 123."),
        ({"country": "NO"}, "Mug is from NO.", "Mug is not country."),
        (
            {"wifi": "yes", "pool": "no"},
            "Mug has no pool, just wifi.",
            "Mug has no pool, wifi or gym.",
        ),
        (
            {"wifi": "no", "pool": "no"},
            "Mug has no pool, wifi or gym.",
            "Mug has no pool, just wifi.",
        ),
    ],
)
def test_a_changed_sign_negation_or_quantity_does_not_pass(said, true, false):
    facts = [Fact("Mug", *each) for each in said.items()]
    assert [Matcher().match(facts, text).is_whole for text in (true, false)] == [True, False]


@pytest.mark.parametrize("value", ["6'2\"", "jo_doe@example.org", "AB_12_X", "007", "1,50"])
def test_a_template_keeps_a_value_as_it_is_typed(value):
    system = guarded(Scripted(lambda _: ["Mug."]), "strict", Knowledge())
    assert system.generate([Record((Fact("Mug", "code", value),))]) == [
        f"The code of Mug is {value}."
    ]


def test_part_of_a_common_phrase_is_no_alias():
    records = [Record((Fact(x, "colour", "light blue"),), (f"{x} is light.",)) for x in "WXYZ"]
    assert Knowledge.learn(records).aliases == {}


def test_two_facts_of_a_subject_with_one_value_need_it_twice():
    facts = [Fact("Box", "width", "5"), Fact("Box", "height", "5.0"), Fact("Box", "depth", "5")]
    assert Matcher().match(facts, "The Box is 5 by 5.").lacking
    assert Matcher().match(facts, "The Box is 5 by 5 by 5.").is_whole


@given(st.integers(2, 40), st.integers(1, 9))
def test_groups_hold_every_fact_once_and_are_even(count, most):
    record = Record(tuple(Fact("ab"[n % 2], "p", str(n)) for n in range(count)))
    sizes = [len(group.facts) for group in split(record, most)]
    assert sorted(x for group in split(record, most) for x in group.facts) == sorted(record.facts)
    assert max(sizes) <= min(most, min(sizes) + 1)


def test_each_demanded_phrase_states_its_value():
    values = ["1930-01-22", "1500000.0", "The_Mill_(pub)", "Tomato", "Aarhus", "yes", "no"]
    for value in values:
        facts = [Fact("Aarhus_Airport", "familyFriendly", value)]
        text = "Aarhus Airport is"
        wanted = demands(facts, Matcher().match(facts, text).lacking, []).wanted[0]
        assert all(Matcher().match(facts, f"{text} {x}.").is_whole for x in wanted.phrases)
        assert not any(Matcher().match(facts, f"{text} {x}.").is_whole for x in wanted.decoys)


def test_a_column_that_no_text_states_is_named(caplog):
    rows = [((Fact("Mug", "shelf", f"B{n}"), MUG.facts[1]), ("A red Mug.",)) for n in range(6)]
    warn_of_unstated([Record(*row) for row in rows])
    assert "'shelf'" in caplog.text
    assert "colour" not in caplog.text


def test_a_trained_model_states_what_it_has_never_seen(trained_run):
    assert SavedModel.open(str(trained_run)).knowledge.most_facts == 3
    wide = tuple(Fact("Ada", f"column {n}", f"v{n}x") for n in range(30))
    long = (Fact("Bo", "likes", "tea"), Fact("Bo", "says", "x" * 900))
    repeated = [Fact("Cy", "likes", "jazz"), Fact("Cy", "hates", "tea")]
    records = [Record(wide), Record(long), Record(tuple(repeated))]
    outputs = list(load_system(str(trained_run), guard="strict").stream(records))
    assert all(Matcher().match(x.record.facts, x.text).is_whole for x in outputs)
    assert sum(outputs[0].group_sizes) == 30
    assert max(outputs[0].group_sizes) <= 3
    assert outputs[1].method == "template"


def test_a_model_is_led_to_a_value_that_its_text_lacks(trained_run):
    system = load_system(str(trained_run))
    facts = (Fact("Ada", "likes", "tea"), Fact("Ada", "hates", "jazz"))
    # The model is never shown the jazz, and may lose any likelihood for it.
    draft = Output(Record(facts[:1]), [Candidate("Ada likes tea.", -20.0, False)])
    [found] = system.rewrite([Retry(draft, demands(facts, ["jazz"], []))])
    assert found
    assert all(" jazz" in candidate.text for candidate in found)
