"""Orders a stack's states by position first, so that attention needs no transposition.

A GPU's batched product steps through its batch with one stride. In `[rows, length, heads, width]`
the length lies between the two batch axes, so queries, keys, values and results are all copied,
forward and backward. In `[length, rows, heads, width]` the product reads them where they are.
The rows of each shard are interleaved on their own, so that none leaves its device.
"""

import jax
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Float

from d2t_jax.nn.compute import by_rows, row_shards


def is_interleaved(states: Float[Array, "*tokens width"]) -> bool:
    return states.ndim == 4


def interleave(x: Float[Array, "rows length *rest"]) -> Float[Array, "shards length own *rest"]:
    # The outer swap of each function stands alone, since only then does XLA fold it into a product.
    return x.swapaxes(0, 1).reshape(x.shape[1], row_shards(), -1, *x.shape[2:]).swapaxes(0, 1)


def separate(x: Float[Array, "shards length own *rest"]) -> Float[Array, "rows length *rest"]:
    return x.swapaxes(0, 1).reshape(x.shape[1], -1, *x.shape[3:]).swapaxes(0, 1)


def stored(x: Float[Array, "shards length own width"]) -> Float[Array, "shards length own width"]:
    """Writes `x` to memory in this order. XLA would keep the old one, and copy in every layer."""
    layout = Layout(tuple(range(x.ndim)))
    return jax.lax.optimization_barrier(by_rows(with_layout_constraint(by_rows(x), layout)))
