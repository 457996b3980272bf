"""One HTML page about runs or a sweep: their scores side by side, curves, speed and examples."""

import base64
import collections
import dataclasses
import functools
import io
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import d2t_jax
from d2t_jax.config import DataSettings
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import UserError
from d2t_jax.matching import Matcher
from d2t_jax.metrics import scoring, significance
from d2t_jax.metrics.scoring import METRICS
from d2t_jax.studies.stored_runs import NamedRun
from d2t_jax.studies.sweeps.figures import STYLE, count_pairs_along_x
from d2t_jax.systems.registry import recipe_for

_MOST_EXAMPLES = 5000
DEFAULT_METRICS = ("bleu", "chrf", "stated", "invented")
_SIZE = (5.6, 3.4)
_NOT_A_SERIES = ("data.train_size", "data.seed", "train.seed")


@dataclasses.dataclass(frozen=True)
class ScoreTable:
    title: str
    protocol: str
    records: list[Record]
    matcher: Matcher
    """Marks the examples, with the aliases of the first system that has any. Scores use none."""
    runs: list[NamedRun]
    texts: dict[str, list[str]]
    """The texts of each system's first seed."""
    scores: dict[str, dict[str, significance.Comparison]]
    """The score of each metric and system."""
    breakdowns: dict[str, dict[str, tuple[int, dict[str, list[float]]]]]
    """For each field and group, the number of inputs and each metric's score of every system."""


def compare(runs: Sequence[NamedRun], metrics: Sequence[str] | None) -> list[ScoreTable]:
    groups: dict[tuple[str, str], list[NamedRun]] = collections.defaultdict(list)
    load = functools.cache(splits.load_test)
    for run in filter(lambda each: each.is_scored, runs):
        try:
            inputs = splits.fingerprint(run.inputs(load))
        except UserError as error:
            raise UserError(f"{run.name}: {error} --data_path names data that moved.") from error
        groups[inputs, splits.default_protocol(run.config.data)].append(run)
    return [
        _compare(group, group[0].inputs(load), protocol, metrics)
        for (_, protocol), group in groups.items()
    ]


def _compare(
    runs: list[NamedRun], records: list[Record], protocol: str, metrics: Sequence[str] | None
) -> ScoreTable:
    has_facts = all(record.facts for record in records)
    metrics = metrics or [
        x for x in DEFAULT_METRICS if has_facts or not scoring.METRICS[x].needs_facts
    ]
    known = (run.profile().matcher() for run in runs)
    matcher = next((each for each in known if each.has_learned), Matcher())
    texts = {x.name: x.texts(records) for x in runs}
    scored = {
        name: [scoring.score(x, records, protocol, metrics) for x in seeds]
        for name, seeds in texts.items()
    }
    first = next(iter(scored.values()))[0]
    return ScoreTable(
        runs[0].title,
        protocol,
        records,
        matcher,
        runs,
        {name: seeds[0] for name, seeds in texts.items()},
        significance.corrected(
            {
                metric: significance.compare(
                    {
                        name: [x.measurements[metric] for x in seeds]
                        for name, seeds in scored.items()
                    },
                    len(records),
                )
                for metric in first.overall
            }
        ),
        {
            field: {x: (group.inputs, _means(scored, field, x)) for x, group in groups.items()}
            for field, groups in first.breakdowns.items()
            if len(groups) > 1
        },
    )


def _means(
    scored: Mapping[str, Sequence[scoring.Scores]], field: str, group: str
) -> dict[str, list[float]]:
    means = collections.defaultdict(list)
    for seeds in scored.values():
        scores = [each.breakdowns[field][group].scores for each in seeds]
        for metric in scores[0]:
            means[metric].append(statistics.fmean(each[metric] for each in scores))
    return dict(means)


class Speed(NamedTuple):
    system: str
    work: str
    texts: int
    seconds: float
    per_second: float
    """This counts texts in training, and inputs in generation."""


def speeds(runs: Sequence[NamedRun]) -> Iterator[Speed]:
    for run in runs:
        for stage, rows in run.metrics().items():
            if timed := [row for row in rows if row.get("seconds")]:
                steps, seconds = timed[-1]["step"], timed[-1]["seconds"]
                size = run.batch_size(stage)
                work = f"training {stage}".strip()
                yield Speed(run.name, work, steps * size, seconds, steps * size / seconds)
        if speed := run.speed():
            inputs, seconds = speed["inputs"], speed["seconds"]
            yield Speed(
                run.name, f"generating on {speed['device']}", inputs, seconds, inputs / seconds
            )


def loss_curves(runs: Sequence[NamedRun]) -> dict[str, Figure]:
    """Draws one figure for each stage. A system has the same colour in all of them."""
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


def render(runs: Sequence[NamedRun], metrics: Sequence[str] | None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    comparisons = compare(runs, metrics)
    with matplotlib.rc_context(STYLE):
        asked = ((x.name, recipe_for(x.config).report_section(x.folders[0])) for x in runs)
        sections = [(name, section) for name, section in asked if section]
        return templates.get_template("report.html").render(
            version=d2t_jax.__version__,
            metrics=METRICS,
            runs=runs,
            comparisons=comparisons,
            examples=list(map(_examples, comparisons)),
            most_examples=_MOST_EXAMPLES,
            size_curves=[_pictures(size_curves(each)) for each in comparisons],
            loss_curves=_pictures(loss_curves(runs)),
            speeds=list(speeds(runs)),
            analyses={name: (note, _pictures(figures)) for name, (note, figures) in sections},
        )


def _pictures(figures: Mapping[str, Figure]) -> dict[str, str]:
    """Encodes the figures as data URLs. An SVG that is shown as an image can run no script."""
    addresses = {}
    for name, figure in figures.items():
        figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
        addresses[name] = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    return addresses


def _examples(comparison: ScoreTable) -> dict[str, Any]:
    """What the page's script shows of each input: its facts, and each text with values marked."""
    shown = spread(list(enumerate(comparison.records)), _MOST_EXAMPLES)
    return {
        "systems": list(comparison.texts),
        "inputs": [
            {
                "number": index + 1,
                "category": record.category,
                "facts": record.facts or [["", "source", record.source]],
                "references": record.references,
                "texts": [
                    _marked(record, texts[index], comparison.matcher)
                    for texts in comparison.texts.values()
                ],
            }
            for index, record in shown
        ],
    }


def _marked(record: Record, text: str, matcher: Matcher) -> dict[str, list[str]]:
    """Every second part states a value. Offsets would not do: a browser counts in UTF-16."""
    match = matcher.match(record.facts_to_state, text)
    parts, done = [], 0
    for start, end in match.spans:
        if start >= done:
            parts += [text[done:start], text[start:end]]
            done = end
    invented = match.invented_numbers if record.facts else []
    return {"parts": [*parts, text[done:]], "missing": match.lacking, "invented": invented}
