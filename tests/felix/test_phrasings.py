import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.records import Fact, Record
from d2t_jax.systems.felix.phrasings import learn_phrasings, new_untruth, phrasings, unheard

NAMES = [("Arlo", "Quito", "Peru"), ("Bexa", "Lyon", "France"), ("Cato", "Graz", "Austria")]
NEW = ("Dorn", "Porto", "Portugal")
SOURCE = "{0} serves {1}. {1} is in {2}. The capacity of {0} is 900."
WRITTEN = [
    "{0} serves {1}, {2}. It has a capacity of 900.",
    "{0} serves {1}, which is in {2}. The capacity of {0} is 900.",
]


def facts_of(airport, city, country, number="capacity"):
    said = [(airport, "cityServed", city), (city, "country", country), (airport, number, "900")]
    return tuple(Fact(*each) for each in said)


def learned(names=NAMES):
    return learn_phrasings(
        Record(facts_of(*x), tuple(y.format(*x) for y in WRITTEN)) for x in names
    )


def fault(edited, known):
    return unheard(known, facts_of(*NEW), SOURCE.format(*NEW), edited.format(*NEW))


@pytest.mark.parametrize("edited", [*WRITTEN, "{0} serves {1}, {2}. The capacity of {0} is 900."])
def test_wording_that_other_records_have_passes(edited):
    assert fault(edited, learned()) is None


@pytest.mark.parametrize(
    "edited",
    [
        "{0} serves {1} is in {2}. The capacity of {0} is 900.",
        "{0} serves {1}. {2}. The capacity of {0} is 900.",
        "{0} serves {2}, {1}. The capacity of {0} is 900.",
        "{0} serves {1}, {2} and 900.",
        "{0} serves {1}. {1} is in {2}. It has a capacity of 900.",
        "{0}, {1}, {2}. It has a capacity of 900.",
    ],
    ids=["run-on", "fragment", "swap", "lost relation", "wrong subject", "no verb"],
)
def test_a_broken_edit_is_refused_although_it_has_every_value(edited):
    assert fault(edited, learned())


@pytest.mark.parametrize(
    "slip",
    [
        "The capacity of {0} is 900 and serves {1}, {2}.",
        "{0}'s capacity is 900 and serves {1}, {2}.",
        "{0} serves {1}, {2} and capacity is 900.",
        "{0} has a capacity of 900, is serving {1}, {2}.",
        "The capacity of {0} came to 900 and serves {1}, {2}.",
        "{0} is an airport that serves {1}, {2}. It has a capacity of 900.",
    ],
)
def test_a_slip_or_an_added_claim_is_refused_however_many_texts_have_it(slip):
    known = learn_phrasings(Record(facts_of(*x), (slip.format(*x),)) for x in NAMES)
    assert new_untruth(known, facts_of(*NEW), SOURCE.format(*NEW), slip.format(*NEW))


@pytest.mark.parametrize(
    ("ending", "is_whole"),
    [
        ("{2} and {3} are leaders.", True),
        ("{2} and {3}.", False),
        ("{2} and it has the leader {3}.", False),
    ],
)
def test_a_relative_clause_needs_more_than_values(ending, is_whole):
    def record(*names):
        links = [(0, "cityServed", 1), (1, "leader", 2), (1, "leader", 3)]
        facts = tuple(Fact(names[one], predicate, names[other]) for one, predicate, other in links)
        return Record(facts, (f"{{0}} serves {{1}}, where {ending}".format(*names),))

    known = learn_phrasings(record(*each[:2], "Ada Lund", "Bo Ek") for each in NAMES)
    new = record("Dorn", "Porto", "Ida Sol", "Jo Berg")
    source = "Dorn serves Porto. Ida Sol is a leader of Porto. Porto has the leader Jo Berg."
    found = new_untruth(known, new.facts, source, new.references[0])
    assert found == (None if is_whole else "a clause without a relation")


def test_wording_that_names_its_predicate_holds_for_a_new_predicate():
    source, edited = (x.format(*NEW).replace("capacity", "budget") for x in (SOURCE, WRITTEN[0]))
    assert not unheard(learned(), facts_of(*NEW, "budget"), source, edited)


@pytest.mark.parametrize(("country", "passes"), [("Gambia", True), ("Portugal", False)])
def test_a_name_gets_an_article_only_if_the_training_texts_give_it_one(country, passes):
    text, names = (
        "{0} serves {1}, which is in the {2}. It has a capacity of 900.",
        (*NEW[:2], country),
    )
    seen = [(*x[:2], "Gambia") for x in NAMES]
    known = learn_phrasings(Record(facts_of(*x), (text.format(*x),)) for x in seen)
    found = new_untruth(known, facts_of(*names), SOURCE.format(*names), text.format(*names))
    assert found == (None if passes else 'an unknown article: "the Portugal"')


def test_two_texts_are_too_few_to_vouch_for_a_wording():
    assert fault(WRITTEN[0], learned(NAMES[:2] * 5))


@given(st.lists(st.sampled_from([*NEW, "900", "and", "is", ".", ",", "F.C."]), max_size=14))
def test_each_mention_has_one_phrasing_that_other_names_share(words):
    text = " ".join(words)
    found = list(phrasings(facts_of(*NEW), text))
    assert len(found) == sum(word in (*NEW, "900") for word in words)
    renamed = " ".join(dict(zip(NEW, NAMES[0], strict=True)).get(word, word) for word in words)
    assert list(phrasings(facts_of(*NAMES[0]), renamed)) == found
