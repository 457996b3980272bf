"""Runs parts within time limits that add up, and stores each result as soon as it exists."""

import dataclasses
import json
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from etils import epath

from benchmarks.accelerator import summary
from benchmarks.processes import Failure
from d2t_jax.files import write_whole

RESULTS_FILE, SUMMARY_FILE = "results.json", "summary.md"


class Results:
    """The content of results.json. Each change rewrites that file and the summary."""

    def __init__(self, folder: Path, parts: Sequence[str], **about: Any) -> None:
        self._folder, self._lock = epath.Path(folder), threading.Lock()
        self.content = about | {"parts": {name: {"status": "not started"} for name in parts}}

    def add(self, part: str, **facts: Any) -> None:
        with self._lock:
            self.content["parts"][part] |= facts
            write_whole(self._folder / RESULTS_FILE, json.dumps(self.content, indent=2) + "\n")
            write_whole(self._folder / SUMMARY_FILE, summary.markdown(self.content))

    @property
    def all_passed(self) -> bool:
        return all(part["status"] == "passed" for part in self.content["parts"].values())


@dataclasses.dataclass(frozen=True)
class Attempt:
    """What a running part gets: when it must end, and where its figures go."""

    name: str
    deadline: float
    results: Results

    def record(self, **facts: Any) -> None:
        self.results.add(self.name, **facts)


class Stage(NamedTuple):
    """Parts that run at the same time. A part only starts processes and reads what they leave."""

    seconds: float
    parts: dict[str, Callable[[Attempt], None]]


def run_stages(
    stages: Sequence[Stage], results: Results, started: float, time_factor: float = 1
) -> None:
    """Each stage has its own seconds, and those that the stages before it did not use."""
    deadline = started
    for seconds, parts in stages:
        deadline += seconds * time_factor
        threads = [
            threading.Thread(target=_run, args=(part, Attempt(name, deadline, results)))
            for name, part in parts.items()
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def _run(part: Callable[[Attempt], None], attempt: Attempt) -> None:
    started, outcome = time.monotonic(), {"status": "passed"}
    attempt.record(status="running")
    try:
        part(attempt)
    except Failure as failure:
        outcome = {"status": "failed", "error": str(failure)}
    except Exception:  # Whatever a part runs into, the next one must have its turn.
        outcome = {"status": "failed", "error": traceback.format_exc()}
    seconds = round(time.monotonic() - started, 1)
    attempt.record(**outcome, wall_seconds=seconds)
    print(f"{attempt.name}: {outcome['status']} after {seconds} s", file=sys.stderr, flush=True)
