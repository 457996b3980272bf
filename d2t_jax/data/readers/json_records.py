"""Records in JSON and JSON Lines. Values stay as they were typed: 1.50 is "1.50"."""

import collections
import contextlib
import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from d2t_jax.data.readers import envelopes, groups, json_facts, nested_records, slots
from d2t_jax.data.readers.columns import SAMPLE, Columns, verdicts_in
from d2t_jax.data.readers.json_facts import EXAMPLES, GENERATED, SPELLINGS, is_own
from d2t_jax.data.readers.json_text import Object, as_list, as_text, excerpt, parse
from d2t_jax.data.readers.naming import TARGETS, TEXT_NAMES, Fields
from d2t_jax.data.readers.nested_records import Contents
from d2t_jax.data.readers.reading import (
    STANDARD_INPUT,
    FileOptions,
    Malformed,
    describe,
    error_at,
    read_lines,
    within_limits,
)
from d2t_jax.data.readers.table import Table
from d2t_jax.data.records import Entry, Fact, Record
from d2t_jax.errors import UserError


class Parsed(NamedTuple):
    """What stands in the place of one record."""

    place: str
    """Such as "line 7", for a message."""
    value: Any
    """A Malformed stands for one that could not be parsed."""
    line: str = ""
    """Its text, if it has a line to itself."""


def read_json_lines(path: Path, options: FileOptions) -> Iterator[Entry]:
    def ahead() -> Iterator[Any]:
        # A pipe cannot be read twice, and its first text must not wait for later records.
        with contextlib.suppress(UserError):  # It is reported when its turn comes.
            if path != STANDARD_INPUT and path.is_file():
                yield from (each.value for each in _lines(path, options))

    return Objects(describe(path), options, ahead()).entries(_lines(path, options))


def _lines(path: Path, options: FileOptions) -> Iterator[Parsed]:
    for number, line in enumerate(read_lines(path, options.encoding), 1):
        if not (line := line.rstrip()):
            continue
        try:
            page = envelopes.page(value := parse(line), options)
        except json.JSONDecodeError as error:
            cure = "Write one whole object on each line, or name the file .json if it is a list."
            page, value = None, Malformed(f"{_invalid(error)} {cure}")
        except Malformed as problem:
            page, value = None, problem
        if page is None:
            yield Parsed(f"line {number}", value, line)
        for place, entry in enumerate(page or (), 1):
            yield Parsed(f"line {number}, entry {place}", entry)


def read_json(path: Path, options: FileOptions) -> Iterator[Entry]:
    lines = list(read_lines(path, options.encoding))
    # RNNLG's files begin with comments. Blank lines in their place keep the line numbers right.
    comments = len(list(itertools.takewhile(lambda line: line.startswith("#"), lines)))
    try:
        value = parse("\n" * comments + "".join(lines[comments:]))
        is_record = isinstance(value, dict) and json_facts.has_facts(value)
        entries = [value] if is_record else envelopes.records_in(value, describe(path), options)
    except json.JSONDecodeError as error:
        cure = "Write one list of entries, or name the file .jsonl if it has one on each line."
        raise error_at(path, error.lineno, f"{_invalid(error)} {cure}") from None
    except Malformed as problem:
        raise UserError(f"{describe(path)}: {problem}") from None
    parsed = (Parsed(f"entry {number}", entry) for number, entry in enumerate(entries, 1))
    yield from Objects(describe(path), options, entries).entries(parsed)


def _invalid(error: json.JSONDecodeError) -> str:
    rules = "JSON has no comments, code fences or commas before a closing bracket."
    return f"this is not valid JSON ({error.msg}: column {error.colno}). {rules}"


