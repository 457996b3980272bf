"""Reads the dates and times of a text or a cell, however much of each it gives."""

import contextlib
import datetime
import re
from collections.abc import Iterator
from typing import NamedTuple

from d2t_jax.data.records import Span
from d2t_jax.language import dates

_ORDINALS = "first second third fourth"
_MONTH = rf"(?P<month>{'|'.join(f'{x[:3]}(?:{x[3:]})?' for x in dates.MONTHS)}|Sept)\b"
_WEEKDAY = rf"(?P<weekday>{'|'.join(dates.WEEKDAYS)})"
_NTH = rf"(?P<nth>{_ORDINALS.replace(' ', '|')}) quarter"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b(?![.,:]\d)"
_YEAR = r"(?P<year>[12]\d{3})(?![\d%]|[.,]\d)"
_PART = r"(?:(?P<part>[Ee]arly|[Mm]id|[Ll]ate)[ -])?"
_CLOCK = r"(?P<hour>[012]?\d)(?:(?::|\.(?=\d\d ?[ap]m))(?P<minute>[0-5]\d)(?::\d\d)?"
_CLOCK += r"|(?= ?[AaPp]\.?[Mm]\b| o['’]clock))"
_LAYOUTS = [
    re.compile(rf"(?<![\w.,:/$€£]){layout}(?!\d)")
    for layout in (
        rf"(?P<numeric>\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}})(?:[T ]{_CLOCK})?",
        rf"(?<!\d, )(?<![Ii]n ){_YEAR}, {_MONTH}(?: (?P<day>\d\d)\b)?(?! \d)",
        rf"(?:{_WEEKDAY},? )?(?:the )?{_DAY}[ -](?:of )?{_MONTH}(?:\.?,?[ -]{_YEAR})?",
        rf"(?:{_WEEKDAY},? )?{_MONTH}\.? (?:the )?{_DAY}(?:,? {_YEAR})?",
        rf"{_PART}{_MONTH}\.?,? (?:of )?{_YEAR}",
        rf"(?:Q(?P<quarter>[1-4])|{_NTH}) (?:of )?{_YEAR}",
        rf"{_YEAR},?[ -]?Q(?P<quarter>[1-4])",
        rf"{_YEAR}-(?P<number>0[1-9]|1[012])(?![-/])",
        rf"{_PART}(?P<decade>[12]\d\d0|['’]\d0)['’]?s\b",
        rf"{_PART}(?P<century>[12]?\d)(?:st|nd|rd|th)[ -]century",
        rf"{_CLOCK}(?: ?(?P<half>[AaPp])\.?[Mm]\b)?",
        rf"(?:{_MONTH}|{_WEEKDAY}|Q(?P<quarter>[1-4])\b|(?<=the ){_NTH})",
        _YEAR + r"\b",
    )
]
_PARTS = {"": (0, 10), "early": (0, 5), "mid": (3, 8), "late": (6, 10)}
"""The tenths of a decade or a century that each word covers."""
_HALF_DAY = 12 * 60
_TIMESTAMP = re.compile(r"(?P<seconds>[12]\d{9})(?:\d{3})?")


class Time(NamedTuple):
    """The values that each field may have. "March 2024" leaves all but two of them empty."""

    years: range = range(0)
    months: range = range(0)
    days: range = range(0)
    weekdays: range = range(0)
    minutes: range = range(0)
    """Since midnight."""
    turns: range = range(0)
    """The number of a round or a period, as in `period2`."""

    def covers(self, other: "Time") -> bool:
        """Whether `other` lies within this time, as 2024-03-05 does within "March 2024"."""
        for own, field in zip(self, other, strict=True):
            if own and not (field and own.start <= field.start and field.stop <= own.stop):
                return False
        return True

    def is_like(self, other: "Time") -> bool:
        """Whether `other` has all the fields that this time has, and so could lie within it."""
        return all(bool(x) or not own for own, x in zip(self, other, strict=True))

    @property
    def order(self) -> tuple[int, ...]:
        return tuple(field.start for field in self)

    @property
    def date(self) -> datetime.date | None:
        with contextlib.suppress(ValueError):
            return datetime.date(self.years.start, self.months.start, self.days.start)
        return None


