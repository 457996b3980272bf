"""Runs generate on a small catalogue, whose files are read and edited without our own readers."""

import csv
import json
import re

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from tests import tiny

PATTERNS = "The {item} is {colour}.\nIt costs {price} euros.\n"
MUG, JUG, CUP = (
    {"item": item, "colour": colour, "price": price}
    for item, colour, price in [("Mug", "red", "4.50"), ("Jug", "blue", "12"), ("Cup", "tan", "3")]
)


def text_of(row, currency="euros"):
    costs = f" It costs {row['price']} {currency}." if row.get("price") else ""
    return f"The {row['item']} is {row['colour']}.{costs}"


def generate(source, output, *flags, status=0, update=True):
    """Returns the counts of new, changed, kept and removed texts, and the messages."""
    if not (model := output.with_name("shop.patterns")).exists():
        model.write_text(PATTERNS)
    files = [f"--model={model}", f"--input={source}", f"--output={output}"]
    _, err = tiny.call("generate", *files, *["--update"] * update, *flags, status=status)
    counts = re.search(r"(\d+) new, (\d+) changed, (\d+) kept, (\d+) removed", err)
    return counts and tuple(map(int, counts.groups())), err


def reword(folder, currency):
    (folder / "shop.patterns").write_text(PATTERNS.replace("euros", currency))


def snapshot(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def save(path, rows, **dialect):
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[row.get(name, "") for name in names] for row in rows]
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif path.suffix == ".parquet":
        pq.write_table(pa.table({x: [row.get(x) for row in rows] for x in names}), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in (names, *cells):
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding=dialect.pop("encoding", "utf-8")) as file:
            dialect.setdefault("delimiter", "\t" if path.suffix == ".tsv" else ",")
            csv.writer(file, **dialect).writerows([names, *cells])
    return path


def load(path):
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text().splitlines()]
    if path.suffix == ".parquet":
        rows = pq.read_table(path).to_pylist()
    elif path.suffix == ".xlsx":
        names, *cells = openpyxl.load_workbook(path).active.values
        rows = [dict(zip(names, row, strict=True)) for row in cells]
    else:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))
    return [{name: "" if x is None else x for name, x in row.items()} for row in rows]


def edit(path, *changes):
    rows = load(path)
    save(path, [row | (changes[n] if n < len(changes) else {}) for n, row in enumerate(rows)])


def column(path, name="text"):
    return [row.get(name, "") for row in load(path)]


def replaced(output):
    path = output.with_name(f"{output.name}.replaced.txt")
    return path.read_text() if path.exists() else ""


def marks(path):
    return [bool(review) for review in column(path, "review")]


def forget(output):
    output.with_name(f".{output.name}.d2t").unlink()
