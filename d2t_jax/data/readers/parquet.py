"""The table in a Parquet file or a folder of parts, read a batch at a time. pyarrow is optional."""

import contextlib
import dataclasses
import functools
import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from d2t_jax.data.readers.arrow import is_bare, is_nested, values
from d2t_jax.data.readers.json_text import to_json
from d2t_jax.data.readers.reading import (
    STANDARD_INPUT,
    FileOptions,
    Malformed,
    describe,
    open_bytes,
)
from d2t_jax.data.readers.table import Columnar, Row, Table
from d2t_jax.errors import UserError, require

_logger = logging.getLogger(__name__)

_BATCH_ROWS = 4096
_BUFFER_BYTES = 1 << 20
_ROW_NUMBERS = re.compile(r"__index_level_\d+__")  # What pandas calls an index without a name.


def require_pyarrow() -> None:
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError:
        raise UserError("Parquet needs pyarrow. Run: pip install 'd2t_jax[parquet]'") from None


def parts(folder: Path) -> list[Path]:
    """The files that Spark, Ray or Dask has written for one table, with part-2 before part-10."""

    def is_hidden(path: Path) -> bool:
        return any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)

    def order(path: Path) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))

    found = [*folder.glob("*.parquet"), *folder.glob("*=*/**/*.parquet")]
    return sorted((path for path in found if path.is_file() and not is_hidden(path)), key=order)


def read_table(path: Path, options: FileOptions) -> Table:
    options.refuse(describe(path), "header_row")
    require_pyarrow()
    require(
        not (path / "_delta_log").is_dir(),
        f"{path} is a Delta table, whose parts include deleted rows. Export it as plain Parquet.",
    )
    files = parts(path) if path.is_dir() else [path]
    content = None
    if path == STANDARD_INPUT or not (path.is_file() or path.is_dir()):
        with open_bytes(path) as pipe:  # A pipe cannot seek to the schema at its end.
            content = pipe.read()
    schema, count = _layout(path, files, content)

    def batches() -> Iterator[Any]:
        for part in files:
            with _opened(part, content) as file:
                for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                    yield _widened(batch, schema, _partition(path, part))

    places = column_order(schema)
    if not places:
        raise UserError(f"{describe(path)} has no columns. Give a table with at least one.")
    nested = tuple(n for n, place in enumerate(places) if is_nested(schema.field(place)))
    header = Row(0, [schema.names[place] for place in places])
    columnar = Columnar(schema, count, batches, places, nested)
    table = Table(path, [], header, (), columnar=columnar)
    return dataclasses.replace(table, rows=_rows(table, columnar))


def _layout(path: Path, files: list[Path], content: bytes | None) -> tuple[Any, int]:
    """Returns a schema with the columns of all the files, and the number of their rows."""
    import pyarrow

    schemas, count = [], 0
    for part in files:
        with _opened(part, content) as file:
            schemas.append(file.schema_arrow)
            count += file.metadata.num_rows
    if files == [path]:
        return schemas[0], count
    try:
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
    except pyarrow.ArrowException as error:
        raise UserError(f"The parts of {path} are not one table ({error}). Name one.") from error
    for name in dict.fromkeys(name for part in files for name in _partition(path, part)):
        if name not in schema.names:
            schema = schema.append(pyarrow.field(name, pyarrow.string()))
    return schema, count


def _partition(folder: Path, part: Path) -> dict[str, str | None]:
    """The cells that a part's place gives all its rows, as in colour=red/part-0.parquet."""
    steps = (step.partition("=") for step in part.relative_to(folder).parts[:-1])
    return {
        unquote(name): None if cell == "__HIVE_DEFAULT_PARTITION__" else unquote(cell)
        for name, sign, cell in steps
        if sign
    }


def _widened(batch: Any, schema: Any, partition: Mapping[str, str | None]) -> Any:
    """A batch of one part, with the columns and types of the whole table."""
    import pyarrow

    if batch.schema == schema:
        return batch
    columns = [
        batch[name] if name in batch.schema.names else [partition.get(name)] * len(batch)
        for name in schema.names
    ]
    return pyarrow.record_batch(columns, schema=schema)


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


def numeric_places(table: Table) -> set[int]:
    """Those of the columns that hold numbers or truth values, if the table has types."""
    if not (columnar := table.columnar):
        return set()
    return {n for n, place in enumerate(columnar.places) if is_bare(columnar.schema.field(place))}


def _rows(table: Table, columnar: Columnar) -> Iterator[Row]:
    line = 0
    warn_once = functools.cache(lambda said: _logger.warning("%s: %s", describe(table.path), said))
    for batch in columnar.batches():
        columns = []
        for number, place in enumerate(columnar.places):
            try:
                cells = values(batch.column(place), columnar.schema, place, warn_once)
            except Malformed as problem:
                raise table.error(line + 1, f"from here, {problem}") from problem
            if number in columnar.nested:
                cells = [to_json(x) if x else "" for x in cells]
            columns.append(cells)
        for row in zip(*columns, strict=True):
            yield Row(line := line + 1, list(row))
