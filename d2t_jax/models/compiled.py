"""Keeps compiled programs under a name, so that a later start need not trace the model again.

JAX's own cache finds a program by its lowered text, which takes longer to make than to load.
"""

import contextlib
import dataclasses
import io
import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import flax
import jax
import jaxlib
from jax.experimental import serialize_executable
from jax.experimental.compilation_cache import compilation_cache

from d2t_jax.data.cache import derived_folder
from d2t_jax.files import is_remote
from d2t_jax.nn.compute import cpu_features

Value = TypeVar("Value")
_FILE = "value.pickle"
_ENABLED = "jax_enable_compilation_cache"
_MOST_ENTRIES = 256
"""An entry of a small model has up to 2 MB."""
_logger = logging.getLogger(__name__)


def name_of(config: Any, *choices: object) -> str | None:
    """Names the model that `config` builds. A plugin's has no name, since its code may change."""
    kind = type(config)
    if not kind.__module__.startswith("d2t_jax."):
        return None
    return repr([kind, dataclasses.asdict(config), *choices])


def compiled_once(name: str | None, inputs: object, make: Callable[[], Value]) -> Value:
    """What `make` finds by tracing the model of this `name`: its compiled programs, or its sizes.

    `inputs` is a tree of all else that it depends on. Of an array, the shape and the type count.
    """
    if name is None or not (folder := _folder()):
        return make()
    made: list[Value] = []

    def save(entry: Path) -> None:
        with _jax_cache.paused():
            made.append(make())
        with _as_os_error():
            (entry / _FILE).write_bytes(_pickled(made[0]))

    key = [name, repr(jax.tree.map(_described, inputs)), _surroundings()]
    try:
        entry = derived_folder(folder, key, save, _MOST_ENTRIES)
        if not made:
            with _as_os_error():
                return pickle.loads((entry / _FILE).read_bytes())
    except OSError as error:
        _logger.debug("Cannot keep a program in %s: %s", folder, error)
    return made[0] if made else make()


class _JaxCache:
    """A program that XLA has loaded from JAX's cache loses its kernels when it is stored again.

    So that cache, which has one switch for all threads, is off while any compiles for this one.
    """

    def __init__(self) -> None:
        self._lock, self._pauses = threading.Lock(), 0

    def is_wanted(self) -> bool:
        with self._lock:
            return self._pauses > 0 or jax.config.values[_ENABLED]

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, pauses: int) -> None:
        with self._lock:
            self._pauses += pauses
            jax.config.update(_ENABLED, not self._pauses)
            compilation_cache.reset_cache()  # JAX reads the option only once.


_jax_cache = _JaxCache()


def _folder() -> Path | None:
    """Loading runs code, so programs are kept only where the user lets JAX keep its own."""
    cache = _jax_cache.is_wanted() and jax.config.values["jax_compilation_cache_dir"]
    # The key holds a processor's features as Linux lists them, and nothing of an accelerator.
    is_one_cpu = jax.default_backend() == "cpu" and jax.process_count() == 1 and cpu_features()
    return Path(cache, "named") if cache and is_one_cpu and not is_remote(cache) else None


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    """JAX cannot store every program. Like a full disk, that should cost only time."""
    try:
        yield
    except Exception as error:
        raise OSError(repr(error)) from error


def _described(leaf: Any) -> Any:
    if not isinstance(leaf, jax.Array):
        return leaf
    devices = list(leaf.sharding.devices_indices_map(leaf.shape))  # A sharding's repr has none.
    return leaf.shape, str(leaf.dtype), leaf.sharding, devices


def _surroundings() -> list[object]:
    """All that decides what a trace gives and what XLA makes of it, besides our own code."""
    return [
        [library.__version__ for library in (jax, jaxlib, flax)],
        {name: repr(value) for name, value in jax.config.values.items() if "cache" not in name},
        os.environ.get("XLA_FLAGS"),
        sorted(cpu_features()),
    ]


def _pickled(value: object) -> bytes:
    class Pickler(pickle.Pickler):
        def reducer_override(self, part: object) -> Any:
            if isinstance(part, jax.stages.Compiled):
                executable: Any = part.runtime_executable()
                devices = [device.id for device in executable.local_devices()]
                return _loaded, (serialize_executable.serialize(part), devices)
            return NotImplemented

    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _loaded(stored: tuple[bytes, Any, Any], ids: list[int]) -> jax.stages.Compiled:
    devices = {device.id: device for device in jax.devices()}
    own = [devices[number] for number in ids]
    return serialize_executable.deserialize_and_load(*stored, execution_devices=own)
