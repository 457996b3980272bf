"""The record: what every reader yields and every system takes."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from d2t_jax.data.flags import MEANINGS
from d2t_jax.data.series import Series
from d2t_jax.errors import UserError
from d2t_jax.language.notation import Notation

Span = tuple[int, int]
"""Where some characters of a text start and end."""

DIALOGUE_ACT = "dialogue act"
"""The predicate of what a text should do, such as inform. A model reads it, but no text says it."""

ROWS = "rows"
"""The name of the list that holds a group's rows."""

Item = Mapping[str, "str | tuple[str, ...] | tuple[Item, ...]"]
"""An object of a list, or a row of a group: its values by path, without the empty ones."""


class Fact(NamedTuple):
    subject: str
    predicate: str
    object: str


class Header(NamedTuple):
    """The names of a table's columns of data, as its file spells them."""

    subject: str
    names: tuple[str, ...]
    is_whole: bool
    """False for JSON objects and dicts, of which a later one may have other keys."""
    notations: tuple[Notation, ...] = ()
    """How each of those columns writes numbers and dates."""
    guessed_flags: tuple[str, ...] = ()
    """The columns of 0 and 1 that are read as no and yes, although their names could be counts."""


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    """One input, with values as its file spells them, and the texts that state it."""

    facts: tuple[Fact, ...]
    references: tuple[str, ...] = ()
    id: str = ""
    category: str = ""
    subset: str = ""
    """The part of a test set that is scored apart, such as WebNLG's unseen categories."""
    source: str = ""
    """In a text pair, the text that stands in the place of facts."""
    text_so_far: str = ""
    """A text that states all facts but the last. An editing system goes on from it."""
    rows: tuple[int, ...] = dataclasses.field(default=(), compare=False, repr=False)
    """The lines of the table that it was read from."""
    as_written: tuple[Fact, ...] = dataclasses.field(default=(), compare=False, repr=False)
    """Its facts before placeholders or floats were mended. Stored fingerprints hash these."""
    flags: tuple[str, ...] = dataclasses.field(default=(), compare=False, repr=False)
    """The predicates whose column says yes and no with Y and N, or with 1 and 0."""
    line: str = dataclasses.field(default="", compare=False, repr=False)
    """Its line of JSON Lines, which is kept only while its text is checked."""
    language: str | None = dataclasses.field(default=None, compare=False, repr=False)
    """The language of its file's texts, if the user has named one."""
    other_starts: tuple[str, ...] = dataclasses.field(default=(), compare=False, repr=False)
    """Further texts that could stand in the place of `text_so_far`."""
    header: Header | None = dataclasses.field(default=None, compare=False, repr=False)
    """That of the table whose row it is. A record that is stored loses it."""
    series: tuple[Series, ...] = dataclasses.field(default=(), compare=False, repr=False)
    """The numbers of its group or its lists. The `summary` of each is among its facts."""
    lists: Mapping[str, tuple[Item, ...]] = dataclasses.field(
        default_factory=dict, compare=False, repr=False
    )
    """Its lists of objects by path, and a group's rows under ROWS, for a template to loop over."""
    data: dict[str, Any] | list[Item] | None = dataclasses.field(
        default=None, compare=False, repr=False
    )
    """The nested object that it was read from, or the rows of its group. Outputs keep them."""

    @property
    def facts_to_state(self) -> tuple[Fact, ...]:
        """Its facts with flags as yes or no, and without a dialogue act unless it has no others."""
        flags = set(self.flags)
        facts = [
            x._replace(object=MEANINGS.get(x.object, x.object)) if x.predicate in flags else x
            for x in self.facts
            if x.predicate != DIALOGUE_ACT
        ]
        return tuple(facts) or self.facts


def as_one(same: Sequence[Record], **changes: Any) -> Record:
    """The first of some records of one input, with the references of them all."""
    texts = tuple(text for record in same for text in record.references)
    return dataclasses.replace(same[0], references=texts, **changes)


class BareRow(UserError):
    """A row with just its first cell: a heading, or a subject of which nothing is known.

    It is never raised. It keeps its place among the entries, so that texts line up with rows.
    """


Entry = Record | UserError
"""A record of a file, or what is wrong in its place."""
