"""Writes a command's --output so that no text is lost and no file is left half written."""

import contextlib
import dataclasses
import fcntl
import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from d2t_jax.data.readers import FileOptions, InputFile
from d2t_jax.data.readers.parquet import require_pyarrow
from d2t_jax.data.readers.table import Row, Table
from d2t_jax.data.records import Record
from d2t_jax.data.writers import parquet, spreadsheets
from d2t_jax.data.writers.spreadsheets import Added, NewColumns
from d2t_jax.errors import UserError, require

_UNWRITTEN = {".json", ".xml", ".nt", ".ttl", ".xls", ".ods"}

T = TypeVar("T")
Addition = tuple[Record, *tuple[spreadsheets.Cell | None, ...]]
"""A record, and its cell in each column that is added to the table."""


@dataclasses.dataclass
class OutputFile:
    """`open_output` makes one."""

    path: Path | None
    """Where the texts go while they are written. None is standard output."""
    suffix: str = ""
    final: Path | None = None
    """The name that the file gets when it is whole. A device or a pipe has none."""
    saved: int = 0
    """How many texts are in the file."""
    afterwards: list[Callable[[], object]] = dataclasses.field(default_factory=list)
    """These are called once the file has its name."""
    _rows: Iterable[Row] = ()

    @property
    def holds_records(self) -> bool:
        return self.suffix in (".jsonl", ".ndjson")

    @property
    def holds_table(self) -> bool:
        return self.suffix in spreadsheets.SUFFIXES

    def prepare(self, source: InputFile) -> None:
        """Call before the source's records are read. It refuses a table that cannot be saved."""
        if not (self.holds_table and source.table):
            return
        if self.suffix == ".xlsx" or isinstance(source.table.rows, list):
            source.hold_rows()
            self._rows = source.table.rows
        else:  # Only the rows between the reader and the writer are in memory.
            for_records, self._rows = itertools.tee(source.table.rows)
            source.table = dataclasses.replace(source.table, rows=for_records)
        if self.suffix == ".xlsx":
            spreadsheets.check_fits(source.table, ((row, ()) for row in self._rows))

    def write_lines(self, lines: Iterable[str]) -> None:
        if self.path is None:
            for line in lines:
                print(line, flush=True)
            return
        # An earlier command's partial file stays until there is something to put in its place.
        lines = iter(lines)
        first = list(itertools.islice(lines, 1))
        with self.path.open("w", encoding="utf-8", newline="\n", buffering=1) as file:
            for line in itertools.chain(first, lines):
                file.write(f"{line}\n")
                self.saved += 1

    def write_table(
        self, additions: Iterable[Addition], source: InputFile, new: NewColumns | None = None
    ) -> tuple[Sequence[str], Sequence[str]]:
        """Saves the source's table with new columns, even if `additions` ends in an error.

        Without `new`, the first new column holds the texts, and a second one their reviews.
        Returns the names of the table's own columns, and those of the new ones.
        """
        additions, stop = iter(additions), _Stop()
        first = next(additions)
        additions = stop.caught(itertools.chain([first], additions))
        if table := source.table:
            rows = self._beside_rows(additions, stop)
        else:  # Any record may bring a column of its own.
            held = list(additions)
            table = spreadsheets.as_table([each[0] for each in held])
            rows = zip(table.rows, (each[1:] for each in held), strict=True)
            self.saved = len(held)
        names = spreadsheets.names_for_texts(table, source.options)[: len(first) - 1]
        new = new or NewColumns(names)
        try:
            self._save_table(table, rows, new, source.options)
        except OSError:
            self.saved = 0
            raise
        stop.go_on()
        return table.names, new.names

    def _beside_rows(
        self, additions: Iterable[Addition], stop: "_Stop"
    ) -> Iterator[tuple[Row, Added]]:
        """Records come in the order of their first rows, so the rows up to there are complete."""
        rows, waiting = iter(self._rows), dict[int, Added]()
        for record, *cells in additions:
            waiting |= dict.fromkeys(record.rows, cells)
            while record.rows and record.rows[0] in waiting:
                row = next(rows)
                yield row, waiting.pop(row.line, ())
            self.saved += 1
        if not isinstance(stop.error, KeyboardInterrupt):
            yield from ((row, waiting.pop(row.line, ())) for row in stop.caught(rows))

    def _save_table(
        self, table: Table, rows: Iterator[tuple[Row, Added]], new: NewColumns, options: FileOptions
    ) -> None:
        assert self.path
        if self.suffix == ".parquet":
            parquet.write(self.path, table, rows, new)
        elif self.suffix != ".xlsx":
            spreadsheets.write_delimited(self.path, table, rows, new, self.suffix, options)
        else:
            held = list(rows)
            try:
                self.path.write_bytes(spreadsheets.as_workbook(table, held, new))
            except UserError as error:  # CSV can still keep the texts.
                spreadsheets.write_delimited(self.path, table, held, new, ".csv", options)
                raise UserError(f"{error} The table was saved as CSV instead.") from error


class _Stop:
    """Holds back the error that ends a stream, until the items before it are saved."""

    error: BaseException | None = None

    def caught(self, items: Iterable[T]) -> Iterator[T]:
        try:
            yield from items
        except (Exception, KeyboardInterrupt) as error:
            self.error = self.error or error

    def go_on(self) -> None:
        if self.error:
            raise self.error


@contextlib.contextmanager
def open_output(
    name: str | None, source: str, overwrite: bool, update: bool = False
) -> Iterator[OutputFile]:
    """Claims the file at once, so that a command which cannot write it fails before its work.

    The texts go to NAME.partial, which gets the file's name when the block ends without an error.
    To `update` a file, which may be the source, is to replace it unless it has changed meanwhile.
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
        ".tsv, .xlsx or .parquet.",
    )
    if suffix == ".parquet":
        require_pyarrow()
    _check_free(path, Path(source).expanduser(), overwrite, update)
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        yield OutputFile(path, suffix)
        return
    path = path.resolve() if path.is_symlink() else path
    with _claimed(path) as partial:
        output, before = OutputFile(partial, suffix, path), _version(path)
        try:
            yield output
            # It may have been made or edited since.
            _check_free(path, Path(source).expanduser(), overwrite, update)
            require(
                not update or _version(path) == before,
                f"{path} was saved meanwhile, and is left as it is. Run the same command again.",
            )
        except (UserError, OSError) as error:
            problem = f"Cannot finish {path}: {error}." if isinstance(error, OSError) else error
            kept = f" The {output.saved:,} texts so far are in {partial}." if output.saved else ""
            raise UserError(f"{problem}{kept}") from error
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
        for finish in output.afterwards:
            finish()


def _version(path: Path) -> tuple[int, int, int] | None:
    found = path.stat() if path.exists() else None
    return found and (found.st_ino, found.st_size, found.st_mtime_ns)


def _check_free(path: Path, source: Path, overwrite: bool, update: bool) -> None:
    require(not path.is_dir(), f"--output must be a file, and {path} is a folder.")
    if path.is_file() and not update:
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
