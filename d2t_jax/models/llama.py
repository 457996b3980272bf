"""Decoder-only language models of Llama's kind: Llama 3, SmolLM2, Qwen2.5 and Qwen3.

The model reads one sequence: the prompt that all inputs share, a source, and its text. The parts
stay in separate arrays, so the texts of one source share it in training, and in search all beams
share their source and all inputs share the prompt.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.errors import require
from d2t_jax.inputs.batches import Batch
from d2t_jax.inputs.chat import ChatTokenizer
from d2t_jax.inputs.tokenizer import SpecialIds, Tokenizer
from d2t_jax.models import hub
from d2t_jax.models.encoder_decoder import EncodedSource, Stack, look_up
from d2t_jax.models.registry import Lineage, ModelConfig, PackedInputs, TextModel
from d2t_jax.nn.attention import Bias, KeyValues, Memory, mask_bias
from d2t_jax.nn.block import Block, BlockConfig, Cache
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.layers import normal, project
from d2t_jax.nn.loss import WeightedSum, token_loss
from d2t_jax.nn.positions import Rotation, within_segments
from d2t_jax.nn.weights import Weights

_ARCHITECTURES = {
    "llama": "LlamaForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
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
_PROMPT_STEP = 32
"""A prompt is padded to a multiple of this, so that a reworded one seldom needs a new program."""


@dataclasses.dataclass(frozen=True)
class LlamaConfig(ModelConfig):
    block: BlockConfig
    layers: int
    model_type: str = "llama"
    tied_head: bool = True
    context: int = 8192
    """The most tokens of a prompt, a source and its text together."""
    rope_base: float = 10000.0
    rope_scaling: tuple[float, ...] = ()
    """The values of `_SCALING`, with which Llama 3.1 and later slow their long waves down."""
    prompt: tuple[int, ...] = ()
    start: int = 0
    """The last token before a text."""
    ends: tuple[int, ...] = (1,)
    """The token that ends a text, and any others that count as it."""

    @property
    def family(self) -> str:
        return self.model_type

    @property
    def special_ids(self) -> SpecialIds:
        # A source may hold any token, so padding is none of them.
        return SpecialIds(pad=-1, eos=self.ends[0])

    @property
    def max_tokens(self) -> int:
        return (self.context - len(self.prompt)) // 2

    @property
    def frequencies(self) -> Float[np.ndarray, " half"]:
        rates = self.rope_base ** -np.linspace(0, 1, self.block.head_width // 2, endpoint=False)
        if self.rope_scaling:
            factor, low, high, context = self.rope_scaling
            kept = np.clip((context * rates / (2 * np.pi) - low) / (high - low), 0, 1)
            rates *= kept + (1 - kept) / factor
        return rates.astype(np.float32)

    def build(self, compute: Compute, rngs: nnx.Rngs) -> "Llama":
        return Llama(self, compute, rngs)

    @classmethod
    def from_hub(
        cls, stored: Mapping[str, Any], tensors: Mapping[str, np.ndarray], tokens: int
    ) -> tuple["LlamaConfig", Callable[[], Weights]]:
        config = read_config(stored)
        embedding, head = _TABLES.values()
        if config.tied_head and head in tensors:  # transformers goes by the tensors too.
            is_same = np.array_equal(tensors[head], tensors.get(embedding, ()))
            config = dataclasses.replace(config, tied_head=is_same)
        require(
            tokens <= config.vocabulary,
            "The tokenizer has more tokens than the weights. Add the model's own.",
        )
        return config, lambda: hub.read_weights(config.graphdef().shapes, tensors, config.hub_name)

    @classmethod
    def read_tokenizer(cls, folder: Path) -> Tokenizer:
        return ChatTokenizer.from_pretrained(folder)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "LlamaConfig":
        fields = {name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()}
        fields = {**fields, "block": BlockConfig(**fields["block"])}
        return cls(**fields)

    def prompted_by(self, tokenizer: Tokenizer) -> "LlamaConfig":
        assert isinstance(tokenizer, ChatTokenizer)
        prompt, ends = tuple(tokenizer.prompt), (tokenizer.eos_id, *tokenizer.chat.stops)
        require(
            len(prompt) <= self.context // 2,
            f"The instruction and the examples take {len(prompt):,} tokens, which is more than "
            f"half of the {self.context:,} that this model reads. Shorten them, or lower --shots.",
        )
        return dataclasses.replace(
            self, prompt=prompt, start=tokenizer.reply[-1], ends=tuple(dict.fromkeys(ends))
        )

    def to_hub(self, weights: Weights) -> hub.HubModel:
        generation = {"eos_token_id": list(self.ends), "pad_token_id": self.ends[0]}
        tensors = hub.write_weights(weights, self.hub_name)
        return hub.HubModel(_write_config(self) | generation, tensors, generation)

    def untied(self) -> "LlamaConfig":
        return dataclasses.replace(self, tied_head=False)

    def hub_name(self, weight: str) -> str:
        if weight in _TABLES:
            return _TABLES[weight]
        module, leaf = weight.removeprefix("decoder.").rsplit(".", 1)
        if module == "final_norm":
            return "model.norm.weight"
        _, index, part = module.split(".", 2)
        return f"model.layers.{index}.{_IN_BLOCK[part]}.{'bias' if leaf == 'bias' else 'weight'}"

    def matrix_sides(self) -> dict[str, str]:
        head = "embedding" if self.tied_head else "untied_head"
        return dict.fromkeys(super().matrix_sides(), "all_tokens") | {head: "target_tokens"}


class Prompt(NamedTuple):
    """Each block's keys and values of the prompt, in one row that all inputs attend to."""

    length: Int[Array, ""]
    key_values: list[KeyValues]


