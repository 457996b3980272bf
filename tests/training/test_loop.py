import math

import jax
import numpy as np
import pytest
from etils import epath

from d2t_jax.errors import UserError
from d2t_jax.training import loop
from d2t_jax.training.checkpoints import Checkpoints
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.step import Clock, learning_rate
from tests import tiny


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


def saved_steps(folder):
    return sorted(int(path.name) for path in (folder / "checkpoints").iterdir())


@pytest.mark.parametrize("optimizer", ["adamw", "adafactor"])
def test_a_longer_budget_goes_on_bit_for_bit_and_the_loss_falls(tmp_path, optimizer):
    keys = {"train__optimizer": optimizer, "train__decay": "constant", "train__weight_decay": 0.01}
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
    config = tiny.config(train__parallelism=parallelism)
    task = tiny.task(config)
    devices = Parallelism(task, config.train)
    state, clock = devices.initial_state(initial()), Clock.at(0, 0.1)
    rows = devices.rows(task.batches(0, devices.share)[0])
    devices.prepare(state, rows, clock)
    devices.step(state, rows, clock)
    assert all(array.is_deleted() for array in jax.tree.leaves(state))


def test_patience_stops_the_run_and_the_best_checkpoint_outlives_a_restart(tmp_path):
    keys = {"train__best_by": "bleu", "train__eval_every": 1, "train__patience": 2}
    task, scores = tiny.task(tiny.config(**keys), dev=tiny.records(2)), iter([1, 5, 4, 5, 9])
    task.dev_metrics = lambda _: {"bleu": next(scores)}
    train(tmp_path, task, train__max_steps=3, **keys)
    progress = train(tmp_path, task, **keys)
    assert (progress.step, progress.best_step, progress.best_value) == (4, 2, 5)
    assert saved_steps(tmp_path) == [2, 3, 4]


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_its_checkpoint(tmp_path):
    train(tmp_path, train__max_steps=2)
    before = stored(tmp_path, 2)
    with pytest.raises(UserError, match=r"not finite.*checkpoint of step 2 is intact"):
        train(tmp_path, train__learning_rate=1e38, train__checkpoint_every=2)
    assert saved_steps(tmp_path) == [2]
    jax.tree.map(np.testing.assert_array_equal, stored(tmp_path, 2), before)
    assert all(map(math.isfinite, tiny.losses(tmp_path)))


def test_no_training_still_leaves_a_checkpoint(tmp_path):
    assert train(tmp_path, tiny.task(tiny.config(), train=[])).best_step == 0
    jax.tree.map(np.testing.assert_array_equal, stored(tmp_path, 0), initial())


def test_an_evaluation_that_was_cut_short_is_made_up_for(tmp_path):
    task = tiny.task(tiny.config(), dev=tiny.records(2))
    task.dev_metrics = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, task, train__max_steps=3, train__eval_every=2)
    assert saved_steps(tmp_path) == [2]
    train(tmp_path, train__max_steps=3, train__eval_every=2)
    assert ["dev_loss" in row for row in tiny.metrics(tmp_path)] == [False, True, True]


@pytest.mark.parametrize(
    ("decay", "share"),
    [("linear", 0.25), ("cosine", 0.1464), ("inverse_sqrt", 0.5), ("constant", 1)],
)
def test_the_rate_warms_up_and_decays(decay, share):
    settings = tiny.config(train__decay=decay, train__warmup_steps=10, train__learning_rate=2).train
    assert learning_rate(settings, 4, 0.0) == 1
    assert learning_rate(settings, 39, 0.75) == pytest.approx(2 * share, abs=1e-3)
