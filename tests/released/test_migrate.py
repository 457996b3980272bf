"""The command that began a run or a sweep in version 0.1.0 goes on with it."""

import dataclasses
import json

import pytest

import d2t_jax
from d2t_jax.config import Config, load_config
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import fingerprint
from d2t_jax.errors import UserError
from d2t_jax.matching.profile import DataProfile
from d2t_jax.runs.lifecycle import evaluate_run, train_run
from d2t_jax.studies.sweeps import base_configs, plan
from d2t_jax.studies.sweeps.definition import Sweep
from d2t_jax.systems import migrate
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.training_run import TrainingRun
from tests import tiny

FIRST, SECOND = None, "float32"
"""The `precision` that each release stored."""


def store(folder, config, precision=SECOND, **fields):
    """Writes the config.json of version 0.1.0."""
    sections = dataclasses.asdict(config)
    del sections["data"]["keep_overlap"], sections["train"]["max_warmup_share"]
    del sections["edit"]["wording"]
    stored = {"format_version": 1, "config": sections, "data_fingerprints": {}} | fields
    stored |= {"libraries": {"d2t_jax": "0.1.0"}, "precision": precision}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(stored))
    return RunFolder(folder).manifest()


def folders(sweep, workdir):
    return [run.folder.name for run in plan.distinct_runs(plan.plan(sweep, workdir))]


# The names are those that the releases themselves gave these runs.
RELEASED = [
    (
        FIRST,
        "quickstart",
        load_config(
            "quickstart", {"train.epochs": 2, "train.max_steps": None, "train.max_minutes": 2}
        ),
        "quickstart-t5-small-n8-s0-f70524c59f",
    ),
    (
        FIRST,
        "t5_small_table",
        load_config(
            "t5_small_table", {"train.epochs": 12, "train.max_minutes": 5, "augment.variants": 0}
        ),
        "quickstart-t5-small-n8-s0-7f9ca25e5a",
    ),
    (
        FIRST,
        "t5_small_webnlg",
        load_config("t5_small_webnlg", {"train.sampled_softmax": False}),
        "webnlg_2020-t5-small-n8-s0-e81988c1af",
    ),
    (
        FIRST,
        "felix_webnlg",
        load_config("felix_seams_webnlg"),
        "webnlg_enriched-felix-n8-s0-a9d362c4de",
    ),
    (
        SECOND,
        "t5_small_webnlg",
        load_config("t5_small_webnlg"),
        "webnlg_2020-t5-small-n8-s0-fdfe22fbe9",
    ),
    (SECOND, "felix_webnlg", load_config("felix_webnlg"), "webnlg_enriched-felix-n8-s0-839529e9a4"),
    (
        SECOND,
        "sampson_t5_e2e",
        load_config("sampson_t5_e2e", {"decode.exact": False}),
        "e2e-t5-base-n8-s0-e436c2c17c",
    ),
    (
        SECOND,
        "sampson_copy_webnlg",
        load_config("sampson_copy_webnlg"),
        "webnlg_2020-copy-n8-s0-8e4305edec",
    ),
    (
        SECOND,
        "grajcar_bart_webnlg",
        load_config("grajcar_bart_webnlg", {"decode.exact": False}),
        "webnlg_enriched-bart-base-n8-s0-41f0d5b946",
    ),
]
released = pytest.mark.parametrize(("release", "name", "then", "folder"), RELEASED)


@released
def test_a_bundled_config_resumes_the_run_that_it_began(release, name, then, folder, tmp_path):
    manifest = store(tmp_path, then, release)
    assert migrate.resumed_config(load_config(name), manifest) == manifest.config


@released
def test_a_sweep_finds_the_runs_that_it_began(release, name, then, folder, tmp_path):
    sweep = Sweep(config=name, grid={"data.train_size": (8,)}, seeds=(0,), baselines=())
    assert folders(sweep, tmp_path) != [folder]
    store(tmp_path / "runs" / folder, then.override({"data.train_size": 8}), release)
    assert folders(sweep, tmp_path) == [folder]
    (mine := tmp_path / "mine.py").write_text(
        f"from d2t_jax.config import load_config\nget_config = lambda: load_config({name!r})\n"
    )
    assert folders(dataclasses.replace(sweep, config=str(mine)), tmp_path) == [folder]


@pytest.mark.parametrize(
    ("release", "other"), [(FIRST, "templates_webnlg"), (SECOND, "felix_seams_webnlg")]
)
def test_the_runs_of_another_config_change_no_sweep(release, other, tmp_path):
    store(tmp_path / "runs/a", load_config(other), release)
    assert base_configs.resolve("felix_webnlg", tmp_path, ()).config == load_config("felix_webnlg")


def test_a_sweep_keeps_its_config_through_an_upgrade_but_follows_an_edit(tmp_path, monkeypatch):
    sweep = Sweep(config="quickstart", grid={"data.train_size": (8,)}, seeds=(0,))
    plan.plan(sweep, tmp_path)[0].base.store()
    before = folders(sweep, tmp_path)
    monkeypatch.setattr(base_configs, "load_config", lambda _: load_config("t5_small_e2e"))
    assert folders(sweep, tmp_path) != before
    monkeypatch.setattr(d2t_jax, "__version__", "9.0.0")
    for _ in range(2):
        assert folders(sweep, tmp_path) == before
        plan.plan(sweep, tmp_path)[0].base.store()


