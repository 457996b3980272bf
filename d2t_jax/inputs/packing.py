"""Packs sequences of different lengths into rows of one length."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

# Items move only within a block, so an epoch's order holds, and all blocks are packed at once.
_BLOCK = 256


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


class Layout:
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
