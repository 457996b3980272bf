"""Time and memory against the size of the job, with the start of each command included.

    python -m benchmarks.scaling train --data_path=data/webnlg_2020 --sizes=1,10
    python -m benchmarks.scaling generate --model=runs/a --sizes=2000,20000
    python -m benchmarks.scaling patterns --sizes=50000,500000

The sizes are copies of the corpus for `train`, and inputs for the others.
"""

import argparse
import csv
import itertools
import tempfile
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Figures
from benchmarks.processes import Launcher
from d2t_jax.config import DataSettings
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import load_split
from d2t_jax.errors import require

_PRODUCTS = Path(__file__).parents[1] / "examples/products.csv"


def train(flags: argparse.Namespace, launcher: Launcher, copies: int) -> Figures:
    """Starts two runs on one corpus, in which each copy of a record has subjects of its own."""
    records = load_split(DataSettings(path=flags.data_path), "train")
    renamed = (
        Record(tuple(Fact(f"{s} {copy}", p, o) for s, p, o in record.facts), record.references)
        for copy in range(copies)
        for record in records
    )
    (data := launcher.scratch / "data").mkdir()
    harness.write_records(data / "train.jsonl", renamed)
    config = ["--config=t5_small_webnlg", f"--config.data.path={data}"]

    def seconds_to_first_step() -> float:
        metrics = Path(tempfile.mkdtemp(dir=launcher.scratch), "metrics.jsonl")
        process = launcher.start("-m", "d2t_jax.train", *config, f"--workdir={metrics.parent}")
        seconds = process.wait_until(lambda _: metrics.exists() and metrics.stat().st_size)
        process.close()
        return round(seconds, 1)

    return {
        "first_start_seconds": seconds_to_first_step(),
        "second_start_seconds": seconds_to_first_step(),
        **launcher.start("-m", "d2t_jax.benchmark", *config, "--mode=input", "--json").result(),
    }


def generate(flags: argparse.Namespace, launcher: Launcher, count: int) -> Figures:
    records = itertools.cycle(load_split(DataSettings(path=flags.data_path), "test"))
    inputs = harness.write_records(launcher.scratch / "in.jsonl", itertools.islice(records, count))
    files = [f"--model={flags.model}", f"--input={inputs}"]
    return launcher.start("-m", "d2t_jax.generate", *files).cost()


def patterns(_: argparse.Namespace, launcher: Launcher, count: int) -> Figures:
    model, table, output = (launcher.scratch / name for name in ("a.patterns", "in.csv", "out.csv"))
    launcher.start("-m", "d2t_jax.patterns", f"--input={_PRODUCTS}", f"--output={model}").output()
    header, *rows = (row[:-1] for row in csv.reader(_PRODUCTS.read_text("utf-8").splitlines()))
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for number, row in zip(range(count), itertools.cycle(rows)):
            # Its own name and amounts, so that no cache can hold a row.
            amounts = [100 + number % 9973, f"{5 + number / 100:.2f}"]
            writer.writerow([f"{row[0]} {number}", *row[1:4], *amounts, *row[6:]])
    files = [f"--model={model}", f"--input={table}", f"--output={output}"]
    return launcher.start("-m", "d2t_jax.generate", *files).cost()


_JOBS = {"train": train, "generate": generate, "patterns": patterns}


def _scale(flags: argparse.Namespace) -> None:
    require(flags.job != "generate" or bool(flags.model), "generate needs --model.")
    for size in flags.sizes:
        with Launcher() as launcher:
            harness.show({"size": size, **_JOBS[flags.job](flags, launcher, size)})


def sizes(listed: str) -> list[int]:
    return list(map(int, listed.split(",")))


if __name__ == "__main__":
    parser = harness.parser("scaling", __doc__)
    parser.add_argument("job", choices=_JOBS)
    parser.add_argument("--sizes", type=sizes, required=True, metavar="N[,N]")
    parser.add_argument("--model", help="the run that generates")
    harness.run(parser, _scale)
