"""The records of a table. Its header says whether a row is a record, a fact, an MR or a pair."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from d2t_jax.data.readers import parquet
from d2t_jax.data.readers.columns import (
    SAMPLE,
    Columns,
    check_distinct,
    is_generated,
    only_gaps,
    output_column,
    states_nothing,
    verdicts_in,
    with_unit,
)
from d2t_jax.data.readers.json_records import Objects, Parsed, grouped
from d2t_jax.data.readers.json_text import Object, as_token, parse
from d2t_jax.data.readers.naming import TEXT_NAMES, Fields, text_column
from d2t_jax.data.readers.reading import (
    FileOptions,
    Malformed,
    describe,
    within_limits,
)
from d2t_jax.data.readers.slots import (
    ACT_NAMES,
    MR_NAMES,
    TRIPLE_NAMES,
    parse_mr,
    without_placeholders,
)
from d2t_jax.data.readers.table import (
    ERROR_VALUE,
    NAMING,
    Row,
    Table,
    number_among,
    plain,
)
from d2t_jax.data.readers.table_rows import BARE, check_row, data_rows, record_rows
from d2t_jax.data.records import ROWS, BareRow, Entry, Fact, Record, as_one
from d2t_jax.errors import UserError

_INDEX = ("", "unnamed:0")  # What pandas puts above its row numbers.
_OTHER_TEXT_NAMES = ("human_reference", "response", "sentence", "utterance")
"""What corpora call their texts. They count beside an MR or a triple, if no usual name is there."""

Cells = Iterable[tuple[str, str]]
Read = Callable[[Cells, tuple[int, ...]], Record]
"""Makes the record of a row from its named cells and its line."""


def table_entries(table: Table, options: FileOptions) -> Iterator[Entry]:
    """Rows with a text and the same data are one record, in the place of the first of them."""
    if plain(f"{ROWS}.count") in map(plain, table.names):  # An output has its groups already.
        subject = options.subject_column or next(iter(options.group_by), None)
        options = dataclasses.replace(options, group_by=(), subject_column=subject)
    lists = table.columnar.nested if table.columnar else ()
    # An output keeps lists as JSON. Training reads such cells as text, as stored runs have.
    if not (options.merges_rows or options.verbatim) and has_row_records(table.names, options):
        table, lists = _with_json(table, lists, options)
    if lists or options.group_by:
        return _as_objects(table, lists, options)
    try:
        entries = (read := _reader_of(table.names, options))(table, options)
    except Malformed as problem:
        raise table.error(table.header.line, problem) from None
    return entries if read is _wide else (_without_gaps(x, table, options) for x in entries)


def _with_json(
    table: Table, known: Sequence[int], options: FileOptions
) -> tuple[Table, Sequence[int]]:
    """The same table, and the places of its columns of JSON. Only an output's may hold objects."""
    rows, openers = iter(table.rows), ("[", "{") if options.reads_outputs else ("[",)
    first = list(itertools.islice(rows, SAMPLE))
    places = {n for row in first for n, cell in enumerate(row.cells) if cell.startswith(openers)}
    found = [n for n in places if all(_is_json(x.cell(n)) for x in first if x.cell(n))]
    again = table.rows if rows is not table.rows else itertools.chain(first, rows)
    return dataclasses.replace(table, rows=again), sorted({*known, *found})


def _is_json(cell: str) -> bool:
    try:
        return isinstance(parse(cell), list | dict)
    except (ValueError, Malformed):
        return False


def _as_objects(table: Table, lists: Collection[int], options: FileOptions) -> Iterator[Entry]:
    """Rows to be grouped, or with lists or structs, are read as the same objects in JSON are."""
    source, names, units = describe(table.path), _without_index(table.names), table.units
    numeric = parquet.numeric_places(table)

    def as_object(row: Row) -> Object | Malformed:
        try:
            check_row(table, names, row, options)
            return {name: value(n, name, row.cells[n]) for n, name in named if n < len(row.cells)}
        except Malformed as problem:
            return problem

    def value(place: int, name: str, cell: str) -> Any:
        if place in lists and cell:
            with contextlib.suppress(ValueError):
                return parse(cell)
        return as_token(cell) if place in numeric else with_unit(cell, units.get(name)) or None

    try:
        check_distinct(names)
    except Malformed as problem:
        raise table.error(table.header.line, problem) from None
    named = [(place, name) for place, name in enumerate(names) if name]
    rows = record_rows(table, options)
    if options.group_by:
        rows = (row for row in rows if row.fault != BARE)
        parsed = (Parsed(f"{table.row_word} {row.line}", as_object(row)) for row in rows)
        yield from grouped(source, parsed, options, table)
        return
    first = list(itertools.islice(rows, SAMPLE))
    objects = Objects(source, options, map(as_object, first))
    for row in itertools.chain(first, rows):
        try:
            yield dataclasses.replace(objects.record(as_object(row)), rows=(row.line,))
        except Malformed as problem:
            error = table.error(row.line, problem)
            yield BareRow(str(error)) if row.fault == BARE else error


