"""The alignment of a text with its facts. It is made once, and every check reads it."""

import bisect
import dataclasses
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact, Span
from d2t_jax.language.sentences import sentence_starts
from d2t_jax.language.units import SIGNS
from d2t_jax.language.words import CONJUNCTIONS, GRAMMAR, fold
from d2t_jax.matching.mentions import answer_name
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.tokens import Token, is_unspaced

LONGEST_SENTENCE = 60
"""A sentence with more words is cut at its next clause, so that a model can read it."""
_CLAUSE_END = re.compile(r"[,;(|—]|\s[-–]\s")
_QUALIFIER = re.compile(r" \([^()]*\)$")
_MADE = {"of": "made", "from": "made", "by": "makes"}
"""The relation that "made" names before each of these words. Before any other, it names none."""


@dataclasses.dataclass(slots=True)
class Word:
    """A token that has letters or digits, with the numbers of its place, sentence and clause."""

    key: str
    start: int
    end: int
    place: int
    sentence: int
    clause: int
    value: Span | None
    """The mention of a value that it is part of."""

    @property
    def is_content(self) -> bool:
        return not self.value and self.key not in GRAMMAR


class Mention(NamedTuple):
    """A place where the text has a fact's object."""

    fact: Fact
    span: Span
    first: Word


@dataclasses.dataclass(frozen=True, eq=False)
class Alignment:
    """Values are named as the input spells them, and a yes/no attribute as "predicate: value".

    So is a value that the matcher has learned phrases for. Words, clauses and sentences are worked
    out when a check first asks for them.
    """

    facts: tuple[Fact, ...]
    text: str
    tokens: Sequence[Token] = dataclasses.field(repr=False)
    stated: dict[str, list[Span]]
    """The character spans of all mentions of each subject and object that the text states."""
    missing: list[str]
    invented_numbers: list[str]
    """The numbers that the input does not have, as the text spells them."""
    lacking: list[str]
    """The missing values, and those stated too seldom, as one 5 for a width and a height of 5."""
    foreign_values: tuple[str, ...] = ()
    """The text's words for values that only other rows of the table have."""
    usual_words: Collection[str] = ()
    """The words with which the table's own examples state such facts."""
    settled: frozenset[int] = frozenset()
    """The places of the words that arithmetic has proved, such as "Sund won by two sets"."""

    @property
    def is_whole(self) -> bool:
        return not (self.lacking or self.invented_numbers)

    @property
    def spans(self) -> list[Span]:
        """Those of all mentions, from the left."""
        return sorted({span for spans in self.stated.values() for span in spans})

    def name_of(self, fact: Fact) -> str:
        """What `stated` and `missing` call the fact's object."""
        name = answer_name(fact)
        return name if name in self.stated or name in self._missing else fact.object

    def is_worded(self, fact: Fact) -> bool:
        """Whether a text says the fact in words of its own, as it does a yes or a no."""
        return self.name_of(fact) != fact.object

    def spans_of(self, fact: Fact) -> list[Span]:
        """Where the text has the fact's object."""
        return self.stated.get(self.name_of(fact), [])

    def states(self, fact: Fact) -> bool:
        return self.name_of(fact) not in self._missing

    def spelling(self, value: str) -> str:
        """A value as the text spells it, or else as a text would."""
        spans = self.stated.get(value)
        return self.text[slice(*spans[0])] if spans else _QUALIFIER.sub("", spelled(value))

    @functools.cached_property
    def subjects(self) -> set[str]:
        return {fact.subject for fact in self.facts}

    @functools.cached_property
    def words(self) -> list[Word]:
        return list(_words(self.text, self.tokens, self.spans))

    @functools.cached_property
    def sentences(self) -> list[list[Word]]:
        return [list(run) for _, run in itertools.groupby(self.words, lambda word: word.sentence)]

    @functools.cached_property
    def clauses(self) -> list[list[Word]]:
        return [list(run) for _, run in itertools.groupby(self.words, lambda word: word.clause)]

    @functools.cached_property
    def mentions(self) -> dict[Fact, list[Mention]]:
        firsts = {word.value: word for word in reversed(self.words)}
        return {
            fact: [
                Mention(fact, span, firsts[span]) for span in self.spans_of(fact) if span in firsts
            ]
            for fact in self.facts
        }

    def clause_of(self, mention: Mention) -> list[Word]:
        return self.clauses[mention.first.clause]

    def facts_at(self, span: Span | None) -> list[Fact]:
        """The facts whose object is mentioned there."""
        return self._facts_by_span.get(span, [])

    def facts_in(self, words: Iterable[Word]) -> list[Fact]:
        return list(dict.fromkeys(fact for word in words for fact in self.facts_at(word.value)))

    def names_subject(self, span: Span | None) -> bool:
        return span in self._subject_spans

    def span(self, words: Sequence[Word]) -> Span:
        """From the first word to the last, with the signs and brackets that belong to them."""
        first, last = words[0], words[-1]
        start = first.value[0] if first.value else first.start
        end = max(last.value[1], last.end) if last.value else last.end
        has_sign = self.text.endswith(tuple(SIGNS), 0, start)
        return start - has_sign, end + self.text.startswith("%", end)

    def quote(self, words: Sequence[Word]) -> str:
        return self.text[slice(*self.span(words))]

    @functools.cached_property
    def _missing(self) -> set[str]:
        return set(self.missing)

    @functools.cached_property
    def _subject_spans(self) -> set[Span]:
        return {span for name in self.subjects for span in self.stated.get(name, ())}

    @functools.cached_property
    def _facts_by_span(self) -> dict[Span | None, list[Fact]]:
        found: dict[Span | None, list[Fact]] = {}
        for mention in itertools.chain(*self.mentions.values()):
            found.setdefault(mention.span, []).append(mention.fact)
        return found


def _words(text: str, tokens: Sequence[Token], values: Sequence[Span]) -> Iterator[Word]:
    starts = sentence_starts(_masked(text, values))
    last, length = None, 0
    for token in tokens:
        if not any(map(str.isalnum, written := text[token.start : token.end])):
            continue
        at = bisect.bisect_right(values, (token.start, len(text))) - 1
        value = values[at] if at >= 0 and token.start < values[at][1] else None
        if last and last.end == token.start and last.value == value and is_unspaced(written):
            last.key, last.end = last.key + token.key, token.end  # One character is no word.
            continue
        key = "not" if token.key == "not" else fold(written)  # The "t" of "isn't" is one too.
        if key == "made":
            key = _MADE.get("".join(text[token.end : token.end + 6].split()[:1]), "did")
        place, sentence, clause = (
            (last.place + 1, last.sentence, last.clause) if last else (0, 0, 0)
        )
        if last and not (value and value == last.value):
            ends = bisect.bisect(starts, last.start) < bisect.bisect(starts, token.start)
            gap = text[last.end : token.start]
            turns = bool(_CLAUSE_END.search(gap)) or (not value and key in CONJUNCTIONS)
            if ends or length > LONGEST_SENTENCE * (1 if turns else 2):
                sentence, clause, length = sentence + 1, clause + 1, 0
            elif turns:
                clause += 1
        length += 1
        yield (last := Word(key, token.start, token.end, place, sentence, clause, value))


def _masked(text: str, values: Sequence[Span]) -> str:
    """The text without the last letter of each value, so that "size M." is taken for no initial."""
    characters = list(text)
    for _, end in values:
        characters[end - 1] = "0" if text[end - 1].isalpha() else text[end - 1]
    return "".join(characters)
