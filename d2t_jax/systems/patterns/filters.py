"""The filters of a patterns file. Those that word a value do so in the file's language."""

import decimal
import functools
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import babel
import babel.dates
import babel.lists
import babel.numbers
import jinja2

from d2t_jax.data.readers.reading import Malformed
from d2t_jax.errors import unknown
from d2t_jax.language import Language, grammar, number_words
from d2t_jax.language.numbers import ordinal_ending
from d2t_jax.systems.patterns.formats import common, title
from d2t_jax.systems.patterns.values import (
    ARITHMETIC,
    EMPTY,
    TESTS,
    Cell,
    Member,
    Misfit,
    member_of,
    number_of,
    present,
)

MOST_CHARACTERS = 200_000
"""All that one line may read and write for one row."""
TOO_MUCH = "it takes too many steps or too much text for one row. Use fewer or shorter loops."

_ROUNDINGS = {
    "common": decimal.ROUND_HALF_UP,
    "ceil": decimal.ROUND_CEILING,
    "floor": decimal.ROUND_FLOOR,
}
_LARGEST_SPELLED = 10
_DATE_STYLES = ("short", "medium", "long", "full")
CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?")
_CLOCK_FORMAT = re.compile(r"6([.:])30( ?)(p\.?m\.?)", re.IGNORECASE)
_SEPARATOR = re.compile(r";|(?<!\d),|,(?!\d)")


