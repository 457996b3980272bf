"""The records of a table. Its header says whether a row is a record, a fact, an MR or a pair."""

import collections
import dataclasses
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator

from d2t_jax.data.readers.columns import (
    SAMPLE,
    TEXT_NAMES,
    Columns,
    Fields,
    check_distinct,
    is_generated,
    only_gaps,
    output_column,
    states_nothing,
    text_column,
    verdicts_in,
)
from d2t_jax.data.readers.delimited import QUOTING, from_cell, unescaped
from d2t_jax.data.readers.json_records import Objects
from d2t_jax.data.readers.reading import FileOptions, Malformed, describe, within_limits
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
    is_amount,
    number_among,
    plain,
)
from d2t_jax.data.records import BareRow, Entry, Fact, Record
from d2t_jax.errors import UserError

_NO_ROW = re.compile(r"(?:```\w*|\x1a)?")  # Nothing, a fence of Markdown, or DOS's end of file.
_INDEX = ("", "unnamed:0")  # What pandas puts above its row numbers.
_TOTAL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?(?:total[es]?|totaal|sum(?:me|a)?|gesamt)\s*(?:[(:].*)?", re.IGNORECASE
)
_LIKE_NOTE = re.compile(
    r"(?:grand |sub-?)?totals?\b.*|.* total|sum|average|mean|(?:notes?|sources?):.*|\* .*",
    re.IGNORECASE,
)
_KEEP_IT = "If it is a record, give --verbatim."
_BARE = f"has only one cell, so it is skipped as a heading or a note. {_KEEP_IT}"
_RAGGED = "does not have the header's number of cells. Check that none has shifted."
_MOST_WARNINGS = 20
_OTHER_TEXT_NAMES = ("human_reference", "response", "sentence", "utterance")
"""What corpora call their texts. They count beside an MR or a triple, if no usual name is there."""

Cells = dict[str, str]


def table_entries(table: Table, options: FileOptions) -> Iterator[Entry]:
    """Rows with a text and the same data are one record, in the place of the first of them."""
    if table.columnar and table.columnar.nested:
        return _nested(table, options)
    try:
        entries = (read := _reader_of(table.names, options))(table, options)
    except Malformed as problem:
        raise table.error(table.header.line, problem) from None
    return entries if read is _wide else (_without_gaps(x, table, options) for x in entries)


def _nested(table: Table, options: FileOptions) -> Iterator[Entry]:
    """A row with lists or structs is read as the same object in JSON would be."""
    assert table.columnar
    nested, rows = table.columnar.nested, iter(table.rows)

    def as_object(row: Row) -> dict[str, object]:
        cells = [json.loads(x) if x and n in nested else x or None for n, x in enumerate(row.cells)]
        return dict(zip(table.names, cells, strict=True))

    first = list(itertools.islice(rows, SAMPLE))
    objects = Objects(describe(table.path), options, map(as_object, first))
    for row in itertools.chain(first, rows):
        try:
            if row.filled:
                yield dataclasses.replace(objects.record(as_object(row)), rows=(row.line,))
        except Malformed as problem:
            yield table.error(row.line, problem)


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
    rows = _data_rows(table, options)
    if not (options.verbatim or table.columnar):
        rows = _without_notes(table, rows)
    first = list(itertools.islice(rows, SAMPLE))
    usual = [row for row in first if not row.fault]
    names = _with_ids(table, usual, options)
    sample = {name: [x.cell(place) for x in usual] for place, name in enumerate(names) if name}
    delimiter = table.delimiter if table.is_delimited else None
    columns = Columns(names, options, sample=sample, units=table.units, delimiter=delimiter)
    columns.announce(describe(table.path), names)
    entries = (
        BareRow(str(table.error(row.line, f"this {_BARE}")))
        if row.fault == _BARE
        else _read_row(table, row, names, options, lambda cells: columns.record(cells.items()))
        for row in itertools.chain(first, rows)
    )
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
    """Skips totals and footnotes, and gives other rows of one cell the fault `_BARE`.

    It warns of them, and of records that resemble them.
    """
    first = list(itertools.islice(rows, SAMPLE))
    totals = [index for index, row in enumerate(first) if not row.fault and _is_totals(row)]
    named = {first[index].line for index in totals if _is_named_total(first, index, table)}
    has_two_columns, warn, before = sum(map(bool, table.names)) == 2, _Warnings(table), 0
    apart: list[Row] = []  # They follow a gap, and are footnotes unless a record comes after them.
    for row in itertools.chain(first, rows):
        is_alone = row.filled == 1 and not any(table.names[: row.places[0]])
        # With only two columns, one empty cell is all that sets a record apart from a note.
        is_record = has_two_columns and (table.sheet or len(row.cells) > 1)
        is_apart, before = 0 < before < row.line - 1, row.line
        before += "".join(row.cells).count("\n") if table.is_delimited else 0
        if not row.fault:
            if is_alone and (is_apart or not is_record):
                warn(row, _BARE)
                row = row._replace(fault=_BARE)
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


