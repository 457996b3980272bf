"""Finds a sentence that its row or its row's example contradicts, with no model."""

import collections
import re

from d2t_jax.language.negation import is_negation
from d2t_jax.language.sentences import split_sentences
from d2t_jax.language.words import CONJUNCTIONS, gender_of
from d2t_jax.systems.chat.rows import words_of
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.rows import RowValues

_CLAUSE_END = re.compile(r"[,;.!?]|\b(?:and|but|und|aber|et|mais)\b")
_DENYING_AFFIX = re.compile(r"^(?:un|non)(?=...)|less$|free$")


def turns_answer(table: ExampleTable, key: str, row: RowValues, text: str) -> bool:
    """Whether a clause names a yes/no column, and denies its yes or fails to deny its no."""
    name = table.name_words(key)
    if not (name and key in row and table.answers(key)):
        return False
    if any(map(is_negation, words_of(table.names[key]))):
        return False
    values = set(words_of(" ".join(cell for cell in row.values() if " " in cell)))
    for clause in _CLAUSE_END.split(text.replace("n't", " not").replace("n’t", " not")):
        words = [word for word in words_of(clause) if word not in values or word in name]
        bare = [word if word in name else _DENYING_AFFIX.sub("", word) for word in words]
        if not set(name) <= set(bare):
            continue
        affixed = (x != word and x in (*name, "") for x, word in zip(bare, words, strict=True))
        is_denied = any(map(is_negation, words)) or any(affixed)
        if is_denied != table.is_no(key, table.value(key, row)):
            return True
    return False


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
