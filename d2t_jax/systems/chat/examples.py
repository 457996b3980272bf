"""Finds a sentence that its row's own example contradicts, in any language and with no model."""

import collections

from d2t_jax.language.negation import is_negation
from d2t_jax.language.sentences import split_sentences
from d2t_jax.language.words import CONJUNCTIONS, gender_of
from d2t_jax.systems.chat.rows import words_of
from d2t_jax.systems.patterns.rows import RowValues


def contradiction(text: str, example: str, row: RowValues, code: str) -> str:
    """The example's sentence that is like one of `text`, but for its order, negation or gender."""
    values = set(words_of(" ".join(row.values())))
    approved = {sentence: words_of(sentence) for sentence in split_sentences(example)}
    for own in map(words_of, split_sentences(text)):
        for sentence, other in approved.items() if own not in approved.values() else ():
            if _swaps_values(own, other, values) or _turns_sense(own, other, code):
                return sentence
    return ""


def _swaps_values(own: list[str], other: list[str], values: set[str]) -> bool:
    """As in "Lomma beat Sund" for "Sund beat Lomma". The order of a list does not matter."""
    if sorted(own) != sorted(other):
        return False
    frame, other_frame = ([x for x in words if x not in values] for words in (own, other))
    return frame == other_frame and _gaps(own, values) != _gaps(other, values)


def _gaps(words: list[str], values: set[str]) -> list[set[str]]:
    """The values that stand between each two of the other words, conjunctions aside."""
    gaps: list[set[str]] = [set()]
    for word in words:
        if word in values:
            gaps[-1].add(word)
        elif word not in CONJUNCTIONS:
            gaps.append(set())
    return gaps


def _turns_sense(own: list[str], other: list[str], code: str) -> bool:
    added = collections.Counter(own) - collections.Counter(other)
    dropped = collections.Counter(other) - collections.Counter(own)
    changed = list((added + dropped).elements())
    if len(changed) == 1 and is_negation(changed[0]):
        return True
    genders = [{gender_of(word, code) for word in words} for words in (added, dropped)]
    return all(some and None not in some for some in genders) and genders[0] != genders[1]
