"""How a model is run: the precision of its matrix products, and how its rows are split.

Weights and their gradients, the residual stream, and all sums and norms are in float32. The
operands of a product are rounded, in the forward and in the backward pass. Training on an
accelerator also stores the activations between a block's products in that narrower type.
"""

import dataclasses
import functools
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Shaped

from d2t_jax.nn import target

ROWS_AXIS = "rows"


@dataclasses.dataclass(frozen=True)
class Compute:
    dtype: str = "float32"
    """The type of the operands of matrix products."""
    remat: bool = False
    """Recompute each block on the way back, instead of keeping its activations."""
    fused_attention: bool = False
    float32_attention: bool = False
    activations: str = "float32"
    """The type of what a block's layers read and write. A layer returns the type that it gets."""
    interleaved: bool = False
    """A stack orders its states by position, as `interleaving` explains."""

    @classmethod
    def for_training(cls, precision: str, remat: bool, fused_attention: bool) -> "Compute":
        compute, platform = cls(product_dtype(precision), remat, fused_attention), target.platform()
        if platform == "cpu":  # Its products are fast only if they give float32.
            return compute
        # cuDNN reads row by row, and a TPU's compiler chooses an order to suit its tiles.
        interleaved = platform == "gpu" and not fused_attention
        return dataclasses.replace(compute, activations=compute.dtype, interleaved=interleaved)

    @classmethod
    def for_search(cls, dtype: str) -> "Compute":
        # To read or write a part of a bfloat16 array, XLA on the CPU converts all of it.
        return cls(dtype, float32_attention=target.platform() == "cpu")

    @property
    def attention_dtype(self) -> str:
        """The type of the queries, keys and values, and so of a cache."""
        return "float32" if self.float32_attention else self.dtype


def by_rows(x: Shaped[Array, "rows *shape"]) -> Shaped[Array, "rows *shape"]:
    """On a mesh, keeps activations split by row, so that sharded weights travel and not they."""
    if ROWS_AXIS not in jax.sharding.get_abstract_mesh().auto_axes:
        return x
    return jax.lax.with_sharding_constraint(x, jax.P(ROWS_AXIS))


def row_shards() -> int:
    """The number of devices over which `by_rows` splits an array."""
    mesh = jax.sharding.get_abstract_mesh()
    return mesh.shape[ROWS_AXIS] if ROWS_AXIS in mesh.auto_axes else 1


def product_dtype(precision: str) -> str:
    """The type of float operands: `auto` and `int8` give bfloat16 where that is faster."""
    if precision in ("auto", "int8"):
        return "bfloat16" if _has_bfloat16_products(target.devices()[0]) else "float32"
    return precision


def _has_bfloat16_products(device: jax.Device) -> bool:
    if device.platform == "gpu":
        capability = str(getattr(device, "compute_capability", ""))
        return not capability[:1].isdigit() or float(capability) >= 8
    return device.platform != "cpu" or cpu_has("avx512_bf16")


def cpu_has(feature: str) -> bool:
    return feature in cpu_features()


@functools.cache
def cpu_features() -> frozenset[str]:
    """As Linux names them. Another system gives none."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    listed = (line for line in lines if line.startswith(("flags", "Features")))
    return frozenset(next(listed, "").partition(":")[2].split())


def matmul(
    left: Float[Array, "*batch rows inner"],
    right: Float[Array, "*batch inner columns"] | Float[Array, "*batch columns inner"],
    dtype: DTypeLike,
    transpose_right: bool = False,
    result: DTypeLike = "float32",
) -> Float[Array, "*batch rows columns"]:
    """`left @ right`, with operands rounded to `dtype`, summed in float32, stored as `result`."""
    types = _Types(dtype, left.dtype, right.dtype, result)
    return _matmul(left, right, types, transpose_right)


class _Types(NamedTuple):
    operands: DTypeLike
    left: DTypeLike
    right: DTypeLike
    result: DTypeLike


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _matmul(left: Array, right: Array, types: _Types, transpose_right: bool) -> Array:
    """Autodiff alone would run the two backward products in float32."""
    left, right = left.astype(types.operands), right.astype(types.operands)
    return _product(left, right, types.result, transpose_right)


def _product(left: Array, right: Array, result: DTypeLike, transpose_right: bool = False) -> Array:
    # Accelerators round float32 operands unless they are told not to.
    precision = "highest" if left.dtype == jnp.float32 else None
    spec = "...ri,...ci->...rc" if transpose_right else "...ri,...ic->...rc"
    return jnp.einsum(spec, left, right, precision=precision, preferred_element_type=result)


def _row_major(x: Array) -> Array:
    """The CPU's fast kernels take no transposed left operand and give no transposed result.

    Left to fold a transposition into a product, XLA falls back to a slower float32 kernel, or
    fails. A fixed layout makes it copy instead.
    """
    layout = Layout(tuple(range(x.ndim)))
    return jax.lax.platform_dependent(
        x, cpu=lambda x: with_layout_constraint(x, layout), default=lambda x: x
    )


def _training_product(
    left: Array, right: Array, result: DTypeLike, transpose_right: bool = False
) -> Array:
    """Fixed layouts also keep the CPU from fusing attention's products into float32 loops."""
    if left.ndim == 2:
        return _product(left, right, result, transpose_right)
    right = right.mT if transpose_right else right
    return _row_major(_product(_row_major(left), _row_major(right), result))


def _matmul_forward(
    left: Array, right: Array, types: _Types, transpose_right: bool
) -> tuple[Array, tuple[Array, Array]]:
    left, right = left.astype(types.operands), right.astype(types.operands)
    return _training_product(left, right, types.result, transpose_right), (left, right)


def _matmul_backward(
    types: _Types, transpose_right: bool, operands: tuple[Array, Array], cotangent: Array
) -> tuple[Array, Array]:
    left, right = operands
    cotangent = cotangent.astype(types.operands)
    first, second = (cotangent, left) if transpose_right else (left, cotangent)
    if first.shape[-1] > 8 * second.shape[-1]:  # As for a vocabulary: copy the narrow side.
        to_right = _row_major(_row_major(_product(_row_major(second.mT), first, types.right)).mT)
    else:
        to_right = _row_major(_training_product(_row_major(first.mT), second, types.right))
    return _training_product(cotangent, right, types.left, not transpose_right), to_right


_matmul.defvjp(_matmul_forward, _matmul_backward)
