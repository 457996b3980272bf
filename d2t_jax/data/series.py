"""A series: the numbers of one column over a group's rows, or over the objects of a list."""

import dataclasses
import decimal
import functools
from decimal import Decimal
from typing import NamedTuple

_EXACT = decimal.Context(prec=decimal.MAX_PREC)


class Point(NamedTuple):
    at: str
    """When or where, as the file spells it: "2020-03-15", "Leeds", or "" if nothing says."""
    value: str
    """As the file spells it, with any unit."""
    number: Decimal


@dataclasses.dataclass(frozen=True)
class Series:
    name: str
    """The predicate of its column, such as "price" or "forecast.main.temp"."""
    axis: str
    """The predicate of the column that gives each point's `at`, or ""."""
    points: tuple[Point, ...]
    """At least one. Those of a time series are in order of time, and gaps are left out."""
    is_timed: bool = False
    """Whether it has a first and a last value. The prices of several shops have neither."""
    layout: tuple[str, str, str] = ("", ".", "")
    """How its cells are written: the currency before a number, the decimal mark, and the unit."""

    @functools.cached_property
    def lowest(self) -> tuple[Point, ...]:
        """All the points that tie, the earliest first."""
        return self._at(min(point.number for point in self.points))

    @functools.cached_property
    def highest(self) -> tuple[Point, ...]:
        return self._at(max(point.number for point in self.points))

    @property
    def change(self) -> Decimal | None:
        """The last value less the first. A single point has none."""
        if not self.is_timed or len(self.points) < 2:
            return None
        return _EXACT.subtract(self.points[-1].number, self.points[0].number)

    def written(self, number: Decimal) -> str:
        """A number that was worked out, in the manner of the cells: -$2.50, or 1,5 kg."""
        before, mark, after = self.layout
        digits = f"{number.copy_abs():f}".replace(".", mark)
        return f"{'-' if number < 0 else ''}{before}{digits}{after}"

    @functools.cached_property
    def summary(self) -> dict[str, str]:
        """The facts that a record has of it, by predicate: price.lowest, price.lowest.at, ..."""
        ends = {"first": self.points[:1], "last": self.points[-1:]} if self.is_timed else {}
        found = {}
        for part, points in (ends | {"lowest": self.lowest, "highest": self.highest}).items():
            found[part], found[f"{part}.at"] = points[0].value, points[0].at
            if len(points) > 1:
                found[f"{part}.times"] = str(len(points))
        if self.change is not None:
            found["change"] = self.written(self.change)
        return {f"{self.name}.{part}": value for part, value in found.items() if value}

    def _at(self, number: Decimal) -> tuple[Point, ...]:
        return tuple(point for point in self.points if point.number == number)
