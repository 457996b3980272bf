"""What every reader needs: a file's lines, the limits of a record, and errors with a place."""

import codecs
import contextlib
import io
import re
import sys
import typing
from collections.abc import Iterator
from pathlib import Path

from d2t_jax.data.records import Record
from d2t_jax.errors import UserError

STANDARD_INPUT = Path("-")
MOST_FACTS = 1_000
MOST_CHARACTERS = 10_000

# Undecodable bytes arrive as surrogates, which lets us name their line.
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_NAME_IT = "Save the file as UTF-8, or name its encoding, as in --encoding=cp1252 or utf-16."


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
        if len(longest := max(fact, key=len)) > MOST_CHARACTERS:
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
