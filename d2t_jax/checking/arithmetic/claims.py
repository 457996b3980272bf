"""Judges what a sentence says rose or fell, and what it says is more or the most."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.checking.arithmetic import pairs
from d2t_jax.checking.arithmetic.amounts import Amount, stems_of
from d2t_jax.checking.arithmetic.figures import Figure, in_units
from d2t_jax.checking.arithmetic.pairs import LONG_SERIES, Pair
from d2t_jax.checking.arithmetic.sentences import Proof, Sentence, proof, within
from d2t_jax.checking.arithmetic.sources import is_true_of
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.records import Span
from d2t_jax.language import parts_of_speech
from d2t_jax.language.comparison import CHANGES, DIMENSIONS, RANKS, Dimension
from d2t_jax.language.stems import stem
from d2t_jax.matching.alignment import Word

Finding = Proof | Fault

_RANKS = set(stems_of(RANKS))
_ADJECTIVES: dict[str, tuple[int, list[Dimension]]] = {}
for _kind in DIMENSIONS:
    for _sign, _words in ((1, _kind.more), (-1, _kind.less)):
        for _word in _words.split():
            _ADJECTIVES.setdefault(_word, (_sign, []))[1].append(_kind)
_PEAKS = ("peak", "peaked", "peaking", "peaks")


def claims(sentence: Sentence) -> Iterator[Finding]:
    for word in sentence.free_words:
        is_superlative = word.key.endswith(("st", "mum")) or word.key in _PEAKS
        if word.key in CHANGES or word.key in _ADJECTIVES or word.key in _PEAKS:
            # Under `largest city` and `growth`, the word only names its column.
            if stem(word.key) in sentence.data.stems or sentence.is_denied(word.start):
                continue
            judge = _change if word.key in CHANGES else _extreme if is_superlative else _comparison
            yield from judge(sentence, word)


def sign_of(one: Amount, other: Amount) -> int | None:
    value = one.beside(other)
    if value is None or _RANKS.intersection(one.name):
        return None
    return 0 if math.isclose(value, other.value) else 1 if value > other.value else -1


def judged(sentence: Sentence, span: Span, sign: int, found: Iterable[Pair]) -> Iterator[Finding]:
    """A proof if some pair of every name has this sign, and a fault if none has."""
    known = [pair for pair in found if sign_of(*pair) is not None]
    right = [pair for pair in known if sign_of(*pair) == sign]
    if known and not right:
        yield _fault(sentence, span[0], known[0][0])
    elif known and {one.name for one, _ in known} == {one.name for one, _ in right}:
        yield proof(span, right[0])


def _fault(sentence: Sentence, at: int, amount: Amount | None) -> Fault:
    words = sentence.alignment.quote(sentence.clause_at(at))
    return Fault("relation", words, amount.fact if amount else None)


def _change(sentence: Sentence, word: Word) -> Iterator[Finding]:
    sign, span = CHANGES[word.key], (word.start, word.end)
    next_figure = any(figure.span[0] == word.end + 1 for figure in sentence.amounts)
    if word.key in ("up", "down"):
        is_verbs = sentence.follows(word.start, r"\b(?:went|go\w*|is|was|were|are) ")
        if not (is_verbs or next_figure or sentence.precedes(word.end, r" (?:from|by|on)\b")):
            return
    elif sentence.follows(word.start, r"\bin (?:the )?") or _is_told_amount(sentence, word):
        return
    dated = pairs.over_time(sentence, word.start)
    if figures := pairs.ends(sentence, word.start):
        yield from _between_figures(sentence, word, figures, dated)
    elif dated:
        yield from judged(sentence, span, sign, dated)
    else:
        signs = {CHANGES.get(x.key) for x in sentence.free_words} - {None}
        is_overall = len(signs) == 1 and bool(
            sentence.stems(sentence.start, sentence.end) & {"overal", "over", "trend", "steadili"}
        )
        for series in pairs.likeliest(sentence, word.start, pairs.own_series(sentence, word.start))[
            :1
        ]:
            steps = [sign_of(later, earlier) for earlier, later in itertools.pairwise(series)]
            found = list(judged(sentence, span, sign, pairs.whole_changes(sentence, word.start)))
            if sentence.precedes(word.end, r" (?:in )?(?:every|each)\b") and set(steps) != {sign}:
                yield _fault(sentence, word.start, series[0])
                return
            is_short = len(series) <= LONG_SERIES and len(signs) == 1
            is_sure = is_overall or is_short or sign not in steps
            yield from (x for x in found if is_sure or isinstance(x, Proof))


def _is_told_amount(sentence: Sentence, word: Word) -> bool:
    """In "640 mm of rain fell", nothing became less."""
    before = within(sentence.amounts, sentence.clause_at(word.start)[0].start, word.start)
    is_verb = parts_of_speech.tag(word.key).startswith("VB")
    return (
        bool(before)
        and is_verb
        and not sentence.precedes(word.end, r"(?: \w+ly)? (?:to|from|by)\b")
    )


def _between_figures(
    sentence: Sentence, word: Word, figures: tuple[Figure, Figure], found: Sequence[Pair]
) -> Iterator[Finding]:
    """The two figures must differ as the word says, and the data must have them in that order."""
    later, earlier = figures
    values = in_units(later.value, later.units, earlier.units)
    is_rank = any(_RANKS.intersection(one.name) for one, _ in found)
    if is_rank or not values or {later.form, earlier.form} != {"number"}:
        return
    timed = [
        (x.time.order, y.time.order) for x, y in found if x.time and y.time and x.name == y.name
    ]
    is_backwards = bool(timed) and all(one < other for one, other in timed)
    if (values[0] - earlier.value) * CHANGES[word.key] < 0 or is_backwards:
        yield _fault(sentence, word.start, found[0][0] if found else None)
    elif found:
        yield proof((word.start, word.end), found[0])


def _adjective(sentence: Sentence, word: Word) -> tuple[int, list[Dimension], Span] | None:
    """The sign and the kinds of "taller" or "less expensive". None for "more reliable"."""
    if word.key in _PEAKS:
        return 1, [], (word.start, word.end)
    sign, kinds = _ADJECTIVES[word.key]
    if word.key not in ("more", "most", "less", "least"):
        is_graded = word.key.endswith(("er", "est", "mum"))
        return (sign, kinds, (word.start, word.end)) if is_graded else None
    after = next((x for x in sentence.clause_at(word.start) if x.start > word.start), word)
    if after is not word and after.key in _ADJECTIVES:
        return sign, _ADJECTIVES[after.key][1], (word.start, after.end)
    if sentence.follows(word.start, r"\bcost\w* (?:\S+ ){0,3}"):
        kinds = _ADJECTIVES["expensive"][1]
    elif sentence.follows(word.start, r"\bweigh\w* (?:\S+ ){0,3}"):
        kinds = _ADJECTIVES["heavy"][1]
    is_named = stem(after.key) in sentence.data.stems
    is_other = parts_of_speech.tag(after.key).startswith(("JJ", "RB", "VB")) or after.key == "of"
    return (
        None
        if after is not word and is_other and not is_named
        else (sign, kinds, (word.start, word.end))
    )


def _comparison(sentence: Sentence, word: Word) -> Iterator[Finding]:
    if not (adjective := _adjective(sentence, word)):
        return
    sign, kinds, span = adjective
    found = pairs.against(sentence, word.start, kinds)
    if not found and kinds[0].nouns == "age":  # The older of two has the earlier year.
        sign, found = -sign, [x for x in pairs.against(sentence, word.start) if _is_year(x[0])]
    if not found and sentence.follows(word.start, r"\b(?:is|was|has|had) (?:the )?"):
        owners = {named.owner for named in sentence.said_of(span, sentence.owners)}
        contests = [x for x in sentence.data.contests if len(x) == 2 and not x[0].time]
        both = pairs.likeliest(sentence, word.start, contests, kinds)
        orders = (pair for x in both for pair in itertools.permutations(x, 2))
        found = [pair for pair in orders if {pair[0].owner} == owners]
    yield from judged(sentence, span, sign, found)


def _is_year(amount: Amount) -> bool:
    return not amount.units and amount.figure.digits == (0, 4) and 1000 < amount.value < 2200


def _extreme(sentence: Sentence, word: Word) -> Iterator[Finding]:
    adjective = _adjective(sentence, word)
    if not adjective or sentence.follows(
        word.start, r"\b(?:(?:one of|among) \w+|second|third|next|at)[ -]"
    ):
        return
    sign, kinds, span = adjective
    clause = sentence.clause_at(word.start)
    start, end = clause[0].start, clause[-1].end
    owners = sentence.said_of(span, sentence.owners) or within(sentence.owners, word.end, end)[:1]
    contests = [
        x for x in sentence.data.contests if not x[0].time or pairs.is_dated(sentence, x[0])
    ]
    groups = pairs.likeliest(sentence, word.start, contests, kinds) if owners else []
    is_contest = bool(groups)
    groups = groups or pairs.likeliest(
        sentence, word.start, pairs.own_series(sentence, word.start), kinds
    )
    figures = (
        within(sentence.amounts, word.end, end)[:1]
        or within(sentence.amounts, start, word.start)[-1:]
    )
    verdicts: list[tuple[bool, Amount]] = []
    for group in groups:
        if _RANKS.intersection(group[0].name) or any(x.beside(group[0]) is None for x in group):
            continue
        dates = within(sentence.moments, word.end, end) or sentence.said_of(span, sentence.moments)
        dates = [] if is_contest else [x for x in dates if pairs.covered(group, sentence, x.span)]
        named = {each.owner for each in owners}
        for scope in [group] if is_contest else _scopes(sentence, word, group):
            best = max(sign * (x.beside(group[0]) or 0) for x in scope)
            for top in (x for x in scope if sign * (x.beside(group[0]) or 0) == best):
                checks = (
                    [top.owner in named] if is_contest else [is_true_of(x, top) for x in figures]
                )
                checks += [any(x.covers(top.time) for x in dates)] if len(dates) == 1 else []
                verdicts += [(all(checks), top)] if checks else []
    if right := [top for is_right, top in verdicts if is_right]:
        yield proof(span, right[:1])
    elif verdicts and not _may_be_local(sentence, word, groups[0]):
        yield _fault(sentence, word.start, verdicts[0][1])


def _may_be_local(sentence: Sentence, word: Word, series: Sequence[Amount]) -> bool:
    """A long series has many peaks, though only one is "its peak"."""
    is_only = sentence.follows(word.start, r"\b(?:its|their|all-time) ")
    return word.key in _PEAKS and len(series) > LONG_SERIES and not is_only


def _scopes(sentence: Sentence, word: Word, series: Sequence[Amount]) -> Iterator[Sequence[Amount]]:
    """The whole series, and the parts to which the sentence's dates may narrow a superlative."""
    yield series
    periods = [(x, pairs.covered(series, sentence, x.span)) for x in sentence.moments]
    periods = [(moment, points) for moment, points in periods if points]
    for moment, points in periods:
        if sentence.follows(moment.span[0], r"\b(?:since|after) "):
            yield series[series.index(points[-1]) + 1 :] or series
        elif len(points) > 1 and (
            moment.span[0] < word.start or len(periods) > 1 or not moment.readings[0].years
        ):
            yield points
    if len(periods) > 1 and sentence.follows(periods[0][0].span[0], r"\b(?:between|from) "):
        yield series[series.index(periods[0][1][0]) : series.index(periods[1][1][-1]) + 1] or series
