"""A table as its file has it, and the rule that finds its header. docs/tables.md has examples."""

import dataclasses
import functools
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from d2t_jax.data.readers.reading import FileOptions, Malformed, describe, error_at
from d2t_jax.data.readers.slots import ACT_NAMES, MR_NAMES
from d2t_jax.errors import UserError
from d2t_jax.language import units

_logger = logging.getLogger(__name__)

HEAD = 100
"""The header is looked for among this many first rows."""
TEXT_COLUMNS = ("text", "ref", "reference", "texts", "refs", "references")
_NULLS = {"n/a", "n.a.", "nan", "null", "(null)", "<null>", "<na>", "\\n"}
PLACEHOLDERS = _NULLS | {"na", "-", "--", "–", "—", "?"}
"""What people and programs put in a cell that has no value, in lower case."""
NO_VALUE = re.compile(r"none|unknown|tb[acd]|not \w+|keine?|unbekannt", re.IGNORECASE)
"""Words that stand where a value is lacking. They are values all the same, as in allergens=none."""
ERROR_VALUE = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!)")
NUMBER = re.compile(r"[-+−]?[$€£¥]?\d[\d.,/-]*(?:[eE][-+]?\d+)?")
_AMOUNT = re.compile(rf"{NUMBER.pattern}(?:[ :'\xa0\u202f]\d[\d.,:]*)*\s?[^\d\s]{{0,5}}")
_YEAR = re.compile(r"(?:1\d|20)\d\d")
# "# of pages" and "#1" begin no comment.
_COMMENT = re.compile(r"(?:#+ +(?!of\b|\d+$)\S|#[A-Za-z][a-z]+:? \w).*")
NAMING = re.compile(r"product|item|subject|sku|id|title|.*name")
"""The usual names of a column of subjects, as `plain` spells them."""
_LONGEST_NAME = 3
"""A comment with more words between two separators is a sentence, and no header."""
_NO_SUBJECT = ("", "-", "unit", "units")
_CAPTION = re.compile(r"name|id|text|[(\[].+[)\]]")  # It describes the subjects, and is none.
_LIKE_UNIT = re.compile(r"[(\[].+[)\]]|°.?|\w{1,4}[²³]|\w{1,4}/\w{1,4}[²³]?|A")


class Row(NamedTuple):
    line: int
    cells: list[str]
    fault: str = ""
    """Why it cannot be read, and the cure."""

    def cell(self, place: int) -> str:
        return " ".join(self.cells[place].split()) if 0 <= place < len(self.cells) else ""

    @property
    def places(self) -> list[int]:
        """Those of its cells that are not empty."""
        return [place for place, cell in enumerate(self.cells) if cell.strip()]

    @property
    def filled(self) -> int:
        return len(self.places)

    @property
    def width(self) -> int:
        """Up to its last cell that is not empty."""
        return max(self.places, default=-1) + 1

    @property
    def label(self) -> str:
        """Its first cell that is not empty."""
        return next(filter(None, map(str.strip, self.cells)), "")

    @property
    def is_comment(self) -> bool:
        return bool(self.cells and _COMMENT.fullmatch(self.cells[0]))


class Sheet(NamedTuple):
    workbook: bytes
    name: str


class Columnar(NamedTuple):
    """A Parquet file as Arrow has it. Its table has no title, notes or totals."""

    schema: Any
    row_count: int
    batches: Callable[[], Iterator[Any]]
    places: Sequence[int]
    """Where the schema has each column of the table."""
    nested: Sequence[int]
    """The columns of the table that hold lists or structs. Their cells are JSON."""


