"""Numbers in English words, and in digits under either decimal mark."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from d2t_jax.language.words import word_set

_AMOUNT = re.compile(r"([-+−]?[$€£¥₹]? ?)(\d(?:[\d.,'’ \u00a0\u2009\u202f]*\d)?)(\s?[^\d\s.,]\D*)?")
_SCIENTIFIC = re.compile(r"-?\d(?:\.\d+)?[eE][-+]\d\d")
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>0|[1-9]\d*|[1-9]\d{{0,2}}([^\d{mark}])\d{{3}}(?:\2\d{{3}})*)"
        rf"(?:[{mark}](?P<decimals>\d+))?"
    )
    for mark in ".,"
}
_FRACTION = re.compile(
    r"(?P<whole>\d*) ?(?P<part>\.\d+|(?<!\d)\d/\d|[¼½¾⅓⅔])(?![\d./])(?=\s|$|[^\W\d])"
)
_FRACTIONS = (
    ("½", "1/2", ".5", "a half", "one half", "half a", "half an"),
    ("¼", "1/4", ".25", "a quarter", "one quarter", "a quarter of a"),
    ("¾", "3/4", ".75", "three quarters", "three quarters of a"),
    ("⅓", "1/3", "", "a third", "one third"),
    ("⅔", "2/3", "", "two thirds"),
)


class Amount(NamedTuple):
    """A number without its separators, between any currency and unit."""

    before: str
    whole: str
    decimals: str
    after: str

    @property
    def number(self) -> Decimal:
        sign = "-" if self.before.startswith(("-", "−")) else ""
        return Decimal(f"{sign}{self.whole}.{self.decimals}")

    @property
    def has_unit(self) -> bool:
        return bool(self.after or self.before.lstrip("+-−"))

    def written(self, group: str, decimal_mark: str, least_decimals: int = 0) -> str:
        head = len(self.whole) % 3 or 3
        rest = (self.whole[at : at + 3] for at in range(head, len(self.whole), 3))
        number = group.join([self.whole[:head], *rest])
        if decimals := self.decimals.ljust(least_decimals, "0"):
            number += decimal_mark + decimals
        return self.before + number + self.after


def readings(cell: str) -> dict[str, Amount]:
    """The cell's amount under each decimal mark that fits it. Both fit 950, and both fit 12.500."""
    if cell.isdecimal() and cell[0] != "0":  # Most numbers, at a tenth of the cost.
        return dict.fromkeys(_DIGITS, Amount("", cell, "", ""))
    if _SCIENTIFIC.fullmatch(cell):
        return {".": readings(f"{Decimal(cell):f}")["."]}
    if not (found := _AMOUNT.fullmatch(cell)):
        return {}
    before, digits, after = found.groups("")
    return {
        mark: Amount(before, re.sub(r"\D", "", parts["whole"]), parts["decimals"] or "", after)
        for mark, pattern in _DIGITS.items()
        if (parts := pattern.fullmatch(digits))
    }


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that a column's cells prove, as 89,90 does. Codes among them prove nothing."""
    proved: set[str] = set()
    for cell in cells:
        if ("." in cell or "," in cell) and any(map(str.isdigit, cell)):
            if not (marks := readings(cell).keys()):
                return set()
            proved |= marks if len(marks) == 1 else set()
    return proved


def fraction_spellings(value: str) -> Iterator[str]:
    """For a value that begins with 1.5, 1 1/2 or 1½: those, and "1 and a half"."""
    if not (found := _FRACTION.match(value)):
        return
    part = found["part"].rstrip("0") if found["part"][0] == "." else found["part"]
    if not (spellings := next((each for each in _FRACTIONS if part in each), None)):
        return
    sign, slashed, decimals, *worded = spellings
    whole, rest = found["whole"].lstrip("0"), value[found.end() :]
    yield from (f"{whole}{sign}{rest}", f"{whole} {slashed}{rest}")
    yield from [f"{whole or 0}{decimals}{rest}"] if decimals else ()
    yield from (f"{whole} and {words}{rest}" if whole else f"{words}{rest}" for words in worded)


def is_one(value: str) -> bool:
    return value in ("1", "-1") or value.lower() == "one"


def ordinal_ending(number: int) -> str:
    is_teen = 11 <= number % 100 <= 13
    return "th" if is_teen else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def _counted(listed: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + i * step for i, word in enumerate(listed.split())}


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
SCALE = "thousand|million|billion"
"""For a regular expression: the words that a column or an amount may be counted in."""
NUMBER_WORDS = frozenset(_BELOW_HUNDRED | ZEROS)
AMOUNT_WORDS = NUMBER_WORDS | {"half", "twice", "dozen"}
"""Words that give an amount or a rank, even where the matcher reads no number in them."""
QUANTITIES = word_set("half twice thrice dozen dozens hundreds thousands millions billions")
"""Words that give an amount, but no exact number."""


def is_cardinal(words: str) -> bool:
    """True of "twenty-one", and not of "first"."""
    return set(words.lower().replace("-", " ").split()) <= NUMBER_WORDS - _ORDINALS.keys()


def from_words(run: Sequence[str]) -> tuple[str, int]:
    """The number that a `run` of words begins with, and how many of them it takes."""
    total = group = taken = 0
    room = 100  # The next part has to be smaller: "twenty two" is one number, "two twenty" two.
    largest = max(ZEROS.values()) + 1
    for position, word in enumerate(run):
        if word == "and" and position and run[position - 1] in ZEROS:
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
