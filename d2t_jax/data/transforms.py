"""Runs a plugin's grain transform over a data set."""

import sys
from collections.abc import Sequence
from typing import Any

from d2t_jax.plugins import Plugin, Registry

TRANSFORMS: Registry[Plugin] = Registry("transform")


def transformed(items: Sequence[Any], name: str, seed: int) -> list[Any]:
    """What the transform makes of the items. Its random draws follow from `seed` alone.

    A transform is one of `grain.transforms`, its class, or a function from data set to data set.
    """
    import grain  # It is slow to import.

    plugin, dataset = TRANSFORMS[name], grain.MapDataset.source(items).seed(seed)
    transform = plugin() if isinstance(plugin.value, type) else plugin.value
    result = plugin.run(
        lambda: transform(dataset) if callable(transform) else dataset.apply(transform)
    )
    plugin.require(
        isinstance(result, grain.MapDataset | grain.IterDataset), "return a grain data set"
    )
    if isinstance(result, grain.MapDataset):
        plugin.require(len(result) < sys.maxsize, "not repeat without end")
        # Threads would only wait for each other, as the work is Python's.
        result = result.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    return plugin.run(lambda: list(result))
