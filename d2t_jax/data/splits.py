"""The records of each split as a config's `data` section asks for them, and their cached form."""

import array
import contextlib
import dataclasses
import gc
import hashlib
import itertools
import json
import logging
import logging.handlers
import os
import random
import sys
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from d2t_jax.data.cache import derived_folder
from d2t_jax.data.corpora import DEFAULT_PROTOCOL
from d2t_jax.data.corpora.fusion import fusion_steps
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.settings import FUSION, DataSettings
from d2t_jax.data.sources import PublicData, Source, extra_sources, find_source
from d2t_jax.errors import UserError, require, unknown

_FIELDS = [field.name for field in dataclasses.fields(Record) if field.name != "header"]
_logger = logging.getLogger(__name__)
_MOST_PARAPHRASES = 3
IF_UNCHANGED = (
    "If the data is unchanged, the run comes from a version that misread it, for example its "
    "header. The run still generates, but training and scoring need a new run."
)

Item = TypeVar("Item")


class StoredRecords(Sequence[Record]):
    """Each access parses its records anew, so code that needs many passes should take a list."""

    def __init__(self, path: Path) -> None:
        summary = json.loads(path.with_suffix(".json").read_bytes())
        self.fingerprint: str = summary["fingerprint"]
        self.digest: str = summary["digest"]
        self.text_count: int = summary["texts"]
        self._bounds = array.array("q", path.with_suffix(".bounds").read_bytes())
        # The file stays readable through this handle even if someone empties the cache.
        self._descriptor = os.open(path.with_suffix(".jsonl"), os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    @staticmethod
    def write(path: Path, records: Iterable[Record]) -> None:
        """Writes a few files with the name of `path`, holding only one record at a time."""
        bounds, content, texts = array.array("q", [0]), hashlib.sha256(), 0
        with path.with_suffix(".jsonl").open("wb") as file:

            def written() -> Iterator[Record]:
                nonlocal texts
                for record in records:
                    content.update(line := _line(record))
                    bounds.append(bounds[-1] + file.write(line))
                    texts += len(record.references)
                    yield record

            found = fingerprint(written())
        path.with_suffix(".bounds").write_bytes(bounds)
        summary = {"fingerprint": found, "digest": content.hexdigest(), "texts": texts}
        path.with_suffix(".json").write_text(json.dumps(summary))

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


class TrainingData(NamedTuple):
    train: StoredRecords
    dev: list[Record]
    test: list[Record]
    """The inputs that the run is scored on. This list and `dev` may be empty."""

    @property
    def fingerprints(self) -> dict[str, str]:
        return {"train": fingerprint(self.train), "dev": fingerprint(self.dev)}


def open_training_data(settings: DataSettings, with_test: bool = True) -> TrainingData:
    """The splits of a run. Only the first call for these files and settings parses them.

    Later calls hash the files, repeat the first call's warnings, and read no training record.
    """
    source = find_source(settings)
    content, is_parsed_now = source.digest(), False

    def fill(folder: Path) -> None:
        nonlocal is_parsed_now
        is_parsed_now = True
        with _collector_paused(), _recording_warnings(folder / "warnings.json"):
            _store_splits(folder, settings, with_test)
        require(
            source.digest() == content,
            f"{settings.path or settings.name} changed while it was being read. Try again.",
        )

    # A process that hides warnings records none, so others must not use its entry.
    extra = [each.digest() for each in extra_sources(settings)]
    key = [content, extra, repr(settings), with_test, _logger.isEnabledFor(logging.WARNING)]
    folder = derived_folder("splits", key, fill)
    for warning in [] if is_parsed_now else json.loads((folder / "warnings.json").read_bytes()):
        _logger.warning("%s", warning)
    train, dev, test = (StoredRecords(folder / name) for name in TrainingData._fields)
    return TrainingData(train, list(dev), list(test))


def open_as_trained(
    settings: DataSettings, stored: Mapping[str, str], with_test: bool = True
) -> tuple[DataSettings, TrainingData]:
    """As `open_training_data`, but verbatim if only that gives a run's `stored` fingerprints.

    Stored runs may have been trained with a table's totals as a record, or with NA as a value.
    """
    data = open_training_data(settings, with_test)
    if stored and not data.fingerprints.items() <= stored.items() and is_own(settings):
        verbatim = dataclasses.replace(settings, verbatim=True)
        with contextlib.suppress(UserError):
            other = open_training_data(verbatim, with_test)
            if other.fingerprints.items() <= stored.items():
                _logger.warning(
                    "This run was trained on %s with its notes, totals and cells such as NA, so "
                    "they are kept, as by --verbatim. To leave them out, train a new run.",
                    settings.path,
                )
                return verbatim, other
    return settings, data


def load_split(settings: DataSettings, split: str) -> list[Record]:
    """One split in the publisher's order, after `held_out_categories` and `train_size`."""
    with _collector_paused():
        return list(_records(settings, split))


def load_test(settings: DataSettings, split: str | None = None) -> list[Record]:
    """The inputs that a run is scored on, or those of another split.

    Train and dev may have entries without a text, which are left out here as they are in training.
    """
    records = load_split(settings, split or settings.test_split)
    if (split or settings.test_split) in ("train", "dev"):
        records = [record for record in records if record.references] or records
    is_tested = split in (None, settings.test_split)
    return list(spread(records, settings.test_size if is_tested else None))


def spread(records: Sequence[Item], count: int | None) -> Sequence[Item]:
    """`count` records at even steps, since corpora are often sorted by size and category."""
    if count is None or count >= len(records):
        return records
    return [records[index * len(records) // count] for index in range(count)]


def split_names(settings: DataSettings) -> list[str]:
    """The splits that this copy of the data really has."""
    with _collector_paused():
        return find_source(settings).split_names()


def default_protocol(settings: DataSettings) -> str:
    """The config's scoring protocol, or else that of the data set's own challenge."""
    if settings.protocol:
        return settings.protocol
    source = find_source(settings)
    return source.corpus.protocol if isinstance(source, PublicData) else DEFAULT_PROTOCOL


def is_own(settings: DataSettings) -> bool:
    return bool(settings.path) and not isinstance(find_source(settings), PublicData)


def label(settings: DataSettings) -> str:
    return Path(str(settings.path)).name if is_own(settings) else settings.name


def statistics(settings: DataSettings) -> dict[str, dict[str, int]]:
    """The number of inputs and of references in each split. It warns if they overlap."""
    source = find_source(settings)
    names = source.split_names()
    if isinstance(source, PublicData) and source.corpus.for_fusion:
        names += [name + FUSION for name in names]
    loaded = {name: load_split(settings, name) for name in names}
    scored = {name: loaded.get(name, ()) for name in ("dev", settings.test_split)}
    warn_of_overlap(loaded.get("train", ()), scored)
    return {
        name: {"inputs": len(records), "references": sum(len(x.references) for x in records)}
        for name, records in loaded.items()
    }


def warn_of_overlap(train: Sequence[Record], scored: Mapping[str, Sequence[Record]]) -> None:
    """Warns of each scored split that shares inputs with train, in any order of facts."""

    def key(record: Record) -> object:
        return record.source or frozenset(record.facts)

    others = {name: list(map(key, x)) for name, x in scored.items() if not name.startswith("train")}
    shared = set().union(*others.values()).intersection(map(key, train))
    for name, keys in others.items():
        if numbers := [number for number, each in enumerate(keys, 1) if each in shared]:
            _logger.warning(
                "%s of the %s inputs of %s are also in train, first its input %d. Scores on %s "
                "will be too high, unless you remove them from one of the two.",
                *(f"{len(numbers):,}", f"{len(keys):,}", name, numbers[0], name),
            )


def _store_splits(folder: Path, settings: DataSettings, with_test: bool) -> None:
    names = split_names(settings)
    StoredRecords.write(folder / "train", _records(settings, "train"))
    train = StoredRecords(folder / "train")
    require(
        settings.train_size == 0 or train.text_count > 0,
        "The training data has no texts. Give each record its `references`.",
    )
    if with_test and settings.test_split == "test" and "test" not in names:
        _logger.warning("The data has no test split, so the run will not be scored.")
        with_test = False
    dev = load_split(settings, "dev") if "dev" in names else []
    test = load_test(settings) if with_test else []
    warn_of_overlap(train, {settings.test_split: test, "dev": dev})
    StoredRecords.write(folder / "dev", dev)
    StoredRecords.write(folder / "test", test)


def _records(settings: DataSettings, split: str) -> Iterable[Record]:
    """A file's records stream through, unless a setting needs all of them at once."""
    if split.endswith(FUSION):
        whole = dataclasses.replace(settings, test_size=None)
        return fusion_steps(load_split(whole, split.removesuffix(FUSION)))
    source = find_source(settings)
    records = _load(source, settings, split)
    if held_out := settings.held_out_categories:
        if split == "train":
            records = _without_categories(list(records), held_out)
        elif split == "dev":
            _check_categories(_load(source, settings, "train"), held_out)
            records = _only_categories(records, held_out)
    if split == "train":
        records = itertools.chain(records, *(x.load("train") for x in extra_sources(settings)))
    if most := settings.max_facts:
        records = (record for record in records if len(record.facts) <= most)
    if settings.paraphrases:
        records = _paraphrase_pairs(list(records))
    if split == "train" and settings.train_size is not None:
        records = _sample_pairs(list(records), settings.train_size, settings.seed)
    # Scoring on part of the training split must not shrink what is trained on.
    if split == settings.test_split and split not in ("train", "dev"):
        records = spread(list(records), settings.test_size)
    return records


def _load(source: Source, settings: DataSettings, split: str) -> Iterable[Record]:
    if split not in (available := source.split_names()):
        raise UserError(
            f"{settings.path or settings.name} has no {split!r} split. Use one that it has "
            f"({', '.join(available) or 'none'}), or set data.path to data with that split."
        )
    return source.load(split)


def _check_categories(train: Iterable[Record], held_out: tuple[str, ...]) -> None:
    known = {record.category for record in train} - {""}
    if not known:
        raise UserError("The training data has no categories. Unset data.held_out_categories.")
    for category in held_out:
        if category not in known:
            raise unknown("held-out category", category, known)


def _without_categories(train: Sequence[Record], held_out: tuple[str, ...]) -> list[Record]:
    _check_categories(train, held_out)
    if kept := [record for record in train if record.category not in held_out]:
        return kept
    raise UserError("data.held_out_categories leaves nothing to train on. Hold out fewer.")


def _only_categories(dev: Iterable[Record], held_out: tuple[str, ...]) -> list[Record]:
    if kept := [record for record in dev if record.category in held_out]:
        return kept
    raise UserError(f"The dev split has no record of {', '.join(held_out)}. Hold out others.")


def _paraphrase_pairs(records: Sequence[Record]) -> list[Record]:
    pairs = []
    for record in records:
        texts = tuple(dict.fromkeys(record.references))
        for index, text in enumerate(texts):
            if others := (texts[index + 1 :] + texts[:index])[:_MOST_PARAPHRASES]:
                pairs.append(dataclasses.replace(record, facts=(), references=others, source=text))
    if records and not pairs:
        raise UserError("data.paraphrases needs inputs with several references, and none has two.")
    return pairs


def _sample_pairs(records: Sequence[Record], size: int, seed: int) -> list[Record]:
    """The first `size` pairs of one seeded order, so that the sizes nest."""
    pairs = [(i, j) for i, record in enumerate(records) for j in range(len(record.references))]
    if size > len(pairs):
        _logger.warning("data.train_size is %d, but there are only %d pairs.", size, len(pairs))
    random.Random(seed).shuffle(pairs)
    texts: dict[int, list[str]] = {}
    for i, j in sorted(pairs[:size]):
        texts.setdefault(i, []).append(records[i].references[j])
    return [dataclasses.replace(records[i], references=tuple(kept)) for i, kept in texts.items()]


@contextlib.contextmanager
def _recording_warnings(path: Path) -> Iterator[None]:
    """Writes the warnings of this package's readers to a JSON file, and still shows them."""
    logger, handler = logging.getLogger(__package__), logging.handlers.BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    # Python prints warnings by itself only while a logger has no handler at all.
    handlers = [handler] if logger.hasHandlers() else [handler, logging.StreamHandler()]
    for each in handlers:
        logger.addHandler(each)
    try:
        yield
    finally:
        for each in handlers:
            logger.removeHandler(each)
    path.write_text(json.dumps([record.getMessage() for record in handler.buffer]))


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Records hold no cycles, and searching them for some doubles the time of a large load."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