class Filters:
    """A cell that is no list counts as a list of one, since a record cannot tell the two apart."""

    def __init__(self, language: Language, splits_cells: bool) -> None:
        """A CSV file or a sheet has no lists, so with `splits_cells` "red, white" is one."""
        self.language, self._splits_cells = language, splits_cells

    def by_name(self) -> dict[str, Callable[..., Any]]:
        language = self.language
        return {
            "number": self._number,
            "spelled": self._spelled,
            "ordinal": self._ordinal,
            "date": self._date,
            "clock": self._clock,
            "list_of": self._list_of,
            "plural": self._plural,
            "round": _round,
            "int": lambda value: ARITHMETIC.plus(number_of(value)).quantize(1, decimal.ROUND_DOWN),
            "float": number_of,
            "abs": lambda value: number_of(value).copy_abs(),
            "sum": self._sum,
            "min": functools.partial(self._extreme, min),
            "max": functools.partial(self._extreme, max),
            "length": lambda value: len(self.items(value)),
            "first": lambda value: next(iter(self.items(value)), EMPTY),
            "last": lambda value: next(reversed(self.items(value)), EMPTY),
            "list": self.items,
            "sort": self._sort,
            "reverse": lambda value: self.items(value)[::-1],
            "unique": lambda value: tuple(dict.fromkeys(self.items(value))),
            "select": self._select,
            "map": self._map,
            "selectattr": functools.partial(self._select_by, True),
            "rejectattr": functools.partial(self._select_by, False),
            "split": self._split,
            "join": self._join,
            "replace": self._replace,
            "lower": self._cased(lambda text: grammar.lower(text, language)),
            "common": self._cased(lambda text: common(text, language)),
            "upper": self._cased(lambda text: grammar.upper(text, language)),
            "title": self._cased(lambda text: title(text, language)),
            "capitalize": self._cased(lambda text: grammar.capitalised(text, language)),
            "default": _default,
        }

    @functools.cached_property
    def locale(self) -> babel.Locale:
        if not self.language.locale:
            raise Malformed("the file's language is not known. Add a line such as: # --language=de")
        return self.language.locale

    def words(self, value: Any) -> str:
        """What {{ value }} writes."""
        match present(value):
            case Cell():
                return value.words
            case tuple():
                return self._list_of(value)
            case Member():
                raise Misfit("an object has no words. Write one of its values, as in day.rain")
            case bool() | dict():
                raise Misfit('it has no words to write. Choose some: "open" if is_open else "shut"')
            case int() | Decimal():
                digits = f"{ARITHMETIC.plus(value).normalize(ARITHMETIC):f}"
                mark = babel.numbers.get_decimal_symbol(self.locale) if "." in digits else "."
                return digits.replace(".", mark)
        return str(value or "")

    def items(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, tuple | dict | jinja2.Undefined):
            return tuple(value)
        return self._split(value) if self._splits_cells else (value,)

    def _map(self, value: Any, *, attribute: str | None) -> tuple[Any, ...]:
        """Objects that lack the value are left out, and lists of values become one list."""
        found = (member_of(item, attribute) for item in self.items(value))
        lists = (each if isinstance(each, tuple) else (each,) for each in found)
        return tuple(x for each in lists for x in each if not isinstance(x, jinja2.Undefined))

    def _having(self, value: Any, attribute: str | None) -> list[Any]:
        return [x for x in self.items(value) if member_of(x, attribute) is not EMPTY]

    def _sum(self, value: Any, attribute: str | None = None) -> Decimal:
        amounts = map(number_of, self._map(present(value), attribute=attribute))
        return functools.reduce(ARITHMETIC.add, amounts, Decimal())

    def _extreme(
        self, choose: Callable[..., Any], value: Any, *, attribute: str | None = None
    ) -> Any:
        items = self._having(value, attribute)
        return choose(items, key=lambda item: member_of(item, attribute), default=EMPTY)

    def _number(self, value: Any, decimals: Any = None) -> str:
        """With the locale's separators, and as many decimals as it has unless they are given."""
        number = ARITHMETIC.plus(number_of(value) if decimals is None else _round(value, decimals))
        if not isinstance(value, Cell) and decimals is None:
            number = number.normalize(ARITHMETIC)
        pattern = babel.numbers.parse_pattern(self.locale.decimal_formats[None].pattern)
        pattern.frac_prec = (max(0, -int(number.as_tuple().exponent)),) * 2
        return pattern.apply(number, self.locale)

    def _spelled(self, value: Any) -> str:
        """A small whole number as a word. Outside English, the word for 1 goes by gender."""
        number, least = number_of(value), 1 if self.language.is_english else 2
        is_small = least <= number <= _LARGEST_SPELLED and number % 1 == 0
        words = number_words.spellings(int(number), self.language.base) if is_small else ()
        return words[0] if words else self._number(value)

    def _ordinal(self, value: Any) -> str:
        number = number_of(value)
        if not self.language.is_english or number < 1 or number != number.to_integral_value():
            raise Misfit(f"{self.words(value)[:40]} has no English ordinal")
        if number <= _LARGEST_SPELLED:
            return number_words.spellings(int(number), "en", is_ordinal=True)[0]
        return self._number(number) + ordinal_ending(int(number))

    def _date(self, value: Any, pattern: str = "long") -> str:
        """`pattern` is one of CLDR's, such as "d MMMM y", or the name of one."""
        fields = "d" if pattern in _DATE_STYLES else re.sub("'[^']*'", "", pattern)
        if re.search("[%YD]", fields):  # Y is the year of the week, and D the day of the year.
            raise Malformed(f'{pattern!r} is no pattern for a date. Write one such as "d MMMM y".')
        if not isinstance(present(value), Cell):
            raise Misfit("date takes a cell as it is")
        if not value.moment:
            raise value.misfit("is no date, or may begin with the day or the month")
        if re.fullmatch(r"\d{4}-\d\d", value.text) and re.search("[dEecwWF]", fields):
            raise value.misfit("has no day")
        has_time = re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", value.text)
        if re.search("[abBhHkKmsS]", fields) and not has_time:
            raise value.misfit("has no time such as 2025-03-04 18:30")
        if re.search("[zZOvVxX]", fields) and not value.moment.tzinfo:
            raise value.misfit("has no time zone")
        if pattern in _DATE_STYLES:
            return babel.dates.format_date(value.moment, pattern, self.locale)
        return babel.dates.format_datetime(value.moment, pattern, locale=self.locale)

    def _clock(self, value: Any, example: str = "6:30 pm") -> str:
        """A time on the 12-hour clock, written as 18:30 is in the example. 19:00 is "7 pm"."""
        if not (layout := _CLOCK_FORMAT.fullmatch(str(example))):
            raise Malformed('clock takes 18:30 as it should be written: "6.30pm" or "6:30 PM".')
        if not (time := CLOCK.fullmatch(self.words(value))):
            raise Misfit(f"{self.words(value)[:40]} is no time such as 18:30")
        hour, (mark, space, half) = int(time[1]), layout.groups()
        minutes = "" if time[2] == "00" else mark + time[2]
        half = half if hour >= 12 else half.replace("p", "a").replace("P", "A")
        return f"{(hour - 1) % 12 + 1}{minutes}{space}{half}"

    def _list_of(self, value: Any, style: str = "and") -> str:
        words = list(map(self.words, self.items(value))) or EMPTY.fail()
        if style not in ("and", "or"):
            raise Malformed('list_of joins with "and", or with list_of("or"), in any language.')
        if style == "or":
            return babel.lists.format_list(words, "or", self.locale)
        return grammar.listed(words, self.language)

    def _plural(self, value: Any, one: str, other: str, **others: str) -> str:
        """The word for a count or for a list's length. Polish, say, also needs few= and many=."""
        is_count = not isinstance(present(value), tuple) and TESTS["number"](value)
        count = number_of(value) if is_count else Decimal(len(self.items(value)))
        if not is_count and isinstance(value, Cell) and re.search(r"^\W*\d", value.text):
            raise value.misfit("is no number")
        form = self.locale.plural_form(ARITHMETIC.plus(count).normalize(ARITHMETIC))
        return one if form == "one" else others.get(form, other)

    def _sort(
        self, value: Any, reverse: bool = False, *, attribute: str | None = None
    ) -> tuple[Any, ...]:
        items = self._having(value, attribute)
        keys = [member_of(item, attribute) for item in items]
        if not all(TESTS["number"](key) or getattr(key, "moment", None) for key in keys):
            keys = [self.words(key).casefold() for key in keys]
        order = sorted(range(len(items)), key=keys.__getitem__, reverse=bool(reverse))
        return tuple(items[place] for place in order)

    def _select_by(
        self, wanted: bool, value: Any, attribute: str, test: str | None = None, *operands: Any
    ) -> tuple[Any, ...]:
        def passes(found: Any) -> bool:
            if test is None or (found is EMPTY and test != "undefined"):
                return bool(found)
            return bool(self._select((found,), test, *operands))

        return tuple(x for x in self.items(value) if passes(member_of(x, attribute)) is wanted)

    def _select(self, value: Any, test: str, *operands: Any) -> tuple[Any, ...]:
        if test not in TESTS:
            raise Malformed(str(unknown("test", str(test), TESTS)))
        return tuple(item for item in self.items(value) if TESTS[test](item, *operands))

    def _split(self, value: Any, separator: str | None = None) -> tuple[Any, ...]:
        """By default at commas and semicolons, but not within a number or a date."""
        if isinstance(value, tuple | jinja2.Undefined):
            return tuple(value)
        if isinstance(value, Cell) and (separator or not value.moment):
            return tuple(map(value.sibling, self._split(value.text, separator)))
        if not isinstance(value, str):
            return (value,)
        pieces = value.split(separator) if separator else _SEPARATOR.split(value)
        return tuple(filter(None, map(str.strip, pieces)))

    def _join(self, value: Any, separator: Any = "") -> str:
        items, between = self.items(present(value)), self.words(separator)
        _check_size(len(items) * len(between))
        return between.join(map(self.words, items))

    def _replace(self, value: Any, old: Any, new: Any) -> str:
        text, old, new = map(self.words, (value, old, new))
        _check_size(text.count(old) * len(new))
        return text.replace(old, new)

    def _cased(self, change: Callable[[str], str]) -> Callable[[Any], Any]:
        def cased(value: Any) -> Any:
            is_list = isinstance(value, tuple)
            return tuple(map(cased, value)) if is_list else change(self.words(value))

        return cased


def _round(value: Any, precision: Any = 0, method: str = "common") -> Decimal:
    """Unlike Jinja's own, it rounds 2.5 to 3 and 2.675 to 2.68, as people do."""
    if method not in _ROUNDINGS:
        raise Malformed(str(unknown("way to round", str(method), _ROUNDINGS)))
    step = ARITHMETIC.power(10, ARITHMETIC.minus(number_of(precision))).normalize(ARITHMETIC)
    return number_of(value).quantize(step, _ROUNDINGS[method], ARITHMETIC)


def _default(value: Any, default_value: Any = "") -> Any:
    return default_value if isinstance(value, jinja2.Undefined) else value


def _check_size(characters: int) -> None:
    if characters > MOST_CHARACTERS:
        raise Malformed(TOO_MUCH)
