"""The table in a Parquet file, read a batch at a time. pyarrow is an optional extra."""

import contextlib
import dataclasses
import json
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from d2t_jax.data.readers.cells import cell_text
from d2t_jax.data.readers.reading import STANDARD_INPUT, FileOptions, describe, open_bytes
from d2t_jax.data.readers.table import Columnar, Row, Table
from d2t_jax.errors import UserError

_logger = logging.getLogger(__name__)

_BATCH_ROWS = 4096
_BUFFER_BYTES = 1 << 20
_ROW_NUMBERS = re.compile(r"__index_level_\d+__")  # What pandas calls an index without a name.


def require_pyarrow() -> None:
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError:
        raise UserError("Parquet needs pyarrow. Run: pip install 'd2t_jax[parquet]'") from None


def read_table(path: Path, options: FileOptions) -> Table:
    options.refuse(describe(path), "header_row")
    require_pyarrow()
    content = None
    if path == STANDARD_INPUT or not path.is_file():  # A pipe cannot seek to the schema at its end.
        with open_bytes(path) as pipe:
            content = pipe.read()

    def batches() -> Iterator[Any]:
        with _opened(path, content) as file:
            yield from file.iter_batches(_BATCH_ROWS, use_threads=False)

    with _opened(path, content) as file:
        schema, count = file.schema_arrow, file.metadata.num_rows
    places = column_order(schema)
    if not places:
        raise UserError(f"{describe(path)} has no columns. Give a table with at least one.")
    nested = tuple(n for n, place in enumerate(places) if _is_nested(schema.types[place]))
    header = Row(0, [schema.names[place] for place in places])
    columnar = Columnar(schema, count, batches, places, nested)
    table = Table(path, [], header, (), columnar=columnar)
    return dataclasses.replace(table, rows=_rows(table, columnar))


@contextlib.contextmanager
def _opened(path: Path, content: bytes | None) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    source = path if content is None else pyarrow.BufferReader(content)
    try:
        # By default, pyarrow reads whole row groups, and one of them may be the whole file.
        with pyarrow.parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False) as x:
            yield x
    except (pyarrow.ArrowException, OSError) as error:
        said = " ".join(str(error).split())
        raise UserError(
            f"{describe(path)} cannot be read as Parquet ({said}). Export it again."
        ) from error


def column_order(schema: Any) -> list[int]:
    """The places of the columns to read. pandas stores its index last, and it counts as first."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    places = [x for x, name in enumerate(schema.names) if not _ROW_NUMBERS.fullmatch(name)]
    return sorted(places, key=lambda place: schema.names[place] not in index)


def _rows(table: Table, columnar: Columnar) -> Iterator[Row]:
    line, told = 0, set()
    for batch in columnar.batches():
        columns = []
        for number, place in enumerate(columnar.places):
            try:
                cells = values(batch.column(place))
            except UnicodeDecodeError:
                cells = [""] * len(batch)
                if place not in told:
                    told.add(place)
                    remark = "%s: the column %r holds bytes that are no text, and states nothing."
                    _logger.warning(remark, describe(table.path), table.names[number])
            except (ValueError, OverflowError) as error:  # Such as a date after the year 9999.
                problem = f"from here, {table.names[number]!r} cannot be read ({error})."
                raise table.error(line + 1, f"{problem} Store it as strings.") from error
            if number in columnar.nested:
                cells = [json.dumps(x, ensure_ascii=False) if x else "" for x in cells]
            columns.append(cells)
        for row in zip(*columns, strict=True):
            yield Row(line := line + 1, list(row))


def values(array: Any) -> list[Any]:
    """An Arrow array's values as the JSON reader would give them: strings, lists and dicts."""
    show = _shower(array.type)
    return [show(value) for value in array.to_pylist()]


def _is_nested(kind: Any) -> bool:
    return bool(getattr(kind, "storage_type", kind).num_fields)


def _shower(kind: Any) -> Callable[[Any], Any]:
    import numpy as np
    from pyarrow import types

    if types.is_dictionary(kind):
        return _shower(kind.value_type)
    if types.is_float32(kind) or types.is_float16(kind):
        # Widened to 64 bits, 0.1 would be 0.100000001490116.
        narrow = np.dtype(f"f{kind.bit_width // 8}").type
        return lambda value: "" if value is None else cell_text(float(str(narrow(value))))
    if not _is_nested(kind):
        return lambda value: value.decode() if isinstance(value, bytes) else cell_text(value)
    kind = getattr(kind, "storage_type", kind)
    if types.is_struct(kind):
        shows = {field.name: _shower(field.type) for field in kind}
        return lambda value: {name: shows[name](x) for name, x in (value or {}).items()}
    if types.is_map(kind):
        show_item = _shower(kind.item_type)
        return lambda value: {cell_text(key): show_item(x) for key, x in value or ()}
    show = _shower(kind.value_type)
    return lambda value: [show(each) for each in value or ()]
