"""A training loss that scores the tokens that matter, and estimates the share of all the others.

A row scores its own input's and texts' tokens, and the most frequent ones. Of the others, each
batch scores every n-th and counts it n times (Jean et al. 2015). The next batch takes the next
ones, so the model stays right for a search over the whole vocabulary.
"""

import itertools
from collections.abc import Callable

import grain
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from d2t_jax.inputs.batches import Batch
from d2t_jax.nn.compute import by_rows, matmul

_BANDS = {0: 1024, 1024: 1024, 9216: 512}
"""The rank by frequency at which each band of tokens starts, and how many of it a step scores."""
_NEVER = -1e9

Head = Callable[[Float[Array, "rows target width"]], Float[Array, "rows target columns"]]


class SampledSoftmax:
    def __init__(self, counts: Int[np.ndarray, " vocab"], dtype: str) -> None:
        """`counts` says how often the training texts have each token."""
        self._vocabulary, self._dtype = len(counts), dtype
        ranked = np.argsort(-counts, kind="stable").astype(np.int32)
        # Each band is a table with a column for each step in turn. -1 fills the last row.
        self._bands = [
            np.pad(band, (0, -len(band) % size), constant_values=-1).reshape(size, -1)
            for (start, end), size in zip(
                itertools.pairwise([*_BANDS, None]), _BANDS.values(), strict=True
            )
            if len(band := ranked[start:end])
        ]
        self.share = sum(map(len, self._bands)) / len(counts)
        """The part of the output layer that all rows of a step compute."""

    def numbered(self, batches: grain.MapDataset, epoch: int) -> grain.MapDataset:
        """The numbers go on from epoch to epoch, since a short one has too few for a whole band."""
        first = epoch * len(batches)
        return batches.map_with_index(
            lambda index, x: x._replace(number=np.full(len(x.source), first + index, np.int32))
        )

    def __call__(self, table: Float[Array, "vocab width"], batch: Batch) -> tuple[Head, Batch]:
        """Returns what stands in for `untied_head`, and the batch with its columns as targets."""
        assert batch.number is not None
        turn = batch.number.max()
        shared = jnp.concatenate([jnp.asarray(x)[:, turn % x.shape[1]] for x in self._bands])
        counted = np.concatenate([np.full(len(x), np.log(x.shape[1])) for x in self._bands])
        own = jnp.concatenate([batch.targets, batch.source], axis=1)
        places = jnp.arange(own.shape[1])

        @jax.vmap
        def columns(own: Int[Array, " own"], targets: Int[Array, " target"]) -> tuple[Array, Array]:
            """A token counts once: in its first place in the row, if it has one."""
            first = jnp.full(self._vocabulary, len(own)).at[own].min(places)
            is_sampled = (shared >= 0) & (first[shared] == len(own))
            biases = (
                jnp.where(first[own] == places, 0, _NEVER),
                jnp.where(is_sampled, counted, _NEVER),
            )
            return jnp.concatenate(biases), first[targets]

        bias, targets = columns(own, batch.targets)

        def head(states: Array) -> Array:
            flat = states.reshape(-1, states.shape[-1])
            of_shared = by_rows(matmul(flat, table[shared], self._dtype, transpose_right=True))
            of_own = matmul(states, by_rows(table[own]), self._dtype, transpose_right=True)
            logits = [of_own, of_shared.reshape(*states.shape[:-1], -1)]
            return jnp.concatenate(logits, axis=-1) + bias[:, None]

        return head, batch._replace(targets=targets)
