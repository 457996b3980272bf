"""The systems that share their test inputs, scored side by side."""

import collections
import dataclasses
import functools
import statistics
from collections.abc import Mapping, Sequence

from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError
from d2t_jax.matching import Matcher
from d2t_jax.metrics import scoring, significance
from d2t_jax.studies.stored_runs import NamedRun, stored_texts
from d2t_jax.systems.saved_model import SavedModel

DEFAULT_METRICS = ("bleu", "chrf", "stated", "invented")


@dataclasses.dataclass(frozen=True)
class ScoreTable:
    title: str
    protocol: str
    records: list[Record]
    matcher: Matcher
    """One for all, with the aliases of the first system that has any."""
    runs: list[NamedRun]
    texts: dict[str, list[str]]
    """By system, of its first seed."""
    scores: dict[str, dict[str, significance.Comparison]]
    """By metric and system."""
    breakdowns: dict[str, dict[str, tuple[int, dict[str, list[float]]]]]
    """By field and group: its inputs, and for each metric every system's score."""


def compare(runs: Sequence[NamedRun], metrics: Sequence[str] | None) -> list[ScoreTable]:
    groups: dict[tuple[str, str], list[NamedRun]] = collections.defaultdict(list)
    load = functools.cache(splits.load_test)
    for run in filter(lambda each: each.is_scored, runs):
        try:
            inputs = splits.fingerprint(load(run.config.data))
        except UserError as error:
            raise UserError(f"{run.name}: {error} --data_path names data that moved.") from error
        groups[inputs, splits.default_protocol(run.config.data)].append(run)
    return [
        _compare(group, load(group[0].config.data), protocol, metrics)
        for (_, protocol), group in groups.items()
    ]


def _compare(
    runs: list[NamedRun], records: list[Record], protocol: str, metrics: Sequence[str] | None
) -> ScoreTable:
    has_facts = all(record.facts for record in records)
    metrics = metrics or [
        x for x in DEFAULT_METRICS if has_facts or not scoring.METRICS[x].needs_facts
    ]
    known = (SavedModel.open(str(run.folders[0].path)).knowledge.aliases for run in runs)
    aliases = next(filter(None, known), {})
    texts = {x.name: [stored_texts(folder, records) for folder in x.folders] for x in runs}
    scored = {
        name: [scoring.score(x, records, protocol, metrics, aliases=aliases) for x in seeds]
        for name, seeds in texts.items()
    }
    first, data = next(iter(scored.values()))[0], runs[0].config.data
    return ScoreTable(
        f"{splits.label(data)}, {data.test_split}",
        protocol,
        records,
        Matcher(aliases),
        runs,
        {name: seeds[0] for name, seeds in texts.items()},
        {
            metric: significance.compare(
                {name: [x.measurements[metric] for x in seeds] for name, seeds in scored.items()},
                len(records),
            )
            for metric in first.overall
        },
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
