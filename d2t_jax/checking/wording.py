"""Reads a text beside its facts without a model: its clauses, and what each word stands for."""

import bisect
import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from d2t_jax.checking import quantities
from d2t_jax.data.records import Fact, Span
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language import negation, units
from d2t_jax.language.senses import LINKING, THINGS, sense
from d2t_jax.language.sentences import sentence_starts
from d2t_jax.language.stems import bases
from d2t_jax.language.words import CONJUNCTIONS, GRAMMAR, fold
from d2t_jax.matching import Alignment
from d2t_jax.matching.renderings import spelled

_DENIALS = negation.ENGLISH | negation.NEAR_NEGATIONS | {"t", "free"}
"""The t is that of "isn't"."""
_MADE = {"of": "made", "from": "made", "by": "makes"}
"""What "made" stands for before these words. Before any other, it names no relation."""
_WORD = re.compile(r"[^\W\d_]+|\d+(?:[.,]\d+)*(?:(?:st|nd|rd|th)\b)?")
_INITIALS = re.compile(r"\b(?:[A-Z]\.?){2,5}(?!\w)")
_QUALIFIER = re.compile(r" \([^()]*\)$")
_CLAUSE_END = re.compile(r"[,;(|—]|\s[-–]\s")
_LONGEST_SENTENCE = 60
"""A sentence with more words is cut at its next clause, so that the model can read it."""


@functools.lru_cache(maxsize=1 << 12)
def senses(phrase: str) -> frozenset[str]:
    keys = map(fold, _WORD.findall(phrase))
    return frozenset(sense(key) for key in keys if key not in GRAMMAR)


@functools.lru_cache(maxsize=1 << 12)
def attribute(predicate: str) -> str:
    """The predicate in words, without its unit: "Body Mass (g)" is "body mass"."""
    return spell_predicate(quantities.without_unit(predicate))


@dataclasses.dataclass(slots=True)
class Word:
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


@dataclasses.dataclass(frozen=True)
class Mention:
    """A place where the text has a fact's object."""

    fact: Fact
    span: Span
    first: int
    """The place of its first word."""


