"""Judges a figure that says by how much two amounts differ: "23 euros more", "by a fifth"."""

import re
from collections.abc import Iterator, Sequence

from d2t_jax.checking.arithmetic import pairs
from d2t_jax.checking.arithmetic.amounts import Amount
from d2t_jax.checking.arithmetic.figures import Figure, in_units
from d2t_jax.checking.arithmetic.pairs import Pair
from d2t_jax.checking.arithmetic.sentences import Sentence, within
from d2t_jax.language.comparison import CHANGES, COMPARATIVES, LESS, MARGINS, RESULTS, Dimension

_MOVES = "|".join([*CHANGES, *sorted(MARGINS)])
_COMPARATIVE = "|".join(sorted(COMPARATIVES))
_NOUNS = "(?:[ -](?!and|with)[a-z]+){0,2}?[ -]"
_BEFORE = rf"\b(?:by|(?:{_MOVES})(?: of| is| was)?)(?: just| only| an?)? \+?"
_AFTER = (
    rf"{_NOUNS}(?:{_MOVES}|{_COMPARATIVE}|win|victory|loss|defeat|as (?:much|many)|that of|off"
    r"|[a-z]+er than|above|below|later|earlier|after|before)\b"
)


def may_be_margin(sentence: Sentence, figure: Figure) -> bool:
    start, end = figure.span
    if figure.form == "multiple":
        return True
    if figure not in sentence.amounts or sentence.follows(start, r"\b(?:from|to) "):
        return False
    for earlier in within(sentence.amounts, 0, start)[-1:]:  # "by 28 years, or 79%"
        if re.fullmatch(r",? or | \(", sentence.text[earlier.span[1] : start]):
            return sentence.follows(earlier.span[0], _BEFORE)
    return sentence.follows(start, _BEFORE) or sentence.precedes(end, _AFTER)


def must_be_margin(sentence: Sentence, figure: Figure) -> bool:
    """True of "won by 3" and "3 more than", and not of "seen by 3"."""
    verbs = "|".join([_MOVES, _COMPARATIVE, *RESULTS])
    return (
        figure.form == "multiple"
        or sentence.follows(figure.span[0], rf"\b(?:{verbs})\b[^,]* by ")
        or sentence.precedes(figure.span[1], rf"{_NOUNS}(?:{_COMPARATIVE})(?: \w+)? than\b")
    )


def compared(sentence: Sentence, figure: Figure) -> list[Pair]:
    """The pairs of which the figure may be the difference or the ratio."""
    # "$20 more" compares money, whatever other column the sentence names.
    measures = "" if figure.is_percentage else " ".join(unit.measure for unit in figure.units)
    found = pairs.against(sentence, figure.span[1], [Dimension("", "", "", measures)])
    found = found or pairs.over_time(sentence, figure.digits[0])
    return found or pairs.unordered(sentence, figure)


def right_pair(sentence: Sentence, figure: Figure, found: Sequence[Pair]) -> Pair | None:
    """The first of the pairs that differs by the figure."""
    for one, other in found:
        value = one.beside(other)
        if value is not None and any(map(figure.admits, _margins(sentence, figure, value, other))):
            return one, other
    return None


def _margins(sentence: Sentence, figure: Figure, value: float, other: Amount) -> Iterator[float]:
    """What the figure would have to be, in each sense that its form and its words allow."""
    end, scale = figure.span[1], 100 if figure.is_percentage else 1
    change = value - other.value if figure.value < 0 else abs(value - other.value)
    if figure.is_percentage or sentence.precedes(end, " percentage"):
        if not other.units and max(abs(value), abs(other.value)) <= 1:
            yield 100 * change
        if other.figure.is_percentage or not figure.is_percentage:
            yield change
    elif figure.form == "number":
        yield from in_units(change, other.units, figure.units, is_difference=True)
    if other.value <= 0 or not (figure.is_percentage or figure.form in ("fraction", "multiple")):
        return
    if figure.form != "multiple" and not sentence.precedes(end, r" (?:as|of|the|that)\b"):
        yield scale * change / other.value
    elif value > 0 and sentence.precedes(end, f" (?:{LESS})"):  # "three times cheaper"
        yield other.value / value
    else:
        yield scale * value / other.value
