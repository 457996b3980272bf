"""Scores of editing: SARI (Xu et al. 2016), exact match, and the order of sentences."""

import itertools
import math
import operator
import statistics
from collections.abc import Sequence

from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.inputs.templates import Templates
from d2t_jax.metrics.metric import Measurement, Protocol, mean_of
from d2t_jax.metrics.ngrams import Tokens, count_ngrams

Order = Sequence[int]
"""The indexes of two items or more, in their new order."""


def exact_match(
    predictions: Sequence[str], records: Sequence[Record], protocol: Protocol
) -> Measurement:
    """The percentage of texts that have the tokens of one of their references."""
    matches = [
        100 * (protocol.tokens(text) in map(protocol.tokens, record.references))
        for text, record in zip(predictions, records, strict=True)
    ]
    return mean_of(matches, protocol.signature)


def sari(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: Protocol,
    templates: Sequence[str] = (),
) -> Measurement:
    """SARI as in work on sentence fusion (Geva et al. 2019): sets of n-grams, F1 throughout."""
    sentences = Templates.read(templates)
    scores = [
        _sari(
            protocol.tokens(protocol.prepare(_source(record, sentences))),
            protocol.tokens(text),
            [protocol.tokens(reference) for reference in record.references],
        )
        for text, record in zip(predictions, records, strict=True)
    ]
    named = ",".join(templates) or "none"
    return mean_of(scores, f"{protocol.signature}|deletion:f1|templates:{named}")


def check_source(record: Record) -> None:
    require(
        bool(record.source or record.facts),
        "SARI needs what each text was made from. Give the references as records, with their "
        "facts or a `source`.",
    )


def _source(record: Record, templates: Templates) -> str:
    unsaid = record.facts[-1:] if record.text_so_far else record.facts
    return record.source or " ".join([record.text_so_far, *map(templates.first, unsaid)]).strip()


def _sari(source: Tokens, text: Tokens, references: Sequence[Tokens]) -> float:
    scores = []
    for order in range(1, 5):
        before, after = (set(count_ngrams(tokens, order)) for tokens in (source, text))
        wanted = [grams for x in references if (grams := set(count_ngrams(x, order)))]
        share = {x: statistics.fmean([x in grams for grams in wanted] or [0]) for x in before}
        new = set().union(*wanted) - before
        scores += [
            _f1(sum(share[x] for x in before & after), len(before & after), sum(share.values())),
            _f1(len(after & new), len(after - before), len(new)),
            _f1(
                sum(1 - share[x] for x in before - after),
                len(before - after),
                sum(1 - x for x in share.values()),
            ),
        ]
    return 100 * statistics.fmean(scores)


def _f1(right: float, chosen: float, wanted: float) -> float:
    """The F1 of the chosen n-grams, which is 1 if none is chosen and none is wanted."""
    precision, recall = (right / total if total else 1.0 for total in (chosen, wanted))
    return 2 * precision * recall / (precision + recall) if precision and recall else 0.0


def order_scores(predicted: Sequence[Order], gold: Sequence[Order]) -> dict[str, float]:
    """Means over the texts: the share of items in their place, all right, and Kendall's tau."""
    pairs = list(zip(predicted, gold, strict=True))
    return {
        "accuracy": statistics.fmean(statistics.fmean(map(operator.eq, a, b)) for a, b in pairs),
        "exact": statistics.fmean(list(a) == list(b) for a, b in pairs),
        "kendall_tau": statistics.fmean(itertools.starmap(_tau, pairs)),
    }


def random_order_scores(gold: Sequence[Order]) -> dict[str, float]:
    """What `order_scores` gives for random orders, in expectation."""
    return {
        "accuracy": statistics.fmean(1 / len(order) for order in gold),
        "exact": statistics.fmean(1 / math.factorial(len(order)) for order in gold),
        "kendall_tau": 0.0,
    }


def _tau(predicted: Order, gold: Order) -> float:
    places = [gold.index(item) for item in predicted]
    return statistics.fmean(1 if a < b else -1 for a, b in itertools.combinations(places, 2))
