"""Sentence fusion corpora from other domains, prepared once and read by position."""

import dataclasses
import functools
import logging
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from d2t_jax.data import download
from d2t_jax.data.cache import cache_folder, digest_files, make_once
from d2t_jax.data.detokenization import detokenized
from d2t_jax.data.readers.fusions import Fusion, read_discofuse, read_wikisplit
from d2t_jax.errors import UserError, require

_logger = logging.getLogger(__name__)

# Raise this when a reader or the builder changes what the same files give.
_FORMAT = 1


@dataclasses.dataclass(frozen=True)
class Publication:
    url: str
    """A zip archive with one folder at its top."""
    folder: str
    """Where the files lie below that folder."""
    splits: Mapping[str, tuple[str, ...]]
    """The names that each split's file may have. The first that is there is taken."""
    read: Callable[[Path], Iterator[Fusion]]


FUSION_CORPORA = {
    "discofuse": Publication(
        "https://storage.googleapis.com/gresearch/discofuse/discofuse_v1_wikipedia.zip",
        "wikipedia",
        {"train": ("train.tsv",), "dev": ("dev.tsv",)},
        read_discofuse,
    ),
    "wikisplit": Publication(
        "https://github.com/google-research-datasets/wiki-split/archive/master.zip",
        "",
        {"train": ("train.tsv", "tune.tsv"), "dev": ("validation.tsv",)},
        read_wikisplit,
    ),
}


class FusionSplit:
    def __init__(self, prepared: Path, split: str) -> None:
        from d2t_jax.data.fusion_builder import StoredFusions

        self._stored = StoredFusions(prepared, split)

    def __len__(self) -> int:
        return len(self._stored)

    def take(self, places: Sequence[int]) -> list[Fusion]:
        """As plain text."""
        return [Fusion(*map(detokenized, row)) for row in self._stored.take(places)]


@dataclasses.dataclass(frozen=True)
class FusionCorpus:
    digest: str
    splits: Mapping[str, FusionSplit]
    """Train and dev."""


def open_corpus(name: str, path: str | None) -> FusionCorpus:
    """From a local copy in `path`, or else from its publisher."""
    folder = Path(path).expanduser() if path else _downloaded(name)
    files = _files(name, folder)
    digest = _digest(tuple((x, x.stat().st_mtime_ns, x.stat().st_size) for x in files.values()))
    prepared = make_once(
        cache_folder("datasets") / f"{name}-{_FORMAT}-{digest}",
        functools.partial(_prepare, name, files),
    )
    return FusionCorpus(digest, {split: FusionSplit(prepared, split) for split in files})


@functools.lru_cache(maxsize=4)
def _digest(stamped: tuple[tuple[Path, int, int], ...]) -> str:
    """Cached, as it reads gigabytes."""
    return digest_files(stamped[0][0].parent, [path for path, _, _ in stamped])


def _files(name: str, folder: Path) -> dict[str, Path]:
    publication, files = FUSION_CORPORA[name], {}
    if (folder / publication.folder).is_dir():
        folder /= publication.folder
    require(
        (folder / "train.tsv").exists() or not (folder / "train.tsv.zip").exists(),
        f"{folder / 'train.tsv.zip'} is still packed. Unpack it there.",
    )
    for split, names in publication.splits.items():
        present = [folder / each for each in names if (folder / each).is_file()]
        require(
            bool(present),
            f"{folder} has no {' or '.join(names)}. Set mix.path to the folder of {name}'s files, "
            "and check mix.name.",
        )
        files[split] = present[0]
    return files


def _prepare(name: str, files: Mapping[str, Path], folder: Path) -> None:
    _logger.info("Preparing %s from %s, once.", name, " and ".join(map(str, files.values())))
    read, counts = FUSION_CORPORA[name].read, {}
    # The builder must know its shards in advance, and would add its own words to a reader's error.
    for split, path in files.items():
        counts[split] = sum(1 for _ in read(path))
        require(counts[split] > 0, f"{path} holds no rows. Give the file as it was published.")
    from d2t_jax.data import fusion_builder

    fusion_builder.write(folder, {split: (counts[split], read(x)) for split, x in files.items()})


def _downloaded(name: str) -> Path:
    publication = FUSION_CORPORA[name]

    def failure(cause: str) -> UserError:
        return UserError(
            f"Could not download {name} from {publication.url} ({cause}). Try again, or fetch and "
            "unpack it yourself and pass the folder as --config.mix.path=FOLDER."
        )

    def fill(folder: Path) -> None:
        download.fetch(name, publication.url, publication.folder, folder, failure)
        try:
            for packed in folder.glob("train.tsv.zip"):
                with zipfile.ZipFile(packed) as inner:
                    inner.extract("train.tsv", folder)
            _files(name, folder)
        except (zipfile.BadZipFile, KeyError, UserError):
            raise failure("the archive lacks a split") from None

    return make_once(cache_folder("datasets") / "downloads" / name, fill)
