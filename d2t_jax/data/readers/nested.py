"""Turns a nested object into values by path, whichever way its API lays out lists and series."""

from collections.abc import Callable, Iterator
from typing import Any

from d2t_jax.data.readers import times
from d2t_jax.data.readers.cells import without_noise
from d2t_jax.data.readers.json_text import Object, Token, as_text
from d2t_jax.data.readers.reading import DEEPEST, MOST_VALUES, TOO_DEEP, Malformed
from d2t_jax.data.readers.table import is_amount, plain
from d2t_jax.data.records import Item
from d2t_jax.language import dates
from d2t_jax.language.words import word_set

_NAMES = word_set("name title headline label entity")
_KEYS = word_set("name key label type title attribute property field trait")
_VALUES = word_set("value values val")
_AMOUNTS = word_set("amount quantity qty")
"""These are values where a unit stands beside them."""
UNITS = word_set("unit units uom")
_EXTRAS = word_set("id position index type namespace slug code visible variation")
"""What may stand beside a name and its value, and is about neither."""


class Unsummed(tuple[Item, ...]):
    """A list that gets no summary, such as one of names and values, which have their own paths."""

    __slots__ = ()


def is_nested(value: Object) -> bool:
    """Whether it has more than scalars and lists of them."""
    for each in value.values():
        if isinstance(each, dict) and each:
            return True
        if isinstance(each, list) and any(isinstance(inner, dict | list) for inner in each):
            return True
    return False


def is_name(path: str) -> bool:
    """Whether the path ends as one does whose value names its object."""
    return times.words_of(path)[-1] in _NAMES


def check_size(value: Any, most: float = MOST_VALUES) -> None:
    level, count = [value], 0
    for _ in range(DEEPEST):
        holders = (x for x in level if isinstance(x, dict | list))
        level = [each for x in holders for each in (x.values() if isinstance(x, dict) else x)]
        if (count := count + len(level)) > most:
            raise Malformed(
                f"the record has more than {MOST_VALUES:,} values, which is the limit. If it holds "
                "a list of records, name that with --records."
            )
        if not level:
            return
    if any(isinstance(x, dict | list) for x in level):
        raise Malformed(TOO_DEEP)


def as_item(value: Object, clean: Callable[[str], str]) -> Item:
    """`clean` gives a scalar's text as it should be read, or "" if it states nothing."""
    item: dict[str, Any] = {}
    for path, each in _members(value, "", clean):
        if path in item:
            raise Malformed(f"two values have the path {path!r}. Rename one.")
        if each:
            item[path] = each
    return item


def _members(value: Object, prefix: str, clean: Callable[[str], str]) -> Iterator[tuple[str, Any]]:
    for key, each in value.items():
        path = prefix + key
        if isinstance(each, dict):
            rows = _by_date(each) or _by_column(each)
            if rows is None:
                yield from _members(each, f"{path}.", clean)
                continue
            each = rows
        if not isinstance(each, list):
            yield path, clean(as_text(each))
        elif not any(isinstance(inner, dict | list) for inner in each):
            yield path, tuple(filter(None, (clean(as_text(inner)) for inner in each)))
        else:
            yield from _of_list([x for x in each if x not in (None, {}, [])], path, clean)


def _of_list(
    values: list[Any], path: str, clean: Callable[[str], str]
) -> Iterator[tuple[str, Any]]:
    objects = [_as_object(each) for each in values]
    items = tuple(filter(None, (as_item(each, clean) for each in objects)))
    if not is_attributes(objects):
        # Nothing says what the places in a list of lists mean, as in a polygon.
        has_names = not any("0" in each for each in objects)
        yield path, items if has_names else Unsummed(items)
        return
    yield path, Unsummed(items)
    merged: dict[str, tuple[str, Any]] = {}
    for name, value in filter(None, map(_attribute, objects)):
        for inner, each in _members({name or "value": value}, f"{path}.", clean):
            first, earlier = merged.get(plain(inner), (inner, ()))
            if each:
                merged[plain(inner)] = first, _joined(earlier, each)
    yield from merged.values()


def _joined(earlier: Any, value: Any) -> Any:
    """A name that comes several times has a list of values."""
    if not earlier:
        return value
    both: list[Any] = [
        x for each in (earlier, value) for x in ([each] if isinstance(each, str) else each)
    ]
    if len({isinstance(each, str) for each in both}) > 1:
        return tuple({"value": each} if isinstance(each, str) else each for each in both)
    return Unsummed(both) if isinstance(value, Unsummed) else tuple(both)


def _as_object(value: Any) -> Object:
    """["colour", "red"] is a name and a value, and [1704304800, 3.5] a time and a value."""
    match value:
        case dict():
            return value
        case [str(first), second] if _is_time(first):
            return {"time": first, "value": second}
        case [str(first), second] if not isinstance(first, Token):
            return {"name": first, "value": second}
        case list():
            return {str(place): each for place, each in enumerate(value)}
    return {"value": value}


def _is_time(text: str) -> bool:
    is_epoch = text.isdecimal() and len(text) in (10, 13)
    is_year = text.isdecimal() and len(text) == 4 and "1800" < text < "2200"
    return is_epoch or is_year or bool(dates.readings(text) or dates.month_of(text))


def is_attributes(values: list[Any]) -> bool:
    return bool(values) and all(isinstance(x, dict) and _attribute(x) for x in values)


def _attribute(value: Object) -> tuple[str, Any] | None:
    """The name and the value of {"name": "RAM", "value": 8, "unit": "GB"}, or of a section."""
    last = {key: times.words_of(key)[-1] for key in value}
    usual = _VALUES if UNITS.isdisjoint(last.values()) else _VALUES | _AMOUNTS
    held = [key for key in value if last[key] in usual]
    if len(value) == 2 and not held:  # {"category": "Body", "specifications": [...]}
        name, inner = sorted(value.values(), key=lambda each: isinstance(each, list))
        is_section = type(name) is str and isinstance(inner, list) and is_attributes(inner)
        return (" ".join(name.split()), inner) if is_section else None
    names = [key for key in value if last[key] in _KEYS and isinstance(value[key], str)]
    if len(held) != 1 or not names:
        return None
    key = min(names, key=lambda key: last[key] == "type")
    others = [other for other in value if other not in (key, *held) and last[other] not in _EXTRAS]
    unit = next((value[other] for other in others if last[other] in UNITS), None)
    if any(last[other] not in UNITS for other in others) or _is_time(value[key]):
        return None
    given = value[held[0]]
    if isinstance(unit, str) and isinstance(given, str) and is_amount(given):
        given = f"{without_noise(given)} {unit}"
    return " ".join(value[key].split()), given


def _by_date(value: Object) -> list[Object] | None:
    """The rows of {"2024-01-02": {"open": 1}, "2024-01-03": {"open": 2}}."""
    if not (value and all(map(_is_time, value))):
        return None
    rows = value.items()
    return [{"date": at, **(x if isinstance(x, dict) else {"value": x})} for at, x in rows]


def _by_column(value: Object) -> list[Object] | None:
    """The rows of {"time": ["2024-01-02", "2024-01-03"], "rain": [0, 2]}."""
    columns = list(value.values())
    if len(columns) < 2 or not all(isinstance(column, list) for column in columns):
        return None
    if len(set(map(len, columns))) > 1 or not any(map(times.names_a_time, value)):
        return None
    return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]


def paths(value: Object, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The object's values by path, with each list as one value."""
    for key, each in value.items():
        if isinstance(each, dict) and each:
            yield from paths(each, f"{prefix}{key}.")
        else:
            yield prefix + key, each
