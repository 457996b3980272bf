"""Manual rating: a blind sheet of several runs' texts, and the tally of a filled sheet.

Neither the order nor the form of a sheet shows which run wrote a text. A key file records that.
"""

import collections
import json
import random
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from d2t_jax.data.readers import FileOptions, InputFile
from d2t_jax.data.records import Record
from d2t_jax.data.spreadsheets import as_csv
from d2t_jax.errors import UserError, require

QUESTIONS = ("disfluent", "hallucinated")

_COLUMNS = ("item", "text", *QUESTIONS)
_NO_HEADER = f"no header has the columns {', '.join(_COLUMNS)}. Keep the sheet's first row."
_ANSWERS = dict.fromkeys(("yes", "y", "1", "1.0", "true", "x"), True)
_ANSWERS |= dict.fromkeys(("no", "n", "0", "0.0", "false"), False)


def key_file(sheet: Path) -> Path:
    return sheet.with_suffix(".key.json")


def check_free(sheet: Path) -> None:
    require(sheet.suffix.lower() == ".csv", "A sheet is CSV. Give an --output that ends in .csv.")
    for path in (sheet, key_file(sheet)):
        require(not path.exists(), f"{path} exists, and may hold ratings. Choose another --output.")


def write_sheet(
    sheet: Path, records: Sequence[Record], texts: Mapping[str, Sequence[str]], size: int, seed: int
) -> int:
    """All systems get the same inputs, and equal texts share a row. Returns the number of rows."""
    draw = random.Random(seed)
    authors: dict[tuple[int, str], list[str]] = {}
    for place in draw.sample(range(len(records)), min(size, len(records))):
        for system, its in texts.items():
            authors.setdefault((place, its[place]), []).append(system)
    items = list(enumerate(draw.sample(list(authors), len(authors)), 1))
    key = {
        "systems": list(texts),
        "items": {
            number: {"input": place + 1, "text": text, "systems": authors[place, text]}
            for number, (place, text) in items
        },
    }
    rows = [[number, _shown(records[at]), text, "", "", ""] for number, (at, text) in items]
    sheet.parent.mkdir(parents=True, exist_ok=True)
    key_file(sheet).write_text(json.dumps(key, indent=1, ensure_ascii=False), encoding="utf-8")
    # Without a byte-order mark, Excel reads UTF-8 as another encoding.
    sheet.write_bytes(
        as_csv([["item", "input", "text", *QUESTIONS, "notes"], *rows]).encode("utf-8-sig")
    )
    return len(rows)


def _shown(record: Record) -> str:
    return record.source or "\n".join(" | ".join(fact) for fact in record.facts)


class Count(NamedTuple):
    faulty: int
    rated: int


def tally(sheet: Path, key_path: Path, encoding: str | None = None) -> dict[str, dict[str, Count]]:
    """Counts the faults by system, and then by question. An empty cell is not rated."""
    systems, items = _read_key(key_path)
    answers = _read_answers(sheet, items, encoding)
    tallies: dict[str, dict[str, Count]] = {system: {} for system in systems}
    for question in QUESTIONS:
        given = {item: each[question] for item, each in answers.items() if question in each}
        require(
            len(given) == len(items) or not all(given.values()) or not given,
            f"In {sheet}, the column {question} has only yes and empty cells. An empty cell counts "
            "as not rated, so write no where a text has no such fault.",
        )
        counts = collections.Counter(
            (system, answer) for item, answer in given.items() for system in items[item]["systems"]
        )
        for system, its in tallies.items():
            its[question] = Count(
                counts[system, True], counts[system, True] + counts[system, False]
            )
    require(any(answers.values()), f"{sheet} has no ratings. Fill in yes or no for each text.")
    return tallies


def _read_key(path: Path) -> tuple[list[str], dict[str, Any]]:
    require(path.is_file(), f"The sheet's key, {path}, is not there. Name it with --key.")
    try:
        key = json.loads(path.read_bytes())
        items = {x: {k: item[k] for k in ("text", "systems")} for x, item in key["items"].items()}
        return key["systems"], items
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is not the key of a sheet. Name that with --key.") from error


def _read_answers(
    sheet: Path, items: dict[str, Any], encoding: str | None
) -> dict[str, dict[str, bool]]:
    table = InputFile(sheet, FileOptions(columns=_COLUMNS, encoding=encoding)).table
    if table is None:
        raise UserError(f"{sheet} is no table. Save the sheet as CSV or XLSX.")
    header = [name.lower() for name in table.names]
    for name in _COLUMNS:
        if (count := header.count(name)) != 1:
            problem = f"two columns are named {name}. Keep one." if count else _NO_HEADER
            raise table.error(table.header.line, problem)
    answers: dict[str, dict[str, bool]] = {}
    for line, cells, fault in table.rows:
        if fault:
            raise table.error(line, fault)
        row = dict.fromkeys(header, "") | dict(zip(header, map(str.strip, cells), strict=False))
        if not row["text"] and row["item"] not in items:  # An empty row, or one of totals.
            continue
        item = row["item"].removesuffix(".0")
        if item in answers:
            raise table.error(line, f"item {item} is there twice. Keep one row for it.")
        if item not in items or _words(row["text"]) != _words(items[item]["text"]):
            problem = f"the key has no item {item!r} with this text."
            raise table.error(line, f"{problem} Check --key, and sort only whole rows.")
        for question in QUESTIONS:
            if row[question] and row[question].lower() not in _ANSWERS:
                problem = f"{row[question]!r} under {question} is no answer. Write yes or no."
                raise table.error(line, problem)
        answers[item] = {x: _ANSWERS[row[x].lower()] for x in QUESTIONS if row[x]}
    return answers


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFC", text))
