"""Reads an output of `generate` back, with what people have done to it since."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from d2t_jax.data.readers import FileOptions, InputFile, json_records
from d2t_jax.data.readers.columns import REVIEW_MARK, as_predicate, is_generated
from d2t_jax.data.readers.delimited import QUOTING, from_cell
from d2t_jax.data.readers.reading import COLUMN_OPTIONS, Malformed, error_at, quietly, read_lines
from d2t_jax.data.readers.table import Row, Table, plain
from d2t_jax.data.readers.table_records import table_entries
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.writers import spreadsheets
from d2t_jax.errors import UserError, require
from d2t_jax.matching import Matcher, object_names
from d2t_jax.runs import ledger
from d2t_jax.runs.ledger import Layout, Ledger

_SAMPLE = 50
_OF_A_RECORD = ("triples", "source", "references", "id", "category", "subset", "text_so_far")
_UNNAMED = re.compile(r"(?:Unnamed: \d+)?")


class OldRow(NamedTuple):
    """A text of the earlier output. In a long table, it stands in several rows."""

    place: str
    record: Record | None
    """What its cells say now, unless they cannot be read."""
    text: str
    review: str = ""
    notes: Mapping[str, Any] = {}
    """What it has in the columns that people have added."""
    row: Row | None = None
    line: str = ""
    """Its line of JSON Lines."""


@dataclasses.dataclass
class Earlier:
    path: Path
    rows: list[OldRow]
    ledger: Ledger
    layout: Layout
    notes: list[str]
    table: Table | None = None
    data: Table | None = None
    """The table without its texts, reviews and notes."""


def read_json_lines(path: Path) -> Earlier:
    rows, objects = [], json_records.Objects(str(path), FileOptions(), ())
    for number, line in enumerate(map(str.rstrip, read_lines(path)), 1):
        if not line:
            continue
        try:
            typed, fields = json_records.parse(line), json.loads(line)
        except (ValueError, Malformed) as error:
            raise error_at(path, number, f"this is not valid JSON ({error}). Mend it.") from None
        is_output = isinstance(fields, dict) and fields.keys() & {"triples", "source", "error"}
        if not (is_output and isinstance(fields.get("text") or "", str)):
            problem = "--update needs the triples and the text, as generate writes them."
            raise error_at(path, number, f"{problem} Give an --output that generate has written.")
        record = None
        with contextlib.suppress(Malformed):
            record = objects.record({key: typed[key] for key in _OF_A_RECORD if key in typed})
        ours = {*_OF_A_RECORD, *json_records.GENERATED, "error"}
        notes = {key: value for key, value in fields.items() if key not in ours}
        review = REVIEW_MARK + str(fields["review"]) if fields.get("review") else ""
        text = fields.get("text") or ""
        rows.append(OldRow(f"line {number}", record, text, review, notes, line=line))
    own = ledger.of(path)
    known = own if own.layout else ledger.of_copy(path, [x.text for x in rows if x.text])
    names = list(dict.fromkeys(name for row in rows for name in row.notes))
    return Earlier(path, rows, known, Layout(), names)


def open_table(path: Path, source: InputFile) -> Table:
    """The output that was made from `source`, or from an earlier state of it."""
    given, options = source.table, source.options
    has_title = given and not given.columnar and path.suffix.lower() != ".parquet"
    options = FileOptions(
        header_row=options.header_row if has_title else (),
        sheet=given.sheet.name if given and given.sheet else options.sheet,
        encoding=_encoding(path, options),
    )
    with quietly():
        file = InputFile(path, options)
        file.hold_rows()
    assert file.table
    return file.table


def _encoding(path: Path, options: FileOptions) -> str | None:
    """It was written as UTF-8. A spreadsheet may have saved it as it saved the input."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return None
    try:
        path.read_bytes().decode()
    except UnicodeDecodeError:
        require(bool(options.encoding), f"{path} is no longer UTF-8. Save it as CSV UTF-8.")
        return options.encoding
    return None


def find_texts(table: Table, beside: Collection[str] = ()) -> tuple[int | None, Ledger]:
    """The place of the generated texts, among the columns whose names are not `beside`."""
    known, taken = ledger.of(table.path), set(map(plain, beside))
    places = {plain(name): n for n, name in enumerate(table.names) if plain(name) not in taken}
    names = [plain(known.layout.text)] if known.layout else []
    names += [*filter(is_generated, reversed(places)), "text"]
    place = next((places[name] for name in names if name in places), None)
    if place is not None and not known.layout:
        known = ledger.of_copy(table.path, texts_in(table, place))
    return place, known


def texts_in(table: Table, place: int) -> list[str]:
    return [text for row in table.rows if (text := _cell(table, row, place)).strip()]


def read_table(
    table: Table,
    text: int,
    known: Ledger,
    options: FileOptions,
    given: Sequence[str] | None,
    from_table: bool = True,
) -> Earlier:
    """`text` is the place of its texts. `given` are the input's columns, unless it is the input."""
    review = _review_place(table, text, known, given or ())
    width = max(row.width for row in (table.header, *table.rows))
    others = [x for x in range(max(width, len(table.names))) if x not in (text, review)]
    data = [x for x in others if _is_data(table, x, text, known, options, given)]
    if given:  # The first column is the subject, wherever a person has moved it.
        data.sort(key=lambda place: plain(_name(table, place)) != plain(given[0]))
    notes = _note_columns(table, [x for x in others if x not in data], given or ())
    for row in table.rows if table.is_delimited else ():
        if row.fault or row.width > len(table.header.cells):
            problem = f"the row has more cells than the header has names. {QUOTING}"
            raise table.error(row.line, row.fault or problem)
    layout = Layout(
        table.names[text],
        None if review is None else table.names[review],
        [table.names[place] for place in data],
        from_table,
    )
    narrow = table.narrowed(data)
    records = _records(narrow, options) if from_table else spreadsheets.as_records(narrow)
    rows = list(_old_rows(table, records, known, text, review, notes))
    return Earlier(table.path, rows, known, layout, list(notes), table, narrow)


