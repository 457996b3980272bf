"""Finds the amounts of the data that a figure states, as they are, rounded or converted."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterator, Mapping

from d2t_jax.checking.arithmetic.amounts import Amount, stems_of
from d2t_jax.checking.arithmetic.figures import Figure, in_units
from d2t_jax.checking.arithmetic.sentences import Sentence, within
from d2t_jax.language import parts_of_speech, units
from d2t_jax.language.comparison import CHANGES, DIMENSIONS, HEDGES
from d2t_jax.language.stems import stem

_MEASURES = {
    noun: kind.measures.split()
    for kind in DIMENSIONS
    for noun in stems_of(kind.nouns.split())
    if kind.measures
}
_TEMPERATURE = stem("temperature")
_FALLS = "|".join(["loss", "lost", *(word for word, sign in CHANGES.items() if sign < 0)])
_FALL = rf"\b(?:{_FALLS})(?: by| of)? "
_OF_THE_OTHER = ("conced", "allow", "gave", "giving", "let")
"""With these, a figure may be the opponent's."""


def readings(figure: Figure, amount: Amount) -> list[float]:
    """What the amount may be in the figure's unit."""
    value = amount.value
    if figure.form == "fraction":
        is_share = not amount.units and 0 < value < 1
        return [value / 100] if amount.figure.is_percentage else [value] * is_share
    if figure.is_percentage and not amount.units and abs(value) <= 1 and amount.name:
        return [value, 100 * value]
    if figure.units and not amount.units and amount.name and amount.name[-1] in _MEASURES:
        # An API gives lengths in metres and times in seconds, and seldom says so.
        converted = in_units(value, units.named("m") | units.named("s"), figure.units)
        return [value, *filter(figure.equals, converted)]
    return in_units(value, amount.units, figure.units)


def is_true_of(figure: Figure, amount: Amount) -> bool:
    given = amount.figure
    if given.is_open and figure.is_open:  # "less than £20" is "under £25".
        side = figure.bound in ("above", "least"), given.bound in ("above", "least")
        values = readings(figure, amount)
        rounded = dataclasses.replace(figure, bound="")
        if figure.bound == given.bound == "most":  # "up to 3 h 30 min" is "up to 3 hours".
            values += map(math.floor, values.copy())
        return side[0] == side[1] and any(rounded.admits(x) or figure.admits(x) for x in values)
    if given.bound not in ("", "about", "most") or given.form != "number":
        figure = dataclasses.replace(figure, bound="")
        return any(map(figure.equals, readings(figure, amount)))
    if not figure.units and _TEMPERATURE in amount.name:  # "a low of -2"
        figure = dataclasses.replace(figure, units=amount.units or units.named("°C"))
    return any(map(figure.admits, readings(figure, amount)))


def is_exact(figure: Figure, amount: Amount) -> bool:
    return figure.equals(amount.value)


def sources(sentence: Sentence, figure: Figure) -> list[Amount]:
    """The amounts that the figure is true of, the likeliest first."""
    cues = sentence.cues_at(figure.digits[0])
    noun = sentence.stems(figure.digits[1], figure.span[1] + 2)
    fitting = _fitting(sentence, figure)
    if sentence.follows(figure.span[0], _FALL):  # "down 2.5%" is false of +2.5%.
        fitting = [x for x in fitting if x.value < 0 or not _is_signed(x)]

    def evidence(amount: Amount) -> tuple[bool, bool, int]:
        is_named = not noun.isdisjoint(amount.name)
        return bool(figure.units and amount.units), is_named, len(cues.intersection(amount.name))

    def likelihood(amount: Amount) -> tuple[object, ...]:
        distance = min(abs(x - figure.value) for x in readings(figure, amount))
        return bool(amount.name), is_exact(figure, amount), evidence(amount), -distance

    for meant in _meanings(sentence, figure):
        candidates = fitting
        if meant.is_open:
            candidates = _bounded(sentence, meant, {x: evidence(x) for x in fitting})
        may_round = _roundable(sentence, meant)
        true = (x for x in candidates if is_true_of(meant, x) or _is_limit(meant, x))
        if found := [x for x in true if is_exact(meant, x) or may_round(x)]:
            return sorted(found, key=likelihood, reverse=True)
    return []


def _fitting(sentence: Sentence, figure: Figure) -> list[Amount]:
    """The amounts that have a unit of their own, and those that may have the figure's."""
    data, cues = sentence.data, sentence.cues_at(figure.digits[0])
    if not figure.units:
        return data.amounts
    measures = {unit.measure for unit in figure.units}
    words = set(stems_of(re.findall(r"[^\W\d_]+", sentence.text[slice(*figure.span)])))
    # Where a series is named for the unit's measure, "7 °C" is not the speed of the wind.
    measured = {x[0].name for x in data.series if any(stem(y) in x[0].name for y in measures)}
    is_free = not (measured or figure.units & data.units)

    def takes_unit(amount: Amount) -> bool:
        name = amount.name
        if not amount.fact.object:  # The 5 of `return_5y` is "five years".
            return bool(amount.fact.predicate) and "duration" in measures
        if amount.figure.form == "code":
            return False
        if name and name[-1] in _MEASURES:
            return not measures.isdisjoint(_MEASURES[name[-1]])
        if figure.is_percentage and 0 < abs(amount.value) < 1:
            return True
        if name and not measured and is_exact(figure, amount):  # `berths` are no metres.
            return is_free or not amount.fact.predicate.endswith("s") or bool(words & set(name))
        return is_free or name in measured or not (cues if measured else words).isdisjoint(name)

    return [amount for amount in data.amounts if amount.units or takes_unit(amount)]


