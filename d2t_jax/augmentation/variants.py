"""Makes new rows of a table from its examples: facts are left out, and values change rows.

A few dozen examples are nearly all complete, and hold each rare value once or never. Their
variants show a model empty cells and fewer columns, and that no value follows from another.
"""

import collections
import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from d2t_jax.augmentation.swapping import is_as_true, stems
from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record
from d2t_jax.language import Language, dates
from d2t_jax.language.negation import ENGLISH_ANSWERS
from d2t_jax.language.words import gender_of, speaks_of_sex
from d2t_jax.matching import Alignment
from d2t_jax.matching.profile import DataProfile
from d2t_jax.matching.renderings import spelled
from d2t_jax.templates import Kind, Slot, Template
from d2t_jax.templates.mining import mine, other_answer
from d2t_jax.templates.shortening import shortenings

_CUTS = (0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 6)
"""How many cuts a variant gets: one of these."""
_SWAPPED, _RENUMBERED, _SHUFFLED = 0.8, 0.5, 0.25
"""The chances that a value is swapped, that its digits change, and that columns change places."""
_ANSWERS = (*ENGLISH_ANSWERS, ("1", "0"))
_OPPOSITES = dict(_ANSWERS) | {no: yes for yes, no in _ANSWERS}


class _Value(NamedTuple):
    """A subject or an object that a text states."""

    slot: Slot
    """That of its first mention."""
    facts: tuple[int, ...]
    """The places of the facts whose object it is."""
    cell: str
    role: tuple[object, ...] | None
    """Values with one role can stand for each other. None must stay as it is."""


class _MinedRow(NamedTuple):
    record: Record
    alignment: Alignment
    template: Template
    values: list[_Value]


