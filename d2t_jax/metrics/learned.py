"""Scores from pretrained models: BERTScore, BLEURT, perplexity and NLGI."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.inputs.templates import Templates
from d2t_jax.metrics.metric import Measurement, Protocol, mean_of

BERTSCORE_MODEL = "FacebookAI/roberta-large"
BLEURT_MODEL = "lucadiliello/BLEURT-20"
LANGUAGE_MODEL = "openai-community/gpt2"

# The layers that BERTScore's authors found closest to human judgement.
_LAYERS = {
    "roberta-large": 17,
    "roberta-large-mnli": 19,
    "roberta-base": 10,
    "distilroberta-base": 5,
    "bert-base-uncased": 9,
    "bert-large-uncased": 18,
    "bert-base-multilingual-cased": 9,
}
_INPUTS_AT_ONCE = 256
NLI_MODEL = "FacebookAI/roberta-large-mnli"
NLGI_CLASSES = {"nlgi": "OK", "nlgi_omission": "O", "nlgi_hallucination": "H", "nlgi_both": "O+H"}


def bertscore(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: Protocol,
    bertscore_model: str = BERTSCORE_MODEL,
) -> Measurement:
    """BERTScore F1 (Zhang et al. 2020) against the best reference, without idf or rescaling."""
    from d2t_jax.models.bert import Encoder

    name, layer = _name_and_layer(bertscore_model)
    encoder = Encoder(name, layers=layer)
    scores = []
    starts = range(0, len(records), _INPUTS_AT_ONCE)
    for start in tqdm(starts, "BERTScore", leave=False, disable=None):
        some = slice(start, start + _INPUTS_AT_ONCE)
        pairs = list(zip(predictions[some], records[some], strict=True))
        texts = list(dict.fromkeys(x for text, record in pairs for x in (text, *record.references)))
        tokens = [encoding.ids for encoding in encoder.tokenize([text.strip() for text in texts])]
        states = dict(zip(texts, map(_unit, encoder.states(tokens)), strict=True))
        for text, record in pairs:
            scores.append(100 * max(_f1(states[text], states[x]) for x in record.references))
    return mean_of(
        scores, f"model:{name}|layer:{layer}|idf:no|rescale:no|prefix_space:no|refs:best"
    )


def check_bertscore(bertscore_model: str = BERTSCORE_MODEL) -> None:
    """Refuses a model that is not to be had, or that lacks the layer."""
    from d2t_jax.models import bert, hub

    name, layer = _name_and_layer(bertscore_model)
    bert.read_config(hub.locate(name, weights=False).json("config.json"), layer, with_head=False)
    hub.locate(name)


def _name_and_layer(model: str) -> tuple[str, int]:
    if given := re.fullmatch(r"(.+):(\d+)", model):
        return given[1], int(given[2])
    require(
        Path(model).name in _LAYERS,
        f"BERTScore has no usual layer for {model}. Name one, as in --bertscore_model={model}:9.",
    )
    return model, _LAYERS[Path(model).name]


def _unit(states: Float[np.ndarray, "tokens width"]) -> Float[np.ndarray, "tokens width"]:
    return states / np.linalg.norm(states, axis=-1, keepdims=True)


def _f1(text: Float[np.ndarray, "tokens width"], reference: Float[np.ndarray, "_ width"]) -> float:
    """BERTScore's F1 for one pair. Start and end tokens may be matched, but need no match."""
    if min(len(text), len(reference)) <= 2:
        return 0.0
    cosines = text @ reference.T
    precision, recall = cosines[1:-1].max(axis=1).mean(), cosines[:, 1:-1].max(axis=0).mean()
    return float(2 * precision * recall / (precision + recall))


def bleurt(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: Protocol,
    bleurt_model: str = BLEURT_MODEL,
) -> Measurement:
    """BLEURT (Sellam et al. 2020) against the best reference, from a PyTorch checkpoint."""
    from d2t_jax.models.classifier import PairClassifier

    pairs = [
        (reference, text)
        for text, record in zip(predictions, records, strict=True)
        for reference in record.references
    ]
    scores = iter(PairClassifier(bleurt_model).logits(pairs)[:, 0].tolist())
    best = [max(next(scores) for _ in record.references) for record in records]
    return mean_of([100 * score for score in best], f"model:{bleurt_model}|refs:best|scale:100")


