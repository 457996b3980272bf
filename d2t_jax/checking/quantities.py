"""The unit that a fact gives its number, and the unit that a text writes beside one."""

import functools
import re

from d2t_jax.data.records import Fact, Span
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language import units
from d2t_jax.language.column_names import name_and_unit, name_words
from d2t_jax.language.numbers import SCALE
from d2t_jax.language.units import SIGNS, Unit

_NOT_JUDGED = ("angle-degree", "*")
"""These units are too loose: "20 degrees" is a temperature, and "4 stars" any rating."""
_OTHER_WORDS = ("won", "try", "real", "rub", "bar", "bars", "'")
_NUMBER = re.compile(rf"([{SIGNS}]?)[-−+]?\d[\d,.]*\s*\(?([^\d()]{{1,24}}[23]?)?\)?")
_SCALE = re.compile(rf"\b({SCALE})s?\b", re.IGNORECASE)


@functools.lru_cache(maxsize=1 << 12)
def _units(spelling: str) -> frozenset[Unit]:
    named = () if spelling.lower() in _OTHER_WORDS else units.named(spelling)
    return frozenset(unit for unit in named if unit.name not in _NOT_JUDGED)


@functools.lru_cache(maxsize=1 << 12)
def _judged_unit(predicate: str) -> tuple[str, str]:
    """The predicate's name and unit, if the rules can judge that unit. "per kg" is no mass."""
    name, unit = name_and_unit(name_words(predicate))
    is_judged = _units(unit) or "/" in unit or _SCALE.search(unit.partition("per ")[0])
    return (name, unit) if is_judged else (predicate, "")


def without_unit(predicate: str) -> str:
    return _judged_unit(predicate)[0]


def _unit_of(fact: Fact) -> str:
    """The unit that the predicate gives a bare number: "kg" for 5 under "mass_kg"."""
    return _judged_unit(fact.predicate)[1] if re.fullmatch(r"[-−+]?[\d,.]+", fact.object) else ""


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value.strip('"')))


def scaled(fact: Fact) -> Fact:
    """The fact with "14 million" for 14, under a predicate such as "population (millions)"."""
    found = _SCALE.search(_unit_of(fact))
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


@functools.lru_cache(maxsize=1 << 12)
def own_units(fact: Fact) -> frozenset[Unit]:
    found = _NUMBER.fullmatch(fact.object.strip('"'))
    if not found:
        return frozenset()
    spellings = (found[1], spell_predicate(found[2] or ""), _judged_unit(fact.predicate)[1])
    named = (_units(_SCALE.sub("", spelling).strip()) for spelling in spellings)
    return next(filter(None, named), frozenset())
