"""Reads a plan into arrays, ahead of the step, with grain."""

import functools
import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import grain
import numpy as np
from jaxtyping import Int

from d2t_jax.inputs.batch_plan import Batching, PlannedBatch, Planner
from d2t_jax.inputs.examples import Example, TextCodec
from d2t_jax.inputs.tokenizer import Tokenizer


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
    """Numbers a row's `Marked` words, each by 1 + its first token's place. Elsewhere it is 0."""
    target_words: Int[Any, "rows target"] | None = None

    def counts(self) -> dict[str, int]:
        return {
            "examples": int(self.target_segments.max(axis=1).sum()),
            "source_tokens": int(np.count_nonzero(self.source_segments)),
            "target_tokens": int(np.count_nonzero(self.target_segments)),
            "positions": self.source.size + self.targets.size,
        }


class Marked(NamedTuple):
    """The words that the step may change."""

    side: Literal["source", "target"]
    words: Mapping[tuple[int, int], Sequence[int]]
    """Their indices, by example and target. A source counts as target 0."""


class Batches:
    def __init__(
        self,
        examples: Sequence[Example],
        codec: TextCodec,
        batching: Batching,
        seed: int,
        marked: Marked | None = None,
    ) -> None:
        self._examples, self._codec, self._seed, self._marked = examples, codec, seed, marked
        self._planner = Planner(examples, batching)
        self.shapes = self._planner.shapes

    def epoch(self, epoch: int, share: Share) -> grain.MapDataset:
        plan = self._planner.plan(self._seed, epoch)
        return grain.MapDataset.source(plan).map(functools.partial(self._fill, share=share))

    def _fill(self, planned: PlannedBatch, share: Share) -> Batch:
        mine = share.rows(planned.shape.rows)
        widths = [planned.shape.source] * 2 + [planned.shape.target] * 4
        batch = Batch(*(np.zeros((len(mine), width), np.int32) for width in widths))
        if self._marked and self._marked.side == "source":
            batch = batch._replace(source_words=np.zeros_like(batch.source))
        elif self._marked:
            batch = batch._replace(target_words=np.zeros_like(batch.targets))
        reader, writer = self._codec.source_tokenizer, self._codec.tokenizer
        marked = self._marked.words if self._marked else {}
        for row, groups in enumerate(planned.rows[mine.start : mine.stop]):
            source_at = target_at = target_segment = 0
            for source_segment, group in enumerate(groups, 1):
                example = self._examples[group.example]
                span = np.s_[row, source_at : (source_at := source_at + example.source_length)]
                batch.source[span] = reader.encode(example.source)
                batch.source_segments[span] = source_segment
                if batch.source_words is not None and (words := marked.get((group.example, 0))):
                    numbers = number_words(reader, example.source, words, span[1].start)
                    batch.source_words[span] = numbers
                for index in group.targets:
                    text = example.targets[index]
                    tokens = writer.encode(text)
                    span = np.s_[row, target_at : (target_at := target_at + len(tokens))]
                    batch.targets[span] = tokens
                    batch.inputs[span][1:] = tokens[:-1]
                    batch.target_segments[span] = target_segment = target_segment + 1
                    batch.target_sources[span] = source_segment
                    words = marked.get((group.example, index))
                    if batch.target_words is not None and words:
                        batch.target_words[span] = number_words(writer, text, words, span[1].start)
        return batch


def prefetch(batches: grain.MapDataset) -> grain.IterDataset:
    return batches.to_iter_dataset(grain.ReadOptions(num_threads=1, prefetch_buffer_size=4))


def number_words(
    tokenizer: Tokenizer, text: str, chosen: Iterable[int], offset: int = 0
) -> Int[np.ndarray, " tokens"]:
    """Gives a chosen word's tokens 1 + the place of its first, from `offset`, and all others 0."""
    numbers = np.zeros(tokenizer.count(text), np.int32)
    # From the end, since a first word may be spelled otherwise, and may follow a start token.
    widths = [_width(tokenizer, word) for word in reversed(text.split(" ")[1:])]
    ends = list(itertools.accumulate(widths, operator.sub, initial=len(numbers) - 1))
    bounds = [tokenizer.count("") - 1, *reversed(ends)]
    for word in chosen:
        numbers[bounds[word] : bounds[word + 1]] = offset + bounds[word] + 1
    return numbers


@functools.lru_cache(maxsize=2**16)
def _width(tokenizer: Tokenizer, word: str) -> int:
    """The tokens of a word that follows another. No piece spans two words."""
    return tokenizer.count(f"a {word}") - tokenizer.count("a")
