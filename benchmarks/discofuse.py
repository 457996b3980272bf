"""The speed and the memory of DiscoFuse's builder, on generated rows in its format.

    python -m benchmarks.discofuse --rows=100000,1000000

Each size is built in a process of its own, so that its peak memory is its own.
"""

import argparse
import concurrent.futures
import json
import multiprocessing
import os
import random
import resource
import string
import tempfile
import time
from pathlib import Path

_HEADER = [
    *(f"{x}coherent_{n}_sentence" for x in ("", "in") for n in ("first", "second")),
    *("discourse_type", "connective_string", "has_coref_type_pronoun", "has_coref_type_nominal"),
]
_DRAWN = 20_000


def write_rows(path: Path, rows: int) -> None:
    draw = random.Random(0)
    words = [
        "".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 8))) for _ in range(9999)
    ]
    with path.open("w", encoding="utf-8") as file:
        print(*_HEADER, sep="\t", file=file)
        for _ in range(rows):
            first, second = (" ".join(draw.choices(words, k=draw.randint(8, 30))) for _ in range(2))
            texts = [f"{first} , and {second} .", "", f"{first} .", f"{second} ."]
            print(*texts, "SINGLE_S_COORD", "and", 0.0, 0.0, sep="\t", file=file)


def measure(rows: int) -> dict[str, float]:
    from d2t_jax.data.corpora import builder  # noqa: F401  Its import is slow, and not timed.
    from d2t_jax.data.corpora.fusion import open_corpus

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["D2T_CACHE_DIR"] = f"{scratch}/cache"
        write_rows(Path(scratch, "train.tsv"), rows)
        write_rows(Path(scratch, "dev.tsv"), 10)
        started = time.perf_counter()
        train = open_corpus("discofuse", scratch).splits["train"]
        built = time.perf_counter()
        places = random.Random(0).choices(range(rows), k=_DRAWN)
        for start in range(0, _DRAWN, 1000):
            train.take(places[start : start + 1000])
        return {
            "rows": len(train),
            "built_per_second": round(rows / (built - started)),
            "drawn_per_second": round(_DRAWN / (time.perf_counter() - built)),
            "peak_memory_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="100000,1000000")
    for rows in map(int, parser.parse_args().rows.split(",")):
        with concurrent.futures.ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn")
        ) as pool:
            print(json.dumps(pool.submit(measure, rows).result()), flush=True)


if __name__ == "__main__":
    main()
