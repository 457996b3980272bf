"""The ordinary ways to write a value."""

import datetime
import functools
import itertools
import re
from collections.abc import Iterator

from d2t_jax.matching import units
from d2t_jax.matching.tokens import STOP, keys

Form = tuple[str, ...]
"""The keys of the tokens of one rendering."""

# Not `calendar.month_name`, which follows the locale.
_MONTHS = re.findall(
    r"\w+", "january february march april may june july august september october november december"
)
_MONTH_NUMBERS = {
    name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])
} | {"sept": 9}
_FOREIGN_MONTHS = {
    "{d}. {m} {y}": "januar februar märz april mai juni juli august september oktober november "
    "dezember",
    "{d} {m} {y}": "janvier février mars avril mai juin juillet août septembre octobre novembre "
    "décembre",
    "{d} de {m} de {y}": "enero febrero marzo abril mayo junio julio agosto septiembre octubre "
    "noviembre diciembre",
}
_NAMED_DATES = ("{m} {d} {y}", "{m} the {d} {y}", "{d} {m} {y}", "{d} of {m} {y}", "{y} {m} {d}")
_NUMERIC_DATES = ("{y}/{m}/{d}", "{d}/{m}/{y}", "{m}/{d}/{y}", "{d}.{m}.{y}", "{y}.{m}.{d}")
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[T ]00:00:00Z?)?")

_AMOUNT = r"(?<![\d.,])(\d+(?:[.,]\d+)*)"
_RANGE = re.compile(rf"([£$€]?){_AMOUNT} ?[-–] ?[£$€]?{_AMOUNT}")
_QUALIFIER = re.compile(r"\((?!\d+\) ?\d)[^()]*\)")
_CODE = re.compile(r"@\w|://|^(?=.*\d)[A-Z\d_]+$")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_DECIMALS = re.compile(r"\d[.,](\d+)")
_NAME_AND_NUMBER = re.compile(r"(?:v|version |[a-z]?[A-Z][A-Za-z ]*)\d+\.\d+$")
_VERSION = re.compile(
    r"version|firmware|\b(?:ver|release|build|revision|edition|i?os|android|api|sdk|software|chapter|section"
    r"|clause|article|code|id|sku|model)(?: no| number)?\W*$",
    re.IGNORECASE,
)
_LANGUAGE_OR_TYPE = re.compile(r'(?<=")(?:@[a-z]{2}|\^\^\S+)$')


@functools.lru_cache(maxsize=1 << 14)
def spelled(value: str) -> str:
    """Without what only the file's format needs: underscores, and an RDF literal's quotes."""
    bare = _LANGUAGE_OR_TYPE.sub("", value)
    if bare.count('"') != len(re.findall(r'\d"', bare)):  # Otherwise they are inches.
        bare = bare.replace('"', " ")
    bare = bare if _CODE.search(bare) else bare.replace("_", " ")
    return " ".join(bare.split()) or value.strip()


@functools.lru_cache(maxsize=1 << 14)
def forms(value: str) -> tuple[Form, ...]:
    """Every rendering of a spelled value, the most literal first."""
    texts = [value]
    for vary in (_unqualified, _without_article, _dates, _ranges, units.with_other_names, _as_list):
        texts += [variant for text in texts for variant in vary(text)]
    found = (variant for text in texts for variant in _respaced(keys(text)))
    return tuple(dict.fromkeys(filter(None, found)))


def spellings(value: str) -> list[str]:
    """The few renderings of a spelled value that a writer is likeliest to choose."""
    texts = [value]
    if date := date_of(value):
        month, ending = _MONTHS[date.month - 1].title(), ordinal_ending(date.day)
        layouts = ("{m} {d}, {y}", "{m} {d}{e}, {y}", "{d} {m} {y}", "{d}{e} of {m}, {y}")
        texts += [x.format(y=date.year, m=month, d=date.day, e=ending) for x in layouts]
    texts += [" ".join(variant.split()) for variant in _unqualified(value)]
    texts += [variant for text in texts for variant in _without_article(text)]
    for text in list(texts):
        if number := re.fullmatch(r"([1-9]\d{0,17})(?:\.0+|(\.\d+))?", text):
            texts += [f"{int(number[1]):{comma}}{number[2] or ''}" for comma in ("", ",")]
        elif not date and not any(map(str.isupper, text[1:])):
            texts.append(text[:1].swapcase() + text[1:])
    return list(dict.fromkeys(filter(None, (text.removesuffix(".") for text in texts))))


