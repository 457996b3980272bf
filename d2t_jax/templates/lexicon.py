"""The lexicon: for each name of a predicate or column, the clauses that can state its value.

docs/wording.md describes its files. The built-in ones lie in english/, and the order of their
lines is the order in which a text tells facts.
"""

import collections
import fnmatch
import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from d2t_jax.data.readers.reading import error_at, read_lines
from d2t_jax.language import grammar, parts_of_speech
from d2t_jax.templates import traits
from d2t_jax.templates.traits import Traits
from d2t_jax.templates.values import SLOTS

BUILT_IN = Path(__file__).parent / "english"
ATTRIBUTE = re.compile(
    r"its (.+?) (is|was|are|were|has|have|includes?|began|begins|ends|ranges|runs) (.*)", re.DOTALL
)
"""The start of a clause about something that the subject has, such as "its capital is"."""

_CLAUSE = re.compile(r"(?:(?P<cells>[^:{}]+): )?(?P<words>[^{}]+(?:\{\w*\}[^{}]*)*)")
_SLOT = re.compile(r"\{(\w*)\}")
_MARK = re.compile(r"(\ba )?(~|\*s?|<\w+>s?(?!\w))")
_HEADED = re.compile(r"its ~ |has(?: an?| no)? (?:~(?: of )?)?$")
"""The clauses that also suit a longer name which ends in theirs. They keep all its words, and none
says what the subject is: a "holder" is one, but a "cup holder" is had."""
_HEADLESS = frozenset(("verb", "passive", "role", "question", "stranded"))
_MOST_WORDS = 12
_EXAMPLE = "birth place, born in = was born in {place}"

Words = tuple[str, ...]
Parts = dict[str, str]
"""The words of a name that each wildcard of a pattern stands for."""


class Entry(NamedTuple):
    """One way to state a fact: a clause that lacks its subject, or one that begins with "its"."""

    before: str
    slot: str | None
    after: str
    cells: Words
    """The only values that it is for, such as "yes" or "* film"."""
    needs: Traits
    """What the subject must be known to be."""
    shows: Traits
    """What a subject that has such a fact is."""
    rank: int
    between: str = ""
    second_slot: str | None = None
    """An entry for a pair of facts has a second slot, and words between the two."""

    @property
    def is_kind(self) -> bool:
        """Whether it says what the subject is."""
        is_noun = "kind" in (self.slot, self.second_slot)
        return is_noun and self.before == "is a " and not self.after

    def is_for(self, cell: str) -> bool:
        return not self.cells or any(fnmatch.fnmatchcase(cell, own) for own in self.cells)


class _Pair(NamedTuple):
    first: list[Words]
    second: list[Words]
    entries: list[Entry]


@functools.lru_cache(maxsize=1 << 14)
def _key(name: str) -> str:
    return re.sub(r"[\s_'’,-]", "", name).casefold()


def _split(listed: str) -> list[str]:
    return [each.strip() for each in listed.split(",")]