def _bounded(
    sentence: Sentence, figure: Figure, evidence: Mapping[Amount, tuple[bool, bool, int]]
) -> list[Amount]:
    """The amounts that a bound may be meant for. "Over 100" is true of too many to try them all."""

    def is_within(amount: Amount, times: float) -> bool:
        sizes = (abs(x) for x in readings(figure, amount))
        return any(x / times <= abs(figure.value) <= x * times for x in sizes)

    may_round = _roundable(sentence, figure)
    amounts = [x for x in evidence if (may_round(x) or is_exact(figure, x)) and readings(figure, x)]
    if figure.form == "number" and figure.value and not figure.is_temperature:
        near = [x for x in amounts if is_within(x, 10 if any(evidence[x]) else 2)]
        amounts = near or [x for x in amounts if any(evidence[x])]
    best = max((evidence[x] for x in amounts), default=None)
    amounts = [x for x in amounts if evidence[x] == best]
    if sentence.follows(figure.span[0], r"\b(?:both|all|always|every)\b.*"):
        dated = [x for x in amounts if x in sentence.dated]
        false = {x.name for x in dated or amounts if not is_true_of(figure, x)}
        amounts = [x for x in amounts if x.name not in false]
    # "Over 140 cm" is false of a width of 140, and no greater height makes up for it.
    same = [x for x in amounts if is_exact(figure, x) and not x.time]
    return [x for x in amounts if not same or any(x.name == y.name for y in same)]


def _is_signed(amount: Amount) -> bool:
    return amount.fact.object.startswith("+") or not {"chang", "growth"}.isdisjoint(amount.name)


def _meanings(sentence: Sentence, figure: Figure) -> Iterator[Figure]:
    """The figure itself, and what else the words before it may make of it."""
    yield figure
    start, end = figure.span
    for whole in within(sentence.amounts, end, end + len(" out of ") + 1):
        if whole.value > 0 and sentence.precedes(end, " out of "):
            yield dataclasses.replace(figure, value=figure.value / whole.value, form="fraction")
    if sentence.follows(start, _FALL) and figure.value > 0:
        yield dataclasses.replace(figure, value=-figure.value, bound=figure.bound and "about")
    elif sentence.follows(start, r"\bbetween ") and figure in sentence.amounts:
        yield dataclasses.replace(figure, bound="least")
    elif sentence.follows(start, r"\bbetween \S+(?: \S+)? and ") and figure in sentence.amounts:
        yield dataclasses.replace(figure, bound="most")


def _is_limit(figure: Figure, amount: Amount) -> bool:
    """Whether the predicate has the figure's bound, as "free shipping over" does."""
    if not (figure.bound and is_exact(figure, amount) and readings(figure, amount)):
        return False
    words = amount.fact.predicate.replace("_", " ")
    return bool(re.search(rf"\b(?:{HEDGES[figure.bound]})(?!\w)", words, re.IGNORECASE))


def _roundable(sentence: Sentence, figure: Figure) -> Callable[[Amount], bool]:
    """No year is rounded, nor a number in a name, and "9 cabins" are no length of 9.45 metres."""
    is_year = figure.span == figure.digits and any(x.span == figure.span for x in sentence.moments)
    after = [x.key for x in sentence.clause_at(figure.digits[0]) if x.start > figure.span[1]][:1]
    nouns = [] if figure.units or figure.form != "number" else after
    counted = [stem(noun) for noun in nouns if parts_of_speech.tag(noun) == "NNS"]

    def may_round(amount: Amount) -> bool:
        if figure.form == "multiple":  # Of a column that is a ratio, such as `times earnings`.
            is_named = not sentence.cues_at(figure.digits[0]).isdisjoint(amount.name)
            return is_named and not amount.units and amount in sentence.data.singles
        if is_year and amount.is_year:
            return False
        if not amount.name:
            return bool(figure.units and amount.units and amount.fact.object)
        return not (counted and amount.units) or counted[0] in amount.name

    return may_round


def placed(sentence: Sentence, figure: Figure, found: list[Amount]) -> list[Amount]:
    """Those of a figure's amounts that have the owner and the time that the sentence gives it."""
    owners = {named.owner for named in sentence.said_of(figure.span, sentence.owners)}
    if any(word.key.startswith(_OF_THE_OTHER) for word in sentence.clause_at(figure.digits[0])):
        owners = set()
    contested = {x.name for x in sentence.data.amounts if x.owner in owners} if owners else set()
    moments = sentence.said_of(
        figure.span, [x for x in sentence.moments if x.span != figure.digits]
    )
    if turns := [x for x in moments if x.readings[0].turns]:
        moments, found = turns, [x for x in found if x.time or figure.units]

    def is_on_time(amount: Amount) -> bool:
        told = [x for x in moments if amount.time and x.readings[0].is_like(amount.time)]
        return not told or any(amount in sentence.data.amounts_within(x) for x in told)

    return [x for x in found if (x.owner in owners or x.name not in contested) and is_on_time(x)]