def _special(table: Table, options: FileOptions) -> Iterator[Entry]:
    options.refuse(describe(table.path), "subject_column", "columns")
    mr = _mr_column(_without_index(table.names)) or "mr"
    found = _find(table, options, {mr.lower(): "mr", "source": "source"})

    def record(cells: Cells) -> Record:
        texts = tuple(filter(None, [cells.get(found.get("references", ""))]))
        if "mr" in found:
            return within_limits(Record(parse_mr(cells[found["mr"]]), texts))
        if (source := cells[found["source"]]) and texts:
            return Record((), texts, source=source)
        raise Malformed("the row lacks its source or its target. Fill it in, or remove it.")

    entries = _by_row(table, options, record)
    return _merged(entries) if "references" in found and not options.reads_outputs else entries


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

    def part(cells: Cells) -> Record:
        given = {field: cells[name] for field, name in found.items()}
        if blank := [field for field in ("id", *Fact._fields) if given.get(field) == ""]:
            raise Malformed(f"the row has no {blank[0]}. Fill it in, or remove the row.")
        fact, text = Fact._make(map(given.get, Fact._fields)), given.get("references")
        labels = given.get("id", ""), given.get("category", "")
        return within_limits(Record((fact,), (text,) if text else (), *labels))

    if "id" not in found:  # In a table of heads and tails, as rel2text's, a triple is a record.
        entries = _by_row(table, options, part)
        return _merged(entries) if "references" in found and not options.reads_outputs else entries
    place = table.names.index(found["id"])
    groups: dict[str | int, list[Entry]] = {}
    for row in _data_rows(table, options):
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


def _by_row(table: Table, options: FileOptions, read: Callable[[Cells], Record]) -> Iterator[Entry]:
    names = _without_index(table.names)
    return (_read_row(table, row, names, options, read) for row in _data_rows(table, options))


def _read_row(
    table: Table, row: Row, names: list[str], options: FileOptions, read: Callable[[Cells], Record]
) -> Entry:
    try:
        if row.fault:
            raise Malformed(row.fault)
        _check_named(table, names, row.cells, options)
        cells = row.cells + [""] * (len(names) - len(row.cells))
        record = read({name: cell for name, cell in zip(names, cells, strict=False) if name})
    except Malformed as problem:
        return table.error(row.line, problem)
    return dataclasses.replace(record, rows=(row.line,))


def _data_rows(table: Table, options: FileOptions) -> Iterator[Row]:
    """The rows with their cells trimmed, but for empty ones, comments and repeated headers."""
    headers = [
        [x.strip() for x in row.cells[: row.width]] for row in (table.header, *table.subheader)
    ]
    width, warn, is_delimited = len(table.names), _Warnings(table), table.is_delimited
    typed = from_cell if options.verbatim or options.keeps_placeholders else unescaped
    for row in table.rows:
        cells = [(typed(cell) if is_delimited else cell).strip() for cell in row.cells]
        if _NO_ROW.fullmatch("".join(cells)) and not row.fault:
            continue
        if is_delimited and row.is_comment and not options.verbatim:
            warn(row, f"begins with #, so it is skipped as a comment. {_KEEP_IT}")
        elif any(_is_header(cells, header) for header in headers if header):
            warn(row, "repeats the header, and is skipped.", most=1)
        else:
            is_ragged = is_delimited and len(cells) != len(table.header.cells)
            if is_ragged and row.width <= width and row.filled > 1:
                warn(row, _RAGGED, most=1)
            yield Row(row.line, cells, row.fault)


def _is_header(cells: list[str], names: list[str]) -> bool:
    pairs = zip(cells, names, strict=False)
    return len(cells) >= len(names) and all(plain(cell) == plain(name) for cell, name in pairs)


def _check_named(table: Table, names: list[str], cells: list[str], options: FileOptions) -> None:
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