class Wording:
    """An alignment, with its text cut into words, clauses and sentences."""

    def __init__(
        self, alignment: Alignment, usual: Collection[str] = (), is_english: bool = True
    ) -> None:
        """`usual` are the words with which a table's own examples state such facts."""
        self.alignment, self._usual, self.is_english = alignment, usual, is_english
        self.facts, self.text = tuple(dict.fromkeys(alignment.facts)), alignment.text
        self.words = _cut(self.text, alignment.spans)
        self.sentences = [list(x) for _, x in itertools.groupby(self.words, lambda x: x.sentence)]
        self.subjects = {fact.subject for fact in self.facts}
        self.clauses = [list(x) for _, x in itertools.groupby(self.words, lambda x: x.clause)]
        self._starts = [word.start for word in self.words]
        self._named: dict[str, list[Fact]] = {}
        for fact in self.facts:
            self._named.setdefault(alignment.name_of(fact), []).append(fact)
        self.mentions = {fact: list(self._mentions_of(fact)) for fact in self.facts}
        self._at: dict[Span | None, list[Fact]] = collections.defaultdict(list)
        for mention in itertools.chain(*self.mentions.values()):
            self._at[mention.span].append(mention.fact)
        self._of_subjects = {x for name in self.subjects for x in alignment.stated.get(name, ())}

    def _mentions_of(self, fact: Fact) -> Iterator[Mention]:
        for start, end in self.alignment.spans_of(fact):
            first, beyond = (bisect.bisect_left(self._starts, x) for x in (start, end))
            if first < beyond:
                yield Mention(fact, (start, end), first)

    def span(self, words: Sequence[Word]) -> Span:
        """From the first word to the last, with the signs and brackets that belong to them."""
        first, last = words[0], words[-1]
        start = first.value[0] if first.value else first.start
        end = max(last.value[1], last.end) if last.value else last.end
        has_sign = self.text.endswith(tuple(units.SIGNS), 0, start)
        return start - has_sign, end + self.text.startswith("%", end)

    def quote(self, words: Sequence[Word]) -> str:
        return self.text[slice(*self.span(words))]

    def clause_of(self, mention: Mention) -> list[Word]:
        return self.clauses[self.words[mention.first].clause]

    def sentence_of(self, mention: Mention) -> list[Word]:
        return self.sentences[self.words[mention.first].sentence]

    def facts_at(self, span: Span | None) -> list[Fact]:
        """The facts whose object is mentioned there."""
        return self._at.get(span, [])

    def facts_in(self, words: Iterable[Word]) -> list[Fact]:
        return list(dict.fromkeys(fact for word in words for fact in self.facts_at(word.value)))

    def names_subject(self, span: Span | None) -> bool:
        return span in self._of_subjects

    def name(self, value: str) -> str:
        """A value as the text spells it, or else as a text would."""
        spans = self.alignment.stated.get(value)
        return self.text[slice(*spans[0])] if spans else _QUALIFIER.sub("", spelled(value))

    def facts_named(self, name: str) -> list[Fact]:
        """The facts whose object the matcher calls by this name."""
        return self._named.get(name, [])

    def overlap(self, value: str) -> float:
        """The share of a value's words that the text has outside the mentions of other values.

        It is 0 without the first word, as "penguin" is no short form of "Adelie penguin".
        """
        own = [x for x in map(fold, _WORD.findall(self.name(value))) if x not in GRAMMAR]
        if len(own) > 1 and "".join(x[0] for x in own) in self._initials:
            return 1.0
        stems = self._stems
        found = [x in stems or (len(x) > 4 and x.isalpha() and x[:-1] in stems) for x in own]
        return sum(found) / len(found) if found and found[0] else 0.0

    @functools.cached_property
    def _stems(self) -> set[str]:
        """The words outside values, also without an ending such as that of "Italian"."""
        return {base for word in self.words if not word.value for base in bases(word.key)}

    @functools.cached_property
    def _initials(self) -> set[str]:
        found = (x.replace(".", "").lower() for x in _INITIALS.findall(self.text))
        return {"us" if x == "usa" else x for x in found}

    def nearest(self, value: str) -> list[Word]:
        """The whole text, or of a long one the sentence that has the most of a value's words."""
        if len(self.words) <= _LONGEST_SENTENCE:
            return self.words
        own = senses(self.name(value))
        return max(self.sentences, key=lambda words: len(own & {sense(x.key) for x in words}))

    def clause_about(self, fact: Fact) -> list[Word]:
        """The clause that has all the words of a fact's predicate, if there is just one."""
        own = senses(attribute(fact.predicate))
        found = [x for x in self.clauses if own <= {sense(y.key) for y in x if not y.value}]
        return found[0] if own and len(found) == 1 else []

    def denies(self, words: Iterable[Word]) -> bool:
        keys = (word.key for word in words if not word.value)
        return any(key in _DENIALS and sense(key) not in self._known for key in keys)

    def phrases(self, words: Sequence[Word]) -> str:
        """The words as the text has them, with commas between those that stand apart."""
        runs = itertools.groupby(enumerate(words), lambda pair: pair[1].place - pair[0])
        return ", ".join(self.quote([word for _, word in run]) for _, run in runs)

    @functools.cached_property
    def _known(self) -> frozenset[str]:
        parts = ((spelled(s), spell_predicate(p), spelled(o)) for s, p, o in self.facts)
        return frozenset().union(*(senses(part) for three in parts for part in three))

    def new_words(self, words: Iterable[Word], with_things: bool = False) -> list[Word]:
        """The words with a meaning of their own that no fact accounts for."""

        def is_new(key: str) -> bool:
            is_light = key in LINKING or (not with_things and key.removesuffix("s") in THINGS)
            is_known = sense(key) in self._known or key in self._usual or quantities.is_unit(key)
            return len(key) > 1 and key.isalpha() and not (is_light or is_known)

        return [word for word in words if word.is_content and is_new(word.key)]

    def is_name(self, word: Word) -> bool:
        opens = self.sentences[word.sentence][0] is word
        return not opens and self.text[word.start].isupper()


def _cut(text: str, values: Sequence[Span]) -> list[Word]:
    words: list[Word] = []
    sentence = clause = length = 0
    starts = sentence_starts(_masked(text, values))
    for found in _WORD.finditer(text):
        place = bisect.bisect_right(values, (found.start(), len(text))) - 1
        value = values[place] if place >= 0 and found.start() < values[place][1] else None
        if (key := fold(found[0])) == "made":
            key = _MADE.get("".join(text[found.end() : found.end() + 6].split()[:1]), "did")
        if words and not (value and value == words[-1].value):
            gap = text[words[-1].end : found.start()]
            ends = bisect.bisect(starts, words[-1].start) < bisect.bisect(starts, found.start())
            turns = bool(_CLAUSE_END.search(gap)) or (not value and key in CONJUNCTIONS)
            if ends or length > _LONGEST_SENTENCE * (1 if turns else 2):
                sentence, clause, length = sentence + 1, clause + 1, 0
            elif turns:
                clause += 1
        length += 1
        words.append(Word(key, *found.span(), len(words), sentence, clause, value))
    return words


def _masked(text: str, values: Sequence[Span]) -> str:
    """The text without the last letter of each value, so that "size M." is taken for no initial."""
    characters = list(text)
    for _, end in values:
        characters[end - 1] = "0" if text[end - 1].isalpha() else text[end - 1]
    return "".join(characters)
