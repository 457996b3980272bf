"""The metrics by name. Importing this loads no scoring library."""

import functools
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from d2t_jax.data.records import Record
from d2t_jax.metrics import edits, facts, learned, ngrams, overlap, slot_errors
from d2t_jax.metrics.metric import Measurement, Metric, Protocol, mean_of
from d2t_jax.plugins import Plugin, Registry

Value = TypeVar("Value")

_of_predictions = functools.partial(Metric, measure=ngrams.diversity, needs_references=False)
_of_facts = functools.partial(Metric, prepared=False, needs_facts=True, needs_references=False)


def _of_plugin(plugin: Plugin) -> Metric:
    """A plugin scores each text, or else gives one number for all."""

    def measure(texts: Sequence[str], records: Sequence[Record], _: Protocol) -> Measurement:
        def scores(places: Sequence[int]) -> np.ndarray:
            found = plugin([texts[at] for at in places], [records[at] for at in places])
            return plugin.run(lambda: np.asarray(found, float))

        signature = f"plugin:{plugin.name}|source:{plugin.digest}"
        found = scores(range(len(texts)))
        plugin.require(
            found.shape in ((), (len(texts),)) and bool(np.isfinite(found).all()),
            "return a finite number for each text, or one for all",
        )
        if found.ndim:
            return mean_of(found, signature)
        return Measurement(signature, lambda places: float(scores(places)))

    return Metric(
        plugin.name, measure, plugin.higher_is_better, prepared=False, needs_references=False
    )


_BUILT_IN = {
    "bleu": Metric("BLEU", overlap.bleu),
    "chrf": Metric("chrF++", overlap.chrf),
    "ter": Metric("TER (sacrebleu)", overlap.ter, higher_is_better=False, variant="sacrebleu"),
    **{
        kind + suffix: Metric(f"ROUGE-{kind[-1]}{label}", overlap.rouge)
        for kind in overlap.ROUGE_KINDS
        for suffix, label in [("", ""), ("_precision", " (P)"), ("_recall", " (R)")]
    },
    "meteor": Metric(
        "METEOR (NLTK)", overlap.meteor, variant="nltk", check_installed=overlap.load_lexicon
    ),
    "nist": Metric("NIST", ngrams.nist),
    "cider": Metric("CIDEr", ngrams.cider),
    "bertscore": Metric(
        "BERTScore",
        learned.bertscore,
        prepared=False,
        options=("bertscore_model",),
        check_installed=learned.check_bertscore,
    ),
    "bleurt": Metric(
        "BLEURT",
        learned.bleurt,
        prepared=False,
        options=("bleurt_model",),
        check_installed=learned.check_bleurt,
    ),
    "sari": Metric("SARI", edits.sari, options=("templates",), check_record=edits.check_source),
    "exact_match": Metric("Exact match", edits.exact_match),
    "perplexity": Metric(
        "Perplexity",
        learned.perplexity,
        higher_is_better=False,
        prepared=False,
        needs_references=False,
        options=("language_model",),
        check_installed=learned.check_perplexity,
    ),
    **{
        name: _of_facts(
            f"NLGI {kind}",
            learned.nlgi,
            higher_is_better=kind == "OK",
            options=("nli_model", "templates"),
            brings=tuple(learned.NLGI_CLASSES) if kind == "OK" else (),
            check_installed=learned.check_nlgi,
        )
        for name, kind in learned.NLGI_CLASSES.items()
    },
    "stated": _of_facts("Values stated", facts.stated_and_invented, options=("aliases",)),
    "invented": _of_facts(
        "Invented numbers", facts.stated_and_invented, higher_is_better=False, options=("aliases",)
    ),
    "parent": _of_facts("PARENT", facts.parent, needs_references=True),
    "slot_error_rate": _of_facts(
        "Slot error rate (d2t)",
        slot_errors.slot_error_rate,
        higher_is_better=False,
        variant="d2t",
        check_record=slot_errors.slots_of,
    ),
    "unique_tokens": _of_predictions("Unique tokens"),
    "unique_tokens_summed": _of_predictions("Unique tokens (summed)"),
    "distinct1": _of_predictions("Distinct-1"),
    "distinct2": _of_predictions("Distinct-2"),
    "length": _of_predictions("Length"),
}
METRICS: Registry[Metric] = Registry("metric", _BUILT_IN, adapt=_of_plugin)


def reported_name(metric: str) -> str:
    """A metric's name in results, such as `meteor_nltk`, which no challenge's figure equals."""
    variant = METRICS[metric].variant
    return f"{metric}_{variant}" if variant else metric


def by_reported_name(by_metric: Mapping[str, Value]) -> dict[str, Value]:
    return {reported_name(metric): value for metric, value in by_metric.items()}
