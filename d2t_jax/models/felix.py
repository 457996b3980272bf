"""FELIX (Mallinson et al. 2020): a tagger with a pointer head. Its inserter is a plain BERT."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from d2t_jax.models.bert import Bert, BertConfig
from d2t_jax.nn.attention import KeyValues, mask_bias
from d2t_jax.nn.block import Block, BlockConfig
from d2t_jax.nn.compute import Compute, matmul
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.layers import ACTIVATIONS, Linear, normal
from d2t_jax.nn.positions import within_segments
from d2t_jax.nn.weights import GraphDef

PAD, DELETE, KEEP = 0, 1, 2
"""The tags. KEEP + N keeps a token and inserts N after it."""

_SMALL_WIDTH, _POINTER_WIDTH, _DECODER_HEADS = 16, 64, 4
PLACES_AT_ONCE = 8
"""How many tokens of a row a network decides in one step."""

States = Float[Array, "rows length width"]
Ids = Int[Array, "rows length"]
Marked = Bool[Array, "rows length"]
Places = Int[Array, "rows places"]


@dataclasses.dataclass(frozen=True)
class FelixConfig:
    bert: BertConfig
    """The inserter's BERT. The tagger's BERT is the same, but has no head."""
    max_insertion: int
    autoregressive: bool
    order_prior: float
    """Added to the score of the pointer from a token to the next one that is kept."""

    @property
    def tags(self) -> int:
        return KEEP + 1 + self.max_insertion

    @property
    def max_length(self) -> int:
        return self.bert.max_length

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "FelixConfig":
        block = BlockConfig(**fields["bert"]["block"])
        fields = {**fields, "bert": BertConfig(**fields["bert"] | {"block": block})}
        return cls(**fields)


def take(x: Shaped[Array, "rows length *more"], places: Places) -> Shaped[Array, "rows _ *more"]:
    return jax.vmap(operator.getitem)(x, places)


def put(x: Shaped[Array, "rows length *more"], places: Places, new: ArrayLike) -> Array:
    return x.at[jnp.arange(x.shape[0])[:, None], places].set(new)


def attend(
    block: Block, x: States, seen: KeyValues, visible: Bool[Array, "rows places length"]
) -> States:
    """Runs a block of BERT for a few tokens. Those that they read cost only a key and a value."""
    x = block.self_norm(x + block.self_attention(x, seen, mask_bias(visible), NO_DROPOUT))
    return block.feed_forward_norm(x + block.feed_forward(x, NO_DROPOUT))


class TagDecoder(nnx.Module):
    """One causal layer over each token's state and the tag before it, as in LaserTagger."""

    def __init__(self, config: FelixConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        width = config.bert.block.width
        self.tags = normal(rngs, (config.tags, width), 1.0)
        block = dataclasses.replace(
            config.bert.block, heads=_DECODER_HEADS, head_width=width // _DECODER_HEADS
        )
        self.block = Block(block, False, compute, rngs)

    def __call__(self, states: States, segments: Ids, previous: Ids, dropout: Dropout) -> States:
        bias = mask_bias(jnp.tril(segments[:, :, None] == segments[:, None, :]))
        return self.block(states + self.tags[...][previous], bias, dropout)[0]

    def at_places(self, states: States, segments: Ids) -> Callable[[Ids, Places], States]:
        """A function of the previous tags and some places, which gives the output at those."""
        project, tags = self.block.self_attention.key_values, self.tags[...]
        # Keys and values are affine in a state and a tag, so no new tag needs a product.
        of_states, of_tags, biases = project(states), project(tags[None]), project(0 * tags[None])
        keys, values = (of_tags.keys - biases.keys)[0], (of_tags.values - biases.values)[0]
        visible = jnp.tril(segments[:, :, None] == segments[:, None, :])

        def read(previous: Ids, places: Places) -> States:
            seen = KeyValues(
                of_states.keys + jnp.moveaxis(keys[:, :, previous], 2, 0),
                of_states.values + jnp.moveaxis(values[:, previous], 1, 0),
            )
            x = take(states, places) + tags[take(previous, places)]
            return attend(self.block, x, seen, take(visible, places))

        return read


class Pointer(nnx.Module):
    def __init__(self, config: FelixConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        width = config.bert.block.width
        self.tags = normal(rngs, (config.tags, _SMALL_WIDTH), 1.0)
        self.positions = normal(rngs, (config.bert.max_length, _SMALL_WIDTH), 1.0)
        self.dense = Linear(width + 2 * _SMALL_WIDTH, width, compute.dtype, rngs, biased=True)
        self.block = Block(config.bert.block, False, compute, rngs)
        self.query = Linear(width, _POINTER_WIDTH, compute.dtype, rngs, biased=True)
        self.key = Linear(width, _POINTER_WIDTH, compute.dtype, rngs, biased=True)
        self.order_prior = config.order_prior

    def __call__(
        self, states: States, segments: Ids, tags: Ids, dropout: Dropout = NO_DROPOUT
    ) -> Float[Array, "rows length length"]:
        """Scores each token of the row as the successor of each other token."""
        alike = segments[:, :, None] == segments[:, None, :]
        parts = (states, self.tags[...][tags], self.positions[...][within_segments(segments)])
        x = ACTIVATIONS["gelu"](self.dense(jnp.concatenate(parts, axis=-1)))
        queries = self.query(self.block(x, mask_bias(alike), dropout)[0]) * _POINTER_WIDTH**-0.5
        scores = matmul(queries, self.key(x), "float32", transpose_right=True)
        kept = tags >= KEEP
        ranks = jnp.cumsum(kept, axis=1)
        follows = kept[:, None, :] & (ranks[:, None, :] == ranks[:, :, None] + 1)
        visible = alike & ~jnp.eye(segments.shape[1], dtype=bool)
        return scores + self.order_prior * follows + mask_bias(visible)[:, 0]


class Tagger(nnx.Module):
    """Rows may be packed."""

    def __init__(self, config: FelixConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        self.bert = Bert(dataclasses.replace(config.bert, with_head=False), compute, rngs)
        self.decoder = TagDecoder(config, compute, rngs) if config.autoregressive else None
        # So few columns are not worth rounding.
        self.output = Linear(config.bert.block.width, config.tags, "float32", rngs, biased=True)
        self.pointer = Pointer(config, compute, rngs)

    def __call__(
        self,
        tokens: Ids,
        segments: Ids,
        tags: Ids,
        dropout: Dropout = NO_DROPOUT,
        types: Ids | int = 0,
    ) -> tuple[Float[Array, "rows length tags"], Float[Array, "rows length length"]]:
        """The logits of tags and of pointers, given the true tags."""
        in_bert, in_decoder, in_pointer = dropout.split(3)
        x = states = self.bert(tokens, segments, types, in_bert).states[-1]
        if self.decoder:
            previous = jnp.where(within_segments(segments) > 0, jnp.roll(tags, 1, axis=1), PAD)
            x = self.decoder(states, segments, previous, in_decoder)
        return self.output(x), self.pointer(states, segments, tags, in_pointer)


@functools.cache
def graphdef(config: FelixConfig, compute: Compute | None = None) -> GraphDef[Tagger]:
    return GraphDef(functools.partial(Tagger, config, compute or Compute()))
