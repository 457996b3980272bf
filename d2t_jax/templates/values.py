"""What kind of value a cell holds, and its words in each slot of the lexicon that it fits."""

import fnmatch
import functools
import re
from pathlib import Path

from d2t_jax.language import dates, numbers, parts_of_speech, units
from d2t_jax.language.column_names import BRACKETS, name_words
from d2t_jax.language.detection import ENGLISH
from d2t_jax.language.sentences import is_ended
from d2t_jax.matching import yes_no
from d2t_jax.matching.renderings import spelled

SLOTS = (
    *("", "place", "country", "person", "noun", "kind", "adjective", "quote", "any"),
    *("count", "number", "measure", "amount", "date", "when", "time"),
)
"""docs/wording.md says which values fit each."""

_UNKNOWN = re.compile(r"unknown|none|other|various|varies|tb[acd]|not .*|no .*|\W*", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"(-?[1-9]\d*|0)(\.\d+)?")
_MEASURE = re.compile(r"[~<>≈]? ?[-+−]?(?:[A-Z]{0,3}[$€£¥₹]|[A-Z]{3} )?\d[\d.,]*(?P<unit>\D.*)?")
_YEAR = re.compile(r"(?:1\d|20)\d\d")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?|\d\d? ?[ap]m", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(?:T|,? )(\d\d?:\d\d.*)")
_MIDNIGHT = re.compile(r"00:00(?::00(?:\.0+)?)?Z?")
_SEPARATOR = re.compile(r", |; ?| ?\| ?")
_MOST_NAME_WORDS = 12
_LEAST_SENTENCE_WORDS = 4


def is_number(cell: str) -> bool:
    """Whether it is a number alone, under either decimal mark."""
    if _PLAIN_NUMBER.fullmatch(cell):
        return True
    amounts = numbers.readings(cell).values() if cell[-1:].isdigit() else ()
    return any(not amount.before.strip("-+−") for amount in amounts)


@functools.lru_cache(maxsize=1 << 14)
def bare(value: str) -> str:
    """A value as a text spells it. A wiki's name loses the brackets that tell it from another."""
    if _PLAIN_NUMBER.fullmatch(value):  # Most values that the cache lacks, at a tenth of the cost.
        return value
    if "_(" in value and value.endswith(")"):
        value = value.rpartition("_(")[0] or value
    return spelled(value)


@functools.lru_cache(maxsize=1 << 14)
def with_article(name: str) -> str:
    """As in "the United States" and "the University of Leeds"."""
    patterns = (pattern for word in name.split() for pattern in _definite().get(word, ()))
    is_definite = any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
    return f"the {name}" if is_definite and name[:4].lower() != "the " else name


@functools.cache
def _definite() -> dict[str, list[str]]:
    """The patterns of such names, each under its longest word."""
    listed = (Path(__file__).parent / "english/definite_names.txt").read_text(encoding="utf-8")
    lines = (line for line in listed.splitlines() if line and not line.startswith("#"))
    patterns: dict[str, list[str]] = {}
    for pattern in (each for line in lines for each in line.split(", ")):
        patterns.setdefault(max(pattern.split(), key=len), []).append(pattern)
    return patterns


def answer_of(name: str, cell: str) -> str | None:
    """ "yes" or "no", if the cell is one of them in any spelling."""
    said = yes_no.answer(name, cell)
    return None if said is None else "yes" if said else "no"


def slot_words(cell: str, unit: str = "", day_first: bool | None = None) -> dict[str, str]:
    """The words of a cell in each slot that it fits. `unit` is the one that its column names."""
    if is_number(cell):
        return _of_number(cell, unit)
    if _UNKNOWN.fullmatch(cell):
        return {"any": cell if len(cell.split()) == 1 else f'"{cell}"'}
    words = cell.split()
    if len(words) >= _LEAST_SENTENCE_WORDS and _is_prose(cell):
        return dict.fromkeys(("any", "quote"), f'"{cell}"')
    found = {"any": cell, "quote": f'"{cell}"'}
    if any(map(str.isdigit, cell)):
        if timed := _of_time(cell, day_first):
            return found | timed
        if measure := _as_measure(cell):
            return found | dict.fromkeys(("", "noun", "any", "measure", "amount"), measure)
    return found | _of_words(cell)


def _is_prose(cell: str) -> bool:
    is_long = any(part.count(" ") >= _MOST_NAME_WORDS for part in cell.split(", "))
    return is_long or (is_ended(cell) and cell.rsplit(maxsplit=1)[-1].islower())


