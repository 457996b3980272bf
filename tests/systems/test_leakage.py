"""No score rests unnoticed on inputs that training has seen."""

import json

import pytest

from d2t_jax.config import Config
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.runs.lifecycle import evaluate_run, train_run
from d2t_jax.systems import leakage
from d2t_jax.systems.training_run import TrainingRun
from tests import tiny


def write_data(folder, **splits):
    for split, numbers in splits.items():
        texts = ((n, (f"Mug {n} is red.", f"A red mug {n}.")) for n in numbers)
        records = [Record((Fact(f"Mug {n}", "colour", "red"),), said) for n, said in texts]
        tiny.write_records(folder / f"{split}.jsonl", records)
    return folder


def copy_run(folder, keys=None, **splits):
    """A run that takes no time to train."""
    data = {"model.kind": "copy", "data.path": write_data(folder.with_suffix(".data"), **splits)}
    train_run(Config().override(data | (keys or {})), folder)
    return folder


def stored_scores(run):
    return json.loads((run / "scores/test.json").read_text())


@pytest.mark.parametrize("keeps", [False, True])
def test_the_overlap_is_stored_with_the_scores(keeps, tmp_path):
    keys = {"data.keep_overlap": keeps}
    run = copy_run(tmp_path / "run", keys, train=range(6), dev=[0, 7], test=[1, 2, 8])
    stored = stored_scores(run)
    assert stored["left_out_of_training"] == (0 if keeps else 3)
    assert stored["seen_in_training"] == {"data": 2 if keeps else 0}
    assert stored["dev_seen_in_training"] == {"data": 1 if keeps else 0}
    table = evaluate_run(str(run), None, None, ["bleu"], {}, None).table()
    assert ("seen in training: 2 through data" in table) == keeps


@pytest.mark.parametrize(
    ("key", "keys"),
    [
        ("model.name", {}),
        ("distill.teacher", {}),
        ("augment.paraphrase_model", {"augment.strategy": "paraphrase"}),
        ("edit.teacher", {"model.kind": "felix"}),
        ("edit.sentence_model", {"model.kind": "templates"}),
        ("order.model", {"model.kind": "templates", "order.by": "predicted"}),
    ],
)
@pytest.mark.parametrize("is_listed", [True, False])
def test_a_model_that_has_seen_the_test_inputs_is_refused(key, keys, is_listed, tmp_path):
    other = copy_run(tmp_path / "other", train=range(5))
    if not is_listed:
        (other / leakage.FILE).unlink()
    config = Config().override(keys | {key: other})

    def begin(test, **more):
        data = write_data(tmp_path / "data", train=[0, 1], test=test)
        return TrainingRun(config.override({"data.path": data, **more}), tmp_path / "run")

    with pytest.raises(UserError, match=f"{key}: .* has learned from 1 of the 2 inputs of test"):
        begin([4, 5])
    assert leakage.count((run := begin([5, 6])).seen, run.test)[key] == 0
    run = begin([4, 5], **{"data.keep_overlap": True})
    assert leakage.count(run.seen, run.test) == {"data": 0, key: 1}


def test_what_a_model_has_seen_is_handed_down(tmp_path):
    first = copy_run(tmp_path / "first", train=[9])
    keys = {"model.name": first, "data.path": write_data(tmp_path / "data", train=[0])}
    TrainingRun(Config().override(keys), tmp_path / "second").begin()
    keys = {"model.name": tmp_path / "second", "data.path": write_data(tmp_path / "data", test=[9])}
    with pytest.raises(UserError, match="has learned from 1 of the 1 inputs"):
        TrainingRun(Config().override(keys), tmp_path / "third")


def test_a_paraphraser_must_not_know_the_texts_that_a_subset_leaves_out(tmp_path):
    other = copy_run(tmp_path / "other", {"data.paraphrases": True}, train=range(5))
    keys = {"augment.strategy": "paraphrase", "augment.paraphrase_model": other}
    config = Config().override(keys | {"data.path": other.with_suffix(".data")})
    TrainingRun(config, tmp_path / "run")
    with pytest.raises(UserError, match="texts of 4 training inputs that this run leaves out"):
        TrainingRun(config.override({"data.train_size": 1}), tmp_path / "run")


def test_examples_in_a_prompt_must_not_be_test_inputs(tmp_path):
    data = write_data(tmp_path / "data", train=[0], test=[1])
    config = Config().override({"data.path": data, "prompt.examples": data / "test.jsonl"})
    with pytest.raises(UserError, match=r"prompt\.examples"):
        TrainingRun(config, tmp_path / "run")


def test_what_is_not_known_of_a_model_is_handed_down(tmp_path):
    (export := tmp_path / "export").mkdir()
    (export / "d2t.json").write_text("{}")
    data = {"data.path": write_data(tmp_path / "data", train=[0], test=[1])}
    TrainingRun(Config().override(data | {"model.name": export}), tmp_path / "first").begin()
    run = TrainingRun(Config().override(data | {"model.name": tmp_path / "first"}), tmp_path / "b")
    assert leakage.count(run.seen, run.test)["model.name of model.name"] is None
