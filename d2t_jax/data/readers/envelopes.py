"""Finds the records in an API's answer, such as {"meta": {...}, "data": [...]}."""

import logging
import math
from typing import Any

from d2t_jax.data.readers import json_facts, nested, times
from d2t_jax.data.readers.json_text import Object, as_list
from d2t_jax.data.readers.naming import TEXT_NAMES
from d2t_jax.data.readers.reading import FileOptions, Malformed
from d2t_jax.data.readers.table import is_amount, plain
from d2t_jax.language.words import word_set

_logger = logging.getLogger(__name__)

WHOLE = "."
"""As --records, it says that the object is one record."""
_WRAPPERS = word_set("data results result items records features rows entries hits edges nodes")
_PAGING = word_set(
    """count total totalcount totalresults page pages perpage pagesize limit offset next previous
    cursor nextcursor nextpagetoken hasmore status success ok code message error type object kind
    url took timedout shards meta metadata links pagination paging info errors included"""
)
"""What an envelope says of itself."""


def records_in(value: Any, source: str, options: FileOptions) -> list[Any]:
    """The entries of a .json file."""
    match value:
        case [dict(), [dict(), *_] as entries]:  # A page's number comes first.
            return entries
        case dict():
            nested.check_size(value, math.inf)
            path = options.records or _guessed(value, options)
        case _:
            return as_list(value)
    if path == WHOLE:
        return [value] if options.records else _by_key(value)
    entries = _at(value, path)
    others = [key for key in value if not f"{path}.".startswith(f"{key}.")]
    if others and not options.records:
        _logger.warning(
            "%s: reading the records under %r, and not %s. If the whole is one record, give "
            "--records=%s",
            *(source, path, ", ".join(others[:10]), WHOLE),
        )
    return entries


def page(value: Any, options: FileOptions) -> list[Any] | None:
    """The entries of a line or a dict that is plainly an envelope. Any other is a record."""
    if not isinstance(value, dict) or options.records == WHOLE:
        return None
    if options.records:
        return _at(value, options.records)
    if _WRAPPERS.isdisjoint(value):
        return None
    nested.check_size(value, math.inf)
    paths = [x for x in _lists(value) if x.rpartition(".")[2] in _WRAPPERS]
    # An order has items too, but also an id or a customer.
    has_own = not _PAGING.issuperset(plain(key) for key in value if key not in _WRAPPERS)
    if len(paths) != 1 or has_own or _holds(value, _asked(options)):
        return None
    return _at(value, paths[0])


def _scalars(value: Object) -> list[str]:
    return [plain(key) for key, each in value.items() if not isinstance(each, dict | list)]


def _guessed(value: Object, options: FileOptions) -> str:
    lists, asked = _lists(value), _asked(options)
    holders = {x: each for x, each in lists.items() if any(_holds(y, asked) for y in each[:100])}
    if len(holders) == 1 and not (_holds(value, asked) and len(lists) > 1):
        return next(iter(holders))
    if _holds(value, asked):
        return WHOLE
    if not any(path in value for path in lists) and (key := _wrapped(value)):
        is_one = _is_named(value[key], at_top=True)
        inner = WHOLE if is_one else _guessed(value[key], options)
        return key if inner == WHOLE else f"{key}.{inner}"
    own = {key: each for key, each in value.items() if plain(key) not in _PAGING}
    if _is_named(own) and not any(_are_records(each, options) for each in lists.values()):
        return WHOLE
    usual = [path for path in lists if path.rpartition(".")[2].lower() in _WRAPPERS]
    if len(usual) == 1 or len(lists) == 1:
        return (usual or list(lists))[0]
    if lists:
        one, other, *_ = lists
        raise Malformed(
            f"{one!r} and {other!r} both hold a list of entries. Name one, as in --records={one}, "
            f"or give --records={WHOLE} if the whole is one record."
        )
    if empty := [key for key in value if key in _WRAPPERS and value[key] in ([], None)]:
        return WHOLE if _is_named(value) else empty[0]
    return WHOLE


def _wrapped(value: Object) -> str | None:
    """The key of the one object that an envelope holds, as in {"data": {...}, "meta": {...}}."""
    keys = [key for key, each in value.items() if isinstance(each, dict)]
    keys = [key for key in keys if key in _WRAPPERS or len(value) == 1]
    return keys[0] if len(keys) == 1 and _PAGING.issuperset(_scalars(value)) else None


def _lists(value: Object) -> dict[str, list[Any]]:
    """The lists of objects that lie least deep."""
    found = {
        path: each
        for path, each in nested.paths(value)
        if isinstance(each, list) and each and isinstance(each[0], dict)
    }
    at_top = {path: each for path, each in found.items() if path in value}
    return at_top or found


def _asked(options: FileOptions) -> str:
    """A path that every record has, if the user or a model has named one."""
    return plain(next(iter(options.group_by), None) or options.subject_column or "")


def _holds(value: Any, wanted: str) -> bool:
    if not (wanted and isinstance(value, dict)):
        return False
    return any(plain(path) == wanted for path, _ in nested.paths(value))


def _is_named(value: Object, at_top: bool = False) -> bool:
    found = value.items() if at_top else nested.paths(value)
    return any(nested.is_name(path) and type(each) is str for path, each in found)


def _are_records(entries: list[Any], options: FileOptions) -> bool:
    """False of what only describes a named thing: its forecast, or its names and values."""
    first = entries[0]
    texts = {*TEXT_NAMES, plain(options.text_column or "text")}
    if plain(next(iter(first), "")) == "id" or not texts.isdisjoint(map(plain, first)):
        return True
    if json_facts.has_facts(first):
        return True
    values = list(first.values())
    # After a day's date, a word tells its weather, and names nothing.
    naming = values[:1] if any(map(times.names_a_time, first)) else values
    has_word = any(type(each) is str and not is_amount(each) for each in naming)
    return (has_word or _is_named(first)) and not nested.is_attributes(entries)


def _by_key(value: Object) -> list[Object]:
    """The object alone, unless it is a store of three or more alike: {"u1": {...}, "u2": ...}."""
    shapes = {frozenset(each) if isinstance(each, dict) else None for each in value.values()}
    if len(value) < 3 or len(shapes) > 1 or not all(shapes):
        return [value]
    return [{**x, "key": key} if _is_named(x) else {"key": key, **x} for key, x in value.items()]


def _at(value: Object, path: str) -> list[Any]:
    """The entries under a path, which may also lead to one object."""
    for key, each in value.items():
        if plain(key) == plain(path) and not isinstance(each, str | bool):
            return _by_key(each) if isinstance(each, dict) else as_list(each)
        if isinstance(each, dict) and path.startswith(f"{key}."):
            return _at(each, path.removeprefix(f"{key}."))
    listed = ", ".join([*list(_lists(value))[:30], WHOLE])
    raise Malformed(f"there are no records under {path!r}. Set --records from these: {listed}")
