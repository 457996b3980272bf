"""What kind of value a cell holds, and its words in each slot of the lexicon that it fits."""

import datetime
import fnmatch
import functools
import re
from pathlib import Path

from d2t_jax.language import dates, grammar, numbers, parts_of_speech, units
from d2t_jax.language.column_names import BRACKETS, name_words
from d2t_jax.language.detection import ENGLISH
from d2t_jax.language.sentences import is_ended
from d2t_jax.language.words import ARTICLES, FUNCTION_WORDS
from d2t_jax.matching import yes_no
from d2t_jax.matching.renderings import spelled

SLOTS = (
    *("", "place", "country", "person", "noun", "kind", "item", "adjective", "code", "quote"),
    *("count", "number", "decimal", "ordinal", "percent", "measure", "amount"),
    *("date", "when", "time", "any"),
)
"""docs/wording.md says which values fit each."""

LAST_PAST_YEAR = 2026
"""A time up to this year has the past tense, and a later one the present, which is true before
and after it. It is no reading of the clock, so that a row has the same text on any day."""

UNKNOWN = re.compile(
    r"un(?:known|specified|assigned|available|disclosed|rated)|tb[acd]"
    r"|(?P<listed>none|others?|various|varies|misc|n/a|(?:not|no|prefer not) [^,;]*|\W*)",
    re.IGNORECASE,
)
_PLAIN_NUMBER = re.compile(r"(-?[1-9]\d*|0)(\.\d+)?")
_MEASURE = re.compile(r"[~<>≈]? ?[-+−]?(?:[A-Z]{0,3}[$€£¥₹]|[A-Z]{3} )?\d[\d.,]*(?P<unit>\D.*)?")
_SPELLED_MEASURE = re.compile(r"(-?\d[\d.,]*) ([A-Za-z]+(?: [A-Za-z]+){0,3})")
_YEAR = re.compile(r"(?:1\d|20)\d\d")
ANY_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?|\d\d? ?[ap]m", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(?:T|,? )(\d\d?:\d\d)(?::00(?:\.0+)?(?![.\d]))?(.*)")
_MIDNIGHTS = (("00:00", ""), ("00:00", "Z"))
_SEPARATOR = re.compile(r"; ?| ?\| ?")
_COMMA = re.compile(r", |(?<=[^\W\d]),(?=[^\W\d])")
_BRACKETED_LIST = re.compile(r"[\[{](.*)[\]}]")
_CODE = re.compile(r"(?=.*\d)[\w#/.-]+|[A-Z]{1,3}[+-]?")
_FIGURES = re.compile(r"[<>~]?[\d.,]+(?: ?[:x×–-] ?[\d.,]+){0,2}\+?")
_LETTERS, _LONG = re.compile(r"[^\W\d_][^\W\d_']*(?:'S)?"), re.compile(r"[^\W\d_]{4,}")
_PRICE = re.compile(rf"(-?)([{units.SIGNS}])(\d+(?:\.\d+)?)")
_FLOAT_NOISE = re.compile(r"-?\d+\.\d*(?:0{8}|9{8})\d{1,3}")
_SPELLED_UNITS = {
    **dict.fromkeys(("min", "mins"), "minutes"),
    **dict.fromkeys(("h", "hr", "hrs"), "hours"),
    **dict.fromkeys(("s", "sec", "secs"), "seconds"),
    **dict.fromkeys(("yr", "yrs"), "years"),
    **{"l": "litres", "L": "litres", "in": "inches", "mi": "miles", "sqft": "sq ft", "kgs": "kg"},
}
_PERIOD = re.compile(r"(?:c\.|Q[1-4])[ -]\d{4}|\d{4}[ -]?Q[1-4]|FY ?\d{2,4}|\d+ BCE?")
_NAMED_TIMES = {x: name for name in (*dates.MONTHS, *dates.WEEKDAYS) for x in (name, name[:3])}
_MOST_NAME_WORDS = 12
_LEAST_SENTENCE_WORDS = 4


@functools.lru_cache(maxsize=256)
def is_number(cell: str) -> bool:
    """Whether it is a number alone, under either decimal mark."""
    if _PLAIN_NUMBER.fullmatch(cell):
        return True
    amounts = numbers.readings(cell).values() if cell[-1:].isdigit() else ()
    return any(not amount.before.strip("-+−") for amount in amounts)


