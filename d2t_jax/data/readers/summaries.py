"""Sums up the rows of a group, or the objects of a list, as series and lists of words."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from d2t_jax.data import flags
from d2t_jax.data.readers import times
from d2t_jax.data.readers.columns import as_predicate
from d2t_jax.data.readers.nested import Unsummed, is_name
from d2t_jax.data.readers.table import is_value
from d2t_jax.data.records import Item, Record
from d2t_jax.data.series import Point, Series
from d2t_jax.language import numbers
from d2t_jax.language.notation import Notation, notations
from d2t_jax.language.units import SIGNS
from d2t_jax.language.words import word_set

MOST_WORDS = 12
"""A column with more distinct words in one group or list gives no facts."""
INFINITE = word_set("inf -inf infinity -infinity ∞")
_CODES = word_set("id ids uid uuid guid code zip zipcode postcode sku barcode ean isbn phone")
_PLACES = word_set("position index idx")
_BARE = re.compile(r"[-+]?(?:\d+\.?\d*[eE][-+]?\d{1,3}|\.\d+)")


class Summary(NamedTuple):
    rows: tuple[Item, ...]
    """In order of time or of their names."""
    series: dict[str, Series]
    words: dict[str, list[str]]
    """The distinct values of each column that is no series. Both go by the column's name."""


class _Measure(NamedTuple):
    """A column of numbers."""

    numbers: Mapping[str, Decimal]
    """By the cell. A word among them, such as closed, is a gap."""
    layout: tuple[str, str, str]


class Schema:
    """What each column holds. All groups of a file have one schema, and a list has its own."""

    def __init__(
        self,
        groups: Collection[Sequence[Item]],
        chosen: Collection[str] = (),
        delimiter: str | None = None,
        is_list: bool = False,
    ) -> None:
        """`chosen` are the columns that the user has named, and `delimiter` is that of a CSV.

        The order of a list has a meaning, which that of a table's rows may lack.
        """
        self._groups, rows = groups, list(itertools.chain.from_iterable(groups))
        self.cells = collections.defaultdict[str, dict[str, None]](dict)
        """The distinct cells of each column that holds no lists."""
        for row in rows:
            for name, cell in row.items():
                if isinstance(cell, str):
                    self.cells[name][cell] = None
        found = notations(list(self.cells.values()), delimiter)
        self.notations = dict(zip(self.cells, found, strict=True))
        self.misfits: dict[str, tuple[str, str]] = {}
        """For a column of numbers that cannot all be compared, two cells that show it."""
        lines = list(times.timelines(self.cells, rows, is_list))
        self._times = {name for line in lines for name in line.columns}
        self._codes = {x for x in self.cells if times.words_of(x)[-1] in _CODES | _PLACES}
        self._codes -= set(chosen)
        plain = (name for name in self.cells if name not in self._times | self._codes)
        self.measures = {name: each for name in plain if (each := self._measure(name))}
        self.timeline, self.label = self._axis(lines, chosen)

    def varies(self, name: str) -> bool:
        return any(len({row[name] for row in rows if name in row}) > 1 for rows in self._groups)

    def _measure(self, name: str) -> _Measure | None:
        notation, cells = self.notations[name], self.cells[name]
        amounts = {cell: amount for cell in cells if (amount := _amount(cell, notation))}
        counted = [cell for cell in cells if cell in amounts or _is_no_gap(cell)]
        is_flag = cells.keys() <= flags.DIGITS.keys() and flags.asks(name.rpartition(".")[2])
        if 2 * len(amounts) <= len(counted) or is_name(name) or is_flag:
            return None
        filled = [row[name] for rows in self._groups for row in rows if name in row]
        if 2 * sum(cell in amounts for cell in filled) < len(filled):
            return None
        units = {cell: (x.before.lstrip("+-−"), x.after) for cell, x in amounts.items()}
        usual = collections.Counter(units.values()).most_common(1)[0][0]
        for cell in counted:
            if [part.strip() for part in units.get(cell, "?")] != [x.strip() for x in usual]:
                self.misfits[name] = next(x for x in units if units[x] == usual), cell
                return None
        found = {cell: amount.number for cell, amount in amounts.items()}
        return _Measure(found, (usual[0], notation.decimal_mark, usual[1]))

    def _axis(
        self, lines: list[times.Timeline], chosen: Collection[str]
    ) -> tuple[times.Timeline | None, str | None]:
        """What says when each row holds, or else the column that names it."""

        def count(line: times.Timeline) -> int:
            return sum(len({line.cell(row) for row in rows} - {""}) for rows in self._groups)

        def rank(line: times.Timeline) -> tuple[bool, bool, int, bool, int]:
            first = line.columns[0]
            is_spelled = not all(len(x) > 8 and x.isdecimal() for x in self.cells[first])
            return (
                first in chosen,
                times.names_a_time(first),
                count(line),
                is_spelled,
                len(line.columns),
            )

        def is_unique(name: str) -> bool:
            return all(
                len({row[name] for row in rows if name in row}) == len(rows)
                for rows in self._groups
            )

        are_single = all(len(rows) == 1 for rows in self._groups)
        lines = [x for x in lines if are_single or any(map(self.varies, x.columns))]
        line = max(lines, key=rank, default=None)
        words = [x for x in self.cells if x not in self.measures and x not in self._times]
        words = [x for x in words if (are_single or self.varies(x)) and x not in self.misfits]
        unique = sorted(filter(is_unique, words), key=lambda x: (not is_name(x), x in self._codes))
        # The prices of named products are no time series, although each has a created_at.
        if line and (any(rank(line)[:2]) or self._codes.issuperset(unique)):
            return line, None
        return None, next(iter(unique or filter(is_name, words)), None)

    def summary(self, rows: Sequence[Item], prefix: str = "") -> Summary:
        """The same for any order of the rows. `prefix` goes before the names of the series."""
        line, axis = self.timeline, self.timeline.columns[0] if self.timeline else self.label
        cells = [line.cell(row) if line else str(row.get(axis or "", "")) for row in rows]
        moments = [line.moments.get(cell, ()) if line else () for cell in cells]
        order = sorted(range(len(rows)), key=lambda at: (moments[at], cells[at]))
        if len(set(cells)) < len(cells):
            order.sort(key=lambda at: (moments[at], cells[at], repr(rows[at])))
        shown = list(map(line.shown, cells)) if line else cells
        series = {}
        for name, measure in self.measures.items():
            places = [at for at in order if rows[at].get(name) in measure.numbers]
            values = [str(rows[at][name]) for at in places]
            points = tuple(
                Point(shown[at], value, measure.numbers[value])
                for at, value in zip(places, values, strict=True)
            )
            if points:
                is_timed = bool(line and not line.doubt)
                is_timed = is_timed and _has_ends([moments[at] for at in places], points)
                names = as_predicate(prefix + name), as_predicate(prefix + axis) if axis else ""
                series[name] = Series(*names, points, is_timed, measure.layout)
        ordered = tuple(rows[at] for at in order)
        return Summary(ordered, series, self._words(ordered))

    def _words(self, rows: Sequence[Item]) -> dict[str, list[str]]:
        found = collections.defaultdict[str, list[str]](list)
        for name, cell in itertools.chain.from_iterable(map(_leaves, rows)):
            found[name].append(cell)
        words = {}
        for name, cells in found.items():
            distinct = list(dict.fromkeys(cells))
            is_constant = len(distinct) == 1 and len(cells) >= len(rows)
            # That some rows say yes and others no tells nothing, and nor does a heap of numbers.
            is_heap = name in self._times | self._codes or any(
                flags.is_answer(cell) for cell in distinct
            )
            is_heap = is_heap or (name not in self.cells and all(map(numbers.readings, distinct)))
            is_axis = self.timeline and name in self.timeline.columns and self.measures
            if name in self.measures or is_axis or len(distinct) > MOST_WORDS:
                continue
            if is_constant or not is_heap:
                words[name] = distinct
        return words


