"""The built-in wording: a true English text for any facts, with no model and no examples.

Each fact becomes a clause of the lexicon. A sentence joins clauses of one subject only, so that
joining cannot make a false claim.
"""

import collections
import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from d2t_jax.data.records import Fact, Header
from d2t_jax.data.series import Series
from d2t_jax.language import parts_of_speech
from d2t_jax.matching.renderings import spelled
from d2t_jax.templates import clauses, joining, matches, merging, series, subjects, traits, values
from d2t_jax.templates.clauses import Choice, Clause, Reading
from d2t_jax.templates.joining import Subject
from d2t_jax.templates.lexicon import Entry, Lexicon, built_in
from d2t_jax.templates.merging import LAST
from d2t_jax.templates.subjects import Cell, Signs, Table
from d2t_jax.templates.template import Slot, Template
from d2t_jax.templates.traits import Traits

_SUBJECT, _OBJECT = "\ue000", "\ue001"
_NAMED_BY_SLOT: dict[str | None, Traits] = {
    "person": subjects.PERSON,
    "place": subjects.THING | {"place"},
    "noun": subjects.THING,
}
_LASTING = frozenset(("event", "deal"))
"""An event is over after its day, but an order is not."""
_SEXES = ("is male", "is female", "was male", "was female")
_HE_OR_SHE = re.compile(r"\b(?:He|She|[Hh]is|[Hh]er) ")


def describe(
    facts: Sequence[Fact],
    header: Header | None = None,
    lexicon: Lexicon | None = None,
    summarised: Sequence[Series] = (),
) -> str:
    """A text that states each fact. `header` is that of the table whose row they are.

    `summarised` are the series that some of the facts sum up.
    """
    table = subjects.table_of(lexicon or built_in(), header)
    spellings = _spellings(facts, table.is_table)
    cells: dict[str, list[Cell]] = collections.defaultdict(list)
    for subject, predicate, value in dict.fromkeys(facts):
        cells[spellings[subject]].append(table.cell(predicate, spellings[value]))
    hints = dict.fromkeys(cells, Traits())
    axes = {each.name.casefold(): each.axis for each in summarised}
    return " ".join(
        [x for name in _in_order(cells) for x in _told(table, name, cells[name], hints, axes)]
    )


def template_for(column: str, cells: Sequence[str], is_dated: bool = False) -> Template:
    """The sentence that suits all these cells of a column, with the slots subject and object.

    For one cell that is a yes or a no, it says that answer and has no object. `is_dated`
    says that the subjects are days.
    """
    if len(cells) == 1 and values.answer_of(column, cells[0]):
        reading = clauses.read(built_in(), clauses.Column(column), cells[0], is_dated)
        clause = clauses.clause(*reading.chosen(reading.shows), False)
    else:
        clause = clauses.for_column(built_in(), column, cells, _OBJECT, is_dated)
    subject = (
        Subject("it", "it", setting=f"on {_SUBJECT}") if is_dated else Subject(_SUBJECT, _SUBJECT)
    )
    [sentence] = joining.sentences(subject, [clause], subjects.MOMENT if is_dated else Traits())
    slots = {_SUBJECT: Slot("subject"), _OBJECT: Slot("object")}
    parts: list[str | Slot] = []
    for part in re.split(f"([{_SUBJECT}{_OBJECT}])", sentence):
        is_counted = parts[-1:] == [slots[_OBJECT]] and clause.slot in ("count", "number")
        if is_counted and (one := parts_of_speech.singular(part[:-1])) != part[:-1]:
            parts += [" ", Slot("object", forms=(one.strip(), part[:-1].strip())), "."]
        else:
            parts.append(slots.get(part, part))
    return Template.of(*parts)


def _told(
    table: Table, name: str, cells: list[Cell], hints: dict[str, Traits], axes: Mapping[str, str]
) -> list[str]:
    """The sentences about one subject. `hints` holds what earlier ones showed of each subject."""
    written = []
    if table.may_be_matches and (match := matches.opening(table, [table.key_cell(name), *cells])):
        sentence, stated, cells = match
        written, subject = [joining.as_sentence(sentence)], Subject("the match", "the match")
    else:
        subject, stated, cells = subjects.identified(table, name, cells)
    of_series: list[Clause] = []
    parts: dict[str, list[Cell]] = {}
    if table.has_paths:
        of_series, cells, labels = series.clauses(table, cells, axes)
        cells, parts = subjects.with_parts(table, cells)
        parts["series"] = [*parts.get("series", ()), *labels]
    if len(hints) > 1:
        subject = subject._replace(is_alone=False)
    signs = table.signs(cells) if table.is_table else Signs(hints[name], Traits())
    written += _about(table, subject, (stated, signs), cells, hints, of_series)
    for noun, own in parts.items():
        stated = table.lexicon.traits_of(noun) & subjects.PERSON or subjects.THING
        part = Subject(f"the {noun}", f"the {noun}", is_alone=False)
        written += _about(table, part, (stated, Signs(Traits(), Traits())), own, {})
    return written


