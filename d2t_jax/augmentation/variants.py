"""Makes new rows of a table from its examples: facts are left out, and values change rows.

A few dozen examples are nearly all complete, and hold each rare value once or never. Their
variants show a model empty cells and fewer columns, and that no value follows from another.
"""

import collections
import itertools
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from d2t_jax.augmentation.omission import MENTION, MOST_MENTIONS, Kind, shortenings
from d2t_jax.augmentation.swapping import stems
from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record, Span
from d2t_jax.language import Language, dates
from d2t_jax.language.grammar import takes_an
from d2t_jax.language.negation import ENGLISH_ANSWERS, is_yes_or_no
from d2t_jax.matching import Alignment
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.matching.renderings import spelled

_CUTS = (0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 6)
"""How many cuts a variant gets: one of these."""
_SWAPPED, _RENUMBERED, _SHUFFLED = 0.8, 0.5, 0.25
"""The chances that a value is swapped, that its digits change, and that columns change places."""
_GENDERS = (re.compile(r"\b(?:[Hh]e|[Hh]is|him)\b"), re.compile(r"\b(?:[Ss]he|[Hh]er)\b"))
_ANSWERS = (*ENGLISH_ANSWERS, ("1", "0"))
_OPPOSITES = dict(_ANSWERS) | {no: yes for yes, no in _ANSWERS}
_COPULA = re.compile(r"\b(?:is|are|was|were) ")


class _Value(NamedTuple):
    """A subject or an object that a text states."""

    facts: tuple[int, ...]
    """The places of the facts whose object it is."""
    cell: str
    words: dict[str, str]
    """What the text has for each of its characters in the skeleton."""
    role: tuple[object, ...] | None
    """Values with one role can stand for each other. None must stay as it is."""


class _Example(NamedTuple):
    record: Record
    skeleton: str
    values: list[_Value]
    alignment: Alignment


class Varier:
    def __init__(self, records: Sequence[Record]) -> None:
        self._knowledge = Knowledge.learn(records)
        self._matcher = self._knowledge.matcher()
        self._is_english = Language(self._knowledge.language).is_english
        self._examples = {
            (record.facts, text): self._read(record, text)
            for record in records
            for text in (" ".join(reference.split()) for reference in record.references)
        }
        wordings = collections.defaultdict[object, dict[str, list[str]]](dict)
        for example in self._examples.values():
            for value in example.values:
                for cell, words in _alternatives(value, example.skeleton) if value.role else ():
                    wordings[value.role].setdefault(cell, []).append(words)
        self._wordings = {role: list(cells.items()) for role, cells in wordings.items()}

    def vary(
        self, facts: tuple[Fact, ...], text: str, seed: str
    ) -> tuple[tuple[Fact, ...], str] | None:
        """New facts and their text, or None if the matcher finds it less true than the old."""
        example, draws = self._examples[facts, text], random.Random(seed)
        if not example.values:
            return facts, text
        skeleton = example.skeleton
        if len({fact.subject for fact in facts}) == 1:
            for _ in range(draws.choice(_CUTS)):
                skeleton = _cut(skeleton, example, self._is_english, draws)
        new: dict[int, Fact] = dict(enumerate(facts))
        words: dict[str, str] = {}
        taken = {value.cell for value in example.values}
        for value in example.values:
            if not _mentions(value, skeleton):
                new = {place: x for place, x in new.items() if place not in value.facts}
                continue
            cell, said = self._other(value, draws)
            if cell == value.cell or (cell in taken and not _is_answer(value)):
                words |= value.words
                continue
            taken.add(cell)
            words |= dict.fromkeys(value.words, said)
            for place, (subject, predicate, old) in new.items():
                is_subject = facts[place].subject == value.cell and _is_subject(value)
                object_ = cell if place in value.facts else old
                new[place] = Fact(cell if is_subject else subject, predicate, object_)
        varied = list(new.values())
        if draws.random() < _SHUFFLED:
            draws.shuffle(varied)
        text = _filled(skeleton, words, self._is_english)
        before, after = example.alignment, self._align(example.record, tuple(varied), text)
        is_true = set(after.invented_numbers) <= set(before.invented_numbers)
        is_true &= set(after.lacking) <= set(before.lacking)
        return (tuple(varied), text) if is_true else None

    def _align(self, record: Record, facts: tuple[Fact, ...], text: str) -> Alignment:
        row = self._knowledge.interpret(Record(facts, flags=record.flags))
        return self._matcher.match(row.facts_to_state, text)

    def _other(self, value: _Value, draws: random.Random) -> tuple[str, str]:
        """Each cell of a column is as likely as any other, so rare values become common."""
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

    def _read(self, record: Record, text: str) -> _Example:
        alignment = self._align(record, record.facts, text)
        spans = alignment.spans
        is_apart = all(one[1] <= other[0] for one, other in itertools.pairwise(spans))
        if MENTION.search(text) or len(spans) > MOST_MENTIONS or not is_apart:
            return _Example(record, text, [], alignment)
        places = [n for n, fact in enumerate(record.facts) if fact.predicate != DIALOGUE_ACT]
        stated = alignment.facts
        owners: dict[str, list[int]] = {fact.subject: [] for fact in stated}
        kinds = dict.fromkeys(owners, Kind.SUBJECT)
        for place, fact in zip(places, stated, strict=False):
            name = alignment.name_of(fact) if alignment.states(fact) else fact.object
            owners.setdefault(name, []).append(place)
            kind = Kind.FIGURE if re.match(r"\W*\d", name) else Kind.WORD
            is_answer = name != fact.object and is_yes_or_no(fact.object)
            kinds.setdefault(name, Kind.ANSWER if is_answer else kind)
        marks = {
            span: chr(kinds[name] + spans.index(span))
            for name in owners
            for span in alignment.stated.get(name, ())
        }
        skeleton = text
        for (start, end), mark in sorted(marks.items(), reverse=True):
            skeleton = skeleton[:start] + mark + skeleton[end:]
        # A word that stays would give the old value away, as "Indonesian" does.
        staying = stems(" ".join([skeleton, *map(spelled, alignment.missing)]))
        staying -= stems(" ".join(fact.predicate for fact in stated))
        values = []
        for name, own in owners.items():
            if not (found := alignment.stated.get(name)):
                continue
            cell = record.facts[own[0]].object if own else name
            words = {marks[span]: text[slice(*span)] for span in found}
            contexts = {_context(text, span, cell, kinds[name], self._is_english) for span in found}
            is_free = len(contexts) == len(set(words.values())) == 1 and len(own) <= 1
            is_free &= staying.isdisjoint(stems(spelled(cell))) or kinds[name] == Kind.FIGURE
            role = (kinds[name], *(record.facts[x].predicate for x in own), *contexts)
            values.append(_Value(tuple(own), cell, words, role if is_free else None))
        return _Example(record, skeleton, values, alignment)


