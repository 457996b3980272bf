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
_TEMPLATES_URL = (
    "https://github.com/kasnerz/d2t_iterative_editing/archive/"
    "7ffc950a96d4722135d80b3bf9d9fe2678f03b3a.zip"
)


def downloaded(corpus: Corpus) -> Path:
    """The folder of the data set's files as published."""
    folder = cache_folder("datasets") / "downloads" / corpus.name
    return make_once(folder, lambda partial: _download(corpus, partial))


def published_templates(names: Sequence[str]) -> list[Path]:
    """These files of Kasner and Dušek (2020), by their paths below its `data`."""

    def failure(cause: str) -> UserError:
        return UserError(
            f"Could not download the templates from {_TEMPLATES_URL} ({cause}). Try again, or "
            f"fetch them yourself and name the file instead: data/{', data/'.join(names)}."
        )

    def download(folder: Path) -> None:
        fetch("templates", _TEMPLATES_URL, "data", folder, failure)
        if not all((folder / name).is_file() for name in names):
            raise failure("the archive lacks them")

    folder = make_once(cache_folder("datasets") / "downloads" / "templates", download)
    return [folder / name for name in names]


def _download(corpus: Corpus, folder: Path) -> None:
    fetch(corpus.name, corpus.url, corpus.folder, folder, functools.partial(_failure, corpus))
    _check_counts(corpus, folder)


def fetch(
    name: str, url: str, inner_folder: str, folder: Path, failure: Callable[[str], UserError]
) -> None:
    _logger.info("Downloading %s from %s", name, url)
    with tempfile.TemporaryFile(dir=folder) as archive:
        try:
            with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as response:
                shutil.copyfileobj(response, archive)
        except (OSError, http.client.HTTPException) as error:
            raise failure(str(getattr(error, "reason", error))) from None
        try:
            _extract(archive, inner_folder, folder)
        except (zipfile.BadZipFile, zlib.error):
            raise failure("what arrived is not a whole zip archive") from None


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
            raise _failure(corpus, f"the archive has no {split} split")
        try:
            records = list(read_split(files[split]))
        except UserError as error:
            raise _failure(corpus, f"a file in it is damaged: {error}") from None
        if difference := corpus.difference(split, records):
            raise _failure(corpus, difference)


def _failure(corpus: Corpus, cause: str) -> UserError:
    return UserError(
        f"Could not download {corpus.name} from {corpus.url} ({cause}). Try again, or fetch and "
        "unpack it yourself and pass the folder as --config.data.path=FOLDER."
    )
