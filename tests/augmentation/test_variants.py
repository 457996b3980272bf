"""Variants of a table's examples must be true, by plain string search."""

import collections
import functools
import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.augmentation.variants import VariantAugmenter
from d2t_jax.data.records import Fact, Record

NAMES = [a + b for a in ("Ar", "Bri", "Ca", "Du") for b in ("lo", "ne", "to")]
COLOURS, WOODS = ["red", "orange", "blue", "green"], ["oak", "pine", "ash"]
ENGLISH = [
    "The {name} is a{n} {colour} desk made of {wood}. It weighs {weight} kg and costs {price} "
    "euros. It is {no}foldable.",
    "At {price} euros, the {name} is {no}foldable. It is made of {wood}, weighs {weight} kg and "
    "comes in {colour}.",
]
GERMAN = [
    "Der {name} ist aus {wood} gebaut und kostet {price} Euro. Er wiegt {weight} kg. Die Farbe "
    "ist {colour}. Er ist {nicht}foldable."
]


@functools.cache
def table(is_english=True):
    rows, wordings = [], itertools.cycle(ENGLISH if is_english else GERMAN)
    for n, name in enumerate(NAMES):
        cells = {"colour": COLOURS[n % 4], "wood": WOODS[n % 3], "weight": str(21 + n)}
        cells |= {"price": str(311 + 37 * n), "foldable": "yes" if n % 6 else "no"}
        denial = {"no": "" if n % 6 else "not ", "nicht": "" if n % 6 else "nicht "}
        text = next(wordings).format(name=name, n="n" * (n % 4 == 1), **cells, **denial)
        rows.append(Record(tuple(Fact(name, *cell) for cell in cells.items()), (text,)))
    return rows, VariantAugmenter(rows)


def variant(seed, is_english=True):
    rows, augmenter = table(is_english)
    row = rows[seed % len(rows)]
    return augmenter.vary(row.facts, row.references[0], str(seed))


@given(st.integers(0, 10**6), st.booleans())
def test_a_variant_states_its_own_values_in_their_places_and_no_other(seed, is_english):
    facts, text = variant(seed, is_english)
    cells = {fact.predicate: fact.object for fact in facts}

    def said(pattern):
        return "".join(re.findall(pattern, text)) or None

    assert said(rf"\b(?:{'|'.join(NAMES)})\b") == facts[0].subject == facts[-1].subject
    assert said(rf"\b(?:{'|'.join(COLOURS)})\b") == cells.get("colour")
    assert said(rf"\b(?:{'|'.join(WOODS)})\b") == cells.get("wood")
    assert said(r"(?:weighs|wiegt) (\d+) kg") == cells.get("weight")
    assert said(r"(\d+) [Ee]uro") == cells.get("price")
    answers = {"foldable": "yes", "not foldable": "no", "nicht foldable": "no", None: None}
    assert answers[said("(?:not |nicht )?foldable")] == cells.get("foldable")
    assert re.fullmatch(r"[A-Z].*\w\.", text)
    assert not re.search(r"  | [.,]|\b(?:and|und|of|in|is)[.,]|\ba [aeiou]|\ban [^aeiou]", text)


def test_variants_lack_each_column_and_make_rare_values_common():
    rows = [{x.predicate: x.object for x in variant(seed)[0]} for seed in range(300)]
    for column in ("colour", "wood", "weight", "price", "foldable"):
        assert 15 < sum(column not in row for row in rows) < 200
    assert {len(row) for row in rows} == {1, 2, 3, 4, 5}
    answers = collections.Counter(row.get("foldable") for row in rows)
    assert answers["no"] > answers["yes"] / 2


@pytest.mark.parametrize("seed", range(30))
def test_a_value_stays_if_another_word_gives_it_away(seed):
    rows = [
        Record(
            (Fact(name, "country", country), Fact(name, "size", "7")),
            (f"{name} is a {country}n dish of size 7 that comes from {country}.",),
        )
        for name, country in (("Arlo", "Bolivia"), ("Brix", "Tunisia"))
    ]
    facts, text = VariantAugmenter(rows).vary(rows[0].facts, rows[0].references[0], str(seed))
    assert "Tunisia" not in text + str(facts) or "Bolivia" not in text + str(facts)
