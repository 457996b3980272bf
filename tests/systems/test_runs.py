import json
import shutil

import pytest

from d2t_jax import memory
from d2t_jax.errors import UserError
from d2t_jax.runs.lifecycle import evaluate_run, train_run
from d2t_jax.systems.copy import CopySystem
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.seq2seq import system
from d2t_jax.systems.seq2seq.system import load_model
from d2t_jax.systems.training_run import TrainingRun
from tests import tiny


@pytest.fixture
def run(trained_run, tmp_path):
    return shutil.copytree(trained_run, tmp_path / "moved")


def config_of(run, **keys):
    return (
        RunFolder(run)
        .manifest()
        .config.override({k.replace("__", "."): x for k, x in keys.items()})
    )


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_moved_run_gives_its_stored_scores(run):
    scores = evaluate_run(str(run), None, None, ["bleu", "chrf"], {}, None)
    best = min((row for row in tiny.metrics(run) if "dev_loss" in row), key=lambda x: x["dev_loss"])
    stored = json.loads((run / "scores/test.json").read_text())
    assert stored.items() >= (scores.to_json() | {"step": best["step"]}).items()
    assert any((run / "tensorboard").iterdir())


def test_a_run_resumes_without_its_base_model_and_with_moved_data(tiny_inputs, tmp_path):
    model = shutil.copytree(tiny_inputs["model__name"], tmp_path / "model")
    keys = tiny_inputs | {
        "model__name": model,
        "train__best_by": "bleu",
        "decode__length_margin": 1,
    }
    train_run(tiny.config(**keys, train__max_steps=1), tmp_path / "run", final_test=False)
    shutil.rmtree(model)
    keys["data__path"] = shutil.copytree(tiny_inputs["data__path"], tmp_path / "data")
    train_run(tiny.config(**keys, train__max_steps=2), tmp_path / "run", final_test=False)
    assert ["dev_bleu" in row for row in tiny.metrics(tmp_path / "run")] == [True, True]


@pytest.mark.parametrize(
    ("given", "signed"),
    [
        ({}, "search:exact|beams:4|lp:1.0|maxlen:2n+32|precision:float32"),
        ({"decode.precision": "bfloat16", "decode.beam_size": 1}, "search:exact|beams:1|"),
        ({"decode.precision": "int8"}, "search:shortcuts|beams:4|"),
    ],
)
def test_a_score_names_its_search_which_is_exact_unless_int8_is_asked_for(
    run, given, signed, monkeypatch
):
    stored = json.loads((run / "config.json").read_text())
    stored["config"]["decode"] |= {"precision": "auto", "exact": "decode.precision" in given}
    (run / "config.json").write_text(json.dumps(stored))
    used = []
    monkeypatch.setattr(
        system.Seq2Seq, "load", lambda saved: used.append(saved.config.decode) or CopySystem()
    )
    scores = evaluate_run(str(run), None, None, ["bleu"], given, None)
    assert signed in scores.signatures["bleu"]
    assert used[0].takes_shortcuts == ("shortcuts" in signed)
    assert used[0].precision == given.get("decode.precision", "float32")
    if not given:
        assert train_run(config_of(run), run).signatures["bleu"] == scores.signatures["bleu"]
        assert used[-1] == used[0]


def test_another_config_or_other_data_overwrites_nothing(run, tmp_path):
    before = content(run)
    with pytest.raises(UserError, match=r"another config: train\.seed is 0 there and 1 here"):
        train_run(config_of(run, train__seed=1), run)
    other = tiny.write_records(tmp_path / "other.jsonl", tiny.records(30, seed=9))
    with pytest.raises(UserError, match="trained on other data"):
        train_run(config_of(run, data__path=other), run)
    with (
        TrainingRun(config_of(run), run).locked(),
        pytest.raises(UserError, match="Another process is training"),
    ):
        train_run(config_of(run), run)
    assert content(run) == before


def test_a_file_that_would_split_otherwise_is_not_scored(run, tmp_path):
    other = tiny.write_records(tmp_path / "other.jsonl", tiny.records(30, seed=9))
    with pytest.raises(UserError, match="not the file that the run was trained on"):
        evaluate_run(str(run), None, None, ["bleu"], {}, str(other))


def test_a_folder_with_other_files_is_refused(run, tmp_path):
    with pytest.raises(UserError, match="not empty and is not a run folder"):
        train_run(config_of(run), tmp_path)


def test_a_wrong_model_leaves_no_folder(run, tmp_path):
    with pytest.raises(UserError, match="There is no folder"):
        train_run(config_of(run, model__name=tmp_path / "absent"), tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_too_little_memory_names_the_settings(run, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "physical_memory", lambda: 1000)
    with pytest.raises(UserError, match=r"Out of memory\. Raise train\.accumulation"):
        train_run(config_of(run), tmp_path / "new")


def test_a_newer_format_and_a_damaged_checkpoint_are_named(run):
    for path in run.glob("checkpoints/*/weights/**/d/*"):
        path.write_bytes(b"")
    with pytest.raises(UserError, match="Cannot read the checkpoint"):
        load_model(str(run))
    stored = json.loads((run / "config.json").read_text())
    (run / "config.json").write_text(json.dumps(stored | {"format_version": 99}))
    with pytest.raises(UserError, match="newer d2t_jax"):
        load_model(str(run))
