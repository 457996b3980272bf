"""What the page's script shows of each input: its facts, and each text with its values marked."""

from typing import Any

from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.matching import Matcher
from d2t_jax.studies.reports.comparisons import Comparison

MOST_EXAMPLES = 5000


def examples(comparison: Comparison) -> dict[str, Any]:
    shown = spread(list(enumerate(comparison.records)), MOST_EXAMPLES)
    return {
        "systems": list(comparison.texts),
        "inputs": [
            {
                "number": index + 1,
                "category": record.category,
                "facts": record.facts or [["", "source", record.source]],
                "references": record.references,
                "texts": [
                    _marked(record, texts[index], comparison.matcher)
                    for texts in comparison.texts.values()
                ],
            }
            for index, record in shown
        ],
    }


def _marked(record: Record, text: str, matcher: Matcher) -> dict[str, list[str]]:
    """Every second part states a value. Offsets would not do: a browser counts in UTF-16."""
    match = matcher.match(record.facts, text)
    parts, done = [], 0
    for start, end in sorted({span for spans in match.stated.values() for span in spans}):
        if start >= done:
            parts += [text[done:start], text[start:end]]
            done = end
    invented = match.invented_numbers if record.facts else []
    return {"parts": [*parts, text[done:]], "missing": match.lacking, "invented": invented}
