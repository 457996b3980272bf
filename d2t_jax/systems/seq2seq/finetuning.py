"""Trains a sequence-to-sequence model into a run folder."""

import collections
import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence

import jax

from d2t_jax import memory
from d2t_jax.augmentation.copies import Augmentation
from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.matching import Matcher, knowledge, object_names
from d2t_jax.models.registry import ModelConfig
from d2t_jax.nn.compute import product_dtype
from d2t_jax.systems.run_folder import Manifest, RunFolder
from d2t_jax.systems.seq2seq.augmenting import augment
from d2t_jax.systems.seq2seq.checkpoints import Origin
from d2t_jax.systems.seq2seq.task import Seq2SeqTask
from d2t_jax.training import hosts

_logger = logging.getLogger(__name__)
_SAMPLE = 1000
_ENOUGH_TO_TELL = 5


def train_seq2seq(
    asked: Manifest,
    run: RunFolder,
    data: Mapping[str, list[Record]],
    test: Sequence[Record],
    start: Callable[[], Origin],
) -> int | None:
    """Returns the best checkpoint's step."""
    from d2t_jax.training import checkpoints, loop

    config = asked.config
    if resumes := checkpoints.Checkpoints(run.path / "checkpoints").progress():
        stored, codec = run.manifest(), run.codec(config.text)
        shape, revision = stored.shape, stored.model_revision
        assert isinstance(shape, ModelConfig)
    else:
        shape, codec, _, revision = start()

    for record in test:  # An input that is too long should be refused now, not after training.
        codec.example(record, with_targets=False)
    # The run keeps its copies, since a model on another device might make others.
    stored_copies = resumes and config.augment.strategies
    made = Augmentation.read(run.path) if stored_copies else augment(config, data["train"], codec)
    task = Seq2SeqTask(config, shape, codec, data["train"], data["dev"], made.copies)
    hosts.gather(None)  # Every host has read the folder before the first one writes to it.
    manifest = dataclasses.replace(asked, shape=shape, model_revision=revision)
    hosts.on_first(lambda: run.write(manifest, codec.files()))
    hosts.on_first(lambda: _prepare_guard(config, run, data["train"]))
    if made.report and not resumes:
        hosts.on_first(lambda: made.write(run.path))
    run.check_shared()
    _logger.info(
        "Training %s on %s texts, in %s on %d %s device(s), into %s.",
        config.model.label,
        f"{sum(len(record.references) for record in data['train']) + len(made.copies):,}",
        product_dtype(config.train.precision),
        *(jax.device_count(), jax.default_backend(), run.path),
    )
    with memory.explain_out_of_memory(memory.TRAINING_CURE):
        progress = loop.train(task, config.train, run.path, lambda: start().weights())
    _logger.info(
        "Trained %d steps in %.1f minutes. The best checkpoint is that of step %d.",
        *(progress.step, progress.seconds / 60, progress.best_step),
    )
    return progress.best_step


def _prepare_guard(config: Config, run: RunFolder, train: Sequence[Record]) -> None:
    if not (run.path / knowledge.FILE).exists():
        run.write_files({knowledge.FILE: knowledge.Knowledge.learn(train).to_json()})
    if splits.is_own(config.data):
        warn_of_unstated(train)


def warn_of_unstated(train: Sequence[Record]) -> None:
    """Names the columns that a model learns to leave out, and that the guard would then force."""
    sample = splits.spread([record for record in train if record.references], _SAMPLE)
    matcher = Matcher.learn(sample)
    given, stated = collections.Counter[str](), set()
    for record in sample:
        missing = [matcher.match(record.facts, text).missing for text in record.references]
        for fact in record.facts:
            given[fact.predicate] += 1
            if any(object_names(fact).isdisjoint(each) for each in missing):
                stated.add(fact.predicate)
    enough = min(_ENOUGH_TO_TELL, len(sample))
    if never := [name for name, count in given.items() if count >= enough and name not in stated]:
        _logger.warning(
            "The training texts never state %s, and generate will force that into each text. "
            "To leave it out, name the other columns with --columns.",
            ", ".join(map(repr, never)),
        )
