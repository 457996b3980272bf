"""Judges what a sentence says rose or fell."""

import itertools
from collections.abc import Iterator

from d2t_jax.checking.arithmetic import pairs
from d2t_jax.checking.arithmetic.figures import Figure, in_units
from d2t_jax.checking.arithmetic.pairs import LONG_SERIES
from d2t_jax.checking.arithmetic.sentences import Finding, Proof, Sentence, proof, within
from d2t_jax.language import parts_of_speech
from d2t_jax.language.comparison import CHANGES
from d2t_jax.language.words import word_set
from d2t_jax.matching.alignment import Word

_OF_THE_WHOLE = word_set("overall over trend steadily")


def changes(sentence: Sentence) -> Iterator[Finding]:
    for word in sentence.free_words:
        if word.key not in CHANGES or not (sentence.asserts(word) and _is_change(sentence, word)):
            continue
        if figures := pairs.ends(sentence, word.start):
            yield from _between_figures(sentence, word, *figures)
        elif dated := pairs.over_time(sentence, word.start):
            yield from pairs.judged(sentence, (word.start, word.end), CHANGES[word.key], dated)
        else:
            yield from _undated(sentence, word)


def _is_change(sentence: Sentence, word: Word) -> bool:
    """Nothing changes in "set up", "in the fall" and "640 mm of rain fell"."""
    if word.key in ("up", "down"):
        return (
            sentence.follows(word.start, r"\b(?:went|go\w*|is|was|were|are) ")
            or sentence.precedes(word.end, r" (?:from|by|on)\b")
            or any(figure.span[0] == word.end + 1 for figure in sentence.amounts)
        )
    is_measured = within(sentence.amounts, sentence.clause_span(word.start)[0], word.start)
    if is_measured and parts_of_speech.tag(word.key).startswith("VB"):
        return sentence.precedes(word.end, r"(?: \w+ly)? (?:to|from|by)\b")
    return not sentence.follows(word.start, r"\bin (?:the )?")


def _between_figures(
    sentence: Sentence, word: Word, later: Figure, earlier: Figure
) -> Iterator[Finding]:
    """The two figures must differ as the word says, and the data must have them in that order."""
    found = pairs.over_time(sentence, word.start)
    values = in_units(later.value, later.units, earlier.units)
    if not values or {later.form, earlier.form} != {"number"} or any(x.is_rank for x, _ in found):
        return
    orders = [end.order < start.order for end, start in found if end.order and start.order]
    is_backwards = len(orders) == len(found) > 0 and all(orders)
    if (values[0] - earlier.value) * CHANGES[word.key] < 0 or is_backwards:
        yield sentence.fault(word.start, found[0][0] if found else None)
    elif found:
        yield proof((word.start, word.end), found[0])


def _undated(sentence: Sentence, word: Word) -> Iterator[Finding]:
    """A change with no dates is that of a whole series, unless it may be one of its many steps."""
    sign, keys = CHANGES[word.key], {each.key for each in sentence.free_words}
    series = pairs.likeliest(sentence, word.start, pairs.own_series(sentence, word.start))
    if not series:
        return
    neighbours = itertools.chain.from_iterable(map(itertools.pairwise, series))
    steps = {pairs.sign_of(later, earlier) for earlier, later in neighbours}
    if sentence.precedes(word.end, r" (?:in )?(?:every|each)\b") and steps != {sign}:
        yield sentence.fault(word.start, series[0][0])
        return
    is_alone = all(CHANGES[key] == sign for key in keys & CHANGES.keys())
    is_whole = is_alone and (len(series[0]) <= LONG_SERIES or bool(keys & _OF_THE_WHOLE))
    ends = [(each[-1], each[0]) for each in series]
    for finding in pairs.judged(sentence, (word.start, word.end), sign, ends):
        if is_whole or sign not in steps or isinstance(finding, Proof):
            yield finding
