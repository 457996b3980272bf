"""The English words that an editor may add and take away."""

import re

from d2t_jax.matching import AMOUNT_WORDS


def _words(words: str) -> frozenset[str]:
    return frozenset(words.split())


RELATIVES = _words("which who whose where that")
PRONOUNS = _words("it he she they")
POSSESSIVES = _words("its his her their")
_OTHERS = _words("and also a an the is are was were has have in of with , .")
LINKS = RELATIVES | PRONOUNS | POSSESSIVES | _OTHERS
"""They join and refer, and state nothing of their own."""

CLAIMS = AMOUNT_WORDS | _words(
    """but although though however yet whereas while whilst despite unlike instead rather
    nevertheless nonetheless except unless otherwise because since due therefore thus hence so
    consequently or not no non never nor neither none nothing nobody nowhere cannot without hardly
    barely lack lacks lacking only"""
)
"""Each would claim a contrast, a cause, a denial or a number that no fact states."""

# "Tirstrup, Denmark" says as much as "Tirstrup is located in Denmark".
_DISPENSABLE = LINKS | _words("at located")


def content_words(text: str) -> dict[str, tuple[int, int]]:
    """In lower case, each with the span of its first use."""
    found: dict[str, tuple[int, int]] = {}
    for word in re.finditer(r"(?<!['’])\w+", text):
        if word[0].lower() not in _DISPENSABLE:
            found.setdefault(word[0].lower(), word.span())
    return found
