"""Takes a sweep from its plan to its tables: checks everything, trains what is missing, reports."""

import dataclasses
import functools
import gc
import json
import logging
import shutil
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import filelock
from etils import epath
from tqdm import tqdm

from d2t_jax.config import DataSettings, TrainSettings
from d2t_jax.errors import Stopped, UserError, require
from d2t_jax.files import write_whole
from d2t_jax.metrics import scoring
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.studies.sweeps import figures, result_tables
from d2t_jax.studies.sweeps.definition import Sweep
from d2t_jax.studies.sweeps.outcomes import (
    Datasets,
    Outcome,
    Summary,
    load_datasets,
    read_outcome,
    summarize,
)
from d2t_jax.studies.sweeps.plan import PlannedRun, Point, distinct_runs
from d2t_jax.systems.registry import recipe_for

_logger = logging.getLogger(__name__)


class SweepResult(NamedTuple):
    markdown: str | None
    """None if no run is finished, or if other tasks have yet to finish theirs."""
    failures: list[str]


def run_sweep(
    sweep: Sweep, points: Sequence[Point], mine: Sequence[PlannedRun], results: Path
) -> SweepResult:
    """Trains this process's runs, `mine`, and writes the tables and figures into `results`."""
    runs = distinct_runs(points)
    waiting = [run for run in mine if not run.is_finished()]
    scoring.check_names(None, sweep.metrics, **sweep.options)
    datasets = load_datasets(sweep, points)
    _check_finished(runs, datasets)
    _fetch_models(waiting)
    results.parent.mkdir(parents=True, exist_ok=True)
    for base in {point.base for point in points}:
        base.store()
    _logger.info("Runs: %d finished, %d to do.", len(mine) - len(waiting), len(waiting))
    failures = _train_all(waiting, datasets, sweep.keep_checkpoints)

    outcomes: dict[Path, Outcome] = {}

    def measure(some: Sequence[PlannedRun]) -> None:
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
        return SweepResult(None, failures)
    measure(runs)
    if not outcomes:
        return SweepResult(None, failures)
    return SweepResult(_write(summarize(sweep, points, datasets, outcomes), results), failures)


def _write(summary: Summary, folder: Path) -> str:
    markdown = result_tables.markdown(summary)
    files = {"results.md": markdown, result_tables.POINTS: result_tables.points(summary)}
    files |= result_tables.csv_files(summary)
    with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
        folder.mkdir(exist_ok=True)
        # A table of an earlier form of the sweep must not pass for one of this.
        for name in (*result_tables.FILE_NAMES, *figures.FILE_NAMES):
            (folder / name).unlink(missing_ok=True)
        for name, text in files.items():
            (folder / name).write_bytes(text.encode())
        figures.save_figures(summary, folder)
    _logger.info("The tables and figures are in %s.", folder)
    return markdown


def _check_finished(runs: Sequence[PlannedRun], datasets: Datasets) -> None:
    """Refuses a run that was made from another copy of a corpus, which its name cannot show."""
    for run in runs:
        require(
            not run.is_finished() or run.finished_file.read_text() == _receipt(run, datasets),
            f"{run.folder} was made from other data. Give the same data, or another --workdir.",
        )


def _fetch_models(runs: Sequence[PlannedRun]) -> None:
    """Fetches every model that these runs need, so that a wrong name costs no training time."""
    neutral = functools.partial(dataclasses.replace, data=DataSettings(), train=TrainSettings())
    for config in {neutral(run.config): run.config for run in runs}.values():
        recipe_for(config).prepare()


def _train_all(runs: Sequence[PlannedRun], datasets: Datasets, keep_checkpoints: bool) -> list[str]:
    """Goes on after a run that fails, and returns a line for each of those."""
    failures = []
    for number, run in enumerate(runs, 1):
        if run.is_finished():  # By another sweep in the same folder, meanwhile.
            continue
        _logger.info("Run %d of %d: %s", number, len(runs), run.folder.name)
        try:
            data = datasets[run.config.data].settings
            train_run(dataclasses.replace(run.config, data=data), run.folder)
            write_whole(epath.Path(run.finished_file), _receipt(run, datasets))
            for folder in () if keep_checkpoints else list(run.folder.glob("**/checkpoints")):
                shutil.rmtree(folder)
        except Stopped:
            raise
        except Exception as error:
            expected = isinstance(error, UserError | OSError)
            failures.append(f"{run.folder.name}: {error if expected else repr(error)}")
            _logger.error("This run failed. %s", error if expected else traceback.format_exc())
        # A task and its compiled steps refer to each other, and hold weights on the device.
        gc.collect()
    return failures


def _receipt(run: PlannedRun, datasets: Datasets) -> str:
    return json.dumps({"data_fingerprints": datasets[run.config.data].fingerprints}) + "\n"
