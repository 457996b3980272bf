"""Decides which texts of an earlier output stay, for `generate --update`."""

import collections
import copy
import dataclasses
import datetime
import json
import logging
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from d2t_jax.data.readers import InputFile
from d2t_jax.data.readers.columns import is_generated
from d2t_jax.data.readers.reading import read_lines
from d2t_jax.data.readers.table import Row, Table, plain
from d2t_jax.data.records import Entry, Record
from d2t_jax.data.writers import OutputFile, spreadsheets
from d2t_jax.errors import UserError, require
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.runs import earlier_outputs, ledger
from d2t_jax.runs.earlier_outputs import Earlier, OldRow
from d2t_jax.runs.ledger import UNKNOWN, Ledger, Line

_logger = logging.getLogger(__name__)

_COMMON = 32
"""A value that more rows share does not help to tell them apart."""
_MOST_NAMED = 10
_LEAST_REMEMBERED = 10_000

Check = Callable[[Record], object]


class Origin(NamedTuple):
    """Where an earlier text comes from."""

    data: str
    """The digest of the data that it was written for."""
    is_generated: bool
    """False if a person has edited it, or may have."""


class Kept(NamedTuple):
    record: Record
    old: OldRow
    origin: Origin

    @property
    def line(self) -> Line:
        text = ledger.text_digest(self.old.text) if self.origin.is_generated else UNKNOWN
        return Line(ledger.subject_digest(self.record), self.origin.data, text)


def check_output(output: OutputFile) -> None:
    require(
        bool(output.final) and (output.holds_table or output.holds_records),
        "--update needs an --output that says which row each text is for, and plain lines do not. "
        "Give a file that ends in .csv, .tsv, .xlsx, .parquet or .jsonl.",
    )


@dataclasses.dataclass
class Update:
    """`plan` makes one."""

    earlier: Earlier
    in_input: bool
    """Whether the earlier output is the input."""
    entries: list[Entry | Kept]
    olds: list[OldRow | None]
    """The earlier row of each entry. A changed row keeps its notes."""
    counts: dict[str, int]
    dropped: list[tuple[str, OldRow]]
    """The rows with a person's work that the output no longer has, each with the reason."""
    replaced: list[Line]

    def finish(self, output: OutputFile) -> None:
        """Saves what the new output lacks, before that takes the place of the earlier one."""
        assert output.final
        final, said = output.final, ", ".join(f"{n:,} {x}" for x, n in self.counts.items())
        output.afterwards.append(lambda: _logger.info("%s: %s.", final, said))
        if output.suffix == ".xlsx" and final.exists():
            shutil.copy2(final, backup := final.with_name(f"{final.name}.bak"))
            _logger.info("The earlier workbook, with its formats and charts, is in %s.", backup)
        if not self.dropped:
            return
        path = final.with_name(f"{final.name}.replaced.txt")
        with path.open("a", encoding="utf-8") as file:
            shutil.copymode(self.earlier.path, path)
            file.writelines(_described(self.earlier, why, old) for why, old in self.dropped)
            file.flush()
            os.fsync(file.fileno())
        _logger.warning(
            "Some rows that have changed or gone had a text that %s, or notes: %s. Those are kept "
            "in %s.",
            "was edited" if self.earlier.ledger.layout else "may have been edited",
            *(_named(old for _, old in self.dropped), path),
        )


def _described(earlier: Earlier, why: str, old: OldRow) -> str:
    today = f"{datetime.datetime.now():%Y-%m-%d %H:%M}"
    lines = [f"{today}, {old.place} of {earlier.path.name}, {why}: {_label(old)}", old.text]
    lines += [f"{name}: {note}" for name, note in _filled(old.notes).items()]
    return "\n".join(lines) + "\n\n"


def _filled(notes: Mapping[str, object]) -> dict[str, object]:
    return {name: note for name, note in notes.items() if note is not None and note != ""}


def _label(old: OldRow) -> str:
    return ledger.subject_of(old.record)[:60] if old.record else old.place


def _named(olds: Iterable[OldRow]) -> str:
    labels = list(map(_label, olds))
    more = f" and {len(labels) - _MOST_NAMED:,} more" * (len(labels) > _MOST_NAMED)
    return ", ".join(labels[:_MOST_NAMED]) + more


