"""Minimum Bayes risk decoding: of a system's candidates, the one with the best expected score.

The true reference is unknown, so each candidate is scored against all candidates in its place
(Eikema and Aziz 2020). A metric that needs no reference, or the checker, scores each one directly.
"""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from d2t_jax.checking.registered import registered_digests, with_registered
from d2t_jax.data.records import Record
from d2t_jax.matching.profile import DataProfile
from d2t_jax.metrics import scoring
from d2t_jax.metrics.catalog import METRICS
from d2t_jax.systems.base import Candidate, Output, System, windows

CHECKER = "checker"
_AT_ONCE = 256

Utility = Callable[[Sequence[Record], Sequence[Sequence[str]]], list[list[float]]]
"""Takes records and each one's candidates, and gives each candidate a score. Higher is better."""


class Mbr(System):
    """Orders the candidates and spares of `system`, so a guard too tries the best one first."""

    def __init__(self, system: System, utility: Utility) -> None:
        self._system, self._utility = system, utility
        self.knows_only_training, self.window = system.knows_only_training, system.window

    def write(self, records: Sequence[Record], places: Sequence[int]) -> Iterator[Output]:
        for outputs in windows(self._system.write(records, places), itertools.repeat(_AT_ONCE)):
            pools = [[*output.candidates, *output.spares] for output in outputs]
            texts = [[candidate.text for candidate in pool] for pool in pools]
            scores = self._utility([output.record for output in outputs], texts)
            yield from map(_ranked, outputs, pools, scores)

    def check(self, record: Record) -> None:
        self._system.check(record)

    def online(self) -> "Mbr":
        return Mbr(self._system.online(), self._utility)

    def noted(self, outputs: Iterable[Output]) -> Iterator[Output]:
        return self._system.noted(outputs)


def _ranked(output: Output, pool: list[Candidate], scores: list[float]) -> Output:
    """An unfinished text comes last. In a tie, the likelier text stays ahead."""
    order = sorted(range(len(pool)), key=lambda at: (pool[at].hit_limit, -scores[at]))
    ranked, kept = [pool[at] for at in order], len(output.candidates)
    return output._replace(candidates=ranked[:kept], spares=ranked[kept:])


def signature(name: str) -> str:
    """The name, with the source of each plugin that takes part in the choice."""
    if name == CHECKER:
        return "@".join([name, *registered_digests()])
    return f"{name}@{plugin.digest}" if (plugin := METRICS.plugin(name)) else name


def utility_of(name: str, profile: DataProfile) -> Utility:
    """`name` is that of a metric, or `checker`."""
    if name == CHECKER:
        from d2t_jax.checking.verifier import Verifier

        check = with_registered(Verifier(profile))
        return functools.partial(_directly, lambda *pairs: [x.score for x in check(*pairs)])
    metric = METRICS[name]
    options = {"aliases": profile.matcher()} if "aliases" in metric.options else {}
    scoring.check_names(None, [name], **options)

    def scores(records: Sequence[Record], texts: Sequence[str]) -> list[float]:
        measured = scoring.measure(texts, records, scoring.DEFAULT_PROTOCOL, [name], **options)
        sign = 1 if metric.higher_is_better else -1
        return [sign * measured[name].of_input(at) for at in range(len(texts))]

    # A plugin does not say whether it reads the references.
    is_relative = metric.needs_references or METRICS.plugin(name)
    utility = functools.partial(_expected if is_relative else _directly, scores)
    if metric.check_installed:  # It loads a model, which takes longer than one input's scores.
        return utility
    # CIDEr and NIST weigh words by the corpus, and a text must not depend on its neighbours.
    return lambda records, pools: [
        utility([record], [pool])[0] for record, pool in zip(records, pools, strict=True)
    ]


Scorer = Callable[[Sequence[Record], Sequence[str]], Sequence[float]]


def _directly(
    scorer: Scorer, records: Sequence[Record], pools: Sequence[Sequence[str]]
) -> list[list[float]]:
    pairs = [(at, text) for at, pool in enumerate(pools) for text in dict.fromkeys(pool)]
    found = scorer([records[at] for at, _ in pairs], [text for _, text in pairs])
    scores = dict(zip(pairs, found, strict=True))
    return [[scores[at, text] for text in pool] for at, pool in enumerate(pools)]


def _expected(
    scorer: Scorer, records: Sequence[Record], pools: Sequence[Sequence[str]]
) -> list[list[float]]:
    """A text that was sampled twice is scored once, and counts twice as a reference."""
    references = [collections.Counter(filter(str.strip, pool)) for pool in pools]
    triples = [
        (at, text, reference)
        for at, pool in enumerate(pools)
        for text, reference in itertools.product(dict.fromkeys(pool), references[at])
    ]
    against = [dataclasses.replace(records[at], references=(x,)) for at, _, x in triples]
    found = scorer(against, [text for _, text, _ in triples]) if triples else []
    totals = collections.defaultdict[tuple[int, str], float](float)
    for (at, text, reference), score in zip(triples, found, strict=True):
        totals[at, text] += score * references[at][reference]
    return [[totals[at, text] for text in pool] for at, pool in enumerate(pools)]
