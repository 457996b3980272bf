"""The values and the numbers of an input, as the matcher looks for them."""

import dataclasses
import functools
from collections.abc import Collection, Iterable

from d2t_jax.data.records import Fact
from d2t_jax.matching import renderings, yes_no
from d2t_jax.matching.tokens import Token, keys, tokenize


@dataclasses.dataclass(eq=False)
class Value:
    spelled: str
    """The value, or the predicate of a yes/no attribute."""
    answer: bool | None
    """None unless this is a yes/no attribute."""
    names: dict[str, None] = dataclasses.field(default_factory=dict)
    """How the input spells it, in order: "New_York" and "New York" are one value."""
    roles: set[str] = dataclasses.field(default_factory=set)
    """The predicates whose object it is."""
    mentions_needed: int = 1
    """A box whose width and height are both 5 needs the 5 twice."""

    @property
    def alias_key(self) -> str:
        """Yes and no share the aliases of their wording."""
        return self.spelled if self.answer is None else f"{self.spelled}: yes/no"

    def forms(self) -> Iterable[renderings.Form]:
        if self.answer is None:
            return renderings.forms(self.spelled)
        return [form for text in yes_no.wordings(self.spelled) for form in renderings.forms(text)]

    def holds(self, forms: Collection[renderings.Form]) -> bool:
        """Whether its spelling has one of these forms, and more."""
        own = keys(self.spelled)
        sizes = {len(form) for form in forms if len(form) < len(own)}
        return any(
            own[at : at + size] in forms for size in sizes for at in range(len(own) - size + 1)
        )


def answer_name(fact: Fact) -> str:
    """What a match calls a yes/no attribute."""
    return f"{fact.predicate}: {fact.object}"


def object_names(fact: Fact) -> set[str]:
    """A match calls the fact's object by one of these."""
    return {fact.object, answer_name(fact)}


def values_of(facts: Iterable[Fact]) -> list[Value]:
    """The distinct subjects and objects, in the input's order."""
    values: dict[tuple[str, bool | None], Value] = {}

    def add(name: str, spelled: str, answer: bool | None = None) -> Value:
        value = values.setdefault((spelled, answer), Value(spelled, answer))
        value.names[name] = None
        return value

    roles: dict[tuple[str, str], set[str]] = {}
    for subject, predicate, obj in facts:
        if subject.strip():
            add(subject, renderings.spelled(subject))
        spelled = renderings.spelled(obj)
        if (said := yes_no.answer(predicate, spelled)) is not None and obj != subject:
            add(answer_name(Fact(subject, predicate, obj)), predicate, said)
        elif spelled:
            (value := add(obj, spelled)).roles.add(predicate)
            (own := roles.setdefault((subject, spelled), set())).add(predicate)
            value.mentions_needed = max(value.mentions_needed, len(own))
    return list(values.values())


def look_alikes(facts: Iterable[Fact], values: Iterable[Value]) -> list[Value]:
    """Predicates that hold a yes/no attribute's wording: "wifi speed" is no yes to "wifi"."""
    answered = {value.spelled: value for value in values if value.answer is not None}
    wordings = {form for value in answered.values() for form in value.forms()}
    predicates = dict.fromkeys(
        x.predicate for x in facts if answered and x.predicate not in answered
    )
    others = [Value(yes_no.wordings(predicate)[0], None) for predicate in predicates]
    return [other for other in others if other.holds(wordings)]


def numbers_of(facts: Iterable[Fact], spent: Collection[str] = ()) -> set[str]:
    """Those of the predicates too: "1stRunwayLength" allows "the 1st runway".

    Of a date that is `spent`, only the year is left: its day allows no "20 awards".
    """
    parts = (part for fact in facts for part in fact)
    return {x for part in parts for x in _numbers_in(part) if part not in spent or len(x) == 4}


def magnitude(token: Token) -> str:
    """The 4 of "July 4" is in "1776-07-04"."""
    return token.key.lstrip("0")


@functools.lru_cache(maxsize=1 << 14)
def _numbers_in(part: str) -> tuple[str, ...]:
    return tuple([magnitude(t) for t in tokenize(renderings.spelled(part)) if t.is_number])
