"""Learns how a table's texts say its values, in any language, and finds those words in a text.

The phrase for a value is one that the texts with this value have and all other texts lack:
"nicht wasserdicht" for `wasserdicht: nein`, or "grey" for `colour: GRY`.
"""

import collections
import dataclasses
import functools
import itertools
import math
import operator
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact
from d2t_jax.language.negation import NEGATIONS, is_yes_or_no
from d2t_jax.language.stems import without_agreement
from d2t_jax.language.words import FUNCTION_WORDS
from d2t_jax.matching import negation, yes_no
from d2t_jax.matching.mentions import PartialAlignment, Value, answer_name, cell_of
from d2t_jax.matching.renderings import Form
from d2t_jax.matching.tokens import STOP, Token, keys

Phrases = Mapping[str, Mapping[str, Sequence[str]]]
"""By predicate and value: {"wasserdicht": {"nein": ["nicht wasserdicht"]}}."""

_NOT = "(not)"
LONGEST = 5
_REACH = 4
_MOST_VALUES = 20
_MOST_COLUMNS = 100
_LEAST_FILLED = 0.1
"""Phrases are learned only for a column that this share of the texts' inputs have."""
_MOST_STRAYS = 0.1
"""How often a phrase may occur without its value, for each time that it occurs with it."""
_MOST_CHANCE = 0.005
"""The probability that a phrase falls on the texts of one value by chance."""
_LEAST_EXPLAINED = 0.6
"""Of the texts that miss a column's value, the share that its phrases must explain."""
_LONG_WORD = 6


class SearchedText(NamedTuple):
    """A text, after the search for its values."""

    facts: Sequence[Fact]
    values: Sequence[Value]
    mentions: PartialAlignment


@functools.lru_cache(maxsize=1 << 16)
def _stem(key: str) -> str:
    """Makes "rote" and "roter" one word, and all negations another."""
    return _NOT if key in NEGATIONS else without_agreement(key)


@functools.lru_cache(maxsize=1 << 14)
def _form(phrase: str) -> Form:
    return tuple([_stem(key) for key in keys(re.sub(r"^noch\b", "weder", phrase))])


class _Words:
    """The stems of a text, and which of them a phrase may use."""

    def __init__(self, text: str, tokens: Sequence[Token], claimed: Sequence[bool]) -> None:
        self._tokens, self._claimed = tokens, claimed
        self._stems = [_stem(token.key) for token in tokens]
        if any(token.key == "weder" for token in tokens):  # Elsewhere "noch" means "still".
            self._stems = [_NOT if stem == "noch" else stem for stem in self._stems]
        self._ends = [
            STOP in (left.key, right.key)
            or bool(negation.BREAK.search(text, left.end, right.start))
            for left, right in itertools.pairwise(tokens)
        ] + [True]

    def phrases(self) -> Iterator[tuple[Form, int, int]]:
        """Yields each short run of unclaimed words in a clause, with its first and last token."""
        for first in range(len(self._tokens)):
            for last in range(first, min(first + LONGEST, len(self._tokens))):
                token = self._tokens[last]
                if self._claimed[last] or token.is_number or token.key == STOP:
                    break
                yield tuple(self._stems[first : last + 1]), first, last
                if self._ends[last]:
                    break

    def is_denied(self, first: int, last: int) -> bool:
        """Whether a negation that is not the phrase's own comes before it, or ends its clause."""
        if _NOT in self._stems[first : last + 1]:
            return False
        for at in range(first - 1, max(first - 1 - _REACH, -1), -1):
            if self._ends[at] or self._claimed[at]:
                break
            if self._stems[at] == _NOT:
                return True
        end = next((at for at in range(last, last + _REACH + 2) if self._ends[at]), last)
        return self._stems[end] == _NOT and not self._claimed[end]


