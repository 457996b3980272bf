"""Where a text states its values."""

from collections.abc import Sequence

from d2t_jax.data.records import Fact, Span
from d2t_jax.matching import Matcher
from d2t_jax.matching.renderings import spelled


def mentions(facts: Sequence[Fact], text: str) -> dict[str, list[Span]]:
    """The matcher's spans, with the marks that belong to a value, as in "Apple Inc."."""
    stated = Matcher().match(facts, text).stated
    return {
        name: [_widened(span, spelled(name), text) for span in spans]
        for name, spans in stated.items()
    }


def _widened(span: Span, value: str, text: str) -> Span:
    start = text.find(value, max(0, span[1] - len(value)), span[0] + len(value))
    return span if start < 0 else (start, start + len(value))
