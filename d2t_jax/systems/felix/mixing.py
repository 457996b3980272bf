"""Draws training pairs from a corpus of another domain, afresh for each epoch."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from d2t_jax.data.fusion_corpora import FusionSplit
from d2t_jax.data.readers.fusions import Fusion
from d2t_jax.data.records import Record
from d2t_jax.systems.felix.connectives import added_connective
from d2t_jax.systems.felix.examples import Labelled, Labels
from d2t_jax.systems.felix.gold_order import gold_order
from d2t_jax.systems.felix.settings import MixSettings

_ROWS_AT_ONCE = 1024
_ROWS_FOR_A_PAIR = 20
"""A draw gives up after so many, since the filters may pass few of a corpus's millions."""
_ANY = "any"


def sampled_pairs(
    split: FusionSplit, count: int, seed: Sequence[int], reorder: bool
) -> Iterator[Record]:
    """Up to `count` different ones, read as they are needed."""
    random = np.random.default_rng(seed)
    if 4 * count > len(split):
        places = random.choice(len(split), min(count, len(split)), replace=False)
    else:  # That would shuffle an index of the whole corpus.
        places = random.permutation(np.unique(random.integers(len(split), size=2 * count)))[:count]
    for start in range(0, len(places), _ROWS_AT_ONCE):
        for row in split.take(places[start : start + _ROWS_AT_ONCE].tolist()):
            yield _as_pair(row, reorder)


def _as_pair(row: Fusion, reorder: bool) -> Record:
    sentences = row[:2]
    order = gold_order(sentences, [row.target]) if reorder else (0, 1)
    return Record((), (row.target,), source=" ".join(sentences[index] for index in order))


def connective_shares(pairs: Iterable[Record]) -> dict[str, float]:
    counts = collections.Counter(added_connective(x.source, x.references[0]) for x in pairs)
    return {name: count / counts.total() for name, count in counts.items()}


def draw(
    split: FusionSplit,
    count: int,
    seed: Sequence[int],
    settings: MixSettings,
    label: Callable[[Record], Labels | str],
    shares: Mapping[str, float] | None = None,
) -> Labelled:
    """About `count` pairs that pass the filters, with each connective's share if those are given.

    Where the corpus has too few, those that it has are repeated.
    """
    quotas = {name: count * share for name, share in (shares or {_ANY: 1.0}).items()}
    found: dict[str, list[Labels]] = {name: [] for name in quotas}
    drawn = Labelled()
    for pair in sampled_pairs(split, count * _ROWS_FOR_A_PAIR, seed, settings.reorder):
        kind = added_connective(pair.source, pair.references[0]) if shares else _ANY
        if len(found.get(kind, ())) < quotas.get(kind, 0):
            if labels := drawn.counted(label(pair)):
                found[kind].append(labels)
            if all(len(found[name]) >= quota for name, quota in quotas.items()):
                break
    present = sum(quota for name, quota in quotas.items() if found[name])
    for name, some in found.items():
        wanted = round(count * quotas[name] / present) if some else 0
        drawn.examples.extend(itertools.islice(itertools.cycle(some), wanted))
    return drawn
