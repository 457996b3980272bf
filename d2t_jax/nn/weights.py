"""A module's weights as a flat dictionary: the form that is trained, stored and exported."""

import functools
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

    @functools.cached_property
    def _abstract(self) -> tuple[Any, Weights]:
        """Building takes time, which a start that finds its programs compiled can save."""
        module = jax.eval_shape(lambda: self._build(nnx.Rngs(0)))
        return jax.tree.structure(module), _flatten(module)

    @property
    def shapes(self) -> Weights:
        return self._abstract[1]

    def bind(self, weights: Weights) -> Module:
        structure, names = self._abstract
        return jax.tree.unflatten(structure, [weights[name] for name in names])

    def random_weights(self, seed: int) -> Weights:
        return _flatten(self._build(nnx.Rngs(seed)))


def _flatten(module: nnx.Module) -> Weights:
    return {
        jax.tree_util.keystr(path[:-1], simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(module)
    }
