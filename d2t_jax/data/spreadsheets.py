"""Writes CSV in which users' text stays text: a spreadsheet runs none of it as a formula."""

import csv
import io
from collections.abc import Iterable

from d2t_jax.data.readers.delimited import FORMULA

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
"""The tables that a command can write."""


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    file = io.StringIO()
    csv.writer(file).writerows(map(as_cell, row) for row in rows)
    return file.getvalue()


def as_cell(value: object) -> object:
    if isinstance(value, str):
        return value if value[:1].isalnum() or not FORMULA.match(value) else f"'{value}"
    return f"{value:.8g}" if isinstance(value, float) else value
