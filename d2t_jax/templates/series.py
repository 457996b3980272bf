"""Words the facts that sum up a series as one clause: "rose from 77.3 in 2001 to 79 in 2020"."""

import collections
import re

from d2t_jax.language import parts_of_speech
from d2t_jax.templates import names, subjects, values
from d2t_jax.templates.clauses import Clause
from d2t_jax.templates.subjects import Cell, Table

_PART = re.compile(r"(.+)\.((?:first|last|lowest|highest)(?:\.at|\.times)?|change)")
_COUNTS = ("rows.count", "list.count")
"""These count points, and nothing that the subject has."""

Summary = dict[str, Cell]
"""The cells of one series, by their part: "first", "first.at", "lowest.times"."""


def clauses(table: Table, cells: list[Cell]) -> tuple[list[Clause], list[Cell]]:
    """A clause for each series, and the cells that belong to none."""
    summaries: dict[str, Summary] = collections.defaultdict(dict)
    for cell in cells:
        if found := _PART.fullmatch(cell.column.spelling):
            summaries[found[1]][found[2]] = cell
    whole = {name: parts for name, parts in summaries.items() if {"lowest", "highest"} <= {*parts}}
    told = {cell for parts in whole.values() for cell in parts.values()}
    others = [x for x in cells if x not in told and not (told and x.column.spelling in _COUNTS)]
    said = []
    for column, parts in whole.items():
        name, unit, _ = names.read(table.lexicon, column, "figure", table.noun)
        # A file of one series may give its name and its unit in cells of their own.
        for cell in others[:] if name == "value" and len(whole) == 1 else ():
            if cell.name == "title":
                first, space, rest = cell.value.partition(" ")
                name = parts_of_speech.as_common(first) + space + rest
            unit = cell.value if cell.name == "unit" else unit
            others = [x for x in others if x != cell or cell.name not in ("title", "unit")]
        said.append(_clause(name, unit, parts))
        for cell in [x for x in others if x.name == "description" and column == "value"]:
            said.append(
                Clause("series", "is described as ", f'"{cell.value}"', "quote", 0, False, False)
            )
            others.remove(cell)
    return said, others


def _clause(name: str, unit: str, parts: Summary) -> Clause:
    def amount(part: str) -> str:
        value = parts[part].value.lstrip("-+") if part == "change" else parts[part].value
        return values.slot_words(value, unit).get("amount", value)

    def point(part: str) -> str:
        if not (at := parts.get(f"{part}.at")):
            return amount(part)
        # Of several points that tie, the summary has the earliest.
        is_tied = f"{part}.times" in parts
        if when := subjects.when(at):
            return f"{amount(part)}{', first reached' if is_tied else ''} {when}"
        return amount(part) if is_tied else f"{amount(part)} ({at.value})"

    is_past = "last.at" in parts and subjects.is_past(parts["last.at"])
    is_level = parts["lowest"].value == parts["highest"].value
    if is_level:
        verb, rest = "is", amount("lowest")
    elif not {"first", "last", "change"} <= parts.keys():
        verb, rest = "ranges", f"from {point('lowest')} to {point('highest')}"
    else:
        change = parts["change"].value
        if re.search("[1-9]", change):
            verb = "falls" if change.startswith("-") else "rises"
            # A percentage does not change by per cent, but by points.
            by = amount("change").replace("%", " percentage points")
            rest = f"by {by}, from {point('first')} to {point('last')}"
        else:
            verb, rest = "is", f"{point('first')} and again {point('last')}"
        ends = (parts["first"].value, parts["last"].value)
        extremes = [
            f"a {noun} of {point(part)}"
            for part, noun in (("lowest", "low"), ("highest", "peak"))
            if parts[part].value not in ends
        ]
        rest += f", with {' and '.join(extremes)}" if extremes else ""
    if not parts_of_speech.takes_article(name) and parts_of_speech.plural(name) == name:
        verb = parts_of_speech.plural_verb(verb) if verb == "is" or not is_past else verb
    verb = parts_of_speech.past(verb) if is_past else verb
    return Clause(name, f"{verb} ", rest, None, 0, not is_level, False)
