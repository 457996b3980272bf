"""Finds the two amounts that a sentence compares, from the owners, times and columns it names."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.checking.arithmetic.amounts import Amount, stems_of
from d2t_jax.checking.arithmetic.figures import Figure
from d2t_jax.checking.arithmetic.sentences import Sentence, within
from d2t_jax.checking.arithmetic.times import Moment
from d2t_jax.data.records import Span
from d2t_jax.language.comparison import CHANGES, DIMENSIONS, Dimension

Pair = tuple[Amount, Amount]
"""What is spoken of, and what it is compared with: the later amount, then the earlier."""

LONG_SERIES = 12
"""A series with more points has ups and downs that a text may speak of without their dates."""
_MOST_COLUMNS = 6
_PIVOT = re.compile(
    r"\b(?:than|compared (?:to|with)|versus|vs|(?<=\w )as(?! much| many)|that of|ahead of|behind)\b"
)
_LEAD = r" (?:(?:an?|its|the)(?: [\w-]+){1,3} of |just |only )?"
_TARGET = rf"\b(?:to|reach\w*){_LEAD}"


def likeliest(
    sentence: Sentence, at: int, groups: Sequence[Sequence[Amount]], kinds: Sequence[Dimension] = ()
) -> list[Sequence[Amount]]:
    """The groups whose name fits the words around a place best. `kinds` are an adjective's."""
    clause = sentence.clause_at(at)
    near, all_stems = sentence.stems(clause[0].start, clause[-1].end), sentence.stems(0, 1 << 62)
    read = {amount.name for sources in sentence.sources.values() for amount in sources}
    nouns = set(stems_of(" ".join(kind.nouns for kind in kinds).split()))
    measures = " ".join(kind.measures for kind in kinds).split()

    def is_measured(group: Sequence[Amount]) -> bool:
        return any(unit.measure in measures for unit in group[0].units)

    def fit(group: Sequence[Amount]) -> tuple[int, ...]:
        name = set(group[0].name)
        is_read = group[0].name in read
        return (
            len(name & near),
            len(name & nouns),
            is_measured(group),
            is_read,
            len(name & all_stems),
        )

    fitting = [x for x in groups if not nouns or is_measured(x) or nouns.intersection(x[0].name)]
    best = max(map(fit, fitting), default=())
    return [group for group in fitting if fit(group) == best]


def against(sentence: Sentence, at: int, kinds: Sequence[Dimension] = ()) -> list[Pair]:
    """The pairs of a comparison whose "than" follows this place."""
    pivot = _PIVOT.search(sentence.text, at, sentence.end)
    if not pivot:
        return []
    end = sentence.clause_at(pivot.end() + 1)[-1].end
    if others := within(sentence.owners, pivot.end(), end):
        other = others[0].owner
        before = [x for x in within(sentence.owners, 0, pivot.start()) if x.owner != other]
        near = within(before, sentence.clause_at(at)[0].start, pivot.start())
        named = {x.owner for x in near[:1] or before}
        contests = [x for x in sentence.data.contests if not x[0].time or is_dated(sentence, x[0])]
        return [
            (one, reference)
            for contest in likeliest(sentence, at, contests, kinds)
            for one, reference in itertools.permutations(contest, 2)
            if reference.owner == other
            and (one.owner in named or (not named and len(contest) == 2))
        ]
    pairs = []
    for series in likeliest(sentence, at, own_series(sentence, at), kinds):
        references = covered(series, sentence, (pivot.end(), end))
        spoken_of = covered(series, sentence, (0, pivot.start()))
        if (
            spoken_of
            and not references
            and sentence.precedes(pivot.end(), r".*(?:previous|before|earlier)")
        ):
            references = series[: series.index(spoken_of[0])][-1:]
        pairs += itertools.product(_samples(spoken_of or series[-1:]), _samples(references))
    return pairs or list(_columns(sentence, (at, pivot.start()), (pivot.end(), end)))


def _columns(sentence: Sentence, left: Span, right: Span) -> Iterator[Pair]:
    """Those of "more wins than losses" and "wider than it is tall"."""

    def cues(start: int, end: int) -> set[str]:
        words = {word.key for word in sentence.words if start <= word.start < end}
        kinds = (x for x in DIMENSIONS if words.intersection(x.more.split()))
        return sentence.stems(start, end).union(*(stems_of(x.nouns.split()) for x in kinds))

    owners = {named.owner for named in sentence.owners}
    amounts = [x for x in sentence.data.amounts if x.name and (not x.time or is_dated(sentence, x))]
    amounts = [x for x in amounts if not owners or x.owner in owners]
    before, after = cues(sentence.clause_at(left[0])[0].start, left[1]), cues(*right)
    ones = [x for x in amounts if before.intersection(x.name)][:_MOST_COLUMNS]
    others = [x for x in amounts if after.intersection(x.name)][:_MOST_COLUMNS]
    for one, other in itertools.product(ones, others):
        own, others_own = set(one.name) - set(other.name), set(other.name) - set(one.name)
        if own & before and others_own & after and _are_columns(one, other):
            yield one, other


def _are_columns(one: Amount, other: Amount) -> bool:
    is_alike = bool(one.units) == bool(other.units) and one.beside(other) is not None
    return is_alike and (one.owner, one.time) == (other.owner, other.time)


def is_dated(sentence: Sentence, amount: Amount) -> bool:
    return any(moment.covers(amount.time) for moment in sentence.moments)


def covered(series: Sequence[Amount], sentence: Sentence, span: Span) -> list[Amount]:
    moments = within(sentence.moments, *span)
    return [point for point in series if any(moment.covers(point.time) for moment in moments)]


