"""The `data` section of a config."""

import dataclasses

from d2t_jax.data.corpora import CORPORA
from d2t_jax.data.readers.reading import FileOptions, row_numbers
from d2t_jax.errors import UserError, unknown

QUICKSTART = "quickstart"
TFDS = "tfds:"
FUSION = "_fusion"
"""After the name of a split: its steps from one entry to another that has one more fact."""
PAIRS = "_pairs"
"""After the name of a split: each of its references as an input of its own."""


@dataclasses.dataclass(frozen=True)
class DataSettings:
    name: str = "webnlg_2020"
    """webnlg_2020, webnlg_2017, webnlg_enriched, e2e, dart, rel2text, quickstart or tfds:NAME."""
    path: str | None = None
    """A local copy of it, or your own data: one file, or a folder of train.*, dev.* and test.*."""
    transform: str | None = None
    """A plugin's grain transform, which turns the examples of a TFDS data set into records."""
    train_size: int | None = None
    """How many input-text pairs to train on. A smaller size is a subset of a larger one."""
    held_out_categories: tuple[str, ...] = ()
    """Categories that leave train and become all of dev, which then measures generalisation."""
    test_split: str = "test"
    """The split that is scored after training."""
    seed: int = 0
    """Chooses the pairs of `train_size`, and how a single file is split."""
    test_size: int | None = None
    """Score on this many inputs of `test_split`, evenly spread. They are the same in every run."""
    protocol: str | None = None
    """The scoring protocol. By default that of the data set's own challenge."""
    paraphrases: bool = False
    """Turn the data into text pairs: each reference, to other references of the same input."""
    max_facts: int | None = None
    """Leave out the records of every split that have more facts."""
    subject_column: str | None = None
    """In a table, the column of what a row is about. By default the first."""
    text_column: str | None = None
    """The column of the texts. By default one named text, ref, reference or target."""
    columns: tuple[str, ...] = ()
    """The columns to state, in this order. By default all others."""
    missing: tuple[str, ...] = ()
    """What a cell holds when it has no value, such as NA or -."""
    group_by: tuple[str, ...] = ()
    """The rows that share their values in these columns are one record, with a summary."""
    records: str | None = None
    """The path of the records in a JSON file that wraps them, or "." if it is one record."""
    header_row: tuple[int, ...] = ()
    """The row of a table's header, or its two rows. By default the first below any title."""
    sheet: str | None = None
    """The sheet of an XLSX file that has several."""
    encoding: str | None = None
    """That of a file which is not UTF-8, such as cp1252."""
    language: str | None = None
    """That of the texts, by default detected. XML or RDF with several is read in this one."""
    skip_invalid: bool = False
    """Leave out a record that cannot be read, with a warning."""
    verbatim: bool = False
    """Read every row as a record, and every cell that `missing` does not list as a value."""
    extra: tuple[str, ...] = ()
    """More to train on: files of records, or the names of data sets, whose train split is added."""
    keep_overlap: bool = False
    """Train even on records that dev or test also has, and with models that have seen the test."""

    @property
    def file_options(self) -> FileOptions:
        return FileOptions(**{name: getattr(self, name) for name in FileOptions.names()})

    def __post_init__(self) -> None:
        # A config that was stored as JSON comes back with lists.
        for name in (field.name for field in dataclasses.fields(self) if field.default == ()):
            if isinstance(value := getattr(self, name), str | int):
                raise UserError(f"data.{name} must be a tuple, such as {(value,)}.")
            object.__setattr__(self, name, tuple(value))
        object.__setattr__(self, "header_row", row_numbers(self.header_row))
        is_tfds = str(self.name).startswith(TFDS)
        if self.transform and not is_tfds:
            raise UserError("data.transform is for data.name=tfds:NAME. Set train.transforms.")
        if self.name not in (names := [*CORPORA, QUICKSTART]) and not is_tfds:
            error = unknown("data set", str(self.name), names)
            raise UserError(f"{error} For your own data, set data.path instead of data.name.")
        if self.path is not None and not str(self.path).strip():
            raise UserError("data.path is empty. Name a file or a folder, or leave it unset.")
        if self.train_size is not None:
            _check_count("train_size", self.train_size)
        for name in ("test_size", "max_facts"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise UserError(f"data.{name} must be at least 1.")
        _check_count("seed", self.seed)
        splits = {split for corpus in CORPORA.values() for split in corpus.split_names}
        whole = str(self.test_split).removesuffix(FUSION).removesuffix(PAIRS)
        if whole not in splits and not is_tfds:
            raise unknown("data.test_split", str(self.test_split), splits)


def _check_count(key: str, value: object) -> None:
    if type(value) is not int or value < 0:
        raise UserError(f"data.{key} must be a whole number, 0 or more, not {value!r}.")


@dataclasses.dataclass(frozen=True)
class SettingsWithPlaceholders(DataSettings):
    """Those of a stored run whose tables had N/A, NA or - as values in columns of words."""

    @property
    def file_options(self) -> FileOptions:
        return dataclasses.replace(super().file_options, keeps_placeholders=True)
