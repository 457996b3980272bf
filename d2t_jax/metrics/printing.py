"""The scores of one or several systems as `evaluate` prints them, with their comparison."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from d2t_jax.metrics import significance
from d2t_jax.metrics.catalog import METRICS, reported_name
from d2t_jax.metrics.scoring import Scores, aligned


def as_json(systems: Mapping[str, Scores], resamples: int, per_example: bool) -> str:
    objects: dict[str, dict[str, Any]] = {name: x.to_json() for name, x in systems.items()}
    for metric, compared in _comparisons(systems, resamples).items():
        for name, comparison in compared.items():
            tests = objects[name].setdefault("bootstrap", {})
            tests[reported_name(metric)] = dataclasses.asdict(comparison)
    for name, scores in systems.items() if per_example else ():
        objects[name]["per_example"] = [
            example | scores.details(position)
            for position, example in enumerate(scores.per_example())
        ]
    return json.dumps(objects if len(systems) > 1 else next(iter(objects.values())), indent=2)


def as_text(systems: Mapping[str, Scores], resamples: int, per_example: bool) -> str:
    blocks = []
    for name, scores in systems.items():
        blocks.append(f"== {name}\n" * (len(systems) > 1) + scores.table())
        if per_example:
            blocks.append(_example_table(scores))
    if comparisons := _comparisons(systems, resamples):
        blocks.append(
            f"== Against the first: paired bootstrap, {resamples:,} resamples, "
            "p corrected by Holm's method"
        )
    for metric, compared in comparisons.items():
        header = [METRICS[metric].label, "score [95%]", "difference [95%]", "p"]
        blocks.append(aligned([header, *([name, *_cells(x)] for name, x in compared.items())]))
    return "\n\n".join(blocks)


def _comparisons(
    systems: Mapping[str, Scores], resamples: int
) -> dict[str, dict[str, significance.Comparison]]:
    """Tests each system against the first. The result is keyed by metric, then by system."""
    first, *others = systems.values()
    compared = {
        metric: significance.compare(
            {name: [x.measurements[metric]] for name, x in systems.items()}, first.inputs, resamples
        )
        for metric in (first.overall if others else ())
    }
    return significance.corrected(compared)


def _cells(comparison: significance.Comparison) -> list[str]:
    def shown(figure: float | None, interval: significance.Interval | None, spec: str) -> str:
        bounds = f" [{interval[0]:{spec}}, {interval[1]:{spec}}]" if interval else ""
        return "-" if figure is None else f"{figure:{spec}}{bounds}"

    p = comparison.p_value
    return [
        shown(comparison.score, comparison.interval, ".2f"),
        shown(comparison.difference, comparison.difference_interval, "+.2f"),
        "<0.001" if p is not None and p < 0.001 else shown(p, None, ".3f"),
    ]


def _example_table(scores: Scores) -> str:
    rows = [
        [str(number), *(f"{value:.2f}" for value in example.values())]
        for number, example in enumerate(scores.per_example(), 1)
    ]
    header, *lines = aligned(
        [["input", *(METRICS[name].label for name in scores.overall)], *rows]
    ).split("\n")
    for position in range(scores.inputs):
        for name, value in scores.details(position).items():
            if isinstance(value, list) and value:
                lines[position] += f"  {name}: {json.dumps(value, ensure_ascii=False)}"
    return "\n".join([header, *lines])
