"""Checks the texts of a file, and writes what `check` finds: lines, records, or columns."""

import collections
import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from d2t_jax.checking.registered import Check
from d2t_jax.checking.verdicts import Verdict, combined
from d2t_jax.checking.verifier import BATCH, require_facts
from d2t_jax.config import Config
from d2t_jax.data.readers import FileOptions, InputFile, record_to_json
from d2t_jax.data.readers.columns import names_for_verdicts, verdicts_in
from d2t_jax.data.readers.json_text import to_json
from d2t_jax.data.readers.reading import describe
from d2t_jax.data.readers.table import Table
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, require
from d2t_jax.guard.checks import in_words
from d2t_jax.matching.profile import DataProfile
from d2t_jax.outputs.output_file import OutputFile
from d2t_jax.outputs.progress import ProgressMeter
from d2t_jax.outputs.tables import Addition, Cell, TableWriter
from d2t_jax.systems.base import windows

_UNCHECKED = "not_fully_checked"
_SAMPLE = 100
"""A file whose first records have no text at all was probably read with the wrong column."""


class CheckedRecord(NamedTuple):
    record: Record
    verdicts: list[tuple[str, Verdict]]
    """Each of its texts, with the verdict on it."""


Result = CheckedRecord | UserError
"""An error stands for a record that was skipped."""


def settings(model: str | None, keys: Mapping[str, object]) -> tuple[DataProfile, FileOptions]:
    """What a run has learned and how it reads tables, or the defaults. `keys` are of `data`."""
    if model is None:
        return DataProfile(), Config().override(keys).data.file_options
    from d2t_jax.systems.saved_model import SavedModel

    saved = SavedModel.open(model)
    return saved.profile, saved.file_options(keys)


def results(check: Check, source: InputFile) -> Iterator[Result]:
    """One for each entry, in their order. A record without a text has an empty one."""
    has_texts = False
    sizes = itertools.chain([_SAMPLE], itertools.repeat(BATCH))
    for window in windows(source.entries(require_facts), sizes):
        records = [entry for entry in window if isinstance(entry, Record)]
        has_texts = has_texts or any(record.references for record in records)
        require(
            has_texts or not records,
            f"{describe(source.path)} has no texts to check. Put them under the name text, or "
            "give their column with --text_column.",
        )
        pairs = [(record, text) for record in records for text in _texts(record)]
        verdicts = iter(check([record for record, _ in pairs], [text for _, text in pairs]))
        for entry in window:
            if isinstance(entry, Record):
                yield CheckedRecord(entry, [(text, next(verdicts)) for text in _texts(entry)])
            else:
                yield entry


def _texts(record: Record) -> tuple[str, ...]:
    return record.references or ("",)


@dataclasses.dataclass
class VerdictCounts:
    texts: int = 0
    ok: int = 0
    kinds: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    """How many texts have a fault of each kind."""
    unchecked: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    """How many were not fully checked, for each reason."""

    def counting(self, found: Iterable[Result], progress: ProgressMeter) -> Iterator[Result]:
        for each in found:
            progress.add(each.record if isinstance(each, CheckedRecord) else Record(()))
            for _, verdict in each.verdicts if isinstance(each, CheckedRecord) else ():
                self.texts, self.ok = self.texts + 1, self.ok + verdict.ok
                self.kinds.update(sorted({fault.kind for fault in verdict.faults}))
                self.unchecked.update(filter(None, [verdict.unchecked]))
            yield each

    def as_json(self) -> dict[str, object]:
        faults, unchecked = dict(self.kinds.most_common()), dict(self.unchecked)
        return {"texts": self.texts, "ok": self.ok, "faults": faults, "unchecked": unchecked}

    def __str__(self) -> str:
        said = f"{self.ok:,} of {self.texts:,} texts are ok."
        for heading, counts in (("Faults", self.kinds), ("Not fully checked", self.unchecked)):
            if listed := ", ".join(f"{name} {count:,}" for name, count in counts.most_common()):
                said += f" {heading}: {listed}."
        return said


