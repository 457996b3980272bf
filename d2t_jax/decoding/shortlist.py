"""An output layer that scores only the tokens that a text is likely to need.

These are the common ones, which all inputs share, and a few of each input's own.
"""

import collections
import functools
import itertools
import operator
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from d2t_jax.decoding.search import IMPOSSIBLE, NO_TOKEN, take
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.nn.compute import matmul
from d2t_jax.nn.int8 import Int8Matrix

_FREQUENT = 4096
"""A vocabulary lists its most frequent pieces first."""
_STEM = 5
_ROUND = 128
_WORD = re.compile(r"\w+")


def common_tokens(learned: Iterable[int], vocabulary: int) -> Int[np.ndarray, " common"] | None:
    """The tokens of training's texts and the most frequent others, or None if that saves little."""
    is_common = np.arange(vocabulary) < _FREQUENT
    is_common[list(learned)] = True
    count = -(-int(is_common.sum()) // _ROUND) * _ROUND
    if 2 * count > vocabulary:
        return None
    return np.sort(np.argsort(~is_common, kind="stable")[:count]).astype(np.int32)


class OwnTokens:
    """Finds the tokens beyond the common ones with which a text may repeat its input."""

    def __init__(self, tokenizer: Tokenizer, common: Iterable[int]) -> None:
        self._tokenizer, self._common = tokenizer, set(map(int, common))
        self._by_stem = collections.defaultdict[str, list[int]](list)
        for token, piece in enumerate(tokenizer.pieces):
            if len(piece) > _STEM and piece[0] == " " and piece.islower():
                self._by_stem[piece[1 : 1 + _STEM]].append(token)
        self._endings = {piece[-2:] for piece in tokenizer.pieces}
        self._for_word = functools.lru_cache(maxsize=2**16)(self._find)

    def __call__(self, source: str, needed: Iterable[int]) -> list[int]:
        """Ranks `needed` first, then "bread" for "Bread", then "musician" for "music"."""
        ranked, related = [token for token in needed if token not in self._common], []
        for spellings, relatives in map(self._for_word, _WORD.findall(source)):
            ranked += spellings
            related += relatives
        # The words take turns: each one's most frequent relative comes before any word's second.
        ranked += [token for _, token in sorted(related, key=operator.itemgetter(0))]
        return list(dict.fromkeys(ranked))

    def _find(self, word: str) -> tuple[list[int], list[tuple[int, int]]]:
        """The rare tokens that spell a word, and those that share its stem, with their ranks."""
        # Some pieces hold their punctuation, as "2007." does.
        marked = [word + mark for mark in ".," if word[-1] + mark in self._endings]
        forms = (word, word.lower(), word.title(), *marked, f"{word.lower()}s")
        spellings = itertools.chain.from_iterable(map(self._tokenizer.word, forms))
        relatives = enumerate(self._by_stem.get(word[:_STEM].lower(), ()))
        return (
            [token for token in dict.fromkeys(spellings) if token not in self._common],
            [(rank, token) for rank, token in relatives if token not in self._common],
        )


class Shortlist(NamedTuple):
    """Stands in for a model's `untied_head`. Its columns: the common tokens, then a row's own."""

    table: Float[Any, "vocab width"]
    common: Int[Any, " common"]
    matrix: Int8Matrix | Float[Any, "width common"]
    own: Int[Any, "rows own"] | None = None
    """Filled up with `NO_TOKEN`. The engine sets it for each turn."""

    def __call__(
        self, states: Float[Array, "rows beams width"]
    ) -> Float[Array, "rows beams columns"]:
        assert self.own is not None
        (rows, beams, _), matrix = states.shape, self.matrix
        flat = states.reshape(rows * beams, -1)
        shared = matrix(flat) if callable(matrix) else matmul(flat, matrix, str(matrix.dtype))
        own = matmul(self.table[self.own], states, str(self.table.dtype), transpose_right=True).mT
        own = jnp.where(self.own[:, None] == NO_TOKEN, IMPOSSIBLE, own)
        # The search is quickest over whole blocks of columns.
        spare = jnp.full((rows, beams, -own.shape[-1] % _ROUND), IMPOSSIBLE)
        return jnp.concatenate([shared.reshape(rows, beams, -1), own, spare], axis=-1)

    def tokens(self, columns: Int[Array, "rows beams picks"]) -> Int[Array, "rows beams picks"]:
        assert self.own is not None
        past_common = columns - len(self.common)
        return jnp.where(past_common < 0, self.common[columns], take(self.own, past_common))
