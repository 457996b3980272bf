"""The record of a nested object or of a group: a fact for each path, and a summary of each list."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from d2t_jax.data.readers import nested, times
from d2t_jax.data.readers.cells import without_noise
from d2t_jax.data.readers.columns import Columns, states_nothing
from d2t_jax.data.readers.json_text import Object
from d2t_jax.data.readers.naming import TEXT_NAMES
from d2t_jax.data.readers.reading import MOST_FACTS, FileOptions
from d2t_jax.data.readers.summaries import Schema
from d2t_jax.data.readers.table import is_amount, plain
from d2t_jax.data.records import ROWS, Item, Record
from d2t_jax.data.series import Series
from d2t_jax.language.notation import Notation
from d2t_jax.language.words import word_set

_MOST_NAMES = 2 * MOST_FACTS
"""A header names this many paths. Others are read all the same."""
_KINDS = word_set("type kind object typename status")
_IDS = word_set("id uid uuid guid key url href self")
_OWN_PARTS = word_set("properties attributes fields data details node _source metadata info")
"""The objects in which APIs put what a record says of itself."""


@dataclasses.dataclass
class Contents:
    """All that a record could state, before the options choose among it."""

    data: Object | list[Item]
    """The object as it was parsed, or a group's rows."""
    cells: dict[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    scalars: list[str] = dataclasses.field(default_factory=list)
    """The paths that lie in no list."""
    series: list[Series] = dataclasses.field(default_factory=list)
    lists: dict[str, tuple[Item, ...]] = dataclasses.field(default_factory=dict)
    notations: dict[str, Notation] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, value: Object, options: FileOptions) -> "Contents":
        contents = cls(value)
        for path, each in item_of(value, options).items():
            if isinstance(each, str):
                contents.cells[path] = (each,)
                contents.scalars.append(path)
            elif words := [x for x in each if isinstance(x, str)]:
                contents.cells[path] = words
            else:
                items = contents.lists[path] = tuple(x for x in each if not isinstance(x, str))
                if not isinstance(each, nested.Unsummed):
                    chosen = columns_under(options, f"{path}.", items)
                    schema = Schema([items], chosen, is_list=True)
                    contents.add_summary(schema, items, path, f"{path}.")
        return contents

    def add_summary(
        self, schema: Schema, rows: Sequence[Item], name: str, prefix: str = ""
    ) -> tuple[Item, ...]:
        """Returns the rows in order. `prefix` goes before the names of their columns."""
        summary = schema.summary(rows, prefix)
        self.cells |= {prefix + column: words for column, words in summary.words.items()}
        self.cells[f"{name}.count"] = (str(len(rows)),)
        self.notations |= {prefix + column: x for column, x in schema.notations.items()}
        for column, series in summary.series.items():
            self.series.append(series)
            when = schema.notations[schema.timeline.columns[0]] if schema.timeline else Notation()
            for part, cell in series.summary.items():
                self.cells[part] = (cell,)
                self.notations[part] = when if part.endswith(".at") else schema.notations[column]
        return summary.rows

    def record(self, columns: Columns) -> Record:
        named = ((x, cell) for x, cells in self.cells.items() if columns.reads(x) for cell in cells)
        data = self.data
        if isinstance(data, dict):  # An output has the texts under its references.
            data = {key: each for key, each in data.items() if not columns.is_text(key)}
        return dataclasses.replace(
            columns.record(named),
            series=tuple(x for x in self.series if any(map(columns.is_attribute, x.summary))),
            lists={path: items for path, items in self.lists.items() if columns.is_attribute(path)},
            data=data,
        )


def item_of(value: Object, options: FileOptions) -> Item:
    nested.check_size(value)
    return nested.as_item(value, functools.partial(cleaned, options))


def cleaned(options: FileOptions, cell: str) -> str:
    """The cell as it is read, or "" if it states nothing."""
    if states_nothing(cell := cell.strip(), options):
        return ""
    return cell if options.verbatim else without_noise(cell)


