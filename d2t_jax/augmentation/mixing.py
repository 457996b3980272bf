"""Batches the training texts together with their augmented copies."""

import dataclasses
import functools
import random
from collections.abc import Iterator, Sequence
from typing import Literal

import grain
from jaxtyping import Array, Key

from d2t_jax.augmentation.erasing import PieceEraser, erase_letters
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.strategies import AugmentedExample
from d2t_jax.data.cache import digest
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import content_digest
from d2t_jax.inputs.batch_plan import Batching
from d2t_jax.inputs.batches import Batch, Batches, Share
from d2t_jax.inputs.examples import Example, TextCodec
from d2t_jax.inputs.tokenized import ErasableWords, tokenize, tokenize_once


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
    ) -> None:
        self._codec, self._settings, self._seed = codec, settings, seed
        self._on_source = settings.erase_side == "source"
        self._tokenizer = codec.source_tokenizer if self._on_source else codec.tokenizer
        erases = any(copy.erasable for copy in copies)
        self._by_letters = erases and settings.erase_form == "letters"
        in_step = erases and not self._by_letters
        self._eraser = PieceEraser(self._tokenizer.pieces, settings) if in_step else None
        mix = functools.partial(mix_in, records, copies, codec, settings.erase_side)
        if self._by_letters:
            examples, erasable = mix()
            self._examples, self._erasable = list(examples), erasable.indices if erasable else {}
            self._first = self._with_letters(0, self._examples, codec.settings.max_tokens)
            corpus = tokenize(self._first, codec)
        else:
            content = [content_digest(records), digest(copies), in_step and settings.erase_side]
            corpus = tokenize_once(content, mix, codec)
        self._batches, self.corpus = Batches(corpus, batching, seed), corpus
        self._batching = dataclasses.replace(batching, shapes=self._batches.shapes)

    def epoch(self, epoch: int, share: Share) -> grain.MapDataset:
        if not self._by_letters or epoch == 0:
            return self._batches.epoch(epoch, share)
        # Other letters take other numbers of tokens. Keeping the shapes spares compiling again.
        widest = self._batches.shapes[-1]
        room = widest.source if self._on_source else widest.target
        limit = min(room, self._codec.settings.max_tokens)
        corpus = tokenize(self._with_letters(epoch, self._first, limit), self._codec)
        return Batches(corpus, self._batching, self._seed).epoch(epoch, share)

    def in_step(self, batch: Batch, keys: Key[Array, " rows"]) -> Batch:
        """Applies the part of augmentation that is compiled into the training step."""
        return self._eraser(batch, keys) if self._eraser else batch

    def _with_letters(self, epoch: int, fallback: Sequence[Example], limit: int) -> list[Example]:
        """A copy whose draw has over `limit` tokens stays as it is in `fallback`."""
        examples = list(fallback)
        draws = random.Random(f"{self._settings.seed} {self._seed} {epoch}")
        for (index, target), words in self._erasable.items():
            whole = self._examples[index]
            text = whole.source if self._on_source else whole.targets[target]
            text = erase_letters(text, words, self._settings.erase_rate, draws)
            if (length := self._tokenizer.count(text)) > limit:
                continue
            example = examples[index]
            if self._on_source:
                examples[index] = example._replace(source=text, source_length=length)
            else:
                examples[index] = example._replace(
                    targets=_with(example.targets, target, text),
                    target_lengths=_with(example.target_lengths, target, length),
                )
        return examples


def mix_in(
    records: Sequence[Record],
    copies: Sequence[AugmentedExample],
    codec: TextCodec,
    erase_side: Literal["source", "target"],
) -> tuple[Iterator[Example], ErasableWords | None]:
    """The examples of the records that have texts, with the copies among them."""
    if not copies:
        return (codec.example(record) for record in records if record.references), None
    records = list(records)
    texts = {index: list(x.references) for index, x in enumerate(records) if x.references}
    places = {index: place for place, index in enumerate(texts)}
    apart: list[Record] = []
    swapped: dict[tuple[Fact, ...], list[str]] = {}
    words = {}
    for copy in copies:
        if copy.erasable and erase_side == "source":
            words[len(texts) + len(apart), 0] = copy.erasable
            apart.append(copy.as_record(records))
            continue
        if copy.facts:
            swapped.setdefault(copy.as_record(records).facts, []).append(copy.text)
            continue
        if copy.erasable:
            words[places[copy.record], len(texts[copy.record])] = copy.erasable
        texts[copy.record].append(copy.text)
    mixed = [dataclasses.replace(records[i], references=tuple(some)) for i, some in texts.items()]
    mixed += [*apart, *(Record(facts, tuple(some)) for facts, some in swapped.items())]
    return map(codec.example, mixed), ErasableWords(erase_side, words) if words else None


def _with(items: tuple, index: int, item: object) -> tuple:
    return (*items[:index], item, *items[index + 1 :])
