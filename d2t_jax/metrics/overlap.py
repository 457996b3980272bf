"""Overlap with references, by the usual libraries: BLEU, chrF++, TER, ROUGE and METEOR."""

import dataclasses
import functools
import importlib.metadata
import itertools
import re
import types
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from d2t_jax.data.records import Record
from d2t_jax.errors import UserError
from d2t_jax.metrics.metric import Measurement, Protocol, mean_of
from d2t_jax.metrics.ngrams import coco_tokens, common_subsequence

if TYPE_CHECKING:
    from sacrebleu.metrics.base import Metric as Scorer

ROUGE_KINDS = ("rouge1", "rouge2", "rougeL")
_ROUGE_SUFFIXES = ("_precision", "_recall", "")
"""In the order of rouge-score's tuples."""
_COCO_BETA = 1.2
_CACHED_WORDS = 2**16
# It is part of the scores' definition, so it does not follow `language.sentences`.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[^\W\d]\.)\s+")


def bleu(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    from sacrebleu import BLEU

    # `lowercase` is for the signature, and `force` silences the warning about tokenised text.
    scorer = functools.partial(
        BLEU, lowercase=protocol.lowercase, tokenize=protocol.tokenizer, force=True
    )
    references = [record.references for record in records]
    if protocol.pad_references:
        most = max(map(len, references))
        references = [texts + ("",) * (most - len(texts)) for texts in references]

    def sentence_score(position: int) -> float:
        # Without `effective_order`, a perfect text of under four tokens would score 0.
        text, group = predictions[position], references[position]
        return scorer(effective_order=True).sentence_score(text, group).score

    measured = _corpus_score(scorer(), predictions, references)
    return dataclasses.replace(measured, sentence_score=sentence_score)


def chrf(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    from sacrebleu import CHRF

    scorer = CHRF(lowercase=protocol.lowercase, word_order=2)
    return _corpus_score(scorer, predictions, [record.references for record in records])


def ter(predictions: Sequence[str], records: Sequence[Record], protocol: Protocol) -> Measurement:
    from sacrebleu import TER

    # Without `normalized`, a word and the full stop after it would be one token.
    scorer = TER(normalized=protocol.tokenizer == "13a", case_sensitive=not protocol.lowercase)
    texts = list(map(protocol.spaced, predictions))
    references = [list(map(protocol.spaced, record.references)) for record in records]
    if not protocol.ter_by_text:
        measured = _corpus_score(scorer, texts, references)
        return Measurement(protocol.spaced_signature(measured.signature), measured.over)
    best = [
        min(scorer.sentence_score(text, [reference]).score for reference in group)
        for text, group in zip(texts, references, strict=True)
    ]
    signature = f"{_signature(scorer, references)}|refs:best|mean:texts"
    return mean_of(best, protocol.spaced_signature(signature))


def _corpus_score(
    scorer: "Scorer", predictions: Sequence[str], references: Sequence[Sequence[str]]
) -> Measurement:
    """sacrebleu's `corpus_score` in its two halves, so that all selections share one count.

    It counts one input at a time, since it would hold the n-grams of all references at once.
    """
    counts = np.array(
        [
            scorer._extract_corpus_statistics([text], [[reference] for reference in group])[0]
            for text, group in zip(predictions, references, strict=True)
        ]
    )

    def over(positions: Sequence[int]) -> float:
        return scorer._compute_score_from_stats(counts.take(positions, 0).sum(0).tolist()).score

    return Measurement(_signature(scorer, references), over)


def _signature(scorer: "Scorer", references: Sequence[Sequence[str]]) -> str:
    sizes = set(map(len, references))
    scorer.num_refs = sizes.pop() if len(sizes) == 1 else -1  # sacrebleu writes -1 as "var".
    return str(scorer.get_signature())


def rouge(
    predictions: Sequence[str], records: Sequence[Record], protocol: Protocol
) -> dict[str, Measurement]:
    """F1, precision and recall of every kind, each against the reference with the best F1."""
    from rouge_score.rouge_scorer import RougeScorer

    is_summary = protocol.rouge_l == "summary"
    kinds = ["rouge1", "rouge2", "rougeLsum" if is_summary else "rougeL"]
    judges = ["rouge1"] * len(kinds) if is_summary else kinds
    scorer = RougeScorer(kinds, tokenizer=types.SimpleNamespace(tokenize=_words_in_any_script))
    version = importlib.metadata.version("rouge-score")
    signatures = [
        f"{kind}|refs:best-{judge}|case:lc|tok:words|stem:no|rouge-score:{version}"
        for kind, judge in zip(kinds, judges, strict=True)
    ]
    scores = np.empty((len(records), len(kinds), len(_ROUGE_SUFFIXES)))
    for row, prediction, record in zip(scores, predictions, records, strict=True):
        text, *references = map(protocol.spaced, (prediction, *record.references))
        each = [scorer.score(_as_lines(reference), _as_lines(text)) for reference in references]
        row[:] = [
            max(each, key=lambda score: score[judge].fmeasure)[kind]
            for kind, judge in zip(kinds, judges, strict=True)
        ]
        if protocol.rouge_l == "coco":
            row[-1] = _coco_rouge_l(text, references)
    if protocol.rouge_l == "coco":
        signatures[-1] = f"rougeL|refs:best-apart|beta:{_COCO_BETA}|case:lc|tok:treebank-like"
    return {
        name + suffix: mean_of(100 * scores[:, i, j], protocol.spaced_signature(signatures[i]))
        for i, name in enumerate(ROUGE_KINDS)
        for j, suffix in enumerate(_ROUGE_SUFFIXES)
    }


def _coco_rouge_l(text: str, references: Sequence[str]) -> tuple[float, float, float]:
    """The best precision and the best recall, which may be of two references, and their F-score."""
    tokens, precision, recall = coco_tokens(text), 0.0, 0.0
    for reference in map(coco_tokens, references):
        if common := common_subsequence(reference, tokens):
            precision = max(precision, common / len(tokens))
            recall = max(recall, common / len(reference))
    weight = _COCO_BETA**2
    f_score = (1 + weight) * precision * recall / (recall + weight * precision) if recall else 0.0
    return precision, recall, f_score


def _as_lines(text: str) -> str:
    """rouge-score takes a line for a sentence."""
    return "\n".join(_SENTENCE_END.split(text))


def _words_in_any_script(text: str) -> list[str]:
    """rouge-score's own tokenizer would read "Łódź" as "d"."""
    # `\w` would cut a word at a combining mark, such as a Devanagari vowel.
    runs = itertools.groupby(text.lower(), key=lambda x: unicodedata.category(x)[0] in "LNM")
    return ["".join(run) for is_word, run in runs if is_word]


def meteor(
    predictions: Sequence[str], records: Sequence[Record], protocol: Protocol
) -> Measurement:
    """NLTK's METEOR against the best reference. The challenges' Meteor 1.5 scores much lower."""
    import nltk
    from nltk.translate.meteor_score import meteor_score

    def words(text: str) -> list[str]:
        sentences = _SENTENCE_END.split(protocol.spaced(text))
        return [word for x in sentences for word in nltk.word_tokenize(x, preserve_line=True)]

    stemmer, wordnet = load_lexicon()
    scores = [
        meteor_score(map(words, record.references), words(text), stemmer=stemmer, wordnet=wordnet)
        for text, record in zip(predictions, records, strict=True)
    ]
    signature = protocol.spaced_signature(f"refs:best|case:lc|tok:nltk|nltk:{nltk.__version__}")
    return mean_of([100 * score for score in scores], signature)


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
