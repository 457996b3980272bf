"""Figures that the data lacks, but that follow from it: differences, ratios, sums and counts.

Some pair of cells gives almost any number. So a figure is worked out only in the way that the words
around it say, and only from the amounts that its sentence is about.
"""

import collections
import datetime
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence

from d2t_jax.checking.arithmetic import pairs
from d2t_jax.checking.arithmetic.amounts import Amount, Dated, stems_of
from d2t_jax.checking.arithmetic.figures import Figure, in_units
from d2t_jax.checking.arithmetic.pairs import Pair
from d2t_jax.checking.arithmetic.sentences import Proof, Sentence, proof, within
from d2t_jax.checking.arithmetic.times import Time
from d2t_jax.data.records import Fact
from d2t_jax.language import parts_of_speech, units
from d2t_jax.language.comparison import CHANGES, COMPARATIVES, LESS, MARGINS, MEANS, RESULTS, TOTALS
from d2t_jax.language.words import spell_words

_MOVES = "|".join([*CHANGES, *MARGINS])
_BEFORE_MARGIN = rf"\b(?:by|(?:{_MOVES}|discount|saving)(?: of| is| was)?)(?: just| only| an?)? \+?"
_AFTER_MARGIN = (
    rf"(?:[ -](?!and|with)[a-z]+){{0,2}}?[ -](?:{_MOVES}|{'|'.join([*RESULTS, *COMPARATIVES])}"
    r"|as (?:much|many)|that of|off|discount|above|below|later|earlier|after|before)\b"
)
_MOST_DATES = 4
_FEW = 12


def is_margin(sentence: Sentence, figure: Figure) -> bool:
    """Whether the figure says by how much two amounts differ."""
    if figure.form == "multiple":
        return True
    if sentence.follows(figure.span[0], r"\b(?:from|to) "):
        return False
    for earlier in within(sentence.amounts, 0, figure.span[0])[-1:]:  # "by 28 years, or 79%"
        if re.fullmatch(r",? or | \(", sentence.text[earlier.span[1] : figure.span[0]]):
            return sentence.follows(earlier.span[0], _BEFORE_MARGIN)
    is_before = sentence.follows(figure.span[0], _BEFORE_MARGIN)
    return is_before or sentence.precedes(figure.span[1], _AFTER_MARGIN)


def compared(sentence: Sentence, figure: Figure) -> list[Pair]:
    """The pairs of which a margin may be the difference or the ratio."""
    at = figure.digits[0]
    found = pairs.against(sentence, figure.span[1]) or pairs.over_time(sentence, at)
    return found or [*pairs.whole_changes(sentence, at), *pairs.side_by_side(sentence, at)]


def margin(sentence: Sentence, figure: Figure, found: Sequence[Pair]) -> Proof | None:
    for one, other in found:
        value = one.beside(other)
        if value is not None and any(map(figure.admits, _margins(sentence, figure, value, other))):
            return proof(figure.span, (one, other))
    return None


def _margins(sentence: Sentence, figure: Figure, value: float, other: Amount) -> Iterator[float]:
    change = value - other.value
    change = change if figure.value < 0 else abs(change)
    if figure.form == "number":
        if figure.is_percentage or sentence.precedes(figure.span[1], " percentage"):
            is_share = not other.units and max(abs(value), abs(other.value)) <= 1
            yield from [100 * change] if is_share else [change] * other.figure.is_percentage
        if not figure.is_percentage:
            yield from in_units(change, other.units, figure.units, is_difference=True)
    if other.value > 0:
        is_ratio = figure.form == "multiple" or sentence.precedes(
            figure.span[1], r" (?:as|of|the|that)\b"
        )
        if is_ratio:
            yield value / other.value * (100 if figure.is_percentage else 1)
            is_less = (
                sentence.precedes(figure.span[1], " (?:less|fewer|[a-z]+er)")
                and 0 < value < other.value
            )
            yield from [other.value / value] if is_less else ()
        elif figure.form == "fraction" or figure.is_percentage:
            yield change / other.value * (100 if figure.is_percentage else 1)


def worked_out(sentence: Sentence, figure: Figure) -> Proof | None:
    """The proof of a sum, a mean, a share, a count or a length of time."""
    ways = (_sums, _shares, _rates, _ranks, _counts, _lengths_of_time)
    found: Iterator[Outcome] = itertools.chain.from_iterable(way(sentence, figure) for way in ways)
    if figure.is_open and figure.form == "number":  # Any sum is "over 3".
        found = (x for x in found if abs(x[0] - figure.value) <= abs(figure.value) / 2)
    facts = next((facts for value, facts in found if figure.admits(value)), None)
    return None if facts is None else Proof(figure.span, tuple(dict.fromkeys(facts))[:_FEW])


