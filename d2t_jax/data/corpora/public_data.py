"""A public data set, prepared once with TFDS from a local copy or from its publisher's files."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

from d2t_jax.data.cache import cache_folder, digest_files, make_once
from d2t_jax.data.corpora import CORPORA, Corpus, read_split
from d2t_jax.data.corpora.download import downloaded
from d2t_jax.data.readers.webnlg import instance_types_file
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError

_logger = logging.getLogger(__name__)

# Raise this when a reader or the builder changes what the same files give.
_FORMAT = 2


@dataclasses.dataclass(frozen=True)
class PublicData:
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
        return _read(self._prepared(), self.corpus.name, split)

    def digest(self) -> str:
        return self._digest(self._folder())

    def _folder(self) -> Path:
        return self.local_copy or downloaded(self.corpus)

    def _prepared(self) -> Path:
        """Named by the content of the files, so that a changed copy cannot meet a stale cache."""
        folder = self._folder()
        digest = self._digest(folder)

        def prepare(partial: Path) -> None:
            _logger.info("Preparing %s from %s, once.", self.corpus.name, folder)
            # Read first: TFDS would add its own words to a reader's error.
            files = self.corpus.files(folder)
            splits = {split: list(read_split(paths)) for split, paths in files.items()}
            if self._digest(folder) != digest:
                raise UserError(f"{folder} changed while it was being read. Try again.")
            from d2t_jax.data.corpora import builder

            builder.write(partial, splits)

        name = f"{self.corpus.name}-{_FORMAT}-{digest}"
        return make_once(cache_folder("datasets") / name, prepare)

    def _digest(self, folder: Path) -> str:
        files = [path for paths in self.corpus.files(folder).values() for path in paths]
        return digest_files(folder, [*files, *filter(None, map(instance_types_file, files))])


@functools.lru_cache(maxsize=4)
def _read(prepared: Path, name: str, split: str) -> Sequence[Record]:
    from d2t_jax.data.corpora import builder

    records = builder.read(prepared, split)
    if difference := CORPORA[name].difference(split, records):
        _logger.warning("In this copy of %s, %s.", name, difference)
    return records
