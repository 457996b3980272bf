"""The metrics that read facts: values stated, PARENT and the slot error rate."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.readers import read_records
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.metrics.facts import f_score, parent, stated_and_invented
from d2t_jax.metrics.metric import PROTOCOLS
from d2t_jax.metrics.slot_errors import errors, slot_error_rate, slots_of

CASED, E2E = PROTOCOLS["webnlg2020"], PROTOCOLS["e2e"]
ADA = Record(
    (Fact("Ada_King", "birthPlace", "London"), Fact("Ada_King", "born", "1815")),
    ("Ada King wrote programs.", "Ada King, London, 1815."),
)


def restaurant(**slots):
    return Record(tuple(Fact("The Mill", k.replace("_", " "), v) for k, v in slots.items()))


def test_stated_pools_values_and_counts_a_repeated_input_again():
    records = [ADA, restaurant(food="Thai")]
    texts = ["Ada King is from Paris.", "The Mill is Thai."]
    measured = stated_and_invented(texts, records, CASED)["stated"]
    assert measured.over([0, 1]) == pytest.approx(100 * 3 / 5)
    assert measured.over([0, 0, 1]) == pytest.approx(100 * 4 / 8)


def test_parent_worked_by_hand():
    # The last word is wrong for the reference, but the table entails it. "a" and "b" are entailed.
    precision = (1 * (3 + 1 / 2) / 4 * (2 + 1 / 3) / 3 * (1 + 2 / 4) / 2) ** (1 / 4)
    of_reference = 1  # No n-gram that ends in "y" holds an entailed word, but for the 4-gram.
    of_reference *= ((2 / 4) / (2 / 4 + 1 / 4)) ** (1 / 4)
    of_table = (1 + 1 / 2) / 2
    recall = (of_reference * of_table) ** (1 / 2)
    table = [["a", "b"], ["c", "z"]]
    assert f_score(list("abxxc"), [list("abxxy")], table) == pytest.approx(
        2 * precision * recall / (precision + recall)
    )


def test_parent_takes_the_best_reference_whatever_the_case():
    texts = ["ADA KING, London, 1815.", "Ada King wrote programs.", "Nothing here", ""]
    measured = parent(texts, [ADA] * 4, CASED)
    assert measured.over([0]) == pytest.approx(100)
    assert 0 < measured.over([1]) < 95
    assert measured.over([2, 3]) == 0
    assert measured.over([0, 0, 3]) == pytest.approx(200 / 3)


words = st.lists(st.sampled_from("abcde"), max_size=8)


@given(words, st.lists(words, min_size=1, max_size=3), words, st.lists(words, max_size=3))
def test_another_reference_never_lowers_parent(prediction, references, another, table):
    before = f_score(prediction, references, table)
    assert 0 <= before <= f_score(prediction, [*references, another], table) <= 1


MILL = restaurant(
    eatType="pub",
    food="French",
    priceRange="high",
    customer_rating="1 out of 5",
    area="riverside",
    familyFriendly="no",
    near="Raja Indian Cuisine",
)
TRUE = (
    "The Mill is a French pub by the river, near Raja Indian Cuisine. "
    "It has high prices and a low customer rating, and isn't kid friendly."
)


@pytest.mark.parametrize(
    ("old", "new", "missing_added_wrong"),
    [
        ("", "", (0, 0, 0)),
        ("high prices", "prices of more than £30", (0, 0, 0)),
        ("a low customer rating", "a rating of one out of five stars", (0, 0, 0)),
        ("isn't kid friendly", "is for adults only", (0, 0, 0)),
        ("It has", "The restaurant has", (0, 0, 0)),
        ("The Mill", "It", (1, 0, 0)),
        ("Raja Indian Cuisine", "here", (1, 0, 0)),
        ("high prices and ", "", (1, 0, 0)),
        ("French", "French and Chinese", (0, 1, 0)),
        ("isn't", "is", (0, 0, 1)),
        ("by the river", "in the city centre", (0, 0, 1)),
        ("high prices and a low", "low prices and a high", (0, 0, 2)),
        (TRUE, "", (8, 0, 0)),
    ],
)
def test_slot_errors(old, new, missing_added_wrong):
    text = TRUE.replace(old, new)
    assert errors(slots_of(MILL), text) == missing_added_wrong
    assert errors(slots_of(MILL), text.lower()) == missing_added_wrong


def test_the_slot_error_rate_is_over_slots():
    records = [MILL, restaurant(food="Indian")]
    measured = slot_error_rate([TRUE, "The Mill is a cheap pub."], records, E2E)
    assert measured.over([0, 1, 1]) == pytest.approx(100 * 6 / 12)


@pytest.mark.parametrize("record", [ADA, restaurant(food="Thai")])
def test_other_data_has_no_slot_error_rate(record):
    with pytest.raises(UserError, match="only the slots and values of E2E"):
        slot_error_rate(["text"], [record], E2E)


@pytest.mark.real_data
def test_the_slot_error_rate_of_human_references(data_dir):
    pairs = [(t, r) for r in read_records(data_dir / "e2e/devset.csv") for t in r.references]
    texts, records = zip(*pairs, strict=True)
    own = slot_error_rate(texts, records, E2E).over(range(len(texts)))
    swapped = slot_error_rate(texts[::-1], records, E2E).over(range(len(texts)))
    assert own == pytest.approx(7.8, abs=0.3)
    assert swapped > 50
