"""Fills a file's lines with a row's values."""

import collections
import functools
import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from d2t_jax.data import english, flags
from d2t_jax.data.readers.table import is_value
from d2t_jax.data.records import Record
from d2t_jax.inputs.templates import before_stop
from d2t_jax.matching.renderings import spelled
from d2t_jax.matching.yes_no import ANSWERS
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.covering import Covering, bits
from d2t_jax.systems.patterns.lines import Condition, Line, Patterns, Slot, column_key

Row = Mapping[str, str]
"""The value under each column's key, the subject's included. An empty cell is left out."""

_ARTICLE = re.compile(r"(?:(?:^|(?<=[.!?:] ))(A)|(?<![\w'’-])(a))n?( [\"“'‘(]?)$")
_SENTENCE_START = re.compile(r"(?:^|[.!?] )[\"“„«¿¡]?$")
_SMALL_WORD = re.compile(r"[^\W\d_]+(?![\w@]|[.:/]\S)")


def rows_of(record: Record, subject_key: str) -> Iterator[dict[str, str]]:
    """One for each subject of the record. Several values of one predicate make a list."""
    rows: dict[str, dict[str, str]] = {}
    spell = _on_one_line if record.header else spelled
    for subject, predicate, cell in record.facts:
        if (row := rows.get(subject)) is None:
            row = rows[subject] = {subject_key: spell(subject)}
        if (key := column_key(predicate)) != subject_key:
            row[key] = f"{row[key]}, {spell(cell)}" if key in row else spell(cell)
    return iter(rows.values())


def _on_one_line(cell: str) -> str:
    return cell if cell.isprintable() else " ".join(cell.split())


class Filled(NamedTuple):
    sentences: list[str]
    lines: list[int]
    """Their places among the file's sentences."""
    has_opener: bool
    uncovered: list[str]
    """The keys of the columns that the file names, but has no fitting line for."""
    odd: list[str]
    """The keys of those whose values look out of place, such as NA, or a code without words."""


class _Gap(NamedTuple):
    """A slot, ready to be filled, with the text before it."""

    before: str
    key: str
    write: Callable[[str], tuple[str, bool]]
    """Gives the words for a value, and whether the value is odd."""