def with_series(record: Record) -> Record:
    """For a row of an output that has only a group's summary: series of the points named."""
    if record.series or not any(fact.predicate.endswith(".lowest") for fact in record.facts):
        return record
    cells = {fact.predicate: fact.object for fact in record.facts}
    series = []
    for name in (x.removesuffix(".lowest") for x in cells if x.endswith(".lowest")):
        parts = [f"{name}.{part}" for part in ("first", "lowest", "highest", "last")]
        points = dict.fromkeys((cells.get(f"{x}.at", ""), cells[x]) for x in parts if x in cells)
        is_timed = parts[0] in cells
        rows = [{"date" if is_timed else "name": at, "value": value} for at, value in points]
        if found := Schema([rows]).summary(rows).series.get("value"):
            own = dataclasses.replace(found, name=name, axis="")
            stated = {x: cell for x, cell in cells.items() if x.startswith(f"{name}.")}
            if all(own.summary.get(x) == stated.get(x) for x in parts):
                vars(own)["summary"] = stated  # It knows of ties that the points do not show.
                series.append(own)
    return dataclasses.replace(record, series=tuple(series))


def _amount(cell: str, notation: Notation) -> numbers.Amount | None:
    if _BARE.fullmatch(cell):
        return numbers.readings(f"{Decimal(cell):f}").get(".")
    signed = f"-{cell[0]}{cell[2:]}" if cell.startswith("-", 1) and cell[0] in SIGNS else cell
    return numbers.readings(signed).get(notation.decimal_mark)


def _is_no_gap(cell: str) -> bool:
    """Whether it gives some quantity, so that a summary without it could be wrong."""
    return (is_value(cell) and any(map(str.isdigit, cell))) or cell.lower() in INFINITE


def _has_ends(moments: Sequence[times.Moment], points: Sequence[Point]) -> bool:
    """Whether every point has a time, and the first and the last time have one number each."""
    numbers_at = collections.defaultdict[times.Moment, set[Decimal]](set)
    for moment, point in zip(moments, points, strict=True):
        numbers_at[moment].add(point.number)
    return all(moments) and len(numbers_at[moments[0]]) == len(numbers_at[moments[-1]]) == 1


def _leaves(row: Item, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each of its values with its path, those in its lists too."""
    for name, value in row.items():
        if isinstance(value, str):
            yield prefix + name, value
        elif not isinstance(value, Unsummed):
            for each in value:
                if isinstance(each, str):
                    yield prefix + name, each
                else:
                    yield from _leaves(each, f"{prefix}{name}.")
