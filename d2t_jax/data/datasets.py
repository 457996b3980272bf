"""Data that comes from a library and not from a file: a TFDS data set, or a program's own."""

import dataclasses
import functools
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from d2t_jax.data.cache import cache_folder, digest, make_once
from d2t_jax.data.readers import FileOptions
from d2t_jax.data.records import Record, as_one
from d2t_jax.data.settings import TFDS, DataSettings
from d2t_jax.data.stored import StoredRecords, content_digest
from d2t_jax.data.transforms import TRANSFORMS, transformed
from d2t_jax.errors import UserError, blaming

_DEV_NAMES = ("dev", "validation", "valid", "val")


@dataclasses.dataclass(frozen=True)
class TfdsData:
    """A data set that TFDS knows by name. Its examples are read as the rows of a table are."""

    settings: DataSettings

    def split_names(self) -> list[str]:
        return list(self._splits)

    def load(self, split: str) -> list[Record]:
        from d2t_jax.data.corpora import builder

        settings = self.settings
        # A transform gets what TFDS's own documentation shows.
        stored = builder.examples(self._builder, self._splits[split], not settings.transform)
        examples = list(map(_plain, stored))
        if settings.transform:
            examples = transformed(examples, settings.transform, settings.seed)
        try:
            return _records(examples, settings.file_options)
        except UserError as error:
            raise UserError(
                f"The {split} split of {settings.name}: {error} Name its fields with "
                "data.subject_column, data.text_column and data.columns, or map them with "
                "data.transform."
            ) from error

    def digest(self) -> str:
        from d2t_jax.data.corpora import builder

        transform = self.settings.transform
        return digest([builder.digest(self._builder), transform and TRANSFORMS[transform].digest])

    @functools.cached_property
    def _builder(self) -> Any:
        from d2t_jax.data.corpora import builder

        return builder.prepared(self.settings.name.removeprefix(TFDS), self.settings.path)

    @functools.cached_property
    def _splits(self) -> dict[str, str]:
        """What TFDS calls each split."""
        names = list(self._builder.info.splits)
        dev = next((name for name in _DEV_NAMES if name in names), None)
        return {"dev" if name == dev else name: name for name in names}


@dataclasses.dataclass(frozen=True)
class GivenData:
    """The records that a program has passed to `fit`. They are kept in the cache."""

    folder: Path

    @classmethod
    def store(cls, splits: Mapping[str, Any], options: FileOptions) -> "GivenData":
        """The folder is named by its content, so the same data resumes the same run."""
        records = {}
        for name, data in splits.items():
            with blaming(name):
                records[name] = _records(_items(data), options)

        def fill(folder: Path) -> None:
            for name, some in records.items():
                StoredRecords.write(folder / name, some)

        content = digest({name: content_digest(some) for name, some in records.items()})
        return cls(make_once(cache_folder("datasets") / f"given-{content}", fill))

    def split_names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.bounds"))

    def load(self, split: str) -> Sequence[Record]:
        return StoredRecords(self.folder / split)

    def digest(self) -> str:
        return digest({name: content_digest(self.load(name)) for name in self.split_names()})


def _items(data: Any) -> Any:
    """The items of a grain source or data set. Any other data is left as it is."""
    import grain

    if isinstance(data, Mapping | Record) or hasattr(data, "itertuples") or hasattr(data, "schema"):
        return data
    if isinstance(data, str | Path):
        raise UserError("For a file, set data.path in the overrides.")
    # A source has only a length and indices, and may never raise an IndexError.
    dataset = data if isinstance(data, Iterable) else grain.MapDataset.source(data)
    if isinstance(dataset, grain.MapDataset) and len(dataset) == sys.maxsize:
        raise UserError("The data set repeats without end. Leave that to train.epochs.")
    return list(map(_plain, dataset))


def _records(data: Any, options: FileOptions) -> list[Record]:
    """An input that comes once for each of its texts becomes one record with all of them."""
    from d2t_jax.data.objects import as_records  # Commands that read a file start without NumPy.

    inputs: dict[object, list[Record]] = {}
    for record in as_records(data, options):
        inputs.setdefault((record.source, record.facts), []).append(record)
    return list(map(as_one, inputs.values()))


def _plain(value: Any) -> Any:
    """TFDS gives strings as bytes, and sequences as arrays."""
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if getattr(value, "ndim", None) == 0:
        value = value[()]
    if isinstance(value, list) or getattr(value, "ndim", 0) > 0:
        return [_plain(each) for each in value]
    return value.decode() if isinstance(value, bytes) else value
