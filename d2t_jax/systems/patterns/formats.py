"""The formats of a slot, as in {weight:,} and {day:3 February 2001}.

A format is an example: it shows how 1234.5 or the third of February 2001 is written. None of them
rounds, so a formatted number is still the same number.
"""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from d2t_jax.language import Language, dates, grammar, numbers, units
from d2t_jax.language.notation import Notation
from d2t_jax.language.parts_of_speech import as_common

EXAMPLES = (
    "lower, common, upper, title, raw, a comma, a number such as 1.234,50, or a date such as "
    "3 Feb 2001"
)
RAW = "raw"
UNFIT = "may not fit its sentence"

_NUMBER_FORMAT = re.compile(r"1([,. '’\u00a0\u202f]?)234(?:([.,])(50*))?")
_JOINED_WORDS = re.compile(r"[^\W\d_]+(?:[_ -][^\W\d_]+)+")
_MEASURED = re.compile(rf"([{units.SIGNS}]?)(-?\d(?:[\d.,'’\s]*\d)?)\s?(\D*)")
_WORD = re.compile(r"[^\W_]+(?:['’]\w+)?")


class Written(NamedTuple):
    words: str
    doubt: str = ""
    """Why a person should look at them. It completes "the value, which ..."."""


Writer = Callable[[str], Written]


class _Digits(NamedTuple):
    """A number's format."""

    group: str
    decimal_mark: str
    decimals: str
    """Those of the example: "" for 1,234, "5" for any number of them, or "50" for two or more."""


def title(value: str, language: Language) -> str:
    def word(found: re.Match[str]) -> str:
        return grammar.capitalised(grammar.lower(found[0], language), language)

    return _WORD.sub(word, value)


def common(value: str, language: Language) -> str:
    """In small letters, unless it is an English name such as Japanese."""
    return as_common(value) if language.is_english else grammar.lower(value, language)


_CASES = {"common": common, "lower": grammar.lower, "upper": grammar.upper, "title": title}


def is_format(name: str) -> bool:
    return name in (*_CASES, RAW) or bool(_digits(name)) or dates.is_example(name)


def writer(name: str, language: Language, notation: Notation) -> Writer | None:
    """The function for a format or for "", or None for a date whose month is not found."""
    if name == RAW:
        return Written
    if not name:
        return lambda value: Written(_spaced(value))
    if change := _CASES.get(name):
        return lambda value: Written(change(_spaced(value), language))
    if digits := _digits(name):
        return functools.partial(_number, digits, notation)
    layout = dates.layout_of(name, language)
    return functools.partial(_date, layout, notation) if layout else None


def has_decimal_comma(name: str) -> bool:
    digits = _digits(name)
    return digits is not None and digits.decimal_mark == ","


def fitting(value: str, written: str, language: Language, notation: Notation) -> list[str]:
    """The formats that give `written` for this value, the simplest first. "" is no format."""
    from babel.numbers import get_decimal_symbol

    names = [x for x in _CASES if language.is_english or x != "common"] + [RAW] * ("_" in value)
    if day := dates.date_of(value, notation.day_first) or dates.month_of(value):
        names = [dates.example_of(day, written, language)]
    elif numbers.readings(value):
        marks = [(x, y) for y in ".," for x in ("", ",", ".", " ", "\u00a0", "'") if x != y]
        names = [f"1{x}234{y}{end}" for end in ("5", "50", "500") for x, y in marks]
        # A whole number does not show the decimal mark, so the language's own comes first.
        has_comma = bool(language.locale) and get_decimal_symbol(language.locale) == ","
        names = sorted([",", "1.234", *names], key=lambda x: has_decimal_comma(x) != has_comma)
    writers = {name: writer(name, language, notation) for name in ("", *names)}
    return [name for name, write in writers.items() if write and write(value).words == written]


def _spaced(value: str) -> str:
    """ "in_stock" is two words. A code such as ab_12, an address or a file's name stays whole."""
    return value.replace("_", " ") if "_" in value and _JOINED_WORDS.fullmatch(value) else value


@functools.lru_cache(maxsize=256)
def _digits(name: str) -> _Digits | None:
    if not (found := _NUMBER_FORMAT.fullmatch("1,234" if name == "," else name)):
        return None
    group, mark, decimals = found.groups("")
    if group and group == mark:
        return None
    mark = mark or ("," if group == "." else ".")
    return _Digits(group, mark, decimals)


def amount_of(value: str, notation: Notation, mark: str) -> tuple[numbers.Amount | None, str]:
    """The cell's amount, and any doubt of it, for a text whose decimal mark is `mark`."""
    readings = numbers.readings(value)
    amount = readings.get(notation.decimal_mark) or next(iter(readings.values()), None)
    may_be_comma = notation.is_guessed and "," in (mark, notation.decimal_mark)
    is_unclear = may_be_comma and len(set(readings.values())) > 1
    return amount, "may have thousands or decimals" if is_unclear else ""


def _number(digits: _Digits, notation: Notation, value: str) -> Written:
    amount, doubt = amount_of(value, notation, digits.decimal_mark)
    if not amount:
        return Written(value, "is no number" if any(map(str.isdigit, value)) else UNFIT)
    if amount.decimals == "0" and not digits.decimals:  # pandas writes the whole number 5 as 5.0.
        amount = amount._replace(decimals="")
    least = 0 if digits.decimals == "5" else len(digits.decimals)
    return Written(amount.written(digits.group, digits.decimal_mark, least), doubt)


def before_unit(words: str, after: str) -> Written:
    """An amount that the line's own unit follows. "300 g" before " grams" is 300."""
    found = _MEASURED.fullmatch(words)
    own = units.named(found[1] or found[3]) if found and bool(found[1]) != bool(found[3]) else ()
    spelling, _ = next(units.following(after, 0), ("", 0)) if own else ("", 0)
    if not found or spelling in ("", "in", '"', "'"):
        return Written(words)
    if units.named(spelling).isdisjoint(own):
        return Written(words, f"is not in {spelling}")
    return Written(found[2])


def _date(layout: dates.DateLayout, notation: Notation, value: str) -> Written:
    day = dates.date_of(value, notation.day_first)
    if day := day or (None if layout.has_day else dates.month_of(value)):
        return Written(layout.write(day))
    return Written(value, "may begin with the day or the month" if dates.readings(value) else UNFIT)
