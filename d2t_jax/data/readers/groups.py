"""--group_by: one record for all the rows that share a value, with their numbers summed up."""

import dataclasses
import itertools
import logging
import re
import shlex
import unicodedata
from collections.abc import Iterator, Sequence

from d2t_jax.data.readers.columns import SAMPLE, is_generated, output_column, verdicts_in
from d2t_jax.data.readers.naming import find_column, text_column
from d2t_jax.data.readers.nested_records import Contents, columns_of, columns_under
from d2t_jax.data.readers.reading import FileOptions, Malformed
from d2t_jax.data.readers.summaries import INFINITE, Schema
from d2t_jax.data.readers.table import Table, plain
from d2t_jax.data.readers.times import Timeline
from d2t_jax.data.records import ROWS, Entry, Item
from d2t_jax.errors import UserError, require
from d2t_jax.language import Language

_logger = logging.getLogger(__name__)
_CODE = re.compile(r"[^\W\d]|0\d")
_PROPERTY = re.compile(r"#+\s*([^\W\d][\w ]{0,30}?)\s*:\s+(\S.*)")

Key = tuple[str, ...]
"""A group's cells in the columns of --group_by."""


def _properties(table: Table) -> dict[str, str]:
    """What the comments above a header say of every row, as in "# country: Nepal"."""
    lines = (f"{table.delimiter} ".join(row.cells[: row.width]) for row in table.above)
    lines = (re.sub(r"(?<=\d,) (?=\d{3}\b)", "", line) for line in lines)
    return {found[1]: found[2].strip() for found in filter(None, map(_PROPERTY.fullmatch, lines))}


def _folded(key: str) -> str:
    """Leeds and LEEDS are one group. The ids a7X and a7x may be two."""
    key = " ".join(unicodedata.normalize("NFKC", key).split())
    return key if any(map(str.isdigit, key)) else key.casefold().removesuffix(".")


def _has_decimal_comma(code: str | None) -> bool:
    from babel.numbers import get_decimal_symbol

    locale = Language(code).locale if code else None
    return bool(locale) and get_decimal_symbol(locale) == ","


