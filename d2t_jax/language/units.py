"""Units and currencies. Their symbols are listed here, and their names come from CLDR."""

import collections
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from d2t_jax.language.detection import WIDELY_READ
from d2t_jax.language.words import word_set

# By measure: each unit's name in CLDR, its symbols, and any names that CLDR lacks.
_TABLE = {
    "length": """nanometer=nm; micrometer=µm|μm|micron|microns; millimeter=mm; centimeter=cm
        meter=m; kilometer=km|kms; inch=in|"|″|Zoll; foot=ft|'; yard=yd|yds; mile=mi
        nautical-mile=nmi; light-year=ly""",
    "area": """square-centimeter=cm²|cm2; square-meter=m²|m2|sqm|sq m; square-kilometer=km²|km2
        square-inch=in²; square-foot=ft²|ft2|sqft|sq ft; square-yard=yd²; square-mile=mi²|sq mi
        hectare=ha; acre=""",
    "volume": """cubic-meter=m³|m3; cubic-kilometer=km³; cubic-inch=in³; cubic-foot=ft³|cu ft
        milliliter=ml|cc|cm³|cm3; centiliter=cl; deciliter=dl
        liter=l|L; gallon=gal|gallon|gallons; pint=; cup=
        fluid-ounce=fl oz|floz|fluid ounce|fluid ounces""",
    "mass": """microgram=µg|μg|mcg; milligram=mg; gram=g|gramme; kilogram=kg|kgs|kilo|kilos
        tonne=t|ton|tons; pound=lb|lbs; ounce=oz; carat=ct""",
    "duration": """millisecond=ms; second=s|sec|secs; minute=min|mins; hour=h|hr|hrs; day=
        week=wk|wks; month=; year=yr|yrs""",
    "speed": "kilometer-per-hour=km/h|kph|kmh; meter-per-second=m/s; mile-per-hour=mph"
    "; knot=kn|kt|kts",
    "temperature": "celsius=°C|Celsius|degrees C; fahrenheit=°F|Fahrenheit|degrees F; kelvin=",
    "power": "milliwatt=mW; watt=W; kilowatt=kW; megawatt=MW; gigawatt=GW; horsepower=hp|bhp",
    "energy": "kilowatt-hour=kWh; kilocalorie=kcal|cal|calorie|calories; kilojoule=kJ; joule=",
    "electric": "volt=V; ampere=amp|amps; milliampere=mA; ohm=Ω",
    "digital": "kilobyte=kB; megabyte=MB; gigabyte=GB; terabyte=TB",
    "frequency": "hertz=Hz; kilohertz=kHz; megahertz=MHz; gigahertz=GHz",
    "pressure": """pascal=Pa; hectopascal=hPa|mbar|millibar|millibars; kilopascal=kPa
        megapascal=MPa; bar=; pound-force-per-square-inch=psi; millimeter-ofhg=mmHg|mm Hg""",
    "concentr": "percent=%|pct; millimole-per-liter=mmol/l",
    "consumption": "mile-per-gallon=mpg",
    "light": "lumen=lm",
    "angle": "degree=°",
}
_NOT_IN_CLDR = {
    "speed": "km/s",
    "energy": "Wh|watt hour|watt hours; MWh|megawatt hour|megawatt hours"
    "; GWh|gigawatt hour|gigawatt hours",
    "electric": "kV|kilovolt|kilovolts; mV; mAh|milliamp hour|milliamp hours; Ah; VA; kVA; kΩ",
    "digital": "kbps; Mbps|Mbit/s; Gbps|Gbit/s",
    "frequency": "rpm; bpm; fps",
    "concentr": "ppm; ppb; mg/dl; mg/l; g/l; kg/m³|kg/m3; ‰",
    "sound": "dB|decibel|decibels",
    "money": "cent|cents; pence",
    "count": "*|star|stars; pcs; px; MP; dpi; PS|pk",
}
_CURRENCIES = """GBP=£|pounds sterling|pound sterling; USD=$|US$; EUR=€; JPY=¥; INR=₹
    CHF=Fr.|Franken; KRW=₩; TRY=₺; PLN=zł; RUB=₽|roubles; BRL=R$|reais; SEK=kr; NOK=kr; CNY=¥"""
_SHORTEST_FOREIGN = 5
"""Shorter names in other languages are often English words, as "pies" and "ans" are."""
_MOST_WORDS = 4
_AS_SPACE = re.compile(r"(?<=\w)-(?=\w)|(?<=^(?:sq|cu|fl))\.")
_DEGREES = re.compile(r"^(?:°|deg(?:rees?)?) ?(?=[CFcf]$)")
_PIECE = re.compile(r"\w+|[^\w\s]")

SIGNS = "$€£¥₹"
"""The currency signs that stand before an amount."""
ALSO_NAMES = word_set("year month week day hour minute min second cup bar star stars")
"""As the name of a column or its last word, these are seldom units: "birth year"."""


