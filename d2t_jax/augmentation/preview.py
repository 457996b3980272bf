"""Writes augmented copies out as texts, for people to read or for another trainer."""

import dataclasses
import difflib
import random
from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np

from d2t_jax.augmentation.erasing import PieceEraser, erase_letters
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.strategies import AugmentedExample
from d2t_jax.data.records import Record
from d2t_jax.inputs.examples import TextCodec, source_text
from d2t_jax.inputs.settings import TextSettings
from d2t_jax.inputs.stand_ins import restore
from d2t_jax.inputs.tokenized import number_words

_ROWS, _COLUMNS = 64, 64  # Shapes are rounded up to these, so that few are compiled.
_RED, _GREEN, _PLAIN = "\x1b[31m", "\x1b[32m", "\x1b[0m"

Spelled = Sequence[tuple[AugmentedExample, Record]]


class HostAugmenter:
    """Turns copies into records. It erases words once, as the training step does in every epoch."""

    def __init__(self, codec: TextCodec, settings: AugmentSettings, seed: int) -> None:
        self._codec, self._settings = codec, settings
        self._on_source = settings.erase_side == "source"
        self._tokenizer = codec.source_tokenizer if self._on_source else codec.tokenizer
        self._draws = random.Random(f"{settings.seed} {seed}")
        if "erase" in settings.strategies and settings.erase_form == "pieces":
            self._erase_pieces = jax.jit(PieceEraser(self._tokenizer.pieces, settings).erase)

    def records(
        self, records: Sequence[Record], copies: Sequence[AugmentedExample]
    ) -> Iterator[Record]:
        """A record with one reference for each copy. An erased input makes it a text pair."""
        for start in range(0, len(copies), _ROWS):
            some = copies[start : start + _ROWS]
            spelled = [copy.as_record(records) for copy in some]
            examples = {
                i: self._codec.example(spelled[i]) for i, x in enumerate(some) if x.erasable
            }
            texts = [x.source if self._on_source else x.targets[0] for x in examples.values()]
            erased = self._erase(texts, [some[i].erasable for i in examples])
            for (index, example), text in zip(examples.items(), erased, strict=True):
                spelled[index] = self._with_text(spelled[index], restore(text, example.originals))
            yield from spelled

    def _with_text(self, record: Record, text: str) -> Record:
        if not self._on_source:
            return dataclasses.replace(record, references=(text,))
        return dataclasses.replace(
            record, facts=(), source=text.removeprefix(self._codec.settings.prefix)
        )

    def _erase(self, texts: Sequence[str], erasable: Sequence[Sequence[int]]) -> list[str]:
        pairs = list(zip(texts, erasable, strict=True))
        if not pairs or self._settings.erase_form == "letters":
            return [erase_letters(*pair, self._settings.erase_rate, self._draws) for pair in pairs]
        encoded = [self._tokenizer.encode(text) for text in texts]
        width = -(-max(map(len, encoded)) // _COLUMNS) * _COLUMNS
        tokens, words = np.zeros((2, _ROWS, width), np.int32)
        for row, (pair, ids) in enumerate(zip(pairs, encoded, strict=True)):
            tokens[row, : len(ids)] = ids
            words[row, : len(ids)] = number_words(self._tokenizer, *pair)
        keys = jax.random.split(jax.random.key(self._draws.getrandbits(31)), _ROWS)
        erased = np.asarray(self._erase_pieces(tokens, words, keys))
        lengths = [len(ids) - self._tokenizer.end_length for ids in encoded]
        return [self._tokenizer.decode(erased[row, :n].tolist()) for row, n in enumerate(lengths)]


def by_record(
    records: Sequence[Record], spelled: Iterable[tuple[AugmentedExample, Record]]
) -> list[tuple[Record, Spelled]]:
    copies: list[list[tuple[AugmentedExample, Record]]] = [[] for _ in records]
    for copy, record in spelled:
        copies[copy.record].append((copy, record))
    return list(zip(records, copies, strict=True))


def merged(record: Record, copies: Spelled) -> list[Record]:
    """The record with its copies as further references, and then those with another input."""
    texts = [each.references[0] for _, each in copies if _same_input(each, record)]
    apart = [each for _, each in copies if not _same_input(each, record)]
    return [dataclasses.replace(record, references=(*record.references, *texts)), *apart]


def lines(record: Record, copies: Spelled, text: TextSettings, colour: bool) -> Iterator[str]:
    """The input, and each of its texts above its copies."""
    source = source_text(record, text).removeprefix(text.prefix)
    yield _line("input", source)
    for reference, original in enumerate(record.references):
        yield _line("original", " ".join(original.split()))
        for copy, spelled in copies:
            if copy.reference != reference:
                continue
            if not _same_input(spelled, record):
                changed = source_text(spelled, text).removeprefix(text.prefix)
                yield _line(f"{copy.strategy} input", mark_changes(source, changed, colour))
            if spelled.source == record.source:
                yield _line(copy.strategy, mark_changes(original, spelled.references[0], colour))
    yield ""


def _same_input(one: Record, other: Record) -> bool:
    return (one.facts, one.source) == (other.facts, other.source)


def _line(label: str, text: str) -> str:
    return f"{label:<12}{text}"


def mark_changes(original: str, copy: str, colour: bool = False) -> str:
    """Both texts in one, as git's word diff has them: a [-removed-]{+added+} word."""
    red, green, plain = (_RED, _GREEN, _PLAIN) if colour else ("", "", "")
    old, new = original.split(), copy.split()
    parts = []
    for change, a, b, c, d in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        removed, added = " ".join(old[a:b]), " ".join(new[c:d])
        if change == "equal":
            parts.append(added)
        else:
            parts.append(
                (removed and f"{red}[-{removed}-]{plain}")
                + (added and f"{green}{{+{added}+}}{plain}")
            )
    return " ".join(parts)
