"""What a finished run left in its folder, with its predictions measured."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from etils import epath

import d2t_jax
from d2t_jax.augmentation.copies import Augmentation
from d2t_jax.config import TrainSettings
from d2t_jax.errors import UserError
from d2t_jax.files import write_whole
from d2t_jax.metrics import scoring
from d2t_jax.metrics.metric import Measurement, mean_of
from d2t_jax.studies.sweeps.datasets import Dataset
from d2t_jax.studies.sweeps.definition import Sweep
from d2t_jax.studies.sweeps.plan import Run
from d2t_jax.systems.run_folder import predictions_file, scores_file
from d2t_jax.training.metrics_writer import METRICS_FILE, parse_metrics

# These take minutes on a test set. Each is a mean over the inputs, so their scores can be stored.
_STORED_METRICS = ("rouge", "meteor", "bertscore", "bleurt", "nlgi", "perplexity")


class Evaluation(NamedTuple):
    step: int
    epoch: float | None
    """None if the run did not evaluate exactly at the ends of its epochs."""
    dev_loss: float


@dataclasses.dataclass(frozen=True)
class Outcome:
    run: Run
    measurements: dict[str, Measurement]
    scores: dict[str, float]
    counts: dict[str, float]
    """The pairs, copies and steps of training, as far as the run had any. An editor
    adds its share of unedited texts."""
    evaluations: list[Evaluation]


def read_outcome(run: Run, dataset: Dataset, sweep: Sweep) -> Outcome:
    config = run.config
    counts: dict[str, float] = {}
    evaluations = []
    try:
        path = run.folder / predictions_file(config.data.test_split)
        *predictions, _ = path.read_bytes().decode().split("\n")
        if len(predictions) != len(dataset.test):
            raise ValueError(f"it has {len(predictions)} texts for {len(dataset.test)} inputs")
        if config.model.kind in ("hub", "transformer"):
            logged = parse_metrics((run.folder / METRICS_FILE).read_text())
            steps = max((row["step"] for row in logged), default=0)
            counts = {"pairs": dataset.pairs, **_copies(run), "steps": steps}
            evaluations = _evaluations(logged, config.train)
        elif config.model.kind == "felix":
            counts = _of_an_editor(run)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"Cannot read the finished run {run.folder}: {error}. Delete it, and it is run again."
        ) from error
    measurements = _measure(predictions, dataset, sweep, run.folder / "scores/by_input.json")
    scores = {name: each.over(range(len(predictions))) for name, each in measurements.items()}
    return Outcome(run, measurements, scores, counts, evaluations)


def _of_an_editor(run: Run) -> dict[str, float]:
    scores = json.loads((run.folder / scores_file(run.config.data.test_split)).read_bytes())
    logged = parse_metrics((run.folder / "tagger" / METRICS_FILE).read_text())
    return {
        "steps": max((row["step"] for row in logged), default=0),
        "unedited": scores["unedited"] or 0.0,
    }


def _copies(run: Run) -> dict[str, float]:
    """Summed over the run's strategies."""
    augmented = bool(run.config.augment.strategies)
    tallies = Augmentation.read(epath.Path(run.folder)).report.values() if augmented else ()
    return {
        "copies": sum(tally.made for tally in tallies),
        "skipped": sum(tally.skipped for tally in tallies),
        "rejected": sum(tally.rejected for tally in tallies),
        "augment_seconds_per_batch": sum(tally.seconds_per_batch for tally in tallies),
    }


def _evaluations(logged: Sequence[dict[str, Any]], train: TrainSettings) -> list[Evaluation]:
    by_epoch = (train.eval_every, train.max_steps, train.max_minutes) == (None, None, None)
    rows = [row for row in logged if "dev_loss" in row and row["step"]]
    return [
        Evaluation(row["step"], min(n, train.epochs or n) if by_epoch else None, row["dev_loss"])
        for n, row in enumerate(rows, 1)
    ]


def _measure(
    predictions: Sequence[str], dataset: Dataset, sweep: Sweep, path: Path
) -> dict[str, Measurement]:
    metrics, protocol, options = sweep.metrics, dataset.protocol, sweep.options
    scored = [d2t_jax.__version__, predictions, dataset.fingerprints["test"], protocol, options]
    digest = hashlib.sha256(json.dumps(scored, default=str).encode()).hexdigest()
    with filelock.FileLock(path.with_name(".lock")):
        stored = _stored(path, digest)
        measured = {name: mean_of(**stored[name]) for name in metrics if name in stored}
        if missing := [name for name in metrics if name not in measured]:
            measured |= scoring.measure(predictions, dataset.test, protocol, missing, **options)
        if slow := [name for name in missing if name.startswith(_STORED_METRICS)]:
            for name in slow:
                values = [measured[name].over([index]) for index in range(len(predictions))]
                stored[name] = {"signature": measured[name].signature, "values": values}
            write_whole(epath.Path(path), json.dumps({digest: stored}) + "\n")
    return {name: measured[name] for name in metrics}


def _stored(path: Path, digest: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())[digest])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}
