"""What a new clause can refer to without naming it.

After "Ada was born in London.", a sentence about Ada may go on with "and" or "she", and one about
London with "which". The other way round, every value is stated and the text is false.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact, Span
from d2t_jax.matching import answer_name
from d2t_jax.systems.felix.words import POSSESSIVES, PRONOUNS, RELATIVES

Values = Sequence[tuple[Span, str]]
"""Those that a text states, from the left."""

_STOP = re.compile(r"""[.!?]["')]? +""")
# These read a sentence whose values are underscores.
_JOINED = re.compile(rf"\b(?:and|{'|'.join(sorted(RELATIVES))})\b")
_SUBJECT = re.compile(rf"(?i:(?:the )?_+|{'|'.join(sorted(PRONOUNS))}) (?=[a-z])")
_PLACE = re.compile(r"\b(?:in|at|from|(?:city|region|state) of) (?:the )?_+\.?$")


class Antecedents(NamedTuple):
    topic: str | None
    """The value that the text's last sentence is about."""
    said: str
    """What follows the topic, if that is the subject. In "The capital of Peru is" it is not."""
    last: str | None
    """The value that the sentence ends in."""
    is_place: bool
    """Whether the wording shows that value to be a place."""
    is_full: bool
    """Whether the sentence can take no further clause."""

    @classmethod
    def of(cls, text: str, values: Values, facts: Sequence[Fact]) -> "Antecedents":
        letters = list(text)
        for (start, end), _ in values:
            letters[start:end] = "_" * (end - start)
        wording = "".join(letters)
        # A stop after an initial counts too: a boundary too many only costs a join.
        stops = (x.end() for x in _STOP.finditer(text) if wording[x.end() - 1] == " ")
        starts = [0, *(x for x in stops if not wording[x : x + 1].islower())]
        sentence = wording[starts[-1] :]
        subject = _SUBJECT.match(sentence)
        return cls(
            _topic(wording, starts, values, facts),
            said=sentence[subject.end() :] if subject else "",
            last=values[-1][1] if values and sentence.endswith(("_", "_.")) else None,
            is_place=bool(_PLACE.search(sentence)),
            is_full=not text.endswith(".") or bool(_JOINED.search(sentence)),
        )


def _topic(
    wording: str, starts: Sequence[int], values: Values, facts: Sequence[Fact]
) -> str | None:
    """A sentence's first value, or what its opening pronoun stands for."""
    said_of_it: set[str | None] = set()
    for start in reversed(starts):
        first = next((name for (at, _), name in values if at >= start), None)
        if wording[start:].partition(" ")[0].lower() not in PRONOUNS | POSSESSIVES:
            own = {x for f in facts if f.subject == first for x in (f.object, answer_name(f))}
            return first if said_of_it <= own else None
        said_of_it.add(first)
    return None