class Unit(NamedTuple):
    name: str
    """As CLDR has it, such as length-meter or EUR, or else its first symbol."""
    measure: str
    symbols: tuple[str, ...]

    @property
    def leading(self) -> tuple[str, ...]:
        """The symbols that may stand before the amount, as a currency's code and sign do."""
        return self.symbols[:2] if self.measure == "money" and self.name.isupper() else ()


def _rows(table: str) -> list[tuple[str, tuple[str, ...]]]:
    rows = (row.strip().rpartition("=") for row in re.split(r"[;\n]", table))
    return [(name, tuple(filter(None, symbols.split("|")))) for name, _, symbols in rows]


_IN_CLDR = [
    Unit(f"{measure}-{name}", measure, symbols)
    for measure, table in _TABLE.items()
    for name, symbols in _rows(table)
]
UNITS = [
    *_IN_CLDR,
    *(Unit(x[0], measure, x) for measure, table in _NOT_IN_CLDR.items() for _, x in _rows(table)),
    *(Unit(code, "money", (code, *symbols)) for code, symbols in _rows(_CURRENCIES)),
]
SYMBOLS = frozenset(symbol.casefold() for unit in UNITS for symbol in unit.symbols)
CURRENCY_CODES = frozenset(unit.name.lower() for unit in UNITS if unit.leading)


@functools.cache
def spellings(unit: Unit) -> tuple[str, ...]:
    """Its symbols, its English names, and its plural in the other widely read languages."""
    from babel.numbers import get_currency_name
    from babel.units import format_unit

    def name(count: int, locale: str) -> str:
        return " ".join(format_unit(count, unit.name, "long", locale=locale).split()[1:])

    names: list[str] = []
    if unit.leading:
        names = [get_currency_name(unit.name, count, "en") for count in (2, 1)]
        names += [each.split()[-1] for each in names]
    elif unit in _IN_CLDR:
        names = [name(count, locale) for locale in ("en_GB", "en") for count in (2, 1)]
        foreign = (name(2, locale) for locale in WIDELY_READ[1:])
        names += [each for each in foreign if len(each) >= _SHORTEST_FOREIGN]
    return tuple(dict.fromkeys(filter(None, [*unit.symbols, *names])))


def named(spelling: str) -> frozenset[Unit]:
    """All that a spelling may mean: a pound is a mass, and money. Case tells mW from MW."""
    key = _key(spelling)
    return _index().get(key) or _index().get(key.casefold(), frozenset()) if key else frozenset()


def following(text: str, end: int) -> Iterator[tuple[str, int]]:
    """The units' spellings that follow a number, the longest first, each with its end."""
    stops = [piece.end() for piece in _PIECE.finditer(text, end, end + 40)][: _MOST_WORDS + 1]
    for stop in reversed(stops):
        if named(spelling := text[end:stop].lstrip(" -\u00a0\u202f")):
            yield spelling, stop


def _key(spelling: str) -> str:
    """Evens out what writers vary: "sq. ft", "watt-hours", "km / h" and "deg C"."""
    spaced = " ".join(_AS_SPACE.sub(" ", spelling).split())
    return _DEGREES.sub("°", spaced).replace(" /", "/").replace("/ ", "/")


@functools.cache
def _index() -> dict[str, frozenset[Unit]]:
    found = collections.defaultdict(set)
    own = ((spelling, unit) for unit in UNITS for spelling in spellings(unit))
    for spelling, unit in itertools.chain(own, _compounds()):
        found[_key(spelling).casefold()].add(unit)
        found[_key(spelling)].add(unit)
    return {key: frozenset(units) for key, units in found.items()}


def _compounds() -> Iterator[tuple[str, Unit]]:
    """Areas, volumes and speeds, spelled with any spelling of their parts: "sq kms", "m a sec"."""
    by_name = {unit.name: unit for unit in UNITS}
    by_name["speed-kilometer-per-second"] = by_name["km/s"]
    by_name["volume-cubic-centimeter"] = by_name["volume-milliliter"]
    for name, unit in by_name.items():
        if found := re.fullmatch(r"speed-(\w+)-per-(\w+)", name):
            lengths = spellings(by_name[f"length-{found[1]}"])
            times = spellings(by_name[f"duration-{found[2]}"])
            for parts in itertools.product(lengths, ("/", " per ", " a ", " an "), times):
                yield "".join(parts), unit
        elif found := re.fullmatch(r"\w+-(square|cubic)-(\w+)", name):
            layouts = ("sq {}", "square {}", "{}2", "{}^2", "{}²", "{} squared")
            if found[1] == "cubic":
                layouts = ("cu {}", "cubic {}", "{}3", "{}^3", "{}³", "{} cubed")
            lengths = spellings(by_name[f"length-{found[2]}"])
            yield from ((x.format(length), unit) for x in layouts for length in lengths)
