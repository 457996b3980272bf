"""The Transformer of Vaswani et al. (2017), and BART, which differs only in how it embeds.

Runs and exports number BART's padding token 0 and its end token 1, so the first rows of the
published vocabulary change places when it is read from the hub.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.errors import require
from d2t_jax.inputs.tokenizer import EOS, PAD, SpecialIds, renumbered
from d2t_jax.models import hub
from d2t_jax.models.encoder_decoder import EncoderDecoder, EncoderDecoderConfig, Stack, look_up
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.layers import normal, project
from d2t_jax.nn.positions import sinusoids
from d2t_jax.nn.weights import Weights

BART_POSITION_OFFSET = 2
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


@dataclasses.dataclass(frozen=True)
class TransformerConfig(EncoderDecoderConfig):
    source_vocabulary: int | None = None
    """The size of the source's vocabulary, or None if it shares the target's."""
    scaled_embedding: bool = True
    learned_positions: int | None = None
    """The number of positions that BART has learned, or None for sinusoids."""
    first_token: int | None = None
    """The token that every generated text must start with."""

    special_ids = SpecialIds(PAD, EOS)

    @property
    def family(self) -> str:
        return "bart" if self.learned_positions else "transformer"

    @property
    def max_tokens(self) -> int | None:
        return self.learned_positions

    def build(self, compute: Compute, rngs: nnx.Rngs) -> "Transformer":
        return Transformer(self, compute, rngs)

    @classmethod
    def from_hub(
        cls, stored: Mapping[str, Any], tensors: Mapping[str, np.ndarray], tokens: int
    ) -> tuple["TransformerConfig", Callable[[], Weights]]:
        order = renumbered(stored["vocab_size"], stored["pad_token_id"], stored["eos_token_id"])
        config = _read_config(stored, order)
        require(tokens <= len(order), "The model's tokenizer has more tokens than its config.json.")
        return config, functools.partial(_read_weights, config, tensors, order)

    def to_hub(self, weights: Weights) -> hub.HubModel:
        if not self.learned_positions:
            return super().to_hub(weights)
        tensors = hub.write_weights(weights, self.hub_name)
        tensors["final_logits_bias"] = tensors.pop("model.logits_bias")[None]
        generation = {"decoder_start_token_id": EOS, "forced_bos_token_id": self.first_token}
        return hub.HubModel(_write_config(self), tensors, generation)

    def hub_name(self, weight: str) -> str:
        return f"model.{_hub_name(weight)}"


def block_config(
    width: int, heads: int, hidden_width: int, activation: str = "relu", norm_first: bool = False
) -> BlockConfig:
    return BlockConfig(
        *(width, heads, width // heads, hidden_width, activation),
        norm="layer",
        norm_epsilon=1e-5,
        norm_first=norm_first,
        biased=True,
        scaled_scores=True,
    )


class LearnedPositions(nnx.Module):
    def __init__(self, length: int, block: BlockConfig, rngs: nnx.Rngs) -> None:
        self.table = normal(rngs, (BART_POSITION_OFFSET + length, block.width), 0.02)
        self.norm = block.new_norm()

    def __call__(
        self, x: Float[Array, "batch length width"], positions: Int[Array, "batch #length"]
    ) -> Float[Array, "batch length width"]:
        return self.norm(x + look_up(self.table, positions + BART_POSITION_OFFSET))


class Transformer(EncoderDecoder):
    config: TransformerConfig

    def __init__(self, config: TransformerConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        def embedding(rows: int | None) -> Any:
            return rows and normal(rngs, (rows, config.block.width), config.block.width**-0.5)

        def positions(length: int | None) -> Any:
            return length and LearnedPositions(length, config.block, rngs)

        self.embedding = embedding(config.vocabulary)
        self.encoder_embedding = embedding(config.source_vocabulary)
        self.encoder_positions = positions(config.learned_positions)
        self.decoder_positions = positions(config.learned_positions)
        self.encoder = Stack(config.block, config.encoder_layers, False, compute, rngs)
        self.decoder = Stack(config.block, config.decoder_layers, True, compute, rngs)
        self.logits_bias = nnx.Param(jnp.zeros(config.vocabulary))
        self.config, self.compute = config, compute

    def embed(
        self, tokens: Int[Array, "batch length"], positions: Int[Array, "batch #length"], side: str
    ) -> Float[Array, "batch length width"]:
        if side == "source":
            table, learned = self.encoder_embedding, self.encoder_positions
        else:  # BART's decoder starts from the end token.
            table, learned, tokens = None, self.decoder_positions, jnp.where(positions, tokens, EOS)
        width = self.config.block.width
        x = look_up(self.embedding if table is None else table, tokens)
        x *= width**0.5 if self.config.scaled_embedding else 1.0
        return x + sinusoids(positions, width) if learned is None else learned(x, positions)

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        logits = project(states, self.embedding, self.compute.dtype) + self.logits_bias[...]
        return logits.astype(states.dtype)

    def constrain(
        self, logits: Float[Array, "batch beams vocab"], positions: Int[Array, " batch"]
    ) -> Float[Array, "batch beams vocab"]:
        if self.config.first_token is None:
            return logits
        others = jnp.arange(self.config.vocabulary) != self.config.first_token
        return jnp.where((positions == 0)[:, None, None] & others, -1e10, logits)


def _write_config(config: TransformerConfig) -> dict[str, Any]:
    block = config.block
    sizes = {"attention_heads": block.heads, "ffn_dim": block.hidden_width}
    return {
        "architectures": ["BartForConditionalGeneration"],
        "model_type": "bart",
        "vocab_size": config.vocabulary,
        "d_model": block.width,
        "encoder_layers": config.encoder_layers,
        "decoder_layers": config.decoder_layers,
        **{f"{side}_{key}": x for side in ("encoder", "decoder") for key, x in sizes.items()},
        "activation_function": {y: x for x, y in _ACTIVATIONS.items()}[block.activation],
        "max_position_embeddings": config.learned_positions,
        "normalize_before": False,  # CTranslate2's converter needs this key.
        "scale_embedding": config.scaled_embedding,
        "is_encoder_decoder": True,
        "decoder_start_token_id": EOS,
        "pad_token_id": PAD,
        "eos_token_id": EOS,
        "bos_token_id": EOS + 1,
        "forced_eos_token_id": None,
    }


def _read_config(stored: Mapping[str, Any], order: list[int]) -> TransformerConfig:
    activation, first = stored.get("activation_function", "gelu"), stored.get("forced_bos_token_id")
    require(activation in _ACTIVATIONS, f"BART with a {activation!r} layer is not supported.")
    require(
        stored.get("tie_word_embeddings", True)
        and stored.get("decoder_start_token_id", order[EOS]) == order[EOS]
        and all(
            stored[f"encoder_{x}"] == stored[f"decoder_{x}"] for x in ("attention_heads", "ffn_dim")
        ),
        "This BART is not supported. It needs tied embeddings, a decoder that starts from the end "
        "token, and blocks of one size.",
    )
    sizes = (stored["d_model"], stored["encoder_attention_heads"], stored["encoder_ffn_dim"])
    return TransformerConfig(
        vocabulary=hub.table_rows(len(order)),
        block=block_config(*sizes, _ACTIVATIONS[activation]),
        encoder_layers=stored["encoder_layers"],
        decoder_layers=stored["decoder_layers"],
        scaled_embedding=stored.get("scale_embedding", False),
        learned_positions=stored["max_position_embeddings"],
        first_token=None if first is None else order.index(first),
    )


def _read_weights(
    config: TransformerConfig, tensors: Mapping[str, np.ndarray], order: list[int]
) -> Weights:
    prefix = "model." if any(key.startswith("model.") for key in tensors) else ""
    expected = dict(config.graphdef().shapes)
    del expected["logits_bias"]
    expected["embedding"] = expected["embedding"].update(shape=(len(order), config.block.width))
    # Of tensors that are tied, a file may keep any one.
    tied = [
        f"{prefix}{x}.weight" for x in ("shared", "encoder.embed_tokens", "decoder.embed_tokens")
    ]
    table = next((key for key in [*tied, "lm_head.weight"] if key in tensors), tied[0])
    weights = hub.read_weights(
        expected, tensors, lambda name: table if name == "embedding" else prefix + _hub_name(name)
    )
    bias = tensors.get("final_logits_bias", np.zeros(len(order), np.float32)).ravel()
    added = (0, config.vocabulary - len(order))
    return weights | {
        "embedding": np.pad(weights["embedding"][order], (added, (0, 0))),
        "logits_bias": np.pad(bias[order], added, constant_values=_NEVER),
    }


def _hub_name(name: str) -> str:
    return ".".join(_LAYERS.get(part, part) for part in name.split(".") if part != "feed_forward")
