"""What every reader works with: the user's options, a file's lines, and errors with a place."""

import codecs
import contextlib
import dataclasses
import functools
import io
import logging
import re
import sys
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path

from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, require
from d2t_jax.language.detection import check_code

COLUMN_OPTIONS = ("subject_column", "text_column", "columns", "missing", "group_by")
"""These say what a table means, so a run passes them on. The others describe one file."""
STANDARD_INPUT = Path("-")
MOST_FACTS = 1_000
MOST_CHARACTERS = 10_000
MOST_VALUES = 1_000_000
DEEPEST = 32
TOO_DEEP = f"the data is nested too deeply. A record has {DEEPEST} levels at most."

# Undecodable bytes arrive as surrogates, which lets us name their line.
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_NAME_IT = "Save the file as UTF-8, or name its encoding, as in --encoding=cp1252 or utf-16."


@dataclasses.dataclass(frozen=True)
class FileOptions:
    subject_column: str | None = None
    text_column: str | None = None
    columns: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    group_by: tuple[str, ...] = ()
    records: str | None = None
    header_row: tuple[int, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    language: str | None = None
    skip_invalid: bool = False
    verbatim: bool = False
    inherited: frozenset[str] = frozenset()
    """The options that come from a run. They were meant for another file, and may not all fit."""
    merges_rows: bool = True
    """Whether rows with the same data and a text each become one record with several references."""
    reads_outputs: bool = False
    """Whether the texts are to be checked. Generated ones then take the place of references."""
    orders_columns: bool = True
    """Whether facts follow the order of `columns`, or else that of the table."""
    needs_facts: bool = True
    """Whether an object that has texts and nothing else is an error."""
    key: tuple[str, ...] = ()
    """The columns that tell rows apart. Those that no text states make up a record's id."""
    keeps_placeholders: bool = False
    """Whether N/A among words is a value and '-3 keeps its apostrophe, as stored runs may need."""

    def __post_init__(self) -> None:
        if self.language:
            check_code(self.language)
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise UserError(
                f"Unknown encoding {self.encoding!r}. Usual ones are cp1252 and utf-16."
            ) from None

    @classmethod
    def names(cls) -> list[str]:
        """Those that are flags, and keys of `data`."""
        fields = [field.name for field in dataclasses.fields(cls)]
        return fields[: fields.index("inherited")]

    def for_generating(self, *inherited: str) -> "FileOptions":
        """Each row of a table gets its own text. The `inherited` options come from the run."""
        return dataclasses.replace(self.inheriting(*inherited), merges_rows=False)

    def for_checking(self) -> "FileOptions":
        return dataclasses.replace(self, merges_rows=False, reads_outputs=True)

    def for_scoring(self) -> "FileOptions":
        """A record may be references alone, which is all that most metrics need."""
        return dataclasses.replace(self, needs_facts=False)

    def inheriting(self, *options: str) -> "FileOptions":
        return dataclasses.replace(self, inherited=self.inherited.union(options))

    def is_missing(self, cell: str) -> bool:
        # A list on the command line loses its outer brackets, as in --missing=(blank).
        return cell.strip("()[]") in self._missing

    @functools.cached_property
    def _missing(self) -> frozenset[str]:
        return frozenset(cell.strip("()[]") for cell in self.missing)

    def labelled(self, record: Record) -> Record:
        """The record with the language that these options name."""
        is_labelled = not self.language or record.language == self.language
        return record if is_labelled else dataclasses.replace(record, language=self.language)

    def insists_on(self, option: str) -> bool:
        return bool(getattr(self, option)) and option not in self.inherited

    def refuse(self, source: str, *options: str) -> None:
        """An option that is passed over would leave in what the user meant to leave out."""
        for option in options:
            require(
                not self.insists_on(option),
                f"{option} does not apply to {source}. It is for tables with one record a row.",
            )


def row_numbers(given: Iterable[object]) -> tuple[int, ...]:
    """The value of header_row, which may be spelled as on a command line."""
    spelled = ",".join(map(str, given))
    is_numeric = re.fullmatch(r"[1-9]\d*(,[1-9]\d*)?", spelled)
    numbers = tuple(map(int, spelled.split(","))) if is_numeric else ()
    require(
        not spelled or (bool(numbers) and list(numbers) == sorted(set(numbers))),
        f"header_row must be a row's number from 1, or two in order such as 3,4, not {spelled!r}.",
    )
    return numbers


class Malformed(Exception):
    """A fault and its cure, raised by code that does not know its place in the file."""


def describe(path: Path) -> str:
    return "Standard input" if path == STANDARD_INPUT else str(path)


def error_at(path: Path, line: int, problem: str | Malformed, unit: str = "line") -> UserError:
    return UserError(f"{describe(path)}, {unit} {line}: {problem}")


def open_bytes(path: Path) -> contextlib.AbstractContextManager[io.BufferedReader]:
    if path == STANDARD_INPUT:
        return contextlib.nullcontext(typing.cast(io.BufferedReader, sys.stdin.buffer))
    return path.open("rb")


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Streams a file's lines, whatever their endings, without a byte-order mark."""
    wrong, number = f"this is not {encoding or 'UTF-8'} text", 0
    with open_bytes(path) as raw:
        is_other = not codecs.lookup(encoding or "utf-8").name.startswith("utf-8")
        if is_other and raw.peek(3).startswith(codecs.BOM_UTF8):
            problem = f"the file is marked as UTF-8, not {encoding}. Leave out --encoding."
            raise error_at(path, 1, problem)
        file = io.TextIOWrapper(raw, encoding or "utf-8", errors="surrogateescape")
        try:
            for number, line in enumerate(file, 1):
                if not line.isascii() and _UNDECODABLE.search(line):
                    raise error_at(path, number, f"{wrong}. {_NAME_IT}")
                if "\0" in line:
                    raise error_at(path, number, f"{wrong}, or it holds a NUL. {_NAME_IT}")
                yield line.removeprefix("\ufeff")  # Files that were joined each keep theirs.
        except UnicodeError:
            raise error_at(path, number + 1, f"{wrong}. {_NAME_IT}") from None
        finally:
            if not raw.closed:
                file.detach()  # Standard input stays open.


def within_limits(record: Record) -> Record:
    check_count(len(record.facts))
    for fact in record.facts:
        if len("".join(fact)) > MOST_CHARACTERS < len(longest := max(fact, key=len)):
            raise Malformed(
                f"the value {longest[:30]!r}... has {len(longest):,} characters, and the limit is "
                f"{MOST_CHARACTERS:,}. Shorten it, or leave its column out with --columns."
            )
    return record


def check_count(facts: int) -> None:
    if facts > MOST_FACTS:
        raise Malformed(
            f"the record has more than {MOST_FACTS:,} facts, which is the limit. Split it, or "
            "choose among them with --columns."
        )


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Holds back the readers' remarks, for a table that is read more than once."""
    readers = logging.getLogger("d2t_jax.data")
    level = readers.level
    readers.setLevel(logging.ERROR)
    try:
        yield
    finally:
        readers.setLevel(level)