def is_figure(cell: str) -> bool:
    """Whether a unit may follow it, as one may a number, "4:34", "10-20" or "20 x 30"."""
    return is_number(cell) or (bool(_FIGURES.fullmatch(cell)) and not dates.readings(cell))


@functools.lru_cache(maxsize=1 << 14)
def bare(value: str, is_cell: bool) -> str:
    """A value as a text spells it. A wiki's name loses the brackets that tell it from another."""
    if _PLAIN_NUMBER.fullmatch(value):  # Most values that the cache lacks, at a tenth of the cost.
        return value
    if is_cell and _CODE.fullmatch(value):  # "batch_07" is no wiki's name.
        return value
    if "_(" in value and value.endswith(")"):
        value = value.rpartition("_(")[0] or value
    return spelled(value)


@functools.lru_cache(maxsize=1 << 14)
def with_article(name: str) -> str:
    """As in "the United States" and "the University of Leeds"."""
    words = name.split()
    if not words or words[0] in ("The", "the"):
        return name
    if _is_owned(words[: parts_of_speech.head_of(words)]):
        return name
    head = " ".join(["_", *words[: parts_of_speech.head_of(words) + 1]])
    has_of = parts_of_speech.has_preposition(name) and words[1:2] != ["in"]
    patterns = (pattern for word in words for pattern in _definite().get(word, ()))
    is_definite = any(
        fnmatch.fnmatchcase(name, x) or (has_of and fnmatch.fnmatchcase(head, x)) for x in patterns
    )
    # "flag of Peru"
    is_definite |= words[1:2] == ["of"] and words[0].islower() and words[-1].istitle()
    return f"the {name}" if is_definite else name


def _is_owned(modifiers: list[str]) -> bool:
    """A name's possessive takes the article's place: "St Mark's Church", "the People's Party"."""
    owners = [word[:-2] for word in modifiers if word.endswith(("'s", "’s"))]
    return any(
        modifiers[0] in ("St", "St.", "Saint") or not parts_of_speech.is_word(owner.lower())
        for owner in owners
    )


@functools.cache
def _definite() -> dict[str, list[str]]:
    """The patterns of such names, each under its longest word."""
    listed = (Path(__file__).parent / "english/definite_names.txt").read_text(encoding="utf-8")
    lines = (line for line in listed.splitlines() if line and not line.startswith("#"))
    patterns: dict[str, list[str]] = {}
    for pattern in (each for line in lines for each in line.split(", ")):
        patterns.setdefault(max(pattern.split(), key=len), []).append(pattern)
    return patterns


def is_past(cell: str) -> bool:
    """Whether it names a time that is sure to have passed."""
    return 0 < _last_year(cell) <= LAST_PAST_YEAR


def is_to_come(cell: str) -> bool:
    """Whether it names a time that may not have passed."""
    return _last_year(cell) > LAST_PAST_YEAR


def _last_year(cell: str) -> int:
    years = ANY_YEAR.findall(cell) or [day.year for day in dates.readings(cell)]
    return max(map(int, years), default=0)


def answer_of(name: str, cell: str) -> str | None:
    """ "yes" or "no", if the cell is one of them in any spelling."""
    said = yes_no.answer(name, cell)
    return None if said is None else "yes" if said else "no"


def slot_words(cell: str, unit: str = "", day_first: bool | None = None) -> dict[str, str]:
    """The words of a cell in each slot that it fits. `unit` is the one that its column names."""
    if is_number(cell):
        return _of_number(cell, unit)
    if unit and is_figure(cell):
        return dict.fromkeys(("any", "measure", "amount"), with_unit(cell, unit))
    if unknown := UNKNOWN.fullmatch(cell):
        plain = cell.upper() if len(cell) == 3 else cell.lower()
        return {"any": f'listed as "{cell}"' if unknown["listed"] is not None else plain}
    words = cell.split()
    if len(words) >= _LEAST_SENTENCE_WORDS and _is_prose(cell):
        return dict.fromkeys(("any", "quote"), f'"{cell}"')
    found = {"any": cell, "quote": f'"{cell}"'}
    if _CODE.fullmatch(cell):
        found["code"] = cell
    if any(map(str.isdigit, cell)):
        if timed := _of_time(cell, day_first):
            return found | timed
        if cell.endswith("+") and is_number(cell[:-1]):
            return found | dict.fromkeys(("count", "number", "amount"), cell)
        if measure := _as_measure(cell):
            found |= {"percent": measure} if measure.endswith("%") else {}
            return found | dict.fromkeys(("any", "measure", "amount"), measure)
    return found | _of_words(cell) | _of_named_time(cell)