class Objects:
    """The objects of one file. Those without triples or slots are read as a table's rows."""

    def __init__(self, source: str, options: FileOptions, ahead: Iterable[Any]) -> None:
        """`ahead` gives the objects once more. The first ones tell what each column holds."""
        self._source, self._options, self._ahead = source, options, ahead
        self._fields = Fields(source, SPELLINGS)
        self._columns: Columns | None = None
        self._is_nested = False

    def entries(self, parsed: Iterable[Parsed]) -> Iterator[Entry]:
        parsed = iter(parsed)
        first = list(itertools.islice(parsed, 1))
        parsed = itertools.chain(first, parsed)
        # An output has its groups' facts already.
        is_output = first and isinstance(first[0].value, dict) and is_own(first[0].value)
        if self._options.group_by and not is_output:
            yield from grouped(self._source, parsed, self._options)
            return
        for place, value, line in parsed:
            try:
                record = self.record(value)
                keeps_line = line and self._options.reads_outputs
                yield dataclasses.replace(record, line=line) if keeps_line else record
            except Malformed as problem:
                yield UserError(f"{self._source}, {place}: {problem}")

    def record(self, value: Any) -> Record:
        value = _without_verdicts(_as_object(value))
        if "triples" in value and (data := json_facts.data_beside(value)):
            return self._with_data({x: y for x, y in value.items() if x not in data}, data)
        if self._options.reads_outputs and is_own(value):
            self._options.refuse(self._source, "subject_column", "columns")
            return self._with_output(value)
        facts: tuple[Fact, ...] = ()
        if not is_own(value) and ("tripleset" in value or not self._options.subject_column):
            facts, value = json_facts.translated(value)
        if facts or not _is_row(value, self._options):
            self._options.refuse(self._source, "subject_column", "columns", "group_by")
            if facts and (name := self._options.text_column) in value:
                value = {"references": value.pop(name), **value}
            else:
                self._options.refuse(self._source, "text_column")
            return self._with_facts(value, facts)
        is_nested = nested_records.reads_nested(value, self._options)
        if self._columns is None:
            self._columns = self._find_columns(value)
        if is_nested or self._is_nested:
            return Contents.of(value, self._options).record(self._columns)
        return flat_record(value, self._columns)

    def _with_data(self, value: Object, data: Object) -> Record:
        """A line that `generate` wrote. The options that chose its facts have done their work."""
        record = (
            self._with_output(value) if self._options.reads_outputs else self._with_facts(value)
        )
        return nested_records.with_data(record, data, self._options)

    def _with_facts(self, value: Object, facts: tuple[Fact, ...] = ()) -> Record:
        record = json_facts.record_of(value, facts, self._fields, self._options)
        return within_limits(slots.without_placeholders(record))

    def _find_columns(self, first: Object) -> Columns:
        ahead = itertools.islice(self._ahead, SAMPLE)
        rows = [x for x in ahead if isinstance(x, dict) and _is_row(x, self._options)] or [first]
        self._is_nested = any(nested_records.reads_nested(row, self._options) for row in rows)
        if self._is_nested:
            known = list(self._valid_contents(rows)) or [Contents.of(first, self._options)]
            return nested_records.columns_of(known, self._options, self._source)
        later = [name for row in rows for name in row if name in TARGETS]
        # The first object may be the one that lacks its subject.
        subject = collections.Counter(name for row in rows for name in list(row)[:1]).most_common(1)
        leading = [name for name, _ in subject if name not in first]
        names = list(dict.fromkeys([*leading, *first, *later]))
        sample = {
            name: [x.strip() if isinstance(x := row.get(name), str) else "" for row in rows]
            for name in names
        }
        columns = Columns(names, self._options, are_all=False, sample=sample)
        columns.announce(self._source, names)
        return columns

    def _valid_contents(self, rows: Iterable[Object]) -> Iterator[Contents]:
        for row in rows:
            with contextlib.suppress(Malformed):  # It is reported when its turn comes.
                contents = Contents.of(_without_verdicts(row), self._options)
                yield dataclasses.replace(
                    contents, data={}, series=[], lists=dict.fromkeys(contents.lists, ())
                )

    def _with_output(self, value: Object) -> Record:
        """The record with its `text` as its only reference. Other keys are the user's own."""
        name = self._options.text_column if self._options.insists_on("text_column") else "text"
        kept = {key: x for key, x in value.items() if key.strip().lower() in SPELLINGS}
        if name in value or name != "text":
            kept = {key: x for key, x in kept.items() if key.strip().lower() not in TEXT_NAMES}
            kept["references"] = value.get(name or "")
        return self._with_facts(kept)


def grouped(
    source: str, parsed: Iterable[Parsed], options: FileOptions, table: Table | None = None
) -> Iterator[Entry]:
    """The records of --group_by. `table` is the one whose rows the objects are, if any."""
    found = groups.Groups(source, options, table)
    for place, value, _ in parsed:
        try:
            found.add(place, nested_records.item_of(_without_verdicts(_as_object(value)), options))
        except Malformed as problem:
            found.refuse(place, str(problem))
    return found.entries()


def flat_record(value: Object, columns: Columns) -> Record:
    return columns.record(
        (name, as_text(each, f"the value of {name!r}"))
        for name, values in value.items()
        if columns.reads(name)
        for each in as_list(values)
    )


def _as_object(value: Any) -> Object:
    match value:
        case dict():
            return value
        case Malformed():
            raise value
        case [str(act), str(text), *_] if slots.is_act(act):
            return {"da": act, "text": text}  # RNNLG's third item is a baseline's text.
    raise Malformed(f"{excerpt(value)} is not a record. Write {EXAMPLES}.")


def _without_verdicts(value: Object) -> Object:
    if "faults" not in value and "check_faults" not in value:
        return value
    verdicts = verdicts_in(value)
    return {key: each for key, each in value.items() if key not in verdicts}


def _is_row(value: Object, options: FileOptions) -> bool:
    """Whether its keys are columns. Triples under a misspelt key are to be reported as such."""
    is_pair = {name.strip().lower() for name in value} - GENERATED <= SPELLINGS.keys()
    lists = (x for each in value.values() if isinstance(each, list) for x in each[:1])
    has_triples = not options.subject_column and any(
        isinstance(x, list) and len(x) == 3 and all(type(part) is str for part in x[:2])
        for x in lists
    )
    return not (is_pair or has_triples or is_own(value))
