"""The probability that a model gives to texts which it did not have to write itself."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from d2t_jax.data.records import Record
from d2t_jax.inputs.batches import Batch
from d2t_jax.nn.dropout import NO_DROPOUT
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.seq2seq.system import Seq2SeqModel

_TARGET_TOKENS = 1024
"""In a batch. Each has a logit for the whole vocabulary."""
_MOST_ROWS, _SHORTEST = 8, 32

Pair = tuple[list[int], list[int]]


class Likelihood:
    """Computes in float32 over the whole vocabulary, as exact search does."""

    def __init__(self, model: Seq2SeqModel) -> None:
        self._codec, self._weights = model.codec, jax.device_put(model.weights)
        graphdef = model.model_config.graphdef()

        @jax.jit
        def of_rows(weights: Weights, batch: Batch) -> Float[Array, " rows"]:
            logits = graphdef.bind(weights).target_logits(batch, NO_DROPOUT)
            losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.targets)
            return -jnp.sum(losses, axis=1, where=batch.target_segments > 0)

        self._of_rows = of_rows

    def __call__(self, records: Sequence[Record], texts: Sequence[str]) -> list[float]:
        """The natural logarithm of each text's probability, with its end, given its record."""
        pairs = list(map(self._tokens, records, texts))
        by_width: dict[int, list[int]] = {}
        for place, pair in enumerate(pairs):
            # Powers of two, so that few shapes are compiled.
            width = max(_SHORTEST, 1 << (max(map(len, pair)) - 1).bit_length())
            by_width.setdefault(width, []).append(place)
        found = np.zeros(len(pairs))
        for width, places in by_width.items():
            rows = max(1, min(_MOST_ROWS, _TARGET_TOKENS // width))
            for start in range(0, len(places), rows):
                some = places[start : start + rows]
                batch = _batch([pairs[place] for place in some], rows, width)
                found[some] = np.asarray(self._of_rows(self._weights, batch))[: len(some)]
        return found.tolist()

    def _tokens(self, record: Record, text: str) -> Pair:
        example, source = self._codec.encoded(dataclasses.replace(record, references=(text,)))
        return source, self._codec.tokenizer.encode_by_words(example.targets[0])


def _batch(pairs: Sequence[Pair], rows: int, width: int) -> Batch:
    """A row for each pair, which is segment 1 on both sides."""
    tokens, segments = np.zeros((2, 2, rows, width), np.int32)
    for row, pair in enumerate(pairs):
        for side, ids in enumerate(pair):
            tokens[side, row, : len(ids)], segments[side, row, : len(ids)] = ids, 1
    inputs = np.pad(tokens[1, :, :-1], ((0, 0), (1, 0)))
    return Batch(tokens[0], segments[0], inputs, tokens[1], segments[1], segments[1])
