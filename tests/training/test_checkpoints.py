"""Saves in the background, what is kept, damage, and buckets."""

import json
import logging
import shutil
import threading

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
from etils import epath
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax import files
from d2t_jax.errors import UserError
from d2t_jax.training.checkpoints import _hash
from d2t_jax.training.parallelism import Parallelism
from tests import tiny
from tests.training import bucket, toy

KEYS = {"max_steps": 8, "eval_every": 2, "best_by": "bleu"}
SCORES = [1, 9, 2, 3]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """It was evaluated at steps 2, 4, 6 and 8, and step 4 is the best."""
    folder = tmp_path_factory.mktemp("finished")
    toy.train(folder, toy.Regression(scores=SCORES), **KEYS)
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def warnings(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("d2t_jax"), "propagate", True)
    return caplog


def zero_64_kb(folder):
    largest = max(filter(lambda x: x.is_file(), folder.rglob("*")), key=lambda x: x.stat().st_size)
    with largest.open("r+b") as file:
        file.seek(largest.stat().st_size // 3)
        file.write(bytes(2**16))


DAMAGES = {
    "weights": lambda step: zero_64_kb(step / "weights"),
    "optimizer": lambda step: zero_64_kb(step / "optimizer"),
    "progress": lambda step: (step / "progress/metadata").write_bytes(bytes(99)),
    "index": lambda step: (step / "weights/manifest.ocdbt").write_bytes(bytes(99)),
    "cut-off copy": lambda step: (step / "commit_success.txt").unlink(),
}


def assert_same_weights(folder, other, step):
    ours, theirs = (toy.checkpoints(x).weights(step, toy.SHAPES) for x in (folder, other))
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


def test_the_latest_the_one_before_and_the_best_are_kept(finished):
    assert sorted(path.name for path in (finished / "checkpoints").iterdir()) == ["4", "6", "8"]
    checkpoints = toy.checkpoints(finished)
    best, fourth = checkpoints.best_weights(toy.SHAPES), checkpoints.weights(4, toy.SHAPES)
    jax.tree.map(np.testing.assert_array_equal, best, fourth)


def test_steps_go_on_during_a_save_and_a_kill_then_loses_nothing(finished, tmp_path, monkeypatch):
    run, killed = tmp_path / "run", tmp_path / "killed"
    written, may_finish = threading.Event(), threading.Event()
    finalize, step = ocp.PyTreeCheckpointHandler.finalize, Parallelism.step

    def slow_finalize(handler, path):
        if path.parent.name.startswith("4."):
            written.set()
            assert may_finish.wait(120), "Training waited for the save."
        finalize(handler, path)

    def spying_step(devices, state, rows, clock):
        if clock.step == 5:  # The state of step 4 has been donated by now.
            assert written.wait(120)
            shutil.copytree(run, killed)
            may_finish.set()
        return step(devices, state, rows, clock)

    with monkeypatch.context() as patch:
        patch.setattr(ocp.PyTreeCheckpointHandler, "finalize", slow_finalize)
        patch.setattr(Parallelism, "step", spying_step)
        toy.train(run, toy.Regression(scores=SCORES), **KEYS)
    assert toy.checkpoints(killed).steps() == [2]
    toy.train(killed, toy.Regression(scores=SCORES[1:]), **KEYS)
    for folder in (run, killed):
        assert tiny.losses(folder) == tiny.losses(finished)
        assert_same_weights(folder, finished, 4)
        assert sorted(path.name for path in (folder / "checkpoints").iterdir()) == ["4", "6", "8"]


@pytest.mark.parametrize("damage", DAMAGES)
def test_training_goes_on_from_before_a_damaged_checkpoint(run, finished, warnings, damage):
    DAMAGES[damage](run / "checkpoints/8")
    progress = toy.train(run, toy.Regression(scores=SCORES[3:]), **KEYS)
    assert f"Cannot read the checkpoint {run}/checkpoints/8" in warnings.text
    assert "Going on from the checkpoint of step 6" in warnings.text
    assert (progress.best_step, tiny.losses(run)) == (4, tiny.losses(finished))
    assert_same_weights(run, finished, 8)


def test_the_best_that_the_checkpoint_before_names_is_kept(tmp_path):
    toy.train(tmp_path, toy.Regression(scores=[5, 1, 1, 9]), **KEYS)
    assert toy.checkpoints(tmp_path).steps() == [8, 6, 2]


def test_with_no_intact_checkpoint_nothing_is_deleted(run):
    for step in (run / "checkpoints").iterdir():
        zero_64_kb(step / "weights")
    with pytest.raises(UserError, match=r"checkpoints/8: the checksum of its weights is wrong"):
        toy.train(run, **KEYS)
    assert (toy.checkpoints(run).steps(), len(tiny.losses(run))) == ([8, 6, 4], 8)


def test_damaged_best_weights_are_refused_and_the_cure_works(run, warnings):
    zero_64_kb(run / "checkpoints/4/weights")
    checkpoints = toy.checkpoints(run)
    with pytest.raises(UserError, match=r"checkpoints/4: the checksum.*delete that folder"):
        checkpoints.best_weights(toy.SHAPES)
    shutil.rmtree(run / "checkpoints/4")
    latest = checkpoints.weights(8, toy.SHAPES)
    jax.tree.map(np.testing.assert_array_equal, checkpoints.best_weights(toy.SHAPES), latest)
    assert "checkpoints/4, is gone" in warnings.text
    assert toy.train(run, toy.Regression(scores=[3]), **KEYS).best_step == 8


def test_reading_past_a_damaged_progress_is_said(run, warnings):
    DAMAGES["progress"](run / "checkpoints/8")
    toy.checkpoints(run).best_weights(toy.SHAPES)
    assert "checkpoints/8 is damaged" in warnings.text


def test_an_older_checkpoints_damaged_metadata_does_not_stop_training(run):
    (run / "checkpoints/6/_CHECKPOINT_METADATA").write_bytes(bytes(99))
    assert toy.train(run, max_steps=9).step == 9


@given(st.sampled_from([(512,), (16, 32), (4, 8, 16)]), st.integers(0, 511), st.integers(0, 31))
def test_a_hash_notices_a_flipped_bit_zeros_and_a_swap(shape, place, bit):
    ones = np.ones(shape, np.float32)  # With their many zero bits, these defeat a plain sum.
    flipped, zeroed = ones.copy(), ones.copy()
    flipped.reshape(-1).view(np.uint32)[place] ^= np.uint32(1 << bit)
    zeroed.reshape(-1)[place:] = 0
    moved = np.roll(flipped, 1)
    assert _hash(ones) not in (_hash(flipped), _hash(zeroed))
    assert _hash(moved) != _hash(flipped)


def test_stored_hashes_keep_their_meaning():
    def in_plain_integers(rows):
        total = 0
        for (i, j), bits in np.ndenumerate(rows.view(np.uint32)):
            bits = (int(bits) + i * 0x9E3779B1 + j * 0x9E3779B1**2) % 2**32
            bits = (bits ^ bits >> 16) * 0x85EBCA6B % 2**32
            total += bits ^ bits >> 13
        return total % 2**32

    rows = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
    assert _hash(rows) == jax.jit(_hash)(rows) == in_plain_integers(rows)


def test_a_host_sees_what_another_changes_in_a_bucket(tmp_path):
    old, new = tmp_path / "bucket/run/old", tmp_path / "bucket/run/new"
    old.parent.mkdir(parents=True)
    old.write_text("1")
    with bucket.mounted(tmp_path):
        folder = epath.Path("gs://bucket/run")
        assert list(folder.iterdir()) == [folder / "old"]
        old.rename(new)
        assert (folder / "old").exists(), "gcsfs is expected to answer from its last listing."
        assert files.list_folder(folder) == [folder / "new"]
        new.rename(old)
        assert ((folder / "old").exists(), (folder / "new").exists()) == (True, False)


def test_a_save_that_was_cut_off_in_a_bucket_is_made_again(finished, tmp_path, warnings):
    run = shutil.copytree(finished, tmp_path / "bucket/run")
    DAMAGES["cut-off copy"](run / "checkpoints/8")
    with bucket.mounted(tmp_path):
        toy.train("gs://bucket/run", toy.Regression(scores=SCORES[3:]), **KEYS)
        assert toy.checkpoints("gs://bucket/run").steps() == [8, 6, 4]
    assert "Cannot read" not in warnings.text
    assert_same_weights(run, finished, 8)


def test_a_bucket_folder_with_only_its_placeholder_is_empty(tmp_path):
    (tmp_path / "bucket/run").mkdir(parents=True)
    (tmp_path / "bucket/run" / bucket.PLACEHOLDER).touch()
    with bucket.mounted(tmp_path):
        folder = epath.Path("gs://bucket/run")
        assert list(folder.iterdir()) == [folder / "run"]
        assert files.list_folder(folder) == []
        (folder / "run").write_text("A file that has the folder's name.")
        assert folder / "run" in files.list_folder(folder)


def test_a_file_is_replaced_whole_and_keeps_its_permissions(tmp_path):
    path = tmp_path / "scores.json"
    path.write_text("1")
    path.chmod(0o640)
    files.write_whole(epath.Path(path), "2")
    with pytest.raises(UnicodeEncodeError):
        files.write_whole(epath.Path(path), "3\ud800")
    assert (json.loads(path.read_text()), path.stat().st_mode & 0o777) == (2, 0o640)
    assert list(tmp_path.iterdir()) == [path]
