"""T5, versions 1.0 and 1.1 (Flan), and its names on the hub. mT5 is a T5 1.1."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.errors import require
from d2t_jax.inputs.tokenizer import EOS, PAD, SpecialIds
from d2t_jax.models import hub
from d2t_jax.models.encoder_decoder import EncoderDecoder, EncoderDecoderConfig, Stack, look_up
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.layers import normal, project
from d2t_jax.nn.positions import RelativeBias
from d2t_jax.nn.weights import Weights

_FEED_FORWARDS = {"relu": ("relu", False), "gated-gelu": ("gelu_tanh", True)}
_TABLES = {"embedding": "shared.weight", "untied_head": "lm_head.weight"}


@dataclasses.dataclass(frozen=True)
class T5Config(EncoderDecoderConfig):
    tied_head: bool = True
    scaled_output: bool = True
    position_buckets: int = 32
    max_distance: int = 128

    family = "t5"
    special_ids = SpecialIds(PAD, EOS)
    takes_shortlist = True

    def build(self, compute: Compute, rngs: nnx.Rngs) -> "T5":
        return T5(self, compute, rngs)

    @classmethod
    def from_hub(
        cls, stored: Mapping[str, Any], tensors: Mapping[str, np.ndarray], tokens: int
    ) -> tuple["T5Config", Callable[[], Weights]]:
        """The tables grow if the tokenizer's byte tokens need more rows."""
        config = read_config(stored, tensors)
        rows = config.vocabulary if tokens <= config.vocabulary else hub.table_rows(tokens)
        grown = dataclasses.replace(config, vocabulary=rows)
        return grown, lambda: _grow_tables(read_weights(config, tensors), rows)

    def to_hub(self, weights: Weights) -> hub.HubModel:
        tensors = hub.write_weights(weights, self.hub_name)
        return hub.HubModel(_write_config(self), tensors, {"decoder_start_token_id": PAD})

    def untied(self) -> "T5Config":
        return dataclasses.replace(self, tied_head=False)

    def hub_name(self, weight: str) -> str:
        return _hub_name(weight, self)


class T5(EncoderDecoder):
    config: T5Config

    def __init__(self, config: T5Config, compute: Compute, rngs: nnx.Rngs) -> None:
        def stack(layers: int, decoder: bool) -> Stack:
            sizes = (config.block.heads, config.position_buckets, config.max_distance)
            bias = RelativeBias(*sizes, decoder, rngs)
            return Stack(config.block, layers, decoder, compute, rngs, bias)

        table = (config.vocabulary, config.block.width)
        self.embedding = normal(rngs, table, 1.0)
        self.encoder = stack(config.encoder_layers, decoder=False)
        self.decoder = stack(config.decoder_layers, decoder=True)
        self.untied_head = None if config.tied_head else normal(rngs, table, table[1] ** -0.5)
        self.config, self.compute = config, compute

    def embed(
        self, tokens: Int[Array, "batch length"], positions: Int[Array, "batch #length"], side: str
    ) -> Float[Array, "batch length width"]:
        return look_up(self.embedding, tokens)

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        scale = self.config.block.width**-0.5 if self.config.scaled_output else 1.0
        head = self.embedding if self.untied_head is None else self.untied_head
        return project(states * scale, head, self.compute.dtype)


def read_config(stored: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> T5Config:
    is_mt5 = stored.get("model_type") == "mt5"
    feed_forward = stored.get("feed_forward_proj", "gated-gelu" if is_mt5 else "relu")
    require(feed_forward in _FEED_FORWARDS, f"T5 with a {feed_forward!r} layer is not supported.")
    tied = stored.get("tie_word_embeddings", True)
    scaled = stored.get("scale_decoder_outputs", tied and not is_mt5)
    if "lm_head.weight" in tensors:
        # transformers 5 saves every T5 as tied, and goes by the tensors when it loads one.
        tied = tied and np.array_equal(tensors["lm_head.weight"], tensors.get("shared.weight", ()))
    elif tensors:
        tied = True
    activation, gated = _FEED_FORWARDS[feed_forward]
    block = BlockConfig(
        width=stored["d_model"],
        heads=stored["num_heads"],
        head_width=stored["d_kv"],
        hidden_width=stored["d_ff"],
        activation=activation,
        gated=gated,
        norm_epsilon=stored.get("layer_norm_epsilon", 1e-6),
    )
    return T5Config(
        vocabulary=stored["vocab_size"],
        block=block,
        encoder_layers=stored["num_layers"],
        decoder_layers=stored.get("num_decoder_layers") or stored["num_layers"],
        tied_head=tied,
        scaled_output=scaled,
        position_buckets=stored.get("relative_attention_num_buckets", 32),
        max_distance=stored.get("relative_attention_max_distance", 128),
    )


def _write_config(config: T5Config) -> dict[str, Any]:
    return {
        "architectures": ["T5ForConditionalGeneration"],
        "model_type": "t5",
        "vocab_size": config.vocabulary,
        "d_model": config.block.width,
        "num_heads": config.block.heads,
        "d_kv": config.block.head_width,
        "d_ff": config.block.hidden_width,
        "feed_forward_proj": "gated-gelu" if config.block.gated else "relu",
        "layer_norm_epsilon": config.block.norm_epsilon,
        "num_layers": config.encoder_layers,
        "num_decoder_layers": config.decoder_layers,
        # transformers 4 scales exactly when this is true, and 5 reads the next key.
        "tie_word_embeddings": config.scaled_output,
        "scale_decoder_outputs": config.scaled_output,
        "relative_attention_num_buckets": config.position_buckets,
        "relative_attention_max_distance": config.max_distance,
        "is_encoder_decoder": True,
        "decoder_start_token_id": PAD,
        "pad_token_id": PAD,
        "eos_token_id": EOS,
    }


def read_weights(config: T5Config, tensors: Mapping[str, np.ndarray]) -> Weights:
    return hub.read_weights(config.graphdef().shapes, tensors, config.hub_name)


def _grow_tables(weights: Weights, rows: int) -> Weights:
    """Adds rows near the mean one. A new token then has an average logit, which never wins."""

    def grown(table: np.ndarray) -> np.ndarray:
        noise = np.random.default_rng(0).standard_normal((rows - len(table), table.shape[1]))
        added = table.mean(axis=0) + 0.1 * table.std(axis=0) * noise
        return np.concatenate([table, added.astype(np.float32)])

    return {name: grown(x) if name in _TABLES else x for name, x in weights.items()}


def _hub_name(name: str, config: T5Config) -> str:
    if name in _TABLES:
        return _TABLES[name]
    stack, part, *within = name.split(".")
    if part == "final_norm":
        return f"{stack}.final_layer_norm.weight"
    if part == "position_bias":
        return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    index, layer, linear = within[:3]
    last = 2 if stack == "decoder" else 1
    feed_forward = {"gate": "wi_0", "up": "wi_1" if config.block.gated else "wi", "down": "wo"}
    theirs = {
        "self_norm": "0.layer_norm",
        "self_attention": f"0.SelfAttention.{linear[0]}",
        "cross_norm": "1.layer_norm",
        "cross_attention": f"1.EncDecAttention.{linear[0]}",
        "feed_forward_norm": f"{last}.layer_norm",
        "feed_forward": f"{last}.DenseReluDense.{feed_forward.get(linear)}",
    }[layer]
    return f"{stack}.block.{index}.layer.{theirs}.weight"
