"""Scores from counts of n-grams: the E2E challenge's NIST and CIDEr, and diversity."""

import functools
import math
import operator
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from d2t_jax.data.records import Record
from d2t_jax.metrics.metric import Measurement, mean_of
from d2t_jax.metrics.protocols import Protocol

NGram = tuple[str, ...]


def count_ngrams(tokens: Sequence[str], order: int) -> Counter[NGram]:
    return Counter(zip(*(tokens[start:] for start in range(order)), strict=False))


_NIST_ORDERS = range(1, 6)
# Texts of two thirds of the references' length get half the score.
_BREVITY = math.log(0.5) / math.log(2 / 3) ** 2


def nist(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    """N-grams are weighted by all the references, whichever inputs are selected."""
    texts = [protocol.tokens(text) for text in predictions]
    references = [list(map(protocol.tokens, record.references)) for record in records]
    information = _information(tokens for group in references for tokens in group)
    bits = np.array(
        [
            [_matched_bits(tokens, group, order, information) for order in _NIST_ORDERS]
            for tokens, group in zip(texts, references, strict=True)
        ]
    )
    ngrams = np.array(
        [[max(len(tokens) - order + 1, 0) for order in _NIST_ORDERS] for tokens in texts]
    )
    reference_tokens = np.array([sum(map(len, group)) for group in references])
    reference_counts = np.array([len(group) for group in references])

    def over(positions: Sequence[int]) -> float:
        at = np.asarray(positions)
        totals = ngrams[at].sum(0)
        expected_length = reference_tokens[at].sum() / reference_counts[at].mean()
        score = (bits[at].sum(0) / np.maximum(totals, 1)).sum()
        return float(score * _brevity_penalty(totals[0], expected_length))

    case = "lc" if protocol.lowercase else "mixed"
    return Measurement(f"n:5|case:{case}|tok:{protocol.tokenizer}|as:mteval-v13a", over)


def _information(references: Iterable[Sequence[str]]) -> dict[NGram, float]:
    """The bits that each n-gram's last token adds to those before it."""
    counts: Counter[NGram] = Counter()
    length = 0
    for tokens in references:
        length += len(tokens)
        for order in _NIST_ORDERS:
            counts.update(count_ngrams(tokens, order))
    return {
        ngram: math.log2((counts[ngram[:-1]] if len(ngram) > 1 else length) / count)
        for ngram, count in counts.items()
    }


def _matched_bits(
    tokens: Sequence[str],
    references: Sequence[Sequence[str]],
    order: int,
    information: dict[NGram, float],
) -> float:
    allowed = functools.reduce(operator.or_, (count_ngrams(each, order) for each in references))
    matched = count_ngrams(tokens, order) & allowed
    return sum(information[ngram] * count for ngram, count in matched.items())


def _brevity_penalty(length: float, expected: float) -> float:
    if length >= expected:
        return 1.0
    return math.exp(_BREVITY * math.log(length / expected) ** 2) if length else 0.0


_CIDER_ORDERS = range(1, 5)
_LENGTH_SIGMA = 6
# Those scripts take Penn Treebank tokens from a Java program, and drop the punctuation.
_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|d|m|re|ve|ll)\b|\w+(?:(?:[-/]|[.,:](?=\d))\w+)*|\S")
_PUNCTUATION = frozenset(".,;:?!-–—…'\"`‘“”")


class _Text(NamedTuple):
    length: int
    ngrams: list[Counter[NGram]]
    """For each order."""


def cider(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    """N-grams are weighted by all the references, whichever inputs are selected."""
    references = [list(map(_read, record.references)) for record in records]
    inputs_with = Counter(
        ngram
        for group in references
        for ngram in set().union(*(counts for text in group for counts in text.ngrams))
    )

    def rarity(ngram: NGram) -> float:
        return math.log(len(records) / inputs_with.get(ngram, 1))

    scores = [
        10 * statistics.fmean(_similarity(text, reference, rarity) for reference in group)
        for text, group in zip(map(_read, predictions), references, strict=True)
    ]
    return mean_of(scores, "n:4|sigma:6|case:lc|tok:treebank-like|as:cider-d")


def _read(text: str) -> _Text:
    tokens = [x for x in _TOKEN.findall(text.lower().replace("’", "'")) if x not in _PUNCTUATION]
    return _Text(len(tokens), [count_ngrams(tokens, order) for order in _CIDER_ORDERS])


def _similarity(text: _Text, reference: _Text, rarity: Callable[[NGram], float]) -> float:
    cosines = (
        _clipped_cosine(_weighted(ours, rarity), _weighted(theirs, rarity))
        for ours, theirs in zip(text.ngrams, reference.ngrams, strict=True)
    )
    penalty = math.exp(-(((text.length - reference.length) / _LENGTH_SIGMA) ** 2) / 2)
    return statistics.fmean(cosines) * penalty


def _weighted(counts: Counter[NGram], rarity: Callable[[NGram], float]) -> dict[NGram, float]:
    return {ngram: count * rarity(ngram) for ngram, count in counts.items()}


def _clipped_cosine(text: dict[NGram, float], reference: dict[NGram, float]) -> float:
    """Clipping keeps a text from gaining by repeating a rare n-gram."""
    product = sum(min(text[x], weight) * weight for x, weight in reference.items() if x in text)
    return product and product / (math.hypot(*text.values()) * math.hypot(*reference.values()))


def diversity(
    predictions: Sequence[str], records: Sequence[Record], protocol: Protocol
) -> dict[str, Measurement]:
    texts = [protocol.tokens(text) for text in predictions]
    types = [set(tokens) for tokens in texts]

    def vocabulary(positions: Sequence[int]) -> float:
        return len(set().union(*(types[i] for i in positions)))

    def summed(positions: Sequence[int]) -> float:
        return sum(len(types[i]) for i in positions)

    signature = f"case:{'lc' if protocol.lowercase else 'mixed'}|tok:{protocol.tokenizer}"
    return {
        "unique_tokens": Measurement(signature, vocabulary, resamplable=False),
        "unique_tokens_summed": Measurement(signature, summed),
        "distinct1": Measurement(signature, _distinct(texts, 1), resamplable=False),
        "distinct2": Measurement(signature, _distinct(texts, 2), resamplable=False),
        "length": mean_of([len(tokens) for tokens in texts], signature),
    }


def _distinct(texts: Sequence[Sequence[str]], order: int) -> Callable[[Sequence[int]], float]:
    """Distinct n-grams as a percentage of all n-grams. None spans two texts."""
    counts = [count_ngrams(tokens, order) for tokens in texts]

    def over(positions: Sequence[int]) -> float:
        chosen = [counts[i] for i in positions]
        return 100 * len(set().union(*chosen)) / max(sum(each.total() for each in chosen), 1)

    return over
