"""What all sequence-to-sequence families share: two stacks, packed rows and cached decoding."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.inputs.batches import Batch
from d2t_jax.models.registry import Lineage, ModelConfig, PackedInputs, TextModel
from d2t_jax.nn.attention import Bias, KeyValues, Memory, mask_bias
from d2t_jax.nn.block import Block, BlockConfig, Cache
from d2t_jax.nn.compute import Compute, by_rows
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.interleaving import interleave, separate, stored
from d2t_jax.nn.positions import RelativeBias, Rotation, within_segments


@dataclasses.dataclass(frozen=True)
class EncoderDecoderConfig(ModelConfig):
    block: BlockConfig
    encoder_layers: int
    decoder_layers: int

    @abc.abstractmethod
    def build(self, compute: Compute, rngs: nnx.Rngs) -> "EncoderDecoder": ...

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "EncoderDecoderConfig":
        fields = {**fields, "block": BlockConfig(**fields["block"])}
        return cls(**fields)

    def encoder_weights(self) -> set[str]:
        """The encoder's own weights, and the embedding that it reads."""
        names = {name for name in self.graphdef().shapes if name.startswith("encoder")}
        return names if "encoder_embedding" in names else names | {"embedding"}

    def matrix_sides(self) -> dict[str, str]:
        on_source = ("encoder.", "cross_attention.key", "cross_attention.value")
        head = "untied_head" if "untied_head" in self.graphdef().shapes else "embedding"
        return {
            name: "source_tokens" if any(part in name for part in on_source) else "target_tokens"
            for name in [*super().matrix_sides(), head]
        }


class EncodedSource(NamedTuple):
    """Encoded inputs, as each decoder block attends to them."""

    mask: Bool[Array, "batch source"]
    key_values: list[KeyValues]

    @classmethod
    def unpack(cls, packed: list[KeyValues], inputs: PackedInputs) -> "EncodedSource":
        """Gives each input a row of its own."""
        rows, columns = inputs.places
        key_values = [
            KeyValues(
                keys[rows, :, :, columns].transpose(0, 2, 3, 1),
                values[rows, :, columns].swapaxes(1, 2),
            )
            for keys, values in packed
        ]
        return cls(inputs.mask, key_values)


class View(NamedTuple):
    """What one block's self-attention sees, in a model with rotary positions."""

    bias: Bias
    rotation: Rotation


class Stack(nnx.Module):
    def __init__(
        self,
        config: BlockConfig,
        layers: int,
        decoder: bool,
        compute: Compute,
        rngs: nnx.Rngs,
        position_bias: RelativeBias | None = None,
    ) -> None:
        self.position_bias = position_bias
        self.blocks = nnx.List(Block(config, decoder, compute, rngs) for _ in range(layers))
        self.final_norm = config.new_norm() if config.norm_first else None
        self.remat, self.interleaved = compute.remat, compute.interleaved
        self.activations = compute.activations

    def __call__(
        self,
        x: Float[Array, "batch length width"],
        visible: Bool[Array, "batch #length length"],
        dropout: Dropout,
        source: tuple[Float[Array, "batch source width"], Bias] | None = None,
        views: Sequence[View] = (),
    ) -> Float[Array, "batch length width"]:
        """With `views`, each block sees what its own says, and not all that is `visible`."""

        def bias() -> Bias:
            return mask if by_distance is None else by_distance + mask

        def layer(block: Block, x: Array, dropout: Dropout, view: View | None) -> Array:
            if view is not None:
                return block(x, view.bias, dropout, rotation=view.rotation)[0]
            memory = None
            if source is not None:
                # Rounded here, the source has its gradient summed over the blocks in float32.
                encoded = source[0].astype(self.activations)
                memory = Memory(block.cross_attention.key_values(encoded), source[1])
            return block(x, bias() if shared_bias is None else shared_bias, dropout, memory)[0]

        # Under jit, the block is traced once for all layers.
        run = jax.jit(jax.checkpoint(layer) if self.remat else layer)
        mask = mask_bias(visible)
        by_distance = None if self.position_bias is None else self.position_bias(x.shape[1])
        # A CPU is faster with one sum for all blocks. An accelerator would write it out, and its
        # gradient too, where each block can sum the position bias's gradient over the rows.
        shared_bias = bias() if self.activations == "float32" else None
        first, last, *within = dropout.split(2 + len(self.blocks))
        x = first(x)
        if self.interleaved:
            x = stored(interleave(x))
            source = source and (stored(interleave(source[0])), source[1])
        for index, block in enumerate(self.blocks):
            x = run(block, x, within[index], views[index] if views else None)
        x = separate(stored(x)) if self.interleaved else x
        return x if self.final_norm is None else last(self.final_norm(x))


