"""Low-rank adaptation (Hu et al. 2022), which wraps a model's linear layers from outside.

A layer at `path` gets the weights `path.lora_a` and `path.lora_b`, and then computes as if its
kernel were `kernel + scale * lora_a @ lora_b`. All other weights keep their paths.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from d2t_jax.nn.compute import by_rows, matmul
from d2t_jax.nn.layers import Linear
from d2t_jax.nn.weights import GraphDef, Module, Weights


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class LoraLinear:
    layer: Callable[[Array], Array]
    a: Float[Array, "inputs rank"]
    b: Float[Array, "rank outputs"]
    dtype: str = dataclasses.field(metadata={"static": True})

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        flat = by_rows(x.reshape(-1, x.shape[-1]))
        narrow = by_rows(matmul(flat, self.a, self.dtype, result=x.dtype))
        change = by_rows(matmul(narrow, self.b, self.dtype, result=x.dtype))
        return self.layer(x) + change.reshape(*x.shape[:-1], -1)


@dataclasses.dataclass(frozen=True)
class Lora:
    """The adapters of one model."""

    layers: dict[str, tuple[int, int]]
    """The inputs and outputs of each adapted layer, by its path."""
    rank: int
    alpha: float

    @property
    def scale(self) -> float:
        return self.alpha / self.rank

    @property
    def shapes(self) -> Weights:
        return {
            f"{path}.{name}": jax.ShapeDtypeStruct(shape, np.float32)
            for path, (inputs, outputs) in self.layers.items()
            for name, shape in (("lora_a", (inputs, self.rank)), ("lora_b", (self.rank, outputs)))
        }

    def initial_weights(self, seed: int) -> Weights:
        """`lora_b` is zero, so training starts from the base model. `lora_a` is drawn as PEFT's."""
        random = np.random.default_rng(seed)
        weights = {name: np.zeros(x.shape, x.dtype) for name, x in self.shapes.items()}
        for path, (inputs, _) in self.layers.items():
            weights[f"{path}.lora_a"][:] = random.uniform(-1, 1, (inputs, self.rank)) / inputs**0.5
        return weights

    def wrap(self, model: Module, weights: Weights, dtype: str) -> Module:
        """Returns a copy of `model` whose layers use the adapters in `weights`."""

        def wrapped(keys: Any, layer: Any) -> Any:
            if (path := _path(keys)) not in self.layers:
                return layer
            a, b = weights[f"{path}.lora_a"], weights[f"{path}.lora_b"]
            return LoraLinear(layer, a, self.scale * b, dtype)

        return jax.tree.map_with_path(wrapped, model, is_leaf=_is_linear)

    def merge(self, weights: Weights) -> Weights:
        """Adds the adapters to their kernels. Changes `weights`, so no kernel is held twice."""
        for path in self.layers:
            change = weights.pop(f"{path}.lora_a") @ (self.scale * weights.pop(f"{path}.lora_b"))
            weights[f"{path}.kernel"] = change + np.asarray(weights[f"{path}.kernel"], np.float32)
        return weights


def linear_layers(
    graphdef: GraphDef[Any], kind: Any = Linear | nnx.Linear
) -> dict[str, tuple[int, int]]:
    """The inputs and outputs of each linear layer of this kind, by its path."""
    found = jax.tree.leaves_with_path(graphdef.bind(graphdef.shapes), is_leaf=_is_linear)
    paths = [_path(keys) for keys, layer in found if isinstance(layer, kind)]
    shapes = {path: graphdef.shapes[f"{path}.kernel"].shape for path in paths}
    return {path: shape for path, shape in shapes.items() if len(shape) == 2}


def _is_linear(node: object) -> bool:
    return isinstance(node, Linear | nnx.Linear)


def _path(keys: Any) -> str:
    return jax.tree_util.keystr(keys, simple=True, separator=".")
