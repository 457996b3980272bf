"""Dropout whose masks are a hash of the row's seed and the element's place.

A hash of a few integer operations fuses into its neighbours, where a stream of random bits
would be written out to memory. Seeds belong to rows, so a row is
dropped alike on whichever device it lands.
"""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt32

from d2t_jax.nn.interleaving import is_interleaved

_GOLDEN_RATIO = np.uint32(0x9E3779B9)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Dropout:
    """One place's dropout, as a value. `Dropout()` drops nothing."""

    seeds: UInt32[Array, " rows"] | None = None
    rate: float = dataclasses.field(default=0.0, metadata={"static": True})

    def split(self, count: int) -> list["Dropout"]:
        """Independent dropouts for `count` places."""
        if self.seeds is None:
            return [self] * count
        seeds = _scramble(
            self.seeds + _GOLDEN_RATIO * jnp.arange(1, count + 1, dtype="uint32")[:, None]
        )
        return [Dropout(row, self.rate) for row in seeds]

    def __call__(self, x: Float[Array, "rows *shape"]) -> Float[Array, "rows *shape"]:
        return self._by_place(x, (x.shape[0], *[1] * (x.ndim - 1)))

    def of_states(self, x: Float[Array, "*tokens width"]) -> Float[Array, "*tokens width"]:
        """Drops the same elements of a row, whether or not the rows are interleaved."""
        return self._by_place(x, (x.shape[0], 1, x.shape[2], 1)) if is_interleaved(x) else self(x)

    def of_pairs(
        self, x: Float[Array, "rows heads queries keys"]
    ) -> Float[Array, "rows heads queries keys"]:
        """Hashes each query and each key, and mixes the two hashes of a pair with one product.

        XLA's softmax kernel for a GPU can do that much itself. Any other mask is written out.
        """
        if self.seeds is None or self.rate == 0:
            return x
        _, heads, queries, keys = x.shape
        places = jnp.arange(heads * (queries + keys), dtype="uint32").reshape(heads, -1)
        hashes = _scramble(places * _GOLDEN_RATIO + self.seeds[:, None, None]).view("int32")
        pairs = hashes[..., :queries, None] ^ hashes[..., None, queries:]
        bits = pairs * _GOLDEN_RATIO.view("int32")
        return self._keep(x, bits >= np.int32((self.rate - 0.5) * 2**32))

    def _by_place(self, x: Float[Array, "*shape"], rows: tuple[int, ...]) -> Float[Array, "*shape"]:
        """`rows` is the shape of `x`, with 1 for each axis that lies within a row."""
        if self.seeds is None or self.rate == 0:
            return x
        within = [size // count for size, count in zip(x.shape, rows, strict=True)]
        places = jnp.arange(math.prod(within), dtype="uint32").reshape(within)
        bits = _scramble(places * _GOLDEN_RATIO + self.seeds.reshape(rows))
        return self._keep(x, bits >= np.uint32(self.rate * 2**32))

    def _keep(
        self, x: Float[Array, "*shape"], kept: Bool[Array, "*shape"]
    ) -> Float[Array, "*shape"]:
        # In bfloat16, the factor would be up to 0.4% too large or too small for every element.
        return (x * jnp.where(kept, np.float32(1 / (1 - self.rate)), 0)).astype(x.dtype)


NO_DROPOUT = Dropout()


def _scramble(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Two rounds of xor-shift and multiply, with the constants of MurmurHash3's finaliser."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    return (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