class Llama(TextModel):
    config: LlamaConfig

    def __init__(self, config: LlamaConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        table = (config.vocabulary, config.block.width)
        self.embedding = normal(rngs, table, table[1] ** -0.5)
        self.decoder = Stack(config.block, config.layers, False, compute, rngs)
        self.untied_head = None if config.tied_head else normal(rngs, table, table[1] ** -0.5)
        self.config, self.compute = config, compute

    def __call__(
        self,
        tokens: Int[Array, "rows length"],
        positions: Int[Array, "#rows length"],
        visible: Bool[Array, "#rows length length"],
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "rows length width"]:
        rotation = Rotation.at(positions, self.config.frequencies)
        return self.decoder(look_up(self.embedding, tokens), visible, dropout, rotation=rotation)

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        head = self.embedding if self.untied_head is None else self.untied_head
        return project(states, head, self.compute.dtype)

    def loss(self, batch: Batch, dropout: Dropout, smoothing: float) -> WeightedSum:
        """A row is the prompt, its sources, and then their texts. Only the texts get logits."""
        (rows, length), shared = batch.targets.shape, len(self.config.prompt)
        if self.compute.activations != "float32":
            # A GPU would pad every attention matrix to a multiple of 8, and cut it down again.
            padding = ((0, 0), (0, -shared % 8))
            batch = batch._replace(
                source=jnp.pad(batch.source, padding),
                source_segments=jnp.pad(batch.source_segments, padding),
            )

        def row(prompt: Any, sources: Array, texts: Array) -> Array:
            prompt = jnp.broadcast_to(jnp.asarray(prompt, jnp.int32), (rows, shared))
            return jnp.concatenate([prompt, sources, texts], axis=1)

        in_text = within_segments(batch.target_segments)
        inputs = jnp.where(in_text == 0, self.config.start, batch.inputs)
        source_lengths = (batch.target_sources[:, :, None] == batch.source_segments[:, None]).sum(2)
        positions = row(
            np.arange(shared),
            shared + within_segments(batch.source_segments),
            shared + source_lengths + in_text,
        )
        # A token sees earlier ones that belong to no source or its own, and to no text or its own.
        visible = jnp.tril(
            _none_or_own(row(-1, batch.source_segments, batch.target_sources))
            & _none_or_own(row(-1, jnp.full_like(batch.source, -1), batch.target_segments))
        )
        states = self(row(self.config.prompt, batch.source, inputs), positions, visible, dropout)
        logits = self.logits(states[:, -length:].astype(self.compute.activations))
        return token_loss(logits, batch.targets, batch.target_segments > 0, smoothing)

    def read_prompt(self) -> Prompt:
        """Outside `jit`, this compiles one block and not all of them."""
        length = len(self.config.prompt)
        tokens = np.array([self.config.prompt + (0,) * (_PROMPT_STEP - length % _PROMPT_STEP)])
        seen = self.read(jnp.asarray(tokens), jnp.ones_like(tokens), 0, lambda _: [])
        return Prompt(jnp.int32(length), seen)

    def after(self, prompt: Prompt | None) -> "PromptedLlama":
        return PromptedLlama(self, prompt or self.read_prompt())

    def read(
        self,
        tokens: Int[Array, "rows length"],
        segments: Int[Array, "rows length"],
        first_position: Int[Array, ""] | int,
        earlier: Callable[[int], list[Memory]],
    ) -> list[KeyValues]:
        """Returns each block's keys and values. `earlier` gives what a block sees before them."""
        rotation = Rotation.at(first_position + within_segments(segments), self.config.frequencies)
        bias = mask_bias(jnp.tril(segments[:, :, None] == segments[:, None]))
        x, seen = look_up(self.embedding, tokens), []
        for index, block in enumerate(self.decoder.blocks):
            x, own = _run(block, x, bias, None, rotation, earlier(index))
            seen.append(own)
        return jax.tree.map(lambda x: x.astype(self.compute.attention_dtype), seen)


class PromptedLlama(TextModel):
    """A model that has read its prompt, and so is ready for search."""

    config: LlamaConfig

    def __init__(self, model: Llama, prompt: Prompt) -> None:
        self.model, self.prompt, self.config = model, nnx.data(prompt), model.config

    def prefill(
        self, tokens: Int[Array, "rows source"], mask: Bool[Array, "rows source"]
    ) -> EncodedSource:
        return EncodedSource(mask, self._read(tokens, mask.astype(int)))

    def prefill_packed(self, inputs: PackedInputs) -> EncodedSource:
        return EncodedSource.unpack(self._read(inputs.tokens, inputs.segments), inputs)

    def empty_cache(self, rows: int, entries: int) -> list[KeyValues]:
        block = self.config.block
        shape = (rows, block.key_heads or block.heads, entries, block.head_width)
        dtype = self.model.compute.attention_dtype
        return [KeyValues.empty(shape, dtype) for _ in range(self.config.layers)]

    def step(
        self,
        source: EncodedSource,
        cache: list[KeyValues],
        tokens: Int[Array, "rows beams"],
        positions: Int[Array, " rows"],
        lineage: Lineage,
    ) -> tuple[Float[Array, "rows beams vocab"], list[KeyValues]]:
        model, config = self.model, self.config
        in_sequence = self.prompt.length + source.mask.sum(axis=1) + positions
        rotation = Rotation.at(in_sequence[:, None], config.frequencies)
        bias, source_bias = mask_bias(lineage.visible), mask_bias(source.mask[:, None])
        x = look_up(model.embedding, jnp.where(positions[:, None] == 0, config.start, tokens))
        written = []
        for index, block in enumerate(model.decoder.blocks):
            earlier = [self._prompt(index), Memory(source.key_values[index], source_bias)]
            x, past = _run(block, x, bias, Cache(cache[index], lineage.written), rotation, earlier)
            written.append(past)
        assert model.decoder.final_norm is not None
        return _one_end(model.logits(model.decoder.final_norm(x)), config.ends), written

    def _read(
        self, tokens: Int[Array, "rows source"], segments: Int[Array, "rows source"]
    ) -> list[KeyValues]:
        length = self.prompt.length
        return self.model.read(tokens, segments, length, lambda index: [self._prompt(index)])

    def _prompt(self, block: int) -> Memory:
        seen = self.prompt.key_values[block]
        is_real = jnp.arange(seen.values.shape[2]) < self.prompt.length
        return Memory(seen, mask_bias(is_real[None, None]))


@jax.jit  # Under jit, the block is traced once for all layers.
def _run(
    block: Block,
    x: Float[Array, "rows length width"],
    bias: Bias,
    cache: Cache | None,
    rotation: Rotation,
    earlier: Sequence[Memory],
) -> tuple[Float[Array, "rows length width"], KeyValues]:
    return block(x, bias, NO_DROPOUT, cache=cache, rotation=rotation, earlier=earlier)


def _none_or_own(owners: Int[Array, "rows length"]) -> Bool[Array, "rows length length"]:
    return (owners[:, None] < 0) | (owners[:, None] == owners[:, :, None])


def _one_end(
    logits: Float[Array, "*batch vocab"], ends: Sequence[int]
) -> Float[Array, "*batch vocab"]:
    """Search knows one end token, which therefore gets the probability of all of them."""
    if len(ends) == 1:
        return logits
    total = functools.reduce(jnp.logaddexp, (logits[..., end] for end in ends))
    # Once the total is known, the columns can be written in place. Else XLA copies all logits.
    logits, total = jax.lax.optimization_barrier((logits, total))
    for end in ends:
        column = total if end == ends[0] else jnp.full_like(total, -jnp.inf)
        logits = jax.lax.dynamic_update_index_in_dim(logits, column, end, axis=-1)
    return logits


def read_config(stored: Mapping[str, Any]) -> LlamaConfig:
    kind, heads = stored["model_type"], stored["num_attention_heads"]
    # transformers 4 writes rope_theta beside rope_scaling, and 5 writes one rope_parameters.
    rope = {**stored, **(stored.get("rope_scaling") or stored.get("rope_parameters") or {})}
    rope.setdefault("original_max_position_embeddings", stored["max_position_embeddings"])
    rope_type = rope.get("rope_type") or rope.get("type") or "default"
    architecture = (stored.get("architectures") or [_ARCHITECTURES[kind]])[0]
    unsupported = [
        f"{key}={rope[key]!r}" for key, x in _ASSUMED.items() if rope.get(key, x) not in (x, None)
    ]
    unsupported += [f"rope_type={rope_type!r}"] * (rope_type not in ("default", "llama3"))
    unsupported += [f"the architecture {architecture}"] * (architecture != _ARCHITECTURES[kind])
    require(
        not unsupported,
        f"A {kind!r} model with {' and '.join(unsupported)} is not supported. Choose a Llama 3, a "
        "SmolLM2, a Qwen2.5 or a Qwen3 as its makers published it, without quantisation.",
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
    return LlamaConfig(
        vocabulary=stored["vocab_size"],
        block=block,
        layers=stored["num_hidden_layers"],
        model_type=kind,
        tied_head=stored.get("tie_word_embeddings", False),
        context=stored["max_position_embeddings"],
        rope_base=float(rope.get("rope_theta") or 10000),
        rope_scaling=tuple(rope[key] for key in scaling),
    )


def _write_config(config: LlamaConfig) -> dict[str, Any]:
    """Spells rotary positions as transformers 4 does, since both versions read that."""
    scaling = {"rope_type": "llama3", **dict(zip(_SCALING, config.rope_scaling, strict=False))}
    return {
        "architectures": [_ARCHITECTURES[config.model_type]],
        "model_type": config.model_type,
        "vocab_size": config.vocabulary,
        "hidden_size": config.block.width,
        "intermediate_size": config.block.hidden_width,
        "num_hidden_layers": config.layers,
        "num_attention_heads": config.block.heads,
        "num_key_value_heads": config.block.key_heads or config.block.heads,
        "head_dim": config.block.head_width,
        "hidden_act": "silu",
        "rms_norm_eps": config.block.norm_epsilon,
        "tie_word_embeddings": config.tied_head,
        "max_position_embeddings": config.context,
        "rope_theta": config.rope_base,
        "rope_scaling": scaling if config.rope_scaling else None,
        "bos_token_id": None,
    }