class Groups:
    def __init__(self, source: str, options: FileOptions, table: Table | None) -> None:
        self._source, self._options = source, options
        self._delimiter = table.delimiter if table and table.is_delimited else None
        self._shared = _properties(table) if table else {}
        self._rows: list[tuple[str, Item]] = []
        self._places: dict[int, str] = {}
        """Where each row of a group stood, by the row's id."""

    def add(self, place: str, row: Item) -> None:
        """`place` is for messages, such as "line 7"."""
        self._rows.append((place, row))

    def refuse(self, place: str, problem: str) -> None:
        """A group that lacks a row could have a wrong highest value, so skipping is announced."""
        error = f"{self._source}, {place}: {problem}"
        require(
            self._options.skip_invalid, f"{error} --skip_invalid would leave out every such row."
        )
        _logger.warning("Skipping %s", error)

    def entries(self) -> Iterator[Entry]:
        """In the order of the groups' first rows."""
        try:
            yield from self._entries() if self._rows else ()
        except Malformed as problem:
            raise UserError(f"{self._source}: {problem}") from None

    def _entries(self) -> Iterator[Entry]:
        own = dict.fromkeys(name for _, row in self._rows for name in row)
        self._shared = {
            x: cell for x, cell in self._shared.items() if plain(x) not in map(plain, own)
        }
        options, names = self._options, [*self._shared, *own]
        keys = [str(find_column(names, name, "--group_by")) for name in options.group_by]
        first = [row for _, row in self._rows[:SAMPLE]]
        sample = {name: [str(item.get(name, "")) for item in first] for name in names}
        text = output_column(names, options) or text_column(names, options, sample=sample)
        unread = {*keys, text, *verdicts_in(names), *filter(is_generated, names)}
        groups, texts = self._grouped(keys, text, unread)
        schema = self._schema(groups)

        def contents_of(key: Key) -> Contents:
            given = dict(zip(keys, key, strict=True)) | self._shared
            contents = Contents([], {name: (cell,) for name, cell in given.items()})
            contents.lists[ROWS] = contents.add_summary(schema, groups[key], ROWS)
            contents.data = list(contents.lists[ROWS])
            contents.cells |= {text: list(texts[key]) or [""]} if text else {}
            return contents

        subject = options.subject_column or keys[0]
        # Without all its keys, neither a text nor an output would say which group it is for.
        chosen = (*keys, *options.columns) if options.columns else ()
        options = dataclasses.replace(
            options, subject_column=subject, text_column=text, columns=chosen
        )
        known = list(map(contents_of, itertools.islice(groups, SAMPLE)))
        columns = columns_of(known, options, self._source, self._delimiter)
        later = map(contents_of, itertools.islice(groups, SAMPLE, None))
        for key, contents in zip(groups, itertools.chain(known, later), strict=True):
            try:
                yield contents.record(columns)
            except Malformed as problem:
                yield UserError(f"{self._source}, the group {', '.join(key)!r}: {problem}")

    def _grouped(
        self, keys: Sequence[str], text: str | None, unread: set[str | None]
    ) -> tuple[dict[Key, list[Item]], dict[Key, dict[str, None]]]:
        """Each group's rows, with only their cells of data, and its texts."""
        groups: dict[Key, list[Item]] = {}
        texts: dict[Key, dict[str, None]] = {}
        spellings: dict[Key, Key] = {}
        for place, item in self._rows:
            cells = [item.get(name) or self._shared.get(name) for name in keys]
            if lacking := [x for x, cell in zip(keys, cells, strict=True) if type(cell) is not str]:
                problem = f"the row needs one value under {lacking[0]!r}, its group. Fill it in."
                self.refuse(place, problem)
                continue
            key = tuple(map(str, cells))
            key = spellings.setdefault(tuple(map(_folded, key)), key)
            row = {name: cell for name, cell in item.items() if name not in unread}
            self._places[id(row)] = place
            groups.setdefault(key, []).append(row)
            said = item.get(text or "", ())
            texts.setdefault(key, {}).update(
                dict.fromkeys([said] if isinstance(said, str) else map(str, said))
            )
        self._rows.clear()
        return groups, texts

    def _schema(self, groups: dict[Key, list[Item]]) -> Schema:
        """It refuses what would make a first, last, lowest or highest value wrong."""
        chosen = columns_under(self._options, "", itertools.chain.from_iterable(groups.values()))
        schema = Schema(groups.values(), chosen, self._delimiter)
        for name in filter(schema.varies, list(schema.cells)):
            if self._options.columns and name not in chosen:
                continue
            if name in schema.misfits:
                self._report_misfit(name, *schema.misfits[name], is_chosen=name in chosen)
            elif name in schema.measures:
                self._check_numbers(schema, name)
        if schema.timeline:
            self._check_times(schema, schema.timeline, groups)
        else:
            _logger.info("%s: no column holds times, so there is no first or last.", self._source)
        self._keep_constants_plain(schema)
        return schema

    def _report_misfit(self, name: str, usual: str, other: str, is_chosen: bool) -> None:
        problem = (
            f"the column {name!r} holds {other!r}, which cannot be compared with numbers such as "
            f"{usual!r}. Mend it, give --missing={shlex.quote(other)}, or leave the column out "
            "with --columns."
        )
        if is_chosen or not _CODE.match(other) or other.lower() in INFINITE:
            raise Malformed(problem)
        _logger.warning("%s: %s Its cells are read as words.", self._source, problem)

    def _check_numbers(self, schema: Schema, name: str) -> None:
        if scale := schema.mixed.get(name):
            raise Malformed(
                f"the numbers under {name!r} cannot be compared, since the rows of a group differ "
                f"in {scale!r}. Add that column to --group_by."
            )
        notation = schema.notations[name]
        is_guessed = notation.is_guessed and notation.decimal_mark == ","
        unclear = next((cell for cell in schema.measures[name].numbers if "." in cell), "")
        if is_guessed and unclear and not _has_decimal_comma(self._options.language):
            raise Malformed(
                f"{unclear!r} under {name!r} may have thousands or decimals. Write thousands "
                "without a point and decimals with a comma, or give a --language that has a "
                "decimal comma, such as de."
            )

    def _check_times(self, schema: Schema, line: Timeline, groups: dict[Key, list[Item]]) -> None:
        """A row without a time leaves its group, and is a fault if it has numbers."""
        axis = " and ".join(map(repr, line.columns))
        if line.doubt:
            cure = "Write dates as 2025-03-04."
            raise Malformed(f"the order of {axis} is not clear: {line.doubt}. {cure}")
        repeated = None
        for key, rows in groups.items():
            for row in rows:
                if line.cell(row) not in line.moments and schema.measures.keys() & row:
                    problem = f"{line.cell(row)!r} is no time, and {axis} orders the rows. Mend it."
                    self.refuse(self._places[id(row)], problem)
            timed = [row for row in rows if line.cell(row) in line.moments]
            rows[:] = timed or rows
            if len({line.moments[line.cell(row)] for row in timed}) < len(timed):
                repeated = repeated or ", ".join(key)
        _logger.info("%s: the rows of each group are in the order of %s.", self._source, axis)
        if repeated:
            _logger.warning(
                "%s: rows of %r have the same %s, so it may have no first or last value. If they "
                "are of several series, add the column that parts them to --group_by.",
                self._source,
                repeated,
                axis,
            )

    def _keep_constants_plain(self, schema: Schema) -> None:
        """A population beside a series is one number, unless a part of its summary is asked for."""
        constants = [name for name in schema.measures if not schema.varies(name)]
        if schema.timeline and len(constants) == len(schema.measures):
            return  # A series may stand still.
        for name in constants:
            if not any(plain(x).startswith(f"{plain(name)}.") for x in self._options.columns):
                del schema.measures[name]
