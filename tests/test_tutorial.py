"""Runs the code of the tutorial and of the guide to catalogues, with tiny models."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import d2t_jax
from d2t_jax.checking import entailment
from d2t_jax.matching import Matcher
from tests import tiny

ROOT = Path(__file__).parents[1]


def blocks(language, page="tutorial"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)


def test_the_tutorial_ends_in_a_true_text_for_every_row(tiny_inputs, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(entailment, "load", lambda _: lambda asked: [9] * len(asked))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    toy = [f"--config.model.name={tiny_inputs['model__name']}", "--config.train.max_steps=2"]
    toy += ["--config.decode.length_factor=0", "--config.decode.length_margin=4"]
    logs = ""
    for line in "".join(blocks("sh")).replace("\\\n", "").splitlines():
        _, verb, *flags = shlex.split(line)
        logs += tiny.call(verb, *flags, *(toy if verb == "train" else ()), cwd=tmp_path)[1]
    assert "never state" not in logs
    assert "0 new, 0 changed, 80 kept" in logs
    for shown in blocks("text")[0].splitlines()[1::3]:
        assert shown in (tmp_path / "shop.patterns").read_text().splitlines()

    for name in ("described", "by-model"):
        header, *rows = openpyxl.load_workbook(tmp_path / f"{name}.xlsx").active.values
        assert (header[-3:], len(rows)) == (("text", "generated_text", "review"), 80)
        records = d2t_jax.read(ROOT / "examples/products.csv", columns=header[1:7])
        for record, (*_, shelf, _, text, review) in zip(records, rows, strict=True):
            assert Matcher().match(record.facts, text).is_whole
            assert shelf not in text
            assert not review
    assert "Examples" in (tmp_path / "report.html").read_text()

    [program] = blocks("python")
    with contextlib.chdir(tmp_path):
        exec(program, {})
    assert "49.90" in capsys.readouterr().out


@pytest.fixture
def catalogue(tmp_path):
    """Runs the guide's first block and another one, in a process of their own."""
    table = pyarrow.csv.read_csv(ROOT / "examples/products.csv").drop_columns("text")
    pq.write_table(table, tmp_path / "products.parquet", row_group_size=20)
    (tmp_path / "shop.patterns").write_text("The {product} weighs {weight in grams} grams.\n")

    def run(library, before="", after="", **environment):
        first, *others = blocks("python", "catalogues")
        [block] = [x for x in others if f"import {library}" in x]
        program = "\n".join([before, first, block, after])
        environment = os.environ | {"PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu"} | environment
        command = [sys.executable, "-c", program]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=600)

    return run


def is_described(table):
    said = "The {product} weighs {weight in grams} grams."
    return len(table) == 80 and all(x["description"] == said.format(**x) for x in table.to_pylist())


@pytest.mark.parity
def test_ray_data_describes_a_table_on_two_workers(catalogue, tmp_path):
    # Without this file, Ray asks the clouds' metadata services where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    on_loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    start = "import ray; ray.init('local', num_cpus=2, num_gpus=0, include_dashboard=False, "
    start += "object_store_memory=10**8)"
    catalogue("ray", start, HOME=str(tmp_path), **on_loopback)
    assert is_described(pq.read_table(tmp_path / "described"))


@pytest.mark.parity
def test_a_hugging_face_data_set_is_described(catalogue, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hf")}
    catalogue("datasets", after="rows.to_parquet('described.parquet')", **offline)
    assert is_described(pq.read_table(tmp_path / "described.parquet"))


@pytest.mark.parity
def test_the_web_service_answers_with_a_text_or_an_error(catalogue):
    asking = """
post = lambda sent: app.test_client().post("/describe", json=sent)
assert post({"product": "Mug", "weight in grams": 3}).json["text"] == "The Mug weighs 3 grams."
assert [post(x).status_code for x in ("products.parquet", {}, 7, [1])] == [400] * 4
"""
    catalogue("flask", after=asking)
