"""Finds the column that says when each row of a series holds, and puts its cells in order."""

import dataclasses
import datetime
import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from d2t_jax.language import dates
from d2t_jax.language.words import spell_words, word_set

Moment = tuple[float, ...]
"""Orders the cells of one column. It means nothing beside that of another column."""

_YEARS = word_set("year yr fy season jahr année año")
_QUARTERS = word_set("quarter")
_MONTHS = word_set("month monat mois mes")
_WEEKS = word_set("week")
_ROUNDS = word_set("period round matchday epoch")
_DAYS = word_set("day weekday")
_HOURS = word_set("hour")
_STEPS = word_set("lap step iteration")
_UNITS = (_YEARS, _QUARTERS, _MONTHS, _WEEKS, _ROUNDS, _DAYS, _HOURS, _STEPS)
"""From the longest to the shortest."""
_CYCLES = {_QUARTERS: 4, _MONTHS: 12, _WEEKS: 52, _DAYS: 31, _HOURS: 24}
_CLOCKS = word_set("date time datetime timestamp dt ts at datum fecha")
_TIMES = _CLOCKS.union(*_UNITS)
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
_WEEKDAYS = {x.lower(): n for n, name in enumerate(dates.WEEKDAYS, 1) for x in (name, name[:3])}


@dataclasses.dataclass(frozen=True)
class Timeline:
    """What a column, or a year's and a month's together, say of each row's time."""

    columns: tuple[str, ...]
    moments: Mapping[str, Moment]
    """By the cell, or the cells with spaces between them. It lacks those that are no times."""
    labels: Mapping[str, str]
    """What a text calls the cells that are not fit to show, such as seconds since 1970."""
    doubt: str = ""
    """Why the order of the moments may be wrong."""

    def cell(self, row: Mapping[str, object]) -> str:
        return " ".join(str(row.get(column, "")) for column in self.columns).strip()

    @functools.cached_property
    def unit(self) -> frozenset[str]:
        """That of its first column, among `_UNITS`."""
        cell = next(iter(self.moments), "")
        if len(self.columns) == 1 and (_CLOCK.search(cell) or _EPOCH.fullmatch(cell)):
            return _HOURS
        if dates.readings(_with_century(cell)):
            return _DAYS
        words = [*words_of(self.columns[0]), *words_of(cell)]
        if named := [unit for unit in _UNITS if not unit.isdisjoint(words)]:
            return named[-1]
        if not self.is_relative:
            return _YEARS
        return _DAYS if cell.lower() in _WEEKDAYS else _MONTHS if _month(cell) else _STEPS

    @functools.cached_property
    def is_relative(self) -> bool:
        """True of a month's name or an hour, which count within a longer time."""
        is_small = (len(moment) == 1 and moment[0] < 10**9 for moment in self.moments.values())
        return any(is_small)  # Step 2000 looks like a year.


@functools.lru_cache(maxsize=4096)
def words_of(path: str) -> list[str]:
    """Those of a path's last step, in small letters."""
    return re.findall(r"[^\W_]+", spell_words(path.rpartition(".")[2]).lower()) or [""]


def names_a_time(path: str) -> bool:
    """True of date, fiscal_year and startTime, and false of birth_date and updated_at."""
    words = set(words_of(path)) - _QUALIFIERS
    return bool(words) and words <= _TIMES


def timelines(
    columns: Mapping[str, Collection[str]],
    rows: Sequence[Mapping[str, object]],
    varies: Callable[[str], bool],
    is_list: bool,
) -> Iterator[Timeline]:
    """From the `columns`, given with their distinct cells, that hold times for the most part."""
    found = list(filter(None, (_timeline(name, cells) for name, cells in columns.items())))
    has_start = any(names_a_time(x.columns[0]) and not x.is_relative for x in found)
    runs: list[list[Timeline]] = []
    for line in sorted(found, key=lambda x: (_UNITS.index(x.unit), not x.is_relative)):
        name = line.columns[0]
        if not names_a_time(name) and (has_start or not varies(name)):
            yield line  # A report_year may be that of the month beside it, but no year of birth.
        elif runs and line.is_relative and line.unit != runs[-1][-1].unit:
            runs[-1].append(line)
        else:
            runs.append([line])
    for first, *finer in runs:
        whole = _joined(first, finer, rows) if finer else first
        yield _in_cycle(whole, _cycle(first), is_list)


