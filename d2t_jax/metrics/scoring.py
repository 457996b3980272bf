"""Scores predictions, overall and by subset, category and number of facts.

Importing this loads no scoring library.
"""

import collections
import dataclasses
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from d2t_jax.data.corpora import CORPORA, DEFAULT_PROTOCOL, E2E_SLOTS, Corpus
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, unknown
from d2t_jax.metrics.catalog import METRICS, by_reported_name, reported_name
from d2t_jax.metrics.metric import PROTOCOLS, Measurement, Protocol

_logger = logging.getLogger(__name__)

DEFAULT_METRICS = ("bleu", "chrf")

_BREAKDOWNS: dict[str, Callable[[Record], str | int]] = {
    "subset": lambda record: record.subset,
    "category": lambda record: record.category,
    "size": lambda record: len(record.facts),
}


@dataclasses.dataclass(frozen=True)
class Group:
    """The scores of some of the inputs, taken as a corpus of their own."""

    inputs: int
    scores: dict[str, float]


@dataclasses.dataclass(frozen=True)
class Scores:
    overall: dict[str, float]
    signatures: dict[str, str]
    protocol: str
    rules: Protocol
    """That protocol as it was applied to the script of these references."""
    inputs: int
    breakdowns: dict[str, dict[str, Group]]
    """By "subset", "category" and "size". One is empty if the records do not have that field."""
    measurements: Mapping[str, Measurement] = dataclasses.field(compare=False, repr=False)
    seen: Mapping[str, int | None] = dataclasses.field(default_factory=dict)
    """For a run: how many of the inputs its data and each of its models have, if that is known."""

    def per_example(self) -> list[dict[str, float]]:
        return [
            _rounded({name: each.of_input(position) for name, each in self.measurements.items()})
            for position in range(self.inputs)
        ]

    def details(self, position: int) -> dict[str, object]:
        """What the metrics say about an input besides its scores."""
        said = (each.details[position] for each in self.measurements.values() if each.details)
        return {name: value for each in said for name, value in each.items()}

    def to_json(self) -> dict[str, Any]:
        return {
            **_rounded(self.overall),
            "signatures": by_reported_name(self.signatures),
            "protocol": self.protocol,
            "inputs": self.inputs,
            **({"seen_in_training": self.seen} if self.seen else {}),
            **{
                f"by_{field}": {
                    name: {**_rounded(group.scores), "inputs": group.inputs}
                    for name, group in groups.items()
                }
                for field, groups in self.breakdowns.items()
            },
        }

    def table(self) -> str:
        """The headline, then each breakdown that has several groups, then the signatures."""
        labels = {name: METRICS[name].label for name in self.overall}
        headline = "  ".join(f"{labels[name]} {value:.2f}" for name, value in self.overall.items())
        inputs = f"{self.inputs:,} input{'s' * (self.inputs != 1)}"
        protocol = f"protocol {self.protocol}: {self.rules.description}"
        blocks = [f"{headline}\n{inputs}, {protocol}"]
        if seen := [f"{count:,} through {key}" for key, count in self.seen.items() if count]:
            blocks[0] += f"\nInputs that were seen in training: {', '.join(seen)}"
        for field, groups in self.breakdowns.items():
            if len(groups) > 1:
                rows = [
                    [name, f"{group.inputs:,}", *(f"{x:.2f}" for x in group.scores.values())]
                    for name, group in groups.items()
                ]
                blocks.append(aligned([[field, "inputs", *labels.values()], *rows]))
        blocks.append("\n".join(f"{labels[name]}: {s}" for name, s in self.signatures.items()))
        return "\n\n".join(blocks)


def score(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: str = DEFAULT_PROTOCOL,
    metrics: Sequence[str] = DEFAULT_METRICS,
    breakdowns: bool = True,
    **options: object,
) -> Scores:
    """Scores one prediction for each record against that record's references.

    `options` go to the metrics that name them, as `bertscore_model` does.
    """
    measured = measure(predictions, records, protocol, metrics, **options)

    def over(positions: Sequence[int]) -> dict[str, float]:
        return {name: measurement.over(positions) for name, measurement in measured.items()}

    return Scores(
        overall=over(range(len(records))),
        signatures={name: measurement.signature for name, measurement in measured.items()},
        protocol=protocol,
        rules=_rules(protocol, predictions, records),
        inputs=len(records),
        breakdowns={
            field: {
                name: Group(len(positions), over(positions))
                for name, positions in positions_by_key(
                    map(key, records) if breakdowns else ()
                ).items()
            }
            for field, key in _BREAKDOWNS.items()
        },
        measurements=measured,
    )


