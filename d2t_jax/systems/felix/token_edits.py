"""A text as WordPieces, an edit of those tokens, and the text that the edit gives.

What an edit keeps has the source's own characters, case and spacing.
"""

import dataclasses
import difflib
import functools
import itertools
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tokenizers
from jaxtyping import Bool

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Span
from d2t_jax.errors import require
from d2t_jax.models.felix import DELETE, KEEP
from d2t_jax.systems.felix.surface import CLAIMS, LINKS

_SPECIAL = ("[UNK]", "[MASK]", "[unused1]", "[unused2]", "[CLS]", "[SEP]")
# From the first letter or digit to the last, between spaces: "U.S", "1,500", "kid-friendly".
_WORD = re.compile(r"[^\W_](?:\S*[^\W_])?")

_NO_SPACE_BEFORE = (*".,;:!?)]%'’-/",)
_NO_SPACE_AFTER = (*"(['’-/$£€",)


@dataclasses.dataclass(frozen=True)
class Pieces:
    """A text's tokens, from [CLS] to [SEP]."""

    text: str
    ids: list[int]
    spans: list[Span]
    keys: list[Hashable]
    """Equal for tokens that can stand for each other."""

    def __len__(self) -> int:
        return len(self.ids)

    def spelled(self, first: int, last: int) -> str:
        return self.text[self.spans[first][0] : self.spans[last][1]]

    def gap(self, index: int) -> str:
        """What stands between a token and the one before it."""
        return self.text[self.spans[index - 1][1] : self.spans[index][0]]

    def within(self, span: Span) -> list[int]:
        return [i for i, (start, end) in enumerate(self.spans) if start < span[1] and span[0] < end]

    @functools.cached_property
    def continues(self) -> list[bool]:
        """Whether each token belongs to the word of the one before it."""
        inside = bytearray(len(self.text) + 1)
        for word in _WORD.finditer(self.text):
            inside[word.start() + 1 : word.end()] = b"\1" * (len(word[0]) - 1)
        return [bool(inside[start]) for start, _ in self.spans]


class Vocabulary:
    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        self.tokenizer = tokenizer
        # A user's "[MASK]" is text.
        tokenizer.encode_special_tokens = True
        ids = tokenizer.get_vocab()
        require(
            ids.keys() >= set(_SPECIAL),
            f"FELIX needs a vocabulary with {', '.join(_SPECIAL)}. Choose a BERT, such as "
            "google-bert/bert-base-cased.",
        )
        self.unknown, self.mask, self.deletion_start, self.deletion_end, *_ = (
            int(ids[token]) for token in _SPECIAL
        )
        self.tokens = [tokenizer.id_to_token(id_) or "[none]" for id_ in range(len(ids))]

    def split(self, text: str) -> Pieces:
        encoding = self.tokenizer.encode(text)
        spans = [*encoding.offsets[:-1], (len(text), len(text))]
        keys: list[Hashable] = [
            text[start:end] if id_ == self.unknown else id_
            for id_, (start, end) in zip(encoding.ids, spans, strict=True)
        ]
        return Pieces(text, encoding.ids, spans, keys)

    def insertable(self, settings: EditSettings) -> Bool[np.ndarray, " vocab"]:
        if settings.keep_words:
            return np.array([token.lower() in LINKS for token in self.tokens]) & self.plain
        if settings.mend:
            return self.plain
        return np.array([not re.fullmatch(r"\[\w+\]", token) for token in self.tokens])

    @functools.cached_property
    def plain(self) -> Bool[np.ndarray, " vocab"]:
        """Which tokens are whole words or marks that claim nothing, such as "and"."""
        links = LINKS | {word.capitalize() for word in LINKS}
        return np.array(
            [
                x in links or (bool(re.fullmatch("[a-z]+", x)) and x not in CLAIMS)
                for x in self.tokens
            ]
        )


class Edit(NamedTuple):
    order: Sequence[int]
    """The places of the kept tokens, in their new order, from [CLS] to [SEP]."""
    inserted: Sequence[Sequence[int]]
    """For each kept token, the tokens that are inserted after it."""

    @classmethod
    def from_twins(cls, twins: Sequence[int | None], target: Sequence[int]) -> "Edit":
        """`twins` has, for each token of the target, the source's place that supplies it."""
        order: list[int] = []
        inserted: list[list[int]] = []
        for twin, token in zip(twins, target, strict=True):
            if twin is None:
                inserted[-1].append(token)
            else:
                order.append(twin)
                inserted.append([])
        return cls(order, inserted)

    @classmethod
    def from_labels(cls, tags: Sequence[int], order: Sequence[int], mask: int) -> "Edit":
        return cls(order, [[mask] * (tags[place] - KEEP) for place in order])

    @property
    def insertions(self) -> list[int]:
        return [token for tokens in self.inserted for token in tokens]

    @property
    def size(self) -> int:
        """The number of inserted tokens and of jumps back in the source. Deleting is free."""
        return len(self.insertions) + sum(b < a for a, b in itertools.pairwise(self.order))

    def filled(self, insertions: Iterable[int]) -> "Edit":
        """Replaces the inserted tokens, in order, with the first of `insertions`."""
        tokens = iter(insertions)
        return self._replace(inserted=[[next(tokens) for _ in old] for old in self.inserted])

    def tags(self) -> list[int]:
        tags = [DELETE] * (self.order[-1] + 1)
        for place, tokens in zip(self.order, self.inserted, strict=True):
            tags[place] = KEEP + len(tokens)
        return tags

    def pointers(self) -> list[int]:
        """The place of the kept token that follows each one. 0 where none does."""
        pointers = [0] * (self.order[-1] + 1)
        for place, following in itertools.pairwise(self.order):
            pointers[place] = following
        return pointers


