"""The steps lower for accelerators that the test machine does not have."""

import jax
import pytest

from d2t_jax.decoding.programs import Capacity, Program
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.nn.compute import Compute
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
    mesh = jax.sharding.Mesh(jax.devices(), "devices")
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    plan = tiny.SHAPE.graphdef(Compute("bfloat16"))
    program = Program(plan.bind, DecodeSettings(), Capacity(8, 4, 32, 48, 96), mesh)
    check_products(program.lower(plan.shapes, platform).as_text())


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