class Moment(NamedTuple):
    """Some words that give a time."""

    span: Span
    readings: tuple[Time, ...]
    """03/04/2025 has two."""

    def covers(self, time: Time | None) -> bool:
        return time is not None and any(reading.covers(time) for reading in self.readings)

    @property
    def is_year(self) -> bool:
        """Then it may as well be an amount."""
        return self.span[1] - self.span[0] == 4 and len(self.readings[0].years) == 1


def only(value: int) -> range:
    return range(value, value + 1)


def read_moments(text: str) -> list[Moment]:
    """All of them, from the left."""
    taken, moments = bytearray(len(text)), []
    for layout in _LAYOUTS:
        for found in layout.finditer(text):
            start, end = found.span()
            if not any(taken[start:end]) and (readings := tuple(_readings(found.groupdict("")))):
                taken[start:end] = b"\1" * (end - start)
                moments.append(Moment(found.span(), readings))
    return sorted(moments, key=lambda moment: moment.span)


def cell_moments(cell: str) -> list[Moment]:
    """As `read_moments`, and a cell may also be a Unix timestamp, which is read as UTC."""
    if found := _TIMESTAMP.fullmatch(cell):
        at = datetime.datetime.fromtimestamp(int(found["seconds"]), datetime.UTC)
        return [Moment(found.span(), (_day(at)._replace(minutes=only(60 * at.hour + at.minute)),))]
    if ":" in cell:  # A table keeps to one of the two readings of 8:15.
        return [
            x._replace(readings=x.readings[:1]) if not x.readings[0].days else x
            for x in read_moments(cell)
        ]
    if days := dates.readings(cell):
        return [Moment((0, len(cell)), tuple(map(_day, days)))]
    return read_moments(cell)


def _day(day: datetime.date) -> Time:
    return Time(only(day.year), only(day.month), only(day.day), only(day.weekday()))


def _clock_readings(parts: dict[str, str]) -> list[int]:
    """In minutes since midnight. "8:15" has two, and "08:15" has one."""
    written = 60 * int(parts["hour"]) + int(parts["minute"] or 0)
    if half := parts.get("half"):
        return [written % _HALF_DAY + _HALF_DAY * (half.lower() == "p")]
    is_open = "half" in parts and written < _HALF_DAY and not parts["hour"].startswith("0")
    return [written, written + _HALF_DAY] if is_open else [written]


def _readings(parts: dict[str, str]) -> Iterator[Time]:
    time = Time()
    clocks = map(only, _clock_readings(parts)) if parts.get("hour") else None
    if numeric := parts.get("numeric"):
        minutes = next(clocks) if clocks else range(0)
        yield from (_day(day)._replace(minutes=minutes) for day in dates.readings(numeric))
        return
    if clocks:
        yield from (Time(minutes=minutes) for minutes in clocks)
        return
    first, last = _PARTS[parts.get("part", "").lower()]
    if decade := parts.get("decade"):
        starts = [int(decade)] if decade.isdigit() else [x + int(decade[1:]) for x in (1900, 2000)]
        yield from (Time(range(start + first, start + last)) for start in starts)
        if starts[0] % 100 == 0:  # The 1800s are also a century.
            yield Time(range(starts[0] + 10 * first, starts[0] + 10 * last))
        return
    if century := parts.get("century"):
        start = 100 * (int(century) - 1)
        yield Time(range(start + 10 * first, start + 10 * last + 1))
        return
    if quarter := parts.get("quarter") or parts.get("nth"):
        last = 3 * (int(quarter) if quarter.isdigit() else _ORDINALS.split().index(quarter) + 1)
        time = Time(months=range(last - 2, last + 1))
    elif month := parts.get("month"):
        time = Time(months=only([x[:3] for x in dates.MONTHS].index(month[:3]) + 1))
    elif number := parts.get("number"):
        time = Time(months=only(int(number)))
    if year := parts.get("year"):
        time = time._replace(years=only(int(year)))
    if day := parts.get("day"):
        time = time._replace(days=only(int(day)))
    time = _day(time.date) if time.date else time
    if weekday := parts.get("weekday"):
        time = time._replace(weekdays=only(dates.WEEKDAYS.index(weekday)))
    yield time
