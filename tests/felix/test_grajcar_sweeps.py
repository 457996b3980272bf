"""Every row of his tables at toy size, and the commands that read such runs."""

import csv
import dataclasses
import json

import numpy as np
import pytest
import safetensors.numpy

from d2t_jax.config import bundled_names, load_config
from d2t_jax.studies.sweeps import definition, plan
from d2t_jax.studies.sweeps.definition import load_sweep
from d2t_jax.studies.sweeps.driver import run_sweep
from tests import tiny

SWEEPS = [name for name in bundled_names(definition.SWEEPS) if name.startswith("grajcar")]


def test_each_config_of_the_thesis_is_a_row_of_a_sweep_that_has_a_small_form(tmp_path):
    points = [x for name in SWEEPS for x in plan.plan(load_sweep(name, small=True), tmp_path)]
    rows = {f"grajcar_{point.labels['setting']}" for point in points}
    assert {x for x in bundled_names() if x.startswith("grajcar")} - rows == {
        "grajcar_sentences_webnlg"
    }
    trained = [x.config for x in plan.distinct_runs(points) if x.config.model.kind != "templates"]
    assert {config.train.max_steps for config in trained} == {200}


def write_classifier(folder, labels):
    tiny.write_bert(folder)
    stored = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(stored | {"id2label": dict(enumerate(labels))}))
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    for layer, size in (("bert.pooler.dense", 16), ("classifier", len(labels))):
        tensors[f"{layer}.weight"] = np.eye(size, 16, dtype=np.float32)
        tensors[f"{layer}.bias"] = np.ones(size, np.float32)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return str(folder)


@pytest.mark.real_data
def test_the_sweeps_run_at_toy_size_and_their_runs_can_be_analysed(
    tiny_inputs, felix_bert, tmp_path
):
    # Untrained models ramble, and this GPT-2 takes a position for each byte.
    t5, gpt2 = tiny_inputs["model__name"], str(tiny.write_gpt2(tmp_path / "gpt2", positions=1024))
    for split in ("train", "dev", "test"):
        facts = tiny.records(3)[2].facts
        texts = [
            f"{facts[0].subject} {' and '.join(' '.join(x[1:]) for x in facts[:n])}."
            for n in (1, 2, 3)
        ]
        entries = [tiny.Record(facts[:n], (text,)) for n, text in enumerate(texts, 1)]
        tiny.write_records(tmp_path / f"data/{split}.jsonl", entries)
    (tmp_path / "writer.py").write_text(
        "from d2t_jax.config import load_config\n"
        f"get_config = lambda: load_config('grajcar_sentences_webnlg', {{'model.name': {t5!r}}})"
    )
    keys = {"data.path": tmp_path / "data", "train.max_steps": 2, "train.precision": "float32"}
    keys["data.keep_overlap"] = True
    keys |= {"edit.templates": (), "edit.language_model": None, "edit.window": 32}
    keys |= {"mix.path": tiny.write_fusions(tmp_path / "fusions", 8), "order.model": t5}
    options = {
        "language_model": gpt2,
        "bleurt_model": write_classifier(tmp_path / "bleurt", ["score"]),
    }
    options["nli_model"] = write_classifier(tmp_path / "nli", ["entailment", "neutral"])

    def toy(name):
        config = load_config(name)
        if config.model.kind == "hub":
            return {"model.name": t5, "decode.length_margin": 1, "decode.length_factor": 1}
        writer = (
            {"edit.sentence_model": tmp_path / "writer.py"} if config.edit.sentence_model else {}
        )
        return {"model.name": felix_bert, **writer}

    sweeps = [load_sweep(name) for name in SWEEPS]
    for sweep in sweeps:
        grid = {"setting": {x: toy(f"grajcar_{x}") for x in sweep.grid["setting"]}}
        sweep = dataclasses.replace(sweep, grid=grid, keys=keys, metric_options=options)
        points = plan.plan(sweep, tmp_path)
        assert not run_sweep(
            sweep, points, plan.distinct_runs(points), tmp_path / "results"
        ).failures
        with (tmp_path / "results/scores.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        assert [row["setting"] for row in rows] == list(grid["setting"])
        assert all(np.isfinite(float(row[metric])) for row in rows for metric in sweep.metrics)
    assert all(0 <= float(row["unedited"]) <= 100 for row in rows)

    run = plan.distinct_runs(points)[-1].folder
    analysis = json.loads(tiny.run("analyze", f"--model={run}", "--json")[0])
    assert {name: sum(x) for name, x in analysis["edits"].items()} == {
        "own pairs": 2,
        "discofuse": 8,
        "discofuse, filtered": 2,
    }
    assert analysis["unedited"] == float(rows[-1]["unedited"])
    assert analysis["connectives"]["discofuse"]["but"] == 25
    assert np.sum(analysis["confusion"]) >= 20
    assert len([*run.glob("analysis/*.png")]) == len([*run.glob("analysis/*.csv")]) == 4
