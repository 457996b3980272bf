"""What a command sets up before it computes."""

import importlib
import logging
import sys

import jax
import pytest

from d2t_jax import command, memory, runtime
from d2t_jax.errors import UserError
from tests import tiny

COMPUTING = "train generate evaluate export benchmark augment sweep analyze report"


@pytest.fixture
def settings(monkeypatch):
    """What `runtime.start` would set in JAX. The tests' own process stays as it is."""
    made = {}
    jax.devices()
    monkeypatch.setattr(jax.config, "update", made.__setitem__)
    monkeypatch.setattr(memory, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(runtime, "_join_hosts", lambda *_: None)
    monkeypatch.setattr(runtime, "_started", None)
    monkeypatch.setenv("XLA_FLAGS", "")
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    return made


@pytest.mark.parametrize("verb", COMPUTING.split())
def test_each_command_that_computes_takes_a_platform(verb, monkeypatch, capsys):
    monkeypatch.setattr(command, "run", lambda parser, _: parser.print_help())
    importlib.import_module(f"d2t_jax.{verb}").main()
    assert "--platform {gpu,tpu,cpu}" in capsys.readouterr().out


def test_a_missing_gpu_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    flags = ["--config=quickstart", f"--workdir={tmp_path}/run", "--platform=gpu"]
    _, err = tiny.run("train", *flags, status=2)
    assert "error: --platform=gpu, but JAX finds no GPU" in err
    assert list(tmp_path.iterdir()) == []


def test_a_backend_that_fails_to_start_is_refused_with_its_reason(settings, monkeypatch):
    def fail():
        raise RuntimeError("No libtpu.so (set JAX_PLATFORMS='' to choose another)")

    monkeypatch.setattr(jax, "default_backend", fail)
    with pytest.raises(UserError, match=r"finds no TPU.*d2t_jax\[tpu\].*No libtpu.so$"):
        runtime.start("tpu")
    assert settings["jax_platforms"] == "tpu,cpu"


def test_jaxs_warning_of_an_unused_gpu_is_shown(monkeypatch, capsys):
    from jax._src import hardware_utils, xla_bridge

    for name in ("", "absl", "asyncio", "d2t_jax", xla_bridge.logger.name):
        for field in ("handlers", "level", "propagate"):
            logger = logging.getLogger(name)
            monkeypatch.setattr(logger, field, getattr(logger, field))
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    monkeypatch.setenv("HF_HUB_VERBOSITY", "error")
    jax.devices()
    monkeypatch.setattr(hardware_utils, "has_visible_nvidia_gpu", lambda: True)
    monkeypatch.setattr(xla_bridge, "_backends", {"cpu": None})
    monkeypatch.setattr(xla_bridge.py_platform, "system", lambda: "Linux")
    command._log_to_stderr()
    xla_bridge._suggest_missing_backends()
    monkeypatch.undo()
    logging.disable(logging.NOTSET)  # This clears the loggers' cached levels.
    assert "NVIDIA GPU may be present" in capsys.readouterr().err


@pytest.mark.parametrize(("hosts", "cache"), [(1, "/home/cache/compiled"), (2, None)])
def test_compiled_programs_come_only_from_the_users_own_cache(settings, monkeypatch, hosts, cache):
    monkeypatch.setenv("D2T_CACHE_DIR", "/home/cache")
    monkeypatch.setattr(jax, "process_count", lambda: hosts)
    runtime.start("cpu", runtime.Cluster())
    assert settings.get("jax_compilation_cache_dir") == cache


def test_hosts_may_share_a_cache_in_a_bucket(settings, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "gs://bucket/compiled")
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    runtime.start("cpu", runtime.Cluster())
    assert "jax_compilation_cache_dir" not in settings
    assert settings["jax_persistent_cache_enable_xla_caches"] == "none"


@pytest.mark.parametrize(("worker", "index", "speaks"), [(0, 1, False), (1, 0, True)])
def test_the_host_that_speaks_is_jaxs_first_process(settings, monkeypatch, worker, index, speaks):
    levels = []
    monkeypatch.setattr(logging.getLogger("d2t_jax"), "setLevel", levels.append)
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(jax, "process_index", lambda: index)
    runtime.start("cpu", runtime.Cluster("127.0.0.1:1", 2, worker))
    assert levels == ([] if speaks else [logging.WARNING])
