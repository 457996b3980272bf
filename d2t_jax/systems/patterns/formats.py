"""The formats of a slot, as in {weight:,} and {day:3 February 2001}.

A format is an example: it shows how 1234.5 or the third of February 2001 is written. None of them
rounds or shortens, so a formatted value is still the same value.
"""

import datetime
import functools
import re
from collections.abc import Callable

from d2t_jax.matching.renderings import date_of, month_names, ordinal_ending

Writer = Callable[[str], str | None]
"""It gives None for a value of another kind, such as a word where a number should be."""

EXAMPLES = "lower, upper, title, a comma, a number such as 1.234,50, or a date such as 3 Feb 2001"
NUMBER = re.compile(r"([-+−]?[$€£¥₹]? ?)([1-9]\d*|0)(?:\.(\d+))?(\s?[^\d\s.,]\D*)?")
"""A number as programs write it, perhaps with a currency or a unit."""

_CASES: dict[str, Writer] = {
    "lower": str.lower,
    "upper": str.upper,
    "title": lambda value: re.sub(r"[^\W_]+(?:['’]\w+)?", lambda x: x[0].capitalize(), value),
}
_NUMBER_FORMAT = re.compile(r"1([,. '’\u00a0\u202f]?)234(?:([.,])(50*))?")
_DAY = datetime.date(2001, 2, 3)
_DATE_PART = re.compile(r"(\d+(?:rd)?|[^\W\d]+)")


@functools.lru_cache(maxsize=256)
def writer(name: str) -> Writer | None:
    """The function for a format, or None if `name` is not a format."""
    if name in _CASES:
        return _CASES[name]
    found = _NUMBER_FORMAT.fullmatch("1,234" if name == "," else name)
    if found and (not found[1] or found[1] != found[2]):
        group, point, decimals = found.groups("")
        point = point or ("," if group == "." else ".")
        return functools.partial(_number, group, point, len(decimals) if decimals != "5" else 0)
    return _date_writer(name)


def has_decimal_comma(name: str) -> bool:
    write = writer(name)
    return write is not None and write("0.25") is not None and "," in str(write("0.25"))


def fitting(value: str, written: str) -> list[str]:
    """The formats that give `written` for this value, the simplest first. "" is no format."""
    names = list(_CASES)
    if date := date_of(value):
        names = [_date_format(date, written)]
    elif NUMBER.fullmatch(value):
        marks = [(x, y) for y in ".," for x in ("", ",", ".", " ", "\u00a0", "'") if x != y]
        names = [",", *(f"1{x}234{y}{end}" for end in ("5", "50", "500") for x, y in marks)]
    found = [name for name in names if (write := writer(name)) and write(value) == written]
    return [""] * (value == written) + found


def _number(group: str, point: str, least_decimals: int, value: str) -> str | None:
    if not (found := NUMBER.fullmatch(value)):
        return value if any(map(str.isdigit, value)) else None
    before, whole, decimals, after = found.groups("")
    head = len(whole) % 3 or 3
    groups = [whole[:head], *(whole[at : at + 3] for at in range(head, len(whole), 3))]
    decimals = decimals.ljust(least_decimals, "0")
    return f"{before}{group.join(groups)}{decimals and point}{decimals}{after}"


def _date_parts(date: datetime.date) -> dict[str, str]:
    """Each way to write a part of the date, under the way that it has in the example day."""
    parts = {"2001": f"{date.year:04}", "03": f"{date.day:02}", "3": f"{date.day}"}
    parts |= {"3rd": f"{date.day}{ordinal_ending(date.day)}"}
    parts |= {"02": f"{date.month:02}", "2": f"{date.month}"}
    for example, name in zip(month_names(_DAY.month), month_names(date.month), strict=True):
        parts |= {example.title(): name.title(), example: name}
    return parts | {"Feb": parts["February"][:3]}


def _date_writer(name: str) -> Writer | None:
    pieces, known = _DATE_PART.split(name), _date_parts(_DAY)
    used = [piece for piece in pieces if piece in known]
    days = [piece for piece in used if piece in ("3", "03", "3rd")]
    others = (piece for piece in pieces if piece not in known)
    if len(used) != 3 or "2001" not in used or len(days) != 1 or re.search(r"\d", "".join(others)):
        return None

    def write(value: str) -> str | None:
        if not (date := date_of(value)):
            return value if any(map(str.isdigit, value)) else None
        parts = _date_parts(date)
        return "".join([parts.get(piece, piece) for piece in pieces])

    return write


def _date_format(date: datetime.date, written: str) -> str:
    """The example day, written as this date is. It is "" where the day could be the month."""
    pieces = re.split(r"(\d+(?:st|nd|rd|th)?|[^\W\d]+)", written)
    if date.day == date.month and sum(piece[:1].isdigit() for piece in pieces) == 3:
        return ""
    is_numeric = sum(piece[:1].isdigit() for piece in pieces) == 3
    is_padded = any(piece.startswith("0") for piece in pieces) or (
        is_numeric and all(len(piece) > 1 for piece in pieces if piece.isdigit())
    )
    examples: dict[str, str] = {}
    for example, part in _date_parts(date).items():
        is_unwanted = example in (("3", "2") if is_padded else ("03", "02"))
        if not is_unwanted and (is_numeric or example not in ("2", "02")):
            examples.setdefault(part, example)
    return "".join([examples.get(piece, piece) for piece in pieces])