@dataclasses.dataclass(frozen=True)
class Table:
    """It keeps the file's spaces and empty rows, so that it can be written back."""

    path: Path
    above: list[Row]
    header: Row
    rows: Iterable[Row]
    delimiter: str = ","
    sheet: Sheet | None = None
    subheader: Sequence[Row] = ()
    """The header's second row, after any rows that lie between the two."""
    columnar: Columnar | None = None

    @functools.cached_property
    def _columns(self) -> list[tuple[str, str]]:
        return _joined(self.header, self.subheader[-1] if self.subheader else Row(0, []))

    @functools.cached_property
    def names(self) -> list[str]:
        return [name for name, _ in self._columns]

    @property
    def units(self) -> dict[str, str]:
        return {name: unit for name, unit in self._columns if unit}

    @property
    def is_delimited(self) -> bool:
        return not (self.sheet or self.columnar)

    @property
    def row_word(self) -> str:
        return "line" if self.is_delimited else "row"

    def narrowed(self, places: Sequence[int]) -> "Table":
        """The same rows with only these columns, in this order."""
        names = [self.names[place] for place in places]
        units = [f"({self.units[name]})" if name in self.units else "" for name in names]
        rows = [
            row._replace(cells=[row.cells[x] if x < len(row.cells) else "" for x in places])
            for row in self.rows
        ]
        columnar = self.columnar and self.columnar._replace(
            places=[self.columnar.places[place] for place in places],
            nested=[n for n, place in enumerate(places) if place in self.columnar.nested],
        )
        subheader = [Row(self.header.line, units)] if any(units) else []
        header = Row(self.header.line, names)
        return dataclasses.replace(
            self, header=header, subheader=subheader, rows=rows, columnar=columnar
        )

    def error(self, line: int, problem: str | Malformed) -> UserError:
        if not line:  # The names of a Parquet file or a DataFrame stand in no row.
            return UserError(f"{describe(self.path)}: {problem}")
        return error_at(self.path, line, problem, self.row_word)

    def warn(self, line: int, remark: str) -> None:
        _logger.warning("%s", self.error(line, remark))


def plain(name: str) -> str:
    """Two names of columns are the same if they differ only in case, spaces and underscores."""
    return "".join(name.split()).replace("_", "").casefold()


def is_null(cell: str) -> bool:
    """Whether it states nothing in any column, as N/A, null and NaN do. Nan is a name."""
    return cell.lower() in _NULLS and cell != "Nan"


def is_value(cell: str) -> bool:
    if cell.startswith("#"):
        return not ERROR_VALUE.fullmatch(cell)
    return bool(cell) and (cell.lower() not in PLACEHOLDERS or cell == "Nan")


def is_amount(cell: str) -> bool:
    """Whether it is a number, a date or a time, perhaps with a short unit."""
    return bool(_AMOUNT.fullmatch(cell.removeprefix("'")))


def are_numbers(cells: Iterable[str]) -> bool:
    """Whether it is a column of numbers: half of its values or more are."""
    values = list(filter(is_value, cells))
    return 2 * sum(map(is_amount, values)) >= len(values) > 0


def number_among(names: Iterable[str]) -> str | None:
    """A header has no numbers, although a year can name a column."""
    return next((x for x in names if NUMBER.fullmatch(x) and not _YEAR.fullmatch(x)), None)


def find_header(head: Sequence[Row], options: FileOptions) -> tuple[int, ...]:
    """The lines of the header's one or two rows, or none if no row can be a header."""
    if lines := options.header_row:
        rows = [row for row in head if row.filled and row.line >= lines[0]]
        is_there = {row.line for row in rows}.issuperset(lines)
        return lines if is_there and (len(lines) > 1 or _has_columns(rows)) else ()
    rows = [row for row in head if row.filled and not row.is_comment]
    starts = [index for index in range(len(rows)) if _has_columns(rows[index:])]
    if not starts:
        return ()
    chosen, empty = starts[0], [row.line for row in head if not row.filled]
    for index in starts[1:]:
        # Three rows of three cells are a table, and no title.
        if _has_two_rows(rows[chosen:]) or sum(row.filled > 2 for row in rows[:index]) > 2:
            break
        is_apart = any(rows[chosen].line < line < rows[index].line for line in empty)
        if _ends_title(rows[:index], rows[index:], is_apart):
            chosen = index
    # Columns that the user has named outweigh the rule.
    given = {plain(x) for x in (options.subject_column, options.text_column, *options.columns) if x}
    for index in (chosen, *starts, chosen):
        header = rows[index : index + 1 + _has_two_rows(rows[index:])]
        if given <= {plain(name) for name, _ in _joined(header[0], header[-1])}:
            break
    return tuple(row.line for row in header)


