"""Finds what a text should call its subject, which a table's first cell may not be fit for."""

import collections
import datetime
import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.data.records import Header
from d2t_jax.language import dates, parts_of_speech
from d2t_jax.templates import names, values
from d2t_jax.templates.clauses import Column
from d2t_jax.templates.joining import Subject
from d2t_jax.templates.lexicon import Lexicon
from d2t_jax.templates.traits import Traits

PERSON, THING = frozenset({"person"}), frozenset({"thing"})
MOMENT = frozenset({"moment"})
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_PERSONAL_NAME = re.compile(r"[^\W\d_][^\W\d_]*(?:[ .,'’-]+[^\W\d_]+){0,3}\.?")
_HONORIFIC = re.compile(r"\b(?:Mr|Mrs|Ms|Miss|Dr|Prof|Sir)\.? ")
_NO_NOUNS = ("identifier", "naming", "ranking", "home_side", "away_side")
"""The classes of columns whose names do not say what the subjects are."""
_NUMBERED_TIMES = ("week", "day", "quarter", "month", "hour", "year")
_LEAST_HEADLINE_WORDS = 3


class Cell(NamedTuple):
    column: Column
    name: str
    """Its column's name as a writer would put it."""
    value: str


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
        self.is_named = lexicon.lists("naming", self.key)
        self.is_coded = lexicon.is_in("identifier", self.key or "_")
        self.called = frozenset({"row", f'"{self.noun.rpartition(" ")[2]}"'} if header else ())
        """The traits that the lexicon's headings [if row] and [if "order"] need."""
        self._header = header
        self._orders = {
            name.casefold(): notation.day_first
            for name, notation in (
                zip(header.names, header.notations, strict=False) if header else ()
            )
        }
        self._spellings = {x.casefold(): x for x in header.names} if header else {}
        self.cell = functools.lru_cache(maxsize=1 << 14)(self._cell)
        self._columns = functools.lru_cache(maxsize=1 << 12)(self._column)
        # What a whole header lacks, no row need be searched for.
        is_open = header is None or not header.is_whole
        spellings = self._spellings.values()
        self.has_paths = is_open or any("." in spelling for spelling in spellings)
        self.may_be_matches = self.is_table and (
            is_open or any(lexicon.lists("away_side", self.cell(x, "").name) for x in spellings)
        )

    def _cell(self, predicate: str, value: str) -> Cell:
        return Cell(*self._columns(predicate), value)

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


def is_past(cell: Cell) -> bool:
    """A row about a time still to come is a plan or a forecast, and has the present tense."""
    today, days = datetime.date.today(), dates.readings(cell.value)
    if days or (month := dates.month_of(cell.value)):
        return max(days) < today if days else month is not None and month < today
    years = [int(year) for year in _YEAR.findall(cell.value)]
    return bool(years) and max(years) < today.year


def identified(table: Table, value: str, cells: list[Cell]) -> tuple[Subject, Traits, list[Cell]]:
    """The subject, what it is stated to be, and the cells that its name leaves to be told."""
    if not table.is_table:
        return Subject(values.with_article(value), values.with_article(value)), Traits(), cells
    lexicon, key = table.lexicon, table.key_cell(value)
    if (table.is_timed or (_YEAR.search(value) and dates.readings(value))) and (
        setting := when(key)
    ):
        return _at_time(table, setting, frozenset({"past"} if is_past(key) else ()), cells)
    is_code = table.is_coded or (" " not in value and any(map(str.isdigit, value)))
    is_code = is_code and not table.is_named
    if table.is_ranked:
        named = _named(table, [*cells, key], is_ranked=True)
    elif not is_code:
        named = (
            _named(table, [key, *cells])
            if not table.noun or lexicon.lists("make", table.key)
            else None
        )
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
        return Subject(first, f"the {noun}"), table.traits, cells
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
    return subject, stated, [cell for cell in cells if cell not in parts]


