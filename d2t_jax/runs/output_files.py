"""Writes generated texts as they come: as lines, as records, or into the user's table."""

import collections
import contextlib
import itertools
import json
import logging
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from d2t_jax.data import text_tables
from d2t_jax.data.readers import InputFile, record_to_json
from d2t_jax.data.records import Entry, Record
from d2t_jax.errors import UserError, require
from d2t_jax.systems.base import Output, System

_logger = logging.getLogger(__name__)

_UNWRITTEN = {".json", ".xml", ".nt", ".ttl", ".xls", ".ods"}
_FIRST_SAVE = 2048

Result = Output | UserError
"""An error stands for a record that was skipped."""


def holds_records(output: str | None) -> bool:
    return output is not None and output.lower().endswith((".jsonl", ".ndjson"))


def holds_table(output: str | None) -> bool:
    return output is not None and output.lower().endswith(text_tables.SUFFIXES)


def check_free(output: str | None, source: str, overwrite: bool) -> None:
    if output in (None, "-"):
        return
    require("://" not in str(output), "Write --output locally, and copy it to the bucket.")
    path, source_path = Path(str(output)).expanduser(), Path(source).expanduser()
    require(
        path.suffix.lower() not in _UNWRITTEN,
        f"Cannot write {path.suffix} files. Give an --output that ends in .txt, .jsonl, .csv, "
        ".tsv or .xlsx.",
    )
    require(not path.is_dir(), f"--output must be a file, and {path} is a folder.")
    if path.is_file():
        same = source_path.exists() and path.samefile(source_path)
        require(not same, f"{path} is the input. Choose another --output.")
        require(overwrite, f"{path} exists. Choose another --output, or add --overwrite.")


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


def write(found: Iterable[Result], output: str | None, source: InputFile, explain: bool) -> None:
    """A file gets its name only when it is whole. Until then its texts are in NAME.partial."""
    if explain and not holds_records(output):
        found = _explained(found)
    if not holds_table(output):
        found = _noting_shared_lines(found)
    if output in (None, "-"):
        for each in found:
            print(_text(each), flush=True)
        return
    path = Path(str(output)).expanduser()
    if source.table and holds_table(output):
        text_tables.check_fits(source.table, {}, path.suffix.lower())
    with _in_progress(path, found) as (partial, counted):
        if holds_table(output):
            _write_table(counted, partial, path.suffix.lower(), source)
            return
        with partial.open("w", encoding="utf-8", newline="\n", buffering=1) as file:
            for each in counted:
                line = _as_json(each, explain) if holds_records(output) else _text(each)
                print(line, file=file)


@contextlib.contextmanager
def _in_progress(path: Path, found: Iterable[Result]) -> Iterator[tuple[Path, Iterator[Result]]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A device or a pipe, such as /dev/null, must be written to and not replaced.
    in_place = path.exists() and not path.is_file()
    partial = path if in_place else path.with_name(f"{path.name}.partial")
    # An earlier run's partial file stays until there is something to put in its place.
    found = iter(found)
    found, written = itertools.chain(list(itertools.islice(found, 1)), found), 0

    def counted() -> Iterator[Result]:
        nonlocal written
        for each in tqdm(found, unit=" texts", disable=None, leave=False, file=sys.stderr):
            yield each
            written += 1

    try:
        yield partial, counted()
    except UserError as error:
        raise UserError(f"{error} The {written:,} texts so far are in {partial}.") from error
    if not in_place:
        partial.replace(path.resolve())


def _write_table(found: Iterable[Result], path: Path, suffix: str, source: InputFile) -> None:
    records: list[Record] = []
    texts: dict[int, str] = {}

    def save() -> None:
        table = source.table or text_tables.as_table(records)
        try:
            text_tables.check_fits(table, texts, suffix)
        except UserError:
            path.write_bytes(text_tables.with_texts(table, texts, ".csv", source.options))
            raise
        path.write_bytes(text_tables.with_texts(table, texts, suffix, source.options))

    try:
        for count, each in enumerate(found, 1):
            records.append(each.record if isinstance(each, Output) else Record(()))
            texts |= dict.fromkeys(records[-1].rows if source.table else [count], _text(each))
            # In case of a kill. At each doubling, so that all saves cost no more than the last.
            if count >= _FIRST_SAVE and count.bit_count() == 1:
                save()
    finally:
        if records:
            save()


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


def _as_json(output: Result, explain: bool) -> str:
    if isinstance(output, UserError):
        return json.dumps({"text": "", "error": str(output)}, ensure_ascii=False)
    missing, invented = output.findings.words("missing"), output.findings.words("number")
    generated = {"text": output.text, "missing": missing, "method": output.method}
    fields = record_to_json(output.record) | generated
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
