"""Finds the two amounts that a sentence compares, from the owners, times and columns it names."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.checking.arithmetic.amounts import Amount, stems_of
from d2t_jax.checking.arithmetic.figures import Figure
from d2t_jax.checking.arithmetic.sentences import Finding, Sentence, proof, within
from d2t_jax.checking.arithmetic.times import Moment
from d2t_jax.data.records import Span
from d2t_jax.language.comparison import CHANGES, DIMENSIONS, Dimension

Pair = tuple[Amount, Amount]
"""What is spoken of, and what it is compared with: the later amount, then the earlier."""
Group = Sequence[Amount]

LONG_SERIES = 12
"""A series with more points has ups and downs that a text may speak of without their dates."""
_MOST_COLUMNS = 6
_PIVOT = re.compile(
    r"\b(?:than|compared (?:to|with)|versus|vs|(?<=\w )as(?! much| many)|that of|ahead of|behind)\b"
)
_LEAD = r" (?:(?:an?|its|the)(?: [\w-]+){1,3} of |just |only )?"
_TARGET = rf"\b(?:to|reach\w*){_LEAD}"


def sign_of(one: Amount, other: Amount) -> int | None:
    """That of their difference. None if their units do not convert, or if they are ranks."""
    value = one.beside(other)
    if value is None or one.is_rank:
        return None
    return 0 if math.isclose(value, other.value) else 1 if value > other.value else -1


def judged(sentence: Sentence, span: Span, sign: int, found: Iterable[Pair]) -> Iterator[Finding]:
    """A proof if some pair of every name has this sign, and a fault if none has."""
    known = [pair for pair in found if sign_of(*pair) is not None]
    right = [pair for pair in known if sign_of(*pair) == sign]
    if known and not right:
        yield sentence.fault(span[0], known[0][0])
    elif known and {one.name for one, _ in known} == {one.name for one, _ in right}:
        yield proof(span, right[0])


def likeliest(
    sentence: Sentence, at: int, groups: Sequence[Group], kinds: Sequence[Dimension] = ()
) -> list[Group]:
    """The groups whose name fits the words around a place best. `kinds` are an adjective's."""
    near, stated = sentence.cues_at(at), {amount.name for amount in sentence.stated}
    nouns = set(stems_of(" ".join(kind.nouns for kind in kinds).split()))
    measures = " ".join(kind.measures for kind in kinds).split()

    def is_measured(group: Group) -> bool:
        return any(unit.measure in measures for unit in group[0].units)

    def fit(group: Group) -> tuple[int, ...]:
        name = set(group[0].name)
        is_shown = group[0].name == sentence.margins.get(sentence.clause_span(at))
        own = len(name & near), is_shown, len(name & nouns), is_measured(group)
        return *own, group[0].name in stated, len(name & sentence.cues)

    fitting = [x for x in groups if not nouns or is_measured(x) or nouns.intersection(x[0].name)]
    best = max(map(fit, fitting), default=())
    return [group for group in fitting if fit(group) == best]


def own_series(sentence: Sentence, at: int) -> list[Group]:
    """The series of the owners that a place speaks of, or else all."""
    owners = {named.owner for named in sentence.said_of((at, at), sentence.owners)}
    return [x for x in sentence.data.series if not owners or x[0].owner in owners]


def against(sentence: Sentence, at: int, kinds: Sequence[Dimension] = ()) -> list[Pair]:
    """The pairs of a comparison whose "than" follows this place."""
    pivot = _PIVOT.search(sentence.text, at, sentence.end)
    return across(sentence, at, pivot.span(), kinds) if pivot else []


def across(sentence: Sentence, at: int, pivot: Span, kinds: Sequence[Dimension] = ()) -> list[Pair]:
    """The pairs whose owners, dates or columns stand on the two sides of a word such as "than"."""
    left = sentence.clause_span(at)[0], pivot[0]
    right = pivot[1], sentence.clause_span(pivot[1] + 1)[1]
    if others := within(sentence.owners, *right):
        before = [x for x in within(sentence.owners, 0, left[1]) if x.owner != others[0].owner]
        named = {x.owner for x in within(before, *left)[:1] or before}
        return [
            (one, other)
            for contest in likeliest(sentence, at, sentence.contests, kinds)
            for other in contest
            if other.owner == others[0].owner
            for one in contest
            if one.owner in named or (not named and len(contest) == 2 and one is not other)
        ]
    pairs: list[Pair] = []
    for series in likeliest(sentence, at, own_series(sentence, at), kinds):
        dates = within(sentence.moments, 0, left[1]), within(sentence.moments, *right)
        ones, references = (
            [*itertools.chain(*sentence.periods(series, x).values())] for x in dates
        )
        ones = ones or list(series[-1:])
        if not references and sentence.precedes(right[0], r".*(?:previous|before|earlier)"):
            references = list(series[: series.index(ones[0])][-1:])
        pairs += itertools.product(_samples(ones), _samples(references))
    return pairs or list(_columns(sentence, left, right))


def _columns(sentence: Sentence, left: Span, right: Span) -> Iterator[Pair]:
    """Those of "more wins than losses" and "wider than it is tall"."""

    def cues(start: int, end: int) -> set[str]:
        words = {word.key for word in sentence.words if start <= word.start < end}
        kinds = (x for x in DIMENSIONS if words.intersection(x.more.split()))
        return sentence.stems(start, end).union(*(stems_of(x.nouns.split()) for x in kinds))

    owners = {named.owner for named in sentence.owners}
    amounts = [x for x in sentence.data.amounts if x.name and (not x.time or x in sentence.dated)]
    amounts = [x for x in amounts if not owners or x.owner in owners]
    before, after = cues(*left), cues(*right)
    ones = [x for x in amounts if before.intersection(x.name)][:_MOST_COLUMNS]
    others = [x for x in amounts if after.intersection(x.name)][:_MOST_COLUMNS]
    for one, other in itertools.product(ones, others):
        own, others_own = set(one.name) - set(other.name), set(other.name) - set(one.name)
        if own & before and others_own & after and _are_columns(one, other):
            yield one, other


