"""English words that say little, and words that say the same as the name of a column."""

import functools
import re

from d2t_jax.language.stems import stem
from d2t_jax.language.words import GRAMMAR, fold, word_set

_WORD = re.compile(r"[^\W\d_]+|\d+(?:[.,]\d+)*(?:(?:st|nd|rd|th)\b)?")
LINKING = word_set(
    """available based belongs called came come comes coming contains currently featuring features
    find found give given gives goes hails holds known listed lives living located lies made
    makes measure measured measures measuring named offering offers place provides reaches
    recorded runs sits situated stands standing takes total totals used uses boasts carries"""
)
"""These join a value to its subject, and claim little by themselves."""
_SYNONYMS = """length long; width wide; height tall high; depth deep; weight weigh mass heavy;
    price cost sell; birth born; death die died dead; age aged old; speed fast; colour color;
    author write wrote written writer; maker manufacturer brand; material made;
    population inhabitant resident; elevation altitude; duration last; salary earn pay paid wage;
    build built construct; found establish; leader lead led; spouse married wife husband;
    language speak spoken; win won; loss lost lose; begin began start; end finish;
    minimum min lowest; maximum max highest; buy bought purchase; sex gender;
    temperature temp; rainfall rain precipitation; quantity qty; rating rate star"""
_DURATIONS = word_set("years months weeks days hours")
"""They are units, and do not name a column such as `year`."""


@functools.cache
def _senses() -> dict[str, str]:
    groups = (synonyms.split() for synonyms in _SYNONYMS.split(";"))
    return {stem(word): stem(group[0]) for group in groups for word in group}


def sense(key: str) -> str:
    """One name for "weighs", "weight" and "mass"."""
    return key if key in _DURATIONS else _senses().get(stem(key), stem(key))


def content_words(phrase: str) -> list[str]:
    return [key for key in map(fold, _WORD.findall(phrase)) if key not in GRAMMAR]


@functools.lru_cache(maxsize=1 << 12)
def senses(phrase: str) -> frozenset[str]:
    return frozenset(map(sense, content_words(phrase)))
