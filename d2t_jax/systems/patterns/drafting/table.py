"""The table that patterns are drafted for: its rows, its examples, and the columns to state."""

import collections
import dataclasses
import functools
import itertools
import json
import keyword
import re
from collections.abc import Sequence
from decimal import Decimal

from d2t_jax.data import flags
from d2t_jax.data.readers import FileOptions
from d2t_jax.data.readers.table import are_numbers
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.language import ENGLISH, Language, dates, units
from d2t_jax.language.closed_classes import ClosedClasses, closed_classes
from d2t_jax.language.detection import UNDETERMINED
from d2t_jax.language.negation import ANSWERS, OTHER_ANSWERS, is_yes_or_no
from d2t_jax.language.notation import Notation
from d2t_jax.language.numbers import Amount
from d2t_jax.language.senses import sense
from d2t_jax.language.stems import PREFIX, without_agreement
from d2t_jax.language.words import fold, spell_words
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.kinds import ValueKind, kind_of
from d2t_jax.systems.patterns.lines import column_key
from d2t_jax.systems.patterns.rows import RowValues, notations_of, rows_of

_MOST_TRIED = 1000
_MOST_VALUES = 25
_ODD_ANSWERS = 0.15
"""A yes/no column may have a few other cells, such as "unknown"."""
SCORE = re.compile(r"(?<![\d:.,/-])(\d+) ?[-–:] ?(\d+)(?![-–:/]?\d)")


