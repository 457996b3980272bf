"""Where downloads and compiled programs are kept between runs."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import filelock


def cache_folder(name: str) -> Path:
    """A folder under D2T_CACHE_DIR. All that it holds can be made again."""
    root = os.environ.get("D2T_CACHE_DIR") or "~/.cache/d2t_jax"
    return Path(root).expanduser() / name


def make_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Returns `folder`, after letting `fill` write its content if it does not exist yet.

    The folder appears whole or not at all, even if processes race for it or one is killed.
    """
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = folder.with_name(f".{folder.name}.partial")
    with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)  # Left by a process that was killed.
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def digest_files(folder: Path, files: Iterable[Path]) -> str:
    """Identifies files by their bytes and their names within `folder`."""
    total = hashlib.sha256()
    for path in sorted(set(files)):
        total.update(bytes(path.relative_to(folder)))
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]
