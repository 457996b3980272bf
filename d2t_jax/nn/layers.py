"""Linear maps, norms and the feed-forward layer."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from d2t_jax.nn import narrow
from d2t_jax.nn.compute import by_rows, matmul
from d2t_jax.nn.dropout import Dropout


def _gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """PyTorch's formula. JAX's own has `erfc`, which takes a CPU several passes over memory."""
    wide = x.astype(jnp.float32)
    return (0.5 * wide * (1 + jax.lax.erf(wide * 0.5**0.5))).astype(x.dtype)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "gelu": _gelu,
    "gelu_tanh": jax.nn.gelu,
    "silu": jax.nn.silu,
}


def normal(rngs: nnx.Rngs, shape: tuple[int, ...], deviation: float) -> nnx.Param:
    return nnx.Param(deviation * jax.random.normal(rngs.params(), shape))


class Linear(nnx.Module):
    """In search, a function such as an `Int8Matrix` may stand in for the kernel."""

    def __init__(
        self, inputs: int, outputs: int, dtype: str, rngs: nnx.Rngs, biased: bool = False
    ) -> None:
        self.kernel = normal(rngs, (inputs, outputs), inputs**-0.5)
        self.bias = nnx.Param(jnp.zeros(outputs)) if biased else None
        self.dtype = dtype

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        flat, kernel = by_rows(x.reshape(-1, x.shape[-1])), self.kernel.get_value()
        y = kernel(flat) if callable(kernel) else matmul(flat, kernel, self.dtype, result=x.dtype)
        y = by_rows(y).reshape(*x.shape[:-1], -1)
        return y if self.bias is None else (y + self.bias[...]).astype(y.dtype)


class RMSNorm(nnx.Module):
    def __init__(self, width: int, epsilon: float) -> None:
        self.scale = nnx.Param(jnp.ones(width))
        self.epsilon = epsilon

    def __call__(
        self, x: Float[Array, "*batch width"], dtype: str = "float32"
    ) -> Float[Array, "*batch width"]:
        x = x.astype(jnp.float32)
        if dtype != "float32":
            return narrow.rms_norm(x, self.scale[...], self.epsilon, dtype)
        mean_square = jnp.mean(jnp.square(x), axis=-1, keepdims=True)
        return x * jax.lax.rsqrt(mean_square + self.epsilon) * self.scale[...]


class LayerNorm(RMSNorm):
    def __init__(self, width: int, epsilon: float) -> None:
        super().__init__(width, epsilon)
        self.bias = nnx.Param(jnp.zeros(width))

    def __call__(
        self, x: Float[Array, "*batch width"], dtype: str = "float32"
    ) -> Float[Array, "*batch width"]:
        centred = x - x.mean(axis=-1, keepdims=True, dtype=jnp.float32)
        return (super().__call__(centred) + self.bias[...]).astype(dtype)


NORMS = {"rms": RMSNorm, "layer": LayerNorm}


class FeedForward(nnx.Module):
    def __init__(
        self,
        width: int,
        hidden: int,
        activation: str,
        gated: bool,
        dtype: str,
        rngs: nnx.Rngs,
        biased: bool = False,
    ) -> None:
        self.up = Linear(width, hidden, dtype, rngs, biased)
        self.gate = Linear(width, hidden, dtype, rngs, biased) if gated else None
        self.down = Linear(hidden, width, dtype, rngs, biased)
        self.activation = activation

    def __call__(
        self, x: Float[Array, "batch length width"], dropout: Dropout
    ) -> Float[Array, "batch length width"]:
        activate = ACTIVATIONS[self.activation]
        hidden = activate(self.up(x)) if self.gate is None else activate(self.gate(x)) * self.up(x)
        return self.down(dropout.of_states(hidden))


def project(
    states: Float[Array, "*batch width"], table: nnx.Param, dtype: str
) -> Float[Array, "*batch vocab"]:
    """The logits of a table of embeddings, or of the function that stands in for it."""
    if callable(head := table.get_value()):
        return head(states)
    flat = states.reshape(-1, states.shape[-1])
    logits = by_rows(matmul(flat, table[...], dtype, transpose_right=True, result=flat.dtype))
    return logits.reshape(*states.shape[:-1], -1)