def _context(text: str, span: Span, cell: str, kind: Kind, in_english: bool) -> tuple[object, ...]:
    """What a value must agree with: he or she, a singular, an article, or an ending."""
    start, end = span
    before = "".join(text[:start].split()[-1:]).lower()
    if kind == Kind.FIGURE:
        return (cell == "1", text[start:end][:1].isdigit(), text[start:end][-1:].isdigit())
    if not in_english:
        words = text[start:end]
        return before[-2:], words[-2:] * (words.casefold() != spelled(cell).casefold())
    opens = not before or before.endswith((".", "!", "?"))
    leads = before if kind == Kind.ANSWER else kind == Kind.SUBJECT and before == "the"
    return *(bool(x.search(text)) for x in _GENDERS), leads, opens and kind != Kind.SUBJECT


def _alternatives(value: _Value, skeleton: str) -> Iterator[tuple[str, str]]:
    """The value and its words, and for a plain English yes or no also the other answer."""
    mark, words = next(iter(value.words.items()))
    yield value.cell, words
    other = _OPPOSITES.get(value.cell.lower()) if _is_answer(value) else None
    lead = "".join(re.findall(rf"\w+ (?={mark})", skeleton))
    if other and (copula := _COPULA.search(lead + words)):
        at = copula.end() - len(lead)
        rest = words[at:].removeprefix("not ")
        other = other.upper() if value.cell.isupper() else other
        other = other.title() if value.cell.istitle() else other
        yield other, words[:at] + ("not " + rest if rest == words[at:] else rest)


def _cut(skeleton: str, example: _Example, is_english: bool, draws: random.Random) -> str:
    """Leaves out one fact, and as few others as go with it."""
    is_gendered = any(pronouns.search(skeleton) for pronouns in _GENDERS)
    cuts = collections.defaultdict[int, list[tuple[int, str]]](list)
    for shorter in shortenings(skeleton, is_english):
        values = [x for x in example.values if _mentions(x, shorter) < _mentions(x, skeleton)]
        lost = [x for value in values if not _mentions(value, shorter) for x in value.facts]
        names = " ".join(example.record.facts[place].predicate for place in lost)
        if not (is_gendered and re.search(r"\b(?:sex|gender)\b", names, re.IGNORECASE)):
            for place in lost:
                cuts[place].append((len(lost), shorter))
    if not cuts:
        return skeleton
    options = cuts[draws.choice(sorted(cuts))]
    return draws.choice([text for size, text in options if size == min(options)[0]])


def _filled(skeleton: str, words: Mapping[str, str], is_english: bool) -> str:
    def article(found: re.Match[str]) -> str:
        return f"{found[1]}{'n' * takes_an(words[found[2]])} {found[2]}"

    if is_english:
        skeleton = re.sub(rf"\b([Aa])n? ({MENTION.pattern})", article, skeleton)
    return MENTION.sub(lambda mark: words[mark[0]], skeleton)


def _mentions(value: _Value, skeleton: str) -> int:
    return sum(mark in skeleton for mark in value.words)


def _is_date(cell: str) -> bool:
    return bool(dates.readings(cell) or dates.month_of(cell))


def _is_answer(value: _Value) -> bool:
    return ord(min(value.words)) >= Kind.ANSWER


def _is_subject(value: _Value) -> bool:
    return ord(min(value.words)) < Kind.WORD


def _with_digits(text: str, digits: Sequence[str]) -> str:
    unused = iter(digits)
    return re.sub("[1-9]", lambda _: next(unused), text)
