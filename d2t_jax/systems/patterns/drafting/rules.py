"""Finds the simplest conditions that some rows meet, and how likely chance would make them."""

import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.lines import column_key
from d2t_jax.systems.patterns.rows import RowValues
from d2t_jax.templates import Template

_ORDERS = {"<": operator.lt, ">": operator.gt, "==": operator.eq}
_SIGNS = {**_ORDERS, "<=": operator.le, ">=": operator.ge}
_MOST_VALUES = 25
_AFFIX = 4


class Rule(NamedTuple):
    """A column has one of some values, or a number or a difference of two lies within bounds."""

    columns: tuple[str, ...]
    values: tuple[str, ...] = ()
    bounds: tuple[tuple[str, Decimal], ...] = ()

    @property
    def is_order(self) -> bool:
        """It says only which of two numbers is greater, or what the sign of one is."""
        return bool(self.bounds) and self.bounds[0][0] in _ORDERS

    @property
    def compares(self) -> bool:
        return self.is_order and len(self.columns) == 2

    def mirrored(self, mirror: Mapping[str, str]) -> "Rule":
        return self._replace(columns=tuple(mirror.get(key, key) for key in self.columns))


class Finding(NamedTuple):
    chance: float
    """That as many rows, drawn at random, would all meet such a rule."""
    rule: Rule
    exceptions: int
    """The other rows that meet it too."""


class RuleFinder:
    def __init__(self, table: ExampleTable, together: Iterable[set[str]]) -> None:
        """Numbers are compared if they are twins, or in one of the sets `together`."""
        self._table = table
        few = (key for key in table.names if 0 < len(table.values[key]) <= _MOST_VALUES)
        self._categories = [x for x in few if x != table.subject and x not in table.numeric]
        self.twins: dict[str, str] = {}
        """Each column that has a counterpart, as host and visitor or their two scores have."""
        pairs = []
        for one, other in itertools.combinations(table.names, 2):
            if self.twins.keys().isdisjoint((one, other)) and self._are_twins(one, other):
                self.twins |= {one: other, other: one}
                pairs.append((one, other))
        self.sides = self.twins.keys() - table.numeric
        self._seconds = {second for _, second in pairs}
        pairs += sorted(
            {x for own in together for x in itertools.combinations(sorted(own), 2)}
            - set(self.twins.items())
        )
        self._quantities = [*filter(self._changes_order, pairs), *zip(sorted(table.numeric))]

    def _changes_order(self, pair: tuple[str, ...]) -> bool:
        rows = self._table.sample if self._table.numeric.issuperset(pair) else ()
        differences = (self._quantity(pair, row) for row in rows)
        return len({each.compare(0) for each in differences if each is not None}) > 1

    def _are_twins(self, one: str, other: str) -> bool:
        table, values = self._table, self._table.values
        is_named_alike = one[:_AFFIX] == other[:_AFFIX] or one[-_AFFIX:] == other[-_AFFIX:]
        shared = len(values[one].keys() & values[other].keys())
        if table.numeric.isdisjoint((one, other)):
            return not table.answers(one) and shared > 1
        is_alike = is_named_alike or 2 * shared >= max(len(values[one]), len(values[other]), 3)
        return is_alike and self._changes_order((one, other))

    def mirror(self, template: Template) -> Mapping[str, str]:
        """Swaps the twins if it names a second one first, so that one rule serves both orders."""
        keys = (column_key(slot.name) for slot in template.slots)
        return self.twins if next(filter(self.twins.get, keys), "") in self._seconds else {}

    def _quantity(self, columns: Sequence[str], row: RowValues) -> Decimal | None:
        first, *rest = (self._table.number(key, row.get(key, "")) for key in columns)
        return None if first is None or None in rest else first - sum(filter(None, rest))

    def _value(self, key: str, row: RowValues) -> str:
        return self._table.answer(key, row[key]) or row[key] if key in row else ""

    def holds(self, rule: Rule, row: RowValues) -> bool:
        if rule.values:
            return self._value(rule.columns[0], row) in rule.values
        quantity = self._quantity(rule.columns, row)
        return quantity is not None and all(_SIGNS[x](quantity, y) for x, y in rule.bounds)

    def among(self, key: str, rows: Sequence[RowValues]) -> Rule:
        return Rule((key,), tuple(sorted({self._value(key, row) for row in rows})))

    def _tightest(self, rows: Sequence[RowValues]) -> Iterator[tuple[Rule, int]]:
        """Each with the number of rows that prove nothing, since the rule was cut to fit them."""
        for rule in (self.among(key, rows) for key in self._categories):
            yield rule, len(rule.values)
        for columns in self._quantities:
            found = [each for row in rows if (each := self._quantity(columns, row)) is not None]
            if len(found) < len(rows):
                continue
            is_signed = len(columns) > 1 or any(
                x[0] in "-−" for x in self._table.values[columns[0]]
            )
            for sign in (x for x in _ORDERS if is_signed and all(_ORDERS[x](y, 0) for y in found)):
                yield Rule(columns, bounds=((sign, Decimal()),)), 0
            if len(columns) > 1 and self.twins.get(columns[0]) != columns[1]:
                continue
            low, high = (">=", min(found)), ("<=", max(found))
            yield from ((Rule(columns, bounds=(bound,)), 0) for bound in (low, high))
            yield Rule(columns, bounds=(low, high)), len({low[1], high[1]})

    def findings(self, rows: Sequence[RowValues], others: Sequence[RowValues]) -> list[Finding]:
        """The rules that all the `rows` meet, beginning with what best parts them from `others`."""
        found: list[Finding] = []
        for rule, fitted in self._tightest(rows):
            exceptions, free = sum(self.holds(rule, row) for row in others), len(rows) - fitted
            chance = math.comb(free + exceptions, free) / math.comb(free + len(others), free)
            # A range counts only if it does better than either of its bounds.
            if len(rule.bounds) < 2 or exceptions < min(each.exceptions for each in found[-2:]):
                found.append(Finding(chance, rule, exceptions))
        return sorted(found, key=lambda each: (each.chance, not each.rule.is_order))

    def simplest(self, rules: Sequence[Rule]) -> Iterator[Rule]:
        """Without each rule that the table always meets, or that adds nothing on its columns."""

        def meeting(some: Sequence[Rule]) -> list[RowValues]:
            return [row for row in self._table.sample if all(self.holds(x, row) for x in some)]

        for columns in dict.fromkeys(rule.columns for rule in rules):
            kept = list(dict.fromkeys(rule for rule in rules if rule.columns == columns))
            listed = self.among(columns[0], rows := meeting(kept))
            for rule in [rule for rule in reversed(kept) if not rule.compares]:
                if meeting(fewer := [other for other in kept if other != rule]) == rows:
                    kept = fewer
            is_single = len(columns) == len(listed.values) == 1
            yield from [listed] if rows and kept and (kept[0].values or is_single) else kept

    def as_jinja(self, rule: Rule) -> str:
        names = list(map(self._table.variable, rule.columns))
        if rule.compares:
            return f" {rule.bounds[0][0]} ".join(names)
        return " and ".join(f"{' - '.join(names)} {sign} {limit:f}" for sign, limit in rule.bounds)
