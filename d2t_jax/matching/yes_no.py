"""Yes/no attributes, which a text states by their wording or by its negation."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from d2t_jax.matching.tokens import STOP, Token

ANSWERS = {"yes": True, "true": True, "no": False, "false": False}
VALUE = "_"
"""The key of a value's tokens, which are no part of the sentence's logic. Only its first opens."""


def _words(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = _words("not no non never neither nor without cannot lack lacks lacking isnt doesnt")
_DOUBTS = NEGATIONS | _words("hardly barely less least anti nothing none")
_BETWEEN = _words(
    """a an the any very so too that as really particularly exactly considered known to be being
    for have has offer offers provide provides include includes allow allows come with of"""
)
_CONJUNCTIONS = _words("and but yet though although however while whereas which because")
_COPULAS = _words("is are was were isn aren wasn weren")
_LIST_ENDS = _CONJUNCTIONS | _COPULAS | _words("has have it with") | {STOP}
_ABSENT = _words("not never unavailable absent missing")
_OFFERED = _words("available included provided offered allowed permitted welcome")
_BREAK = re.compile(r"[,.()|—]| [-–] ")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_REACH = 12  # Tokens to either side, which keeps the time linear in a text with no punctuation.


class Reading(NamedTuple):
    answer: bool | None
    """None where a negation is near, and may or may not be this wording's."""
    first: int
    last: int


def answer(predicate: str, value: str) -> bool | None:
    """None unless the spelled value is a yes or a no. A country's NO is Norway."""
    is_code = value == "NO" and re.search("country|nation|lang|code", predicate, re.IGNORECASE)
    return None if is_code else ANSWERS.get(value.lower())


def wordings(predicate: str) -> list[str]:
    """For "hasWiFi": "has Wi Fi", "hasWiFi", "Wi Fi" and "WiFi"."""
    words = _WORD_START.sub(" ", predicate).replace("_", " ").split()
    phrases = [words]
    if len(words) > 1 and words[0].lower() in ("has", "is"):
        phrases.append(words[1:])
    return [space.join(phrase) for phrase in phrases for space in (" ", "")]


def read(text: str, tokens: Sequence[Token], first: int, last: int) -> Reading:
    """What the text says of the wording in tokens[first : last + 1], and in which tokens."""
    before = _clause(text, tokens, first, -1)
    after = _clause(text, tokens, last, +1)
    if after and after[0] in ANSWERS:
        # "wifi: no", but in "wifi no smoking" it is anyone's guess.
        labelled = len(after) == 1 or text[tokens[last].end : tokens[last + 1].start].strip()
        return Reading(ANSWERS[after[0]] if labelled else None, first, last + 1)
    if after and after[-1] in ANSWERS and after[-2] in _COPULAS:
        # In "The wifi of X is no", the span stops short of X, which has its own.
        return Reading(ANSWERS[after[-1]], first, last + 2 if len(after) == 2 else last)
    if after and after[0] in _COPULAS and not _ABSENT.isdisjoint(after[1:2]):
        return Reading(False, first, last + 2)
    if after and after[0] in _ABSENT and not _is_idiom(tokens, last + 1):
        # "wifi not included", but "wifi not far away".
        plain = after[0] != "not" or _OFFERED.issuperset(after[1:2])
        return Reading(False if plain else None, first, last + 1)
    if after[:1] == ["free"] and text[tokens[last].end] == "-":
        return Reading(False, first, last + 1)
    for distance, key in enumerate(before):
        if key in _DOUBTS and not _is_idiom(tokens, first - distance - 1):
            between = set(before[:distance])
            if before[0] == "or":  # "no wifi or parking"
                between -= {"or", VALUE}
            doubled = not NEGATIONS.isdisjoint(before[distance + 1 : distance + 3])
            if key in NEGATIONS and between <= _BETWEEN and (key == "nor" or not doubled):
                return Reading(
                    False, first if VALUE in before[:distance] else first - distance - 1, last
                )
            return Reading(None, first, last)
    return Reading(
        None if before[:2] == ["from", "far"] else _in_list(tokens, first, last), first, last
    )


def _in_list(tokens: Sequence[Token], first: int, last: int) -> bool | None:
    """The "no" of "no pool, wifi or gym" reaches past the commas."""

    def items(some: Iterable[Token]) -> list[str]:
        return list(itertools.takewhile(lambda key: key not in _LIST_ENDS, (t.key for t in some)))

    before = items(reversed(tokens[max(0, first - _REACH) : first]))
    between = list(itertools.takewhile(lambda key: key not in NEGATIONS, before))
    joined = not {"or", "nor"}.isdisjoint([*between, *items(tokens[last + 1 : last + _REACH])])
    if len(between) == len(before) or not joined:
        return True
    return False if {VALUE, "or"}.issuperset(between) else None


def _is_idiom(tokens: Sequence[Token], negation: int) -> bool:
    """As in "not only", "not far" and "less than", which deny nothing that follows."""
    return any(
        t.key in ("only", "just", "far", "than") for t in tokens[negation + 1 : negation + 2]
    )


def _clause(text: str, tokens: Sequence[Token], edge: int, step: int) -> list[str]:
    """The keys from beside `edge` to the end of its clause, the nearest first."""
    found: list[str] = []
    while len(found) < _REACH and 0 <= edge + step < len(tokens):
        left, right = tokens[min(edge, edge + step)], tokens[max(edge, edge + step)]
        edge += step
        key = tokens[edge].key
        in_value = bool(found) and right.key == VALUE and not right.opens
        broken = not in_value and _BREAK.search(text, left.end, right.start)
        if broken or key == STOP or key in _CONJUNCTIONS:
            break
        found.append(key)
    return found
