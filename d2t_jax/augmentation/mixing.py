"""Batches the training texts together with their augmented copies."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import grain
import numpy as np
from jaxtyping import Array, Key

from d2t_jax.augmentation.erasing import PieceEraser, letter_pool
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.splicing import Pool, Side, Splicer
from d2t_jax.augmentation.strategies import AugmentedExample
from d2t_jax.data.cache import digest
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.transforms import TRANSFORMS, transformed
from d2t_jax.inputs.batch_plan import Batching
from d2t_jax.inputs.batches import Batch, Batches, Share
from d2t_jax.inputs.examples import Example, TextCodec, linearized_digest
from d2t_jax.inputs.tokenized import ErasableWords, TokenizedCorpus, tokenize, tokenize_once
from d2t_jax.inputs.tokenizer import Tokenizer


class MixedBatches:
    """A copy is one more reference of its input, or a new example if its input differs."""

    def __init__(
        self,
        records: Sequence[Record],
        copies: Sequence[AugmentedExample],
        codec: TextCodec,
        settings: AugmentSettings,
        batching: Batching,
        seed: int,
        transforms: Sequence[str] = (),
        others: TokenizedCorpus | None = None,
    ) -> None:
        """In every epoch, the records pass through the `transforms`. Copies and `others` do not."""
        self._records, self._transforms = records, transforms
        self._codec, self._batching, self._seed = codec, batching, seed
        if transforms:
            records = [dataclasses.replace(record, references=()) for record in records]
        erases = any(copy.erasable for copy in copies)
        by_pieces = erases and settings.erase_form == "pieces"
        on_source = settings.erase_side == "source"
        pieces = (
            (codec.source_tokenizer if on_source else codec.tokenizer).pieces if by_pieces else ()
        )
        self._eraser = PieceEraser(pieces, settings) if by_pieces else None
        mix = functools.cache(lambda: mix_in(records, copies, codec, settings.erase_side))
        self._splicers: list[Splicer] = []
        if (erases and not by_pieces) or any(copy.draws for copy in copies):
            examples = list(mix().examples)
            corpus = tokenize(examples, codec, mix().erasable if by_pieces else None)
            self._splicers = list(_splicers(mix()._replace(examples=examples), codec, settings))
            marks: dict[str, Any] = {f"{x.side}_pools": x.marks for x in self._splicers}
            corpus = corpus._replace(**marks)
        else:
            inputs = linearized_digest(records, codec.settings)
            content = [inputs, digest(copies), by_pieces and settings.erase_side]
            corpus = tokenize_once(content, lambda: (mix().examples, mix().erasable), codec)
        self._constant = corpus.followed_by(others) if others else corpus
        self.corpus = self._transformed(0) if transforms else self._constant
        """The tokens of the first epoch."""
        self._batches = Batches(self.corpus, batching, seed)

    def epoch(self, epoch: int, share: Share) -> grain.MapDataset:
        if not (self._transforms and epoch):
            return self._batches.epoch(epoch, share)
        corpus, shapes = self._transformed(epoch), self._batches.shapes
        # Another shape would have to be compiled, so the first epoch's stay if they hold all texts.
        longest = corpus.source_lengths.max(), corpus.target_lengths.max()
        fit = longest[0] <= shapes[-1].source and longest[1] <= shapes[-1].target
        batching = dataclasses.replace(self._batching, shapes=shapes if fit else ())
        return Batches(corpus, batching, self._seed).epoch(epoch, share)

    def _transformed(self, epoch: int) -> TokenizedCorpus:
        records = self._records
        seeds = np.random.SeedSequence([self._seed, epoch]).generate_state(len(self._transforms))
        for name, seed in zip(self._transforms, seeds.tolist(), strict=True):
            records = transformed(records, name, seed)
            TRANSFORMS[name].require(
                all(isinstance(x, Record) for x in records) and any(x.references for x in records),
                "give Records, of which some have references",
            )
        examples = [self._codec.example(record) for record in records if record.references]
        return self._constant.followed_by(tokenize(examples, self._codec))

    def in_step(self, batch: Batch, keys: Key[Array, " rows"]) -> Batch:
        """Applies the part of augmentation that is compiled into the training step."""
        batch = self._eraser(batch, keys) if self._eraser else batch
        for splicer in self._splicers:
            batch = splicer(batch, keys)
        return batch


class Mixed(NamedTuple):
    examples: Iterable[Example]
    erasable: ErasableWords | None
    pools: Mapping[tuple[int, int], dict[int, Pool]]
    """What the step may put in a copy that has draws: by example and target, and then by word."""


def _splicers(mixed: Mixed, codec: TextCodec, settings: AugmentSettings) -> Iterator[Splicer]:
    examples = dict(enumerate(mixed.examples))
    texts = {
        "source": {(at, 0): x.source for at, x in examples.items()},
        "target": {(at, n): y for at, x in examples.items() for n, y in enumerate(x.targets)},
    }
    pools = {"source": {}, "target": dict(mixed.pools)}
    if mixed.erasable and settings.erase_form == "letters":
        side, rate = mixed.erasable.side, settings.erase_rate
        for place, chosen in mixed.erasable.indices.items():
            words = texts[side][place].split(" ")
            pools[side][place] = {
                x: letter_pool(len(words[x]), rate, settings.seed) for x in chosen
            }
    sides: dict[Side, Tokenizer] = {"source": codec.source_tokenizer, "target": codec.tokenizer}
    for side, tokenizer in sides.items():
        if pools[side]:
            marked = [(text, pools[side].get(place, {})) for place, text in texts[side].items()]
            yield Splicer(side, marked, tokenizer, codec.settings.max_tokens, settings.seed)


def mix_in(
    records: Sequence[Record],
    copies: Sequence[AugmentedExample],
    codec: TextCodec,
    erase_side: Side,
) -> Mixed:
    """The examples of the records that have texts, with the copies among them."""
    if not copies:
        return Mixed((codec.example(x) for x in records if x.references), None, {})
    records = list(records)
    copied = {copy.record for copy in copies}
    texts = {at: list(x.references) for at, x in enumerate(records) if x.references or at in copied}
    places = {index: place for place, index in enumerate(texts)}
    apart: list[Record] = []
    swapped: dict[tuple[Fact, ...], list[str]] = {}
    words, pools = {}, {}
    for copy in copies:
        if copy.erasable and erase_side == "source":
            words[len(texts) + len(apart), 0] = copy.erasable
            apart.append(copy.as_record(records))
            continue
        if copy.facts:
            swapped.setdefault(copy.as_record(records).facts, []).append(copy.text)
            continue
        place = places[copy.record], len(texts[copy.record])
        if copy.erasable:
            words[place] = copy.erasable
        text = copy.text
        if copy.draws:
            text, pools[place] = _drawn(copy, records[copy.record], codec)
        texts[copy.record].append(text)
    mixed = [dataclasses.replace(records[i], references=tuple(some)) for i, some in texts.items()]
    mixed += [*apart, *(Record(facts, tuple(some)) for facts, some in swapped.items())]
    erasable = ErasableWords(erase_side, words) if words else None
    return Mixed(map(codec.example, mixed), erasable, pools)


def _drawn(copy: AugmentedExample, record: Record, codec: TextCodec) -> tuple[str, dict[int, Pool]]:
    """The text that holds a copy's place in the batches, and the pools of its words."""
    example = codec.example(dataclasses.replace(record, references=tuple(copy.draws)))
    if copy.strategy == "paraphrase":  # Any of them fits in the place of the longest.
        longest = copy.draws[int(np.argmax(example.target_lengths))]
        return longest, {0: Pool(example.targets, is_whole=True)}
    by_word = enumerate(zip(*(text.split(" ") for text in example.targets), strict=True))
    # A pool is tokenised as in the middle of a text, so the first word has none.
    return copy.text, {at: Pool(words) for at, words in by_word if at and len(set(words)) > 1}
