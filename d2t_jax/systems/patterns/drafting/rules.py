"""Conditions on a table's rows, and the search for one that parts two sets of examples."""

import math
import operator
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.lines import Condition, escaped
from d2t_jax.systems.patterns.rows import RowValues

_SIGNS = {
    "<": operator.lt,
    ">": operator.gt,
    "==": operator.eq,
    "<=": operator.le,
    ">=": operator.ge,
}


class Rule(NamedTuple):
    """A column has one of some values, or a number or a difference of two lies beyond a bound."""

    columns: tuple[str, ...]
    values: tuple[str, ...] = ()
    is_negated: bool = False
    sign: str = ""
    bound: Decimal = Decimal()
    states: bool = False
    """A line with this condition says the value in words of its own."""

    @classmethod
    def among(cls, key: str, values: Iterable[str]) -> "Rule":
        return cls((key,), tuple(sorted(set(values))))

    @classmethod
    def unless(cls, key: str, values: Iterable[str]) -> "Rule":
        return cls.among(key, values)._replace(is_negated=True)

    @classmethod
    def stating(cls, key: str, value: str) -> "Rule":
        return cls((key,), (value,), states=True)

    def holds(self, table: ExampleTable, row: RowValues) -> bool:
        if not self.sign:
            return (table.value(self.columns[0], row) in self.values) != self.is_negated
        amount = quantity(table, self.columns, row)
        return amount is not None and _SIGNS[self.sign](amount, self.bound)


def quantity(table: ExampleTable, columns: Sequence[str], row: RowValues) -> Decimal | None:
    """The number in one column, or the difference between two."""
    first, *rest = (table.number(key, row.get(key, "")) for key in columns)
    return None if first is None or None in rest else first - sum(filter(None, rest))


def order_of(table: ExampleTable, columns: Sequence[str], row: RowValues) -> Rule:
    """Which of the row's two numbers is the greater, or what the sign of one is."""
    amount = quantity(table, columns, row) or 0
    return Rule(tuple(columns), sign=">" if amount > 0 else "<" if amount else "==")


def extent_of(
    table: ExampleTable, columns: Sequence[str], rows: Sequence[RowValues], own: RowValues
) -> Iterator[Rule]:
    """The bounds for a word of these rows, if all their margins are narrow or all are wide.

    A margin is a signed number, or the difference of two. The bounds are on the side of `own`.
    """

    def margins(some: Iterable[RowValues]) -> list[Decimal]:
        return sorted(abs(x) for row in some if (x := quantity(table, columns, row)))

    shown, every = margins(rows), margins(table.example_rows)
    if shown and (side := quantity(table, columns, own)):
        middle = statistics.median_low(every)
        below, above = ("<=", ">=") if side > 0 else (">=", "<=")
        if shown[0] > middle:
            yield Rule(tuple(columns), sign=above, bound=shown[0].copy_sign(side))
        elif shown[-1] <= middle < every[-1]:
            yield Rule(tuple(columns), sign=below, bound=shown[-1].copy_sign(side))


def typed(table: ExampleTable, rules: Collection[Rule]) -> str:
    """The conditions as a line has them. The lists of one column's values become one."""
    conditions, tests = [], []
    listing = [rule for rule in rules if not rule.sign]
    for key in dict.fromkeys(rule.columns[0] for rule in listing):
        own = [rule for rule in listing if rule.columns[0] == key]
        barred = {value for rule in own if rule.is_negated for value in rule.values}
        allowed = [set(rule.values) for rule in own if not rule.is_negated]
        values = set.intersection(*allowed) - barred if allowed else barred
        states = any(rule.states for rule in own)
        conditions += [Condition(table.names[key], tuple(sorted(values)), states, not allowed)]
    for rule in (rule for rule in rules if rule.sign):
        names = list(map(table.variable, rule.columns))
        if len(names) == 2 and not rule.bound:
            tests.append(f" {rule.sign} ".join(names))
        else:
            tests.append(f"{' - '.join(names)} {rule.sign} {rule.bound:f}")
    test = escaped(" and ".join(dict.fromkeys(tests)))
    return "".join(str(x) for x in conditions if x.values) + (test and f"{{if {test}}}")


def parting(
    table: ExampleTable, keys: Iterable[str], rows: Sequence[RowValues], others: Sequence[RowValues]
) -> Iterator[tuple[float, Rule]]:
    """Each rule on one column that all the `rows` meet, with how often chance would do as well.

    A threshold must bar all the `others`. It lies at the last value that the `rows` show.
    """
    for key in (key for key in keys if all(key in row for row in rows)):
        rivals = [row for row in others if key in row]
        values = {table.value(key, row) for row in rows}
        rules = [Rule.among(key, values)] if len(values) == 1 and key in table.categories else []
        amounts = [quantity(table, [key], row) for row in rows if key in table.computable]
        if found := None not in amounts and [x for x in amounts if x is not None]:
            rules += [Rule((key,), sign=">=", bound=min(found))]
            rules += [Rule((key,), sign="<=", bound=max(found))]
        for rule in rules:
            exceptions = sum(rule.holds(table, row) for row in rivals)
            if not (rule.sign and exceptions):
                ways = math.comb(len(rows) + exceptions, len(rows))
                yield ways / math.comb(len(rows) + len(rivals), len(rows)), rule
