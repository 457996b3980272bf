"""The sequence-to-sequence families, by shape and by their name in run folders and on the hub."""

import functools
from types import ModuleType
from typing import Any

from flax import nnx

from d2t_jax.errors import UserError
from d2t_jax.models import bart_hub, t5, t5_hub, transformer
from d2t_jax.models.encoder_decoder import EncoderDecoder
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.weights import GraphDef

Shape = t5.T5Config | transformer.TransformerConfig

_HUB_FORMATS = {"t5": t5_hub, "bart": bart_hub}


def build(shape: Shape, compute: Compute, rngs: nnx.Rngs) -> EncoderDecoder:
    if isinstance(shape, t5.T5Config):
        return t5.T5(shape, compute, rngs)
    return transformer.Transformer(shape, compute, rngs)


def graphdef(shape: Shape, compute: Compute | None = None) -> GraphDef[Any]:
    return GraphDef(functools.partial(build, shape, compute or Compute()))


def family(shape: Shape) -> str:
    if isinstance(shape, t5.T5Config):
        return "t5"
    return "bart" if shape.learned_positions else "transformer"


def shape_from_json(family: str, fields: dict[str, Any]) -> Shape:
    kind = t5.T5Config if family == "t5" else transformer.TransformerConfig
    fields = {**fields, "block": BlockConfig(**fields["block"])}
    return kind(**fields)


def hub_format(family: object) -> ModuleType:
    """A module with `adapt`, `write_shape` and `write_weights`."""
    if family not in _HUB_FORMATS:
        raise UserError(
            f"The model is of type {family!r}. Choose a T5 or a BART, such as google-t5/t5-small."
        )
    return _HUB_FORMATS[str(family)]


def encoder_weights(shape: Shape) -> set[str]:
    """The encoder's own, and the embedding that it reads."""
    names = {name for name in graphdef(shape).shapes if name.startswith("encoder")}
    return names if "encoder_embedding" in names else names | {"embedding"}
