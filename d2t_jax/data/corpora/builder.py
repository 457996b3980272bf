"""The TFDS builders of the public data sets. They need no TensorFlow, but are slow to import."""

import contextlib
import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core import visibility
from tensorflow_datasets.core.utils import gcs_utils
from tensorflow_datasets.proto import tf_example_pb2

from d2t_jax.data.cache import digest_files
from d2t_jax.data.corpora.fusion import Fusion, detokenized
from d2t_jax.data.readers.slots import without_placeholders
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.files import is_remote

# Otherwise a builder may ask a Google bucket for its metadata as soon as it is constructed.
gcs_utils._is_gcs_disabled = True

_LABELS = ("id", "category", "subset")
_SHARD_ROWS = 50_000


class RecordsBuilder(tfds.core.GeneratorBasedBuilder):
    """Stores splits of records, which are consumed only when the builder prepares."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: Path, splits: Mapping[str, Iterable[Record]]) -> None:
        self._splits = splits
        super().__init__(data_dir=folder, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        text = tfds.features.Text()
        features = {
            "position": np.int64,  # TFDS shuffles examples on disk.
            "facts": tfds.features.Sequence(dict.fromkeys(Fact._fields, text)),
            "references": tfds.features.Sequence(text),
            **dict.fromkeys(_LABELS, text),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, Any]]]:
        return {name: self._generate_examples(records) for name, records in self._splits.items()}

    def _generate_examples(self, records: Iterable[Record]) -> Iterator[tuple[int, Any]]:
        for position, record in enumerate(records):
            example = {
                "position": position,
                "facts": [fact._asdict() for fact in record.as_written or record.facts],
                "references": record.references,
                **{label: getattr(record, label) for label in _LABELS},
            }
            yield position, example


def write(folder: Path, splits: Mapping[str, Iterable[Record]]) -> None:
    prepare(RecordsBuilder(folder, splits))


def prepare(builder: tfds.core.DatasetBuilder) -> None:
    tfds.disable_progress_bar()
    # TFDS announces its steps on standard output, which is for results.
    with contextlib.redirect_stdout(io.StringIO()):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )


def prepared(name: str, data_dir: str | None) -> tfds.core.DatasetBuilder:
    """The builder of any data set that TFDS knows, once that lies in `data_dir`."""
    data_dir = data_dir and os.path.expanduser(data_dir)
    try:
        # The list of the community's data sets lies in a bucket too.
        with visibility.set_availables_tmp([visibility.DatasetType.TFDS_PUBLIC]):
            builder = tfds.builder(name, data_dir=data_dir)
            if not builder.is_prepared():  # The default format is written with TensorFlow.
                builder = tfds.builder(name, data_dir=data_dir, file_format="array_record")
                prepare(builder)
    except tfds.core.DatasetNotFoundError as error:
        raise UserError(
            f"TFDS has no data set {name!r}. Give its builder as --plugin, or the folder in "
            "which TFDS has prepared it as data.path."
        ) from error
    except Exception as error:  # A builder is any code, and may need any library.
        raise UserError(f"TFDS cannot prepare {name}: {type(error).__name__}: {error}") from error
    return builder


def examples(builder: tfds.core.DatasetBuilder, split: str, by_rows: bool) -> list[Any]:
    """TFDS gives a sequence of dicts as a dict of sequences. `by_rows` turns that back."""
    try:
        return [_as_given(builder.info.features, x, by_rows) for x in _stored(builder, split)]
    except Exception as error:  # A ragged feature needs TensorFlow, and an image Pillow.
        raise UserError(
            f"TFDS cannot read {split} in {builder.data_dir}: {type(error).__name__}: {error}"
        ) from error


def _as_given(feature: Any, value: Any, by_rows: bool) -> Any:
    """A label is stored as its number, and 1.1 as a float32 that comes back as 1.10000002."""
    if isinstance(value, Mapping):
        columns = {name: _as_given(feature[name], x, by_rows) for name, x in value.items()}
        is_flat = all(isinstance(column, list) for column in columns.values())
        if by_rows and is_flat and isinstance(feature, tfds.features.Sequence):
            rows = zip(*columns.values(), strict=True)
            return [dict(zip(columns, row, strict=True)) for row in rows]
        return columns
    while isinstance(feature, tfds.features.Sequence):
        feature = feature.feature
    if isinstance(value, list) or np.ndim(value):
        return [_as_given(feature, each, by_rows) for each in value]
    if isinstance(feature, tfds.features.ClassLabel):
        return feature.int2str(int(value)) if value >= 0 else None
    is_float32 = value is not None and feature.np_dtype == np.float32
    return float(str(np.float32(value))) if is_float32 else value


def _stored(builder: tfds.core.DatasetBuilder, split: str) -> Iterator[Any]:
    if builder.info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        yield from builder.as_data_source(split)
        return
    # TFDS reads this format only with TensorFlow. Each length and each example has a checksum.
    for path in builder.info.splits[split].filepaths:
        with path.open("rb") as file:
            while head := file.read(12):
                example = file.read(int.from_bytes(head[:8], "little") + 4)[:-4]
                yield builder.info.features.deserialize_example_np(example)


def digest(builder: tfds.core.DatasetBuilder) -> str:
    """Identifies a prepared data set. TFDS never changes one in a bucket under the same version."""
    if is_remote(folder := builder.data_dir):
        return folder
    return digest_files(Path(folder), filter(Path.is_file, Path(folder).iterdir()))


def read(folder: Path, split: str) -> list[Record]:
    """The records that `write` stored, in their first order."""
    source = raw_source(RecordsBuilder(folder, {}), split)
    records = dict(map(_decode, source.__getitems__(range(len(source)))))
    return [records[position] for position in range(len(source))]


def raw_source(builder: tfds.core.DatasetBuilder, split: str) -> Any:
    """TFDS would decode each feature into an array, which takes several times as long."""
    return builder.as_data_source(split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES)


def features(example: bytes) -> Mapping[str, Any]:
    return tf_example_pb2.Example.FromString(example).features.feature


def _strings(stored: Mapping[str, Any], name: str) -> list[str]:
    return [value.decode() for value in stored[name].bytes_list.value]


def _decode(example: bytes) -> tuple[int, Record]:
    stored = features(example)
    facts = tuple(map(Fact, *(_strings(stored, f"facts/{part}") for part in Fact._fields)))
    labels: Any = {label: _strings(stored, label)[0] for label in _LABELS}
    record = Record(facts, tuple(_strings(stored, "references")), **labels)
    return stored["position"].int64_list.value[0], without_placeholders(record)


Splits = Mapping[str, tuple[int, Iterator[Fusion]]]
"""The number of each split's rows, and the rows."""


class FusionsBuilder(tfds.core.ShardBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: Path, splits: Splits) -> None:
        self._splits = splits
        super().__init__(data_dir=folder, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        features = tfds.features.FeaturesDict(dict.fromkeys(Fusion._fields, tfds.features.Text()))
        return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Callable[[], Any]]]:
        def shards(count: int, rows: Iterator[Fusion]) -> list[Callable[[], Any]]:
            # Shards are written in turn, so each takes the next rows of one stream.
            keyed = enumerate(row._asdict() for row in rows)
            return [lambda: itertools.islice(keyed, _SHARD_ROWS)] * -(-count // _SHARD_ROWS)

        return {name: shards(*split) for name, split in self._splits.items()}


class StoredFusions:
    """One split, read from the disk as it is asked for."""

    def __init__(self, folder: Path, split: str) -> None:
        self._source = raw_source(FusionsBuilder(folder, {}), split)

    def __len__(self) -> int:
        return len(self._source)

    def take(self, places: Sequence[int]) -> list[Fusion]:
        examples = map(features, self._source.__getitems__(places))
        rows = ((_strings(each, name)[0] for name in Fusion._fields) for each in examples)
        return [Fusion(*map(detokenized, row)) for row in rows]
