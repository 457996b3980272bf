"""Brings an output up to date: pairs its rows with the input's, and merges old texts with new."""

import dataclasses
import datetime
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from d2t_jax.data.readers import FileOptions, InputFile
from d2t_jax.data.readers.columns import verdicts_in
from d2t_jax.data.readers.table import Table
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.outputs import keys, ledger, merged_files, migrate, rows, tables
from d2t_jax.outputs.history import History, Ruling, joined_review, split_review
from d2t_jax.outputs.ledger import NONE, Layout, Line, text_digest
from d2t_jax.outputs.merged_files import Merged, Revision
from d2t_jax.outputs.output_file import OutputFile, sync
from d2t_jax.outputs.rows import Earlier, Given, TextRow
from d2t_jax.outputs.spool import Spool
from d2t_jax.outputs.texts import Author
from d2t_jax.systems.base import Output

_logger = logging.getLogger(__name__)
_MOST_NAMED = 10
_NO_ROW = TextRow(0)


class _Outcome(NamedTuple):
    """The text of a record, which all its rows get."""

    text: str
    line: Line
    """What the ledger is to say of the text."""
    doubt: str = ""
    fields: Mapping[str, Any] | None = None
    """If the text is new: what JSON Lines say of it, with its review."""


def check_output(output: OutputFile) -> None:
    require(
        bool(output.final) and (output.holds_table or output.holds_records),
        "--update needs an --output that says which row each text is for, and plain lines do not. "
        "Give a file that ends in .csv, .tsv, .xlsx, .parquet or .jsonl.",
    )


def open_input(name: str | Path, options: FileOptions) -> InputFile:
    """An input that is an earlier output is read from the sheet that holds its texts."""
    path = Path(name).expanduser()
    if path.suffix.lower() == ".xlsx" and not options.sheet:
        layout = ledger.read(path.resolve()).layout or Layout()
        options = dataclasses.replace(options, sheet=rows.first_sheet(path, [layout.sheet]))
    return InputFile(path, options)


def update(
    author: Author,
    source: InputFile,
    output: OutputFile,
    key: Sequence[str] = (),
    overwrite: bool = False,
) -> dict[str, int]:
    """Returns how many texts are new, changed, kept and removed. To `overwrite` is to keep none."""
    job = _Update(author, source, output, key)
    counts = job.run(overwrite)
    said = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    output.afterwards.append(lambda: _logger.info("%s: %s.", output.final, said))
    return counts


