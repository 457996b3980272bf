"""The table in a sheet of an XLSX file."""

import dataclasses
import io
import itertools
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from d2t_jax.data.readers.cells import UnknownFormat, cell_text
from d2t_jax.data.readers.reading import FileOptions, describe, open_bytes
from d2t_jax.data.readers.table import HEAD, TEXT_COLUMNS, Row, Sheet, Table, plain, table_of
from d2t_jax.errors import UserError, require, unknown

_logger = logging.getLogger(__name__)

MOST_UNPACKED_BYTES = 256 << 20
MOST_CELLS = 20_000_000
_MOST_MERGED = 1_000_000
_MOST_ROWS = 1 << 20  # As in Excel.
_MERGED = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[\s>/]")
_CONTROL = re.compile(r"(?:_x000D_)?\n|_x00([01][0-9A-F])_")  # XLSX escapes these characters.

Area = tuple[int, int, int, int]
"""Its left column, top row, right column and bottom row, counted from 1."""
Faults = dict[tuple[int, int], str]
"""What is wrong with a cell, by its row and column."""


def read_table(path: Path, options: FileOptions) -> Table:
    with open_bytes(path) as file:
        content = file.read(MOST_UNPACKED_BYTES + 1)
    try:
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions that it drops.
            name, rows, merged, faults = _read(path, content, options.sheet)
    except UserError:
        raise
    except Exception as error:  # A damaged file raises whatever its parser happens to meet.
        raise UserError(
            f"{describe(path)} cannot be read as XLSX ({error}). Save it as an Excel workbook "
            "without a password, or as CSV."
        ) from error
    head = [Row(row.line, row.cells.copy()) for row in rows[: HEAD + sum(options.header_row)]]
    _spread_groups(head, merged)
    table = table_of(path, head, head, options, sheet=Sheet(content, name))
    start = [table.header, *table.subheader][-1].line
    unread = _unread_columns(table.names, options)
    for (line, column), fault in faults.items():
        if column not in unread:
            rows[line - 1] = rows[line - 1]._replace(fault=fault)
    names = table.names
    if spread := [x for x in merged if x[1] > start and _spread(rows, x, names)]:
        remark = (
            f"a merged cell is read in each row and column that it covers ({len(spread):,} in all)."
        )
        table.warn(min(top for _, top, _, _ in spread), remark)
    return dataclasses.replace(table, above=rows[: len(table.above)], rows=rows[start:])


def _read(
    path: Path, content: bytes, wanted: str | None
) -> tuple[str, list[Row], list[Area], Faults]:
    import openpyxl

    too_large = (
        f"{describe(path)} unpacks to more than {MOST_UNPACKED_BYTES >> 20} MiB, which is the "
        "limit. Save the sheet as CSV."
    )
    require(len(content) <= MOST_UNPACKED_BYTES, too_large)
    archive = zipfile.ZipFile(io.BytesIO(content))
    require(sum(part.file_size for part in archive.infolist()) <= MOST_UNPACKED_BYTES, too_large)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheet = _choose(path, book.worksheets, wanted)
    # Streaming is what keeps memory small, and it tells nothing of merged cells and formulas.
    markup = archive.read(sheet._worksheet_path)
    merged: list[Area] = [
        openpyxl.utils.range_boundaries(found.decode()) for found in _MERGED.findall(markup)
    ]
    require(
        sum((right - left + 1) * (end - top + 1) for left, top, right, end in merged)
        <= _MOST_MERGED,
        f"{describe(path)} has more than {_MOST_MERGED:,} merged cells. Unmerge them.",
    )
    formulas: Iterator[tuple[Any, ...]] = itertools.repeat(())
    if FORMULA_TAG.search(markup):
        written = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
        formulas = _cells(path, written[sheet.title])
    rows: list[Row] = []
    faults: Faults = {}
    unknown_formats: set[str] = set()
    for line, (cells, sources) in enumerate(zip(_cells(path, sheet), formulas, strict=False), 1):
        rows.append(Row(line, [_text(path, cell, unknown_formats) for cell in cells]))
        faults |= _faults(cells, sources)
    last = max([row.line for row in rows if row.filled] + [line for line, _ in faults], default=0)
    return sheet.title, rows[:last], merged, faults


