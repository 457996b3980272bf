"""Finds the amounts of the data that a figure states, as they are, rounded or converted."""

import dataclasses
import re

from d2t_jax.checking.arithmetic.amounts import Amount, stems_of
from d2t_jax.checking.arithmetic.figures import Figure, in_units
from d2t_jax.checking.arithmetic.sentences import Sentence
from d2t_jax.language import parts_of_speech
from d2t_jax.language.comparison import CHANGES, DIMENSIONS, HEDGES
from d2t_jax.language.stems import stem

_MEASURES = {
    noun: kind.measures.split() for kind in DIMENSIONS for noun in stems_of(kind.nouns.split())
}
_FALLS = "|".join(["loss", "lost", *(word for word, sign in CHANGES.items() if sign < 0)])
_FAR = 2
"""A bound that is so many times off is true of an amount only if its clause names the column."""


def readings(figure: Figure, amount: Amount) -> list[float]:
    """What the amount may be in the figure's unit."""
    value = amount.value
    if figure.form == "fraction":
        is_share = not amount.units and 0 < value < 1
        return [value / 100] if amount.figure.is_percentage else [value] * is_share
    if figure.is_percentage and not amount.units and abs(value) <= 1 and amount.name:
        return [value, 100 * value]
    return in_units(value, amount.units, figure.units)


def is_true_of(figure: Figure, amount: Amount) -> bool:
    given = amount.figure
    if given.is_open and figure.is_open:  # "less than £20" is "under £25".
        side = figure.bound in ("above", "least"), given.bound in ("above", "least")
        values = readings(figure, amount)
        return side[0] == side[1] and any(figure.equals(x) or figure.admits(x) for x in values)
    if given.bound not in ("", "about", "most") or given.form != "number":
        figure = dataclasses.replace(figure, bound="")
        return any(map(figure.equals, readings(figure, amount)))
    return any(map(figure.admits, readings(figure, amount)))


def is_exact(figure: Figure, amount: Amount) -> bool:
    return figure.equals(amount.value)


def sources(sentence: Sentence, figure: Figure) -> list[Amount]:
    """The amounts that the figure is true of, the likeliest first."""
    clause = sentence.clause_at(figure.digits[0])
    cues = sentence.stems(clause[0].start, clause[-1].end)
    fitting = [x for x in sentence.data.amounts if takes_unit(sentence, figure, x)]
    exact = [x for x in fitting if is_exact(figure, x) and readings(figure, x)]
    # "Over 140 cm" is false of a width of 140, and no greater height makes up for it.
    found = [x for x in exact if is_true_of(figure, x) or _is_limit(figure, x)]
    if not exact or (figure.is_open and not any(cues.intersection(x.name) for x in exact)):
        near = [x for x in fitting if _may_round(sentence, figure, x) and is_true_of(figure, x)]
        named = [x for x in near if cues.intersection(x.name)]
        found += named if exact else [x for x in near if x in named or _is_close(figure, x)]
    elif found and not figure.is_open:
        found += [x for x in fitting if x.name and x not in exact and is_true_of(figure, x)]
    if (
        not found
        and figure.value > 0
        and sentence.follows(figure.span[0], rf"\b(?:{_FALLS})(?: by| of)? ")
    ):
        negative = dataclasses.replace(figure, value=-figure.value, bound=figure.bound and "about")
        found = [x for x in fitting if x.name and is_true_of(negative, x)]

    def doubt(amount: Amount) -> tuple[bool, int, bool, float]:
        distance = min((abs(x - figure.value) for x in readings(figure, amount)), default=0)
        is_bare = bool(figure.units) and not amount.units
        return not amount.name, -len(cues.intersection(amount.name)), is_bare, distance

    return sorted(dict.fromkeys(found), key=doubt)


def takes_unit(sentence: Sentence, figure: Figure, amount: Amount) -> bool:
    """Whether an amount whose unit the data does not give may have the figure's."""
    if amount.units or not figure.units:
        return True
    if measures := _MEASURES.get(amount.name[-1] if amount.name else ""):
        return any(unit.measure in measures for unit in figure.units)
    words = re.findall(r"[^\W\d_]+", sentence.text[figure.digits[1] : figure.span[1]])
    is_named = not set(stems_of(words)).isdisjoint(amount.name)
    is_share = figure.is_percentage and 0 < abs(amount.value) < 1
    return is_named or is_share or not figure.units & sentence.data.units


def _is_limit(figure: Figure, amount: Amount) -> bool:
    """Whether the predicate has the figure's bound, as "free shipping over" does."""
    pattern = HEDGES.get(figure.bound)
    words = amount.fact.predicate.replace("_", " ")
    return bool(pattern and re.search(rf"\b(?:{pattern})(?!\w)", words, re.IGNORECASE))


def _may_round(sentence: Sentence, figure: Figure, amount: Amount) -> bool:
    """No year is rounded, nor a number in a name, and "9 cabins" are no length of 9.45 metres."""
    if not amount.name:
        return bool(figure.units and amount.units and amount.fact.object)
    is_year = any(x.is_year and x.span == figure.span for x in sentence.moments)
    if is_year and amount.value == round(amount.value):
        return False
    after = next(
        (x for x in sentence.clause_at(figure.digits[0]) if x.start > figure.span[1]), None
    )
    is_counted = after is not None and parts_of_speech.tag(after.key) == "NNS"
    if after and is_counted and amount.units and not figure.units and after.key != "degrees":
        return stem(after.key) in amount.name
    return True


def _is_close(figure: Figure, amount: Amount) -> bool:
    if not figure.is_open or figure.form != "number" or figure.units & amount.units:
        return True
    return any(
        abs(x) / _FAR <= abs(figure.value) <= abs(x) * _FAR for x in readings(figure, amount)
    )


def placed(sentence: Sentence, figure: Figure, found: list[Amount]) -> list[Amount]:
    """Those of a figure's amounts that have the owner and the time that the sentence gives it."""
    groups = sentence.data.groups
    owners = {named.owner for named in sentence.said_of(figure.span, sentence.owners)}
    moments = [x for x in sentence.moments if x.span != figure.digits]
    moments = sentence.said_of(figure.span, moments)
    if turns := [x for x in moments if x.readings[0].turns]:
        moments, found = turns, [x for x in found if x.time or figure.units]

    def fits(amount: Amount) -> bool:
        group = groups.get(amount.name, ())
        if amount.owner not in owners and any(x.owner in owners for x in group):
            return False
        time = amount.time
        told = [x for x in moments if time and x.readings[0].is_like(time)]
        return not told or any(moment.covers(time) for moment in told)

    return list(filter(fits, found))
