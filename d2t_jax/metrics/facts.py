"""Scores that read the input: the values stated, the numbers invented, and PARENT."""

import statistics
from collections import Counter
from collections.abc import Sequence

import numpy as np

from d2t_jax.data.records import Record
from d2t_jax.matching import Matcher
from d2t_jax.matching.renderings import spelled
from d2t_jax.metrics.metric import Measurement, Protocol, mean_of
from d2t_jax.metrics.ngrams import NGram, common_subsequence, count_ngrams

_PARENT_ORDERS = (1, 2, 3, 4)
_TABLE_WEIGHT = 0.5
"""PARENT's lambda: the weight of recall of the facts, against recall of the reference."""
_SMOOTHING = 1e-5


def stated_and_invented(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: Protocol,
    aliases: Matcher | None = None,
) -> dict[str, Measurement]:
    """The percentages of values that are stated, and of texts with a number that is not given.

    `aliases` is a matcher with all that a run has learned. Nothing else depends on a training set.
    """
    matcher = aliases or Matcher()
    matches = [
        matcher.match(r.facts_to_state, text) for text, r in zip(predictions, records, strict=True)
    ]
    learned = "yes" if matcher.has_learned else "no"
    stated = percentage(
        counts=[len(match.stated) for match in matches],
        totals=[len(match.stated) + len(match.missing) for match in matches],
        signature=f"values:subjects+objects|aliases:{learned}|version:2",
    )
    counts = [bool(match.invented_numbers) for match in matches]
    invented = percentage(counts, [1] * len(counts), "numbers:digits+words|version:2")
    return {"stated": stated, "invented": invented}


def percentage(counts: Sequence[int], totals: Sequence[int], signature: str) -> Measurement:
    """The sum of `counts` over that of `totals`, so an input weighs as much as its total."""
    above, below = np.asarray(counts), np.asarray(totals)
    return Measurement(
        signature, lambda at: 100 * int(above.take(at).sum()) / max(int(below.take(at).sum()), 1)
    )


def parent(
    predictions: Sequence[str], records: Sequence[Record], protocol: Protocol
) -> Measurement:
    """PARENT (Dhingra et al. 2019) against the best reference: overlap that credits the facts."""

    def tokens(text: str) -> list[str]:
        return protocol.tokens(protocol.prepare(text).lower())

    scores = [
        f_score(
            tokens(prediction),
            [tokens(text) for text in protocol.select_references(record).references],
            [tokens(spelled(x.subject)) + tokens(spelled(x.object)) for x in record.facts_to_state],
        )
        for prediction, record in zip(predictions, records, strict=True)
    ]
    tokenizer = "symbols" if protocol.tokenizer == "none" else protocol.tokenizer
    signature = f"entailment:overlap|lambda:{_TABLE_WEIGHT}|table:triples|case:lc|tok:{tokenizer}"
    return mean_of([100 * score for score in scores], signature)


def f_score(
    prediction: Sequence[str], references: Sequence[Sequence[str]], table: Sequence[Sequence[str]]
) -> float:
    """Each row of `table` is the tokens of one fact's subject and object."""
    words = {word for row in table for word in row}
    mentioned = [common_subsequence(row, prediction) / len(row) for row in table if row]
    table_recall = statistics.fmean(mentioned or [0]) or _SMOOTHING
    predicted = _ngrams(prediction)

    def against(reference: Sequence[str]) -> float:
        pairs = list(zip(predicted, _ngrams(reference), strict=True))
        precision = _combined([_precision(ours, theirs, words) for ours, theirs in pairs])
        overlap = _combined([_recall(ours, theirs, words) for ours, theirs in pairs]) or _SMOOTHING
        recall = overlap ** (1 - _TABLE_WEIGHT) * table_recall**_TABLE_WEIGHT
        return 2 * precision * recall / (precision + recall)

    return max(map(against, references))


def _ngrams(tokens: Sequence[str]) -> list[Counter[NGram]]:
    return [count_ngrams(tokens, order) for order in _PARENT_ORDERS]


def _entailed(ngram: NGram, words: set[str]) -> float:
    return sum(map(words.__contains__, ngram)) / len(ngram)


def _precision(predicted: Counter[NGram], reference: Counter[NGram], words: set[str]) -> float:
    """PARENT's precision, which credits an n-gram that the reference has or the facts entail."""
    wrong = sum(n * (1 - _entailed(ngram, words)) for ngram, n in (predicted - reference).items())
    return 1 - wrong / predicted.total() if predicted else 0


def _recall(predicted: Counter[NGram], reference: Counter[NGram], words: set[str]) -> float:
    """PARENT's recall, which weighs a reference's n-gram by how far the facts entail it."""
    asked = sum(n * _entailed(ngram, words) for ngram, n in reference.items())
    found = sum(n * _entailed(ngram, words) for ngram, n in (predicted & reference).items())
    return found / asked if asked else 1


def _combined(by_order: Sequence[float]) -> float:
    """The geometric mean. As in the authors' code, only a zero for single words makes it zero."""
    if not by_order[0]:
        return 0
    return statistics.geometric_mean([score or _SMOOTHING for score in by_order])
