"""Trains a sequence-to-sequence model into a run folder."""

import collections
import dataclasses
import logging
from collections.abc import Callable, Sequence

import jax

from d2t_jax.augmentation.strategies import Augmentation
from d2t_jax.data import splits
from d2t_jax.data.cache import derived_value
from d2t_jax.data.records import Record
from d2t_jax.data.splits import content_digest, count_texts
from d2t_jax.matching import Matcher, knowledge, object_names
from d2t_jax.systems.seq2seq.augmenting import augment
from d2t_jax.systems.seq2seq.initial_checkpoint import (
    InitialCheckpoint,
    stored_codec,
    stored_model_config,
)
from d2t_jax.systems.seq2seq.task import Seq2SeqTask
from d2t_jax.systems.training_run import TrainingRun

_logger = logging.getLogger(__name__)
_SAMPLE = 1000
_ENOUGH_TO_TELL = 5


def finetune(run: TrainingRun, initial: Callable[[], InitialCheckpoint]) -> int | None:
    """Returns the best checkpoint's step. A resume never calls `initial`, and so needs no hub."""
    config = run.config
    if resumes := run.has_checkpoint():
        stored, codec = run.manifest(), stored_codec(run, config.text)
        model_config, revision = stored_model_config(stored), stored.model_revision
    else:
        model_config, codec, _, revision = initial()

    for record in run.test:  # An input that is too long is refused now, and not after training.
        codec.example(record, with_targets=False)
    # The run keeps its copies, since a model on another device might make others.
    has_copies = resumes and config.augment.strategies
    made = Augmentation.read(run.path) if has_copies else augment(config, run.train, codec)
    task = Seq2SeqTask(config, model_config, codec, run.train, run.dev, made.copies)

    run.begin(
        codec.files(),
        family=model_config.family,
        shape=dataclasses.asdict(model_config),
        model_revision=revision,
    )
    run.write_once(knowledge.FILE, lambda: _knowledge(run.train))
    if splits.is_own(config.data):
        run.once(lambda: warn_of_unstated(run.train))
    if made.report and not resumes:
        run.once(lambda: made.write(run.path))
    _logger.info(
        "Training %s on %s texts, in %s on %d %s device(s), into %s.",
        config.model.label,
        f"{count_texts(run.train) + len(made.copies):,}",
        *(config.train.precision, jax.device_count(), jax.default_backend(), run.path),
    )
    progress = run.fit(task, lambda: initial().weights())
    _logger.info(
        "Trained %d steps in %.1f minutes. The best checkpoint is that of step %d.",
        *(progress.step, progress.seconds / 60, progress.best_step),
    )
    return progress.best_step


def warn_of_unstated(train: Sequence[Record]) -> None:
    """Names the columns that a model learns to leave out, and that the guard would then force."""
    if never := derived_value("unstated", content_digest(train), lambda: _unstated(train)):
        _logger.warning(
            "The training texts never state %s, and generate will force that into each text. "
            "To leave it out, name the other columns with --columns.",
            ", ".join(map(repr, never)),
        )


def _knowledge(train: Sequence[Record]) -> str:
    return derived_value(
        "knowledge", content_digest(train), lambda: knowledge.Knowledge.learn(train).to_json()
    )


def _unstated(train: Sequence[Record]) -> list[str]:
    with_texts = [index for index, record in enumerate(train) if record.references]
    sample = [train[index] for index in splits.spread(with_texts, _SAMPLE)]
    matcher = Matcher.learn(sample)
    given, stated = collections.Counter[str](), set()
    for record in sample:
        missing = [matcher.match(record.facts, text).missing for text in record.references]
        for fact in record.facts:
            given[fact.predicate] += 1
            if any(object_names(fact).isdisjoint(each) for each in missing):
                stated.add(fact.predicate)
    enough = min(_ENOUGH_TO_TELL, len(sample))
    return [name for name, count in given.items() if count >= enough and name not in stated]
