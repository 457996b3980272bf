"""Fetches public data from its publisher, once."""

import functools
import http.client
import logging
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from d2t_jax.data.cache import cache_folder, make_once
from d2t_jax.data.corpora import Corpus, read_split
from d2t_jax.errors import UserError

_logger = logging.getLogger(__name__)

_SILENCE_SECONDS = 15
_TEMPLATES = {
    "kasner": (
        "templates",
        "https://github.com/kasnerz/d2t_iterative_editing/archive/"
        "7ffc950a96d4722135d80b3bf9d9fe2678f03b3a.zip",
        "data",
    ),
    "nlgi": (
        "nlgi_templates",
        "https://github.com/ufal/nlgi_eval/archive/34f304afead25d28c49be6a1cfe6d82bc5e45f29.zip",
        "templates",
    ),
}
"""Each source's name in the cache, its archive, and the archive's folder of templates."""


class BadDownload(Exception):
    """What went wrong with a download, in a few words."""


def downloaded(corpus: Corpus) -> Path:
    """The folder of the data set's files as published."""
    cure = "fetch and unpack it yourself and pass the folder as --config.data.path=FOLDER"
    check = functools.partial(_check_counts, corpus)
    return fetch_once(corpus.name, corpus.url, corpus.folder, check, cure)


def published_templates(source: str, names: Sequence[str]) -> list[Path]:
    """These files, by their paths below the source's folder of templates."""
    cached_as, url, inner = _TEMPLATES[source]

    def check(folder: Path) -> None:
        if not all((folder / name).is_file() for name in names):
            raise BadDownload("the archive lacks them")

    paths = ", ".join(f"{inner}/{name}" for name in names)
    cure = f"fetch them yourself and name the file instead: {paths}"
    folder = fetch_once(cached_as, url, inner, check, cure)
    return [folder / name for name in names]


def fetch_once(
    name: str, url: str, inner_folder: str, check: Callable[[Path], None], cure: str
) -> Path:
    """The cache's copy of one folder of a zip archive. It is kept only if `check` accepts it."""

    def fill(folder: Path) -> None:
        _logger.info("Downloading %s from %s", name, url)
        try:
            _fetch(url, inner_folder, folder)
            check(folder)
        except BadDownload as cause:
            raise UserError(
                f"Could not download {name} from {url} ({cause}). Try again, or {cure}."
            ) from None

    return make_once(cache_folder("datasets") / "downloads" / name, fill)


def _fetch(url: str, inner_folder: str, folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder) as archive:
        try:
            with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as response:
                shutil.copyfileobj(response, archive)
        except (OSError, http.client.HTTPException) as error:
            raise BadDownload(getattr(error, "reason", error)) from None
        try:
            _extract(archive, inner_folder, folder)
        except (zipfile.BadZipFile, zlib.error):
            raise BadDownload("what arrived is not a whole zip archive") from None


def _extract(archive: IO[bytes], inner_folder: str, target: Path) -> None:
    """Takes out one folder. The name of the archive's top folder depends on the host."""
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            name = PurePosixPath(*PurePosixPath(member.filename).parts[1:])
            if not member.is_dir() and name.parts and name.is_relative_to(inner_folder):
                # `extract` keeps any name inside the target.
                member.filename = str(name.relative_to(inner_folder))
                zipped.extract(member, target)


def _check_counts(corpus: Corpus, folder: Path) -> None:
    """Code hosts build archives on request, so their bytes change and a hash would not hold."""
    files = corpus.files(folder)
    for split in corpus.splits:
        if split not in files:
            raise BadDownload(f"the archive has no {split} split")
        try:
            records = list(read_split(files[split]))
        except UserError as error:
            raise BadDownload(f"a file in it is damaged: {error}") from None
        if difference := corpus.difference(split, records):
            raise BadDownload(difference)
