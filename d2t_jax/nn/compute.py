"""How a model is run: the precision of its matrix products, and how its rows are split.

Weights and activations stay in float32. Only the operands of a product are rounded, in the
forward and in the backward pass.
"""

import dataclasses
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Float, Shaped

ROWS_AXIS = "rows"


@dataclasses.dataclass(frozen=True)
class Compute:
    dtype: str = "float32"
    """The type of the operands of matrix products."""
    remat: bool = False
    """Recompute each block on the way back, instead of keeping its activations."""
    fused_attention: bool = False
    float32_attention: bool = False

    @classmethod
    def for_search(cls, dtype: str) -> "Compute":
        # To read or write a part of a bfloat16 array, XLA on the CPU converts all of it.
        return cls(dtype, float32_attention=jax.default_backend() == "cpu")

    @property
    def attention_dtype(self) -> str:
        """The type of the queries, keys and values, and so of a cache."""
        return "float32" if self.float32_attention else self.dtype


def by_rows(x: Shaped[Array, "rows *shape"]) -> Shaped[Array, "rows *shape"]:
    """On a mesh, keeps activations split by row, so that sharded weights travel and not they."""
    if ROWS_AXIS not in jax.sharding.get_abstract_mesh().auto_axes:
        return x
    return jax.lax.with_sharding_constraint(x, jax.P(ROWS_AXIS))


def product_dtype(precision: str) -> str:
    """The type of float operands: `auto` and `int8` give bfloat16 where that is faster."""
    if precision in ("auto", "int8"):
        return "bfloat16" if _has_bfloat16_products(jax.local_devices()[0]) else "float32"
    return precision


def _has_bfloat16_products(device: jax.Device) -> bool:
    if device.platform == "gpu":
        capability = str(getattr(device, "compute_capability", ""))
        return not capability[:1].isdigit() or float(capability) >= 8
    return device.platform != "cpu" or cpu_has("avx512_bf16")


@functools.cache
def cpu_has(feature: str) -> bool:
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and feature in cpuinfo.read_text()


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def matmul(
    left: Float[Array, "*batch rows inner"],
    right: Float[Array, "*batch inner columns"] | Float[Array, "*batch columns inner"],
    dtype: str,
    transpose_right: bool = False,
) -> Float[Array, "*batch rows columns"]:
    """`left @ right`. Autodiff alone would run the two backward products in float32."""
    return _product(left.astype(dtype), right.astype(dtype), transpose_right)


def _product(left: Array, right: Array, transpose_right: bool = False) -> Array:
    # Accelerators round float32 operands unless they are told not to.
    precision = "highest" if left.dtype == jnp.float32 else None
    spec = "...ri,...ci->...rc" if transpose_right else "...ri,...ic->...rc"
    return jnp.einsum(spec, left, right, precision=precision, preferred_element_type=jnp.float32)


def _row_major(x: Array) -> Array:
    """The CPU's fast kernels take no transposed left operand and give no transposed result.

    Left to fold a transposition into a product, XLA falls back to a slower float32 kernel, or
    fails. A fixed layout makes it copy instead.
    """
    layout = Layout(tuple(range(x.ndim)))
    return jax.lax.platform_dependent(
        x, cpu=lambda x: with_layout_constraint(x, layout), default=lambda x: x
    )


def _training_product(left: Array, right: Array, transpose_right: bool = False) -> Array:
    """Fixed layouts also keep the CPU from fusing attention's products into float32 loops."""
    if left.ndim == 2:
        return _product(left, right, transpose_right)
    right = right.mT if transpose_right else right
    return _row_major(_product(_row_major(left), _row_major(right)))


def _matmul_forward(
    left: Array, right: Array, dtype: str, transpose_right: bool
) -> tuple[Array, tuple[Array, Array]]:
    left, right = left.astype(dtype), right.astype(dtype)
    return _training_product(left, right, transpose_right), (left, right)


def _matmul_backward(
    dtype: str, transpose_right: bool, operands: tuple[Array, Array], cotangent: Array
) -> tuple[Array, Array]:
    left, right = operands
    cotangent = cotangent.astype(dtype)
    first, second = (cotangent, left) if transpose_right else (left, cotangent)
    if first.shape[-1] > 8 * second.shape[-1]:  # As for a vocabulary: copy the narrow side.
        to_right = _row_major(_row_major(_product(_row_major(second.mT), first)).mT)
    else:
        to_right = _row_major(_training_product(_row_major(first.mT), second))
    return _training_product(cotangent, right, not transpose_right), to_right


matmul.defvjp(_matmul_forward, _matmul_backward)
