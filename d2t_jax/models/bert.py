"""BERT and RoBERTa with the masked-LM head, and their names on the hub."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import tokenizers
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.errors import require
from d2t_jax.models import hub
from d2t_jax.models.packed import Packed
from d2t_jax.nn.attention import mask_bias
from d2t_jax.nn.block import Block, BlockConfig
from d2t_jax.nn.compute import Compute, by_rows, product_dtype
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.layers import ACTIVATIONS, Linear, normal, project
from d2t_jax.nn.positions import within_segments
from d2t_jax.nn.weights import GraphDef, Weights

_KINDS = ("bert", "roberta", "bleurt")
_ACTIVATIONS = {"gelu": "gelu", "gelu_new": "gelu_tanh", "relu": "relu"}
_EMBEDDINGS = {
    "embedding": "word_embeddings",
    "positions": "position_embeddings",
    "types": "token_type_embeddings",
    "embedding_norm": "LayerNorm",
}
_IN_BLOCK = {
    "self_attention.query": "attention.self.query",
    "self_attention.key": "attention.self.key",
    "self_attention.value": "attention.self.value",
    "self_attention.output": "attention.output.dense",
    "self_norm": "attention.output.LayerNorm",
    "feed_forward.up": "intermediate.dense",
    "feed_forward.down": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
}
_HEADS = {
    "head": ["cls.predictions", "lm_head"],
    "head.dense": ["cls.predictions.transform.dense", "lm_head.dense"],
    "head.norm": ["cls.predictions.transform.LayerNorm", "lm_head.layer_norm"],
}
# The first checkpoints kept TensorFlow's names for the weights of a norm.
_LEAVES = {"bias": ["bias", "beta"], "scale": ["weight", "gamma"]}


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
    def __init__(self, config: BertConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        self.dense = Linear(
            config.block.width, config.block.width, compute.dtype, rngs, biased=True
        )
        self.norm = config.block.new_norm()
        self.bias = nnx.Param(jnp.zeros(config.vocabulary))


class Bert(nnx.Module):
    """Rows may be packed. Tokens of one segment see each other, and segment 0 is padding."""

    def __init__(self, config: BertConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        width = config.embedding_width or config.block.width
        self.embedding = normal(rngs, (config.vocabulary, width), 0.02)
        self.positions = normal(rngs, (config.first_position + config.max_length, width), 0.02)
        self.types = normal(rngs, (config.types, width), 0.02)
        self.embedding_norm = dataclasses.replace(config.block, width=width).new_norm()
        if config.embedding_width:
            self.projection = Linear(width, config.block.width, compute.dtype, rngs, biased=True)
        self.blocks = nnx.List(
            Block(config.block, False, compute, rngs) for _ in range(config.layers)
        )
        if config.with_head:
            self.head = Head(config, compute, rngs)
        self.config, self.compute = config, compute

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
            tokens.shape[1] <= self.config.max_length,
            f"The model reads at most {self.config.max_length} tokens, not {tokens.shape[1]}. "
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
        x += _rows(self.positions, self.config.first_position + within_segments(segments))
        x = first(self.embedding_norm(by_rows(x)))
        states = [self.projection(x) if self.config.embedding_width else x]
        attention = jnp.zeros_like(bias[:, 0])
        for block, block_dropout in zip(self.blocks, within, strict=True):
            x, weights = run(block, states[-1], block_dropout)
            states.append(x)
            attention += weights / len(self.blocks)
        return Encoded(states, attention)

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        """Takes the last layer's states, of only those positions that matter."""
        activate = ACTIVATIONS[self.config.block.activation]
        states = self.head.norm(activate(self.head.dense(states)))
        return project(states, self.embedding, self.compute.dtype) + self.head.bias[...]


@functools.cache
def graphdef(config: BertConfig, compute: Compute | None = None) -> GraphDef[Bert]:
    return GraphDef(functools.partial(Bert, config, compute or Compute()))


def _rows(table: nnx.Param, ids: Int[Array, "*batch"] | int) -> Float[Array, "*batch width"]:
    """NaN for an id beyond the table, where indexing would quietly give the last row."""
    return jnp.take(table[...], jnp.asarray(ids), axis=0, mode="fill").astype(jnp.float32)


