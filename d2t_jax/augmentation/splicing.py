"""Replaces words or whole texts in the compiled step by others that may have more tokens or fewer.

A device cannot tokenise, so each word draws from a pool that the host has tokenised once.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Key

from d2t_jax.inputs.batches import Batch, bounds_of
from d2t_jax.inputs.tokenized import word_bounds
from d2t_jax.inputs.tokenizer import Tokenizer

_GOES_ON, _FIRST_POOL = 1, 2
"""A word's first token is marked with its pool's number, from 2 up, and its others with 1."""
_COLUMNS = 8

Side = Literal["source", "target"]


class Pool(NamedTuple):
    words: tuple[str, ...]
    rate: float = 1.0
    """The chance that one of them takes the word's place."""
    is_whole: bool = False
    """Whether they are whole texts, none longer than the text that they replace."""


class Splicer:
    def __init__(
        self,
        side: Side,
        texts: Sequence[tuple[str, dict[int, Pool]]],
        tokenizer: Tokenizer,
        longest: int,
        seed: int,
    ) -> None:
        """`texts` are all of this side, with the pools of their words. None outgrows `longest`."""
        self.side, self._longest, self._seed = side, longest, [seed, side == "source"]
        # A pool of letters is large and shared, so it is hashed once.
        shared = {id(pool): pool for _, some in texts for pool in some.values()}
        pools = {pool: n for n, pool in enumerate(dict.fromkeys(shared.values()), _FIRST_POOL)}
        numbers = {key: pools[pool] for key, pool in shared.items()}
        self.marks = np.concatenate(
            [_marks(tokenizer, text, some, numbers) for text, some in texts]
        )
        """One for each token of `texts`. A batch has them as `source_pools` or `target_pools`."""
        every = [*[Pool(("a",), 0.0)] * _FIRST_POOL, *pools]
        words = [
            _between_ends(tokenizer, word) if pool.is_whole else tokenizer.phrase(word)
            for pool in every
            for word in pool.words
        ]
        self._rates = np.array([pool.rate for pool in every], np.float32)
        self._pools = bounds_of(np.array([len(pool.words) for pool in every])).astype(np.int32)
        self._words = bounds_of(np.array(list(map(len, words)))).astype(np.int32)
        self._tokens = np.fromiter(itertools.chain.from_iterable(words), np.int32)
        added = np.diff(self._words[self._pools]) / np.diff(self._pools) - 1
        added[[pool.is_whole for pool in every]] = 0
        self._growth = float((self._rates * added)[self.marks].mean())
        """The most by which the texts grow on average, as a share of their tokens."""

    def __call__(self, batch: Batch, keys: Key[Array, " rows"]) -> Batch:
        """Returns a batch whose rows on this side are wider, by a fixed number of columns."""
        splice: Callable[..., Any] = jax.vmap(self._splice)
        if self.side == "source":
            tokens, (segments,) = splice(
                keys, batch.source, batch.source_pools, (batch.source_segments,)
            )
            return batch._replace(source=tokens, source_segments=segments)
        tokens, (segments, sources) = splice(
            keys, batch.targets, batch.target_pools, (batch.target_segments, batch.target_sources)
        )
        goes_on = (jnp.diff(segments, prepend=0) == 0) & (segments > 0)
        inputs = jnp.where(goes_on, jnp.roll(tokens, 1, axis=1), 0)
        return batch._replace(
            targets=tokens, inputs=inputs, target_segments=segments, target_sources=sources
        )

    def _splice(
        self,
        key: Key[Array, ""],
        tokens: Int[Array, " length"],
        marks: Int[Array, " length"],
        labels: tuple[Int[Array, " length"], ...],
    ) -> tuple[Int[Array, " wider"], tuple[Int[Array, " wider"], ...]]:
        """A new token gets the `labels` of the one that it replaces. The first are the segments."""
        length, segments = len(tokens), labels[0]
        wider = length + _COLUMNS * math.ceil(1 + 2 * self._growth * length / _COLUMNS)
        rates, pools, words, table = map(
            jnp.asarray, (self._rates, self._pools, self._words, self._tokens)
        )
        for part in self._seed:
            key = jax.random.fold_in(key, int(part))
        chance, choice = jax.random.uniform(key, (2, length))
        size = pools[marks + 1] - pools[marks]
        word = pools[marks] + jnp.minimum((choice * size).astype(jnp.int32), size - 1)
        new_length = words[word + 1] - words[word]
        first = jax.lax.cummax(jnp.where(marks == _GOES_ON, 0, jnp.arange(length)))
        is_drawn = chance < rates[marks]
        # Once a row or one of its texts might overflow, its later words stay.
        growth = is_drawn * jnp.maximum(new_length - jnp.bincount(first, length=length), 0)
        longest_text = jnp.bincount(segments, length=length + 1)[1:].max()
        room = jnp.minimum(wider - jnp.count_nonzero(segments), self._longest - longest_text)
        is_replaced = (is_drawn & (jnp.cumsum(growth) <= room))[first]

        widths = jnp.where(is_replaced, new_length * (marks != _GOES_ON), 1)
        ends, places = jnp.cumsum(widths), jnp.arange(wider)
        origin = jnp.searchsorted(ends, places, side="right", method="compare_all")
        is_used, origin = origin < length, jnp.minimum(origin, length - 1)
        drawn = table[words[word[origin]] + places - (ends - widths)[origin]]
        spliced = jnp.where(is_replaced[origin], drawn, tokens[origin])
        return spliced * is_used, tuple(each[origin] * is_used for each in labels)


def _marks(
    tokenizer: Tokenizer, text: str, pools: dict[int, Pool], numbers: dict[int, int]
) -> Int[np.ndarray, " tokens"]:
    """`numbers` has the number of each pool, by its `id`."""
    marks = np.zeros(tokenizer.count(text), np.int32)
    if pools:
        bounds = word_bounds(tokenizer, text)
        for word, pool in pools.items():
            own = marks[bounds[word] : bounds[-1 if pool.is_whole else word + 1]]
            own[:], own[:1] = _GOES_ON, numbers[id(pool)]
    return marks


def _between_ends(tokenizer: Tokenizer, text: str) -> list[int]:
    """A text's tokens, without any start token and its end."""
    bounds = word_bounds(tokenizer, text)
    return tokenizer.encode_by_words(text)[bounds[0] : bounds[-1]]