class VariantAugmenter:
    def __init__(self, records: Sequence[Record]) -> None:
        self._profile = DataProfile.learn(records)
        self._matcher = self._profile.matcher()
        self._language = Language(self._profile.language)
        self._examples = {
            (record.facts, text): self._read(record, text)
            for record in records
            for text in (" ".join(reference.split()) for reference in record.references)
        }
        wordings = collections.defaultdict[object, dict[str, list[str]]](dict)
        for example in self._examples.values():
            for value in example.values:
                for cell, words in (
                    self._alternatives(example.template, value) if value.role else ()
                ):
                    wordings[value.role].setdefault(cell, []).append(words)
        self._wordings = {role: list(cells.items()) for role, cells in wordings.items()}

    def vary(
        self, facts: tuple[Fact, ...], text: str, seed: str
    ) -> tuple[tuple[Fact, ...], str] | None:
        """New facts and their text, or None if the matcher finds it less true than the old."""
        example, draws = self._examples[facts, text], random.Random(seed)
        template = example.template
        if len({fact.subject for fact in facts}) == 1:
            for _ in range(draws.choice(_CUTS)):
                template = self._cut(template, example, draws)
        new: dict[int, Fact] = dict(enumerate(facts))
        words: dict[str, str] = {}
        taken, kept = {value.cell for value in example.values}, _names(template)
        for value in example.values:
            if value.slot.name not in kept:
                new = {place: fact for place, fact in new.items() if place not in value.facts}
                continue
            cell, said = self._other(value, draws)
            if cell == value.cell or (cell in taken and value.slot.kind != Kind.ANSWER):
                continue
            taken.add(cell)
            words[value.slot.name] = said
            for place, (subject, predicate, old) in new.items():
                is_subject = facts[place].subject == value.cell and value.slot.kind == Kind.SUBJECT
                object_ = cell if place in value.facts else old
                new[place] = Fact(cell if is_subject else subject, predicate, object_)
        varied = list(new.values())
        if draws.random() < _SHUFFLED:
            draws.shuffle(varied)
        text = template.fill(words, self._language)
        after = self._align(example.record, tuple(varied), text)
        return (tuple(varied), text) if is_as_true(after, example.alignment) else None

    def _align(self, record: Record, facts: tuple[Fact, ...], text: str) -> Alignment:
        row = self._profile.interpret(Record(facts, flags=record.flags))
        return self._matcher.match(row.facts_to_state, text)

    def _other(self, value: _Value, draws: random.Random) -> tuple[str, str]:
        """Another cell and its words. All cells are equally likely, so rare ones become common."""
        if not value.role or draws.random() > _SWAPPED:
            return value.cell, ""
        cell, wordings = draws.choice(self._wordings[value.role])
        words = draws.choice(wordings)
        digits = re.findall("[1-9]", cell)
        is_copied = len(digits) > 1 and digits == re.findall("[1-9]", words)
        if is_copied and not _is_date(spelled(cell)) and draws.random() < _RENUMBERED:
            digits = [digits[0], *draws.choices("123456789", k=len(digits) - 1)]
            return _with_digits(cell, digits), _with_digits(words, digits)
        return cell, words

    def _read(self, record: Record, text: str) -> _MinedRow:
        alignment = self._align(record, record.facts, text)
        template = mine(alignment)
        places = [n for n, fact in enumerate(record.facts) if fact.predicate != DIALOGUE_ACT]
        stated = list(zip(places, alignment.facts, strict=False))
        staying = stems(" ".join([*template.texts, *map(spelled, alignment.missing)]))
        staying -= stems(" ".join(fact.predicate for fact in alignment.facts))
        mentions, before = collections.defaultdict(list), template.texts[0]
        for slot, after in zip(template.slots, template.texts[1:], strict=True):
            mentions[slot.name].append((slot, before))
            before += slot.words + after
        values = []
        for name, own in mentions.items():
            slot = own[0][0]
            facts = tuple(place for place, fact in stated if fact in slot.facts)
            cell = record.facts[facts[0]].object if facts and slot.kind != Kind.SUBJECT else name
            contexts = {self._context(*mention, cell, text) for mention in own}
            is_free = len(contexts) == len({slot.words for slot, _ in own}) == 1 and len(facts) <= 1
            is_free &= staying.isdisjoint(stems(spelled(cell))) or slot.kind == Kind.FIGURE
            role = (slot.kind, *(record.facts[place].predicate for place in facts), *contexts)
            values.append(_Value(slot, facts, cell, role if is_free else None))
        return _MinedRow(record, alignment, template, values)

    def _context(self, slot: Slot, before: str, cell: str, text: str) -> tuple[object, ...]:
        """What a value must agree with: he or she, a singular, an article, or an ending."""
        words, last = slot.words, "".join(before.split()[-1:]).lower()
        if slot.kind == Kind.FIGURE:
            return (cell == "1", words[:1].isdigit(), words[-1:].isdigit())
        if not self._language.is_english:
            return last[-2:], words[-2:] * (words.casefold() != spelled(cell).casefold())
        is_subject = slot.kind == Kind.SUBJECT
        opens = not last or last.endswith((".", "!", "?"))
        leads = last if slot.kind == Kind.ANSWER else is_subject and last == "the"
        return *_genders(text), leads, opens and not is_subject

    def _alternatives(self, template: Template, value: _Value) -> Iterator[tuple[str, str]]:
        """The value and its words, and for a plain English yes or no also the other answer."""
        yield value.cell, value.slot.words
        other = _OPPOSITES.get(value.cell.lower()) if value.slot.kind == Kind.ANSWER else None
        place = template.slots.index(value.slot)
        turned = other and other_answer(template, place, self._language)
        if other and turned and turned[0] == template.texts[place]:
            other = other.upper() if value.cell.isupper() else other
            yield other.title() if value.cell.istitle() else other, turned[1]

    def _cut(self, template: Template, example: _MinedRow, draws: random.Random) -> Template:
        """Leaves out one fact, and as few others as go with it."""
        is_gendered = any(_genders(" ".join(template.texts)))
        cuts = collections.defaultdict[int, list[tuple[int, Template]]](list)
        for shorter in shortenings(template, self._language):
            gone = _names(template) - _names(shorter)
            lost = [n for value in example.values if value.slot.name in gone for n in value.facts]
            predicates = " ".join(example.record.facts[place].predicate for place in lost)
            if not (is_gendered and speaks_of_sex(predicates)):
                for place in lost:
                    cuts[place].append((len(lost), shorter))
        if not cuts:
            return template
        options = cuts[draws.choice(sorted(cuts))]
        fewest = min(size for size, _ in options)
        return draws.choice([shorter for size, shorter in options if size == fewest])


def _names(template: Template) -> set[str]:
    return {slot.name for slot in template.slots}


def _genders(text: str) -> list[bool]:
    found = {gender_of(word.lower(), "en") for word in re.findall(r"\w+", text)}
    return ["he" in found, "she" in found]


def _is_date(cell: str) -> bool:
    return bool(dates.readings(cell) or dates.month_of(cell))


def _with_digits(text: str, digits: Sequence[str]) -> str:
    unused = iter(digits)
    return re.sub("[1-9]", lambda _: next(unused), text)
