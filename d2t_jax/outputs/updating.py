"""Brings an output up to date. docs/catalogues.md states the rules, and history.py applies them.

The input's rows are paired with the output's by a key. Each earlier text gets a ruling, the model
writes those that are not simply kept, and the merged rows are saved.
"""

import array
import dataclasses
import datetime
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from d2t_jax.data.readers import FileOptions, InputFile, record_to_json
from d2t_jax.data.readers.columns import verdicts_in
from d2t_jax.data.readers.json_facts import GENERATED
from d2t_jax.data.readers.json_text import parse, to_json
from d2t_jax.data.readers.reading import quietly
from d2t_jax.data.readers.table import Row, Table
from d2t_jax.data.records import Entry, Record
from d2t_jax.errors import UserError, require
from d2t_jax.outputs import keys, ledger, merging, migrate, rows, tables
from d2t_jax.outputs.given import Given
from d2t_jax.outputs.history import History, Ruling, split_review
from d2t_jax.outputs.ledger import NONE, LedgerLine, OutputLayout, text_digest
from d2t_jax.outputs.merging import Fields, Merged, Typed
from d2t_jax.outputs.output_file import OutputFile, sync
from d2t_jax.outputs.rows import Earlier, TextRow
from d2t_jax.outputs.spool import Index, Spool
from d2t_jax.outputs.texts import Author, skipped_line
from d2t_jax.systems.base import Output

_logger = logging.getLogger(__name__)
_MOST_NAMED = 10


def check_output(output: OutputFile) -> None:
    require(
        bool(output.final) and (output.holds_table or output.holds_records),
        "--update needs an --output that says which row each text is for, and plain lines do not. "
        "Give a file that ends in .csv, .tsv, .xlsx, .parquet or .jsonl.",
    )


def check_key(author: Author, source: InputFile, output: OutputFile, key: Sequence[str]) -> None:
    """Refuses, before any text is written, a key that the next update would refuse."""
    source.options = dataclasses.replace(source.options, key=tuple(key))
    if not (source.table or source.path.is_file()):
        source.hold_rows()
    with quietly():
        given = Given(source, output, author.system.check, author.model)
    keys.named(key, given, tuple(given.names))


def open_input(name: str | Path, options: FileOptions) -> InputFile:
    """An input that is an earlier output is read in the sheet and encoding that we wrote."""
    path = Path(name).expanduser()
    if path.is_file() and (layout := ledger.read(path.resolve()).layout):
        if not options.sheet and layout.sheet in rows.sheet_names(path):
            options = dataclasses.replace(options, sheet=layout.sheet)
        if options.encoding:
            encoding = rows.encoding_of(path, options.encoding)
            options = dataclasses.replace(options, encoding=encoding)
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
    job.merge(overwrite)
    job.save()
    said = ", ".join(f"{count:,} {name}" for name, count in job.counts.items())
    output.afterwards.append(lambda: _logger.info("%s: %s.", output.final, said))
    return job.counts


