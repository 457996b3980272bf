"""The records of each split as a config's `data` section asks for them."""

import collections
import contextlib
import dataclasses
import gc
import itertools
import json
import logging
import logging.handlers
import random
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from d2t_jax.data.cache import derived_folder
from d2t_jax.data.corpora import DEFAULT_PROTOCOL
from d2t_jax.data.corpora.fusion import fusion_steps
from d2t_jax.data.records import Record
from d2t_jax.data.settings import FUSION, PAIRS, TFDS, DataSettings
from d2t_jax.data.sources import PublicData, extra_sources, find_source
from d2t_jax.data.stored import StoredRecords, count_texts, fingerprint, input_digest
from d2t_jax.errors import UserError, require, unknown

_logger = logging.getLogger(__name__)
_MOST_CANDIDATES = 1000
_MOST_PARAPHRASES = 3

Item = TypeVar("Item")


class TrainingData(NamedTuple):
    train: StoredRecords
    dev: list[Record]
    test: list[Record]
    """The inputs that the run is scored on. This list and `dev` may be empty."""
    left_out: int
    """How many training records were left out because dev or test has their input."""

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
    train, dev, test = (StoredRecords(folder / name) for name in ("train", "dev", "test"))
    return TrainingData(train, list(dev), list(test), int((folder / "left_out").read_text()))


def load_split(settings: DataSettings, split: str) -> list[Record]:
    """One split in the publisher's order, after `held_out_categories` and `train_size`."""
    with _collector_paused():
        return list(_Splits(settings).records(split))


def load_test(settings: DataSettings, split: str | None = None) -> list[Record]:
    """The inputs that a run is scored on, or those of another split."""
    with _collector_paused():
        return _Splits(settings).scored(split or settings.test_split)


