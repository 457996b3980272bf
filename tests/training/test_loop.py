import math
import signal

import jax
import numpy as np
import pytest
from etils import epath

from d2t_jax.errors import Stopped, UserError
from d2t_jax.training import loop
from d2t_jax.training.checkpoints import Checkpoints
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.step import Clock, Report, learning_rate
from tests import tiny
from tests.training import toy


def initial():
    return tiny.SHAPE.graphdef().random_weights(0)


def train(folder, task=None, **keys):
    config = tiny.config(**keys)
    folder.mkdir(exist_ok=True)
    task = task or tiny.task(config, dev=tiny.records(6, seed=1))
    return loop.train(task, config.train, epath.Path(folder), initial)


def stored(folder, step):
    return Checkpoints(epath.Path(folder / "checkpoints")).weights(
        step, tiny.SHAPE.graphdef().shapes
    )


def test_a_longer_budget_goes_on_bit_for_bit_and_the_loss_falls(tmp_path):
    keys = {"train__decay": "constant", "train__weight_decay": 0.01}
    train(tmp_path / "whole", train__max_steps=20, **keys)
    train(tmp_path / "parts", train__max_steps=6, **keys)
    with (tmp_path / "parts/metrics.jsonl").open("a") as file:
        file.write('{"step": 7, "loss": 9}\n{"step": 8, "lo')
    progress = train(tmp_path / "parts", train__max_steps=20, **keys)
    losses = tiny.losses(tmp_path / "parts")
    assert losses == tiny.losses(tmp_path / "whole")
    assert losses[-1] < losses[0] - 0.5
    assert [row["step"] for row in tiny.metrics(tmp_path / "parts")] == list(range(1, 21))
    assert sum("dev_loss" in row for row in tiny.metrics(tmp_path / "whole")) >= progress.epoch > 0


@pytest.mark.parametrize(
    ("number", "step", "optimizer"),
    [(signal.SIGTERM, 3, "adamw"), (signal.SIGINT, 10, "adafactor")],
)
def test_a_signal_stops_the_run_and_it_resumes_bit_for_bit(
    tmp_path, monkeypatch, number, step, optimizer
):
    """Step 10 ends an epoch, so its evaluation is left for the resume."""
    keys = {"max_steps": 12, "optimizer": optimizer, "weight_decay": 0.01}
    toy.train(tmp_path / "whole", **keys)
    real_step = Parallelism.step

    def signalled(devices, state, rows, clock):
        if clock.step + 1 == step:
            signal.raise_signal(number)
        return real_step(devices, state, rows, clock)

    monkeypatch.setattr(Parallelism, "step", signalled)
    with pytest.raises(Stopped, match=f"saved at step {step}") as stopped:
        toy.train(tmp_path / "parts", **keys)
    assert (stopped.value.signal, toy.checkpoints(tmp_path / "parts").steps()) == (number, [step])
    toy.train(tmp_path / "parts", **keys)
    whole, parts = (
        [row | {"seconds": 0} for row in tiny.metrics(tmp_path / x)] for x in ("whole", "parts")
    )
    assert parts == whole
    assert whole[-1]["dev_loss"] < whole[9]["dev_loss"]


def test_the_host_queues_steps_ahead_of_a_busy_device_and_logs_them_all(tmp_path, monkeypatch):
    queued, waits, real_step = [], [], Parallelism.step

    class Unfinished(float):
        def is_ready(self):
            return False

        def __float__(self):
            waits.append(len(queued))
            return self.real

    def queue(*arguments):
        state, report = real_step(*arguments)
        queued.append(float(report.loss))
        return state, Report(Unfinished(queued[-1]), 1.0)

    monkeypatch.setattr(Parallelism, "step", queue)
    monkeypatch.setattr(jax, "device_get", lambda tree: tree)
    toy.train(tmp_path, max_steps=8)
    assert waits == [5, 6, 7, 8, 8, 8, 8, 8]
    assert tiny.losses(tmp_path) == queued


def test_the_deterministic_mode_reaches_the_compiler_and_changes_nothing_on_a_cpu(
    tmp_path, monkeypatch
):
    toy.train(tmp_path / "usual", max_steps=2)
    options, compile_ = [], jax.stages.Lowered.compile
    monkeypatch.setattr(
        jax.stages.Lowered, "compile", lambda x, given: options.append(given) or compile_(x, given)
    )
    toy.train(tmp_path / "deterministic", max_steps=2, deterministic=True)
    assert [each["xla_gpu_deterministic_ops"] for each in options] == [True, True]
    assert tiny.losses(tmp_path / "deterministic") == tiny.losses(tmp_path / "usual")


