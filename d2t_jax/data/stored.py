"""Records in the cache on disk, and the digests that identify records."""

import array
import dataclasses
import hashlib
import itertools
import json
import os
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from d2t_jax.data.records import Fact, Record

_FIELDS = list(itertools.takewhile("header".__ne__, (x.name for x in dataclasses.fields(Record))))
"""A stored record loses its header and the fields after it."""
_SPELLING = str.maketrans("", "", ' _"')


class StoredRecords(Sequence[Record]):
    """Each access parses its records anew, so code that needs many passes should take a list."""

    def __init__(self, path: Path) -> None:
        summary = json.loads(path.with_suffix(".json").read_bytes())
        self.fingerprint: str = summary["fingerprint"]
        self.digest: str = summary["digest"]
        self.text_count: int = summary["texts"]
        self._inputs = path.with_suffix(".inputs").read_text()
        self._bounds = array.array("q", path.with_suffix(".bounds").read_bytes())
        # The file stays readable through this handle even if someone empties the cache.
        self._descriptor = os.open(path.with_suffix(".jsonl"), os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    @staticmethod
    def write(path: Path, records: Iterable[Record]) -> None:
        """Writes a few files with the name of `path`, holding only one record at a time."""
        bounds, content, texts = array.array("q", [0]), hashlib.sha256(), 0
        inputs = set()
        with path.with_suffix(".jsonl").open("wb") as file:

            def written() -> Iterator[Record]:
                nonlocal texts
                for record in records:
                    content.update(line := _line(record))
                    bounds.append(bounds[-1] + file.write(line))
                    texts += len(record.references)
                    inputs.add(input_digest(record))
                    yield record

            found = fingerprint(written())
        path.with_suffix(".bounds").write_bytes(bounds)
        path.with_suffix(".inputs").write_text(" ".join(sorted(inputs)))
        summary = {"fingerprint": found, "digest": content.hexdigest(), "texts": texts}
        path.with_suffix(".json").write_text(json.dumps(summary))

    def input_digests(self) -> list[str]:
        return self._inputs.split()

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        start, end = self._bounds[chosen : chosen + 2]
        return Record(*map(_field, json.loads(os.pread(self._descriptor, end - start, start))))


def fingerprint(records: Iterable[Record]) -> str:
    """Identifies facts and references, in their order. Ids, categories and subsets do not count.

    Run folders store it, so it must stay the hash of one JSON list of these pairs.
    """
    if isinstance(records, StoredRecords):
        return records.fingerprint
    total, separator = hashlib.sha256(b"["), ""
    for record in records:
        pair = json.dumps((record.source or record.as_written or record.facts, record.references))
        total.update(f"{separator}{pair}".encode())
        separator = ", "
    total.update(b"]")
    return total.hexdigest()[:16]


def input_digest(record: Record) -> str:
    """Identifies an input in any order of its facts, and however a corpus spells them.

    Run folders store it. "Ada_King | birthPlace" and "ada king | BIRTH_PLACE" are the same.
    """
    parts = [record.source] if record.source else map("|".join, record.facts)
    plain = sorted({part.casefold().translate(_SPELLING) for part in parts})
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()[:16]


def content_digest(records: Iterable[Record]) -> str:
    """Identifies every field of the records. It is the key of whatever is derived from them."""
    if isinstance(records, StoredRecords):
        return records.digest
    total = hashlib.sha256()
    for record in records:
        total.update(_line(record))
    return total.hexdigest()


def count_texts(records: Iterable[Record]) -> int:
    if isinstance(records, StoredRecords):
        return records.text_count
    return sum(len(record.references) for record in records)


def _line(record: Record) -> bytes:
    return json.dumps([getattr(record, name) for name in _FIELDS]).encode() + b"\n"


def _field(stored: Any) -> Any:
    """JSON has only lists, where a record has tuples and facts."""
    if not isinstance(stored, list):
        return stored
    return tuple([Fact(*item) if isinstance(item, list) else item for item in stored])