def spread(records: Sequence[Item], count: int | None) -> Sequence[Item]:
    """`count` records at even steps, since corpora are often sorted by size and category."""
    if count is None or count >= len(records):
        return records
    return [records[index * len(records) // count] for index in range(count)]


def choose_examples(records: Sequence[Record], count: int) -> list[Record]:
    """Those that together show most of the attributes and of the usual values, in their order.

    A model that has seen only "waterproof: yes" tends to call everything waterproof.
    """
    records = spread(records, max(count, _MOST_CANDIDATES))
    shows = [
        {each for fact in record.facts for each in (fact[1:2], fact[1:])} for record in records
    ]
    repeats = collections.Counter(each for shown in shows for each in shown)
    worth = {each: times - 1 if len(each) == 2 else times for each, times in repeats.items()}
    left, chosen = list(range(len(records))), list[int]()
    while left and len(chosen) < count:
        best = max(left, key=lambda index: sum(map(worth.__getitem__, shows[index])))
        chosen.append(best)
        left.remove(best)
        worth |= dict.fromkeys(shows[best], 0)
    return [records[index] for index in sorted(chosen)]


def default_protocol(settings: DataSettings) -> str:
    """The config's scoring protocol, or else that of the data set's own challenge."""
    if settings.protocol:
        return settings.protocol
    source = find_source(settings)
    return source.corpus.protocol if isinstance(source, PublicData) else DEFAULT_PROTOCOL


def is_own(settings: DataSettings) -> bool:
    """Nothing shows that a TFDS data set is public, so it counts as the user's own."""
    if settings.name.startswith(TFDS):
        return True
    return bool(settings.path) and not isinstance(find_source(settings), PublicData)


def label(settings: DataSettings) -> str:
    is_file = is_own(settings) and not settings.name.startswith(TFDS)
    return Path(str(settings.path)).name if is_file else settings.name


def statistics(settings: DataSettings) -> dict[str, dict[str, int]]:
    """The number of inputs and of references in each split. It warns if they overlap."""
    source = find_source(settings)
    names = source.split_names()
    if isinstance(source, PublicData) and source.corpus.for_fusion:
        names += [name + FUSION for name in names]
    reader = _Splits(settings)
    with _collector_paused():
        loaded = {name: list(reader.records(name)) for name in names}
    scored = {name: loaded.get(name, ()) for name in ("dev", settings.test_split)}
    _warn_of_overlap(map(input_digest, loaded.get("train", ())), scored)
    return {
        name: {"inputs": len(records), "references": count_texts(records)}
        for name, records in loaded.items()
    }


def _warn_of_overlap(train: Iterable[str], scored: Mapping[str, Sequence[Record]]) -> None:
    """Warns of each scored split that has inputs whose digests are in `train`."""
    trained = set(train)
    for name, records in scored.items():
        numbers = [n for n, record in enumerate(records, 1) if input_digest(record) in trained]
        if numbers and not name.startswith("train"):
            _logger.warning(
                "%s of the %s inputs of %s are also in train, first its input %d. That raises the "
                "scores on %s.",
                *(f"{len(numbers):,}", f"{len(records):,}", name, numbers[0], name),
            )


def _store_splits(folder: Path, settings: DataSettings, with_test: bool) -> None:
    reader = _Splits(settings)
    StoredRecords.write(folder / "train", reader.records("train"))
    train = StoredRecords(folder / "train")
    if settings.train_size != 0 and not train.text_count:
        raise UserError(
            "Every training text is for an input that dev or test also has. Give splits that "
            "differ, or set data.keep_overlap=true."
            if reader.left_out
            else "The training data has no texts. Give each record its `references`."
        )
    if with_test and settings.test_split == "test" and "test" not in reader.names:
        _logger.warning("The data has no test split, so the run will not be scored.")
        with_test = False
    dev = list(reader.records("dev")) if "dev" in reader.names else []
    test = reader.scored(settings.test_split) if with_test else []
    _warn_of_overlap(train.input_digests(), {settings.test_split: test, "dev": dev})
    StoredRecords.write(folder / "dev", dev)
    StoredRecords.write(folder / "test", test)
    (folder / "left_out").write_text(str(reader.left_out))


class _Splits:
    """Reads the splits of one data set. Each but train is read only once."""

    def __init__(self, settings: DataSettings) -> None:
        self._settings, self._source = settings, find_source(settings)
        self._held_out: dict[str, list[Record]] = {}
        self.names = self._source.split_names()
        self.left_out = 0
        """How many records the latest pass over train has left out, as dev or test has them."""

    def records(self, split: str) -> Iterable[Record]:
        """A file's records stream through, unless a setting needs all of them at once."""
        settings = self._settings
        if split.endswith(FUSION):
            whole = dataclasses.replace(settings, test_size=None)
            return fusion_steps(load_split(whole, split.removesuffix(FUSION)))
        if split.endswith(PAIRS):
            whole = dataclasses.replace(settings, test_size=None)
            inputs = load_split(whole, split.removesuffix(PAIRS))
            return [dataclasses.replace(x, references=(y,)) for x in inputs for y in x.references]
        records = self._train() if split == "train" else self._load(split)
        if split == "dev" and (held_out := settings.held_out_categories):
            _check_categories(self._load("train"), held_out)
            records = _only_categories(records, held_out)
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

    def scored(self, split: str) -> list[Record]:
        """Train and dev may have entries without a text, which are left out as in training."""
        records = list(self.records(split))
        if split in ("train", "dev"):
            records = [record for record in records if record.references] or records
        is_tested = split == self._settings.test_split
        return list(spread(records, self._settings.test_size if is_tested else None))

    def _train(self) -> Iterable[Record]:
        settings, own = self._settings, self._load("train")
        if settings.held_out_categories:
            own = _without_categories(list(own), settings.held_out_categories)
        extra = (record for each in extra_sources(settings) for record in each.load("train"))
        if settings.keep_overlap:
            return itertools.chain(own, extra)
        # An official split stays whole, so that scores compare with published ones.
        if isinstance(self._source, PublicData):
            return itertools.chain(own, self._without_overlap(extra) if settings.extra else ())
        return self._without_overlap(itertools.chain(own, extra))

    def _without_overlap(self, train: Iterable[Record]) -> Iterator[Record]:
        tested = self._settings.test_split.removesuffix(FUSION).removesuffix(PAIRS)
        names = {"dev", "test", tested} - {"train"}
        held_out = {
            input_digest(x) for name in self.names if name in names for x in self._load(name)
        }
        self.left_out = 0
        for record in train:
            if input_digest(record) in held_out:
                self.left_out += 1
            else:
                yield record
        if self.left_out:
            _logger.warning(
                "Leaving out the training records whose input dev or test also has (%s).",
                f"{self.left_out:,}",
            )

    def _load(self, split: str) -> Iterable[Record]:
        if split not in self.names:
            raise UserError(
                f"{self._settings.path or self._settings.name} has no {split!r} split. Use one "
                f"that it has ({', '.join(self.names) or 'none'}), or set data.path to data with "
                "that split."
            )
        if split == "train":
            return self._source.load(split)
        if split not in self._held_out:
            self._held_out[split] = list(self._source.load(split))
        return self._held_out[split]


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
