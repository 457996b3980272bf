"""The input of an update, read once, with the ledger's line for each of its rows."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from d2t_jax.data.readers import InputFile
from d2t_jax.data.readers.table import plain
from d2t_jax.data.records import Record
from d2t_jax.outputs import ledger, rows, tables
from d2t_jax.outputs.cells import tidy
from d2t_jax.outputs.output_file import OutputFile
from d2t_jax.outputs.spool import Spool


class GivenRow(NamedTuple):
    row: rows.TextRow
    line: ledger.LedgerLine
    entry: int | None
    """The number of its record among the entries. A heading or a skipped row has none."""
    is_first: bool
    """Whether its record begins with it. In a long table, a record has several rows."""


class Given:
    """For an output of JSON Lines, the input's cells are those of its records."""

    def __init__(
        self, source: InputFile, output: OutputFile, check: Callable[[Record], object], model: str
    ) -> None:
        if source.table:
            source.table = dataclasses.replace(source.table, rows=Spool(source.table.rows))
        self.entries = Spool(source.entries(check))
        if source.table and output.holds_table:
            self.table = source.table
        else:
            records = (x if isinstance(x, Record) else Record(()) for x in self.entries)
            cells_of = rows.json_cells if output.holds_records else tables.record_cells
            self.table = tables.as_table(records, cells_of)
        self.is_table = self.table is source.table
        self.names = {plain(name): name for name in rows.column_names(self.table)}
        self.rows, self.is_long = Spool[GivenRow](), False
        places = rows.places_of(self.table)
        sheet = tables.worksheet(self.table) if output.suffix == ".xlsx" else None
        records_at = self._records_by_line()
        upcoming, waiting = next(records_at), dict[int, tuple[int, Record]]()
        predicates, filled = set[str](), set[str]()
        self.first = upcoming[1]
        for row in (rows.text_row(self.table, each, places, sheet) for each in self.table.rows):
            if is_first := upcoming[2][:1] == (row.line,):
                waiting |= dict.fromkeys(upcoming[2], upcoming[:2])
                predicates.update(fact.predicate for fact in upcoming[1].facts)
                filled.update(row.cells)
                self.is_long = self.is_long or len(upcoming[2]) > 1
                upcoming = next(records_at, (0, self.first, ()))
            entry, record = waiting.pop(row.line, (None, None))
            line = ledger.line_for(row.cells, record, model)
            self.rows.append(GivenRow(row, line, entry, is_first))
        self.subject = self._subject_column()
        self.unstated = filled - self._stated(predicates, source.options.columns)
        """The columns whose values no text is about."""

    def _stated(self, predicates: set[str], chosen: Sequence[str]) -> set[str]:
        """Also a column whose cells all state nothing today, and one that holds nested values."""
        if not (header := self.first.header):
            return set(self.names)
        paths = set(map(plain, [*predicates, *(chosen or header.names)]))
        above = {path[:at] for path in paths for at, sign in enumerate(path) if sign == "."}
        below = {x for x in self.names if any(x.startswith(f"{plain(name)}.") for name in chosen)}
        stated = {self.subject, *paths, *above, *below}
        return stated if self.is_table else {*stated, tables.FACTS}

    def _records_by_line(self) -> Iterator[tuple[int, Record, tuple[int, ...]]]:
        """Each record with its number and its lines, in the order of their first lines."""
        for number, entry in enumerate(self.entries):
            if isinstance(entry, Record):
                yield number, entry, entry.rows if self.is_table else (number + 1,)

    def firsts(self) -> Iterator[GivenRow]:
        return (row for row in self.rows if row.is_first)

    def _subject_column(self) -> str:
        """Where the file names none, it is the column that holds a record's id or its subject."""
        record, cells = self.first, next(self.firsts()).row.cells
        if record.header and plain(record.header.subject) in cells:
            return plain(record.header.subject)
        name = tidy(record.id or (record.facts[0].subject if record.facts else record.source))
        return next((column for column, cell in cells.items() if cell == name), next(iter(cells)))
