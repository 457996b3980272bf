"""Reads records from a file. A new format is one module here and one line in a table below."""

import dataclasses
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from d2t_jax.data.readers import delimited, json_records, parquet, rdf, summaries, webnlg, workbook
from d2t_jax.data.readers.json_facts import record_to_json
from d2t_jax.data.readers.reading import STANDARD_INPUT, FileOptions, describe, open_bytes
from d2t_jax.data.readers.table import Table
from d2t_jax.data.readers.table_records import table_entries
from d2t_jax.data.records import BareRow, Entry, Record
from d2t_jax.errors import UserError

__all__ = [
    "FileOptions",
    "InputFile",
    "check_path",
    "is_record_file",
    "read_records",
    "record_to_json",
]

_logger = logging.getLogger(__name__)

_TABLES: dict[str, Callable[[Path, FileOptions], Table]] = {
    ".csv": delimited.read_table,
    ".tsv": delimited.read_table,
    ".xlsx": workbook.read_table,
    ".parquet": parquet.read_table,
}
_READERS: dict[str, Callable[[Path, FileOptions], Iterator[Entry]]] = {
    ".jsonl": json_records.read_json_lines,
    ".ndjson": json_records.read_json_lines,
    ".json": json_records.read_json,
    ".xml": webnlg.read,
    ".nt": rdf.read,
    ".ttl": rdf.read,
}
# Standard input has no name, so its beginning says what it is.
_BEGINNINGS = {
    ".json": r"\[|\{\s*\n",
    ".jsonl": r"\{|$",
    ".xlsx": r"PK\x03\x04",
    ".parquet": r"PAR1\x15",
    ".xml": r"<[?!]|<(?:benchmark|entries|entry)\b",
    ".ttl": r"(?:#.*\n\s*)*(?:<|_:|@prefix|@base|(?i:prefix\s+\S*:|base\s+<))",
    ".csv": "",
}
_MOST_WARNINGS = 20


def is_record_file(path: str | Path) -> bool:
    """Whether the name is one that `read_records` takes. The file is not opened."""
    return Path(path) == STANDARD_INPUT or Path(path).suffix.lower() in _TABLES | _READERS


def read_records(path: str | Path, options: FileOptions | None = None) -> Iterator[Record]:
    """The records of a file, in its order. The path "-" is standard input.

    A wrong path or header raises UserError at once, and a wrong row when the iterator reaches it.
    """
    entries = InputFile(path, options or FileOptions()).entries()
    return (entry for entry in entries if isinstance(entry, Record))


def check_path(path: Path) -> None:
    if path == STANDARD_INPUT:
        return
    suffixes = ", ".join(_TABLES | _READERS)
    if path.is_dir():
        if parquet.parts(path):
            return
        raise UserError(f"{path} is a folder. Name one file of records ({suffixes}).")
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not is_record_file(path):
        raise UserError(f"The suffix of {path} names no format of records. Use one of {suffixes}.")
    if path.is_file() and path.stat().st_size == 0:
        raise UserError(f"{path} is empty. Give a file with at least one record.")


class InputFile:
    def __init__(self, path: str | Path, options: FileOptions) -> None:
        self.path, self.options = Path(path).expanduser(), options
        check_path(self.path)
        if self.path == STANDARD_INPUT:
            self._suffix = _piped_suffix(options)
        else:
            self._suffix = ".parquet" if self.path.is_dir() else self.path.suffix.lower()
        read_table = _TABLES.get(self._suffix)
        if not read_table:
            options.refuse(describe(self.path), "header_row")
        if not self._suffix.endswith(("json", "jsonl")):
            options.refuse(describe(self.path), "records", *([] if read_table else ["group_by"]))
        self.table = read_table(self.path, options) if read_table else None
        """None unless each record has its rows, beside which an output can put its text."""
        self._grouped: Table | None = None
        self._held: list[Entry] | None = None
        if options.group_by:
            self._grouped, self.table = self.table, None

    def size(self) -> int | None:
        """About how many rows or records there are, or None for a pipe. Call before `entries`."""
        if (table := self.table) and table.columnar:
            return table.columnar.row_count
        if table and isinstance(table.rows, list):
            return sum(any(row.cells) for row in table.rows)
        if self.options.group_by:
            self.hold_rows()
            return len(self._held or ())
        if self.path == STANDARD_INPUT or not self.path.is_file():
            return None
        if table:
            return delimited.count_rows(table, self.options.encoding)
        if _READERS[self._suffix] is json_records.read_json_lines:
            with self.path.open("rb") as file:
                return sum(bool(line.strip(b"\0\t\r\n ")) for line in file)
        self.hold_rows()  # They can be counted only by parsing.
        return len(self._held or ())

    def hold_rows(self) -> None:
        """Keeps the rows or records in memory, so that they can be read again."""
        if self.table:
            self.table = dataclasses.replace(self.table, rows=list(self.table.rows))
        elif self._held is None:
            self._held = list(self._read())

    def _read(self) -> Iterator[Entry]:
        if table := self.table or self._grouped:
            return table_entries(table, self.options)
        return _READERS[self._suffix](self.path, self.options)

    def entries(self, check: Callable[[Record], object] | None = None) -> Iterator[Entry]:
        """With `skip_invalid`, an error stands in the place of each bad record.

        `check` raises a UserError for a record that the caller cannot use.
        """
        if self._grouped:  # Its rows can be read only once.
            self.hold_rows()
        found = self._read() if self._held is None else self._held
        return self._screened(found, check)

    def _screened(
        self, entries: Iterable[Entry], check: Callable[[Record], object] | None
    ) -> Iterator[Entry]:
        valid = skipped = 0
        for number, entry in enumerate(entries, 1):
            try:
                if check and isinstance(entry, Record):
                    check(entry)
            except UserError as error:
                if self.table and isinstance(entry, Record):
                    entry = self.table.error(entry.rows[0], str(error))
                else:
                    entry = UserError(f"{describe(self.path)}, record {number}: {error}")
            if isinstance(entry, Record):
                entry, valid = self.options.labelled(entry), valid + 1
                entry = summaries.with_series(entry) if self.options.reads_outputs else entry
            elif isinstance(entry, BareRow):
                pass
            elif not self.options.skip_invalid:
                raise UserError(f"{entry} --skip_invalid would leave out every such record.")
            elif (skipped := skipped + 1) <= _MOST_WARNINGS:
                _logger.warning("Skipping %s", entry)
            yield entry
        if not valid:
            raise UserError(f"{describe(self.path)} holds no records. Give at least one.")
        if skipped:
            _logger.warning("%s: invalid records skipped: %d.", describe(self.path), skipped)


def _piped_suffix(options: FileOptions) -> str:
    with open_bytes(STANDARD_INPUT) as file:
        head = file.peek(4096).decode(options.encoding or "utf-8", errors="ignore")
    head = head.lstrip("\ufeff \t\r\n")
    return next(suffix for suffix, pattern in _BEGINNINGS.items() if re.match(pattern, head))
