"""Multi-head attention, for a whole sequence and for one cached step alike."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.errors import UserError
from d2t_jax.nn import narrow, target
from d2t_jax.nn.compute import Compute, by_rows, matmul
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.interleaving import interleave, is_interleaved, separate
from d2t_jax.nn.layers import Linear, RMSNorm
from d2t_jax.nn.positions import Rotation

Bias = Float[Array, "#batch #heads #queries keys"]
_MASKED = -1e9


def mask_bias(visible: Bool[Array, "batch #queries keys"]) -> Bias:
    """A finite penalty, so that a query of padding, which sees nothing, gives no NaN."""
    return jnp.where(visible, 0.0, _MASKED)[:, None]


class KeyValues(NamedTuple):
    keys: Float[Array, "batch heads head_width keys"]
    """Transposed, as the product with the queries takes them. Else each step would copy them."""
    values: Float[Array, "batch heads keys head_width"]

    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: str) -> "KeyValues":
        """`shape` is that of the values."""
        return cls(jnp.zeros((*shape[:2], shape[3], shape[2]), dtype), jnp.zeros(shape, dtype))

    def write(self, new: "KeyValues", entries: Int[Array, "batch new"]) -> "KeyValues":
        """This cache with each of the `new` keys and values in its entry."""
        rows, dtype = jnp.arange(entries.shape[0])[:, None], self.keys.dtype
        return KeyValues(
            self.keys.at[rows, :, :, entries].set(new.keys.transpose(0, 3, 1, 2).astype(dtype)),
            self.values.at[rows, :, entries].set(new.values.swapaxes(1, 2).astype(dtype)),
        )


class Memory(NamedTuple):
    """Keys and values that were computed earlier, such as those of the input."""

    key_values: KeyValues
    """With a batch of one, all rows share them."""
    bias: Bias


class Attention(nnx.Module):
    def __init__(
        self,
        width: int,
        heads: int,
        head_width: int,
        compute: Compute,
        rngs: nnx.Rngs,
        biased: bool = False,
        scaled: bool = False,
        *,
        key_heads: int | None = None,
        biased_inputs: bool = False,
        new_head_norm: Callable[[], RMSNorm | None] = lambda: None,
    ) -> None:
        """`BlockConfig` explains the options."""
        # Qwen2's biases make its scores too large for bfloat16. Scores take the queries' type.
        self.wide_scores = biased_inputs
        key_width, biased_inputs = (key_heads or heads) * head_width, biased or biased_inputs
        self.query = Linear(width, heads * head_width, compute.dtype, rngs, biased_inputs)
        # On a CPU, one product for both keys and values gained no time.
        self.key = Linear(width, key_width, compute.dtype, rngs, biased_inputs)
        self.value = Linear(width, key_width, compute.dtype, rngs, biased_inputs)
        self.output = Linear(heads * head_width, width, compute.dtype, rngs, biased)
        self.query_norm, self.key_norm = new_head_norm(), new_head_norm()
        # Where scores are not divided by the root of the head's width, the queries start smaller.
        self.query.kernel[...] *= 1.0 if scaled else head_width**-0.5
        self.scale = head_width**-0.5 if scaled else 1.0
        self.head_width = head_width
        self.compute = compute

    def key_values(
        self, x: Float[Array, "batch keys width"], rotation: Rotation | None = None
    ) -> KeyValues:
        keys = self._split_heads(self.key(x))
        keys = keys if self.key_norm is None else self.key_norm(keys)
        keys = rotation(keys) if rotation else keys
        return KeyValues(keys.astype(x.dtype).mT, self._split_heads(self.value(x)))

    def __call__(
        self,
        x: Float[Array, "batch queries width"],
        seen: KeyValues,
        bias: Bias,
        dropout: Dropout,
        rotation: Rotation | None = None,
        earlier: Sequence[Memory] = (),
    ) -> Float[Array, "batch queries width"]:
        """The queries attend to `earlier` and to `seen` as if they were one sequence."""
        dtype, queries = self.compute.attention_dtype, self._queries(x, rotation)
        if earlier:
            own = Memory(jax.tree.map(lambda x: x.astype(dtype), seen), bias)
            mixed = _attend_to_parts(queries, [*earlier, own])
        elif self.compute.fused_attention:
            mixed = _fused_attention(queries, seen, bias, dtype)
        else:
            weights = _weights(queries, seen, bias, dtype, dropout)
            mixed = _by_groups(weights, seen.values, dtype)
        heads = mixed.swapaxes(1, 2).astype(x.dtype)
        heads = interleave(heads) if is_interleaved(x) else heads
        return self.output(heads.reshape(*x.shape[:-1], -1))

    def weights(
        self, x: Float[Array, "batch queries width"], seen: KeyValues, bias: Bias
    ) -> Float[Array, "batch heads queries keys"]:
        return _weights(self._queries(x, None), seen, bias, self.compute.attention_dtype)

    def _queries(
        self, x: Float[Array, "batch queries width"], rotation: Rotation | None
    ) -> Float[Array, "batch heads queries head_width"]:
        if self.query_norm is None:
            queries = self._split_heads(self.query(x) * np.float32(self.scale))
        else:
            queries = self.query_norm(self._split_heads(self.query(x))) * self.scale
        queries = rotation(queries) if rotation else queries
        return queries.astype(jnp.float32 if self.wide_scores else x.dtype)

    def _split_heads(
        self, x: Float[Array, "batch length inner"]
    ) -> Float[Array, "batch heads length head_width"]:
        heads = x.reshape(*x.shape[:-1], -1, self.head_width)
        return (separate(heads) if is_interleaved(x) else heads).swapaxes(1, 2)


def _weights(
    queries: Float[Array, "batch heads queries head_width"],
    seen: KeyValues,
    bias: Bias,
    dtype: str,
    dropout: Dropout = NO_DROPOUT,
) -> Float[Array, "batch heads queries keys"]:
    scores = _by_groups(queries, seen.keys, dtype)
    if scores.dtype != jnp.float32:
        return narrow.dropped_softmax(scores, bias.astype(jnp.float32), dropout)
    return dropout(jax.nn.softmax(scores + bias))


def _attend_to_parts(
    queries: Float[Array, "batch heads queries head_width"], parts: Sequence[Memory]
) -> Float[Array, "batch heads queries head_width"]:
    """One softmax over several parts. Joining them would copy every key at every step."""
    scores = [_by_groups(queries, keys, str(keys.dtype)) + bias for (keys, _), bias in parts]
    peak = functools.reduce(jnp.maximum, (x.max(axis=-1, keepdims=True) for x in scores))
    shares = [jnp.exp(x - peak) for x in scores]
    mixed = sum(
        _by_groups(share, values, str(values.dtype))
        for share, ((_, values), _) in zip(shares, parts, strict=True)
    )
    return mixed / functools.reduce(jnp.add, (x.sum(axis=-1, keepdims=True) for x in shares))


def _by_groups(
    left: Float[Array, "batch heads queries inner"],
    right: Float[Array, "#batch key_heads inner columns"],
    dtype: str,
) -> Float[Array, "batch heads queries columns"]:
    """The heads, and the rows, that share keys become the rows of one product with them."""
    (batch, heads, queries, inner), key_heads = left.shape, right.shape[1]
    grouped = left.reshape(batch, key_heads, -1, inner)
    if right.shape[0] == batch:
        product = matmul(grouped, right, dtype, result=left.dtype)
    else:
        all_rows = grouped.swapaxes(0, 1).reshape(key_heads, -1, inner)
        product = matmul(all_rows, right[0], dtype, result=left.dtype)
        product = product.reshape(key_heads, batch, -1).swapaxes(0, 1)
    return product.reshape(batch, heads, queries, -1)


def _fused_attention(
    queries: Float[Array, "batch heads queries head_width"], seen: KeyValues, bias: Bias, dtype: str
) -> Float[Array, "batch heads queries head_width"]:
    """cuDNN's kernel on a GPU in bfloat16, and JAX's own elsewhere. Neither takes dropout."""
    cudnn = target.platform() == "gpu" and dtype == "bfloat16"
    batch, _, length, _ = queries.shape
    # Heads that share a mask keep sharing it. Only a position bias gives each head its own.
    bias = jnp.broadcast_to(bias, (batch, bias.shape[1], length, bias.shape[-1]))
    # cuDNN trains with a bias only on even lengths.
    bias = _even(_even(bias, axis=3, fill=_MASKED), axis=2)
    # cuDNN can give NaN gradients for a query that sees no key. Such a query is padding, whose
    # output nothing reads, so it may as well see every key.
    bias = jnp.where(bias.max(axis=-1, keepdims=True) > _MASKED / 2, bias, 0.0)
    # cuDNN needs all four operands to be split over the devices in the same way.
    query, key, value = (
        _even(x, axis=2).swapaxes(1, 2) for x in (queries, seen.keys.mT, seen.values)
    )
    operands = (by_rows(x.astype(dtype)) for x in (query, key, value, bias))
    try:
        # Accelerators round float32 operands unless they are told not to.
        with jax.default_matmul_precision("highest" if dtype == "float32" else None):
            mixed = jax.nn.dot_product_attention(
                *operands, scale=1.0, implementation="cudnn" if cudnn else "xla"
            )
    except NotImplementedError as error:
        raise UserError(
            f"cuDNN cannot run this model's attention: {error} Turn model.fused_attention off."
        ) from error
    return mixed[:, :length].swapaxes(1, 2)


def _even(x: Float[Array, "*shape"], axis: int, fill: float = 0.0) -> Float[Array, "*padded"]:
    widths = [(0, size % 2 if index == axis else 0) for index, size in enumerate(x.shape)]
    return jnp.pad(x, widths, constant_values=fill)