def _are_columns(one: Amount, other: Amount) -> bool:
    is_alike = bool(one.units) == bool(other.units) and one.beside(other) is not None
    return one is not other and is_alike and (one.owner, one.time) == (other.owner, other.time)


def _samples(points: Group) -> list[Amount]:
    """Any of a month's days may stand for it, and these four are enough to tell."""
    extremes = (pick(points, key=lambda x: x.value) for pick in (min, max) if points)
    return list(dict.fromkeys([*points[:1], *points[-1:], *extremes]))


def _stretch(sentence: Sentence, at: int) -> Span:
    """The part of a sentence that tells of the change at this place, and of no other."""
    words = (x for x in sentence.free_words if x.key in CHANGES and x.key not in ("up", "down"))
    starts, own = [sentence.clause_span(x.start)[0] for x in words], sentence.clause_span(at)[0]
    start = own if starts and starts[0] < own else sentence.start
    return start, next((place for place in starts if place > at), sentence.end)


def ends(sentence: Sentence, at: int) -> tuple[Figure, Figure] | None:
    """The later and the earlier figure of "from 812 to 640", or of "640, down from 812"."""
    figures = within(sentence.amounts, *_stretch(sentence, at))
    origins = [x for x in figures if sentence.follows(x.span[0], rf"\bfrom{_LEAD}")]
    origins = [x for x in origins if not sentence.follows(x.span[0], r"\b(?:rang|var)\w+ from .*")]
    if not origins:
        return None
    origin = next((x for x in origins if x.span[0] > at), origins[-1])
    targets = [x for x in figures if sentence.follows(x.span[0], _TARGET)]
    targets = (
        within(targets, origin.span[1], sentence.end) or targets or within(figures, 0, at)[-1:]
    )
    return (targets[0], origin) if targets and targets[0] is not origin else None


def over_time(sentence: Sentence, at: int) -> list[Pair]:
    """The pairs of a change whose ends or dates the sentence gives."""
    if figures := ends(sentence, at):
        later, earlier = (sentence.sources.get(x, [])[:LONG_SERIES] for x in figures)
        return [(x, y) for x, y in itertools.product(later, earlier) if x.beside(y) is not None]
    start, end = _stretch(sentence, at)
    dates = within(sentence.moments, start, end)
    own = within(dates, *sentence.clause_span(at))
    if len(own) == 1 and len(dates) > 2:  # "from 1950 to 2021, with a drop in 1957"
        dates = own
    has_target = any(
        sentence.follows(x.span[0], _TARGET) for x in within(sentence.amounts, at, end)
    )
    pairs: list[Pair] = []
    for series in likeliest(sentence, at, own_series(sentence, at)):
        periods = sentence.periods(series, dates)
        if len(periods) > 1:
            first, *_, last = sorted(periods.values(), key=lambda x: series.index(x[0]))
            pairs += itertools.product(_samples(last), _samples(first))
        elif periods:
            pairs += _around(sentence, series, *periods.popitem(), has_target)
    return pairs


def _around(
    sentence: Sentence, series: Group, date: Moment, points: Group, has_target: bool
) -> Iterable[Pair]:
    """The pairs of a change that has one date: it begins there, happens there, or ends there."""
    first, last = series.index(points[0]), series.index(points[-1])
    is_long, later = len(series) > LONG_SERIES, series[last + 1 :]
    begins = sentence.follows(
        date.span[0], r"\b(?:since|from|after|with|(?:up|down).* on) (?:the )?"
    )
    clause = sentence.clause_at(date.span[0])  # "After peaking in 2020, it fell."
    if later and (begins or (clause[0].key == "after" and clause[-1].end < sentence.end)):
        return itertools.product(_samples(later if is_long else later[-1:]), _samples(points))
    happens = sentence.follows(date.span[0], r"\b(?:in|during|of) (?:the )?")
    if happens and not (has_target and is_long):
        during = series[max(0, first - 1) : last + 1]
        return zip(during[1:], during, strict=False)
    origins = [*series[max(0, first - 1) : first], *_samples(series[:last])]
    return itertools.product(_samples(points), origins)


def unordered(sentence: Sentence, figure: Figure) -> list[Pair]:
    """The pairs that a figure may compare, if the sentence does not say which is which."""
    at, wanted = figure.digits[0], figure.units
    pairs = [(x[-1], x[0]) for x in likeliest(sentence, at, own_series(sentence, at))]
    named = {each.owner for each in sentence.owners}
    rivals = [x if len(x) == 2 else [y for y in x if y.owner in named] for x in sentence.contests]
    for group in likeliest(sentence, at, [x for x in rivals if 1 < len(x) <= _MOST_COLUMNS]):
        pairs += itertools.permutations(group, 2)
    # Two columns are compared if the sentence names both, or if they alone share a word or a unit.
    singles = sentence.data.singles
    cued = [x for x in singles if sentence.cues.intersection(x.name)]
    named_columns = list(dict.fromkeys([*sentence.stated, *cued[:_MOST_COLUMNS]]))
    for one in named_columns or [x for x in singles if x.units & wanted][:1]:
        kin = [x for x in singles if set(x.name).intersection(one.name)]
        alike = [x for x in singles if x.units & one.units]
        others = named_columns + (kin if len(kin) <= 3 else []) + (alike if len(alike) == 2 else [])
        for other in others:
            if _are_columns(one, other):
                pairs += [(one, other), (other, one)]
    return pairs
