"""Reads the name of a column or a predicate as a writer would put it, with its unit apart."""

import functools
import re
from typing import Literal, NamedTuple

from d2t_jax.language import column_names, parts_of_speech, units
from d2t_jax.templates.lexicon import Lexicon

_STEP = re.compile(r"(?<=[^\W\d]{2})\.(?=\w)|(?<=\w)\.(?=[^\W\d]{2})")
_FLAG = re.compile(r" \(?(?:yn|y/n|yes/no|bool)\)?$", re.IGNORECASE)
_DOUBLED = re.compile(r"\b(\w+) \1\b")
_DATED = re.compile(
    r"(?!.*\d{4}.*\d{4})(?=.*[a-z]{3})(?P<before>.*?[^\W\d])??(?: in)? ?\(?(?<!\d)"
    r"(?P<year>19[5-9]\d|20[0-4]\d)\)?(?P<after> \D+)?"
)
_RELATIVE = re.compile(r"\b(?:since|from|to|until|before|after|by|vs|over|per|of|than|top)$")
"""A "change since 2010" is not that of 2010."""
_UNITS = frozenset(symbol for unit in units.UNITS for symbol in unit.symbols) - {"hr", "ct"}
_LONGEST_ACRONYM = 3


Kind = Literal["figure", "answer", "words"]
"""What a column holds. Only a figure has a unit."""


class Name(NamedTuple):
    words: str
    unit: str = ""
    year: str = ""
    """That of a figure such as "revenue 2023"."""


@functools.lru_cache(maxsize=1 << 12)
def read(lexicon: Lexicon, spelling: str, kind: Kind, noun: str = "") -> Name:
    """As "minimum temperature" and "°C" for "temp_min_c".

    `noun` is what the subject is called: the "order status" of an order is its status.
    """
    *path, last = steps(lexicon, spelling)
    words, unit = " ".join([*map(_as_modifier, path), column_names.name_words(last)]), ""
    if path:  # "homeTeam.teamColors"
        words = _DOUBLED.sub(r"\1", words)
    dated = _DATED.fullmatch(words) if kind == "figure" else None
    if dated and _RELATIVE.search(dated["before"] or ""):
        dated = None
    if dated:
        words = " ".join(f"{dated['before'] or ''} {dated['after'] or ''}".split()) or words
    if kind == "answer" and not lexicon.knows(words):
        bare = words.removesuffix(" flag")  # An "open_flag" is no flag, but a "black_flag" is.
        words = bare if " " not in spelling and lexicon.knows(bare) else _FLAG.sub("", words)
    # A rewrite may uncover a unit, and a unit may hide the end of a name.
    for _ in range(3):
        if kind == "figure" and not unit and not lexicon.knows(words):
            words, unit = _without_unit(lexicon, words)
        if not lexicon.knows(words):
            words = lexicon.rewritten(words)
        has_noun = noun and words.casefold().startswith(f"{noun} ")
        if has_noun and kind != "answer" and not lexicon.knows(words):
            rest = words[len(noun) + 1 :]
            is_whole = rest.split()[0] not in parts_of_speech.PREPOSITIONS
            words = rest if is_whole else words
    if unit == "m" and (lexicon.is_in("money", words) or "population" in words):
        unit = "million"
    return Name(" ".join(map(_cased, words.split())), unit, dated["year"] if dated else "")


@functools.lru_cache(maxsize=1 << 12)
def steps(lexicon: Lexicon, spelling: str) -> tuple[str, ...]:
    """Those of a path such as data.wind.speed, without the ones that say nothing."""
    *path, last = _STEP.split(spelling)
    kept = [step for step in path if not lexicon.lists("container", step)]
    return (*kept, last)


def _without_unit(lexicon: Lexicon, words: str) -> tuple[str, str]:
    """A "delay days" of 3 is a delay of 3 days, but 3 "study hours" are no study of 3 hours.

    Nor is a "resting HR" in hours.
    """
    name, unit = column_names.name_and_unit(words)
    start, _, last = words.rpartition(" ")
    inside = last.strip("()[]")
    is_counted = inside != last and inside.isalpha() and parts_of_speech.tag(inside) == "NNS"
    if not unit and start and (is_counted or lexicon.lists("unit", inside)):
        return start, inside  # "battery life (shots)"
    after = words.removeprefix(name).split()[:1]
    is_doubtful = any(lexicon.lists(x, word) for word in after for x in ("period", "doubtful"))
    is_doubtful = is_doubtful and not lexicon.is_measure(lexicon.rewritten(name))
    return (words, "") if is_doubtful else (name, unit)


def _as_modifier(step: str) -> str:
    """The prices of a list of variants are its "variant prices"."""
    return parts_of_speech.singular(column_names.name_words(step))


def _cased(word: str) -> str:
    """A short or unspeakable word that no dictionary has is an acronym."""
    is_short = len(word) <= _LONGEST_ACRONYM or not re.search("[aeiouy]", word)
    is_letters = re.fullmatch(r"[a-z]+\d?|[a-z]/[a-z]", word)
    is_known = parts_of_speech.is_word(word) or (len(word) > 1 and word in _UNITS)
    return word.upper() if is_short and is_letters and not is_known else word