class EncoderDecoder(TextModel):
    """Rows may be packed. Tokens of one segment see each other, and segment 0 is padding.

    A family gives the two stacks, `embed` and `logits`. A text's first decoder input is 0.
    """

    config: EncoderDecoderConfig
    encoder: Stack
    decoder: Stack
    compute: Compute

    def embed(
        self, tokens: Int[Array, "batch length"], positions: Int[Array, "batch #length"], side: str
    ) -> Float[Array, "batch length width"]:
        """`side` is "source" or "target"."""
        raise NotImplementedError

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        raise NotImplementedError

    def constrain(
        self, logits: Float[Array, "batch beams vocab"], positions: Int[Array, " batch"]
    ) -> Float[Array, "batch beams vocab"]:
        """Rules out what the family never generates at these positions."""
        return logits

    def encode(
        self,
        tokens: Int[Array, "batch source"],
        segments: Int[Array, "batch source"],
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "batch source width"]:
        x = self.embed(tokens, within_segments(segments), "source")
        return self.encoder(x, _same(segments, segments), dropout)

    def decode(
        self,
        tokens: Int[Array, "batch target"],
        segments: Int[Array, "batch target"],
        encoded: Float[Array, "batch source width"],
        source_segments: Int[Array, "batch source"],
        sources: Int[Array, "batch target"],
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "batch target width"]:
        """The states for `logits`. `sources` names each token's source segment: texts share one."""
        x = self.embed(tokens, within_segments(segments), "target")
        source = (encoded, mask_bias(_same(sources, source_segments)))
        return self.decoder(x, jnp.tril(_same(segments, segments)), dropout, source)

    def target_logits(self, batch: Batch, dropout: Dropout) -> Float[Array, "rows target vocab"]:
        in_encoder, in_decoder = dropout.split(2)
        encoded = self.encode(batch.source, batch.source_segments, in_encoder)
        states = self.decode(
            batch.inputs,
            batch.target_segments,
            encoded,
            batch.source_segments,
            batch.target_sources,
            in_decoder,
        )
        return self.logits(states.astype(self.compute.activations))

    def prefill(
        self, tokens: Int[Array, "batch source"], mask: Bool[Array, "batch source"]
    ) -> EncodedSource:
        return EncodedSource(mask, self._read(tokens, mask.astype(int)))

    def prefill_packed(self, inputs: PackedInputs) -> EncodedSource:
        return EncodedSource.unpack(self._read(inputs.tokens, inputs.segments), inputs)

    def _read(
        self, tokens: Int[Array, "batch source"], segments: Int[Array, "batch source"]
    ) -> list[KeyValues]:
        encoded = self.encode(tokens, segments)
        seen = [block.cross_attention.key_values(encoded) for block in self.decoder.blocks]
        return jax.tree.map(lambda x: x.astype(self.compute.attention_dtype), seen)

    def empty_cache(self, rows: int, entries: int) -> list[KeyValues]:
        block = self.config.block
        shape = (rows, block.heads, entries, block.head_width)
        return [KeyValues.empty(shape, self.compute.attention_dtype) for _ in self.decoder.blocks]

    def step(
        self,
        source: EncodedSource,
        cache: list[KeyValues],
        tokens: Int[Array, "batch beams"],
        positions: Int[Array, " batch"],
        lineage: Lineage,
    ) -> tuple[Float[Array, "batch beams vocab"], list[KeyValues]]:
        """An input's beams are the queries of one row, so they share its source and its cache."""
        decoder, bias = self.decoder, mask_bias(lineage.visible)
        if decoder.position_bias is not None:
            distances = positions[:, None] - lineage.positions
            bias = decoder.position_bias.behind(distances, bias.shape[-1])[:, :, None] + bias
        source_bias = mask_bias(source.mask[:, None])

        @jax.jit
        def layer(
            block: Block, x: Array, seen: KeyValues, past: KeyValues
        ) -> tuple[Array, KeyValues]:
            memory = Memory(seen, source_bias)
            return block(x, bias, NO_DROPOUT, memory, Cache(past, lineage.written))

        x, written = self.embed(tokens, positions[:, None], "target"), []
        for block, seen, past in zip(decoder.blocks, source.key_values, cache, strict=True):
            x, past = layer(block, x, seen, past)
            written.append(past)
        states = x if decoder.final_norm is None else decoder.final_norm(x)
        return self.constrain(self.logits(states), positions), written


def look_up(table: nnx.Param, tokens: Int[Array, "*batch"]) -> Float[Array, "*batch width"]:
    return by_rows(table[...][tokens].astype(jnp.float32))


def _same(
    queries: Int[Array, "batch queries"], keys: Int[Array, "batch keys"]
) -> Bool[Array, "batch queries keys"]:
    return queries[:, :, None] == keys[:, None, :]
