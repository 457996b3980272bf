"""Weights from the cache equal those that are prepared anew, and are never stale."""

import errno
import os
import time

import jax
import numpy as np
import pytest

from d2t_jax.data.cache import cache_folder
from d2t_jax.decoding import shortlist
from d2t_jax.models import hub, prepared
from d2t_jax.runs.lifecycle import export_named
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.seq2seq.system import Seq2Seq, Seq2SeqModel


@pytest.fixture(autouse=True)
def _empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("D2T_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(shortlist, "_FREQUENT", 3)
    monkeypatch.setattr(shortlist, "_ROUND", 1)


def saved(folder, **keys):
    keys = {f"decode.{key}": x for key, x in ({"precision": "int8"} | keys).items()}
    return SavedModel.open(str(folder), keys)


def assert_as_if_uncached(model):
    cached, fresh = Seq2Seq.load(model)._weights, Seq2Seq(Seq2SeqModel.load(model))._weights
    jax.tree.map(lambda *both: np.testing.assert_array_equal(*both, strict=True), cached, fresh)


def test_a_second_start_reads_no_checkpoint(trained_run, monkeypatch):
    for keys in ({}, {"temperature": 1.0}):  # With a shortlist, and without one.
        assert_as_if_uncached(saved(trained_run, **keys))
    monkeypatch.delattr(RunFolder, "best_weights")
    assert isinstance(Seq2Seq.load(saved(trained_run))._weights["untied_head"], shortlist.Shortlist)


def test_weights_that_were_replaced_in_place_are_rounded_anew(trained_run, tmp_path):
    export_named(str(trained_run), "hf", export := tmp_path / "export")
    Seq2Seq.load(saved(export))
    tensors = hub.Tensors(hub.ModelFiles(export, None))
    hub.save_tensors(export / "model.safetensors", {name: -x for name, x in tensors.items()})
    assert_as_if_uncached(saved(export))


def test_a_damaged_entry_is_made_again(trained_run):
    Seq2Seq.load(saved(trained_run))
    path = next(cache_folder("weights").glob("*/*int8.npy"))
    np.save(path, np.load(path) // 2)
    assert_as_if_uncached(saved(trained_run))


def assert_loads(folder, number):
    weight = np.full((2, 3), number, jax.numpy.bfloat16)
    found = prepared.prepared(folder, number, lambda: [("a-b.kernel", weight)])["a-b.kernel"][""]
    assert (found.dtype, found.tolist()) == (jax.numpy.bfloat16, [[number] * 3] * 2)


@pytest.mark.parametrize("clock_set_back", [False, True])
def test_only_the_latest_models_are_kept(tmp_path, clock_set_back):
    for number in range(prepared._MOST_MODELS + 3):
        assert_loads(tmp_path, number)
        for entry in cache_folder("weights").glob("[!.]*") if clock_set_back else ():
            os.utime(entry, (time.time() + 3600,) * 2)
    assert len(list(cache_folder("weights").glob("[!.]*"))) == prepared._MOST_MODELS


def test_a_model_loads_although_no_disk_has_room(tmp_path, monkeypatch, caplog):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "save", fail)
    assert_loads(tmp_path, 1)
    assert "No space left on device" in caplog.text


def test_only_its_owner_may_read_an_entry(tmp_path):
    assert_loads(tmp_path, 1)
    [entry] = cache_folder("weights").glob("[!.]*")
    assert entry.stat().st_mode & 0o777 == 0o700


def test_a_change_behind_a_linked_checkpoint_is_seen(tmp_path):
    (step := tmp_path / "elsewhere").mkdir()
    (tmp_path / "run/checkpoints").mkdir(parents=True)
    (tmp_path / "run/checkpoints/8").symlink_to(step)
    for number in (1, 2):
        (step / "weights").write_bytes(bytes(number))
        found = prepared.prepared(tmp_path / "run", None, lambda n=number: [("w", np.array([n]))])
        assert found["w"][""].tolist() == [number]
