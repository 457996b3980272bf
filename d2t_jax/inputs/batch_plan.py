"""Plans an epoch: groups the references of each input, shuffles the groups and packs them.

A plan follows from the seed, the epoch and the lengths of the texts. It knows nothing of hosts and
devices, so a run resumes on any number of them with the same batches. Stored runs depend on it.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

_USUAL_QUANTILE = 0.99
_EXPECTED_FILL = 0.96
# Items move only within a block, so an epoch's order holds, and all blocks are packed at once.
_BLOCK = 256


class BatchShape(NamedTuple):
    rows: int
    source: int
    target: int


class Lengths(NamedTuple):
    """All that planning needs to know of a corpus. An example has one source and some targets."""

    sources: Int[np.ndarray, " examples"]
    targets: Int[np.ndarray, " texts"]
    target_counts: Int[np.ndarray, " examples"]
    fact_counts: Int[np.ndarray, " examples"]


@dataclasses.dataclass(frozen=True)
class Batching:
    batch_size: int
    pack: bool = True
    share_inputs: int = 1
    curriculum: bool = False
    one_shape: bool = False
    """Give all batches the same shape. That adds some padding and spares compiling a program."""
    shapes: tuple[BatchShape, ...] = ()
    """Shapes to keep, the last of which holds every text. By default they suit the examples."""


class Plan(NamedTuple):
    """The batches of one epoch.

    A group is one source and some of its targets, for all of which the source is encoded once.
    The groups are listed by batch, then by row, then from left to right.
    """

    shapes: list[BatchShape]
    """The shape of each batch."""
    batches: Int[np.ndarray, " groups"]
    rows: Int[np.ndarray, " groups"]
    examples: Int[np.ndarray, " groups"]
    first_texts: Int[np.ndarray, " groups"]
    """A group's targets are `texts[first_text : first_text + text_count]`."""
    text_counts: Int[np.ndarray, " groups"]
    texts: Int[np.ndarray, " texts"]