class _Update:
    def __init__(
        self, author: Author, source: InputFile, output: OutputFile, key: Sequence[str]
    ) -> None:
        assert output.final
        self._author, self._output, self._options = author, output, source.options
        self._path = path = output.final
        self._ledger = ledger.read(path)
        self._key = key or (self._ledger.layout or OutputLayout()).key
        if not self._key and len(source.options.group_by) > 1:
            self._key = source.options.group_by
        source.options = dataclasses.replace(source.options, key=tuple(self._key))
        exists = path.exists() and path.stat().st_size > 0
        self._in_place = exists and source.path.is_file() and path.samefile(source.path)
        self._is_generated = not self._in_place and (
            not exists or self._ledger.is_all_generated(path)
        )
        """Whether the output holds nobody's work. Even a workbook can then be made anew."""
        self._given, self._earlier = self._read(source, exists)
        self._pair()
        self.counts = dict.fromkeys(("new", "changed", "kept", "removed"), 0)
        self._rows, self._gone = Spool[Merged](), Spool[TextRow]()
        self._lost = Spool[tuple[str, TextRow, Typed]]()
        """What NAME.replaced.txt is to get, with the reason."""
        self._lines, self._replaced = ledger.Writer(self._ledger), Spool[LedgerLine]()
        self._has_generated = False
        self._marked = Spool[str]()

    @property
    def _edits_workbook(self) -> bool:
        return bool(self._earlier.sheet) and not self._is_generated

    def _read(self, source: InputFile, exists: bool) -> tuple[Given, Earlier]:
        known, earlier = self._ledger.layout, None
        require(
            not (self._in_place and source.options.group_by),
            "With --group_by, the output has a row for each group, so it cannot be the input. "
            "Choose another --output.",
        )
        if self._in_place and source.table:
            require(
                not known or known.from_table or {tables.FACTS, "id"}.isdisjoint(known.columns),
                f"{source.path} was made from records, and does not read back as them. Give their "
                "file as --input.",
            )
            earlier = rows.read_table(source.table, known, source.options, None)
            source.table = rows.without_texts(earlier)
            source.options = source.options.inheriting("text_column")
        given = Given(source, self._output, self._author.system.check, self._author.model)
        if not exists:
            text = tables.names_for_texts(given.table, source.options)[0]
            earlier = Earlier(OutputLayout(text), columns=rows.places_of(given.table))
        elif self._output.holds_records:
            # Triples that we wrote are what their texts state, even if they say N/A.
            options = source.options if self._in_place else FileOptions(verbatim=True)
            earlier = rows.read_json_lines(self._path, options)
        elif not earlier:
            table = rows.open_table(self._path, known, given.table, source.options)
            earlier = rows.read_table(table, known, source.options, list(given.names))
        return given, earlier

    def _pair(self) -> None:
        given, earlier = self._given, self._earlier
        # A column without a name holds row numbers, which change as rows come and go.
        columns = tuple(x for x in given.names if x in earlier.columns and "unnamed:" not in x)

        def earlier_rows(key: keys.Key) -> Iterable[Mapping[str, str]]:
            if self._in_place:  # Only the ledger knows how the rows were.
                return (x.cells for x in self._ledger.current() if x.data != NONE and x.cells)
            written = (row.cells for row in earlier.rows if row.text)
            return (ledger.cell_digests({x: row.get(x, "") for x in key}) for row in written)

        key = keys.named(self._key, given, columns) or keys.default(given, columns, earlier_rows)
        self._labels = tuple(dict.fromkeys((given.subject, *key)))
        self._pairs: Sequence[int] = range(len(given.rows))
        if not self._in_place:
            self._pairs = keys.paired(given, earlier.rows, key, columns)
        unchanged = (
            (record, new.line)
            for index, new in enumerate(given.rows)
            if new.entry is not None and isinstance(record := given.entries[new.entry], Record)
            if given.unstated.issuperset(self._old(index).differences(new.row))
        )
        self._ledger = known = migrate.migrated(self._ledger, unchanged)
        sides = (new.line.cells for new in given.rows), (line.cells for line in known.current())
        self._identity = keys.Identities(key, columns, *sides)
        texts = ((self._old(index).text, new.line) for index, new in enumerate(given.rows))
        self._history = History(known, self._identity, texts, given.unstated, self._in_place)

    def _old(self, index: int) -> TextRow:
        pair = self._pairs[index]
        return TextRow(0) if pair == keys.UNPAIRED else self._earlier.rows[pair]

    def merge(self, overwrite: bool) -> None:
        history = self._history
        rulings, leads = self._rulings(overwrite)
        fresh, slots = self._fresh(rulings, leads)
        self._has_generated = bool(fresh)
        for index, new in enumerate(self._given.rows):
            old = self._old(index)
            lead = index if new.entry is None else leads[new.entry]
            before = old.text if lead == index else self._old(lead).text
            slot = -1 if new.entry is None else slots[new.entry]
            fields = fresh[slot] if slot >= 0 else None
            text = merging.chosen_text(history, rulings[lead], before, new.line, fields)
            row, lost = merging.merged(history, old, new, text)
            self._rows.append(row)
            self._lines.add(text.line)
            if lost:
                self._lost.append(("changed", old, lost))
            if "text" in lost:
                self._replaced.append(LedgerLine(text_digest(old.text), cells=new.line.cells))
            if text.doubt:
                self._marked.append(self._label(new.row))
            if new.entry is not None and lead == index:
                change = "changed" if row.has_new_text else "kept"
                self.counts[change if old.text.strip() else "new"] += 1
        self._remove()

    def _rulings(self, overwrite: bool) -> tuple[list[Ruling], array.array]:
        """That on each row's text, and for each entry the row whose text counts, or else -1."""
        history, rulings = self._history, list[Ruling]()
        leads = array.array("q", [-1]) * len(self._given.entries)
        for index, new in enumerate(self._given.rows):
            old = self._old(index)
            is_dropped = overwrite and new.entry is not None
            rulings.append(Ruling.WRITE if is_dropped else history.ruling(old, new.row, new.line))
            if new.entry is not None and (
                new.is_first
                or history.novelty(old.text) > history.novelty(self._old(leads[new.entry]).text)
            ):
                leads[new.entry] = index
        return rulings, leads

    def _fresh(
        self, rulings: Sequence[Ruling], leads: Sequence[int]
    ) -> tuple[Spool[Fields], array.array]:
        """The model's texts for the records that need one, and each entry's slot in them, or -1."""
        slots, places = array.array("q", [-1]) * len(leads), array.array("q")
        for place, entry in enumerate(entry for entry, lead in enumerate(leads) if lead >= 0):
            if rulings[leads[entry]]:
                slots[entry] = len(places)
                places.append(place)
        records = (self._given.entries[entry] for entry, slot in enumerate(slots) if slot >= 0)
        size = None if self._given.is_long else len(places)
        results = self._author.results(records, self._output, size, places)
        outputs = (each for each in results if isinstance(each, Output))
        details = self._author.fields if self._output.holds_records else lambda _: {}
        fresh = Spool[Fields]({**details(x), "text": x.text, "review": x.review} for x in outputs)
        return fresh, slots

    def _remove(self) -> None:
        if self._in_place:
            # A row whose key has changed is no longer under its name, but it still has its text.
            written = (line for line in self._ledger.current() if line.text != NONE)
            before, present = Index((self._identity(line.cells), 0) for line in written), Index()
            for index, new in enumerate(self._given.rows):
                if (row := self._identity(new.line.cells)) in before or self._old(index).text:
                    present.add(row)
            gone = sum(1 for _ in before.items()) - sum(1 for _ in present.items())
            self.counts["removed"] = max(0, gone)
            return
        sheet = self._earlier.sheet if self._edits_workbook else None
        paired = Index((pair, 0) for pair in self._pairs)
        for index in (x for x in range(len(self._earlier.rows)) if x not in paired):
            typed = merging.typed_in(self._history, old := self._earlier.rows[index])
            self.counts["removed"] += bool(old.text.strip()) and Ruling.GONE not in old.review
            # A row that a person has added to a workbook can stay where it is.
            if not (typed or old.cells or old.text) or (sheet and typed and not old.text.strip()):
                continue
            self._gone.append(old)
            if typed and (not sheet or sheet.can_move_rows):
                self._lost.append(("removed", old, typed))

    def save(self) -> None:
        output, known = self._output, self._ledger
        layout = self._write()
        if not output.is_unchanged:
            if len(self._lost):
                output.beforehand.append(self._save_lost)
            if self._earlier.sheet and not known.has_written(self._path):
                output.beforehand.append(output.back_up)
        is_current = known.seal and list(self._key) == list((known.layout or layout).key)
        if self._has_generated or not (is_current and output.is_unchanged):
            self._lines.save_with(output, layout, self._is_generated, self._replaced)
        if len(self._marked):
            marked = _named(self._marked)
            _logger.warning("These texts stay, but may be stale, and are marked: %s.", marked)

    def _has_changes(self) -> bool:
        """A person's sorting is no reason to write. The input's is, if nobody has sorted."""
        earlier = self._earlier
        if len(self._gone) or any(row.has_changed for row in self._rows):
            return True
        if earlier.table and earlier.columns.keys() != self._given.names.keys():
            return not self._in_place
        pairs = (pair for pair in self._pairs if pair != keys.UNPAIRED)
        return self._is_generated and any(a > b for a, b in itertools.pairwise(pairs))

    def _write(self) -> OutputLayout:
        output, given, earlier = self._output, self._given, self._earlier
        is_own = self._in_place or self._edits_workbook
        table = earlier.table if earlier.table and is_own else given.table
        review = earlier.layout.review or tables.free_name("review", [*given.names, *earlier.notes])
        has_reviews = bool(earlier.layout.review)
        if not self._has_changes():
            output.is_unchanged = True
        elif output.holds_records:
            output.write_lines(map(self._as_json, self._rows, given.entries))
        elif self._edits_workbook and output.path:
            from d2t_jax.outputs.workbook_update import WorkbookUpdate

            workbook = WorkbookUpdate(given, earlier, review)
            output.is_unchanged = not workbook.save(output.path, self._rows, self._gone)
            has_reviews = workbook.has_reviews
        else:
            has_reviews |= self._author.system.reviews or any(row.review for row in self._rows)
            self._write_table(table, [review] if has_reviews else [])
        sheet = table.sheet.name if table.sheet else None
        ours = earlier.layout.text, review if has_reviews else None
        return OutputLayout(*ours, list(given.names), sheet, self._key, given.is_table)

    def _write_table(self, table: Table, reviews: Sequence[str]) -> None:
        earlier, old = self._earlier, self._earlier.table
        notes = verdicts_in(earlier.notes) if self._in_place else list(earlier.notes)

        def extended() -> Iterator[tuple[Row, tables.Added]]:
            for row, merged in zip(table.rows, self._rows, strict=True):
                added = [merged.text, *(merged.review for _ in reviews)]
                added += [merged.notes.get(name, "") for name in notes]
                yield row, added if row.filled else ()

        schema = old.columnar.schema if old and old.columnar else None
        types = {name: schema.field(name).type for name in notes} if schema else {}
        names = [earlier.layout.text, *reviews, *notes]
        new = tables.NewColumns(names, self._in_place, types)
        tables.save(self._output, table, extended(), new, self._options)
        # The lines around the header come from the input too.
        kept = {cell for row in (*table.above, *table.subheader) for cell in row.cells}
        for row in (*old.above, *old.subheader) if old and not self._is_generated else ():
            if lost := [cell for cell in row.cells if cell.strip() and cell not in kept]:
                self._lost.append(("changed", TextRow(row.line), {"title": " | ".join(lost)}))

    def _as_json(self, row: Merged, entry: Entry) -> str:
        if row.old.json and not row.has_changed:
            return row.old.json
        if isinstance(entry, UserError) and not self._in_place:
            return skipped_line(entry)
        fields = before = parse(row.old.json or "{}")
        if isinstance(entry, Record):
            fields = record_to_json(entry)
            if self._in_place and "triples" in before:  # Some may state nothing, and still stay.
                fields["triples"] = before["triples"]
            fields |= row.fields or {key: before[key] for key in before if key in GENERATED}
        fields |= {"text": row.text, "review": "; ".join(split_review(row.review)[1])}
        if not (self._author.system.reviews or fields["review"]):
            del fields["review"]
        stale = verdicts_in(row.notes) if row.has_new_text else ()
        fields |= {key: note for key, note in row.notes.items() if key not in stale}
        return to_json(fields)

    def _label(self, row: TextRow) -> str:
        cells = (row.cells[column][:40] for column in self._labels if column in row.cells)
        return " ".join(cells) or f"row {row.line}"

    def _save_lost(self) -> None:
        path = self._path.with_name(f"{self._path.name}.replaced.txt")
        today = f"{datetime.datetime.now():%Y-%m-%d %H:%M}"
        with self._output.open_beside(path, "ab") as file:
            for why, old, typed in self._lost:
                lines = [f"{today}, row {old.line} of {self._path.name}, {why}: {self._label(old)}"]
                lines += [f"{name}: {cell}" for name, cell in typed.items()]
                file.write("\n".join([*lines, "\n"]).encode(errors="backslashreplace"))
            sync(file)
        _logger.warning(
            "Some rows have changed or gone, and held what a person may have typed: %s. That is "
            "saved in %s.",
            *(_named(self._label(old) for _, old, _ in self._lost), path),
        )


def _named(labels: Iterable[str]) -> str:
    labels = iter(labels)
    first, more = list(itertools.islice(labels, _MOST_NAMED)), sum(1 for _ in labels)
    return ", ".join(first) + (f" and {more:,} more" if more else "")
