"""T5's shape and weights to and from transformers' names."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from d2t_jax.errors import UserError, require
from d2t_jax.models import hub_weights
from d2t_jax.models.t5 import T5Config, graphdef
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.weights import Weights

_FEED_FORWARDS = {"relu": ("relu", False), "gated-gelu": ("gelu_tanh", True)}
_TABLES = {"embedding": "shared.weight", "untied_head": "lm_head.weight"}


def adapt(
    config: Mapping[str, Any], tensors: Mapping[str, np.ndarray], tokens: int
) -> tuple[T5Config, Callable[[], Weights]]:
    """The stored shape with room for our byte tokens, and what reads the weights for it."""
    stored = read_shape(config, tensors)
    rows = stored.vocabulary if tokens <= stored.vocabulary else hub_weights.table_rows(tokens)
    shape = dataclasses.replace(stored, vocabulary=rows)
    return shape, lambda: _grow_tables(read_weights(stored, tensors), rows)


def read_shape(config: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> T5Config:
    feed_forward = config.get("feed_forward_proj", "relu")
    require(feed_forward in _FEED_FORWARDS, f"T5 with a {feed_forward!r} layer is not supported.")
    tied = config.get("tie_word_embeddings", True)
    scaled = config.get("scale_decoder_outputs", tied)
    if "lm_head.weight" in tensors:
        # transformers 5 saves every T5 as tied, and goes by the tensors when it loads one.
        tied = tied and np.array_equal(tensors["lm_head.weight"], tensors.get("shared.weight", ()))
    elif tensors:
        tied = True
    try:
        activation, gated = _FEED_FORWARDS[feed_forward]
        block = BlockConfig(
            width=config["d_model"],
            heads=config["num_heads"],
            head_width=config["d_kv"],
            hidden_width=config["d_ff"],
            activation=activation,
            gated=gated,
            norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
        )
        return T5Config(
            vocabulary=config["vocab_size"],
            block=block,
            encoder_layers=config["num_layers"],
            decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
            tied_head=tied,
            scaled_output=scaled,
            position_buckets=config.get("relative_attention_num_buckets", 32),
            max_distance=config.get("relative_attention_max_distance", 128),
        )
    except KeyError as error:
        raise UserError(f"The model's config.json lacks {error}.") from error


def write_shape(shape: T5Config) -> dict[str, Any]:
    return {
        "architectures": ["T5ForConditionalGeneration"],
        "model_type": "t5",
        "vocab_size": shape.vocabulary,
        "d_model": shape.block.width,
        "num_heads": shape.block.heads,
        "d_kv": shape.block.head_width,
        "d_ff": shape.block.hidden_width,
        "feed_forward_proj": "gated-gelu" if shape.block.gated else "relu",
        "layer_norm_epsilon": shape.block.norm_epsilon,
        "num_layers": shape.encoder_layers,
        "num_decoder_layers": shape.decoder_layers,
        # transformers 4 scales exactly when this is true, and 5 reads the next key.
        "tie_word_embeddings": shape.scaled_output,
        "scale_decoder_outputs": shape.scaled_output,
        "relative_attention_num_buckets": shape.position_buckets,
        "relative_attention_max_distance": shape.max_distance,
        "is_encoder_decoder": True,
        "decoder_start_token_id": 0,
        "pad_token_id": 0,
        "eos_token_id": 1,
    }


def read_weights(shape: T5Config, tensors: Mapping[str, np.ndarray]) -> Weights:
    return hub_weights.read(graphdef(shape).shapes, tensors, lambda name: _hub_name(name, shape))


def write_weights(shape: T5Config, weights: Weights) -> dict[str, np.ndarray]:
    return hub_weights.write(weights, lambda name: _hub_name(name, shape))


def _grow_tables(weights: Weights, rows: int) -> Weights:
    """Adds rows near the mean one. A new token then has an average logit, which never wins."""

    def grown(table: np.ndarray) -> np.ndarray:
        noise = np.random.default_rng(0).standard_normal((rows - len(table), table.shape[1]))
        added = table.mean(axis=0) + 0.1 * table.std(axis=0) * noise
        return np.concatenate([table, added.astype(np.float32)])

    return {name: grown(x) if name in _TABLES else x for name, x in weights.items()}


def _hub_name(name: str, shape: T5Config) -> str:
    if name in _TABLES:
        return _TABLES[name]
    stack, part, *within = name.split(".")
    if part == "final_norm":
        return f"{stack}.final_layer_norm.weight"
    if part == "position_bias":
        return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    index, layer, linear = within[:3]
    last = 2 if stack == "decoder" else 1
    feed_forward = {"gate": "wi_0", "up": "wi_1" if shape.block.gated else "wi", "down": "wo"}
    theirs = {
        "self_norm": "0.layer_norm",
        "self_attention": f"0.SelfAttention.{linear[0]}",
        "cross_norm": "1.layer_norm",
        "cross_attention": f"1.EncDecAttention.{linear[0]}",
        "feed_forward_norm": f"{last}.layer_norm",
        "feed_forward": f"{last}.DenseReluDense.{feed_forward.get(linear)}",
    }[layer]
    return f"{stack}.block.{index}.layer.{theirs}.weight"
