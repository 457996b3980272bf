"""Does the runs of a sweep that are not finished yet, one after another in this process."""

import gc
import json
import logging
import shutil
import traceback
from collections.abc import Sequence

from etils import epath

from d2t_jax.errors import Stopped, UserError, require
from d2t_jax.files import write_whole
from d2t_jax.runs.fetching import fetch
from d2t_jax.runs.training import train_run
from d2t_jax.studies.sweeps.datasets import Datasets
from d2t_jax.studies.sweeps.plan import Run

_logger = logging.getLogger(__name__)


def check_finished(runs: Sequence[Run], datasets: Datasets) -> None:
    """A run's name does not cover the content of a public data set, whose copies may differ."""
    for run in runs:
        require(
            not run.is_finished() or run.finished_file.read_text() == _receipt(run, datasets),
            f"{run.folder} was made from other data. Give the same data, or another --workdir.",
        )


def check_models(runs: Sequence[Run]) -> None:
    """Fetches every model that these runs need, so that a wrong name costs no training time."""
    configs = (run.config for run in runs)
    for config in {(x.model, x.augment, x.edit, x.mix, x.order): x for x in configs}.values():
        fetch(config)


def execute(runs: Sequence[Run], datasets: Datasets, keep_checkpoints: bool) -> list[str]:
    """Goes on after a run that fails, and returns a line for each of those."""
    failures = []
    for number, run in enumerate(runs, 1):
        if run.is_finished():  # By another sweep in the same folder, meanwhile.
            continue
        _logger.info("Run %d of %d: %s", number, len(runs), run.folder.name)
        try:
            train_run(run.config, run.folder)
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


def _receipt(run: Run, datasets: Datasets) -> str:
    return json.dumps({"data_fingerprints": datasets[run.config.data].fingerprints}) + "\n"
