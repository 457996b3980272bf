"""Saves the result of an update: a workbook in place, and any other file in the input's order."""

import dataclasses
import itertools
import json
import logging
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from d2t_jax.data.readers import FileOptions, record_to_json
from d2t_jax.data.readers.cells import cell_text
from d2t_jax.data.readers.columns import verdicts_in
from d2t_jax.data.readers.json_records import GENERATED
from d2t_jax.data.readers.table import Row, plain
from d2t_jax.data.records import Entry
from d2t_jax.errors import UserError, require
from d2t_jax.outputs import tables
from d2t_jax.outputs.cells import tidy
from d2t_jax.outputs.history import Ruling, joined_review, split_review
from d2t_jax.outputs.ledger import Layout, Line
from d2t_jax.outputs.output_file import OutputFile
from d2t_jax.outputs.rows import Earlier, Given, TextRow
from d2t_jax.outputs.spool import Spool
from d2t_jax.outputs.texts import skipped_line

if TYPE_CHECKING:
    from d2t_jax.outputs.workbooks import Value

_logger = logging.getLogger(__name__)
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d{1,15})?")


class Merged(NamedTuple):
    """A row of the input, with what the output is to say beside it."""

    old: TextRow
    """The same row of the earlier output. A new row's has the line 0."""
    new: TextRow
    columns: list[str]
    """Those whose cells in the output differ from the input's."""
    text: str
    review: str
    notes: Mapping[str, Any]
    fields: Mapping[str, Any] | None
    """If the text is new: what JSON Lines say of it."""
    saved: Mapping[str, object]
    """What a person has typed in the row, and it no longer has."""
    replaced: Line | None
    """The ledger's line of an edit that the text replaces."""
    is_marked: bool

    @property
    def changes(self) -> dict[str, bool]:
        return {
            "text": tidy(self.text) != tidy(self.old.text),
            "review": tidy(self.review) != tidy(self.old.review),
            "data": bool(self.columns),
        }


@dataclasses.dataclass
class Revision:
    given: Given
    earlier: Earlier
    rows: Spool[Merged]
    gone: Spool[tuple[TextRow, dict[str, object]]]
    in_place: bool
    """Whether the earlier output is the input."""
    is_generated: bool
    """Whether the earlier output holds nobody's work."""

    @property
    def is_anew(self) -> bool:
        """Whether the output is made from the input, and not from the earlier output."""
        return self.is_generated or not (self.in_place or self.earlier.sheet)

    @property
    def removes_rows(self) -> bool:
        return self.is_anew or bool(self.earlier.sheet and self.earlier.sheet.can_move_rows)

    def has_changes(self) -> bool:
        """A person's sorting is no reason to write. The input's is, if nobody has sorted."""
        if len(self.gone) or any(any(row.changes.values()) for row in self.rows):
            return True
        if self.earlier.table and self.earlier.columns.keys() != self.given.names.keys():
            return not self.in_place
        lines = (row.old.line for row in self.rows if row.old.line)
        return self.is_generated and any(a > b for a, b in itertools.pairwise(lines))


def write(revision: Revision, output: OutputFile, options: FileOptions, reviews: bool) -> Layout:
    """Sets `output.is_unchanged` if there is nothing to write."""
    given, earlier = revision.given, revision.earlier
    table = earlier.table if earlier.table and not revision.is_anew else given.table
    sheet = table.sheet.name if table.sheet else None
    layout = earlier.layout._replace(columns=list(given.names), sheet=sheet)
    review = layout.review or tables.free_name("review", [*given.names, *earlier.notes])
    if not revision.has_changes():
        output.is_unchanged = True
        return layout
    if output.holds_records:
        entries = zip(revision.rows, given.entries, strict=True)
        output.write_lines(_as_json(*each, revision.in_place, reviews) for each in entries)
        return Layout()
    if earlier.sheet and not revision.is_anew:
        return _WorkbookUpdate(revision, layout, review).save(output)
    if reviews or any(row.review for row in revision.rows):
        layout = layout._replace(review=review)
    notes = verdicts_in(earlier.notes) if revision.in_place else list(earlier.notes)
    schema = earlier.table.columnar.schema if earlier.table and earlier.table.columnar else None
    types = {name: schema.field(name).type for name in notes} if schema else {}

    def extended() -> Iterator[tuple[Row, tables.Added]]:
        for row, merged in zip(table.rows, revision.rows, strict=True):
            added = [merged.text, *([merged.review] if layout.review else [])]
            added += [merged.notes.get(name, "") for name in notes]
            yield row, added if row.filled else ()

    names = [layout.text, *filter(None, [layout.review]), *notes]
    new = tables.NewColumns(names, revision.in_place, types)
    tables.save(output, table, extended(), new, options)
    return layout


def _as_json(row: Merged, entry: Entry, in_place: bool, reviews: bool) -> str:
    is_skipped = isinstance(entry, UserError)
    if row.old.json and not any(row.changes.values()):
        return row.old.json
    if isinstance(entry, UserError) and not in_place:
        return skipped_line(entry)
    before = json.loads(row.old.json or "{}")
    fields = before if isinstance(entry, UserError) else record_to_json(entry)
    kept = {} if is_skipped else {key: before[key] for key in before if key in GENERATED}
    fields = {**fields, **(row.fields or kept), "text": row.text}
    fields["review"] = "; ".join(split_review(row.review)[1])
    if not (reviews or fields["review"]):
        del fields["review"]
    stale = verdicts_in(row.notes) if row.changes["text"] else ()
    fields |= {key: note for key, note in row.notes.items() if key not in stale}
    return json.dumps(fields, ensure_ascii=False, default=cell_text)