def items_of(cell: str) -> list[str]:
    """The items of a cell that may be a list. "Austin, Texas" is more likely one."""
    items = [item for item in _SEPARATOR.split(cell) if item]
    if "(" in cell or not items:
        return [cell]
    is_name = (
        items[-1].istitle() and " " not in items[-1] and not parts_of_speech.is_ordinary(items[-1])
    )
    return [cell] if len(items) == 2 and ", " in cell and is_name else items


def _of_number(cell: str, unit: str) -> dict[str, str]:
    number = cell
    if plain := _PLAIN_NUMBER.fullmatch(cell):
        whole = plain[1] if len(plain[1].lstrip("-")) not in range(4, 30) else f"{int(plain[1]):,}"
        number = whole + (plain[2] or "")
    if unit:
        return dict.fromkeys(("any", "measure", "amount"), with_unit(number, unit))
    short = number.removesuffix(".0")  # A column of whole numbers that has a gap is often floats.
    found = {"any": cell, "quote": f'"{cell}"', "number": short, "amount": number}
    if short.replace(",", "").isdecimal():
        found["count"] = short
    if _YEAR.fullmatch(year := cell.removesuffix(".0")):
        found |= {"date": year, "when": f"in {year}"}
    return found


def with_unit(number: str, unit: str) -> str:
    if unit[0] in units.SIGNS and not number.startswith("-"):
        return f"{unit[0]}{number}{unit[1:]}"
    unit = parts_of_speech.singular(unit) if number == "1" else unit
    return number + ("" if unit[0] in "%°/" else " ") + unit


def _as_measure(cell: str) -> str | None:
    """A number with its unit, or a range. DBpedia writes "1.5 (metres)"."""
    if (found := BRACKETS.fullmatch(cell)) and is_number(found[1]):
        unit = name_words(found[2])
        is_unit = any(map(units.named, unit.split())) and not any(map(str.isdigit, unit))
        return _of_number(found[1], unit)["any"] if is_unit else None
    if not (found := _MEASURE.fullmatch(cell)):
        return None
    rest = found["unit"] or ""
    is_scaled = rest.split()[:1] and rest.split()[0] in numbers.ZEROS
    has_unit = not rest or is_scaled or next(units.following(rest, 0), None)
    return cell if has_unit or re.match(r" ?[-–x×/] ?\W?\d", rest) else None


def _of_time(cell: str, day_first: bool | None) -> dict[str, str]:
    if day := dates.date_of(cell, day_first):
        date = _layout().write(day)
        if (time := _TIME_OF_DAY.search(cell)) and not _MIDNIGHT.fullmatch(time[1]):
            date += f" at {time[1]}"
        return {"any": date, "date": date, "when": f"on {date}"}
    if dates.readings(cell):
        return {"date": cell, "when": f"on {cell}"}
    if _CLOCK.fullmatch(cell):
        return {"time": cell, "when": f"at {cell}"}
    # 2010-11 is a season.
    if (first := dates.month_of(cell)) and first.month != (first.year + 1) % 100:
        month = _layout().write(first).partition(" ")[2]
        return {"any": month, "date": month, "when": f"in {month}"}
    is_month = dates.date_of(f"1 {cell}") or re.fullmatch(r"(?:c\.|Q[1-4]) \d{4}|\d+ BCE?", cell)
    return {"date": cell, "when": f"in {cell}"} if is_month else {}


@functools.cache
def _layout() -> dates.DateLayout:
    layout = dates.layout_of("3 February 2001", ENGLISH)
    assert layout
    return layout


def _of_words(cell: str) -> dict[str, str]:
    found = dict.fromkeys(("", "place", "person"), with_article(cell))
    words = parts_of_speech.as_common(cell).split()
    found["noun"] = noun = " ".join(words)
    head = words[parts_of_speech.head_of(words)]
    has_article = words[0].lower() in ("a", "an", "the")
    if parts_of_speech.is_countable(head) and not has_article:
        found["kind"] = noun
    if cell in _countries():
        found["country"] = found["place"]
    elif parts_of_speech.is_adjective(head) and len(words) <= 2:
        found["adjective"] = noun
    return found


@functools.cache
def _countries() -> frozenset[str]:
    return frozenset(ENGLISH.locale.territories.values() if ENGLISH.locale else ())
