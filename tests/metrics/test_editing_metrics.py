import json

import numpy as np
import pytest

from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.metrics import printing
from d2t_jax.metrics.scoring import score
from d2t_jax.models import classifier
from tests import tiny

FACTS = (Fact("Ada", "home", "Oz"), Fact("Ada", "pet", "Toto"))


def test_sari_and_exact_match():
    def scores(text):
        record = Record((), ("a b x",), source="a b c")
        return list(score([text], [record], metrics=["sari", "exact_match"]).overall.values())

    assert scores("a b x") == [100, 100]
    # A copy keeps with F1 4/5, 2/3, 0 and 1. It adds and deletes rightly only where no 4-gram is.
    assert scores("a b c") == [pytest.approx(100 * (4 / 5 + 2 / 3 + 1 + 2) / 12), 0]
    with pytest.raises(UserError, match="made from"):
        score(["a"], [Record((), ("a",))], metrics=["sari"])


def test_nlgi_sorts_texts_into_four_classes_and_names_what_is_omitted(monkeypatch, tmp_path):
    class ByNames:
        """Entails when the second text has no name that the first lacks."""

        def __init__(self, name):
            pass

        def logits(self, pairs):
            names = ("Oz", "Toto", "Bo")
            return np.array([[0.5, all(x in a for x in names if x in b)] for a, b in pairs])

    monkeypatch.setattr(classifier, "PairClassifier", ByNames)
    (tmp_path / "config.json").write_text('{"id2label": {"0": "NEUTRAL", "1": "ENTAILMENT"}}')
    texts = ["Oz Toto", "Toto Oz", "Oz", "Oz Toto Bo", "Bo"]
    found = score(texts, [Record(FACTS)] * 5, metrics=["nlgi"], nli_model=str(tmp_path))
    assert list(found.overall.values()) == [40, 20, 20, 20]
    examples = json.loads(printing.as_json({"a": found}, 2, per_example=True))["per_example"]
    assert [x["nlgi_class"] for x in examples] == ["OK", "OK", "O", "H", "O+H"]
    assert examples[2]["omitted"] == [["Ada", "pet", "Toto"]]
    assert 'omitted: [["Ada", "pet", "Toto"]]' in printing.as_text({"a": found}, 2, True)


def test_a_texts_perplexity_does_not_depend_on_its_neighbours(tmp_path):
    def each(*texts):
        model = str(tiny.write_gpt2(tmp_path))
        found = score(
            texts, [Record(())] * len(texts), metrics=["perplexity"], language_model=model
        )
        return [example["perplexity"] for example in found.per_example()]

    assert each("Ada likes tea.", "Bo")[1] == pytest.approx(each("Bo")[0], abs=0.02)
    with pytest.raises(UserError, match="prediction 2"):
        each("Bo", " ")
    with pytest.raises(UserError, match="at most 128"):
        each("Bo " * 99)