def table_of(
    path: Path,
    rows: Iterable[Row],
    head: Sequence[Row],
    options: FileOptions,
    delimiter: str = ",",
    sheet: Sheet | None = None,
) -> Table:
    """Splits `rows` at the header, which is found in `head`, and says what it skips or joins."""
    rows = iter(rows)
    table = Table(path, [], Row(1, []), rows, delimiter, sheet)
    lines = find_header(head, options)
    top: list[Row] = []
    while lines and (not top or top[-1].line < lines[-1]) and (row := next(rows, None)):
        top.append(row)
    header = [row for row in top if lines[0] <= row.line <= lines[-1]]
    if not header:
        if options.header_row:
            problem = "this row names no columns. Check --header_row, which counts from 1."
            raise table.error(options.header_row[-1], problem)
        raise table.error(
            1,
            "no row names two columns or more. Begin with a header such as name,price,text"
            + ("." if sheet else ", and separate the cells by commas, semicolons or tabs."),
        )
    if header[0].fault:
        raise table.error(header[0].line, header[0].fault)
    above = [row for row in top if row.line < lines[0]]
    table = dataclasses.replace(table, above=above, header=header[0], subheader=header[1:])
    if not options.header_row:
        _check_rivals(table, head, options)
        _explain(table, options)
    return table


def _has_columns(rows: Sequence[Row]) -> bool:
    """A row of one cell is a title, unless the table has only one column to name."""
    first = rows[0]
    if first.filled > 1 or plain(first.label) in map(plain, (*MR_NAMES, *ACT_NAMES)):
        return True
    return first.places == [1] and len(rows) > 1 and rows[1].places == [0, 1]


def _size(row: Row) -> int:
    """How many columns it could name. A header's first cell is often left empty."""
    return len(set(map(row.cell, row.places))) + (row.places[0] > 0)


def _ends_title(above: Sequence[Row], rows: Sequence[Row], is_apart: bool) -> bool:
    """Whether the first of `rows` has no number, and is a better header than any row above."""
    row, *below = rows
    widest = max(map(_size, above))
    if _size(row) < widest or number_among(map(row.cell, row.places)):
        return False
    if _size(row) == widest:
        named = [x for x in (*above, row) if NAMING.fullmatch(plain(x.label))]
        return named == [row] and bool(_above_numbers(row, below))
    if not {"mr", *TEXT_COLUMNS}.isdisjoint(map(plain, row.cells)):
        return True
    has_wide_rows = any(x.width > above[-1].width or _size(x) > widest for x in below)
    return has_wide_rows and (is_apart or bool(_above_numbers(row, below)))


def _above_numbers(row: Row, below: Sequence[Row]) -> set[int]:
    """The places where it has a word above a column of numbers."""
    words = [x for x in row.places if is_value(row.cell(x)) and not is_amount(row.cell(x))]
    return {place for place in words if are_numbers(each.cell(place) for each in below)}


def _has_two_rows(rows: Sequence[Row]) -> bool:
    """Whether the second row has no subject and no number, and completes the first."""
    if len(rows) < 3 or number_among(map(rows[1].cell, rows[1].places)):
        return False
    upper, lower, *below = rows
    first = min(row.places[0] for row in rows[:3])
    top, low = plain(upper.cell(first)), plain(lower.cell(first))
    is_blank = low in (*_NO_SUBJECT, top)
    if top and not (is_blank or _CAPTION.fullmatch(low)):
        return False
    places = [x for x in lower.places if x > first and lower.cell(x) not in ("-", upper.cell(x))]
    in_gaps = any(upper.cell(x) in ("", upper.cell(x - 1)) for x in places)
    numeric = _above_numbers(lower, below)
    measured = {x for x in places if _is_unit(lower.cell(x))}
    describes = bool(places) and (numeric | measured).issuperset(places)
    if is_blank:
        return describes or (in_gaps and not low)
    if top:  # The lower row could be a header by itself, so the upper one must look like no title.
        is_whole = upper.width >= lower.width and bool(upper.cell(first + 1))
        return is_whole and describes and (in_gaps or bool(measured & numeric))
    # The upper row has only the names of groups, whose columns may have the same names.
    return in_gaps and (bool(numeric) or len(set(map(lower.cell, places))) < len(places))


def _is_unit(cell: str) -> bool:
    is_named = cell.lower() not in units.ALSO_NAMES and units.named(cell)
    return bool(is_named or _LIKE_UNIT.fullmatch(cell))


