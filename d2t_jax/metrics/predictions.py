"""Reads references and a system's outputs, and lines the outputs up with the references."""

import collections
import csv
import dataclasses
import itertools
import json
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from d2t_jax.data import spreadsheets
from d2t_jax.data.readers import FileOptions, InputFile, is_record_file, json_text
from d2t_jax.data.readers.columns import is_generated
from d2t_jax.data.readers.delimited import from_cell
from d2t_jax.data.readers.json_facts import fact_from_json
from d2t_jax.data.readers.reading import STANDARD_INPUT, Malformed, describe, error_at, read_lines
from d2t_jax.data.readers.slots import parse_mr, without_placeholders
from d2t_jax.data.readers.table import plain
from d2t_jax.data.records import Entry, Fact, Record
from d2t_jax.errors import UserError, require
from d2t_jax.metrics.scoring import DEFAULT_PROTOCOL


class References(NamedTuple):
    records: list[Record]
    protocol: str = DEFAULT_PROTOCOL
    """The one that their format suggests."""
    skipped: frozenset[int] = frozenset()
    """The places of invalid records, for which `generate` has left a line empty."""


def read_references(paths: Sequence[Path], options: FileOptions | None = None) -> References:
    """Reads files of records one after another, or parallel text files, which give no facts."""
    of_records = [path for path in paths if is_record_file(path)]
    of_text = [path for path in paths if not is_record_file(path)]
    if of_records and of_text:
        raise UserError(
            f"{of_records[0]} holds records and {of_text[0]} holds lines of text. "
            "Give references of one kind."
        )
    options = options or FileOptions()
    if of_text:
        return References(_parallel(of_text, options.encoding))
    files = [InputFile(path, options.for_scoring()) for path in of_records]
    entries: list[Entry] = [entry for file in files for entry in file.entries()]
    is_e2e = all(file.table and "mr" in map(plain, file.table.names) for file in files)
    return References(
        [entry for entry in entries if isinstance(entry, Record)],
        "e2e" if is_e2e else DEFAULT_PROTOCOL,
        frozenset(place for place, entry in enumerate(entries) if isinstance(entry, UserError)),
    )


def _parallel(paths: Sequence[Path], encoding: str | None) -> list[Record]:
    columns = [read_texts(path, encoding) for path in paths]
    for path, column in zip(paths, columns, strict=True):
        if len(column) != len(columns[0]):
            raise UserError(
                f"The line counts differ: {len(columns[0]):,} in {paths[0]}, {len(column):,} in "
                f"{path}. Give each file one line for each input, blank where it has no reference."
            )
    return [Record((), tuple(filter(None, texts))) for texts in zip(*columns, strict=True)]


class _Output(NamedTuple):
    line: int
    text: str
    facts: tuple[Fact, ...] = ()
    """The input that the text was written for, if the file says."""


def read_predictions(
    path: Path,
    records: Sequence[Record],
    options: FileOptions | None = None,
    skipped: Collection[int] = (),
) -> list[str]:
    """One text for each record: matched by facts where both sides have them, else in order.

    The file may have a line in the place of each record that was `skipped`.
    """
    is_table = path.suffix.lower() in spreadsheets.SUFFIXES
    if is_table and (texts := texts_in_table(path, records, options or FileOptions())):
        return texts
    outputs = list(_outputs(path))
    if len(outputs) == len(records) + len(skipped):
        outputs = [output for place, output in enumerate(outputs) if place not in skipped]
    # `generate` gives each row a text, also where several rows are the references of one input.
    rows = sorted({row for record in records for row in record.rows})
    written = [output for output in outputs if output.text or not skipped]
    if len(outputs) != len(records) and len(written) == len(rows) > len(records):
        by_row = dict(zip(rows, written, strict=True))
        outputs = [by_row[record.rows[0]] for record in records]
    if len(outputs) != len(records):
        raise UserError(
            f"The counts differ: {len(outputs):,} predictions in {describe(path)}, "
            f"{len(records):,} inputs in the references. Give one prediction for each input. "
            "In a text file, a blank line counts as an empty prediction."
        )
    if all(output.facts for output in outputs) and all(record.facts for record in records):
        return _matched(path, outputs, records)
    return [output.text for output in outputs]


def _matched(path: Path, outputs: Sequence[_Output], records: Sequence[Record]) -> list[str]:
    # Corpora repeat some inputs. Their outputs are taken in order.
    waiting: dict[frozenset[Fact], collections.deque[int]] = {}
    for position, record in enumerate(records):
        waiting.setdefault(frozenset(record.facts), collections.deque()).append(position)
    texts = [""] * len(records)
    for line, text, facts in outputs:
        positions = waiting.get(frozenset(facts))
        if positions is None:
            problem = "no input in the references has these facts. Check that both are one split."
            raise error_at(path, line, problem)
        if not positions:
            raise error_at(path, line, "this input already has a prediction. Give one for each.")
        texts[positions.popleft()] = text
    return texts