class Encoder(Packed):
    """A pretrained BERT or RoBERTa with its tokenizer, on all local devices."""

    def __init__(
        self,
        name: str,
        layers: int | None = None,
        with_head: bool = False,
        precision: str = "float32",
    ) -> None:
        def config_of(files: hub.ModelFiles) -> BertConfig:
            return read_config(files.json("config.json"), layers, with_head)

        self.files = hub.locate(name, check=config_of)
        self.config = config_of(self.files)
        super().__init__(self.config.max_length)
        self.tokenizer = hub.read_tokenizer(self.files, self.config.vocabulary)
        dtype = product_dtype(precision)
        weights = read_weights(self.config, hub.Tensors(self.files))
        self.bert = graphdef(self.config, Compute(dtype)).bind(self.place(weights, dtype))

    def tokenize(self, texts: Sequence[str]) -> list[tokenizers.Encoding]:
        encodings = self.tokenizer.encode_batch(list(texts))
        for text, encoding in zip(texts, encodings, strict=True):
            self.check_length(text, encoding)
        return encodings

    def states(self, sequences: Sequence[Sequence[int]]) -> list[Float[np.ndarray, "_ width"]]:
        """Returns the last layer's state for each token of each sequence."""
        return self.map(functools.partial(_last_states, self.bert), sequences)


@jax.jit
def _last_states(
    bert: Bert, segments: Int[Array, "rows length"], tokens: Int[Array, "rows length"]
) -> Float[Array, "rows length width"]:
    return bert(tokens, segments).states[-1]


def read_config(
    stored: Mapping[str, Any], layers: int | None = None, with_head: bool = False
) -> BertConfig:
    """Reads a hub model's config.json. With `layers`, only its first layers are kept."""
    kind, activation = stored.get("model_type"), stored.get("hidden_act", "gelu")
    require(
        kind in _KINDS,
        f"The model is of type {kind!r}. Choose a BERT or a RoBERTa, such as "
        "google-bert/bert-base-cased.",
    )
    require(
        activation in _ACTIVATIONS
        and stored.get("position_embedding_type", "absolute") == "absolute"
        and not stored.get("is_decoder")
        and (stored.get("tie_word_embeddings", True) or not with_head),
        "The model departs from BERT in hidden_act, position_embedding_type, is_decoder or "
        "tie_word_embeddings. Choose another, such as google-bert/bert-base-cased.",
    )
    depth = stored["num_hidden_layers"]
    require(
        layers is None or 0 <= layers <= depth,
        f"The model has no layer {layers}. Choose one from 0 to {depth}.",
    )
    block = BlockConfig(
        width=stored["hidden_size"],
        heads=stored["num_attention_heads"],
        head_width=stored["hidden_size"] // stored["num_attention_heads"],
        hidden_width=stored["intermediate_size"],
        activation=_ACTIVATIONS[activation],
        norm_epsilon=stored.get("layer_norm_eps", 1e-12),
        norm="layer",
        norm_first=False,
        biased=True,
        scaled_scores=True,
    )
    first_position = stored.get("pad_token_id", 1) + 1 if kind == "roberta" else 0
    return BertConfig(
        vocabulary=stored["vocab_size"],
        block=block,
        layers=depth if layers is None else layers,
        max_length=stored["max_position_embeddings"] - first_position,
        types=stored["type_vocab_size"],
        first_position=first_position,
        with_head=with_head,
        embedding_width=stored.get("embedding_size") if kind == "bleurt" else None,
    )


def read_weights(config: BertConfig, tensors: Mapping[str, np.ndarray]) -> Weights:
    def stored(name: str) -> str:
        names = hub_names(name)
        return next((theirs for theirs in names if theirs in tensors), names[0])

    require(
        not config.with_head or stored("head.dense.kernel") in tensors,
        "The model has no masked-LM head. Choose one that was not fine-tuned for another task, "
        "such as google-bert/bert-base-cased.",
    )
    return hub.read_weights(graphdef(config).shapes, tensors, stored)


def hub_names(name: str) -> list[str]:
    """Every name that a weight of ours goes by on the hub, with BERT's usual one first."""
    module, leaf = (name, "table") if name in _EMBEDDINGS else name.rsplit(".", 1)
    if module in _HEADS:
        modules = _HEADS[module]
    else:
        modules = [prefix + _in_encoder(module) for prefix in (*(f"{x}." for x in _KINDS), "")]
    return [f"{theirs}.{end}" for theirs in modules for end in _LEAVES.get(leaf, ["weight"])]


def _in_encoder(module: str) -> str:
    if module in _EMBEDDINGS:
        return f"embeddings.{_EMBEDDINGS[module]}"
    if module == "projection":
        return "encoder.embedding_projection"
    _, index, part = module.split(".", 2)
    return f"encoder.layer.{index}.{_IN_BLOCK[part]}"
