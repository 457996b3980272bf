"""GPT-2, to score texts with."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.errors import require
from d2t_jax.nn.attention import mask_bias
from d2t_jax.nn.block import Block, BlockConfig
from d2t_jax.nn.compute import Compute, by_rows
from d2t_jax.nn.dropout import NO_DROPOUT
from d2t_jax.nn.layers import normal, project
from d2t_jax.nn.positions import within_segments
from d2t_jax.nn.weights import GraphDef


@dataclasses.dataclass(frozen=True)
class GPT2Config:
    vocabulary: int
    block: BlockConfig
    layers: int
    max_length: int


class GPT2(nnx.Module):
    """Rows may be packed. A token sees the earlier ones of its segment."""

    def __init__(self, shape: GPT2Config, compute: Compute, rngs: nnx.Rngs) -> None:
        self.embedding = normal(rngs, (shape.vocabulary, shape.block.width), 0.02)
        self.positions = normal(rngs, (shape.max_length, shape.block.width), 0.02)
        self.blocks = nnx.List(
            Block(shape.block, False, compute, rngs) for _ in range(shape.layers)
        )
        self.final_norm = shape.block.new_norm()
        self.shape, self.compute = shape, compute

    def __call__(
        self, tokens: Int[Array, "batch length"], segments: Int[Array, "batch length"]
    ) -> Float[Array, "batch length width"]:
        require(
            tokens.shape[1] <= self.shape.max_length,
            f"The model reads at most {self.shape.max_length} tokens, not {tokens.shape[1]}. "
            "Shorten the text.",
        )

        @jax.jit  # Under jit, the block is traced once for all layers.
        def layer(block: Block, x: Array) -> Array:
            return block(x, bias, NO_DROPOUT)[0]

        bias = mask_bias(jnp.tril(segments[:, :, None] == segments[:, None, :]))
        x = self.embedding[...][tokens] + self.positions[...][within_segments(segments)]
        x = by_rows(x.astype(jnp.float32))
        for block in self.blocks:
            x = layer(block, x)
        return self.final_norm(x)

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        """For the token that follows each state's."""
        return project(states, self.embedding, self.compute.dtype)


@functools.cache
def graphdef(shape: GPT2Config, compute: Compute | None = None) -> GraphDef[GPT2]:
    return GraphDef(functools.partial(GPT2, shape, compute or Compute()))
