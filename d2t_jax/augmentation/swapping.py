"""Swaps values in an input and its text together, so that a model must read them off its input."""

import collections
import random
import re
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact, Record
from d2t_jax.language.stems import PREFIX
from d2t_jax.language.words import FUNCTION_WORDS
from d2t_jax.matching import Alignment, Matcher
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.tokens import keys
from d2t_jax.templates import Template
from d2t_jax.templates.mining import mine

_ARTICLE = re.compile(r"\b(?:an?|the) $", re.IGNORECASE)


class _Role(NamedTuple):
    """Values with one role can stand for each other."""

    predicate: str
    is_subject: bool
    article: str


class _SwappableText(NamedTuple):
    alignment: Alignment
    template: Template
    roles: dict[str, _Role]
    """Those of the values that may be swapped."""


class SwapAugmenter:
    """Swaps a value that a text spells out for one that some other text has in the same role."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._matcher = Matcher.learn(records)
        self._examples = {
            (record.facts, text): _example(self._matcher.match(record.facts, text))
            for record in records
            for text in (" ".join(reference.split()) for reference in record.references)
        }
        values = collections.defaultdict[_Role, set[str]](set)
        for example in self._examples.values():
            for value, role in example.roles.items():
                values[role].add(value)
        self._values = {role: sorted(some) for role, some in values.items()}

    def swap(
        self, facts: tuple[Fact, ...], text: str, seed: str
    ) -> tuple[tuple[Fact, ...], str] | None:
        """New facts and their text, or None if the matcher finds it less true than the old."""
        example = self._examples[facts, text]
        taken = {spelled(value).casefold() for fact in facts for value in fact[::2]}
        swaps = {}
        for value, role in example.roles.items():
            # The texts of one input draw alike, so their copies can share an input too.
            other = random.Random(f"{seed} {facts} {value}").choice(self._values[role])
            if spelled(other).casefold() not in taken:
                taken.add(spelled(other).casefold())
                swaps[value] = other
        facts = tuple(Fact(swaps.get(s, s), p, swaps.get(o, o)) for s, p, o in facts)
        text = example.template.fill({value: spelled(other) for value, other in swaps.items()})
        is_true = is_as_true(self._matcher.match(facts, text), example.alignment)
        return (facts, text) if is_true else None


def _example(alignment: Alignment) -> _SwappableText:
    template = mine(alignment)
    staying = stems(" ".join([*template.texts, *map(spelled, alignment.missing)]))
    places = {fact.subject: (fact.predicate, True) for fact in alignment.facts}
    places |= {fact.object: (fact.predicate, False) for fact in alignment.facts}
    spellings = collections.Counter(map(spelled, places))
    uses = collections.defaultdict(list)
    for before, slot in zip(template.texts, template.slots, strict=False):
        uses[slot.name].append((slot.words, "".join(_ARTICLE.findall(before)).lower()))
    roles = {}
    for value, place in places.items():
        # Every mention must have a slot, spell the value out, and follow the same article.
        if len(set(uses[value])) == 1 and len(uses[value]) == len(alignment.stated[value]):
            words, article = uses[value][0]
            is_spelled_out = words in (spelled(value), spelled(value).removesuffix("."))
            if is_spelled_out and spellings[spelled(value)] == 1 and not staying & stems(words):
                roles[value] = _Role(*place, article)
    return _SwappableText(alignment, template, roles)


def is_as_true(new: Alignment, old: Alignment) -> bool:
    has_no_new_number = set(new.invented_numbers) <= set(old.invented_numbers)
    return has_no_new_number and set(new.lacking) <= set(old.lacking)


def stems(text: str) -> set[str]:
    """A word that stays in a text gives a swapped value away by its stem, as "Indonesian" does."""
    return {word[:PREFIX] for word in keys(text) if word.isalnum() and word not in FUNCTION_WORDS}
