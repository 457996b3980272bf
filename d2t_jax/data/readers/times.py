"""Finds the column that says when each row of a series holds, and puts its cells in order."""

import calendar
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

_YEARS = word_set("year yr fy season jahr année año")
_MONTHS = word_set("month monat mois mes")
_PARTS = word_set("quarter week")
_DAYS = word_set("day")
_STEPS = word_set("hour period round matchday lap step epoch iteration")
_CLOCKS = word_set("date time datetime timestamp dt ts at datum fecha weekday")
_TIMES = _YEARS | _MONTHS | _PARTS | _DAYS | _STEPS | _CLOCKS
_QUALIFIERS = word_set("of the as start end ending fiscal calendar number no txt utc local iso ms")
_DAY_SECONDS = 86_400
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3}|\.\d+)?")
_CLOCK = re.compile(r"(?<![\d:+-])(\d\d?)(?::(\d\d))(?::(\d\d(?:\.\d+)?))? ?([ap]m)?", re.I)
_ZONE = re.compile(r":\d\d(?:\.\d+)? ?([+-])(\d\d):?(\d\d)?$")
_SHORT_YEAR = re.compile(r"^(\d\d?([-/.])\d\d?\2|\d\d?[- ][^\W\d]{3,}[- ])(\d\d)\b(?!:)")
_YEAR = r"(?P<year>[12]\d{3})"
_PART = r"(?:[QHWM]|week )?(?P<part>\d\d?)"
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
_SHORT_MONTH = re.compile(rf"{_NAME}-(\d\d)")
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

    if parts := _parts(found):
        line, moments = Timeline(tuple(parts), {}), {}
        for row in rows:
            own = [found[name].moments.get(str(row.get(name)), ()) for name in parts]
            if all(own):
                moments[line.cell(row)] = tuple(itertools.chain.from_iterable(own))
        yield line._replace(moments=moments, doubt=found[parts[0]].doubt)


def _parts(found: Mapping[str, Timeline]) -> list[str]:
    """The columns that give a time together: a year and its parts, or a date and a time of day."""
    named = list(filter(names_a_time, found))

    def first(units: frozenset[str]) -> list[str]:
        return [name for name in named if not units.isdisjoint(words_of(name))][:1]

    year, month = first(_YEARS), first(_MONTHS)
    finer = [*month, *first(_DAYS)] if month else first(_PARTS)
    if year and finer:
        return year + finer
    days = [name for name in named if all(map(dates.readings, found[name].moments))]
    clocks = [name for name in named if all(map(_CLOCK.fullmatch, found[name].moments))]
    return [days[0], clocks[0]] if days and clocks else []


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
    line = Timeline((name,), moments := ways[0])
    if 2 * len(moments) <= len(cells):
        return None
    if sorted(moments, key=moments.__getitem__) != sorted(ways[-1], key=ways[-1].__getitem__):
        unclear = min(cell for cell in moments if moments[cell] != ways[-1][cell])
        return line._replace(doubt=f"{unclear!r} may begin with the day or the month")
    return _in_cycle(line, cycle, is_list) if (cycle := _cycle(moments)) else line


def _in_cycle(line: Timeline, cycle: int, is_list: bool) -> Timeline:
    """A forecast may run from Thursday to Wednesday. Only a list's order can show that."""
    places = [moment[0] for moment in line.moments.values()]
    turns = sum(one > other for one, other in itertools.pairwise(places))
    is_rotated = turns == 1 and places[-1] < places[0] and len(places) > 2
    if is_rotated and is_list:
        return line._replace(moments={cell: (place,) for place, cell in enumerate(line.moments)})
    is_whole, has_both_ends = len(set(places)) == cycle, {1, cycle} <= set(places)
    if is_rotated if is_whole else has_both_ends:
        return line._replace(doubt="its names may run on into the next week or year")
    return line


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
    """Mar-25 is a spreadsheet's month, unless the numbers differ so much that they are days."""
    found = {cell: match for cell in cells if (match := _SHORT_MONTH.fullmatch(cell))}
    months = {match[1] for match in found.values()}
    numbers = {match[2] for match in found.values()}
    if len(numbers) > len(months):
        return {}
    return {cell: _with_century(f"1 {match[1]} {match[2]}") for cell, match in found.items()}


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
    # A time of 58 is how long something took, and Mar 5 does not follow Apr 4.
    is_count = numbered and (len(numbered[2]) > 3 or "time" not in words_of(name))
    if numbered and is_count and not _month(numbered[1] or ""):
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
    days = dates.readings(f"1 {name} 2001")
    return days[0].month if days else None
