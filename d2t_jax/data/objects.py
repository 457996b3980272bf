"""Records from a program's own values: dicts, records, batches of columns, or a DataFrame."""

import contextlib
import functools
import logging
import numbers
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from d2t_jax.data.readers import arrow, envelopes, parquet
from d2t_jax.data.readers.cells import cell_text
from d2t_jax.data.readers.columns import SAMPLE, Columns
from d2t_jax.data.readers.json_records import Objects, Parsed, flat_record, grouped
from d2t_jax.data.readers.json_text import Token, as_token
from d2t_jax.data.readers.reading import DEEPEST, TOO_DEEP, FileOptions, Malformed, within_limits
from d2t_jax.data.readers.table import Row, Table
from d2t_jax.data.readers.table_records import has_row_records, table_entries
from d2t_jax.data.records import Entry, Fact, Record
from d2t_jax.errors import UserError

_logger = logging.getLogger(__name__)
_LISTS_OF_FACTS = ("triples", "tripleset", "input", "in")


def as_records(data: Any, options: FileOptions) -> Iterator[Record]:
    """One for each item or row, but for a long table, which has one for each id."""
    options.refuse("data that is no file", "header_row")
    return map(options.labelled, _records(data, options))


def _records(data: Any, options: FileOptions) -> Iterator[Record]:
    if hasattr(data, "itertuples"):
        yield from _of_frame(data, options)
        return
    if isinstance(data, Mapping):
        with _blaming("The data"):
            page = envelopes.page({str(key): each for key, each in data.items()}, options)
        data = data if page is None else page
    if hasattr(data, "schema") and hasattr(data, "column"):  # A table or a batch of Arrow.
        data = _rows_of(_arrow_columns(data))
    elif isinstance(data, Mapping) and _is_batch(data):
        data = _rows_of(data)
    items = [data] if isinstance(data, Mapping | Record) else list(data)
    yield from _of_items(items, options, "The data", "Item {} of the data")


def _of_items(items: list[Any], options: FileOptions, source: str, place: str) -> Iterator[Record]:
    def parsed(item: Any) -> Any:
        try:
            return _as_parsed(item)
        except Malformed as problem:
            return problem

    if options.group_by and not any(isinstance(item, Record) for item in items):
        rows = (Parsed(f"row {index}", parsed(item)) for index, item in enumerate(items))
        yield from _valid(grouped(source, rows, options))
        return
    objects = Objects(source, options, (parsed(x) for x in items if isinstance(x, Mapping)))
    for index, item in enumerate(items):
        with _blaming(place.format(index)):
            yield _checked(item) if isinstance(item, Record) else objects.record(parsed(item))


def _valid(entries: Iterable[Entry]) -> Iterator[Record]:
    for entry in entries:
        if isinstance(entry, UserError):
            raise entry
        yield entry


def _arrow_columns(table: Any) -> dict[str, list[Any]]:
    schema, warn = table.schema, functools.partial(_logger.warning, "The data: %s")
    with _blaming("The data"):
        return {
            schema.names[place]: arrow.values(table.column(place), schema, place, warn)
            for place in parquet.column_order(schema)
        }


def _is_batch(data: Mapping[str, Any]) -> bool:
    """Whether it has a list for each column, as Ray Data and Hugging Face's datasets give it.

    One record never has several subjects, so only a list of facts could be taken for a column.
    """
    columns = list(data.values())
    if not (columns and all(map(_is_list, columns)) and len(set(map(len, columns))) == 1):
        return False
    for name, column in data.items():
        if str(name).strip().lower() in _LISTS_OF_FACTS and len(column):
            return not _may_be_fact(column[0])
    return True


def _may_be_fact(first: Any) -> bool:
    if _is_list(first):
        return len(first) == 3 and not all(map(_may_be_fact, first))
    return isinstance(first, Mapping) or (isinstance(first, str) and first.count("|") >= 2)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _rows_of(batch: Mapping[str, Any]) -> list[dict[str, Any]]:
    names = list(batch)
    rows = zip(*(batch[name] for name in names), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _of_frame(frame: Any, options: FileOptions) -> Iterator[Record]:
    if any(frame.index.names) and set(frame.index.names).isdisjoint(frame.columns):
        frame = frame.reset_index()
    kept = [place for place, name in enumerate(frame.columns) if name != "Unnamed: 0"]
    names = [str(frame.columns[place]) for place in kept]
    # Column by column, each value keeps its own type: a float32 0.1 stays 0.1.
    rows = zip(*(frame.iloc[:, place].array for place in kept), strict=True)
    first = (cell for place in kept for cell in frame.iloc[:SAMPLE, place].array)
    if options.group_by or any(map(_is_nested, first)):
        items = [dict(zip(names, row, strict=True)) for row in rows]
        yield from _of_items(items, options, "The DataFrame", "Row {} of the DataFrame")
        return
    if not has_row_records(names, options):
        texts = (Row(n, [str(_as_parsed(x)) for x in row]) for n, row in enumerate(rows, 1))
        table = Table(Path("The DataFrame"), [], Row(0, names), texts)
        yield from _valid(table_entries(table, options))
        return
    sample = {name: _sample(frame.iloc[:SAMPLE, x]) for name, x in zip(names, kept, strict=True)}
    with _blaming("The DataFrame"):
        columns = Columns(names, options, sample=sample)
    columns.warn_of_flags("The DataFrame")
    for index, row in enumerate(rows):
        with _blaming(f"Row {index} of the DataFrame"):
            yield flat_record(
                {x: _as_parsed(y) for x, y in zip(names, row, strict=True) if columns.reads(x)},
                columns,
            )


def _is_nested(cell: Any) -> bool:
    if _is_list(cell):
        return any(isinstance(each, Mapping) or _is_list(each) for each in cell)
    return isinstance(cell, Mapping)


def _sample(column: Any) -> list[str]:
    return [
        "" if is_gap else str(x).strip() for x, is_gap in zip(column, column.isna(), strict=True)
    ]


@contextlib.contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except Malformed as problem:
        raise UserError(f"{place}: {problem}") from None


def _checked(record: Record) -> Record:
    if not (record.facts or record.source):
        raise Malformed("the record has no facts.")
    if not all(isinstance(x, Fact) and all(type(part) is str for part in x) for x in record.facts):
        raise Malformed("a record's facts must be Facts of three strings. A dict takes any type.")
    return within_limits(record)


def _as_parsed(value: Any, depth: int = 0) -> Any:
    """As the JSON reader would give it: dicts, lists and strings."""
    if depth > DEEPEST:
        raise Malformed(TOO_DEEP)
    if type(value) is str:
        return value
    if isinstance(value, Mapping):
        return {str(name): _as_parsed(each, depth + 1) for name, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_parsed(each, depth + 1) for each in value]
    if isinstance(value, np.floating):
        value = float(str(value))
    elif isinstance(value, np.bool_):
        value = bool(value)
    elif isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    is_gap = type(value).__name__ in ("NAType", "NaTType")
    text = "" if is_gap else value if isinstance(value, Token) else cell_text(value)
    return (as_token(text) or "") if isinstance(value, numbers.Number) else text
