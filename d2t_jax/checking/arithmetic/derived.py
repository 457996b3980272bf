"""Figures that the data lacks, but that follow from it: sums, shares, counts and ages.

Some pair of cells gives almost any number. So a figure is worked out only in the way that the words
around it say, and only from the amounts that its sentence is about.
"""

import dataclasses
import datetime
import itertools
import re
import statistics
from collections.abc import Callable, Iterator, Sequence

from d2t_jax.checking.arithmetic import pairs
from d2t_jax.checking.arithmetic.amounts import Amount, Dated, stems_of
from d2t_jax.checking.arithmetic.figures import Figure, in_units
from d2t_jax.checking.arithmetic.sentences import Proof, Sentence
from d2t_jax.checking.arithmetic.sources import readings
from d2t_jax.checking.arithmetic.times import Time
from d2t_jax.data.records import Fact
from d2t_jax.language import parts_of_speech, units
from d2t_jax.language.comparison import MEANS, TOTALS

Outcome = tuple[float, Sequence[Fact]]
"""A number that can be worked out, and the facts that it takes."""

_MOST_PARTS = 4
_FEW = 12
"""Among more columns, two that a sentence does not name give its number too often by chance."""
_COUNTS = set(stems_of(["count", "number", "quantity", "qty"]))
_ITEM_END = re.compile(r",? and |[,;] | / ")


def prove(sentence: Sentence, figure: Figure) -> Proof | None:
    for way in (_sums, _products, _shares, _counts, _lengths_of_time):
        for value, facts in way(sentence, figure):
            is_far = figure.form == "number" and abs(value - figure.value) > abs(figure.value) / 2
            if figure.admits(value) and not (figure.is_open and is_far):  # Any sum is "over 3".
                return Proof(figure.span, tuple(dict.fromkeys(facts))[:_FEW])
    return None


