"""Claims a command's --output and the files beside it, so that none is lost or half written."""

import contextlib
import dataclasses
import fcntl
import itertools
import logging
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from d2t_jax.data import spreadsheets
from d2t_jax.data.readers.parquet import require_pyarrow
from d2t_jax.errors import UserError, require

_logger = logging.getLogger(__name__)
_UNWRITTEN = {".json", ".xml", ".nt", ".ttl", ".xls", ".ods"}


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
    is_unchanged: bool = False
    """Set this to leave the existing file as it is."""
    beforehand: list[Callable[[], object]] = dataclasses.field(default_factory=list)
    """These are called when the file is whole, and before it replaces the existing one."""
    afterwards: list[Callable[[], object]] = dataclasses.field(default_factory=list)
    """These are called once the file has its name."""

    @property
    def holds_records(self) -> bool:
        return self.suffix in (".jsonl", ".ndjson")

    @property
    def holds_table(self) -> bool:
        return self.suffix in spreadsheets.SUFFIXES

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

    def open_beside(self, path: Path, mode: str) -> IO[bytes]:
        """Opens a side file, which gets the output's permissions."""
        assert self.path
        file = open_side_file(path, mode)
        os.fchmod(file.fileno(), stat.S_IMODE(self.path.stat().st_mode))
        return file

    def back_up(self) -> None:
        """Copies the existing file to the first free name of NAME.bak, NAME.2.bak and so on."""
        assert self.final
        numbered = (f"{self.final}.{number}.bak" for number in itertools.count(2))
        names = itertools.chain([f"{self.final}.bak"], numbered)
        path = Path(next(name for name in names if not os.path.lexists(name)))
        with self.final.open("rb") as existing, self.open_beside(path, "xb") as backup:
            shutil.copyfileobj(existing, backup)
            sync(backup)
        _logger.info("The earlier %s, with any edits, is saved as %s.", self.final.name, path)


def open_side_file(path: Path, mode: str) -> IO[bytes]:
    """Opens a file that the user has not named. As a link, it could lead to any other file."""
    with contextlib.suppress(FileNotFoundError):
        found = path.lstat()
        is_shared = found.st_nlink > 1 and mode != "rb"
        require(
            stat.S_ISREG(found.st_mode) and not is_shared,
            f"{path} is a link, or no plain file, and this command needs its name. Remove it.",
        )
    return open(path, mode, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o666))


def sync(file: IO[Any]) -> None:
    file.flush()
    os.fsync(file.fileno())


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
            with partial.open("rb") as file:
                sync(file)
            # The file may have been made or edited since, and may be while a step runs.
            for step in (*output.beforehand, None):
                _check_free(path, Path(source).expanduser(), overwrite, update)
                require(
                    not update or _version(path) == before,
                    f"{path} was saved meanwhile, and is left as it is. Run the command again.",
                )
                if step:
                    step()
        except (UserError, OSError) as error:
            problem = f"Cannot finish {path}: {error}." if isinstance(error, OSError) else error
            kept = f" The {output.saved:,} texts so far are in {partial}." if output.saved else ""
            raise UserError(f"{problem}{kept}") from error
        if output.is_unchanged:
            partial.unlink()
        else:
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
            lock = stack.enter_context(open_side_file(partial, "ab"))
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