def _without_gaps(entry: Entry, table: Table, options: FileOptions) -> Entry:
    """Where a row is a fact or an MR, no column tells what a doubtful NA or - means."""
    if isinstance(entry, UserError) or not entry.facts:
        return entry
    facts = tuple(fact for fact in entry.facts if not states_nothing(fact.object, options))
    if error := next((x for fact in facts for x in fact if ERROR_VALUE.fullmatch(x)), None):
        return table.error(entry.rows[0], f"a cell holds {error}. Mend it, or add it to --missing.")
    if not facts:
        return table.error(entry.rows[0], only_gaps(entry.facts[0].object))
    return entry if len(facts) == len(entry.facts) else dataclasses.replace(entry, facts=facts)


def has_row_records(header: list[str], options: FileOptions) -> bool:
    return _reader_of(header, options) is _wide


def _reader_of(header: list[str], options: FileOptions) -> Callable[..., Iterator[Entry]]:
    names = {plain(name) for name in header if name and not is_generated(name)}
    if plain(options.subject_column or "") in names:
        return _wide
    if any(names.issuperset(parts) for parts in TRIPLE_NAMES):
        return _long
    # Beside other columns, a `source` may say where a row came from.
    return _special if _mr_column(header) or names - {"id"} == {"source", "target"} else _wide


def _mr_column(header: list[str]) -> str | None:
    """A column named like a dialogue act counts only if no other data comes before it."""
    data = [x for x in header if x and not (plain(x).endswith("id") or plain(x) in TEXT_NAMES)]
    named = [name for name in data if plain(name) in map(plain, MR_NAMES)]
    named += [name for name in data[:1] if plain(name) in map(plain, ACT_NAMES)]
    return named[0] if named else None


def _wide(table: Table, options: FileOptions) -> Iterator[Entry]:
    is_certain = options.subject_column or options.header_row or table.columnar
    if not is_certain and (number := number_among(table.names)):
        raise Malformed(
            f"this row is read as the header, but {number!r} looks like a value. Add a header, or "
            "give the number of its row with --header_row."
        )
    rows = record_rows(table, options)
    first = list(itertools.islice(rows, SAMPLE))
    usual = [row for row in first if not row.fault]
    names = _with_ids(table, usual, options)
    sample = {name: [x.cell(place) for x in usual] for place, name in enumerate(names) if name}
    delimiter = table.delimiter if table.is_delimited else None
    columns = Columns(names, options, sample=sample, units=table.units, delimiter=delimiter)
    columns.announce(describe(table.path), names)
    rows = itertools.chain(first, rows)
    entries = (_read_row(table, x, names, options, columns.record) for x in rows)
    return _merged(entries) if columns.text and options.merges_rows else entries


def _with_ids(table: Table, rows: list[Row], options: FileOptions) -> list[str]:
    """The names of the columns. A first column without one holds the subjects or row numbers."""
    names = _without_index(table.names)
    place = min((row.places[0] for row in rows), default=0)
    if not rows or place + 1 >= len(names) or any(names[: place + 1]):
        return names
    name = "row" if "id" in map(plain, names) else "id"
    cells = [row.cell(place) for row in rows]
    counts_rows = cells[0] == "0" or cells == [str(n) for n in range(1, len(cells) + 1)]
    is_index = all(map(str.isdigit, cells)) and (
        counts_rows or NAMING.fullmatch(plain(names[place + 1]))
    )
    if plain(options.subject_column or "") == name or not (is_index or options.subject_column):
        names = [*names[:place], name, *names[place + 1 :]]
        remark = f"is read as the subject {name!r}. If it is none, give another --subject_column."
    else:
        remark = f"is left out. If it holds the subjects, give --subject_column={name}."
    table.warn(table.header.line, f"the first column has no name, and {remark}")
    return names


def _special(table: Table, options: FileOptions) -> Iterator[Entry]:
    options.refuse(describe(table.path), "subject_column", "columns")
    mr = _mr_column(_without_index(table.names)) or "mr"
    found = _find(table, options, {mr.lower(): "mr", "source": "source"})

    def record(named: Cells, rows: tuple[int, ...]) -> Record:
        cells = dict(named)
        texts = tuple(filter(None, [cells.get(found.get("references", ""))]))
        if "mr" in found:
            return within_limits(Record(parse_mr(cells[found["mr"]]), texts, rows=rows))
        if (source := cells[found["source"]]) and texts:
            return Record((), texts, source=source, rows=rows)
        raise Malformed("the row lacks its source or its target. Fill it in, or remove it.")

    return _by_row(table, options, record, "references" in found)


