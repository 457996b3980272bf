"""The pointer network that orders sentences (Calizzano et al. 2021), over a BART or a T5.

The encoder reads the sentences, each closed by an end token. The decoder reads those that are
placed, and after each one points to the end token of the next. A token's `turn` is the place of
its sentence in the new order, from 1.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.models.encoder_decoder import EncoderDecoder, EncoderDecoderConfig
from d2t_jax.nn.attention import mask_bias
from d2t_jax.nn.compute import Compute, matmul
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.layers import Linear
from d2t_jax.nn.positions import within_segments
from d2t_jax.nn.weights import GraphDef

_POINTER_WIDTH = 64

Ids = Int[Array, "rows length"]


@dataclasses.dataclass(frozen=True)
class OrdererConfig:
    base: EncoderDecoderConfig
    order_prior: float
    """Added to the score of the first sentence that is not placed yet."""
    pooled: bool = False
    """A sentence is known by the mean of its states, which tells more than its end token does."""

    @property
    def max_length(self) -> int | None:
        return self.base.max_tokens


class Pointers(NamedTuple):
    logits: Float[Array, "rows length length"]
    """The score of a pointer from each place of the decoder to each token of the encoder."""
    asked: Ids
    """The turn that each place of the decoder fills, or 0."""


class Orderer(nnx.Module):
    """Rows may be packed."""

    base: EncoderDecoder

    def __init__(self, config: OrdererConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        base, width = config.base, config.base.block.width
        self.base = base.build(compute, rngs)
        self.query = Linear(width, _POINTER_WIDTH, compute.dtype, rngs, biased=True)
        self.key = Linear(width, _POINTER_WIDTH, compute.dtype, rngs, biased=True)
        self.eos = base.special_ids.eos
        self.order_prior, self.pooled = config.order_prior, config.pooled

    def __call__(
        self, tokens: Ids, segments: Ids, turns: Ids, dropout: Dropout = NO_DROPOUT
    ) -> Pointers:
        """Scores every pointer, given the true turns."""
        in_encoder, in_decoder = dropout.split(2)
        encoded = self.base.encode(tokens, segments, in_encoder)
        return self._point(encoded, tokens, segments, turns, in_decoder)

    def predict(self, tokens: Ids, segments: Ids, sentences: Ids) -> Ids:
        """The turns, greedily and without repeats. `sentences` counts those of a token's text."""
        encoded, length = self.base.encode(tokens, segments), tokens.shape[1]
        ends = jnp.where(tokens == self.eos, jnp.arange(length), length - 1)
        own_end = jax.lax.cummin(ends, axis=1, reverse=True)

        # All sentences that are not placed yet share the current turn.
        def place_one(turn: Int[Array, ""], turns: Ids) -> Ids:
            logits, asked = self._point(encoded, tokens, segments, turns, NO_DROPOUT)
            pointed = jax.nn.one_hot(logits.argmax(-1), length, dtype=bool)
            chosen = (pointed & (asked == turn)[..., None]).any(axis=1)
            return turns + ((turns == turn) & ~jnp.take_along_axis(chosen, own_end, axis=1))

        return jax.lax.fori_loop(1, sentences.max(), place_one, (segments > 0).astype(int))

    def _point(
        self,
        encoded: Float[Array, "rows length width"],
        tokens: Ids,
        segments: Ids,
        turns: Ids,
        dropout: Dropout,
    ) -> Pointers:
        positions = within_segments(segments)
        order = jnp.lexsort((positions, turns, jnp.arange(tokens.shape[1]) - positions))
        placed, due = (jnp.take_along_axis(x, order, axis=1) for x in (tokens, turns))
        read = jnp.where(positions > 0, jnp.roll(placed, 1, axis=1), 0)
        states = self.base.decode(read, segments, encoded, segments, segments, dropout)
        if self.pooled:
            padding = segments == 0
            encoded = _unit_means(encoded, (tokens == self.eos) | padding, segments)
            states = _unit_means(states, (read == self.eos) | (positions == 0) | padding, segments)
        queries = self.query(states) * _POINTER_WIDTH**-0.5
        scores = matmul(queries, self.key(encoded), "float32", transpose_right=True)
        free: Bool[Array, "rows length length"] = (
            (segments[:, :, None] == segments[:, None, :])
            & (tokens == self.eos)[:, None, :]
            & (turns[:, None, :] >= due[:, :, None])
        )
        scores += self.order_prior * (jnp.cumsum(free, axis=-1) == 1) + mask_bias(free)[:, 0]
        opens_sentence = (positions == 0) | (due != jnp.roll(due, 1, axis=1))
        return Pointers(scores, jnp.where(opens_sentence, due, 0))


def _unit_means(
    states: Float[Array, "rows length width"], closes: Bool[Array, "rows length"], segments: Ids
) -> Float[Array, "rows length width"]:
    """Averages each state with the earlier ones of its sentence. It looks at nothing ahead."""
    places = jnp.arange(closes.shape[1])
    opens = (within_segments(segments) == 0) | jnp.roll(closes, 1, axis=1)
    starts = jax.lax.cummax(jnp.where(opens, places, 0), axis=1)
    within = (places >= starts[..., None]) & (places <= places[:, None])
    return matmul(within / within.sum(-1, keepdims=True), states, "float32")


@functools.cache
def graphdef(config: OrdererConfig, compute: Compute | None = None) -> GraphDef[Orderer]:
    return GraphDef(functools.partial(Orderer, config, compute or Compute()))
