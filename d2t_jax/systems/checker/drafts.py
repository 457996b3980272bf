"""A made-up record with true claims about it. The record grows as wordings ask for cells."""

import dataclasses
import datetime
import random
import re
from collections.abc import Collection, Iterator

from d2t_jax.checking.queries import attribute
from d2t_jax.data.records import Fact, Record
from d2t_jax.language import parts_of_speech
from d2t_jax.systems.checker.sentences import CLAUSE, Claim, Entity, denied
from d2t_jax.systems.checker.topics import SUBJECT, Column, Topic, Topics
from d2t_jax.templates.clauses import listed

SLOT = re.compile(r"\{([^{}]*)\}")
_PART = re.compile(r"\[([^\]]*)\]")
_NUMBER = re.compile(r"[$€£]?-?\d[\d.,]*")
_DAY = re.compile(r"(\d\d?) ([A-Z][a-z]+) (\d{4})")
_BEFORE_A_COUNT = re.compile(r"\b(of|is|at|[a-z]+s) (?=\{\} [a-z])")


@dataclasses.dataclass(eq=False)
class Cell:
    entity: Entity
    column: Column
    name: str
    values: list[str]
    """As drawn, with their [parts] and ~other forms."""
    facts: list[Fact]
    linked: Entity | None
    """The entity that the value names, of which the record may say more."""

    @property
    def value(self) -> str:
        return whole(self.values[0])

    @property
    def kind(self) -> str:
        return kind_of(self.value)

    @property
    def is_noun(self) -> bool:
        """Whether the column's name can be said as it is, as in "its capital is"."""
        is_plain = "." not in self.name and self.kind != "answer" and self.entity.topic.has_subject
        tags = [parts_of_speech.tag(word) for word in attribute(self.name).split()]
        return is_plain and tags[-1:] == ["NN"] and tags[0] in ("NN", "JJ")


def whole(value: str) -> str:
    return _PART.sub(r"\1", value.partition("~")[0])


def kind_of(value: str) -> str:
    """Values of one kind can stand in each other's place."""
    value = whole(value)
    if value in ("yes", "no"):
        return "answer"
    if _DAY.fullmatch(value) or re.fullmatch(r"(?:1[89]|20)\d\d", value):
        return "date"
    if _NUMBER.match(value):
        return "number"
    return "name" if value[:1].isupper() else "word"


def reversed_wording(wording: str) -> str:
    """The wording with the subject and the value in each other's place."""
    clause = wording if SUBJECT in wording else f"{SUBJECT} {wording}"
    return re.sub(r"@|\{\}", lambda slot: "{}" if slot[0] == SUBJECT else SUBJECT, clause)


