"""Overlap with references, by the usual libraries: BLEU, chrF++, TER, ROUGE and METEOR."""

import functools
import importlib.metadata
import itertools
import types
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from d2t_jax.data.english import split_sentences
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError
from d2t_jax.metrics.metric import Measurement, mean_of
from d2t_jax.metrics.protocols import Protocol

if TYPE_CHECKING:
    from sacrebleu.metrics.base import Metric as Scorer


def bleu(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    from sacrebleu import BLEU

    # `lowercase` is for the signature, and `force` silences the warning about tokenised text.
    scorer = BLEU(lowercase=protocol.lowercase, tokenize=protocol.tokenizer, force=True)
    return _measure(scorer, predictions, records, padding="" if protocol.pad_references else None)


def chrf(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    from sacrebleu import CHRF

    return _measure(CHRF(lowercase=protocol.lowercase, word_order=2), predictions, records)


def ter(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    from sacrebleu import TER

    # Without `normalized`, a word and the full stop after it would be one token.
    scorer = TER(normalized=protocol.tokenizer == "13a", case_sensitive=not protocol.lowercase)
    return _measure(scorer, predictions, records)


def _measure(
    scorer: "Scorer",
    predictions: Sequence[str],
    records: Sequence[Record],
    padding: str | None = None,
) -> Measurement:
    # None stands for an absent reference, and "" counts as a reference of length zero.
    references = (record.references for record in records)
    streams: list[Any] = list(itertools.zip_longest(*references, fillvalue=padding))
    # These are the two halves of `corpus_score`. Apart, all selections share one count of n-grams.
    counts = np.array(scorer._extract_corpus_statistics(predictions, streams))

    def over(positions: Sequence[int]) -> float:
        return scorer._compute_score_from_stats(counts.take(positions, 0).sum(0).tolist()).score

    return Measurement(str(scorer.get_signature()), over)


ROUGE_KINDS = ("rouge1", "rouge2", "rougeL")
_FIELDS = {"": "fmeasure", "_precision": "precision", "_recall": "recall"}


def rouge(
    predictions: Sequence[str], records: Sequence[Record], protocol: Protocol
) -> dict[str, Measurement]:
    """F1, precision and recall of every kind, each against the reference with the best F1."""
    from rouge_score.rouge_scorer import RougeScorer

    longest = "rougeLsum" if protocol.summary_rouge else "rougeL"
    scorer = RougeScorer(["rouge1", "rouge2", longest], tokenizer=_Words())
    # rouge-score takes a line for a sentence.
    scores = [
        [scorer.score(_as_lines(reference), _as_lines(text)) for reference in record.references]
        for text, record in zip(predictions, records, strict=True)
    ]
    version = importlib.metadata.version("rouge-score")
    measurements = {}
    for name, kind in zip(ROUGE_KINDS, scorer.rouge_types, strict=True):
        judge = "rouge1" if protocol.summary_rouge else kind
        best = [max(each, key=lambda score: score[judge].fmeasure)[kind] for each in scores]
        signature = f"{kind}|refs:best-{judge}|case:lc|tok:words|stem:no|rouge-score:{version}"
        for suffix, field in _FIELDS.items():
            values = [100 * getattr(score, field) for score in best]
            measurements[name + suffix] = mean_of(values, signature)
    return measurements


def _as_lines(text: str) -> str:
    return "\n".join(split_sentences(text))


class _Words:
    """rouge-score's own tokens, but in any script: it would read "Łódź" as "d"."""

    def tokenize(self, text: str) -> list[str]:
        runs = itertools.groupby(text.lower(), key=_is_in_word)
        return ["".join(run) for is_word, run in runs if is_word]


def _is_in_word(character: str) -> bool:
    # `\w` would cut a word at a combining mark, such as a Devanagari vowel.
    return unicodedata.category(character)[0] in "LNM"


_CACHED_WORDS = 2**16


def meteor(
    predictions: Sequence[str], records: Sequence[Record], protocol: Protocol
) -> Measurement:
    """The mean over inputs of the score against the best reference."""
    import nltk
    from nltk.translate.meteor_score import meteor_score

    stemmer, wordnet = load_lexicon()
    scores = [
        meteor_score(map(_words, record.references), _words(text), stemmer=stemmer, wordnet=wordnet)
        for text, record in zip(predictions, records, strict=True)
    ]
    signature = f"refs:best|case:lc|tok:nltk|nltk:{nltk.__version__}"
    return mean_of([100 * score for score in scores], signature)


def _words(text: str) -> list[str]:
    from nltk.tokenize import word_tokenize

    sentences = split_sentences(text)
    return [word for each in sentences for word in word_tokenize(each, preserve_line=True)]


@functools.cache
def load_lexicon() -> tuple[Any, Any]:
    """A stemmer and a WordNet that look each word up once. NLTK would for every reference."""
    from nltk.corpus import wordnet
    from nltk.stem import PorterStemmer

    try:
        wordnet.ensure_loaded()
    except LookupError:
        raise UserError(
            "METEOR needs WordNet, which NLTK cannot find. "
            "Download it with: python -m nltk.downloader wordnet"
        ) from None
    cached = functools.lru_cache(_CACHED_WORDS)
    return (
        types.SimpleNamespace(stem=cached(PorterStemmer().stem)),
        types.SimpleNamespace(synsets=cached(wordnet.synsets)),
    )
