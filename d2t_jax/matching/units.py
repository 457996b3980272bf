"""The names and symbols of units and currencies."""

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


def _pattern(names: list[str], before: list[str]) -> re.Pattern[str]:
    def either(some: list[str]) -> str:
        # Case tells 5 m from 5M, and 5 g from 5G.
        spelled = [re.escape(x) if len(x) == 1 else f"(?i:{re.escape(x)})" for x in some]
        return "|".join(sorted(spelled, key=len, reverse=True)) or "(?!)"

    tail = r"(?!\d)" if before else ""  # In "20-£25" the sign belongs to the 25.
    return re.compile(
        rf"(?<![^\W\d])(?:{either(before)}) ?({_AMOUNT})"
        rf"|({_AMOUNT})[ -]?(?:{either(names)})(?![^\W\d]){tail}"
    )


_UNITS = [
    (_pattern(names, names[:leading]), names, names[:leading])
    for table, leading in ((_CURRENCIES, 2), (_MEASURES, 0))
    for names in table
]
_ANY = re.compile(r"\d[ -]?[^\d\s.,)-]|[£$€¥₹₩₺₽A-Z.r] ?-?\d")


def with_other_names(value: str) -> Iterator[str]:
    """For "12.50 €": "€12.50", "EUR 12.50", "12.50 euros" and so on."""
    plain = value.replace("US$", "$")
    found = [unit for unit in _UNITS if unit[0].search(plain)] if _ANY.search(plain) else []
    texts = [plain]
    for pattern, names, leading in found[:_MOST_UNITS]:
        layouts = [rf"\1\2{' ' * x[0].isalpha()}{x} " for x in names]
        layouts += [rf"{x}{' ' * x[0].isalpha()}\1\2" for x in leading]
        texts += [pattern.sub(layout, text) for text in texts for layout in layouts]
    return iter(texts[1:])


def is_price(value: str) -> bool:
    return any(pattern.search(value) for pattern, _, leading in _UNITS if leading)


@functools.lru_cache(maxsize=1 << 14)
def named_by(predicate: str) -> frozenset[str]:
    """The units that this predicate lets a text glue to a number: "5A" for "current (A)"."""
    listed = fold(predicate).replace("_", " ")
    named = {unit for unit, names in _NAMED_BY.items() if re.search(rf"\b(?:{names})\b", listed)}
    return frozenset(named.union(re.findall(r"[(\[]([^\W\d]+)[)\]]", listed)))
