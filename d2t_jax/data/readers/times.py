"""Finds the column that says when each row of a series holds, and puts its cells in order."""

import calendar
import contextlib
import datetime
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from d2t_jax.language import dates
from d2t_jax.language.words import spell_words, word_set

Moment = tuple[float, ...]
"""Orders the cells of one column. It means nothing beside that of another column."""

_YEARS = word_set("year yr fy season jahr année annee año anno ano jaar år rok")
_MONTHS = word_set("month monat mois mes mese maand")
_PARTS = word_set("quarter qtr quartal week wk woche semaine semana")
_DAYS = word_set("day tag jour día dia dag")
_STEPS = word_set("hour period round matchday gameweek lap step epoch iteration")
_CLOCKS = word_set("date time datetime timestamp dt ts t at datum zeit fecha data weekday")
_TIMES = _YEARS | _MONTHS | _PARTS | _DAYS | _STEPS | _CLOCKS
_QUALIFIERS = word_set("of the as start end ending fiscal calendar number no txt utc local iso ms")
_DAY_SECONDS = 86_400
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3}|\.\d+)?")
_CLOCK = re.compile(r"(?<![\d:+-])(\d\d?)(?::(\d\d))(?::(\d\d(?:\.\d+)?))? ?([ap]m)?", re.I)
_ZONE = re.compile(r":\d\d(?:\.\d+)? ?([+-])(\d\d):?(\d\d)?$")
_SHORT_YEAR = re.compile(r"^(\d\d?([-/.])\d\d?\2|\d\d?[- ][^\W\d]{3,}[- ])(\d\d)\b(?!:)")
_YEAR = r"(?P<year>[12]\d{3})"
_PART = r"(?P<unit>[QHWM]|week )?(?P<part>\d\d?)"
_NAME = r"(?P<name>[^\W\d_]{3,})\.?"
_PERIODS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:FY ?)?{_YEAR}(?:\.0|[-/–](?P<next>\d\d|\d{{4}}))?",
        rf"(?:FY ?)?{_YEAR}(?:[-/. ]|(?=[A-Z])){_PART}",
        rf"{_PART}[-/. ](?:FY ?)?{_YEAR}",
        rf"{_NAME},?[-/ ]{_YEAR}",
        rf"{_YEAR},?[-/ ]{_NAME}",
    )
]
_NAME_AND_NUMBER = re.compile(r"([^\W\d_]{3,})[- ](\d\d?)|(\d\d?)[- ]([^\W\d_]{3,})")
_NUMBERED = re.compile(r"(?:([^\W\d_]+) ?)?(\d{1,9})(?:\.0)?")
_WEEKDAYS = {
    name.lower(): number
    for names in (calendar.day_name, calendar.day_abbr)
    for number, name in enumerate(names, 1)
}


class Timeline(NamedTuple):
    """What a column, or a year's and a month's together, say of each row's time."""

    columns: tuple[str, ...]
    moments: Mapping[str, Moment]
    """By the cell, or the cells with spaces between them. It lacks those that are no times."""
    doubt: str = ""
    """Why the order of the moments may be wrong."""

    def cell(self, row: Mapping[str, object]) -> str:
        return " ".join(str(row.get(column, "")) for column in self.columns).strip()

    def shown(self, cell: str) -> str:
        """As it is spelled, but that seconds since 1970 become a time in UTC."""
        if len(self.columns) > 1 and cell.replace(" ", "").isdecimal():
            mark = "-" if words_of(self.columns[1])[-1] in _MONTHS else f" {self.columns[1]} "
            return mark.join(part.zfill(2) for part in cell.split())
        if found := _EPOCH.fullmatch(cell):
            moment = datetime.datetime.fromtimestamp(int(found[1]), datetime.UTC)
            return f"{moment:%Y-%m-%dT%H:%M:%S}Z"
        return cell


@functools.lru_cache(maxsize=4096)
def words_of(path: str) -> list[str]:
    """Those of a path's last step, in small letters."""
    return re.findall(r"[^\W_]+", spell_words(path.rpartition(".")[2]).lower()) or [""]


def names_a_time(path: str) -> bool:
    """True of date, fiscal_year and startTime, and false of birth_date and updated_at."""
    words = set(words_of(path)) - _QUALIFIERS
    return bool(words) and words <= _TIMES


def timelines(
    columns: Mapping[str, Collection[str]], rows: Sequence[Mapping[str, object]], is_list: bool
) -> Iterator[Timeline]:
    """Each of the `columns`, given with its distinct cells, that holds times for the most part."""
    found = {
        name: line for name, cells in columns.items() if (line := _timeline(name, cells, is_list))
    }
    yield from found.values()

    def first(units: frozenset[str]) -> list[str]:
        return [x for x in found if names_a_time(x) and not units.isdisjoint(words_of(x))][:1]

    year, month = first(_YEARS), first(_MONTHS)
    parts = [*year, *month, *first(_DAYS)] if month else [*year, *first(_PARTS)]
    clocks = [x for x in found if all(map(_CLOCK.fullmatch, found[x].moments))][:1]
    days = [x for x in found if names_a_time(x) and all(map(dates.readings, found[x].moments))][:1]
    parts = parts if year and len(parts) > 1 else [*days, *clocks]
    if len(parts) > 1:
        line = Timeline(tuple(parts), {})
        own = ([found[name].moments.get(str(row.get(name))) for name in parts] for row in rows)
        moments = {
            line.cell(row): tuple(number for moment in each for number in moment or ())
            for row, each in zip(rows, own, strict=True)
            if all(each)
        }
        yield line._replace(moments=moments, doubt=found[parts[0]].doubt)


