"""Runs the tutorial's own commands and code, with a tiny model in the place of t5-small."""

import contextlib
import re
import shlex
from pathlib import Path

import openpyxl

import d2t_jax
from d2t_jax.matching import Matcher
from tests import tiny

ROOT = Path(__file__).parents[1]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)


def test_the_tutorial_ends_in_a_true_text_for_every_row(tiny_inputs, tmp_path, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    toy = [f"--config.model.name={tiny_inputs['model__name']}", "--config.train.max_steps=2"]
    toy += ["--config.decode.length_factor=0", "--config.decode.length_margin=4"]
    logs = ""
    for block in blocks("sh"):
        _, verb, *flags = shlex.split(block.replace("\\\n", ""))
        logs += tiny.call(verb, *flags, *(toy if verb == "train" else ()), cwd=tmp_path)[1]
    assert "never state" not in logs
    assert "--guard=off" in logs

    header, *rows = openpyxl.load_workbook(tmp_path / "described.xlsx").active.values
    assert (header[-2:], len(rows)) == (("text", "generated_text"), 80)
    records = d2t_jax.read(ROOT / "examples/products.csv", columns=header[1:7])
    for record, row in zip(records, rows, strict=True):
        assert Matcher().match(record.facts, row[-1]).is_whole
        assert row[7] not in row[-1]
    assert "Examples" in (tmp_path / "report.html").read_text()

    [program] = blocks("python")
    with contextlib.chdir(tmp_path):
        exec(program, {})
    assert "49.90" in capsys.readouterr().out
