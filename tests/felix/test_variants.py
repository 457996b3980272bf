"""Runs with more stages than FELIX's two."""

import dataclasses
import itertools
import json
import shutil

import numpy as np
import pytest

from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.runs.lifecycle import load_system, train_run
from d2t_jax.systems.felix.lexicalizer import GENERATED, is_sound
from d2t_jax.systems.seq2seq.system import Seq2Seq
from tests import tiny

BASELINE = {"model__kind": "templates", "edit__language_model": None}


@pytest.mark.parametrize(
    ("text", "as_published", "mended"),
    [
        ("Ada King was born in St. Ives.", True, True),
        ("She was born in St. Ives.", False, False),
        ("Ada King was born in St. Ives in 1815.", False, False),
        ("Ada King was born in St. Ives, England.", True, False),
        ("Ada King was not born in St. Ives.", False, False),
        ("Ada King was born in St. Ives, but not raised there.", True, False),
        ("Ada King was born in St. Ives. It rained.", True, False),
        ("", False, False),
    ],
)
def test_a_generated_sentence_must_state_its_fact_and_no_more(text, as_published, mended):
    fact = Fact("Ada_King", "birthPlace", "St._Ives")
    assert (is_sound(fact, text, False), is_sound(fact, text, True)) == (as_published, mended)


def test_a_run_keeps_its_sentence_model_and_caches_what_it_writes(
    tiny_inputs, trained_run, tmp_path, monkeypatch
):
    writer = shutil.copytree(trained_run, tmp_path / "writer")
    keys = BASELINE | {"data__path": tiny_inputs["data__path"], "edit__sentence_model": writer}
    train_run(tiny.config(**keys), tmp_path / "run", final_test=False)
    shutil.rmtree(writer)
    record = Record((Fact("Ada", "likes", "tea"), Fact("Ada", "likes", "Quux zorp")))
    (output,) = load_system(str(tmp_path / "run")).stream([record])
    assert [step["template"] for step in output.steps] == [GENERATED, "<subject> likes <object>."]
    assert output.text.endswith("Ada likes tea. Ada likes Quux zorp.")
    monkeypatch.delattr(Seq2Seq, "finished_texts")
    assert load_system(str(tmp_path / "run")).generate([record]) == [output.text]


def test_the_ordering_model_learns_an_order_that_the_input_lacks(tiny_inputs, tmp_path):
    def likes_first(record):
        facts = sorted(record.facts, key=lambda fact: fact.predicate != "likes")
        return dataclasses.replace(record, references=(" ".join(" ".join(x) + "." for x in facts),))

    for seed, (split, count) in enumerate([("train", 600), ("dev", 60), ("test", 9)]):
        some = [
            x for x in tiny.records(count, seed) if len({f.object for f in x.facts}) == len(x.facts)
        ]
        tiny.write_records(tmp_path / f"data/{split}.jsonl", map(likes_first, some))
    keys = BASELINE | {"data__path": tmp_path / "data", "model__dropout": 0}
    keys |= {"order__by": "predicted", "order__model": tiny_inputs["model__name"]}
    train_run(tiny.config(**keys, order__epochs=6, order__learning_rate=0.003), tmp_path / "run")
    scores = json.loads((tmp_path / "run/orderer/scores.json").read_text())["whole"]
    for name in ("accuracy", "kendall_tau"):
        assert scores["predicted"][name] > max(0.9, scores["input"][name], scores["random"][name])

    record = Record((Fact("Bo", "hates", "tea"), Fact("Bo", "likes", "red")), ("Tea, then red.",))
    texts = {
        by: load_system(str(tmp_path / "run"), {"order.by": by}).generate([record])[0][:8]
        for by in ("none", "gold", "predicted")
    }
    assert texts == {"none": "Bo hates", "gold": "Bo hates", "predicted": "Bo likes"}
    with pytest.raises(UserError, match="an input has none"):
        load_system(str(tmp_path / "run"), {"order.by": "gold"}).generate([Record(record.facts)])


@pytest.fixture
def mixed(felix_bert, tmp_path):
    """FELIX as published. Its own pairs are as long as the corpus's, so few shapes compile."""
    entries = []
    for name, (liked, hated) in itertools.product(tiny.NAMES, [("tea", "red"), ("blue", "jazz")]):
        facts = (Fact(name, "likes", liked), Fact(name, "hates", hated))
        entries.append(Record(facts[:1], (f"{name} likes {liked}.",)))
        entries.append(Record(facts[1:], (f"{name} hates {hated}.",)))
        entries.append(Record(facts, (f"{name} likes {liked} and hates {hated}.",)))
    tiny.write_records(tmp_path / "data/train.jsonl", entries)
    return {
        "model__kind": "felix",
        "model__name": felix_bert,
        "data__path": tmp_path / "data",
        "edit__window": 32,
        "edit__language_model": None,
        "edit__pairs": "all",
        "edit__alignment": "nearest",
        "edit__tagger": "feed_forward",
        "edit__balance_tags": True,
        "edit__order_prior": 0,
        "edit__mend": False,
        "edit__keep_words": False,
        "mix__path": tiny.write_fusions(tmp_path / "fusions", 128),
        "train__pack": False,
        "train__decay": "constant",
    }


def test_the_published_form_is_pretrained_and_resumes_with_the_same_draws(mixed, tmp_path):
    keys = mixed | {"mix__pretrain": True, "mix__share": 0.5, "train__epochs": 2}
    train_run(tiny.config(**keys), run := tmp_path / "run", final_test=False)
    for stage in ("tagger", "inserter"):
        assert tiny.losses(run / stage)[0] < tiny.losses(run / "pretraining" / stage)[0] / 2
    resumed = shutil.copytree(
        run, tmp_path / "resumed", ignore=lambda at, _: ["tagger"] * (at == str(run))
    )
    for epochs in (1.5, 2):
        train_run(tiny.config(**keys | {"train__epochs": epochs}), resumed, final_test=False)
    np.testing.assert_array_equal(*(tiny.losses(x / "tagger") for x in (run, resumed)))
    tiny.write_fusions(mixed["mix__path"], 41)
    with pytest.raises(UserError, match="other data"):
        train_run(tiny.config(**keys), run)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "no effect while mix.share is 0"),
        ({"mix__share": 0.5, "mix__name": "wikisplit"}, "has no validation.tsv"),
        ({"mix__share": 0.5, "edit__sentence_model": "felix_webnlg"}, "sequence-to-sequence"),
    ],
)
def test_a_mistake_leaves_no_folder(mixed, keys, message, tmp_path):
    with pytest.raises(UserError, match=message):
        train_run(tiny.config(**mixed | keys), tmp_path / "run")
    assert not (tmp_path / "run").exists()
