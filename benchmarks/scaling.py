"""Time and memory against the size of the job, with the start of each command included.

    python -m benchmarks.scaling train --data_path=data/webnlg_2020 --sizes=1,10
    python -m benchmarks.scaling generate --model=runs/a --sizes=2000,20000
    python -m benchmarks.scaling patterns --sizes=200000
    python -m benchmarks.scaling wording --sizes=50000
    python -m benchmarks.scaling update --sizes=10000,100000

The sizes are copies of the corpus for `train`, and inputs for the others. `patterns` also times a
plain script with one Jinja template, which must write the same file.
"""

import argparse
import csv
import filecmp
import itertools
import tempfile
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Figures
from benchmarks.processes import Launcher, expect
from d2t_jax.config import DataSettings
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import load_split
from d2t_jax.errors import require

_PRODUCTS = Path(__file__).parents[1] / "examples/products.csv"
_PATTERNS = """\
# --language=en
The {product} is a {type} made of {material}, on shelf {shelf}.
The {product} is a {type} made of {material}.{if shelf=}
It comes in {colour}.
It is waterproof.{waterproof=yes}
It is not waterproof.{waterproof=no}
At {weight in grams:,} grams, it is priced at {price in euros} euros.
"""
_JINJA_SCRIPT = """\
import csv, sys, jinja2

environment = jinja2.Environment()
environment.filters["grouped"] = lambda cell: f"{int(cell):,}"
template = environment.from_string(
    'The {{ row["product"] }} is {{ "an" if row["type"][0] in "aeiou" else "a" }} {{ row["type"] }}'
    ' made of {{ row["material"] }}{% if row["shelf"] %}, on shelf {{ row["shelf"] }}{% endif %}.'
    '{% if row["colour"] %} It comes in {{ row["colour"] }}.{% endif %}'
    '{% if row["waterproof"] == "yes" %} It is waterproof.'
    '{% elif row["waterproof"] == "no" %} It is not waterproof.{% endif %}'
    ' At {{ row["weight in grams"] | grouped }} grams,'
    ' it is priced at {{ row["price in euros"] }} euros.'
)
with open(sys.argv[1], newline="") as table, open(sys.argv[2], "w", newline="") as output:
    rows, writer = csv.DictReader(table), csv.writer(output)
    writer.writerow([*rows.fieldnames, "text", "review"])
    for row in rows:
        writer.writerow([*row.values(), template.render(row=row), ""])
"""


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
    table, output = _catalogue(launcher, count), launcher.scratch / "jinja.csv"
    ours = _described(launcher, table, _with_patterns(launcher))
    peer = launcher.start("-c", _JINJA_SCRIPT, table, output).cost()
    is_same = filecmp.cmp(output, launcher.scratch / "out.csv", shallow=False)
    expect(is_same, "The Jinja template and the patterns wrote different files.")
    ratio = round(ours["cpu_seconds"] / peer["cpu_seconds"], 1)
    return {**ours, "jinja_cpu_seconds": peer["cpu_seconds"], "times_jinja": ratio}


def wording(_: argparse.Namespace, launcher: Launcher, count: int) -> Figures:
    cost = _described(launcher, _catalogue(launcher, count))
    return {**cost, "rows_per_cpu_second": round(count / cost["cpu_seconds"])}


def update(_: argparse.Namespace, launcher: Launcher, count: int) -> Figures:
    """The cost of an update after every hundredth price has changed."""
    _described(launcher, _catalogue(launcher, count), model := _with_patterns(launcher))
    return _described(launcher, _catalogue(launcher, count, rise=1), model, "--update")


def _catalogue(launcher: Launcher, count: int, rise: int = 0) -> Path:
    header, *rows = (row[:-1] for row in csv.reader(_PRODUCTS.read_text("utf-8").splitlines()))
    with (table := launcher.scratch / "in.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for number, row in zip(range(count), itertools.cycle(rows)):
            # Its own name and amounts, so that no cache can hold a row.
            price = 5 + number / 100 + (0 if number % 100 else rise)
            amounts = [100 + number % 9973, f"{price:.2f}"]
            writer.writerow([f"{row[0]} {number}", *row[1:4], *amounts, *row[6:]])
    return table


def _with_patterns(launcher: Launcher) -> str:
    (path := launcher.scratch / "shop.patterns").write_text(_PATTERNS)
    return f"--model={path}"


def _described(launcher: Launcher, table: Path, *flags: str) -> Figures:
    files = [f"--input={table}", f"--output={launcher.scratch / 'out.csv'}"]
    return launcher.start("-m", "d2t_jax.generate", *files, *flags).cost()


_JOBS = {job.__name__: job for job in (train, generate, patterns, wording, update)}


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
