"""Writes a table with added columns as Parquet, a row group at a time."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from d2t_jax.data.readers.columns import with_unit
from d2t_jax.data.readers.delimited import from_cell
from d2t_jax.data.readers.table import Row, Table

if TYPE_CHECKING:
    from d2t_jax.outputs.tables import Added, NewColumns

_GROUP_ROWS = 16_384


def write(path: Path, table: Table, rows: Iterator[tuple[Row, Added]], new: NewColumns) -> None:
    """A Parquet input keeps its columns and types. The cells of any other table are strings."""
    import pyarrow
    import pyarrow.parquet

    batches = _own_batches(table, rows) if table.columnar else _string_batches(table, rows)
    groups = (_extended(batch, added, table, new) for batch, added in batches)
    first = next(groups)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for group in itertools.chain([first], groups):
            writer.write_table(group.cast(first.schema))
    # The batches take no row beyond their last, but a system reports and tidies up at its end.
    next(rows, None)


def _own_batches(
    table: Table, rows: Iterator[tuple[Row, Added]]
) -> Iterator[tuple[Any, list[Added]]]:
    import pyarrow

    assert table.columnar
    unread, has_rows = table.columnar.batches(), False
    while batches := list(itertools.islice(unread, 4)):
        group, has_rows = pyarrow.Table.from_batches(batches), True
        added = [cells for _, cells in itertools.islice(rows, len(group))]
        yield group.slice(0, len(added)).replace_schema_metadata(group.schema.metadata), added
        if len(added) < len(group):
            return
    if not has_rows:
        yield table.columnar.schema.empty_table(), []


def _string_batches(
    table: Table, rows: Iterator[tuple[Row, Added]]
) -> Iterator[tuple[Any, list[Added]]]:
    """Parquet has no place for a title, an empty row or a row of units."""
    import pyarrow

    names = [name or f"Unnamed: {place}" for place, name in enumerate(table.names)]
    units = [table.units.get(name) for name in names]
    filled = (each for each in rows if each[0].filled)

    def cell(row: Row, place: int) -> str | None:
        text = row.cells[place] if place < len(row.cells) else ""
        return with_unit(from_cell(text) if table.is_delimited else text, units[place]) or None

    for count in itertools.count():
        group = list(itertools.islice(filled, _GROUP_ROWS))
        if count and not group:
            return
        columns = [[cell(row, place) for row, _ in group] for place in range(len(names))]
        arrays = [pyarrow.array(column, pyarrow.string()) for column in columns]
        yield pyarrow.table(arrays, names), [added for _, added in group]


def _extended(group: Any, added: Sequence[Added], table: Table, new: NewColumns) -> Any:
    import pyarrow

    for number, (name, place) in enumerate(zip(new.names, new.places(table), strict=True)):
        cells = [each[number] if each else None for each in added]
        are_numbers = any(isinstance(cell, float) for cell in cells)
        kind = new.types.get(name, pyarrow.float64() if are_numbers else pyarrow.string())
        if place is None:
            group = group.append_column(name, pyarrow.array(map(_or_null, cells), kind))
            continue
        place = table.columnar.places[place] if table.columnar else place
        if new.updates:
            old = group.column(place).to_pylist()
            cells = [kept if x is None else x for x, kept in zip(cells, old, strict=True)]
        column = pyarrow.array(map(_or_null, cells), kind)
        group = group.set_column(place, group.schema.names[place], column)
    return group


def _or_null(cell: Any) -> Any:
    """An empty cell, and the NaN of a column that pandas has found empty, are null."""
    return None if cell == "" or cell != cell else cell
