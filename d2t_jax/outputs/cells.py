"""What a spreadsheet may do to a cell that nobody has touched: 76.00 becomes 76, for one."""

import re
from decimal import Decimal

LOCALES = ((".", "md"), (".", "dm"), (",", "dm"))
"""The decimal mark, and the order of day and month, as in the US, Britain and Germany."""

CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
"""A workbook cannot hold these characters, and has spaces in their place."""
_NUMBER = re.compile(r"([$€£¥]?)\+?(-?)([\d.,]*\d)(?: ?([%€]))?")
_WHOLE = re.compile(r"\d*|\d{1,3}(?:[.,]\d{3})+")
_TIME = re.compile(r"(\d\d?)((?::\d\d)+)( [AP]M)?")
_DAY = r"(\d{4})-(\d\d)-(\d\d)|(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)"
_DATE = re.compile(rf"(?:{_DAY})(?:[ T]{_TIME.pattern})?")
_ROUNDED = re.compile(r"\d(?:[.,](\d+))?E[-+]\d{2,3}")


def tidy(cell: str) -> str:
    """The cell with single spaces, whatever its file has done to line ends."""
    return cell.strip() if is_tidy(cell) else " ".join(CONTROL.sub(" ", cell).split())


def is_tidy(text: str) -> bool:
    return text.isprintable() and "  " not in text


def value(cell: str, locale: tuple[str, str] = LOCALES[0]) -> str:
    """One spelling for all the ways to show a number, date, time or truth value in the locale."""
    mark, order = locale
    if cell[:1].isalpha():
        return cell.lower() if cell.lower() in ("true", "false") else cell
    if cell.isdecimal():
        return f"{cell.lstrip('0')}."
    if number := _NUMBER.fullmatch(cell):
        before, sign, digits, after = number.groups("")
        for point in (mark, ".,".replace(mark, "")):  # 1,5 has one meaning in any locale.
            whole, _, fraction = digits.partition(point)
            if _WHOLE.fullmatch(whole) and fraction.isalnum() == bool(fraction):
                whole = whole.replace(",", "").replace(".", "").lstrip("0")
                return f"{sign}{whole}.{fraction.rstrip('0')}{before}{after}"
    if date := _DATE.fullmatch(cell):
        year, month, day, first, second, last, *time = date.groups("")
        if not year:
            year, (month, day) = last, (first, second) if order == "md" else (second, first)
        return f"{year[-2:]}-{int(month)}-{int(day)} {time[0] and _clock(*time)}"
    return f"T{_clock(*clock.groups(''))}" if (clock := _TIME.fullmatch(cell)) else cell


def _clock(hour: str, rest: str, half_of_day: str) -> str:
    if half_of_day:
        hour = str(int(hour) % 12 + (12 if half_of_day == " PM" else 0))
    return re.sub(r"(:00)+$", "", hour + rest).lstrip("0")


def values(cell: str) -> set[str]:
    return {value(cell, locale) for locale in LOCALES}


def may_show(cell: str, original: str) -> bool:
    """Whether opening and saving a file may have made `cell` of `original`."""
    if cell == original or not values(cell).isdisjoint(values(original)):
        return True
    # Excel saves a long number, such as a bar code, as it shows it: 4.00638E+12.
    if not ((rounded := _ROUNDED.fullmatch(cell)) and original.isdecimal()):
        return False
    return Decimal(f"{Decimal(original):.{len(rounded[1] or '')}E}") == Decimal(
        cell.replace(",", ".")
    )