def measure(
    predictions: Sequence[str],
    records: Sequence[Record],
    protocol: str = DEFAULT_PROTOCOL,
    metrics: Sequence[str] = DEFAULT_METRICS,
    **options: object,
) -> dict[str, Measurement]:
    """Does each metric's work once. Any selection of the inputs is then quick to score."""
    check_names(protocol, metrics, **options)
    check_references(records, metrics)
    if len(predictions) != len(records):
        raise UserError(
            f"The counts differ: {len(predictions):,} predictions, {len(records):,} inputs. "
            "Give one prediction for each input, in the same order."
        )
    rules = _rules(protocol, predictions, records)
    written = predictions, list(map(rules.select_references, records))
    prepared = list(map(rules.prepare, predictions)), list(map(rules.prepare_references, records))
    metrics = [shown for name in metrics for shown in (name, *METRICS[name].brings)]
    measured: dict[str, Measurement] = {}
    for name in metrics:
        if name not in measured:
            metric = METRICS[name]
            texts = prepared if metric.prepared else written
            result = metric.measure(*texts, rules, **_taken(name, options))
            measured |= {name: result} if isinstance(result, Measurement) else result
    return {name: measured[name] for name in metrics}


def _rules(protocol: str, predictions: Sequence[str], records: Sequence[Record]) -> Protocol:
    """The protocol for the references' script, so that all systems are tokenised alike."""
    references = [text for record in records for text in record.references]
    return PROTOCOLS[protocol].for_script_of(references or predictions)


def choose_protocol(
    given: str | None,
    records: Sequence[Record],
    paths: Sequence[Path] = (),
    fallback: str = DEFAULT_PROTOCOL,
) -> str:
    """The `given` protocol, or else that of the challenge whose references these are."""
    corpus = _recognize(records, paths)
    if corpus and given and given != corpus.protocol:
        _logger.warning(
            "These references look like those of %s, whose published scores follow the protocol "
            "%s. Scores under %s do not compare with them.",
            *(corpus.name, corpus.protocol, given),
        )
    return given or (corpus.protocol if corpus else fallback)


def _recognize(records: Sequence[Record], paths: Sequence[Path]) -> Corpus | None:
    """Knows a corpus by the name of its test file or the size of a split, and E2E by its slots."""
    inputs, references = len(records), sum(len(record.references) for record in records)
    predicates = {fact.predicate for record in records for fact in record.facts}
    for corpus in CORPORA.values():
        if any(path.name in corpus.test_files for path in paths):
            return corpus
    for corpus in CORPORA.values():
        if (inputs, references) in corpus.counts.values():
            return corpus
        # Parallel text files often hold only the first few references of each input.
        test_inputs, test_references = corpus.counts.get("test", (0, 0))
        if not predicates and inputs == test_inputs < references < test_references:
            return corpus
    return CORPORA["e2e"] if "eatType" in predicates and predicates <= E2E_SLOTS else None


def check_names(protocol: str | None, metrics: Sequence[str], **options: object) -> None:
    """Refuses what is unknown or not installed. Call it ahead of slow work that ends in `score`."""
    if protocol is not None and protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if not metrics:
        raise UserError(f"No metric is named. Choose from: {', '.join(METRICS)}.")
    for name, metric in [(name, METRICS[name]) for name in metrics]:
        if metric.check_installed:
            metric.check_installed(**_taken(name, options))


def _taken(metric: str, options: Mapping[str, object]) -> dict[str, object]:
    return {name: options[name] for name in METRICS[metric].options if options.get(name)}


def check_references(records: Sequence[Record], metrics: Sequence[str] = DEFAULT_METRICS) -> None:
    """Refuses records that these metrics cannot all score. Call it ahead of decoding them."""
    if not records:
        raise UserError("There are no inputs to score. Give references for at least one.")
    for name in metrics:
        if METRICS[name].needs_facts and not all(record.facts for record in records):
            raise UserError(
                f"The metric {name} needs each input's facts, and these references have none. "
                "Give the references as a table or another file of records."
            )
        if check_record := METRICS[name].check_record:
            for record in records:
                check_record(record)
    bare = [i for i, record in enumerate(records) if not any(map(str.strip, record.references))]
    if bare and any(METRICS[name].needs_references for name in metrics):
        first = records[bare[0]]
        raise UserError(
            f"References are missing for {len(bare):,} of {len(records):,} inputs, first for input "
            f"{bare[0] + 1}{f' (id {first.id})' if first.id else ''}. "
            "Give data with at least one reference text for every input."
        )


def joined(*signatures: str) -> str:
    return "|".join(filter(None, signatures))


def positions_by_key(keys: Iterable[str | int]) -> dict[str, list[int]]:
    """The positions of each key, sorted by key. An empty key or a zero is in no group."""
    positions = collections.defaultdict(list)
    for position, key in enumerate(keys):
        if key:
            positions[key].append(position)
    return {str(key): positions[key] for key in sorted(positions)}


def _rounded(scores: Mapping[str, float]) -> dict[str, float]:
    return {reported_name(name): round(value, 2) for name, value in scores.items()}


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table with names to the left and figures to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, figures, widths)]) for name, *figures in rows
    )
