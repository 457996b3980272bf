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
from d2t_jax.data.readers.nested import UNITS, Unsummed, is_name
from d2t_jax.data.readers.table import is_value
from d2t_jax.data.records import Item, Record
from d2t_jax.data.series import Point, Series
from d2t_jax.language import numbers, units
from d2t_jax.language.notation import Notation, notations
from d2t_jax.language.words import word_set

MOST_WORDS = 12
"""A column with more distinct words in one group or list gives no facts."""
INFINITE = word_set("inf -inf infinity -infinity ∞")
_CODES = word_set(
    "id ids uid uuid guid code zip zipcode postcode sku barcode ean isbn phone position index idx"
)
_SCALES = word_set("currency metric indicator variable")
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


class _Placed(NamedTuple):
    """A row, after what orders it."""

    moment: times.Moment
    cell: str
    tie_break: str
    row: Item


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
        lines = list(times.timelines(self.cells, rows, self.varies, is_list))
        self._times = {name for line in lines for name in line.columns}
        self._codes = {x for x in self.cells if times.words_of(x)[-1] in _CODES} - set(chosen)
        plain = (name for name in self.cells if name not in self._times | self._codes)
        self.measures = {name: each for name in plain if (each := self._measure(name))}
        self.timeline, self.label = self._axis(lines, chosen)
        scales = [name for name in self.cells if self._is_scale(name) and self.varies(name)]
        self.mixed = {
            name: scale
            for name, scale in itertools.product(self.measures, scales)
            if name.rpartition(".")[0] == scale.rpartition(".")[0]
        }
        """For numbers that measure different things, the column that says what: 2 kg, 900 g."""

    def varies(self, name: str) -> bool:
        """Whether the rows of some group differ in the column."""
        return any(len(_distinct(rows, name)) > 1 for rows in self._groups)

    def _is_scale(self, name: str) -> bool:
        """Whether the column says what the numbers beside it measure. A unit may be a ward."""
        words = set(times.words_of(name)) - {"code", "name"}
        if not words.isdisjoint(UNITS):
            return any(map(units.named, self.cells[name]))
        return "currency" in words or (bool(words) and words <= _SCALES)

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
        signs = {cell: (x.before.lstrip("+-−"), x.after) for cell, x in amounts.items()}
        usual = collections.Counter(signs.values()).most_common(1)[0][0]
        for cell in counted:
            if [part.strip() for part in signs.get(cell, "?")] != [x.strip() for x in usual]:
                self.misfits[name] = next(x for x in signs if signs[x] == usual), cell
                return None
        found = {cell: amount.number for cell, amount in amounts.items()}
        return _Measure(found, (usual[0], notation.decimal_mark, usual[1]))

    def _axis(
        self, lines: list[times.Timeline], chosen: Collection[str]
    ) -> tuple[times.Timeline | None, str | None]:
        """What says when each row holds, or else the column that names it."""
        are_single = all(len(rows) == 1 for rows in self._groups)
        telling = [name for name in self.cells if are_single or self.varies(name)]

        def rank(line: times.Timeline) -> tuple[bool, bool, int, bool, int]:
            is_chosen = any(name in chosen for name in line.columns)
            is_named = any(map(times.names_a_time, line.columns))
            count = sum(len(set(map(line.cell, rows)) - {""}) for rows in self._groups)
            is_spelled = not all(len(x) > 8 and x.isdecimal() for x in line.moments)
            return is_chosen, is_named, count, is_spelled, -len(line.columns)

        def is_unique(name: str) -> bool:
            return all(len(_distinct(rows, name)) == len(rows) for rows in self._groups)

        lines = [line for line in lines if any(name in telling for name in line.columns)]
        line = max(lines, key=rank, default=None)
        words = [x for x in telling if x not in {*self.measures, *self._times, *self.misfits}]
        unique = sorted(filter(is_unique, words), key=lambda x: (not is_name(x), x in self._codes))
        # The prices of named products are no time series, although each has a created_at.
        if line and (any(rank(line)[:2]) or self._codes.issuperset(unique)):
            return line, None
        return None, next(iter(unique or filter(is_name, words)), None)

    def summary(self, rows: Sequence[Item], prefix: str = "") -> Summary:
        """The same for any order of the rows. `prefix` goes before the names of the series."""
        line = self.timeline or times.Timeline((self.label or "",), {}, {})
        axis = line.columns[0] and as_predicate(prefix + line.columns[0])
        cells = list(map(line.cell, rows))
        has_ties = len(set(cells)) < len(cells)
        placed = [
            _Placed(line.moments.get(cell, ()), cell, repr(row) if has_ties else "", row)
            for cell, row in zip(cells, rows, strict=True)
        ]
        placed.sort(key=lambda each: each[:-1])
        series = {}
        for name, measure in self.measures.items():
            own = [each for each in placed if each.row.get(name) in measure.numbers]
            if not own or name in self.mixed:
                continue
            values = [(line.labels.get(x.cell, x.cell), str(x.row[name])) for x in own]
            points = tuple(Point(at, value, measure.numbers[value]) for at, value in values)
            is_timed = not line.doubt and _has_ends([each.moment for each in own], points)
            series[name] = Series(
                as_predicate(prefix + name), axis, points, is_timed, measure.layout
            )
        ordered = tuple(each.row for each in placed)
        return Summary(ordered, series, self._words(ordered))

    def _words(self, rows: Sequence[Item]) -> dict[str, list[str]]:
        found = collections.defaultdict[str, list[str]](list)
        for name, cell in itertools.chain.from_iterable(map(_leaves, rows)):
            found[name].append(cell)
        axis = self.timeline.columns if self.timeline and self.measures else ()
        words = {}
        for name, cells in found.items():
            distinct = list(dict.fromkeys(cells))
            if name in self.measures or name in axis or len(distinct) > MOST_WORDS:
                continue
            is_constant = len(distinct) == 1 and len(cells) >= len(rows)
            if is_constant or not self._is_heap(name, distinct):
                words[name] = distinct
        return words

    def _is_heap(self, name: str, cells: Sequence[str]) -> bool:
        """Ids, dates, numbers, and yes and no tell nothing without their rows."""
        are_numbers = name not in self.cells and all(map(numbers.readings, cells))
        return are_numbers or name in self._times | self._codes or any(map(flags.is_answer, cells))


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


def _distinct(rows: Sequence[Item], name: str) -> set[str]:
    """A column may have lists in other rows, which no set can hold."""
    return {str(row[name]) for row in rows if name in row}


def _amount(cell: str, notation: Notation) -> numbers.Amount | None:
    if _BARE.fullmatch(cell):
        return numbers.readings(f"{Decimal(cell):f}").get(".")
    signed = f"-{cell[0]}{cell[2:]}" if cell.startswith("-", 1) and cell[0] in units.SIGNS else cell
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
