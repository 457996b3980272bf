"""Finds where an example has a cell's value, and the slot that writes it so for any row."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from d2t_jax.data.records import Fact, Record, Span
from d2t_jax.language import Language, dates, numbers, units
from d2t_jax.language.words import gender_of
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.filters import Filters
from d2t_jax.systems.patterns.lines import column_key
from d2t_jax.systems.patterns.rows import RowValues
from d2t_jax.templates import Kind, Slot
from d2t_jax.templates.mining import mine

_DATE_PARTS = ("MMMM y", "EEEE", "d. MMMM", "d MMMM", "MMMM d", "d MMM", "MMM d", "MMMM", "y")
_SCALES = [Decimal(f"{10**power}") for power in (0, 3, 6, 9, -2)]
_LONGEST_JOINT = len(", and the ")
_LONGEST_ENDING = 2


class SlotMention(NamedTuple):
    """A slot with `words` stands for those words, and for the condition that its fact gives."""

    span: Span
    slots: tuple[Slot, ...]
    """One for each column that has this value."""
    rounding: str = ""
    """For a rounded number, the test of the rows that are rounded in the same direction."""


@dataclasses.dataclass(frozen=True)
class JinjaSlot(Slot):
    expression: str = ""
    tests: tuple[str, ...] = ()
    """What a row must meet."""
    ties: tuple[str, ...] = ()
    """The columns that have the same value in the example, which may mean any of them."""


class MentionFinder:
    def __init__(self, table: ExampleTable, profile: DataProfile, language: Language) -> None:
        self._table, self._profile, self._language = table, profile, language
        self._filters = Filters(language, splits_cells=True).by_name()
        self._lists = {
            key
            for row, text in zip(table.example_rows, table.texts, strict=True)
            for key in row.keys() - table.numeric
            if row[key].lower() not in text.lower() and any(self._listed(key, row[key], text))
        }

    def __call__(self, example: Record) -> list[SlotMention]:
        """From the left. A stretch of the text goes to the longest mention that claims it."""
        row, text = self._table.row_of(example), example.references[0]
        aligned = list(self._aligned(example))
        exact = [
            x for key in sorted(self._lists & row.keys()) for x in self._listed(key, row[key], text)
        ]
        exact += [mention for mention in aligned if not mention.slots[0].words]
        stated = {column_key(slot.name) for mention in exact for slot in mention.slots}
        computed = [
            x for key in row if key not in stated for x in self._computed(key, row[key], text)
        ]
        found: list[SlotMention] = []
        claims = [*exact, *computed, *(x for key in row for x in self._unwritable(key, row, text))]
        for new in (*sorted(claims, key=lambda x: x.span[0] - x.span[1]), *aligned):
            if all(new.span[1] <= old.span[0] or old.span[1] <= new.span[0] for old in found):
                found.append(new)
        return sorted(found, key=lambda mention: mention.span)

    def _unwritable(self, key: str, row: RowValues, text: str) -> Iterator[SlotMention]:
        """Where the text has the cell in a form that no slot writes: "the 1st of May", "2 kg".

        Another column that happens to hold that 1 or 2 is not meant there.
        """
        from babel.dates import format_date

        table, locale, pattern = self._table, self._language.locale, ""
        if locale and (day := dates.date_of(row[key], table.notation(key).day_first)):
            month = re.escape(format_date(day, "MMMM", locale)[:3])
            nth = rf"{day.day}[^\W\d]{{0,3}}"
            pattern = rf"{month}\w*\.? (?:the )?{nth}|{nth}\.? (?:\w\w )?{month}\w*"
        elif (number := table.number(key, row[key])) and number % 1 and 0 < number < 10:
            own = filter(units.named, re.findall(r"[^\W\d_]+", f"{table.names[key]} {row[key]}"))
            near = f"(?:{math.floor(number)}|{math.ceil(number)})"
            pattern = "|".join(f"{near} ?{x}" for x in own if x not in ("in", "In"))
        bounded = rf"(?<![\w.,])(?:{pattern})(?!\w|[.,]\d)"
        for found in re.finditer(bounded, text, re.IGNORECASE) if pattern else ():
            name = table.names[key]
            slot = Slot(name, words=found[0], facts=(Fact("", name, row[key]),), kind=Kind.FIGURE)
            yield SlotMention(found.span(), (slot,))

    def _aligned(self, example: Record) -> Iterator[SlotMention]:
        row, start = self._table.row_of(example), 0
        template = mine(self._profile.align(example, example.references[0]))
        for before, mined in zip(template.texts, template.slots, strict=False):
            start += len(before)
            keys = [self._table.subject] * (mined.kind == Kind.SUBJECT)
            keys += [column_key(fact.predicate) for fact in mined.facts]
            options = [self._slot(key, row[key], mined.words) for key in dict.fromkeys(keys)]
            is_pronoun = any(gender_of(x, self._language.base) for x in mined.words.lower().split())
            if options := [x for x in options if not x[0].words] or options[: not is_pronoun]:
                yield SlotMention(
                    (start, start + options[0][1]), tuple(slot for slot, _ in options)
                )
            start += len(mined.words)

    def _slot(self, key: str, cell: str, written: str) -> tuple[Slot, int]:
        """With the length of what it writes, which leaves out a unit or an ending."""
        table, name = self._table, self._table.names[key]
        if key == table.subject:
            return Slot(name, kind=Kind.SUBJECT), len(written)
        answer, kind = table.answer(key, cell), Kind.FIGURE if key in table.numeric else Kind.WORD
        options = [(cell, written), (cell.removesuffix("."), written)]
        if (amount := table.amount(key, cell)) and amount.after and " " in written:
            options.append((cell.removesuffix(amount.after), written.split()[0]))
        elif cell[-1].islower() and len(written) <= len(cell) + _LONGEST_ENDING:
            options.append((cell, written[: len(cell)]))
        for value, words in () if answer else options:
            if fitting := formats.fitting(value, words, self._language, table.notation(key)):
                return Slot(name, fitting[0], kind=kind), len(words)
        is_same = amount and amount.number == table.number(key, written)  # £120 for £120.00
        if kind == Kind.FIGURE and (is_same or numbers.is_cardinal(written)):
            return Slot(name, kind=kind), len(written)
        fact, kind = Fact("", name, answer or cell), Kind.ANSWER if answer else kind
        return Slot(name, words=written, facts=(fact,), kind=kind), len(written)

    def _listed(self, key: str, cell: str, text: str) -> Iterator[SlotMention]:
        """The cell's items in any order, if the text has all of them close together."""
        is_piped = any("|" in row.get(key, "") for row in self._table.example_rows)
        items = self._filters["split"](cell, "|" if is_piped else None)
        spans = sorted(span for item in items for span in _spans(item, text)[:1])
        gaps = (after[0] - before[1] for before, after in itertools.pairwise(spans))
        if items and len(spans) == len(items) and all(gap <= _LONGEST_JOINT for gap in gaps):
            start, end = spans[0][0], spans[-1][1]
            lower = "common" if self._language.is_english and not cell.isupper() else "lower"
            steps = [self._table.variable(key), 'split("|")' if is_piped else "split"]
            steps += [lower, "list_of"] if text[start:end].islower() else ["list_of"]
            if self._language.is_english and text[:start].endswith((" a ", " an ")):
                start = text.rindex(" ", 0, start - 1) + 1  # The article is the first item's own.
            slot = JinjaSlot(self._table.names[key], expression=" | ".join(steps))
            yield SlotMention((start, end), (slot,))

    def _computed(self, key: str, cell: str, text: str) -> Iterator[SlotMention]:
        """Each part of a date and each rounding of a number that the text has, the finest first."""
        from babel.dates import format_date

        table, locale = self._table, self._language.locale
        variable, number = table.variable(key), table.number(key, cell)

        def mentions(words: str, expression: str, *tests: str, side: str = "") -> list[SlotMention]:
            slot = JinjaSlot(table.names[key], kind=Kind.FIGURE, expression=expression, tests=tests)
            return [SlotMention(span, (slot,), side) for span in _spans(words, text)]

        if locale and (day := dates.date_of(cell, table.notation(key).day_first)):
            for part in _DATE_PARTS:
                yield from mentions(format_date(day, part, locale), f'{variable} | date("{part}")')
        elif locale and number and key in table.computable:
            size = f"({variable} | abs)" if number < 0 else variable
            for scale, places in itertools.product(_SCALES, range(2, -7, -1)):
                exact, source = abs(number) / scale, size if scale == 1 else f"({size} / {scale})"
                # With fewer than two digits left, a number may be far off, or there by chance.
                least = Decimal(10) ** (1 - places) * scale
                if abs(number) >= least:
                    rounded, rounding = self._filters["round"](exact, places), f"round({places})"
                    test = f"{variable} {'<= -' if number < 0 else '>= '}{least.normalize():f}"
                    side = f"{source} {'>' if exact > rounded else '<'} {source} | {rounding}"
                    words, expression = (
                        self._filters["number"](rounded),
                        f"{source} | {rounding} | number",
                    )
                    yield from mentions(words, expression, test, side=side * (exact != rounded))


def _spans(words: str, text: str) -> list[Span]:
    """Where the words stand, in any letter case, and not within a longer word or number."""
    pattern = rf"(?<!\w)(?<!\d[.,:-]){re.escape(words)}(?!\w|[.,:-]\d)"
    return [found.span() for found in re.finditer(pattern, text, re.IGNORECASE)]
