import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from d2t_jax.data.cache import derived_folder, derived_value, make_once


def test_callers_that_race_fill_the_folder_once_and_all_see_it_whole(tmp_path):
    calls = []

    def fill(folder):
        calls.append(folder)
        time.sleep(0.2)
        (folder / "file").write_text("whole")

    def use(_):
        return (make_once(tmp_path / "made", fill) / "file").read_text()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(use, range(3))) == ["whole"] * 3
    assert len(calls) == 1


def test_a_failure_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError):
        make_once(tmp_path / "made", lambda folder: 1 / 0)
    assert not any(path.is_dir() for path in tmp_path.iterdir())


def test_the_work_of_a_killed_process_is_discarded(tmp_path):
    program = """
import os, pathlib, sys
from d2t_jax.data.cache import make_once
make_once(pathlib.Path(sys.argv[1]), lambda folder: ((folder / "half").touch(), os._exit(9)))
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "made"]).returncode == 9
    folder = make_once(tmp_path / "made", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


@pytest.mark.parametrize("name", ["data", "checksums.json"])
@pytest.mark.parametrize("damage", ["flipped", "cut", "emptied", "removed"])
def test_a_damaged_entry_is_made_again(name, damage, caplog):
    content, calls = bytes(range(200)), []

    def fill(folder):
        calls.append(folder)
        (folder / "data").write_bytes(content)

    path = derived_folder("test", [name, damage], fill) / name
    old = path.read_bytes()
    path.unlink()
    if damage != "removed":
        flipped = old[:9] + bytes([old[9] ^ 1]) + old[10:]
        path.write_bytes({"flipped": flipped, "cut": old[:-1], "emptied": b""}[damage])
    for _ in range(2):
        assert (derived_folder("test", [name, damage], fill) / "data").read_bytes() == content
    assert len(calls) == 2
    assert "is damaged" in caplog.text


def test_other_code_derives_its_own_values(monkeypatch):
    assert [derived_value("test", "key", lambda x=x: x) for x in (1, 2)] == [1, 1]
    monkeypatch.setattr("d2t_jax.data.cache.code_digest", lambda: "of another version")
    assert derived_value("test", "key", lambda: 3) == 3


def test_an_entry_goes_after_two_weeks_without_use_and_other_files_stay(cache):
    used, unused = (derived_folder("test", key, lambda _: None) for key in "ab")
    (foreign := used.with_name("notes")).mkdir()
    for folder in (used, unused, foreign):
        os.utime(folder, (0, time.time() - 15 * 24 * 3600))
    derived_folder("test", "a", lambda _: 1 / 0)
    assert [folder.exists() for folder in (used, unused, foreign)] == [True, False, True]


def test_a_cache_that_cannot_be_written_costs_only_a_warning(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("D2T_CACHE_DIR", str(tmp_path / "file/cache"))
    assert [derived_value("test", key, key.upper) for key in "ab"] == ["A", "B"]
    assert caplog.text.count("Set D2T_CACHE_DIR") == 1
    with pytest.raises(FileNotFoundError):
        derived_value("test", "c", (tmp_path / "absent").read_text)
