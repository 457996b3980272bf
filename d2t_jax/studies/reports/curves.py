"""How the systems were trained: their loss, their speed, and what more data gave them."""

import collections
import functools
import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from d2t_jax.config import DataSettings
from d2t_jax.data import splits
from d2t_jax.metrics.scoring import METRICS
from d2t_jax.studies.reports.comparisons import ScoreTable
from d2t_jax.studies.stored_runs import NamedRun
from d2t_jax.studies.sweeps.figures import count_pairs_along_x
from d2t_jax.systems.run_folder import SPEED_FILE

_SIZE = (5.6, 3.4)
_NOT_A_SERIES = ("data.train_size", "data.seed", "train.seed")


class Speed(NamedTuple):
    system: str
    work: str
    texts: int
    seconds: float
    per_second: float
    """Texts in training, and inputs in generation."""


def speeds(runs: Sequence[NamedRun]) -> Iterator[Speed]:
    for run in runs:
        for stage, rows in run.metrics().items():
            if timed := [row for row in rows if row.get("seconds")]:
                steps, seconds = timed[-1]["step"], timed[-1]["seconds"]
                size = run.batch_size(stage)
                work = f"training {stage}".strip()
                yield Speed(run.name, work, steps * size, seconds, steps * size / seconds)
        if (run.folders[0].path / SPEED_FILE).exists():
            speed = run.folders[0].read(SPEED_FILE, json.loads)
            inputs, seconds = speed["inputs"], speed["seconds"]
            yield Speed(
                run.name, f"generating on {speed['device']}", inputs, seconds, inputs / seconds
            )


def loss_curves(runs: Sequence[NamedRun]) -> dict[str, Figure]:
    """One for each stage. A system has the same colour in all."""
    figures: dict[str, Figure] = collections.defaultdict(_figure)
    for number, run in enumerate(runs):
        for stage, rows in run.metrics().items():
            (panel,) = figures[stage].axes
            panel.plot(*_curve(rows, "loss"), color=f"C{number}", lw=1.3, label=run.name)
            panel.plot(*_curve(rows, "dev_loss"), "o:", color=f"C{number}", lw=1.3)
            panel.set(xlabel="Step", ylabel="Loss (dotted: dev)", title=stage, yscale="log")
            panel.yaxis.set_major_formatter("{x:g}")
            panel.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" * (f"{x:e}"[0] in "2357"))
    for figure in figures.values():
        _add_legend(figure.axes[0])
    return dict(figures)


def size_curves(comparison: ScoreTable) -> dict[str, Figure]:
    """Systems that differ only in their amount of training data are joined by a line."""
    if len({run.config.data.train_size for run in comparison.runs}) < 2:
        return {}
    pairs, series = functools.cache(_pairs), collections.defaultdict(list)
    for run in sorted(comparison.runs, key=lambda each: pairs(each.config.data)):
        keys = run.config.keys()
        series[repr([x for key, x in keys.items() if key not in _NOT_A_SERIES])].append(run)
    figures = {}
    for metric, scores in comparison.scores.items():
        figures[metric] = _figure()
        (panel,) = figures[metric].axes
        for runs in series.values():
            found = [scores[run.name] for run in runs]
            panel.errorbar(
                [pairs(run.config.data) for run in runs],
                [each.score for each in found],
                [each.interval[1] - each.score if each.interval else 0 for each in found],
                marker="o",
                label=runs[-1].name,
            )
        count_pairs_along_x(panel)
        panel.set_ylabel(METRICS[metric].label)
        if len(series) > 1:
            _add_legend(panel)
    return figures


def _curve(rows: Sequence[dict[str, float]], key: str) -> tuple[list[float], list[float]]:
    return [row["step"] for row in rows if key in row], [row[key] for row in rows if key in row]


def _pairs(data: DataSettings) -> int:
    return sum(len(record.references) for record in splits.load_split(data, "train"))


def _figure() -> Figure:
    figure = Figure(_SIZE, layout="constrained")
    figure.add_subplot()
    return figure


def _add_legend(panel: Axes) -> None:
    if 0 < len(panel.get_legend_handles_labels()[0]) <= 10:  # Past that, colours repeat.
        panel.legend(frameon=False, fontsize="small")