def check_bleurt(bleurt_model: str = BLEURT_MODEL) -> None:
    from d2t_jax.models import hub

    stored = hub.locate(bleurt_model, weights=False).json("config.json")
    require(
        stored.get("model_type") == "bleurt" or len(stored.get("id2label", ())) == 1,
        f"{bleurt_model} does not give one score for a pair. Choose one like {BLEURT_MODEL}.",
    )


def perplexity(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: Protocol,
    language_model: str = LANGUAGE_MODEL,
) -> Measurement:
    """The mean of each text's perplexity under GPT-2, with a start token before it."""
    from d2t_jax.models.gpt2 import LanguageModel

    empty = np.flatnonzero([not text.strip() for text in predictions]) + 1
    require(
        not len(empty),
        f"An empty text has no perplexity (prediction {', '.join(map(str, empty[:5]))}). "
        "Leave that metric out.",
    )
    means = LanguageModel(language_model).mean_log_probabilities(predictions)
    return mean_of([math.exp(-x) for x in means], f"model:{language_model}|start:yes|mean:texts")


def check_perplexity(language_model: str = LANGUAGE_MODEL) -> None:
    from d2t_jax.models import gpt2, hub

    gpt2.read_config(hub.locate(language_model, weights=False).json("config.json"))


class NlgiClassifier:
    """NLGI (Dušek and Kasner 2020): do the facts entail the text, and the text each fact?"""

    def __init__(self, model: str, templates: Sequence[str] = ()) -> None:
        from d2t_jax.models.classifier import PairClassifier

        self._classifier, self._entailment = PairClassifier(model), entailment_class(model)
        self._sentences = Templates.read(templates)

    def verdicts(self, texts: Sequence[str], records: Sequence[Record]) -> list[dict[str, object]]:
        """Each text's class, and the facts that it omits."""
        said = [list(map(self._sentences.first, record.facts_to_state)) for record in records]
        checks = [
            [(" ".join(facts), text), (text, " ".join(facts)), *((text, fact) for fact in facts)]
            for text, facts in zip(texts, said, strict=True)
        ]
        pairs = list(dict.fromkeys(pair for some in checks for pair in some))
        likeliest = self._classifier.logits(pairs).argmax(axis=-1)
        entails = dict(zip(pairs, (likeliest == self._entailment).tolist(), strict=True))
        verdicts: list[dict[str, object]] = []
        for record, some in zip(records, checks, strict=True):
            supported, complete, *each = (entails[pair] for pair in some)
            judged = zip(record.facts_to_state, each, strict=True)
            omitted = [list(fact) for fact, is_stated in judged if not is_stated]
            faults = ["O"] * (not complete or bool(omitted)) + ["H"] * (not supported)
            verdicts.append({"nlgi_class": "+".join(faults) or "OK", "omitted": omitted})
        return verdicts


def nlgi(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: Protocol,
    nli_model: str = NLI_MODEL,
    templates: Sequence[str] = (),
) -> dict[str, Measurement]:
    """The percentage of texts in each class."""
    details = NlgiClassifier(nli_model, templates).verdicts(predictions, records)
    signature = f"model:{nli_model}|templates:{','.join(templates) or 'none'}"
    return {
        name: mean_of([100 * (x["nlgi_class"] == kind) for x in details], signature, details)
        for name, kind in NLGI_CLASSES.items()
    }


def check_nlgi(nli_model: str = NLI_MODEL, templates: Sequence[str] = ()) -> None:
    Templates.read(templates)
    entailment_class(nli_model)


def entailment_class(model: str) -> int:
    from d2t_jax.models import hub

    labels = hub.locate(model, weights=False).json("config.json").get("id2label", {})
    found = [int(index) for index, label in labels.items() if str(label).lower() == "entailment"]
    require(bool(found), f"{model} has no class for entailment. Choose one like {NLI_MODEL}.")
    return found[0]
