"""Converts an amount from one unit to another of the same measure."""

from d2t_jax.language.units import Unit

_INCH, _FOOT, _YARD, _MILE = 0.0254, 0.3048, 0.9144, 1609.344
_POUND, _GALLON, _IMPERIAL_GALLON = 453.59237, 3.785411784, 4.54609
_HOUR, _DAY, _YEAR = 3600, 86400, 365.2425 * 86400


def _metric(name: str, *prefixes: str) -> dict[str, float]:
    powers = {"nano": -9, "micro": -6, "milli": -3, "centi": -2, "deci": -1, "": 0, "hecto": 2}
    powers |= {"kilo": 3, "mega": 6, "giga": 9, "tera": 12}
    return {prefix + name: 10.0 ** powers[prefix] for prefix in ("", *prefixes)}


# Each scale has the sizes of some units, by their names in `units`. A unit that has two
# definitions, as the gallon and the gigabyte do, is on two scales.
_SCALES: list[dict[str, float]] = [
    {
        **_metric("meter", "nano", "micro", "milli", "centi", "kilo"),
        "inch": _INCH,
        "foot": _FOOT,
        "yard": _YARD,
        "mile": _MILE,
        "nautical-mile": 1852,
    },
    {
        "square-centimeter": 1e-4,
        "square-meter": 1,
        "hectare": 1e4,
        "square-kilometer": 1e6,
        "square-inch": _INCH**2,
        "square-foot": _FOOT**2,
        "square-yard": _YARD**2,
        "square-mile": _MILE**2,
        "acre": _MILE**2 / 640,
    },
    {
        **_metric("liter", "milli", "centi", "deci"),
        "cubic-meter": 1e3,
        "cubic-kilometer": 1e12,
        "cubic-inch": 1e3 * _INCH**3,
        "cubic-foot": 1e3 * _FOOT**3,
        "gallon": _GALLON,
        "pint": _GALLON / 8,
        "cup": _GALLON / 16,
        "fluid-ounce": _GALLON / 128,
    },
    {**_metric("liter", "milli"), "gallon": _IMPERIAL_GALLON, "pint": _IMPERIAL_GALLON / 8},
    {
        **_metric("gram", "micro", "milli", "kilo"),
        "tonne": 1e6,
        "pound": _POUND,
        "ounce": _POUND / 16,
        "carat": 0.2,
    },
    {
        **_metric("second", "milli"),
        "minute": 60,
        "hour": _HOUR,
        "day": _DAY,
        "week": 7 * _DAY,
        "month": _YEAR / 12,
        "year": _YEAR,
    },
    {
        "meter-per-second": 1,
        "km/s": 1e3,
        "kilometer-per-hour": 1e3 / _HOUR,
        "mile-per-hour": _MILE / _HOUR,
        "knot": 1852 / _HOUR,
    },
    {"kelvin": 1, "celsius": 1, "fahrenheit": 5 / 9},
    {**_metric("watt", "milli", "kilo", "mega", "giga"), "horsepower": 745.69987, "PS": 735.49875},
    {
        **_metric("joule", "kilo"),
        "kilocalorie": 4184,
        "Wh": 3.6e3,
        "kilowatt-hour": 3.6e6,
        "MWh": 3.6e9,
        "GWh": 3.6e12,
    },
    {
        **_metric("pascal", "hecto", "kilo", "mega"),
        "bar": 1e5,
        "pound-force-per-square-inch": 6894.7573,
        "millimeter-ofhg": 133.32237,
    },
    _metric("byte", "kilo", "mega", "giga", "tera"),
    {"kilobyte": 2**10, "megabyte": 2**20, "gigabyte": 2**30, "terabyte": 2**40},
    {"kbps": 1e3, "Mbps": 1e6, "Gbps": 1e9},
    _metric("hertz", "kilo", "mega", "giga"),
    _metric("ampere", "milli"),
    {"mV": 1e-3, "volt": 1, "kV": 1e3},
    {"mAh": 1e-3, "Ah": 1},
    {"percent": 1e-2, "‰": 1e-3, "ppm": 1e-6, "ppb": 1e-9},
    {"cent": 1, "USD": 100},
    {"cent": 1, "EUR": 100},
    {"pence": 1, "GBP": 100},
]
_ZEROS = {"celsius": 273.15, "fahrenheit": 459.67}
"""How far above absolute zero each of these begins, in its own degrees."""


def converted(
    amount: float, source: Unit, target: Unit, is_difference: bool = False
) -> list[float]:
    """The amount under each definition of the two units. None fits metres and grams, or $ and €."""
    own, other = (unit.name.removeprefix(f"{unit.measure}-") for unit in (source, target))
    start, end = (0 if is_difference else _ZEROS.get(name, 0) for name in (own, other))
    scales = (sizes for sizes in _SCALES if own in sizes and other in sizes)
    return [(amount + start) * sizes[own] / sizes[other] - end for sizes in scales]