def claim_phrases(example: SearchedText, phrases: Phrases, inflected: Collection[str]) -> None:
    """Gives values the words that say them. The phrase for another value contradicts a value."""
    owners: dict[Form, list[Value]] = collections.defaultdict(list)
    rivals: dict[Form, list[Value]] = collections.defaultdict(list)
    for fact, value in _objects(example):
        if fact.predicate in inflected and _can_inflect(value):
            owners[_form(value.spelled)].append(value)
        for cell, said in phrases.get(fact.predicate, {}).items():
            for phrase in said:
                is_own = cell.casefold() == cell_of(fact)
                (owners if is_own else rivals)[_form(phrase)].append(value)
    if not (owners or rivals):
        return
    mentions = example.mentions
    words = _Words(mentions.text, mentions.tokens, mentions.claimed)
    hits = [hit for hit in words.phrases() if hit[0] in owners or hit[0] in rivals]
    literal = {value for value in mentions.spans if value.answer is None}
    contradicted = set()
    # Negated phrases go first, so that their negations deny nothing else.
    for form, first, last in sorted(hits, key=lambda hit: (_NOT not in hit[0], -len(hit[0]))):
        if mentions.is_free(first, last) and not words.is_denied(first, last):
            if form in owners:
                mentions.give(owners[form], first, last)
            else:
                mentions.take(first, last)
                contradicted.update(rivals[form])
    # A plain sentence that spells the value out may well use the column's name.
    mentions.contradict(contradicted - literal)


def learn_inflected(examples: Sequence[SearchedText]) -> list[str]:
    """The predicates whose values the texts give an ending, as "rote Tasse" does to rot."""
    filled, missing, found = (collections.Counter[str]() for _ in range(3))
    for example in examples:
        text, tokens = example.mentions.text, example.mentions.tokens
        free = zip(tokens, example.mentions.claimed, strict=True)
        stems = {(_stem(x.key),) for x, claimed in free if not claimed and text[x.start].islower()}
        for fact, value in _objects(example):
            filled[fact.predicate] += 1
            if _can_inflect(value) and value not in example.mentions.spans:
                missing[fact.predicate] += 1
                found[fact.predicate] += _form(value.spelled) in stems
    return sorted(
        predicate
        for predicate, count in found.items()
        if count >= max(2, missing[predicate] / 3)
        and filled[predicate] >= _LEAST_FILLED * len(examples)
    )


@dataclasses.dataclass
class _Texts:
    """Sets of texts are integers, with one bit for each text."""

    given: int = 0
    missing: int = 0


def learn_phrases(examples: Sequence[SearchedText]) -> dict[str, dict[str, list[str]]]:
    columns: dict[str, dict[str, _Texts]] = collections.defaultdict(dict)
    for number, example in enumerate(examples):
        for fact, value in _objects(example):
            texts = columns[fact.predicate].setdefault(cell_of(fact), _Texts())
            texts.given |= 1 << number
            texts.missing |= (value not in example.mentions.spans) << number
    unstated = [
        predicate
        for predicate, cells in columns.items()
        if len(cells) <= _MOST_VALUES
        and any(texts.missing for texts in cells.values())
        and sum(x.given.bit_count() for x in cells.values()) >= _LEAST_FILLED * len(examples)
    ]
    index = _Index(examples if unstated else ())
    learned = {x: _learn_column(x, columns[x], index) for x in unstated[:_MOST_COLUMNS]}
    return {predicate: said for predicate, said in sorted(learned.items()) if said}


class _Index:
    """All phrases of the texts, outside their plain values."""

    def __init__(self, examples: Sequence[SearchedText]) -> None:
        self.size = len(examples)
        self.spellings: dict[Form, str] = {}
        self.texts: dict[Form, int] = collections.defaultdict(int)
        for number, (_, _, mentions) in enumerate(examples):
            text, tokens = mentions.text, mentions.tokens
            words = _Words(text, tokens, mentions.claimed_by_plain_values())
            for form, first, last in words.phrases():
                if not words.is_denied(first, last):
                    self.texts[form] |= 1 << number
                    self.spellings.setdefault(form, text[tokens[first].start : tokens[last].end])
        self.by_texts: dict[int, list[Form]] = collections.defaultdict(list)
        for form, texts in self.texts.items():
            self.by_texts[texts].append(form)

    def having(self, forms: Iterable[Form]) -> int:
        return functools.reduce(operator.or_, (self.texts[form] for form in forms), 0)


