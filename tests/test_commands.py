import json
import subprocess
import sys

import pytest

from d2t_jax.data.readers import read_records
from tests import tiny

VERBS = [
    "train",
    "patterns",
    "generate",
    "check",
    "evaluate",
    "export",
    "prepare",
    "benchmark",
    "augment",
    "sweep",
    "analyze",
    "rate",
    "report",
]


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_an_example_and_loads_no_jax(verb):
    command = [sys.executable, "-X", "importtime", "-m", "d2t_jax", verb, "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"  python -m d2t_jax.{verb} --" in shown.stdout
    assert " jax\n" not in shown.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["train", "--config=t5_smal_webnlg"], "Did you mean 't5_small_webnlg'"),
        (["train", "--config=quickstart", "--config.train.seed"], "needs a value"),
        (["train", "--config=quickstart", "--config.data.path=absent.jsonl"], "absent.jsonl"),
        (["generate", "--model=x", "--input=absent.jsonl"], "absent.jsonl"),
        (["generate", "--model=./x", "--input=in.jsonl"], "There is no folder ./x"),
        (
            ["generate", "--model=x", "--input=in.jsonl", "--output=in.jsonl", "--overwrite"],
            "is the input",
        ),
        (["generate", "--model=x", "--input=in.jsonl", "--output=old.txt"], "add --overwrite"),
        (["generate", "--model=x", "--input=in.jsonl", "--output=gs://b/x.txt"], "locally"),
        (["export", "--model=x", "--output=."], "not an empty folder"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_nothing(command, message, tmp_path):
    tiny.write_records(tmp_path / "in.jsonl", tiny.records(1))
    (tmp_path / "old.txt").write_text("kept")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    out, err = tiny.call(*command, status=2, cwd=tmp_path)
    assert message in err
    assert (out, len(err.splitlines())) == ("", 1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_export_generate_and_evaluate_agree_with_the_run(trained_run, tiny_inputs, tmp_path):
    source, output = f"{tiny_inputs['data__path']}/test.jsonl", tmp_path / "out.jsonl"
    expected = (trained_run / "predictions/test.txt").read_text()
    tiny.call("export", f"--model={trained_run}", f"--output={tmp_path / 'hf'}")
    unguarded = [f"--input={source}", "--guard=off"]
    assert tiny.run("generate", f"--model={tmp_path / 'hf'}", *unguarded)[0] == expected

    tiny.call(
        "generate",
        f"--model={trained_run}",
        *unguarded,
        f"--output={output}",
        "--n_best=2",
    )
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    assert [row["text"] for row in rows] == expected.splitlines()
    assert {len(row["candidates"]) for row in rows} == {2}
    assert list(read_records(output)) == list(read_records(source))
    out, _ = tiny.call("evaluate", f"--predictions={output}", f"--references={source}", "--json")
    stored = json.loads((trained_run / "scores/test.json").read_text())
    scores = json.loads(out)
    assert stored["signatures"]["bleu"] == f"{scores.pop('signatures')['bleu']}|{stored['search']}"
    assert scores.items() < stored.items()


def test_a_bad_line_costs_no_finished_text(trained_run, tmp_path):
    source = tiny.write_records(tmp_path / "in.jsonl", tiny.records(3))
    source.write_text(source.read_text() + "{oops\n")
    flags = [f"--model={trained_run}", f"--input={source}", f"--output={tmp_path / 'out.txt'}"]
    _, err = tiny.call("generate", *flags, status=2)
    assert "line 4" in err
    assert len((tmp_path / "out.txt.partial").read_text().splitlines()) == 3
    assert not (tmp_path / "out.txt").exists()


def test_prepare_counts_the_data(tiny_flags):
    counts = json.loads(tiny.call("prepare", *tiny_flags, "--json")[0])
    assert counts["train"] == {"inputs": 400, "references": 900}


def test_benchmark_counts_the_work_that_it_times(tiny_flags, trained_run, tmp_path):
    exact = ["--config.train.pack=false", "--config.train.batch_size=10", "--steps=4", "--json"]
    figures = json.loads(tiny.run("benchmark", *tiny_flags, *exact, f"--profile={tmp_path}")[0])
    assert figures["examples_per_step"] == 10
    assert 0 < figures["padding_share"] < 1
    assert any(tmp_path.rglob("*.xplane.pb"))

    out, _ = tiny.call(
        "benchmark", *tiny_flags, "--mode=generate", f"--model={trained_run}", "--json"
    )
    figures = json.loads(out)
    assert figures["inputs_per_second"] > 0
    assert figures["bleu"] == json.loads((trained_run / "scores/test.json").read_text())["bleu"]
