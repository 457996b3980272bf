"""Labels pairs of texts for FELIX's two networks."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from d2t_jax.data.records import Record
from d2t_jax.systems.felix.alignment import align
from d2t_jax.systems.felix.columns import Columns
from d2t_jax.systems.felix.labels import Edit, Gaps
from d2t_jax.systems.felix.pieces import Vocabulary
from d2t_jax.systems.felix.settings import EditSettings
from d2t_jax.systems.felix.words import content_words

UNLABELLED = ("long_insertion", "unknown_token", "too_long")


class Labels(NamedTuple):
    tagger: Columns
    inserter: Columns | None
    """None if nothing is inserted."""


@dataclasses.dataclass
class Labelled:
    examples: list[Labels] = dataclasses.field(default_factory=list)
    counts: dict[str, int] = dataclasses.field(
        default_factory=lambda: dict.fromkeys(("pairs", *UNLABELLED, "filtered"), 0)
    )
    """Of all `pairs`, of those in `UNLABELLED`, and of those `filtered` by their edits."""

    def counted(self, outcome: Labels | str) -> Labels | None:
        self.counts["pairs"] += 1
        if isinstance(outcome, Labels):
            return outcome
        self.counts[outcome] += 1
        return None

    def of_stage(self, name: str) -> list[Columns]:
        return [columns for each in self.examples if (columns := getattr(each, name))]


class Labeller:
    def __init__(self, vocabulary: Vocabulary, settings: EditSettings, max_length: int) -> None:
        self._vocabulary, self._settings, self._max_length = vocabulary, settings, max_length
        self._insertable = vocabulary.insertable(settings)

    def label_all(self, pairs: Iterable[Record]) -> Labelled:
        found = Labelled()
        found.examples.extend(filter(None, map(found.counted, map(self.label, pairs))))
        return found

    def label(self, pair: Record, min_edits: int = 0) -> Labels | str:
        """Or else the reason why the pair is left out."""
        vocabulary, settings = self._vocabulary, self._settings
        source, target = vocabulary.split(pair.source), vocabulary.split(pair.references[0])
        if len(source) > settings.window or len(target) > self._max_length:
            return "too_long"
        edit = align(source, target, settings.alignment, vocabulary)
        gaps = Gaps.of(source.ids, edit, vocabulary)
        if max(map(len, edit.inserted)) > settings.max_insertion:
            return "long_insertion"
        if vocabulary.unknown in edit.insertions:
            return "unknown_token"
        if len(gaps.tokens) > self._max_length:
            return "too_long"
        if edit.size < min_edits or self._is_unwanted(pair, edit):
            return "filtered"
        return Labels(
            _for_tagger(source.ids, edit, settings.balance_tags), _for_inserter(gaps, edit)
        )

    def _is_unwanted(self, pair: Record, edit: Edit) -> bool:
        settings = self._settings
        too_many = settings.max_edits is not None and edit.size > settings.max_edits
        # From an edit that the guards rule out, it would learn to leave gaps that it cannot fill.
        out_of_reach = not self._insertable[edit.insertions].all()
        if settings.keep_words:
            before, after = map(content_words, (pair.source, pair.references[0]))
            out_of_reach |= not before.keys() <= after.keys()
        return too_many or out_of_reach


def _for_tagger(tokens: Sequence[int], edit: Edit, balanced: bool) -> Columns:
    tags = edit.tags()
    counts = collections.Counter(tags)
    weights = [len(tags) / len(counts) / counts[tag] if balanced else 1 for tag in tags]
    return {
        "tokens": np.array(tokens, np.int32),
        "tags": np.array(tags, np.int32),
        "pointers": np.array(edit.pointers(), np.int32),
        "weights": np.array(weights, np.float32),
    }


def _for_inserter(gaps: Gaps, edit: Edit) -> Columns | None:
    if not gaps.masks:
        return None
    wanted = np.zeros(len(gaps.tokens), np.int32)
    wanted[gaps.masks] = edit.insertions
    tokens, types = np.array([gaps.tokens, gaps.types], np.int32)
    return {"tokens": tokens, "types": types, "wanted": wanted}
