"""The values that Jinja's expressions work on: a row's cells, and exact decimal numbers.

A table's cells are all text. A `Cell` is also the number, the date or the answer that its text
spells, so that 9 is less than 10, and "no" is false.
"""

import dataclasses
import datetime
import decimal
import functools
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn

import jinja2

from d2t_jax.data import flags
from d2t_jax.language import dates
from d2t_jax.language.negation import ANSWERS, OTHER_ANSWERS
from d2t_jax.language.words import fold

# Its limits keep every operation quick, even 9 ** 9 ** 9.
ARITHMETIC = decimal.Context(prec=28, Emin=-99, Emax=99, rounding=decimal.ROUND_HALF_UP)
ARITHMETIC.traps[decimal.Underflow] = True


class EmptyCell(jinja2.UndefinedError):
    """A line needs a value that the row lacks, and so does not apply to it."""


class Misfit(jinja2.TemplateRuntimeError):
    """An expression cannot work with one of the row's values. The row is marked for review."""


class Absent(jinja2.Undefined):
    """It is false, and gives way to `default`. Any other use raises its error."""

    def fail(self) -> NoReturn:
        self._fail_with_undefined_error()


EMPTY = Absent(exc=EmptyCell)


@dataclasses.dataclass(frozen=True, eq=False)
class Cell:
    column: str
    text: str
    words: str
    """As a plain slot writes it."""
    number: Decimal | None
    doubt: str
    day_first: bool | None
    sibling: Callable[[str], "Cell"]
    """Reads another text as a cell of the same column."""

    def misfit(self, why: str) -> Misfit:
        return Misfit(f"{self.column} is {self.text[:40]!r}, which {why}")

    @functools.cached_property
    def moment(self) -> datetime.datetime | None:
        """A day without a time is its midnight."""
        return _moment(self.text, self.day_first)

    @property
    def answer(self) -> bool | None:
        key = fold(flags.MEANINGS.get(self.text, self.text))
        return ANSWERS.get(key, OTHER_ANSWERS.get(key))

    def __bool__(self) -> bool:
        is_letter = self.text in flags.LETTERS  # N may be north. Among flags, it is read as "no".
        return self.number != 0 and (is_letter or self.answer is not False)

    def __eq__(self, other: object) -> bool:
        """Letter case does not count, 5.0 is 5, and Y is "yes"."""
        if isinstance(other, bool):
            return self.answer is other
        if isinstance(other, int | Decimal):
            return self.number == other
        if isinstance(other, Cell) and self.number is not None and other.number is not None:
            return self.number == other.number
        if not isinstance(other, Cell | str):
            return False
        text = (other.text if isinstance(other, Cell) else other).casefold()
        return text == self.text.casefold() or (text in ANSWERS and ANSWERS[text] is self.answer)

    def __hash__(self) -> int:
        return hash(self.text.casefold() if self.number is None else self.number)

    def __contains__(self, other: object) -> bool:
        if not isinstance(other, Cell | str):
            return self == other
        return (other.text if isinstance(other, Cell) else other).casefold() in self.text.casefold()

    def _compare(self, holds: Callable[[Any, Any], bool], other: Any) -> bool:
        """Only numbers and dates have an order. As text, "300 g" would exceed "1200 g"."""
        if self.number is None and self.moment:
            moment = other.moment if isinstance(other, Cell) else None
            if moment := moment or (_moment(other, None) if isinstance(other, str) else None):
                return holds(self.moment, moment)
        return holds(number_of(self), number_of(other))

    __lt__ = functools.partialmethod(_compare, operator.lt)
    __le__ = functools.partialmethod(_compare, operator.le)
    __gt__ = functools.partialmethod(_compare, operator.gt)
    __ge__ = functools.partialmethod(_compare, operator.ge)


@dataclasses.dataclass(frozen=True, eq=False)
class Member:
    """An object of a list, or a row of a group."""

    column: str
    """The record's list that it lies in."""
    get: Callable[[str], Any]
    """Gives what lies under a path: a Cell, a Member, a tuple of either, or EMPTY."""


def member_of(value: Any, path: str | None) -> Any:
    """What an object has under the path, or the value itself if there is no path."""
    if path is None or isinstance(value, Absent):
        return value
    if not isinstance(value, Member):
        raise Misfit(f".{path} is asked of a value that is no object of a list")
    return value.get(str(path))


def _moment(text: str, day_first: bool | None) -> datetime.datetime | None:
    if not (day := dates.date_of(text, day_first) or dates.month_of(text)):
        return None
    try:
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        return datetime.datetime.combine(day, datetime.time())


def present(value: Any) -> Any:
    return value.fail() if isinstance(value, Absent) else value


def number_of(value: Any) -> Decimal:
    if isinstance(present(value), Cell):
        if value.number is None:
            raise value.misfit("is no number")
        return value.number
    if not isinstance(value, int | Decimal):
        kind = {tuple: "a list", Member: "an object"}.get(type(value), "a text")
        raise Misfit(f"{kind} stands where a number is needed. To join texts, write ~")
    return Decimal(value)


def _floor_divide(left: Decimal, right: Decimal) -> Decimal:
    return ARITHMETIC.divide(left, right).to_integral_value(decimal.ROUND_FLOOR)


def _modulo(left: Decimal, right: Decimal) -> Decimal:
    return ARITHMETIC.subtract(left, ARITHMETIC.multiply(right, _floor_divide(left, right)))


OPERATORS: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "+": ARITHMETIC.add,
    "-": ARITHMETIC.subtract,
    "*": ARITHMETIC.multiply,
    "/": ARITHMETIC.divide,
    "//": _floor_divide,
    "%": _modulo,
    "**": ARITHMETIC.power,
}


def _is_multiple(value: Any, of: Any = 2) -> bool:
    return not _modulo(number_of(value), number_of(of))


TESTS: dict[str, Callable[..., bool]] = {
    "defined": lambda value: not isinstance(value, jinja2.Undefined),
    "undefined": lambda value: isinstance(value, jinja2.Undefined),
    "number": lambda value: isinstance(getattr(value, "number", value), int | Decimal),
    "even": lambda value: _is_multiple(value),
    "odd": lambda value: not _is_multiple(value),
    "divisibleby": _is_multiple,
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}
