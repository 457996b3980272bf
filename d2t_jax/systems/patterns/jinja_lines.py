"""Runs the lines that have Jinja on a table's rows."""

import collections
import functools
from collections.abc import Callable, Collection
from typing import Any

import babel.numbers

from d2t_jax.data import flags
from d2t_jax.data.readers.reading import Malformed, error_at
from d2t_jax.data.records import ROWS, Header, Item
from d2t_jax.language import Language
from d2t_jax.language.notation import Notation
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.expressions import CompiledLine, LineRun
from d2t_jax.systems.patterns.filters import Filters
from d2t_jax.systems.patterns.lines import Patterns, column_key
from d2t_jax.systems.patterns.rows import Objects, RowValues, Several, notations_of
from d2t_jax.systems.patterns.usage import Usage
from d2t_jax.systems.patterns.values import EMPTY, Cell, Member
from d2t_jax.templates import Slot

_TEST = "meets its Jinja's test number {}"
_MEMBER = "has an object with {}"


class JinjaLines:
    def __init__(
        self,
        patterns: Patterns,
        language: Language,
        header: Header | None,
        wording: Callable[[Slot], formats.Writer],
        usage: Usage,
    ) -> None:
        self._patterns, self._language, self._usage = patterns, language, usage
        self._notations, self._wording = notations_of(header), functools.cache(wording)
        self._cell = functools.lru_cache(1 << 12)(self._read)
        filters = Filters(language, splits_cells=bool(header and header.is_whole))
        self._programs = {
            place: CompiledLine(line.jinja.source, line.template.slots, filters)
            for place, line in enumerate(patterns.lines)
            if line.jinja
        }
        self._unseen = collections.defaultdict[str, list[tuple[int, str]]](list)
        """The paths that no object of a list has had yet, which may be misspelt."""
        for place, program in self._programs.items():
            for path in sorted(program.names.members):
                usage.expect(*(expected := (patterns.lines[place].number, _MEMBER.format(path))))
                self._unseen[column_key(path)].append(expected)
            for test in range(program.names.tests):
                usage.expect(patterns.lines[place].number, _TEST.format(test + 1))

    def run(
        self, row: RowValues, usable: int, flagged: Collection[str]
    ) -> tuple[dict[int, LineRun], list[str]]:
        """What each `usable` line writes for the row, by its place, and why any of them failed."""
        answers = set(map(column_key, flagged))

        def read(name: str) -> Cell | tuple[Cell | Member, ...] | None:
            if isinstance(value := row.get(column_key(name)), Objects):
                inside = "" if column_key(name) == ROWS else f"{name}."
                return tuple(self._member(name, inside, item) for item in value.items)
            if isinstance(value, Several):
                return tuple(self._cell(name, item) for item in value.items)
            if value in flags.LETTERS and column_key(name) in answers:
                value = flags.LETTERS[value]
            return None if value is None else self._cell(name, value)

        runs, failures = {}, []
        for place in (place for place in self._programs if usable >> place & 1):
            number = self._patterns.lines[place].number
            try:
                runs[place] = run = self._programs[place].run(read)
            except Malformed as problem:
                raise error_at(self._patterns.path, number, problem) from None
            for test in run.met:
                self._usage.see(number, _TEST.format(test))
            if run.failure:
                failures.append(f"line {number} is not used, as {run.failure}")
        return runs, failures

    def _member(self, column: str, inside: str, item: Item, prefix: str = "") -> Member:
        """The part of `item` below `prefix`. `inside` is the path of the item in its record."""

        def get(path: str) -> Any:
            if (found := find(prefix + path)) is not EMPTY and self._unseen:
                for expected in self._unseen.pop(column_key(path), ()):
                    self._usage.see(*expected)
            return found

        def find(path: str) -> Any:
            key = column_key(path)
            value = item.get(path) or next((item[x] for x in item if column_key(x) == key), None)
            if value is None:
                has_more = any(column_key(other).startswith(f"{key}.") for other in item)
                return self._member(column, inside, item, f"{path}.") if has_more else EMPTY
            if isinstance(value, str):
                return self._cell(inside + path, " ".join(value.split()))
            return tuple(
                self._cell(inside + path, " ".join(each.split()))
                if isinstance(each, str)
                else self._member(column, f"{inside}{path}.", each)
                for each in value
            )

        return Member(column, get)

    def _read(self, name: str, text: str) -> Cell:
        notation, number = self._notations.get(column_key(name), Notation()), None
        words, doubt = self._wording(Slot(name))(text)
        amount, unclear = formats.amount_of(text, notation, ",")
        if amount and not amount.has_unit:
            number = amount.number
            if unclear:  # Only now is the language needed, which may take time to detect.
                mark = babel.numbers.get_decimal_symbol(self._language.locale or "en")
                doubt = doubt or formats.amount_of(text, notation, mark)[1]
        sibling = functools.partial(self._cell, name)
        return Cell(name, text, words, number, doubt, notation.day_first, sibling)
