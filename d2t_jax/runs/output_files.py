"""Turns a system's outputs into what `generate` writes: lines, records, or a table's column."""

import collections
import json
import logging
import sys
from collections.abc import Iterable, Iterator

from tqdm import tqdm

from d2t_jax.data.readers import InputFile, record_to_json
from d2t_jax.data.readers.columns import REVIEW_MARK
from d2t_jax.data.records import Entry, Record
from d2t_jax.data.writers import Addition, OutputFile
from d2t_jax.errors import UserError
from d2t_jax.systems.base import Output, System

_logger = logging.getLogger(__name__)
_NONE = Record(())

Result = Output | UserError
"""An error stands for a record that was skipped."""


def results(system: System, entries: Iterable[Entry]) -> Iterator[Result]:
    """One for each entry, in their order."""
    waiting = collections.deque[Entry]()

    def records() -> Iterator[Record]:
        for entry in entries:
            waiting.append(entry)
            if isinstance(entry, Record):
                yield entry

    for output in system.stream(records()):
        while isinstance(skipped := waiting.popleft(), UserError):
            yield skipped
        yield output
    yield from (entry for entry in waiting if isinstance(entry, UserError))


def write(
    found: Iterable[Result],
    output: OutputFile,
    source: InputFile,
    explain: bool,
    reviews: bool = False,
) -> None:
    if output.holds_records:
        output.write_lines(_as_json(each, explain, reviews) for each in found)
        return
    found = _explained(found) if explain else found
    if output.holds_table:
        output.write_table((_addition(each, reviews) for each in found), source)
    else:
        output.write_lines(map(_text, _noting_shared_lines(found)))


def _addition(result: Result, reviews: bool) -> Addition:
    record, review = (result.record, result.review) if isinstance(result, Output) else (_NONE, "")
    if not reviews:
        return record, _text(result)
    return record, _text(result), review and REVIEW_MARK + review


def _text(result: Result) -> str:
    return result.text if isinstance(result, Output) else ""


def _noting_shared_lines(found: Iterable[Result]) -> Iterator[Result]:
    told = False
    for each in found:
        if not told and (told := isinstance(each, Output) and len(each.record.rows) > 1):
            _logger.info(
                "Some rows make one record, and share a line. A .csv --output has all rows."
            )
        yield each


def _explained(found: Iterable[Result]) -> Iterator[Result]:
    for number, each in enumerate(found, 1):
        if isinstance(each, Output):
            tqdm.write("\n".join(_step_lines(number, each)), sys.stderr)
        yield each


def _step_lines(number: int, output: Output) -> Iterator[str]:
    for index, step in enumerate(output.steps, 1):
        yield f"Input {number}, step {index}"
        for name in sorted(step, key=lambda name: name == "text"):
            if value := step[name]:
                yield f"  {name:<10}{value if isinstance(value, str) else ' | '.join(value)}"


def _as_json(output: Result, explain: bool, reviews: bool) -> str:
    if isinstance(output, UserError):
        return json.dumps({"text": "", "error": str(output)}, ensure_ascii=False)
    missing, invented = output.findings.words("missing"), output.findings.invented
    generated = {"text": output.text, "missing": missing, "method": output.method}
    fields = record_to_json(output.record) | generated
    if reviews:
        fields["review"] = output.review
    if invented:
        fields["invented"] = invented
    if output.candidates[0].hit_limit:
        fields["hit_limit"] = True
    if len(output.candidates) > 1:
        fields["candidates"] = [candidate._asdict() for candidate in output.candidates]
    if output.nlgi:
        fields["nlgi"] = output.nlgi
    if explain:
        fields["steps"] = output.steps
    return json.dumps(fields, ensure_ascii=False)
