"""How a table writes its numbers and dates, which no single cell such as 12.500 can tell."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeVar

from d2t_jax.language import dates, numbers

Choice = TypeVar("Choice")


class Notation(NamedTuple):
    """That of one column."""

    decimal_mark: str = "."
    is_guessed: bool = False
    """No cell proves the decimal mark, and the file's format allows either."""
    day_first: bool | None = None
    """Whether 03/04/2025 is in April. None if no cell proves the order."""


def notations(columns: Sequence[Collection[str]], delimiter: str | None) -> list[Notation]:
    """Each column's own cells decide, or else all the others if they agree.

    `delimiter` is that of a text file. Numbers that come with a type have a decimal point.
    """
    marks = _decided(list(map(numbers.decimal_marks, columns)))
    orders = _decided(list(map(dates.day_orders, columns)))
    likeliest = "," if delimiter == ";" else "."
    return [
        Notation(mark or likeliest, not mark and delimiter is not None, order)
        for mark, order in zip(marks, orders, strict=True)
    ]


def _decided(proved: Sequence[set[Choice]]) -> list[Choice | None]:
    everywhere: set[Choice] = set().union(*proved)
    choices = (own or everywhere for own in proved)
    return [next(iter(choice)) if len(choice) == 1 else None for choice in choices]