def test_any_other_change_is_still_refused(tmp_path):
    store(tmp_path, load_config("quickstart"))
    with pytest.raises(UserError, match=r"another config: train\.seed is 0 there and 1 here\."):
        TrainingRun(load_config("quickstart", {"train.seed": 1}), tmp_path)


def test_a_key_may_change_only_if_neither_start_uses_it(tmp_path):
    store(tmp_path, load_config("quickstart", {"augment.strategy": "erase"}))
    with pytest.raises(UserError, match=r"augment\.strategy is 'erase' there and 'none' here"):
        TrainingRun(load_config("quickstart"), tmp_path)
    keys = {"augment.strategy": "erase", "augment.substitute_threshold": 0.5}
    TrainingRun(load_config("quickstart", keys), tmp_path)


def test_a_run_that_took_totals_and_na_for_data_resumes_and_is_scored_on_them(tmp_path):
    rows = [f"M{n},{n or 'NA'},M{n} weighs {n}." for n in range(12)]
    (path := tmp_path / "a.csv").write_text("\n".join(["item,weight,text", *rows, "Total,66,"]))
    config = Config().override({"model.kind": "copy", "data.path": str(path)})
    train_run(config.override({"data.verbatim": True}), tmp_path / "verbatim")
    fingerprints = RunFolder(tmp_path / "verbatim").manifest().data_fingerprints
    store(run := tmp_path / "run", config, FIRST, data_fingerprints=fingerprints)
    scores = evaluate_run(str(run), "train", None, ["bleu"], {}, None)
    assert (scores.inputs, scores.seen) == (10, {"data": 10})
    train_run(config, run)
    assert RunFolder(run).manifest().config.data.verbatim


def test_a_run_that_took_na_for_a_word_but_not_for_a_number_resumes(tmp_path):
    rows = [f"M{n},{'red' if n else 'N/A'},{n or 'N/A'},M{n} is a mug." for n in range(12)]
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train.csv").write_text("\n".join(["item,tone,grams,text", *rows]))
    config = Config().override({"model.kind": "copy", "data.path": tmp_path / "data"})
    # The fingerprints that 440145b gave this table.
    store(
        run := tmp_path / "run",
        config,
        data_fingerprints={"train": "3dbf6bb91a5b235a", "dev": "4f53cda18c2baa0c"},
    )
    for _ in range(2):
        train_run(config, run)
    assert TrainingRun(config, run).train[0].facts == (("M0", "tone", "N/A"),)


@pytest.mark.parametrize("is_extra", [False, True])
def test_a_run_that_took_na_for_the_object_of_a_triple_resumes(tmp_path, is_extra):
    facts = (Fact("Lamp", "tone", "N/A"), Fact("Lamp", "size", "3"))
    records = [Record(facts[1:], ("It is 3.",)), Record(facts, ("Lamp is 3.",))]
    train = tiny.write_records(tmp_path / "data/train.jsonl", records[: 2 - is_extra])
    keys = {"model.kind": "copy", "data.path": train.parent}
    if is_extra:
        keys["data.extra"] = (str(tiny.write_records(tmp_path / "more.jsonl", records[1:])),)
    config = Config().override(keys)
    stored = {"train": fingerprint(records), "dev": fingerprint([])}
    store(run := tmp_path / "run", config, data_fingerprints=stored)
    train_run(config, run)
    assert list(TrainingRun(config, run).train) == records


# The names are those that 440145b gave these runs.
@pytest.mark.parametrize(
    ("strategy", "name"),
    [
        ("none", "quickstart-t5-small-s0-b74b3a3e89"),
        ("substitute", "quickstart-t5-small-substitute-s0-6147c40847"),
        ("paraphrase", "quickstart-t5-small-paraphrase-s0-8a7ddbce4f"),
    ],
)
def test_a_run_whose_copies_stayed_the_same_resumes_and_keeps_its_name(strategy, name, tmp_path):
    sweep = Sweep(config="quickstart", grid={"augment.strategy": (strategy,)}, seeds=(0,))
    asked = load_config("quickstart", {"augment.strategy": strategy})
    store(run := tmp_path / "runs/a", asked)
    stored = json.loads((run / "config.json").read_text())
    stored["config"]["augment"]["substitute_draws"] = 1
    del stored["config"]["augment"]["paraphrase_draws"]
    (run / "config.json").write_text(json.dumps(stored))
    manifest = RunFolder(run).manifest()
    assert manifest.config.augment.paraphrase_draws == 1
    assert migrate.resumed_config(asked, manifest) == manifest.config
    assert folders(sweep, tmp_path) == [name]


def test_opening_a_run_never_starts_the_tfds_builder_that_it_names(tmp_path, monkeypatch):
    store(run := tmp_path / "run", Config().override({"data.name": "tfds:anything"}))
    monkeypatch.setattr(migrate, "derived_value", lambda *_: pytest.fail("The data was read."))
    assert migrate.with_predicates(DataProfile(), RunFolder(run).manifest()).predicates is None
