"""The built-in wording: a true English text for any facts, with no model and no examples.

Each fact becomes a clause of the lexicon. A sentence joins clauses of one subject only, so that
joining cannot make a false claim.
"""

import collections
import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from d2t_jax.data.records import Fact, Header
from d2t_jax.language import dates, parts_of_speech
from d2t_jax.language.column_names import name_words
from d2t_jax.matching.renderings import spelled
from d2t_jax.templates import clauses, joining, values
from d2t_jax.templates.clauses import Clause, Traits
from d2t_jax.templates.lexicon import Entry, Lexicon, built_in
from d2t_jax.templates.template import Slot, Template

Stated = tuple[Fact, clauses.FactWordings]

_SUBJECT, _OBJECT = "\ue000", "\ue001"
_KINDS = object()
_DATED = "the entry for {}"
"""A row is no day, although its first cell may be one."""
_NAMED_BY_SLOT: dict[str | None, Traits] = {
    "person": frozenset({"person"}),
    "place": frozenset({"place", "thing"}),
    "noun": frozenset({"thing"}),
}
_IDENTIFYING = re.compile(r" (?:name|title|id|no\.?|number|code)$", re.IGNORECASE)


def describe(
    facts: Sequence[Fact], header: Header | None = None, lexicon: Lexicon | None = None
) -> str:
    """A text that states each fact. `header` is that of the table whose row they are."""
    lexicon = lexicon or built_in()
    noun, day_orders = _of_table(header)
    readings: dict[str, list[Stated]] = collections.defaultdict(list)
    traits: dict[str, Traits] = collections.defaultdict(lambda: lexicon.traits_of(noun))
    spellings = _spellings(facts)
    for fact in dict.fromkeys(facts):
        day_first = day_orders.get(fact.predicate.casefold())
        reading = clauses.read(lexicon, fact.predicate, spellings[fact.object], day_first)
        readings[fact.subject].append((fact, reading))
        traits[fact.subject] |= reading.shows

    sentences: list[str] = []
    for subject in _in_order(readings):
        known = _resolved(traits[subject])
        title = noun if lexicon.traits_of(noun) else ""
        name, introduced, others = _names(spellings[subject], readings[subject], title, known)
        if header and dates.readings(subject):
            day = values.slot_words(subject, "", day_orders.get(header.subject.casefold()))["any"]
            name = introduced = _DATED.format(day)
            known, others = known | {"thing"}, readings[subject]
        chosen = []
        for fact, reading in others:
            entry, words = reading.chosen(known)
            if fact.object in readings:
                # The text goes on with that subject, of which this slot may tell something.
                traits[fact.object] |= _NAMED_BY_SLOT.get(entry.slot, frozenset())
                entry = entry if entry.slot == "kind" else entry._replace(rank=joining.LAST)
            chosen.append((entry, fact.predicate, words))
        sentences += joining.sentences(name, introduced, _clauses(chosen, "past" in known), known)
    return " ".join(sentences)


def template_for(column: str, cells: Sequence[str], is_dated: bool = False) -> Template:
    """The sentence that suits all these cells of a column, with the slots subject and object.

    For one cell that is a yes or a no, it says that answer and has no object. `is_dated`
    says that the subjects are days.
    """
    name = _DATED.format(_SUBJECT) if is_dated else _SUBJECT
    if len(cells) == 1 and values.answer_of(column, cells[0]):
        sentence = describe([Fact(name, column, cells[0])])
    else:
        clause = clauses.for_column(built_in(), column, cells, _OBJECT)
        [sentence] = joining.sentences(name, name, [clause], frozenset())
    slots = {_SUBJECT: Slot("subject"), _OBJECT: Slot("object")}
    parts: list[str | Slot] = []
    for part in re.split(f"([{_SUBJECT}{_OBJECT}])", sentence):
        is_counted = parts[-1:] == [slots[_OBJECT]] and clause.slot in ("count", "number")
        if is_counted and (one := parts_of_speech.singular(part[:-1])) != part[:-1]:
            parts += [" ", Slot("object", forms=(one.strip(), part[:-1].strip())), "."]
        else:
            parts.append(slots.get(part, part))
    return Template.of(*parts)


def _spellings(facts: Sequence[Fact]) -> dict[str, str]:
    """Each subject and object as the text has it. "Dune_(film)" is "Dune" unless another is."""
    spellings = {name: values.bare(name) for fact in facts for name in (fact.subject, fact.object)}
    if len(set(spellings.values())) < len(spellings):
        return {name: spelled(name) for name in spellings}
    return spellings


def _names(
    name: str, own: list[Stated], noun: str, traits: Traits
) -> tuple[str, str, list[Stated]]:
    """What the text calls a subject, how it first does, and the facts that are then left to state.

    A subject that is only a code is "order 1042", or with a name "Ada Byron (employee E17)".
    """
    if " " in name or not any(map(str.isdigit, name)):
        name = values.with_article(name)
        return name, name, own
    code = f"{noun} {name}".lstrip()
    naming = ("name", "full name", f"{noun} name", *(() if "person" in traits else ["title"]))
    for place, (fact, _) in enumerate(own):
        if len(own) > 1 and name_words(fact.predicate) in naming:
            name = values.bare(fact.object)
            return name, f"{name} ({code})", own[:place] + own[place + 1 :]
    return code, code, own


def _clauses(chosen: Sequence[tuple[Entry, str, Sequence[str]]], is_past: bool) -> Iterator[Clause]:
    """One clause for all the values of a predicate, and one for all that the subject is."""
    grouped: dict[object, tuple[Entry, dict[str, None]]] = {}
    for entry, predicate, words in chosen:
        key = _KINDS if entry.is_kind else (entry.before, entry.after, predicate)
        earlier, found = grouped.get(key, (entry, {}))
        grouped[key] = entry if entry.rank == joining.LAST else earlier, found
        found.update(dict.fromkeys(words))
    for key, (entry, found) in grouped.items():
        if key is _KINDS and len(found) > 1:
            # A "drama film" is a film, and a "dentist" a human.
            implied = {"human", *(kind.rpartition(" ")[2] for kind in found if " " in kind)}
            found = {kind: None for kind in found if kind not in implied}
        yield clauses.clause(entry, (*found,), is_past)


@functools.lru_cache(maxsize=16)
def _of_table(header: Header | None) -> tuple[str, dict[str, bool | None]]:
    """What the table calls its subjects, and whether each column's dates begin with the day."""
    if header is None:
        return "", {}
    noun = _IDENTIFYING.sub("", name_words(header.subject)).lower()
    columns = zip(header.names, header.notations, strict=False)
    return noun, {name.casefold(): notation.day_first for name, notation in columns}


def _in_order(readings: Mapping[str, Sequence[Stated]]) -> Iterator[str]:
    """The subjects, each after the one that mentions it."""
    objects = {fact.object for own in readings.values() for fact, _ in own}
    waiting, told = sorted(readings, key=objects.__contains__)[::-1], set()
    while waiting:
        if (subject := waiting.pop()) not in told:
            told.add(subject)
            yield subject
            waiting += [x.object for x, _ in reversed(readings[subject]) if x.object in readings]


@functools.cache
def _resolved(traits: Traits) -> Traits:
    """A person may have a price or an owner, so any sign of a person outweighs those of a thing."""
    if "person" in traits:
        return traits & {"person", "player", "past", "she", "he"}
    return traits