def columns_under(options: FileOptions, prefix: str, rows: Iterable[Item]) -> list[str]:
    """The rows' columns that --columns names, or of whose summary it names a part."""
    wanted = [f"{plain(name)}." for name in options.columns]
    names = dict.fromkeys(name for row in rows for name in row) if wanted else ()
    return [x for x in names if any(each.startswith(f"{plain(prefix + x)}.") for each in wanted)]


def reads_nested(value: Object, options: FileOptions) -> bool:
    """Whether the object has nested values that the options do not leave out."""
    if options.columns and nested.is_nested(value):
        wanted = [plain(x or "") for x in (*options.columns, options.subject_column)]
        wanted.append(plain(options.text_column or ""))
        value = {
            key: each
            for key, each in value.items()
            if any(f"{name}.".startswith(f"{plain(key)}.") for name in wanted)
        }
    return nested.is_nested(value)


def columns_of(
    sample: Sequence[Contents], options: FileOptions, source: str, delimiter: str | None = None
) -> Columns:
    """The header of the records that begin with `sample`. It says how they are read."""
    subject = [] if options.subject_column else _subject(sample)
    stated = _distinct([*subject, *(name for each in sample for name in each.cells)])
    notations = {name: x for each in reversed(sample) for name, x in each.notations.items()}
    names = _distinct([*stated, *(path for each in sample for path in each.lists), *notations])
    cells = {name: [each.cells.get(name, ("",))[0] for each in sample] for name in stated}
    columns = Columns(names, options, False, cells, delimiter=delimiter, nested=notations)
    columns.announce(source, stated)
    return columns


def _distinct(names: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in dict.fromkeys(names):
        first.setdefault(plain(name), name)
    return list(first.values())[:_MOST_NAMES]


def _subject(sample: Sequence[Contents]) -> list[str]:
    """An API seldom puts a record's name first, as a table does."""
    values = collections.defaultdict[str, list[str]](list)
    for each in sample:
        for path in each.scalars:
            values[path] += each.cells[path]
    paths = [x for x in values if x.lower() not in TEXT_NAMES and 2 * len(values[x]) >= len(sample)]
    paths = [x for x in paths if times.words_of(x)[-1] not in _KINDS] or paths
    counts = {path: len(set(values[path])) for path in paths}
    names = sorted(filter(nested.is_name, paths), key=lambda path: path.count("."))
    own = [x for x in names if _OWN_PARTS.issuperset(x.lower().split(".")[:-1])]
    ids = [x for x in paths if times.words_of(x)[-1] in _IDS]
    words = [x for x in paths if x not in ids and not is_amount(values[x][0])]
    words = [x for x in words if 2 * counts[x] > len(sample)]
    # The name of an order's customer is not that of the order, which goes by its id.
    leading = [x for x in paths[:1] if x in ids or (x in words and "." not in x)]
    # A game goes by a team sooner than by its league, and nobody by a title such as Ms.
    most = max(map(counts.__getitem__, names), default=0)
    telling = [x for x in names if 2 * counts[x] > most and not x.endswith(".title")]
    return [*own, *leading, *telling, *words, *paths][:1]


def with_data(record: Record, value: Mapping[str, Any], options: FileOptions) -> Record:
    """For a line that `generate` wrote: the series and lists of the data beside its triples."""
    if isinstance(rows := value.get(ROWS), list):
        items = [item_of(row, options) for row in rows if isinstance(row, dict)]
        contents = Contents(rows)
        contents.lists[ROWS] = contents.add_summary(Schema([items]), items, ROWS)
    else:
        contents = Contents.of(value["data"], options)
    stated = {fact.predicate for fact in record.facts}
    series = tuple(x for x in contents.series if not stated.isdisjoint(x.summary))
    return dataclasses.replace(record, series=series, lists=contents.lists, data=contents.data)