def _outputs(path: Path) -> Iterator[_Output]:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return _json_lines(path)
        case ".tsv":
            return _table(path, "\t")
        case ".csv":
            return _table(path, ",")
        case ".json" | ".xml":
            raise UserError(
                f"Predictions cannot be read from {path}. Give lines of text, a .tsv of MR and "
                'output, or a .jsonl with a "text" on each line.'
            )
    return (_Output(line, text) for line, text in enumerate(read_texts(path), 1))


def _json_lines(path: Path) -> Iterator[_Output]:
    """Reads the JSON Lines that `generate` writes."""
    example = 'Write one object on each line, as in {"text": "Ada was born in London."}.'
    for line, source in enumerate(read_lines(path), 1):
        if not source.strip():
            continue
        try:
            row = json_text.parse(source)
            if not isinstance(row, dict) or not isinstance(row.get("text"), str):
                raise Malformed(f'the line has no string named "text". {example}')
            facts = tuple(map(fact_from_json, json_text.as_list(row.get("triples"))))
        except json.JSONDecodeError as error:
            raise error_at(path, line, f"this is not valid JSON ({error.msg}). {example}") from None
        except Malformed as problem:
            raise error_at(path, line, problem) from None
        yield _Output(line, row["text"].strip(), without_placeholders(Record(facts)).facts)


def _table(path: Path, delimiter: str) -> Iterator[_Output]:
    """The E2E challenge's submission format. Its header is optional."""
    cure = (
        f"Write the MR, {'a tab' if delimiter.isspace() else 'a comma'} and the output. "
        "Put a cell that holds a separator or a quote in double quotes, and double its own quotes."
    )
    rows = csv.reader(read_lines(path), delimiter=delimiter, skipinitialspace=True, strict=True)
    columns = ["mr", "output"]
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if "mr" in map(str.lower, cells):
                columns = [cell.lower() for cell in cells]
                if columns.count("output") != 1:
                    raise Malformed("the header needs one column named output. Rename that column.")
            elif any(cells[len(columns) :]):
                raise Malformed(f"the row has more than {len(columns)} cells. {cure}")
            elif any(cells):
                # An editor may have trimmed the separator ahead of an empty output.
                named = dict(itertools.zip_longest(columns, cells, fillvalue=""))
                yield _Output(rows.line_num, named["output"], parse_mr(named["mr"]))
    except csv.Error as error:
        fault = f"the row cannot be split into cells ({error}). {cure}"
        raise error_at(path, rows.line_num, fault) from None
    except Malformed as problem:
        raise error_at(path, rows.line_num, problem) from None


def texts_in_table(path: Path, records: Sequence[Record], options: FileOptions) -> list[str] | None:
    """Each record's text in a table that `generate` wrote, or None for any other file."""
    # Whatever the input was, an output is UTF-8. It may have no column of references.
    options = dataclasses.replace(options, encoding=None).inheriting("text_column")
    try:
        file = InputFile(path, options)
    except UserError:
        if path.suffix.lower() in (".xlsx", ".parquet"):
            raise
        return None
    assert file.table
    names = file.table.names
    places = [place for place, name in enumerate(names) if is_generated(name)]
    places = places or [place for place, name in enumerate(names) if plain(name) == "text"]
    if not places:
        require(file.table.is_delimited, f"{path} has no column of generated texts. Name it text.")
        return None
    file.hold_rows()
    cells = {row.line: "".join(row.cells[places[-1] :][:1]) for row in file.table.rows}
    # Facts about several subjects, and formulas that lost their results, do not read back.
    rows = [row for row in file.table.rows if row.filled]
    if ("facts" in names or any(row.fault for row in rows)) and len(rows) == len(records):
        return [from_cell(cells[row.line]).strip() for row in rows]
    texts = {
        entry.source or frozenset(entry.facts): from_cell(cells[entry.rows[0]]).strip()
        for entry in file.entries()
        if isinstance(entry, Record)
    }
    keys = [record.source or frozenset(record.facts) for record in records]
    for number, key in enumerate(keys, 1):
        require(
            key in texts,
            f"{path} has no row with the facts of input {number:,}. Give the table that the texts "
            "were generated for as --references.",
        )
    return [texts[key] for key in keys]


# What bytes that are not UTF-8 decode to, and the NUL that UTF-16 puts beside each letter.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def read_texts(path: Path, encoding: str | None = None) -> list[str]:
    r"""Every line, blank ones too. Only \n and \r\n end one: a model may write any other break."""
    try:
        text = _bytes(path).decode(encoding or "utf-8", "surrogateescape").removeprefix("\ufeff")
    except UnicodeError:
        raise error_at(path, 1, f"this is not {encoding} text. Check --encoding.") from None
    if fault := _NOT_TEXT.search(text):
        line = text.count("\n", 0, fault.start()) + 1
        raise error_at(path, line, "this is not UTF-8 text, or holds a NUL. Save it as UTF-8.")
    if "\r" in text and "\n" not in text:
        raise error_at(path, 1, r"lines end in a bare \r. Save the file with \n or \r\n.")
    lines = text.removesuffix("\n").split("\n") if text else []
    return [line.strip() for line in lines]


def _bytes(path: Path) -> bytes:
    if path == STANDARD_INPUT:
        return sys.stdin.buffer.read()
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name the files in it, with commas between them.")
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    return path.read_bytes()
