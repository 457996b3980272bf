"""Compares the unit and the bound that a text puts on a number with those of its fact."""

import functools
import re
from collections.abc import Sequence

from d2t_jax.data.records import Fact, Span
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language import units
from d2t_jax.language.column_names import name_and_unit, name_words
from d2t_jax.language.units import SIGNS, Unit

_NOT_JUDGED = ("angle", "count")
"""These measures are too loose: "20 degrees" is a temperature, and "4 stars" any rating."""
_OTHER_WORDS = ("won", "try", "real", "rub", "bar", "bars", "'")
_MEASURES = {
    "length": "length|width|height|depth|diameter|thickness|elevation|altitude",
    "mass": "weight|mass",
    "money": "price|cost|salary|revenue|budget|fee|rent",
}
_NUMBER = re.compile(rf"([{SIGNS}]?)[-−+]?\d[\d,.]*\s*\(?([^\d()]{{1,24}}[23]?)?\)?")
_SCALE = re.compile(r"\b(thousand|million|billion)s?\b", re.IGNORECASE)
_SHORT_SCALE = re.compile(r" ?(?:k|m|mn|mio|mil\w+|b|bn|mrd|thousand)\b", re.IGNORECASE)
_BOUNDS = {
    "above": r"(?:(?<!spread )(?<!spans )over|above|(?:more|greater|higher|longer|heavier) than"
    r"|exceed(?:s|ing)?|in excess of|upwards of|>)",
    "below": r"(?:under|below|(?:less|fewer|lower|shorter|lighter) than|nearly|almost|<)",
    "least": r"(?:at least|a minimum of|no (?:less|fewer) than|≥)",
    "most": r"(?:at most|up to|a maximum of|no more than|≤)",
}
_BEFORE = re.compile(
    rf"(?<!\w)(?:{'|'.join(f'(?P<{x}>{y})' for x, y in _BOUNDS.items())}) ?[{SIGNS}]?$",
    re.IGNORECASE,
)
_AFTER = re.compile(
    r"(?P<least>\+|-plus|(?: ?[^\s\d,.]+)? or (?:more|over|above|higher|older)\b)"
    r"|(?P<most>(?: ?[^\s\d,.]+)? or (?:less|fewer|under|below|lower)\b)",
    re.IGNORECASE,
)
# A text may put a bound on a number whose predicate is one.
_LIMITS = {
    "above": r"over|above|more|exceed\w*|threshold",
    "below": r"under|below|less|threshold",
    "least": r"min|minimum|least|from|required|age (?:limit|rating)",
    "most": r"max|maximum|most|up to|limit|capacity|range|life|top|peak|seats|seating|sleeps|load"
    r"|payload|resistance|occupancy|speed|guests|passengers|players",
}


@functools.lru_cache(maxsize=1 << 12)
def _units(spelling: str) -> frozenset[Unit]:
    named = () if spelling.lower() in _OTHER_WORDS else units.named(spelling)
    return frozenset(unit for unit in named if unit.measure not in _NOT_JUDGED)


def is_unit(word: str) -> bool:
    return bool(_units(word) or _SCALE.fullmatch(word)) or word in ("degrees", "square", "cubic")


@functools.lru_cache(maxsize=1 << 12)
def _judged_unit(predicate: str) -> tuple[str, str]:
    """The predicate's name and unit, if the rules can judge that unit. "per kg" is no mass."""
    name, unit = name_and_unit(name_words(predicate))
    is_judged = _units(unit) or "/" in unit or _SCALE.search(unit.partition("per ")[0])
    return (name, unit) if is_judged else (predicate, "")


def without_unit(predicate: str) -> str:
    return _judged_unit(predicate)[0]


def unit_of(fact: Fact) -> str:
    """The unit that the predicate gives a bare number: "kg" for 5 under "mass_kg"."""
    return _judged_unit(fact.predicate)[1] if re.fullmatch(r"[-−+]?[\d,.]+", fact.object) else ""


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value.strip('"')))


def scaled(fact: Fact) -> Fact:
    """The fact with "14 million" for 14, under a predicate such as "population (millions)"."""
    found = _SCALE.search(unit_of(fact))
    return fact._replace(object=f"{fact.object} {found[1].lower()}") if found else fact


def written_unit(text: str, span: Span) -> tuple[frozenset[Unit], Span]:
    """The unit beside a number, and the span of both. The longest spelling counts."""
    start, end = span
    if (sign := text[start - 1 : start]) and sign in SIGNS:
        return _units(sign), (start - 1, end)
    for spelling, stop in units.following(text, end):
        # These are also a preposition, a closing quote and the plural of "1990s".
        is_other = spelling in ("in", '"', "s") and not re.match(
            r" in[.,]| s\b", text[end : stop + 1]
        )
        if (named := _units(spelling)) and not is_other:
            return named, (start, stop)
    return frozenset(), span


def wrong_unit(facts: Sequence[Fact], others: Sequence[Fact], text: str, span: Span) -> str | None:
    """The number with its unit, if that fits none of the `facts` that have this number."""
    written, (start, end) = written_unit(text, span)
    if not is_number(text[span[0] : span[1]]):
        return None
    if all(scaled(fact) != fact for fact in facts):
        is_named = _SCALE.search(text, max(0, start - 80), start)  # "Its budget in millions is 14"
        return None if is_named or _SHORT_SCALE.match(text, span[1]) else text[start:end]
    is_right = not written or any(_fits(fact, written, others) for fact in facts)
    return None if is_right else text[start:end]


def _fits(fact: Fact, written: frozenset[Unit], others: Sequence[Fact]) -> bool:
    if own := own_units(fact):
        return bool(own & written)
    words = spell_predicate(fact.predicate).lower()
    if unit_of(fact) or any(_units(word) & written for word in words.split()):
        return True
    for measure, names in _MEASURES.items():
        if re.search(rf"\b(?:{names})$", words):  # The length of a film is a time.
            fitting = (measure, "duration") if "length" in words else (measure,)
            return any(unit.measure in fitting for unit in written)
    return not any(own_units(other) & written for other in others)


@functools.lru_cache(maxsize=1 << 12)
def own_units(fact: Fact) -> frozenset[Unit]:
    found = _NUMBER.fullmatch(fact.object.strip('"'))
    if not found:
        return frozenset()
    spellings = (found[1], spell_predicate(found[2] or ""), _judged_unit(fact.predicate)[1])
    named = (_units(_SCALE.sub("", spelling).strip()) for spelling in spellings)
    return next(filter(None, named), frozenset())


def wrong_bound(facts: Sequence[Fact], text: str, span: Span) -> str | None:
    """The number with a bound such as "over", if none of the `facts` that have it is a bound."""
    start, end = span
    if not is_number(text[start:end]):
        return None
    found = _BEFORE.search(text, max(0, start - 30), start) or _AFTER.match(text, end)
    if not found or not found.lastgroup:
        return None
    limit = re.compile(rf"\b(?:{_LIMITS[found.lastgroup]})\b", re.IGNORECASE)
    if any(limit.search(spell_predicate(without_unit(fact.predicate))) for fact in facts):
        return None
    return text[min(start, found.start()) : max(end, found.end())]
