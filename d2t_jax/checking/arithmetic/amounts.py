"""Reads the amount and the time of one fact."""

import dataclasses
import functools
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from d2t_jax.checking import quantities
from d2t_jax.checking.arithmetic.figures import Figure, in_units, read_figures
from d2t_jax.checking.arithmetic.times import Time, cell_moments, read_moments
from d2t_jax.data.records import Fact
from d2t_jax.language import units
from d2t_jax.language.comparison import RANKS
from d2t_jax.language.stems import stem
from d2t_jax.language.units import Unit
from d2t_jax.language.words import GRAMMAR, fold, spell_words
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.tokens import tokenize

Name = tuple[str, ...]
"""The stems of a predicate's words."""

_WORD = re.compile(r"[^\W\d_]+|\d+")
_SCIENTIFIC = re.compile(r"-?\d(?:\.\d+)?[eE][-+]?\d\d?")
_LEADING_UNIT = re.compile(r"(\w+) (?:to|from|per) ")
"""As in `km to airport`."""
_BARE = re.compile(r"-?[\d.,]+")
_SCALED_MONEY = re.compile(rf" ?\((?:in )?([{units.SIGNS}]|[A-Z]{{3}}) ?([kmKMB]|bn|mn)\)$")
_IRREGULAR = {"won": "win", "lost": "loss", "drew": "draw", "drawn": "draw"}
_IRREGULAR |= {"temp": "temperature", "min": "minimum", "max": "maximum", "avg": "average"}
_LONGEST_REST = 16
"""A cell is one amount if no more characters follow its figure, as in "4 bedrooms"."""


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class Amount:
    """A number of the data. Those of one name differ only in their owner or their time."""

    fact: Fact
    figure: Figure
    name: Name = ()
    """Empty for a number inside a longer cell or a predicate."""
    owner: str = ""
    """Its subject, or a side of a match, such as "home"."""
    time: Time | None = None
    stage: int | None = None
    """0 for a `previous price`, and 1 for the `price` or `new price` beside it."""

    @property
    def order(self) -> tuple[int, ...]:
        """Its place in time. Empty if it has none."""
        return self.time.order if self.time else () if self.stage is None else (self.stage,)

    @property
    def value(self) -> float:
        return self.figure.value

    @property
    def units(self) -> frozenset[Unit]:
        return self.figure.units

    @property
    def is_year(self) -> bool:
        is_counted = self.units or self.fact.predicate.endswith("s")
        return not is_counted and self.figure.digits == (0, 4) and 1000 < self.value < 2200

    @property
    def is_rank(self) -> bool:
        return self.figure.form == "ordinal" or not _RANKS.isdisjoint(self.name)

    def beside(self, other: "Amount") -> float | None:
        """Its value in the unit of `other`. None if there is no such value."""
        return next(iter(in_units(self.value, self.units, other.units)), None)


class Dated(NamedTuple):
    fact: Fact
    time: Time
    is_whole: bool
    """Whether the time is all that its cell has."""


def stems_of(words: Iterable[str]) -> Name:
    content = (word for word in map(fold, words) if word not in GRAMMAR or word == "a")
    return tuple(stem(_IRREGULAR.get(word, word)) for word in content)


_RANKS = set(stems_of(RANKS))


@functools.lru_cache(maxsize=1 << 12)
def name_and_time(predicate: str) -> tuple[Name, Time | None]:
    """A predicate without its unit, and the time that it has, as "rainfall in 2023" does."""
    predicate = _SCALED_MONEY.sub("", predicate)
    words = " ".join(re.findall(r"Q\d|[^\W\d_]+|\d[\d:-]*", spell_words(predicate)))
    moments = read_moments(words.title())
    if len(moments) == 1:
        start, end = moments[0].span
        predicate = quantities.without_unit(f"{words[:start]} {words[end:]}".strip())
    elif words:
        predicate = quantities.without_unit(predicate)
    time = moments[0].readings[0] if len(moments) == 1 else None
    return stems_of(_WORD.findall(spell_words(predicate))), time


@functools.lru_cache(maxsize=1 << 14)
def time_of(cell: str) -> Time | None:
    moments = cell_moments(cell)
    return moments[0].readings[0] if moments and moments[0].span[0] == 0 else None


@functools.lru_cache(maxsize=1 << 14)
def figures_in(text: str) -> list[Figure]:
    return read_figures(text, tokenize(text))


def figure_of(fact: Fact) -> Figure | None:
    """That of a whole cell, with the unit and the scale that its column's name gives it."""
    cell = spelled(quantities.scaled(fact).object)
    if _SCIENTIFIC.fullmatch(cell):
        cell = f"{Decimal(cell):f}"
    if (unit := _LEADING_UNIT.match(spell_words(fact.predicate))) and _BARE.fullmatch(cell):
        cell = f"{cell} {unit[1]}" if units.named(unit[1]) else cell
    if (scale := _SCALED_MONEY.search(fact.predicate)) and _BARE.fullmatch(cell):
        cell = f"{scale[1]}{cell}{scale[2]}"
    figure = _whole_figure(cell)
    return figure and dataclasses.replace(figure, units=figure.units or quantities.own_units(fact))


def _whole_figure(cell: str) -> Figure | None:
    """That of a cell such as "9.45", "about 200 EUR" or "1622.2 (kilograms)"."""
    figures = figures_in(re.sub(r" ?\(([^\d()]+)\)$", lambda x: f" {spell_words(x[1])}", cell))
    if len(figures) != 1 or figures[0].form == "code" or cell[: figures[0].span[0]].strip("+"):
        return None
    is_date = any(not moment.is_year for moment in read_moments(cell))
    return None if is_date or len(cell) - figures[0].span[1] > _LONGEST_REST else figures[0]
