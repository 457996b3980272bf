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
from d2t_jax.studies.reports.comparisons import Comparison
from d2t_jax.studies.reports.entrants import Entrant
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


def speeds(entrants: Sequence[Entrant]) -> Iterator[Speed]:
    for entrant in entrants:
        for stage, rows in entrant.metrics().items():
            if timed := [row for row in rows if row.get("seconds")]:
                steps, seconds = timed[-1]["step"], timed[-1]["seconds"]
                size = entrant.batch_size(stage)
                work = f"training {stage}".strip()
                yield Speed(entrant.name, work, steps * size, seconds, steps * size / seconds)
        if (entrant.runs[0].path / SPEED_FILE).exists():
            speed = entrant.runs[0].read(SPEED_FILE, json.loads)
            inputs, seconds = speed["inputs"], speed["seconds"]
            yield Speed(
                entrant.name, f"generating on {speed['device']}", inputs, seconds, inputs / seconds
            )


def loss_curves(entrants: Sequence[Entrant]) -> dict[str, Figure]:
    """One for each stage. A system has the same colour in all."""
    figures: dict[str, Figure] = collections.defaultdict(_figure)
    for number, entrant in enumerate(entrants):
        for stage, rows in entrant.metrics().items():
            (panel,) = figures[stage].axes
            panel.plot(*_curve(rows, "loss"), color=f"C{number}", lw=1.3, label=entrant.name)
            panel.plot(*_curve(rows, "dev_loss"), "o:", color=f"C{number}", lw=1.3)
            panel.set(xlabel="Step", ylabel="Loss (dotted: dev)", title=stage, yscale="log")
            panel.yaxis.set_major_formatter("{x:g}")
            panel.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" * (f"{x:e}"[0] in "2357"))
    for figure in figures.values():
        _add_legend(figure.axes[0])
    return dict(figures)


def size_curves(comparison: Comparison) -> dict[str, Figure]:
    """Systems that differ only in their amount of training data are joined by a line."""
    if len({entrant.config.data.train_size for entrant in comparison.entrants}) < 2:
        return {}
    pairs, series = functools.cache(_pairs), collections.defaultdict(list)
    for entrant in sorted(comparison.entrants, key=lambda each: pairs(each.config.data)):
        keys = entrant.config.keys()
        series[repr([x for key, x in keys.items() if key not in _NOT_A_SERIES])].append(entrant)
    figures = {}
    for metric, scores in comparison.scores.items():
        figures[metric] = _figure()
        (panel,) = figures[metric].axes
        for entrants in series.values():
            found = [scores[entrant.name] for entrant in entrants]
            panel.errorbar(
                [pairs(entrant.config.data) for entrant in entrants],
                [each.score for each in found],
                [each.interval[1] - each.score if each.interval else 0 for each in found],
                marker="o",
                label=entrants[-1].name,
            )
        # Logarithmic, but with a place for the untrained model at 0.
        panel.set_xscale("symlog", linthresh=1, linscale=0.5)
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.set(xlabel="Training pairs", ylabel=METRICS[metric].label)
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
