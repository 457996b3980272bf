import functools
import os
import tempfile
from pathlib import Path

import jax
import pytest
from huggingface_hub import constants
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from d2t_jax import runtime
from d2t_jax.checking import entailment
from d2t_jax.runs.lifecycle import train_run
from tests import tiny

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.register_profile(
    "thorough", derandomize=False, deadline=None, max_examples=1000, database=None
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Files that start processes go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_processes.py", "test_accelerator.py"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Keeps a quick test, its fixtures and its processes off the hub.

    The default guard needs the entailment model, so their cache holds a tiny one in its place.
    """
    if item.get_closest_marker("parity") or item.get_closest_marker("real_data"):
        entailment.load.cache_clear()
        try:
            return (yield)
        finally:
            entailment.load.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"HF_HUB_CACHE": _hub_cache().name, "HF_HUB_OFFLINE": "1"}.items():
            patch.setenv(name, value)
            patch.setattr(constants, name, value)  # This process has read them already.
        return (yield)


@functools.cache
def _hub_cache():
    folder = tempfile.TemporaryDirectory()
    tiny.write_hub_cache(Path(folder.name))
    return folder


def pytest_sessionfinish():
    if _hub_cache.cache_info().currsize:
        _hub_cache().cleanup()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("D2T_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        # Hypothesis draws constants from whichever modules are loaded, which undoes its seed.
        patch.setattr(providers, "_get_local_constants", providers.Constants)
        # Commands, tests and the workers of pytest-xdist share what they compile.
        own = tmp_path_factory.getbasetemp()
        shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
        compiled = os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(shared / "compiled")
        patch.setenv("JAX_COMPILATION_CACHE_DIR", compiled)
        jax.config.update("jax_compilation_cache_dir", compiled)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.03)
        # Tiny models spend their time compiling, and not computing.
        patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
        jax.config.update("jax_disable_most_optimizations", True)
        yield


@pytest.fixture(autouse=True)
def _no_earlier_start():
    """A command that ran in this process must not lend its start time to another test's run."""
    runtime.take_start_time()


@pytest.fixture(scope="session")
def data_dir():
    """The public corpora, for tests marked real_data."""
    if "D2T_DATA_DIR" not in os.environ:
        pytest.fail("Set D2T_DATA_DIR to the folder that holds the public corpora.")
    return Path(os.environ["D2T_DATA_DIR"])


@pytest.fixture(scope="session")
def tiny_inputs(tmp_path_factory):
    """A tiny model's folder and a data folder, as keys for `tiny.config`."""
    root = tmp_path_factory.mktemp("tiny")
    for seed, (split, count) in enumerate([("train", 400), ("dev", 8), ("test", 8)]):
        tiny.write_records(root / f"data/{split}.jsonl", tiny.records(count, seed))
    return {"model__name": str(tiny.write_model(root / "model")), "data__path": str(root / "data")}


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return str(tiny.write_bert(tmp_path_factory.mktemp("bert")))


@pytest.fixture(scope="session")
def tiny_flags(tiny_inputs):
    """The same for a command."""
    keys = tiny.config(**tiny_inputs).keys()
    return ["--config=quickstart", *(f"--config.{key}={value}" for key, value in keys.items())]


@pytest.fixture(scope="session")
def trained_run(tiny_inputs, tmp_path_factory):
    """A run that has learned its task. Tests must not change it."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    train_run(tiny.config(**tiny_inputs, train__epochs=8, model__dropout=0), folder)
    return folder
