"""What a copy must keep of its original in order to stay true."""

import itertools
import re
from collections.abc import Iterator, Sequence

from d2t_jax.data.records import Fact, Record, Span
from d2t_jax.inputs.linearization import linearize
from d2t_jax.language import units
from d2t_jax.language.negation import is_negation
from d2t_jax.language.numbers import AMOUNT_WORDS
from d2t_jax.language.sentences import sentence_starts
from d2t_jax.language.words import OPENERS
from d2t_jax.matching import Matcher

_WORD = re.compile(r"[^\W_]+(?:['’]t\b)?")
_AFTER_NUMBER = re.compile(r"(?<=\d )[^\W\d_]+")
# A value's shorter words, such as "of", also have other work to do in a text.
_SHORTEST_VALUE_WORD = 4


class Protection:
    """Guards the values that the matcher finds, and the key words in case it misses one.

    A key word is a name, a number, a unit, a negation, or a word of one of the input's values.
    """

    def __init__(self, records: Sequence[Record]) -> None:
        self._matcher = Matcher.learn(records)
        texts = (text for record in records for text in record.references)
        self._ordinary = {word for text in texts for word in _WORD.findall(text) if word.islower()}

    def spans(self, facts: Sequence[Fact], text: str) -> list[Span]:
        """The characters that must not change. A number's next word may be its unit."""
        words = itertools.chain(self._key_words(facts, text), _AFTER_NUMBER.finditer(text))
        return sorted({*self._stated(facts, text), *(word.span() for word in words)})

    def free_words(self, facts: Sequence[Fact], words: Sequence[str], in_source: bool) -> list[int]:
        """The indices of the words that may change. A source's separators are not among them."""
        text = " ".join(words)
        guarded = bytearray(len(text))
        for start, end in self.spans(facts, text):
            guarded[start:end] = b"\1" * (end - start)
        values = _value_words(facts) if in_source else set()
        starts = itertools.accumulate((len(word) + 1 for word in words), initial=0)
        return [
            index
            for index, (word, start) in enumerate(zip(words, starts, strict=False))
            if (parts := _words(word))
            and parts.isdisjoint(values)
            and not any(guarded[start : start + len(word)])
        ]

    def keeps(self, facts: Sequence[Fact], original: str, copy: str) -> bool:
        """Whether the copy loses no value or key word, and brings in none from nowhere."""
        return (
            self._matcher.keeps(facts, original, copy)
            and self._unmatched(facts, original) <= _words(copy)
            and self._unmatched(facts, copy) <= _words(f"{original} {linearize(facts)}")
        )

    def _stated(self, facts: Sequence[Fact], text: str) -> list[Span]:
        return self._matcher.match(facts, text).spans

    def _unmatched(self, facts: Sequence[Fact], text: str) -> set[str]:
        """Key words outside the matcher's values, which may be put in other words."""
        stated = self._stated(facts, text)
        return {
            _folded(word[0])
            for word in self._key_words(facts, text)
            if not any(start < word.end() and word.start() < end for start, end in stated)
        }

    def _key_words(self, facts: Sequence[Fact], text: str) -> Iterator[re.Match[str]]:
        values = {word for word in _value_words(facts) if len(word) >= _SHORTEST_VALUE_WORD}
        firsts = (_WORD.search(text, start) for start in (0, *sentence_starts(text)))
        starts = {first.start() for first in firsts if first}
        after_numbers = {match.start() for match in _AFTER_NUMBER.finditer(text)}
        for match in _WORD.finditer(text):
            word = _folded(match[0])
            # A sentence's first word is a name unless the corpus also has it in lower case.
            opens = match.start() in starts and (word in self._ordinary or word in OPENERS)
            is_name = not (match[0].islower() or opens)
            is_unit = match.start() in after_numbers and word != "in" and _is_unit(word)
            if is_name or is_unit or counts_or_negates(word) or word in values:
                yield match


def counts_or_negates(word: str) -> bool:
    return not word.isalpha() or word in AMOUNT_WORDS or is_negation(word)


def _is_unit(word: str) -> bool:
    return word == "square" or bool(units.named(word))


def _value_words(facts: Sequence[Fact]) -> set[str]:
    return _words(" ".join(f"{fact.subject} {fact.object}" for fact in facts))


def _words(text: str) -> set[str]:
    return set(map(_folded, _WORD.findall(text)))


def _folded(word: str) -> str:
    """One negation may stand for another."""
    return "not" if is_negation(word) else word.casefold()