def _joined(
    first: Timeline, finer: Sequence[Timeline], rows: Sequence[Mapping[str, object]]
) -> Timeline:
    """The columns that give a time together, such as a year and a week, or a date and an hour."""
    parts, moments, labels = [first, *finer], {}, {}
    for cells in dict.fromkeys(tuple(part.cell(row) for part in parts) for row in rows):
        own = [part.moments.get(cell, ()) for part, cell in zip(parts, cells, strict=True)]
        if all(own):
            moments[" ".join(cells)] = tuple(itertools.chain.from_iterable(own))
            labels[" ".join(cells)] = _label(parts, cells)
    doubt = first.doubt
    # A season or a fiscal year may begin with any month.
    if not {"season", "fiscal", "fy"}.isdisjoint(words_of(first.columns[0])):
        months = (_in_cycle(part, 12, is_list=False) for part in finer if part.unit == _MONTHS)
        doubt = doubt or next(months, first).doubt
    return Timeline(tuple(part.columns[0] for part in parts), moments, labels, doubt)


def _label(parts: Sequence[Timeline], cells: Sequence[str]) -> str:
    """Such as 2024-03, "2024 Mar" or "2024 week 9"."""
    named = {part.unit: (part, cell) for part, cell in zip(parts, cells, strict=True)}
    if _MONTHS in named:
        named.pop(_QUARTERS, None)
    is_date = tuple(named) in ((_YEARS, _MONTHS), (_YEARS, _MONTHS, _DAYS))
    if is_date and all(cell.isdecimal() for _, cell in named.values()):
        return "-".join(cell.zfill(2) for _, cell in named.values())
    return " ".join(
        f"{part.columns[0]} {cell}" if cell.isdecimal() and part.is_relative else cell
        for part, cell in named.values()
    )


def _timeline(name: str, cells: Collection[str]) -> Timeline | None:
    words = words_of(name)
    is_year = words[-1] in _YEARS and "per" not in words and all("17" < x < "22" for x in cells)
    is_named = names_a_time(name) or (is_year and all(map(_period, cells)))
    spelled = {cell: _with_century(cell) for cell in cells} | _with_years(cells)

    def read(day_first: bool) -> dict[str, Moment]:
        found = {cell: _moment(spelled[cell], day_first, name, is_named) for cell in cells}
        return {cell: moment for cell, moment in found.items() if moment}

    orders = dates.day_orders(spelled.values())
    moments = read(day_first=orders != {False})
    if 2 * len(moments) <= len(cells):
        return None
    other, doubt = moments if len(orders) == 1 else read(day_first=False), ""
    if sorted(moments, key=moments.__getitem__) != sorted(other, key=other.__getitem__):
        unclear = min(cell for cell in moments if moments[cell] != other[cell])
        doubt = f"{unclear!r} may begin with the day or the month"
    labels = {cell: _in_utc(epoch[1]) for cell in moments if (epoch := _EPOCH.fullmatch(cell))}
    return Timeline((name,), moments, labels, doubt)


def _in_utc(seconds: str) -> str:
    return f"{datetime.datetime.fromtimestamp(int(seconds), datetime.UTC):%Y-%m-%dT%H:%M:%S}Z"


def _cycle(line: Timeline) -> int:
    """After how many its weekdays, months or hours come again. 0 if they never do."""
    if not line.is_relative:
        return 0
    if all(map(_CLOCK.fullmatch, line.moments)):
        return _DAY_SECONDS
    if any(cell.lower().rstrip(".") in _WEEKDAYS for cell in line.moments):
        return 7
    cycle = _CYCLES.get(line.unit, 0)
    # A year may have 53 weeks, but month 36 counts from some start.
    return cycle if max(line.moments.values())[0] <= cycle + 1 else 0


def _in_cycle(line: Timeline, cycle: int, is_list: bool) -> Timeline:
    """A forecast may run from Thursday to Wednesday. Only a list's order can show that."""
    places = list(dict.fromkeys(moment[0] for moment in line.moments.values()))
    if not cycle or len(places) < 2:
        return line
    turns = sum(one > other for one, other in itertools.pairwise(places))
    is_rotated = turns == 1 and places[-1] < places[0] and len(places) > 2
    if is_rotated and is_list:
        moments = {cell: (place,) for place, cell in enumerate(line.moments)}
        return dataclasses.replace(line, moments=moments)
    widest = max(other - one for one, other in itertools.pairwise(sorted(places)))
    around = cycle + min(places) - max(places)
    # Nov, Dec and Feb lie closer together across the new year than within one year.
    is_closer = around < widest and (turns > 0 or around <= 1)
    if is_closer or (is_rotated and around <= widest):
        doubt = "it may run on into the next day, week, month or year"
        return dataclasses.replace(line, doubt=doubt)
    return line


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
