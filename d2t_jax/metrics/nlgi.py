"""NLGI (Dušek and Kasner 2020): do the facts entail the text, and the text each fact?"""

from collections.abc import Sequence

from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.inputs.templates import Templates
from d2t_jax.metrics.metric import Measurement, mean_of
from d2t_jax.metrics.protocols import Protocol

DEFAULT_MODEL = "FacebookAI/roberta-large-mnli"
CLASSES = {"nlgi": "OK", "nlgi_omission": "O", "nlgi_hallucination": "H", "nlgi_both": "O+H"}


class Judge:
    def __init__(self, model: str, templates: Sequence[str] = ()) -> None:
        from d2t_jax.models.classifier import PairClassifier

        self._classifier, self._entailment = PairClassifier(model), _entailment(model)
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
    nli_model: str = DEFAULT_MODEL,
    templates: Sequence[str] = (),
) -> dict[str, Measurement]:
    """The percentage of texts in each class."""
    details = Judge(nli_model, templates).verdicts(predictions, records)
    signature = f"model:{nli_model}|templates:{','.join(templates) or 'none'}"
    return {
        name: mean_of([100 * (x["nlgi_class"] == kind) for x in details], signature, details)
        for name, kind in CLASSES.items()
    }


def check(nli_model: str = DEFAULT_MODEL, templates: Sequence[str] = ()) -> None:
    Templates.read(templates)
    _entailment(nli_model)


def _entailment(model: str) -> int:
    from d2t_jax.models import hub

    labels = hub.locate(model, weights=False).json("config.json").get("id2label", {})
    found = [int(index) for index, label in labels.items() if str(label).lower() == "entailment"]
    require(bool(found), f"{model} has no class for entailment. Choose one like {DEFAULT_MODEL}.")
    return found[0]