class InserterInput(NamedTuple):
    """What the inserter reads: the new text with masks, and the deleted runs between markers."""

    tokens: list[int]
    types: list[int]
    """Twice the number of the token's entity, and 1 more within the markers."""
    masks: list[int]
    """The places of the masks."""

    @classmethod
    def of(
        cls, source: Sequence[int], edit: Edit, vocabulary: Vocabulary, entities: Sequence[int] = ()
    ) -> "InserterInput":
        gaps, entities = cls([], [], []), entities or [0] * len(source)
        next_kept = dict(itertools.pairwise(sorted(edit.order)))
        for place, inserted in zip(edit.order, edit.inserted, strict=True):
            first = len(gaps.tokens) + 1
            gaps.masks.extend(range(first, first + len(inserted)))
            gaps.tokens.extend([source[place], *[vocabulary.mask] * len(inserted)])
            gaps.types.extend([2 * entities[place], *[0] * len(inserted)])
            if deleted := source[run := slice(place + 1, next_kept.get(place, place))]:
                gaps.tokens.extend([vocabulary.deletion_start, *deleted, vocabulary.deletion_end])
                gaps.types.extend(2 * number + 1 for number in (0, *entities[run], 0))
        return gaps


class Changes(NamedTuple):
    """The runs of words that an edit keeps, deletes, moves and inserts."""

    kept: list[str]
    deleted: list[str]
    moved: list[str]
    inserted: list[str]


class _Token(NamedTuple):
    text: str
    place: int | None
    """The token's position in the source, or None if it is inserted."""
    continues: bool = False


def spell(source: Pieces, edit: Edit, vocabulary: Vocabulary) -> str:
    tokens: list[_Token] = []
    for place, inserted in zip(edit.order, edit.inserted, strict=True):
        tokens.append(_Token(source.spelled(place, place), place, source.continues[place]))
        tokens += _inserted(inserted, vocabulary)
    return _joined(source, tokens)


def changes(source: Pieces, edit: Edit, vocabulary: Vocabulary) -> Changes:
    order = list(edit.order[1:-1])
    blocks = difflib.SequenceMatcher(None, order, sorted(order), False).get_matching_blocks()
    stayed = {place for start, _, size in blocks for place in order[start : start + size]}
    return Changes(
        kept=list(_runs(source, sorted(stayed))),
        deleted=list(_runs(source, sorted(set(range(len(source))) - set(edit.order)))),
        moved=list(_runs(source, [place for place in order if place not in stayed])),
        inserted=[_joined(source, _inserted(ids, vocabulary)) for ids in edit.inserted if ids],
    )


def _inserted(ids: Sequence[int], vocabulary: Vocabulary) -> list[_Token]:
    pieces = [vocabulary.tokens[id_] for id_ in ids]
    return [_Token(piece.removeprefix("##"), None, piece.startswith("##")) for piece in pieces]


def _joined(source: Pieces, tokens: Sequence[_Token]) -> str:
    parts = [tokens[0].text]
    for left, right in itertools.pairwise(tokens):
        if right.place is not None and left.place == right.place - 1:
            parts += [source.gap(right.place), right.text]
        elif (left.text, right.text) != (".", "."):  # As after "Inc."
            parts += [" " * _spaced(source, left, right), right.text]
    return "".join(parts)


def _spaced(source: Pieces, left: _Token, right: _Token) -> bool:
    """Whether a space goes between two tokens of an edit. Kept punctuation keeps its spacing."""
    if not (left.text and right.text) or right.continues:
        return False
    clings_right, clings_left = left.text in _NO_SPACE_AFTER, right.text in _NO_SPACE_BEFORE
    if left.place is not None and left.text in (*_NO_SPACE_AFTER, '"'):
        clings_right = _before_a_word(source, left.place)
    if right.place is not None and right.text in "'’-/\"":
        clings_left = not source.gap(right.place)
    elif right.place is not None and source.gap(right.place):
        clings_left &= not _before_a_word(source, right.place)  # As in ".NET".
    return not (clings_left or clings_right)


def _before_a_word(source: Pieces, place: int) -> bool:
    end = source.spans[place][1]
    return source.text[end : end + 1].isalnum()


def _runs(source: Pieces, places: Sequence[int]) -> Iterator[str]:
    for _, pairs in itertools.groupby(enumerate(places), lambda pair: pair[1] - pair[0]):
        run = [place for _, place in pairs]
        yield source.spelled(run[0], run[-1])