def write(found: Iterable[Result], output: OutputFile, source: InputFile, as_json: bool) -> None:
    """`found` must not have begun to read the source."""
    if output.holds_table:
        _write_table(found, output, source)
    elif output.holds_records or (as_json and not output.path):
        output.write_lines(line for each in found for line in _json_lines(each))
    else:
        output.write_lines(x for n, each in enumerate(found, 1) for x in _lines(n, each, source))


def _lines(number: int, result: Result, source: InputFile) -> Iterator[str]:
    if isinstance(result, UserError):
        yield f"skipped: {result}"
        return
    table, rows = source.table, result.record.rows
    place = f"{table.row_word} {rows[0]}" if table and rows else f"record {number}"
    for _, verdict in result.verdicts:
        said = f"{place}: {'ok' if verdict.ok else 'not ok'}, score {verdict.score:.2f}"
        yield f"{said}. {remarks}" if (remarks := _remarks(verdict)) else said


def _remarks(verdict: Verdict) -> str:
    unchecked = verdict.unchecked and f"not fully checked: {verdict.unchecked}"
    return "; ".join(filter(None, [in_words(verdict), unchecked]))


def _json_lines(result: Result) -> Iterator[str]:
    if isinstance(result, UserError):
        yield json.dumps({"error": str(result)}, ensure_ascii=False)
        return
    record = result.record
    for text, verdict in result.verdicts:
        is_own = record.line and len(result.verdicts) == 1
        own = record_to_json(record) | {"references": [], "text": text}
        line = record.line if is_own else to_json(own)
        yield _with_verdict(line, verdict)


def _with_verdict(line: str, verdict: Verdict) -> str:
    """Adds to the user's line, so that a number such as 1.50 stays as it was typed."""
    keys = json.loads(line, parse_int=str)
    if stale := verdicts_in(keys):
        line = _without(line, [*stale, _UNCHECKED])
    faults = [fault._asdict() for fault in verdict.faults]
    values: list[Any] = [verdict.ok, round(verdict.score, 3), faults]
    members = dict(zip(names_for_verdicts(keys), values, strict=True))
    members |= {_UNCHECKED: verdict.unchecked} if verdict.unchecked else {}
    added = json.dumps(members, ensure_ascii=False)
    return f"{line.removesuffix('}')}, {added.removeprefix('{')}"


def _without(line: str, stale: list[str]) -> str:
    """The line of JSON without these keys, and otherwise as it was typed."""
    decode, members, end = json.JSONDecoder(parse_int=str).raw_decode, [], 0
    while (start := line.find('"', end)) >= 0:
        key, end = decode(line, start)
        _, end = decode(line, len(line) - len(line[end:].lstrip(": \t")))
        members += [] if key in stale else [line[start:end]]
    return f"{{{', '.join(members)}}}"


def _write_table(found: Iterable[Result], output: OutputFile, source: InputFile) -> None:
    def cells(verdicts: list[Verdict]) -> tuple[Cell, ...]:
        unchecked = max(verdict.unchecked for verdict in verdicts)
        whole = combined(verdicts)._replace(unchecked=unchecked)
        return str(all(x.ok for x in verdicts)).lower(), round(whole.score, 3), _remarks(whole)

    def additions(each: Result) -> Iterator[Addition]:
        if isinstance(each, UserError):
            note = ("",) * (2 if source.table else 3) + (f"skipped: {each}",)
            yield Record(()), note
        elif source.table:  # The rows of a long table share their texts.
            yield each.record, cells([verdict for _, verdict in each.verdicts])
        else:
            bare = dataclasses.replace(each.record, references=())
            for text, verdict in each.verdicts:
                yield bare, (text, *cells([verdict]))

    def names(table: Table) -> list[str]:
        return [*([] if source.table else ["text"]), *names_for_verdicts(table.names)]

    writer = TableWriter(output, source)
    writer.write(itertools.chain.from_iterable(map(additions, found)), names)
