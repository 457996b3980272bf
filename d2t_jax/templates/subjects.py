"""Finds what a text should call its subject, which a table's first cell may not be fit for."""

import collections
import functools
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.data.records import Header
from d2t_jax.language import dates, parts_of_speech
from d2t_jax.language.words import ARTICLES
from d2t_jax.templates import names, traits, values
from d2t_jax.templates.clauses import SETTINGS, Clause, Column
from d2t_jax.templates.joining import Subject
from d2t_jax.templates.lexicon import Lexicon
from d2t_jax.templates.traits import Traits

PERSON, THING = frozenset({"person"}), frozenset({"thing"})
MOMENT = frozenset({"moment"})
_NO_NOUNS = ("identifier", "naming", "ranking", "home_side", "away_side")
"""The classes of columns whose names do not say what the subjects are."""
_NUMBERED_TIMES = ("week", "day", "quarter", "month", "hour", "year")
_LEAST_HEADLINE_WORDS = 3
_WEIGHTS = {"personal": 1, "mostly_personal": 2, "impersonal": -1}
"""How far a column of one of these classes shows that its table is of people."""
_WEIGHT_OF_PERSON, _LEAST_FOR_PERSON = 3, 2


class Cell(NamedTuple):
    column: Column
    name: str
    """Its column's name as a writer would put it."""
    value: str


class Signs(NamedTuple):
    shown: Traits
    """All that the names of the columns hint at."""
    kind: Traits
    """A person or a thing, by the weight of those hints. Empty if they leave it open."""


class Table:
    """What a header tells of its rows. Triples have the table of no header."""

    def __init__(self, lexicon: Lexicon, header: Header | None) -> None:
        self.lexicon, self.is_table = lexicon, header is not None
        self.key = names.read(lexicon, header.subject, "words").words if header else ""
        """The name of the subject's column."""
        start, _, last = self.key.rpartition(" ")
        is_label = lexicon.lists("identifier", last) or last in ("name", "title")
        is_generic = any(lexicon.lists(x, self.key) for x in _NO_NOUNS)
        self.noun = "" if is_generic else start if is_label else self.key
        """What the subjects are called: "order" under order_id."""
        self.traits = lexicon.traits_of(self.noun) or lexicon.traits_of(self.key)
        self.is_timed = lexicon.is_in("time", self.key or "_") or self.key == "season"
        self.is_ranked = lexicon.lists("ranking", self.key) or lexicon.lists("surname", self.key)
        self.is_broad = lexicon.lists("broad", self.noun.rpartition(" ")[2])
        self.is_titled = lexicon.lists("titled", self.noun)
        self.is_named = lexicon.lists("naming", self.key)
        self.is_coded = lexicon.is_in("identifier", self.key or "_")
        self.called = frozenset({"row", f'"{self.noun.rpartition(" ")[2]}"'} if header else ())
        """The traits that the lexicon's headings [if row] and [if "order"] need."""
        self._header = header
        notations = zip(header.names, header.notations, strict=False) if header else ()
        self._orders = {name.casefold(): notation.day_first for name, notation in notations}
        self._spellings = {x.casefold(): x for x in header.names} if header else {}
        self.cell = functools.lru_cache(maxsize=1 << 14)(self._cell)
        self._columns = functools.lru_cache(maxsize=1 << 12)(self._column)
        # What a whole header lacks, no row need be searched for.
        is_open = header is None or not header.is_whole
        spellings = self._spellings.values()
        self.has_paths = is_open or any("." in spelling for spelling in spellings)
        own = [self.cell(x, "").name for x in spellings if header and x != header.subject]
        signs = _signs(lexicon, (self.key, *own))
        self.shown, self._signs = signs.shown, None if is_open else signs
        self.is_of_models = any(lexicon.lists("make", name) for name in own) or not (
            self.is_broad or lexicon.lists("program", self.noun)
        )
        """Whether its products are "the Aria". A plain "product" may be milk, or a program."""
        self.may_be_matches = self.is_table and (
            is_open or any(lexicon.lists("away_side", self.cell(x, "").name) for x in spellings)
        )

    def _cell(self, predicate: str, value: str) -> Cell:
        return Cell(*self._columns(predicate), value)

    def signs(self, cells: Sequence[Cell]) -> Signs:
        """What the columns show of all rows alike. Objects that lack a header have their keys."""
        if self._signs is not None:
            return self._signs
        return _signs(self.lexicon, (self.key, *[cell.name for cell in cells]))

    def key_cell(self, value: str) -> Cell:
        return self.cell(self._header.subject if self._header else "name", value)

    def _column(self, predicate: str) -> tuple[Column, str]:
        # A predicate is in small letters, but its header shows what is an acronym.
        spelling = self._spellings.get(predicate.casefold(), predicate)
        # Beside "zone_max", the end of "zone_min" is not minutes.
        if spelling[-3:].lower() == "min" and f"{spelling[:-3].casefold()}max" in self._spellings:
            spelling += "imum" if spelling[-1].islower() else "IMUM"
        column = Column(
            spelling, self.noun if self.is_table else None, self._orders.get(predicate.casefold())
        )
        return column, names.read(self.lexicon, spelling, "words", self.noun).words


