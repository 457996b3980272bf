"""Gemma 3 for text alone: a Llama with more norms, most of whose blocks see only a window."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from d2t_jax.errors import require
from d2t_jax.models import hub
from d2t_jax.models.decoder_only import Reach
from d2t_jax.models.llama import ARCHITECTURES, LlamaConfig
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.positions import rotary_frequencies
from d2t_jax.nn.weights import Weights

_LOCAL, _GLOBAL = "sliding_attention", "full_attention"
_ASSUMED = {
    "architectures": [ARCHITECTURES["gemma3_text"]],
    "hidden_activation": "gelu_pytorch_tanh",
    "attention_bias": False,
    "attn_logit_softcapping": None,
    "final_logit_softcapping": None,
    "use_bidirectional_attention": False,
    "quantization_config": None,
    "rope_type": "default",
}


@dataclasses.dataclass(frozen=True)
class GemmaConfig(LlamaConfig):
    model_type: str = "gemma3_text"
    layer_types: tuple[str, ...] = ()
    window: int = 512
    local_rope_base: float = 10000.0

    names_in_block: ClassVar[Mapping[str, str]] = {
        **LlamaConfig.names_in_block,
        "self_output_norm": "post_attention_layernorm",
        "feed_forward_norm": "pre_feedforward_layernorm",
        "feed_forward_output_norm": "post_feedforward_layernorm",
    }

    @property
    def reaches(self) -> list[Reach]:
        rates = rotary_frequencies(self.local_rope_base, self.block.head_width)
        by_type = {_LOCAL: Reach(tuple(rates), self.window), _GLOBAL: super().reaches[0]}
        return [by_type[kind] for kind in self.layer_types]

    @property
    def embedding_scale(self) -> float:
        return self.block.width**0.5

    @classmethod
    def from_hub(
        cls, stored: Mapping[str, Any], tensors: Mapping[str, np.ndarray], tokens: int
    ) -> tuple[Self, Callable[[], Weights]]:
        """The tokenizer ends with a token for images, which a model for text has no row for."""
        config, read = super().from_hub(stored, tensors, tokens - 1)
        return config, lambda: _with_scales_moved(read(), by=1)

    def to_hub(self, weights: Weights) -> hub.HubModel:
        return super().to_hub(_with_scales_moved(weights, by=-1))

    @classmethod
    def read_config(cls, stored: Mapping[str, Any]) -> Self:
        # transformers 4 writes each base under a key of its own, and 5 in rope_parameters.
        ropes = stored.get("rope_parameters") or {
            _LOCAL: {"rope_theta": stored.get("rope_local_base_freq", 1e4)},
            _GLOBAL: {"rope_theta": stored.get("rope_theta", 1e6)}
            | (stored.get("rope_scaling") or {}),
        }
        head_width, layers = stored["head_dim"], stored["num_hidden_layers"]
        assumed = _ASSUMED | {"query_pre_attn_scalar": head_width}
        unsupported = hub.deviations({**stored, **ropes[_GLOBAL]}, assumed)
        require(
            not unsupported,
            f"A Gemma 3 with {' and '.join(unsupported)} is not supported. Choose the 270M or the "
            "1B as its makers published it, without quantisation.",
        )
        period = stored.get("sliding_window_pattern", 6)
        periodic = [_LOCAL if (index + 1) % period else _GLOBAL for index in range(layers)]
        block = BlockConfig(
            width=stored["hidden_size"],
            heads=stored["num_attention_heads"],
            head_width=head_width,
            hidden_width=stored["intermediate_size"],
            activation="gelu_tanh",
            gated=True,
            norm_epsilon=stored.get("rms_norm_eps", 1e-6),
            scaled_scores=True,
            key_heads=stored["num_key_value_heads"],
            normed_heads=True,
            normed_outputs=True,
        )
        return cls(
            vocabulary=stored["vocab_size"],
            block=block,
            layers=layers,
            tied_head=stored.get("tie_word_embeddings", True),
            context=stored["max_position_embeddings"],
            rope_base=float(ropes[_GLOBAL]["rope_theta"]),
            layer_types=tuple(stored.get("layer_types") or periodic),
            window=stored["sliding_window"],
            local_rope_base=float(ropes[_LOCAL]["rope_theta"]),
        )

    def hub_config(self) -> dict[str, Any]:
        shared = {key: x for key, x in super().hub_config().items() if key != "hidden_act"}
        return shared | {
            "hidden_activation": _ASSUMED["hidden_activation"],
            "query_pre_attn_scalar": self.block.head_width,
            "layer_types": list(self.layer_types),
            "sliding_window": self.window,
            "rope_local_base_freq": self.local_rope_base,
        }


def _with_scales_moved(weights: Weights, by: int) -> Weights:
    """The hub stores what a norm's scale has above 1."""
    return {name: x + by if name.endswith(".scale") else x for name, x in weights.items()}