class Draft:
    def __init__(self, topics: Topics, topic: Topic, rng: random.Random) -> None:
        self.topics, self.rng = topics, rng
        self.cells: dict[tuple[Entity, Column], Cell] = {}
        self.claims: list[Claim] = []
        """Those of the sentence, without their asides."""
        self.told: dict[Cell, Claim] = {}
        count = rng.choice([1, 1, 2, 2, 2, 3, 3, 4] if topic.nouns else [1, 1, 2])
        columns = rng.sample(topic.columns, min(count, len(topic.columns)))
        self.main = self._entity(topic, columns[0].subject)
        self.noun = rng.choice(topic.nouns) if topic.nouns else ""
        """What the sentence may call the main subject."""
        for column in columns:
            if (self.main, column) not in self.cells:  # Or else a wording has stated it.
                self._tell(self.cell(self.main, column))
        if self.noun and self.chance(0.07):  # A second row of the same table.
            self._tell(self.cell(self._entity(topic), columns[0]))
        self._add_untold_cells()

    def draw(self, pattern: str) -> str:
        return self.topics.draw(pattern, self.rng)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def cell(self, entity: Entity, column: Column) -> Cell:
        if (entity, column) not in self.cells:
            count = self.rng.choice([1, 2, 2, 3]) if column.is_list else 1
            values = list(dict.fromkeys(self.draw(column.pattern) for _ in range(count)))
            name = self.rng.choice(column.names)
            stored = [self._stored(name, whole(value)) for value in values]
            stored = stored if self.chance(0.5) else [", ".join(stored)]
            facts = [Fact(entity.name, name, value) for value in stored]
            topic = self.topics.made_up.get(column.pattern[1:-1])
            linked = self._entity(topic, whole(values[0])) if topic else None
            self.cells[entity, column] = Cell(entity, column, name, values, facts, linked)
        return self.cells[entity, column]

    def add_sibling(self, cell: Cell) -> None:
        """Adds a column whose values could be taken for this cell's."""
        columns = cell.entity.topic.columns
        some = (x for x in self.rng.sample(columns, min(12, len(columns))) if x is not cell.column)
        if alike := [column for column in some if kind_of(self.draw(column.pattern)) == cell.kind]:
            self.cell(cell.entity, max(alike, key=lambda x: x.pattern == cell.column.pattern))

    def wording(self, cell: Cell, is_aside: bool = False) -> str:
        """One of the true wordings of a cell."""
        if cell.kind == "answer":
            return self.answer(cell.column, cell.value == "yes")
        if cell.is_noun and self.chance(0.35 if is_aside else 0.2):
            return self.draw("<by name>").replace("~", attribute(cell.name))
        unfit = "+" if is_aside else ","
        return self.rng.choice([x for x in cell.column.wordings if not x.startswith(unfit)])

    def answer(self, column: Column, is_yes: bool) -> str:
        positive = [x for x in column.wordings if not x.startswith("no: ")]
        negative = [x.removeprefix("no: ") for x in column.wordings if x.startswith("no: ")]
        negative += filter(None, map(denied, positive))
        return self.rng.choice(positive if is_yes or not negative else negative)

    def claim(self, cell: Cell, wording: str, value: str | None = None) -> Claim:
        """Fills a wording from a cell. With `value`, that stands in the cell's place."""
        facts, values = list(cell.facts), cell.values
        if wording[0] in "+{" or self.chance(0.25):
            values, facts = values[:1], facts[:1]

        def filled(slot: re.Match[str]) -> str:
            if len(slot[1]) <= 1:
                return value or listed([self.said(each, slot[1]) for each in values])
            column = next(x for x in cell.entity.topic.columns if x.names[0] == slot[1])
            other = self.cell(cell.entity, column)
            facts.extend(other.facts)
            return listed([self.said(each) for each in other.values])

        wording = self.topics.expand(wording, self.rng)
        if cell.column.is_mutual and wording[0].islower() and self.chance(0.3):
            wording = reversed_wording(wording)
        if cell.kind == "number" and self.chance(0.1):
            wording = _BEFORE_A_COUNT.sub(rf"\1 {self.draw('<hedge>')} ", wording)
        if self.chance(0.07):
            wording = re.sub(r"^(is|was) (?=\w+ed )", rf"\1 {self.draw('<adverb>')} ", wording)
        if cell.entity.topic.nouns and not cell.entity.topic.is_person and self.chance(0.07):
            wording = re.sub(r"^(has|is) a (?=\{)", rf"\1 a {self.draw('<praise>')} ", wording)
        start = CLAUSE if wording.startswith("{") else ""
        return Claim(cell.entity, start + SLOT.sub(filled, wording), facts)

    def said(self, value: str, part: str = "") -> str:
        """A value, or a part of it, as a text may spell it."""
        if part == "~":
            return value.rpartition("~")[2]
        parts = _PART.findall(value)
        said = parts[int(part) - 1] if part and len(parts) >= int(part) else whole(value)
        if day := _DAY.fullmatch(said):
            return self.rng.choice([said, f"{day[2]} {day[1]}, {day[3]}"])
        if said.isdecimal() and int(said) <= 10 and self.chance(0.3):
            return self.topics.pool("small number").split()[int(said)]
        if said.isdecimal() and int(said) > 9999 and self.chance(0.7):
            return f"{int(said):,}"
        is_tight = re.fullmatch(r"\d+ (?:MP|mAh|g)", said) and self.chance(0.5)
        return said.replace(" ", "") if is_tight else said

    def _entity(self, topic: Topic, name: str = "") -> Entity:
        pronouns = [("he", "his"), ("she", "her")] if topic.is_person else [("it", "its")]
        return Entity(name or whole(self.draw(topic.pattern)), topic, self.rng.choice(pronouns))

    def _tell(self, cell: Cell) -> None:
        """Claims a cell, and often one of the entity that it names."""
        self.told[cell] = claim = self.claim(cell, self.wording(cell))
        self.claims.append(claim)
        if not (cell.linked and self.noun and self.chance(0.55)):
            return
        further = self.cell(cell.linked, self.rng.choice(cell.linked.topic.columns))
        follows = claim.words.endswith(cell.value) and not claim.is_modifier and self.chance(0.8)
        self.told[further] = second = self.claim(further, self.wording(further, follows))
        if follows and second.may_be_aside:
            claim.aside = second
        else:
            self.claims.append(second)

    def _add_untold_cells(self) -> None:
        for _ in range(self.rng.choice([0, 0, 0, 1, 1, 2])):
            linked = [cell.linked for cell in self.cells.values() if cell.linked and self.noun]
            entity = self.rng.choice([self.main, self.main, *linked])
            self.cell(entity, self.rng.choice(entity.topic.columns))
        if self.chance(0.3):  # Or else a sibling in the record would betray a fault.
            self.add_sibling(self.rng.choice(list(self.told)))

    def _stored(self, name: str, value: str) -> str:
        """A value as a table may spell it."""
        if value in ("yes", "no"):
            return self.rng.choice([value, value.title(), str(value == "yes").lower()])
        if not (_DAY.fullmatch(value) and self.chance(0.6)):
            return value
        try:
            noon = datetime.datetime.strptime(f"{value} 12 +0000", "%d %B %Y %H %z")
        except ValueError:
            return value
        return f"{noon.timestamp():.0f}" if "stamp" in name else noon.date().isoformat()


def made_up_records(seed: int, without: Collection[str] = ()) -> Iterator[Record]:
    """Endless records of the topics that have a subject, and go by no word in `without`."""
    topics, rng = Topics(), random.Random(seed)
    banned = {word for name in without for word in attribute(name).casefold().split()}
    subjects = [topic for topic in topics.made_up.values() if topic.nouns]
    while True:
        cells = Draft(topics, rng.choice(subjects), rng).cells.values()
        if all(banned.isdisjoint(cell.entity.topic.nouns) for cell in cells):
            yield Record(tuple(fact for cell in cells for fact in cell.facts))
