"""Reads and scores a sweep's finished runs, averages over seeds, and tests against baselines."""

import dataclasses
import hashlib
import json
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from etils import epath

import d2t_jax
from d2t_jax.augmentation.strategies import Augmentation
from d2t_jax.config import DataSettings, TrainSettings
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, require
from d2t_jax.files import write_whole
from d2t_jax.metrics import scoring, significance
from d2t_jax.metrics.metric import Measurement, mean_of
from d2t_jax.studies.sweeps.definition import Sweep
from d2t_jax.studies.sweeps.plan import PlannedRun, Point, distinct_runs, grouped
from d2t_jax.systems import migrate
from d2t_jax.systems.run_folder import RunFolder, predictions_file, scores_file
from d2t_jax.training.metrics_writer import METRICS_FILE, parse_metrics

# These take minutes on a test set. Each is a mean over the inputs, so their scores can be stored.
_STORED_METRICS = ("rouge", "meteor", "bertscore", "bleurt", "nlgi", "perplexity")
# A system may add these fields to its scores, and the table of training then shows them.
_STORED_COUNTS = ("unedited",)


class Dataset(NamedTuple):
    settings: DataSettings
    """These read the data as the sweep's stored runs did."""
    test: Sequence[Record]
    protocol: str
    pairs: int
    """The number of texts in the training split."""
    trained_categories: frozenset[str]
    fingerprints: dict[str, str]
    """The fingerprint of each split."""


Datasets = Mapping[DataSettings, Dataset]


def load_datasets(sweep: Sweep, points: Sequence[Point]) -> Datasets:
    runs = distinct_runs(points)
    started = {x.config.data: RunFolder(x.folder) for x in runs if RunFolder(x.folder).exists()}
    datasets = {
        settings: _load_dataset(settings, started.get(settings), sweep.metrics)
        for settings in dict.fromkeys(run.config.data for run in runs)
    }

    def tests(some: Sequence[Point]) -> set[tuple[str, str]]:
        used = (datasets[run.config.data] for run in distinct_runs(some))
        return {(each.fingerprints["test"], each.protocol) for each in used}

    for point in points:
        require(
            len(tests([point])) == 1,
            f"At {point}, the seed changes the test inputs, so scores cannot be averaged. Take "
            "data.seed out of seed_keys, or give the data as a folder with a file for each split.",
        )
    for group in grouped(points, sweep.last_axis).values():
        require(
            not sweep.baseline_labels or len(tests(group)) == 1,
            f"The last axis, {sweep.last_axis}, changes the test inputs or the protocol, so its "
            "values cannot be tested against each other. Put another axis last, or set "
            "baselines=().",
        )
    return datasets


def _load_dataset(
    settings: DataSettings, started: RunFolder | None, metrics: Sequence[str]
) -> Dataset:
    manifest = started.manifest() if started else None
    settings, data = migrate.open_data(settings, manifest, with_test=False)
    train, test = list(data.train), splits.load_test(settings)
    scoring.check_references(test, [*scoring.DEFAULT_METRICS, *metrics])
    return Dataset(
        settings,
        test,
        splits.default_protocol(settings),
        pairs=splits.count_texts(train),
        trained_categories=frozenset(record.category for record in train),
        fingerprints=data.fingerprints | {"test": splits.fingerprint(test)},
    )


class DevLoss(NamedTuple):
    step: int
    epoch: float | None
    """None if the run did not evaluate exactly at the ends of its epochs."""
    dev_loss: float


@dataclasses.dataclass(frozen=True)
class Outcome:
    run: PlannedRun
    measurements: dict[str, Measurement]
    scores: dict[str, float]
    counts: dict[str, float]
    """The pairs, copies and steps of training, as far as the run had any."""
    dev_losses: list[DevLoss]
    search: str
    """The signature of the search that wrote its texts."""


def read_outcome(run: PlannedRun, dataset: Dataset, sweep: Sweep) -> Outcome:
    try:
        path = run.folder / predictions_file(run.config.data.test_split)
        *predictions, _ = path.read_bytes().decode().split("\n")
        if len(predictions) != len(dataset.test):
            raise ValueError(f"it has {len(predictions)} texts for {len(dataset.test)} inputs")
        stored = json.loads((run.folder / scores_file(run.config.data.test_split)).read_bytes())
        counts, dev_losses = _read_training(run, dataset, stored)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"Cannot read the finished run {run.folder}: {error}. Delete it, and it is run again."
        ) from error
    measurements = _measure(predictions, dataset, sweep, run.folder / "scores/by_input.json")
    scores = {name: each.over(range(len(predictions))) for name, each in measurements.items()}
    return Outcome(
        run, measurements, scores, counts, dev_losses, stored.get("search", "search:unknown")
    )


def _read_training(
    run: PlannedRun, dataset: Dataset, stored: Mapping[str, Any]
) -> tuple[dict[str, float], list[DevLoss]]:
    """A run's scores name its best `step`: of its one model, of each stage, or of nothing."""
    if (best := stored["step"]) in (None, {}):
        return {}, []
    stage = next(iter(best)) if isinstance(best, dict) else ""
    logged = parse_metrics((run.folder / stage / METRICS_FILE).read_text())
    counts = {"steps": max((row["step"] for row in logged), default=0)}
    counts |= {name: stored[name] or 0.0 for name in _STORED_COUNTS if name in stored}
    if stage:
        return counts, []
    return {"pairs": dataset.pairs, **_copies(run), **counts}, _dev_losses(logged, run.config.train)


