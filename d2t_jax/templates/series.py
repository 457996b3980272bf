"""Words the facts that sum up a series as one clause: "rose from 77.3 in 2001 to 79 in 2020"."""

import collections
import re
from collections.abc import Mapping

from d2t_jax.language import parts_of_speech
from d2t_jax.templates import names, subjects, values
from d2t_jax.templates.clauses import Clause
from d2t_jax.templates.subjects import Cell, Table

_PART = re.compile(r"(.+)\.((?:first|last|lowest|highest)(?:\.at|\.times)?|change)")
_COUNTS = ("rows.count", "list.count")
"""These count points, and nothing that the subject has."""
_LABELS = ("title", "description", "unit")
_SCALED = re.compile(r"\b(?:per|share|rate|ratio|proportion)\b", re.IGNORECASE)
"""Beside such a word, a unit such as "cases" may not be the whole unit."""

Summary = dict[str, Cell]
"""The cells of one series, by their part: "first", "first.at", "lowest.times"."""


def clauses(
    table: Table, cells: list[Cell], axes: Mapping[str, str]
) -> tuple[list[Clause], list[Cell], list[Cell]]:
    """A clause for each series, the cells that belong to none, and those about a lone one.

    `axes` has for each series the name of the column that tells its points apart.
    """
    summaries: dict[str, Summary] = collections.defaultdict(dict)
    for cell in cells:
        if found := _PART.fullmatch(cell.column.spelling):
            summaries[found[1]][found[2]] = cell
    whole = {name: parts for name, parts in summaries.items() if {"lowest", "highest"} <= {*parts}}
    told = {cell for parts in whole.values() for cell in parts.values()}
    others = [x for x in cells if x not in told and not (told and x.column.spelling in _COUNTS)]
    # A file of one series may give its name and its unit in cells of their own.
    labels = {x.name: x for x in others if [*whole] == ["value"] and x.name in _LABELS}
    others = [cell for cell in others if cell not in labels.values()]
    is_scaled = any(_SCALED.search(cell.value) for cell in labels.values())
    said = []
    for column, parts in whole.items():
        name, unit, _ = names.read(table.lexicon, column, "figure", table.noun)
        if "unit" in labels and not is_scaled:
            unit = labels.pop("unit").value
        if "title" in labels:
            first, space, rest = labels.pop("title").value.partition(" ")
            name = parts_of_speech.as_common(first) + space + rest
        axis = axes.get(column.casefold(), "").rpartition(".")[2]
        said.append(_clause(name, unit, parts, table.cell(axis, "").name if axis else ""))
    return said, others, list(labels.values())


def _clause(name: str, unit: str, parts: Summary, axis: str) -> Clause:
    def amount(part: str) -> str:
        value = parts[part].value.lstrip("-+") if part == "change" else parts[part].value
        return values.slot_words(value, unit).get("amount", value)

    def point(part: str) -> str:
        if not (at := parts.get(f"{part}.at")):
            return amount(part)
        # Of several points that tie, the summary has the earliest.
        is_tied = f"{part}.times" in parts
        if when := subjects.when(at._replace(name=axis)):
            return f"{amount(part)}{', first reached' if is_tied else ''} {when}"
        label = f"{axis} {at.value}".strip() if values.is_number(at.value) else at.value
        return amount(part) if is_tied else f"{amount(part)} ({label})"

    is_past = "last.at" in parts and values.is_past(parts["last.at"].value)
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
