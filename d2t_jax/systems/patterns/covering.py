"""Chooses the lines that state each of a row's columns once.

Sets of lines and of columns are integers, with one bit for each. The problem is an exact cover,
which is hard in general. Columns that share no line are therefore solved apart, answers are cached,
and a search that runs long finishes greedily.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.errors import require

_UNCOVERED = 1 << 20
"""The cost of a column that no chosen line states. It outweighs any sum of the lines' costs."""
_VARIANTS = 509
_MOST_STATES = 300
_MOST_TIED = 400
_MOST_MOVED = 64
_CACHED = 1 << 14


class Cover(NamedTuple):
    opener: int | None
    """The line that names the subject and comes first, if there is one."""
    others: int
    uncovered: int


class _Choice(NamedTuple):
    cost: int
    lines: int
    covered: int


class _Group(NamedTuple):
    columns: int
    lines: int


def bits(number: int) -> Iterator[int]:
    """The places of its ones, the lowest first."""
    while number:
        yield (lowest := number & -number).bit_length() - 1
        number ^= lowest


def _mixed(seed: int, salt: int) -> int:
    """Unlike `hash`, this is the same in every process and on every machine."""
    mixed = (seed + salt * 0x9E3779B97F4A7C15) & 0xFFFFFFFFFFFFFFFF
    return ((mixed ^ mixed >> 31) * 0xBF58476D1CE4E5B9 & 0xFFFFFFFFFFFFFFFF) >> 24


class Covering:
    def __init__(self, stated: Sequence[int], costs: Sequence[int], openers: int) -> None:
        """`stated` has each line's columns. A cover is as whole as can be, and then as cheap."""
        self._stated, self._costs, self._openers = stated, costs, openers
        self._stating = [0] * max(stated, default=0).bit_length()
        for line, columns in enumerate(stated):
            for column in bits(columns):
                self._stating[column] |= 1 << line
        self._clashing = [self._lines_of(columns) for columns in stated]
        self._groups = self._tied()
        require(
            all(group.columns.bit_count() <= _MOST_TIED for group in self._groups),
            f"The lines tie more than {_MOST_TIED} columns together. Use shorter sentences.",
        )
        self._best = functools.lru_cache(_CACHED)(self._search)
        self._bound = functools.lru_cache(_CACHED)(self._least_cost)
        self._in_order = functools.lru_cache(_CACHED)(self._early_openers)

    def choose(self, wanted: int, usable: int, seed: int) -> Cover:
        """The best cover of the `wanted` columns by the `usable` lines. `seed` breaks ties."""
        opener, rest, usable = self._opening(wanted, usable, seed)
        others = 0
        for number, group in enumerate(self._groups, 1):
            if columns := rest & group.columns:
                lines = usable & group.lines
                variant = _mixed(seed, number) % _VARIANTS + 1 if lines & lines - 1 else 0
                choice = self._best(columns, lines, variant)
                others, rest = others | choice.lines, rest & ~choice.covered
        return Cover(opener, others, rest)

    def _opening(self, wanted: int, usable: int, seed: int) -> tuple[int | None, int, int]:
        """Returns the opener, and the columns and lines that are left after it."""
        bound = self._bound(wanted, usable)
        best: tuple[int | None, int, int] = None, wanted, usable
        least = None
        for line, allowed in self._candidates(wanted, usable, _mixed(seed, 0)):
            left = wanted & ~self._stated[line], allowed & ~self._clashing[line]
            cost = self._costs[line] + self._bound(*left)
            if least is None or cost < least:
                best, least = (line, *left), cost
            if least <= bound:
                break
        return best

    def _candidates(self, wanted: int, usable: int, turn: int) -> Iterator[tuple[int, int]]:
        """Openers with the lines that may follow. One leaves the file's order only if it must."""
        for line in _rotated(self._in_order(wanted, usable), turn):
            yield line, usable >> line + 1 << line + 1
        for line in _rotated(list(bits(usable & self._openers)), turn)[:_MOST_MOVED]:
            yield line, usable

    def _early_openers(self, wanted: int, usable: int) -> list[int]:
        """Those that do not come after all the lines for some column."""
        ends = ((self._stating[column] & usable).bit_length() for column in bits(wanted))
        end = min(filter(None, ends), default=len(self._stated))
        return list(bits(usable & self._openers & (1 << end) - 1))

    def _least_cost(self, wanted: int, usable: int) -> int:
        groups = (group for group in self._groups if wanted & group.columns)
        return sum(self._best(wanted & x.columns, usable & x.lines, 0).cost for x in groups)

    def _search(self, wanted: int, usable: int, variant: int) -> _Choice:
        """Depth first, from the column with the fewest lines. Variant 0 finds the least cost."""
        first = self._best(wanted, usable, 0) if variant else None
        solved: dict[int, _Choice] = {0: _Choice(0, 0, 0)}

        def solve(columns: int, lines: int, enough: int) -> _Choice:
            if columns in solved:
                return solved[columns]
            column = min(bits(columns), key=lambda x: (self._stating[x] & lines).bit_count())
            options = list(bits(self._stating[column] & lines))
            if variant:
                options = _rotated(options, _mixed(variant, column))
            if not variant or len(solved) > _MOST_STATES:
                options.sort(key=lambda x: (self._costs[x], -self._stated[x].bit_count()))
            best = None
            for line in options:
                own, cost = self._stated[line], self._costs[line]
                rest = solve(columns & ~own, lines & ~self._clashing[line], enough - cost)
                if best is None or cost + rest.cost < best.cost:
                    best = _Choice(cost + rest.cost, rest.lines | 1 << line, rest.covered | own)
                if best.cost <= max(enough, 0) or len(solved) > _MOST_STATES:
                    break
            is_poor = best and best.cost > max(enough, _UNCOVERED) and len(solved) <= _MOST_STATES
            if best is None or is_poor:
                without = columns & ~(1 << column), lines & ~self._stating[column]
                rest = solve(*without, enough - _UNCOVERED)
                if best is None or _UNCOVERED + rest.cost < best.cost:
                    best = rest._replace(cost=_UNCOVERED + rest.cost)
            return solved.setdefault(columns, best)

        found = solve(wanted, usable, first.cost if first else 0)
        return first if first and first.cost < found.cost else found

    def _lines_of(self, columns: int) -> int:
        return functools.reduce(int.__or__, (self._stating[x] for x in bits(columns)), 0)

    def _tied(self) -> list[_Group]:
        groups: list[int] = []
        for columns in filter(None, dict.fromkeys(self._stated)):
            touched = [group for group in groups if group & columns]
            groups = [group for group in groups if not group & columns]
            groups.append(functools.reduce(int.__or__, touched, columns))
        return [_Group(x, self._lines_of(x)) for x in sorted(groups, key=lambda x: x & -x)]


def _rotated(items: list[int], turn: int) -> list[int]:
    start = turn % len(items) if items else 0
    return items[start:] + items[:start]
