"""GPT-2's shape and weights from transformers' names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from d2t_jax.errors import UserError, require
from d2t_jax.models import hub_weights
from d2t_jax.models.gpt2 import GPT2Config, graphdef
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.weights import Weights

_ASSUMED = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}
_TABLES = {"embedding": "wte.weight", "positions": "wpe.weight"}
_FUSED = ("query", "key", "value")
_IN_BLOCK = {
    "self_norm": "ln_1",
    **{f"self_attention.{part}": f"attn.c_attn.{part}" for part in _FUSED},
    "self_attention.output": "attn.c_proj",
    "feed_forward_norm": "ln_2",
    "feed_forward.up": "mlp.c_fc",
    "feed_forward.down": "mlp.c_proj",
}


def read_shape(config: Mapping[str, Any]) -> GPT2Config:
    for key, assumed in _ASSUMED.items():
        require(
            config.get(key, assumed) == assumed,
            f"The model's {key} is {config.get(key)!r}, not {assumed!r}. Choose a GPT-2, such as "
            "openai-community/gpt2.",
        )
    try:
        block = BlockConfig(
            width=config["n_embd"],
            heads=config["n_head"],
            head_width=config["n_embd"] // config["n_head"],
            hidden_width=config.get("n_inner") or 4 * config["n_embd"],
            activation="gelu_tanh",
            norm_epsilon=config.get("layer_norm_epsilon", 1e-5),
            norm="layer",
            biased=True,
            scaled_scores=True,
        )
        return GPT2Config(config["vocab_size"], block, config["n_layer"], config["n_positions"])
    except KeyError as error:
        raise UserError(f"The model's config.json lacks {error}.") from error


def read_weights(shape: GPT2Config, tensors: Mapping[str, np.ndarray]) -> Weights:
    return hub_weights.read(graphdef(shape).shapes, _as_linear_maps(tensors), _hub_name)


def _as_linear_maps(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """GPT-2 stores its maps as [inputs, outputs], with those of `_FUSED` side by side."""
    apart = {}
    for key, tensor in tensors.items():
        module, _, leaf = key.removeprefix("transformer.").rpartition(".")
        if module.endswith(".c_attn"):
            for part, third in zip(_FUSED, np.array_split(tensor.T, 3), strict=True):
                apart[f"{module}.{part}.{leaf}"] = third
        else:
            apart[f"{module}.{leaf}"] = tensor.T if ".c_" in module else tensor
    return apart


def _hub_name(name: str) -> str:
    if name in _TABLES:
        return _TABLES[name]
    module, leaf = name.rsplit(".", 1)
    leaf = "bias" if leaf == "bias" else "weight"
    if module == "final_norm":
        return f"ln_f.{leaf}"
    _, index, part = module.split(".", 2)
    return f"h.{index}.{_IN_BLOCK[part]}.{leaf}"
