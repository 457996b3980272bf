"""Finds and reads the data that `data.name` and `data.path` refer to: a corpus or a user's own."""

import dataclasses
import functools
import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from d2t_jax.data.cache import cache_folder, digest_files, make_once
from d2t_jax.data.corpora import CORPORA, Corpus, read_split
from d2t_jax.data.corpora.download import downloaded
from d2t_jax.data.datasets import GivenData, TfdsData
from d2t_jax.data.readers import FileOptions, is_record_file, parquet, read_records
from d2t_jax.data.readers.webnlg import instance_types_file
from d2t_jax.data.records import Fact, Record, as_one
from d2t_jax.data.settings import QUICKSTART, TFDS, DataSettings
from d2t_jax.errors import UserError

_logger = logging.getLogger(__name__)

_STEMS = {"train": {"train"}, "dev": {"dev", "val", "valid", "validation"}, "test": {"test"}}
_MOST_HELD_OUT = 1_000
_QUICKSTART_FOLDER = Path(__file__).parent / QUICKSTART


# Raise this when a reader or the builder changes what the same files give.
_FORMAT = 3


class Source(Protocol):
    def split_names(self) -> list[str]: ...

    def load(self, split: str) -> Iterable[Record]: ...

    def digest(self) -> str:
        """Identifies the content of every file that `load` reads."""


@dataclasses.dataclass(frozen=True)
class PublicData:
    """A corpus, prepared once with TFDS from a local copy or from its publisher's files."""

    corpus: Corpus
    local_copy: Path | None

    def split_names(self) -> list[str]:
        names = list(self.corpus.files(self._folder()))
        if self.corpus.subsets and "test" in names:
            present = {record.subset for record in self.load("test")}
            names += [f"test_{subset}" for subset in self.corpus.subsets if subset in present]
        return names

    def load(self, split: str) -> Sequence[Record]:
        if split not in self.corpus.splits:
            return [record for record in self.load("test") if f"test_{record.subset}" == split]
        return _read_prepared(self._prepared(), self.corpus.name, split)

    def digest(self) -> str:
        folder = self._folder()
        return _digest([x for paths in self.corpus.files(folder).values() for x in paths], folder)

    def _folder(self) -> Path:
        return self.local_copy or downloaded(self.corpus)

    def _prepared(self) -> Path:
        """Named by the content of the files, so that a changed copy cannot meet a stale cache."""
        folder, digest = self._folder(), self.digest()

        def prepare(partial: Path) -> None:
            _logger.info("Preparing %s from %s, once.", self.corpus.name, folder)
            # Read first: TFDS would add its own words to a reader's error.
            files = self.corpus.files(folder)
            splits = {split: list(read_split(paths)) for split, paths in files.items()}
            if self.digest() != digest:
                raise UserError(f"{folder} changed while it was being read. Try again.")
            from d2t_jax.data.corpora import builder

            builder.write(partial, splits)

        name = f"{self.corpus.name}-{_FORMAT}-{digest}"
        return make_once(cache_folder("datasets") / name, prepare)


@functools.lru_cache(maxsize=4)
def _read_prepared(prepared: Path, name: str, split: str) -> Sequence[Record]:
    from d2t_jax.data.corpora import builder

    records = builder.read(prepared, split)
    if difference := CORPORA[name].difference(split, records):
        _logger.warning("In this copy of %s, %s.", name, difference)
    return records


def find_source(settings: DataSettings) -> Source:
    """Looks only at the names of files: nothing is read or downloaded yet."""
    if settings.path and (given := GivenData(Path(settings.path))).split_names():
        return given
    if settings.name.startswith(TFDS):
        return TfdsData(settings)
    if settings.path is None and settings.name in CORPORA:
        return PublicData(CORPORA[settings.name], local_copy=None)
    path = Path(settings.path or _QUICKSTART_FOLDER).expanduser()
    if not path.exists():
        raise UserError(f"data.path is {path}, which does not exist. Name a file or a folder.")
    if path.is_dir() and (files := find_split_files(path)):
        return SplitFiles(files, settings.file_options)
    if not path.is_dir() or path.suffix.lower() == ".parquet":
        return SingleFile(path, settings.seed, settings.file_options)
    return _local_copy(settings.name, path)


def extra_sources(settings: DataSettings) -> list[Source]:
    """A file is trained on whole. It has a layout of its own, so it is read without options."""
    sources: list[Source] = []
    options = FileOptions(keeps_placeholders=settings.file_options.keeps_placeholders)
    for name in settings.extra:
        if name in CORPORA:
            sources.append(PublicData(CORPORA[name], local_copy=None))
        elif (path := Path(name).expanduser()).is_file():
            sources.append(SplitFiles({"train": path}, options))
        else:
            raise UserError(
                f"data.extra has {name}. Name a file of records, or one of {', '.join(CORPORA)}."
            )
    return sources


