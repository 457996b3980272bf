"""Cross-entropy over a large vocabulary."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

_LOWEST = -1e30


class WeightedSum(NamedTuple):
    """A mean as a sum and a count, so that devices and micro-batches add up exactly."""

    total: Float[Array, ""]
    weight: Float[Array, ""]


def token_loss(
    logits: Float[Array, "batch length vocab"],
    targets: Int[Array, "batch length"],
    mask: Bool[Array, "batch length"],
    smoothing: float = 0.0,
) -> WeightedSum:
    losses = token_losses(logits, targets, smoothing).ravel()
    return WeightedSum(jnp.sum(losses, where=mask.ravel()), jnp.sum(mask, dtype=jnp.float32))


def token_losses(
    logits: Float[Array, "batch length vocab"],
    targets: Int[Array, "batch length"],
    smoothing: float = 0.0,
) -> Float[Array, "batch length"]:
    losses = _cross_entropy(logits.reshape(-1, logits.shape[-1]), targets.ravel(), smoothing)
    return losses.reshape(targets.shape)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _cross_entropy(
    logits: Float[Array, "tokens vocab"], targets: Int[Array, " tokens"], smoothing: float
) -> Float[Array, " tokens"]:
    """Its gradient is one pass over the logits. Autodiff would write three arrays of their size."""
    return _forward(logits, targets, smoothing)[0]


def _forward(logits: Array, targets: Array, smoothing: float) -> tuple[Array, tuple[Array, ...]]:
    if logits.dtype == jnp.float32:
        normalizer = jax.nn.logsumexp(logits, axis=-1)
        wanted = jnp.take_along_axis(logits, targets[:, None], axis=-1)[:, 0]
    else:
        normalizer, wanted = _in_one_pass(logits.astype(jnp.float32), targets)
    if smoothing:
        wanted = (1 - smoothing) * wanted + smoothing * logits.mean(axis=-1, dtype=jnp.float32)
    return normalizer - wanted, (logits, normalizer, targets)


def _in_one_pass(
    logits: Float[Array, "tokens vocab"], targets: Int[Array, " tokens"]
) -> tuple[Float[Array, " tokens"], Float[Array, " tokens"]]:
    """The normalizer, by an online softmax, and the target's logit.

    It takes twice the exponentials, which pays on an accelerator and not on a CPU.
    """

    def merge(left: tuple[Array, ...], right: tuple[Array, ...]) -> tuple[Array, ...]:
        peak = jnp.maximum(left[0], right[0])
        total = left[1] * jnp.exp(left[0] - peak) + right[1] * jnp.exp(right[0] - peak)
        return peak, total, left[2] + right[2]

    of_target = jnp.where(jnp.arange(logits.shape[-1]) == targets[:, None], logits, 0)
    parts, empty = (logits, jnp.ones_like(logits), of_target), (_LOWEST, 0.0, 0.0)
    peak, total, wanted = jax.lax.reduce(parts, empty, merge, dimensions=(1,))
    return peak + jnp.log(total), wanted


def _backward(smoothing: float, kept: tuple[Array, ...], cotangent: Array) -> tuple[Array, None]:
    logits, normalizer, targets = kept
    vocabulary = logits.shape[-1]
    wanted = (1 - smoothing) * jax.nn.one_hot(targets, vocabulary) + smoothing / vocabulary
    gradient = (jnp.exp(logits - normalizer[:, None]) - wanted) * cotangent[:, None]
    return gradient.astype(logits.dtype), None


_cross_entropy.defvjp(_forward, _backward)
