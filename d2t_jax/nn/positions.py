"""How a token knows its place: by its position, or by its distance from others."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.nn.layers import normal


def within_segments(segments: Int[Array, "batch length"]) -> Int[Array, "batch length"]:
    """Each token's position in its own segment of a packed row."""
    places = jnp.arange(segments.shape[1])
    starts = jnp.where(segments != jnp.roll(segments, 1, axis=1), places, 0)
    return places - jax.lax.cummax(starts, axis=1)


def rotary_frequencies(base: float, width: int) -> Float[np.ndarray, " half"]:
    """In radians for each position. They fall geometrically, from 1 to nearly 1 / `base`."""
    return base ** -np.linspace(0, 1, width // 2, endpoint=False)


def sinusoids(positions: Int[Array, "*batch"], width: int) -> Float[Array, "*batch width"]:
    angles = positions[..., None] * rotary_frequencies(10000.0, width)
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


class Rotation(NamedTuple):
    """Rotary positions (Su et al. 2021). Feature i of a head turns with feature i + half."""

    cosines: Float[Array, "#batch 1 #length half"]
    sines: Float[Array, "#batch 1 #length half"]

    @classmethod
    def at(
        cls, positions: Int[Array, "#batch #length"], frequencies: Float[np.ndarray, " half"]
    ) -> "Rotation":
        angles = positions[:, None, :, None] * frequencies
        return cls(jnp.cos(angles), jnp.sin(angles))

    def __call__(
        self, x: Float[Array, "batch heads length head_width"]
    ) -> Float[Array, "batch heads length head_width"]:
        first, second = jnp.split(x, 2, axis=-1)
        cosines, sines = self
        return jnp.concatenate(
            [first * cosines - second * sines, second * cosines + first * sines], axis=-1
        )


class RelativeBias(nnx.Module):
    """Near distances have a bucket each. Far ones share buckets that widen geometrically."""

    def __init__(
        self, heads: int, buckets: int, max_distance: int, causal: bool, rngs: nnx.Rngs
    ) -> None:
        self.table = normal(rngs, (buckets, heads), 0.05)
        self.max_distance = max_distance
        self.causal = causal

    def __call__(self, length: int) -> Float[Array, "heads length length"]:
        """Depends on distances alone, so it is right for every segment of a packed row."""
        by_distance = self.table[...].T[:, self._buckets(np.arange(1 - length, length + 1))]
        # Rows of 2n read as rows of 2n - 1 shift by one each: a Toeplitz matrix with no gather,
        # whose gradient would be a slow scatter.
        shifted = jnp.tile(by_distance, length)[:, : length * (2 * length - 1)]
        return shifted.reshape(-1, length, 2 * length - 1)[:, :, length - 1 :]

    def behind(
        self, distances: Int[Array, "rows keys"], length: int
    ) -> Float[Array, "rows heads keys"]:
        """The bias of keys that lie so many places before their query, which is under `length`."""
        by_distance = self.table[...][self._buckets(-np.arange(length))]
        return by_distance[jnp.clip(distances, 0, length - 1)].mT

    def _buckets(self, key_minus_query: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
        count = self.table.shape[0] // (1 if self.causal else 2)
        distance = np.maximum(-key_minus_query, 0) if self.causal else np.abs(key_minus_query)
        exact = count // 2
        growth = np.log(np.maximum(distance, 1).astype(np.float32) / exact)
        far = exact + (growth / math.log(self.max_distance / exact) * (count - exact)).astype(int)
        buckets = np.where(distance < exact, distance, np.minimum(far, count - 1))
        return buckets if self.causal else buckets + count * (key_minus_query > 0)