@functools.lru_cache(maxsize=1 << 10)
def _signs(lexicon: Lexicon, columns: tuple[str, ...]) -> Signs:
    """The first of the columns is the subject's."""
    shown, weight = Traits(), 0
    for place, name in enumerate(dict.fromkeys(columns)):
        entries = lexicon.entries(name, is_number=False) if place else ()
        own = traits.of_any_value(next((x.shows for x in entries if not x.needs), Traits()))
        shown |= own
        if "person" in own:
            weight += _WEIGHT_OF_PERSON
        elif "thing" in own:
            weight -= min(len(own), 2)  # Bedrooms tell more than a price, which anything may have.
        else:
            weight += next((x for of, x in _WEIGHTS.items() if lexicon.is_in(of, name or "_")), 0)
    is_person = weight >= _LEAST_FOR_PERSON and "animal" not in shown
    return Signs(shown, PERSON if is_person else THING if weight < 0 else Traits())


@functools.lru_cache(maxsize=16)
def table_of(lexicon: Lexicon, header: Header | None) -> Table:
    return Table(lexicon, header)


def when(cell: Cell) -> str | None:
    """As "on 1 May 2024" or "in week 3", if the cell says which time its row is about."""
    slots = values.slot_words(cell.value, "", cell.column.day_first)
    if cell.name == "season" and "code" in slots:
        return f"in the {cell.value} season" if len(cell.value) > 2 else f"in season {cell.value}"
    if cell.name in _NUMBERED_TIMES and "when" not in slots and "count" in slots:
        preposition = "on" if cell.name == "day" else "in"
        return f"{preposition} {cell.name} {cell.value}"
    return slots.get("when")


def identified(table: Table, value: str, cells: list[Cell]) -> tuple[Subject, Traits, list[Cell]]:
    """The subject, what it is stated to be, and the cells that its name leaves to be told."""
    if not table.is_table:
        return Subject(values.with_article(value), values.with_article(value)), Traits(), cells
    lexicon, key = table.lexicon, table.key_cell(value)
    is_timed = table.is_timed or (values.ANY_YEAR.search(value) and dates.readings(value))
    if is_timed and (setting := when(key)):
        return _at_time(table, setting, frozenset({"past"} if values.is_past(value) else ()), cells)
    is_code = table.is_coded or (" " not in value and any(map(str.isdigit, value)))
    is_code = is_code and not table.is_named
    if table.is_ranked:
        named = _named(table, [*cells, key], is_ranked=True)
    elif not is_code:
        is_partial = not table.noun or lexicon.lists("make", table.key)
        named = _named(table, [key, *cells]) if is_partial else None
    elif named := _named(table, cells, is_ranked=lexicon.lists("symbol", table.key)):
        subject, stated, others = named
        code = f"{table.noun or table.key} {value}"
        return subject._replace(first=f"{subject.first} ({code})"), stated, others
    if named:
        return named
    if is_code and (table.noun or value.isdecimal()):
        noun = table.noun or "entry"
        if table.lexicon.lists("unsaid", noun):
            return Subject(f"the item with {table.key} {value}", "the item"), THING, cells
        is_said = value.casefold().startswith(f"{noun} ")
        first = value if is_said else f"{noun} {value}"
        is_mark = lexicon.lists("worn", noun.rpartition(" ")[2])
        is_mark |= bool(table.noun) and table.is_coded and not table.traits
        mark = "" if not is_mark else value if is_said else f"{table.key} {value}"
        return Subject(first, f"the {noun}", mark=mark), table.traits, cells
    return _called(table, value, table.traits), table.traits, cells


def _at_time(
    table: Table, setting: str, tense: Traits, cells: list[Cell]
) -> tuple[Subject, Traits, list[Cell]]:
    """A row about a time is a moment, unless it is a competitor's year: "In 2023, Ada won"."""
    first, *others = cells
    if table.key in ("year", "season") and others and table.lexicon.lists("competitor", first.name):
        stated = table.lexicon.traits_of(first.name)
        return Subject(first.value, first.value, setting=setting), stated | tense, others
    return Subject("it", "it", setting=setting), MOMENT | tense, cells


def _named(
    table: Table, cells: list[Cell], is_ranked: bool = False
) -> tuple[Subject, Traits, list[Cell]] | None:
    """Makes a name of one or two of the cells, if some are left to tell.

    In a ranking, the name may stand under any noun, such as "player".
    """
    places = _naming(table, tuple(cell.name for cell in cells), is_ranked)
    if not places or len(places) == len(cells):
        return None
    parts = [cells[place] for place in places]
    if any(values.is_number(cell.value) and len(parts) == 1 for cell in parts):
        return None
    stated = table.traits or table.lexicon.traits_of(parts[0].name.removesuffix(" name"))
    name = " ".join(cell.value for cell in parts)
    if parts[-1].name == "model" and len(parts) > 1:
        name = parts[-1].value if parts[-1].value.startswith(parts[0].value) else name
        stated = table.lexicon.traits_of(table.noun) or table.lexicon.traits_of("model")
        subject = Subject(f"the {name}", f"the {name}")
    elif table.lexicon.lists("surname", parts[-1].name):
        stated, subject = stated | PERSON, Subject(name, parts[-1].value)
    elif parts[0].name == "title" and values.is_sentence_cased(name):
        subject = Subject(f'"{name}"', f"the {table.noun}" if table.noun else f'"{name}"')
    else:
        subject = _called(table, name, stated)
    return subject, stated, [x for place, x in enumerate(cells) if place not in places]


