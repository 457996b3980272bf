"""Matches a text against its facts, and says what a text that fails must gain and lose."""

import dataclasses
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence

from d2t_jax.data.records import Fact, Record, Span
from d2t_jax.matching import yes_no
from d2t_jax.matching.aliases import learn_aliases
from d2t_jax.matching.mentions import Forms, Mentions, Value, containing, look_alikes, values_of
from d2t_jax.matching.renderings import date_of, spelled, spellings
from d2t_jax.matching.tokens import Token, keys, tokenize

_DENIALS = ("not", "no", "not a", "without", "not have")
_MOST_WANTED = 16
"""No search could add more values to a text, and each costs a pass over all the others."""


@dataclasses.dataclass(frozen=True)
class Match:
    """Values are named as the input spells them, and a yes/no attribute as "predicate: value"."""

    stated: dict[str, list[Span]]
    """The character spans of all mentions of each subject and object that the text states."""
    missing: list[str]
    invented_numbers: list[str]
    """The numbers that the input does not have, as the text spells them."""
    lacking: list[str]
    """The missing values, and those with fewer mentions than one subject has facts with them."""

    @property
    def is_whole(self) -> bool:
        return not (self.lacking or self.invented_numbers)


class Matcher:
    def __init__(self, aliases: Mapping[str, Sequence[str]] | None = None) -> None:
        self.aliases = {value: list(others) for value, others in (aliases or {}).items()}
        """Other names of values, such as {"United States": ["American"]}. Fit for JSON."""
        self._alias_forms = {value: [*map(keys, names)] for value, names in self.aliases.items()}

    @classmethod
    def learn(cls, records: Iterable[Record]) -> "Matcher":
        """A matcher that also accepts what these records' references call their values."""
        literal = cls()
        return cls(
            learn_aliases(
                literal._search(record.facts, text)
                for record in records
                for text in record.references
            )
        )

    def match(self, facts: Iterable[Fact], text: str) -> Match:
        facts = tuple(facts)
        values, mentions = self._search(facts, text)
        found = mentions.spans
        dates = {name for value in found if date_of(value.spelled) for name in value.names}
        invented = _numbers_beyond(_numbers_of(facts, dates), mentions)
        return Match(
            stated={name: sorted(found[v]) for v in values if v in found for name in v.names},
            missing=[name for value in values if value not in found for name in value.names],
            invented_numbers=list(dict.fromkeys(text[t.start : t.end] for t in invented)),
            lacking=[
                name
                for v in values
                if len(found.get(v, ())) < v.mentions_needed
                for name in v.names
            ],
        )

    def keeps(self, facts: Iterable[Fact], original: str, copy: str) -> bool:
        """Whether `copy` states every value that `original` does, and brings no new number.

        A value that `original` spells out must stay spelled out.
        """
        facts = tuple(facts)
        # An alias may be part of a value, and "coffee" must not excuse a damaged "coffee shop".
        if self.aliases and not Matcher().keeps(facts, original, copy):
            return False
        (values, before), (_, after) = self._search(facts, original), self._search(facts, copy)
        for value in values:
            # With a high price and a high rating, one "high" does not make up for the other.
            needed = min(len(before.spans.get(value, ())), len(value.roles) or 1)
            if len(after.spans.get(value, ())) < needed:
                return False
        known = {_magnitude(token) for token in before.tokens if token.is_number}
        return not _numbers_beyond(known | _numbers_of(facts), after)

    def _search(self, facts: tuple[Fact, ...], text: str) -> tuple[list[Value], Mentions]:
        values, forms = _prepared(facts)
        mentions = Mentions(text)
        mentions.claim(forms)
        mentions.claim_punctuation(value for value in values if not value.forms())
        if self.aliases:
            aliases = Forms((v, self._alias_forms.get(v.alias_key, ())) for v in values)
            mentions.claim_aliases(aliases)
        return values, mentions


@functools.lru_cache(maxsize=16)
def _prepared(facts: tuple[Fact, ...]) -> tuple[list[Value], Forms]:
    """Cached, as the references, copies or candidates of one input come one after another."""
    values = values_of(facts)
    sought = [*values, *look_alikes(facts, values)]
    return values, Forms((value, value.forms()) for value in sought)


def _numbers_beyond(known: set[str], mentions: Mentions) -> list[Token]:
    return [
        token
        for token, claimed in zip(mentions.tokens, mentions.claimed, strict=True)
        if token.is_number and not (claimed or token.is_vague or _magnitude(token) in known)
    ]


def _numbers_of(facts: Iterable[Fact], spent: Collection[str] = ()) -> set[str]:
    """Those of the predicates too: "1stRunwayLength" allows "the 1st runway".

    Of a date that is `spent`, only the year is left: its day allows no "20 awards".
    """
    parts = (part for fact in facts for part in fact)
    return {x for part in parts for x in _numbers_in(part) if part not in spent or len(x) == 4}


def _magnitude(token: Token) -> str:
    """The 4 of "July 4" is in "1776-07-04"."""
    return token.key.lstrip("0")


@functools.lru_cache(maxsize=1 << 14)
def _numbers_in(part: str) -> tuple[str, ...]:
    return tuple([_magnitude(t) for t in tokenize(spelled(part)) if t.is_number])


@dataclasses.dataclass(frozen=True)
class Wanted:
    """A value that a text must state `count` times, by any of its `phrases`."""

    phrases: list[str]
    count: int
    decoys: list[str]
    """Inside these the phrases say something else: another value, or the opposite."""


@dataclasses.dataclass(frozen=True)
class Demands:
    """What a text must gain and lose, in words that a constrained search can look for."""

    wanted: list[Wanted]
    forbidden: list[str]


def demands(
    facts: Sequence[Fact], lacking: Collection[str], invented: Iterable[str]
) -> Demands | None:
    """None if too much is lacking. `lacking` and `invented` are named as in a `Match`."""
    values = values_of(facts)
    chosen = [value for value in values if any(name in lacking for name in value.names)]
    if len(chosen) > _MOST_WANTED:
        return None
    # Otherwise a search would cut "Aarhus Airport" short to gain "Aarhus".
    longer = {other for value in chosen for other in _around(value, values)}.difference(chosen)
    chosen += [value for value in values if value in longer]
    if len(chosen) > _MOST_WANTED:
        return None
    return Demands([_wanted(value, values) for value in chosen], list(invented))


def _wanted(value: Value, values: Sequence[Value]) -> Wanted:
    if value.answer is None:
        decoys = [text for other in _around(value, values) for text in spellings(other.spelled)]
        return Wanted(spellings(value.spelled), value.mentions_needed, decoys)
    wording = yes_no.wordings(value.spelled)[-2].lower()
    plain = list(dict.fromkeys([wording, wording.replace(" ", "-")]))
    denied = [f"{denial} {text}" for text in plain for denial in _DENIALS]
    return Wanted(plain, 1, denied) if value.answer else Wanted(denied, 1, [])


def _around(part: Value, values: Sequence[Value]) -> list[Value]:
    """The other values that have `part` inside them. Yes/no attributes are left out."""
    others = (value for value in values if value.answer is None and value is not part)
    return containing(others, set(part.forms())) if part.answer is None else []
