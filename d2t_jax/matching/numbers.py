"""One spelling for each number, be it written in digits or in English words."""

import re
from collections.abc import Sequence


def _counted(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + i * step for i, word in enumerate(words.split())}


_ORDINALS = (
    _counted("first second third fourth fifth sixth seventh eighth ninth tenth eleventh", 1)
    | _counted("twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth", 12)
    | {"nineteenth": 19, "twentieth": 20, "thirtieth": 30}
)
_TENS = _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, step=10)
_BELOW_HUNDRED = (
    _counted("zero one two three four five six seven eight nine ten eleven twelve thirteen", 0)
    | _counted("fourteen fifteen sixteen seventeen eighteen nineteen", 14)
    | _TENS
    | _ORDINALS
)
ZEROS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
NUMBER_WORDS = frozenset(_BELOW_HUNDRED | ZEROS)
AMOUNT_WORDS = NUMBER_WORDS | {"half", "twice", "dozen"}
"""Each says how much or which in a row, also where it is not read as a number."""

_DECIMAL = re.compile(r"(-?)(\d{1,3}(?:,\d{3})+|\d*)(?:\.(\d+))?")


def from_digits(digits: str, zeros: int = 0) -> str:
    """Times 10 ** zeros, without separators or a fraction of nothing: "1,500.0" is "1500".

    A code such as "007", "1,50" or "1.2.3" stays as it is. No digit is lost to rounding.
    """
    parts = _DECIMAL.fullmatch(digits)
    if not parts:
        return digits + "0" * zeros
    sign, whole, fraction = parts.groups("")
    whole = whole.replace(",", "") or "0"
    if zeros:
        whole = (whole + fraction[:zeros].ljust(zeros, "0")).lstrip("0") or "0"
    return f"{sign}{whole}.{fraction[zeros:].rstrip('0')}".rstrip(".")


def from_words(words: Sequence[str]) -> tuple[str, int]:
    """The number that `words` begin with, and how many of them it takes."""
    total = group = taken = 0
    room = 100  # The next part has to be smaller: "twenty two" is one number, "two twenty" two.
    largest = max(ZEROS.values()) + 1
    for position, word in enumerate(words):
        if word == "and" and position and words[position - 1] in ZEROS:
            continue
        if word in _BELOW_HUNDRED and _BELOW_HUNDRED[word] < room:
            group += _BELOW_HUNDRED[word]
            room = 10 if word in _TENS else 0
        elif word == "hundred" and (0 < group < 100 or not position):
            group, room = (group or 1) * 100, 100
        elif 2 < ZEROS.get(word, 0) < largest and (group or not position):
            largest = ZEROS[word]
            total, group, room = total + (group or 1) * 10**largest, 0, 100
        else:
            break
        taken = position + 1
        if word in _ORDINALS:
            break
    return str(total + group), taken
