"""The devices that programs are built for: this machine's, unless a caller names others."""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from typing import Any

import jax

GPU_OPTIONS: dict[str, Any] = {"xla_gpu_enable_triton_gemm": False}
"""Every program leaves its products to cuBLAS, so what runs is what `--compile_for` has examined.

Triton's products need tuning on a device, and fail on their untuned tiles.
"""

_named: contextvars.ContextVar[Sequence[jax.Device]] = contextvars.ContextVar("target", default=())


def devices() -> Sequence[jax.Device]:
    return _named.get() or jax.devices()


def platform() -> str:
    """`cpu`, `gpu` or `tpu`."""
    return named[0].platform if (named := _named.get()) else jax.default_backend()


@contextlib.contextmanager
def compiling_for(absent: Sequence[jax.Device]) -> Iterator[None]:
    """What is built inside suits these devices. It can be compiled, but not run."""
    token = _named.set(absent)
    try:
        yield
    finally:
        _named.reset(token)
