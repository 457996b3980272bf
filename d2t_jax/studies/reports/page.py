"""Puts the parts of a report into one file that needs nothing else."""

import base64
import io
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

import d2t_jax
from d2t_jax.errors import UserError
from d2t_jax.metrics.scoring import METRICS
from d2t_jax.studies.analyses import measuring, saving
from d2t_jax.studies.plot_style import STYLE
from d2t_jax.studies.reports import training
from d2t_jax.studies.reports.comparisons import compare
from d2t_jax.studies.reports.entrants import Entrant
from d2t_jax.studies.reports.examples import MOST_EXAMPLES, examples

_logger = logging.getLogger(__name__)
_ANALYSED_TEXTS = 200


class _Analysed(NamedTuple):
    note: str
    pictures: dict[str, str]


def render(entrants: Sequence[Entrant], metrics: Sequence[str] | None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    comparisons = compare(entrants, metrics)
    with matplotlib.rc_context(STYLE):
        return templates.get_template("page.html").render(
            version=d2t_jax.__version__,
            metrics=METRICS,
            entrants=entrants,
            comparisons=comparisons,
            examples=list(map(examples, comparisons)),
            most_examples=MOST_EXAMPLES,
            size_curves=[_pictures(training.size_curves(each)) for each in comparisons],
            loss_curves=_pictures(training.loss_curves(entrants)),
            speeds=list(training.speeds(entrants)),
            analyses={x.name: _analysed(x) for x in entrants if x.config.model.kind == "felix"},
        )


def _analysed(entrant: Entrant) -> _Analysed:
    """As `analyze` has stored it, or else on a small sample."""
    run, stored = entrant.runs[0], f"analysis/{saving.FILE}"
    try:
        if (run.path / stored).exists():
            analysis = run.read(stored, lambda text: measuring.Analysis(**json.loads(text)))
        else:
            _logger.info("Analysing %s. The command analyze would store this.", entrant.name)
            moved = {"data.path": path} if (path := entrant.config.data.path) else {}
            analysis = measuring.analyze(run, None, _ANALYSED_TEXTS, moved)
    except UserError as error:
        return _Analysed(f"Not analysed: {error}", {})
    share = analysis.unedited
    note = "" if share is None else f"{share:.1f}% of its texts on {analysis.split} are unedited."
    return _Analysed(note, _pictures(saving.figures(analysis)))


def _pictures(figures: Mapping[str, Figure]) -> dict[str, str]:
    """As addresses of images. In an image, nothing of an SVG can run."""
    addresses = {}
    for name, figure in figures.items():
        figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
        addresses[name] = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    return addresses
