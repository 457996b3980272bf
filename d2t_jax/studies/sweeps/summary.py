"""Means over seeds, and tests against the baselines within each value of the other axes."""

import collections
import dataclasses
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from d2t_jax.metrics import significance
from d2t_jax.studies.sweeps.definition import Sweep
from d2t_jax.studies.sweeps.outcomes import Dataset, Datasets, Outcome
from d2t_jax.studies.sweeps.plan import Point, grouped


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
    """By seed."""

    def score(self, metric: str, positions: Sequence[int] | None = None) -> Spread:
        inputs = range(len(self.dataset.test)) if positions is None else positions
        return Spread.of(each.measurements[metric].over(inputs) for each in self.outcomes.values())

    def counts(self) -> dict[str, float]:
        """Means over the seeds."""
        counts = [each.counts for each in self.outcomes.values()]
        return {name: statistics.fmean(each[name] for each in counts) for name in counts[0]}

    def categories(self) -> dict[str, list[int]]:
        """The positions of each category's test inputs."""
        positions = collections.defaultdict(list)
        for position, record in enumerate(self.dataset.test):
            if record.category:
                positions[record.category].append(position)
        return dict(sorted(positions.items()))


@dataclasses.dataclass(frozen=True)
class Contrast:
    """One row against one baseline, on one metric."""

    labels: dict[str, str]
    baseline: str
    metric: str
    comparison: significance.Comparison
    holm_p_value: float | None = None

    @property
    def is_significant(self) -> bool:
        return self.holm_p_value is not None and self.holm_p_value < 1 - significance.CONFIDENCE


@dataclasses.dataclass(frozen=True)
class Summary:
    sweep: Sweep
    rows: list[ScoredPoint]
    contrasts: list[Contrast]
    unfinished: list[str]


def summarize(
    sweep: Sweep, points: Sequence[Point], datasets: Datasets, outcomes: Mapping[Path, Outcome]
) -> Summary:
    """`outcomes` are those of the finished runs, by folder."""
    rows, unfinished = [], []
    for point in points:
        runs = point.runs.items()
        done = {seed: outcomes[run.folder] for seed, run in runs if run.folder in outcomes}
        unfinished += [f"{point}, seed {seed}" for seed in point.runs if seed not in done]
        if done:
            rows.append(
                ScoredPoint(point.labels, datasets[next(iter(done.values())).run.config.data], done)
            )
    contrasts = []
    for number, baseline in enumerate(sweep.baseline_labels):
        # Two baselines meet once, in the table of the first.
        earlier = sweep.baseline_labels[:number]
        tested = [row for row in rows if row.labels[sweep.last_axis] not in earlier]
        for metric in sweep.metrics:
            contrasts += _corrected(list(_contrasts(tested, sweep.last_axis, baseline, metric)))
    return Summary(sweep, rows, contrasts, unfinished)


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrects p-values so that the level bounds the chance of even one false finding."""
    corrected, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return corrected


def _contrasts(
    rows: Sequence[ScoredPoint], axis: str, baseline: str, metric: str
) -> Iterator[Contrast]:
    for group in grouped(rows, axis).values():
        others = {row.labels[axis]: row for row in group}
        if (first := others.pop(baseline, None)) is None or not others:
            continue
        systems = {
            label: [each.measurements[metric] for each in row.outcomes.values()]
            for label, row in {baseline: first, **others}.items()
        }
        compared = significance.compare(systems, len(first.dataset.test))
        for label, row in others.items():
            yield Contrast(row.labels, baseline, metric, compared[label])


def _corrected(family: list[Contrast]) -> list[Contrast]:
    p_values = [p for each in family if (p := each.comparison.p_value) is not None]
    corrected = iter(holm(p_values))
    return [
        each
        if each.comparison.p_value is None
        else dataclasses.replace(each, holm_p_value=next(corrected))
        for each in family
    ]
