"""Puts the parts of a report into one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

import d2t_jax
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.matching import Matcher
from d2t_jax.metrics.scoring import METRICS
from d2t_jax.studies.reports import curves
from d2t_jax.studies.reports.comparisons import ScoreTable, compare
from d2t_jax.studies.stored_runs import NamedRun
from d2t_jax.studies.sweeps.figures import STYLE

_MOST_EXAMPLES = 5000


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
        asked = ((x.name, x.config.recipe().report_section(x.folders[0])) for x in runs)
        sections = [(name, section) for name, section in asked if section]
        return templates.get_template("page.html").render(
            version=d2t_jax.__version__,
            metrics=METRICS,
            runs=runs,
            comparisons=comparisons,
            examples=list(map(_examples, comparisons)),
            most_examples=_MOST_EXAMPLES,
            size_curves=[_pictures(curves.size_curves(each)) for each in comparisons],
            loss_curves=_pictures(curves.loss_curves(runs)),
            speeds=list(curves.speeds(runs)),
            analyses={name: (note, _pictures(figures)) for name, (note, figures) in sections},
        )


def _pictures(figures: Mapping[str, Figure]) -> dict[str, str]:
    """As addresses of images. In an image, nothing of an SVG can run."""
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
    match = matcher.match(record.facts, text)
    parts, done = [], 0
    for start, end in sorted({span for spans in match.stated.values() for span in spans}):
        if start >= done:
            parts += [text[done:start], text[start:end]]
            done = end
    invented = match.invented_numbers if record.facts else []
    return {"parts": [*parts, text[done:]], "missing": match.lacking, "invented": invented}
