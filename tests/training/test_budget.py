"""A budget in minutes, and the record of where time went, on a clock that the tests move."""

import json
import shutil
import time
import types

import jax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.training import metrics_writer
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.progress import Pacer, Progress
from d2t_jax.training.settings import TrainSettings
from tests import tiny
from tests.training import toy

TWENTY_MINUTES = TrainSettings(epochs=None, max_minutes=20)


def simulate(pace, progress=None, settings=TWENTY_MINUTES):
    """Returns the progress at the end, and the steps at which a plan was made."""
    progress, plans = progress or Progress(), []
    pacer = Pacer(settings, progress)
    while True:
        plans += [progress.step] * pacer.replan()
        if progress.spent(settings, 1) >= 1:
            return progress, plans
        pacer.record_step(pace(progress))
        progress.step += 1


@given(st.floats(0.3, 4), st.floats(0.25, 4), st.floats(0, 0.85))
def test_minutes_hold_when_the_pace_changes(pace, factor, when):
    progress, plans = simulate(lambda x: pace * (factor if x.seconds > 1200 * when else 1))
    assert progress.seconds == pytest.approx(1200, rel=0.04)
    assert len(plans) < 10


def test_a_steady_run_is_planned_once_and_its_slow_start_is_ignored():
    progress, plans = simulate(lambda x: 5.0 if x.step < 4 else 1.0)
    assert (progress.step, plans) == (1184, [45])


def test_a_sudden_stall_ends_the_run_on_time():
    progress, _ = simulate(lambda x: 30.0 if x.seconds > 1100 else 0.5)
    assert progress.seconds < 1200 * 1.02 + 30


@pytest.mark.parametrize(("minutes", "steps"), [(1, 100), (10, 300), (20, 600)])
def test_a_new_budget_counts_earlier_time_and_a_finished_one_stays(minutes, steps):
    stored = Progress(step=100, seconds=200, budget_minutes=5, budget_steps=150)
    settings = TrainSettings(epochs=None, max_minutes=minutes)
    progress, plans = simulate(lambda _: 2.0, stored, settings)
    assert (progress.step, plans) == (steps, [100])
    assert simulate(lambda _: 2.0, progress, settings)[1] == []


@pytest.fixture
def clock(monkeypatch):
    """A step takes `clock.pace(step)` seconds, and nothing else moves the clock."""
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now, pace=None)
    step = Parallelism.step

    def timed_step(devices, state, rows, at):
        clock.now += clock.pace(at.step)
        return step(devices, state, rows, at)

    clock.time, clock.time_ns = clock.monotonic, time.time_ns
    monkeypatch.setattr(metrics_writer, "time", clock)
    monkeypatch.setattr(Parallelism, "step", timed_step)
    return clock


def test_evaluations_count_and_the_timings_say_so(tmp_path, clock):
    def slow_metrics(_):
        clock.now += 600
        return {}

    clock.pace, task = lambda _: 60.0, toy.Regression(epoch_batches=30)
    task.dev_metrics = slow_metrics
    progress = toy.train(tmp_path, task, max_minutes=100)
    assert clock.now - 600 == pytest.approx(6000, rel=0.03)  # The last evaluation comes on top.
    [timings] = json.loads((tmp_path / "timings.json").read_text())
    seconds, evaluations = timings["seconds"], sum("dev_loss" in x for x in tiny.metrics(tmp_path))
    assert sum(seconds.values()) == pytest.approx(clock.now, abs=0.01)
    assert seconds["steps"] == 60 * progress.step == 60 * timings["last_step"]
    assert seconds["evaluation"] + seconds["compiling"] == pytest.approx(600 * evaluations, abs=1)
    assert (timings["programs"]["steps"], timings["programs"]["evaluation"]) == (1, 1)


def test_a_resumed_run_repeats_the_schedule_after_a_change_of_pace(tmp_path, clock):
    def pace(step):
        if step == 30 and not (tmp_path / "killed").exists():
            raise KeyboardInterrupt
        return 60.0 if step < 10 else 120.0

    clock.pace, task = pace, toy.Regression(epoch_batches=99)
    with pytest.raises(KeyboardInterrupt):
        toy.train(tmp_path / "whole", task, max_minutes=60)
    shutil.copytree(tmp_path / "whole", tmp_path / "killed")
    assert toy.checkpoints(tmp_path / "killed").progress().step < 30
    progress = toy.train(tmp_path / "killed", task, max_minutes=60)
    assert tiny.losses(tmp_path / "killed")[:30] == tiny.losses(tmp_path / "whole")
    assert progress.seconds == pytest.approx(3600, rel=0.04)


def test_compiling_is_counted_once_and_taken_from_its_phase(clock):
    with metrics_writer.Stopwatch("start") as watch, watch.phase("steps"):
        for event, *span in [
            ("jaxpr_trace", 2, 3),
            ("jaxpr_trace", 1, 4),
            ("backend_compile", 5, 7),
        ]:
            name = f"/jax/core/compile/{event}_duration"
            jax.monitoring.record_event_time_span(name, *span, fun_name="f")
        clock.now += 20
    assert (watch.seconds(), watch.programs) == (
        {"start": 0, "steps": 15, "compiling": 5},
        {"steps": 1},
    )


@pytest.mark.parametrize(
    ("keys", "peak"),
    [
        ({"max_steps": 20}, 5),
        ({"epochs": 2}, 5),
        ({"max_steps": 20, "warmup_steps": 3}, 3),
        ({"max_steps": 20, "max_warmup_share": None}, 20),
    ],
)
def test_the_warm_up_of_a_short_run_ends_after_a_quarter_of_it(keys, peak, tmp_path):
    usual = {"warmup_steps": 30, "max_warmup_share": 0.25, "decay": "constant"}
    toy.train(tmp_path, **usual | keys)
    rates = [row["learning_rate"] for row in tiny.metrics(tmp_path) if "learning_rate" in row]
    assert (len(rates), rates.index(max(rates)) + 1) == (20, peak)
