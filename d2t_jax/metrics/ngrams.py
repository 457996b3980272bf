"""Scores from counts of n-grams: the E2E challenge's NIST and CIDEr, and diversity."""

import functools
import math
import operator
import re
import statistics
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from d2t_jax.data.records import Record
from d2t_jax.metrics.metric import Measurement, Protocol, mean_of

Tokens = Sequence[str]
NGram = tuple[str, ...]

_NIST_ORDERS = range(1, 6)
# Texts of two thirds of the references' length get half the score.
_NIST_BREVITY = math.log(0.5) / math.log(2 / 3) ** 2
_CIDER_ORDERS = range(1, 5)
_CIDER_SIGMA = 6
_TREEBANK_TOKEN = re.compile(
    r"\w+(?=n't\b)|n't\b|'(?:s|d|m|re|ve|ll)\b|\w+(?:(?:[-/]|[.,:](?=\d))\w+)*|\S"
)
_PUNCTUATION = frozenset(".,;:?!-–—…'\"`‘“”")


def count_ngrams(tokens: Tokens, order: int) -> Counter[NGram]:
    return Counter(zip(*(tokens[start:] for start in range(order)), strict=False))


def common_subsequence(first: Tokens, second: Tokens) -> int:
    """The length of the longest common subsequence."""
    lengths = [0] * (len(first) + 1)
    for word in filter(set(first).__contains__, second):
        above = lengths.copy()
        for i, own in enumerate(first):
            lengths[i + 1] = above[i] + 1 if own == word else max(above[i + 1], lengths[i])
    return lengths[-1]


def coco_tokens(text: str) -> list[str]:
    """Penn Treebank tokens without punctuation, which the MS-COCO scripts take from Java."""
    tokens = _TREEBANK_TOKEN.findall(text.lower().replace("’", "'"))
    return [sys.intern(token) for token in tokens if token not in _PUNCTUATION]


def nist(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    """NIST (Doddington 2002), as mteval-v13a scores it. NLTK's matches only one reference.

    N-grams are weighted by all the references, whichever inputs are selected.
    """
    texts = [protocol.tokens(text) for text in predictions]
    references = [
        [list(map(sys.intern, protocol.tokens(text))) for text in record.references]
        for record in records
    ]
    frequencies = _frequencies(tokens for group in references for tokens in group)
    bits = np.array(
        [
            [_matched_bits(tokens, group, order, frequencies) for order in _NIST_ORDERS]
            for tokens, group in zip(texts, references, strict=True)
        ]
    )
    ngrams = np.array([[max(len(x) - order + 1, 0) for order in _NIST_ORDERS] for x in texts])
    reference_tokens = np.array([sum(map(len, group)) for group in references])
    reference_counts = np.array([len(group) for group in references])

    def over(positions: Sequence[int]) -> float:
        at = np.asarray(positions)
        totals = ngrams[at].sum(0)
        expected_length = reference_tokens[at].sum() / reference_counts[at].mean()
        score = (bits[at].sum(0) / np.maximum(totals, 1)).sum()
        return float(score * _brevity_penalty(totals[0], expected_length))

    return Measurement(f"n:5|{protocol.signature}|as:mteval-v13a", over)


def _frequencies(references: Iterable[Tokens]) -> Counter[NGram]:
    """The count of every n-gram. That of the empty one is the number of tokens."""
    counts: Counter[NGram] = Counter()
    for tokens in references:
        counts[()] += len(tokens)
        for order in _NIST_ORDERS:
            counts.update(count_ngrams(tokens, order))
    return counts


def _matched_bits(
    tokens: Tokens, references: Sequence[Tokens], order: int, frequencies: Counter[NGram]
) -> float:
    """Each matched n-gram is worth the bits that its last token adds to those before it."""
    allowed = functools.reduce(operator.or_, (count_ngrams(each, order) for each in references))
    matched = count_ngrams(tokens, order) & allowed
    return sum(math.log2(frequencies[x[:-1]] / frequencies[x]) * n for x, n in matched.items())


def _brevity_penalty(length: float, expected: float) -> float:
    if length >= expected:
        return 1.0
    return math.exp(_NIST_BREVITY * math.log(length / expected) ** 2) if length else 0.0


def cider(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    """CIDEr-D (Vedantam et al. 2015), as the MS-COCO scripts score it.

    N-grams are weighted by all the references, whichever inputs are selected.
    """
    references = [[coco_tokens(protocol.spaced(x)) for x in each.references] for each in records]
    inputs_with = Counter(
        ngram
        for group in references
        for ngram in set().union(*(count_ngrams(x, n) for x in group for n in _CIDER_ORDERS))
    )

    def vectors(tokens: Tokens) -> list[dict[NGram, float]]:
        return [
            {x: n * math.log(len(records) / inputs_with.get(x, 1)) for x, n in counts.items()}
            for counts in (count_ngrams(tokens, order) for order in _CIDER_ORDERS)
        ]

    scores = []
    for text, group in zip(predictions, references, strict=True):
        tokens = coco_tokens(protocol.spaced(text))
        ours = vectors(tokens)
        similarities = (
            statistics.fmean(map(_clipped_cosine, ours, vectors(reference)))
            * math.exp(-(((len(tokens) - len(reference)) / _CIDER_SIGMA) ** 2) / 2)
            for reference in group
        )
        scores.append(10 * statistics.fmean(similarities))
    signature = "n:4|sigma:6|case:lc|tok:treebank-like|as:cider-d"
    return mean_of(scores, protocol.spaced_signature(signature))


def _clipped_cosine(text: dict[NGram, float], reference: dict[NGram, float]) -> float:
    """Clipping keeps a text from gaining by repeating a rare n-gram."""
    product = sum(min(text[x], weight) * weight for x, weight in reference.items() if x in text)
    return product and product / (math.hypot(*text.values()) * math.hypot(*reference.values()))


def diversity(
    predictions: Sequence[str], records: Sequence[Record], protocol: Protocol
) -> dict[str, Measurement]:
    """How long and how varied the predictions are. No n-gram spans two texts."""
    texts = [list(map(sys.intern, protocol.tokens(text))) for text in predictions]
    types = np.array([len(set(tokens)) for tokens in texts])

    def distinct(order: int, positions: Sequence[int]) -> int:
        return len({ngram for i in positions for ngram in count_ngrams(texts[i], order)})

    def share(order: int, positions: Sequence[int]) -> float:
        total = sum(max(len(texts[i]) - order + 1, 0) for i in positions)
        return 100 * distinct(order, positions) / max(total, 1)

    of_corpus = functools.partial(Measurement, protocol.signature, resamplable=False)
    return {
        "unique_tokens": of_corpus(functools.partial(distinct, 1)),
        "unique_tokens_summed": Measurement(protocol.signature, lambda x: int(types.take(x).sum())),
        "distinct1": of_corpus(functools.partial(share, 1)),
        "distinct2": of_corpus(functools.partial(share, 2)),
        "length": mean_of([len(tokens) for tokens in texts], protocol.signature),
    }
