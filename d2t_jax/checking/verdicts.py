"""What a check finds in a text."""

from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact


class Fault(NamedTuple):
    kind: str
    """missing, number, unit, relation, claim or repetition. docs/check.md describes them."""
    words: str
    """A missing value as the input spells it, or else the words as the text has them."""
    fact: Fact | None = None
    """The fact that the text gets wrong, if the check can tell."""


class Verdict(NamedTuple):
    """What the checks have found in a text."""

    faults: tuple[Fault, ...] = ()
    score: float = 1.0
    """From 0 to 1. A truer text has a higher score."""
    unchecked: str = ""
    """Why a part of the check was left out, such as "not English". Empty if none was."""
    allows_missing: bool = False
    """Whether an omission, which is still listed, leaves the text ok."""

    @property
    def ok(self) -> bool:
        return all(self.allows_missing and fault.kind == "missing" for fault in self.faults)

    def words(self, kind: str) -> list[str]:
        return [fault.words for fault in self.faults if fault.kind == kind]

    @property
    def invented(self) -> list[str]:
        """The numbers and other words that the data does not give."""
        return [*self.words("number"), *self.words("claim")]


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """All of their faults, each once, and the lowest score. The first says what is allowed."""
    faults = {(x.kind, x.words): x for verdict in verdicts for x in verdict.faults}
    unchecked = dict.fromkeys(verdict.unchecked for verdict in verdicts if verdict.unchecked)
    return Verdict(
        tuple(faults.values()),
        min((verdict.score for verdict in verdicts), default=1.0),
        ", ".join(unchecked),
        allows_missing=any(verdict.allows_missing for verdict in verdicts[:1]),
    )
