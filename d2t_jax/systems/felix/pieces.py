"""Texts as WordPieces that remember their own characters."""

import dataclasses
import functools
import re
from collections.abc import Hashable

import numpy as np
import tokenizers
from jaxtyping import Bool

from d2t_jax.data.records import Span
from d2t_jax.errors import require
from d2t_jax.systems.felix.settings import EditSettings
from d2t_jax.systems.felix.words import CLAIMS, LINKS

_SPECIAL = ("[UNK]", "[MASK]", "[unused1]", "[unused2]", "[CLS]", "[SEP]")
# From the first letter or digit to the last, between spaces: "U.S", "1,500", "kid-friendly".
_WORD = re.compile(r"[^\W_](?:\S*[^\W_])?")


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
        """Whole words and marks that are no name and no number, and claim nothing."""
        links = LINKS | {word.capitalize() for word in LINKS}
        return np.array(
            [
                x in links or (bool(re.fullmatch("[a-z]+", x)) and x not in CLAIMS)
                for x in self.tokens
            ]
        )
