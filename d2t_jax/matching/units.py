"""The other ways to write an amount that has a unit or a currency."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from d2t_jax.language import units
from d2t_jax.language.numbers import SCALE
from d2t_jax.language.units import Unit
from d2t_jax.language.words import fold

_AMOUNT = re.compile(
    r"(?:(?<![^\W\d])(?P<sign>[A-Za-z]{3}|Fr\.|zł|kr|R?[^\w\s.,−-]) ?)?"
    rf"(?<![\d.,])(?P<number>[-−]?\d+(?:[.,]\d+)*(?: (?:{SCALE}))?)"
)
_MOST_UNITS = 2
"""The renderings of a value multiply with each unit in it."""
_NAMED_BY = {
    "a": "amps?|amperes?|amperage|current",
    "s": "seconds?|secs?|duration",
    "k": "kelvin|temperature",
    "c": "celsius|temperature",
    "f": "fahrenheit|temperature",
    "p": "resolution|pence",
}
"""A letter after a number is a unit only under such a predicate, since 12A is also a seat."""


class _Amount(NamedTuple):
    number: str
    start: int
    end: int
    """Its span takes in the unit."""
    units: frozenset[Unit]


def _amounts(value: str) -> Iterator[_Amount]:
    for found in _AMOUNT.finditer(value):
        number = found["number"]
        if currencies := frozenset(x for x in units.named(found["sign"] or "") if x.leading):
            yield _Amount(number, *found.span(), currencies)
            continue
        spelling, end = next(units.following(value, found.end()), ("", 0))
        # Case tells 5 m from 5M, and 5 g from 5G. In "20-£25" the sign belongs to the 25.
        own = {x for x in units.named(spelling) if len(spelling) > 1 or spelling in x.symbols}
        if own := {x for x in own if not (x.leading and value[end : end + 1].isdigit())}:
            yield _Amount(number, found.start("number"), end, frozenset(own))


def with_other_names(value: str) -> Iterator[str]:
    """For "12.50 €": "€12.50", "EUR 12.50", "12.50 euros" and so on."""
    texts = [value.replace("US$", "$")]
    found = dict.fromkeys(unit for amount in _amounts(texts[0]) for unit in sorted(amount.units))
    for unit in list(found)[:_MOST_UNITS]:
        layouts = [f"{{}}{' ' if x[0].isalpha() else ''}{x} " for x in units.spellings(unit)]
        layouts += [f"{x}{' ' if x[0].isalpha() else ''}{{}}" for x in unit.leading]
        texts += [variant for text in texts for variant in _rewritten(text, unit, layouts)]
    return iter(texts[1:])


def _rewritten(text: str, unit: Unit, layouts: list[str]) -> Iterator[str]:
    amounts = [amount for amount in _amounts(text) if unit in amount.units]
    for layout in layouts if amounts else ():
        variant = text
        for number, start, end, _ in reversed(amounts):
            variant = variant[:start] + layout.format(number) + variant[end:]
        yield variant


def is_price(value: str) -> bool:
    return any(unit.leading for amount in _amounts(value) for unit in amount.units)


@functools.lru_cache(maxsize=1 << 14)
def named_by(predicate: str) -> frozenset[str]:
    """The units that this predicate lets a text glue to a number: "5A" for "current (A)"."""
    listed = fold(predicate).replace("_", " ")
    named = {unit for unit, names in _NAMED_BY.items() if re.search(rf"\b(?:{names})\b", listed)}
    return frozenset(named.union(re.findall(r"[(\[]([^\W\d]+)[)\]]", listed)))