def _copies(run: PlannedRun) -> dict[str, float]:
    """Adds up the counts of the run's augmentation strategies."""
    augmented = bool(run.config.augment.strategies)
    tallies = Augmentation.read(epath.Path(run.folder)).report.values() if augmented else ()
    return {
        "copies": sum(tally.made for tally in tallies),
        "skipped": sum(tally.skipped for tally in tallies),
        "rejected": sum(tally.rejected for tally in tallies),
        "augment_seconds_per_batch": sum(tally.seconds_per_batch for tally in tallies),
    }


def _dev_losses(logged: Sequence[dict[str, Any]], train: TrainSettings) -> list[DevLoss]:
    by_epoch = (train.eval_every, train.max_steps, train.max_minutes) == (None, None, None)
    rows = [row for row in logged if "dev_loss" in row and row["step"]]
    return [
        DevLoss(row["step"], min(n, train.epochs or n) if by_epoch else None, row["dev_loss"])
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
        ours = scoring.METRICS.built_in  # A plugin may change, and need not be a mean.
        if slow := [name for name in missing if name in ours and name.startswith(_STORED_METRICS)]:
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


class Spread(NamedTuple):
    mean: float
    deviation: float | None
    """The sample standard deviation over seeds, or None for one seed."""

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        sample = list(map(float, values))
        return cls(statistics.fmean(sample), statistics.stdev(sample) if len(sample) > 1 else None)


@dataclasses.dataclass(frozen=True)
class ScoredPoint:
    """A point of the grid with one finished run or more."""

    labels: dict[str, str]
    dataset: Dataset
    outcomes: dict[str, Outcome]
    """The outcome of each seed."""

    def score(self, metric: str, positions: Sequence[int] | None = None) -> Spread:
        inputs = range(len(self.dataset.test)) if positions is None else positions
        return Spread.of(each.measurements[metric].over(inputs) for each in self.outcomes.values())

    def counts(self) -> dict[str, float]:
        """Averages each count over the seeds."""
        counts = [each.counts for each in self.outcomes.values()]
        return {name: statistics.fmean(each[name] for each in counts) for name in counts[0]}

    def categories(self) -> dict[str, list[int]]:
        """The positions of each category's test inputs."""
        return scoring.positions_by_key(record.category for record in self.dataset.test)


@dataclasses.dataclass(frozen=True)
class Contrast:
    """One row against one baseline, on one metric."""

    labels: dict[str, str]
    baseline: str
    metric: str
    comparison: significance.Comparison

    @property
    def is_significant(self) -> bool:
        p_value = self.comparison.p_value
        return p_value is not None and p_value < 1 - significance.CONFIDENCE


@dataclasses.dataclass(frozen=True)
class Summary:
    sweep: Sweep
    rows: list[ScoredPoint]
    contrasts: list[Contrast]
    unfinished: list[str]


def summarize(
    sweep: Sweep, points: Sequence[Point], datasets: Datasets, outcomes: Mapping[Path, Outcome]
) -> Summary:
    """Averages over the seeds and tests against the baselines. `outcomes` are keyed by folder."""
    rows, unfinished = [], []
    for point in points:
        runs = point.runs.items()
        done = {seed: outcomes[run.folder] for seed, run in runs if run.folder in outcomes}
        unfinished += [f"{point}, seed {seed}" for seed in point.runs if seed not in done]
        if done:
            rows.append(
                ScoredPoint(point.labels, datasets[next(iter(done.values())).run.config.data], done)
            )
    contrasts: list[Contrast] = []
    for number, baseline in enumerate(sweep.baseline_labels):
        # Two baselines meet once, in the table of the first.
        earlier = sweep.baseline_labels[:number]
        tested = [row for row in rows if row.labels[sweep.last_axis] not in earlier]
        for metric in sweep.metrics:
            contrasts += _contrasts(tested, sweep.last_axis, baseline, metric)
    return Summary(sweep, rows, contrasts, unfinished)


def _contrasts(
    rows: Sequence[ScoredPoint], axis: str, baseline: str, metric: str
) -> Iterator[Contrast]:
    """One family of tests: each row against the baseline that has its values on the other axes."""
    groups = {
        fixed: {row.labels[axis]: row for row in group}
        for fixed, group in grouped(rows, axis).items()
    }
    family = {}
    for fixed, group in groups.items():
        if baseline in group and len(group) > 1:
            systems = {
                label: [each.measurements[metric] for each in row.outcomes.values()]
                for label, row in ({baseline: group[baseline]} | group).items()
            }
            family[fixed] = significance.compare(systems, len(group[baseline].dataset.test))
    for fixed, compared in significance.corrected(family).items():
        for label, comparison in compared.items():
            if label != baseline:
                yield Contrast(groups[fixed][label].labels, baseline, metric, comparison)