def _long(table: Table, options: FileOptions) -> Iterator[Entry]:
    options.refuse(describe(table.path), "subject_column", "columns")
    names = set(map(plain, table.names))
    parts = next(parts for parts in TRIPLE_NAMES if names.issuperset(parts))
    ids = [x.lower() for x in table.names if plain(x).endswith("id") and plain(x)[:-2] not in parts]
    spellings = dict.fromkeys(["id"] if "id" in names else ["id", *ids], "id")
    spellings |= dict(zip(parts, Fact._fields, strict=True), category="category")
    found = _find(table, options, spellings)
    if "id" not in found and "head" not in parts:
        raise Malformed(
            "a table of subject, predicate and object needs a column id, which says what rows "
            "belong together. Add it, or give --subject_column to read each row as a record."
        )

    def part(named: Cells, rows: tuple[int, ...]) -> Record:
        cells = dict(named)
        given = {field: cells[name] for field, name in found.items()}
        if blank := [field for field in ("id", *Fact._fields) if given.get(field) == ""]:
            raise Malformed(f"the row has no {blank[0]}. Fill it in, or remove the row.")
        fact, text = Fact._make(map(given.get, Fact._fields)), given.get("references")
        labels = given.get("id", ""), given.get("category", "")
        return within_limits(Record((fact,), (text,) if text else (), *labels, rows=rows))

    if "id" not in found:  # In a table of heads and tails, as rel2text's, a triple is a record.
        return _by_row(table, options, part, "references" in found)
    place = table.names.index(found["id"])
    groups: dict[str | int, list[Entry]] = {}
    for row in data_rows(table, options):
        entry = _read_row(table, row, _without_index(table.names), options, part)
        key = "".join(row.cells[place : place + 1]).strip()
        # Where the id is in doubt, some record would silently lack this fact.
        if isinstance(entry, UserError) and (not key or row.fault or row.width > len(table.names)):
            raise entry
        groups.setdefault(key, []).append(entry)
    entries = (_joined(table, group) for group in groups.values())
    return _merged(entries) if "references" in found and not options.reads_outputs else entries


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
        return within_limits(without_placeholders(whole))
    except Malformed as problem:
        return table.error(whole.rows[0], problem)


def _find(table: Table, options: FileOptions, spellings: dict[str, str]) -> dict[str, str]:
    """The name of each field's column. `spellings` maps names in lower case to their fields."""
    output = output_column(table.names, options)
    added = [x for x in table.names if is_generated(x) and x != output] + verdicts_in(table.names)
    names = [name for name in _without_index(table.names) if name and name not in added]
    check_distinct(names)
    chosen = output or (options.text_column and text_column(names, options))
    texts = [chosen.lower()] if chosen else list(TEXT_NAMES)
    if not any(name.lower() in texts for name in names):
        texts += [name.lower() for name in names if name.lower() in _OTHER_TEXT_NAMES][:1]
    return Fields(describe(table.path), spellings | dict.fromkeys(texts, "references")).find(names)


def _without_index(names: list[str]) -> list[str]:
    return ["", *names[1:]] if plain(names[0]) in _INDEX else names


def _by_row(table: Table, options: FileOptions, read: Read, has_texts: bool) -> Iterator[Entry]:
    names = _without_index(table.names)
    entries = (_read_row(table, row, names, options, read) for row in data_rows(table, options))
    return _merged(entries) if has_texts and not options.reads_outputs else entries


def _read_row(table: Table, row: Row, names: list[str], options: FileOptions, read: Read) -> Entry:
    if row.fault == BARE:
        return BareRow(str(table.error(row.line, f"this {BARE}")))
    try:
        check_row(table, names, row, options)
        cells = itertools.zip_longest(names, row.cells, fillvalue="")
        return read(itertools.compress(cells, names), (row.line,))
    except Malformed as problem:
        return table.error(row.line, problem)


def _merged(entries: Iterator[Entry]) -> Iterator[Entry]:
    groups: dict[object, list[Any]] = {}
    for entry in entries:
        key: object = len(groups)
        if isinstance(entry, Record) and entry.references:
            key = entry.source or entry.facts
        groups.setdefault(key, []).append(entry)
    for first, *others in groups.values():
        rows = tuple(row for each in others for row in each.rows)
        yield as_one([first, *others], rows=first.rows + rows) if others else first
