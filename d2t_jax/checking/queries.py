"""What the model is asked about a sentence: the facts that bear on it, and the sentence.

Training pairs are built by the same function, so the model meets nothing new at run time.
"""

import collections
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from d2t_jax.checking.arithmetic import Reckoning
from d2t_jax.data.records import Fact, Span
from d2t_jax.inputs.linearization import spell_predicate
from d2t_jax.language.stems import stem
from d2t_jax.language.words import GRAMMAR, POSSESSIVES, PRONOUNS, fold, gender_of
from d2t_jax.matching.alignment import Alignment, Word
from d2t_jax.matching.renderings import spelled
from d2t_jax.templates import lexicon

MOST_FACTS = 16
"""A premise has no more, unless the sentence has more values."""
_FEW_FACTS = 7
_LONGEST_VALUE = 240
_FADING = 0.35
"""What is left of a term's weight once a chosen fact has it."""
_LEAST_WEIGHT = 0.1
_TERM = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?")


class Query(NamedTuple):
    sentence: Sequence[Word]
    premise: str
    """As in "Oslo | country: Norway; population: 709,000"."""
    hypothesis: str
    """The sentence, after a note of what its pronouns may mean if that is in doubt."""
    facts: tuple[tuple[Fact, Span], ...]
    """Each with its place in the premise."""
    shift: int
    """What turns a place in the text into one in the hypothesis."""
    has_note: bool

    @property
    def pair(self) -> tuple[str, str]:
        return self.premise, self.hypothesis

    def moved(self, span: Span) -> Span:
        """Where the hypothesis has these characters of the text."""
        return span[0] + self.shift, span[1] + self.shift


def query_for(reckoning: Reckoning, sentence: Sequence[Word]) -> Query:
    alignment = reckoning.alignment
    start, end = alignment.span(sentence)
    spell = functools.partial(_spelling, alignment, (start, end))
    chosen = set(_bearing_on(alignment, sentence))
    values = {fact: spell(fact.object) for fact in alignment.facts if fact in chosen}

    # The model cannot reckon, so the premise has what code has worked out.
    computed = []
    for span, facts in (proof for proof in reckoning.proofs if start <= proof.span[0] < end):
        words = alignment.text[slice(*span)]
        values |= {x: spell(x.object) for x in facts[:_FEW_FACTS] if x not in values}
        if len(facts) != 1:
            computed.append(words)
        elif not (terms(words) <= (own := terms(values[facts[0]])) or own <= terms(words)):
            values[facts[0]] += f" ({words})"

    premise, places = _premise(values, spell)
    new = (words for words in dict.fromkeys(computed) if words not in premise)
    premise += "".join(f"; computed: {words}" for words in new)
    note = f"({spell(topic)}) " if (topic := _topic(alignment, sentence)) else ""
    hypothesis = f"{note}{alignment.text[start:end]}."
    return Query(sentence, premise, hypothesis, places, len(note) - start, has_note=bool(note))


def _premise(
    values: Mapping[Fact, str], spell: Callable[[str], str]
) -> tuple[str, tuple[tuple[Fact, Span], ...]]:
    premise, places = "", []
    for subject in dict.fromkeys(fact.subject for fact in values):
        premise += f"{'. ' if premise else ''}{spell(subject)} |"
        for fact in (fact for fact in values if fact.subject == subject):
            premise += " " if premise.endswith("|") else "; "
            words = f"{attribute(fact.predicate)}: {values[fact]}"
            places.append((fact, (len(premise), len(premise) + len(words))))
            premise += words
    return premise, tuple(places)


def terms(words: str) -> set[str]:
    """The stems and numbers by which a sentence and a fact are compared."""
    return {stem(term) for term in _TERM.findall(fold(words)) if term not in GRAMMAR}


