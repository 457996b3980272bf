"""A training loss that scores the common tokens, and estimates the share of all the others.

Each batch scores every n-th of the other tokens and counts it n times (Jean et al. 2015). The
next batch takes the next ones, so the model stays right for a search over the whole vocabulary.
"""

from collections.abc import Callable

import grain
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from d2t_jax.inputs.batches import Batch
from d2t_jax.nn.compute import by_rows, matmul

_SAMPLE = 1024
_NEVER = -1e9

Head = Callable[[Float[Array, "*batch width"]], Float[Array, "*batch columns"]]


class SampledSoftmax:
    def __init__(self, common: Int[np.ndarray, " common"], vocabulary: int, dtype: str) -> None:
        """Every target must be among the `common` tokens."""
        self._common, self._dtype = common, dtype
        others = np.setdiff1d(np.arange(vocabulary), common)
        self._stride = stride = -(-len(others) // _SAMPLE)
        self._samples = np.full(_SAMPLE * stride, -1, np.int32)
        self._samples[: len(others)] = others
        self._columns = np.zeros(vocabulary, np.int32)
        self._columns[common] = np.arange(len(common))
        self.share = (len(common) + _SAMPLE) / vocabulary
        """The part of the output layer that a step computes."""

    def numbered(self, batches: grain.MapDataset) -> grain.MapDataset:
        return batches.map_with_index(
            lambda index, batch: batch._replace(number=np.full(len(batch.source), index, np.int32))
        )

    def __call__(self, table: Float[Array, "vocab width"], batch: Batch) -> tuple[Head, Batch]:
        """Returns what stands in for `untied_head`, and the batch with its columns as targets."""
        assert batch.number is not None
        samples = jnp.asarray(self._samples).reshape(_SAMPLE, self._stride)
        sample = samples[:, batch.number.max() % self._stride]
        rows = table[jnp.concatenate([self._common, sample])]
        counted = jnp.where(sample < 0, _NEVER, np.log(self._stride))
        bias = jnp.concatenate([jnp.zeros(len(self._common)), counted])

        def head(states: Array) -> Array:
            flat = states.reshape(-1, states.shape[-1])
            logits = by_rows(matmul(flat, rows, self._dtype, transpose_right=True)) + bias
            return logits.reshape(*states.shape[:-1], -1)

        return head, batch._replace(targets=jnp.asarray(self._columns)[batch.targets])