def _joined(upper: Row, lower: Row) -> list[tuple[str, str]]:
    """Each column's name and unit. An upper name also holds for the empty cells to its right."""
    width = max(upper.width, lower.width)
    tops, lows = ([row.cell(place) for place in range(width)] for row in (upper, lower))
    are_spelled_out = any(x and x == y for x, y in itertools.pairwise(tops))
    for place in range(1, width):
        if not (are_spelled_out or tops[place]) and lows[place] and lows[place - 1]:
            tops[place] = tops[place - 1]
    columns = []
    for place, (top, low) in enumerate(zip(tops, lows, strict=True)):
        is_first = bool(top) and not any(tops[:place])
        is_caption = is_first and (plain(low) in _NO_SUBJECT or _CAPTION.fullmatch(plain(low)))
        if is_caption or plain(low) in (plain(top), "-"):
            low = ""
        if top and _is_unit(low) and tops.count(top) == 1:
            columns.append((top, low.strip("()[] ")))
        else:
            columns.append((f"{top} {low}".strip(), ""))
    return columns


def _check_rivals(table: Table, head: Sequence[Row], options: FileOptions) -> None:
    """Stops where another row is as likely to be the header, and warns where it might be."""
    header, start = table.header, [table.header, *table.subheader][-1].line
    below = [row for row in head if row.filled and row.line > start and not row.is_comment]
    is_certain = options.subject_column or _above_numbers(header, below)
    last = next((row for row in head[::-1] if row.line < header.line), Row(0, []))
    is_prose = any(len(cell.lstrip("# ").split()) > _LONGEST_NAME for cell in last.cells)
    if last.is_comment and last.filled == header.filled > 1 and not (is_certain or is_prose):
        raise _either(table, last, header)
    after_empty = {row.line + 1 for row in head if not row.filled}
    for index, row in enumerate(below):
        is_apart = row.line in after_empty
        if not (is_apart or index == 0) or row.filled < max(header.filled, 2):
            continue
        places = _above_numbers(row, below[index + 1 :])
        is_repeat = list(map(plain, row.cells)) == list(map(plain, header.cells))
        if places and not is_repeat and not any(map(is_amount, row.cells)):
            has_data = any(is_amount(x.cell(place)) for x in below[:index] for place in places)
            is_record = has_data or _resembles_records(row, header, below[index + 1 :], places)
            if is_apart and not (is_record or options.subject_column):
                raise _either(table, header, row)
            table.warn(
                row.line,
                "this is read as a record, although it has words where the rows below have "
                f"numbers. If it is the header of your data, give --header_row={row.line}, or "
                f"--header_row={header.line},{row.line} if it adds units or names to the header.",
            )
            return


def _resembles_records(row: Row, header: Row, below: Sequence[Row], numeric: set[int]) -> bool:
    """Whether a row that has words in the `numeric` columns is a record, and no second header."""

    def cases(row: Row) -> set[bool]:
        words = (cell for cell in map(row.cell, row.places) if not cell.isupper())
        return {word[0].isupper() for word in words if word[0].isalpha()}

    lacks_values = all(NO_VALUE.fullmatch(row.cell(place)) for place in numeric)
    recurs = any(row.cell(place) == other.cell(place) for other in below for place in row.places)
    # The names of one header are all capitalised, or none is.
    return lacks_values or recurs or len(cases(header)) < len(cases(row)) == 2


def _explain(table: Table, options: FileOptions) -> None:
    header = table.header
    # A group takes what a comment such as "# unit: years" says.
    skipped = (x for x in table.above if x.filled and not (options.group_by and x.is_comment))
    if title := next(skipped, None):
        table.warn(
            header.line,
            f"this is read as the header. What is above it, from {title.label[:40]!r} "
            f"in {table.row_word} {title.line}, is skipped as a title or a comment. If that is "
            "wrong, give the header's row or two rows with --header_row.",
        )
    if table.subheader:
        names = [f"{x} in {table.units[x]}" if x in table.units else x for x in table.names if x]
        table.warn(
            table.subheader[-1].line,
            f"this is joined to the header, so the columns are: {', '.join(names[:30])}. If it is "
            f"a row of data, give --header_row={header.line}.",
        )


def _either(table: Table, one: Row, other: Row) -> UserError:
    return table.error(
        one.line,
        f"both this and {table.row_word} {other.line} could be the header. Give "
        f"--header_row={one.line} or --header_row={other.line}.",
    )
