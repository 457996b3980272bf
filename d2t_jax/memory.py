"""Main memory: how much there is, how CPU steps reuse it, and what to do when it runs out."""

import atexit
import contextlib
import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from d2t_jax.errors import UserError

TRAINING_CURE = (
    "Raise train.accumulation or set train.remat=true, and on several devices set "
    "train.parallelism=fsdp: the run then resumes with the same results. Or lower "
    "train.batch_size, in another --workdir."
)
DECODING_CURE = "Lower decode.batch_size (--batch_size in generate and evaluate), or the beam size."

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_ALIGNMENT_SLACK = 256
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")

_libc: ctypes.CDLL | None = None
_last_place = 0


@contextlib.contextmanager
def explain_out_of_memory(cure: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, ValueError) as error:
        said = str(error).lower()
        if (
            isinstance(error, MemoryError)
            or "resource_exhausted" in said
            or "out of memory" in said
        ):
            raise UserError(f"Out of memory. {cure}") from error
        raise


def keep_freed_memory() -> None:
    """Keeps the scratch space of CPU steps in the process. Call before any thread starts.

    XLA on the CPU allocates that space anew for each step. glibc would hand it back to the kernel
    each time, and page faults would take a quarter of the step. Other C libraries are left alone.
    """
    global _libc
    if platform.libc_ver()[0] == "glibc":
        _libc = ctypes.CDLL(None)
        _libc.malloc.restype = ctypes.c_void_p
        _libc.mallopt(_M_ARENA_MAX, 1)
        _libc.mallopt(_M_MMAP_MAX, 0)
        _libc.mallopt(_M_TRIM_THRESHOLD, -1)


def collect_garbage_seldom() -> None:
    """Call in a command that streams many records, whose small objects need no collector.

    By default Python keeps walking all of JAX's objects, for a quarter of the host's time.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # It would walk them several times more on its way out.


def release_freed_memory() -> None:
    """Call when large arrays were freed whose sizes will not come again."""
    if _libc is not None:
        _libc.malloc_trim(0)


def expect_scratch(size: int) -> None:
    """Call before a step that needs `size` bytes of scratch space.

    Now and then a small object settles in the last step's space, and the next lands elsewhere.
    The old space then goes back to the kernel, so that the process never holds two.
    """
    global _last_place
    if _libc is None:
        return
    place = _libc.malloc(ctypes.c_size_t(size + _ALIGNMENT_SLACK)) or 0
    _libc.free(ctypes.c_void_p(place))
    if abs(place - _last_place) > size // 8:
        release_freed_memory()
        _last_place = place


def device_stat(device: Any, name: str = "bytes_limit") -> int:
    """A figure of an accelerator's memory. It is 0 for a CPU, which keeps none."""
    return (device.memory_stats() or {}).get(name, 0)


def physical_memory() -> int:
    """The machine's, or the container's if that has less."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = _CGROUP_LIMIT.read_text().strip() if _CGROUP_LIMIT.exists() else "max"
    return machine if limit == "max" else min(machine, int(limit))
