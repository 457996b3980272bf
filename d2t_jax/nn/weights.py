"""A module's weights as a flat dictionary: the form that is trained, stored and exported."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import jax
from flax import nnx

Weights = dict[str, Any]
"""Arrays by their path, such as `decoder.blocks.0.self_norm.scale`."""

Module = TypeVar("Module", bound=nnx.Module)


class GraphDef(Generic[Module]):
    """A module without its weights."""

    def __init__(self, build: Callable[[nnx.Rngs], Module]) -> None:
        self._build = build
        abstract = jax.eval_shape(lambda: build(nnx.Rngs(0)))
        self._structure = jax.tree.structure(abstract)
        self.shapes: Weights = _flatten(abstract)

    def bind(self, weights: Weights) -> Module:
        return jax.tree.unflatten(self._structure, [weights[name] for name in self.shapes])

    def random_weights(self, seed: int) -> Weights:
        return _flatten(self._build(nnx.Rngs(seed)))


def _flatten(module: nnx.Module) -> Weights:
    return {
        jax.tree_util.keystr(path[:-1], simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(module)
    }
