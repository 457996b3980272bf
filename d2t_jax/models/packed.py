"""Runs a model that reads one side only over many sequences, packed, on all local devices."""

import operator
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from d2t_jax.errors import require
from d2t_jax.inputs.batch_plan import Packing
from d2t_jax.nn.int8 import Int8Matrix
from d2t_jax.nn.weights import Weights

# Long enough to fill tightly with sentences, and short enough that attention costs little.
_SHORTEST_ROW = 128
_GROUP_TOKENS = 2**14
LEAST_INT8_WIDTH = 256
"""A narrower matrix is not worth rounding."""


def rounded(weights: Weights, dtype: str, int8: bool = False) -> Iterator[tuple[str, Any]]:
    """Empties `weights` as it goes, so that no weight is held twice."""
    for name in list(weights):
        weight, is_kernel = weights.pop(name), name.endswith(".kernel")
        if int8 and is_kernel and min(weight.shape) >= LEAST_INT8_WIDTH:
            yield name, Int8Matrix.round(weight)
        else:
            yield name, weight.astype(dtype if is_kernel else "float32")


class Packed:
    def __init__(self, max_length: int, cpu_tokens: int = 1024) -> None:
        self.max_length = max_length
        self._mesh = jax.sharding.Mesh(jax.local_devices(), "devices")
        self.device_tokens = cpu_tokens if jax.default_backend() == "cpu" else 4096
        """The number of tokens that each device gets in a batch."""

    def place(self, weights: Weights, dtype: str, int8: bool = False) -> Weights:
        return {name: self.copy(weight) for name, weight in rounded(weights, dtype, int8)}

    def check_length(self, text: str, tokens: Sized) -> None:
        require(
            len(tokens) <= self.max_length,
            f"The text that starts with {text[:40]!r} has {len(tokens):,} tokens, and the "
            f"model reads at most {self.max_length}. Shorten it, or leave it out.",
        )

    def map(
        self, run: Callable[..., Any], *columns: Sequence[Any], tokens: int | None = None
    ) -> list[Any]:
        """Packs the sequences, calls `run(segments, *columns)`, and returns each one's results.

        A column or a result has an array for each sequence, with its tokens along the first axis.
        `tokens` stands in for `device_tokens`.
        """
        found: dict[int, Any] = {}
        for group in self.groups(columns[0]):
            layout = self.lay_out([columns[0][index] for index in group], tokens)
            spread = [_spread(layout, [column[index] for index in group]) for column in columns]
            results = [run(*batch) for batch in self.batches(layout.segments, *spread)]
            flat = jax.tree.map(lambda *x: np.concatenate(x).reshape(-1, *x[0].shape[2:]), *results)
            for index, places in zip(group, layout.places, strict=True):
                found[index] = jax.tree.map(operator.itemgetter(places), flat)
        return [found[index] for index in range(len(columns[0]))]

    def groups(self, sequences: Sequence[Sized]) -> Iterator[list[int]]:
        """The indexes of sequences that take the same rows, and whose states fit in memory."""
        budget = max(_GROUP_TOKENS, 2 * self.device_tokens * self._mesh.size)
        lengths = np.array([len(sequence) for sequence in sequences], int)
        rows = np.array([self._row_length(length) for length in lengths.tolist()])
        for row_length in np.unique(rows):
            alike = np.flatnonzero(rows == row_length)
            for group in np.array_split(alike, -(-lengths[alike].sum() // budget)):
                yield group.tolist()

    def lay_out(self, sequences: Sequence[Sized], tokens: int | None = None) -> Packing:
        lengths = [len(sequence) for sequence in sequences]
        row_length = self._row_length(max(lengths))
        rows = max(1, (tokens or self.device_tokens) // row_length) * self._mesh.size
        return Packing(lengths, rows, row_length)

    def batches(self, *arrays: np.ndarray) -> Iterator[tuple[Array, ...]]:
        """Walks along the first axis of the arrays, and splits the second over the devices."""
        for batch in zip(*arrays, strict=True):
            yield jax.device_put(batch, jax.NamedSharding(self._mesh, jax.P("devices")))

    def copy(self, arrays: Any) -> Any:
        """Replicates the arrays on every device."""
        return jax.device_put(arrays, jax.NamedSharding(self._mesh, jax.P()))

    def _row_length(self, length: int) -> int:
        return min(max(_SHORTEST_ROW, 1 << (length - 1).bit_length()), self.max_length)


def _spread(layout: Packing, values: Sequence[Any]) -> np.ndarray:
    """As `Packing.spread`, but a token may have a vector of floats in the place of an integer."""
    if np.ndim(values[0]) == 1:
        return layout.spread(values)
    flat = np.zeros((layout.segments.size, values[0].shape[1]), np.float32)
    for places, value in zip(layout.places, values, strict=True):
        flat[places] = value
    return flat.reshape(*layout.shape, -1)
