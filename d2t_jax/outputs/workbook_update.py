"""Turns merged rows into changes of a workbook. Rows stay in place, and no formula is replaced."""

import itertools
import logging
import re
from collections.abc import Iterable
from pathlib import Path

from d2t_jax.data.readers.table import Row, plain
from d2t_jax.errors import require
from d2t_jax.outputs import rows, tables
from d2t_jax.outputs.cells import tidy
from d2t_jax.outputs.given import Given
from d2t_jax.outputs.history import Ruling, joined_review, split_review
from d2t_jax.outputs.merging import Merged
from d2t_jax.outputs.rows import Earlier, TextRow
from d2t_jax.outputs.sheet_rows import Cells, Copied, SheetChanges, Value

_logger = logging.getLogger(__name__)
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d{1,15})?")


class WorkbookUpdate:
    """`review` names the column of marks, which is added if a row needs it."""

    def __init__(self, given: Given, earlier: Earlier, review: str) -> None:
        assert earlier.table
        assert earlier.sheet
        self._given, self._earlier, self._review = given, earlier, review
        self._table, self._sheet = earlier.table, earlier.sheet
        self._sources = rows.places_of(given.table)
        self._places = {plain(name): place for place, name in enumerate(self._table.names)}
        self._places |= earlier.columns
        self._free = itertools.count(self._sheet.first_free_place(self._table.header.line))
        header = [self._table.header, *self._table.subheader]
        self._current = {row.line for row in header}
        self._changes = SheetChanges(header[0], {}, last=header[-1].line, current=self._current)
        for name in (*given.names.values(), earlier.layout.text, earlier.layout.review):
            if name:
                self._place(name)

    @property
    def has_reviews(self) -> bool:
        return self._review in self._changes.columns.values()

    def save(self, path: Path, merged: Iterable[Merged], gone: Iterable[TextRow]) -> bool:
        """Says whether anything has changed. If not, it writes nothing."""
        changes = self._changes
        if locked := sum(map(self._take, merged, self._given.table.rows)):
            _logger.warning(
                "Rows marked since a formula or a merged cell is in the way: %d.", locked
            )
        stays = False
        for old in gone:
            changes.last = max(changes.last, old.line)
            if self._sheet.can_move_rows:
                changes.removed.add(old.line)
            elif old.text.strip():
                stays = self._set_review(old, old.review, Ruling.GONE) or stays
        if stays:
            _logger.warning(
                "Rows that have gone from the input are marked and not deleted, since formulas or "
                "other parts of the workbook depend on their places. Delete them in a spreadsheet."
            )
        if has_changed := bool(changes.cells or changes.added or changes.removed):
            self._sheet.save(path, changes)
        return has_changed

    def _take(self, row: Merged, source: Row) -> bool:
        """Notes the row's changes, and says whether some cannot be made."""
        old, layout = row.old, self._earlier.layout
        tables.check_fits(self._given.table, [(source, [row.text])])
        cells = {self._places[x]: self._value(row.new, source, x) for x in row.columns}
        if row.has_new_text:
            cells[self._place(layout.text)] = row.text
        for name in (name for name, note in row.notes.items() if note != old.notes[name]):
            cells[self._earlier.notes[name]] = ""
        if not old.line:
            cells |= {self._place(self._review): row.review} if row.review else {}
            self._changes.added += [cells] if cells else []
            return False
        self._current.add(old.line)
        if row.text:
            self._changes.last = max(self._changes.last, old.line)
        # Where both files compute a cell, only its stored result is out of date.
        computed = {self._places[column] for column in old.computed & row.new.computed}
        locked = {place for place in cells if self._is_locked(old.line, place)} - computed
        self._set(old.line, {place: cell for place, cell in cells.items() if place not in locked})
        self._set_review(old, row.review, Ruling.LOCKED if locked else "")
        return bool(locked)

    def _value(self, row: TextRow, source: Row, column: str) -> Value:
        shown = rows.cell(self._given.table, source, self._sources.get(column))
        number = row.numbers.get(column)
        if number == shown and column not in self._earlier.columns:
            return float(shown)
        if not self._given.table.sheet and _PLAIN_NUMBER.fullmatch(shown):
            number = shown
        return Copied(shown, number) if number else shown

    def _set_review(self, old: TextRow, review: str, mark: str) -> bool:
        typed, reasons = split_review(review)
        review = joined_review(typed, [*reasons, mark])
        if has_changed := tidy(review) != tidy(old.review):
            require(
                not self._is_locked(old.line, place := self._place(self._review)),
                f"Row {old.line} of {self._table.path} needs a note under {self._review!r}, where "
                "it has a formula or a merged cell. Clear that cell, or rename the column.",
            )
            self._set(old.line, {place: review})
        return has_changed

    def _place(self, name: str) -> int:
        """That of one of our columns. A new one goes to the right of all others."""
        if (column := plain(name)) not in self._places:
            self._places[column] = next(self._free)
            self._set(self._table.header.line, {self._places[column]: name})
        self._changes.columns[self._places[column]] = name
        return self._places[column]

    def _set(self, line: int, cells: Cells) -> None:
        if cells:
            self._changes.cells[line] = {**self._changes.cells.get(line, {}), **cells}

    def _is_locked(self, line: int, place: int) -> bool:
        return (line, place) in self._sheet.formulas or (line, place) in self._sheet.merged
