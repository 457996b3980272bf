"""Reads numbers whose separators depend on the language: "1.500" is 1500 in German."""

import collections
import re
from collections.abc import Iterable, Sequence

from d2t_jax.data.records import Fact, Record
from d2t_jax.matching.tokens import keys

_NUMBER = re.compile(r"(?<![\d.,])\d+(?:[.,]\d+)+")
_AMBIGUOUS = re.compile(r"[1-9]\d*[.,]\d{3}")
_GROUPED = re.compile(
    r"""(?<![\d.,])
    (?P<whole>\d{1,3} (?: (?P<mark>[ '’\u00a0\u2009\u202f])\d{3}(?:(?P=mark)\d{3})*
                        | (?:\.\d{3}){2,} ))
    (?P<fraction>[.,]\d+)?(?!\d)""",
    re.VERBOSE,
)
_MAY_GROUP = re.compile(r"\d\D\d\d\d")  # It is several times faster than the exact pattern.
_SWAPPED = str.maketrans(".,", ",.")


def with_english_separators(text: str, facts: Sequence[Fact], decimal_comma: bool) -> str:
    """Keeps every character in its place. A number that is copied from the facts stays as it is."""
    if not (decimal_comma or (_MAY_GROUP.search(text) and _GROUPED.search(text))):
        return text
    copied, known = _numbers_in(facts)

    def swapped(found: re.Match[str]) -> str:
        swaps = _AMBIGUOUS.fullmatch(found[0]) and found[0] not in copied
        return found[0].translate(_SWAPPED) if swaps else found[0]

    def grouped(found: re.Match[str]) -> str:
        # "12 500" may be two numbers, so it is joined only where the facts have the result.
        joined = re.sub(r"\D", ",", found["whole"]) + (found["fraction"] or "").replace(",", ".")
        return joined if found[0] not in copied and keys(joined)[0] in known else found[0]

    return _GROUPED.sub(grouped, _NUMBER.sub(swapped, text) if decimal_comma else text)


def uses_decimal_comma(records: Iterable[Record]) -> bool:
    """Whether more of the texts' numbers need a decimal comma than a decimal point."""
    votes = collections.Counter[str]()
    for record in records:
        if written := [x for text in record.references for x in _NUMBER.findall(text)]:
            copied, known = _numbers_in(record.facts)
            for number in written:
                if not _AMBIGUOUS.fullmatch(number):
                    decimal = re.sub(r"\d", "", number)[-1]
                    # A copied point may be that of a version or a code.
                    is_evidence = decimal == "," or number not in copied
                    votes[decimal] += is_evidence and number.count(decimal) == 1
                elif number not in copied:
                    votes["."] += keys(number)[0] in known
                    votes[","] += keys(number.translate(_SWAPPED))[0] in known
    return votes[","] > votes["."]


def _numbers_in(facts: Sequence[Fact]) -> tuple[set[str], set[str]]:
    """Returns the numbers that have separators as they are written, and the keys of all tokens."""
    joined = " | ".join(dict.fromkeys(part for fact in facts for part in fact))
    written = {found[0] for pattern in (_NUMBER, _GROUPED) for found in pattern.finditer(joined)}
    return written, {key.lstrip("-") for key in keys(joined)}
