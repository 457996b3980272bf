"""A later start loads its programs without tracing the model, and never loads a stale one."""

import dataclasses
import shutil
from concurrent import futures

import jax
import jax.numpy as jnp
import pytest
from jax.experimental.compilation_cache import compilation_cache

from d2t_jax.models import compiled
from d2t_jax.models.compiled import compiled_once, name_of
from d2t_jax.nn.compute import cpu_features
from d2t_jax.nn.weights import GraphDef
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.seq2seq.system import Seq2Seq
from tests import tiny

pytestmark = pytest.mark.skipif(not cpu_features(), reason="Programs are kept on Linux alone.")


@pytest.fixture
def set_option():
    earlier = {}

    def update(name, value):
        earlier.setdefault(name, jax.config.values[name])
        jax.config.update(name, value)
        compilation_cache.reset_cache()

    yield update
    for name, value in earlier.items():
        update(name, value)


@pytest.fixture
def kept(set_option, tmp_path):
    """The folder of named programs, in an empty cache that takes every program."""
    set_option("jax_compilation_cache_dir", str(tmp_path / "compiled"))
    set_option("jax_persistent_cache_min_compile_time_secs", 0)
    return tmp_path / "compiled/named"


def tripled(x, name="model"):
    """The result, and whether the program had to be made."""
    made = []

    def make():
        made.append(True)
        return jax.jit(lambda x: 3 * x).lower(x).compile()

    return compiled_once(name, x, make)(x).tolist(), bool(made)


def test_a_second_start_builds_no_model_and_writes_the_same_texts(trained_run, monkeypatch):
    def texts():
        system = Seq2Seq.load(SavedModel.open(str(trained_run), {"decode.precision": "int8"}))
        return [output.candidates for output in system.stream(tiny.records(5))]

    first = texts()
    monkeypatch.delattr(GraphDef, "_abstract")
    assert texts() == first


def test_other_settings_get_other_programs(trained_run):
    def text(**keys):
        keys = {f"decode.{key}": value for key, value in keys.items()}
        return Seq2Seq.load(SavedModel.open(str(trained_run), keys)).generate(tiny.records(1))[0]

    assert len(text(length_factor=0, length_margin=2)) < len(text())


def test_a_program_is_made_again_for_any_other_input_or_setting(kept, set_option, monkeypatch):
    x = jnp.ones(2)
    assert [tripled(x), tripled(x + 1)] == [([3, 3], True), ([6, 6], False)]
    assert tripled(jnp.ones(1)) == ([3], True)
    assert tripled(x.astype(int))[1]
    assert tripled(x, name="another")[1]
    set_option("jax_default_matmul_precision", "highest")
    assert tripled(x)[1]
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=false")
    assert tripled(x)[1]
    monkeypatch.setattr(compiled, "cpu_features", lambda: {"sse"})
    assert [tripled(x)[1], tripled(x)[1]] == [True, False]


def test_a_program_that_jax_has_cached_is_kept_whole(kept):
    x = jnp.ones(2)
    tripled(x, name=None)
    assert list(kept.parent.glob("*lambda*"))
    assert [tripled(x), tripled(x)] == [([3, 3], True), ([3, 3], False)]
    assert jax.config.jax_enable_compilation_cache


def test_a_damaged_entry_or_an_unwritable_folder_costs_only_time(kept):
    x = jnp.ones(2)
    tripled(x)
    next(kept.glob("*/*.pickle")).write_bytes(b"cut short")
    assert tripled(x) == ([3, 3], True)
    shutil.rmtree(kept)
    kept.write_text("A file is in the folder's way.")
    assert tripled(x) == ([3, 3], True)


def test_a_value_that_cannot_be_stored_or_loaded_is_made_each_time(kept, monkeypatch):
    assert compiled_once("model", "a closure", lambda: lambda: 7)() == 7
    tripled(x := jnp.ones(2))
    monkeypatch.delattr(compiled, "_loaded")
    assert tripled(x) == ([3, 3], True)


def test_a_program_loads_while_another_thread_compiles(kept):
    tripled(x := jnp.ones(2))
    with futures.ThreadPoolExecutor(1) as beside:
        found = compiled_once("slow", (), lambda: beside.submit(tripled, x).result(timeout=60))
    assert found == ([3, 3], False)
    assert jax.config.jax_enable_compilation_cache


@pytest.mark.parametrize(
    "option", [("jax_compilation_cache_dir", None), ("jax_enable_compilation_cache", False)]
)
def test_nothing_is_kept_where_jax_keeps_nothing(kept, set_option, option):
    set_option(*option)
    assert [tripled(jnp.ones(1))[1] for _ in range(2)] == [True, True]
    assert not kept.exists()


def test_a_name_has_every_field_and_a_plugins_model_has_none():
    grouped = dataclasses.replace(tiny.SHAPE.block, key_heads=1)  # Its repr leaves this out.
    assert name_of(dataclasses.replace(tiny.SHAPE, block=grouped)) != name_of(tiny.SHAPE)

    class Mine(type(tiny.SHAPE)):
        pass

    assert name_of(Mine(**vars(tiny.SHAPE))) is None
