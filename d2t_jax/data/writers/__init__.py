"""Writes a command's --output so that no text is lost and no file is left half written."""

import contextlib
import dataclasses
import fcntl
import itertools
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from d2t_jax.data.readers import InputFile
from d2t_jax.data.records import Record
from d2t_jax.data.writers import spreadsheets
from d2t_jax.errors import UserError, require

_UNWRITTEN = {".json", ".xml", ".nt", ".ttl", ".xls", ".ods"}
_FIRST_SAVE = 2048

T = TypeVar("T")
Addition = tuple[Record, *tuple[spreadsheets.Cell, ...]]
"""A record, and its cell in each column that is added to the table."""


@dataclasses.dataclass
class OutputFile:
    """`open_output` makes one."""

    path: Path | None
    """Where the texts go while they are written. None is standard output."""
    suffix: str = ""
    saved: int = 0
    """How many texts are in the file."""

    @property
    def holds_records(self) -> bool:
        return self.suffix in (".jsonl", ".ndjson")

    @property
    def holds_table(self) -> bool:
        return self.suffix in spreadsheets.SUFFIXES

    def prepare(self, source: InputFile) -> None:
        """Keeps the table that the texts will be added to, and refuses one that cannot be saved."""
        if self.holds_table and source.table:
            source.hold_rows()
            spreadsheets.check_fits(source.table, {}, self.suffix)

    def write_lines(self, lines: Iterable[str]) -> None:
        if self.path is None:
            for line in lines:
                print(line, flush=True)
            return
        # An earlier command's partial file stays until there is something to put in its place.
        lines = iter(_with_progress(lines))
        first = list(itertools.islice(lines, 1))
        with self.path.open("w", encoding="utf-8", newline="\n", buffering=1) as file:
            for line in itertools.chain(first, lines):
                file.write(f"{line}\n")
                self.saved += 1

    def write_table(
        self, additions: Iterable[Addition], source: InputFile, names: Sequence[str] = ()
    ) -> None:
        """Saves the source's table with new columns, even if `additions` ends in an error.

        Without `names`, the first new column holds the texts, and a second one their reviews.
        """
        assert self.path
        done: list[Addition] = []
        try:
            for addition in _with_progress(additions):
                done.append(addition)
                # In case of a kill. At each doubling, so that all saves cost no more than the last.
                if len(done) >= _FIRST_SAVE and len(done).bit_count() == 1 and self.path.is_file():
                    self._save_table(done, source, names)
        finally:
            if len(done) > self.saved:
                self._save_table(done, source, names)

    def _save_table(self, done: list[Addition], source: InputFile, names: Sequence[str]) -> None:
        if table := source.table:
            cells = {line: each[1:] for each in done for line in each[0].rows}
        else:
            table = spreadsheets.as_table([each[0] for each in done])
            cells = {line: each[1:] for line, each in enumerate(done, 1)}
        names = names or spreadsheets.names_for_texts(table, source.options)[: len(done[0]) - 1]

        def save(suffix: str) -> None:
            assert self.path
            content = spreadsheets.with_columns(table, names, cells, suffix, source.options)
            self.saved = 0
            self.path.write_bytes(content)
            self.saved = len(done)

        try:
            save(self.suffix)
        except UserError as error:  # Only a workbook is refused, and CSV can still keep its texts.
            save(".csv")
            raise UserError(f"{error} The table was saved as CSV instead.") from error


@contextlib.contextmanager
def open_output(name: str | None, source: str, overwrite: bool) -> Iterator[OutputFile]:
    """Claims the file at once, so that a command which cannot write it fails before its work.

    The texts go to NAME.partial, which gets the file's name when the block ends without an error.
    """
    if name is None or name == "-":
        yield OutputFile(None)
        return
    require("://" not in name, "Write --output locally, and copy it to the bucket.")
    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    require(
        suffix not in _UNWRITTEN,
        f"Cannot write {path.suffix} files. Give an --output that ends in .txt, .jsonl, .csv, "
        ".tsv or .xlsx.",
    )
    _check_free(path, Path(source).expanduser(), overwrite)
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        yield OutputFile(path, suffix)
        return
    path = path.resolve() if path.is_symlink() else path
    with _claimed(path) as partial:
        output = OutputFile(partial, suffix)
        try:
            yield output
            _check_free(path, Path(source).expanduser(), overwrite)  # It may have been made since.
        except (UserError, OSError) as error:
            problem = f"Cannot finish {path}: {error}." if isinstance(error, OSError) else error
            kept = f" The {output.saved:,} texts so far are in {partial}." if output.saved else ""
            raise UserError(f"{problem}{kept}") from error
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)


def _check_free(path: Path, source: Path, overwrite: bool) -> None:
    require(not path.is_dir(), f"--output must be a file, and {path} is a folder.")
    if path.is_file():
        same = source.exists() and path.samefile(source)
        require(not same, f"{path} is the input. Choose another --output.")
        require(overwrite, f"{path} exists. Choose another --output, or add --overwrite.")
    require(
        not path.exists() or os.access(path, os.W_OK),
        f"{path} is read-only. Make it writable, or choose another --output.",
    )


@contextlib.contextmanager
def _claimed(path: Path) -> Iterator[Path]:
    """Locks NAME.partial against other commands, and removes it afterwards if it is empty."""
    partial = path.with_name(f"{path.name}.partial")
    busy = UserError(f"Another command is writing {path}. Wait for it, or choose another --output.")
    with contextlib.ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(partial.open("ab"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise busy from None
        except OSError as error:
            raise UserError(f"Cannot write {path} ({error}). Choose another --output.") from None

        def is_ours() -> bool:
            return partial.exists() and os.path.samestat(partial.stat(), os.fstat(lock.fileno()))

        if not is_ours():  # The other command renamed it between our opening and our locking.
            raise busy
        try:
            if path.exists():
                shutil.copymode(path, partial)
            yield partial
        finally:
            if is_ours() and not partial.stat().st_size:
                partial.unlink()


def _with_progress(items: Iterable[T]) -> Iterable[T]:
    return tqdm(items, unit=" texts", disable=None, leave=False, file=sys.stderr)