def _is_prose(cell: str) -> bool:
    is_long = any(part.count(" ") >= _MOST_NAME_WORDS for part in cell.split(", "))
    words = cell.split()
    is_phrase = cell[0].isupper() and cell[1:].islower() and not FUNCTION_WORDS.isdisjoint(words)
    is_phrase = is_phrase and not re.search("[,;|]| and ", cell)
    return is_long or is_phrase or (is_ended(cell) and words[-1].islower())


def is_sentence_cased(cell: str) -> bool:
    """As "Sunny loft near the park" is, which is a description and no name."""
    first, *others = cell.split()
    small = [word for word in others if word.islower() and word not in FUNCTION_WORDS]
    return bool(small) and all(map(parts_of_speech.is_word, [first.lower(), *small]))


def items_of(cell: str, is_expected: bool) -> list[str]:
    """The items of a cell that may be a list. Commas part names only if a list `is_expected`."""
    if inside := _BRACKETED_LIST.fullmatch(cell):
        items = [item.strip(" '\"") for item in inside[1].split(",")]
    elif "(" in cell or "://" in cell or is_ended(cell):
        return [cell]
    elif len(items := _SEPARATOR.split(cell)) == 1:
        items = _COMMA.split(cell.replace(", and ", ", "))
        if not is_expected and (len(items) < 3 or not parts_of_speech.as_common(cell).islower()):
            return [cell]
        # "Austin, Texas" and "Lee, Ann" are more likely one.
        is_one = len(items) == 2 and _is_proper(items[-1])
        if is_one and items[-1] not in parts_of_speech.languages():
            return [cell]
    return [item for item in items if item.strip()] or [cell]


def _is_proper(word: str) -> bool:
    return word.istitle() and " " not in word and not parts_of_speech.is_ordinary(word)


def _of_number(cell: str, unit: str) -> dict[str, str]:
    number = _grouped(cell)
    if unit:
        counts = (
            ("count", "number") if unit in numbers.ZEROS else ("percent",) if unit == "%" else ()
        )
        slots = ("any", "amount", *counts) + (() if unit in numbers.ZEROS else ("measure",))
        return dict.fromkeys(slots, with_unit(number, unit))
    short = number.removesuffix(".0")  # A column of whole numbers that has a gap is often floats.
    found = {"any": cell, "quote": f'"{cell}"', "number": short, "amount": number}
    if short.replace(",", "").isdecimal():
        found["count"], found["code"] = short, cell.removesuffix(".0")
        found["ordinal"] = short + numbers.ordinal_ending(int(short.replace(",", "")[-2:]))
    elif "." in short:
        found["decimal"] = number
        found["any"] = cell if "," in cell else number.replace(",", "")
    if _YEAR.fullmatch(year := cell.removesuffix(".0")):
        found |= {"date": year, "when": f"in {year}"}
    return found


def _grouped(number: str) -> str:
    """With commas between its thousands, and without the noise of a float: 1.3800000000000001."""
    if len(number) > 12 and _FLOAT_NOISE.fullmatch(number) and abs(float(number)) > 1e-3:
        number = f"{float(number):.10f}".rstrip("0").rstrip(".")
    plain = _PLAIN_NUMBER.fullmatch(number)
    if not plain or len(plain[1].lstrip("-")) not in range(4, 30):
        return number
    return f"{int(plain[1]):,}{'' if plain[2] in (None, '.0') else plain[2]}"


def with_unit(number: str, unit: str) -> str:
    if unit[0] in units.SIGNS:
        if re.search(r"\.\d$", number) and not unit.endswith(tuple(numbers.ZEROS)):
            number += "0"
        return f"{'-' if number[0] == '-' else ''}{unit[0]}{number.removeprefix('-')}{unit[1:]}"
    first, space, rest = unit.partition(" ")
    unit = _SPELLED_UNITS.get(first, first) + space + rest
    unit = parts_of_speech.singular(unit) if number == "1" else unit
    return number + ("" if unit[0] in "%°/" else " ") + unit


