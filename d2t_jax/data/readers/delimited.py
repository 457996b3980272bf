"""Tables of delimited text."""

import contextlib
import csv
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from d2t_jax.data.readers.reading import FileOptions, error_at, read_lines
from d2t_jax.data.readers.table import HEAD, Row, Table, find_header, table_of
from d2t_jax.errors import UserError

# In order of preference: a comma is the likeliest to be part of a value.
_DELIMITERS = "\t;,|"
QUOTING = "Put a cell that holds a separator in double quotes, and double any quote inside it."
FORMULA = re.compile(r"(?![+-][\d.,% ]*$)(?:\s*[=+@-]|[\t\r])")
"""A spreadsheet would run a cell that begins like this. A signed number is harmless."""


def read_table(path: Path, options: FileOptions) -> Table:
    lines = read_lines(path, options.encoding)
    first = list(itertools.islice(lines, HEAD + max(options.header_row, default=0)))
    heads = {delimiter: _roughly(first, delimiter) for delimiter in _DELIMITERS}
    delimiter = min(heads, key=lambda each: _misfit(heads[each], options))
    rows = _rows(path, itertools.chain(first, lines), delimiter)
    return table_of(path, rows, heads[delimiter], options, delimiter)


def count_rows(table: Table, encoding: str | None) -> int:
    """Those below the header that are not empty. A fault ends the count, and is reported later."""
    count, start = 0, [table.header, *table.subheader][-1].line
    with contextlib.suppress(UserError):
        for row in _rows(table.path, read_lines(table.path, encoding), table.delimiter):
            count += row.line > start and any(row.cells)
    return count


def read_rows(
    path: Path, is_header: Callable[[set[str]], bool], if_none: str
) -> Iterator[tuple[int, list[str]]]:
    """For a table of known columns: the header, then each row that is not empty, trimmed.

    `is_header` gets names in lower case. A quote in a tab-separated file is a
    character like any other.
    """
    lines = read_lines(path)
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            names = [name.strip().strip('"').strip() for name in line.split(delimiter)]
            if is_header({name.lower() for name in names if name}):
                yield number, names[: (width := Row(number, names).width)]
                for row in _rows(path, lines, delimiter, number, delimiter == "\t"):
                    cells = [cell.strip() for cell in row.cells]
                    if row.fault or any(cells[width:]):
                        problem = f"the row has more cells than the header has names. {QUOTING}"
                        raise error_at(path, row.line, row.fault or problem)
                    if any(cells):
                        yield row.line, cells[:width] + [""] * (width - len(cells))
                return
    raise error_at(path, 1, if_none)


def from_cell(cell: str) -> str:
    """Takes off the apostrophe that keeps a spreadsheet from running the cell."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def unescaped(cell: str) -> str:
    """As `from_cell`, for a shop's export too, which guards -3 and writes a comma as \\,."""
    is_guarded = cell.startswith(("'-", "'+")) and not cell.endswith("'")
    return (cell[1:] if is_guarded else from_cell(cell)).replace("\\,", ",")


def _rows(
    path: Path, lines: Iterable[str], delimiter: str, skipped: int = 0, is_raw: bool = False
) -> Iterator[Row]:
    latest = ""
    reader = csv.reader(
        (latest := line for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if is_raw else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        line = skipped + reader.line_num + 1
        try:
            cells = next(reader, None)
        except csv.Error as error:
            fault = f"the row is not valid CSV ({error}). {QUOTING}"
            if skipped + reader.line_num > line:  # An open quote has swallowed the next rows.
                raise error_at(path, line, fault) from None
            text = latest.rstrip("\n")
            if delimiter == "\t":  # Many programs write TSV with no quoting, as in "Big" one.
                yield Row(line, list(map(_unquoted, text.split("\t"))))
            else:
                yield Row(line, [text], fault)
        else:
            if cells is None:
                return
            yield Row(line, cells)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*"', cell) else cell


def _misfit(rows: Sequence[Row], options: FileOptions) -> float:
    """How much of the file's beginning is no table, if it is split into these cells."""
    if not (lines := find_header(rows, options)):
        return math.inf
    rows = [row for row in rows if row.filled and not row.is_comment]
    width = max((row.width for row in rows if row.line in lines), default=math.inf)
    below = [row for row in rows if row.line > lines[-1]]
    ragged = sum(row.width > width or len(row.cells) == 1 < width for row in below)
    return 2 * ragged + sum(row.line < lines[0] for row in rows) + (width < 2) / 2


def _roughly(lines: Sequence[str], delimiter: str) -> list[Row]:
    """Under a wrong delimiter, quotes are out of place, and that is no error."""
    rows, line = [], 1
    data = "".join(text for text in lines if not text.startswith("#"))
    is_tight = 2 * data.count(f"{delimiter} ") < data.count(delimiter)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with contextlib.suppress(csv.Error):  # The strict reading reports it, in its turn.
        for cells in reader:
            # In a comment, a comma with a space after it is punctuation, unless the rows have such.
            is_prose = is_tight and Row(line, cells).is_comment and ", " in lines[line - 1]
            rows.append(Row(line, [lines[line - 1].strip()] if is_prose else cells))
            line = reader.line_num + 1
    return rows
