"""The one writer of rows: saves a user's table with added columns, in any format of tables."""

import codecs
import csv
import dataclasses
import gc
import io
import itertools
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import gettempdir
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from d2t_jax.data.readers import FileOptions, InputFile, nested
from d2t_jax.data.readers.columns import GENERATED_COLUMN
from d2t_jax.data.readers.json_text import Object, as_text, to_json
from d2t_jax.data.readers.naming import TEXT_NAMES
from d2t_jax.data.readers.table import Row, Table, plain
from d2t_jax.data.records import Header, Record
from d2t_jax.data.spreadsheets import as_cell
from d2t_jax.errors import UserError
from d2t_jax.outputs import parquet
from d2t_jax.outputs.cells import CONTROL
from d2t_jax.outputs.output_file import OutputFile
from d2t_jax.outputs.spool import Spool

if TYPE_CHECKING:
    from d2t_jax.outputs.workbooks import Worksheet

FACTS = "facts"
"""The column of a record whose facts do not fit one column each."""
_MOST_IN_A_CELL = 32_767

Item = TypeVar("Item")
Cell = str | float
Added = Sequence[Cell | None]
"""A row's cell in each new column, or nothing. In an update, None leaves a cell as it is."""
Addition = tuple[Record, Added]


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


class TableWriter:
    """Make it before the source's records are read. It refuses a table that cannot be saved."""

    def __init__(self, output: OutputFile, source: InputFile) -> None:
        self._output, self._source = output, source
        self._rows: Iterable[Row] = ()
        self._error: BaseException | None = None
        if source.table and output.suffix == ".xlsx":
            source.hold_rows()
            check_fits(source.table, ((row, ()) for row in source.table.rows))
        if source.table and isinstance(source.table.rows, list):
            self._rows = source.table.rows
        elif source.table:  # Only the rows between the reader and the writer are in memory.
            for_records, self._rows = itertools.tee(source.table.rows)
            source.table = dataclasses.replace(source.table, rows=for_records)

    def write(
        self,
        additions: Iterable[Addition],
        names: Callable[[Table], Sequence[str]],
        on_row: Callable[[Table, Row, Addition | None], object] = lambda *_: None,
    ) -> Table:
        """Saves the table with the new columns `names`, even if `additions` ends in an error."""
        additions = iter(additions)
        additions = self._until_error(itertools.chain([next(additions)], additions))
        rows: Iterable[tuple[Row, Addition | None]]
        if table := self._source.table:
            rows = self._beside_rows(additions)
        else:  # Any record may bring a column of its own.
            held = Spool(additions)
            table = as_table(record for record, _ in held)
            rows, self._output.saved = zip(table.rows, held, strict=True), len(held)

        def extended() -> Iterator[tuple[Row, Added]]:
            for row, addition in rows:
                on_row(table, row, addition)
                yield row, addition[1] if addition else ()

        try:
            save(self._output, table, extended(), NewColumns(names(table)), self._source.options)
        except OSError:
            self._output.saved = 0
            raise
        if self._error:
            raise self._error
        return table

    def _beside_rows(self, additions: Iterable[Addition]) -> Iterator[tuple[Row, Addition | None]]:
        """Records come in the order of their first rows, so the rows up to there are complete."""
        rows, waiting = iter(self._rows), dict[int, Addition]()
        for record, cells in additions:
            waiting |= dict.fromkeys(record.rows, (record, cells))
            while record.rows and record.rows[0] in waiting:
                row = next(rows)
                yield row, waiting.pop(row.line, None)
            self._output.saved += 1
        if not isinstance(self._error, KeyboardInterrupt):
            yield from ((row, waiting.pop(row.line, None)) for row in self._until_error(rows))

    def _until_error(self, items: Iterable[Item]) -> Iterator[Item]:
        """Holds back the error that ends a stream, until the items before it are saved."""
        try:
            yield from items
        except (Exception, KeyboardInterrupt) as error:
            self._error = self._error or error


def save(
    output: OutputFile,
    table: Table,
    rows: Iterator[tuple[Row, Added]],
    new: NewColumns,
    options: FileOptions,
) -> None:
    assert output.path
    if output.suffix == ".parquet":
        parquet.write(output.path, table, rows, new)
    elif output.suffix != ".xlsx":
        _write_delimited(output, table, rows, new, options)
    else:
        held = list(rows)
        try:
            check_fits(table, held)
            if sheet := worksheet(table):
                _fill_workbook(output.path, table, sheet, held, new)
            else:
                output.path.write_bytes(_new_workbook(_extended(table, held, new)))
        except UserError as error:  # CSV can still keep the texts.
            _write_delimited(output, table, held, new, options)
            raise UserError(f"{error} The table was saved as CSV instead.") from error


def _write_delimited(
    output: OutputFile,
    table: Table,
    rows: Iterable[tuple[Row, Added]],
    new: NewColumns,
    options: FileOptions,
) -> None:
    """Writes each row as it comes."""
    assert output.path
    was_tsv = table.path.suffix.lower() == ".tsv"
    delimiter = "\t" if output.suffix == ".tsv" else "," if was_tsv else table.delimiter
    encoding = "utf-8-sig" if _wants_mark(output, table, options) else "utf-8"
    with output.path.open("w", encoding=encoding, newline="") as file:
        writer, started = csv.writer(file, delimiter=delimiter), time.monotonic()
        for count, row in enumerate(_extended(table, rows, new)):
            writer.writerow(map(as_cell, row))
            # Rows that come by the thousand fill the buffer soon enough.
            if count < 1000 * (1 + time.monotonic() - started):
                file.flush()


