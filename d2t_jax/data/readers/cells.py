"""The text that a spreadsheet shows for a typed value, under the cell's number format.

Three things differ from the screen, because they depend on the reader's country or would hide the
value: dates are ISO 8601, thousands are not grouped, and a sign or a zero is never only implied.
"""

import datetime
import functools
import math
import numbers
import operator
import re
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|.', re.I | re.S)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?[\d.]+)\]")
_UNSEEN = re.compile(r"[_*].|\[(black|blue|cyan|green|magenta|red|white|yellow|color\s*\d+)\]")
_CODES = {"general": "@", "am/pm": "P", "a/p": "P", "e+": "E", "e-": "E"}
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_DIGITS = re.compile(r"\.?[0#?](?:.*[0#?])?\.?,*")
_FRACTION = re.compile(r"([0#?,]+[\0 ]+)?[0#?]+/([1-9]\d*|[0#?]+)")
_CLOCK = re.compile(r"H+|M+|S+|h+|m+|s+|\.0+|.")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_LITERAL = "\0"
_NOISE = re.compile(r"-?\d+\.\d*(?:0{5}|9{5})\d{1,2}")


class UnknownFormat(Exception):
    """A number format that this module cannot render."""


class _Section(NamedTuple):
    """The part of a number format between two semicolons."""

    layout: str
    """One character for each token: a code such as 0 or h, or _LITERAL for quoted text."""
    shown: Sequence[str]
    """What each token shows if it is not used as a code."""
    condition: tuple[str, float] | None

    def text(self, start: int = 0, end: int | None = None) -> str:
        return "".join(self.shown[start:end])

    @property
    def symbols(self) -> set[str]:
        """The characters that it puts around the digits, but for brackets."""
        return set(self.text()) - set("0#?.,() ")


def cell_text(value: object, number_format: str = "General") -> str:
    """None and NaN are empty. Raises UnknownFormat, but never for the format General."""
    is_general = number_format == "General"
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case str() if not is_general and "@" in number_format:
            return _filled(_sections(number_format)[-1], value)
        case datetime.datetime() | datetime.time() | datetime.timedelta() if not is_general:
            return _moment(value, _sections(number_format)[0])
        case datetime.datetime():
            return _iso(value)
        case datetime.time():
            return str(value).removesuffix(":00")
        case Decimal() if value.is_finite():
            # A price keeps its cents, but not the 9 or 18 places that a warehouse gives any number.
            whole, point, places = f"{value:f}".partition(".")
            return (whole + point + places.rstrip("0" * (len(places) > 8))).rstrip(".")
        case numbers.Integral() if is_general:
            return str(value)
        case numbers.Real() if not math.isnan(value):
            # A spreadsheet keeps 15 digits, which hides the error of binary fractions.
            exact = Decimal(f"{float(value):.15g}")
            if is_general or not exact.is_finite():
                return f"{exact:f}"
            with localcontext(rounding=ROUND_HALF_UP):
                return _number(exact, _sections(number_format))
        case numbers.Real():
            return ""
    return str(value)


def without_noise(cell: str) -> str:
    """1.38 for 1.3800000000000001, which is how a program prints the nearest binary fraction."""
    if len(cell) < 17 or not _NOISE.fullmatch(cell):
        return cell
    rounded = f"{Decimal(f'{float(cell):.15g}'):f}"
    digits, kept = (len(x.replace(".", "").lstrip("-0")) for x in (cell, rounded))
    return rounded if 16 <= digits <= 17 and kept <= 12 else cell


@functools.lru_cache(maxsize=256)
def _sections(number_format: str) -> list[_Section]:
    groups: list[list[str]] = [[]]
    # openpyxl's copy of the built-in accounting format lacks its semicolons.
    for token in _TOKEN.findall(re.sub(r"(?<=[_\\]\))(?=_\()", ";", number_format)):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    return list(map(_section, groups))


def _section(tokens: Sequence[str]) -> _Section:
    parts: list[tuple[str, str]] = []
    condition = None
    for token in tokens:
        lower = token.lower()
        if len(token) == 1 or lower in _CODES:
            parts.append((_CODES.get(lower, lower[0]), token if len(token) == 1 else ""))
        elif token[0] in '"\\':
            parts.append((_LITERAL, token[1:-1] if token[0] == '"' else token[1]))
        elif token.startswith("[$"):  # A currency, and after the hyphen a country.
            parts.append((_LITERAL, token[2:-1].partition("-")[0]))
        elif re.fullmatch(r"\[(h+|m+|s+)\]", lower):  # Elapsed time, which does not wrap around.
            parts += [(code, "") for code in token[1:-1].upper()]
        elif found := _CONDITION.fullmatch(token):
            condition = found[1], float(found[2])
        elif not _UNSEEN.fullmatch(lower):
            raise UnknownFormat
    return _Section("".join(code for code, _ in parts), [text for _, text in parts], condition)


def _filled(section: _Section, value: str) -> str:
    before, found, _ = section.layout.partition("@")
    return section.text(0, len(before)) + value + section.text(len(before) + 1) if found else value


