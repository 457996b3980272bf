"""Makes CSV and XLSX files in which users' text stays text, and adds texts to a user's table."""

import codecs
import csv
import gc
import io
import itertools
import re
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

from d2t_jax.data.readers.columns import GENERATED_COLUMN, TEXT_NAMES
from d2t_jax.data.readers.delimited import FORMULA, from_cell
from d2t_jax.data.readers.reading import FileOptions
from d2t_jax.data.readers.table import Row, Table, plain
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_MOST_IN_A_CELL = 32_767
_BETWEEN_FACTS = re.compile(r"; (?=[^;|]* \| )")

Cell = str | float
Added = Sequence[Cell | None]
"""A row's cell in each new column, or nothing. In an update, None leaves a cell as it is."""


class NewColumns(NamedTuple):
    names: Sequence[str]
    updates: bool = False
    """Whether the table is an earlier output, whose cells stay unless there are new ones."""
    types: Mapping[str, Any] = {}
    """The Arrow types of those that come from a Parquet file."""

    def places(self, table: Table) -> list[int | None]:
        """Where the table has each of them already. None stands for one that goes at the right."""
        fills = self.updates or set(self.names) <= set(table.names)
        return [table.names.index(x) if fills and x in table.names else None for x in self.names]


def as_csv(rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(map(_as_cell, row) for row in rows)
    return file.getvalue()


def _as_cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.8g}"
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def write_delimited(
    path: Path,
    table: Table,
    rows: Iterable[tuple[Row, Added]],
    new: NewColumns,
    suffix: str,
    options: FileOptions,
) -> None:
    """Writes each row as it comes."""
    was_tsv = table.path.suffix.lower() == ".tsv"
    delimiter = "\t" if suffix == ".tsv" else "," if was_tsv else table.delimiter
    encoding = "utf-8-sig" if _wants_mark(table, options) else "utf-8"
    with path.open("w", encoding=encoding, newline="") as file:
        writer, started = csv.writer(file, delimiter=delimiter), time.monotonic()
        for count, row in enumerate(_extended(table, rows, new)):
            writer.writerow(map(_as_cell, row))
            # Rows that come by the thousand fill the buffer soon enough.
            if count < 1000 * (1 + time.monotonic() - started):
                file.flush()


def as_workbook(table: Table, rows: Sequence[tuple[Row, Added]], new: NewColumns) -> bytes:
    check_fits(table, rows)
    if table.sheet:
        return _in_own_workbook(table, rows, new)
    return _new_workbook(_extended(table, rows, new))


def _extended(
    table: Table, rows: Iterable[tuple[Row, Added]], new: NewColumns
) -> Iterator[Sequence[Cell]]:
    """The title, the empty rows and every other cell stay as they are."""
    width = _width(table) if table.sheet else len(table.names)
    if new.updates and not table.sheet:  # Notes may stand in columns that have no name.
        width = max(width, len(table.header.cells))
    places = new.places(table)
    yield from (row.cells for row in table.above)
    for row, added in _with_header(table, rows, new):
        if not added:
            yield row.cells
            continue
        cells: list[Cell] = [*row.cells[:width], *[""] * (width - len(row.cells))]
        for place, cell in zip(places, added, strict=True):
            if place is None:
                cells.append("" if cell is None else cell)
            elif cell is not None:
                cells[place] = cell
        yield [*cells, *row.cells[width : row.width]] if len(row.cells) > width else cells


def _with_header(
    table: Table, rows: Iterable[tuple[Row, Added]], new: NewColumns
) -> Iterator[tuple[Row, Added]]:
    """Also gives empty cells to each filled row that has none, such as a note."""
    columns = zip(new.names, new.places(table), strict=True)
    yield table.header, [name if place is None else None for name, place in columns]
    blank: Added = [None if new.updates else ""] * len(new.names)
    for row, added in itertools.chain(((row, ()) for row in table.subheader), rows):
        yield row, added or (blank if row.filled else ())


def check_fits(table: Table, rows: Iterable[tuple[Row, Added]]) -> None:
    for row, added in rows:
        if any(len(str(cell)) > _MOST_IN_A_CELL for cell in [*added, *row.cells]):
            limit = f"a cell of XLSX holds at most {_MOST_IN_A_CELL:,} characters."
            raise table.error(row.line, f"{limit} Give an --output that ends in .csv.")


def as_table(records: Sequence[Record]) -> Table:
    """For records that came from no table: one row each, numbered from 1."""
    cells = list(map(_cells_of, records))
    names = list(dict.fromkeys(name for each in cells for name in each))
    rows = [Row(n, [each.get(name, "") for name in names]) for n, each in enumerate(cells, 1)]
    return Table(Path(), [], Row(0, names), rows)


def as_records(table: Table) -> list[Record]:
    """The reverse of `as_table`, for the rows that still have its form."""
    records = []
    for row in table.rows:
        typed = map(from_cell, row.cells) if table.is_delimited else row.cells
        cells = {name: x for name, x in zip(table.names, typed, strict=False) if x.strip()}
        labels = [cells.pop(name, "") for name in ("id", "reference")]
        if subject := cells.pop("subject", ""):
            parts = [[subject, *cell] for cell in cells.items()]
        else:
            parts = [x.split(" | ", 2) for x in _BETWEEN_FACTS.split(cells.get("facts", "")) if x]
        source = "" if parts else cells.get("source", "")
        if (parts or source) and all(len(part) == 3 for part in parts):
            facts, texts = tuple(map(Fact._make, parts)), tuple(labels[1].splitlines())
            records.append(Record(facts, texts, labels[0], source=source, rows=(row.line,)))
    return records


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
    usual = [*TEXT_NAMES, options.text_column or "text", GENERATED_COLUMN]
    has_texts = not set(map(plain, table.names)).isdisjoint(map(plain, usual))
    text = free_name(GENERATED_COLUMN, table.names) if has_texts else "text"
    return [text, free_name("review", table.names)]


def free_name(name: str, names: Iterable[str]) -> str:
    taken = set(map(plain, names))
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(x for x in itertools.chain([name], numbered) if plain(x) not in taken)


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


def _in_own_workbook(table: Table, rows: Iterable[tuple[Row, Added]], new: NewColumns) -> bytes:
    import openpyxl
    from openpyxl.cell import MergedCell

    assert table.sheet
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(table.sheet.workbook), rich_text=True)
    sheet = book[table.sheet.name]
    added = {row.line: cells for row, cells in _with_header(table, rows, new) if cells}

    def is_free(place: int) -> bool:
        """A formula may show nothing, and a merged cell takes no value."""
        cells = (sheet.cell(line, place + 1) for line in added)
        return all(x.value is None and not isinstance(x, MergedCell) for x in cells)

    free = filter(is_free, itertools.count(_width(table)))
    places = [next(free) if place is None else place for place in new.places(table)]
    for line, cells in added.items():
        for place, value in zip(places, cells, strict=True):
            if value is not None:
                _fill(sheet.cell(line, place + 1), value)
    return _saved(book)


def _new_workbook(rows: Iterable[Sequence[Cell]]) -> bytes:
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
