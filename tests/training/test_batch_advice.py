import logging

import pytest

from d2t_jax import memory
from d2t_jax.nn import target
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.training.batch_advice import better_batch
from d2t_jax.training.settings import TrainSettings
from tests import tiny

SMALL = {"tokens": 1080, "batches": 1000, "scratch": 2**30, "free": 50 * 2**30}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({}, "batch_size=256 "),
        ({"free": 3 * 2**30}, "batch_size=64 "),
        ({"batches": 40}, "batch_size=128 "),
        ({"tokens": 4096}, None),
        ({"free": 2**30}, None),
        ({"free": -1}, None),
        ({"batches": 3}, None),
    ],
)
def test_the_named_batch_fills_the_device_and_fits_it_and_the_data(changes, named):
    advice = better_batch(TrainSettings(batch_size=32), **SMALL | changes)
    assert advice is None if named is None else named in advice


def test_needless_micro_batches_go_first():
    assert "train.accumulation=2:" in better_batch(TrainSettings(accumulation=16), **SMALL)


@pytest.mark.parametrize(("platform", "times"), [("cpu", 0), ("tpu", 1)])
def test_a_run_says_so_once_and_only_on_an_accelerator(
    platform, times, tiny_inputs, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(target, "platform", lambda: platform)
    monkeypatch.setattr(memory, "device_stat", lambda _, name=None: 0 if name else 2**34)
    with caplog.at_level(logging.WARNING, "d2t_jax"):
        train_run(tiny.config(**tiny_inputs, train__max_steps=3), tmp_path / "run")
    assert caplog.text.count("too few to keep it busy") == times
