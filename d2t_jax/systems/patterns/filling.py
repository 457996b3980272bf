"""Fills a file's lines with a row's values."""

import collections
import functools
import hashlib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from d2t_jax.data import flags
from d2t_jax.data.readers.table import is_value
from d2t_jax.data.records import Header
from d2t_jax.language import Language, grammar
from d2t_jax.language.negation import ANSWERS
from d2t_jax.language.notation import Notation
from d2t_jax.language.numbers import is_one
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.covering import Covering, bits
from d2t_jax.systems.patterns.formats import Written
from d2t_jax.systems.patterns.kinds import ColumnKinds
from d2t_jax.systems.patterns.lines import COMPUTED, Condition, Patterns, column_key
from d2t_jax.systems.patterns.rows import RowValues, Several, notations_of
from d2t_jax.systems.patterns.usage import Usage
from d2t_jax.templates.template import Gap, Slot, Template

if TYPE_CHECKING:
    from d2t_jax.systems.patterns.expressions import LineRun

_LAST_RESORT = 100
_CACHED_VALUES = 1024


class Filled(NamedTuple):
    sentences: list[str]
    lines: list[int]
    """Their places among the file's sentences."""
    has_opener: bool
    uncovered: list[str]
    """The keys of the columns that the file names, but has no fitting line for."""
    doubts: dict[str, str]
    """By a column's key, why its value looks out of place, as NA or a code without words does."""
    failures: list[str]
    """Why a line's Jinja could not work with the row, and the lines that ask for a review."""


_Compiled = tuple[str, list[tuple[str, formats.Writer, formats.Writer]]]
"""The text before a template's first slot, and each slot's column, writer and cached writer."""


