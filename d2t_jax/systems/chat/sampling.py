"""Chooses the few rows of a table that show the most, for a model to read or to judge."""

import functools
import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from decimal import Decimal
from typing import Any

from d2t_jax.language.negation import is_yes_or_no
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.rows import RowValues, Several

MOST_CATEGORIES = 30
_MOST_KINDS = 4
_MOST_COMPARED = 6
_LONGEST_CELL = 100
_MOST_WORDS = 6


class TableTraits:
    """What tells a table's rows apart in ways that a sentence may have to follow."""

    def __init__(self, table: ExampleTable) -> None:
        self.table = table
        self.categories = {
            key: counts
            for key, counts in table.values.items()
            if key not in table.numeric
            and len(counts) <= MOST_CATEGORIES
            and 3 * len(counts) <= 2 * counts.total()
        }
        self.kinds = [key for key, own in self.categories.items() if 1 < len(own) <= _MOST_KINDS]
        """A column with so few values, such as a sex, may bear on a line that does not read it."""
        self.bounds = functools.cache(self._bounds)

    def of(self, row: RowValues, keys: Sequence[str]) -> Iterator[Hashable]:
        """The row's empty cells, categories, notable numbers and orders of numbers, in `keys`."""
        numbers = {}
        for key in keys:
            cell = row.get(key)
            if cell is None or key in self.categories:
                yield key, cell
            elif key not in self.table.numeric:
                yield key, shape_of(cell)
            elif (number := self.table.number(key, cell)) is None:
                yield key, "no number"
            else:
                numbers[key] = number
                is_notable = number in (0, 1, *self.bounds(key))
                yield key, number if is_notable else "negative" if number < 0 else "positive"
        for one, other in itertools.combinations(list(numbers)[:_MOST_COMPARED], 2):
            yield one, other, numbers[one].compare(numbers[other])

    def _bounds(self, key: str) -> tuple[Decimal, ...]:
        """A column's lowest and highest number, if it has any."""
        numbers = (self.table.number(key, cell) for cell in self.table.values[key])
        found = [number for number in numbers if number is not None]
        return (min(found), max(found)) if found else ()

    def abridged(self, key: str, cell: str) -> str:
        """Free text is cut to its ends. No line needs more of it, and it could hold an order."""
        words = cell.split()
        is_prose = sum(word.rstrip(",.!:").isalpha() for word in words) > _MOST_WORDS
        if len(cell) <= _LONGEST_CELL and (key in self.categories or not is_prose):
            return cell
        return f"{' '.join(words[:2])[:20]} … {words[-1][-12:]}"

    def cut(self, value: Any, most: int) -> Any:
        """A list of objects as JSON has it, with `most` items from the ends of each list in it."""
        if isinstance(value, Mapping):
            return {name: self.cut(each, most) for name, each in value.items()}
        if not isinstance(value, tuple):
            return self.abridged("", value)
        if len(value) > most:
            value = (*value[: most // 2], f"… {len(value) - most} more …", *value[-most // 2 :])
        return [self.cut(each, most) for each in value]

    def shown(self, row: RowValues, keys: Sequence[str]) -> dict[str, str | list[str]]:
        """The row's cells among `keys`, by their columns' names."""
        return {
            self.table.names[key]: [self.abridged(key, item) for item in cell.items]
            if isinstance(cell := row[key], Several)
            else self.abridged(key, cell)
            for key in keys
            if key in row
        }


def shape_of(cell: str) -> tuple[bool, ...]:
    """A sentence that suits one cell mostly suits the others of its shape."""
    return isinstance(cell, Several), any(map(str.isdigit, cell)), " " in cell, is_yes_or_no(cell)


def items_of(cell: str) -> Sequence[str]:
    return cell.items if isinstance(cell, Several) else [cell]


def fewest_covering(shows: Sequence[Set[Hashable]], most: int | None = None) -> list[int]:
    """A greedy set cover: each place that is chosen shows the most of what no earlier one does."""
    left, chosen = {place: traits for place, traits in enumerate(shows) if traits}, list[int]()
    while left and len(chosen) != most:
        chosen.append(max(left, key=lambda place: len(left[place])))
        seen = left[chosen[-1]]
        left = {place: rest for place, traits in left.items() if (rest := traits - seen)}
    return chosen
