"""`python -m benchmarks.accelerator`: its schedule, its verdicts, and the whole of --small."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import filelock
import jax.numpy as jnp
import pytest

from benchmarks.accelerator import agreement, summary
from benchmarks.accelerator.schedule import Results, Stage, run_stages
from benchmarks.processes import Launcher
from d2t_jax.models import encoder_decoder

ROOT = Path(__file__).parents[1]
ABOUT = {"device": "H100", "cores": 16, "versions": {}, "platform": "gpu", "small": False}
ABOUT |= {"data": None, "train_flags": ""}


def benchmark(*flags, **environment):
    command = [sys.executable, "-m", "benchmarks.accelerator", *flags]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, encoding="utf-8"
    )


def stored_parts(folder):
    return json.loads((folder / "results.json").read_text())["parts"]


def test_a_crash_a_hang_or_a_bug_does_not_stop_the_next_part(tmp_path):
    def python(code):
        return lambda attempt: attempt.record(**launcher.start("-c", code).result(attempt.deadline))

    seen = {}
    stages = [
        Stage(0.2, {"hang": python("import time; time.sleep(600)")}),
        Stage(60, {"crash": python("exit('Out of memory.')"), "bug": lambda _: {}["key"]}),
        Stage(60, {"last": python("print('{\"speed\": 7}')")}),
        Stage(60, {"reader": lambda _: seen.update(stored_parts(tmp_path))}),
    ]
    results = Results(tmp_path, [name for stage in stages for name in stage.parts], **ABOUT)
    with Launcher(tmp_path / "log.txt") as launcher:
        run_stages(stages, results, time.monotonic())
    assert [part["status"] for part in seen.values()] == [*["failed"] * 3, "passed", "running"]
    assert seen["last"]["speed"] == 7
    assert not results.all_passed
    page = (tmp_path / "summary.md").read_text()
    for words in ("past its time limit", "status 1: Out of memory.", "KeyError", "No --data"):
        assert words in page
    assert "Out of memory.\n[status 1" in (tmp_path / "log.txt").read_text()


def test_stopping_also_ends_a_process_that_a_part_has_started(tmp_path):
    lock = tmp_path / "lock"
    child = f"import filelock, sys, time\nwith filelock.FileLock({str(lock)!r}):\n"
    child += " print('locked', file=sys.stderr, flush=True); time.sleep(600)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    with Launcher(tmp_path / "log.txt") as launcher:
        process = launcher.start("-c", parent)
        process.wait_until(lambda _: "locked" in process.stderr, time.monotonic() + 60)
    with filelock.FileLock(lock, timeout=60):  # The system frees a lock when its holder ends.
        pass


@pytest.mark.parametrize(
    ("eager", "compiled", "status", "verdict"),
    [
        (100, 300, "passed", "| 3.00× | yes |"),
        (100, 400, "passed", "| 2.25× | **no** |"),
        (450, 100, "passed", "| 2.00× | **no** |"),
        (100, 100, "failed", "| missing | unknown |"),
    ],
)
def test_the_goal_is_set_against_the_faster_peer(eager, compiled, status, verdict):
    def part(rate, status="passed", **more):
        shared = {"padding_share": 0, "peak_memory_bytes": 0, "compile_seconds": 0}
        return {"status": status, "examples_per_second": rate, **shared, **more}

    parts = {
        "t5.train.ours": part(900, flop_utilization=0.39, peak_tflops=800, peak_source="given"),
        "t5.train.eager": part(eager, tflops=80),
        "t5.train.compiled": part(compiled, status, tflops=80),
    }
    page = summary.markdown(ABOUT | {"parts": parts})
    assert f"3× the faster PyTorch {verdict}" in page
    assert "| 39.0% | **no** |" in page
    assert f"PyTorch, eager | {eager} | 10.0% |" in page


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "JAX finds no GPU"),
        (["--only=t5-large"], "No part's name starts with 't5-large'"),
        (["--data=docs"], "holds no data"),
    ],
)
def test_a_mistake_is_refused_before_any_part_starts(flags, cause, tmp_path):
    ended = benchmark(f"--output={tmp_path}", *flags, CUDA_VISIBLE_DEVICES="")
    assert ended.returncode == 2
    assert cause in ended.stderr
    assert "Traceback" not in ended.stderr
    assert not (tmp_path / "results.json").exists()


@pytest.mark.real_data
def test_agreement_fails_if_packed_texts_see_each_other(monkeypatch):
    def both_real(queries, keys):
        return jnp.equal(queries[:, :, None] > 0, keys[:, None, :] > 0)

    monkeypatch.setattr(encoder_decoder, "_same", both_real)
    assert not all(comparison.agrees for comparison in agreement.gradients())


@pytest.mark.real_data
def test_the_small_benchmark_passes_every_part(data_dir, tmp_path):
    data = f"--data={data_dir / 'webnlg_2020'}"
    ended = benchmark(f"--output={tmp_path}", data, "--small", "--time_factor=10")
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert ended.stdout == (tmp_path / "summary.md").read_text()
    assert "not judged" in ended.stdout
    assert len(list(tmp_path.iterdir())) <= 8
    parts = stored_parts(tmp_path)
    assert {part["status"] for part in parts.values()} == {"passed"}
    assert {f"agreement.{check}" for check in agreement.CHECKS} < parts.keys()
    assert parts["preparation"]["training_texts"] == 35_426

    job = parts["main_job"]
    assert 0 < job["step_saved_at_SIGTERM"] < job["step_saved_at_SIGKILL"] < job["steps"]
    first, last = job["starts"]
    assert (first["first_step"], last["last_step"]) == (0, job["steps"])
    assert all(last["seconds"][x] > 0 for x in ("start", "compiling", "steps", "evaluation"))
    assert len((tmp_path / "predictions.txt").read_text().splitlines()) == 16

    for side in ("ours", "eager", "compiled"):
        for model in ("t5-tiny", "smollm-tiny"):
            assert parts[f"{model}.train.{side}"]["examples_per_second"] > 0
    # Both peers saw the same batches from the same weights. Their dropout differs.
    eager, compiled = (parts[f"t5-tiny.train.{side}"]["losses"] for side in ("eager", "compiled"))
    assert eager == pytest.approx(compiled, rel=0.1)
    ours, theirs = (parts[f"t5-tiny.decode.{side}"] for side in ("ours", "transformers"))
    assert (ours["inputs"], ours["precision"]) == (theirs["inputs"], theirs["flags"]["torch_dtype"])
    assert parts["input"]["examples_per_second"] > 0

    again = benchmark(f"--output={tmp_path}", "--small")
    assert again.returncode == 2
    assert stored_parts(tmp_path) == parts
