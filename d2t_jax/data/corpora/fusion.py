"""Sentence fusion data: entries that differ by one fact, DiscoFuse and WikiSplit."""

import collections
import dataclasses
import functools
import logging
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from d2t_jax.data.cache import cache_folder, digest_files, make_once
from d2t_jax.data.corpora import download
from d2t_jax.data.readers.delimited import read_rows
from d2t_jax.data.readers.reading import error_at, read_lines
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError, require

_logger = logging.getLogger(__name__)

# Raise this when a reader or the builder changes what the same files give.
_FORMAT = 1
_DISCOFUSE_COLUMNS = [f"{x}coherent_{n}_sentence" for x in ("in", "") for n in ("first", "second")]
_SPLIT_MARK = "<::::>"
# As a spreadsheet saves a cell. A quote in tokenised text has a space after it.
_QUOTED = re.compile(r'"((?! )(?:[^"]|"")*)"')
_DETOKENIZATION = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<!\S)(?:``|'')(?!\S)", '"'),
        (r'" ([^"]*?) "', r'"\1"'),
        (r" (?=(?:['’](?:s|re|ve|ll|d|m)|n['’]t)\b)", ""),
        (r"(?<!\S)[`'] ([^']*?) '(?!\S)", r"'\1'"),
        (r"(?<=s) '(?!\S)", "'"),
        (r"(?<=\w) ([-/]) (?=\w)", r"\1"),
        (r"(?<=\d) -- (?=\d)", "–"),
        (r" -- ", " – "),
        (r"(?<=[(\[$£€#]) ", ""),
        (r" (?=[.,;:!?%)\]]+(?![^\s\"']))", ""),
        # The full stop of an abbreviation ends its sentence too.
        (r"(?<=\w)\.\.(?!\.)", "."),
    ]
]


class EntryPair(NamedTuple):
    smaller: Record
    added: Fact
    larger: Record


def entry_pairs(records: Sequence[Record]) -> Iterator[EntryPair]:
    """Each entry, with each one that has its facts and one more. Both have texts."""
    records = [record for record in records if record.facts and record.references]
    by_facts = collections.defaultdict(list)
    for record in records:
        by_facts[frozenset(record.facts)].append(record)
    for larger in records:
        facts = frozenset(larger.facts)
        for added in dict.fromkeys(larger.facts):
            for smaller in by_facts.get(facts - {added}, ()):
                yield EntryPair(smaller, added, larger)


def fusion_steps(records: Sequence[Record]) -> list[Record]:
    """For each pair, one step from the first text of the smaller to that of the larger."""
    return [
        dataclasses.replace(
            larger,
            facts=(*smaller.facts, added),
            text_so_far=smaller.references[0],
            other_starts=smaller.references[1:],
            references=larger.references[:1],
        )
        for smaller, added, larger in entry_pairs(records)
    ]


class Fusion(NamedTuple):
    first: str
    second: str
    target: str


def read_discofuse(path: Path) -> Iterator[Fusion]:
    if_none = f"no header has DiscoFuse's columns. They are {', '.join(_DISCOFUSE_COLUMNS)}."
    rows = read_rows(path, lambda names: names.issuperset(_DISCOFUSE_COLUMNS), if_none)
    header = [name.lower() for name in next(rows)[1]]
    places = [header.index(name) for name in _DISCOFUSE_COLUMNS]
    for line, cells in rows:
        first, second, fused, rest = (_unquoted(cells[place]) for place in places)
        if not (first and second and fused):
            problem = "the row lacks a sentence. Only coherent_second_sentence may be empty."
            raise error_at(path, line, problem)
        yield Fusion(first, second, f"{fused} {rest}".rstrip())


def read_wikisplit(path: Path) -> Iterator[Fusion]:
    """The corpus splits sentences, so it is read backwards: from the two halves to the whole."""
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        whole, *rest = map(_unquoted, line.strip().split("\t"))
        halves = [half.strip() for cell in rest for half in cell.split(_SPLIT_MARK)]
        if len(rest) != 1 or len(halves) != 2 or not all(halves):
            shape = f"a sentence, a tab, and two halves with {_SPLIT_MARK} between them"
            raise error_at(path, number, f"this is no row of WikiSplit. Each has {shape}.")
        yield Fusion(halves[0], halves[1], whole)


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell := cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell


def detokenized(text: str) -> str:
    """Undoes the tokenisation of DiscoFuse and WikiSplit, so that they read like other texts."""
    text = " ".join(text.split())
    for pattern, replacement in _DETOKENIZATION:
        text = pattern.sub(replacement, text)
    return text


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


class FusionSplit(Protocol):
    def __len__(self) -> int: ...

    def take(self, places: Sequence[int]) -> list[Fusion]:
        """The rows at these places, as plain text."""


@dataclasses.dataclass(frozen=True)
class FusionCorpus:
    digest: str
    splits: Mapping[str, FusionSplit]
    """Train and dev."""


def open_corpus(name: str, path: str | None) -> FusionCorpus:
    """Opens the corpus from a local copy in `path`, or else from its publisher."""
    folder = Path(path).expanduser() if path else _downloaded(name)
    files = _files(name, folder)
    digest = _digest(tuple((x, x.stat().st_mtime_ns, x.stat().st_size) for x in files.values()))
    prepared = make_once(
        cache_folder("datasets") / f"{name}-{_FORMAT}-{digest}",
        functools.partial(_prepare, name, files),
    )
    from d2t_jax.data.corpora.builder import StoredFusions

    return FusionCorpus(digest, {split: StoredFusions(prepared, split) for split in files})


@functools.lru_cache(maxsize=4)
def _digest(stamped: tuple[tuple[Path, int, int], ...]) -> str:
    """The hash is cached, since it reads gigabytes."""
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
    from d2t_jax.data.corpora import builder

    splits = {split: (counts[split], read(path)) for split, path in files.items()}
    builder.prepare(builder.FusionsBuilder(folder, splits))


def _downloaded(name: str) -> Path:
    def unpack(folder: Path) -> None:
        try:
            for packed in folder.glob("train.tsv.zip"):
                with zipfile.ZipFile(packed) as inner:
                    inner.extract("train.tsv", folder)
            _files(name, folder)
        except (zipfile.BadZipFile, KeyError, UserError):
            raise download.BadDownload("the archive lacks a split") from None

    publication = FUSION_CORPORA[name]
    cure = "fetch and unpack it yourself and pass the folder as --config.mix.path=FOLDER"
    return download.fetch_once(name, publication.url, publication.folder, unpack, cure)