def _about(
    table: Table,
    subject: Subject,
    stated_and_signs: tuple[Traits, Signs],
    cells: list[Cell],
    hints: dict[str, Traits],
    of_series: Sequence[Clause] = (),
) -> list[str]:
    stated, signs = stated_and_signs
    names = [cell.name for cell in cells]
    if table.is_table and ("currency" in names or "unit" in names):
        cells = _with_units(table, cells)
    if "type" in names and table.noun and not table.is_broad:
        cells = [_with_noun(table, cell) if cell.name == "type" else cell for cell in cells]
    readings = [clauses.read(table.lexicon, x.column, x.value, "moment" in stated) for x in cells]
    known = stated if "moment" in stated else _traits(table, subject, stated, signs, readings)
    if known <= {"past"}:
        subject = subjects.of_unknown_kind(table, subject)

    chosen = []
    for place, (entry, words) in _chosen(table.lexicon, readings, known | table.called).items():
        cell = cells[place]
        is_time = entry.slot in ("when", "date") and "moment" not in known
        if is_time and _is_over(entry, cell, words):
            is_whole = entry.before.startswith(clauses.SETTINGS) or known & _LASTING == {"event"}
            known |= {"past"} if is_whole else set()
            entry = entry._replace(shows=entry.shows | {"past"})
        if cell.value in hints and len(hints) > 1:
            # The text goes on with that subject, of which this slot may tell something.
            hints[cell.value] |= _NAMED_BY_SLOT.get(entry.slot, Traits())
            entry = entry if entry.slot == "kind" else entry._replace(rank=LAST)
        chosen.append((readings[place].name, entry, words))
    said = list(_clauses(table.lexicon, chosen, known))
    if subject.is_plural and any(clause.is_kind for clause in said):
        subject = subject._replace(is_plural=False)

    def sentences(some: list[Clause]) -> list[str]:
        called, some = subjects.as_bearer(table, subject, some, known)
        # Whoever made a table has put its columns in a good order. Triples have none.
        ordered = merging.merged(some, table.lexicon.own_lines if table.is_table else LAST)
        return joining.sentences(called, [*of_series, *ordered], known)

    if known & {"person", "animal"} and known & {"she", "he"}:
        written = sentences([clause for clause in said if clause.words not in _SEXES])
        if _HE_OR_SHE.search(" ".join(written)):  # It has no need to give the sex again.
            return written
    return sentences(said)


def _traits(
    table: Table, subject: Subject, stated: Traits, signs: Signs, readings: Sequence[Reading]
) -> Traits:
    stated = stated.union(*[reading.states for reading in readings])
    shown = signs.shown.union(*[reading.shows for reading in readings])
    if table.is_table and stated <= {"past"} and "animal" not in shown:
        if not signs.kind:
            return (stated | shown) & {"past"}
        stated |= signs.kind
    known = traits.resolved(stated, shown)
    if known - {"past"} in ({"she"}, {"he"}):
        return known | subjects.PERSON
    is_thing = known <= {"past"} and subject.first.startswith("the ")  # "the Battle of Corvay"
    return known | subjects.THING if is_thing else known


def _is_over(entry: Entry, cell: Cell, words: Sequence[str]) -> bool:
    """Whether a verb such as "departs" or "runs from" is about a time that has passed."""
    if entry.before.startswith(("is ", "was ", "has ", "its ", "dates ", "follows ")):
        return False
    return values.is_past(words[0] if entry.second_slot == "date" else cell.value)


def _with_noun(table: Table, cell: Cell) -> Cell:
    """A bridge of the type "Arch" is an arch bridge, but an animal of the type "Cat" is a cat."""
    noun = table.noun.rpartition(" ")[2]
    words = values.slot_words(cell.value).get("noun", noun)
    is_implied = table.lexicon.traits_of(words) >= (table.traits or subjects.THING)
    is_plural = noun.endswith("s") or words.endswith("s")
    is_unfit = is_plural or noun != noun.lower() or len(words.split()) > 2
    is_whole = noun in words.lower() or is_implied or is_unfit
    return cell if is_whole else cell._replace(value=f"{words} {noun}")


