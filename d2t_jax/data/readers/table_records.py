"""The records of a table. Its header says whether a row is a record, a fact, an MR or a pair."""

import dataclasses
import logging
import re
from collections.abc import Callable, Iterator

from d2t_jax.data.readers.columns import Columns, check_distinct, is_generated, text_column
from d2t_jax.data.readers.delimited import QUOTING, from_cell
from d2t_jax.data.readers.fields import TEXT_NAMES, Fields
from d2t_jax.data.readers.lines import Malformed, describe, within_limits
from d2t_jax.data.readers.options import FileOptions
from d2t_jax.data.readers.slots import parse_mr
from d2t_jax.data.readers.table import Row, Table, plain
from d2t_jax.data.records import Entry, Fact, Record
from d2t_jax.errors import UserError

_logger = logging.getLogger(__name__)

_NUMBER = re.compile(r"(?!(?:1\d|20)\d\d$)[-+$€£]?\d[\d.,/-]*")  # A year can name a column.
_NO_ROW = re.compile(r"(?:```\w*|\x1a)?")  # Nothing, a fence of Markdown, or DOS's end of file.
_INDEX = ("", "unnamed:0")  # What pandas puts above its row numbers.

Cells = dict[str, str]


def table_entries(table: Table, options: FileOptions) -> Iterator[Entry]:
    """Rows with a text and the same data are one record, in the place of the first of them."""
    try:
        return _reader_of(table.names, options)(table, options)
    except Malformed as problem:
        raise table.error(table.header.line, problem) from None


def has_row_records(header: list[str], options: FileOptions) -> bool:
    return _reader_of(header, options) is _wide


def _reader_of(header: list[str], options: FileOptions) -> Callable[..., Iterator[Entry]]:
    names = {plain(name) for name in header if name and not is_generated(name)}
    if plain(options.subject_column or "") in names:
        return _wide
    if names >= set(Fact._fields):
        return _long
    # Beside other columns, a `source` may say where a row came from.
    return _special if "mr" in names or names - {"id"} == {"source", "target"} else _wide


def _wide(table: Table, options: FileOptions) -> Iterator[Entry]:
    names = _without_index(table.names)
    if not options.subject_column and (numbers := list(filter(_NUMBER.fullmatch, names))):
        raise Malformed(
            f"this row is read as the header, but {numbers[0]!r} looks like a value. Add a header, "
            "or give --subject_column if this is it."
        )
    columns = Columns(names, options)
    columns.announce(describe(table.path), names)
    entries = _by_row(table, options, lambda cells: columns.record(cells.items()))
    return _merged(entries) if columns.text else entries


def _special(table: Table, options: FileOptions) -> Iterator[Entry]:
    options.refuse(describe(table.path), "subject_column", "columns")
    found = _find(table, options, "mr", "source")

    def record(cells: Cells) -> Record:
        texts = tuple(filter(None, [cells.get(found.get("references", ""))]))
        if "mr" in found:
            return within_limits(Record(parse_mr(cells[found["mr"]]), texts))
        if (source := cells[found["source"]]) and texts:
            return Record((), texts, source=source)
        raise Malformed("the row lacks its source or its target. Fill it in, or remove it.")

    entries = _by_row(table, options, record)
    return _merged(entries) if "references" in found else entries


def _long(table: Table, options: FileOptions) -> Iterator[Entry]:
    options.refuse(describe(table.path), "subject_column", "columns")
    found = _find(table, options, *Fact._fields, "id", "category")
    if "id" not in found:
        raise Malformed(
            "a table of subject, predicate and object needs a column id, which says what rows "
            "belong together. Add it, or give --subject_column to read each row as a record."
        )

    def part(cells: Cells) -> Record:
        given = {field: cells[name] for field, name in found.items()}
        if blank := [field for field in ("id", *Fact._fields) if not given[field]]:
            raise Malformed(f"the row has no {blank[0]}. Fill it in, or remove the row.")
        fact, text = Fact._make(map(given.get, Fact._fields)), given.get("references")
        return Record((fact,), (text,) if text else (), given["id"], given.get("category", ""))

    place = table.names.index(found["id"])
    groups: dict[str | int, list[Entry]] = {}
    for row, entry in _read_rows(table, options, part):
        key = "".join(row.cells[place : place + 1]).strip()
        # Where the id is in doubt, some record would silently lack this fact.
        if isinstance(entry, UserError) and (
            not key or row.fault or row.width > table.header.width
        ):
            raise entry
        groups.setdefault(key, []).append(entry)
    entries = (_joined(table, group) for group in groups.values())
    return _merged(entries) if "references" in found else entries


