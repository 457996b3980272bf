"""The columns and wordings that training sentences are made of.

They come from topics.txt, from the built-in wording's lexicon, and from a corpus of sentences
about single facts, such as rel2text.
"""

import collections
import dataclasses
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from d2t_jax.data.records import Fact, Record
from d2t_jax.matching import Matcher
from d2t_jax.templates import lexicon
from d2t_jax.templates.wording import describe

SUBJECT = "@"
_FILE = Path(__file__).with_name("topics.txt")
_INNERMOST = re.compile(r"<([^<>]*)>")
_RANGE = re.compile(r"(-?\d+(?:\.(\d+))?)-(\d[\d.]*)")
_RESERVED = re.compile(r"[@{}<>\[\]|~]")
_SLOT_VALUES = {
    "place": "<town>",
    "country": "<France|Japan|Italy|Kenya|Peru|Canada>",
    "person": "<name>",
    "noun": "<stuff>|<field>",
    "kind": "<job>|<village|magazine|lake|museum|bridge|painting>",
    "adjective": "<colour>",
    "count": "<2-90>",
    "number": "<2-900>",
    "measure": "<2-900> <kg|m|cm|km>",
    "amount": "<2-9000>",
    "date": "<year>",
    "when": "<year>",
    "time": "<clock>",
}


@dataclasses.dataclass(frozen=True)
class Column:
    names: tuple[str, ...]
    pattern: str
    """What its values are drawn from."""
    wordings: tuple[str, ...]
    false_wordings: tuple[str, ...] = ()
    is_list: bool = False
    is_mutual: bool = False
    subject: str = ""
    """The subject that a corpus had for it."""


@dataclasses.dataclass(frozen=True)
class Topic:
    nouns: tuple[str, ...]
    """What a text may call such a subject."""
    pattern: str
    """What its subjects' names are drawn from."""
    columns: list[Column]
    is_borrowed: bool = False
    """Whether its columns are those of the lexicon or a corpus, which may be synonyms."""

    @property
    def has_subject(self) -> bool:
        """False for a match or a forecast, whose wordings are whole clauses."""
        return bool(self.nouns) or self.is_borrowed

    @property
    def is_person(self) -> bool:
        return self.pattern == "<name>"


class Topics:
    def __init__(self) -> None:
        self.made_up: dict[str, Topic] = {}
        self._pools: dict[str, str] = {}
        for line in _FILE.read_text(encoding="utf-8").splitlines():
            if line.startswith("<"):
                name, pattern = line.split(" = ")
                self._pools[name.strip("<>")] = pattern
            elif line.startswith("["):
                listed, pattern = line[1:].split("] ")
                nouns = listed.split("|")
                topic = Topic(() if listed.startswith("-") else tuple(nouns), pattern, [])
                self.made_up[nouns[0]] = topic
                self._pools.setdefault(nouns[0], pattern)
            elif line and not line.startswith("#"):
                topic.columns.append(_column(line))

    def pool(self, name: str) -> str:
        return self._pools[name]

    def draw(self, pattern: str, rng: random.Random) -> str:
        """One of the values that a pattern allows."""
        return " ".join(rng.choice(self.expand(pattern, rng).split("|")).split())

    def expand(self, words: str, rng: random.Random) -> str:
        """Replaces each <...> by one of the things that it stands for."""

        def chosen(found: re.Match[str]) -> str:
            if found[1] in self._pools:
                return self.draw(self._pools[found[1]], rng)
            if bounds := _RANGE.fullmatch(found[1]):
                number = rng.uniform(float(bounds[1]), float(bounds[3]))
                return f"{number:.{len(bounds[2] or '')}f}"
            return rng.choice(found[1].split("|"))

        while "<" in words:
            words = _INNERMOST.sub(chosen, words)
        return words

    def of_lexicon(self, rng: random.Random) -> list[Topic]:
        """A topic of things and one of people, with the sentences of the built-in wording."""
        things, people = (Topic((), name, [], is_borrowed=True) for name in ("<word>", "<name>"))
        known = lexicon.built_in()
        for name in known.names():
            entry = known.entries(name, is_number=False)[0]
            if entry.slot is None or _RESERVED.search(name):
                continue
            pattern = _SLOT_VALUES.get(entry.slot, "<anything>")
            fact = Fact("Xavo", name, self.draw(pattern, rng))
            for column in _mined([Record((fact,), (describe([fact]),))]):
                topic = people if "person" in entry.shows | entry.needs else things
                topic.columns.append(dataclasses.replace(column, pattern=pattern, subject=""))
        return [things, people]


def of_corpus(records: Iterable[Record]) -> Topic:
    return Topic((), "<anything>", list(_mined(records)), is_borrowed=True)


def _column(line: str) -> Column:
    names, pattern, listed = line.split(" = ")
    wordings = listed.split("; ")
    return Column(
        tuple(names.split("|")),
        pattern.removesuffix("(s)").removesuffix("(=)"),
        tuple(wording for wording in wordings if not wording.startswith("!")),
        tuple(wording[1:] for wording in wordings if wording.startswith("!")),
        is_list=pattern.endswith("(s)"),
        is_mutual=pattern.endswith("(=)"),
    )


def _mined(records: Iterable[Record]) -> Iterator[Column]:
    """A column for each sentence that has the subject and the object of its one fact once."""
    matcher = Matcher()
    for record in records:
        for text in record.references if len(record.facts) == 1 else ():
            subject, predicate, value = record.facts[0]
            stated = collections.defaultdict(list, matcher.match(record.facts, text).stated)
            is_plain = not _RESERVED.search(text) and subject != value
            if not (is_plain and len(stated[subject]) == len(stated[value]) == 1):
                continue
            places = {stated[subject][0]: SUBJECT, stated[value][0]: "{}"}
            subject, value = (text[slice(*span)] for span in places)
            wording = text
            for (start, end), slot in sorted(places.items(), reverse=True):
                wording = wording[:start] + slot + wording[end:]
            wording = re.sub(r"^(?:The )?@ (?=[a-z]+(?:s|ed)\b)", "", wording.rstrip(". "))
            yield Column((predicate,), value, (wording,), subject=subject)
