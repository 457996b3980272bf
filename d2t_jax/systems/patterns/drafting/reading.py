"""Reads a table with its examples, and finds the column that names its rows."""

import collections
import dataclasses
import itertools
import logging
from collections.abc import Sequence

from d2t_jax.data.readers import FileOptions, read_records
from d2t_jax.data.readers.reading import quietly
from d2t_jax.data.records import DIALOGUE_ACT, Fact, Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import require
from d2t_jax.matching import align
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.lines import column_key
from d2t_jax.systems.patterns.rows import RowValues

_logger = logging.getLogger(__name__)
_MOST_EXAMPLES = 1000
_SAMPLE = 5000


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
    is_recurring = 10 * len(table.values[table.subject]) < len(table.rows)
    if is_recurring and not (is_chosen or table.examples):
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


def _named_first(row: RowValues, text: str) -> str:
    return min(
        (key for key in row if row[key] in text), key=lambda x: text.index(row[x]), default=""
    )


def _subject(table: ExampleTable) -> str:
    """The first column, unless the texts call a row by another, such as its name."""
    rows = table.example_rows

    def share(key: str) -> float:
        pairs = zip(rows, table.texts, strict=True)
        found = (align([Fact("", key, row.get(key, ""))], text) for row, text in pairs)
        return sum(not alignment.missing for alignment in found) / len(rows)

    if table.scores:
        return table.sides[0]
    # A tournament's name recurs, and its texts begin with the winner's.
    firsts = collections.Counter(map(_named_first, rows, table.texts))
    is_recurring = 2 * len(table.values[table.subject]) < len(table.rows)
    for key, count in firsts.most_common(1) if is_recurring else ():
        is_complete = key not in table.numeric and all(key in row for row in table.rows)
        if is_complete and count >= 0.7 * len(rows):
            return key
    if not rows or share(table.subject) >= 0.5:
        return table.subject
    distinct = {
        key: len({row.get(key) for row in rows})
        for key in table.columns
        if key not in table.numeric
        and all(key in row for row in (*rows, *table.rows))
        and share(key) >= 0.8
    }
    return max(distinct, key=distinct.__getitem__, default=table.subject)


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
