"""The Transformer of Vaswani et al. (2017), and BART, which differs only in how it embeds."""

import dataclasses
import functools
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.inputs.tokenizer import EOS
from d2t_jax.models.encoder_decoder import EncoderDecoder, Stack, look_up
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.layers import normal, project
from d2t_jax.nn.positions import sinusoids
from d2t_jax.nn.weights import GraphDef

BART_POSITION_OFFSET = 2


@dataclasses.dataclass(frozen=True)
class TransformerConfig:
    vocabulary: int
    block: BlockConfig
    encoder_layers: int
    decoder_layers: int
    source_vocabulary: int | None = None
    """None if the source shares the target's."""
    scaled_embedding: bool = True
    learned_positions: int | None = None
    """BART's longest text. None for sinusoids."""
    first_token: int | None = None
    """What every generated text must start with."""


def block_shape(
    width: int, heads: int, hidden_width: int, activation: str = "relu", norm_first: bool = False
) -> BlockConfig:
    return BlockConfig(
        *(width, heads, width // heads, hidden_width, activation),
        norm="layer",
        norm_epsilon=1e-5,
        norm_first=norm_first,
        biased=True,
        scaled_scores=True,
    )


class LearnedPositions(nnx.Module):
    def __init__(self, length: int, block: BlockConfig, rngs: nnx.Rngs) -> None:
        self.table = normal(rngs, (BART_POSITION_OFFSET + length, block.width), 0.02)
        self.norm = block.new_norm()

    def __call__(
        self, x: Float[Array, "batch length width"], positions: Int[Array, "batch #length"]
    ) -> Float[Array, "batch length width"]:
        return self.norm(x + look_up(self.table, positions + BART_POSITION_OFFSET))


class Transformer(EncoderDecoder):
    def __init__(self, shape: TransformerConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        def embedding(rows: int | None) -> Any:
            return rows and normal(rngs, (rows, shape.block.width), shape.block.width**-0.5)

        def positions(length: int | None) -> Any:
            return length and LearnedPositions(length, shape.block, rngs)

        self.embedding = embedding(shape.vocabulary)
        self.encoder_embedding = embedding(shape.source_vocabulary)
        self.encoder_positions = positions(shape.learned_positions)
        self.decoder_positions = positions(shape.learned_positions)
        self.encoder = Stack(shape.block, shape.encoder_layers, False, compute, rngs)
        self.decoder = Stack(shape.block, shape.decoder_layers, True, compute, rngs)
        self.logits_bias = nnx.Param(jnp.zeros(shape.vocabulary))
        self.shape, self.compute = shape, compute

    def embed(
        self, tokens: Int[Array, "batch length"], positions: Int[Array, "batch #length"], side: str
    ) -> Float[Array, "batch length width"]:
        if side == "source":
            table, learned = self.encoder_embedding, self.encoder_positions
        else:  # BART's decoder starts from the end token.
            table, learned, tokens = None, self.decoder_positions, jnp.where(positions, tokens, EOS)
        width = self.shape.block.width
        x = look_up(self.embedding if table is None else table, tokens)
        x *= width**0.5 if self.shape.scaled_embedding else 1.0
        return x + sinusoids(positions, width) if learned is None else learned(x, positions)

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        return project(states, self.embedding, self.compute.dtype) + self.logits_bias[...]

    def constrain(
        self, logits: Float[Array, "batch beams vocab"], positions: Int[Array, " batch"]
    ) -> Float[Array, "batch beams vocab"]:
        if self.shape.first_token is None:
            return logits
        others = jnp.arange(self.shape.vocabulary) != self.shape.first_token
        return jnp.where((positions == 0)[:, None, None] & others, -1e10, logits)


@functools.cache
def graphdef(shape: TransformerConfig, compute: Compute | None = None) -> GraphDef[Transformer]:
    return GraphDef(functools.partial(Transformer, shape, compute or Compute()))
