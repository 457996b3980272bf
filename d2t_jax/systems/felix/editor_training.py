"""Trains FELIX's networks on a run's own pairs, on a corpus from elsewhere, or on both."""

import functools
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from etils import epath

from d2t_jax import memory
from d2t_jax.config import Config, TrainSettings
from d2t_jax.data.corpora.fusion import FusionCorpus
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import require
from d2t_jax.models.felix import FelixConfig
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix.felix_origin import FelixOrigin
from d2t_jax.systems.felix.labels import UNLABELLED, Labelled, Labeller
from d2t_jax.systems.felix.pairs import connective_shares, draw_labelled
from d2t_jax.systems.felix.stored import stored_vocabulary
from d2t_jax.systems.felix.tasks import STAGES
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.training import hosts
from d2t_jax.training.step import Task

_logger = logging.getLogger(__name__)
_COUNTS, _PRETRAINING = "labels.json", "pretraining"
_CORPUS_DEV_PAIRS = 2000


class _Phase(NamedTuple):
    folder: str
    train: Callable[[int], Labelled]
    """By epoch."""
    dev: Labelled


def train_editor(
    config: Config,
    budget: TrainSettings,
    run: RunFolder,
    pairs: Mapping[str, Sequence[Record]],
    corpus: FusionCorpus | None,
    start: Callable[[], FelixOrigin],
) -> dict[str, int | None]:
    """Returns the step of each network's best checkpoint."""
    shape = run.manifest().shape
    assert isinstance(shape, FelixConfig)
    labeller = Labeller(stored_vocabulary(run), config.edit, shape.bert.max_length)
    phases, counts = _phases(config, labeller, pairs, corpus)
    hosts.on_first(lambda: run.write_files({_COUNTS: json.dumps(counts, indent=2) + "\n"}))

    def first_weights(name: str, phase: _Phase) -> Weights:
        if phase is phases[0]:
            return start().weights(name)
        return run.best_weights(STAGES[name].graphdef(shape).shapes, f"{_PRETRAINING}/{name}")

    def train(name: str, phase: _Phase) -> int | None:
        dev = spread(phase.dev.of_stage(name), budget.eval_size)
        task = STAGES[name](config, shape, lambda epoch: phase.train(epoch).of_stage(name), dev)
        folder, count = run.path / phase.folder / name, len(phase.train(0).of_stage(name))
        _logger.info("Training the %s on %s pairs an epoch, into %s.", name, f"{count:,}", folder)
        return train_stage(task, budget, folder, functools.partial(first_weights, name, phase))

    return {name: train(name, phase) for phase in phases for name in STAGES}


def train_stage(
    task: Task, settings: TrainSettings, folder: epath.Path, weights: Callable[[], Weights]
) -> int | None:
    from d2t_jax.training import loop

    with memory.explain_out_of_memory(memory.TRAINING_CURE):
        return loop.train(task, settings, folder, weights).best_step


def label_own(labeller: Labeller, pairs: Sequence[Record]) -> Labelled:
    require(
        bool(pairs),
        "The training data gives no pair of texts to learn from. It needs records with several "
        "facts and a text that states them, or records with a `source` and a `target`.",
    )
    return _checked(labeller.label_all(pairs), "training pairs")


def _phases(
    config: Config,
    labeller: Labeller,
    pairs: Mapping[str, Sequence[Record]],
    corpus: FusionCorpus | None,
) -> tuple[list[_Phase], dict[str, dict[str, int]]]:
    """With the counts of the pairs that were labelled."""
    mix, phases = config.mix, []
    counts: dict[str, dict[str, int]] = {}
    shares = connective_shares(pairs["train"]) if mix.match_connectives else None
    label = functools.partial(labeller.label, min_edits=mix.min_edits)

    def drawn(split: str, count: int, *seed: int) -> Labelled:
        assert corpus
        return draw_labelled(corpus.splits[split], count, seed, mix, label, shares)

    def by_epoch(count: int) -> Callable[[int], Labelled]:
        draw = functools.partial(drawn, "train", count, config.train.seed)
        first = _checked(draw(0), f"pairs drawn from {mix.name}")
        counts[mix.name] = first.counts
        return lambda epoch: draw(epoch) if epoch else first

    def alone(folder: str) -> _Phase:
        assert corpus
        sizes = {split: len(each) for split, each in corpus.splits.items()}
        dev = drawn("dev", min(config.train.eval_size or _CORPUS_DEV_PAIRS, sizes["dev"]), 0)
        return _Phase(folder, by_epoch(min(mix.size, sizes["train"])), dev)

    if mix.pretrain:
        phases.append(alone(_PRETRAINING))
    if mix.share == 1:
        return [*phases, alone("")], counts
    own, dev = label_own(labeller, pairs["train"]), labeller.label_all(pairs["dev"])
    counts |= {"train": own.counts, "dev": dev.counts}
    count = round(len(own.examples) * mix.share / (1 - mix.share))
    others = by_epoch(count) if count else lambda _: Labelled()
    return [*phases, _Phase("", lambda x: Labelled(own.examples + others(x).examples), dev)], counts


def _checked(labelled: Labelled, noun: str) -> Labelled:
    counts = labelled.counts
    unlabelled = sum(counts[reason] for reason in UNLABELLED)
    summary = (
        f"Of {counts['pairs']:,} {noun}, {unlabelled:,} cannot be labelled "
        f"({unlabelled / max(1, counts['pairs']):.1%}), and the filters leave out "
        f"{counts['filtered']:,}."
    )
    require(
        bool(labelled.examples),
        f"{summary} That leaves none. Raise edit.max_insertion, edit.window or edit.max_edits, or "
        "set edit.keep_words and edit.mend to false.",
    )
    _logger.info(summary)
    return labelled
