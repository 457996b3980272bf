"""A `generate` that was stopped goes on where it was."""

import signal
import time

import pytest

from d2t_jax.data.records import Record
from d2t_jax.outputs import progress
from d2t_jax.systems import base
from d2t_jax.systems.patterns.system import PatternSystem
from tests import tiny


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.patterns").write_text("{item} costs {price} euros.\n")
    (tmp_path / "in.csv").write_text("item,price\n" + "".join(f"M{n},{n}\n" for n in range(40)))
    return tmp_path


def generate(folder, output, stop_at=None):
    """Returns the subjects that the system wrote a text for, and the messages."""
    written, write = [], PatternSystem.write

    def spy(self, records, places):
        for each in write(self, records, places):
            if len(written) == stop_at:
                raise KeyboardInterrupt
            written.append(each.record.facts[0].subject)
            yield each

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PatternSystem, "write", spy)
        flags = "--model=a.patterns", "--input=in.csv", f"--output={output}"
        _, err = tiny.call("generate", *flags, status=0 if stop_at is None else 130, cwd=folder)
    return written, err


@pytest.mark.parametrize("suffix", [".txt", ".jsonl", ".csv", ".parquet"])
def test_a_resumed_output_equals_an_uninterrupted_one(folder, suffix):
    everything, _ = generate(folder, f"whole{suffix}")
    parts = [generate(folder, f"out{suffix}", stop)[0] for stop in (7, 11, None)]
    assert parts == [everything[:7], everything[7:18], everything[18:]]
    assert (folder / f"out{suffix}").read_bytes() == (folder / f"whole{suffix}").read_bytes()
    assert [x.name for x in folder.glob("out*")] == [f"out{suffix}"]


def test_a_line_that_the_kill_has_cut_is_written_again(folder):
    generate(folder, "out.txt", stop_at=5)
    saved = folder / "out.txt.progress"
    saved.write_bytes(saved.read_bytes()[:-9])
    assert generate(folder, "out.txt")[0][0] == "M4"


def test_no_saved_text_outlives_its_row_or_its_model(folder):
    generate(folder, "out.txt", stop_at=5)
    (folder / "in.csv").write_text((folder / "in.csv").read_text().replace("M2,2", "M2,99"))
    assert generate(folder, "out.txt", stop_at=2)[0] == ["M2", "M5"]
    (folder / "a.patterns").write_text("{item} is {price} euros.\n")
    written, err = generate(folder, "out.txt")
    assert (len(written), "starts anew" in err) == (40, True)
    assert "costs" not in (folder / "out.txt").read_text()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_process_loses_no_finished_text(folder, stop):
    flags = "--model=a.patterns", "--input=-", "--output=out.txt"
    lines = "".join(f'{{"item": "M{n}", "price": "{n}"}}\n' for n in range(3000))
    process = tiny.start("generate", *flags, cwd=folder, stdin=-1)
    process.stdin.write(lines)
    process.stdin.flush()
    saved, deadline = folder / "out.txt.progress", time.monotonic() + 120
    while not (saved.exists() and saved.read_bytes().count(b"\n") > 1):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    process.send_signal(stop)
    process.wait()
    process.communicate()
    assert process.returncode in (128 + stop, -stop)
    count = saved.read_bytes().count(b"\n")
    process = tiny.start("generate", *flags, cwd=folder, stdin=-1)
    assert f"from the {count:,} texts" in process.communicate(lines)[1]
    expected = [f"M{n} costs {n} euros." for n in range(3000)]
    assert (folder / "out.txt").read_text().splitlines() == expected


@pytest.mark.parametrize("seconds_each", [0.001, 0.4, 3])
def test_a_window_holds_under_half_a_minute_of_work(seconds_each, monkeypatch):
    clock, sizes = [0.0], []
    monkeypatch.setattr(base.time, "monotonic", lambda: clock[0])

    class Slow(base.System):
        def write(self, records, places):
            sizes.append(len(records))
            clock[0] += seconds_each * len(records)
            return (base.Output(record, []) for record in records)

    assert len(list(Slow().outputs(Record(()) for _ in range(9000)))) == 9000
    assert min(15, 2000 * seconds_each) < max(sizes) * seconds_each < 30


def test_the_time_left_leaves_out_compiling_and_saved_texts(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    shown = progress.ProgressMeter(1000)
    for seconds, count in [(None, 389), (100, 1), (2, 10)]:
        for _ in range(count):
            clock[0] += seconds or 0
            shown.add(Record(()), took_time=seconds is not None)
    assert str(shown) == "400 of 1,000 done, about 20 min left."
