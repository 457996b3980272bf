"""Weights from the cache equal those that are prepared anew, and are never stale."""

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


def test_only_the_latest_models_are_kept(tmp_path):
    def load(number):
        weight = np.full((2, 3), number, jax.numpy.bfloat16)
        return prepared.prepared(tmp_path, number, lambda: [("a-b.kernel", weight)])

    for number in range(prepared._MOST_MODELS + 3):
        found = load(number)["a-b.kernel"][""]
        assert (found.dtype, found.tolist()) == (jax.numpy.bfloat16, [[number] * 3] * 2)
    assert len(list(cache_folder("weights").glob("[!.]*"))) == prepared._MOST_MODELS
