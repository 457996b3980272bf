"""What the forms of a word have in common. Each function takes words as `fold` spells them."""

import functools
import re
import threading
from typing import Any

_DERIVED = re.compile(r"(?<=...)(?:[eou]r|abl|al)$")
"""What Snowball leaves of the endings of "director", "departure", "washable" and "arrival"."""
_AGREEMENT = re.compile(r"(?<=[^\W\d]{3})(?:[aeios]|e[mnr]){1,6}$")
PREFIX = 4
"""Words that begin with so many equal letters may be akin, as Italy and Italian are."""
_lock = threading.Lock()  # A stemmer holds the word that it is working on.


@functools.lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """Snowball's English stem, which "directed" shares with "director" and "direction"."""
    with _lock:
        return _DERIVED.sub("", _snowball().stemWord(word))


def without_agreement(word: str) -> str:
    """Without an ending for gender, number or case: "rote" and "roter", or "rojo" and "rojas"."""
    return _AGREEMENT.sub("", word)


def are_akin(one: str, other: str) -> bool:
    """Whether two names may be forms of one, as Catalonia and Catalan are. No stemmer says so."""
    if one[:PREFIX] != other[:PREFIX] or not one.isalpha():
        return other in (one, f"{one}s") or one == f"{other}s"
    half = (min(len(one), len(other)) + 1) // 2
    return one[:half] == other[:half]


@functools.cache
def _snowball() -> Any:
    import snowballstemmer

    return snowballstemmer.stemmer("english")
