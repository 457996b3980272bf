"""--group_by: one record for all the rows that share a value, with their numbers summed up."""

import dataclasses
import itertools
import logging
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from d2t_jax.data.readers.columns import SAMPLE, is_generated, output_column, verdicts_in
from d2t_jax.data.readers.naming import find_column, text_column
from d2t_jax.data.readers.nested_records import Contents, columns_of, columns_under
from d2t_jax.data.readers.reading import FileOptions, Malformed
from d2t_jax.data.readers.summaries import INFINITE, Schema
from d2t_jax.data.readers.table import Row, plain
from d2t_jax.data.readers.times import Timeline
from d2t_jax.data.records import ROWS, Entry, Item
from d2t_jax.errors import UserError
from d2t_jax.language import Language

_logger = logging.getLogger(__name__)
_CODE = re.compile(r"[^\W\d]|0\d")
_PROPERTY = re.compile(r"#+\s*([^\W\d][\w ]{0,30}?)\s*:\s+(\S.*)")

Key = tuple[str, ...]
"""A group's cells in the columns of --group_by."""


class Member(NamedTuple):
    """A row, before it joins its group."""

    place: str
    """Such as "line 7", for a message."""
    item: Item


def properties(above: Sequence[Row], delimiter: str) -> dict[str, str]:
    """What the comments above a header say of every row, as in "# country: Nepal"."""
    lines = (f"{delimiter} ".join(row.cells[: row.width]) for row in above)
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
    def __init__(
        self,
        source: str,
        members: Iterable[Member | UserError],
        options: FileOptions,
        shared: Mapping[str, str] = {},
        delimiter: str | None = None,
    ) -> None:
        """`shared` holds for every row, and `delimiter` is that of a CSV."""
        self._source, self._options, self._delimiter = source, options, delimiter
        self._members: list[Member] = []
        self._places: dict[int, str] = {}
        """Where each row of a group stood, by the row's id."""
        for member in members:
            if isinstance(member, UserError):
                self._refuse(member)
            else:
                self._members.append(member)
        names = list(dict.fromkeys(name for member in self._members for name in member.item))
        self._shared = {x: cell for x, cell in shared.items() if plain(x) not in map(plain, names)}
        self._names = [*self._shared, *names]

    def entries(self) -> Iterator[Entry]:
        """In the order of the groups' first rows."""
        try:
            yield from self._entries() if self._members else ()
        except Malformed as problem:
            raise UserError(f"{self._source}: {problem}") from None

    def _entries(self) -> Iterator[Entry]:
        options, names = self._options, self._names
        keys = [str(find_column(names, name, "--group_by")) for name in options.group_by]
        first = [member.item for member in self._members[:SAMPLE]]
        sample = {name: [str(item.get(name, "")) for item in first] for name in names}
        text = output_column(names, options) or text_column(names, options, sample=sample)
        groups, texts = self._grouped(keys, text)
        schema = self._schema(groups)
        self._keep_constants_plain(schema)
        self._check_numbers(schema)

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
        self, keys: Sequence[str], text: str | None
    ) -> tuple[dict[Key, list[Item]], dict[Key, dict[str, None]]]:
        """Each group's rows, with only their cells of data, and its texts."""
        unread = {*keys, text, *verdicts_in(self._names), *filter(is_generated, self._names)}
        groups: dict[Key, list[Item]] = {}
        texts: dict[Key, dict[str, None]] = {}
        spellings: dict[Key, Key] = {}
        for place, item in self._members:
            cells = [item.get(name) or self._shared.get(name) for name in keys]
            if lacking := [x for x, cell in zip(keys, cells, strict=True) if type(cell) is not str]:
                problem = f"the row needs one value under {lacking[0]!r}, its group. Fill it in."
                self._refuse(UserError(f"{self._source}, {place}: {problem}"))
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
        self._members.clear()
        return groups, texts

    def _schema(self, groups: dict[Key, list[Item]]) -> Schema:
        """It refuses what would make a first, last, lowest or highest value wrong."""
        rows = itertools.chain.from_iterable(groups.values())
        self._chosen = chosen = columns_under(self._options, "", rows)
        schema = Schema(groups.values(), chosen, self._delimiter)
        for name, (usual, other) in schema.misfits.items():
            if self._is_left_out(name) or not schema.varies(name):
                continue
            problem = (
                f"the column {name!r} holds {other!r}, which cannot be compared with numbers such "
                f"as {usual!r}. Mend it, give --missing={shlex.quote(other)}, or leave the column "
                "out with --columns."
            )
            if name in chosen or not _CODE.match(other) or other.lower() in INFINITE:
                raise Malformed(problem)
            _logger.warning("%s: %s Its cells are read as words.", self._source, problem)
        if schema.timeline:
            self._check_times(schema, schema.timeline, groups)
        else:
            _logger.info("%s: no column holds times, so there is no first or last.", self._source)
        return schema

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
                    self._refuse(UserError(f"{self._source}, {self._places[id(row)]}: {problem}"))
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

    def _check_numbers(self, schema: Schema) -> None:
        for name, measure in schema.measures.items():
            if self._is_left_out(name):
                continue
            if scale := schema.mixed.get(name):
                raise Malformed(
                    f"the numbers under {name!r} cannot be compared, since the rows of a group "
                    f"differ in {scale!r}. Add that column to --group_by."
                )
            notation = schema.notations[name]
            is_guessed = notation.is_guessed and notation.decimal_mark == ","
            unclear = next((cell for cell in measure.numbers if "." in cell), "")
            if is_guessed and unclear and not _has_decimal_comma(self._options.language):
                raise Malformed(
                    f"{unclear!r} under {name!r} may have thousands or decimals. Write thousands "
                    "without a point and decimals with a comma, or give a --language that has "
                    "a decimal comma, such as de."
                )

    def _is_left_out(self, name: str) -> bool:
        return bool(self._options.columns) and name not in self._chosen

    def _refuse(self, error: UserError) -> None:
        """A group that lacks a row could have a wrong highest value, so skipping is announced."""
        if not self._options.skip_invalid:
            raise UserError(f"{error} --skip_invalid would leave out every such row.")
        _logger.warning("Skipping %s", error)