def is_version(predicate: str, value: str) -> bool:
    """Whether the value's decimals count as they are written, so that 1.10 is not 1.1."""
    if not _DECIMALS.search(value):
        return False
    is_named = _NAME_AND_NUMBER.match(value) and not units.is_price(value)
    return bool(is_named or _VERSION.search(spell_words(predicate)))


def decimals(text: str) -> set[str]:
    """The digits after each decimal point, unless they are all zeros."""
    return {digits for digits in _DECIMALS.findall(text) if digits.strip("0")}


def spell_words(predicate: str) -> str:
    return _WORD_START.sub(" ", predicate).replace("_", " ")


def month_names(month: int) -> list[str]:
    """In English, and in the other languages whose dates the matcher reads."""
    return [_MONTHS[month - 1], *(x.split()[month - 1] for x in _FOREIGN_MONTHS.values())]


def ordinal_ending(day: int) -> str:
    return "th" if 4 <= day <= 20 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")


@functools.lru_cache(maxsize=1 << 14)
def date_of(value: str) -> datetime.date | None:
    """The date in "1930-01-20", "January 20, 1930" or "20 Jan 1930", if the value is no more."""
    iso = _ISO_DATE.fullmatch(value)
    try:
        match iso.groups() if iso else keys(value):
            case (year, month, day) if iso:
                return datetime.date(int(year), int(month), int(day))
            case (first, second, year) if len(year) == 4:
                month, day = (first, second) if first in _MONTH_NUMBERS else (second, first)
                return datetime.date(int(year), _MONTH_NUMBERS[month], int(day))
    except (KeyError, ValueError, OverflowError):
        pass
    return None


def _unqualified(value: str) -> Iterator[str]:
    # Brackets beside nothing but digits are part of a code, as in "(020) 7946".
    if "(" in value and not value.startswith("("):
        yield _QUALIFIER.sub(" ", value).strip()


def _without_article(value: str) -> Iterator[str]:
    if value[:4].lower() == "the ":
        yield value[4:]


def _dates(value: str) -> Iterator[str]:
    if date := date_of(value):
        names = [name for name, number in _MONTH_NUMBERS.items() if number == date.month]
        digits = [f"{date.month}", f"{date.month:02}"]
        for layouts, months in ((_NAMED_DATES, names), (_NUMERIC_DATES, digits)):
            days = (f"{date.day}", f"{date.day:02}")
            for layout, month, day in itertools.product(layouts, months, days):
                yield layout.format(y=date.year, m=month, d=day)
        for layout, listed in _FOREIGN_MONTHS.items():
            yield layout.format(y=date.year, m=listed.split()[date.month - 1], d=date.day)


def _ranges(value: str) -> Iterator[str]:
    if found := _RANGE.fullmatch(value):
        sign, low, high = found.groups()
        for layout in ("{}-{}", "{} to {}", "between {} and {}"):
            yield layout.format(sign + low, high)
            yield layout.format(sign + low, sign + high)
            if sign:
                yield layout.format(low, sign + high)


def _as_list(value: str) -> Iterator[str]:
    head, _, last = value.rpartition(", ")
    if ", " in head:
        yield f"{head} and {last}"


def _respaced(form: Form) -> Iterator[Form]:
    """As it is, without its stops, and with "J. R. R." as "JRR"."""
    yield form[:-1] if form[-1:] == (STOP,) else form
    form = tuple([key for key in form if key != STOP])
    yield form
    runs = itertools.groupby(form, lambda key: len(key) == 1 and key.isalpha())
    yield tuple([key for initials, run in runs for key in (["".join(run)] if initials else run)])