def _timeline(name: str, cells: Collection[str], is_list: bool) -> Timeline | None:
    words = words_of(name)
    is_year = words[-1] in _YEARS and "per" not in words and all("17" < x < "22" for x in cells)
    is_named = names_a_time(name) or (is_year and all(map(_period, cells)))
    spelled = {cell: _with_century(cell) for cell in cells} | _with_years(cells)
    orders = dates.day_orders(spelled.values())
    ways = [
        {cell: x for cell in cells if (x := _moment(spelled[cell], day_first, name, is_named))}
        for day_first in (orders if len(orders) == 1 else (True, False))
    ]
    moments, doubt = ways[0], ""
    if 2 * len(moments) <= len(cells):
        return None
    if sorted(moments, key=moments.__getitem__) != sorted(ways[-1], key=ways[-1].__getitem__):
        unclear = min(cell for cell in moments if moments[cell] != ways[-1][cell])
        doubt = f"{unclear!r} may begin with the day or the month. Write dates as 2025-03-04"
    elif cycle := _cycle(moments):
        places = [moment[0] for moment in moments.values()]
        turns = sum(one > other for one, other in itertools.pairwise(places))
        is_rotated = turns == 1 and places[-1] < places[0] and len(places) > 2
        if is_rotated and is_list:  # A forecast from Thursday to Wednesday.
            moments = {cell: (place,) for place, cell in enumerate(moments)}
        elif is_rotated if len(set(places)) == cycle else {1, cycle} <= set(places):
            doubt = "its names may run on into the next week or year. Write dates as 2025-03-04"
    return Timeline((name,), moments, doubt)


def _cycle(cells: Collection[str]) -> int:
    """For the names of weekdays or months, and for times of day, after how many they come again."""
    if all(map(_CLOCK.fullmatch, cells)):
        return _DAY_SECONDS
    if not all(cell.rstrip(".").isalpha() for cell in cells):
        return 0
    return 7 if any(cell.lower() in _WEEKDAYS for cell in cells) else 12


def _with_century(cell: str) -> str:
    """A year of two digits lies between 1969 and 2068, as in POSIX."""
    return _SHORT_YEAR.sub(lambda x: f"{x[1]}{19 if x[3] > '68' else 20}{x[3]}", cell)


def _with_years(cells: Collection[str]) -> dict[str, str]:
    """Mar-25 is a month if the months differ more than the numbers do, and else a day."""
    found = {cell: x for cell in cells if (x := _NAME_AND_NUMBER.fullmatch(cell))}
    parts = {cell: (x[1] or x[4], x[2] or x[3]) for cell, x in found.items()}
    parts = {cell: (name, number) for cell, (name, number) in parts.items() if _month(name)}
    months, numbers = ({each[place] for each in parts.values()} for place in (0, 1))
    is_monthly = len(months) >= len(numbers) or (len(months) == 12 and len(numbers) < 28)
    if is_monthly and all("-" in cell for cell in found):
        return {cell: _with_century(f"1 {name} {x:0>2}") for cell, (name, x) in parts.items()}
    if {_month(name) for name in months} >= {1, 12} and len(months) < 12:
        return {}  # The year may turn among them.
    return {cell: f"{x} {name} 2000" for cell, (name, x) in parts.items()}


def _moment(cell: str, day_first: bool, name: str, is_named: bool) -> Moment | None:
    """Under any name a date is a time. A bare number or word needs a name such as year or week."""
    if len(cell) > 7 and (day := dates.date_of(cell, day_first)):
        return (day.toordinal() * _DAY_SECONDS + _seconds(cell),)
    if (epoch := _EPOCH.fullmatch(cell)) and (is_named or words_of(name)[-1] in _CLOCKS):
        return (int(epoch[1]), float(cell))
    if (is_named or not cell.replace(".", "").isdecimal()) and (period := _period(cell)):
        return period
    if not is_named:
        return None
    if _CLOCK.fullmatch(cell):
        return (_seconds(cell),)
    numbered = _NUMBERED.fullmatch(cell)
    # A time of 58 is how long something took.
    if (
        numbered
        and not _month(numbered[1] or "")
        and (len(numbered[2]) > 3 or "time" not in words_of(name))
    ):
        return (int(numbered[2]),)
    place = _WEEKDAYS.get(cell.lower().rstrip(".")) or _month(cell)
    return (place,) if place else None


def _seconds(cell: str) -> float:
    """Since midnight, and in UTC if the cell names its zone."""
    if not (clock := _CLOCK.search(cell)):
        return 0
    hour, minute, second, half = clock.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    seconds = 3600 * hours + 60 * int(minute) + float(second or 0)
    if zone := _ZONE.search(cell):
        seconds -= int(f"{zone[1]}1") * (3600 * int(zone[2]) + 60 * int(zone[3] or 0))
    return seconds


def _period(cell: str) -> Moment | None:
    """A year, a season such as 2023/24, or a part of a year: 2024-03, Q1 2024 or March 2024."""
    for found in filter(None, (pattern.fullmatch(cell) for pattern in _PERIODS)):
        parts, year = found.groupdict(), int(found["year"])
        if "next" not in parts:
            part = int(parts["part"]) if "part" in parts else _month(parts["name"])
            return (year, part) if part else None
        # 2011-12 is a season or a month, and either way it follows 2011-11.
        if not parts["next"] or str(year + 1).endswith(parts["next"]):
            return (year, int(parts["next"] or 0))
    return None


def _month(name: str) -> int | None:
    with contextlib.suppress(IndexError):
        return dates.readings(f"1 {name} 2001")[0].month
    return None
