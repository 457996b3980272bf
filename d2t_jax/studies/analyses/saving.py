"""An analysis as tables and plots."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from d2t_jax.data.spreadsheets import as_csv
from d2t_jax.metrics.scoring import aligned
from d2t_jax.studies.analyses.measuring import Analysis
from d2t_jax.studies.plot_style import STYLE

FILE = "analysis.json"


def save(analysis: Analysis, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / FILE).write_text(json.dumps(dataclasses.asdict(analysis)) + "\n", encoding="utf-8")
    for name, rows in _tables(analysis).items():
        (folder / f"{name}.csv").write_bytes(as_csv(rows).encode())
    with matplotlib.rc_context(STYLE):
        for name, figure in figures(analysis).items():
            figure.savefig(folder / f"{name}.png", dpi=150)


def summary(analysis: Analysis) -> str:
    means = [
        [name, f"{sum(counts):,}", f"{np.average(range(len(counts)), weights=counts):.1f}"]
        for name, counts in analysis.edits.items()
        if any(counts)
    ]
    tables = _tables(analysis)
    blocks = [
        aligned([["data", "pairs", "mean edits"], *means]),
        aligned([[str(cell) for cell in row] for row in tables["tags"]]),
        aligned(
            [
                [x if isinstance(x, str) else f"{x:.2f}" for x in row]
                for row in tables["connectives"]
            ]
        ),
    ]
    if analysis.unedited is not None:
        blocks.append(f"Unedited outputs on {analysis.split}: {analysis.unedited:.2f}%")
    return "\n\n".join(blocks)


def _tables(analysis: Analysis) -> dict[str, list[list[object]]]:
    shares, totals = analysis.connectives, _tag_totals(analysis)
    return {
        "edits": [
            ["data", "edits", "pairs"],
            *(
                [name, *each]
                for name, counts in analysis.edits.items()
                for each in enumerate(counts)
            ),
        ],
        "tags": [["tag", *totals], *map(list, zip(analysis.tags, *totals.values(), strict=True))],
        "confusion": [
            ["gold \\ predicted", *analysis.tags],
            *([tag, *row] for tag, row in zip(analysis.tags, analysis.confusion, strict=True)),
        ],
        "connectives": [
            ["% of sentences", *shares],
            *([word, *(each[word] for each in shares.values())] for word in shares["outputs"]),
        ],
    }


def _tag_totals(analysis: Analysis) -> dict[str, list[int]]:
    confusion = np.array(analysis.confusion)
    return {"predicted": confusion.sum(axis=0).tolist(), "gold": confusion.sum(axis=1).tolist()}


def figures(analysis: Analysis) -> dict[str, Figure]:
    drawn = {}
    for draw in (_edits, _tags, _confusion, _connectives):
        drawn[draw.__name__.lstrip("_")] = figure = Figure((7, 4.4), layout="constrained")
        draw(analysis, figure.add_subplot())
    return drawn


def _edits(analysis: Analysis, panel: Axes) -> None:
    for name, counts in analysis.edits.items():
        if any(counts):
            shares = 100 * np.array(counts) / sum(counts)
            panel.stairs(shares, np.arange(len(counts) + 1) - 0.5, label=name, linewidth=1.5)
    panel.set(xlabel="Edits: inserted tokens and moved runs", ylabel="% of pairs")
    panel.legend(frameon=False)


def _tags(analysis: Analysis, panel: Axes) -> None:
    _bars(panel, analysis.tags, _tag_totals(analysis))
    panel.set_yscale("symlog", linthresh=1)
    panel.set_ylabel("Tokens")


def _confusion(analysis: Analysis, panel: Axes) -> None:
    counts = np.array(analysis.confusion)
    scale = LogNorm(1, max(2, counts.max()))
    panel.imshow(np.ma.masked_equal(counts, 0), cmap="Blues", norm=scale, aspect="auto")
    for row, column in np.argwhere(counts):
        colour = "white" if scale(counts[row, column]) > 0.6 else "black"
        panel.text(column, row, counts[row, column], ha="center", va="center", size=7, c=colour)
    panel.set_xticks(range(len(counts)), analysis.tags, rotation=45, ha="right")
    panel.set_yticks(range(len(counts)), analysis.tags)
    panel.set(xlabel="Predicted", ylabel="Gold")
    panel.grid(False)


def _connectives(analysis: Analysis, panel: Axes) -> None:
    series = {name: list(shares.values()) for name, shares in analysis.connectives.items()}
    _bars(panel, list(analysis.connectives["outputs"]), series)
    panel.set_ylabel("% of sentences")


def _bars(panel: Axes, labels: Sequence[str], series: Mapping[str, Sequence[float]]) -> None:
    width, places = 0.8 / len(series), np.arange(len(labels))
    for number, (name, values) in enumerate(series.items()):
        panel.bar(places - 0.4 + (number + 0.5) * width, values, width, label=name)
    panel.set_xticks(places, labels, rotation=45, ha="right")
    panel.grid(False, axis="x")
    panel.legend(frameon=False)