def _joined(table: Table, group: list[Entry]) -> Entry:
    """One bad row spoils its whole record."""
    parts = [entry for entry in group if isinstance(entry, Record)]
    if len(parts) < len(group):
        return next(entry for entry in group if isinstance(entry, UserError))
    whole = dataclasses.replace(
        parts[0],
        facts=tuple(dict.fromkeys(part.facts[0] for part in parts)),
        references=tuple(dict.fromkeys(text for part in parts for text in part.references)),
        rows=tuple(part.rows[0] for part in parts),
    )
    try:
        return within_limits(whole)
    except Malformed as problem:
        return table.error(whole.rows[0], problem)


def _find(table: Table, options: FileOptions, *fields: str) -> dict[str, str]:
    """The name of each field's column."""
    names = [name for name in _without_index(table.names) if name and not is_generated(name)]
    check_distinct(names)
    chosen = options.text_column and text_column(names, options)
    texts = [chosen.lower()] if chosen else TEXT_NAMES
    spellings = {field: field for field in fields} | dict.fromkeys(texts, "references")
    if "id" in fields and "id" not in map(plain, names):
        spellings |= {name.lower(): "id" for name in names if plain(name).endswith("id")}
    return Fields(describe(table.path), spellings).find(names)


def _without_index(names: list[str]) -> list[str]:
    return ["", *names[1:]] if plain(names[0]) in _INDEX else names


def _by_row(table: Table, options: FileOptions, read: Callable[[Cells], Record]) -> Iterator[Entry]:
    return (entry for _, entry in _read_rows(table, options, read))


def _read_rows(
    table: Table, options: FileOptions, read: Callable[[Cells], Record]
) -> Iterator[tuple[Row, Entry]]:
    names, doubts = _without_index(table.names), set()
    for row in table.rows:
        cells = [(cell if table.sheet else from_cell(cell)).strip() for cell in row.cells]
        # Files that were joined repeat their header.
        if (_NO_ROW.fullmatch("".join(cells)) and not row.fault) or _is_header(cells, names):
            continue
        if (doubt := _doubt(table, row, cells)) and doubt not in doubts:
            doubts.add(doubt)
            _logger.warning("%s", table.error(row.line, doubt))
        try:
            if row.fault:
                raise Malformed(row.fault)
            _check_named(names, cells, options, bool(table.sheet))
            cells += [""] * (len(names) - len(cells))
            record = read({name: cell for name, cell in zip(names, cells, strict=False) if name})
            yield row, dataclasses.replace(record, rows=(row.line,))
        except Malformed as problem:
            yield row, table.error(row.line, problem)


def _doubt(table: Table, row: Row, cells: list[str]) -> str | None:
    """What may be wrong with a row that can be read."""
    if cells and re.fullmatch(r"(?:grand |sub)?totals?:?|sum", cells[0], re.IGNORECASE):
        return "this looks like a row of totals, and is read as a record. Remove it if it is one."
    expected = len(table.header.cells)
    if not table.sheet and len(cells) != expected and row.width <= table.header.width:
        return "the row does not have the header's number of cells. Check that none has shifted."
    return None


def _is_header(cells: list[str], names: list[str]) -> bool:
    pairs = zip(cells, names, strict=False)
    return len(cells) >= len(names) and all(plain(cell) == plain(name) for cell, name in pairs)


def _check_named(names: list[str], cells: list[str], options: FileOptions, in_sheet: bool) -> None:
    if in_sheet and options.columns:
        return
    # In delimited text, a cell too many means that the others have shifted.
    if not in_sheet and any(cells[len(names) :]):
        raise Malformed(f"the row has more cells than the header has names. {QUOTING}")
    for place, cell in enumerate(cells):
        is_named = place < len(names) and names[place]
        if cell and not (is_named or options.columns or (place == 0 and cell.isdigit())):
            raise Malformed(
                f"{cell[:30]!r} stands in column {place + 1}, which has no name. Name that column "
                "in the header, or choose the others with --columns."
            )


def _merged(entries: Iterator[Entry]) -> Iterator[Entry]:
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        key: object = len(groups)
        if isinstance(entry, Record) and entry.references:
            key = entry.source or entry.facts
        groups.setdefault(key, []).append(entry)
    for first, *others in groups.values():
        if others and isinstance(first, Record):
            records = [first, *(each for each in others if isinstance(each, Record))]
            first = dataclasses.replace(
                first,
                references=tuple(text for each in records for text in each.references),
                rows=tuple(row for each in records for row in each.rows),
            )
        yield first
