"""Matrices rounded to 8 bits, which an x86 CPU multiplies about twice as fast as floats."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir
from jaxtyping import Array, Float, Int8

from d2t_jax.nn import target
from d2t_jax.nn.compute import cpu_has

_TINY = 1e-20


def has_int8_products() -> bool:
    return target.platform() == "cpu" and cpu_has("avx2")


def _has_mixed_products() -> bool:
    return target.platform() == "cpu" and cpu_has("avx512_vnni")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Int8Matrix:
    """Each column has its own scale. A call rounds each row of its input in its own range."""

    values: Int8[Any, "inputs outputs"]
    scales: Float[Any, " outputs"]
    sums: Float[Any, " outputs"]
    """The sum of each rounded column, which is what a constant row gives."""
    input_scales: Float[Any, " inputs"] | None = None

    @classmethod
    def round(cls, matrix: Float[np.ndarray, "inputs outputs"]) -> "Int8Matrix":
        values = np.array(matrix, np.float32)
        scales = np.maximum(np.abs(values).max(axis=0) / 127, _TINY)
        np.rint(np.divide(values, scales, out=values), out=values)
        return cls(values.astype(np.int8, "C"), scales, values.sum(axis=0) * scales)

    @classmethod
    def round_evenly(cls, matrix: Float[np.ndarray, "inputs outputs"]) -> "Int8Matrix":
        """Moves the size of each row to its input, which is often large where the row is small."""
        sizes = np.maximum(np.sqrt(np.square(matrix, dtype=np.float32).mean(axis=1)), _TINY)
        return dataclasses.replace(cls.round(matrix / sizes[:, None]), input_scales=sizes)

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        rows = (x if self.input_scales is None else x * self.input_scales).reshape(-1, x.shape[-1])
        if len(rows) == 1:  # XLA would take four times as long for a vector.
            return self(jnp.stack([x, x]))[0]
        lowest, highest = _extremes(rows)
        step = jnp.maximum((highest - lowest) / 255, _TINY)
        levels = ((rows - lowest) * (1 / step) + 0.5).astype(jnp.int32)
        if _has_mixed_products():
            product = _mixed_product.bind(levels.astype(jnp.uint8), self.values)
        else:
            signed, lowest = (levels - 128).astype(jnp.int8), lowest + 128 * step
            product = jnp.dot(signed, self.values, preferred_element_type=jnp.int32)
        return (product * step * self.scales + lowest * self.sums).reshape(*x.shape[:-1], -1)


def _extremes(rows: Float[Array, "rows inputs"]) -> list[Float[Array, "rows 1"]]:
    """Both in one pass, which takes a CPU half as long as `min` and `max`."""

    def widen(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.minimum(a[0], b[0]), jnp.maximum(a[1], b[1])

    return [x[:, None] for x in jax.lax.reduce((rows, rows), (np.inf, -np.inf), widen, (1,))]


# XLA's VNNI kernel takes uint8 × int8, and `lax.dot` would widen such a pair to int32 first.
_mixed_product = core.Primitive("uint8_by_int8")
_mixed_product.def_impl(jax.jit(_mixed_product.bind))
_mixed_product.def_abstract_eval(
    lambda left, right: left.update(shape=(left.shape[0], right.shape[1]), dtype=np.dtype("int32"))
)


def _lower(context: mlir.LoweringRuleContext, left: ir.Value, right: ir.Value) -> list[ir.Value]:
    result = ir.RankedTensorType.get(context.avals_out[0].shape, ir.IntegerType.get_signless(32))
    dimensions = stablehlo.DotDimensionNumbers.get([], [], [1], [0])
    return [stablehlo.dot_general(result, left, right, dimensions)]


mlir.register_lowering(_mixed_product, _lower)
