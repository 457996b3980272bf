"""What the Python interface takes: data in its many forms, texts, and keywords for reading."""

import os
import pathlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from d2t_jax.config import Config
from d2t_jax.data.objects import as_records
from d2t_jax.data.readers import FileOptions, InputFile
from d2t_jax.data.records import BareRow, Record
from d2t_jax.errors import require


class DataFrame(Protocol):
    def itertuples(self) -> Iterable[Any]: ...


Path = str | os.PathLike[str]
Item = Record | Mapping[str, Any]
Data = os.PathLike[str] | DataFrame | Item | Iterable[Item]
"""A file's Path, a DataFrame, an Arrow table, or dicts and records. A dict is a row, a record as in
JSON, or a batch with a list or an array for each column."""


def read(data: Data | str, **reading: Any) -> list[Record]:
    """The records of `data`.

    `reading` takes subject_column, text_column, columns, missing, group_by, records and verbatim,
    and for a file also header_row, sheet, encoding, language and skip_invalid.
    """
    data = pathlib.Path(data) if isinstance(data, str) else data
    return records_of(data, Config().override(data_keys(reading)).data.file_options)


def data_keys(reading: Mapping[str, object]) -> dict[str, object]:
    if strangers := reading.keys() - set(FileOptions.names()):
        raise TypeError(f"Unknown keyword {min(strangers)!r}. Choose from {FileOptions.names()}.")
    return {f"data.{name}": value for name, value in reading.items()}


def records_of(data: Data, options: FileOptions) -> list[Record]:
    return [row for row in rows_of(data, options) if isinstance(row, Record)]


def rows_of(data: Data, options: FileOptions) -> list[Record | BareRow]:
    # A service that passes on what a request holds must not hand out the files of its machine.
    require(
        not isinstance(data, str),
        "A string is no data. Give rows or records, or give a file as a pathlib.Path.",
    )
    if not isinstance(data, os.PathLike):
        return list(as_records(data, options))
    entries = InputFile(os.fspath(data), options).entries()
    return [entry for entry in entries if isinstance(entry, Record | BareRow)]


def strings(texts: Iterable[str]) -> list[str]:
    given = [texts] if isinstance(texts, str) else list(texts)
    require(all(isinstance(text, str) for text in given), "Each text must be a string.")
    return given


def one_for_each(texts: Iterable[str], records: Sequence[Record]) -> list[str]:
    given = strings(texts)
    require(
        len(given) == len(records),
        f"There are {len(given):,} texts for {len(records):,} records. Give one text for each.",
    )
    return given