def plan(
    source: InputFile, output: OutputFile, check: Check, knowledge: Knowledge, overwrite: bool
) -> Update | None:
    """None if there is no earlier output. The input's rows must be held."""
    assert output.final
    path = output.final
    is_input = path.exists() and source.path.is_file() and path.samefile(source.path)
    if is_input or not (path.exists() and path.stat().st_size):
        own = _read_input(source, must=is_input)
        return _in_place(source, own, check, knowledge) if own else None
    if output.holds_records:
        earlier = earlier_outputs.read_json_lines(path)
        own = None if source.table else _read_input(source, must=False)
        if not own:
            return _beside(source, earlier, list(source.entries(check)))
        texts, known = [row.text for row in earlier.rows], earlier.ledger
        notes = earlier.notes
    else:
        table = earlier_outputs.open_table(path, source)
        entries = None if source.table else list(source.entries(check))
        records = [x for x in entries or () if isinstance(x, Record)]
        given = (source.table or spreadsheets.as_table(records)).names
        place, known = earlier_outputs.find_texts(table, given)
        if place is not None:
            is_table = bool(source.table)
            earlier = earlier_outputs.read_table(
                table, place, known, source.options, given, is_table
            )
            return _beside(source, earlier, entries or list(source.entries(check)))
        place, known = earlier_outputs.find_texts(table)
        if place is None or not source.table:
            raise _no_texts(path)
        own = _read_input(source, must=True)
        texts = earlier_outputs.texts_in(table, place)
        notes = [x for x in table.names if plain(x) not in map(plain, given)]
        notes = [x for x in notes if not (known.layout and x == known.layout.review)]
    assert own
    _check_replaceable(path, texts, notes, known, own, overwrite)
    return _in_place(source, own, check, knowledge)


def _no_texts(path: Path) -> UserError:
    return UserError(
        f"{path} has no column of generated texts, so there is nothing to update. Name that column "
        "text or generated_text again, or choose another --output."
    )


def _check_replaceable(
    path: Path,
    texts: Collection[str],
    notes: Collection[str],
    known: Ledger,
    own: Earlier,
    overwrite: bool,
) -> None:
    """Both files hold texts. The input's count, so the output must have no work of its own."""
    safe = {"", *(row.text.strip() for row in own.rows)}
    has_edits = any(x.strip() not in safe and not known.has_generated(x) for x in texts)
    require(
        overwrite or not (has_edits or set(notes) - set(own.notes)),
        f"Both {own.path} and {path} hold texts, and the second has edits or notes of its own. To "
        f"keep them, give it as --input too, or give the data without texts. To replace them with "
        "the input's, add --overwrite.",
    )


def _read_input(source: InputFile, must: bool) -> Earlier | None:
    """The input as an earlier output. Unless it `must` be one, a `text` may also be an example."""
    if not (table := source.table):
        is_lines = source.path.suffix.lower() in (".jsonl", ".ndjson") and source.path.is_file()
        if must or (is_lines and _begins_with_output(source)):
            return earlier_outputs.read_json_lines(source.path)
        return None
    place, known = earlier_outputs.find_texts(table)
    if place is None and must and source.options.insists_on("text_column"):
        wanted = plain(source.options.text_column or "")
        place = next((n for n, name in enumerate(table.names) if plain(name) == wanted), None)
    if place is None:
        if must:
            raise _no_texts(source.path)
        return None
    if not (must or known.layout or is_generated(table.names[place])):
        _logger.info(
            "The input's %r is read as examples, and the new texts go beside it. To bring that "
            "column up to date instead, give the same file as --input and as --output.",
            table.names[place],
        )
        return None
    require(
        not known.layout
        or known.layout.from_table
        or {"facts", "id"}.isdisjoint(known.layout.data),
        f"{source.path} was made from records, and does not read back as them. Give their file as "
        "--input.",
    )
    earlier = earlier_outputs.read_table(table, place, known, source.options, None)
    if earlier.notes:
        _logger.info(
            "These columns are notes, which no text states: %s. To have one stated, move it to "
            "the left of %r.",
            *(", ".join(earlier.notes), earlier.layout.text),
        )
    return earlier


def _begins_with_output(source: InputFile) -> bool:
    first = next(filter(str.strip, read_lines(source.path, source.options.encoding)), "")
    try:
        return {"text", "method", "references"} <= json.loads(first).keys()
    except (ValueError, AttributeError, RecursionError):
        return False


