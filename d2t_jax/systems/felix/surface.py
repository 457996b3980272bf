"""Reads the surface of a text: its linking words, where it states values, and how it is broken."""

import collections
import re
from collections.abc import Sequence

from d2t_jax.data.records import Fact, Span
from d2t_jax.language.negation import DENIALS
from d2t_jax.language.numbers import AMOUNT_WORDS
from d2t_jax.language.words import POSSESSIVES, PRONOUNS, RELATIVES, word_set
from d2t_jax.matching import align
from d2t_jax.matching.renderings import spelled

_LINKS = "a|an|the|and|is|are|was|were|has|which|who|whose|where|its|their"
_PREPOSITIONS = "of|in|at|by|to|for|from|with|on"
_FAULTS = {
    name: re.compile(pattern)
    for name, pattern in {
        "a doubled word": r"(?i)\b(\w+(?: \w+)?),? \1\b",
        "broken punctuation": r"[,;:] ?[,;:.]|\. [,;.]|^[,;:.]|\( ?\)|[^.!?\"]$",
        "a sentence in lower case": r"(?:^|\w\w\. )[a-z]",
        "an unfinished phrase": rf"\b(?:{_LINKS})[.;]|\b(?:a|an|the|and|whose|its|their),",
        "words that do not join": (
            rf"\b(?:[Aa]n?|[Tt]he|[Ii]ts|whose) (?:{_LINKS}|{_PREPOSITIONS}|it)\b"
            r"|\b(?:is|are|was|were|has) (?:is|are|was|were|has|and|which|who|it)\b"
            rf"|\b(?:{_PREPOSITIONS}) (?:is|are|was|were|has|{_PREPOSITIONS})\b"
            r"|\b(?:which|who|whose|where|[Ii]t|[Hh]e) (?:and|which|who|of|in|located|born)\b"
            r"|\b(?:where|whose|[Ii]ts|[Hh]is) (?:is|are|was|were|has)\b|\b(?:whose|[Ii]ts) the\b"
        ),
        "a capital within a sentence": r"[\w,] (?:The|It|Its|He|His|She|They|This|An)\b",
    }.items()
}


_OTHERS = word_set("and also a an the is are was were has have in of with , .")
LINKS = RELATIVES | PRONOUNS | POSSESSIVES | _OTHERS
"""These words join and refer, and state nothing of their own."""

CLAIMS = (
    AMOUNT_WORDS
    | DENIALS
    | word_set(
        """but although though however yet whereas while whilst despite unlike instead rather
    nevertheless nonetheless except unless otherwise because since due therefore thus hence so
    consequently or nobody nowhere only"""
    )
)
"""These words would claim a contrast, a cause, a denial or a number that no fact states."""

# "Tirstrup, Denmark" says as much as "Tirstrup is located in Denmark".
_DISPENSABLE = LINKS | word_set("at located")

CONNECTIVES = (
    *("and", "but", "although", "however", "because"),
    *("so that", "while", "or", "so", "for example"),
)
"""Grajcar counts these in his Table 5.6, and relative clauses too."""
RELATIVE = "relative clause"
_UNCOUNTED = word_set("though yet since whereas unless until when after before thus")
CONNECTIVE = re.compile(rf"\b(?:{'|'.join([*CONNECTIVES, *sorted(_UNCOUNTED | RELATIVES)])})\b")


def content_words(text: str) -> dict[str, tuple[int, int]]:
    """Maps each word that states something, in lower case, to the span of its first use."""
    found: dict[str, tuple[int, int]] = {}
    for word in re.finditer(r"(?<!['’])\w+", text):
        if word[0].lower() not in _DISPENSABLE:
            found.setdefault(word[0].lower(), word.span())
    return found


def added_connective(source: str, target: str) -> str:
    """Names the connective that a fusion adds, or "". It prefers others to "and"."""
    before, after = (collections.Counter(CONNECTIVE.findall(x.lower())) for x in (source, target))
    added = [RELATIVE if word in RELATIVES else word for word in after - before]
    return min(added, key=lambda name: name == "and", default="")


def mentions(facts: Sequence[Fact], text: str) -> dict[str, list[Span]]:
    """The matcher's spans, with the marks that belong to a value, as in "Apple Inc."."""
    return {
        name: [_widened(span, spelled(name), text) for span in spans]
        for name, spans in align(facts, text).stated.items()
    }


def _widened(span: Span, value: str, text: str) -> Span:
    start = text.find(value, max(0, span[1] - len(value)), span[0] + len(value))
    return span if start < 0 else (start, start + len(value))


def new_fault(source: str, edited: str) -> str | None:
    """The name of a fault that `edited` has more of than `source`."""
    for name, fault in _FAULTS.items():
        if len(fault.findall(edited)) > len(fault.findall(source)):
            return name
    if _unbalanced(edited) and not _unbalanced(source):
        return "an open bracket or quote"
    return None


def _unbalanced(text: str) -> bool:
    return text.count("(") != text.count(")") or text.count('"') % 2 == 1
