"""The records of a split, as a config's `data` section asks for them."""

import dataclasses
import hashlib
import json
import logging
import random
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from d2t_jax.data.corpora import DEFAULT_PROTOCOL
from d2t_jax.data.corpora.fusion import fusion_steps
from d2t_jax.data.corpora.public_data import PublicData
from d2t_jax.data.records import Record
from d2t_jax.data.settings import FUSION, DataSettings
from d2t_jax.data.sources import Source, find_source
from d2t_jax.errors import UserError, unknown

_logger = logging.getLogger(__name__)
_MOST_PARAPHRASES = 3

Item = TypeVar("Item")


def load_split(settings: DataSettings, split: str) -> list[Record]:
    """One split in the publisher's order, after `held_out_categories` and `train_size`."""
    if split.endswith(FUSION):
        whole = dataclasses.replace(settings, test_size=None)
        return fusion_steps(load_split(whole, split.removesuffix(FUSION)))
    source = find_source(settings)
    records = _load(source, settings, split)
    if held_out := settings.held_out_categories:
        if split == "train":
            records = _without_categories(records, held_out)
        elif split == "dev":
            _check_categories(_load(source, settings, "train"), held_out)
            records = _only_categories(records, held_out)
    if settings.max_facts:
        records = [record for record in records if len(record.facts) <= settings.max_facts]
    if settings.paraphrases:
        records = _paraphrase_pairs(records)
    if split == "train" and settings.train_size is not None:
        records = _sample_pairs(records, settings.train_size, settings.seed)
    # Scoring on part of the training split must not shrink what is trained on.
    tested = split == settings.test_split and split not in ("train", "dev")
    return list(spread(records, settings.test_size if tested else None))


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


def fingerprint(records: Iterable[Record]) -> str:
    """Identifies facts and references, in their order. Ids, categories and subsets do not count."""
    content = [(x.source or x.as_written or x.facts, x.references) for x in records]
    return hashlib.sha256(json.dumps(content, check_circular=False).encode()).hexdigest()[:16]


def split_names(settings: DataSettings) -> list[str]:
    """The splits that this copy of the data really has."""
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


def _load(source: Source, settings: DataSettings, split: str) -> Sequence[Record]:
    if split not in (available := source.split_names()):
        raise UserError(
            f"{settings.path or settings.name} has no {split!r} split. Use one that it has "
            f"({', '.join(available) or 'none'}), or set data.path to data with that split."
        )
    return source.load(split)


def _check_categories(train: Sequence[Record], held_out: tuple[str, ...]) -> None:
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


def _only_categories(dev: Sequence[Record], held_out: tuple[str, ...]) -> list[Record]:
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
