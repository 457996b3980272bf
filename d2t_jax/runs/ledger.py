"""The hidden file beside an output, .NAME.d2t, that says what data each text was written for.

An output alone cannot tell a text that a person has edited from one whose row has changed. The
ledger has a line of three digests for each text: of its subject, its data and the text as it was
generated. Its last line names the output's columns. It holds no text and no value.
"""

import collections
import contextlib
import dataclasses
import functools
import hashlib
import json
import logging
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from d2t_jax.data.readers.table import plain
from d2t_jax.data.records import Record
from d2t_jax.data.writers import OutputFile

_logger = logging.getLogger(__name__)

_VERSION = 1
UNKNOWN = "-"
_NUMBER = re.compile(r"^(\W?)0*(\d+)(?:\.(?=\d)(\d*?)0*)?(?=$|[ %])")
_DATE = re.compile(r"^(\d\d?)[./-](\d\d?)[./-](\d{4})(?=$| )")
_WITH_COMMA = re.compile(r"\W?\d+(?:,\d+)+(?:\.\d+)?(?:$|[ %])")
_plain = functools.lru_cache(maxsize=4096)(plain)


class Line(NamedTuple):
    subject: str
    """UNKNOWN for a text that has been replaced, but may come back with an older copy."""
    data: str
    text: str
    """UNKNOWN if a person has written the text, or may have."""


class Layout(NamedTuple):
    """The columns of an output."""

    text: str = "text"
    review: str | None = None
    data: Collection[str] = ()
    """Those that came from the input."""
    from_table: bool = False


@dataclasses.dataclass
class Ledger:
    """An output that has none gets an empty one."""

    lines: list[Line] = dataclasses.field(default_factory=list)
    layout: Layout | None = None

    def __post_init__(self) -> None:
        self.data = {line.data for line in self.lines if line.subject != UNKNOWN}
        self.data_by_text = collections.defaultdict[str, set[str]](set)
        self.data_by_subject = collections.defaultdict[str, set[str]](set)
        for subject, data, text in self.lines:
            self.data_by_text[text].add(data)
            self.data_by_subject[subject].add(data)

    def has_generated(self, text: str) -> bool:
        return text_digest(text) in self.data_by_text


def _path_of(output: Path) -> Path:
    output = output.resolve()
    return output.with_name(f".{output.name}.d2t")


def of(output: Path) -> Ledger:
    return _read(path) if (path := _path_of(output)).is_file() else Ledger()


def of_copy(output: Path, texts: Collection[str]) -> Ledger:
    """For an output that was saved under a new name: the neighbour that knows most of its texts."""
    best, most = Ledger(), max(0, len(texts) - 1) // 2
    for path in sorted(output.resolve().parent.glob(".*.d2t")):
        ledger = _read(path)
        if (known := sum(map(ledger.has_generated, texts))) > most:
            best, most = ledger, known
    return best


def _read(path: Path) -> Ledger:
    try:
        *lines, last = path.read_text(encoding="utf-8").splitlines()
        stored = json.loads(last)
        if stored.pop("version") == _VERSION:
            return Ledger([Line(*line.split()) for line in lines], Layout(**stored))
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        pass
    _logger.warning("%s cannot be read, or is of a newer d2t_jax. It is passed over.", path)
    return Ledger()


class Writer:
    """`writing` makes one."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self.layout = file, Layout()

    def add(self, line: Line) -> None:
        self._file.write(f"{' '.join(line)}\n")


@contextlib.contextmanager
def writing(output: OutputFile) -> Iterator[Writer | None]:
    """The ledger replaces the earlier one when the output does. Plain lines get none."""
    if not (output.path and output.final and (output.holds_records or output.holds_table)):
        yield None
        return
    path = _path_of(output.final)
    partial = path.with_name(f"{path.name}~")
    try:
        with partial.open("w", encoding="utf-8") as file:
            shutil.copymode(output.path, partial)
            yield (writer := Writer(file))
            file.write(json.dumps({"version": _VERSION, **writer.layout._asdict()}) + "\n")
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    output.afterwards.append(lambda: partial.replace(path))


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def text_digest(text: str) -> str:
    return _digest(" ".join(text.split()))


def subject_of(record: Record) -> str:
    return record.facts[0].subject if record.facts else record.source


def subject_digest(record: Record) -> str:
    """Says which row it is, even after its other cells have changed."""
    return _digest(by_value(record.id or subject_of(record)))


@functools.lru_cache(maxsize=4096)
def by_value(cell: str) -> str:
    """The same after a spreadsheet has made 76.00 into 76, 007 into 7, or true into TRUE."""
    cell = " ".join(cell.split())
    if found := _NUMBER.match(cell):
        return f"{found[1].strip('+')}{found[2]}.{found[3] or ''}{cell[found.end() :]}"
    return cell.lower() if cell.lower() in ("true", "false") else cell


def data_digest(record: Record, read: Callable[[str], str] = by_value) -> str:
    """The order of its columns plays no part."""
    facts = sorted([f"{read(s)}\t{_plain(p)}\t{read(o)}" for s, p, o in record.facts])
    return _digest("\n".join([record.source, record.text_so_far, *facts]))


def data_digests(record: Record) -> Iterator[str]:
    """As it is typed, and then as it was before a spreadsheet gave it a country's notation."""
    yield data_digest(record)
    for day, comma in ((1, "."), (2, ""), (1, "")):
        yield data_digest(record, functools.partial(_as_international, day, comma))


def _as_international(day: int, comma: str, cell: str) -> str:
    if date := _DATE.match(cell):
        cell = f"{date[3]}-{date[3 - day]:0>2}-{date[day]:0>2}{cell[date.end() :]}"
    return by_value(cell.replace(",", comma) if _WITH_COMMA.match(cell) else cell)
