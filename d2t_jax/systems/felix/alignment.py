"""Finds the edit that turns a source into a target."""

import collections
import heapq
import itertools
from collections.abc import Hashable, Sequence

from d2t_jax.systems.felix.labels import Edit
from d2t_jax.systems.felix.pieces import Pieces, Vocabulary

Twins = list[int | None]
"""For each item of the target, the place of the source's that supplies it."""


def align(source: Pieces, target: Pieces, method: str, vocabulary: Vocabulary) -> Edit:
    if method == "nearest":
        return Edit.from_twins(_nearest(source.keys, target.keys), target.ids)
    return Edit.from_twins(_by_words(source, target, vocabulary), target.ids)


def _nearest(source: Sequence[Hashable], target: Sequence[Hashable]) -> Twins:
    """FELIX's own: from the left, each token takes the unused twin nearest to the last match."""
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
    """A lone plain word that would have to move is inserted instead, which is easier to learn."""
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