def _extended(
    table: Table, rows: Iterable[tuple[Row, Added]], new: NewColumns
) -> Iterator[Sequence[Cell]]:
    """The title, the empty rows and every other cell stay as they are."""
    own = width(table)
    if new.updates and not table.sheet:  # Notes may stand in columns that have no name.
        own = max(own, len(table.header.cells))
    places = new.places(table)
    yield from (row.cells for row in table.above)
    for row, added in _with_header(table, rows, new):
        if not added:
            yield row.cells
            continue
        cells: list[Cell] = [*row.cells[:own], *[""] * (own - len(row.cells))]
        for place, cell in zip(places, added, strict=True):
            if place is None:
                cells.append("" if cell is None else cell)
            elif cell is not None:
                cells[place] = cell
        yield [*cells, *row.cells[own : row.width]] if len(row.cells) > own else cells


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


def record_cells(record: Record) -> dict[str, str]:
    labels = {"id": "" if record.data else record.id, "reference": "\n".join(record.references)}
    return _data_cells(record) | {name: value for name, value in labels.items() if value}


def _path_cells(data: Object, header: Header | None) -> dict[str, str]:
    """A nested object whole: a column for each path, the subject's first, with lists as JSON."""
    cells = {
        path: to_json(value) if isinstance(value, list | dict) else as_text(value)
        for path, value in nested.paths(data)
    }
    cells = {path: "" if cell == "{}" else cell for path, cell in cells.items()}
    return {header.subject: ""} | cells if header and header.subject in cells else cells


def _group_cells(record: Record) -> dict[str, str]:
    cells = {record.header.subject if record.header else "subject": [record.facts[0].subject]}
    for fact in record.facts:
        cells.setdefault(fact.predicate, []).append(fact.object)
    return {name: ", ".join(dict.fromkeys(values)) for name, values in cells.items()}


def _data_cells(record: Record) -> dict[str, str]:
    if isinstance(record.data, dict):
        return _path_cells(record.data, record.header)
    if record.data:
        return _group_cells(record)
    if not record.facts:
        return {"source": record.source} if record.source else {}
    predicates = {plain(fact.predicate) for fact in record.facts} - {"subject", "id", "reference"}
    if len({fact.subject for fact in record.facts}) == 1 and len(predicates) == len(record.facts):
        return {"subject": record.facts[0].subject} | {x.predicate: x.object for x in record.facts}
    return {FACTS: "; ".join(" | ".join(fact) for fact in record.facts)}


def as_table(
    records: Iterable[Record], cells_of: Callable[[Record], dict[str, str]] = record_cells
) -> Table:
    """For records that came from no table: one row each, numbered from 1."""
    held = Spool(map(cells_of, records))
    names = list({plain(name): name for cells in held for name in cells}.items())
    plainly = ({plain(name): cell for name, cell in cells.items()} for cells in held)
    rows = ([cells.get(column, "") for column, _ in names] for cells in plainly)
    header = Row(0, [name for _, name in names])
    return Table(Path(), [], header, Spool(itertools.starmap(Row, enumerate(rows, 1))))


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


def width(table: Table) -> int:
    """In a workbook, a column may have cells and no name."""
    rows = itertools.chain(table.subheader, table.rows) if table.sheet else ()
    return max(len(table.names), max((row.width for row in rows), default=0))


def _wants_mark(output: OutputFile, table: Table, options: FileOptions) -> bool:
    """Without a byte-order mark, Excel takes UTF-8 for the encoding that the user's files have."""
    if table.sheet or codecs.lookup(options.encoding or "utf-8").name != "utf-8":
        return True
    return any(_has_mark(path) for path in (table.path, output.final) if path and path.is_file())


def _has_mark(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == codecs.BOM_UTF8


def worksheet(table: Table) -> "Worksheet | None":
    if not table.sheet:
        return None
    from d2t_jax.outputs.workbooks import Worksheet  # Its libraries take a moment to import.

    try:
        return Worksheet(table.sheet)
    except (KeyError, ValueError, SyntaxError) as error:
        problem = f"The parts of {table.path} do not fit together ({error})."
        raise UserError(f"{problem} Open it in a spreadsheet program and save it.") from error


def _fill_workbook(
    path: Path, table: Table, sheet: "Worksheet", rows: Iterable[tuple[Row, Added]], new: NewColumns
) -> None:
    from d2t_jax.outputs.sheet_rows import SheetChanges

    free = itertools.count(sheet.first_free_place(table.header.line))
    places = [next(free) if place is None else place for place in new.places(table)]
    changes = SheetChanges(table.header, dict(zip(places, new.names, strict=True)))
    for row, added in _with_header(table, rows, new):
        cells = zip(places, added, strict=False)
        changes.cells[row.line] = {place: cell for place, cell in cells if cell is not None}
        changes.last = row.line if any(added) else changes.last
    sheet.save(path, changes)


def _new_workbook(rows: Iterable[Sequence[Cell]]) -> bytes:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook()
    sheet = book.active
    for row in rows:
        sheet.append([_fill(WriteOnlyCell(sheet), value) for value in row])
    return _saved(book)


def _fill(cell: Any, value: Cell) -> Any:
    cell.value = CONTROL.sub(" ", value) or None if isinstance(value, str) else value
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