Outcome = tuple[float, Sequence[Fact]]


def _sums(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    keys = {word.key for word in sentence.words}
    text = sentence.text[sentence.start : sentence.end].lower()
    is_total = keys & TOTALS or re.search(r"\b(?:in all|between them|across|both|all \w+)\b", text)
    if figure.form != "number":
        return
    if is_total or keys & MEANS:
        groups = _parts(sentence, figure.digits[0])
    else:
        is_total, groups = True, _listed_parts(sentence, figure)
    for parts in groups:
        values = [x for part in parts if (x := part.beside(parts[0])) is not None]
        if len(values) == len(parts) > 1:
            results = [sum(values)] * bool(is_total) + [statistics.fmean(values)] * bool(
                keys & MEANS
            )
            for result in results:
                converted = in_units(result, parts[0].units, figure.units)
                yield from ((value, [part.fact for part in parts]) for value in converted)


def _parts(sentence: Sentence, at: int) -> Iterator[Sequence[Amount]]:
    """The sets of amounts that may be added up: a column's, or alike columns of one owner."""
    data, named = sentence.data, {each.owner for each in sentence.owners}
    for group in pairs.likeliest(sentence, at, [*data.contests, *data.series]):
        dated = [x for x in group if pairs.is_dated(sentence, x)]
        ranged = group[group.index(dated[0]) : group.index(dated[-1]) + 1] if dated else []
        yield from (group, dated, ranged, [x for x in group if x.owner in named])
    stated = [x for sources in sentence.sources.values() for x in sources[:1] if x.name]
    single = data.singles
    cues = sentence.stems(sentence.start, sentence.end)
    kin = collections.defaultdict(list)
    for amount in single:
        for word in {*amount.name, *amount.units}:
            kin[word].append(amount)
    yield from (stated, [x for x in single if cues.intersection(x.name)])
    yield from (x for word, x in kin.items() if word in cues or word in _unit_of(sentence, at))
    if len(counts := [x for x in single if not x.units and x.value < 1000]) <= _MOST_DATES:
        yield counts  # "9 medals in all", of gold, silver and bronze


def _listed_parts(sentence: Sentence, figure: Figure) -> Iterator[Sequence[Amount]]:
    """Those of "three goals in the first and second periods"."""
    moments = sentence.said_of(figure.span, sentence.moments)
    owners = {named.owner for named in sentence.said_of(figure.span, sentence.owners)}
    parts = collections.defaultdict(list)
    for amount in sentence.data.turns if len(moments) > 1 else ():
        if any(x.covers(amount.time) for x in moments) and (amount.owner in owners or not owners):
            parts[amount.name, amount.owner].append(amount)
    return iter(parts.values())


def _unit_of(sentence: Sentence, at: int) -> frozenset[units.Unit]:
    return next(figure.units for figure in sentence.figures if figure.digits[0] == at)


def _shares(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    """Those of a part in its whole, as in "won more than half of its games"."""
    if figure.form != "fraction" and not figure.is_percentage:
        return
    scale, at = 100 if figure.is_percentage else 1, figure.digits[0]
    cues = sentence.stems(sentence.start, sentence.end)
    stated = {x for sources in sentence.sources.values() for x in sources}
    owners = {x.owner for x in sentence.said_of(figure.span, sentence.owners)}
    for group in pairs.likeliest(sentence, at, sentence.data.contests):
        if total := sum(amount.value for amount in group):
            parts = (x for x in group if x.owner in owners)
            yield from ((scale * x.value / total, [y.fact for y in group]) for x in parts)
    counts = [x for x in sentence.data.singles if x.units or x.value == round(x.value)]
    named = [x for x in counts if x in stated or cues.intersection(x.name)]
    for part in (named if len(counts) > 2 else counts) if len(counts) <= _FEW else ():
        alike = [x for x in counts if x is not part and x.units == part.units]
        wholes = [x for x in alike if x in named] or _wholes(part, alike)
        for whole in (x for x in wholes if 0 < part.value < x.value):
            yield scale * part.value / whole.value, [part.fact, whole.fact]
        if (
            0 < len(alike) <= 2
            and len(named) <= 1
            and (total := sum(x.value for x in (part, *alike)))
        ):
            yield scale * part.value / total, [x.fact for x in (part, *alike)]


def _wholes(part: Amount, alike: Sequence[Amount]) -> Sequence[Amount]:
    """The only other amounts, or the least that is a sum with the part, as games played is."""
    if len(alike) <= 2:
        return alike
    others = (x for size in (1, 2) for x in itertools.combinations(alike, size))
    sums = {part.value + sum(amount.value for amount in some) for some in others}
    return sorted((x for x in alike if x.value in sums), key=lambda x: x.value)[:1]


def _rates(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    """Those of "1.8 goals per game" and "€4,300 a square metre"."""
    singles = sentence.data.singles
    if (
        not sentence.precedes(figure.span[1], r"(?: [a-z]+){0,2} (?:per|an?|each) ")
        or len(singles) > _FEW
    ):
        return
    cues = sentence.stems(figure.span[1], sentence.clause_at(figure.digits[0])[-1].end)
    for top in (x for x in singles if x.units & figure.units or cues.intersection(x.name)):
        others = [x for x in singles if x.name != top.name and x.value > 0]
        named = [x for x in others if cues.intersection(x.name) - set(top.name)]
        yield from ((top.value / x.value, [top.fact, x.fact]) for x in named or others)


def _ranks(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    """An owner's place among the others."""
    owners = {named.owner for named in sentence.said_of(figure.span, sentence.owners)}
    contests = sentence.data.contests if figure.form == "ordinal" else []
    for contest in pairs.likeliest(sentence, figure.digits[0], contests):
        for own in (x for x in contest if x.owner in owners):
            is_time = any(unit.measure == "duration" for unit in own.units)
            is_up = is_time or sentence.precedes(figure.span[1], f"[ -](?:{LESS})")
            ahead = [x for x in contest if (x.value < own.value if is_up else x.value > own.value)]
            yield len(ahead) + 1, [amount.fact for amount in contest]


def _counts(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    """Those of a predicate's values, of a cell's items, and of a column's owners."""
    after = [x.key for x in sentence.clause_at(figure.digits[0]) if x.start >= figure.span[1]][:3]
    if figure.units or figure.form != "number":
        return
    counted, present = set(stems_of(after)), sentence.alignment.facts_in(sentence.words)
    is_plural = any(parts_of_speech.tag(key) == "NNS" for key in after)
    lists = collections.defaultdict(list)
    for fact in sentence.data.facts:
        lists[fact.subject, fact.predicate].append(fact)
    for (_, predicate), facts in lists.items():
        is_named = counted.intersection(stems_of(re.findall(r"\w+", spell_words(predicate))))
        items = [x for fact in facts for x in re.split(r",? and |[,;] | / ", fact.object)]
        if is_named or (is_plural and len(items) > 1 and set(facts) <= set(present)):
            yield from ((len(facts), facts), (len(items), facts))
    for group in [*sentence.data.contests, *sentence.data.series]:
        is_unclaimed = not counted & sentence.data.stems
        if (is_plural and is_unclaimed) or sentence.follows(figure.span[0], r"\b(?:the|all) "):
            yield len(group), [amount.fact for amount in group]
    turns = {x.time for x in sentence.data.turns if x.name[-1] in counted}
    yield from [(len(turns), [])] if turns else ()


def _lengths_of_time(sentence: Sentence, figure: Figure) -> Iterator[Outcome]:
    """The time between two dates: an age, or how long something lasted."""
    is_age = sentence.follows(figure.span[0], r"\b(?:aged?|age of|at|was) ") and not figure.units
    wanted = units.named("years") if is_age else figure.units
    if not any(unit.measure == "duration" for unit in wanted):
        return
    data = sentence.data
    dated = [x for x in data.times if any(y.covers(x.time) for y in sentence.moments)]
    cells = [x for x in data.times if x.fact.object and x.is_whole]
    ends = [[Dated(x.fact, x.time, False) for x in (y[0], y[-1]) if x.time] for y in data.series]
    for times in (
        dated[:1] + dated[-1:],
        *(x for x in (dated, cells) if len(x) <= _MOST_DATES),
        *ends,
    ):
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
        yield from [(birthdays, "years")] + [(years, "years")] * (round(years) == birthdays)
    elif first and last:
        yield from (((last - first).days + extra, "days") for extra in (0, 1))
    elif start.years and end.years:
        months = end.months[0] - start.months[0] if start.months and end.months else 0
        yield end.years[0] - start.years[0] + months / 12, "years"
        yield from [(end.years[0] - start.years[0] + 1, "years")] * is_inclusive
