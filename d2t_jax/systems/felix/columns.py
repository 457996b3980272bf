"""Packs examples that have a value of each column for each token."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import grain
import numpy as np

from d2t_jax.inputs.batch_plan import Batching, PlannedBatch, Planner
from d2t_jax.inputs.batches import Share
from d2t_jax.inputs.examples import Example

Columns = dict[str, Any]
"""Arrays by name, with an entry for each token: of one example, or of packed rows."""
ByEpoch = Callable[[int], Sequence[Columns]]


class ColumnBatches:
    """Adds `segments`, and to the inserter's the places of its `masks`, which end in zeros."""

    def __init__(self, examples: ByEpoch, batching: Batching, seed: int) -> None:
        self._examples, self._batching, self._seed = (
            functools.lru_cache(1)(examples),
            batching,
            seed,
        )

    def epoch(self, epoch: int, share: Share) -> grain.MapDataset:
        # The first epoch sets the shapes, so that no later one compiles. Longer examples drop out.
        if not self._batching.shapes:
            shapes = Planner([*map(_sized, self._examples(0))], self._batching).shapes
            self._batching = dataclasses.replace(self._batching, shapes=shapes)
        _, source, target = self._batching.shapes[-1] if self._batching.shapes else (0, 0, 0)
        examples = [
            each
            for each in self._examples(epoch)
            if len(each["tokens"]) <= source and _scored(each) <= target
        ]
        plan = Planner([*map(_sized, examples)], self._batching).plan(self._seed, epoch)
        return grain.MapDataset.source(plan).map(functools.partial(_fill, examples, share))


def _scored(example: Columns) -> int:
    return int(np.count_nonzero(example["wanted" if "wanted" in example else "tokens"]))


def _sized(example: Columns) -> Example:
    """The planner's target side counts the tokens that have a loss."""
    return Example("", ("",), len(example["tokens"]), (_scored(example),), {})


def _fill(examples: Sequence[Columns], share: Share, planned: PlannedBatch) -> Columns:
    mine = share.rows(planned.shape.rows)
    shape = (len(mine), planned.shape.source)
    batch = {name: np.zeros(shape, x.dtype) for name, x in examples[0].items()}
    batch["segments"] = np.zeros(shape, np.int32)
    for row, groups in enumerate(planned.rows[mine.start : mine.stop]):
        at = 0
        for segment, group in enumerate(groups, 1):
            example = examples[group.example]
            span = np.s_[row, at : (at := at + len(example["tokens"]))]
            for name, column in (example | {"segments": segment}).items():
                batch[name][span] = column
    if "wanted" in batch:
        batch["masks"] = np.zeros((len(mine), planned.shape.target), np.int32)
        for masks, wanted in zip(batch["masks"], batch["wanted"], strict=True):
            masks[: np.count_nonzero(wanted)] = np.flatnonzero(wanted)
    return batch
