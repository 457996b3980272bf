"""Reads tables and JSON Lines as rows of named cells, and an earlier output with its edits."""

import collections
import contextlib
import dataclasses
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from d2t_jax.data.readers import FileOptions, InputFile, json_records
from d2t_jax.data.readers.columns import REVIEW_MARK, is_generated
from d2t_jax.data.readers.delimited import QUOTING, from_cell
from d2t_jax.data.readers.json_facts import GENERATED, data_beside
from d2t_jax.data.readers.json_text import parse, to_json
from d2t_jax.data.readers.reading import Malformed, error_at, quietly, read_lines
from d2t_jax.data.readers.table import Row, Table, plain
from d2t_jax.data.records import ROWS, Record
from d2t_jax.errors import UserError, require
from d2t_jax.outputs import tables
from d2t_jax.outputs.cells import is_tidy, may_show, tidy
from d2t_jax.outputs.ledger import OutputLayout
from d2t_jax.outputs.spool import Spool

if TYPE_CHECKING:
    from d2t_jax.outputs.workbooks import Worksheet

_OF_A_RECORD = ("triples", "source", "references", "id", "category", "subset", "text_so_far")


class TextRow(NamedTuple):
    line: int
    cells: Mapping[str, str] = {}
    """Those of the input's columns that are not empty, by the columns' plain names."""
    numbers: Mapping[str, str] = {}
    """The numbers that a workbook stores for them, whatever their format shows."""
    text: str = ""
    review: str = ""
    notes: Mapping[str, Any] = {}
    """What it has in the columns that people have added."""
    json: str = ""
    computed: frozenset[str] = frozenset()
    """The columns in which it has a formula that reads no other sheet."""

    def differences(self, given: "TextRow") -> list[str]:
        """The columns in which it has other values than the input's row."""
        if self.cells == given.cells:
            return []
        return [
            column
            for column in {**given.cells, **self.cells}
            if not may_show(self.cells.get(column, ""), typed := given.cells.get(column, ""))
            if self.numbers.get(column) != given.numbers.get(column, typed)
        ]


@dataclasses.dataclass
class Earlier:
    """An output of `generate`, with what people have done to it since."""

    layout: OutputLayout
    rows: Spool[TextRow] = dataclasses.field(default_factory=Spool)
    table: Table | None = None
    columns: dict[str, int] = dataclasses.field(default_factory=dict)
    """The places of the columns that came from the input, by their plain names."""
    notes: dict[str, int] = dataclasses.field(default_factory=dict)
    sheet: "Worksheet | None" = None


def column_names(table: Table, width: int | None = None) -> list[str]:
    names = itertools.zip_longest(range(width or tables.width(table)), table.names)
    return [name or f"Unnamed: {place}" for place, name in names]


def places_of(table: Table) -> dict[str, int]:
    return {plain(name): place for place, name in enumerate(column_names(table))}


def named_cells(table: Table, row: Row, places: Mapping[str, int]) -> dict[str, str]:
    cells, whole = row.cells, "".join(row.cells)
    if "'" in whole or not is_tidy(whole):
        cells = [tidy(cell(table, row, place)) for place in range(len(cells))]
    size = len(cells)
    return {x: found for x, at in places.items() if at < size and (found := cells[at].strip())}


def json_cells(record: Record) -> dict[str, str]:
    if record.data:  # A line that is read back has no header.
        cells = tables.record_cells(dataclasses.replace(record, header=None))
        return cells | {ROWS: to_json(record.data)} if isinstance(record.data, list) else cells
    labels = {name: getattr(record, name) for name in ("category", "subset", "text_so_far")}
    cells = {name: label for name, label in labels.items() if label} | tables.record_cells(record)
    subjects = {fact.subject for fact in record.facts}
    return cells | {"subject": subjects.pop()} if len(subjects) == 1 else cells


def record_row(record: Record) -> dict[str, str]:
    """The cells of a record in JSON Lines."""
    return {plain(name): found for name, x in json_cells(record).items() if (found := tidy(x))}


def cell(table: Table, row: Row, place: int | None) -> str:
    typed = row.cells[place] if place is not None and place < len(row.cells) else ""
    return from_cell(typed) if typed.startswith("'") and table.is_delimited else typed


