"""What every system gets from its recipe and from the run that trains it."""

import importlib.metadata
import shutil
import subprocess
import sys

import numpy as np
import pytest

import d2t_jax
from d2t_jax.config import Config, load_config
from d2t_jax.errors import UserError
from d2t_jax.models import hub
from d2t_jax.runs.lifecycle import evaluate_run, train_run
from d2t_jax.systems import training_run
from d2t_jax.systems.felix import orderer
from d2t_jax.systems.registry import RECIPES, recipe_for
from d2t_jax.systems.run_folder import RunFolder
from tests import tiny


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("t5_small_webnlg", "edit.window", 64),
        ("t5_small_webnlg", "model.heads", 4),
        ("transformer_webnlg", "order.by", "gold"),
        ("sampson_copy_webnlg", "mix.share", 0.5),
        ("felix_webnlg", "decode.beam_size", 2),
        ("felix_webnlg", "model.layers", 2),
        ("felix_webnlg", "train.curriculum", True),
        ("templates_webnlg", "augment.strategy", "erase"),
    ],
)
def test_a_key_that_a_system_does_not_read_is_refused(name, key, value):
    with pytest.raises(UserError, match=f"{key} does not apply to model.kind="):
        recipe_for(load_config(name, {key: value}))


def test_the_first_host_acts_only_once_all_hosts_have_come(tiny_inputs, tmp_path, monkeypatch):
    run, events = training_run.TrainingRun(tiny.config(**tiny_inputs), tmp_path), []
    monkeypatch.setattr(training_run.hosts, "gather", lambda x: events.append("meet") or [x])
    run.once(lambda: events.append("act"))
    assert events == ["meet", "act", "meet"]


def test_scoring_what_is_no_run_fetches_nothing(monkeypatch):
    monkeypatch.delattr(hub, "locate")
    with pytest.raises(UserError, match="is not a run folder"):
        evaluate_run("some/model", None, None, ["bleu"], {}, None)


def test_a_key_without_effect_is_named_if_the_user_gave_it(caplog):
    given = {"augment.erase_rate": 0.3, "train.epochs": 1}
    recipe_for(load_config("quickstart", given)).warn_of_idle(given)
    recipe_for(load_config("quickstart", given | {"augment.strategy": "erase"})).warn_of_idle(given)
    assert caplog.messages == ["With this config, augment.erase_rate will have no effect."]


def test_an_unknown_kind_names_the_nearest():
    with pytest.raises(UserError, match="Did you mean 'felix'"):
        recipe_for(Config().override({"model.kind": "felics"}))


def test_checking_a_config_of_any_system_starts_no_jax():
    program = f"""
import sys
from d2t_jax.systems.registry import find_recipe
from d2t_jax.config import Config
for kind in {list(RECIPES)}:
    find_recipe(kind)(Config()).idle_keys()
print("jax" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_a_generator_outlives_a_change_of_directory_and_a_move(trained_run, tmp_path, monkeypatch):
    shutil.copytree(trained_run, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    generator = d2t_jax.load("run")
    monkeypatch.chdir(tmp_path.parent)
    (tmp_path / "run").rename(tmp_path / "elsewhere")
    stored = (trained_run / "predictions/test.txt").read_text().splitlines()
    assert generator.generate(tiny.records(8, seed=2), guard="off") == stored


def test_a_resume_keeps_the_first_versions_and_what_auto_chose(
    tiny_inputs, tmp_path, monkeypatch, caplog
):
    def start(fastest, precision="auto"):
        monkeypatch.setattr(training_run, "product_dtype", lambda x: fastest if x == "auto" else x)
        config = tiny.config(**tiny_inputs, train__precision=precision)
        run = training_run.TrainingRun(config, tmp_path)
        run.begin()
        return run.config.train.precision

    assert start("bfloat16") == start("bfloat16") == "bfloat16"
    first = RunFolder(tmp_path).manifest()
    assert (first.config.train.precision, first.precision, first.resumes) == (
        "auto",
        "bfloat16",
        [],
    )

    monkeypatch.setattr(importlib.metadata, "version", lambda _: "99")
    assert start("float32") == "bfloat16"
    assert "--config.train.precision=float32" in caplog.text
    assert start("float32", "float32") == start("bfloat16") == "float32"
    last = RunFolder(tmp_path).manifest()
    assert (last.libraries, last.precision) == (first.libraries, "bfloat16")
    changes = [(each["libraries"]["jax"], each["precision"]) for each in last.resumes]
    assert changes == [("99", "bfloat16"), ("99", "float32")]


@pytest.fixture
def ordering(tiny_inputs):
    keys = {"model__kind": "templates", "edit__language_model": None, "order__by": "predicted"}
    keys |= {"data__path": tiny_inputs["data__path"], "data__train_size": 40}
    return keys | {"order__model": tiny_inputs["model__name"], "train__max_steps": 1}


def test_stages_that_start_later_use_the_commits_of_the_first_start(
    ordering, tiny_inputs, tmp_path, monkeypatch
):
    asked, head = [], "first"

    def locate(name, revision=None, weights=True, **_):
        asked.append((name, revision or head))
        return hub.ModelFiles(locate_folder(tiny_inputs["model__name"]).folder, revision or head)

    def fit(*_, **__):
        raise InterruptedError

    locate_folder = hub.locate
    monkeypatch.setattr(hub, "locate", locate)
    monkeypatch.setattr(training_run.TrainingRun, "fit", fit)
    sentences = tmp_path / "sentences.py"
    sentences.write_text("from d2t_jax.config import Config as get_config")
    ordering["order__model"] = "some/orderer"
    for name, more in (("orders", {}), ("sentences", {"edit__sentence_model": sentences})):
        for head in ("first", "second"):  # noqa: B007
            asked.clear()
            shutil.rmtree(tmp_path / name / "orderer", ignore_errors=True)
            with pytest.raises(InterruptedError):
                train_run(tiny.config(**ordering, **more), tmp_path / name)
        assert asked == [("google-t5/t5-small" if more else "some/orderer", "first")]


def test_freezing_berts_vocabulary_spares_the_ordering_model(ordering, tmp_path):
    config = tiny.config(**ordering, edit__freeze_vocabulary=True)
    train_run(config, tmp_path, final_test=False)
    before = orderer.initial_orderer(config).weights()["base.embedding"]
    after = orderer.stored_orderer(RunFolder(tmp_path)).weights()["base.embedding"]
    assert not np.array_equal(before, after)


def test_freezing_the_vocabulary_freezes_berts_token_embedding_alone(tiny_inputs, tmp_path):
    config = tiny.config(
        model__kind="felix",
        model__name=tiny.write_bert(tmp_path, ["[unused1]", "[unused2]"]),
        data__path=tiny_inputs["data__path"],
        data__train_size=40,
        edit__language_model=None,
        edit__window=32,
        edit__freeze_vocabulary=True,
    )
    frozen = {
        stage.name: list(filter(stage.task.is_frozen, stage.task.weight_shapes))
        for stage in recipe_for(config).benchmark_stages(None)
    }
    assert frozen == {"tagger": ["bert.embedding"], "inserter": ["embedding"]}
