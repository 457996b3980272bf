"""From a record to the texts that a model reads and writes, and back."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.data.records import Record
from d2t_jax.data.stored import content_digest
from d2t_jax.errors import UserError
from d2t_jax.inputs.settings import LINEARIZATIONS, TextSettings
from d2t_jax.inputs.stand_ins import StandIns, hide_alike, restore
from d2t_jax.inputs.tokenizer import Tokenizer

# A generous bound on a piece's length, to refuse a huge text without tokenising it.
_MAX_CHARACTERS_PER_TOKEN = 32


class Example(NamedTuple):
    """A record as the model sees it, with the length of each text in tokens."""

    source: str
    targets: tuple[str, ...]
    source_length: int
    target_lengths: tuple[int, ...]
    originals: dict[str, str]
    """The original word behind each stand-in."""
    facts: int = 0
    """The number of facts, which a curriculum sorts by."""


def source_text(record: Record, settings: TextSettings) -> str:
    if record.source:
        return settings.prefix + " ".join(record.source.split())
    return settings.prefix + LINEARIZATIONS[settings.linearization](record.facts)


def linearized_digest(records: Sequence[Record], settings: TextSettings) -> str:
    """Identifies the records as a model reads them. It is the key of their cached tokens."""
    total = hashlib.sha256(content_digest(records).encode())
    if plugin := LINEARIZATIONS.plugin(settings.linearization):
        total.update(plugin.digest.encode())
        # Its source is not enough, as it may read a file when it is called.
        for record in records:
            total.update(repr(source_text(record, settings)).encode())
    return total.hexdigest()


class TextCodec:
    def __init__(
        self,
        tokenizer: Tokenizer,
        settings: TextSettings,
        source_tokenizer: Tokenizer | None = None,
    ) -> None:
        self.tokenizer, self.source_tokenizer = tokenizer, source_tokenizer or tokenizer
        # BART was pretrained on bytes and copies them. A word vocabulary copies no new word.
        stand_ins = settings.stand_ins and tokenizer.is_unigram
        self.settings = dataclasses.replace(settings, stand_ins=stand_ins)
        self._stand_ins = StandIns(tokenizer.vocabulary)

    @property
    def is_split(self) -> bool:
        """Whether sources have a vocabulary of their own."""
        return self.source_tokenizer is not self.tokenizer

    def files(self) -> dict[str, str]:
        """The tokenizers, by their names in a run folder or an export."""
        source = (
            {"source_tokenizer.json": self.source_tokenizer.serialized} if self.is_split else {}
        )
        return {"tokenizer.json": self.tokenizer.serialized, **source}

    def example(self, record: Record, with_targets: bool = True) -> Example:
        return self.encoded(record, with_targets)[0]

    def encoded(self, record: Record, with_targets: bool = True) -> tuple[Example, list[int]]:
        """The example, and the tokens of its source."""
        source = source_text(record, self.settings)
        originals: dict[str, str] = {}
        if self.settings.stand_ins:
            is_ours = record.source or self.settings.linearization in LINEARIZATIONS.built_in
            source, originals = self._stand_ins.hide(source, None if is_ours else record.facts)
        references = record.references if with_targets else ()
        targets = tuple(" ".join(text.split()) for text in references)
        if originals:
            targets = tuple(hide_alike(text, originals) for text in targets)
        tokens = self._tokens(source, self.source_tokenizer, record)
        lengths = tuple([len(self._tokens(text, self.tokenizer, record)) for text in targets])
        return Example(source, targets, len(tokens), lengths, originals, len(record.facts)), tokens

    def text(self, tokens: list[int], example: Example) -> str:
        """What the model wrote for `example`, on one line."""
        return " ".join(restore(self.tokenizer.decode(tokens), example.originals).splitlines())

    def _tokens(self, text: str, tokenizer: Tokenizer, record: Record) -> list[int]:
        limit = self.settings.max_tokens
        if len(text) <= limit * _MAX_CHARACTERS_PER_TOKEN:
            tokens = tokenizer.encode_by_words(text)
            if len(tokens) <= limit:
                return tokens
        place = f" of record {record.id!r}" if record.id else ""
        raise UserError(
            f"The text {text[:50]!r}...{place} has more than {limit} tokens, and "
            "texts are never cut. Split the record, or raise the limit: --config.text.max_tokens "
            "in training, --max_tokens in generation."
        )
