"""BERT's and RoBERTa's shape and weights from transformers' names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from d2t_jax.errors import UserError, require
from d2t_jax.models import hub_weights
from d2t_jax.models.bert import BertConfig, graphdef
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.weights import Weights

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


def read_shape(
    config: Mapping[str, Any], layers: int | None = None, with_head: bool = False
) -> BertConfig:
    """With `layers`, the shape of the model's first layers alone."""
    kind, activation = config.get("model_type"), config.get("hidden_act", "gelu")
    require(
        kind in _KINDS,
        f"The model is of type {kind!r}. Choose a BERT or a RoBERTa, such as "
        "google-bert/bert-base-cased.",
    )
    require(
        activation in _ACTIVATIONS
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
        and (config.get("tie_word_embeddings", True) or not with_head),
        "The model departs from BERT in hidden_act, position_embedding_type, is_decoder or "
        "tie_word_embeddings. Choose another, such as google-bert/bert-base-cased.",
    )
    try:
        stored = config["num_hidden_layers"]
        require(
            layers is None or 0 <= layers <= stored,
            f"The model has no layer {layers}. Choose one from 0 to {stored}.",
        )
        block = BlockConfig(
            width=config["hidden_size"],
            heads=config["num_attention_heads"],
            head_width=config["hidden_size"] // config["num_attention_heads"],
            hidden_width=config["intermediate_size"],
            activation=_ACTIVATIONS[activation],
            norm_epsilon=config.get("layer_norm_eps", 1e-12),
            norm="layer",
            norm_first=False,
            biased=True,
            scaled_scores=True,
        )
        first_position = config.get("pad_token_id", 1) + 1 if kind == "roberta" else 0
        return BertConfig(
            vocabulary=config["vocab_size"],
            block=block,
            layers=stored if layers is None else layers,
            max_length=config["max_position_embeddings"] - first_position,
            types=config["type_vocab_size"],
            first_position=first_position,
            with_head=with_head,
            embedding_width=config.get("embedding_size") if kind == "bleurt" else None,
        )
    except KeyError as error:
        raise UserError(f"The model's config.json lacks {error}.") from error


def read_weights(shape: BertConfig, tensors: Mapping[str, np.ndarray]) -> Weights:
    def stored(name: str) -> str:
        names = hub_names(name)
        return next((theirs for theirs in names if theirs in tensors), names[0])

    require(
        not shape.with_head or stored("head.dense.kernel") in tensors,
        "The model has no masked-LM head. Choose one that was not fine-tuned for another task, "
        "such as google-bert/bert-base-cased.",
    )
    return hub_weights.read(graphdef(shape).shapes, tensors, stored)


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
