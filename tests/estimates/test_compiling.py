"""Training and search of every family compile for an H100, and lower for a TPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.nn import target
from d2t_jax.studies.estimates import compiling
from d2t_jax.systems.seq2seq.shortcuts import lower_search
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.step import Clock
from tests import tiny, tiny_llama
from tests.estimates import felix_search

pytestmark = pytest.mark.parity
TEXT_MODELS = ["t5", "transformer", "llama"]
PARALLELISMS = pytest.mark.parametrize("parallelism", ["pmap", "fsdp"])


@pytest.fixture(scope="module")
def families(tiny_inputs, tmp_path_factory):
    """The keys of each family. No folder has weights, and some matrices are sharded."""
    root = tmp_path_factory.mktemp("families")
    bert = tiny.write_bert(root / "bert", ["[unused1]", "[unused2]"], width=128)
    t5, llama = tiny.write_model(root / "t5"), tiny_llama.write_model(root / "llama")
    for folder in (bert, t5, llama):
        (folder / "model.safetensors").unlink()
    stored = json.loads((t5 / "config.json").read_text())
    (t5 / "config.json").write_text(json.dumps(stored | {"d_ff": 512}))
    keys = {
        "t5": {"model.name": str(t5), "train.accumulation": 2},
        "transformer": {
            "model.kind": "transformer",
            "text.tokenizer": "words",
            "model.layers": 1,
            "train.remat": True,
        },
        "llama": {"model.name": str(llama), "model.lora_rank": 4},
        "felix": {"model.kind": "felix", "model.name": str(bert), "edit.window": 32},
    }
    common = {"data.path": tiny_inputs["data__path"], "train.batch_size": 128}
    return {family: common | own for family, own in keys.items()}


@pytest.fixture(scope="module")
def environment():
    """`make test-real` puts NVIDIA's compiler in a folder of its own."""
    compiler = Path(os.environ.get("D2T_CUDA_DIR", Path(sys.prefix) / "cuda"))
    path = os.pathsep.join([str(Path(__file__).parents[2]), str(compiler)])
    own = {"PYTHONPATH": path, "JAX_PLATFORMS": "cpu", "JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}
    return os.environ | own


def estimate(keys, environment, tmp_path, *flags, status=0):
    config = tmp_path / "config.py"
    config.write_text(
        f"from d2t_jax.config import Config\ndef get_config(): return Config().override({keys!r})"
    )
    flags = (f"--config={config}", "--json", *flags)
    out, err = tiny.run("benchmark", *flags, env=environment, status=status)
    return err if status else json.loads(out)


@PARALLELISMS
@pytest.mark.parametrize("family", [*TEXT_MODELS, "felix"])
def test_training_compiles_for_eight_gpus(family, parallelism, families, environment, tmp_path):
    keys, saved = families[family] | {"train.parallelism": parallelism}, tmp_path / "step.hlo"
    figures = estimate(keys, environment, tmp_path, "--compile_for=h100x8", f"--hlo={saved}")
    assert figures["fits"]
    assert figures["best_examples_per_second"] > 0
    # Gradients are summed, sharded weights are gathered, and no row leaves its device.
    assert figures["collectives"]["all-reduce"] > 0
    assert ("all-gather" in figures["collectives"]) == (parallelism == "fsdp")
    assert "collective-permute" not in figures["collectives"]
    products = [line for line in saved.read_text().splitlines() if "__cublas" in line]
    assert sum("= (bf16[" in line for line in products) > len(products) / 2


@pytest.mark.parametrize("family", TEXT_MODELS)
def test_search_compiles_for_eight_gpus(family, families, environment, tmp_path):
    flags = ("--compile_for=h100x8", "--mode=generate")
    figures = estimate(families[family], environment, tmp_path, *flags)
    assert figures["fits"]
    assert figures["tokens_per_turn"] >= 16 * figures["slots"]
    assert figures["teraflops"] > 0
    assert figures["collectives"] == {}


def test_felixs_search_compiles_for_eight_gpus(environment):
    command = [sys.executable, felix_search.__file__]
    flops = subprocess.run(command, env=environment, capture_output=True, check=True).stdout.split()
    assert len(flops) == 3
    assert all(map(int, flops))


def test_a_model_that_is_too_large_does_not_fit(families, environment, tmp_path):
    keys = families["transformer"] | {"model.width": 2**14, "model.hidden_width": 2**16}
    figures = estimate(keys, environment, tmp_path, "--compile_for=a100")
    assert not figures["fits"]
    assert figures["memory_gib"] > figures["usable_memory_gib"]


def test_without_the_compiler_the_message_names_the_extra(families, environment, tmp_path):
    lacking = environment | {"PYTHONPATH": str(Path(__file__).parents[2])}
    error = estimate(families["t5"], lacking, tmp_path, "--compile_for=h100", status=2)
    assert "d2t_jax[cuda13]" in error


def has_narrow_products(lowered):
    products = [line for line in lowered.as_text().splitlines() if "stablehlo.dot_general" in line]
    return any(line.count("xbf16>") >= 2 for line in products)


@pytest.fixture
def on_a_tpu(monkeypatch):
    monkeypatch.setattr(target, "platform", lambda: "tpu")


@PARALLELISMS
@pytest.mark.parametrize("family", [*TEXT_MODELS, "felix"])
@pytest.mark.usefixtures("on_a_tpu")
def test_training_lowers_for_a_tpu(family, parallelism, families):
    keys = {"train.parallelism": parallelism, "train.precision": "bfloat16"}
    config = tiny.Config().override(families[family] | keys)
    for stage in compiling.weightless_stages(config):
        devices = Parallelism(stage.task, config.train)
        rows = devices.rows(stage.task.batches(0, devices.share)[0])
        step = jax.jit(devices.train_step).trace(devices.abstract_state, rows, Clock.at(0, 0))
        assert has_narrow_products(step.lower(lowering_platforms=("tpu",)))


@pytest.mark.parametrize("shape", [tiny.SHAPE, tiny.SHAPE_BART, tiny_llama.LLAMA], ids=TEXT_MODELS)
@pytest.mark.usefixtures("on_a_tpu")
def test_search_lowers_for_a_tpu(shape):
    settings = DecodeSettings(precision="bfloat16")
    search = lower_search(shape, settings, 32, jax.devices(), 2**32, platform="tpu")
    assert has_narrow_products(search.admit)
    assert has_narrow_products(search.advance)


def test_felixs_search_lowers_for_a_tpu():
    for program in felix_search.traced(jax.devices()):
        assert has_narrow_products(program.lower(lowering_platforms=("tpu",)))
