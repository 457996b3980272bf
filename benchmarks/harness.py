"""What all benchmarks share: their flags, their input files, and figures as JSON or as a table."""

import argparse
import json
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from d2t_jax import command, memory
from d2t_jax.data.readers import record_to_json
from d2t_jax.data.records import Record

Figures = dict[str, Any]

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
READY = "Ready. Press Enter to start the clock."


def parser(name: str, description: str | None, with_data: bool = True) -> command.Parser:
    flags = command.Parser(name, description)
    flags.prog = f"python -m benchmarks.{name}"
    if with_data:
        flags.add_argument("--data_path", help="a copy of WebNLG 2020, or a folder of records")
    return flags


def run(flags: command.Parser, benchmark: Callable[[argparse.Namespace], None]) -> None:
    """Runs `benchmark` as a command. SIGTERM unwinds it, so that its processes end with it."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    command.run(flags, benchmark)


def peer_parser(name: str, description: str | None) -> command.Parser:
    flags = parser(name, description)
    flags.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    flags.add_argument("--wait", action="store_true", help="load, then wait for Enter")
    flags.add_argument(
        "--keep_memory",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="on the CPU, make glibc keep freed memory for reuse, as our own commands do",
    )
    return flags


def run_peer(flags: command.Parser, measure: Callable[[argparse.Namespace], Figures]) -> None:
    """Prints what `measure` found, with its flags. The peak memory defaults to the process's."""

    def report(given: argparse.Namespace) -> None:
        if given.keep_memory and given.device == "cpu":
            memory.keep_freed_memory()
        figures = measure(given)
        peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
        show({"peak_memory_bytes": peak, **figures, "flags": vars(given)})

    run(flags, report)


def wait_for_turn(flags: argparse.Namespace) -> None:
    """With --wait, several peers can load and compile at once and then be timed one at a time."""
    if flags.wait:
        print(READY, file=sys.stderr, flush=True)
        if not sys.stdin.readline():
            sys.exit("The standard input was closed, so nothing was timed.")


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def write_records(path: Path, records: Iterable[Record]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record_to_json(record)) + "\n" for record in records)
    return path


def bleu(texts: Sequence[str], records: Sequence[Record]) -> float:
    from d2t_jax.metrics.scoring import score  # Not sooner, or it counts in a peer's memory.

    return score(texts, records, metrics=["bleu"], breakdowns=False).overall["bleu"]


def show(figures: Mapping[str, Any]) -> None:
    print(json.dumps(figures, default=str), flush=True)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A table in Markdown, or nothing if there are no rows."""
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)
