"""Matches a text against the facts that it should state."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence

from d2t_jax.data.records import Fact, Record, Span
from d2t_jax.matching import inputs
from d2t_jax.matching.aliases import learn_aliases
from d2t_jax.matching.inputs import Value
from d2t_jax.matching.mentions import Forms, Mentions
from d2t_jax.matching.renderings import date_of
from d2t_jax.matching.tokens import Token, keys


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
        invented = _numbers_beyond(inputs.numbers_of(facts, dates), mentions)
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
        known = {inputs.magnitude(token) for token in before.tokens if token.is_number}
        return not _numbers_beyond(known | inputs.numbers_of(facts), after)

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
    values = inputs.values_of(facts)
    sought = [*values, *inputs.look_alikes(facts, values)]
    return values, Forms((value, value.forms()) for value in sought)


def _numbers_beyond(known: set[str], mentions: Mentions) -> list[Token]:
    return [
        token
        for token, claimed in zip(mentions.tokens, mentions.claimed, strict=True)
        if token.is_number and not (claimed or token.is_vague or inputs.magnitude(token) in known)
    ]
