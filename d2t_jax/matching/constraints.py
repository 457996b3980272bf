"""The lexical constraints under which a search would mend a text that the matcher has failed."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence

from d2t_jax.data.records import Fact
from d2t_jax.matching import yes_no
from d2t_jax.matching.mentions import Value, answer_name, cell_of, containing, values_of
from d2t_jax.matching.phrases import Phrases
from d2t_jax.matching.renderings import spellings

_DENIALS = ("not", "no", "not a", "without", "not have")
_MOST_REQUIRED = 16
"""No search could add more values to a text, and each costs a pass over all the others."""


@dataclasses.dataclass(frozen=True)
class Constraint:
    """A value that a text must state `count` times, by any of its `phrases`."""

    phrases: list[str]
    count: int
    not_within: list[str]
    """Longer phrases inside which `phrases` do not count: "Aarhus Airport" for "Aarhus"."""


@dataclasses.dataclass(frozen=True)
class LexicalConstraints:
    """What a text must gain and lose, in words that a constrained search can look for."""

    required: list[Constraint]
    forbidden: list[str]


def lexical_constraints(
    facts: Sequence[Fact],
    lacking: Collection[str],
    invented: Iterable[str],
    phrases: Phrases | None = None,
) -> LexicalConstraints | None:
    """Constraints that require the `lacking` values and forbid the `invented` words.

    Both are named as in an `Alignment`. Returns None if no search could add all the values.
    """
    worded = {
        answer_name(fact): _worded(cell_of(fact), cells)
        for fact in facts
        if answer_name(fact) in lacking
        and cell_of(fact) in (cells := (phrases or {}).get(fact.predicate, {}))
    }
    # Y and N are asked for in English words. No English word is forced into a German text.
    letters = {fact.object for fact in facts if len(fact.object) == 1} - set(lacking)
    values = values_of(facts, letters)
    if not set(lacking) <= {name for value in values for name in value.names}.union(worded):
        return None
    chosen = [x for x in values if any(name in lacking and name not in worded for name in x.names)]
    if len(chosen) > _MOST_REQUIRED:
        return None
    # Otherwise a search would cut "Aarhus Airport" short to gain "Aarhus".
    longer = {other for value in chosen for other in _around(value, values)}.difference(chosen)
    chosen += [value for value in values if value in longer]
    if len(chosen) + len(worded) > _MOST_REQUIRED:
        return None
    required = [_constraint(value, values) for value in chosen]
    return LexicalConstraints([*required, *worded.values()], list(invented))


def _worded(cell: str, cells: Mapping[str, Sequence[str]]) -> Constraint:
    own = list(cells[cell])
    around = [
        x for said in cells.values() for x in said if x not in own and any(y in x for y in own)
    ]
    return Constraint(own, 1, around)


def _constraint(value: Value, values: Sequence[Value]) -> Constraint:
    if value.answer is None:
        not_within = [text for other in _around(value, values) for text in spellings(other.spelled)]
        return Constraint(spellings(value.spelled), value.mentions_needed, not_within)
    wording = yes_no.wordings(value.spelled)[-2].lower()
    plain = list(dict.fromkeys([wording, wording.replace(" ", "-")]))
    denied = [f"{denial} {text}" for text in plain for denial in _DENIALS]
    return Constraint(plain, 1, denied) if value.answer else Constraint(denied, 1, [])


def _around(part: Value, values: Sequence[Value]) -> list[Value]:
    """The other values that have `part` inside them. Yes/no attributes are left out."""
    others = (value for value in values if value.answer is None and value is not part)
    return containing(others, set(part.forms())) if part.answer is None else []
