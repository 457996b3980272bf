"""Makes CSV and XLSX files in which users' text stays text, and adds texts to a user's table."""

import codecs
import csv
import gc
import io
import itertools
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from d2t_jax.data.readers.columns import GENERATED_COLUMN, TEXT_NAMES
from d2t_jax.data.readers.delimited import FORMULA
from d2t_jax.data.readers.reading import FileOptions
from d2t_jax.data.readers.table import Row, Table, plain
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError

SUFFIXES = (".csv", ".tsv", ".xlsx")
_MOST_IN_A_CELL = 32_767

Cell = str | float


def as_csv(rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(map(_as_cell, row) for row in rows)
    return file.getvalue()


def _as_cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.8g}"
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def with_columns(
    table: Table,
    names: Sequence[str],
    by_line: Mapping[int, Sequence[Cell]],
    suffix: str,
    options: FileOptions,
) -> bytes:
    """The title, the empty rows and every other cell stay as they are.

    The columns are added at the right, unless the table has all of them. Then they are filled anew.
    """
    check_fits(table, by_line, suffix)
    lines = (row.line for row in (*table.subheader, *table.rows) if row.filled)
    added = {x: by_line.get(x, [""] * len(names)) for x in lines} | {table.header.line: names}
    places = [table.names.index(x) for x in names] if set(names) <= set(table.names) else []
    if table.sheet and suffix == ".xlsx":
        return _in_own_workbook(table, added, places)
    width = _width(table) if table.sheet else len(table.names)
    rows: list[Sequence[Cell]] = [row.cells for row in table.above]
    for row in (table.header, *table.subheader, *table.rows):
        cells: list[Cell] = [*row.cells[:width], *[""] * (width - len(row.cells))]
        new = added.get(row.line, ())
        for place, cell in zip(places or itertools.count(width), new, strict=False):
            cells[place : place + 1] = [cell]
        rows.append([*cells, *row.cells[width : row.width]] if new else row.cells)
    if suffix == ".xlsx":
        return _as_workbook(rows)
    was_tsv = table.path.suffix.lower() == ".tsv"
    delimiter = "\t" if suffix == ".tsv" else "," if was_tsv else table.delimiter
    return as_csv(rows, delimiter).encode("utf-8-sig" if _wants_mark(table, options) else "utf-8")


def check_fits(table: Table, by_line: Mapping[int, Sequence[Cell]], suffix: str) -> None:
    for row in table.rows if suffix == ".xlsx" else ():
        if any(len(str(x)) > _MOST_IN_A_CELL for x in [*by_line.get(row.line, ()), *row.cells]):
            limit = f"a cell of XLSX holds at most {_MOST_IN_A_CELL:,} characters."
            raise table.error(row.line, f"{limit} Give an --output that ends in .csv.")


def as_table(records: Sequence[Record]) -> Table:
    """For records that came from no table: one row each, numbered from 1."""
    cells = list(map(_cells_of, records))
    names = list(dict.fromkeys(name for each in cells for name in each))
    rows = [Row(n, [each.get(name, "") for name in names]) for n, each in enumerate(cells, 1)]
    return Table(Path(), [], Row(0, names), rows)


def _cells_of(record: Record) -> dict[str, str]:
    labels = {"id": record.id, "reference": "\n".join(record.references)}
    return _data_cells(record) | {name: value for name, value in labels.items() if value}


def _data_cells(record: Record) -> dict[str, str]:
    if not record.facts:
        return {"source": record.source} if record.source else {}
    predicates = {plain(fact.predicate) for fact in record.facts} - {"subject", "id", "reference"}
    if len({fact.subject for fact in record.facts}) == 1 and len(predicates) == len(record.facts):
        return {"subject": record.facts[0].subject} | {x.predicate: x.object for x in record.facts}
    return {"facts": "; ".join(" | ".join(fact) for fact in record.facts)}


def names_for_texts(table: Table, options: FileOptions) -> list[str]:
    """What to call the column of new texts, and that of their reviews."""
    taken = set(map(plain, table.names))

    def free(name: str) -> str:
        numbered = (f"{name}_{number}" for number in itertools.count(2))
        return next(x for x in itertools.chain([name], numbered) if plain(x) not in taken)

    usual = [*TEXT_NAMES, options.text_column or "text", GENERATED_COLUMN]
    return [
        "text" if taken.isdisjoint(map(plain, usual)) else free(GENERATED_COLUMN),
        free("review"),
    ]


def _width(table: Table) -> int:
    return max(row.width for row in (table.header, *table.subheader, *table.rows))


def _wants_mark(table: Table, options: FileOptions) -> bool:
    """Without a byte-order mark, Excel takes UTF-8 for the encoding that the user's files have."""
    if options.encoding:
        return codecs.lookup(options.encoding).name != "utf-8"
    if not table.path.is_file():
        return False
    with table.path.open("rb") as file:
        return file.read(3) == codecs.BOM_UTF8


def _in_own_workbook(
    table: Table, added: Mapping[int, Sequence[Cell]], places: Sequence[int]
) -> bytes:
    import openpyxl
    from openpyxl.cell import MergedCell

    assert table.sheet
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(table.sheet.workbook), rich_text=True)
    sheet = book[table.sheet.name]

    def is_free(place: int) -> bool:
        """A formula may show nothing, and a merged cell takes no value."""
        cells = (sheet.cell(line, place + 1) for line in added)
        return all(x.value is None and not isinstance(x, MergedCell) for x in cells)

    free = filter(is_free, itertools.count(_width(table)))
    places = places or list(itertools.islice(free, len(added[table.header.line])))
    for line, cells in added.items():
        for place, value in zip(places, cells, strict=True):
            _fill(sheet.cell(line, place + 1), value)
    return _saved(book)


def _as_workbook(rows: Iterable[Sequence[Cell]]) -> bytes:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook()
    sheet = book.active
    for row in rows:
        sheet.append([_fill(WriteOnlyCell(sheet), value) for value in row])
    return _saved(book)


def _fill(cell: Any, value: Cell) -> Any:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value) or None if isinstance(value, str) else value
    if isinstance(cell.value, str):
        cell.data_type = "s"  # Else a text that begins with "=" would be stored as a formula.
    return cell


def _saved(book: Any) -> bytes:
    """openpyxl passes each sheet through a temporary file, so even this needs room on a disk."""
    file, hook = io.BytesIO(), sys.unraisablehook
    try:
        book.save(file)
        return file.getvalue()
    except Exception as error:  # With lxml, a full disk is no OSError.
        problem = f"The workbook cannot be saved ({error}). Check for room in {gettempdir()}."
        # Its abandoned writers fail once more as they are freed, each with a traceback.
        sys.unraisablehook = lambda _: None
    gc.collect()
    sys.unraisablehook = hook
    raise UserError(problem)