class Filler:
    def __init__(
        self,
        patterns: Patterns,
        subject_key: str,
        language: Language | None = None,
        header: Header | None = None,
        usage: Usage | None = None,
    ) -> None:
        self._subject, lines = subject_key, patterns.lines
        self.language, self._notations = language or patterns.language, notations_of(header)
        self._lines, self._usage = lines, usage or Usage()
        self._value_keys, self._kinds = _value_keys(patterns), ColumnKinds(patterns)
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
        self._masks = masks
        costs = [_LAST_RESORT if line.needs_review else int(line.is_reserve) for line in lines]
        self._covering = Covering(masks, costs, openers)

        self._all = (1 << len(lines)) - 1
        self._needing: dict[str, int] = collections.defaultdict(int)
        self._conditions: dict[str, list[tuple[int, Condition]]] = collections.defaultdict(list)
        for place, line in enumerate(lines):
            for slot in () if line.jinja else line.template.slots:
                self._needing[column_key(slot.name)] |= 1 << place
            for condition in line.conditions:
                self._conditions[column_key(condition.column)].append((place, condition))
                self._usage.expect(line.number, f"meets {condition}")
        self._barred = functools.lru_cache(1 << 12)(self._barred_by)
        self._says_empty = {
            key: found
            for key, some in self._conditions.items()
            if (found := sum({1 << x for x, each in some if each.states and each.values == ("",)}))
        }
        self._gaps = [self._compiled(line.template) for line in lines]
        self._jinja = None
        if any(line.jinja for line in lines):
            from d2t_jax.systems.patterns.jinja_lines import JinjaLines

            self._jinja = JinjaLines(patterns, self.language, header, self._wording, self._usage)
            self._compiled_branches = functools.lru_cache(256)(self._compiled)

    def _usable(self, row: RowValues) -> int:
        """The lines whose slots and conditions fit the row, as one bit for each."""
        barred = 0
        for key in self._needing.keys() - row.keys():
            barred |= self._needing[key]
        for key in self._conditions:
            barred |= self._barred(key, row.get(key, ""))
        return self._all & ~barred

    def fill(self, row: RowValues, flagged: Collection[str] = ()) -> Filled:
        """`flagged` are the columns that say yes and no with letters or digits."""
        usable = self._usable(row)
        wanted = sum([bit for key, bit in self._bits.items() if key in row])
        for key, lines in self._says_empty.items():
            wanted |= self._bits.get(key, 0) if lines & usable else 0
        runs, failures = self._jinja.run(row, usable, flagged) if self._jinja else ({}, [])
        for place, run in runs.items():
            if not run.template:
                usable &= ~(1 << place)
            elif not any(self.columns[column] in row for column in bits(self._masks[place])):
                wanted |= self._masks[place]  # The line says that its cells are empty.
        name = row[self._subject].encode(errors="surrogatepass")
        seed = int.from_bytes(hashlib.blake2b(name, digest_size=8).digest())
        opener, others, uncovered = self._covering.choose(wanted, usable, seed)
        chosen = [line for line in bits(others | usable & self._constant) if line != opener]
        chosen = chosen if opener is None else [opener, *chosen]
        doubts: dict[str, str] = {}
        sentences = [
            self._branches(line, runs[line], row, doubts)
            if line in runs
            else self._sentence(self._gaps[line], row, doubts)
            for line in chosen
        ]
        marked = (self._lines[x].number for x in chosen if self._lines[x].needs_review)
        failures += [f"line {number} is marked for review" for number in marked]
        left = [key for place in bits(uncovered) if (key := self.columns[place]) in row]
        return Filled(sentences, chosen, opener is not None, left, doubts, failures)

    def _sentence(
        self, line: _Compiled, row: RowValues, doubts: dict[str, str], computed: Iterable[str] = ()
    ) -> str:
        (sentence, gaps), computed = line, iter(computed)
        for key, write, cached in gaps:
            value = row[key] if key else next(computed)
            # Two lists may differ in their items alone, which the cache would not see.
            words, doubt = write(value) if isinstance(value, Several) else cached(value)
            sentence += words
            if doubt:
                doubts[key] = doubt
        return sentence

    def _branches(self, line: int, run: "LineRun", row: RowValues, doubts: dict[str, str]) -> str:
        """The sentence of a line with Jinja."""
        assert run.template
        doubts |= {column_key(name): doubt for name, doubt in run.doubts.items()}
        sentence = self._sentence(self._compiled_branches(run.template), row, doubts, run.computed)
        for key in self._kinds.misplaced(run.template, run.computed, row):
            if key in self._lines[line].stated and key != self._subject:
                doubts[key] = formats.UNFIT
        return sentence

    def words_for(self, key: str, value: str) -> str:
        return self._words.get((key, self._key(key, value)), value)

    def _key(self, key: str, value: str) -> str:
        return self._value_keys.get(key, _loose)(value)

    def _barred_by(self, key: str, value: str) -> int:
        own, barred, is_named = self._key(key, value), 0, False
        for place, condition in self._conditions[key]:
            is_listed = any(own == self._key(key, each) for each in condition.values)
            is_named |= is_listed or condition.is_negated or key in self._lines[place].inserted
            if is_listed == condition.is_negated:
                barred |= 1 << place
            else:
                self._usage.see(self._lines[place].number, f"meets {condition}")
        named = {each for _, condition in self._conditions[key] for each in condition.values}
        if value and len(named) > 1 and not is_named:
            self._usage.see_unknown(self._conditions[key][0][1].column, value)
        return barred

    def _compiled(self, template: Template) -> _Compiled:
        start, gaps = template.gaps(self.language)
        slots: list[tuple[str, formats.Writer, formats.Writer]] = []
        for place, gap in enumerate(gaps):
            write = self._writer(gap, self._kinds.is_labelled(template, place))
            slots.append(
                (column_key(gap.slot.name), write, functools.lru_cache(_CACHED_VALUES)(write))
            )
        return start, slots

    def _writer(self, gap: Gap, is_labelled: bool) -> formats.Writer:
        if gap.slot == COMPUTED:
            return lambda words: Written(gap.filled(words, self.language))
        words_of, after = self._wording(gap.slot, not is_labelled), gap.after
        next_word = re.match(r" [^\W\d]+\b", after.lower())

        def write(value: str) -> Written:
            words, doubt = words_of(value)
            if not (words[:1].isalpha() or (words[:1].isdigit() and words[-1:].isdigit())):
                words, unit_doubt = formats.before_unit(words, after)
                doubt = doubt or unit_doubt
            if next_word and words.lower().endswith(next_word[0]):  # As in "fast food food".
                doubt = doubt or formats.UNFIT
            return Written(gap.filled(words, self.language), doubt)

        return write

    def _wording(self, slot: Slot, needs_kind: bool = False) -> formats.Writer:
        if slot.forms:
            return lambda value: Written(slot.forms[not is_one(value)])
        key = column_key(slot.name)
        name = slot.format or (formats.RAW if key == self._subject else "")
        formatted = formats.writer(name, self.language, self._notations.get(key, Notation()))
        assert formatted, f"{slot} was not checked."
        has_words = any(key == column for column, _ in self._words)
        needs_kind &= key != self._subject

        def words_of(value: str) -> Written:
            if has_words and (found := self._words.get((key, self._key(key, value)))):
                return Written(found)
            if isinstance(value, Several):
                items, doubts = zip(*map(words_of, value.items), strict=True)
                return Written(grammar.listed(items, self.language), max(doubts))
            if has_words:
                self._usage.see_unknown(slot.name, value)
            written = formatted(value)
            is_odd = not is_value(value) or (key in self._coded and value.isupper())
            is_odd = is_odd or (needs_kind and self._kinds.is_odd(key, value))
            return written._replace(doubt=formats.UNFIT) if is_odd else written

        return words_of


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
