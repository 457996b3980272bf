"""Reads the name of a column or a predicate as a writer would put it, with its unit apart."""

import functools
import re
from typing import NamedTuple

from d2t_jax.language import column_names, parts_of_speech
from d2t_jax.templates.lexicon import Lexicon

_STEP = re.compile(r"(?<=[^\W\d]{2})\.(?=\w)|(?<=\w)\.(?=[^\W\d]{2})")
_LONGEST_ACRONYM = 3


class Name(NamedTuple):
    words: str
    unit: str = ""


@functools.lru_cache(maxsize=1 << 12)
def read(lexicon: Lexicon, spelling: str, is_number: bool, noun: str = "") -> Name:
    """As "minimum temperature" and "°C" for "temp_min_c". Only a number has a unit.

    `noun` is what the subject is called: the "order status" of an order is its status.
    """
    *path, last = _STEP.split(spelling)
    steps = [step for step in path if not lexicon.lists("container", step)]
    words, unit = column_names.name_words(" ".join([*steps, last])), ""
    # A rewrite may uncover a unit, and a unit may hide the end of a name.
    for _ in range(2):
        if is_number and not unit and not lexicon.knows(words):
            words, unit = _without_unit(lexicon, words)
        if not lexicon.knows(words):
            words = lexicon.rewritten(words)
        if noun and not lexicon.knows(words) and words.casefold().startswith(f"{noun} "):
            rest = words[len(noun) + 1 :]
            is_whole = rest.split()[0] not in parts_of_speech.PREPOSITIONS
            words = rest if is_whole else words
    if unit == "m" and lexicon.is_in("money", words):
        unit = "million"
    return Name(" ".join(map(_cased, words.split())), unit)


def _without_unit(lexicon: Lexicon, words: str) -> tuple[str, str]:
    """A "delay days" of 3 is a delay of 3 days, but 3 "study hours" are no study of 3 hours."""
    name, unit = column_names.name_and_unit(words)
    is_counted = lexicon.lists("period", unit.partition(" ")[0]) and words.endswith(unit)
    is_counted = is_counted and not words.endswith(f"in {unit}")
    return (words, "") if is_counted and not lexicon.knows_head(name) else (name, unit)


def _cased(word: str) -> str:
    """A short or unspeakable word that no dictionary has is an acronym."""
    is_short = len(word) <= _LONGEST_ACRONYM or not re.search("[aeiouy]", word)
    is_letters = re.fullmatch(r"[a-z]+\d?|[a-z]/[a-z]", word)
    return word.upper() if is_short and is_letters and not parts_of_speech.is_word(word) else word
