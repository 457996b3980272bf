"""The softmax and the norm for bfloat16 activations, each with as few passes as it can have.

An accelerator spends these layers waiting for its memory. Both compute in float32, and autodiff
would keep float32 arrays of their input's size for the way back. These keep only bfloat16 ones.
A barrier makes XLA store an array as it is, where it would store a wider one that it is made from.
"""

import functools

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from d2t_jax.nn.dropout import Dropout


@jax.custom_vjp
def dropped_softmax(
    scores: Float[Array, "batch heads queries keys"],
    bias: Float[Array, "#batch #heads #queries keys"],
    dropout: Dropout,
) -> Float[Array, "batch heads queries keys"]:
    """Attention's weights. The way back computes them and their mask again, in its one kernel."""
    return dropout.of_pairs(jax.nn.softmax(scores + bias)).astype(scores.dtype)


def _softmax_forward(
    scores: Array, bias: Array, dropout: Dropout
) -> tuple[Array, tuple[Array, Array, Dropout]]:
    scores = jax.lax.optimization_barrier(scores)
    return dropped_softmax(scores, bias, dropout), (scores, bias, dropout)


def _softmax_backward(
    kept: tuple[Array, Array, Dropout], cotangent: Array
) -> tuple[Array, Array, None]:
    scores, bias, dropout = kept
    scores, cotangent = jax.lax.optimization_barrier((scores, cotangent))
    weights = jax.nn.softmax(scores + bias)
    weighted = weights * dropout.of_pairs(cotangent.astype(jnp.float32))
    to_scores = weighted - weights * weighted.sum(axis=-1, keepdims=True)
    to_scores = jax.lax.optimization_barrier(to_scores.astype(scores.dtype))
    shared = [axis for axis, size in enumerate(bias.shape) if size == 1]
    return to_scores, to_scores.sum(shared, jnp.float32, keepdims=True), None


dropped_softmax.defvjp(_softmax_forward, _softmax_backward)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def rms_norm(
    x: Float[Array, "*batch width"], scale: Float[Array, " width"], epsilon: float, dtype: DTypeLike
) -> Float[Array, "*batch width"]:
    """The way back reads the normalised rows in `dtype`, and not `x` in float32."""
    return _norm_forward(x, scale, epsilon, dtype)[0]


def _norm_forward(
    x: Array, scale: Array, epsilon: float, dtype: DTypeLike
) -> tuple[Array, tuple[Array, Array, Array]]:
    factor = jax.lax.rsqrt(jnp.mean(jnp.square(x), axis=-1, keepdims=True) + epsilon)
    unit = x * factor
    y, unit = jax.lax.optimization_barrier(((unit * scale).astype(dtype), unit.astype(dtype)))
    return y, (unit, factor, scale)


def _norm_backward(
    epsilon: float, dtype: DTypeLike, kept: tuple[Array, Array, Array], cotangent: Array
) -> tuple[Array, Array]:
    unit, factor, scale = kept
    unit, cotangent = unit.astype(jnp.float32), cotangent.astype(jnp.float32)
    to_unit = cotangent * scale
    to_x = factor * (to_unit - unit * jnp.mean(to_unit * unit, axis=-1, keepdims=True))
    return to_x, (cotangent * unit).reshape(-1, len(scale)).sum(axis=0)


rms_norm.defvjp(_norm_forward, _norm_backward)
