"""A list on the disk and a small index, for tables whose rows need not fit in memory."""

import array
import bisect
import contextlib
import functools
import itertools
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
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


class Index:
    """Gives the numbers that were added under a hash, in their order. All are added first.

    It holds 16 bytes of memory for each, where a dict or a set would hold 100 or more.
    """

    def __init__(self, pairs: Iterable[tuple[int, int]] = ()) -> None:
        self._pairs = array.array("q", itertools.chain.from_iterable(pairs))

    def add(self, key: int, number: int = 0) -> None:
        self._pairs.extend((key, number))

    @functools.cached_property
    def _sorted(self) -> tuple[memoryview, memoryview]:
        import numpy as np  # A command that writes a new file has no need of it.

        pairs = np.asarray(self._pairs).reshape(-1, 2)
        pairs[:] = pairs[pairs[:, 0].argsort(kind="stable")]
        return memoryview(self._pairs)[::2], memoryview(self._pairs)[1::2]

    def __len__(self) -> int:
        return len(self._pairs) // 2

    def __contains__(self, key: int) -> bool:
        return bool(self[key])

    def __getitem__(self, key: int) -> Sequence[int]:
        keys, numbers = self._sorted
        start = bisect.bisect_left(keys, key)
        return numbers[start : bisect.bisect_right(keys, key, start)]

    def items(self) -> Iterator[tuple[int, Sequence[int]]]:
        return ((key, self[key]) for key, _ in itertools.groupby(self._sorted[0]))

    def repeats(self) -> Iterator[tuple[int, Sequence[int]]]:
        """The items that have several numbers."""
        keys = (one for one, other in itertools.pairwise(self._sorted[0]) if one == other)
        return ((key, self[key]) for key, _ in itertools.groupby(keys))
