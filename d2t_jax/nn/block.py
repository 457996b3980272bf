"""The one transformer block."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.nn.attention import Attention, Bias, KeyValues, Memory
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.layers import NORMS, FeedForward, RMSNorm
from d2t_jax.nn.positions import Rotation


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
    # Stored caches are keyed by the repr of a config without these fields.
    key_heads: int | None = dataclasses.field(default=None, repr=False)
    """Groups of query heads share one of this many heads of keys and values."""
    biased_inputs: bool = dataclasses.field(default=False, repr=False)
    """The queries, keys and values have a bias, even if nothing else has one."""
    normed_heads: bool = dataclasses.field(default=False, repr=False)
    """Each head's query and key pass through a norm."""
    normed_outputs: bool = dataclasses.field(default=False, repr=False)
    """Self-attention and the feed-forward layer each have a second norm, before their sum."""

    def new_norm(self) -> RMSNorm:
        return NORMS[self.norm](self.width, self.norm_epsilon)

    def new_output_norm(self) -> RMSNorm | None:
        return self.new_norm() if self.normed_outputs else None

    def new_head_norm(self) -> RMSNorm | None:
        return RMSNorm(self.head_width, self.norm_epsilon) if self.normed_heads else None


class Cache(NamedTuple):
    """One block's keys and values of earlier steps, and where this step's go."""

    key_values: KeyValues
    entries: Int[Array, "batch length"]


class Block(nnx.Module):
    """Self-attention, optional cross-attention and a feed-forward layer, each with a norm."""

    def __init__(
        self, config: BlockConfig, crosses: bool, compute: Compute, rngs: nnx.Rngs
    ) -> None:
        def attention() -> Attention:
            return Attention(
                *(config.width, config.heads, config.head_width, compute, rngs),
                biased=config.biased,
                scaled=config.scaled_scores,
                key_heads=config.key_heads,
                biased_inputs=config.biased_inputs,
                new_head_norm=config.new_head_norm,
            )

        self.self_norm, self.self_attention = config.new_norm(), attention()
        if crosses:
            self.cross_norm, self.cross_attention = config.new_norm(), attention()
        self.feed_forward_norm = config.new_norm()
        layer = (config.width, config.hidden_width, config.activation, config.gated)
        self.feed_forward = FeedForward(*layer, compute.dtype, rngs, config.biased)
        self.self_output_norm = config.new_output_norm()
        self.feed_forward_output_norm = config.new_output_norm()
        self.norm_first, self.activations = config.norm_first, compute.activations

    def __call__(
        self,
        x: Float[Array, "batch length width"],
        bias: Bias,
        dropout: Dropout,
        memory: Memory | None = None,
        cache: Cache | None = None,
        rotation: Rotation | None = None,
        earlier: Sequence[Memory] = (),
    ) -> tuple[Float[Array, "batch length width"], KeyValues]:
        """Returns the new states, and the keys and values that are the next step's cache.

        Cross-attention reads `memory`. Self-attention also reads `earlier`, which stays as it is.
        The rows of `x` may be interleaved.
        """

        def before(norm: RMSNorm, x: Array) -> Array:
            return norm(x, self.activations) if self.norm_first else x.astype(self.activations)

        def after(norm: RMSNorm, x: Array) -> Array:
            return x if self.norm_first else norm(x)

        def output(norm: RMSNorm | None, y: Array) -> Array:
            return y if norm is None else norm(y, self.activations)

        in_self, out_self, in_cross, out_cross, in_hidden, out_hidden = dropout.split(6)
        y = before(self.self_norm, x)
        seen = self.self_attention.key_values(y, rotation)
        if cache is not None:
            seen = cache.key_values.write(seen, cache.entries)
        y = self.self_attention(y, seen, bias, in_self, rotation, earlier)
        x = after(self.self_norm, x + out_self.of_states(output(self.self_output_norm, y)))
        if memory is not None:
            y = self.cross_attention(before(self.cross_norm, x), *memory, in_cross)
            x = after(self.cross_norm, x + out_cross.of_states(y))
        y = self.feed_forward(before(self.feed_forward_norm, x), in_hidden)
        y = output(self.feed_forward_output_norm, y)
        return after(self.feed_forward_norm, x + out_hidden.of_states(y)), seen