@functools.lru_cache(maxsize=1 << 10)
def _naming(table: Table, columns: tuple[str, ...], is_ranked: bool) -> list[int]:
    """The places of the columns that name the subject together."""

    def first(wildcard: str) -> list[int]:
        fitting = (table.lexicon.lists(wildcard, name) for name in columns)
        return [place for place, fits in enumerate(fitting) if fits][:1]

    is_person = "thing" not in table.traits
    if is_person and len(both := first("forename") + first("surname")) == 2:
        return both
    is_unnamed = table.lexicon.lists("make", table.key) or not first("naming")
    if "model" in columns and first("make") and "person" not in table.traits and is_unnamed:
        return [*first("make"), columns.index("model")]
    for place, name in enumerate(columns):
        is_title = name == "title" and "person" in table.traits
        if (table.lexicon.lists("naming", name) and not is_title) or name == table.noun:
            return [place]
    own = table.lexicon.traits_of(columns[0]) if columns else Traits()
    is_same = bool(own) and own == table.traits
    return [0] if (is_ranked and own) or (is_same and table.key in ("SKU", "ASIN")) else []


def _called(table: Table, name: str, stated: Traits) -> Subject:
    """A row's subject by its name, which gets "the" if it ends in what the product is."""
    words = name.split()
    if name.isupper() and len(words) > 1:
        name = values.slot_words(name).get("", name).removeprefix("the ")
    head = words[parts_of_speech.head_of(words)].lower()
    if table.lexicon.lists("titled", table.noun) and not values.is_sentence_cased(name):
        first = f"{name} {table.noun}" if head != table.noun else name
        return Subject(f"the {first.removeprefix('The ')}", f"the {table.noun}")
    if table.noun in ("team", "club") and len(words) > 1 and parts_of_speech.tag(head) == "NNS":
        return Subject(name, name, is_plural=True)
    if table.noun in ("species", "breed") and parts_of_speech.is_common_noun(head):
        return Subject(f"the {name}", f"the {name}")
    if "product" in stated and "food" not in stated and words[0].lower() not in ("the", "a", "an"):
        is_plural = parts_of_speech.tag(head) == "NNS" and parts_of_speech.is_word(head)
        is_model = any(map(str.isdigit, name)) or parts_of_speech.is_common_noun(head)
        if is_plural or (is_model and len(words) > 1):
            return Subject(f"the {name}", f"the {name}", is_plural)
    if (
        len(words) >= _LEAST_HEADLINE_WORDS
        and values.is_sentence_cased(name)
        and "food" not in stated
    ):
        name = f'"{name}"'
    name = values.with_article(name)
    return Subject(name, name)


def guessed(table: Table, name: str, known: Traits, signs: int) -> Traits:
    """What its name shows a subject to be, where the facts leave that open.

    `signs` counts the facts that show a particular kind of thing. A table's lone one may mislead.
    """
    if "person" in known:
        return Traits()
    words = name.split()
    is_open = signs <= table.is_table and "thing" not in table.traits
    if is_open and len(words) > 1 and _PERSONAL_NAME.fullmatch(name):
        is_thing = "thing" in table.lexicon.traits_of(words[-1].lower()) and len(words) > 2
        if (table.lexicon.lists("given", words[0]) and not is_thing) or _HONORIFIC.search(name):
            return PERSON
    if len(known - {"past"}) > 1:
        return Traits()
    if known & {"she", "he"}:
        return PERSON
    head = words[parts_of_speech.head_of(words)].lower()
    if len(words) > 1 and (own := table.lexicon.traits_of(head)) & {"place", "group", "event"}:
        return own - {"area"}
    is_ordinary = all(parts_of_speech.is_word(word.lower()) for word in words)
    is_thing = is_ordinary or not _PERSONAL_NAME.fullmatch(name)
    return THING if table.is_table and is_thing else Traits()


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


def as_person(subject: Subject, cells: Sequence[Cell]) -> Subject:
    """Ada Byron is "Byron" at a second mention, unless another in the row may be."""
    words = subject.again.split()
    is_plain = len(words) == 2 and words[0].istitle() and words[1].istitle() and "," not in words[0]
    if is_plain and not any(words[1] in cell.value for cell in cells):
        return subject._replace(again=words[1])
    return subject