class Lexicon:
    def __init__(self, own: Sequence[Path] = ()) -> None:
        """The user's `own` files outweigh the built-in ones."""
        self._entries: dict[str, list[Entry]] = collections.defaultdict(list)
        self._heads: dict[str, list[Entry]] = collections.defaultdict(list)
        self._names: dict[str, None] = {}
        self._rules: list[tuple[Words, list[Entry]]] = []
        self._pairs: list[_Pair] = []
        self._abbreviations: dict[str, str] = {}
        self._rewrites: list[tuple[Words, str]] = []
        self._classes: dict[str, set[str]] = collections.defaultdict(set)
        self._open_classes: set[str] = set()
        self._nouns: dict[str, Traits] = {}
        self._lines = 0
        for path in own:
            self._read(path)
        self.own_lines = self._lines
        """The entries of the user's files have ranks up to this."""
        for path in sorted(BUILT_IN.glob("*.lexicon")):
            self._read(path)

    def names(self) -> list[str]:
        """The names that have entries of their own."""
        return list(self._names)

    def knows(self, name: str) -> bool:
        return _key(name) in self._entries

    def is_dated(self, name: str) -> bool:
        """Whether it knows this very name to take a date."""
        return any(x.slot in ("when", "date") for x in self._entries.get(_key(name), ()))

    def is_measure(self, name: str) -> bool:
        """Whether it knows the name, or the words that it ends in, to take a unit."""
        headed = (entry for ending in _endings(name) for entry in self._heads.get(_key(ending), ()))
        entries = (*self._entries.get(_key(name), ()), *headed)
        return any(entry.slot in ("measure", "amount") for entry in entries)

    def traits_of(self, noun: str) -> Traits:
        """What a subject is known to be if it is called, say, an "employee" or a "night nurse"."""
        words = noun.split() or [""]
        known = (self._nouns.get(_key(x)) for x in (noun, words[parts_of_speech.head_of(words)]))
        return next(filter(None, known), frozenset())

    @functools.lru_cache(maxsize=1 << 12)  # noqa: B019, as a lexicon lives as long as its process
    def is_in(self, wildcard: str, phrase: str) -> bool:
        """Whether a wildcard stands for the phrase, by its class, its trait or its grammar."""
        if wildcard in self._classes:
            forms = _endings(phrase) if wildcard in self._open_classes else [phrase]
            return not self._classes[wildcard].isdisjoint(map(_key, forms))
        if wildcard in traits.ALL:
            return wildcard in self.traits_of(phrase)
        return wildcard == "words" or wildcard in parts_of_speech.phrase_types(phrase)

    def lists(self, wildcard: str, phrase: str) -> bool:
        """Whether a class has this very phrase."""
        return _key(phrase) in self._classes[wildcard]

    def rewritten(self, name: str) -> str:
        """With its abbreviations spelled out, and in a writer's order: "minimum temperature"."""
        words = name.split()
        for place in reversed(range(len(words) - 1)):  # The capitals of "YoY" begin no words.
            if (joined := "".join(words[place : place + 2])).casefold() in self._abbreviations:
                words[place : place + 2] = [joined]
        name = " ".join(self._abbreviations.get(word.casefold(), word) for word in words)
        for pattern, replacement in self._rewrites:
            if not self.knows(name) and (parts := self._parts(pattern, name)) is not None:
                name = _with_parts(replacement, name, parts)
        return name

    def entries(self, name: str, is_number: bool) -> list[Entry]:
        """The ways to state a fact of this name, the best first. The last fits any value.

        They are its own, those of patterns with several words, those of the words that it ends
        in, and those of its part of speech.
        """
        # Several "authors" are each an author, but 3 "floors" are not floor 3.
        known = name if is_number or self.knows(name) else grammar.singular(name)
        particular = sorted(self._entries.get(_key(known), ()), key=self._precedence)
        general: list[Entry] = []
        for pattern, entries in self._rules:
            if (parts := self._parts(pattern, name)) is not None:
                is_general = len(pattern) == 1 and pattern[0][1:-1] not in self._classes
                (general if is_general else particular).extend(
                    _named(entry, name, parts) for entry in entries
                )
        is_phrase = name.partition(" ")[0] in parts_of_speech.PREPOSITIONS
        if not (is_phrase or parts_of_speech.phrase_types(name) & _HEADLESS):
            for ending in _endings(name)[1:]:
                particular += (_named(x, name, {}) for x in self._heads.get(_key(ending), ()))
        return particular + general

    def _precedence(self, entry: Entry) -> tuple[bool, bool, bool]:
        """The user's come first, and then those for some subjects or values only."""
        is_built_in = entry.rank > self.own_lines
        is_for_noun = any(trait.startswith('"') for trait in entry.needs)
        return is_built_in, not is_for_noun, is_built_in and not (entry.needs or entry.cells)

    def pairs(self, names: Sequence[str]) -> Iterator[tuple[int, int, list[Entry]]]:
        """The places of names that one clause can state together, with its entries."""
        for first, second, entries in self._pairs:
            for one, parts in self._matching(first, names):
                for other, same in self._matching(second, names):
                    if one != other and [*parts.values()] == [*same.values()]:
                        yield one, other, [_named(x, names[one], parts) for x in entries]

    def _matching(self, patterns: list[Words], names: Sequence[str]) -> Iterator[tuple[int, Parts]]:
        for place, name in enumerate(names):
            for pattern in patterns:
                if (parts := self._parts(pattern, name)) is not None:
                    yield place, parts

    def _parts(self, pattern: Words, name: str) -> Parts | None:
        """None unless the name has the pattern's form."""
        if not pattern or not name:
            return None if pattern or name else {}
        if not pattern[-1].startswith("<") and not name.casefold().endswith(pattern[-1]):
            return None  # Most patterns, before any split of the name is tried.
        if not pattern[0].startswith("<"):
            word, _, rest = name.partition(" ")
            return self._parts(pattern[1:], rest) if word.casefold() == pattern[0] else None
        if len(pattern) == 1:
            return {pattern[0]: name} if self.is_in(pattern[0][1:-1], name) else None
        words = name.split()
        for cut in range(1, len(words) if len(words) <= _MOST_WORDS else 0):
            part, others = " ".join(words[:cut]), self._parts(pattern[1:], " ".join(words[cut:]))
            if others is not None and self.is_in(pattern[0][1:-1], part):
                return {pattern[0]: part} | others
        return None

    def _read(self, path: Path) -> None:
        needs = shows = Traits()
        for number, line in enumerate(map(str.strip, read_lines(path)), 1):
            try:
                if line.startswith("["):
                    needs, shows = traits.of_heading(line)
                elif line and not line.startswith("#"):
                    self._add(line, needs, shows)
            except ValueError as error:
                raise error_at(path, number, str(error)) from None

    def _add(self, line: str, needs: Traits, shows: Traits) -> None:
        listed, _, clauses = line.partition("=")
        if clauses.strip():
            self._lines += 1
            entries = [_entry(x, needs, shows, self._lines) for x in clauses.split(";")]
            self._add_entries(listed, entries)
        elif " -> " in line:
            for listed, _, replacement in (x.strip().partition(" -> ") for x in line.split(";")):
                for name in _split(listed):
                    if " " in name:
                        self._rewrites.append((self._pattern(name), replacement))
                    else:
                        self._abbreviations.setdefault(name.casefold(), replacement)
        elif found := re.fullmatch(r"<(\.\.\. )?(\w+)>:(.+)", line):
            self._classes[found[2]].update(map(_key, _split(found[3])))
            self._open_classes.update([found[2]] if found[1] else [])
        elif shows and "{" not in line:
            for noun in _split(listed):
                self._nouns.setdefault(_key(noun), shows)
        else:
            raise ValueError(f"the line has no clause after a =. Write it as: {_EXAMPLE}")

    def _add_entries(self, listed: str, entries: list[Entry]) -> None:
        first, plus, second = listed.partition(" + ")
        if any((entry.second_slot is not None) != bool(plus) for entry in entries):
            raise ValueError("a clause has one slot, or two after names that are joined by a +.")
        if plus:
            sides = (list(map(self._pattern, _split(side))) for side in (first, second))
            self._pairs.append(_Pair(next(sides), next(sides), entries))
            return
        headed = [x._replace(shows=Traits()) for x in entries if _is_headed(x)]
        for name in _split(listed):
            if "<" in name:
                self._rules.append((self._pattern(name), entries))
            else:
                self._names[name] = None
                self._entries[_key(name)] += (_named(entry, name, {}) for entry in entries)
                self._heads[_key(name)] += headed

    def _pattern(self, name: str) -> Words:
        known = ("words", *parts_of_speech.PHRASE_TYPES, *traits.ALL, *self._classes)
        for wildcard in re.findall(r"<(\w*)>", name):
            if wildcard not in known:
                raise ValueError(f"<{wildcard}> is no part of speech or class. Write <words>.")
        return tuple(name.casefold().split())


