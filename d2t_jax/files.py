"""Files on a disk or in a bucket."""

import os
import shutil
import uuid
from pathlib import Path

from etils import epath
from etils.epath import backend


def is_remote(path: epath.PathLike) -> bool:
    return "://" in os.fspath(path)


def forget_listings(path: epath.Path) -> None:
    """Makes this process see what other hosts write to a bucket, now and from now on.

    gcsfs remembers what a folder held, and answers later questions about its files from that.
    """
    if is_remote(path):
        # Each set of options has its own instance. This is the one that etils and Orbax use.
        listings = backend.fsspec_backend.fs(path).dircache
        listings.use_listings_cache = False
        listings.clear()


def list_folder(folder: epath.Path) -> list[epath.Path]:
    """What a folder holds at this moment. A folder that does not exist holds nothing."""
    forget_listings(folder)
    paths = folder.iterdir() if folder.exists() else ()
    # A folder made in the cloud console is a placeholder object, which is listed inside itself.
    return [path for path in paths if path.name != folder.name or path.exists()]


def write_whole(path: epath.Path, text: str) -> None:
    """Writes the file whole or not at all. A file that it replaces keeps its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_remote(path):
        path.write_text(text)
        return
    partial = Path(path).with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("x", encoding="utf-8") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
