"""What a chat model is told of a table, so that it can write patterns for all of its rows."""

import collections
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from d2t_jax.data.splits import spread
from d2t_jax.systems.chat.rows import SERIES, as_json, listed
from d2t_jax.systems.chat.sampling import (
    MOST_CATEGORIES,
    TableTraits,
    fewest_covering,
    items_of,
    shape_of,
)
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.rows import RowValues, Several

_logger = logging.getLogger(__name__)
_MOST_COLUMNS = 300
_MOST_ROWS = 10
_MOST_EXAMPLES = 12
_MOST_CELLS = 400
"""Of the rows together, and again of the examples. A wide table shows fewer, but at least two."""
_MOST_ITEMS = 2
_LONGEST_EXAMPLE = 1500
_SAMPLES = 4


class Briefing:
    def __init__(self, table: ExampleTable, instruction: str, fixes_subject: bool) -> None:
        self._fixes_subject = fixes_subject
        self._table, self._traits, self._instruction = table, TableTraits(table), instruction
        self._filled = collections.Counter(key for row in table.rows for key in row)
        usual = sorted(table.columns, key=lambda key: -self._filled[key])[:_MOST_COLUMNS]
        if len(usual) < len(table.columns):
            _logger.warning(
                "The model is shown the %d fullest of the %s columns. --columns names others.",
                len(usual),
                f"{len(table.columns):,}",
            )
        self._keys = [table.subject, *(key for key in table.columns if key in usual)]
        most = max(2, _MOST_CELLS * len(table.rows) // self._filled.total())
        self._examples = sorted(self._telling(table.example_rows, min(most, _MOST_EXAMPLES)))
        others = [row for row in spread(table.rows, 1000) if row not in table.example_rows]
        self._rows = [others[place] for place in self._telling(others, min(most, _MOST_ROWS))]

    def contents(self) -> str:
        """What `text` gives away, in words for the user."""
        parts = [
            f"the ranges and usual values of {listed(self._table.names[x] for x in self._keys)}",
            f"{len(self._rows)} of {len(self._table.rows):,} rows",
            f"{len(self._examples)} examples" if self._examples else "",
            "your instruction" if self._instruction else "",
            "then more rows with their sentences, for it to check",
        ]
        return "; ".join(filter(None, parts))

    def text(self) -> str:
        table, shown = self._table, self._traits.shown
        examples = [
            {
                "row": shown(table.example_rows[place], self._keys),
                "text": table.texts[place][:_LONGEST_EXAMPLE],
            }
            for place in self._examples
        ]
        sections = {
            f"The columns of the table's {len(table.rows):,} rows": map(self._column, self._keys),
            "Lists of objects, as one row has them": self._lists(),
            "Some rows": (shown(row, self._keys) for row in self._rows),
            "Examples of the texts that the user wants": examples,
        }
        bodies = {title: "\n".join(map(as_json, items)) for title, items in sections.items()}
        bodies["Series"] = SERIES if any(record.series for record in table.records) else ""
        bodies["What the user asks for"] = "\n".join(self._wishes())
        return "\n\n".join(f"## {title}\n{body}" for title, body in bodies.items() if body)

    def _telling(self, rows: Sequence[RowValues], most: int) -> list[int]:
        """The places of the rows that differ most, filled up with others at even steps."""
        shows = [set(self._traits.of(row, self._keys)) for row in rows]
        places = [*fewest_covering(shows, most), *spread(range(len(rows)), most)]
        return list(dict.fromkeys(places))[:most]

    def _column(self, key: str) -> dict[str, Any]:
        about = {"column": self._table.names[key], **self._values(key)}
        empty = len(self._table.rows) - self._filled[key]
        return about | ({"empty in rows": empty} if empty else {})

    def _values(self, key: str) -> dict[str, Any]:
        table, traits = self._table, self._traits

        def shown(cells: Sequence[str], most: int) -> list[str]:
            return [traits.abridged(key, cell) for cell in spread(cells, most)]

        cells = [cell for cell, _ in table.values[key].most_common()]
        if any(isinstance(cell, Several) for cell in cells):
            items = list(dict.fromkeys(item for cell in cells for item in items_of(cell)))
            is_few = len(items) <= MOST_CATEGORIES
            return {"a list of items such as": shown(items, len(items) if is_few else _SAMPLES)}
        if len(cells) == 1:
            return {"always": shown(cells, 1)[0]}
        if table.answers(key):
            return {"yes or no": cells}
        if key in table.numeric and (bounds := traits.bounds(key)):
            kind = "numbers" if key in table.computable else "numbers with a unit, not for Jinja"
            about = {kind: f"{bounds[0]} to {bounds[1]}", "such as": shown(cells, 2)}
            odd = [cell for cell in cells if table.number(key, cell) is None]
            return about | ({"and also": shown(odd, _SAMPLES)} if odd else {})
        if key in traits.categories:
            return {"categories": shown(cells, len(cells))}
        # Each shape is shown, so that a rare "Unspecified" among sizes is not missed.
        shapes = {shape_of(cell): cell for cell in reversed(cells)}
        samples = dict.fromkeys([*spread(cells, _SAMPLES), *shapes.values()])
        return {"distinct values": len(cells), "such as": shown(list(samples), len(samples))}

    def _lists(self) -> Iterator[dict[str, Any]]:
        found: dict[str, Any] = {}
        for record in self._table.records:
            for name, items in record.lists.items():
                found[name] = found.get(name) or items
        for name, items in found.items():
            yield {"list": name, "items": self._traits.cut(items, _MOST_ITEMS)}

    def _wishes(self) -> Iterator[str]:
        table, options = self._table, self._table.options
        if self._fixes_subject:
            yield f"The subject column is {as_json(table.names[table.subject])}."
        if options.insists_on("columns"):
            yield "State every one of these columns."
        if options.language:
            yield f"The language's code is {options.language}."
        elif not table.examples:
            yield "Unless told otherwise, write in the language of the table's names and values."
        if self._instruction:
            yield self._instruction