@functools.lru_cache(maxsize=1 << 10)
def _naming(table: Table, columns: tuple[str, ...], is_ranked: bool) -> list[int]:
    """The places of the columns that name the subject together."""

    def first(wildcard: str) -> list[int]:
        fitting = (table.lexicon.lists(wildcard, name) for name in columns)
        return [place for place, fits in enumerate(fitting) if fits][:1]

    if "deal" in table.traits:  # The name in an order is its customer's or its product's.
        return []
    is_person = "thing" not in table.traits
    if is_person and len(both := first("forename") + first("surname")) == 2:
        return both
    is_unnamed = table.lexicon.lists("make", table.key) or not first("naming")
    if "model" in columns and first("make") and "person" not in table.traits and is_unnamed:
        return [*first("make"), columns.index("model")]
    for place, name in enumerate(columns):
        is_title = name == "title" and "person" in table.traits
        is_own = table.lexicon.lists("naming", name) and not table.lexicon.lists("pointer", name)
        if (is_own and not is_title) or name == table.noun:
            return [place]
    return [0] if is_ranked and columns and table.lexicon.traits_of(columns[0]) else []


def _called(table: Table, name: str, stated: Traits) -> Subject:
    """A row's subject by its name. The header decides whether that has "the" before it."""
    words = name.split()
    if name.isupper() and len(words) > 1:
        name = values.slot_words(name).get("", name).removeprefix("the ")
    head = words[parts_of_speech.head_of(words)].lower()
    is_food = "food" in stated or "food" in table.shown
    is_product = "product" in stated and not is_food
    is_team = table.noun in ("team", "club") and len(words) > 1
    is_plural = is_team or (is_product and parts_of_speech.is_word(head))
    is_plural = is_plural and parts_of_speech.tag(head) == "NNS"
    if table.is_titled and not values.is_sentence_cased(name):
        first = f"{name} {table.noun}" if head != table.noun else name
        return Subject(f"the {first.removeprefix('The ')}", f"the {table.noun}")
    is_latin = len(words) > 1 and words[1].islower() and not parts_of_speech.is_word(words[1])
    is_species = table.noun in ("species", "breed") and not is_latin
    if (is_species or (is_product and table.is_of_models)) and words[0].lower() not in ARTICLES:
        name = f"the {name}"
    elif len(words) >= _LEAST_HEADLINE_WORDS and values.is_sentence_cased(name) and not is_food:
        name, is_plural = f'"{name}"', False
    else:
        name = values.with_article(name)
    return Subject(name, name, is_plural)


def of_unknown_kind(table: Table, subject: Subject) -> Subject:
    """It has no pronoun, but its column may have a noun for it: "the candle"."""
    is_noun = table.noun.islower() and parts_of_speech.phrase_types(table.noun) == {"noun"}
    return subject._replace(again=f"the {table.noun}") if is_noun else subject


def as_bearer(
    table: Table, subject: Subject, said: list[Clause], known: Traits
) -> tuple[Subject, list[Clause]]:
    """A ring is no robin, so its row is about "the robin with ring ID AX1"."""
    kind = next((clause.rest.partition(" ")[2] for clause in said if clause.is_kind), "")
    noun = "individual" if known & {"animal", "person"} else "item" if kind else ""
    if not (subject.mark and noun) or table.noun.split()[-1] in kind.lower().split():
        return subject, said
    others = [clause for clause in said if not clause.is_kind]
    if kind and " and " not in kind and any(not x.verb.startswith(SETTINGS) for x in others):
        noun, said = kind, others
    return subject._replace(first=f"the {noun} with {subject.mark}", again=f"the {noun}"), said


def with_parts(table: Table, cells: list[Cell]) -> tuple[list[Cell], dict[str, list[Cell]]]:
    """The subject's own cells, and by its noun those of each nested object that has several.

    A path that the lexicon knows as a whole, such as wind.speed, is the subject's own.
    """
    parts = collections.defaultdict(list)
    for cell in cells:
        *path, last = names.steps(table.lexicon, cell.column.spelling)
        noun = names.read(table.lexicon, ".".join(path), "words").words if path else table.noun
        is_list = last == "count" or "plural" in parts_of_speech.phrase_types(noun or "_")
        if noun not in (table.noun, cell.name) and not (is_list or table.lexicon.knows(cell.name)):
            parts[noun].append((cell, table.cell(last, cell.value)))
    whole = {noun: own for noun, own in parts.items() if len({x.name for x, _ in own}) > 1}
    moved = {cell for own in whole.values() for cell, _ in own}
    others = [cell for cell in cells if cell not in moved]
    return others, {noun: [cell for _, cell in own] for noun, own in whole.items()}
