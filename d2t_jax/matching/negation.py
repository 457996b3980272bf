"""Decides whether a text denies some of its words: "no oak handle", "nicht rot"."""

import re
from collections.abc import Sequence

from d2t_jax.language.negation import NEGATIONS
from d2t_jax.language.words import word_set
from d2t_jax.matching.tokens import STOP, Token

FILLERS = word_set(
    """a an the any very so too that as really particularly exactly considered known to be been
    being yet for have has offer offers provide provides include includes contain contains allow
    allows feature features suitable come with of longer currently"""
)
"""These may stand between a negation and what it denies."""
BREAK = re.compile(r"[,.()|—，、。]| [-–] ")
"""Punctuation that ends the reach of a negation."""

_PREPOSITIONS = word_set("in on at from by near aus de en di")
_PARTICIPLE = re.compile(r"\w{2,}ed|made|born|built|found|sold|written|available")
_DO = word_set("do does did don doesn didn")
_HAVING = word_set("has have had with comes contains")
_CONTRASTS = {("rather", "than"), ("instead", "of"), ("anything", "but"), ("free", "of")}
CUES = NEGATIONS | word_set("free rather instead anything")
"""A text without any of these denies nothing."""
_REACH = 5


def denies_value(
    text: str, tokens: Sequence[Token], claimed: Sequence[bool], first: int, last: int
) -> bool:
    """Whether tokens[first : last + 1] are denied, as in "is not made of oak" and "oak-free"."""
    if is_free_of(text, tokens, last) and not tokens[last].is_number:
        # A name before "free" ends its own phrase: "in London free parking is rare".
        ends_clause = last + 2 == len(tokens) or tokens[last + 2].key in (STOP, "and")
        return ends_clause or text[tokens[last].end] == "-" or text[tokens[first].start].islower()
    between: list[str] = []
    for position in range(first - 1, max(first - 1 - _REACH, -1), -1):
        token, gap = tokens[position], text[tokens[position].end : tokens[position + 1].start]
        if claimed[position] or token.key == STOP or gap.strip() not in ("", "-"):
            return False
        before = tokens[position - 1].key if position else ""
        if (before, token.key) in _CONTRASTS and not claimed[position - 1]:
            return FILLERS.issuperset(between)
        if token.key in NEGATIONS:
            is_name = text[token.start].isupper() and position and tokens[position - 1].key != STOP
            is_numbering = token.key == "no" and tokens[first].is_number
            if (is_name and token.key not in ("not", "non")) or is_numbering:
                return False
            # "no large oak handle" and "no lid or oak handle", but not "no frills Italian food".
            is_common = text[tokens[first].start].islower() and before in _HAVING
            if is_common and token.key in ("no", "without") and between[:-1] in ([], ["or"]):
                return True
            return _reaches(between[::-1], after_do=before in _DO)
        between.append(token.key)
    return False


def is_free_of(text: str, tokens: Sequence[Token], last: int) -> bool:
    """Whether "free" follows as in "gluten free", and not as in "wifi free of charge"."""
    if last + 1 == len(tokens) or tokens[last + 1].key != "free":
        return False
    gap = text[tokens[last].end : tokens[last + 1].start]
    following = [token.key for token in tokens[last + 2 : last + 4]]
    return gap == "-" or (gap == " " and following != ["of", "charge"])


def _reaches(between: list[str], after_do: bool) -> bool:
    """A negation reaches past one verb, as in "does not weigh" and "was not born in"."""
    others = [key for key in between if key not in FILLERS and key not in _PREPOSITIONS]
    if len(others) == 1 and others[0] not in ("only", "just"):
        return (after_do and others[0] == between[0]) or bool(_PARTICIPLE.fullmatch(others[0]))
    return not others
