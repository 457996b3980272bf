"""The cache on disk: downloads, what is slow to derive from data, and what models made of texts."""

import contextlib
import functools
import hashlib
import itertools
import json
import logging
import math
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import xxhash
from etils import epath
from tqdm import tqdm

from d2t_jax.files import write_whole

_logger = logging.getLogger(__name__)
_CHECKSUMS = "checksums.json"
_DIGITS = 24
_UNUSED_SECONDS = 14 * 24 * 3600
_LOOKUP_VERSION = 3  # Raise it when a strategy or a search comes to give other results.

Answerer = Callable[[list[Any]], list[list[str]]]


def cache_folder(name: str) -> Path:
    """A folder under D2T_CACHE_DIR. Everything in it can be made again."""
    root = os.environ.get("D2T_CACHE_DIR") or "~/.cache/d2t_jax"
    return Path(root).expanduser() / name


def make_once(
    folder: Path, fill: Callable[[Path], None], is_whole: Callable[[Path], bool] = Path.exists
) -> Path:
    """Returns `folder`, after letting `fill` write its content unless it is whole already.

    The folder appears whole or not at all, even if processes race for it or one is killed.
    """
    if is_whole(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = folder.with_name(f".{folder.name}.partial")
    with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
        if not is_whole(folder):
            if folder.exists():
                _logger.warning("%s is damaged, so it is made again.", folder)
                shutil.rmtree(folder)
            shutil.rmtree(partial, ignore_errors=True)  # A process that was killed leaves one.
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def derived_folder(
    kind: str | Path, key: object, fill: Callable[[Path], None], most: float = math.inf
) -> Path:
    """The files that `fill` writes for a key, which is a JSON value that names all its inputs.

    The package's own code counts as an input, so an upgrade never meets a stale entry. The files
    are compared with their checksums at each call, and made again if they differ. Entries of
    this kind that nobody has asked for in two weeks are removed, as are all but the `most` latest.
    A `kind` that is a path is the folder of its entries, and no other is tried.
    """

    def fill_and_seal(partial: Path) -> None:
        fill(partial)
        (partial / _CHECKSUMS).write_bytes(_checksums(partial))

    def make_in(parent: Path) -> Path:
        return make_once(parent / digest([code_digest(), key]), fill_and_seal, _is_intact)

    try:
        folder = make_in(kind if isinstance(kind, Path) else cache_folder(kind))
    except OSError as error:
        if isinstance(kind, Path) or (error.filename and not _is_of_cache(Path(error.filename))):
            raise
        reason = error.strerror or str(error)  # NumPy's error for a full disk has no code.
        return make_in(Path(_temporary_cache(cache_folder(""), reason).name) / kind)
    with contextlib.suppress(OSError):  # A cache may be read-only, or tidied by two at once.
        os.utime(folder)
        _remove_unused(folder, most)
    return folder


def _is_of_cache(path: Path) -> bool:
    return path.is_relative_to(cache_folder("")) or cache_folder("").is_relative_to(path)


@functools.cache
def _temporary_cache(instead_of: Path, reason: str) -> tempfile.TemporaryDirectory[str]:
    """A folder that is removed when this process ends."""
    _logger.warning(
        "Cannot write the cache in %s (%s), so each start prepares its data and models again. "
        "Set D2T_CACHE_DIR to a folder that you can write to, on a disk with room.",
        *(instead_of, reason),
    )
    return tempfile.TemporaryDirectory(prefix="d2t_jax-")


def _remove_unused(used: Path, most: float) -> None:
    """The `used` entry stays, whatever the clocks say."""
    entries = (x.parent for x in used.parent.glob(f"{'[0-9a-f]' * _DIGITS}/{_CHECKSUMS}"))
    ages = {entry: time.time() - entry.stat().st_mtime for entry in entries if entry != used}
    for rank, entry in enumerate(sorted(ages, key=ages.__getitem__), 1):
        if rank >= most or ages[entry] > _UNUSED_SECONDS:
            shutil.rmtree(entry)
            entry.with_name(f".{entry.name}.lock").unlink(missing_ok=True)


def derived_value(kind: str, key: object, compute: Callable[[], Any]) -> Any:
    """As `derived_folder`, for one JSON value."""

    def fill(folder: Path) -> None:
        (folder / "value.json").write_text(json.dumps(compute()))

    return json.loads((derived_folder(kind, key, fill) / "value.json").read_bytes())


def digest(value: object) -> str:
    """Identifies a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_DIGITS]


def digest_files(folder: Path, files: Iterable[Path]) -> str:
    """Identifies files by their bytes and their names within `folder`."""
    total = hashlib.sha256()
    for path in sorted(set(files)):
        total.update(bytes(path.relative_to(folder)))
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]


@functools.cache
def code_digest() -> str:
    package = Path(__file__).parents[1]
    return digest_files(package, package.rglob("[!.]*.py"))


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUMS).read_bytes() == _checksums(folder)
    except OSError:
        return False


def _checksums(folder: Path) -> bytes:
    sums = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.name != _CHECKSUMS:
            with path.open("rb") as file:
                sums[path.name] = hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
    return json.dumps(sums).encode()


class Answer(NamedTuple):
    texts: list[str]
    seconds: float
    """This entry's share of the time that its chunk took."""


class LookUp:
    """The model and its settings name a folder, and each question names its own entry.

    So corpora that overlap, as nested subsets do, share their work. A chunk is a file that appears
    whole under a name of its own: a kill loses one chunk at most, and processes need no lock.
    """

    def __init__(self, name: str, identity: Mapping[str, object]) -> None:
        self._name = name
        self.folder = cache_folder("lookups") / f"{name}-{digest([_LOOKUP_VERSION, identity])}"

    def get(self, questions: Sequence[Any], answer: Answerer, chunk: int) -> list[Answer]:
        """A question is a JSON value. `answer` is asked those that no process has answered yet."""
        keys = [digest(question) for question in questions]
        # Texts of like lengths need little padding, and few compiled shapes for a chunk.
        waiting = dict(sorted(zip(keys, questions, strict=True), key=lambda x: len(str(x[1]))))
        entries: dict[str, Answer] = {}
        read: set[Path] = set()
        unread: list[Path] = []
        with tqdm(desc=self._name, total=len(waiting), leave=False, disable=None) as bar:
            while waiting:
                # Another process may have added chunks meanwhile.
                if unread := unread or sorted(set(self.folder.glob("[!.]*.json")) - read):
                    found = _read_chunk(path := unread.pop())
                else:
                    path, found = self._add(dict(itertools.islice(waiting.items(), chunk)), answer)
                read.add(path)
                for key in found.keys() & waiting.keys():
                    entries[key] = found[key]
                    del waiting[key]
                bar.update(len(entries) - bar.n)
        return [entries[key] for key in keys]

    def _add(
        self, questions: Mapping[str, Any], answer: Answerer
    ) -> tuple[Path, dict[str, Answer]]:
        started = time.perf_counter()
        answers = answer(list(questions.values()))
        seconds = (time.perf_counter() - started) / len(questions)
        found = {key: Answer(texts, seconds) for key, texts in zip(questions, answers, strict=True)}
        path = self.folder / f"{uuid.uuid4().hex}.json"
        write_whole(epath.Path(path), json.dumps(found))
        return path, found


def _read_chunk(path: Path) -> dict[str, Answer]:
    try:
        return {key: Answer(*entry) for key, entry in json.loads(path.read_bytes()).items()}
    except (ValueError, TypeError, AttributeError):
        _logger.warning("%s is damaged, so its texts are made again. You can delete it.", path)
        return {}
