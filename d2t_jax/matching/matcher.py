"""Aligns a text with its facts, and learns from examples how texts say values."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact, Record
from d2t_jax.language.dates import readings
from d2t_jax.language.words import spell_words
from d2t_jax.matching import units, yes_no
from d2t_jax.matching.aliases import learn_aliases
from d2t_jax.matching.alignment import Alignment
from d2t_jax.matching.mentions import (
    Forms,
    PartialAlignment,
    Value,
    look_alikes,
    values_of,
)
from d2t_jax.matching.phrases import (
    Phrases,
    SearchedText,
    claim_phrases,
    learn_inflected,
    learn_phrases,
)
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.separators import uses_decimal_comma, with_english_separators
from d2t_jax.matching.tokens import Token, keys, tokenize

_MOST_FOR_PHRASES = 1000


class Matcher:
    def __init__(
        self,
        aliases: Mapping[str, Sequence[str]] | None = None,
        phrases: Phrases | None = None,
        inflected: Collection[str] = (),
        decimal_comma: bool = False,
    ) -> None:
        """The arguments are what `learn` finds out, and are fit for JSON."""
        self.aliases = {value: list(others) for value, others in (aliases or {}).items()}
        """Other names of values, such as {"United States": ["American"]}."""
        self.phrases = {
            predicate: {cell.casefold(): list(said) for cell, said in cells.items()}
            for predicate, cells in (phrases or {}).items()
        }
        """The words for a column's values, such as {"colour": {"gry": ["grey"]}}."""
        self.inflected = frozenset(inflected)
        """The predicates whose values may take an ending."""
        self.decimal_comma = decimal_comma
        """The texts write 1.500 for 1500, and 1,500 for 1.5."""
        self._alias_forms = {value: [*map(keys, names)] for value, names in self.aliases.items()}
        self._worded = frozenset((x, cell) for x, cells in self.phrases.items() for cell in cells)

    @classmethod
    def learn(cls, records: Iterable[Record]) -> "Matcher":
        """A matcher that also accepts the ways in which these records' references say values."""
        pairs = [Record(x.facts, (text,)) for x in records for text in x.references]
        sample = pairs[:: len(pairs) // _MOST_FOR_PHRASES + 1]
        comma = uses_decimal_comma(sample)

        def examples(matcher: Matcher, some: Sequence[Record]) -> Iterator[SearchedText]:
            return (matcher._search(tuple(x.facts), x.references[0]) for x in some)

        # Each step learns from what the steps before it leave unexplained.
        aliases = learn_aliases(x[1:] for x in examples(cls(decimal_comma=comma), pairs))
        searched = list(examples(cls(aliases, decimal_comma=comma), sample))
        if inflected := learn_inflected(searched):
            searched = list(examples(cls(aliases, None, inflected, comma), sample))
        return cls(aliases, learn_phrases(searched), inflected, comma)

    @property
    def has_learned(self) -> bool:
        return bool(self.aliases or self.phrases or self.inflected or self.decimal_comma)

    def match(self, facts: Iterable[Fact], text: str) -> Alignment:
        facts = tuple(facts)
        _, values, mentions = self._search(facts, text, _answers(facts, text))
        found = mentions.spans
        dates = {name for value in found if readings(value.spelled) for name in value.names}
        invented = _numbers_beyond(_numbers_of(facts, dates), mentions)
        return Alignment(
            facts,
            text,
            mentions.tokens,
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
        answers = _answers(facts, original)
        _, values, before = self._search(facts, original, answers)
        after = self._search(facts, copy, answers).mentions
        for value in values:
            # With a high price and a high rating, one "high" does not make up for the other.
            needed = min(len(before.spans.get(value, ())), len(value.roles) or 1)
            if len(after.spans.get(value, ())) < needed:
                return False
        known = {_magnitude(token) for token in before.tokens if token.is_number}
        return not _numbers_beyond(known | _numbers_of(facts), after)

    def _search(
        self, facts: tuple[Fact, ...], text: str, answers: frozenset[str] = frozenset()
    ) -> SearchedText:
        sought = _prepared(facts, answers, self._worded)
        values = sought.values
        mentions = PartialAlignment(
            with_english_separators(text, facts, self.decimal_comma), sought.units
        )
        example = SearchedText(facts, values, mentions)
        mentions.claim(sought.forms)
        mentions.claim_punctuation(value for value in values if not value.forms())
        if self.phrases or self.inflected:
            claim_phrases(example, self.phrases, self.inflected)
            mentions.claim(sought.late_forms)
        mentions.claim_paraphrases(values)
        if self.aliases:
            aliases = Forms((v, self._alias_forms.get(v.alias_key, ())) for v in values)
            mentions.claim_aliases(aliases)
        return example


def align(facts: Iterable[Fact], text: str) -> Alignment:
    """Aligns with a matcher that has learned nothing. The latest alignments are kept for reuse."""
    return _aligned(tuple(facts), text)


_aligned = functools.lru_cache(maxsize=256)(Matcher().match)


class _Sought(NamedTuple):
    values: list[Value]
    forms: Forms
    late_forms: Forms
    """The wordings of yes/no attributes that are sought only after their learned phrases."""
    units: frozenset[str]


@functools.lru_cache(maxsize=16)
def _prepared(
    facts: tuple[Fact, ...], answers: frozenset[str], worded: frozenset[tuple[str, str]]
) -> _Sought:
    """What to search a text for. It is cached, since the texts of one input come in a row."""
    values = values_of(facts, answers, worded)
    columns = {predicate for predicate, _ in worded}
    late = {x: None for x in values if x.answer is not None and x.spelled in columns}
    early = [*(x for x in values if x not in late), *look_alikes(facts, values)]
    return _Sought(
        values,
        Forms((value, value.forms()) for value in early),
        Forms((value, value.forms()) for value in late),
        frozenset().union(*(units.named_by(fact.predicate) for fact in facts)),
    )


def _answers(facts: Iterable[Fact], text: str) -> frozenset[str]:
    """The objects such as Y and "nein" that the text does not copy, and may say in words."""
    found = {x.object for x in facts if yes_no.other_answer(x.predicate, x.object) is not None}
    return frozenset(value for value in found if not yes_no.is_copied(value, text))


def _numbers_beyond(known: set[str], mentions: PartialAlignment) -> list[Token]:
    return [
        token
        for token, claimed in zip(mentions.tokens, mentions.claimed, strict=True)
        if token.is_number and not (claimed or token.is_vague or _magnitude(token) in known)
    ]


def _numbers_of(facts: Iterable[Fact], spent: Collection[str] = ()) -> set[str]:
    """The numbers that a text may have: those in the facts' values and predicates.

    "ratingOutOfFive" allows a 5. A date in `spent` has been stated already, so it allows only its
    year, and its day no longer excuses "20 awards".
    """
    parts = (part for fact in facts for part in (*fact, spell_words(fact.predicate)))
    return {x for part in parts for x in _numbers_in(part) if part not in spent or len(x) == 4}


def _magnitude(token: Token) -> str:
    """A number's key without leading zeros, so that "July 4" has the 04 of "1776-07-04"."""
    return token.key.lstrip("0")


@functools.lru_cache(maxsize=1 << 14)
def _numbers_in(part: str) -> tuple[str, ...]:
    return tuple([_magnitude(t) for t in tokenize(spelled(part)) if t.is_number])
