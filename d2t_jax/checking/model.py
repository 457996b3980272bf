"""The checker's network: an entailment model and its adapter, read at every token.

At the first token it says whether the facts support the sentence, at a fact's tokens whether the
sentence states that fact, and at the sentence's tokens whether those words are supported.
"""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.checking.entailment import Answer
from d2t_jax.data.records import Span
from d2t_jax.errors import UserError, require
from d2t_jax.metrics.learned import entailment_class
from d2t_jax.models import hub
from d2t_jax.models.classifier import Pretrained
from d2t_jax.models.compiled import compiled_once, name_of
from d2t_jax.models.packed import Packed, rounded
from d2t_jax.models.prepared import prepared
from d2t_jax.nn.compute import Compute, product_dtype
from d2t_jax.nn.lora import Lora
from d2t_jax.nn.weights import Weights

_logger = logging.getLogger(__name__)
_FEW_PAIRS, _SMALL_BATCH = 16, 128
"""One record's sentences go in batches of this many tokens. A whole one would be mostly padding."""


class Adapter(NamedTuple):
    weights: Weights
    """LoRA's matrices, with its scale multiplied in."""
    base: str
    """The name of the model that it was trained on."""
    fingerprint: str
    """That model's, by which a copy under another name is known."""

    @classmethod
    def read(cls, path: Path) -> "Adapter":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                weights = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
                return cls(weights, file.metadata()["base"], file.metadata()["fingerprint"])
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged ({error}). Train the checker again.") from error

    def to_bytes(self) -> bytes:
        halves = {name: np.asarray(x, np.float16) for name, x in self.weights.items()}
        return safetensors.numpy.save(halves, {"base": self.base, "fingerprint": self.fingerprint})

    @property
    def digest(self) -> str:
        total = hashlib.sha256(repr((self.fingerprint, list(self.weights))).encode())
        for weight in self.weights.values():
            total.update(weight.tobytes())
        return total.hexdigest()

    def merged_into(self, weights: Weights) -> Weights:
        paths = {name.rpartition(".")[0] for name in self.weights}
        layers = {path: weights[f"{path}.kernel"].shape for path in paths}
        return Lora(layers, rank=1, alpha=1).merge(weights | self.weights)


def fingerprint(pretrained: Pretrained) -> str:
    """Any further training of a classifier changes its last layer."""
    return hashlib.sha256(np.asarray(pretrained.head["classes.kernel"], "f4").data).hexdigest()


class Tokens(NamedTuple):
    """A query as the network reads it."""

    ids: list[int]
    types: list[int]
    offsets: Int[np.ndarray, "length 2"]
    parts: Int[np.ndarray, " length"]
    """0 in the premise, 1 in the hypothesis, and -1 for the tokens around them."""
    is_cut: bool

    def within(self, part: int, span: Span) -> Bool[np.ndarray, " length"]:
        starts, ends = self.offsets.T
        return (self.parts == part) & (starts < span[1]) & (ends > span[0])


class QueryTokenizer:
    def __init__(self, pretrained: Pretrained) -> None:
        self._tokenizer = hub.read_tokenizer(pretrained.files, pretrained.config.vocabulary)
        self._tokenizer.enable_truncation(pretrained.max_length)
        self._max_length = pretrained.max_length

    def __call__(self, pair: tuple[str, str]) -> Tokens:
        found = self._tokenizer.encode(*pair)
        parts = np.array([-1 if part is None else part for part in found.sequence_ids])
        is_cut = len(found) == self._max_length
        return Tokens(found.ids, found.type_ids, np.array(found.offsets), parts, is_cut)


def log_odds(logits: Float[Array, "*batch classes"], label: int) -> Float[Array, "*batch"]:
    """Of one class against all others."""
    return logits[..., label] - jax.nn.logsumexp(jnp.delete(logits, label, axis=-1), axis=-1)


class Checker(Packed):
    def __init__(self, base: str, adapter: Adapter, needs_adapter: bool = False) -> None:
        """A model other than the adapter's is used as it is, and judges only whole sentences."""
        self._label, pretrained = entailment_class(base), Pretrained.read(base)
        self._is_tuned = fingerprint(pretrained) == adapter.fingerprint
        require(
            self._is_tuned or not needs_adapter,
            f"{base} has changed since this checker was trained from it. Train the checker again.",
        )
        if not self._is_tuned and base != adapter.base:
            _logger.warning(
                "%s is not tuned for checking, and will miss many faults. To tune it, run d2t "
                "train --config=checker --config.model.name=%s, and name that run here.",
                *(base, base),
            )
        super().__init__(pretrained.max_length)
        self._tokenize, dtype = QueryTokenizer(pretrained), product_dtype("auto")

        def prepare() -> Iterator[tuple[str, np.ndarray]]:
            weights = pretrained.read_weights()
            return rounded(adapter.merged_into(weights) if self._is_tuned else weights, dtype)

        stored = prepared(pretrained.files.folder, [dtype, adapter.digest], prepare)
        self._weights = self.copy({name: parts[""] for name, parts in stored.items()})
        self._graphdef = pretrained.graphdef(Compute(dtype))
        self._name = name_of(pretrained.config, dtype, self._label)
        self._programs: dict[tuple[int, ...], jax.stages.Compiled] = {}

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> Sequence[Answer | float]:
        read = list(map(self._tokenize, pairs))
        tokens = _SMALL_BATCH if len(pairs) <= _FEW_PAIRS else None
        columns = [x.ids for x in read], [x.types for x in read]
        found = self.map(self._token_odds, *columns, tokens=tokens)
        if not self._is_tuned:
            return [float(odds[0]) for odds in found]
        return list(map(_answer, pairs, read, found))

    def _token_odds(self, *batch: Int[Array, "rows length"]) -> Float[Array, "rows length"]:
        def run(weights: Weights, segments: Array, tokens: Array, types: Array) -> Array:
            return log_odds(self._graphdef.bind(weights)(segments, tokens, types), self._label)

        shape, inputs = batch[0].shape, (self._weights, *batch)
        if shape not in self._programs:
            self._programs[shape] = compiled_once(
                self._name, inputs, lambda: jax.jit(run).lower(*inputs).compile()
            )
        return self._programs[shape](*inputs)


def _answer(pair: tuple[str, str], tokens: Tokens, odds: Float[np.ndarray, " length"]) -> Answer:
    def by_character(part: int) -> list[float]:
        own = tokens.parts == part
        places = np.searchsorted(tokens.offsets[own, 1], np.arange(len(pair[part])), side="right")
        return np.append(odds[own], 0)[places].tolist()  # What was cut off has even odds.

    return Answer(float(odds[0]), by_character(0), by_character(1), tokens.is_cut)
