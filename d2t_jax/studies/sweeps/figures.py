"""Scores by category, dev loss by epoch, and scores against the amount of training data.

A colour is a value of the last axis, and a whisker is the standard deviation over the seeds.
"""

import logging
import math
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from d2t_jax.metrics.scoring import METRICS
from d2t_jax.studies.sweeps.definition import FigureName
from d2t_jax.studies.sweeps.outcomes import ScoredPoint, Spread, Summary
from d2t_jax.studies.sweeps.plan import grouped, spelled

_logger = logging.getLogger(__name__)

STYLE: dict[Any, object] = {
    "text.parse_math": False,  # Labels and categories are users' text, and may hold a "$".
    "pdf.fonttype": 42,  # TrueType, which publishers ask for.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": "medium",
    "grid.alpha": 0.3,
    "errorbar.capsize": 2,
    "lines.markersize": 4.5,
}
"""The look of every figure, in reports and analyses too."""

_FORMATS = ("png", "pdf")
FILE_NAMES = [f"{name}.{suffix}" for name in typing.get_args(FigureName) for suffix in _FORMATS]

_SIZE_AXIS = "data.train_size"
_MOST_CATEGORIES = 30
_MOST_COLUMNS = 3
_MARKERS = "osD^vPX"


def save_figures(summary: Summary, folder: Path) -> None:
    with matplotlib.rc_context(STYLE):
        for name in summary.sweep.figures:
            if (figure := draw(name, summary)) is None:
                _logger.warning("There is no figure %s, as the runs have nothing for it.", name)
                continue
            for suffix in _FORMATS:
                figure.savefig(folder / f"{name}.{suffix}", dpi=150)


def draw(name: FigureName, summary: Summary) -> Figure | None:
    drawings: dict[FigureName, Callable[[Summary], Figure | None]] = {
        "category": _by_category,
        "dev_loss": _dev_loss,
        "train_size": _by_size,
    }
    return drawings[name](summary)


def _by_category(summary: Summary) -> Figure | None:
    metrics, axis = summary.sweep.metrics, summary.sweep.last_axis
    groups = list(grouped([row for row in summary.rows if row.categories()], axis).values())
    if not groups:
        return None
    shown = [_shown_categories(group) for group in groups]
    height = 1.2 + max(map(len, shown)) * (0.17 + 0.055 * max(map(len, groups)))
    figure = Figure((2 + 2.8 * len(metrics), height * len(groups)), layout="constrained")
    panels = figure.subplots(len(groups), len(metrics), sharey="row", squeeze=False)
    for line, group, names in zip(panels, groups, shown, strict=True):
        for panel, metric in zip(line, metrics, strict=True):
            for number, row in enumerate(group):
                inputs = row.categories()
                offset = 0.8 * ((number + 0.5) / len(group) - 0.5)
                places = [place + offset for place, name in enumerate(names) if name in inputs]
                scores = [row.score(metric, inputs[name]) for name in names if name in inputs]
                means, deviations = _unzipped(scores)
                style = _style(summary, row.labels[axis])
                panel.errorbar(means, places, xerr=deviations, linestyle="", capsize=0, **style)
            for place in range(0, len(names), 2):
                panel.axhspan(place - 0.5, place + 0.5, color="0.95", zorder=0)
            panel.grid(False, axis="y")
            panel.set_xlabel(METRICS[metric].label)
        line[0].set_yticks(range(len(names)), list(names.values()))
        line[0].set_ylim(len(names) - 0.5, -0.5)
        line[0].set_title(_title(group[0], axis), loc="left")
    notes = ["In brackets: test inputs."]
    if any("*" in label for names in shown for label in names.values()):
        notes.append("*: not in the training data.")
    if any(len(row.categories()) > _MOST_CATEGORIES for row in summary.rows):
        notes.append(f"Only the {_MOST_CATEGORIES} largest categories are shown.")
    figure.supxlabel("  ".join(notes), fontsize="small")
    return _with_legend(figure, axis)