def _origin(old: OldRow, known: Ledger) -> Origin | None:
    """None if the ledger knows neither the text nor its row."""

    def among(data: Collection[str]) -> str | None:
        own = ledger.data_digests(old.record) if old.record else ()
        return next((digest for digest in own if digest in data), None)

    if data := known.data_by_text.get(ledger.text_digest(old.text)):
        return Origin(min(data) if len(data) == 1 else among(data) or UNKNOWN, True)
    if found := among(known.data):
        return Origin(found, False)
    if old.record and (data := known.data_by_subject.get(ledger.subject_digest(old.record))):
        return Origin(min(data) if len(data) == 1 else UNKNOWN, False)
    return None


def _in_place(source: InputFile, earlier: Earlier, check: Check, knowledge: Knowledge) -> Update:
    """Each row has its earlier text beside it."""
    reader = copy.copy(source)
    if earlier.data:
        reader.table, reader.options = earlier.data, source.options.inheriting("text_column")
    entries = list(reader.entries(check))
    olds: list[OldRow | None] = list(earlier.rows)
    if earlier.data:
        by_line = {old.row.line: old for old in earlier.rows if old.row}
        olds = [by_line.get(x.rows[0]) if isinstance(x, Record) else None for x in entries]
    matcher, doubtful = knowledge.matcher(), []

    def guess(record: Record, old: OldRow) -> Origin:
        """A stale text states most values and lacks some. A person's own may lack any number."""
        match = matcher.match(knowledge.interpret(record).facts_to_state, old.text)
        if 0 < len(match.lacking) <= len(match.stated):
            return Origin(UNKNOWN, False)
        if match.lacking or match.invented_numbers:
            doubtful.append(old)
        return Origin(ledger.data_digest(record), False)

    origins = [
        _origin(old, earlier.ledger) or guess(entry, old)
        if isinstance(entry, Record) and old and old.text.strip()
        else None
        for entry, old in zip(entries, olds, strict=True)
    ]
    if doubtful:
        _logger.warning(
            "These rows keep texts that do not fit their values, and pass for a person's: %s. "
            "Clear a text to get a new one.",
            _named(doubtful),
        )
    update = _decided(earlier, entries, olds, origins, [], in_input=True)
    known = earlier.ledger
    before = collections.Counter(x.subject for x in known.lines if x.subject != UNKNOWN)
    now = collections.Counter(ledger.subject_digest(x) for x in entries if isinstance(x, Record))
    # A row whose subject has changed is no longer under its name, but it has not gone.
    renamed = sum((now - before).values()) - update.counts["new"]
    update.counts["removed"] = max(0, sum((before - now).values()) - max(0, renamed))
    return update


def _beside(source: InputFile, earlier: Earlier, entries: Sequence[Entry]) -> Update:
    """Finds each record's earlier row: one with the same data, or else with the same subject."""
    records = {n: entry for n, entry in enumerate(entries) if isinstance(entry, Record)}
    typed = {n: ledger.data_digest(record) for n, record in records.items()}
    wanted = set(typed.values())

    def by_cells(old: OldRow) -> Origin:
        own = list(ledger.data_digests(old.record)) if old.record else [UNKNOWN]
        return Origin(next((digest for digest in own if digest in wanted), own[0]), False)

    origins = [_origin(old, earlier.ledger) or by_cells(old) for old in earlier.rows]
    there = {origin.data for origin in origins}
    for number in [n for n, digest in typed.items() if digest not in there]:
        readings = ledger.data_digests(records[number])
        typed[number] = next((x for x in readings if x in there), typed[number])
    rows = {row.line: row for row in source.table.rows} if source.table else {}

    def new_values(number: int) -> set[tuple[str, str]]:
        record = records[number]
        return _values(record, source.table, rows[record.rows[0]] if rows else None)

    def old_values(number: int) -> set[tuple[str, str]]:
        return _values(earlier.rows[number].record, earlier.table, earlier.rows[number].row)

    pairs = _paired(typed, dict(enumerate(x.data for x in origins)), new_values, old_values)
    taken = set(pairs.values())
    left = {n: x.record for n, x in enumerate(earlier.rows) if x.record and n not in taken}
    pairs |= _paired(
        {n: ledger.subject_digest(record) for n, record in records.items() if n not in pairs},
        {n: ledger.subject_digest(record) for n, record in left.items()},
        *(new_values, old_values),
    )
    taken = set(pairs.values())
    gone = [(x, origins[n]) for n, x in enumerate(earlier.rows) if n not in taken]
    places = [pairs.get(number) for number in range(len(entries))]
    olds = [None if place is None else earlier.rows[place] for place in places]
    found = [None if place is None else origins[place] for place in places]
    update = _decided(earlier, entries, olds, found, gone, in_input=False)
    _warn_of_cells(update)
    return update


