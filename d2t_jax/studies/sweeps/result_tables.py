"""A sweep's results as Markdown, to read, and as CSV, to compute with."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from d2t_jax.data.spreadsheets import as_csv
from d2t_jax.metrics.scoring import METRICS, by_reported_name, joined, reported_name
from d2t_jax.studies.sweeps.outcomes import Contrast, ScoredPoint, Spread, Summary
from d2t_jax.studies.sweeps.plan import grouped

POINTS = "points.json"
FILE_NAMES = ("scores.csv", "runs.csv", "comparisons.csv", "by_category.csv", "dev_loss.csv")

_Line = tuple[Mapping[str, str], Mapping[str, object]]
"""A line of a table: its value on each axis, and its other cells by column."""

_COUNT_LABELS = {
    "augment_seconds_per_batch": "seconds to augment a batch",
    "unedited": "unedited texts, %",
}
_HOW_TO_READ = (
    "Each cell is the difference of the means, its 95% interval, and its p-value. Both allow for "
    "the luck of the test inputs (a paired bootstrap) and, with several seeds, of the seeds. "
    "Holm's method corrects each p-value for the other tests in its column; intervals are not "
    "corrected. Bold is p < 0.05."
)


def points(summary: Summary) -> str:
    """The run folders of each point, by a label that has the axes which vary."""
    varying = [x for x in summary.sweep.grid if len(summary.sweep.variants(x)) > 1]

    def label(row: ScoredPoint) -> str:
        labels = {axis: row.labels[axis] for axis in varying or summary.sweep.grid}
        return ", ".join(f"{x}={value}" if "." in x else value for x, value in labels.items())

    folders = {
        label(row): [x.run.folder.name for x in row.outcomes.values()] for row in summary.rows
    }
    return json.dumps(folders, indent=2, ensure_ascii=False) + "\n"


def markdown(summary: Summary) -> str:
    sweep, rows = summary.sweep, summary.rows
    settings = [f"{key}={value}" for key, value in sweep.keys.items()]
    blocks = [
        f"# {sweep.title or 'Results'}",
        ", ".join(f"`{each}`" for each in [f"config={sweep.config}", *settings]),
    ]
    if summary.unfinished:
        missing = "; ".join(map(_escaped, summary.unfinished))
        blocks.append(f"**Incomplete.** These runs are not finished: {missing}.")
    blocks += ["## Scores", "The mean over the seeds ± their standard deviation."]
    blocks.append(_table([(row.labels, _scores(row, sweep.metrics)) for row in rows]))
    for baseline in sweep.baseline_labels:
        if contrasts := [each for each in summary.contrasts if each.baseline == baseline]:
            blocks.append(f"## Against {_escaped(f'{sweep.last_axis}={baseline}')}")
            blocks += [_findings(contrasts), _table(_differences(contrasts))]
    if summary.contrasts:
        blocks.append(_HOW_TO_READ)
    if counts := [(row.labels, _counts(row)) for row in rows if row.counts()]:
        blocks += ["## Training", "Means over the seeds.", _table(counts)]
    blocks += ["## Signatures", "\n".join(dict.fromkeys(_signatures(rows)))]
    return "\n\n".join(blocks) + "\n"


def csv_files(summary: Summary) -> dict[str, str]:
    """The content of each file, by its name."""
    files: dict[str, list[_Line]] = {name: [] for name in FILE_NAMES}
    metrics = summary.sweep.metrics
    for row in summary.rows:
        sizes = {"seeds": len(row.outcomes), "inputs": len(row.dataset.test)}
        files["scores.csv"].append((row.labels, sizes | _spreads(row, metrics) | row.counts()))
        for category, positions in row.categories().items():
            named = {"category": category, "inputs": len(positions)}
            files["by_category.csv"].append((row.labels, named | _spreads(row, metrics, positions)))
        for seed, outcome in row.outcomes.items():
            run = {"seed": seed, "run": outcome.run.folder.name}
            scores = by_reported_name(outcome.scores)
            files["runs.csv"].append((row.labels, run | scores | outcome.counts))
            files["dev_loss.csv"] += [(row.labels, run | x._asdict()) for x in outcome.dev_losses]
    for contrast in summary.contrasts:
        low, high = contrast.comparison.difference_interval or (None, None)
        cells = {
            "baseline": contrast.baseline,
            "metric": reported_name(contrast.metric),
            "difference": contrast.comparison.difference,
            "low": low,
            "high": high,
            "p_value": contrast.comparison.uncorrected_p_value,
            "holm_p_value": contrast.comparison.p_value,
        }
        files["comparisons.csv"].append((contrast.labels, cells))
    return {name: as_csv(_cells(lines)) for name, lines in files.items() if lines}


def _scores(row: ScoredPoint, metrics: Sequence[str]) -> dict[str, object]:
    def shown(score: Spread) -> str:
        return " ± ".join(f"{figure:,.2f}" for figure in score if figure is not None)

    scores = {METRICS[name].label: shown(row.score(name)) for name in metrics}
    return {**scores, "seeds": len(row.outcomes), "inputs": f"{len(row.dataset.test):,}"}


def _counts(row: ScoredPoint) -> dict[str, object]:
    return {
        _COUNT_LABELS.get(name, name): f"{value:.3g}" if name in _COUNT_LABELS else f"{value:,.0f}"
        for name, value in row.counts().items()
    }


def _differences(contrasts: Sequence[Contrast]) -> list[_Line]:
    return [
        (same[0].labels, {METRICS[each.metric].label: _difference(each) for each in same})
        for same in grouped(contrasts).values()
    ]


def _difference(contrast: Contrast) -> str:
    shown = f"{contrast.comparison.difference:+,.2f}"
    interval, p = contrast.comparison.difference_interval, contrast.comparison.p_value
    if interval is None or p is None:
        return f"{shown}, not testable"
    p_value = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    shown = f"{shown} [{interval[0]:+,.2f}, {interval[1]:+,.2f}], {p_value}"
    return f"**{shown}**" if contrast.is_significant else shown


def _findings(contrasts: Sequence[Contrast]) -> str:
    lines = []
    for same in grouped([each for each in contrasts if each.is_significant]).values():
        changes = [
            f"{'higher' if (each.comparison.difference or 0) > 0 else 'lower'} "
            + METRICS[each.metric].label
            for each in same
        ]
        lines.append(f"- {_escaped(', '.join(same[0].labels.values()))}: {', '.join(changes)}")
    if not lines:
        return "No difference is significant. The intervals show how large one could still be."
    return "\n".join(["Significant:", "", *lines])


def _signatures(rows: Sequence[ScoredPoint]) -> Iterator[str]:
    for row in rows:
        for outcome in row.outcomes.values():
            for name, measurement in outcome.measurements.items():
                signature = joined(measurement.signature, outcome.search)
                yield f"- {METRICS[name].label}, protocol `{row.dataset.protocol}`: `{signature}`"


def _spreads(
    row: ScoredPoint, metrics: Sequence[str], positions: Sequence[int] | None = None
) -> dict[str, object]:
    cells: dict[str, object] = {}
    for metric in metrics:
        name = reported_name(metric)
        cells[name], cells[f"{name}_sd"] = row.score(metric, positions)
    return cells


def _cells(lines: Sequence[_Line]) -> list[list[object]]:
    """The header and the lines. A cell that a line lacks is None."""
    columns = dict.fromkeys(column for _, cells in lines for column in cells)
    body = [[*labels.values(), *map(cells.get, columns)] for labels, cells in lines]
    return [[*lines[0][0], *columns], *body]


def _table(lines: Sequence[_Line]) -> str:
    """Padded, so that it also reads well in a terminal."""
    axes = len(lines[0][0])
    columns = []
    for index, column in enumerate(zip(*_cells(lines), strict=True)):
        texts = [_escaped(str(x)) if index < axes else str("" if x is None else x) for x in column]
        width = max(3, *map(len, texts))
        header, *body = (x.ljust(width) if index < axes else x.rjust(width) for x in texts)
        columns.append([header, "-" * (width - 1) + ("-" if index < axes else ":"), *body])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _escaped(text: str) -> str:
    return re.sub(r"[\\|*`<\[]", r"\\\g<0>", " ".join(text.split()))