def _name(table: Table, place: int) -> str:
    name = table.names[place] if place < len(table.names) else ""
    return "" if _UNNAMED.fullmatch(name) else name


def _cell(table: Table, row: Row, place: int | None) -> str:
    cell = row.cells[place] if place is not None and place < len(row.cells) else ""
    return from_cell(cell) if table.is_delimited else cell


def _review_place(table: Table, text: int, known: Ledger, given: Sequence[str]) -> int | None:
    """A column of that name may also hold what customers say."""
    if known.layout:
        return table.names.index(x) if (x := known.layout.review or "?") in table.names else None
    name = _name(table, text + 1)
    return text + 1 if re.fullmatch(r"review(_\d+)?", name) and name not in given else None


def _is_data(
    table: Table,
    place: int,
    text: int,
    known: Ledger,
    options: FileOptions,
    given: Sequence[str] | None,
) -> bool:
    """Whether the column came from the input. If not, a person has added it for notes."""
    name = plain(_name(table, place))
    if not name:
        is_named_there = given and place < len(given) and not _UNNAMED.fullmatch(given[place])
        return place < text and not is_named_there
    if given is None:
        if place < text or name in map(plain, [options.subject_column or "", *options.columns]):
            return True
    elif name in map(plain, given):
        return True
    if known.layout:
        return name in map(plain, known.layout.data)
    return _is_stated(table, place, text)


def _is_stated(table: Table, place: int, text: int) -> bool:
    rows = [row for row in table.rows if row.cell(place) and row.cell(text)][:_SAMPLE]
    matcher, predicate = Matcher(), as_predicate(table.names[place])

    def states(row: Row) -> bool:
        fact = Fact(row.label, predicate, row.cell(place))
        return set(object_names(fact)).isdisjoint(matcher.match([fact], row.cell(text)).missing)

    return 2 * sum(map(states, rows)) > len(rows)


def _note_columns(table: Table, places: Sequence[int], given: Sequence[str]) -> dict[str, int]:
    """Notes that stand under no name get one."""
    named = {table.names[place]: place for place in places if _name(table, place)}
    taken = [*table.names, *given]
    for place in places:
        if not _name(table, place) and any(row.cell(place) for row in table.rows):
            named[spreadsheets.free_name("notes", [*taken, *named])] = place
    return dict(sorted(named.items(), key=lambda item: item[1]))


def _records(table: Table, options: FileOptions) -> list[Record]:
    """The rows that still read as records. The ledger may know the texts of the others."""
    # Our own workbooks hold no results of formulas until a spreadsheet has saved them.
    table = dataclasses.replace(table, rows=[row._replace(fault="") for row in table.rows])
    with quietly(), contextlib.suppress(UserError):
        entries = table_entries(table, options.inheriting(*COLUMN_OPTIONS)) if table.names else ()
        return [entry for entry in entries if isinstance(entry, Record)]
    return []


def _old_rows(
    table: Table,
    records: Sequence[Record],
    known: Ledger,
    text: int,
    review: int | None,
    notes: Mapping[str, int],
) -> Iterator[OldRow]:
    unread = {row.line: row for row in table.rows}
    groups: list[tuple[Record | None, list[Row]]]
    groups = [(record, [unread.pop(line) for line in record.rows]) for record in records]
    groups += [(None, [row]) for row in unread.values() if row.cell(text)]
    typed = _typed_columns(table, notes)

    def distinct(rows: Sequence[Row], place: int | None) -> list[str]:
        return list(dict.fromkeys(x for row in rows if (x := _cell(table, row, place)).strip()))

    for record, rows in groups:
        texts = distinct(rows, text)
        if len(texts) > 1 and len(texts := _edited(texts, known)) > 1:
            raise table.error(
                rows[0].line,
                "the rows of this record have different texts. Keep one, and clear the others.",
            )
        own: dict[str, Any] = {x: "; ".join(distinct(rows, place)) for x, place in notes.items()}
        for name, column in typed.items():
            own[name] = next((x for row in rows if (x := column[row.line - 1]) is not None), None)
        place, reviews = f"{table.row_word} {rows[0].line}", "; ".join(distinct(rows, review))
        yield OldRow(place, record, "".join(texts), reviews, own, rows[0])


def _edited(texts: Sequence[str], known: Ledger) -> list[str]:
    return [text for text in texts if not known.has_generated(text)] or [texts[0]]


def _typed_columns(table: Table, notes: Mapping[str, int]) -> dict[str, list[Any]]:
    """In Parquet, notes keep their types."""
    if not (columnar := table.columnar):
        return {}
    columns: dict[str, list[Any]] = {name: [] for name in notes}
    for batch in columnar.batches() if notes else ():
        for name, place in notes.items():
            columns[name] += batch.column(columnar.places[place]).to_pylist()
    return columns
