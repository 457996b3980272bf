import csv
import dataclasses
import json
import shutil

import pytest

from d2t_jax.config import bundled_names
from d2t_jax.errors import UserError
from d2t_jax.metrics.scoring import reported_name
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.studies.stored_runs import stored_predictions
from d2t_jax.studies.sweeps import definition, plan
from d2t_jax.studies.sweeps.definition import Sweep, load_sweep
from d2t_jax.studies.sweeps.driver import run_sweep
from tests import tiny


def runs(sweep, workdir):
    return plan.distinct_runs(plan.plan(sweep, workdir))


def run(sweep, workdir, index=None, of=None):
    mine = plan.share(runs(sweep, workdir), index, of)
    return run_sweep(sweep, plan.plan(sweep, workdir), mine, workdir / "results")


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for seed, (split, count) in enumerate([("train", 6), ("dev", 2), ("test", 4)]):
        records = tiny.records(count, seed)
        named = [dataclasses.replace(x, category=["=1+1", "$b$"][int(x.id) % 2]) for x in records]
        tiny.write_records(folder / f"{split}.jsonl", named)
    return folder


def test_tasks_share_a_sweep_and_the_last_writes_its_results(tiny_inputs, data, tmp_path):
    keys = tiny.config(**tiny_inputs | {"data__path": data}, train__epochs=2).keys()
    sweep = Sweep(
        config="quickstart",
        keys={key: value for key, value in keys.items() if key != "train.seed"},
        grid={"data.train_size": (0, 8)},
        seeds=(0, 1),
        figures=("category", "dev_loss", "train_size"),
        keep_checkpoints=False,
    )
    assert run(sweep, tmp_path, 1, 2) == (None, [])
    markdown, failures = run(sweep, tmp_path, 0, 2)
    assert (failures, "## Against data.train_size=0" in markdown) == ([], True)

    results = tmp_path / "results"
    each, scores = table(results / "runs.csv"), table(results / "scores.csv")
    # An untrained model is the same with any seed, and so runs once.
    assert [(x["pairs"], x["seed"]) for x in each] == [("0", "0"), ("8", "0"), ("8", "1")]
    untrained, first, second = (float(x["chrf"]) for x in each)
    assert float(scores[1]["chrf"]) == pytest.approx((first + second) / 2)
    assert float(scores[1]["chrf_sd"]) == pytest.approx(abs(first - second) / 2**0.5, abs=1e-5)
    (tested,) = (x for x in table(results / "comparisons.csv") if x["metric"] == "chrf")
    assert float(tested["difference"]) == pytest.approx((first + second) / 2 - untrained, abs=1e-5)
    assert {x["category"] for x in table(results / "by_category.csv")} == {"'=1+1", "$b$"}
    for figure in sweep.figures:
        assert (results / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert (results / f"{figure}.pdf").read_bytes().startswith(b"%PDF")

    # With no checkpoint left, only a run that is not repeated keeps its files as they are.
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*/metrics.jsonl")}
    assert run(dataclasses.replace(sweep, figures=()), tmp_path).markdown == markdown
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_a_failed_run_costs_no_other(data, tmp_path):
    sweep = Sweep(
        config="quickstart",
        keys={"model.kind": "copy", "data.path": data},
        grid={"data.test_split": ("dev", "test")},
        baselines=(),
    )
    blocked = runs(sweep, tmp_path)[0].folder
    blocked.mkdir(parents=True)
    (blocked / "mine.txt").touch()
    markdown, (failure,) = run(sweep, tmp_path)
    assert "not a run folder" in failure
    assert "not finished: data.test_split=dev, seed 0" in markdown
    shutil.rmtree(blocked)
    assert "Incomplete" not in run(sweep, tmp_path).markdown
    with pytest.raises(UserError, match="changes the test inputs"):
        run(dataclasses.replace(sweep, baselines=None), tmp_path)


def test_sweeps_share_the_runs_that_they_have_in_common(tmp_path):
    plain, erased = (set(runs(load_sweep(f"sampson_table_4_{n}"), tmp_path)) for n in (4, 7))
    assert (len(plain), len(erased), len(plain & erased)) == (2 * (1 + 7 * 3), 2 * 42, 42)


def test_a_model_that_is_trained_anew_gets_new_runs(tiny_inputs, tmp_path):
    model = shutil.copytree(tiny_inputs["model__name"], tmp_path / "model")
    sweep = load_sweep("augmentation", {"augment.paraphrase_model": model})
    before = set(runs(sweep, tmp_path))
    (model / "model.safetensors").write_bytes(b"other weights")
    changed = set(runs(sweep, tmp_path)) - before
    assert [each.config.augment.strategy for each in changed] == ["paraphrase"] * 3


def test_an_axis_of_variants_can_be_narrowed():
    sweep = load_sweep("augmentation", {"augmentation": "none,erase"})
    assert (list(sweep.grid["augmentation"]), sweep.baseline_labels) == (
        ["none", "erase"],
        ["none"],
    )
    with pytest.raises(UserError, match="Did you mean 'erase'"):
        load_sweep("augmentation", {"augmentation": "erasse"})


@pytest.mark.parametrize(
    ("metric", "message"), [("slot_error_rate", "only the slots"), ("bertscore", "no folder")]
)
def test_a_metric_that_cannot_be_had_costs_no_run(metric, message, data, tmp_path):
    sweep = Sweep(
        config="quickstart",
        keys={"data.path": data},
        grid={"model.kind": ("copy",)},
        metrics=(metric,),
        bertscore_model=f"{tmp_path}/absent:1",
    )
    with pytest.raises(UserError, match=message):
        run(sweep, tmp_path)
    assert not (tmp_path / "runs").exists()


OF_T5 = [
    name for name in bundled_names(definition.SWEEPS) if not name.startswith(("grajcar", "editing"))
]


@pytest.mark.parametrize("name", OF_T5)
def test_the_small_form_of_a_bundled_sweep_is_small(name, tmp_path):
    configs = [each.config for each in runs(load_sweep(name, small=True), tmp_path)]
    assert max(config.data.train_size for config in configs) <= 500
    assert {config.model.name for config in configs} == {"google-t5/t5-small"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"grid": {"train.epochs": 3}}, "must be a tuple"),
        ({"grid": {"train.epochs": (3, 3)}}, "twice"),
        ({"grid": {"train.epoch": (3,)}}, "Did you mean 'train.epochs'"),
        ({"grid": {"train.seed": (1, 2)}}, "Both the seeds"),
        ({"grid": {"train.epochs": (3,)}, "baselines": (4,)}, "baseline"),
        ({"grid": {"train.epochs": (3,)}, "figures": ("train_size",)}, "needs an axis"),
    ],
)
def test_a_bad_sweep_is_explained_before_any_run(fields, message, tmp_path):
    with pytest.raises(UserError, match=message):
        runs(Sweep(config="quickstart", **fields), tmp_path)


