"""Reads dates as tables spell them, and writes them as an example day is written."""

import contextlib
import datetime
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from d2t_jax.language.detection import COMMON, WIDELY_READ, Language, locale_of
from d2t_jax.language.numbers import ordinal_ending

if TYPE_CHECKING:
    from babel import Locale

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EXAMPLE_DAY = datetime.date(2001, 2, 3)
"""A Saturday. A layout is this day as it should be written, such as "Sat 3 Feb 2001"."""

_TIME = re.compile(
    r"(?:T|,? )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})")
_MONTH = re.compile(r"(\d{4})-(\d\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_NAME = r"(?P<month>[^\W\d_]{3,})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY_FIRST = re.compile(rf"{_WEEKDAY}{_DAY}[ -](?:of |de )?{_NAME},?[ -](?:de )?(?P<year>\d{{4}})")
_MONTH_FIRST = re.compile(rf"{_WEEKDAY}{_NAME} {_DAY},? (?P<year>\d{{4}})")
_NAMED = ("{m} {d} {y}", "{m} the {d} {y}", "{d} {m} {y}", "{d} of {m} {y}", "{y} {m} {d}")
_NUMERIC = ("{y}/{m}/{d}", "{d}/{m}/{y}", "{m}/{d}/{y}", "{d}.{m}.{y}", "{y}.{m}.{d}")


@functools.lru_cache(maxsize=1 << 14)
def readings(cell: str) -> tuple[datetime.date, ...]:
    """The days that a date or a timestamp may mean. 03/04/2025 has two, the day-first one first."""
    cell = _TIME.sub("", cell) if ":" in cell else cell
    parts: list[tuple[str, str | int, str]] = []
    if found := _YEAR_FIRST.fullmatch(cell):
        parts = [(found[1], found[3], found[4])]
    elif found := _YEAR_LAST.fullmatch(cell):
        first, mark, second, year = found.groups()
        parts = [(year, second, first)] + ([] if mark == "." else [(year, first, second)])
    elif found := _DAY_FIRST.fullmatch(cell.lower()) or _MONTH_FIRST.fullmatch(cell.lower()):
        codes = WIDELY_READ if found.re is _DAY_FIRST else ("en",)
        months = (_month_numbers(code).get(found["month"]) for code in codes)
        parts = [(found["year"], next(filter(None, months), 0), found["day"])]
    days: dict[datetime.date, None] = {}
    for year, month, day in parts:
        with contextlib.suppress(ValueError):
            days[datetime.date(int(year), int(month), int(day))] = None
    return tuple(days)


def date_of(cell: str, day_first: bool | None = None) -> datetime.date | None:
    """None if the cell is no date, or if its day and month could be either way round."""
    days = readings(cell)
    if len(days) == 2 and day_first is not None:
        return days[0 if day_first else 1]
    return days[0] if len(days) == 1 else None


def month_of(cell: str) -> datetime.date | None:
    """The first day of a month such as 2025-01."""
    return date_of(f"{cell}-01") if _MONTH.fullmatch(cell) else None


def day_orders(cells: Iterable[str]) -> set[bool]:
    """What a column's cells prove: True for one such as 31/12/2024, and False for 12/31/2024."""
    found = (_YEAR_LAST.match(cell) for cell in cells)
    pairs = [(int(each[1]), int(each[3])) for each in found if each]
    return {first > 12 for first, second in pairs if min(first, second) <= 12 < max(first, second)}


@functools.cache
def _month_numbers(code: str) -> dict[str, int]:
    """Outside English, too many of the short names are also other words."""
    names = _locale(code).months["format"]
    numbers = {name.lower(): number for number, name in names["wide"].items()}
    if code == "en":
        numbers |= {name.lower(): number for number, name in names["abbreviated"].items()}
        numbers["sept"] = 9
    return numbers


def _locale(code: str) -> "Locale":
    locale = locale_of(code)
    assert locale, code
    return locale


def spellings(day: datetime.date) -> Iterator[str]:
    """The ordinary ways to write the day, apart from their case and most punctuation."""
    from babel.dates import format_date

    names = [name for name, number in _month_numbers("en").items() if number == day.month]
    digits = [f"{day.month}", f"{day.month:02}"]
    weekday = _locale("en").days["format"]["wide"][day.weekday()]
    yield day.isoformat()
    for layouts, months in ((_NAMED, names), (_NUMERIC, digits)):
        days = dict.fromkeys([f"{day.day}", f"{day.day:02}"])
        for layout, month, number in itertools.product(layouts, months, days):
            yield (text := layout.format(y=day.year, m=month, d=number))
            if month == names[0]:
                yield from (f"{weekday} {text}", f"{weekday[:3]} {text}")
    for code, length in itertools.product(WIDELY_READ[1:], ("long", "full")):
        yield format_date(day, length, _locale(code))


def month_spellings(first: datetime.date) -> Iterator[str]:
    """The ordinary ways to write a month, given its first day."""
    from babel.dates import format_skeleton

    names = [name for name, number in _month_numbers("en").items() if number == first.month]
    yield from (f"{name} {of}{first.year}" for name in names for of in ("", "of "))
    yield f"{first.month:02}/{first.year}"
    yield from (format_skeleton("yMMMM", first, locale=_locale(x)) for x in WIDELY_READ[1:])


class DateLayout(NamedTuple):
    """A way to write dates, read off the example day."""

    pieces: list[str]
    """The example, cut so that every second piece is a part of the date."""
    locale: "Locale | None"

    @property
    def has_day(self) -> bool:
        return not {"3", "03", "3rd"}.isdisjoint(self.pieces[1::2])

    def write(self, day: datetime.date) -> str:
        parts = _parts(day, self.locale)
        return "".join([parts[x] if place % 2 else x for place, x in enumerate(self.pieces)])


def is_example(text: str) -> bool:
    """Whether it has the example day's year, some month, and no other numbers but its own."""
    numbers = [int(number) for number in re.findall(r"\d{1,9}", text)]
    has_month = 2 in numbers or any(map(str.isalpha, text.replace("3rd", "")))
    return 2001 in numbers and sorted(numbers) in _EXAMPLE_NUMBERS and has_month


_EXAMPLE_NUMBERS = ([2001], [2, 2001], [3, 2001], [2, 3, 2001])


def layout_of(example: str, language: Language) -> DateLayout | None:
    """None if no month is found. The names are those of `language`, unless another fits better."""
    best = _layout_in(None, example)
    has_words = any(map(str.isalpha, "".join(best.pieces[::2])))
    for locale in _locales(language) if has_words else ():
        best = max(best, _layout_in(locale, example), key=lambda layout: len(layout.pieces))
        if not re.search(r"[^\W\d_]{2}", "".join(best.pieces[::2])):
            break
    march = best.write(EXAMPLE_DAY + datetime.timedelta(weeks=4))  # Also a Saturday, the third.
    return best if march != best.write(EXAMPLE_DAY) else None


def example_of(day: datetime.date, written: str, language: Language) -> str:
    """The example day, written as this day is. It is "" where the day could be the month."""
    numbers = re.findall(r"\d+", written)
    if len(numbers) == 3 and day.day == day.month:
        return ""
    is_padded = any(number.startswith("0") for number in numbers) or (
        len(numbers) == 3 and all(len(number) > 1 for number in numbers)
    )
    unwanted = {"3", "2"} if is_padded else {"03", "02"}
    unwanted |= set() if len(numbers) == 3 else {"2", "02"}
    for locale in [None] if not any(map(str.isalpha, written)) else _locales(language):
        parts = reversed(_parts(day, locale).items())
        examples = {part: example for example, part in parts if example not in unwanted}
        pieces = _either(examples).split(written)
        example = "".join([examples[x] if place % 2 else x for place, x in enumerate(pieces)])
        if is_example(example) and layout_of(example, language):
            return example
    return ""


def _locales(language: Language) -> Iterator["Locale"]:
    return filter(None, itertools.chain([language.locale], map(locale_of, COMMON)))


@functools.lru_cache(maxsize=256)
def _layout_in(locale: "Locale | None", example: str) -> DateLayout:
    return DateLayout(_either(_parts(EXAMPLE_DAY, locale)).split(example), locale)


def _either(parts: Iterable[str]) -> re.Pattern[str]:
    """Finds the longest of the parts that is a whole number or a whole word."""

    def whole(part: str) -> str:
        edge = r"\d" if part[0].isdigit() else "[A-Za-zÀ-ӿ]"
        return rf"(?<!{edge}){re.escape(part)}(?!{edge})"

    return re.compile(f"({'|'.join(map(whole, sorted(parts, key=len, reverse=True)))})")


def _parts(day: datetime.date, locale: "Locale | None") -> dict[str, str]:
    """Each way to write a part of the day, under the way that it has in the example day."""
    parts = {"2001": f"{day.year:04}", "03": f"{day.day:02}", "3": f"{day.day}"}
    parts |= {"3rd": f"{day.day}{ordinal_ending(day.day)}"}
    parts |= {"02": f"{day.month:02}", "2": f"{day.month}"}
    return parts | _names(day.month, day.weekday(), locale) if locale else parts


@functools.lru_cache(maxsize=1 << 12)
def _names(month: int, weekday: int, locale: "Locale") -> dict[str, str]:
    """Those of a month and a weekday, under those of February and Saturday."""
    tables = [
        (names[context][width], example, own)
        for names, example, own in ((locale.months, 2, month), (locale.days, 5, weekday))
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated", "short")
        if width in names[context]
    ]
    found: dict[str, str] = {}
    for change in (str, lambda name: name.rstrip(".")):
        for case in (str, str.capitalize, str.lower, str.upper):
            for names, example, own in tables:
                if not names[example][0].isdigit():
                    found.setdefault(case(change(names[example])), case(change(names[own])))
    return found