def _warn_of_cells(update: Update) -> None:
    """A person may have corrected a cell in the wrong file."""
    differing = [
        x.old
        for x in update.entries
        if isinstance(x, Kept) and x.old.record and x.old.record.facts != x.record.facts
        if x.origin.data not in ledger.data_digests(x.old.record)
    ]
    if differing:
        _logger.warning(
            "In %s, these rows had other data than in the input, and now have the input's: %s.",
            *(update.earlier.path, _named(differing)),
        )


def _values(record: Record | None, table: Table | None, row: Row | None) -> set[tuple[str, str]]:
    """With the cells that no text states, since a stock number tells variants apart."""
    cells = [(fact.predicate, fact.object) for fact in record.facts] if record else []
    cells += [("id", record.id), ("reference", " ".join(record.references))] if record else []
    cells += zip(table.names, row.cells, strict=False) if table and row else []
    return {(plain(name), ledger.by_value(cell)) for name, cell in cells if cell.strip()}


def _paired(
    news: Mapping[int, str],
    olds: Mapping[int, str],
    new_values: Callable[[int], set[tuple[str, str]]],
    old_values: Callable[[int], set[tuple[str, str]]],
) -> dict[int, int]:
    """Pairs rows of one key: first those that share the most values, then the rest in order."""
    groups = collections.defaultdict[str, tuple[list[int], list[int]]](lambda: ([], []))
    for side, keys in enumerate((news, olds)):
        for number, key in keys.items():
            groups[key][side].append(number)
    pairs: dict[int, int] = {}
    for own_news, own_olds in groups.values():
        free = dict.fromkeys(own_olds)
        if len(own_news) * len(own_olds) > 1:
            having = collections.defaultdict(list)
            for old in own_olds:
                for value in old_values(old):
                    having[value].append(old)
            shared = collections.Counter(
                (new, old)
                for new in own_news
                for value in new_values(new)
                if len(having[value]) <= _COMMON
                for old in having[value]
            )
            for new, old in sorted(shared, key=lambda pair: (-shared[pair], pair)):
                if new not in pairs and old in free:
                    pairs[new] = old
                    del free[old]
        pairs |= zip([new for new in own_news if new not in pairs], free, strict=False)
    return pairs


def _decided(
    earlier: Earlier,
    entries: Sequence[Entry],
    olds: list[OldRow | None],
    origins: Sequence[Origin | None],
    gone: Sequence[tuple[OldRow, Origin]],
    in_input: bool,
) -> Update:
    counts = dict.fromkeys(("new", "changed", "kept", "removed"), 0)
    update = Update(earlier, in_input, [], olds, counts, [], [])
    for entry, old, origin in zip(entries, olds, origins, strict=True):
        update.entries.append(entry)
        if not isinstance(entry, Record):
            continue
        if not (old and origin and old.text.strip()):
            counts["new"] += 1
        elif origin.data in ledger.data_digests(entry):
            counts["kept"] += 1
            update.entries[-1] = Kept(entry, old, origin)
        else:
            counts["changed"] += 1
            if origin.is_generated:
                update.replaced.append(Line(UNKNOWN, origin.data, ledger.text_digest(old.text)))
            else:
                update.dropped.append(("changed", old))
    for old, origin in gone:
        counts["removed"] += bool(old.text.strip())
        if (old.text.strip() and not origin.is_generated) or _filled(old.notes):
            update.dropped.append(("removed", old))
    past = [line for line in earlier.ledger.lines if line.subject == UNKNOWN]
    update.replaced = list(dict.fromkeys(update.replaced + past))
    del update.replaced[max(len(entries), _LEAST_REMEMBERED) :]
    return update