class Planner:
    """Batches have one of two static shapes, so that a few long texts do not pad all others."""

    def __init__(self, lengths: Lengths, batching: Batching) -> None:
        self._lengths, self._batching = lengths, batching
        self._share = batching.share_inputs if batching.pack else 1
        self.shapes = batching.shapes or (self._choose_shapes() if len(lengths.targets) else ())

    def plan(self, seed: int, epoch: int) -> Plan:
        lengths, curriculum = self._lengths, self._batching.curriculum
        if not len(lengths.targets):
            return Plan([], *np.zeros((6, 0), int))
        random = np.random.default_rng([seed, epoch])
        owners = np.repeat(np.arange(len(lengths.sources)), lengths.target_counts)
        texts = np.argsort(owners + random.random(len(owners)))
        first_texts = self._group_starts(lengths.targets[texts])
        examples = owners[first_texts]
        stages = lengths.fact_counts[examples] * curriculum
        written = np.add.reduceat(lengths.targets[texts], first_texts)
        sizes = np.stack([lengths.sources[examples], written], axis=1)
        order = random.permutation(len(examples))
        order = order[np.argsort(stages[order], kind="stable")]
        shapes, batches, rows = self._pack(sizes[order], stages[order])
        placed = np.lexsort((rows, batches))
        groups, counts = order[placed], np.diff(first_texts, append=len(texts))
        return Plan(
            shapes,
            batches[placed],
            rows[placed],
            examples[groups],
            first_texts[groups],
            counts[groups],
            texts,
        )

    def _pack(
        self, sizes: Int[np.ndarray, "groups 2"], stages: Int[np.ndarray, " groups"]
    ) -> tuple[list[BatchShape], Int[np.ndarray, " groups"], Int[np.ndarray, " groups"]]:
        """The shape of each batch, and the batch and the row of each group."""
        is_wide = (sizes[:, 0] > self.shapes[0].source) | (sizes[:, 1] > self.shapes[0].target)
        due, rows = np.zeros((2, len(sizes)), int)
        for kind, shape in enumerate(self.shapes):
            places = np.flatnonzero(is_wide == kind)
            openers = np.arange(len(places))
            if self._batching.pack:
                openers = pack_by_stage(sizes[places], stages[places], shape[1:])
            opened, row = np.unique(openers, return_inverse=True)
            rows[places] = row % shape.rows
            # A batch comes when its first row is opened. In a curriculum it waits for its last
            # row, so that no example comes too early.
            awaited = row - rows[places] + (shape.rows - 1) * self._batching.curriculum
            due[places] = places[opened[np.minimum(awaited, len(opened) - 1)]]
        dates, batches = np.unique(due, return_inverse=True)
        return [self.shapes[wide] for wide in is_wide[dates].tolist()], batches, rows

    def _group_starts(self, lengths: Int[np.ndarray, " texts"]) -> Int[np.ndarray, " groups"]:
        """A group ends with its input's references, at the cap, or where a row would overflow."""
        used = np.concatenate([[0], lengths.cumsum()])
        counts = self._lengths.target_counts
        ends = counts.cumsum()
        starts, found = ends - counts, []
        # Each round finds the next group of every example that has references left.
        while (left := starts < ends).any():
            starts, ends = starts[left], ends[left]
            found.append(starts)
            fitting = np.searchsorted(used, used[starts] + self.shapes[0].target, "right") - 1
            starts = np.clip(fitting, starts + 1, starts + self._share)
        return np.sort(np.concatenate(found))

    def _choose_shapes(self) -> tuple[BatchShape, ...]:
        texts, targets = self._batching.batch_size, self._lengths.targets
        sources = np.repeat(self._lengths.sources, -(-self._lengths.target_counts // self._share))
        longest = (sources.max(), targets.max())
        if not self._batching.pack:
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
        if worth_compiling and not self._batching.one_shape:
            return usual, wide
        return (shape_for(*longest),)


def _even_rows(rows: float) -> int:
    """At most `rows`, and divisible by the number of devices that such a batch can keep busy."""
    multiple = 64 if rows >= 128 else 8 if rows >= 8 else 1
    return max(1, int(rows) // multiple * multiple)


def _round_up(length: float) -> int:
    return 8 * math.ceil(length / 8)


def pack_by_stage(
    sizes: Int[np.ndarray, "items 2"], stages: Int[np.ndarray, " items"], capacity: tuple[int, int]
) -> Int[np.ndarray, " items"]:
    """As `pack`, for items in the order of their stages. No row holds two stages."""
    bounds = [0, *np.flatnonzero(np.diff(stages)) + 1, len(stages)]
    return np.concatenate([a + pack(sizes[a:b], capacity) for a, b in itertools.pairwise(bounds)])


def pack(sizes: Int[np.ndarray, "items 2"], capacity: tuple[int, int]) -> Int[np.ndarray, " items"]:
    """Returns for each item the item that opened its row.

    An item takes room on a row's source side and on its target side, and must fit an empty row.
    """
    blocks = -(-len(sizes) // _BLOCK)
    block = np.arange(blocks)
    waiting = np.full((2, blocks * _BLOCK), np.inf, np.float32)
    waiting[:, : len(sizes)] = sizes.T
    source, target = waiting.reshape(2, blocks, _BLOCK)
    full = np.array(capacity, np.float32)[:, None, None]
    room = np.zeros((2, blocks, 1), np.float32)
    opener = np.zeros(blocks, int)
    openers = np.zeros((blocks, _BLOCK), int)
    for _ in range(min(_BLOCK, len(sizes))):
        fits = (source <= room[0]) & (target <= room[1])
        closed = ~fits.any(axis=1)
        room = np.where(closed[:, None], full, room)
        fits[closed] = np.isfinite(source[closed])
        # The item that takes most of the side with most room keeps both sides filling evenly.
        weights = room / full**2
        with np.errstate(invalid="ignore"):  # A placed item is infinite, and a weight may be 0.
            chosen = np.where(fits, source * weights[0] + target * weights[1], -1).argmax(axis=1)
        placed = fits[block, chosen]
        opener = np.where(closed, block * _BLOCK + chosen, opener)
        at = (block[placed], chosen[placed])
        openers[at] = opener[placed]
        room[:, placed, 0] -= (source[at], target[at])
        source[at] = np.inf
    return openers.reshape(-1)[: len(sizes)]


class Packing:
    """Packs sequences into batches of one shape, for a model that has no target side.

    Each sequence must fit a row. A place is an index into all batches, flattened.
    """

    def __init__(self, lengths: Sequence[int], rows: int, row_length: int) -> None:
        openers = pack(np.stack([lengths, np.zeros(len(lengths))], axis=1), (row_length, 1))
        opened, row_of = np.unique(openers, return_inverse=True)
        self.shape = (-(-len(opened) // rows), rows, row_length)
        self.places: list[slice] = []
        """The places of each sequence."""
        ends = list(range(0, len(opened) * row_length, row_length))
        for row, length in zip(row_of.tolist(), lengths, strict=True):
            self.places.append(slice(ends[row], ends[row] + length))
            ends[row] += length
        self.segments = self.spread(range(1, len(lengths) + 1))

    def spread(self, values: Sequence[Any]) -> Int[np.ndarray, "batches rows length"]:
        """Each sequence's values in its places, and zeros in the others."""
        flat = np.zeros(np.prod(self.shape), np.int32)
        for places, value in zip(self.places, values, strict=True):
            flat[places] = value
        return flat.reshape(self.shape)
