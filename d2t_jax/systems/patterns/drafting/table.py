"""The table that patterns are drafted for: its rows, its examples, and the columns to state."""

import collections
import dataclasses
import functools
import itertools
import logging
from collections.abc import Collection, Sequence

from d2t_jax.data import flags
from d2t_jax.data.readers import FileOptions, read_records
from d2t_jax.data.readers.reading import quietly
from d2t_jax.data.readers.table import are_numbers
from d2t_jax.data.records import DIALOGUE_ACT, Header, Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import require
from d2t_jax.language import ENGLISH, Language
from d2t_jax.language.detection import UNDETERMINED
from d2t_jax.language.negation import ANSWERS, is_yes_or_no
from d2t_jax.language.notation import Notation
from d2t_jax.matching import Matcher
from d2t_jax.matching.knowledge import Knowledge
from d2t_jax.systems.patterns.lines import column_key
from d2t_jax.systems.patterns.rows import RowValues, notations_of, rows_of

_logger = logging.getLogger(__name__)
_MOST_EXAMPLES = 1000
_SAMPLE = 5000
_LEAST_STATED = 0.25
"""Texts that state a column less often than this have its value by chance."""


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

    @functools.cached_property
    def rows(self) -> list[RowValues]:
        return [row for record in self.records for row in rows_of(record, self.subject)]

    def with_examples(self, more: Sequence[Record]) -> "ExampleTable":
        return dataclasses.replace(self, examples=[*self.examples, *more])

    def row_of(self, example: Record) -> RowValues:
        return next(rows_of(example, self.subject))

    @functools.cached_property
    def values(self) -> dict[str, collections.Counter[str]]:
        """How often each column has each value, in the table and the examples."""
        found: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        for row in itertools.chain(self.rows, map(self.row_of, self.examples)):
            for key, value in row.items():
                found[key][value] += 1
        return found

    @functools.cached_property
    def numeric(self) -> set[str]:
        """The columns that mostly hold amounts or dates."""
        counts = self.values.items()
        return {key for key, x in counts if are_numbers(x.elements()) and key not in self.flags}

    @functools.cached_property
    def flags(self) -> set[str]:
        """The columns that say yes and no with Y and N, or with 1 and 0."""
        return {column_key(name) for record in self.records for name in record.flags}

    def answer(self, key: str, value: str) -> str | None:
        """A yes or a no as a condition spells it, and None for any other value."""
        value = flags.MEANINGS.get(value, value) if key in self.flags else value
        if value.lower() in ANSWERS:
            return "yes" if ANSWERS[value.lower()] else "no"
        return value.lower() if key in self._foreign_answers else None

    @functools.cached_property
    def _foreign_answers(self) -> set[str]:
        found = self.values.items()
        return {key for key, own in found if all(len(x) > 1 and is_yes_or_no(x) for x in own)}

    @property
    def header(self) -> Header | None:
        return self.records[0].header

    @functools.cached_property
    def notations(self) -> dict[str, Notation]:
        return notations_of(self.header)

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

    def to_state(self, record: Record, keys: Collection[str] | None = None) -> Record:
        """The record with these columns alone, by default those that a text should state."""
        kept = set(self.columns if keys is None else keys)
        facts = tuple(fact for fact in record.facts if column_key(fact.predicate) in kept)
        return dataclasses.replace(record, facts=facts)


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
    subjects = len({row[table.subject] for row in table.rows})
    if not is_chosen and not table.examples and 10 * subjects < len(table.rows):
        _logger.warning(
            "Many rows have the same %s. If another column names them, give --subject_column.",
            table.names[table.subject],
        )
    if table.examples and not options.insists_on("columns"):
        stated = _stated_shares(table)
        if kept := [key for key in table.columns if stated.get(key, 0) >= _LEAST_STATED]:
            table.columns = _with_unexampled(table, kept, stated, examples_path is None)
        else:
            _logger.warning("The example texts state no column, so all columns get plain lines.")
    return table


def _with_unexampled(
    table: ExampleTable, kept: list[str], stated: Collection[str], is_one_file: bool
) -> list[str]:
    """A column that is empty in every example was not left out on purpose, if they have it."""
    header = table.examples[0].header
    offered = table.columns if is_one_file or not header else list(map(column_key, header.names))
    return [key for key in table.columns if key in kept or (key not in stated and key in offered)]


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
    names = {column_key(x): x for x in (*predicates, *(header.names if header else [subject]))}
    order = dict.fromkeys(map(column_key, [*options.columns, *(header.names if header else ())]))
    columns = [key for key in order | present if key in present and key != column_key(subject)]
    chosen = list(spread(list(examples.values()), _MOST_EXAMPLES))
    names = {column_key(x.predicate): x.predicate for each in chosen for x in each.facts} | names
    return ExampleTable(records, chosen, column_key(subject), names, columns, options)


def _stated_shares(table: ExampleTable) -> dict[str, float]:
    """For each column that some example has, the share of those examples that state it."""
    known = Knowledge.learn(table.examples)
    given, stated = collections.Counter[str](), collections.Counter[str]()
    for example in table.examples:
        alignment = known.align(example, example.references[0])
        for fact in alignment.facts:
            given[column_key(fact.predicate)] += 1
            stated[column_key(fact.predicate)] += alignment.states(fact)
    return {key: stated[key] / count for key, count in given.items()}


def _subject(table: ExampleTable) -> str:
    """The first column, unless the texts call a row by another, such as its name."""
    missing = (
        x.facts[0].subject in Matcher().match(x.facts, x.references[0]).missing
        for x in table.examples
    )
    if 2 * sum(missing) <= len(table.examples):
        return table.subject
    rows, stated = list(map(table.row_of, table.examples)), _stated_shares(table)
    distinct = {
        key: len({row.get(key) for row in rows})
        for key in table.columns
        if stated.get(key, 0) >= 0.8
        and key not in table.numeric
        and all(key in row for row in (*rows, *table.rows))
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