def _sums(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    keys = {word.key for word in sentence.words}
    ways: list[Callable[[list[float]], float]] = []
    if keys & TOTALS or {"between", "them"} <= keys:
        ways.append(sum)
    if keys & MEANS:
        ways.append(statistics.fmean)
    if not ways or figure.form != "number":
        return
    for parts in _parts(sentence, figure):
        values = [x for part in parts if (x := part.beside(parts[0])) is not None]
        if len(values) < max(2, len(parts)):
            continue
        for way in ways:
            for value in in_units(way(values), parts[0].units, figure.units):
                yield value, [part.fact for part in parts]


def _parts(sentence: Sentence, figure: Figure) -> Iterator[Sequence[Amount]]:
    """The sets of amounts that may be added up: a column's, or alike columns of one owner."""
    data, named = sentence.data, {each.owner for each in sentence.owners}
    for group in pairs.likeliest(sentence, figure.digits[0], [*data.contests, *data.series]):
        dated = [x for x in group if x in sentence.dated]
        ranged = group[group.index(dated[0]) : group.index(dated[-1]) + 1] if dated else []
        yield from (group, dated, ranged, [x for x in group if x.owner in named])
    yield sentence.stated
    yield [x for x in data.singles if sentence.cues.intersection(x.name)]
    yield [x for x in data.singles if x.units & figure.units]
    yield from ([x for x in data.singles if cue in x.name] for cue in sorted(sentence.cues))
    if len(counts := [x for x in data.singles if not (x.units or x.is_year)]) <= _MOST_PARTS:
        yield counts  # "9 medals in all", of gold, silver and bronze


def _products(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    """Those of `period length` and `period count`, or of a price and a `quantity`."""
    singles = sentence.data.singles if figure.units else []
    for count in (x for x in singles if x.value > 1 and not _COUNTS.isdisjoint(x.name)):
        for size in singles:
            is_kin = size.units if len(count.name) == 1 else set(size.name) & set(count.name)
            if is_kin and size is not count:
                total = dataclasses.replace(size.figure, value=size.value * count.value)
                values = readings(figure, dataclasses.replace(size, figure=total))
                yield from ((value, [size.fact, count.fact]) for value in values)


def _shares(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    """Those of a part in its whole, as in "won more than half of its games"."""
    if figure.form != "fraction" and not figure.is_percentage:
        return
    scale = 100 if figure.is_percentage else 1
    owners = {x.owner for x in sentence.said_of(figure.span, sentence.owners)}
    for group in pairs.likeliest(sentence, figure.digits[0], sentence.contests):
        if total := sum(amount.value for amount in group):
            parts = (x for x in group if x.owner in owners)
            yield from ((scale * x.value / total, [y.fact for y in group]) for x in parts)
    counts = [x for x in sentence.data.singles if x.units or not (x.value % 1 or x.is_year)]
    named = [x for x in counts if x in sentence.stated or sentence.cues.intersection(x.name)]
    for part in (named if len(counts) > 2 else counts) if len(counts) <= _FEW else ():
        alike = [x for x in counts if x is not part and x.units == part.units]
        wholes = [*(x for x in alike if x in named), *_wholes(part, alike)]
        for whole in (x for x in wholes if 0 < part.value < x.value):
            yield scale * part.value / whole.value, [part.fact, whole.fact]


def _wholes(part: Amount, alike: Sequence[Amount]) -> Sequence[Amount]:
    """The only other amounts, or the least that is a sum with the part, as games played is."""
    if len(alike) <= 2:
        return alike
    others = (x for size in (1, 2) for x in itertools.combinations(alike, size))
    sums = {part.value + sum(amount.value for amount in some) for some in others}
    return sorted((x for x in alike if x.value in sums), key=lambda x: x.value)[:1]


def _counts(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    """Those of a predicate's values, of a cell's items, of the subjects, and of periods."""
    after = [x.key for x in sentence.clause_at(figure.digits[0]) if x.start >= figure.span[1]][:3]
    if figure.units or figure.form != "number":
        return
    data, counted = sentence.data, set(stems_of(after))
    is_plural = any(parts_of_speech.tag(key) == "NNS" for key in after)
    present = set(sentence.alignment.facts_in(sentence.words))
    for name, facts in data.lists:
        if counted.intersection(name[-2:]) or (is_plural and present.issuperset(facts)):
            items = sum(len(_ITEM_END.split(fact.object)) for fact in facts)
            yield from ((count, facts) for count in (len(facts), items) if count > 1)
    is_owned = sentence.said_of(figure.span, sentence.owners) or sentence.moments
    is_new_noun = is_plural and counted.isdisjoint(data.stems) and not is_owned
    if is_new_noun or sentence.follows(figure.span[0], r"\b(?:the|these|all) "):
        groups = [*data.contests, *data.series]
        yield from ((len(group), [amount.fact for amount in group]) for group in groups)
        yield len(sentence.alignment.subjects), []
    if turns := {x.time for x in data.turns if x.name[-1] in counted}:
        yield len(turns), []


def _lengths_of_time(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    """The time between two dates: an age, or how long something lasted."""
    is_age = sentence.follows(figure.span[0], r"\b(?:aged?|age of|at|was) ") and not figure.units
    wanted = units.named("years") if is_age else figure.units
    if not any(unit.measure == "duration" for unit in wanted):
        return
    data = sentence.data
    named = [x for moment in sentence.moments for x in data.times_within(moment)]
    cells = [x for x in data.times if x.is_whole]
    ends = [[Dated(x.fact, x.time, False) for x in (y[0], y[-1]) if x.time] for y in data.series]
    choices = [named[:1] + named[-1:], named, cells, *ends]
    for times in (x for x in choices if len(x) <= _MOST_PARTS):
        for one, other in itertools.combinations(sorted(times, key=lambda x: x.time.order), 2):
            for value, unit in _elapsed(one.time, other.time, wanted, not one.is_whole):
                converted = in_units(value, units.named(unit), wanted)
                yield from ((x, [one.fact, other.fact]) for x in converted)


def _elapsed(
    start: Time, end: Time, wanted: frozenset[units.Unit], is_inclusive: bool
) -> Iterator[tuple[float, str]]:
    """From Friday to Sunday is two days, and a fair on those days lasts three."""
    first, last = start.date, end.date
    if start.minutes and end.minutes:
        days = (last - first).days if first and last else end.minutes[0] < start.minutes[0]
        yield 24 * 60 * days + end.minutes[0] - start.minutes[0], "minutes"
    if first and last and wanted == units.named("years"):
        years = (last - first) / datetime.timedelta(days=365.2425)
        birthdays = last.year - first.year - ((last.month, last.day) < (first.month, first.day))
        yield birthdays, "years"
        if round(years) == birthdays:
            yield years, "years"
    elif first and last:
        yield from (((last - first).days + extra, "days") for extra in (0, 1))
    elif start.years and end.years:
        months = end.months[0] - start.months[0] if start.months and end.months else 0
        yield end.years[0] - start.years[0] + months / 12, "years"
        if is_inclusive:
            yield end.years[0] - start.years[0] + 1, "years"
