"""Llama 3, SmolLM2, Qwen2.5 and Qwen3, and their names on the hub."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from d2t_jax.errors import require
from d2t_jax.models import hub
from d2t_jax.models.decoder_only import DecoderOnlyConfig, Reach
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.positions import rotary_frequencies
from d2t_jax.nn.weights import Weights

ARCHITECTURES = {
    "llama": "LlamaForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
    "gemma3_text": "Gemma3ForCausalLM",
}
_ASSUMED = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "use_sliding_window": False,
    "partial_rotary_factor": 1,
    "quantization_config": None,
}
_SCALING = ("factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings")
_TABLES = {"embedding": "model.embed_tokens.weight", "untied_head": "lm_head.weight"}
_IN_BLOCK = {
    "self_norm": "input_layernorm",
    **{
        f"self_attention.{x}": f"self_attn.{x[0]}_proj" for x in ("query", "key", "value", "output")
    },
    **{f"self_attention.{x}_norm": f"self_attn.{x[0]}_norm" for x in ("query", "key")},
    "feed_forward_norm": "post_attention_layernorm",
    **{f"feed_forward.{x}": f"mlp.{x}_proj" for x in ("gate", "up", "down")},
}


@dataclasses.dataclass(frozen=True)
class LlamaConfig(DecoderOnlyConfig):
    rope_base: float = 10000.0
    rope_scaling: tuple[float, ...] = ()
    """The values of `_SCALING`, with which Llama 3.1 and later slow their long waves down."""

    names_in_block: ClassVar[Mapping[str, str]] = _IN_BLOCK

    @property
    def reaches(self) -> list[Reach]:
        rates = rotary_frequencies(self.rope_base, self.block.head_width)
        if self.rope_scaling:
            factor, low, high, context = self.rope_scaling
            kept = np.clip((context * rates / (2 * np.pi) - low) / (high - low), 0, 1)
            rates *= kept + (1 - kept) / factor
        return [Reach(tuple(rates))] * self.layers

    @classmethod
    def from_hub(
        cls, stored: Mapping[str, Any], tensors: Mapping[str, np.ndarray], tokens: int
    ) -> tuple[Self, Callable[[], Weights]]:
        config = cls.read_config(stored)
        embedding, head = _TABLES.values()
        if config.tied_head and head in tensors:  # transformers goes by the tensors too.
            is_same = np.array_equal(tensors[head], tensors.get(embedding, ()))
            config = dataclasses.replace(config, tied_head=is_same)
        require(
            tokens <= config.vocabulary,
            "The tokenizer has more tokens than the weights. Add the model's own.",
        )
        return config, lambda: hub.read_weights(config.graphdef().shapes, tensors, config.hub_name)

    def to_hub(self, weights: Weights) -> hub.HubModel:
        generation = {"eos_token_id": list(self.ends), "pad_token_id": self.ends[0]}
        tensors = hub.write_weights(weights, self.hub_name)
        return hub.HubModel(self.hub_config() | generation, tensors, generation)

    def hub_name(self, weight: str) -> str:
        if weight in _TABLES:
            return _TABLES[weight]
        module, leaf = weight.removeprefix("decoder.").rsplit(".", 1)
        if module == "final_norm":
            return "model.norm.weight"
        _, index, part = module.split(".", 2)
        layer = f"model.layers.{index}.{self.names_in_block[part]}"
        return f"{layer}.{'bias' if leaf == 'bias' else 'weight'}"

    @classmethod
    def read_config(cls, stored: Mapping[str, Any]) -> Self:
        kind, heads = stored["model_type"], stored["num_attention_heads"]
        # transformers 4 writes rope_theta beside rope_scaling, and 5 writes one rope_parameters.
        rope = {**stored, **(stored.get("rope_scaling") or stored.get("rope_parameters") or {})}
        rope.setdefault("original_max_position_embeddings", stored["max_position_embeddings"])
        rope_type = rope.get("rope_type") or rope.get("type") or "default"
        architecture = (stored.get("architectures") or [ARCHITECTURES[kind]])[0]
        unsupported = hub.deviations(rope, _ASSUMED)
        unsupported += [f"rope_type={rope_type!r}"] * (rope_type not in ("default", "llama3"))
        unsupported += [f"the architecture {architecture}"] * (architecture != ARCHITECTURES[kind])
        require(
            not unsupported,
            f"A {kind!r} model with {' and '.join(unsupported)} is not supported. Choose a Llama "
            "3, a SmolLM2, a Qwen2.5 or a Qwen3 as its makers published it, without quantisation.",
        )
        scaling = _SCALING if rope_type == "llama3" else ()
        require(all(key in rope for key in scaling), f"The model's rope_scaling needs {_SCALING}.")
        block = BlockConfig(
            width=stored["hidden_size"],
            heads=heads,
            head_width=stored.get("head_dim")
            or (128 if kind == "qwen3" else stored["hidden_size"] // heads),
            hidden_width=stored["intermediate_size"],
            activation="silu",
            gated=True,
            norm_epsilon=stored.get("rms_norm_eps", 1e-6),
            scaled_scores=True,
            key_heads=stored.get("num_key_value_heads") or heads,
            biased_inputs=kind == "qwen2",
            normed_heads=kind == "qwen3",
        )
        return cls(
            vocabulary=stored["vocab_size"],
            block=block,
            layers=stored["num_hidden_layers"],
            model_type=kind,
            tied_head=stored.get("tie_word_embeddings", False),
            context=stored["max_position_embeddings"],
            rope_base=float(rope.get("rope_theta") or 10000),
            rope_scaling=tuple(rope[key] for key in scaling),
        )

    def hub_config(self) -> dict[str, Any]:
        """Spells rotary positions as transformers 4 does, since both versions read that."""
        scaling = {"rope_type": "llama3", **dict(zip(_SCALING, self.rope_scaling, strict=False))}
        return {
            "architectures": [ARCHITECTURES[self.model_type]],
            "model_type": self.model_type,
            "vocab_size": self.vocabulary,
            "hidden_size": self.block.width,
            "intermediate_size": self.block.hidden_width,
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.block.heads,
            "num_key_value_heads": self.block.key_heads or self.block.heads,
            "head_dim": self.block.head_width,
            "hidden_act": "silu",
            "rms_norm_eps": self.block.norm_epsilon,
            "tie_word_embeddings": self.tied_head,
            "max_position_embeddings": self.context,
            "rope_theta": self.rope_base,
            "rope_scaling": scaling if self.rope_scaling else None,
            "bos_token_id": None,
        }
