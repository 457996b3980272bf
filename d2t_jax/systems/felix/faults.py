"""The ways in which an edit breaks a text, as far as its surface shows them."""

import re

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
