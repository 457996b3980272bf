"""The lexicon: for each name of a predicate or column, the clauses that can state its value.

docs/wording.md describes its files. The built-in ones lie in english/, and the order of their
lines is the order in which a text tells facts.
"""

import collections
import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from d2t_jax.data.readers.reading import error_at, read_lines
from d2t_jax.language import grammar, parts_of_speech
from d2t_jax.templates.values import SLOTS

BUILT_IN = Path(__file__).parent / "english"
TRAITS = ("person", "player", "place", "work", "group", "product", "thing", "past", "she", "he")
"""What a subject may be known to be. A place, a work, a group and a product are things too."""
_THINGS = frozenset(("place", "work", "group", "product"))
_CLAUSE = re.compile(r"(?:(?P<cell>[^:{}]+): )?(?P<before>[^{}]+)(?:\{(?P<slot>\w*)\}([^{}]*))?")
ATTRIBUTE = re.compile(r"its (.+) (is|was|are|were|has|includes?|began) (.*)", re.DOTALL)
"""The start of a clause about something that the subject has, such as "its capital is"."""
_WILDCARD = re.compile(r"<(\w+)>")
_EXAMPLE = "birth place, born in = was born in {place}"


class Entry(NamedTuple):
    """One way to state a fact: a clause that lacks its subject, or one that begins with "its"."""

    before: str
    slot: str | None
    after: str
    cell: str | None
    """The one value that it is for, such as "yes", or the ending of those, such as "* film"."""
    needs: frozenset[str]
    """What the subject must be known to be."""
    shows: frozenset[str]
    """What a subject that has such a fact is."""
    rank: int

    @property
    def is_kind(self) -> bool:
        """Whether it says what the subject is."""
        return self.slot == "kind" and self.before == "is a " and not self.after

    def is_for(self, cell: str) -> bool:
        if self.cell and self.cell.startswith("*"):
            return cell.endswith(self.cell[1:])
        return self.cell in (None, cell)


class _Rule(NamedTuple):
    """The entries for all names of one form, such as "number of <plural>"."""

    pattern: re.Pattern[str]
    phrase_type: str
    entries: list[Entry]


def _key(name: str) -> str:
    return re.sub(r"[\s_'’,-]", "", name).casefold()


class Lexicon:
    def __init__(self, own: Sequence[Path] = ()) -> None:
        """The user's `own` files outweigh the built-in ones."""
        self._entries: dict[str, list[Entry]] = collections.defaultdict(list)
        self._rules: list[_Rule] = []
        self._nouns: dict[str, frozenset[str]] = {}
        self._lines = 0
        for path in [*own, *sorted(BUILT_IN.glob("*.lexicon"))]:
            self._read(path)

    def __len__(self) -> int:
        """The number of names that have entries of their own."""
        return len(self._entries)

    def knows(self, name: str) -> bool:
        return _key(name) in self._entries

    def traits_of(self, noun: str) -> frozenset[str]:
        """What a subject is known to be if it is called, say, an "employee"."""
        return self._nouns.get(_key(noun), frozenset())

    def entries(self, name: str, is_number: bool) -> list[Entry]:
        """The ways to state a fact of this name, the best first. The last fits any value."""
        # Several "authors" are each an author, but 3 "floors" are not floor 3.
        known = name if is_number or self.knows(name) else grammar.singular(name)
        found = list(self._entries.get(_key(known), ()))
        for pattern, phrase_type, entries in self._rules:
            part = match[1] if (match := pattern.fullmatch(name)) else ""
            if part.strip() and phrase_type in ("words", parts_of_speech.phrase_type(part)):
                found += (_named(entry, name, part) for entry in entries)
        return found

    def _read(self, path: Path) -> None:
        needs = shows = frozenset[str]()
        for number, line in enumerate(map(str.strip, read_lines(path)), 1):
            try:
                if line.startswith("["):
                    needs, shows = _heading(line)
                elif line and not line.startswith("#"):
                    self._add(line, needs, shows)
            except ValueError as error:
                raise error_at(path, number, str(error)) from None

    def _add(self, line: str, needs: frozenset[str], shows: frozenset[str]) -> None:
        listed, _, clauses = line.partition("=")
        names = [name.strip() for name in listed.split(",")]
        if not clauses.strip():
            if not shows or "{" in line:
                raise ValueError(f"the line has no clause after a =. Write it as: {_EXAMPLE}")
            self._nouns = dict.fromkeys(map(_key, names), shows) | self._nouns
            return
        self._lines += 1
        entries = [Entry(*parts, needs, shows, self._lines) for parts in _clauses(clauses)]
        for name in names:
            start, *wildcard = _WILDCARD.split(name, maxsplit=1)
            if not wildcard:
                self._entries[_key(name)] += (_named(entry, name) for entry in entries)
            elif wildcard[0] in ("words", *parts_of_speech.PHRASE_TYPES):
                pattern = f"{re.escape(start)}(.+){re.escape(wildcard[1])}"
                self._rules.append(_Rule(re.compile(pattern, re.I | re.S), wildcard[0], entries))
            else:
                raise ValueError(f"<{wildcard[0]}> is no part of speech. Write <words>.")


@functools.cache
def built_in() -> Lexicon:
    return Lexicon()


def _heading(line: str) -> tuple[frozenset[str], frozenset[str]]:
    """What the lines under [person] show, or those under [if person] need."""
    words = line.strip("[]").split()
    traits = frozenset(words) - {"if", "any"}
    if not traits <= {*TRAITS, "timeless"}:
        raise ValueError(f"{line} is no heading. Choose from any, {', '.join(TRAITS)}.")
    if "if" in words:
        return traits, frozenset()
    return frozenset(), traits | ({"thing"} if traits & _THINGS else set())


def _clauses(listed: str) -> Iterator[tuple[str, str | None, str, str | None]]:
    for clause in (each.strip().removesuffix(".") for each in listed.split(";")):
        found = _CLAUSE.fullmatch(clause)
        if not found or (found["slot"] is None and not found["cell"]):
            raise ValueError(f"{clause!r} needs a verb and then one slot, as in: {_EXAMPLE}")
        cell, before, slot, after = found.groups()
        if slot is not None and slot not in SLOTS:
            known = ", ".join(f"{{{each}}}" for each in SLOTS)
            raise ValueError(f"{{{slot}}} is no slot. Choose from {known}.")
        if before.startswith("its ") and not ATTRIBUTE.fullmatch(before):
            raise ValueError(f"{clause!r} needs the verb is, was, are, has or includes.")
        yield before, slot, after or "", cell and cell.casefold()


def _named(entry: Entry, name: str, part: str = "") -> Entry:
    """Puts the name in for ~, and for * the part that a wildcard matched. *s is its plural."""

    def words(mark: re.Match[str]) -> str:
        article, sign = mark.groups()
        said = {"~": name, "*": part}.get(sign) or parts_of_speech.plural(part or name) or part
        return grammar.leaning_on(article, said) if article else said

    before, after = (re.sub(r"(\ba )?(~|\*s?)", words, x) for x in (entry.before, entry.after))
    if entry.before.startswith("does not ~"):
        verb, space, rest = name.partition(" ")
        before = f"does not {grammar.singular(verb)}{space}{rest}"
    return entry._replace(before=before, after=after)
