"""Keeps weights in the cache once they are rounded or merged, so that a later start maps them."""

import collections
import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from d2t_jax.data.cache import derived_folder

_MOST_MODELS = 6
_MODEL_FILES = ("*.json", "*.safetensors", "*.bin", "checkpoints/**/*")


def prepared(
    folder: Path, how: object, prepare: Callable[[], Iterable[tuple[str, Any]]]
) -> dict[str, dict[str, np.ndarray]]:
    """For each weight that `prepare` makes of the model in `folder`, its arrays by their field.

    A plain array has the field "". `how` is a JSON value with all else that `prepare` depends on.
    """
    key = [str(folder.resolve()), _stamps(folder), how]
    entry = derived_folder("weights", key, functools.partial(_save, prepare), _MOST_MODELS)
    weights = collections.defaultdict[str, dict[str, np.ndarray]](dict)
    for path in entry.glob("*.npy"):
        name, field, dtype = path.stem.rsplit("-", 2)
        weights[name][field] = np.asarray(np.load(path, mmap_mode="r")).view(jnp.dtype(dtype))
    return dict(weights)


def _save(prepare: Callable[[], Iterable[tuple[str, Any]]], entry: Path) -> None:
    for name, weight in prepare():
        for path, array in jax.tree.leaves_with_path(weight):
            field = jax.tree_util.keystr(path[-1:], simple=True)
            # The file's name has the type, since NumPy's format knows no bfloat16.
            np.save(entry / f"{name}-{field}-{array.dtype}.npy", np.ascontiguousarray(array))


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    """Hashing the weights would take as long as preparing them. Any write moves a file's ctime."""
    files = (path for pattern in _MODEL_FILES for path in folder.glob(pattern) if path.is_file())
    return {str(path): (path.stat().st_size, path.stat().st_ctime_ns) for path in files}
