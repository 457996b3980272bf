"""Judges given texts: their scores against references, and their truth to the data."""

import os
import pathlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from d2t_jax.api.arguments import Data, Path, data_keys, one_for_each, records_of, strings
from d2t_jax.checking.registered import with_registered
from d2t_jax.checking.verdicts import Verdict
from d2t_jax.config import Config
from d2t_jax.data.readers import is_record_file
from d2t_jax.metrics import scoring, significance
from d2t_jax.metrics.catalog import by_reported_name
from d2t_jax.metrics.predictions import References, read_references
from d2t_jax.systems import chat


class Score(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """The 95% bootstrap interval, or None for one input or a count of distinct words."""
    signature: str
    """What another paper needs to know to get the same figure."""


def score(
    texts: Iterable[str],
    data: Data | str,
    metrics: Sequence[str] = scoring.DEFAULT_METRICS,
    *,
    protocol: str | None = None,
    **reading: Any,
) -> dict[str, float]:
    """Each metric's score for one text for each record of `data`, which holds the references.

    The protocol is by default that of the challenge whose references these are.
    """
    return by_reported_name(_scores(texts, data, metrics, protocol, reading).overall)


def score_details(
    texts: Iterable[str],
    data: Data | str,
    metrics: Sequence[str] = scoring.DEFAULT_METRICS,
    *,
    protocol: str | None = None,
    **reading: Any,
) -> dict[str, Score]:
    """As `score`, with each figure's interval and signature."""
    scores, details = _scores(texts, data, metrics, protocol, reading), {}
    for name, measured in scores.measurements.items():
        found = significance.compare({name: [measured]}, scores.inputs)[name]
        details[name] = Score(found.score, found.interval, measured.signature)
    return by_reported_name(details)


def _scores(
    texts: Iterable[str],
    data: Data | str,
    metrics: Sequence[str],
    protocol: str | None,
    reading: Mapping[str, object],
) -> scoring.Scores:
    names, given = metrics.split(",") if isinstance(metrics, str) else metrics, strings(texts)
    data = pathlib.Path(data) if isinstance(data, str) else data
    options = Config().override(data_keys(reading)).data.file_options.for_scoring()
    if isinstance(data, os.PathLike) and is_record_file(os.fspath(data)):
        paths = [pathlib.Path(data).expanduser()]
        references = read_references(paths, options)
    else:
        paths, references = [], References(records_of(data, options))
    records = references.records
    protocol = scoring.choose_protocol(protocol, records, paths, references.protocol)
    return scoring.score(given, records, protocol, names, breakdowns=False)


def check(
    texts: Iterable[str],
    data: Data,
    *,
    model: Path | None = None,
    model_name: str | None = None,
    nli_model: Path | None = None,
    allow_missing: bool = False,
    **reading: Any,
) -> list[Verdict]:
    """Whether each text is true to its row or record of `data`. `reading` is as for `read`.

    `model` is a run whose wordings are also accepted, or the URL of a chat server that is asked as
    a second judge. `nli_model` is another entailment model. With `allow_missing`, a text that only
    leaves values out is ok.
    """
    from d2t_jax.checking import entailment, verifier
    from d2t_jax.outputs.checked_files import settings

    name = None if model is None else os.fspath(model)
    server = chat.server_at(name, model_name)
    profile, options = settings(None if server else name, data_keys(reading))
    records = records_of(data, options.for_checking())
    given = one_for_each(texts, records)
    checker = verifier.Verifier(profile, os.fspath(nli_model or entailment.MODEL), allow_missing)
    verdicts = list(with_registered(chat.with_second_judge(checker, server))(records, given))
    if server:
        server.log_usage()
    return verdicts