def _learn_column(predicate: str, cells: dict[str, _Texts], index: _Index) -> dict[str, list[str]]:
    is_yes_no = len(cells) == 2 or all(map(is_yes_or_no, cells))
    # Of two answers, the one or the other is likely to be said with the column's own name.
    names = _form(yes_no.wordings(predicate)[-2]) if is_yes_no else ()
    anchors = {x[:_LONG_WORD] for x in names if _is_content(x)}
    chosen = {
        cell: _choose(texts, index, anchors, is_yes_no)
        for cell, texts in sorted(cells.items())
        if cell in ("0", "1") or not any(map(str.isdigit, cell))  # Other numbers are copied.
    }
    for cell, rival in itertools.permutations(chosen, 2):
        if found := _inside(chosen[rival], cells[cell], chosen[cell], index):
            chosen[cell], chosen[rival] = [found[0]], [*chosen[rival], found[1]]
    explained = sum((cells[x].missing & index.having(chosen[x])).bit_count() for x in chosen)
    if explained < _LEAST_EXPLAINED * sum(texts.missing.bit_count() for texts in cells.values()):
        return {}
    return {cell: [index.spellings[x] for x in forms] for cell, forms in chosen.items() if forms}


def _inside(
    rivals: list[Form], texts: _Texts, own: list[Form], index: _Index
) -> tuple[Form, Form] | None:
    """Finds a value's phrase inside another value's, as "blue" is inside "navy blue".

    Returns both phrases, or None if the value's `own` phrases already cover its texts.
    """
    if not texts.missing & ~index.having(own):
        return None
    for rival in rivals:
        for longer in index.by_texts[where := index.texts[rival]]:
            for part in (longer[1:], longer[:-1]):
                rest = index.texts.get(part, 0) & ~where
                if rest.bit_count() > 1 and rest == texts.given:
                    return part, longer
    return None


def _choose(texts: _Texts, index: _Index, anchors: set[str], is_yes_no: bool) -> list[Form]:
    """Returns the few phrases that explain the missing texts best."""
    given, left = texts.given.bit_count(), texts.missing
    candidates = []
    for where, forms in index.by_texts.items() if left else ():
        own = (where & texts.given).bit_count()
        if where & left and where.bit_count() - own <= _MOST_STRAYS * own:
            is_telling = math.perm(given, own) / math.perm(index.size, own) <= _MOST_CHANCE
            for form in forms:
                anchored = len(anchors.intersection(stem[:_LONG_WORD] for stem in form))
                if (anchored or is_telling) and set(form) != {_NOT}:
                    # One word such as "rain" is too little, unless it is the column's name.
                    content = min(sum(map(_is_content, form)), 2) if is_yes_no else 0
                    longest = max(map(len, form)) if is_yes_no else 0
                    shape = (anchored or content, min(longest, _LONG_WORD), -len(form))
                    candidates.append((bool(anchored), where, shape, form))
    chosen: list[Form] = []
    while left:
        least = 1 if given <= 2 and not chosen else 2
        ranked = [
            (is_anchored, count, shape, form, where)
            for is_anchored, where, shape, form in candidates
            if (count := (where & left).bit_count()) >= (least if is_anchored else 2)
        ]
        if not ranked:
            break
        *_, form, where = max(ranked)
        chosen.append(form)
        left &= ~where
    return chosen


def _is_content(stem: str) -> bool:
    """Whether a stem has a meaning of its own. One Chinese or Japanese character may."""
    return (len(stem) > 2 or not stem.isascii()) and stem not in FUNCTION_WORDS


def _can_inflect(value: Value) -> bool:
    """Whether to seek a value by its stem. That of "nein" would match every negation."""
    return value.answer is None and _NOT not in _form(value.spelled)


def _objects(example: SearchedText) -> Iterator[tuple[Fact, Value]]:
    """Each fact with the value that stands for its object."""
    by_name = {name: value for value in example.values for name in value.names}
    for fact in example.facts:
        if value := by_name.get(answer_name(fact)) or by_name.get(fact.object):
            yield fact, value
