"""What a text that failed the matcher must gain and lose, in words that a search can look for."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence

from d2t_jax.data.records import Fact
from d2t_jax.matching import inputs, renderings, yes_no
from d2t_jax.matching.inputs import Value

_DENIALS = ("not", "no", "not a", "without", "not have")


@dataclasses.dataclass(frozen=True)
class Wanted:
    phrases: list[str]
    count: int
    decoys: list[str]
    """Inside these the phrases say something else: another value, or the opposite."""


@dataclasses.dataclass(frozen=True)
class Demands:
    wanted: list[Wanted]
    forbidden: list[str]


def demands(facts: Sequence[Fact], lacking: Collection[str], invented: Iterable[str]) -> Demands:
    """`lacking` and `invented` are named as a `Match` names them."""
    values = inputs.values_of(facts)
    chosen = [value for value in values if any(name in lacking for name in value.names)]
    # A search would gladly cut "Aarhus Airport" short to gain "Aarhus".
    chosen += [x for x in values if x not in chosen and any(_is_in(each, x) for each in chosen)]
    return Demands([_wanted(value, values) for value in chosen], list(invented))


def _wanted(value: Value, values: Sequence[Value]) -> Wanted:
    if value.answer is None:
        around = [x for x in values if _is_in(value, x)]
        decoys = [text for other in around for text in renderings.spellings(other.spelled)]
        return Wanted(renderings.spellings(value.spelled), value.mentions_needed, decoys)
    wording = yes_no.wordings(value.spelled)[-2].lower()
    plain = list(dict.fromkeys([wording, wording.replace(" ", "-")]))
    denied = [f"{denial} {text}" for text in plain for denial in _DENIALS]
    return Wanted(plain, 1, denied) if value.answer else Wanted(denied, 1, [])


def _is_in(part: Value, whole: Value) -> bool:
    is_plain = part.answer is None and whole.answer is None
    return is_plain and part is not whole and whole.holds(set(part.forms()))
