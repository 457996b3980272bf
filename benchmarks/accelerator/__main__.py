"""Checks that training and decoding work on one GPU, and times them beside PyTorch.

It takes under 8 minutes, and needs no network and no pretrained weights.

examples:
  python -m benchmarks.accelerator --output=results --data=data/webnlg_2020
  python -m benchmarks.accelerator --output=results --small
  python -m benchmarks.accelerator --output=results --only=t5-base.train --time_factor=2
"""

import argparse
import functools
import json
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import d2t_jax.data
from benchmarks import harness
from benchmarks.accelerator import main_job, schedule, speed, workloads
from benchmarks.accelerator.schedule import Attempt, Results, Stage
from benchmarks.processes import Launcher, expect
from d2t_jax import command
from d2t_jax.config import DataSettings
from d2t_jax.data.sources import find_source
from d2t_jax.errors import require

_QUICKSTART = Path(d2t_jax.data.__file__).with_name("quickstart")
_CHECKS = ("gradients", "bfloat16", "search", "erasing", "felix")
_LEAST_BLEU = 5
"""A bar that tells texts from nonsense. It is no measure of quality."""
_UNTIMED_SECONDS = 315
"""The limit of all that is not timed, counted from the start of the command."""


def stages(flags: argparse.Namespace, launcher: Launcher, scratch: Path) -> list[Stage]:
    """The parts that are not timed run together, and then each timed part runs alone."""
    workload = workloads.SMALL if flags.small else workloads.FULL
    data, models = str(flags.data or _QUICKSTART), scratch / "models"
    keys = {"data.path": data, **workload.main_job}
    least_bleu = _LEAST_BLEU if flags.data and not flags.small else 0
    folder = Path(tempfile.mkdtemp(prefix="job-", dir=scratch))
    job = main_job.MainJob(launcher, keys, least_bleu, flags.platform, folder, flags.output)
    untimed: dict[str, Callable[[Attempt], None]] = {
        "main_job": job,
        **{
            f"agreement.{check}": functools.partial(_agree, launcher, check, flags.platform)
            for check in _CHECKS
        },
    }
    timings = speed.timings(workload, flags.platform, data, models, shlex.split(flags.train_flags))
    names, only = [*untimed, *(timing.name for timing in timings)], tuple(flags.only or [""])
    for start in only:
        require(
            any(name.startswith(start) for name in names),
            f"No part's name starts with {start!r}. Choose --only from: {', '.join(names)}.",
        )
    parts = {name: part for name, part in untimed.items() if name.startswith(only)}
    chosen = [timing for timing in timings if timing.name.startswith(only)]
    timer = speed.Timer(launcher, chosen, data, models)
    if chosen:
        parts["preparation"] = timer.prepare
    return [Stage(_UNTIMED_SECONDS, parts), *timer.stages()]


def _agree(launcher: Launcher, check: str, platform: str, attempt: Attempt) -> None:
    module = "benchmarks.accelerator.agreement"
    process = launcher.start("-m", module, check, f"--platform={platform}")
    try:
        process.output(attempt.deadline)
    finally:  # What was compared before a crash is kept.
        lines = process.stdout.splitlines()
        attempt.record(comparisons=(found := [json.loads(x) for x in lines if x.startswith("{")]))
    expect(found, "Nothing was compared.")
    wrong = [each["subject"] for each in found if not each["agrees"]]
    expect(not wrong, f"These disagree: {'; '.join(wrong)}.")


def _environment(scratch: Path, small: bool) -> dict[str, str]:
    """All caches lie in `scratch`, so the first start in a new one is as slow as a user's."""
    return {
        "D2T_CACHE_DIR": str(scratch / "cache"),
        "JAX_COMPILATION_CACHE_DIR": str(scratch / "compiled"),
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
        "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0],
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        # Tiny models spend their time in compiling, and not in computing.
        "JAX_DISABLE_MOST_OPTIMIZATIONS": str(int(small)),
        "HF_HUB_OFFLINE": "1",
        "PYTHONUNBUFFERED": "1",
    }


def _check_flags(flags: argparse.Namespace) -> None:
    require(0 < flags.time_factor <= 1000, "--time_factor must be above 0 and at most 1000.")
    path = flags.output / schedule.RESULTS_FILE
    require(not path.exists(), f"{path} exists. Choose another --output.")
    if flags.data:
        require(flags.data.is_dir(), f"--data is {flags.data}, which is no folder.")
        find_source(DataSettings(path=str(flags.data)))


def _benchmark(flags: argparse.Namespace) -> None:
    started = time.monotonic()
    flags.platform = flags.platform or ("cpu" if flags.small else "gpu")
    _check_flags(flags)
    flags.output.mkdir(parents=True, exist_ok=True)
    with Launcher(flags.output / "log.txt") as launcher:
        scratch = flags.workdir or launcher.scratch
        scratch.mkdir(parents=True, exist_ok=True)
        launcher.environment |= _environment(scratch, flags.small)
        planned = stages(flags, launcher, scratch)
        probe = ("benchmarks.accelerator.workloads", "machine", f"--platform={flags.platform}")
        machine = launcher.start("-m", *probe).result(started + 90 * flags.time_factor)
        results = Results(
            flags.output,
            [name for stage in planned for name in stage.parts],
            **machine,
            platform=flags.platform,
            small=flags.small,
            data=str(flags.data) if flags.data else None,
            train_flags=flags.train_flags,
        )
        schedule.run_stages(planned, results, started, flags.time_factor)
    print((flags.output / schedule.SUMMARY_FILE).read_text(encoding="utf-8"), end="")
    if not results.all_passed:
        sys.exit(1)


def main() -> None:
    parser = harness.parser("accelerator", __doc__, with_data=False)
    add = parser.add_argument
    add("--output", type=_path, required=True, metavar="DIR", help="the folder for the results")
    add("--data", type=_path, metavar="DIR", help="WebNLG 2020 (default: the quickstart data)")
    add("--small", action="store_true", help="run tiny sizes, which check only this command")
    add("--platform", choices=["gpu", "cpu"], help="default: gpu, or cpu with --small")
    add("--only", type=command.names, metavar="NAME[,NAME]", help="run the parts that start so")
    add("--time_factor", type=float, default=1, metavar="X", help="multiply all time limits")
    add("--workdir", type=_path, metavar="DIR", help="keep runs and caches here, and reuse caches")
    add("--train_flags", default="", metavar="FLAGS", help="more flags for our timed training")
    harness.run(parser, _benchmark)


def _path(name: str) -> Path:
    return Path(name).expanduser().resolve()


if __name__ == "__main__":
    main()
