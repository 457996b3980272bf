"""A pretrained classifier of text pairs: a model of entailment, or BLEURT."""

import functools
import json
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import tokenizers
from jaxtyping import Array, Float, Int

from d2t_jax.errors import UserError, require
from d2t_jax.models import hub
from d2t_jax.models.bert import Bert, graphdef, read_config, read_weights
from d2t_jax.models.packed import Packed
from d2t_jax.nn.compute import Compute, matmul, product_dtype

# A dense layer with tanh on the first token's state, then the one that gives the logits.
_HEADS = {
    "roberta": ("classifier.dense", "classifier.out_proj"),
    "bert": ("bert.pooler.dense", "classifier"),
    "bleurt": ("bleurt.pooler.dense", "classifier"),
}

Head = list[tuple[Float[Array, "inputs outputs"], Float[Array, " outputs"]]]
PairEncoder = Callable[[str, str], tuple[list[int], list[int]]]
"""Gives the tokens of two texts as one sequence, and the type of each."""


class PairClassifier(Packed):
    def __init__(self, name: str, precision: str = "float32") -> None:
        files = hub.locate(name, check=lambda files: read_config(files.json("config.json")))
        stored, tensors = files.json("config.json"), hub.Tensors(files)
        config = read_config(stored)
        super().__init__(config.max_length)
        layers = _HEADS[stored["model_type"]]
        require(
            all(f"{layer}.weight" in tensors for layer in layers),
            f"{name} has no classifier. Choose a model that was fine-tuned on pairs of texts.",
        )
        self._encode = _pair_encoder(files, config.vocabulary)
        self._head = self.copy([(tensors[f"{x}.weight"].T, tensors[f"{x}.bias"]) for x in layers])
        dtype = product_dtype(precision)
        weights = self.place(read_weights(config, tensors), dtype)
        self._bert = graphdef(config, Compute(dtype)).bind(weights)

    def fits(self, pair: tuple[str, str]) -> bool:
        return len(self._encode(*pair)[0]) <= self.max_length

    def logits(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, "pairs classes"]:
        tokens, types = zip(*(self._encode(*pair) for pair in pairs), strict=True)
        for (first, _), sequence in zip(pairs, tokens, strict=True):
            self.check_length(first, sequence)
        found = self.map(functools.partial(_logits, self._bert, self._head), tokens, types)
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
def _logits(
    bert: Bert,
    head: Head,
    segments: Int[Array, "rows length"],
    tokens: Int[Array, "rows length"],
    types: Int[Array, "rows length"],
) -> Float[Array, "rows length classes"]:
    (dense, dense_bias), (output, output_bias) = head
    states = bert(tokens, segments, types).states[-1]
    pooled = jnp.tanh(matmul(states, dense, "float32") + dense_bias)
    return matmul(pooled, output, "float32") + output_bias
