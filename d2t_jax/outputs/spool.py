"""A list on the disk, for rows that are read several times and need not fit in memory."""

import array
import contextlib
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Generic, TypeVar

_BYTES_IN_MEMORY = 1 << 18

Item = TypeVar("Item")


def scratch_file(owner: object) -> IO[bytes]:
    """A file without a name, which goes when its owner does. A small one stays in memory."""
    file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115

    def close() -> None:
        with contextlib.suppress(OSError):  # A full disk has been reported by now.
            file.close()

    weakref.finalize(owner, close)
    return file


class Spool(Generic[Item]):
    """Holds eight bytes of memory for each item. All are appended before any is read."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._file = scratch_file(self)
        self._ends = array.array("Q", [0])
        for item in items:
            self.append(item)

    def append(self, item: Item) -> None:
        self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(item)))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> Item:
        start = self._file.seek(self._ends[index])
        return pickle.loads(self._file.read(self._ends[index + 1] - start))

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))
