"""BERT and RoBERTa, with the masked-LM head."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.errors import require
from d2t_jax.nn.attention import mask_bias
from d2t_jax.nn.block import Block, BlockConfig
from d2t_jax.nn.compute import Compute, by_rows
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.layers import ACTIVATIONS, Linear, normal, project
from d2t_jax.nn.positions import within_segments
from d2t_jax.nn.weights import GraphDef


@dataclasses.dataclass(frozen=True)
class BertConfig:
    vocabulary: int
    block: BlockConfig
    layers: int
    max_length: int
    types: int = 2
    """How many kinds of part a text can have, such as the two sentences of a pair."""
    first_position: int = 0
    """RoBERTa leaves the first rows of its table of positions unused."""
    with_head: bool = True
    embedding_width: int | None = None
    """BLEURT's embeddings are narrower than its layers, and are projected to them."""


class Encoded(NamedTuple):
    """Under jit, what the caller does not use is not computed."""

    states: list[Float[Array, "batch length width"]]
    """The embeddings, then the output of each layer."""
    attention: Float[Array, "batch queries keys"]
    """The mean over all layers and heads."""


class Head(nnx.Module):
    def __init__(self, shape: BertConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        self.dense = Linear(shape.block.width, shape.block.width, compute.dtype, rngs, biased=True)
        self.norm = shape.block.new_norm()
        self.bias = nnx.Param(jnp.zeros(shape.vocabulary))


class Bert(nnx.Module):
    """Rows may be packed. Tokens of one segment see each other, and segment 0 is padding."""

    def __init__(self, shape: BertConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        width = shape.embedding_width or shape.block.width
        self.embedding = normal(rngs, (shape.vocabulary, width), 0.02)
        self.positions = normal(rngs, (shape.first_position + shape.max_length, width), 0.02)
        self.types = normal(rngs, (shape.types, width), 0.02)
        self.embedding_norm = dataclasses.replace(shape.block, width=width).new_norm()
        if shape.embedding_width:
            self.projection = Linear(width, shape.block.width, compute.dtype, rngs, biased=True)
        self.blocks = nnx.List(
            Block(shape.block, False, compute, rngs) for _ in range(shape.layers)
        )
        if shape.with_head:
            self.head = Head(shape, compute, rngs)
        self.shape, self.compute = shape, compute

    def __call__(
        self,
        tokens: Int[Array, "batch length"],
        segments: Int[Array, "batch length"],
        types: Int[Array, "batch length"] | int = 0,
        dropout: Dropout = NO_DROPOUT,
        kept: Bool[Array, "batch length width"] | bool = True,
    ) -> Encoded:
        """A token's own embedding is zero wherever `kept` is false."""
        require(
            tokens.shape[1] <= self.shape.max_length,
            f"The model reads at most {self.shape.max_length} tokens, not {tokens.shape[1]}. "
            "Shorten the text.",
        )

        def layer(block: Block, x: Array, dropout: Dropout) -> tuple[Array, Array]:
            y, seen = block(x, bias, dropout)
            return y, block.self_attention.weights(x, seen, bias).mean(axis=1)

        # Under jit, the block is traced once for all layers.
        run = jax.jit(jax.checkpoint(layer) if self.compute.remat else layer)
        bias = mask_bias(segments[:, :, None] == segments[:, None, :])
        first, *within = dropout.split(1 + len(self.blocks))
        x = _rows(self.embedding, tokens) * kept + _rows(self.types, types)
        x += _rows(self.positions, self.shape.first_position + within_segments(segments))
        x = first(self.embedding_norm(by_rows(x)))
        states = [self.projection(x) if self.shape.embedding_width else x]
        attention = jnp.zeros_like(bias[:, 0])
        for block, block_dropout in zip(self.blocks, within, strict=True):
            x, weights = run(block, states[-1], block_dropout)
            states.append(x)
            attention += weights / len(self.blocks)
        return Encoded(states, attention)

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        """Takes the last layer's states, of only those positions that matter."""
        activate = ACTIVATIONS[self.shape.block.activation]
        states = self.head.norm(activate(self.head.dense(states)))
        return project(states, self.embedding, self.compute.dtype) + self.head.bias[...]


@functools.cache
def graphdef(shape: BertConfig, compute: Compute | None = None) -> GraphDef[Bert]:
    return GraphDef(functools.partial(Bert, shape, compute or Compute()))


def _rows(table: nnx.Param, ids: Int[Array, "*batch"] | int) -> Float[Array, "*batch width"]:
    """NaN for an id beyond the table, where indexing would quietly give the last row."""
    return jnp.take(table[...], jnp.asarray(ids), axis=0, mode="fill").astype(jnp.float32)
