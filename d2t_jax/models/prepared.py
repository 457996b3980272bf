"""Keeps weights in the cache once they are rounded or merged, so that a later start maps them."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from d2t_jax.data.cache import derived_folder

_MOST_MODELS = 6
# `*` follows a link to a checkpoint, which `**` would not.
_MODEL_FILES = ("*.json", "*.safetensors", "*.bin", "checkpoints/*/**/*")


def prepared(
    folder: Path, how: object, prepare: Callable[[], Iterable[tuple[str, Any]]]
) -> dict[str, dict[str, np.ndarray]]:
    """For each weight that `prepare` makes of the model in `folder`, its arrays by their field.

    A plain array has the field "". `how` is a JSON value with all else that `prepare` depends on.
    """

    def save(entry: Path) -> None:
        entry.chmod(0o700)  # The model may be private, and the cache shared.
        for stem, array in _arrays(prepare()):
            np.save(entry / f"{stem}.npy", array)

    try:
        key = [os.getuid(), str(folder.resolve()), _stamps(folder), how]
        entry = derived_folder("weights", key, save, _MOST_MODELS)
        arrays = {path.stem: np.load(path, mmap_mode="r") for path in entry.glob("*.npy")}
    except OSError:  # Not even a temporary folder has room.
        arrays = dict(_arrays(prepare()))
    weights = collections.defaultdict[str, dict[str, np.ndarray]](dict)
    for stem, array in arrays.items():
        name, field, dtype = stem.rsplit("-", 2)
        weights[name][field] = np.asarray(array).view(jnp.dtype(dtype))
    return dict(weights)


def _arrays(weights: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, np.ndarray]]:
    for name, weight in weights:
        for path, array in jax.tree.leaves_with_path(weight):
            field = jax.tree_util.keystr(path[-1:], simple=True)
            # The file's name has the type, since NumPy's format knows no bfloat16.
            yield f"{name}-{field}-{array.dtype}", np.ascontiguousarray(array)


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    """Hashing the weights would take as long as preparing them. Any write moves a file's ctime."""
    files = (path for pattern in _MODEL_FILES for path in folder.glob(pattern) if path.is_file())
    return {str(path): (path.stat().st_size, path.stat().st_ctime_ns) for path in files}