def _as_measure(cell: str) -> str | None:
    """A number with its unit, or a range. DBpedia writes "1.5 (metres)"."""
    if (found := BRACKETS.fullmatch(cell)) and is_number(found[1]):
        unit = name_words(found[2])
        is_unit = any(map(units.named, unit.split())) and not any(map(str.isdigit, unit))
        return _of_number(found[1], unit)["any"] if is_unit else None
    if price := _PRICE.fullmatch(cell):
        return with_unit(price[1] + _grouped(price[3]), price[2])
    if (found := _SPELLED_MEASURE.fullmatch(cell)) and (several := _plural_unit(found[2])):
        return with_unit(_grouped(found[1]), found[2] if found[1] == "1" else several)
    if not (found := _MEASURE.fullmatch(cell)):
        return None
    rest = found["unit"] or ""
    is_scaled = rest.split()[:1] and rest.split()[0] in numbers.ZEROS
    has_unit = not rest or is_scaled or next(units.following(rest, 0), None)
    return cell if has_unit or re.match(r" ?[-–x×/] ?\W?\d", rest) else None


def _plural_unit(unit: str) -> str | None:
    """Wikidata writes a unit in the singular after any number: "42 square kilometre"."""
    words = unit.split()
    head = words[place := parts_of_speech.head_of(words)]
    several = parts_of_speech.regular_plural(head)
    if head in units.SYMBOLS or not (head.islower() and units.named(head) and units.named(several)):
        return None
    return " ".join([*words[:place], several, *words[place + 1 :]])


def _of_time(cell: str, day_first: bool | None) -> dict[str, str]:
    if day := dates.date_of(cell, day_first):
        date = f"{day.day} {_month_and_year(day)}"
        if (time := _TIME_OF_DAY.search(cell)) and time.groups() not in _MIDNIGHTS:
            date += f" at {time[1]}{time[2].replace('Z', ' UTC')}"
        return {"any": date, "date": date, "when": f"on {date}"}
    if dates.readings(cell):
        return {"date": cell, "when": f"on {cell}"}
    if _CLOCK.fullmatch(cell):
        return {"time": cell, "when": f"at {cell}"}
    # 2010-11 is a season.
    if (first := dates.month_of(cell)) and first.month != (first.year + 1) % 100:
        month = _month_and_year(first)
        return {"any": month, "date": month, "when": f"in {month}"}
    is_month = dates.date_of(f"1 {cell}") or _PERIOD.fullmatch(cell)
    return {"date": cell, "when": f"in {cell}"} if is_month else {}


def _month_and_year(day: datetime.date) -> str:
    return f"{dates.MONTHS[day.month - 1]} {day.year:04}"


def _of_named_time(cell: str) -> dict[str, str]:
    """A weekday or a month, in full or in three letters."""
    if not (name := _NAMED_TIMES.get(cell.title())):
        return {}
    return {
        "when": f"{'in' if name in dates.MONTHS else 'on'} {name}",
        "noun": cell.title(),
        "any": cell,
    }


def _of_words(cell: str) -> dict[str, str]:
    name = cell
    if cell.isupper() and not _CODE.fullmatch(cell) and any(map(_is_shouted, _LONG.findall(cell))):
        name = _LETTERS.sub(
            lambda word: word[0].capitalize() if _is_shouted(word[0]) else word[0], cell
        )
    found = dict.fromkeys(("", "place", "person"), with_article(name))
    words = parts_of_speech.as_common(name).split()
    found["noun"] = found["item"] = noun = " ".join(words)
    head = words[parts_of_speech.head_of(words)]
    # A label is what {any} gives in a table. Only a name has capitals after its first word.
    is_label = noun != name and (name[1:].islower() or (name != cell and name[0].isalpha()))
    found["label"] = noun if is_label else found[""]
    has_article = words[0].lower() in ARTICLES
    if parts_of_speech.is_countable(head) and not has_article:
        found["kind"] = noun
        if head.islower() and parts_of_speech.is_common_noun(head):
            found["item"] = grammar.leaning_on("a ", noun)
    if name in _countries():
        found["country"] = found["noun"] = found["item"] = found["label"] = found["place"]
    elif parts_of_speech.is_adjective(head) and len(words) <= 2:
        found["adjective"] = noun
    if _CODE.fullmatch(cell) or cell.islower():  # A train's "coach" B is nobody.
        del found["person"]
    return found


def _is_shouted(word: str) -> bool:
    """Whether it is an ordinary word or name in capitals, as LEEDS is and NASA is not."""
    return parts_of_speech.is_word(word.lower()) or parts_of_speech.is_name(word.title())


@functools.cache
def _countries() -> frozenset[str]:
    return frozenset(ENGLISH.locale.territories.values() if ENGLISH.locale else ())