def _with_units(table: Table, cells: list[Cell]) -> list[Cell]:
    """Moves a cell under "currency" or "unit" into the names of the amounts that it is for.

    A country's currency is not that of its figures, and a unit is that of one figure only.
    """

    def slots(cell: Cell) -> dict[str, str]:
        return clauses.read(table.lexicon, cell.column, cell.value).slots

    for name, wildcard in (("currency", "priced"), ("unit", "quantity")):
        own = [cell for cell in cells if cell.name == name]
        amounts = [
            x for x in cells if table.lexicon.is_in(wildcard, x.name) and "number" in slots(x)
        ]
        if len(own) != 1 or "area" in table.traits or (name == "unit" and len(amounts) > 1):
            continue
        with_unit = {
            x: table.cell(f"{x.column.spelling} ({own[0].value})", x.value) for x in amounts
        }
        if amounts and all("measure" in slots(cell) for cell in with_unit.values()):
            cells = [with_unit.get(cell, cell) for cell in cells if cell not in own]
    return cells


def _chosen(lexicon: Lexicon, readings: Sequence[Reading], known: Traits) -> dict[int, Choice]:
    """The entry for each reading, by its place. That of a pair stands in the place of its first."""
    chosen = dict(enumerate(reading.chosen(known) for reading in readings))
    taken: set[int] = set()
    for one, other, entries in _pairs(lexicon, tuple([reading.name for reading in readings])):
        is_free = taken.isdisjoint((one, other))
        if is_free and (pair := clauses.paired(entries, readings[one], readings[other], known)):
            chosen[one] = pair
            del chosen[other]
            taken |= {one, other}
    # A setting needs something to be the setting of.
    if chosen and all(entry.before.startswith(clauses.SETTINGS) for entry, _ in chosen.values()):
        return {place: reading.choices[-1] for place, reading in enumerate(readings)}
    return chosen


@functools.lru_cache(maxsize=1 << 12)
def _pairs(lexicon: Lexicon, names: tuple[str, ...]) -> list[tuple[int, int, list[Entry]]]:
    """A name that has several values is in no pair, since nothing says which goes with which."""
    counts = collections.Counter(names)
    return list(lexicon.pairs([name if counts[name] == 1 else "" for name in names]))


def _clauses(
    lexicon: Lexicon, chosen: Sequence[tuple[str, Entry, tuple[str, ...]]], known: Traits
) -> Iterator[Clause]:
    """One clause for all the values of a predicate, and one for all that the subject is."""
    grouped: dict[tuple[str, str, str] | None, Choice] = {}
    for name, entry, words in chosen:
        key = None if entry.is_kind else (entry.before, entry.after, name)
        if key in grouped:
            earlier, others = grouped[key]
            entry = entry if entry.rank == LAST else earlier
            words = tuple(dict.fromkeys(others + words))
        grouped[key] = entry, words
    for key, (entry, words) in grouped.items():
        if key is None or entry.slot == "item":
            words = _telling(lexicon, words, len(grouped) == 1)
        if words or key:
            yield clauses.clause(entry, words, "past" in known)


@functools.lru_cache(maxsize=1 << 12)
def _telling(lexicon: Lexicon, kinds: tuple[str, ...], is_all: bool) -> tuple[str, ...]:
    """The kinds that nothing else implies: a drama film is a film, and a bank a business."""
    own = [x for x in kinds if not any({*x.split()} < {*other.split()} for other in kinds)]
    precise = [kind for kind in own if not lexicon.lists("vague", kind)]
    return tuple(precise or ([] if own == ["human"] and not is_all else own[:1]))


def _spellings(facts: Sequence[Fact], is_table: bool) -> dict[str, str]:
    """Each subject and object as the text has it. "Dune_(film)" is "Dune" unless another is."""
    names = {name for fact in facts for name in (fact.subject, fact.object)}
    spellings = {name: values.bare(name, is_table) or '""' for name in names}
    if len(set(spellings.values())) < len(spellings):
        return {name: spelled(name) or '""' for name in spellings}
    return spellings


def _in_order(cells: Mapping[str, Sequence[Cell]]) -> Iterator[str]:
    """The subjects, each after the one that mentions it."""
    if len(cells) == 1:
        yield from cells
        return
    objects = {cell.value for own in cells.values() for cell in own}
    waiting, told = sorted(cells, key=objects.__contains__)[::-1], set()
    while waiting:
        if (subject := waiting.pop()) not in told:
            told.add(subject)
            yield subject
            waiting += [cell.value for cell in reversed(cells[subject]) if cell.value in cells]