def own_series(sentence: Sentence, at: int) -> list[list[Amount]]:
    owners = {named.owner for named in sentence.said_of((at, at), sentence.owners)}
    return [x for x in sentence.data.series if not owners or x[0].owner in owners]


def _samples(points: Sequence[Amount]) -> list[Amount]:
    """Any of a month's days may stand for it, and these four are enough to tell."""
    extremes = (pick(points, key=lambda x: x.value) for pick in (min, max) if points)
    return list(dict.fromkeys([*points[:1], *points[-1:], *extremes]))


def stretch(sentence: Sentence, at: int) -> Span:
    """The part of a sentence that tells of the change at this place, and of no other."""
    changes = [x for x in sentence.free_words if x.key in CHANGES and x.key not in ("up", "down")]
    before = [
        word for word in changes if word.end < at and word.start < sentence.clause_at(at)[0].start
    ]
    after = [sentence.clause_at(word.start)[0].start for word in changes if word.start > at]
    start = sentence.clause_at(at)[0].start if before else sentence.start
    return start, next((place for place in after if place > at), sentence.end)


def ends(sentence: Sentence, at: int) -> tuple[Figure, Figure] | None:
    """The later and the earlier figure of "from 812 to 640", or of "640, down from 812"."""
    figures = within(sentence.amounts, *stretch(sentence, at))
    sources = [x for x in figures if sentence.follows(x.span[0], rf"\bfrom{_LEAD}")]
    targets = [x for x in figures if sentence.follows(x.span[0], _TARGET)]
    if not sources:
        return None
    source = next((x for x in sources if x.span[0] > at), sources[-1])
    later = [x for x in targets if x.span[0] > source.span[0]]
    target = (later or targets or [x for x in figures if x.span[1] <= at][-1:])[:1]
    return (target[0], source) if target and target[0] is not source else None


def over_time(sentence: Sentence, at: int) -> list[Pair]:
    """The pairs of a change whose ends or dates the sentence gives."""
    if figures := ends(sentence, at):
        later, earlier = (sentence.sources.get(x, [])[:LONG_SERIES] for x in figures)
        return [(x, y) for x, y in itertools.product(later, earlier) if x.beside(y) is not None]
    clause, span = sentence.clause_at(at), stretch(sentence, at)
    dates = within(sentence.moments, *span)
    own = within(dates, clause[0].start, clause[-1].end)
    if len(own) == 1 and len(dates) > 2:  # "from 1950 to 2021, with a drop in 1957"
        dates = own
    figures_after = within(sentence.amounts, at, span[1])
    has_target = any(sentence.follows(x.span[0], _TARGET) for x in figures_after)
    pairs: list[Pair] = []
    for series in likeliest(sentence, at, own_series(sentence, at)):
        periods = {x: points for x in dates if (points := covered(series, sentence, x.span))}
        if len(periods) > 1:
            first, *_, last = sorted(periods.values(), key=lambda x: series.index(x[0]))
            pairs += itertools.product(_samples(last), _samples(first))
        elif periods:
            pairs += _around(sentence, series, *periods.popitem(), has_target)
    return pairs


def _around(
    sentence: Sentence,
    series: Sequence[Amount],
    date: Moment,
    points: list[Amount],
    has_target: bool,
) -> Iterable[Pair]:
    """The pairs of a change that has one date: it begins there, happens there, or ends there."""
    first, last = series.index(points[0]), series.index(points[-1])
    is_long, later = len(series) > LONG_SERIES, series[last + 1 :]
    if later and sentence.follows(
        date.span[0], r"\b(?:since|from|after|with|up on|down on) (?:the )?"
    ):
        return itertools.product(_samples(later if is_long else later[-1:]), _samples(points))
    if sentence.follows(date.span[0], r"\b(?:in|during|of) (?:the )?") and not (
        has_target and is_long
    ):
        during = series[max(0, first - 1) : last + 1]
        return zip(during[1:], during, strict=False)
    starts = [*series[max(0, first - 1) : first], *_samples(series[:last])]
    return itertools.product(_samples(points), starts)


def whole_changes(sentence: Sentence, at: int) -> list[Pair]:
    """The last and the first point of each series that the sentence may be about."""
    return [(x[-1], x[0]) for x in likeliest(sentence, at, own_series(sentence, at))]


def side_by_side(sentence: Sentence, at: int) -> list[Pair]:
    """The pairs that a sentence may compare without saying which is which, in both orders."""
    named = {each.owner for each in sentence.owners}
    contests = [x for x in sentence.data.contests if not x[0].time or is_dated(sentence, x[0])]
    rivals = [x if len(x) == 2 else [y for y in x if y.owner in named] for x in contests]
    rivals = [x for x in rivals if 1 < len(x) <= _MOST_COLUMNS]
    pairs = [
        x for group in likeliest(sentence, at, rivals) for x in itertools.permutations(group, 2)
    ]
    # Two columns are compared if the sentence states both, or if their names have a word in common.
    stated = [x for sources in sentence.sources.values() for x in sources[:1] if x.name]
    cues = sentence.stems(sentence.start, sentence.end)
    single = sentence.data.singles
    for one in dict.fromkeys([*stated, *(x for x in single if cues.intersection(x.name))]):
        kin = [x for x in single if x is not one and set(x.name).intersection(one.name)]
        for other in dict.fromkeys(
            [*(x for x in stated if x is not one), *kin[: len(kin) < 3 and 2]]
        ):
            pairs += [(one, other), (other, one)] if _are_columns(one, other) else []
    return pairs