class _WorkbookUpdate:
    """Gathers the cells to change. Rows stay where they are, and no formula is replaced."""

    def __init__(self, revision: Revision, layout: Layout, review: str) -> None:
        from d2t_jax.outputs.workbooks import Changes

        earlier = revision.earlier
        assert earlier.table
        assert earlier.sheet
        self._revision, self._given, self._layout, self._review = (
            revision,
            revision.given,
            layout,
            review,
        )
        self._table, self._sheet = earlier.table, earlier.sheet
        self._free = itertools.count(self._sheet.first_free_place(self._table.header.line))
        self._places = {plain(name): place for place, name in enumerate(self._table.names)}
        self._places |= earlier.columns
        self._ours: dict[int, str] = {}
        self._changes = Changes(self._table.header, self._ours)
        formulas = self._given.sheet.formulas if self._given.sheet else {}
        self._far = {place for (_, place), formula in formulas.items() if "!" in formula}
        """The input's columns that are computed from other sheets, which the output may lack."""

    def save(self, output: OutputFile) -> Layout:
        revision, changes, layout = self._revision, self._changes, self._layout
        for name in (*self._given.names.values(), layout.text, *filter(None, [layout.review])):
            self._place(name)
        locked = sum(map(self._take, revision.rows))
        for old, _ in revision.gone:
            if self._sheet.can_move_rows:
                changes.removed.add(old.line)
            elif old.text.strip():
                self._set_review(old, old.review, Ruling.GONE)
        olds = itertools.chain(
            (row.old for row in revision.rows if row.text), (x for x, _ in revision.gone)
        )
        start = [self._table.header, *self._table.subheader][-1].line
        changes.last = max((old.line for old in olds if old.text or old.line), default=0) or start
        if locked:
            _logger.warning(
                "In %d rows, a formula or a merged cell is in the way. They are marked.", locked
            )
        if len(revision.gone) and not self._sheet.can_move_rows:
            _logger.warning(
                "Rows that have gone from the input are marked and not deleted, since formulas or "
                "other parts of the workbook depend on their places. Delete them in a spreadsheet."
            )
        output.is_unchanged = not (changes.cells or changes.added or changes.removed)
        if output.path and not output.is_unchanged:
            tables.check_fits(self._table, ((Row(x.new.line, []), [x.text]) for x in revision.rows))
            self._sheet.save(output.path, changes)
        return layout._replace(review=self._review if self._review in self._ours.values() else None)

    def _place(self, name: str) -> int:
        if (column := plain(name)) not in self._places:
            self._places[column] = next(self._free)
            self._set(self._table.header.line, {self._places[column]: name})
        self._ours[self._places[column]] = name
        return self._places[column]

    def _set(self, line: int, cells: Mapping[int, "Value"]) -> None:
        if cells:
            self._changes.cells[line] = {**self._changes.cells.get(line, {}), **cells}

    def _take(self, row: Merged) -> bool:
        """Notes the row's changes, and says whether some cannot be made."""
        data = {self._places[column]: self._value(row.new, column) for column in row.columns}
        if row.changes["text"]:
            data[self._place(self._layout.text)] = row.text
        cleared = [name for name, note in row.notes.items() if note != row.old.notes[name]]
        data |= {self._revision.earlier.notes[name]: "" for name in cleared}
        if not (line := row.old.line):
            data |= {self._place(self._review): row.review} if row.review else {}
            self._changes.added += [data] if row.new.cells else []
            return False
        computed = {
            self._places[column] for column in row.columns if self._is_computed(row, column)
        }
        locked = {place for place in data if self._is_locked(line, place) and place not in computed}
        self._set(line, {place: value for place, value in data.items() if place not in locked})
        self._set_review(row.old, row.review, Ruling.LOCKED if locked else "")
        return bool(locked)

    def _set_review(self, old: TextRow, review: str, mark: str) -> None:
        typed, reasons = split_review(review)
        if tidy(review := joined_review(typed, [*reasons, mark])) != tidy(old.review):
            require(
                not self._is_locked(old.line, place := self._place(self._review)),
                f"Row {old.line} of {self._table.path} needs a note under {self._review!r}, where "
                "it has a formula or a merged cell. Clear that cell, or rename the column.",
            )
            self._set(old.line, {place: review})

    def _is_locked(self, line: int, place: int) -> bool:
        return (line, place) in self._sheet.formulas or (line, place) in self._sheet.merged

    def _is_computed(self, row: Merged, column: str) -> bool:
        """Whether both files have a formula there. Then only its stored result is out of date."""
        place, sheet = self._given.places.get(column), self._given.sheet
        is_formula = (row.old.line, self._places[column]) in self._sheet.formulas
        return bool(
            is_formula
            and sheet
            and (row.new.line, place) in sheet.formulas
            and place not in self._far
        )

    def _value(self, row: TextRow, column: str) -> "Value":
        from d2t_jax.outputs.workbooks import Copied

        shown, number = row.cells.get(column, ""), row.numbers.get(column)
        if number == shown and column not in self._revision.earlier.columns:
            return float(shown)
        if not self._given.sheet and _PLAIN_NUMBER.fullmatch(shown):
            number = shown
        return Copied(shown, number) if number else shown
