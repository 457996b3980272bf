"""Judges what a sentence says is more, and what it says is the most."""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.checking.arithmetic import pairs
from d2t_jax.checking.arithmetic.amounts import Amount
from d2t_jax.checking.arithmetic.pairs import LONG_SERIES
from d2t_jax.checking.arithmetic.sentences import Finding, Sentence, proof, within
from d2t_jax.checking.arithmetic.sources import is_true_of
from d2t_jax.data.records import Span
from d2t_jax.language import parts_of_speech
from d2t_jax.language.comparison import COMPARATIVES, DIMENSIONS, PEAKS, SUPERLATIVES, Dimension
from d2t_jax.language.stems import stem
from d2t_jax.matching.alignment import Word

_ORDERS = re.compile(r"above|below|(?:exceed|surpass|out(?:number|weigh|scor|sold|sell|earn))\w*")
_PREDICATES = r"\b(?:is|was|has|had|(?:and|but)(?= (?:the|an?) )) (?:the |an? )?"
_NOT_THE_TOP = r"\b(?:(?:one of|among) \w+|second|third|next|at)[ -]"
_BOUNDS_A_PERIOD = r"\b(?:since|after|between|from) "
_SIGNS = {
    word: sign
    for kind in DIMENSIONS
    for sign, words in ((1, kind.more), (-1, kind.less))
    for word in words.split()
}
_KINDS = collections.defaultdict(list)
for _kind in DIMENSIONS:
    for _word in f"{_kind.more} {_kind.less}".split():
        _KINDS[_word].append(_kind)


class _Adjective(NamedTuple):
    """Such as "taller", or "least expensive"."""

    span: Span
    sign: int
    kinds: Sequence[Dimension] = ()


def comparisons(sentence: Sentence) -> Iterator[Finding]:
    for word in sentence.free_words:
        span = word.start, word.end
        if _ORDERS.fullmatch(word.key) and sentence.asserts(word):
            sign = -1 if word.key == "below" else 1
            yield from pairs.judged(sentence, span, sign, pairs.across(sentence, word.start, span))
        elif word.key in PEAKS and sentence.asserts(word):
            yield from _superlative(sentence, _Adjective(span, 1))
        elif word.key in _SIGNS and sentence.asserts(word):
            adjective = _adjective(sentence, word)
            if adjective and word.key in COMPARATIVES:
                yield from _comparative(sentence, adjective)
            elif adjective and word.key in SUPERLATIVES:
                yield from _superlative(sentence, adjective)


def _adjective(sentence: Sentence, word: Word) -> _Adjective | None:
    """None for "more reliable", which may mean more or less of any number."""
    sign, kinds = _SIGNS[word.key], _KINDS[word.key]
    after = next((x for x in sentence.clause_at(word.start) if x.start > word.start), None)
    if word.key in ("more", "most", "less", "least"):
        if after and after.key in _SIGNS:
            return _Adjective((word.start, after.end), sign, _KINDS[after.key])
        is_column = after and stem(after.key) in sentence.data.stems
        if after and not is_column and after.key not in ("were", "are"):
            is_graded = parts_of_speech.tag(after.key).startswith(("JJ", "RB", "VB"))
            if is_graded or after.key == "of":
                return None
        for verb, meaning in (("cost", "expensive"), ("weigh", "heavy")):
            if sentence.follows(word.start, rf"\b{verb}\w* (?:\S+ ){{0,3}}"):
                kinds = _KINDS[meaning]
    return _Adjective((word.start, word.end), sign, kinds)


def _comparative(sentence: Sentence, adjective: _Adjective) -> Iterator[Finding]:
    span, sign, kinds = adjective
    found = pairs.against(sentence, span[0], kinds)
    if not found and kinds[0].nouns == "age":  # The older of two has the earlier year.
        sign, found = -sign, [x for x in pairs.against(sentence, span[0]) if x[0].is_year]
    elif not found and (
        sentence.follows(span[0], _PREDICATES) or sentence.precedes(span[1], " (?:in|for) ")
    ):
        owners = {named.owner for named in sentence.said_of(span, sentence.owners)}
        if not owners and sentence.clause_at(span[0])[0].key in ("and", "but"):
            owners = {named.owner for named in sentence.owners[:1]}
        duels = [contest for contest in sentence.contests if len(contest) == 2]
        for duel in pairs.likeliest(sentence, span[0], duels, kinds):
            found += [x for x in itertools.permutations(duel, 2) if {x[0].owner} == owners]
    yield from pairs.judged(sentence, span, sign, found)


def _superlative(sentence: Sentence, adjective: _Adjective) -> Iterator[Finding]:
    (start, end), sign, kinds = adjective
    if sentence.follows(start, _NOT_THE_TOP):
        return
    owners = sentence.said_of((start, end), sentence.owners)
    owners = owners or within(sentence.owners, end, sentence.clause_span(start)[1])[:1]
    if contests := pairs.likeliest(sentence, start, sentence.contests, kinds) if owners else []:
        named = {each.owner for each in owners}
        tops = [top for contest in contests for top in _tops(contest, sign)]
        right = [top for top in tops if top.owner in named]
    else:
        series = pairs.likeliest(sentence, start, pairs.own_series(sentence, start), kinds)
        judged = [x for each in series for x in _extremes(sentence, adjective, each)]
        tops, right = [top for top, _ in judged], [top for top, is_right in judged if is_right]
    if right:
        yield proof((start, end), right[:1])
    elif tops:
        yield sentence.fault(start, tops[0])


def _tops(amounts: Sequence[Amount], sign: int) -> list[Amount]:
    """All that tie for the highest or the lowest value."""
    values = {x: sign * value for x in amounts if (value := x.beside(amounts[0])) is not None}
    best = max(values.values())
    return [x for x, value in values.items() if value == best and not x.is_rank]


def _extremes(
    sentence: Sentence, adjective: _Adjective, series: Sequence[Amount]
) -> Iterator[tuple[Amount, bool]]:
    """The points that a superlative may mean, and whether each has its figure and its date."""
    (start, end), clause = adjective.span, sentence.clause_span(adjective.span[0])
    figures = within(sentence.amounts, end, clause[1])[:1]
    figures = figures or within(sentence.amounts, clause[0], start)[-1:]
    dates = within(sentence.moments, end, clause[1])
    dates = dates or sentence.said_of(adjective.span, sentence.moments)
    dates = list(sentence.periods(series, dates))
    dates = dates if len(dates) == 1 else []
    # A long series has many peaks, though only one is "its peak".
    may_be_local = len(series) > LONG_SERIES and not adjective.kinds
    may_be_local = may_be_local and not sentence.follows(start, r"\b(?:its|their|all-time) ")
    # "The highest since May" and "in May, it peaked at" speak of a part of the series.
    is_narrowed = any(
        len(points) > 1 or sentence.follows(date.span[0], _BOUNDS_A_PERIOD)
        for date, points in sentence.periods(series, sentence.moments).items()
    )
    for top in _tops(series, adjective.sign) if figures or dates else ():
        is_right = all(is_true_of(x, top) for x in figures)
        is_right = is_right and all(date.covers(top.time) for date in dates)
        if is_right or not (may_be_local or is_narrowed):
            yield top, is_right
