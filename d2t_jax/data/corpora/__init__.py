"""The public data sets: their addresses, files and sizes. A new one is an entry in `CORPORA`."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from d2t_jax.data.readers import read_records
from d2t_jax.data.records import Record

DEFAULT_PROTOCOL = "webnlg2020"
E2E_SLOTS = {"eatType", "food", "priceRange", "customer rating", "area", "familyFriendly", "near"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Corpus:
    name: str
    url: str
    """A zip archive with one folder at its top."""
    folder: str
    """Where the data set lies below that folder."""
    splits: Mapping[str, tuple[str, ...]]
    """The glob patterns of each split's files."""
    marks: tuple[str, ...]
    """Glob patterns that no other data set or release matches."""
    counts: Mapping[str, tuple[int, int]]
    """The inputs and references of each split as published, where known."""
    subsets: tuple[str, ...] = ()
    """The parts of the test set, each of which is also a split named test_SUBSET."""
    protocol: str = DEFAULT_PROTOCOL
    test_files: tuple[str, ...] = ()
    """The names of its files of test references, if they are this challenge's alone."""
    for_fusion: bool = False
    """Whether `prepare` counts its entry pairs too."""

    @property
    def split_names(self) -> list[str]:
        return [*self.splits, *(f"test_{subset}" for subset in self.subsets)]

    def is_in(self, folder: Path) -> bool:
        return any(any(folder.glob(mark)) for mark in self.marks)

    def files(self, folder: Path) -> dict[str, list[Path]]:
        """The files of each split that this copy has in full, in the publisher's order."""
        files = {}
        for split, patterns in self.splits.items():
            matches = [sorted(folder.glob(pattern)) for pattern in patterns]
            if all(matches):
                files[split] = [path for paths in matches for path in paths]
        return files

    def difference(self, split: str, records: Sequence[Record]) -> str | None:
        """Says how a split's size differs from the published one, if it does."""
        inputs, references = len(records), sum(len(record.references) for record in records)
        published = self.counts.get(split, (inputs, references))
        if published == (inputs, references):
            return None
        return (
            f"{split} has {inputs:,} inputs and {references:,} references, "
            f"not the published {published[0]:,} and {published[1]:,}"
        )


def read_split(files: list[Path]) -> Iterator[Record]:
    """The records of one split. WebNLG numbers each file from Id1, so ids gain the file's name."""
    for path in files:
        for record in read_records(path):
            if record.id and len(files) > 1:
                label = f"{path.parent.name}/{path.stem}/{record.id}"
                record = dataclasses.replace(record, id=label)
            yield record


_WEBNLG_COMMIT = "587fa698bec705efbefe72a235a6019c2b9b8b6c"
_WEBNLG_URL = (
    "https://gitlab.com/shimorina/webnlg-dataset/-/archive/"
    f"{_WEBNLG_COMMIT}/webnlg-dataset-{_WEBNLG_COMMIT}.zip"
)
# Names that begin with a dot are what macOS and editors leave beside a file.
_WEBNLG_FOLDERS = {split: (f"{split}/*triples/[!.]*.xml",) for split in ("train", "dev")}
_GENERATION_TEST = "test/rdf-to-text-generation-test-data-with-refs-en.xml"
_PARSING_TEST = "test/semantic-parsing-test-data-with-refs-en.xml"

_CORPORA = (
    Corpus(
        name="webnlg_2020",
        url=_WEBNLG_URL,
        folder="release_v3.0/en",
        splits={
            **_WEBNLG_FOLDERS,
            "test": (_GENERATION_TEST,),
            "test_sampson": (_GENERATION_TEST, _PARSING_TEST),
        },
        marks=("*/1triples/*_allSolutions.xml", _GENERATION_TEST),
        counts={
            "train": (13_211, 35_426),
            "dev": (1_667, 4_464),
            "test": (1_779, 5_150),
            "test_sampson": (3_934, 7_305),
        },
        subsets=("seen", "unseen_entities", "unseen_categories"),
        test_files=(Path(_GENERATION_TEST).name,),
    ),
    Corpus(
        name="webnlg_2017",
        url=_WEBNLG_URL,
        folder="webnlg_challenge_2017",
        splits={**_WEBNLG_FOLDERS, "test": ("test/testdata_with_lex.xml",)},
        marks=("*/*triples/*_challenge.xml", "test/testdata_with_lex.xml"),
        counts={"train": (6_940, 18_102), "dev": (872, 2_268), "test": (1_862, 4_928)},
        subsets=("seen", "unseen"),
        test_files=("testdata_with_lex.xml", "testdata_unseen_with_lex.xml"),
        protocol="webnlg2017",
    ),
    Corpus(
        name="webnlg_enriched",
        url="https://github.com/ThiagoCF05/webnlg/archive/"
        "711a8ca37eff2d694d664edcaeb07b0ccf8f56c2.zip",
        folder="data/v1.6/en",
        splits={split: (f"{split}/*triples/[!.]*.xml",) for split in ("train", "dev", "test")},
        marks=("*/1triples/Airport.xml",),
        counts={"train": (6_940, 18_102), "dev": (872, 2_262), "test": (1_862, 4_928)},
        protocol="webnlg2017",
        for_fusion=True,
    ),
    Corpus(
        name="e2e",
        url="https://github.com/tuetschek/e2e-dataset/archive/"
        "ab0d967dd5729ce455ef14ba9ffafc456a335264.zip",
        folder="",
        splits={
            "train": ("trainset.csv",),
            "dev": ("devset.csv",),
            "test": ("testset_w_refs.csv",),
        },
        marks=("trainset.csv", "devset.csv", "testset_w_refs.csv"),
        counts={"train": (4_862, 42_061), "dev": (547, 4_672), "test": (630, 4_693)},
        protocol="e2e",
        test_files=("testset_w_refs.csv",),
    ),
    Corpus(
        name="dart",
        url="https://github.com/Yale-LILY/dart/archive/"
        "bb644b12ec1d0264f96a31145534b9a94f6ff5f5.zip",
        folder="data/v1.1.1",
        splits={split: (f"dart-v1.1.1-full-{split}.json",) for split in ("train", "dev", "test")},
        marks=("dart-v1.1.1-full-*.json",),
        counts={"dev": (2_768, 6_980)},
    ),
    Corpus(
        name="rel2text",
        url="https://github.com/kasnerz/rel2text/archive/"
        "fdc510fbf2f6a85425cd5739d5451224262bb448.zip",
        folder="data/full/rel2text",
        splits={split: (f"{split}.json",) for split in ("train", "dev", "test")},
        marks=("train.json",),
        counts={"train": (3_155, 3_155), "dev": (326, 326), "test": (616, 616)},
    ),
)
CORPORA = {corpus.name: corpus for corpus in _CORPORA}
