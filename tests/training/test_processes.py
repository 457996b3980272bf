"""Real processes: other numbers of devices and hosts, signals, and a disk that refuses."""

import json
import shutil
import signal
import socket
import sys
import time

import numpy as np
import pytest

from d2t_jax.config import load_config
from d2t_jax.runs.lifecycle import train_run
from tests import tiny
from tests.training import bucket

STEPS = 30


@pytest.fixture(scope="module")
def keys(tiny_inputs):
    budget = {"train__max_steps": STEPS, "train__epochs": None, "train__checkpoint_every": 3}
    return tiny.config(**tiny_inputs, **budget, train__batch_size=48).keys()


@pytest.fixture(scope="module")
def flags(keys):
    return ["--config=quickstart", "--json", *(f"--config.{key}={x}" for key, x in keys.items())]


@pytest.fixture(scope="module")
def alone(keys, tmp_path_factory):
    """One uninterrupted run on one device."""
    folder = tmp_path_factory.mktemp("alone")
    train_run(load_config("quickstart", keys), folder)
    assert len(tiny.losses(folder)) == STEPS
    return folder


def wait_for(process, condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.002)


def logged_steps(folder):
    path = folder / "metrics.jsonl"
    return path.read_text().count("\n") if path.exists() else 0


def assert_same_run(folder, alone):
    np.testing.assert_allclose(tiny.losses(folder), tiny.losses(alone), rtol=1e-3)
    texts = "predictions/test.txt"
    assert (folder / texts).read_text() == (alone / texts).read_text()


def test_eight_devices_a_kill_within_a_save_and_a_full_disk_lose_nothing(
    keys, flags, alone, tmp_path
):
    command = ["train", *flags, f"--workdir={tmp_path}", "--platform=cpu"]
    process = tiny.start(*command, devices=8)
    try:
        wait_for(process, lambda: logged_steps(tmp_path) > 9)
        wait_for(process, lambda: any((tmp_path / "checkpoints").glob("*tmp*")))
    finally:
        process.kill()
        process.communicate()

    small_files = ["sh", "-c", 'ulimit -f 100 && exec "$@"', "sh"]
    _, err = tiny.run(*command, status=2, wrapper=small_files)
    assert "Resuming from step" in err
    assert "If the disk is full" in err

    train_run(load_config("quickstart", keys), tmp_path)
    assert_same_run(tmp_path, alone)
    assert not any((tmp_path / "checkpoints").glob("*tmp*"))


def start_hosts(*flags, devices=2, **options):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        cluster = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--num_processes=2"]
    return [
        tiny.start("train", *flags, *cluster, f"--process_id={i}", devices=devices, **options)
        for i in (0, 1)
    ]


def test_two_hosts_in_a_bucket_stop_together_change_their_layout_and_equal_one(
    flags, alone, tmp_path
):
    folder, flags = tmp_path / "bucket/run", [*flags, "--workdir=gs://bucket/run"]
    folder.mkdir(parents=True)
    (folder / bucket.PLACEHOLDER).touch()
    in_bucket = [sys.executable, bucket.__file__, tmp_path]
    started = start_hosts(*flags, wrapper=in_bucket)
    try:
        wait_for(started[1], lambda: logged_steps(folder) >= 3)
        started[1].send_signal(signal.SIGTERM)
        errors = [process.communicate(timeout=300)[1] for process in started]
        assert [process.returncode for process in started] == [143, 143], errors
        step = logged_steps(folder)
        assert all(f"Stopped and saved at step {step}." in error for error in errors)

        # This is what a kill during the next save leaves in a bucket.
        cut_off = folder / f"checkpoints/{step + 3 - step % 3}"
        shutil.copytree(folder / f"checkpoints/{step}", cut_off, dirs_exist_ok=True)
        (cut_off / "commit_success.txt").unlink()

        layout = {"parallelism": "fsdp", "accumulation": 2, "remat": True}
        sharded = [f"--config.train.{key}={value}" for key, value in layout.items()]
        started += start_hosts(*flags, *sharded, devices=4, wrapper=in_bucket)
        (first, err), (second, other_err) = (x.communicate(timeout=600) for x in started[2:])
        assert [process.returncode for process in started[2:]] == [0, 0], err + other_err
    finally:
        for process in started:
            process.kill()
    assert json.loads(first)["inputs"] == 8
    assert "bleu" not in second
    assert_same_run(folder, alone)


def test_two_hosts_train_every_stage_of_an_editor(tiny_inputs, trained_run, tmp_path):
    keys = tiny.config(
        data__path=tiny_inputs["data__path"],
        data__train_size=40,
        model__kind="felix",
        model__name=tiny.write_bert(tmp_path / "bert", ["[unused1]", "[unused2]"]),
        edit__language_model=None,
        edit__window=32,
        edit__keep_words=False,
        edit__sentence_model=trained_run,
        order__by="predicted",
        order__model=tiny_inputs["model__name"],
        train__max_steps=2,
    ).keys()
    (tmp_path / "editor.py").write_text(
        f"from d2t_jax.config import Config\nget_config = lambda: Config().override({keys!r})"
    )
    started = start_hosts(f"--config={tmp_path}/editor.py", f"--workdir={tmp_path}/run", "--json")
    try:
        (first, err), (_, other_err) = (each.communicate(timeout=300) for each in started)
    finally:
        for process in started:
            process.kill()
    assert [process.returncode for process in started] == [0, 0], err + other_err
    assert json.loads(first)["inputs"] == 8
    assert (tmp_path / "run/orderer/scores.json").exists()
