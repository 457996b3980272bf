"""An epoch as a plan of global batches: group references, order, pack.

A plan follows from the seed, the epoch and the lengths. It knows nothing of hosts and devices,
so a run resumes on any number of them with the same batches.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from d2t_jax.inputs.examples import Example
from d2t_jax.inputs.packing import pack_by_stage

_USUAL_QUANTILE = 0.99
_EXPECTED_FILL = 0.96


class BatchShape(NamedTuple):
    rows: int
    source: int
    target: int


class Group(NamedTuple):
    """One input and some of its references. It is encoded once for all of them."""

    example: int
    targets: Sequence[int]


class PlannedBatch(NamedTuple):
    shape: BatchShape
    rows: list[list[Group]]


@dataclasses.dataclass(frozen=True)
class Batching:
    batch_size: int
    pack: bool = True
    share_inputs: int = 1
    curriculum: bool = False
    shapes: tuple[BatchShape, ...] = ()
    """Shapes to keep, the last of which holds every text. By default they suit the examples."""


@dataclasses.dataclass(frozen=True)
class Plan:
    """The batches of one epoch. They are spelled out only when read."""

    batches: list[tuple[BatchShape, list[Int[np.ndarray, " groups"]]]]
    examples: Int[np.ndarray, " groups"]
    bounds: Int[np.ndarray, " groups+1"]
    targets: Int[np.ndarray, " texts"]

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, position: int) -> PlannedBatch:
        shape, rows = self.batches[position]
        return PlannedBatch(shape, [[self._group(index) for index in row] for row in rows])

    def _group(self, index: int) -> Group:
        start, end = self.bounds[index : index + 2]
        return Group(int(self.examples[index]), self.targets[start:end].tolist())


class Planner:
    """Batches have one of two static shapes, so that a few long texts do not pad all others."""

    def __init__(self, examples: Sequence[Example], batching: Batching) -> None:
        self._share = batching.share_inputs if batching.pack else 1
        self._pack, self._curriculum = batching.pack, batching.curriculum
        self._stages = np.array([x.facts if self._curriculum else 0 for x in examples], int)
        counts = np.array([len(example.target_lengths) for example in examples], int)
        lengths = itertools.chain.from_iterable(example.target_lengths for example in examples)
        self._target_lengths = np.fromiter(lengths, int)
        self._source_lengths = np.array([example.source_length for example in examples], int)
        self._owners = np.repeat(np.arange(len(examples)), counts)
        self._ranks = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        self.shapes = batching.shapes or (
            self._choose_shapes(counts, batching.batch_size) if counts.any() else ()
        )

    def plan(self, seed: int, epoch: int) -> Plan:
        if not self.shapes:
            return Plan([], self._owners, self._owners, self._ranks)
        random = np.random.default_rng([seed, epoch])
        texts = np.argsort(self._owners + random.random(len(self._owners)))
        bounds = self._group_bounds(self._target_lengths[texts])
        owners = self._owners[bounds[:-1]]
        targets = np.add.reduceat(self._target_lengths[texts], bounds[:-1])
        order = random.permutation(len(owners))
        order = order[np.argsort(self._stages[owners[order]], kind="stable")]
        stages = self._stages[owners[order]]
        sizes = np.stack([self._source_lengths[owners], targets], axis=1)[order]
        usual = (sizes <= self.shapes[0][1:]).all(axis=1)

        batches = {}
        for shape, places in zip(self.shapes, map(np.flatnonzero, (usual, ~usual)), strict=False):
            openers = np.arange(len(places))
            if self._pack:
                openers = pack_by_stage(sizes[places], stages[places], shape[1:])
            by_row = np.argsort(openers, kind="stable")
            firsts, starts = np.unique(openers[by_row], return_index=True)
            groups = order[places[by_row]]
            rows = [groups[a:b] for a, b in itertools.pairwise([*starts, len(groups)])]
            for at in range(0, len(rows), shape.rows):
                # In a curriculum a batch waits for its last row, so that none comes too early.
                due = firsts[at : at + shape.rows][-1 if self._curriculum else 0]
                batches[places[due]] = (shape, rows[at : at + shape.rows])
        return Plan([batches[at] for at in sorted(batches)], owners, bounds, self._ranks[texts])

    def _group_bounds(self, lengths: Int[np.ndarray, " texts"]) -> Int[np.ndarray, " groups+1"]:
        """A group ends with its input's references, at the cap, or where a row would overflow."""
        bounds, size, used = [], 0, 0
        room = self.shapes[0].target
        for index, (rank, length) in enumerate(
            zip(self._ranks.tolist(), lengths.tolist(), strict=True)
        ):
            if rank == 0 or size == self._share or used + length > room:
                bounds.append(index)
                size = used = 0
            size, used = size + 1, used + length
        return np.array([*bounds, len(lengths)])

    def _choose_shapes(
        self, counts: Int[np.ndarray, " examples"], texts: int
    ) -> tuple[BatchShape, ...]:
        sources = np.repeat(self._source_lengths, -(-counts // self._share))
        targets = self._target_lengths
        longest = (sources.max(), targets.max())
        if not self._pack:
            return (BatchShape(texts, *map(_round_up, longest)),)
        tokens = min(texts, len(targets)) * targets.mean() / _EXPECTED_FILL
        ratio = targets.sum() / sources.sum()

        def shape_for(source: float, target: float) -> BatchShape:
            # Short rows make attention cheap, but a row must hold a few inputs to pack well.
            rows = _even_rows(tokens / max(target, ratio * source, 2.5 * ratio * sources.mean()))
            row = tokens / rows
            return BatchShape(
                rows, _round_up(max(source, row / ratio)), _round_up(max(target, row))
            )

        usual = shape_for(*(np.quantile(x, _USUAL_QUANTILE) for x in (sources, targets)))
        wide = shape_for(max(longest[0], usual.source), max(longest[1], usual.target))
        if longest[0] <= usual.source and longest[1] <= usual.target:
            return (usual,)
        worth_compiling = wide.source + wide.target > 1.25 * (usual.source + usual.target)
        return (usual, wide) if worth_compiling else (shape_for(*longest),)


def _even_rows(rows: float) -> int:
    """At most `rows`, and divisible by the number of devices that such a batch can keep busy."""
    multiple = 64 if rows >= 128 else 8 if rows >= 8 else 1
    return max(1, int(rows) // multiple * multiple)


def _round_up(length: float) -> int:
    return 8 * math.ceil(length / 8)
