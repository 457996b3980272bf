"""Tries a model's lines on a table: fills every row, and has a sample of each line's texts judged.

The sample has every wording that a line gives, and as many as it can of the categories, extremes
and orders of numbers that the line meets.
"""

import collections
import dataclasses
import functools
import re
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from d2t_jax.data.readers.reading import error_at
from d2t_jax.errors import UserError, unknown
from d2t_jax.systems.chat.contradictions import contradiction
from d2t_jax.systems.chat.review import FilledRow, Review, Sentence
from d2t_jax.systems.chat.rows import as_json, words_of
from d2t_jax.systems.chat.sampling import TableTraits, fewest_covering, items_of
from d2t_jax.systems.patterns.drafting.draft import kind_notes
from d2t_jax.systems.patterns.filling import Filled, Filler
from d2t_jax.systems.patterns.lines import Pattern, Patterns, column_key
from d2t_jax.systems.patterns.rows import RowValues, rows_of, with_lists
from d2t_jax.systems.patterns.system import PatternSystem
from d2t_jax.systems.patterns.usage import Usage

_FILE = Path("the file")
_ERROR_AT = re.compile(rf"{_FILE}, line (\d+): (.*)", re.DOTALL)
_CONDITION = re.compile(r"\{%.*?%\}|\{[^{}]*[=<>][^{}]*\}")
_MORE_ROWS = 16
"""Those that are judged beyond the rows that show every wording."""


@dataclasses.dataclass
class Outcome:
    """Lines go by their text."""

    faults: dict[str, str] = dataclasses.field(default_factory=dict)
    gaps: dict[Hashable, str] = dataclasses.field(default_factory=dict)
    """What is wrong with the file as a whole, each kind with its first case."""
    users: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    """How many rows get each line."""
    first: dict[str, str] = dataclasses.field(default_factory=dict)
    """Each line's first sentence."""
    idle: list[str] = dataclasses.field(default_factory=list)
    """The lines that no row gets, which therefore have not been checked."""
    untried: set[str] = dataclasses.field(default_factory=set)
    """The lines with a condition that no row meets."""
    stated: set[str] = dataclasses.field(default_factory=set)
    """The keys of the columns that the lines without a fault state."""
    states: dict[str, frozenset[str]] = dataclasses.field(default_factory=dict)
    """Those that each line states, if it can be parsed."""
    marked: int = 0
    """How many rows `generate` would mark for review."""

    @property
    def named(self) -> set[str]:
        return {key for keys in self.states.values() for key in keys}


class _Specimen(NamedTuple):
    filled: FilledRow
    wordings: set[Hashable]
    traits: set[Hashable]


