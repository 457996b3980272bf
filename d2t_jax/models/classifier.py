"""A pretrained classifier of text pairs: a model of entailment, or BLEURT."""

import dataclasses
import functools
import json
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import tokenizers
from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.errors import UserError, require
from d2t_jax.models import hub
from d2t_jax.models.bert import Bert, BertConfig, read_config, read_weights
from d2t_jax.models.packed import Packed
from d2t_jax.nn.compute import Compute, product_dtype
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.layers import Linear
from d2t_jax.nn.weights import GraphDef, Weights

# A dense layer with tanh on the first token's state, then the one that gives the logits.
_HEADS = {
    "roberta": ("classifier.dense", "classifier.out_proj"),
    "bert": ("bert.pooler.dense", "classifier"),
    "bleurt": ("bleurt.pooler.dense", "classifier"),
}

PairEncoder = Callable[[str, str], tuple[list[int], list[int]]]
"""Gives the tokens of two texts as one sequence, and the type of each."""


class Classifier(nnx.Module):
    """BERT with a head that is applied to every token. A pair's logits are its first token's."""

    def __init__(self, config: BertConfig, classes: int, compute: Compute, rngs: nnx.Rngs) -> None:
        width = config.block.width
        self.bert = Bert(config, compute, rngs)
        self.dense = Linear(width, width, compute.dtype, rngs, biased=True)
        self.classes = Linear(width, classes, "float32", rngs, biased=True)

    def __call__(
        self,
        segments: Int[Array, "rows length"],
        tokens: Int[Array, "rows length"],
        types: Int[Array, "rows length"],
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "rows length classes"]:
        states = self.bert(tokens, segments, types, dropout).states[-1]
        return self.classes(jnp.tanh(self.dense(states)).astype(jnp.float32))


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A classifier as the hub has it."""

    files: hub.ModelFiles
    config: BertConfig
    head: Weights
    """The two layers above BERT."""

    @classmethod
    def read(cls, name: str, revision: str | None = None) -> "Pretrained":
        files = hub.locate(name, revision, check=lambda x: read_config(x.json("config.json")))
        stored, tensors = files.json("config.json"), hub.Tensors(files)
        config, layers = read_config(stored), _HEADS[stored["model_type"]]
        require(
            all(f"{layer}.weight" in tensors for layer in layers),
            f"{name} has no classifier. Choose a model that was fine-tuned on pairs of texts.",
        )
        head = {}
        for ours, theirs in zip(("dense", "classes"), layers, strict=True):
            head[f"{ours}.kernel"] = np.ascontiguousarray(tensors[f"{theirs}.weight"].T)
            head[f"{ours}.bias"] = tensors[f"{theirs}.bias"]
        return cls(files, config, head)

    def read_weights(self) -> Weights:
        below = read_weights(self.config, hub.Tensors(self.files))
        return {f"bert.{path}": x for path, x in below.items()} | self.head

    @property
    def max_length(self) -> int:
        return self.config.max_length

    def graphdef(self, compute: Compute) -> GraphDef[Classifier]:
        classes = len(self.head["classes.bias"])
        return GraphDef(functools.partial(Classifier, self.config, classes, compute))


class PairClassifier(Packed):
    def __init__(self, name: str, precision: str = "float32") -> None:
        pretrained, dtype = Pretrained.read(name), product_dtype(precision)
        super().__init__(pretrained.max_length)
        self._encode = _pair_encoder(pretrained.files, pretrained.config.vocabulary)
        graphdef = pretrained.graphdef(Compute(dtype))
        self._classifier = graphdef.bind(self.place(pretrained.read_weights(), dtype))

    def logits(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, "pairs classes"]:
        tokens, types = zip(*(self._encode(*pair) for pair in pairs), strict=True)
        for (first, _), sequence in zip(pairs, tokens, strict=True):
            self.check_length(first, sequence)
        found = self.map(functools.partial(token_logits, self._classifier), tokens, types)
        return np.stack([each[0] for each in found])


def _pair_encoder(files: hub.ModelFiles, vocabulary: int) -> PairEncoder:
    """BLEURT's checkpoints hold only a vocabulary, under a name that transformers lacks."""
    if (path := files.folder / "spm.model").exists():
        return _sentencepiece_encoder(str(path))
    if files.json("config.json")["model_type"] == "bleurt":
        tokenizer = _wordpiece(files)
    else:
        tokenizer = hub.read_tokenizer(files, vocabulary)

    def encode(first: str, second: str) -> tuple[list[int], list[int]]:
        encoding = tokenizer.encode(first, second)
        return encoding.ids, encoding.type_ids

    return encode


def _wordpiece(files: hub.ModelFiles) -> tokenizers.BertWordPieceTokenizer:
    path, settings = files.folder / "vocab.txt", files.folder / "tokenizer_config.json"
    require(
        path.exists(), f"{files.folder} has no vocab.txt and no spm.model. Add the model's own."
    )
    stored = json.loads(settings.read_bytes()) if settings.exists() else {}
    return tokenizers.BertWordPieceTokenizer(str(path), lowercase=stored.get("do_lower_case", True))


def _sentencepiece_encoder(path: str) -> PairEncoder:
    import sentencepiece

    try:
        pieces = sentencepiece.SentencePieceProcessor(model_file=path)
    except (OSError, RuntimeError) as error:
        raise UserError(f"Cannot read the tokenizer {path}: {error}") from error
    start, end = pieces.piece_to_id(["[CLS]", "[SEP]"])

    def encode(first: str, second: str) -> tuple[list[int], list[int]]:
        left, right = [start, *pieces.encode(first), end], [*pieces.encode(second), end]
        return left + right, [0] * len(left) + [1] * len(right)

    return encode


@jax.jit
def token_logits(
    classifier: Classifier,
    segments: Int[Array, "rows length"],
    tokens: Int[Array, "rows length"],
    types: Int[Array, "rows length"],
) -> Float[Array, "rows length classes"]:
    return classifier(segments, tokens, types)
