"""What all decoder-only language models share: a prompt, packed rows and cached decoding.

The model reads one sequence: the prompt that all inputs share, a source, and its text. The parts
stay in separate arrays, so the texts of one source share it in training, and in search all beams
share their source and all inputs share the prompt.
"""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.errors import require
from d2t_jax.inputs.batches import Batch
from d2t_jax.inputs.chat import ChatTokenizer
from d2t_jax.inputs.tokenizer import SpecialIds, Tokenizer
from d2t_jax.models.encoder_decoder import EncodedSource, Stack, View, look_up
from d2t_jax.models.registry import Lineage, ModelConfig, PackedInputs, TextModel
from d2t_jax.nn.attention import Bias, KeyValues, Memory, mask_bias
from d2t_jax.nn.block import Block, BlockConfig, Cache
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.layers import normal, project
from d2t_jax.nn.positions import Rotation, within_segments

T = TypeVar("T")

_PROMPT_STEP = 32
"""A prompt is padded to a multiple of this, so that a reworded one seldom needs a new program."""


class Reach(NamedTuple):
    """How a block tells positions apart, and how far back it sees."""

    frequencies: tuple[float, ...]
    window: int | None = None
    """A token sees so many positions, its own among them. None is all."""

    def bias(
        self,
        visible: Bool[Array, "#rows #queries keys"],
        queries: Int[Array, "#rows #queries"],
        keys: Int[Array, "#rows keys"],
    ) -> Bias:
        """`queries` and `keys` are positions in the whole sequence."""
        if self.window is not None:
            visible = visible & (queries[:, :, None] - keys[:, None] < self.window)
        return mask_bias(visible)

    def rotation(self, positions: Int[Array, "#rows #length"]) -> Rotation:
        return Rotation.at(positions, np.array(self.frequencies, np.float32))


@dataclasses.dataclass(frozen=True)
class DecoderOnlyConfig(ModelConfig):
    block: BlockConfig
    layers: int
    model_type: str = "llama"
    tied_head: bool = True
    context: int = 8192
    """The most tokens of a prompt, a source and its text together."""
    prompt: tuple[int, ...] = ()
    start: int = 0
    """The last token before a text."""
    ends: tuple[int, ...] = (1,)
    """The token that ends a text, and any others that count as it."""

    @property
    @abc.abstractmethod
    def reaches(self) -> Sequence[Reach]:
        """One for each block."""

    @property
    def embedding_scale(self) -> float:
        return 1.0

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

    def by_block(self, make: Callable[[Reach], T]) -> list[T]:
        """`make`'s result for each block, which is computed once for all blocks of one reach."""
        return list(map(functools.cache(make), self.reaches))

    def build(self, compute: Compute, rngs: nnx.Rngs) -> "DecoderOnly":
        return DecoderOnly(self, compute, rngs)

    @classmethod
    def read_tokenizer(cls, folder: Path) -> Tokenizer:
        return ChatTokenizer.from_pretrained(folder)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        fields = {name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()}
        fields = {**fields, "block": BlockConfig(**fields["block"])}
        return cls(**fields)

    def prompted_by(self, tokenizer: Tokenizer) -> Self:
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

    def untied(self) -> Self:
        return dataclasses.replace(self, tied_head=False)

    def matrix_sides(self) -> dict[str, str]:
        head = "embedding" if self.tied_head else "untied_head"
        return dict.fromkeys(super().matrix_sides(), "all_tokens") | {head: "target_tokens"}


class Prompt(NamedTuple):
    """Each block's keys and values of the prompt, in one row that all inputs attend to."""

    length: Int[Array, ""]
    key_values: list[KeyValues]

    def memories(
        self, config: DecoderOnlyConfig, queries: Int[Array, "rows queries"]
    ) -> list[Memory]:
        """What each block shows of the prompt to queries at these positions."""
        keys = jnp.arange(self.key_values[0].values.shape[2])[None]
        biases = config.by_block(
            lambda reach: reach.bias((keys < self.length)[None], queries, keys)
        )
        return list(map(Memory, self.key_values, biases))


