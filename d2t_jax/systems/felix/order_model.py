"""What the ordering model reads, and the orders that it gives."""

import functools
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from d2t_jax.inputs.tokenizer import EOS, Tokenizer
from d2t_jax.models import ordering
from d2t_jax.models.packed import Packed
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix.arranging import Units
from d2t_jax.systems.felix.columns import Columns

MOST_TOKENS = 256
"""Ordered at once. A longer text is ordered in stretches of this many."""

Encoded = Sequence[Sequence[int]]
"""The tokens of each unit."""


def order_example(units: Encoded, order: Sequence[int]) -> Columns:
    turns = np.repeat(np.argsort(order) + 1, [len(unit) for unit in units])
    return {"tokens": np.concatenate(units, dtype=np.int32), "turns": turns.astype(np.int32)}


class OrderPredictor(Packed):
    def __init__(
        self, shape: ordering.OrdererConfig, weights: Weights, tokenizer: Tokenizer, dtype: str
    ) -> None:
        super().__init__(MOST_TOKENS)
        placed = self.place(dict(weights), dtype)
        self._model = ordering.graphdef(shape, Compute(dtype)).bind(placed)
        self._tokenizer = tokenizer

    def __call__(self, texts: Sequence[Units]) -> list[list[int]]:
        orders = [list(range(len(units))) for units in texts]
        stretches = [
            (orders[number], start, some)
            for number, units in enumerate(texts)
            for start, some in _stretches([self._tokenizer.encode(unit) for unit in units])
            if len(some) > 1
        ]
        tokens = [np.concatenate(some) for _, _, some in stretches]
        counts = [np.full(len(x), np.count_nonzero(x == EOS)) for x in tokens]
        turns = self.map(functools.partial(_turns, self._model), tokens, counts)
        for (order, start, some), read, found in zip(stretches, tokens, turns, strict=True):
            order[start : start + len(some)] = (start + np.argsort(found[read == EOS])).tolist()
        return orders


def _stretches(units: Encoded) -> Iterator[tuple[int, Encoded]]:
    start = length = 0
    for index, unit in enumerate(units):
        if length + len(unit) > MOST_TOKENS:
            yield start, units[start:index]
            start, length = index, 0
        length += len(unit)
    yield start, units[start:]


@jax.jit
def _turns(
    model: ordering.Orderer, segments: ordering.Ids, tokens: ordering.Ids, counts: ordering.Ids
) -> ordering.Ids:
    return model.predict(tokens, segments, counts)