def _local_copy(name: str, path: Path) -> PublicData:
    copies = {corpus.name: copy for corpus in CORPORA.values() if (copy := _search(corpus, path))}
    if name in copies:
        if others := [other for other in copies if other != name and copies[other] == copies[name]]:
            raise UserError(
                f"{copies[name]} mixes files of {name} and {others[0]}. "
                "Keep each data set in a folder of its own."
            )
        return PublicData(CORPORA[name], copies[name])
    if copies:
        raise UserError(
            f"{path} holds {' and '.join(copies)}, but data.name is {name}. "
            f"Pass --config.data.name={next(iter(copies))}, or another --config.data.path."
        )
    layouts = ["your own train.jsonl, dev.jsonl and test.jsonl (or .csv, .xlsx, ...)"]
    if name in CORPORA:
        layouts.append(f"a copy of {name}, with files like {' or '.join(CORPORA[name].marks)}")
    raise UserError(
        f"{path} holds no data that data.name={name} can read. "
        f"Set data.path to one file of records, or to a folder with {', or '.join(layouts)}."
    )


def _search(corpus: Corpus, path: Path) -> Path | None:
    """The data set's folder: `path` itself, or below it as the publisher's archive unpacks."""
    parts = Path(corpus.folder).parts
    candidates = [path.joinpath(*parts[start:]) for start in range(len(parts), -1, -1)]
    candidates += [path / corpus.name, *sorted(path.glob(str(Path("*", corpus.folder))))]
    return next((folder for folder in candidates if corpus.is_in(folder)), None)


@dataclasses.dataclass(frozen=True)
class SplitFiles:
    """One file for each split, taken as it is."""

    files: dict[str, Path]
    options: FileOptions

    def split_names(self) -> list[str]:
        return list(self.files)

    def load(self, split: str) -> Iterator[Record]:
        records = read_records(self.files[split], self.options)
        return _with_some_text(records, self.files[split]) if split == "train" else records

    def digest(self) -> str:
        return _digest(list(self.files.values()))


@dataclasses.dataclass(frozen=True)
class SingleFile:
    """One file, split about 80/10/10 with no input on two sides."""

    path: Path
    seed: int
    options: FileOptions

    def split_names(self) -> list[str]:
        return list(self._splits())

    def load(self, split: str) -> Sequence[Record]:
        return self._splits()[split]

    def digest(self) -> str:
        return _digest([self.path])

    def _splits(self) -> dict[str, list[Record]]:
        return _split_file(self.path, self.seed, self.options, self.digest())


def find_split_files(folder: Path) -> dict[str, Path]:
    candidates = [path for path in sorted(folder.iterdir()) if is_record_file(path)]
    files = {}
    for split, stems in _STEMS.items():
        matches = [path for path in candidates if path.stem.lower() in stems]
        if len(matches) > 1:
            names = " and ".join(path.name for path in matches)
            raise UserError(f"{folder} has several files for the {split} split: {names}. Keep one.")
        if matches:
            files[split] = matches[0]
    return files


@functools.lru_cache(maxsize=1)
def _split_file(
    path: Path, seed: int, options: FileOptions, _digest: str
) -> dict[str, list[Record]]:
    """The result is kept, as every split needs the whole file. The digest notices a change."""
    merged = _merge_equal_inputs(_with_some_text(read_records(path, options), path))
    records = [record for record in merged if record.references]
    if left_out := len(merged) - len(records):
        _logger.warning("%s: leaving out inputs that have no text (%d).", path, left_out)
    if len(records) < 3:
        return {"train": records}

    size = min(max(round(len(records) / 10), 1), _MOST_HELD_OUT)
    chosen = random.Random(seed).sample(range(len(records)), 2 * size)
    held_out = dict.fromkeys(chosen[:size], "dev") | dict.fromkeys(chosen[size:], "test")
    splits: dict[str, list[Record]] = {"train": [], "dev": [], "test": []}
    for index, record in enumerate(records):
        splits[held_out.get(index, "train")].append(record)
    return splits


def _merge_equal_inputs(records: Iterable[Record]) -> list[Record]:
    """The same facts in another order are the same input, and would leak into dev and test."""
    groups: dict[frozenset[Fact] | str, list[Record]] = {}
    for record in records:
        groups.setdefault(record.source or frozenset(record.facts), []).append(record)
    return [as_one(group) if len(group) > 1 else group[0] for group in groups.values()]


def _digest(files: list[Path], folder: Path | None = None) -> str:
    folder = folder or files[0].parent
    files = [part for x in files for part in (parquet.parts(x) if x.is_dir() else [x])]
    return digest_files(folder, [*files, *filter(None, map(instance_types_file, files))])


def _with_some_text(records: Iterable[Record], path: Path) -> Iterator[Record]:
    """Passes the records on, and refuses them at their end if none had a text."""
    has_text = False
    for record in records:
        has_text = has_text or bool(record.references)
        yield record
    if not has_text:
        raise UserError(
            f"{path} has no texts to learn from. Add a column named text or name it with "
            '--text_column. JSON has a "references" list, and XML <lex> elements.'
        )