def _choose(path: Path, sheets: list[Any], wanted: str | None) -> Any:
    if wanted:
        named = {plain(sheet.title): sheet for sheet in sheets}
        if plain(wanted) not in named:
            raise unknown("sheet", wanted, [sheet.title for sheet in sheets])
        return named[plain(wanted)]

    def has_table(sheet: Any) -> bool:
        head = itertools.islice(_cells(path, sheet), HEAD)
        return any(sum(cell.value is not None for cell in row) > 1 for row in head)

    filled = [sheet for sheet in sheets if sheet.sheet_state == "visible" and has_table(sheet)]
    require(
        len(filled) <= 1,
        f"{describe(path)} has a table in several sheets: {', '.join(x.title for x in filled)}. "
        "Name one with --sheet.",
    )
    return (filled or sheets)[0]


def _cells(path: Path, sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the table short.
    count = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        count += len(row)
        require(
            count <= MOST_CELLS and number <= _MOST_ROWS,
            f"{describe(path)} has more than {MOST_CELLS:,} cells or {_MOST_ROWS:,} rows, which "
            "are the limits. Save the sheet as CSV.",
        )
        yield row


def _text(path: Path, cell: Any, unknown_formats: set[str]) -> str:
    if (value := cell.value) is None:
        return ""
    if isinstance(value, str) and "_x00" in value:
        value = _CONTROL.sub(lambda found: "\n" if found[1] in (None, "0A", "0D") else " ", value)
    try:
        return cell_text(value, cell.number_format)
    except UnknownFormat:
        if cell.number_format not in unknown_formats:
            unknown_formats.add(cell.number_format)
            _logger.warning(
                "%s: the number format %r cannot be rendered, so cell %s is read as %s. Check the "
                "cells that have it, or save the sheet as CSV.",
                *(describe(path), cell.number_format, cell.coordinate, cell_text(value)),
            )
        return cell_text(value)


def _faults(cells: tuple[Any, ...], sources: tuple[Any, ...]) -> Faults:
    return {
        (source.row, source.column): f"the formula in cell {source.coordinate} has no stored "
        "result. Open the file in a spreadsheet program and save it."
        for cell, source in zip(cells, sources, strict=False)
        # A formula that gives the empty string has the type "str".
        if source.data_type == "f" and cell.value is None and cell.data_type != "str"
    }


def _unread_columns(names: list[str], options: FileOptions) -> set[int]:
    named = {column: plain(name) for column, name in enumerate(names, 1) if name}
    subject = options.subject_column or next(iter(named.values()))
    read = set(map(plain, [subject, options.text_column or "", *TEXT_COLUMNS, *options.columns]))
    return {column for column, name in named.items() if options.columns and name not in read}


def _spread_groups(head: list[Row], merged: list[Area]) -> None:
    """Repeats a merged cell above each cell below it, since it may name a group of columns."""
    for left, top, right, bottom in merged:
        if bottom < len(head) and not _is_heading(row := head[top - 1], head[bottom]):
            for place in range(left, right):
                if head[bottom].cell(place):
                    _put(row, place, row.cell(left - 1))


def _is_heading(row: Row, below: Row) -> bool:
    return row.filled == 1 and row.places[:1] <= below.places[:1]


def _spread(rows: list[Row], area: Area, names: list[str]) -> bool:
    """Repeats a merged cell in the named columns that it covers, unless it is a note."""
    left, top, right, bottom = area
    covered = rows[top - 1 : bottom]
    if not covered or not covered[0].cell(left - 1):
        return False
    if covered[0].filled == 1 and not any(names[: left - 1]) and right > left:
        return False
    places = [left - 1, *(place for place in range(left, min(right, len(names))) if names[place])]
    for row, place in itertools.product(covered, places):
        _put(row, place, covered[0].cells[left - 1])
    return len(covered) * len(places) > 1


def _put(row: Row, place: int, text: str) -> None:
    row.cells.extend([""] * (place + 1 - len(row.cells)))
    row.cells[place] = text
