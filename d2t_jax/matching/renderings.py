"""The ordinary ways to write a value."""

import datetime
import functools
import itertools
import re
from collections.abc import Iterator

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
_NAMED_DATES = ("{m} {d} {y}", "{m} the {d} {y}", "{d} {m} {y}", "{d} of {m} {y}", "{y} {m} {d}")
_NUMERIC_DATES = ("{y}/{m}/{d}", "{d}/{m}/{y}", "{m}/{d}/{y}", "{d}.{m}.{y}", "{y}.{m}.{d}")
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[T ]00:00:00Z?)?")

_CURRENCIES = {"£": "pound", "$": "dollar", "€": "euro"}
_AMOUNT = r"(?<![\d.,])(\d+(?:[.,]\d+)*)"
_PRICE = re.compile(rf"([£$€]){_AMOUNT}")
_RANGE = re.compile(rf"([£$€]?){_AMOUNT} ?[-–] ?[£$€]?{_AMOUNT}")
_QUALIFIER = re.compile(r"\((?!\d+\) ?\d)[^()]*\)")
_CODE = re.compile(r"@\w|://|^(?=.*\d)[A-Z\d_]+$")
_LANGUAGE_OR_TYPE = re.compile(r'(?<=")(?:@[a-z]{2}|\^\^\S+)$')


def spelled(value: str) -> str:
    """Without what only the file's format needs: underscores, and an RDF literal's quotes."""
    bare = _LANGUAGE_OR_TYPE.sub("", value)
    if not (bare.count('"') == 1 and re.search(r'\d"', bare)):  # Inches.
        bare = bare.replace('"', " ")
    bare = bare if _CODE.search(bare) else bare.replace("_", " ")
    return " ".join(bare.split()) or value.strip()


@functools.lru_cache(maxsize=1 << 14)
def forms(value: str) -> tuple[Form, ...]:
    """Every rendering of a spelled value, the most literal first."""
    texts = [value]
    for vary in (_unqualified, _without_article, _dates, _ranges, _units_in_words, _as_list):
        texts += [variant for text in texts for variant in vary(text)]
    found = (variant for text in texts for variant in _respaced(keys(text)))
    return tuple(dict.fromkeys(filter(None, found)))


def spellings(value: str) -> list[str]:
    """The few renderings of a spelled value that a writer is likeliest to choose."""
    texts = [value]
    if date := date_of(value):
        month, ending = _MONTHS[date.month - 1].title(), _ordinal_ending(date.day)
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


def _ordinal_ending(day: int) -> str:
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


def _ranges(value: str) -> Iterator[str]:
    if found := _RANGE.fullmatch(value):
        sign, low, high = found.groups()
        for layout in ("{}-{}", "{} to {}", "between {} and {}"):
            yield layout.format(sign + low, high)
            yield layout.format(sign + low, sign + high)
            if sign:
                yield layout.format(low, sign + high)


def _units_in_words(value: str) -> Iterator[str]:
    if _PRICE.search(value):
        yield _PRICE.sub(lambda found: f"{found[2]} {_CURRENCIES[found[1]]}s", value)
        yield _PRICE.sub(lambda found: f"{found[2]} {_CURRENCIES[found[1]]}", value)
    if "%" in value:
        yield value.replace("%", " percent ")
        yield value.replace("%", " per cent ")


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
