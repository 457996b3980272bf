"""Fills the batches of a plan with tokens, and reads them ahead of the step with grain."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Int

from d2t_jax.inputs.batch_plan import Batching, Plan, Planner
from d2t_jax.inputs.tokenized import TokenizedCorpus

if TYPE_CHECKING:
    import grain

# Small batches are filled many at a time, since a NumPy call costs as much as 500 tokens do.
_POSITIONS_AT_ONCE = 2**17


class Share(NamedTuple):
    """The part of every global batch that one host reads."""

    host: int = 0
    hosts: int = 1
    multiple: int = 1
    """Each host's rows must be divisible by this. Empty rows make up the number."""

    def rows(self, planned: int) -> range:
        count = -(-planned // (self.hosts * self.multiple)) * self.multiple
        return range(self.host * count, (self.host + 1) * count)


class Batch(NamedTuple):
    """Packed rows, on the host or a device. A row's segments count from 1, and 0 is padding."""

    source: Int[Any, "rows source"]
    source_segments: Int[Any, "rows source"]
    inputs: Int[Any, "rows target"]
    """`targets`, shifted right within each segment."""
    targets: Int[Any, "rows target"]
    target_segments: Int[Any, "rows target"]
    target_sources: Int[Any, "rows target"]
    """The source segment that each target token describes."""
    source_words: Int[Any, "rows source"] | None = None
    """Each token of an erasable word has 1 + the column of the word's first token, others 0."""
    target_words: Int[Any, "rows target"] | None = None
    source_pools: Int[Any, "rows source"] | None = None
    """Marks the words that the step may replace, as a `Splicer` describes."""
    target_pools: Int[Any, "rows target"] | None = None
    number: Int[Any, " rows"] | None = None
    """The batch's place in the run, which a sampled softmax follows."""

    def counts(self) -> dict[str, int]:
        return {
            "examples": int(self.target_segments.max(axis=1).sum()),
            "source_tokens": int(np.count_nonzero(self.source_segments)),
            "target_tokens": int(np.count_nonzero(self.target_segments)),
            "positions": self.source.size + self.targets.size,
        }


class Batches:
    """The batches of a sequence-to-sequence corpus, for any epoch."""

    def __init__(self, corpus: TokenizedCorpus, batching: Batching, seed: int) -> None:
        self._corpus, self._seed = corpus, seed
        self._planner = Planner(corpus.lengths, batching)
        self.shapes = self._planner.shapes
        self._source_bounds = bounds_of(corpus.source_lengths)
        self._target_bounds = bounds_of(corpus.target_lengths)

    def epoch(self, epoch: int, share: Share) -> grain.MapDataset:
        return read_plan(self._planner.plan(self._seed, epoch), share, self._fill)

    def _fill(self, plan: Plan) -> list[Batch]:
        corpus = self._corpus
        source = Placement.of_sources(plan, self._source_bounds)
        group = np.repeat(np.arange(len(plan.examples)), plan.text_counts)
        target = Placement(
            self._target_bounds,
            plan.texts[_ranges(plan.first_texts, plan.text_counts)],
            plan.batches[group],
            plan.rows[group],
            [(shape.rows, shape.target) for shape in plan.shapes],
        )
        targets = target.take(corpus.targets)
        inputs = np.roll(targets, 1)
        inputs[target.firsts] = 0
        fields = {
            "source": source.arrays(source.take(corpus.sources)),
            "source_segments": source.arrays(source.per_token(source.segments)),
            "inputs": target.arrays(inputs),
            "targets": target.arrays(targets),
            "target_segments": target.arrays(target.per_token(target.segments)),
            "target_sources": target.arrays(target.per_token(source.segments[group])),
        }
        for name, side in (("source_words", source), ("target_words", target)):
            if (stored := getattr(corpus, name)) is not None:
                words = side.take(stored)
                fields[name] = side.arrays((words + side.per_token(side.columns)) * (words > 0))
        for name, side in (("source_pools", source), ("target_pools", target)):
            if (stored := getattr(corpus, name)) is not None:
                fields[name] = side.arrays(side.take(stored))
        batches = zip(*fields.values(), strict=True)
        return [Batch(**dict(zip(fields, arrays, strict=True))) for arrays in batches]


class Placement:
    """Says where the tokens of some sequences go in some batches. A row is filled from the left."""

    def __init__(
        self,
        bounds: Int[np.ndarray, " stored+1"],
        sequences: Int[np.ndarray, " sequences"],
        batches: Int[np.ndarray, " sequences"],
        rows: Int[np.ndarray, " sequences"],
        dimensions: Sequence[tuple[int, int]],
    ) -> None:
        """`sequences` are numbers of the stored ones, sorted by their batch and their row."""
        self._dimensions = dimensions
        self._lengths = bounds[sequences + 1] - bounds[sequences]
        heights, widths = np.array(dimensions).T
        self._batch_bounds = bounds_of(heights * widths)
        row_starts = self._batch_bounds[batches] + rows * widths[batches]
        openers = np.searchsorted(row_starts, row_starts)
        self.firsts = bounds_of(self._lengths)[:-1]
        """Where each sequence starts in the result of `take`."""
        self.columns = self.firsts - self.firsts[openers]
        """Where each sequence starts in its row."""
        self.segments = np.arange(len(sequences)) - openers + 1
        self._stored = _ranges(bounds[sequences], self._lengths)
        self._placed = _ranges(row_starts + self.columns, self._lengths)

    @classmethod
    def of_sources(cls, plan: Plan, bounds: Int[np.ndarray, " examples+1"]) -> Placement:
        dimensions = [(shape.rows, shape.source) for shape in plan.shapes]
        return cls(bounds, plan.examples, plan.batches, plan.rows, dimensions)

    def take(self, stored: np.ndarray) -> np.ndarray:
        """The entries of these sequences, from an array with one for every stored token."""
        return stored[self._stored]

    def per_token(self, values: np.ndarray) -> np.ndarray:
        """Repeats each sequence's value for its tokens."""
        return np.repeat(values, self._lengths)

    def arrays(self, values: np.ndarray, dtype: Any = np.int32) -> list[np.ndarray]:
        """An array for each batch, with each token's value in its place and zeros elsewhere."""
        flat = np.zeros(self._batch_bounds[-1], dtype)
        flat[self._placed] = values
        spans = itertools.pairwise(self._batch_bounds.tolist())
        return [flat[a:b].reshape(x) for (a, b), x in zip(spans, self._dimensions, strict=True)]


def read_plan(plan: Plan, share: Share, fill: Callable[[Plan], Sequence[Any]]) -> grain.MapDataset:
    """A host's batches. `fill` turns the plan of a few consecutive batches into those batches."""
    import grain  # It is slow to import, and generating needs only this module's types.

    largest = max((x.rows * (x.source + x.target) for x in set(plan.shapes)), default=1)
    at_once = max(1, _POSITIONS_AT_ONCE // largest)

    @functools.lru_cache(maxsize=1)
    def filled(part: int) -> Sequence[Any]:
        return fill(_part_of(plan, part * at_once, (part + 1) * at_once, share))

    positions = grain.MapDataset.range(len(plan.shapes))
    return positions.map(lambda position: filled(position // at_once)[position % at_once])


def prefetch(batches: grain.MapDataset) -> grain.IterDataset:
    import grain

    return batches.to_iter_dataset(grain.ReadOptions(num_threads=1, prefetch_buffer_size=4))


def bounds_of(lengths: Int[np.ndarray, " sequences"]) -> Int[np.ndarray, " sequences+1"]:
    """Where each sequence starts when they lie end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _part_of(plan: Plan, start: int, stop: int, share: Share) -> Plan:
    """The plan of one host's rows in the batches from `start` to `stop`."""
    shapes = plan.shapes[start:stop]
    heights = np.array([len(share.rows(shape.rows)) for shape in shapes])
    groups = np.arange(*np.searchsorted(plan.batches, (start, stop)))
    hosts, rows = np.divmod(plan.rows[groups], heights[plan.batches[groups] - start])
    groups, rows = groups[hosts == share.host], rows[hosts == share.host]
    return Plan(
        [x._replace(rows=height) for x, height in zip(shapes, heights.tolist(), strict=True)],
        plan.batches[groups] - start,
        rows,
        plan.examples[groups],
        plan.first_texts[groups],
        plan.text_counts[groups],
        plan.texts,
    )


def _ranges(starts: Int[np.ndarray, " n"], lengths: Int[np.ndarray, " n"]) -> np.ndarray:
    """The numbers of `range(start, start + length)` for each pair, end to end."""
    bounds = bounds_of(lengths)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)
