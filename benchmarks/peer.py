"""What the scripts of all peers share: flags, the allocator, and one JSON object as the result."""

import argparse
import json
import os
import resource
import sys
from collections.abc import Callable
from typing import Any

from d2t_jax import memory
from d2t_jax.errors import UserError

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
READY = "Ready. Press Enter to start the clock."


def parser(description: str | None, with_device: bool = False) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    flags.add_argument("--data_path", help="a local copy of WebNLG 2020, or a folder of records")
    flags.add_argument(
        "--keep_memory",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="on the CPU, make glibc keep freed memory for reuse, as our own commands do",
    )
    flags.set_defaults(device="cpu")
    if with_device:
        flags.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
        flags.add_argument("--wait", action="store_true", help="load, then wait for Enter")
    return flags


def wait_for_turn(flags: argparse.Namespace) -> None:
    """With --wait, several peers can load and compile at once and then be timed one at a time."""
    if flags.wait:
        print(READY, file=sys.stderr, flush=True)
        if not sys.stdin.readline():
            sys.exit("The standard input was closed, so nothing was timed.")


def run(flags: argparse.Namespace, measure: Callable[[argparse.Namespace], dict[str, Any]]) -> None:
    """Prints what `measure` found, with its flags. The peak memory defaults to the process's."""
    if flags.keep_memory and flags.device == "cpu":
        memory.keep_freed_memory()
    try:
        result = measure(flags)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(json.dumps({"peak_memory_bytes": peak, **result, "flags": vars(flags)}, default=str))
