"""Time and memory against the size of the job: generating for more inputs, and starting to train.

python -m benchmarks.scaling --model=runs/a --data_path=data/webnlg_2020
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from d2t_jax.data.readers import record_to_json
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split


def generation(
    flags: list[str], records: list[Record], count: int, folder: Path
) -> dict[str, float]:
    source = _write(folder / "inputs.jsonl", itertools.islice(itertools.cycle(records), count))
    return timed([*flags, f"--input={source}"])


def timed(flags: list[str]) -> dict[str, float]:
    """The time and the peak memory of one `generate`."""
    command = [sys.executable, "-m", "d2t_jax.generate", *flags]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return {"seconds": round(time.perf_counter() - started, 1), "peak_mib": usage.ru_maxrss // 1024}


def training(records: list[Record], copies: int, folder: Path) -> dict[str, float]:
    """Starts two runs on one corpus. Each copy of the records in it has subjects of its own."""
    renamed = (
        Record(tuple(Fact(f"{s} {copy}", p, o) for s, p, o in record.facts), record.references)
        for copy in range(copies)
        for record in records
    )
    data = _write(folder / "data/train.jsonl", renamed).parent
    flags = ["--config=t5_small_webnlg", f"--config.data.path={data}"]
    first, second = (_seconds_to_first_step(flags, tempfile.mkdtemp(dir=folder)) for _ in range(2))
    benchmark = [sys.executable, "-m", "d2t_jax.benchmark", *flags, "--mode=input", "--json"]
    figures = json.loads(subprocess.check_output(benchmark))
    return {
        "first_start_seconds": first,
        "second_start_seconds": second,
        "input_examples_per_second": figures["examples_per_second"],
        "input_peak_mib": figures["peak_memory_bytes"] // 2**20,
    }


def _seconds_to_first_step(flags: list[str], workdir: str) -> float:
    command = [sys.executable, "-m", "d2t_jax.train", *flags, f"--workdir={workdir}"]
    metrics, started = Path(workdir, "metrics.jsonl"), time.perf_counter()
    with subprocess.Popen(command) as process:
        while not (metrics.exists() and metrics.stat().st_size):
            if process.poll() is not None:
                raise subprocess.CalledProcessError(process.returncode, process.args)
            time.sleep(0.1)
        process.kill()
        return round(time.perf_counter() - started, 1)


def _write(path: Path, records: Iterable[Record]) -> Path:
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        file.writelines(json.dumps(record_to_json(record)) + "\n" for record in records)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="without it, only training is measured")
    parser.add_argument("--data_path")
    parser.add_argument("--inputs", type=int, nargs="*", default=[2000, 20000])
    parser.add_argument("--copies", type=int, nargs="*", default=[1, 10])
    parser.add_argument("--max_facts", type=int, default=7, help="decode only records this small")
    parser.add_argument("--beam_size", type=int, default=4)
    flags = parser.parse_args()
    data = DataSettings(path=flags.data_path)
    test = [record for record in load_split(data, "test") if len(record.facts) <= flags.max_facts]
    generate = [f"--model={flags.model}", f"--beam_size={flags.beam_size}"]
    with tempfile.TemporaryDirectory() as folder:
        for count in flags.inputs if flags.model else ():
            figures = generation(generate, test, count, Path(folder))
            print(json.dumps({"inputs": count, **figures}), flush=True)
        for copies in flags.copies:
            figures = training(load_split(data, "train"), copies, Path(folder))
            print(json.dumps({"copies": copies, **figures}), flush=True)


if __name__ == "__main__":
    main()