class _Update:
    def __init__(
        self, author: Author, source: InputFile, output: OutputFile, key: Sequence[str]
    ) -> None:
        assert output.final
        self._author, self._output, self._path = author, output, output.final
        self._exists = self._path.exists() and self._path.stat().st_size > 0
        self._ledger = ledger.read(self._path)
        self._in_place = self._exists and source.path.is_file() and self._path.samefile(source.path)
        self._options = source.options
        self._given, self._earlier = self._read(source)
        self._key = key or (self._ledger.layout or Layout()).key
        self._counts = dict.fromkeys(("new", "changed", "kept", "removed"), 0)
        self._pair(keys.Survey.of(self._given))

    def _read(self, source: InputFile) -> tuple[Given, Earlier]:
        output, known, check = self._output, self._ledger.layout, self._author.system.check
        if self._in_place and source.table:
            earlier = rows.read_table(source.table, known, source.options, None)
            source.table = rows.without_texts(earlier)
            source.options = source.options.inheriting("text_column")
            return Given(source, check, output), earlier
        given = Given(source, check, output)
        if not self._exists:
            return given, Earlier(Layout(tables.names_for_texts(given.table, source.options)[0]))
        if output.holds_records:
            return given, rows.read_json_lines(self._path)
        table = rows.open_table(self._path, known, given.table, source.options)
        return given, rows.read_table(table, known, source.options, list(given.names))

    def _pair(self, survey: keys.Survey) -> None:
        given, earlier, known = self._given, self._earlier, self._ledger
        had = earlier.columns if self._exists else given.names
        # A column without a name holds row numbers, which change as rows come and go.
        columns = tuple(x for x in given.names if x in had and not x.startswith("unnamed:"))

        def earlier_rows(key: keys.Key) -> Iterable[Mapping[str, str]]:
            if self._in_place:
                return (line.cells for line in known.current() if line.data != NONE and line.cells)
            written = (row.cells for row in earlier.rows if row.text)
            return (ledger.cell_digests({x: row.get(x, "") for x in key}) for row in written)

        if self._key:
            key = keys.named(self._key, given, survey, had)
        else:
            key = keys.default(given, survey, columns, earlier_rows)
        self._pairs: Sequence[int] = range(len(given.rows))
        if not self._in_place:
            self._pairs = keys.paired(given.rows, earlier.rows, key, columns)
        self._lines = Spool(self._lines_of_input())
        unchanged = (
            (record, self._lines[index])
            for record, indices in given.records()
            for index in indices
            if survey.unstated.issuperset(self._old(index).differences(given.rows[index]))
        )
        self._ledger = known = migrate.migrated(known, unchanged)
        sides = [(line.cells for line in lines) for lines in (self._lines, known.current())]
        self._identity = keys.Identities(key, columns, *sides)
        texts = ((self._old(index).text, line) for index, line in enumerate(self._lines))
        self._history = History(known, self._identity, texts, survey.unstated, self._in_place)
        self._labels = tuple(dict.fromkeys((survey.subject, *key)))

    def _lines_of_input(self) -> Iterator[Line]:
        """Records come in the order of their first rows."""
        records, waiting = self._given.records(), dict[int, Record]()
        record, indices = next(records)
        for index, row in enumerate(self._given.rows):
            if indices[:1] == [index]:
                waiting |= dict.fromkeys(indices, record)
                record, indices = next(records, (record, []))
            yield ledger.line_for(row.cells, waiting.pop(index, None), self._author.model)

    def _old(self, index: int) -> TextRow:
        pair = self._pairs[index]
        return _NO_ROW if pair == keys.UNPAIRED else self._earlier.rows[pair]

    def run(self, overwrite: bool) -> dict[str, int]:
        output, earlier = self._output, self._earlier
        outcomes, numbers, has_generated = self._outcomes(overwrite)
        lines = ledger.Writer(self._ledger)
        merged = Spool(
            self._merged(index, outcomes[number] if number >= 0 else None, lines)
            for index, number in enumerate(numbers)
        )
        # An output that holds nobody's work is made anew, like its input in every part.
        is_generated = not self._exists or self._ledger.is_all_generated(self._path)
        is_generated = is_generated and not self._in_place
        gone = Spool(self._gone(stay=bool(earlier.sheet and not is_generated)))
        revision = Revision(self._given, earlier, merged, gone, self._in_place, is_generated)
        layout = merged_files.write(revision, output, self._options, self._author.system.reviews)
        if not output.is_unchanged:
            self._save_typed(revision)
            if earlier.sheet and not self._ledger.has_written(self._path):
                output.beforehand.append(output.back_up)
        is_known = self._ledger.seal and list(self._key) == list(
            (self._ledger.layout or layout).key
        )
        if has_generated or not (is_known and output.is_unchanged):
            replaced = (row.replaced for row in merged if row.replaced)
            lines.save_with(output, layout._replace(key=self._key), is_generated, replaced)
        if marked := _named(self._label(row.new) for row in merged if row.is_marked):
            _logger.warning("Some texts stay, but may be stale, and are marked: %s.", marked)
        return self._counts

    def _outcomes(self, overwrite: bool) -> tuple[Spool[_Outcome], Sequence[int], bool]:
        """Those of the records, the number of each row's, and whether the model was asked."""
        given, history = self._given, self._history
        numbers = [-1] * len(given.rows)

        def rulings() -> Iterator[tuple[Ruling, int]]:
            for number, (_, indices) in enumerate(given.records()):
                for index in indices:
                    numbers[index] = number
                if len(indices) > 1:
                    indices.sort(key=lambda index: -history.novelty(self._old(index).text))
                yield Ruling.WRITE if overwrite else self._ruling(indices[0]), indices[0]

        ruled = Spool(rulings())
        places = [place for place, (ruling, _) in enumerate(ruled) if ruling]
        records = (
            record
            for (record, _), (ruling, _) in zip(given.records(), ruled, strict=True)
            if ruling
        )
        size = sum(bool(ruled[number][0]) for number in numbers if number >= 0)
        fresh = iter(Spool(self._author.results(records, self._output, size, places)))
        outcomes = Spool(
            self._outcome(ruling, index, next(fresh) if ruling else None) for ruling, index in ruled
        )
        return outcomes, numbers, bool(places)

    def _ruling(self, index: int) -> Ruling:
        return self._history.ruling(self._old(index), self._given.rows[index], self._lines[index])

    def _outcome(self, ruling: Ruling, index: int, fresh: object) -> _Outcome:
        """The model also writes for a text in doubt, since the same words would end the doubt."""
        old, line = self._old(index), self._lines[index]
        found = text_digest(old.text)
        if isinstance(fresh, Output) and (
            ruling is Ruling.WRITE or text_digest(fresh.text) == found
        ):
            change = "kept" if text_digest(fresh.text) == found else "changed"
            self._counts["new" if found == NONE else change] += 1
            line = ledger.with_generated(line, fresh.text, fresh.review)
            fields = self._author.fields(fresh) if self._output.holds_records else {}
            return _Outcome(fresh.text, line, fields={**fields, "review": fresh.review})
        self._counts["kept"] += 1
        basis = self._history.basis(old.text, line)
        generated = text_digest(fresh.text) if isinstance(fresh, Output) else basis.generated
        if ruling is Ruling.OTHER_MODEL and generated == basis.generated:
            ruling = Ruling.KEEP  # The change does not touch this row.
        generated = found if self._history.is_generated(old.text) else generated
        line = line._replace(text=found, generated=generated, review=basis.review)
        return _Outcome(old.text, line._replace(doubt=ledger.digest(ruling)), ruling)

    def _merged(self, index: int, outcome: _Outcome | None, lines: ledger.Writer) -> Merged:
        old, new, line = self._old(index), self._given.rows[index], self._lines[index]
        history = self._history
        if not outcome:  # The row is no record. What a person has written there stays.
            is_typed = bool(old.text.strip()) and not history.is_generated(old.text)
            doubt = self._ruling(index) if is_typed and (line.cells or old.json) else ""
            own = line._replace(text=text_digest(old.text)) if is_typed else line
            outcome = _Outcome(old.text if is_typed else "", own, doubt)
        if line.cells:
            lines.add(outcome.line._replace(row=line.row, cells=line.cells))
        columns = [] if self._in_place else old.differences(new)
        saved: dict[str, object] = {**self._by_name(history.typed_cells(old, columns, line))}
        # 0123 and 123 differ if it is the input that has changed.
        is_respelled = not self._in_place and old.line and old.cells != new.cells
        if is_respelled and history.basis(old.text, line).row != line.row:
            columns += [
                x for x in new.cells if new.cells[x] != old.cells.get(x) and x not in columns
            ]
        typed, reasons = split_review(old.review)
        reasons = [x for x in reasons if x not in (Ruling.GONE, Ruling.LOCKED)]
        notes, replaced = old.notes, None
        is_replaced = text_digest(old.text) not in (NONE, outcome.line.text)
        if is_replaced and not history.is_generated(old.text):
            saved[self._earlier.layout.text] = old.text
            replaced = Line(text_digest(old.text), cells=line.cells)
        if outcome.fields or (is_replaced and not outcome.text):
            if history.is_typed_review(reasons, line):
                saved["review"] = old.review
            reasons = [(outcome.fields or {}).get("review", "")]
        if is_replaced:  # What `check` has said of a text goes with that text.
            notes = {**notes, **dict.fromkeys(verdicts_in(notes), "")}
        review = joined_review(typed, [*reasons, outcome.doubt])
        return Merged(
            *(old, new, columns, outcome.text, review, notes),
            *(outcome.fields, saved, replaced, bool(outcome.doubt)),
        )

    def _gone(self, stay: bool) -> Iterator[tuple[TextRow, dict[str, object]]]:
        """The rows that the input lacks, each with what a person has typed in it.

        If they `stay`, rows that a person has added to a workbook are none of our business.
        """
        if self._in_place:
            present = {self._identity(line.cells) for line in self._lines}
            before = (line for line in self._ledger.current() if line.text != NONE)
            self._counts["removed"] = sum(self._identity(x.cells) not in present for x in before)
            return
        history, taken = self._history, set(self._pairs)
        for old in (row for index, row in enumerate(self._earlier.rows) if index not in taken):
            line = ledger.line_for(old.cells, None, "")
            typed, reasons = split_review(old.review)
            saved = {**self._by_name(history.typed_cells(old, old.cells, line)), **old.notes}
            if not history.is_generated(old.text):
                saved[self._earlier.layout.text] = old.text
            if typed or history.is_typed_review(reasons, line):
                saved["review"] = old.review
            saved = {name: cell for name, cell in saved.items() if cell not in (None, "")}
            self._counts["removed"] += bool(old.text.strip()) and Ruling.GONE not in reasons
            if old.text.strip() or (old.cells and not saved) or (saved and not stay):
                yield old, saved

    def _by_name(self, cells: Mapping[str, str]) -> dict[str, object]:
        return {self._given.names.get(column, column): cell for column, cell in cells.items()}

    def _label(self, row: TextRow) -> str:
        cells = (row.cells[column][:40] for column in self._labels if column in row.cells)
        return " ".join(cells) or f"row {row.line}"

    def _save_typed(self, revision: Revision) -> None:
        """Adds to NAME.replaced.txt whatever a person has typed and the new output lacks."""
        path = self._path.with_name(f"{self._path.name}.replaced.txt")
        changed = (("changed", row.old, row.saved) for row in revision.rows if row.saved)
        removed = (("removed", *row) for row in revision.gone if row[1] and revision.removes_rows)
        titles = _lost_titles(self._earlier.table, self._given.table) if revision.is_anew else ()
        items = Spool(itertools.chain(titles, changed, removed))

        def append() -> None:
            today = f"{datetime.datetime.now():%Y-%m-%d %H:%M}"
            with self._output.open_beside(path, "ab") as file:
                for why, old, saved in items:
                    lines = [
                        f"{today}, row {old.line} of {self._path.name}, {why}: {self._label(old)}"
                    ]
                    lines += [f"{name}: {cell}" for name, cell in saved.items()]
                    file.write("\n".join([*lines, "\n"]).encode(errors="backslashreplace"))
                sync(file)
            _logger.warning(
                "Some rows have changed or gone, and held what a person may have typed: %s. That "
                "is saved in %s.",
                *(_named(self._label(old) for _, old, _ in items), path),
            )

        if len(items):
            self._output.beforehand.append(append)


def _lost_titles(old: Table | None, new: Table) -> Iterator[tuple[str, TextRow, dict[str, object]]]:
    """The lines around the header come from the input, like the header itself."""
    kept = {cell for row in (*new.above, *new.subheader) for cell in row.cells}
    for row in (*old.above, *old.subheader) if old else ():
        if lost := [cell for cell in row.cells if cell.strip() and cell not in kept]:
            yield "changed", TextRow(row.line), {"title": " | ".join(lost)}


def _named(labels: Iterable[str]) -> str:
    labels = iter(labels)
    first, more = list(itertools.islice(labels, _MOST_NAMED)), sum(1 for _ in labels)
    return ", ".join(first) + (f" and {more:,} more" if more else "")
