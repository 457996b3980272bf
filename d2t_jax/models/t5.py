"""T5, versions 1.0 and 1.1 (Flan)."""

import dataclasses
import functools

from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.models.encoder_decoder import EncoderDecoder, Stack, look_up
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.layers import normal, project
from d2t_jax.nn.positions import RelativeBias
from d2t_jax.nn.weights import GraphDef


@dataclasses.dataclass(frozen=True)
class T5Config:
    vocabulary: int
    block: BlockConfig
    encoder_layers: int
    decoder_layers: int
    tied_head: bool = True
    scaled_output: bool = True
    position_buckets: int = 32
    max_distance: int = 128


class T5(EncoderDecoder):
    def __init__(self, shape: T5Config, compute: Compute, rngs: nnx.Rngs) -> None:
        def stack(layers: int, decoder: bool) -> Stack:
            sizes = (shape.block.heads, shape.position_buckets, shape.max_distance)
            bias = RelativeBias(*sizes, decoder, rngs)
            return Stack(shape.block, layers, decoder, compute, rngs, bias)

        table = (shape.vocabulary, shape.block.width)
        self.embedding = normal(rngs, table, 1.0)
        self.encoder = stack(shape.encoder_layers, decoder=False)
        self.decoder = stack(shape.decoder_layers, decoder=True)
        self.untied_head = None if shape.tied_head else normal(rngs, table, table[1] ** -0.5)
        self.shape, self.compute = shape, compute

    def embed(
        self, tokens: Int[Array, "batch length"], positions: Int[Array, "batch #length"], side: str
    ) -> Float[Array, "batch length width"]:
        return look_up(self.embedding, tokens)

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        scale = self.shape.block.width**-0.5 if self.shape.scaled_output else 1.0
        head = self.embedding if self.untied_head is None else self.untied_head
        return project(states * scale, head, self.compute.dtype)


@functools.cache
def graphdef(shape: T5Config, compute: Compute | None = None) -> GraphDef[T5]:
    return GraphDef(functools.partial(T5, shape, compute or Compute()))