def _shown_categories(group: Sequence[ScoredPoint]) -> dict[str, str]:
    """Returns each category's label. The categories that no row trained on come last."""
    sizes = {name: len(inputs) for row in group for name, inputs in row.categories().items()}
    largest = sorted(sizes, key=lambda name: -sizes[name])[:_MOST_CATEGORIES]
    unseen = set(sizes).difference(*(row.dataset.trained_categories for row in group))
    return {
        name: f"{name[:30]}{'…' * (len(name) > 30)}{'*' * (name in unseen)} ({sizes[name]})"
        for name in sorted(largest, key=lambda name: (name in unseen, name))
    }


def _dev_loss(summary: Summary) -> Figure | None:
    axis = summary.sweep.last_axis
    rows = [row for row in summary.rows if all(x.dev_losses for x in row.outcomes.values())]
    groups = list(grouped(rows, axis).values())
    if not groups:
        return None
    by_epoch = all(x.dev_losses[0].epoch for row in rows for x in row.outcomes.values())
    clock = "epoch" if by_epoch else "step"
    columns = min(len(groups), _MOST_COLUMNS)
    lines = math.ceil(len(groups) / columns)
    figure = Figure((max(6.5, 4.2 * columns), 0.8 + 3.2 * lines), layout="constrained")
    for number, group in enumerate(groups, 1):
        panel = figure.add_subplot(lines, columns, number)
        for row in group:
            # With patience, some seeds stop early. The curve ends where the first one does.
            moments = list(zip(*(x.dev_losses for x in row.outcomes.values()), strict=False))
            times = [Spread.of(getattr(x, clock) for x in at).mean for at in moments]
            losses = [Spread.of(x.dev_loss for x in at) for at in moments]
            panel.errorbar(times, *_unzipped(losses), **_style(summary, row.labels[axis]))
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        panel.set(xlabel=clock.capitalize(), ylabel="Dev loss")
        panel.set_title(_title(group[0], axis))
    return _with_legend(figure, axis)


def _by_size(summary: Summary) -> Figure:
    metrics, axis = summary.sweep.metrics, summary.sweep.last_axis
    groups = list(grouped(summary.rows, _SIZE_AXIS, axis).values())
    figure = Figure((max(6.5, 4.2 * len(metrics)), 0.8 + 3.2 * len(groups)), layout="constrained")
    panels = figure.subplots(len(groups), len(metrics), squeeze=False)
    for line, group in zip(panels, groups, strict=True):
        for panel, metric in zip(line, metrics, strict=True):
            for curve in grouped(group, _SIZE_AXIS).values():
                curve.sort(key=lambda row: row.dataset.pairs)
                panel.errorbar(
                    [row.dataset.pairs for row in curve],
                    *_unzipped([row.score(metric) for row in curve]),
                    **_style(summary, None if axis == _SIZE_AXIS else curve[0].labels[axis]),
                )
            count_pairs_along_x(panel)
            panel.set(ylabel=METRICS[metric].label, title=_title(group[0], _SIZE_AXIS, axis))
    return _with_legend(figure, axis)


def count_pairs_along_x(panel: Axes) -> None:
    """The scale is logarithmic, with a place for the untrained model at 0."""
    panel.set_xscale("symlog", linthresh=1, linscale=0.5)
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.set_xlabel("Training pairs")


def _unzipped(spreads: Sequence[Spread]) -> tuple[list[float], list[float]]:
    return [each.mean for each in spreads], [each.deviation or math.nan for each in spreads]


def _style(summary: Summary, label: str | None) -> dict:
    """A series looks the same in every figure. Markers keep the series apart in print."""
    labels = list(summary.sweep.variants(summary.sweep.last_axis))
    number = 0 if label is None else labels.index(label)
    return {"label": label, "color": f"C{number}", "marker": _MARKERS[number % len(_MARKERS)]}


def _title(row: ScoredPoint, *varying: str) -> str:
    return spelled({axis: label for axis, label in row.labels.items() if axis not in varying})


def _with_legend(figure: Figure, axis: str) -> Figure:
    series = {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if len(series) > 1:
        figure.legend(
            series.values(), series, title=axis, loc="outside upper center", ncols=3, frameon=False
        )
    return figure
