"""The steps lower for accelerators that the test machine does not have."""

import jax
import pytest

from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.systems.seq2seq.shortcuts import lower_search
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.step import Clock
from tests import tiny


def check(function, platform, *arguments):
    exported = jax.export.export(function, platforms=[platform])(*arguments)
    assert exported.platforms == (platform,)
    check_products(exported.mlir_module())


def check_products(module):
    products = [line for line in module.splitlines() if "stablehlo.dot_general" in line]
    assert products
    assert all(line.count("xbf16>") == 2 for line in products)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("parallelism", ["pmap", "fsdp"])
def test_the_training_step(platform, parallelism):
    config = tiny.config(train__precision="bfloat16", train__parallelism=parallelism)
    task = tiny.task(config)
    devices = Parallelism(task, config.train)
    rows = devices.rows(task.batches(0, devices.share)[0])
    clock = Clock.at(0, 0)
    check(jax.jit(devices.train_step), platform, devices.abstract_state, rows, clock)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_decoding_step(platform, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    settings = DecodeSettings(precision="bfloat16")
    lowered = lower_search(tiny.SHAPE, settings, 32, jax.devices(), 2**30, platform=platform)
    check_products(lowered.admit.as_text())
    check_products(lowered.advance.as_text())


@pytest.mark.parametrize("fused", [False, True])
def test_float32_products_are_never_rounded(fused):
    config = tiny.config(model__fused_attention=fused)
    task = tiny.task(config)
    devices = Parallelism(task, config.train)
    rows = devices.rows(task.batches(0, devices.share)[0])
    lower = jax.export.export(jax.jit(devices.train_step), platforms=["cuda"])
    module = lower(devices.abstract_state, rows, Clock.at(0, 0)).mlir_module()
    products = [line for line in module.splitlines() if "stablehlo.dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
