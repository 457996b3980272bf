"""Packs examples that have one value of each column for each token."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import grain
import numpy as np
from jaxtyping import Int

from d2t_jax.inputs.batch_plan import Batching, BatchShape, Lengths, Plan, Planner
from d2t_jax.inputs.batches import Placement, Share, bounds_of, read_plan

Columns = dict[str, Any]
"""Arrays by name, with an entry for each token: of one example, or of packed rows."""
ByEpoch = Callable[[int], Sequence[Columns]]


class ColumnBatches:
    """Adds `segments` to a batch, and to the inserter's batch the places of its `masks`."""

    def __init__(self, examples: ByEpoch, batching: Batching, seed: int) -> None:
        self._examples = functools.lru_cache(1)(examples)
        self._batching, self._seed = batching, seed

    def epoch(self, epoch: int, share: Share) -> grain.MapDataset:
        # The first epoch sets the shapes, so that no later one compiles. Longer examples drop out.
        if not self._batching.shapes:
            shapes = Planner(_lengths(self._examples(0)), self._batching).shapes
            self._batching = dataclasses.replace(self._batching, shapes=shapes)
        _, source, target = self._batching.shapes[-1] if self._batching.shapes else (0, 0, 0)
        examples = [
            each
            for each in self._examples(epoch)
            if len(each["tokens"]) <= source and _scored(each) <= target
        ]
        lengths = _lengths(examples)
        columns = {
            name: np.concatenate([each[name] for each in examples], dtype=column.dtype)
            for name, column in (examples[0] if examples else {}).items()
        }
        plan = Planner(lengths, self._batching).plan(self._seed, epoch)
        return read_plan(plan, share, functools.partial(_fill, columns, bounds_of(lengths.sources)))


def _scored(example: Columns) -> int:
    return int(np.count_nonzero(example["wanted" if "wanted" in example else "tokens"]))


def _lengths(examples: Sequence[Columns]) -> Lengths:
    """The planner's target side counts the tokens that have a loss."""
    tokens = np.array([len(each["tokens"]) for each in examples], int)
    scored = np.fromiter(map(_scored, examples), int)
    return Lengths(tokens, scored, np.ones_like(tokens), np.zeros_like(tokens))


def _fill(columns: Columns, bounds: np.ndarray, plan: Plan) -> list[Columns]:
    placed = Placement.of_sources(plan, bounds)
    arrays = {name: placed.arrays(placed.take(x), x.dtype) for name, x in columns.items()}
    arrays["segments"] = placed.arrays(placed.per_token(placed.segments))
    if "wanted" in arrays:
        arrays["masks"] = list(map(_masks, arrays["wanted"], plan.shapes))
    return [dict(zip(arrays, batch, strict=True)) for batch in zip(*arrays.values(), strict=True)]


def _masks(wanted: Int[np.ndarray, "rows length"], shape: BatchShape) -> np.ndarray:
    """The places in each row that have a wanted token, followed by zeros."""
    rows, places = np.nonzero(wanted)
    masks = np.zeros((shape.rows, shape.target), np.int32)
    masks[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = places
    return masks