@functools.cache
def built_in() -> Lexicon:
    return Lexicon()


def _endings(name: str) -> list[str]:
    """The name, and the ever shorter ones that end in its head: "rate" for "rate of pay"."""
    words = name.split()[-_MOST_WORDS:]
    end = parts_of_speech.head_of(words) + 1
    return [name, *(" ".join(words[start:end]) for start in range(end == len(words), end))]


def _is_headed(entry: Entry) -> bool:
    return "~" in entry.before + entry.after and bool(_HEADED.match(entry.before.removesuffix("~")))


def _entry(clause: str, needs: Traits, shows: Traits, rank: int) -> Entry:
    clause = clause.strip().removesuffix(".")
    found = _CLAUSE.fullmatch(clause)
    if not found or not (found["cells"] or "{" in clause) or clause.count("{") > 2:
        raise ValueError(f"{clause!r} needs a verb and then one slot, as in: {_EXAMPLE}")
    before, *others = _SLOT.split(found["words"])
    for slot in others[::2]:
        if slot not in SLOTS:
            known = ", ".join(f"{{{each}}}" for each in SLOTS)
            raise ValueError(f"{{{slot}}} is no slot. Choose from {known}.")
    if before.startswith("its ") and not ATTRIBUTE.fullmatch(before):
        raise ValueError(f"{clause!r} needs the verb is, was, are, has or includes.")
    cells = tuple(_split(found["cells"].casefold())) if found["cells"] else ()
    slot, *inner, after = others or (None, "")
    return Entry(before, slot, after, cells, needs, shows, rank, *inner)


def _named(entry: Entry, name: str, parts: Parts) -> Entry:
    if not _MARK.search(entry.before + entry.between + entry.after):
        return entry
    before, between, after = (
        _with_parts(each, name, parts) for each in (entry.before, entry.between, entry.after)
    )
    if entry.before.startswith("does not ~"):
        verb, space, rest = name.partition(" ")
        before = f"does not {grammar.singular(verb)}{space}{rest}"
    return entry._replace(before=before, between=between, after=after)


def _with_parts(text: str, name: str, parts: Parts) -> str:
    """Puts the name in for ~, and a wildcard's words for it, or for * those of the first.

    An s after one puts it in the plural: "*s".
    """
    marks = {"~": name, "*": next(iter(parts.values()), name), **parts}

    def words(found: re.Match[str]) -> str:
        article, mark = found.groups()
        said = marks.get(mark.removesuffix("s"), mark)
        if mark.endswith("s"):
            said = parts_of_speech.plural(said) or said
        elif text[: found.start()].endswith('"') and text[found.end() :].startswith("?"):
            said = grammar.capitalised(said)
        # It has no "parking" of 3, but "a revenue of $5".
        is_amount = text.startswith(" of ", found.end()) and parts_of_speech.plural(said) != said
        is_amount = is_amount and not said.endswith(("ing", "fall"))
        if article and not (is_amount or parts_of_speech.takes_article(said)):
            return said
        return grammar.leaning_on(article, said) if article else said

    return _MARK.sub(words, text)
