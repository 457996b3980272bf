"""The names and symbols of units and currencies."""

import dataclasses
import functools
import re
from collections.abc import Iterator

from d2t_jax.matching.tokens import fold


def _table(rows: str) -> list[list[str]]:
    return [row.strip().split("|") for row in re.split(r"[;\n]", rows)]


_CURRENCIES = _table(
    """£|GBP|pounds|pound; $|USD|dollars|dollar|US dollars; €|EUR|euros|euro; ¥|JPY|yen
    ₹|INR|rupees|rupee; Fr.|CHF|francs|franc|Franken; ₩|KRW|won; ₺|TRY|lira; zł|PLN|zloty|zlotys
    ₽|RUB|rubles|roubles|ruble; R$|BRL|reais; kr|SEK|kronor; kr|NOK|kroner; ¥|CNY|yuan"""
)
"""The first two names of each may also stand before the amount."""
_MEASURES = _table(
    """%|percent|per cent|Prozent; *|stars|star; "|inches|inch|in|Zoll; '|feet|foot|ft
    °C|degrees Celsius|degrees C|Grad Celsius; °F|degrees Fahrenheit|degrees F; °|degrees|degree
    mm|millimetres|millimeters|millimetre|millimeter; m|metres|meters|metre|meter
    cm|centimetres|centimeters|centimetre|centimeter|Zentimeter
    km|kilometres|kilometers|kilometre|kilometer; mg|milligrams|milligram; g|grams|gram|Gramm
    kg|kilograms|kilogram|kilos|Kilogramm; lb|lbs|pounds|pound; oz|ounces|ounce
    ml|millilitres|milliliters|millilitre|milliliter; l|L|litres|liters|litre|liter
    V|volts|volt; W|watts|watt; kW|kilowatts|kilowatt; h|hours|hour; min|minutes|minute"""
)
_AMOUNT = r"(?<![\d.,])[-−]?\d+(?:[.,]\d+)*(?: (?:thousand|million|billion))?"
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


@dataclasses.dataclass(frozen=True)
class _Unit:
    names: tuple[str, ...]
    leading: tuple[str, ...]
    """The names that may stand before the amount."""

    @functools.cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds an amount of this unit, and captures it in its first or second group."""
        tail = r"(?!\d)" if self.leading else ""  # In "20-£25" the sign belongs to the 25.
        return re.compile(
            rf"(?<![^\W\d])(?:{_either(self.leading)}) ?({_AMOUNT})"
            rf"|({_AMOUNT})[ -]?(?:{_either(self.names)})(?![^\W\d]){tail}"
        )


def _either(names: tuple[str, ...]) -> str:
    # Case tells 5 m from 5M, and 5 g from 5G.
    spelled = [re.escape(x) if len(x) == 1 else f"(?i:{re.escape(x)})" for x in names]
    return "|".join(sorted(spelled, key=len, reverse=True)) or "(?!)"


def _pieces(text: str) -> list[str]:
    return re.findall(r"[^\W\d]+|[^\w\s]", text.lower())


_UNITS = {
    _Unit(tuple(names), tuple(names[:leading])): {_pieces(name)[0] for name in names}
    for table, leading in ((_CURRENCIES, 2), (_MEASURES, 0))
    for names in table
}
"""Each unit with the beginnings of its names, which spare most values its pattern."""


def _units_in(value: str) -> list[_Unit]:
    pieces = _pieces(value) if any(map(str.isdigit, value)) else []
    likely = (unit for unit, starts in _UNITS.items() if not starts.isdisjoint(pieces))
    return [unit for unit in likely if unit.pattern.search(value)] if pieces else []


def with_other_names(value: str) -> Iterator[str]:
    """For "12.50 €": "€12.50", "EUR 12.50", "12.50 euros" and so on."""
    texts = [value.replace("US$", "$")]
    for unit in _units_in(texts[0])[:_MOST_UNITS]:
        layouts = [rf"\1\2{' ' * x[0].isalpha()}{x} " for x in unit.names]
        layouts += [rf"{x}{' ' * x[0].isalpha()}\1\2" for x in unit.leading]
        texts += [unit.pattern.sub(layout, text) for text in texts for layout in layouts]
    return iter(texts[1:])


def is_price(value: str) -> bool:
    return any(unit.leading for unit in _units_in(value))


@functools.lru_cache(maxsize=1 << 14)
def named_by(predicate: str) -> frozenset[str]:
    """The units that this predicate lets a text glue to a number: "5A" for "current (A)"."""
    listed = fold(predicate).replace("_", " ")
    named = {unit for unit, names in _NAMED_BY.items() if re.search(rf"\b(?:{names})\b", listed)}
    return frozenset(named.union(re.findall(r"[(\[]([^\W\d]+)[)\]]", listed)))
