"""The data of a sweep's runs, read once, and whether their scores can be compared."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from d2t_jax.config import DataSettings
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.metrics import scoring
from d2t_jax.studies.sweeps.definition import Sweep
from d2t_jax.studies.sweeps.plan import Point, distinct_runs, grouped


class Dataset(NamedTuple):
    test: Sequence[Record]
    protocol: str
    pairs: int
    """Of the training split."""
    trained_categories: frozenset[str]
    fingerprints: dict[str, str]
    """By split."""


Datasets = Mapping[DataSettings, Dataset]


def load_datasets(sweep: Sweep, points: Sequence[Point]) -> Datasets:
    wanted = dict.fromkeys(run.config.data for run in distinct_runs(points))
    datasets = {settings: _load(settings, sweep.metrics) for settings in wanted}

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


def _load(settings: DataSettings, metrics: Sequence[str]) -> Dataset:
    train, test = splits.load_split(settings, "train"), splits.load_test(settings)
    dev = splits.load_split(settings, "dev") if "dev" in splits.split_names(settings) else []
    scoring.check_references(test, [*scoring.DEFAULT_METRICS, *metrics])
    return Dataset(
        test,
        splits.default_protocol(settings),
        pairs=sum(len(record.references) for record in train),
        trained_categories=frozenset(record.category for record in train),
        fingerprints={
            split: splits.fingerprint(records)
            for split, records in {"train": train, "dev": dev, "test": test}.items()
        },
    )
