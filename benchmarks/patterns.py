"""The time and memory that a patterns file takes to fill a table, start included.

python -m benchmarks.patterns --rows=50000,500000
"""

import argparse
import csv
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.scaling import timed

_PRODUCTS = Path(__file__).parents[1] / "examples/products.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="50000,500000")
    flags = parser.parse_args()
    with _PRODUCTS.open(encoding="utf-8", newline="") as file:
        header, *rows = (row[:-1] for row in csv.reader(file))
    with tempfile.TemporaryDirectory() as name:
        model, table, output = (Path(name, x) for x in ("a.patterns", "in.csv", "out.csv"))
        draft = ["d2t_jax.patterns", f"--input={_PRODUCTS}", f"--output={model}"]
        subprocess.run([sys.executable, "-m", *draft], check=True, stdout=subprocess.DEVNULL)
        for count in map(int, flags.rows.split(",")):
            with table.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(header)
                for n, row in zip(range(count), itertools.cycle(rows)):
                    # Its own name and numbers, so that no cache can hold a row.
                    numbers = [100 + n % 9973, f"{5 + n / 100:.2f}"]
                    writer.writerow([f"{row[0]} {n}", *row[1:4], *numbers, *row[6:]])
            files = [f"--model={model}", f"--input={table}", f"--output={output}", "--overwrite"]
            print(json.dumps({"rows": count, **timed(files)}), flush=True)


if __name__ == "__main__":
    main()