def text_row(
    table: Table, row: Row, places: Mapping[str, int], sheet: "Worksheet | None"
) -> TextRow:
    found = TextRow(row.line, named_cells(table, row, places))
    if not sheet:
        return found
    positions = {column: (row.line, place) for column, place in places.items()}
    return found._replace(
        numbers={x: sheet.numbers[at] for x, at in positions.items() if at in sheet.numbers},
        computed=frozenset(x for x, at in positions.items() if sheet.is_computed_here(at)),
    )


def read_json_lines(path: Path, options: FileOptions) -> Earlier:
    earlier, objects = Earlier(OutputLayout()), json_records.Objects(str(path), options, ())

    def as_row(number: int, line: str) -> TextRow:
        try:
            fields = parse(line)
        except (ValueError, Malformed) as error:
            raise error_at(path, number, f"this is not valid JSON ({error}). Mend it.") from None
        is_output = isinstance(fields, dict) and fields.keys() & {"triples", "source", "error"}
        if not (is_output and isinstance(text := fields.get("text") or "", str)):
            problem = "--update needs the triples and the text, as generate writes them."
            raise error_at(path, number, f"{problem} Give an --output that generate has written.")
        own = {key: fields[key] for key in _OF_A_RECORD if key in fields} | data_beside(fields)
        row = {"record": json.dumps(own, ensure_ascii=False)} if own else {}
        with contextlib.suppress(Malformed):
            row = record_row(objects.record(own))
        earlier.columns |= dict.fromkeys(row, 0)
        ours = {*_OF_A_RECORD, *own, *GENERATED, "error"}
        notes = {key: value for key, value in fields.items() if key not in ours}
        review = REVIEW_MARK + str(fields["review"]) if fields.get("review") else ""
        return TextRow(number, row, {}, text, review, notes, line)

    lines = enumerate(map(str.rstrip, read_lines(path)), 1)
    earlier.rows = Spool(as_row(number, line) for number, line in lines if line)
    return earlier


def open_table(path: Path, known: OutputLayout | None, given: Table, options: FileOptions) -> Table:
    """The output that was made from the table `given`, or from an earlier state of it."""
    has_title = bool(given.header.line) and path.suffix.lower() != ".parquet"
    options = FileOptions(
        text_column=known.text if known else None,
        header_row=options.header_row if has_title else (),
        encoding=encoding_of(path, options.encoding),
    )

    def opened(sheet: str | None) -> Table:
        with quietly():
            table = InputFile(path, dataclasses.replace(options, sheet=sheet)).table
        assert table
        return table

    # People may have added sheets since, and renamed ours.
    usual = [known.sheet if known else None, given.sheet.name if given.sheet else None, "Sheet"]
    sheets = sheet_names(path)
    if (sheet := next((name for name in usual if name in sheets), None)) or len(sheets) < 2:
        return opened(sheet)
    found = []
    for sheet in sheets:
        with contextlib.suppress(UserError):
            _our_places(table := opened(sheet), known, options, list(places_of(given)))
            found.append(table)
    require(
        len(found) == 1,
        f"It is not clear which sheet of {path} holds the texts. Name that sheet "
        f"{next(filter(None, usual))!r} again.",
    )
    return found[0]


def encoding_of(output: Path, named: str | None) -> str | None:
    """We write UTF-8, whatever the input has. Only a person can have saved it as `named`."""
    if output.suffix.lower() not in (".csv", ".tsv"):
        return None
    try:
        collections.deque(read_lines(output), maxlen=0)
    except UserError:
        # The reader's cure is --encoding, which would garble an input that is in UTF-8.
        require(bool(named), f"{output} is no longer in UTF-8. Save it as CSV UTF-8.")
        return named
    return None


def sheet_names(path: Path) -> list[str]:
    if path.suffix.lower() != ".xlsx":
        return []
    from d2t_jax.outputs import workbooks  # Its libraries take a moment to import.

    return workbooks.sheet_names(path)


