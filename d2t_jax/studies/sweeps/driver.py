"""A sweep from its plan to its tables: check everything, run what is missing, report."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import filelock
from tqdm import tqdm

from d2t_jax.metrics import scoring
from d2t_jax.studies.sweeps import execution, figures, tables
from d2t_jax.studies.sweeps.datasets import load_datasets
from d2t_jax.studies.sweeps.definition import Sweep
from d2t_jax.studies.sweeps.outcomes import Outcome, read_outcome
from d2t_jax.studies.sweeps.plan import Point, Run, distinct_runs
from d2t_jax.studies.sweeps.summary import Summary, summarize

_logger = logging.getLogger(__name__)


class Result(NamedTuple):
    markdown: str | None
    """None if no run is finished, or if other tasks have yet to finish theirs."""
    failures: list[str]


def run_sweep(sweep: Sweep, points: Sequence[Point], mine: Sequence[Run], results: Path) -> Result:
    """`mine` are the runs that fall to this process. Tables and figures go into `results`."""
    runs = distinct_runs(points)
    waiting = [run for run in mine if not run.is_finished()]
    scoring.check_names(None, sweep.metrics, **sweep.options)
    datasets = load_datasets(sweep, points)
    execution.check_finished(runs, datasets)
    execution.check_models(waiting)
    results.parent.mkdir(parents=True, exist_ok=True)
    _logger.info("Runs: %d finished, %d to do.", len(mine) - len(waiting), len(waiting))
    failures = execution.execute(waiting, datasets, sweep.keep_checkpoints)

    outcomes: dict[Path, Outcome] = {}

    def measure(some: Sequence[Run]) -> None:
        unread = [run for run in some if run.folder not in outcomes and run.is_finished()]
        for run in tqdm(unread, "scoring", leave=False, disable=None):
            outcomes[run.folder] = read_outcome(run, datasets[run.config.data], sweep)

    measure(mine)  # Slow scores are stored, so the tasks of an array share this work too.
    if len(mine) < len(runs) and (left := sum(not run.is_finished() for run in runs)):
        _logger.info(
            "%d runs are not finished. The task that finishes the last one writes the tables. "
            "If one has failed, the command without --index and --of tries it again.",
            left,
        )
        return Result(None, failures)
    measure(runs)
    if not outcomes:
        return Result(None, failures)
    return Result(_write(summarize(sweep, points, datasets, outcomes), results), failures)


def _write(summary: Summary, folder: Path) -> str:
    markdown = tables.markdown(summary)
    files = {"results.md": markdown, tables.POINTS: tables.points(summary)}
    files |= tables.csv_files(summary)
    with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
        folder.mkdir(exist_ok=True)
        # A table of an earlier form of the sweep must not pass for one of this.
        for name in (*tables.FILE_NAMES, *figures.FILE_NAMES):
            (folder / name).unlink(missing_ok=True)
        for name, text in files.items():
            (folder / name).write_bytes(text.encode())
        figures.save_figures(summary, folder)
    _logger.info("The tables and figures are in %s.", folder)
    return markdown