class Trial:
    """It remembers what has been judged, so a line that is given again costs nothing."""

    def __init__(self, traits: TableTraits, review: Review) -> None:
        self.table, self._traits, self.review = traits.table, traits, review
        lists = (path for record in self.table.records for path in record.lists)
        self._known = {*self.table.names, *map(column_key, lists)}
        self._notes = "".join(kind_notes(self.table, self.table.columns)).splitlines()
        self._judged: set[Hashable] = set()
        self._faults: dict[str, str] = {}
        self._plain: set[str] = set()
        self._worded: set[tuple[str, str]] = set()

    def run(self, lines: Sequence[str], language: str | None, plain: Sequence[str] = ()) -> Outcome:
        """The `plain` lines are filled with the others, but are not judged."""
        outcome, source = Outcome(), [*lines, *plain, *self._notes]
        self._plain = set(plain)
        while True:  # The parser names one bad line at a time.
            outcome = Outcome(outcome.faults, states=outcome.states)
            try:
                patterns = self._parsed(source, language, outcome)
                specimens = self._fill(patterns, outcome)
                break
            except UserError as error:
                if not (found := _ERROR_AT.fullmatch(str(error))):
                    outcome.gaps["file"] = str(error)
                    return outcome
                place = int(found[1]) - 1
                outcome.faults[source[place]], source[place] = found[2].rstrip("."), ""
        doubted = len(self.review.doubted)
        if chosen := self._chosen(specimens):
            for number, fault in self.review.faults(patterns, chosen):
                self._faults.setdefault(source[number - 1], fault)
        if len(self.review.doubted) > doubted:  # A marked line gives way to any other.
            return self.run(lines, language, plain)
        outcome.faults |= {line: self._faults[line] for line in lines if line in self._faults}
        for line in patterns.lines:
            if (text := source[line.number - 1]) not in {*outcome.faults, *plain}:
                outcome.stated |= line.stated
                if text not in outcome.first:
                    outcome.idle.append(text)
        for each in patterns.words:
            if (column_key(each.column), each.words) not in self._worded:
                outcome.idle.append(source[each.number - 1])
                outcome.untried.add(source[each.number - 1])
        return outcome

    def _parsed(self, source: list[str], language: str | None, outcome: Outcome) -> Patterns:
        table = self.table
        patterns = Patterns.parse(tuple(source), _FILE, table.names.values())
        given = {"subject_column": table.names[table.subject], "language": language}
        lines = tuple(
            dataclasses.replace(x, needs_review=True)
            if source[x.number - 1] in self.review.doubted
            else x
            for x in patterns.lines
        )
        settings = {name: value for name, value in given.items() if value}
        patterns = dataclasses.replace(patterns, lines=lines, settings=settings)
        outcome.states |= {source[line.number - 1]: line.stated for line in patterns.lines}
        for name, number in patterns.mentions():
            if column_key(name) not in self._known:
                error = unknown("column", name, table.names.values())
                raise error_at(_FILE, number, str(error).partition(" Choose from")[0])
        for line in patterns.lines:
            typed = source[line.number - 1]
            fault = self.review.fault_of_words(line, tested=" ".join(_CONDITION.findall(typed)))
            if fault and typed not in self._plain:
                raise error_at(_FILE, line.number, fault)
        next(PatternSystem(patterns).write(table.records[:1], [0]))  # It checks the formats.
        return patterns

    def _fill(self, patterns: Patterns, outcome: Outcome) -> list[_Specimen]:
        """Fills all rows, and returns those that show something that no earlier row does."""
        table, usage = self.table, Usage()
        filler = Filler(patterns, table.subject, None, table.header, usage)
        seen, specimens = set(self._judged), []
        for number, record in enumerate([*table.examples, *table.records]):
            is_counted = number >= len(table.examples)
            for row in rows_of(record, table.subject):
                filled = filler.fill(with_lists(row, record), record.flags)
                specimen = self._specimen(patterns, filler, FilledRow(record, row, []), filled)
                if not (seen >= specimen.wordings and seen >= specimen.traits):
                    seen.update(specimen.wordings, specimen.traits)
                    specimens.append(specimen)
                for sentence in specimen.filled.sentences:
                    outcome.first.setdefault(sentence.source, sentence.text)
                    outcome.users[sentence.source] += is_counted
                if not is_counted:
                    self._compare(patterns, specimen.filled)
                gaps = dict(self._gaps(patterns, filled, row))
                outcome.marked += bool(gaps) and is_counted
                for kind in (kind for kind in gaps if kind not in outcome.gaps):
                    shown = as_json(self._traits.shown(row, [table.subject, *filler.columns]))
                    outcome.gaps[kind] = f"{gaps[kind]}, as in the row {shown}"
        for remark in usage.new_remarks():
            if found := re.match(r"line (\d+):", remark):
                outcome.untried.add(patterns.source[int(found[1]) - 1])
        return specimens

    def _specimen(
        self, patterns: Patterns, filler: Filler, empty: FilledRow, filled: Filled
    ) -> _Specimen:
        row, specimen = empty.row, _Specimen(empty, set(), set())
        kinds = list(self._traits.of(row, self._traits.kinds))
        for place, sentence in zip(filled.lines, filled.sentences, strict=True):
            line = patterns.lines[place]
            if (text := patterns.source[line.number - 1]) in self._plain:
                continue
            own_words, keys = _words_and_keys(text, line)
            said = own_words.intersection(words_of(sentence))
            letters = frozenset(filter(str.isalpha, said))
            specimen.filled.sentences.append(Sentence(line, text, sentence, (text, letters)))
            # Word by word, since the mixes of a line's optional phrases are too many.
            specimen.wordings.update((text, word, word in said) for word in own_words)
            for key in line.inserted.intersection(row) if patterns.words else ():
                for cell in items_of(row[key]):
                    if (words := filler.words_for(key, cell)) != cell:
                        specimen.wordings.add((key, cell, words))
                        self._worded.add((key, words))
            specimen.traits.update((text, x) for x in (*self._traits.of(row, keys), *kinds))
        return specimen

    def _compare(self, patterns: Patterns, example: FilledRow) -> None:
        """Notes the lines that an example's own text contradicts."""
        approved, code = example.record.references[0], patterns.language.base
        for _, source, text, _ in example.sentences:
            if found := contradiction(text, approved, example.row, code):
                fault = f'it gives "{text}" where an example has "{found}"'
                self._faults.setdefault(source, fault)

    def _gaps(
        self, patterns: Patterns, filled: Filled, row: RowValues
    ) -> Iterator[tuple[Hashable, str]]:
        """The reasons for which `generate` would mark a row, each after its kind."""
        names = self.table.names
        if left := ", ".join(names[key] for key in filled.uncovered if key in row):
            yield left, f"No line that fits beside the row's other lines states {left}"
        if not filled.has_opener:
            yield "opener", "No line that inserts the subject fits"
        for key, why in filled.doubts.items():
            yield (key, why), f"{names.get(key, key)} has a value which {why}"
        for failure in filled.failures:
            number, why = re.findall(r"line (\d+) (.*)", failure, re.DOTALL)[0]
            yield number, f"`{patterns.source[int(number) - 1]}` {why}"

    def _chosen(self, specimens: Sequence[_Specimen]) -> list[FilledRow]:
        """The rows that show every new wording, and a few more that show the most traits."""
        needed = fewest_covering([each.wordings - self._judged for each in specimens])
        shown = self._judged.union(*(specimens[place].traits for place in needed))
        more = fewest_covering([each.traits - shown for each in specimens], _MORE_ROWS)
        self._judged.update(*(each.wordings | each.traits for each in specimens))
        return [specimens[place].filled for place in sorted([*needed, *more])]


@functools.lru_cache(maxsize=512)
def _words_and_keys(text: str, line: Pattern) -> tuple[frozenset[str], list[str]]:
    """The words of a line as it was typed, and the keys of the columns that it reads."""
    return frozenset(words_of(text)), list(dict.fromkeys(map(column_key, line.columns)))