class DecoderOnly(TextModel):
    config: DecoderOnlyConfig

    def __init__(self, config: DecoderOnlyConfig, compute: Compute, rngs: nnx.Rngs) -> None:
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
        views = self._views(visible, positions)
        return self.decoder(self.embed(tokens), visible, dropout, views=views)

    def embed(self, tokens: Int[Array, "*batch"]) -> Float[Array, "*batch width"]:
        return look_up(self.embedding, tokens) * self.config.embedding_scale

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        head = self.embedding if self.untied_head is None else self.untied_head
        return project(states, head, self.compute.dtype)

    def target_logits(self, batch: Batch, dropout: Dropout) -> Float[Array, "rows target vocab"]:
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
        return self.logits(states[:, -length:].astype(self.compute.activations))

    def read_prompt(self) -> Prompt:
        """Outside `jit`, this compiles one block and not all of them."""
        length = len(self.config.prompt)
        tokens = np.array([self.config.prompt + (0,) * (_PROMPT_STEP - length % _PROMPT_STEP)])
        seen = self.read(jnp.asarray(tokens), jnp.ones_like(tokens), None)
        return Prompt(jnp.int32(length), seen)

    def after(self, prompt: Prompt | None) -> "Prompted":
        return Prompted(self, prompt or self.read_prompt())

    def read(
        self,
        tokens: Int[Array, "rows length"],
        segments: Int[Array, "rows length"],
        prompt: Prompt | None,
    ) -> list[KeyValues]:
        """Returns each block's keys and values. The tokens follow the `prompt`, if any."""
        positions = (prompt.length if prompt else 0) + within_segments(segments)
        views = self._views(jnp.tril(segments[:, :, None] == segments[:, None]), positions)
        memories = prompt.memories(self.config, positions) if prompt else []
        x, seen = self.embed(tokens), []
        for index, block in enumerate(self.decoder.blocks):
            x, own = _run(block, x, views[index], None, memories[index : index + 1])
            seen.append(own)
        return jax.tree.map(lambda x: x.astype(self.compute.attention_dtype), seen)

    def _views(
        self, visible: Bool[Array, "#rows length length"], positions: Int[Array, "#rows length"]
    ) -> list[View]:
        return self.config.by_block(
            lambda reach: View(reach.bias(visible, positions, positions), reach.rotation(positions))
        )


class Prompted(TextModel):
    """A model that has read its prompt, and so is ready for search."""

    config: DecoderOnlyConfig

    def __init__(self, model: DecoderOnly, prompt: Prompt) -> None:
        self.model, self.prompt, self.config = model, nnx.data(prompt), model.config

    def prefill(
        self, tokens: Int[Array, "rows source"], mask: Bool[Array, "rows source"]
    ) -> EncodedSource:
        return EncodedSource(mask, self.model.read(tokens, mask.astype(int), self.prompt))

    def prefill_packed(self, inputs: PackedInputs) -> EncodedSource:
        packed = self.model.read(inputs.tokens, inputs.segments, self.prompt)
        return EncodedSource.unpack(packed, inputs)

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
        in_source = self.prompt.length + jnp.arange(source.mask.shape[1])[None]
        text_start = self.prompt.length + source.mask.sum(axis=1, keepdims=True)
        here, in_cache = text_start + positions[:, None], text_start + lineage.positions
        views = config.by_block(
            lambda reach: View(reach.bias(lineage.visible, here, in_cache), reach.rotation(here))
        )
        source_biases = config.by_block(
            lambda reach: reach.bias(source.mask[:, None], here, in_source)
        )
        prompts = self.prompt.memories(config, here)
        x = model.embed(jnp.where(positions[:, None] == 0, config.start, tokens))
        written = []
        for index, block in enumerate(model.decoder.blocks):
            earlier = [prompts[index], Memory(source.key_values[index], source_biases[index])]
            x, past = _run(block, x, views[index], Cache(cache[index], lineage.written), earlier)
            written.append(past)
        assert model.decoder.final_norm is not None
        return _one_end(model.logits(model.decoder.final_norm(x)), config.ends), written


@jax.jit  # Under jit, the block is traced once for all layers.
def _run(
    block: Block,
    x: Float[Array, "rows length width"],
    view: View,
    cache: Cache | None,
    earlier: Sequence[Memory],
) -> tuple[Float[Array, "rows length width"], KeyValues]:
    return block(x, view.bias, NO_DROPOUT, cache=cache, rotation=view.rotation, earlier=earlier)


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
