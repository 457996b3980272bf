"""The table that patterns are drafted for: its rows, its examples, and the columns to state."""

import collections
import dataclasses
import functools
import itertools
import json
import keyword
import logging
from collections.abc import Sequence
from decimal import Decimal

from d2t_jax.data import flags
from d2t_jax.data.readers import FileOptions, read_records
from d2t_jax.data.readers.reading import quietly
from d2t_jax.data.readers.table import are_numbers
from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import require
from d2t_jax.language import ENGLISH, Language
from d2t_jax.language.detection import UNDETERMINED
from d2t_jax.language.negation import ANSWERS, is_yes_or_no
from d2t_jax.language.notation import Notation
from d2t_jax.language.numbers import Amount
from d2t_jax.matching import align
from d2t_jax.systems.patterns import formats
from d2t_jax.systems.patterns.lines import column_key
from d2t_jax.systems.patterns.rows import RowValues, notations_of, rows_of

_logger = logging.getLogger(__name__)
_MOST_EXAMPLES = 1000
_SAMPLE = 5000
_MOST_TRIED = 1000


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
    def language(self) -> Language:
        """For a table with no texts: the one that is named, or that of its header and answers."""
        answers = [answer for key in sorted(self._foreign_answers) for answer in self.answers(key)]
        answers = [answer for answer in answers if answer not in ANSWERS]
        found = Language(self.options.language, [*self.names.values(), *answers])
        is_plain = not answers and all(name.isascii() for name in self.names.values())
        return ENGLISH if is_plain and found.code == UNDETERMINED else found

    def answers(self, key: str) -> list[str]:
        """Both answers of a yes/no column, even if it has only one so far. Otherwise none."""
        said = {self.answer(key, value) for value in self.values[key]}
        if None in said:
            return []
        return ["yes", "no"] if said <= {"yes", "no"} else sorted(filter(None, said))

    def to_state(self, record: Record) -> Record:
        """The record with those columns alone that a text should state."""
        facts = tuple(fact for fact in record.facts if column_key(fact.predicate) in self.columns)
        return dataclasses.replace(record, facts=facts)


@functools.lru_cache(maxsize=1 << 14)
def _amount(cell: str, notation: Notation) -> Amount | None:
    return formats.amount_of(cell, notation, ".")[0]


def read(path: str, examples_path: str | None, options: FileOptions) -> ExampleTable:
    """A first, silent reading finds the subject, unless `options` give it."""
    paths = [path, *filter(None, [examples_path])]
    require("-" not in paths, "The table is read twice, so give it as a file.")
    with quietly():
        first = _read(path, examples_path, options, _SAMPLE)
    is_chosen = bool(options.subject_column or not first.records[0].header)
    if not is_chosen:
        options = dataclasses.replace(options, subject_column=first.names[_subject(first)])
    table = _read(path, examples_path, options, None)
    require(bool(table.columns), f"{path} has no column to state beside its subject. Add one.")
    if not (is_chosen or table.examples) and 10 * len(table.values[table.subject]) < len(
        table.rows
    ):
        _logger.warning(
            "Many rows have the same %s. If another column names them, give --subject_column.",
            table.names[table.subject],
        )
    return table


def _read(
    path: str, examples_path: str | None, options: FileOptions, most: int | None
) -> ExampleTable:
    options = options.for_generating()
    given: list[Record] = []
    if examples_path:
        # The header's row and the sheet describe --input alone.
        own = dataclasses.replace(options, header_row=(), sheet=None).inheriting("columns")
        given = list(read_records(examples_path, own))
        require(
            any(record.references for record in given),
            f"{examples_path} has no texts. Put them in a column named text, or give their column "
            "with --text_column.",
        )
        if given[0].header and not options.subject_column:
            options = dataclasses.replace(options, subject_column=given[0].header.subject)
        options = options.inheriting("text_column")
    records = list(itertools.islice(read_records(path, options), most))
    require(
        all(x.facts for x in records), "Patterns state a row's values, and text pairs have none."
    )
    examples = {
        (record.facts, text): dataclasses.replace(record, references=(text,))
        for record in itertools.chain(given, records)
        for text in record.references
        if len({fact.subject for fact in record.facts}) == 1
    }
    header = records[0].header
    predicates = dict.fromkeys(fact.predicate for record in records for fact in record.facts)
    predicates.pop(DIALOGUE_ACT, None)
    subject = header.subject if header else "subject"
    present = dict.fromkeys(map(column_key, predicates))
    listed = header.names if header else [subject]
    names = {column_key(x): x for x in (*listed, *predicates, *listed)}
    order = dict.fromkeys(map(column_key, [*options.columns, *listed]))
    columns = [key for key in order | present if key in present and key != column_key(subject)]
    chosen = list(spread(list(examples.values()), _MOST_EXAMPLES))
    for fact in (fact for example in chosen for fact in example.facts):
        names.setdefault(column_key(fact.predicate), fact.predicate)
    return ExampleTable(records, chosen, column_key(subject), names, columns, options)


def _subject(table: ExampleTable) -> str:
    """The first column, unless the texts call a row by another, such as its name."""
    rows = table.example_rows

    def share(key: str) -> float:
        pairs = zip(rows, table.texts, strict=True)
        found = (align([Fact("", key, row.get(key, ""))], text) for row, text in pairs)
        return sum(not alignment.missing for alignment in found) / len(rows)

    if not rows or share(table.subject) >= 0.5:
        return table.subject
    distinct = {
        key: len({row.get(key) for row in rows})
        for key in table.columns
        if key not in table.numeric
        and all(key in row for row in (*rows, *table.rows))
        and share(key) >= 0.8
    }
    best = max(distinct, key=distinct.__getitem__, default=table.subject)
    return best if distinct.get(best, 0) >= 0.7 * len(rows) else table.subject


def sample(table: ExampleTable, count: int) -> Sequence[Record]:
    """Rows without a text for a model to describe, with each mix of empty cells and answers."""
    kinds = collections.defaultdict(list)
    for record in map(table.to_state, table.records):
        if record.facts and not record.references:
            cells = ((column_key(fact.predicate), fact.object) for fact in record.facts)
            kinds[tuple((key, table.answer(key, value)) for key, value in cells)].append(record)
    groups = sorted((spread(x, count) for x in kinds.values()), key=len, reverse=True)
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*groups))
    return list(itertools.islice(filter(None, in_turn), count))