def _number(value: Decimal, sections: Sequence[_Section]) -> str:
    if len(sections) > 1 and "@" in sections[-1].shown:
        sections = sections[:-1]  # The last one is for text.
    sections = sections[:3]
    if (section := _choose(sections, float(value))) is None:
        raise UnknownFormat
    first, has_digits = sections[0], bool(re.search("[0#@]", section.layout))
    if value == 0 and not has_digits and section.symbols - first.symbols in ({"-"}, {"–"}):
        section = first  # Accountants write a dash for zero.
    text = _unsigned(abs(value), section).strip()
    if value >= 0 or not re.search("[1-9]", text):
        return text
    if any(_choose(sections, other) is section for other in (0, float(-value), math.inf)):
        return f"-{text}"
    # A section for negative numbers has its own sign, unless that is only a colour or brackets.
    positive = _choose(sections, float(-value)) or first
    if section.symbols <= positive.symbols - {"-"}:
        return "-" + (text if "(" in positive.text() else re.sub(r"[()]", "", text))
    return text


def _choose(sections: Sequence[_Section], value: float) -> _Section | None:
    usual = [[], [(">=", 0)], [(">", 0), ("<", 0)]][len(sections) - 1]
    for section, default in zip(sections, [*usual, None], strict=True):
        condition = section.condition or default
        if condition is None or _COMPARISONS[condition[0]](value, condition[1]):
            return section
    return None


def _unsigned(value: Decimal, section: _Section) -> str:
    layout = section.layout
    value = value.scaleb(2 * layout.count("%"))
    if "@" in layout:
        return _filled(section, f"{value:f}")
    if found := _FRACTION.search(layout):
        number = _fraction(Fraction(value), found[2], is_mixed=bool(found[1]))
    elif found := _DIGITS.search(layout):
        shown = section.shown[found.start() : found.end()]
        number = f"{value:f}" if "E" in found[0] else _decimal(value, found[0], shown)
    else:
        return section.text()
    return section.text(0, found.start()) + number + section.text(found.end())


def _fraction(value: Fraction, denominator: str, is_mixed: bool) -> str:
    if denominator[0] in "0#?":
        top, bottom = value.limit_denominator(10 ** len(denominator) - 1).as_integer_ratio()
    else:
        top, bottom = int(value * int(denominator) + Fraction(1, 2)), int(denominator)
    if not is_mixed:
        return f"{top}/{bottom}"
    whole, top = divmod(top, bottom)
    return f"{whole or ''} {top}/{bottom}".strip() if top else str(whole)


def _decimal(value: Decimal, layout: str, shown: Sequence[str]) -> str:
    """Literals may stand between the digits, as in the postal code 00000-0000."""
    left, _, right = layout.partition(".")
    if not re.fullmatch("[0#?]*,*", right):
        raise UnknownFormat
    # Each comma after the last digit divides by a thousand.
    thousands = len(left) - len(left.rstrip(",")) + right.count(",")
    rounded = f"{value.scaleb(-3 * thousands):.{len(right.rstrip(','))}f}"
    whole, _, decimals = rounded.partition(".")
    digits = list(whole.zfill(left.count("0")))
    backwards = [
        (digits.pop() if digits else "") if code in "0#?" else text
        for code, text in reversed(list(zip(left, shown, strict=False)))
        if code != ","
    ]
    decimals = decimals.rstrip("0").ljust(right.count("0"), "0")
    return "".join([*digits, *reversed(backwards)]) + (f".{decimals}" if decimals else "")


def _moment(
    value: datetime.datetime | datetime.time | datetime.timedelta, section: _Section
) -> str:
    layout = section.layout
    if re.search(r"[#?]|^[^s.]*0", layout.lower()):  # A number with a unit, as in 0.0 m.
        raise UnknownFormat
    has_time = bool(re.search("[hsHMS]", layout))
    if isinstance(value, datetime.timedelta):
        return _clock(value.total_seconds(), section)
    if isinstance(value, datetime.datetime) and (re.search("[dy]", layout) or not has_time):
        return _iso(value) if has_time else _date(value, layout)
    seconds = value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    return _clock(seconds, section) if has_time else cell_text(value)


def _iso(value: datetime.datetime) -> str:
    return re.sub(r" 00:00:00$|(?<= \d\d:\d\d):00(?=$|[+-])", "", str(value))


def _date(value: datetime.datetime, layout: str) -> str:
    """As much of the date as its format shows. Without a year, the month is a word."""
    has_day, has_month = bool(re.search("(?<!d)dd?(?!d)", layout)), "m" in layout
    if "y" in layout:
        return value.date().isoformat()[: 10 if has_day else 7 if has_month else 4]
    parts = {f"{value:%A}": "ddd" in layout, str(value.day): has_day, f"{value:%B}": has_month}
    return " ".join(part for part, is_shown in parts.items() if is_shown) or _iso(value)


def _clock(seconds: float, section: _Section) -> str:
    places = len(found[0]) - 1 if (found := re.search(r"\.0+", section.layout)) else 0
    whole, part = divmod(int(abs(seconds) * 10**places + 0.5), 10**places)
    text = "-" if seconds < 0 else ""
    for found in _CLOCK.finditer(section.layout):
        code = found[0][0]
        if code.lower() in _SECONDS:
            count = whole // _SECONDS[code.lower()]
            if code == "h":
                count = (count - 1) % 12 + 1 if "P" in section.layout else count % 24
            text += str(count % 60 if code in "ms" else count).zfill(min(len(found[0]), 2))
        elif code == "P":
            text += "AM" if whole // 3600 % 24 < 12 else "PM"
        elif found[0].startswith(".0"):
            text += f".{part:0{places}}"
        elif code != "@":
            text += section.shown[found.start()]
    return text.strip()