@functools.lru_cache(maxsize=1 << 12)
def attribute(predicate: str) -> str:
    """A predicate in words: "home team name" for "homeTeam.name"."""
    return spell_predicate(re.sub(r"(?<=\D)\.|\.(?=\D)", " ", predicate))


@functools.lru_cache(maxsize=1 << 14)
def _terms_of(predicate: str, value: str) -> frozenset[str]:
    return frozenset(terms(f"{attribute(predicate)} {spelled(value)}"))


def _bearing_on(alignment: Alignment, sentence: Sequence[Word]) -> list[Fact]:
    """Chooses facts one by one, each for what it has of the sentence that no earlier one has."""
    own = terms(alignment.quote(sentence))
    values = {word.value for word in sentence if word.value}
    named = {name for name in alignment.subjects if values & set(alignment.stated.get(name, ()))}
    shared: dict[Fact, set[object]] = {}
    for fact in alignment.facts:
        spans = values.intersection(alignment.spans_of(fact))
        if found := {*(own & _terms_of(fact.predicate, fact.object)), *spans}:
            shared[fact] = found | ({(fact.subject,)} if fact.subject in named else set())
    counts = collections.Counter(term for found in shared.values() for term in found)
    weights = {term: (2 if term in values else 1) / count**0.5 for term, count in counts.items()}

    chosen: list[Fact] = []
    while shared and len(chosen) < max(MOST_FACTS, len(values)):
        gains = {
            fact: sum(sorted(map(weights.__getitem__, found))) for fact, found in shared.items()
        }
        best = max(gains, key=gains.__getitem__)
        if gains[best] < _LEAST_WEIGHT:
            break
        chosen.append(best)
        for term in shared.pop(best):
            weights[term] *= _FADING

    # The sentence may have a fact in other words, or reach a subject through another.
    unplaced = [fact for fact, mentions in alignment.mentions.items() if not mentions]
    unnamed = {fact.subject for fact in chosen} - named
    links = [fact for fact in alignment.facts if fact.object in unnamed]
    chosen += links[:_FEW_FACTS] + (unplaced if len(unplaced) <= _FEW_FACTS else [])
    return chosen or list(alignment.facts[:_FEW_FACTS])


def _spelling(alignment: Alignment, sentence: Span, value: str) -> str:
    """A value as the sentence spells it, so that the model need not know dates or aliases."""
    whole = " ".join(spelled(value).split())[:_LONGEST_VALUE]
    for start, end in alignment.stated.get(value, ()):
        written = alignment.text[start:end]
        is_part = fold(written) in fold(whole) and len(written) < len(whole)
        if start < sentence[1] and end > sentence[0] and not is_part:
            return written
    return whole


def _topic(alignment: Alignment, sentence: Sequence[Word]) -> str | None:
    """The subject that the text was last about, if there are several and a word may refer to it."""
    if len(alignment.subjects) == 1:
        return None
    names = {span: x for x in sorted(alignment.subjects) for span in alignment.stated.get(x, ())}

    def opening(words: Sequence[Word]) -> str | None:
        """The first subject that the words name, unless a pronoun comes before it."""
        for word in words:
            if word.value in names:
                return names[word.value]
            if not word.value and word.key in PRONOUNS | POSSESSIVES:
                break
        return None

    if opening(sentence):
        return None
    earlier = alignment.sentences[: sentence[0].sentence][::-1]
    if gender_of(sentence[0].key, "en"):  # After "Kestrel is a film by Ida", "she" is Ida.
        people = {fact.subject for fact in alignment.facts if _is_of_people(fact.predicate)}
        named = (names.get(word.value) for words in earlier[:1] for word in words if word.value)
        if person := next((name for name in named if name in people), None):
            return person
    return next(filter(None, map(opening, earlier)), None)


@functools.lru_cache(maxsize=1 << 12)
def _is_of_people(predicate: str) -> bool:
    entries = lexicon.built_in().entries(attribute(predicate), is_number=False)
    return any("person" in entry.shows | entry.needs for entry in entries[:1])