def read_table(
    table: Table, known: OutputLayout | None, options: FileOptions, given: Sequence[str] | None
) -> Earlier:
    """`given` are the plain names of the input's columns, or None if the table is the input."""
    table = dataclasses.replace(table, rows=Spool(table.rows))
    names = column_names(table, max(tables.width(table), len(table.header.cells)))
    text, review = _our_places(table, known, options, given)
    # If the table is the input, its data stands left of the texts, or is named by a flag.
    data = given or map(plain, [*names[:text], options.subject_column or "", *options.columns])
    of_input = {*data, *map(plain, known.columns if known else ())}
    sheet = tables.worksheet(table)
    layout = OutputLayout(names[text], None if review is None else names[review])
    earlier = Earlier(layout, table=table, sheet=sheet)
    for place, name in enumerate(names):
        if place in (text, review):
            continue
        if plain(name) in of_input and plain(name) not in earlier.columns:
            earlier.columns[plain(name)] = place
        elif name in table.names or any(row.cell(place) for row in table.rows):
            taken = [*earlier.notes, *earlier.columns, *(given or ()), layout.text]
            earlier.notes[tables.free_name(name if name in table.names else "notes", taken)] = place

    def as_row(row: Row, typed: Mapping[str, Any]) -> TextRow:
        if table.is_delimited and (row.fault or row.width > len(names)):
            problem = f"the row has more cells than the header has names. {QUOTING}"
            raise table.error(row.line, row.fault or problem)
        notes = typed or {name: cell(table, row, place) for name, place in earlier.notes.items()}
        return text_row(table, row, earlier.columns, sheet)._replace(
            text=cell(table, row, text), review=cell(table, row, review), notes=notes
        )

    earlier.rows = Spool(map(as_row, table.rows, _typed_notes(table, earlier.notes)))
    return earlier


def _our_places(
    table: Table, known: OutputLayout | None, options: FileOptions, given: Sequence[str] | None
) -> tuple[int, int | None]:
    """The places of the texts and of their reviews."""
    places = {plain(name): place for place, name in reversed(list(enumerate(table.names)))}
    for name in (known.text, known.review) if known else ():
        require(
            not (name and plain(name) in places and plain(name) in (given or ())),
            f"The input has a column {name!r}, and {table.path} has one of its own. Rename either. "
            "If the input is a copy of the output, give one file as both.",
        )
    places = {name: place for name, place in places.items() if name not in (given or ())}
    wanted = [*([known.text] if known else []), *filter(is_generated, places), "text"]
    if given is None and options.insists_on("text_column"):
        wanted.append(str(options.text_column))
    text = next((places[plain(name)] for name in wanted if plain(name) in places), None)
    if text is None:
        raise UserError(
            f"{table.path} has no column of generated texts, so there is nothing to update. Name "
            "that column text or generated_text again, or choose another --output."
        )
    if known and known.review:
        return text, places.get(plain(known.review))
    # Elsewhere, a column of that name may hold what customers say.
    beside = (x for name, x in places.items() if x == text + 1 and re.fullmatch(r"review\d*", name))
    return text, next(beside, None)


def _typed_notes(table: Table, notes: Mapping[str, int]) -> Iterator[dict[str, Any]]:
    """In Parquet, notes keep their types."""
    if not (notes and (columnar := table.columnar)):
        return itertools.repeat({})
    places = [columnar.places[place] for place in notes.values()]
    batches = (batch.select(places).rename_columns(list(notes)) for batch in columnar.batches())
    return (row for batch in batches for row in batch.to_pylist())


def without_texts(earlier: Earlier) -> Table:
    """The table of an output that is also the input, with only its columns of data."""
    assert earlier.table
    places, whole = list(earlier.columns.values()), earlier.table
    named = [place for place in places if place < len(whole.names)]
    narrow = dataclasses.replace(whole, rows=()).narrowed(named)

    def narrowed(row: Row) -> Row:
        # A formula among the notes needs no result.
        positions = ((row.line, place) for place in places)
        if earlier.sheet and earlier.sheet.without_results.isdisjoint(positions):
            row = row._replace(fault="")
        return row._replace(cells=[(row.cells[at : at + 1] or [""])[0] for at in places])

    return dataclasses.replace(narrow, rows=map(narrowed, whole.rows))
