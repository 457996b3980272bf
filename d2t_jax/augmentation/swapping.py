"""Swaps values in an input and its text together, so that a model must read them off its input."""

import collections
import random
import re
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.data.records import Fact, Record, Span
from d2t_jax.language.stems import PREFIX
from d2t_jax.language.words import FUNCTION_WORDS
from d2t_jax.matching import Matcher
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.tokens import keys

_ARTICLE = re.compile(r"\b(?:an?|the) $", re.IGNORECASE)


class _Place(NamedTuple):
    """Values in one place can stand for each other."""

    predicate: str
    is_subject: bool
    article: str


class _Slot(NamedTuple):
    value: str
    place: _Place
    spans: Sequence[Span]


class Swapper:
    """Swaps a value that a text spells out for one that some other text has in the same role."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._matcher = Matcher.learn(records)
        self._slots = {
            (record.facts, text): self._find(record.facts, text)
            for record in records
            for text in (" ".join(reference.split()) for reference in record.references)
        }
        values = collections.defaultdict[_Place, set[str]](set)
        for slots in self._slots.values():
            for slot in slots:
                values[slot.place].add(slot.value)
        self._values = {place: sorted(some) for place, some in values.items()}

    def swap(self, facts: tuple[Fact, ...], text: str, seed: str) -> tuple[tuple[Fact, ...], str]:
        """Returns the new facts and text, or the old ones if nothing can be swapped."""
        taken = {spelled(value).casefold() for fact in facts for value in fact[::2]}
        swaps, edits = {}, []
        for slot in self._slots[facts, text]:
            # The texts of one input draw alike, so their copies can share an input too.
            other = random.Random(f"{seed} {facts} {slot.value}").choice(self._values[slot.place])
            if spelled(other).casefold() not in taken:
                taken.add(spelled(other).casefold())
                swaps[slot.value] = other
                edits += [(start, end, spelled(other)) for start, end in slot.spans]
        for start, end, words in sorted(edits, reverse=True):
            text = text[:start] + words + text[end:]
        return tuple(Fact(swaps.get(s, s), p, swaps.get(o, o)) for s, p, o in facts), text

    def is_as_true(
        self, facts: Sequence[Fact], text: str, new_facts: Sequence[Fact], new_text: str
    ) -> bool:
        before, after = self._matcher.match(facts, text), self._matcher.match(new_facts, new_text)
        no_new_number = set(after.invented_numbers) <= set(before.invented_numbers)
        return no_new_number and set(after.lacking) <= set(before.lacking)

    def _find(self, facts: Sequence[Fact], text: str) -> list[_Slot]:
        match = self._matcher.match(facts, text)
        rest = list(text)
        for start, end in match.spans:
            rest[start:end] = " " * (end - start)
        # A word that stays would give the old value away: "Bean", or "Indonesian".
        staying = stems(" ".join(["".join(rest), *map(spelled, match.missing)]))
        roles = {x.subject: (x.predicate, True) for x in facts}
        roles |= {x.object: (x.predicate, False) for x in facts}
        spellings = collections.Counter(map(spelled, roles))
        slots = []
        for value, role in roles.items():
            spans, words = match.stated.get(value, []), spelled(value)
            articles = {_article(text[:start]) for start, _ in spans}
            if (
                len(articles) == spellings[words] == 1
                and all(text[start:end] == words for start, end in spans)
                and staying.isdisjoint(stems(words))
            ):
                slots.append(_Slot(value, _Place(*role, *articles), spans))
        return slots


def _article(before: str) -> str:
    found = _ARTICLE.search(before)
    return found[0].lower() if found else ""


def stems(text: str) -> set[str]:
    return {word[:PREFIX] for word in keys(text) if word.isalnum() and word not in FUNCTION_WORDS}
