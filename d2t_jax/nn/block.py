"""The one transformer block."""

import dataclasses
from typing import NamedTuple

from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.nn.attention import Attention, Bias, KeyValues
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.layers import NORMS, FeedForward, RMSNorm


@dataclasses.dataclass(frozen=True)
class BlockConfig:
    """The defaults are T5's."""

    width: int
    heads: int
    head_width: int
    hidden_width: int
    activation: str = "relu"
    gated: bool = False
    norm_epsilon: float = 1e-6
    norm: str = "rms"
    norm_first: bool = True
    """The norm comes before each layer, or else after its residual sum."""
    biased: bool = False
    scaled_scores: bool = False

    def new_norm(self) -> RMSNorm:
        return NORMS[self.norm](self.width, self.norm_epsilon)


class Memory(NamedTuple):
    """The encoded input, as one block's cross-attention sees it."""

    key_values: KeyValues
    bias: Bias


class Cache(NamedTuple):
    """One block's keys and values of earlier steps, and where this step's go."""

    key_values: KeyValues
    offsets: Int[Array, " batch"]


class Block(nnx.Module):
    """Self-attention, optional cross-attention and a feed-forward layer, each with a norm."""

    def __init__(
        self, config: BlockConfig, crosses: bool, compute: Compute, rngs: nnx.Rngs
    ) -> None:
        def attention() -> Attention:
            sizes = (config.width, config.heads, config.head_width)
            return Attention(*sizes, compute, rngs, config.biased, config.scaled_scores)

        self.self_norm, self.self_attention = config.new_norm(), attention()
        if crosses:
            self.cross_norm, self.cross_attention = config.new_norm(), attention()
        self.feed_forward_norm = config.new_norm()
        layer = (config.width, config.hidden_width, config.activation, config.gated)
        self.feed_forward = FeedForward(*layer, compute.dtype, rngs, config.biased)
        self.norm_first = config.norm_first

    def __call__(
        self,
        x: Float[Array, "batch length width"],
        bias: Bias,
        dropout: Dropout,
        memory: Memory | None = None,
        cache: Cache | None = None,
    ) -> tuple[Float[Array, "batch length width"], KeyValues]:
        """The new states, and all that self-attention saw: the next step's cache."""

        def before(norm: RMSNorm, x: Array) -> Array:
            return norm(x) if self.norm_first else x

        def after(norm: RMSNorm, x: Array) -> Array:
            return x if self.norm_first else norm(x)

        in_self, out_self, in_cross, out_cross, in_hidden, out_hidden = dropout.split(6)
        y = before(self.self_norm, x)
        seen = self.self_attention.key_values(y)
        if cache is not None:
            seen = cache.key_values.write(seen, cache.offsets)
        y = self.self_attention(y, seen, bias, in_self, cached=cache is not None)
        x = after(self.self_norm, x + out_self(y))
        if memory is not None:
            y = self.cross_attention(before(self.cross_norm, x), *memory, in_cross)
            x = after(self.cross_norm, x + out_cross(y))
        y = self.feed_forward(before(self.feed_forward_norm, x), in_hidden)
        return after(self.feed_forward_norm, x + out_hidden(y)), seen
