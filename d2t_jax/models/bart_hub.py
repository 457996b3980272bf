"""BART's shape and weights to and from transformers' names.

Here, and in exports, padding is token 0 and the end is token 1, as in every other model of ours.
So the first rows of the published vocabulary change places.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from d2t_jax.errors import UserError, require
from d2t_jax.inputs.tokenizer import EOS, PAD, renumbered
from d2t_jax.models import hub_weights
from d2t_jax.models.transformer import TransformerConfig, block_shape, graphdef
from d2t_jax.nn.weights import Weights

_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "gelu_new": "gelu_tanh"}
_NEVER = -1e4
_LAYERS = {
    "self_norm": "self_attn_layer_norm",
    "self_attention": "self_attn",
    "cross_norm": "encoder_attn_layer_norm",
    "cross_attention": "encoder_attn",
    "feed_forward_norm": "final_layer_norm",
    "query": "q_proj",
    "key": "k_proj",
    "value": "v_proj",
    "output": "out_proj",
    "up": "fc1",
    "down": "fc2",
    "blocks": "layers",
    "encoder_positions": "encoder",
    "decoder_positions": "decoder",
    "table": "embed_positions.weight",
    "norm": "layernorm_embedding",
    "embedding": "shared.weight",
    "kernel": "weight",
    "scale": "weight",
}


def adapt(
    config: Mapping[str, Any], tensors: Mapping[str, np.ndarray], tokens: int
) -> tuple[TransformerConfig, Callable[[], Weights]]:
    """The shape that we run a stored model in, and what reads its weights."""
    try:
        order = renumbered(config["vocab_size"], config["pad_token_id"], config["eos_token_id"])
        shape = _read_shape(config, order)
    except KeyError as error:
        raise UserError(f"The model's config.json lacks {error}.") from error
    require(tokens <= len(order), "The model's tokenizer has more tokens than its config.json.")
    return shape, functools.partial(_read_weights, shape, tensors, order)


def write_shape(shape: TransformerConfig) -> dict[str, Any]:
    block = shape.block
    sizes = {"attention_heads": block.heads, "ffn_dim": block.hidden_width}
    return {
        "architectures": ["BartForConditionalGeneration"],
        "model_type": "bart",
        "vocab_size": shape.vocabulary,
        "d_model": block.width,
        "encoder_layers": shape.encoder_layers,
        "decoder_layers": shape.decoder_layers,
        **{f"{side}_{key}": x for side in ("encoder", "decoder") for key, x in sizes.items()},
        "activation_function": {y: x for x, y in _ACTIVATIONS.items()}[block.activation],
        "max_position_embeddings": shape.learned_positions,
        "scale_embedding": shape.scaled_embedding,
        "is_encoder_decoder": True,
        "decoder_start_token_id": EOS,
        "pad_token_id": PAD,
        "eos_token_id": EOS,
        "bos_token_id": EOS + 1,
        "forced_eos_token_id": None,
    }


def write_weights(shape: TransformerConfig, weights: Weights) -> dict[str, np.ndarray]:
    tensors = hub_weights.write(weights, lambda name: f"model.{_hub_name(name)}")
    tensors["final_logits_bias"] = tensors.pop("model.logits_bias")[None]
    return tensors


def _read_shape(config: Mapping[str, Any], order: list[int]) -> TransformerConfig:
    activation, first = config.get("activation_function", "gelu"), config.get("forced_bos_token_id")
    require(activation in _ACTIVATIONS, f"BART with a {activation!r} layer is not supported.")
    require(
        config.get("tie_word_embeddings", True)
        and config.get("decoder_start_token_id", order[EOS]) == order[EOS]
        and all(
            config[f"encoder_{x}"] == config[f"decoder_{x}"] for x in ("attention_heads", "ffn_dim")
        ),
        "This BART is not supported. It needs tied embeddings, a decoder that starts from the end "
        "token, and blocks of one size.",
    )
    sizes = (config["d_model"], config["encoder_attention_heads"], config["encoder_ffn_dim"])
    return TransformerConfig(
        vocabulary=hub_weights.table_rows(len(order)),
        block=block_shape(*sizes, _ACTIVATIONS[activation]),
        encoder_layers=config["encoder_layers"],
        decoder_layers=config["decoder_layers"],
        scaled_embedding=config.get("scale_embedding", False),
        learned_positions=config["max_position_embeddings"],
        first_token=None if first is None else order.index(first),
    )


def _read_weights(
    shape: TransformerConfig, tensors: Mapping[str, np.ndarray], order: list[int]
) -> Weights:
    prefix = "model." if any(key.startswith("model.") for key in tensors) else ""
    expected = dict(graphdef(shape).shapes)
    del expected["logits_bias"]
    expected["embedding"] = expected["embedding"].update(shape=(len(order), shape.block.width))
    # Of tensors that are tied, a file may keep any one.
    tied = [
        f"{prefix}{x}.weight" for x in ("shared", "encoder.embed_tokens", "decoder.embed_tokens")
    ]
    table = next((key for key in [*tied, "lm_head.weight"] if key in tensors), tied[0])
    weights = hub_weights.read(
        expected, tensors, lambda name: table if name == "embedding" else prefix + _hub_name(name)
    )
    bias = tensors.get("final_logits_bias", np.zeros(len(order), np.float32)).ravel()
    added = (0, shape.vocabulary - len(order))
    return weights | {
        "embedding": np.pad(weights["embedding"][order], (added, (0, 0))),
        "logits_bias": np.pad(bias[order], added, constant_values=_NEVER),
    }


def _hub_name(name: str) -> str:
    return ".".join(_LAYERS.get(part, part) for part in name.split(".") if part != "feed_forward")