@dataclasses.dataclass
class ExampleTable:
    """Columns go by their keys, as in a `RowValues`."""

    records: list[Record]
    examples: list[Record]
    """Each has one subject and one text."""
    subject: str
    names: dict[str, str]
    """Each column's name in the header."""
    columns: list[str]
    """Those that a text should state."""
    options: FileOptions

    def __post_init__(self) -> None:
        self.header = self.records[0].header
        self.rows = [row for record in self.records for row in rows_of(record, self.subject)]
        self.example_rows = list(map(self.row_of, self.examples))
        self.texts = [example.references[0] for example in self.examples]
        self.sample = [*spread(self.rows, _MOST_TRIED), *self.example_rows]
        """The rows on which lines are tried."""
        self.values = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
        """How often each column has each value, in the table and the examples."""
        for row in itertools.chain(self.rows, self.example_rows):
            for key, value in row.items():
                self.values[key][value] += 1
        self._flags = {column_key(name) for record in self.records for name in record.flags}
        """The columns that say yes and no with Y and N, or with 1 and 0."""
        found = self.values.items()
        self.numeric = {key for key, own in found if are_numbers(own.elements())} - self._flags
        self._foreign_answers = {
            key for key, own in found if all(len(x) > 1 and is_yes_or_no(x) for x in own)
        }
        self._named: dict[tuple[str, str], bool] = {}
        self._notations = notations_of(self.header)
        amounts = ((key, self.amount(key, x)) for key in self.numeric for x in self.values[key])
        self.computable = self.numeric - {key for key, x in amounts if x and x.has_unit}
        """The columns of bare numbers, which Jinja can compare and round."""

    def with_examples(self, more: Sequence[Record]) -> "ExampleTable":
        return dataclasses.replace(self, examples=[*self.examples, *more])

    def row_of(self, example: Record) -> RowValues:
        return next(rows_of(example, self.subject))

    def answer(self, key: str, value: str) -> str | None:
        """A yes or a no as a condition spells it, and None for any other value."""
        value = flags.MEANINGS.get(value, value) if key in self._flags else value
        if value.lower() in ANSWERS:
            return "yes" if ANSWERS[value.lower()] else "no"
        return value.lower() if key in self._foreign_answers else None

    def notation(self, key: str) -> Notation:
        return self._notations.get(key, Notation())

    def amount(self, key: str, cell: str) -> Amount | None:
        return _amount(cell, self.notation(key))

    def number(self, key: str, cell: str) -> Decimal | None:
        """The cell's number, without any unit."""
        return amount.number if (amount := self.amount(key, cell)) else None

    def variable(self, key: str) -> str:
        """The column's name in Jinja."""
        name = self.names[key].replace(" ", "_")
        is_free = name.lower() not in ("row", "loop", "true", "false", "none")
        if name.isidentifier() and is_free and not keyword.iskeyword(name):
            return name
        return f"row[{json.dumps(self.names[key], ensure_ascii=False)}]"

    @property
    def classes(self) -> ClosedClasses:
        return closed_classes(self.language.base)

    @functools.cached_property
    def language(self) -> Language:
        """The one that is named, or that of the texts, or that of the header and the answers."""
        of_texts = Language(self.options.language, self.texts)
        if self.texts and of_texts.code != UNDETERMINED:
            return of_texts
        answers = [answer for key in sorted(self._foreign_answers) for answer in self.answers(key)]
        answers = [answer for answer in answers if answer not in ANSWERS]
        found = Language(self.options.language, [*self.names.values(), *answers])
        is_plain = not answers and all(name.isascii() for name in self.names.values())
        return ENGLISH if is_plain and found.code == UNDETERMINED else found

    @functools.cached_property
    def categories(self) -> list[str]:
        """The columns of a few words that recur."""
        most = min(_MOST_VALUES, len(self.rows) // 3 + 2)
        few = (key for key in self.names if 0 < len(self.values[key]) <= most)
        return [x for x in few if x not in self.numeric and x not in (*self.sides, *self.lists)]

    @functools.cached_property
    def lists(self) -> dict[str, str | None]:
        """The columns whose cells are lists, each with its separator if that is an unusual one."""
        found: dict[str, str | None] = {}
        for key in self.names.keys() - self.numeric - {self.subject}:
            cells = list(self.values[key])[:_MOST_TRIED]
            items = [re.split(r" ?[;|] ?|, ", cell) for cell in cells]
            pairs = zip(self.example_rows, self.texts, strict=True)
            whole = [
                x[key].lower() in y.lower() for x, y in pairs if re.search("[;|,]", x.get(key, ""))
            ]
            if (
                any(len(own) > 1 for own in items)
                and not (whole and all(whole))
                and not any(map(dates.readings, cells))
            ):
                found[key] = "|" if any("|" in cell for cell in cells) else None
        return found

    @functools.cached_property
    def kinds(self) -> dict[str, ValueKind]:
        """The kind of each column's values, apart from the cells that stand for none."""
        found = dict.fromkeys(self.numeric, ValueKind.NUMBERS)
        for key in self.names.keys() - self.numeric:
            own = {kind_of(cell, self.language) for cell in self.values[key]}
            found[key] = max(own - {ValueKind.ANYTHING}, default=ValueKind.NAMES)
        return found

    @functools.cached_property
    def odd_cells(self) -> dict[str, set[str]]:
        """Each column's cells that are not of its kind, such as "unknown"."""
        return {
            key: {cell for cell in self.values[key] if kind_of(cell, self.language) > kind}
            for key, kind in self.kinds.items()
            if key != self.subject
        }

    @functools.cached_property
    def signed(self) -> set[str]:
        return {key for key in self.computable if any(x[0] in "-−" for x in self.values[key])}

    @functools.cached_property
    def sides(self) -> tuple[str, ...]:
        """In a table of matches, the two columns that name the teams."""
        return self._teams if self.scores else ()

    @functools.cached_property
    def _teams(self) -> tuple[str, ...]:
        words = [key for key in self.names if key not in self.numeric and not self.answers(key)]
        pairs = itertools.combinations(words, 2)
        shared = ((x, y) for x, y in pairs if len(self.values[x].keys() & self.values[y]) > 1)
        return next(shared, ())

    @functools.cached_property
    def scores(self) -> tuple[str, ...]:
        """In a table of matches, the two columns that the examples write as 3-1."""
        votes = collections.Counter[tuple[str, ...]]()
        counts = [key for key in self.names if key in self.computable]
        for row, text in zip(self.example_rows, self.texts, strict=True):
            written = [sorted(found) for found in SCORE.findall(text)]
            for pair in itertools.combinations(counts, 2) if written else ():
                votes[pair] += sorted(row.get(key, "") for key in pair) in written
        best = [pair for pair, count in votes.most_common(1) if count > 1]
        return best[0] if best and self._teams else ()

    def names_a_side(self, word: str) -> bool:
        return sum(self.is_named(key, word) for key in self.sides) == 1

    def takes_a_side(self, key: str) -> bool:
        """True of "home shots" beside "home team"."""
        return any(map(self.names_a_side, self.name_words(key)))

    def are_alike(self, one: str, other: str) -> bool:
        """Whether either of two numbers is often the greater, as with "open" and "close"."""
        if {one, other} == {f"{one.rpartition('.')[0]}.{end}" for end in ("first", "last")}:
            return {one, other} <= self.computable  # However few series fall, one may.
        pairs = (
            (self.number(one, x.get(one, "")), self.number(other, x.get(other, "")))
            for x in self.sample
        )
        signs = [x > y for x, y in pairs if x is not None and y is not None and x != y]
        rarer = min(signs.count(True), signs.count(False))
        return {one, other} <= self.computable and rarer > len(signs) / 6

    def is_dated(self, key: str) -> bool:
        """Whether its cells are days or years."""
        cells = itertools.islice(self.values[key], 10)
        return all(dates.readings(x) or re.fullmatch(r"(1[5-9]|20)\d\d", x) for x in cells)

    def name_words(self, key: str) -> list[str]:
        """Those of its name that have a content, without case and accents."""
        return [
            x
            for x in _words_of(self.names[key])
            if not self.is_closed_class(x) or (self.is_unit(x) and x != "in")
        ]

    def is_called(self, key: str, word: str) -> bool:
        """Whether the word is one of the column's name, in some form, or its unit."""
        word, is_english = fold(word.strip("-.")), self.language.is_english
        return word == key or _is_called(tuple(self.name_words(key)), word, is_english)

    def is_named(self, key: str, word: str) -> bool:
        """Whether it is that, or a compound with it: "pet-friendly", "Kaltmiete"."""
        if (known := self._named.get((key, word))) is None:
            own, folded = self.name_words(key), fold(word)
            is_part = any(
                len(min(x, folded, key=len)) > 3 and (x in folded or folded in x) for x in own
            )
            is_part |= bool(self.answers(key)) and any(
                len(x) > PREFIX and x[:PREFIX] == folded[:PREFIX] for x in own
            )
            is_unit = any(units.named(word) & units.named(x) for x in (*own, *self._signs(key)))
            known = (
                is_unit
                or (is_part and not self.language.is_english)
                or any(self.is_called(key, x) for x in (word, *word.split("-")))
            )
            self._named[key, word] = known
        return known

    def _signs(self, key: str) -> list[str]:
        cell = next(iter(self.values[key]), "") if key in self.numeric else ""
        return re.findall(rf"[{units.SIGNS}%]|[^\W\d_]+$", f"{self.names[key]} {cell}")

    def is_unit(self, word: str) -> bool:
        return bool(units.named(word.strip("-."))) and not self.is_closed_class(word)

    def is_closed_class(self, word: str) -> bool:
        return word in self.classes.words

    def is_a_value(self, word: str) -> bool:
        return fold(word) in self._category_values

    @functools.cached_property
    def _category_values(self) -> set[str]:
        cells = (cell for key in (*self.categories, *self.lists) for cell in self.values[key])
        return {fold(item.strip()) for cell in cells for item in re.split("[,;|]", cell)}

    def value(self, key: str, row: RowValues) -> str:
        """As a condition spells it."""
        return self.answer(key, row[key]) or row[key] if key in row else ""

    def is_no(self, key: str, value: str) -> bool:
        """True of a zero too."""
        said = ANSWERS.get(value, OTHER_ANSWERS.get(fold(value)))
        return value == "0" if key in self.numeric else said is False

    def answers(self, key: str) -> list[str]:
        """Both answers of a yes/no column, even if it has only one so far. Otherwise none."""
        counts = collections.Counter[str | None]()
        for value, count in itertools.islice(self.values[key].items(), _MOST_VALUES):
            counts[self.answer(key, value)] += count
        if counts.pop(None, 0) > _ODD_ANSWERS * counts.total():
            return []
        said = sorted(filter(None, counts))
        return ["yes", "no"] if said and {*said} <= {"yes", "no"} else said

    def to_state(self, record: Record) -> Record:
        """The record with those columns alone that a text should state."""
        facts = tuple(fact for fact in record.facts if column_key(fact.predicate) in self.columns)
        return dataclasses.replace(record, facts=facts)


@functools.lru_cache(maxsize=1 << 12)
def _words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+\d?", fold(spell_words(name)))


@functools.lru_cache(maxsize=1 << 14)
def _is_called(name: tuple[str, ...], word: str, is_english: bool) -> bool:
    if is_english:
        word = word.removeprefix("non").replace("-", "")
        # A name may be clipped: "beds" for "bedroom".
        is_clipped = word.removesuffix("s").endswith("room") and word[:3] in (x[:3] for x in name)
        return is_clipped or sense(word) in map(sense, name)
    return any(without_agreement(word) == without_agreement(x) for x in name)


@functools.lru_cache(maxsize=1 << 14)
def _amount(cell: str, notation: Notation) -> Amount | None:
    return formats.amount_of(cell, notation, ".")[0]


def shared_start(one: str, other: str) -> int:
    """How many first letters two words have in common."""
    pairs = zip(one, other, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
