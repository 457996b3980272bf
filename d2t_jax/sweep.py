"""Trains a grid of configs with several seeds, and writes tables and figures that compare them.

The same command resumes. Sweeps in one --workdir share the runs that they have in common.
--config.SECTION.KEY=VALUE changes a key for all runs; for an axis or the seed, it lists the values.

example:
  python -m d2t_jax.sweep --sweep=augmentation --workdir=runs/mine --config.data.path=mine.jsonl
"""

import argparse
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from d2t_jax import command, runtime
from d2t_jax.errors import UserError, require
from d2t_jax.studies.sweeps import plan
from d2t_jax.studies.sweeps.definition import Sweep, load_sweep

__all__ = ["Sweep", "load_sweep"]

_MODEL_FLAGS = ("bleurt_model", "nli_model", "language_model")


def main() -> None:
    parser = command.Parser("sweep", __doc__)
    parser.add_overrides()
    add = parser.add_argument
    add("--sweep", required=True, metavar="NAME|FILE", help="a bundled sweep or a Python file")
    add("--workdir", metavar="DIR", default="runs/sweeps", help="(default: runs/sweeps)")
    add("--dry_run", action="store_true", help="check, count and list the runs, and start none")
    add("--small", action="store_true", help="the sweep's small form, which a laptop finishes")
    add("--metrics", metavar="NAME,...", help="other metrics than the sweep's")
    add("--bertscore_model", metavar="MODEL[:LAYER]", help="as in evaluate")
    for name in _MODEL_FLAGS:
        add(f"--{name}", metavar="HUB_ID|DIR", help="as in evaluate")
    add("--templates", metavar="FILE,...", help="as in evaluate")
    add("--checkpoints", choices=("keep", "drop"), help="of finished runs (default: the sweep's)")
    array = parser.add_argument_group("in a Slurm array")
    array.add_argument("--index", type=int, metavar="I", help="this task's number, from 0")
    array.add_argument("--of", type=int, metavar="N", help="the number of tasks")
    parser.add_platform()
    command.run(parser, _sweep)


def _sweep(flags: argparse.Namespace) -> None:
    sweep = load_sweep(flags.sweep, flags.overrides, flags.small)
    if flags.metrics is not None:
        sweep = dataclasses.replace(sweep, metrics=command.names(flags.metrics))
    if flags.bertscore_model:
        sweep = dataclasses.replace(sweep, bertscore_model=flags.bertscore_model)
    options = {name: value for name in _MODEL_FLAGS if (value := getattr(flags, name))}
    options |= {"templates": command.names(flags.templates)} if flags.templates else {}
    sweep = dataclasses.replace(sweep, metric_options={**sweep.metric_options, **options})
    if flags.checkpoints:
        sweep = dataclasses.replace(sweep, keep_checkpoints=flags.checkpoints == "keep")
    require(
        bool(flags.workdir) and "://" not in flags.workdir,
        "A sweep's --workdir must be a folder on a disk. For several tasks, use a shared one.",
    )
    workdir = Path(flags.workdir).expanduser()
    points = plan.plan(sweep, workdir)
    mine = plan.share(plan.distinct_runs(points), flags.index, flags.of)
    _point_out_subsets(sweep, flags.overrides)
    if flags.dry_run:
        print(_listing(points, mine))
        return
    runtime.start(flags.platform)

    from d2t_jax.studies.sweeps.driver import run_sweep

    results = workdir / "results" / (Path(flags.sweep).stem + "_small" * flags.small)
    markdown, failures = run_sweep(sweep, points, mine, results)
    print(markdown or "", end="")
    if failures:
        count = f"{len(failures)} of {len(mine)} runs failed"
        raise UserError(
            "\n".join([f"{count}. The same command tries only those again.", *failures])
        )


def _point_out_subsets(sweep: Sweep, overrides: dict[str, str]) -> None:
    """A size that suits a sweep's own data should not pass unnoticed on a user's."""
    for key in ("data.train_size", "data.test_size"):
        if "data.path" in overrides and key not in overrides and (size := sweep.keys.get(key)):
            logging.getLogger("d2t_jax").info(
                "The sweep sets %s=%s. To use all of that split, pass --config.%s=none.",
                *(key, size, key),
            )


def _listing(points: Sequence[plan.Point], mine: Sequence[plan.PlannedRun]) -> str:
    finished = {run.folder: run.is_finished() for run in mine}
    width = max((len(folder.name) for folder in finished), default=0)
    lines = [
        f"{'finished' if finished[run.folder] else 'to do':<10}{run.folder.name:<{width}}  {point}"
        for point in points
        for run in point.runs.values()
        if run.folder in finished
    ]
    done, runs = sum(finished.values()), f"{len(mine)} run{'s' * (len(mine) != 1)}"
    return "\n".join([*lines, f"{runs}: {done} finished, {len(mine) - done} to do."])


if __name__ == "__main__":
    main()