def test_accumulation_changes_no_loss(tmp_path):
    train(tmp_path / "one", train__max_steps=4)
    train(tmp_path / "three", train__max_steps=4, train__accumulation=3)
    np.testing.assert_allclose(tiny.losses(tmp_path / "three"), tiny.losses(tmp_path / "one"), 1e-4)


def test_a_frozen_encoder_has_no_optimizer_state_and_stays(tmp_path):
    config = tiny.config(model__freeze_encoder=True)
    state = Parallelism(tiny.task(config), config.train).abstract_state
    assert all(name.startswith("decoder.") for name in state.optimizer.mu)
    train(tmp_path, train__max_steps=2, model__freeze_encoder=True)
    before, after = initial(), stored(tmp_path, 2)
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {name for name in before if name.startswith("decoder.")}


@pytest.mark.parametrize("parallelism", ["pmap", "fsdp"])
def test_a_step_reuses_the_memory_of_its_state(parallelism):
    task = toy.Regression()
    devices = Parallelism(task, tiny.config(train__parallelism=parallelism).train)
    state, clock = devices.initial_state(toy.initial()), Clock.at(0, 0.1)
    rows = devices.rows(task.batches(0, devices.share)[0])
    devices.prepare(state, rows, clock)
    devices.step(state, rows, clock)
    assert all(array.is_deleted() for array in jax.tree.leaves(state))


def test_patience_stops_the_run_and_the_best_checkpoint_outlives_a_restart(tmp_path):
    keys = {"best_by": "bleu", "eval_every": 1, "patience": 3}
    task = toy.Regression(scores=[1, 5, 4, 5, 3, 9])
    toy.train(tmp_path, task, max_steps=3, **keys)
    progress = toy.train(tmp_path, task, max_steps=9, **keys)
    assert (progress.step, progress.best_step, progress.best_value) == (5, 2, 5)
    assert toy.checkpoints(tmp_path).steps() == [5, 4, 2]


@pytest.mark.parametrize(
    ("rate", "every", "cause"), [(1e38, 9, "loss or its gradient is"), (math.inf, 1, "weights are")]
)
def test_divergence_stops_the_run_and_spares_its_checkpoint(tmp_path, rate, every, cause):
    toy.train(tmp_path, max_steps=2)
    checkpoints = toy.checkpoints(tmp_path)
    before = checkpoints.weights(2, toy.SHAPES)
    with pytest.raises(UserError, match=f"{cause} not finite.*checkpoint of step 2 is intact"):
        toy.train(tmp_path, max_steps=9, learning_rate=rate, checkpoint_every=every)
    assert checkpoints.steps() == [2]
    jax.tree.map(np.testing.assert_array_equal, checkpoints.weights(2, toy.SHAPES), before)
    assert all(map(math.isfinite, tiny.losses(tmp_path)))


def test_hosts_notice_a_divergence_at_one_step_however_fast_their_devices_are(
    tmp_path, monkeypatch
):
    step, queued = Parallelism.step, []

    def diverging(self, state, rows, clock):
        state, report = step(self, state, rows, clock)
        queued.append(clock.step)
        return state, report._replace(loss=jax.block_until_ready(report.loss * math.nan))

    monkeypatch.setattr(Parallelism, "step", diverging)
    monkeypatch.setattr(loop.hosts, "is_alone", lambda: False)
    with pytest.raises(UserError, match="not finite at step 1"):
        toy.train(tmp_path, max_steps=9)
    assert len(queued) == 1 + loop._STEPS_AHEAD


def test_no_training_still_leaves_a_checkpoint(tmp_path):
    assert train(tmp_path, tiny.task(tiny.config(), train=[])).best_step == 0
    jax.tree.map(np.testing.assert_array_equal, stored(tmp_path, 0), initial())


def test_an_evaluation_that_was_cut_short_is_made_up_for(tmp_path):
    task = toy.Regression()
    task.dev_metrics = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        toy.train(tmp_path, task, max_steps=3, eval_every=2)
    assert toy.checkpoints(tmp_path).steps() == [2]
    toy.train(tmp_path, max_steps=3, eval_every=2)
    assert ["dev_loss" in row for row in tiny.metrics(tmp_path)] == [False, True, True]


@pytest.mark.parametrize(
    ("decay", "share"),
    [("linear", 0.25), ("cosine", 0.1464), ("inverse_sqrt", 0.5), ("constant", 1)],
)
def test_the_rate_warms_up_and_decays(decay, share):
    settings = tiny.config(train__decay=decay, train__learning_rate=2).train
    assert learning_rate(settings, 4, 0.0, 10) == 1
    assert learning_rate(settings, 39, 0.75, 10) == pytest.approx(2 * share, abs=1e-3)
