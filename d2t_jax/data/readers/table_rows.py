"""Which rows of a table hold data, and which are comments, totals, notes or repeated headers."""

import collections
import itertools
import math
import re
from collections.abc import Iterator

from d2t_jax.data.readers.columns import SAMPLE
from d2t_jax.data.readers.delimited import QUOTING, from_cell, unescaped
from d2t_jax.data.readers.reading import FileOptions, Malformed
from d2t_jax.data.readers.table import Row, Table, is_amount, plain

_NO_ROW = re.compile(r"(?:```\w*|\x1a)?")  # Nothing, a fence of Markdown, or DOS's end of file.
_TOTAL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?(?:total[es]?|totaal|sum(?:me|a)?|gesamt)\s*(?:[(:].*)?", re.IGNORECASE
)
_LIKE_NOTE = re.compile(
    r"(?:grand |sub-?)?totals?\b.*|.* total|sum|average|mean|(?:notes?|sources?):.*|\* .*",
    re.IGNORECASE,
)
_KEEP_IT = "If it is a record, give --verbatim."
BARE = f"has only one cell, so it is skipped as a heading or a note. {_KEEP_IT}"
_RAGGED = "does not have the header's number of cells. Check that none has shifted."
_MOST_WARNINGS = 20


def data_rows(table: Table, options: FileOptions) -> Iterator[Row]:
    """The rows with their cells trimmed, but for empty ones, comments and repeated headers."""
    tops = (table.header, *table.subheader)
    headers = [list(map(plain, row.cells[: row.width])) for row in tops if row.filled]
    starts = {header[0] for header in headers}
    width, warn, is_delimited = len(table.names), _Warnings(table), table.is_delimited
    typed = from_cell if options.verbatim or options.keeps_placeholders else unescaped
    for row in table.rows:
        whole = "".join(row.cells)
        has_escapes = is_delimited and ("'" in whole or "\\" in whole)
        cells = list(map(str.strip, map(typed, row.cells) if has_escapes else row.cells))
        if _NO_ROW.fullmatch("".join(cells)) and not row.fault:
            continue
        if is_delimited and row.is_comment and not options.verbatim:
            warn(row, f"begins with #, so it is skipped as a comment. {_KEEP_IT}")
        elif cells and plain(cells[0]) in starts and any(_is_header(cells, x) for x in headers):
            warn(row, "repeats the header, and is skipped.", most=1)
        else:
            is_ragged = is_delimited and len(cells) != len(table.header.cells)
            if is_ragged and row.width <= width and row.filled > 1:
                warn(row, _RAGGED, most=1)
            yield Row(row.line, cells, row.fault)


def record_rows(table: Table, options: FileOptions) -> Iterator[Row]:
    """The data rows of a table that has one for each record, where people add totals and notes."""
    rows = data_rows(table, options)
    return rows if options.verbatim or table.columnar else _without_notes(table, rows)


def _is_header(cells: list[str], names: list[str]) -> bool:
    return list(map(plain, cells[: len(names)])) == names


def check_row(table: Table, names: list[str], row: Row, options: FileOptions) -> None:
    if row.fault:
        raise Malformed(row.fault)
    cells = row.cells
    if len(cells) <= len(names) and all(names):
        return
    # In delimited text, a cell too many means that the others have shifted.
    if table.is_delimited and any(cells[len(names) :]):
        raise Malformed(
            f"the row has more cells than the header has names. {QUOTING} If line "
            f"{table.header.line} is not the header, give --header_row."
        )
    for place, cell in enumerate(() if options.columns else cells):
        is_named = place < len(names) and names[place]
        if cell and not is_named and (any(names[:place]) or not cell.isdigit()):
            raise Malformed(
                f"{cell[:30]!r} stands in column {place + 1}, which has no name. Name that column "
                f"in {table.row_word} {table.header.line}, choose the others with --columns, or "
                "give the header's row or two rows with --header_row."
            )


def _is_totals(row: Row) -> bool:
    """Whether it has the word Total, and otherwise only numbers."""
    if not _TOTAL.match(row.label):
        return False
    label, *others = map(row.cell, row.places)
    is_numeric = all(is_amount(cell) or cell in (label, "-") for cell in others)
    return bool(others and is_numeric and _TOTAL.fullmatch(label))


def _is_named_total(rows: list[Row], index: int, table: Table) -> bool:
    """Whether a row that looks like totals is a record, such as that of the company Total."""
    row, above, below = rows[index], rows[:index][::-1], rows[index + 1 :]
    is_full = row.filled == sum(map(bool, table.names)) and row.label.isalpha()
    if not (is_full and below and below[0].line == row.line + 1 and below[0].filled > 1):
        return False
    for place, others in itertools.product(row.places[1:], (above, below)):
        sums = itertools.accumulate(_amount(x.cell(place)) for x in others)
        if any(math.isclose(_amount(row.cell(place)), each) for each in sums):
            return False
    return True


def _amount(cell: str) -> float:
    found = re.search(r"-?\d+(?:\.\d+)?", cell.replace(",", ""))
    return float(found[0]) if found else 0.0


def _without_notes(table: Table, rows: Iterator[Row]) -> Iterator[Row]:
    """Skips totals and footnotes, and gives other rows of one cell the fault `BARE`.

    It warns of them, and of records that resemble them.
    """
    first = list(itertools.islice(rows, SAMPLE))
    totals = [index for index, row in enumerate(first) if not row.fault and _is_totals(row)]
    named = {first[index].line for index in totals if _is_named_total(first, index, table)}
    has_two_columns, warn, before = sum(map(bool, table.names)) == 2, _Warnings(table), 0
    apart: list[Row] = []  # They follow a gap, and are footnotes unless a record comes after them.
    for row in itertools.chain(first, rows):
        is_alone = len(row.cells) - row.cells.count("") == 1
        is_alone = is_alone and not any(table.names[: row.places[0]])
        # With only two columns, one empty cell is all that sets a record apart from a note.
        is_record = has_two_columns and (table.sheet or len(row.cells) > 1)
        is_apart, before = 0 < before < row.line - 1, row.line
        before += "".join(row.cells).count("\n") if table.is_delimited else 0
        if not row.fault:
            if is_alone and (is_apart or not is_record):
                warn(row, BARE)
                row = row._replace(fault=BARE)
                if is_apart or apart:
                    apart.append(row)
                    continue
            elif _is_totals(row) and row.line not in named:
                warn(row, f"is skipped as a row of totals. {_KEEP_IT}")
                continue
            elif is_alone or _LIKE_NOTE.fullmatch(row.label):
                warn(row, "is read as a record. Remove it if it is a note or a row of totals.")
        yield from (*apart, row)
        apart.clear()


class _Warnings:
    """Gives each remark for the first few rows, and then says once that there are more."""

    def __init__(self, table: Table) -> None:
        self._table, self._counts = table, collections.Counter[str]()

    def __call__(self, row: Row, remark: str, most: int = _MOST_WARNINGS) -> None:
        self._counts[remark] += 1
        if self._counts[remark] <= most:
            more = " Later rows of this kind get no warning." * (self._counts[remark] == most)
            self._table.warn(row.line, f"{row.label[:40]!r} {remark}{more}")
