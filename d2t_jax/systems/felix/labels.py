"""Aligns a source with its target, and makes the training labels of FELIX's two networks."""

import collections
import dataclasses
import heapq
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Record
from d2t_jax.systems.felix.entities import marks
from d2t_jax.systems.felix.surface import content_words
from d2t_jax.systems.felix.tasks import TokenArrays
from d2t_jax.systems.felix.token_edits import Edit, InserterInput, Pieces, Vocabulary

UNLABELLED = ("long_insertion", "unknown_token", "too_long")

Twins = list[int | None]
"""For each item of the target, the position of the source item that supplies it."""


class Labels(NamedTuple):
    tagger: TokenArrays
    inserter: TokenArrays | None
    """None if nothing is inserted."""


@dataclasses.dataclass
class Labelled:
    examples: list[Labels] = dataclasses.field(default_factory=list)
    counts: dict[str, int] = dataclasses.field(
        default_factory=lambda: dict.fromkeys(("pairs", *UNLABELLED, "filtered"), 0)
    )
    """It counts all `pairs`, each reason in `UNLABELLED`, and the pairs that were `filtered`."""

    def counted(self, outcome: Labels | str) -> Labels | None:
        self.counts["pairs"] += 1
        if isinstance(outcome, Labels):
            return outcome
        self.counts[outcome] += 1
        return None

    def of_stage(self, name: str) -> list[TokenArrays]:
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
        """Returns the pair's labels, or the reason why it is left out."""
        vocabulary, settings = self._vocabulary, self._settings
        source, target = vocabulary.split(pair.source), vocabulary.split(pair.references[0])
        if len(source) > settings.window or len(target) > self._max_length:
            return "too_long"
        edit = align(source, target, settings.alignment, vocabulary)
        entities, types = marks(source, pair.facts, settings.mark_entities)
        gaps = InserterInput.of(source.ids, edit, vocabulary, entities)
        if max(map(len, edit.inserted)) > settings.max_insertion:
            return "long_insertion"
        if vocabulary.unknown in edit.insertions:
            return "unknown_token"
        if len(gaps.tokens) > self._max_length:
            return "too_long"
        if edit.size < min_edits or self._is_unwanted(pair, edit):
            return "filtered"
        return Labels(
            _for_tagger(source.ids, types, edit, settings.balance_tags), _for_inserter(gaps, edit)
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


def _for_tagger(
    tokens: Sequence[int], types: Sequence[int], edit: Edit, balanced: bool
) -> TokenArrays:
    tags = edit.tags()
    counts = collections.Counter(tags)
    weights = [len(tags) / len(counts) / counts[tag] if balanced else 1 for tag in tags]
    return {
        "tokens": np.array(tokens, np.int32),
        "types": np.array(types, np.int32),
        "tags": np.array(tags, np.int32),
        "pointers": np.array(edit.pointers(), np.int32),
        "weights": np.array(weights, np.float32),
    }


def _for_inserter(gaps: InserterInput, edit: Edit) -> TokenArrays | None:
    if not gaps.masks:
        return None
    wanted = np.zeros(len(gaps.tokens), np.int32)
    wanted[gaps.masks] = edit.insertions
    tokens, types = np.array([gaps.tokens, gaps.types], np.int32)
    return {"tokens": tokens, "types": types, "wanted": wanted}


def align(source: Pieces, target: Pieces, method: str, vocabulary: Vocabulary) -> Edit:
    if method == "nearest":
        return Edit.from_twins(_nearest(source.keys, target.keys), target.ids)
    return Edit.from_twins(_by_words(source, target, vocabulary), target.ids)


def _nearest(source: Sequence[Hashable], target: Sequence[Hashable]) -> Twins:
    """FELIX's alignment: each token takes the unused equal token nearest to the last match."""
    unused, last = _places(source), 0
    twins: Twins = []
    for key in target:
        if unused[key]:
            last = min(unused[key], key=lambda place: (abs(place - last), -place))
            unused[key].remove(last)
            twins.append(last)
        else:
            twins.append(None)
    return twins


def _by_words(source: Pieces, target: Pieces, vocabulary: Vocabulary) -> Twins:
    """Aligns runs of whole words. A lone plain word is inserted, which is easier than moving it."""
    source_words, target_words = _words(source), _words(target)
    found = _longest_runs(
        [tuple(source.keys[place] for place in word) for word in source_words],
        [tuple(target.keys[place] for place in word) for word in target_words],
        [len(word) == 1 and vocabulary.plain[target.ids[word[0]]] for word in target_words],
    )
    twins: Twins = []
    for twin, word in zip(found, target_words, strict=True):
        twins += [None] * len(word) if twin is None else source_words[twin]
    return twins


def _longest_runs(
    source: Sequence[Hashable], target: Sequence[Hashable], plain: Sequence[bool]
) -> Twins:
    places = _places(source)
    matches = {(at, place) for at, key in enumerate(target) for place in places[key]}
    twins: Twins = [None] * len(target)
    used: set[int] = set()

    def runs(free: set[tuple[int, int]]) -> list[tuple[int, int, int]]:
        return [
            (-next(n for n in itertools.count(1) if (at + n, place + n) not in free), at, place)
            for at, place in free
            if (at - 1, place - 1) not in free
        ]

    def in_order(at: int, place: int) -> bool:
        before = next((x for x in reversed(twins[:at]) if x is not None), 0)
        after = next((x for x in twins[at + 1 :] if x is not None), len(source))
        return before < place < after

    waiting = sorted(runs(matches))
    while waiting:
        minus_length, at, place = heapq.heappop(waiting)
        run = {(at + n, place + n) for n in range(-minus_length)}
        free = {(a, p) for a, p in run if twins[a] is None and p not in used}
        if free != run:
            for part in runs(free):
                heapq.heappush(waiting, part)
        elif not all(plain[a] for a, _ in run) or len(run) > 2 or in_order(at, place):
            for a, p in run:
                twins[a] = p
                used.add(p)
    return twins


def _words(pieces: Pieces) -> list[range]:
    starts = [place for place, continues in enumerate(pieces.continues) if not continues]
    return [range(a, b) for a, b in itertools.pairwise([*starts, len(pieces)])]


def _places(keys: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    places = collections.defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return places