def test_a_key_for_all_runs_skips_a_system_that_an_axis_chooses(data, tmp_path):
    systems = {"t5": {}, "new": {"model.kind": "transformer", "text.tokenizer": "words"}}
    keys = {"model.layers": 2, "data.path": data}
    sweep = Sweep(config="quickstart", grid={"system": systems}, keys=keys, seeds=[0])
    assert [each.config.model.layers for each in runs(sweep, tmp_path)] == [6, 2]


def test_a_sweep_and_its_report_read_a_table_as_its_stored_runs_did(tmp_path):
    rows = "".join(f"Item{n},{n},Item{n} weighs {n}.\n" for n in range(1, 30))
    for split in ("train", "test"):
        (tmp_path / f"data/{split}.csv").parent.mkdir(exist_ok=True)
        (tmp_path / f"data/{split}.csv").write_text(f"name,weight,text\n{rows}Cup,NA,A cup.\n")
    grid = {"model.kind": ("copy",)}
    keys = {"data.path": tmp_path / "data", "data.keep_overlap": True}
    sweep = Sweep(config="sampson_copy_webnlg", grid=grid, keys=keys, metrics=["chrf"])
    sweep = sweep.override({"data.test_split": "test"})
    (only,) = runs(sweep, tmp_path)
    # Version 0.1.0 read NA as a value, and stored no key that says so.
    train_run(only.config.override({"data.verbatim": True}), only.folder)
    stored = json.loads((only.folder / "config.json").read_text())
    del stored["config"]["data"]["verbatim"]
    stored["libraries"]["d2t_jax"] = "0.1.0"
    (only.folder / "config.json").write_text(json.dumps(stored))

    _, texts = stored_predictions([str(only.folder)], None)
    assert texts[str(only.folder)][-1] == "Cup weight NA"
    assert run(sweep, tmp_path).failures == []
    receipt = json.loads(only.finished_file.read_text())["data_fingerprints"]
    assert receipt.items() >= stored["data_fingerprints"].items()


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return tmp_path_factory.mktemp("sweeps")


@pytest.mark.real_data
@pytest.mark.parametrize("name", OF_T5)
def test_a_bundled_sweep_runs_at_toy_size(name, tiny_inputs, tiny_bert, data, workdir):
    sweep, t5 = load_sweep(name), tiny_inputs["model__name"]
    keys = {"data.path": data, "data.test_split": "test", "data.train_size": 5, "train.seed": 0}
    keys |= {"model.name": t5, "train.epochs": 1, "train.precision": "float32"}
    keys |= {"decode.precision": "float32", "decode.length_margin": 1, "decode.length_factor": 1}
    keys |= {"augment.substitute_model": tiny_bert, "augment.substitute_threshold": 0}
    keys |= {"augment.paraphrase_model": t5} | ({"data": "e2e"} if "data" in sweep.grid else {})
    sweep = dataclasses.replace(sweep.override(keys), bertscore_model=f"{tiny_bert}:1")
    assert run(sweep, workdir).failures == []
    rows = table(workdir / "results/scores.csv")
    assert len(rows) == len(plan.plan(sweep, workdir))
    assert all(float(row[reported_name(name)]) >= 0 for row in rows for name in sweep.metrics)
    assert {path.stem for path in workdir.glob("results/*.pdf")} == set(sweep.figures)