class Filler:
    def __init__(
        self, patterns: Patterns, subject_key: str, is_english: bool | None = None
    ) -> None:
        self._subject, lines = subject_key, patterns.lines
        if is_english is None:
            is_english = english.is_english(" ".join(line.literal for line in lines))
        self.is_english = is_english
        self._value_keys = _value_keys(patterns)
        self._words = {
            (key := column_key(x.column), self._key(key, x.value)): x.words for x in patterns.words
        }
        self._coded = {column_key(x.column) for x in patterns.words if x.value.isupper()}
        """The columns where a value in capitals is a code that needs words."""
        named = (column_key(name) for name, _ in patterns.mentions())
        stated = frozenset().union(*(line.stated for line in lines)) - {subject_key}
        self.columns = [key for key in dict.fromkeys(named) if key in stated]
        """The keys of the columns that a text states."""
        self._bits = {key: 1 << place for place, key in enumerate(self.columns)}
        masks = [sum(self._bits.get(key, 0) for key in line.stated) for line in lines]
        naming = _set(subject_key in line.inserted for line in lines)
        # A line that states nothing goes into every text, unless its place makes it an opener.
        body = next((x for x, mask in enumerate(masks) if mask and not naming >> x & 1), len(lines))
        self._constant = _set(not mask for mask in masks) & ~(naming & (1 << body) - 1)
        openers = naming & ~self._constant or naming
        self._covering = Covering(masks, [int(line.is_reserve) for line in lines], openers)

        self._all = (1 << len(lines)) - 1
        self._needing: dict[str, int] = collections.defaultdict(int)
        self._conditions: dict[str, list[tuple[int, Condition]]] = collections.defaultdict(list)
        for place, line in enumerate(lines):
            for slot in line.slots:
                self._needing[column_key(slot.column)] |= 1 << place
            for condition in line.conditions:
                self._conditions[column_key(condition.column)].append((place, condition))
        self._barred = functools.lru_cache(1 << 12)(self._barred_by)
        self._says_empty = {
            key: found
            for key, some in self._conditions.items()
            if (found := sum({1 << x for x, each in some if each.states and each.values == ("",)}))
        }
        self._gaps = [self._compiled(line) for line in lines]

    def usable(self, row: Row) -> int:
        """The lines that hold for the row, as one bit for each."""
        barred = 0
        for key, lines in self._needing.items():
            if key not in row:
                barred |= lines
        for key in self._conditions:
            barred |= self._barred(key, row.get(key, ""))
        return self._all & ~barred

    def fill(self, row: Row) -> Filled:
        usable = self.usable(row)
        wanted = sum([bit for key, bit in self._bits.items() if key in row])
        for key, lines in self._says_empty.items():
            wanted |= self._bits.get(key, 0) if lines & usable else 0
        name = row[self._subject].encode(errors="surrogatepass")
        seed = int.from_bytes(hashlib.blake2b(name, digest_size=8).digest())
        opener, others, uncovered = self._covering.choose(wanted, usable, seed)
        chosen = [line for line in bits(others | usable & self._constant) if line != opener]
        chosen = chosen if opener is None else [opener, *chosen]
        odd: list[str] = []
        sentences = [self.sentence(line, row, odd) for line in chosen]
        left = [key for place in bits(uncovered) if (key := self.columns[place]) in row]
        return Filled(sentences, chosen, opener is not None, left, odd)

    def sentence(self, line: int, row: Row, odd: list[str] | None = None) -> str:
        gaps, end = self._gaps[line]
        parts: list[str] = []
        for before, key, write in gaps:
            words, is_odd = write(row[key])
            parts += before, words
            if is_odd and odd is not None:
                odd.append(key)
        return "".join(parts) + end

    def words_for(self, key: str, value: str) -> str:
        return self._words.get((key, self._key(key, value)), value)

    def _key(self, key: str, value: str) -> str:
        return self._value_keys.get(key, _loose)(value)

    def _barred_by(self, key: str, value: str) -> int:
        own = self._key(key, value)
        return sum(
            {
                1 << place
                for place, condition in self._conditions[key]
                if any(own == self._key(key, x) for x in condition.values) == condition.is_negated
            }
        )

    def _compiled(self, line: Line) -> tuple[list[_Gap], str]:
        shown = [part for part in line.parts if not isinstance(part, Condition)]
        gaps: list[_Gap] = []
        before = ""
        for part, following in zip(shown, [*shown[1:], ""], strict=False):
            if isinstance(part, str):
                before += part
                continue
            context = "gap" * bool(gaps) + before  # Only the first gap can begin the line.
            article = _ARTICLE.search(context) if self.is_english else None
            write = self._writer(
                part,
                (article[1] or article[2], article[3]) if article else None,
                bool(_SENTENCE_START.search(context)) and not english.ABBREVIATED.search(context),
                following if isinstance(following, str) else "",
            )
            before = before.removesuffix(article[0]) if article else before
            gaps.append(_Gap(before, column_key(part.column), write))
            before = ""
        return gaps, before

    def _writer(
        self, slot: Slot, article: tuple[str, str] | None, is_first: bool, after: str
    ) -> Callable[[str], tuple[str, bool]]:
        key, formatted = column_key(slot.column), formats.writer(slot.format)
        has_words = any(key == column for column, _ in self._words)
        next_word = re.match(r" [^\W\d]+\b", after.lower())
        repeated = next_word[0] if next_word else ""

        @functools.lru_cache(maxsize=128)
        def write(value: str) -> tuple[str, bool]:
            is_odd = False
            if slot.forms:
                words = slot.forms[not is_one(value)]
            elif has_words and (found := self._words.get((key, self._key(key, value)))):
                words = found
            else:
                written = formatted(value) if formatted else value
                words, is_odd = written or value, written is None or not is_value(value)
                is_odd |= key in self._coded and value.isupper()
            # As in "fast food food".
            is_odd |= bool(repeated) and words.lower().endswith(repeated)
            if after.startswith("."):
                words = before_stop(words)
            if article:
                words = f"{article[0]}{'n' * english.takes_an(words)}{article[1]}{words}"
            elif is_first and (word := _SMALL_WORD.match(words)) and word[0].islower():
                words = words[0].title() + words[1:]  # Not so "iPhone" or "www.example.org".
            return words, is_odd

        return write


def is_one(value: str) -> bool:
    return value in ("1", "-1") or value.lower() == "one"


def _set(members: Iterator[bool]) -> int:
    return sum(is_member << place for place, is_member in enumerate(members))


def _exact(value: str) -> str:
    """A spreadsheet and pandas may write the whole number 1 as 1.0."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFC", value))


@functools.lru_cache(maxsize=1 << 12)
def _loose(value: str) -> str:
    return _exact(value).casefold()


def _as_answer(value: str) -> str:
    said = ANSWERS.get(flags.MEANINGS.get(value, _loose(value)))
    return _loose(value) if said is None else "yes" if said else "no"


def _value_keys(patterns: Patterns) -> dict[str, Callable[[str], str]]:
    """How each column's cells are compared with the values that the file gives for it.

    Case counts only if the file has both mW and MW. Where it says yes or no, so do Y and 0.
    """
    values = collections.defaultdict(set)
    for each in patterns.words:
        values[column_key(each.column)].add(each.value)
    for condition in (x for line in patterns.lines for x in line.conditions):
        values[column_key(condition.column)].update(condition.values)
    found: dict[str, Callable[[str], str]] = {}
    for key, own in values.items():
        if any(value.lower() in ANSWERS for value in own):
            found[key] = _as_answer
        elif len(set(map(_loose, own))) < len(set(map(_exact, own))):
            found[key] = _exact
    return found
