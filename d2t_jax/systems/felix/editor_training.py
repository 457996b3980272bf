"""Trains FELIX's networks on a run's own pairs, on a corpus from elsewhere, or on both."""

import dataclasses
import functools
import json
import logging
import posixpath
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from d2t_jax.config import Config, TrainSettings
from d2t_jax.data.corpora.fusion import FusionCorpus
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import require
from d2t_jax.models import hub
from d2t_jax.models.bert import BertConfig, read_config, read_weights
from d2t_jax.models.felix import FelixConfig
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix import entities
from d2t_jax.systems.felix.labels import UNLABELLED, Labelled, Labeller
from d2t_jax.systems.felix.pairs import connective_shares, draw_labelled
from d2t_jax.systems.felix.stored import load_felix, stored_vocabulary
from d2t_jax.systems.felix.tasks import STAGES
from d2t_jax.systems.felix.token_edits import Vocabulary
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.training_run import TrainingRun

_logger = logging.getLogger(__name__)
_COUNTS, _PRETRAINING = "labels.json", "pretraining"
_CORPUS_DEV_PAIRS = 2000


class InitialFelix(NamedTuple):
    config: FelixConfig
    vocabulary: Vocabulary
    weights: Callable[[str], Weights]
    """Gives the initial weights of the stage with this name."""
    revision: str | None = None


def initial_felix(config: Config) -> InitialFelix:
    earlier = RunFolder(config.model.name)
    initial = _from_run(config, earlier) if earlier.exists() else _from_bert(config)
    longest = initial.config.max_length
    require(
        config.edit.window <= longest,
        f"This model reads at most {longest} tokens. Lower edit.window to that.",
    )
    return initial


def _from_bert(config: Config) -> InitialFelix:
    model = config.model

    def config_of(files: hub.ModelFiles) -> BertConfig:
        return read_config(files.json("config.json"), config.edit.layers, with_head=True)

    files = hub.locate(model.name, model.revision, model.pretrained, check=config_of)
    bert = config_of(files)
    vocabulary = Vocabulary(hub.read_tokenizer(files, bert.vocabulary))
    types = entities.TYPES if config.edit.mark_entities else bert.types
    model_config = _felix_config(config, dataclasses.replace(bert, types=types))
    require(
        bert.types >= 2 and bert.block.width % 4 == 0,
        "FELIX needs a BERT with two token types and a width that 4 divides. Choose another.",
    )

    def weights(stage: str) -> Weights:
        new = STAGES[stage].graphdef(model_config).random_weights(config.train.seed)
        stored = read_weights(bert, hub.Tensors(files)) if model.pretrained else {}
        if stored and config.edit.mark_entities:
            # Each entity's two types start as BERT's own two, with a random mark of their own.
            marks = next(x for name, x in new.items() if name.endswith("types"))[::2]
            marks = np.repeat(marks * (np.arange(len(marks)) > 0)[:, None], 2, axis=0)
            stored["types"] = np.resize(stored["types"][:2], marks.shape) + marks
        return {name: stored.get(name.removeprefix("bert."), x) for name, x in new.items()}

    return InitialFelix(model_config, vocabulary, weights, files.revision)


def _from_run(config: Config, run: RunFolder) -> InitialFelix:
    earlier = load_felix(run)
    bert = earlier.config.bert
    layers = config.edit.layers or bert.layers
    asked = _felix_config(config, dataclasses.replace(bert, layers=layers))
    require(
        asked == earlier.config
        and config.edit.mark_entities == run.manifest().config.edit.mark_entities,
        f"{run.path} has another shape. Give edit.layers, edit.tagger, edit.max_insertion, "
        "edit.mark_entities and edit.order_prior as its config.json has them.",
    )
    return InitialFelix(asked, earlier.vocabulary, lambda stage: getattr(earlier, stage))


def _felix_config(config: Config, bert: BertConfig) -> FelixConfig:
    edit = config.edit
    return FelixConfig(bert, edit.max_insertion, edit.tagger == "autoregressive", edit.order_prior)


class _Phase(NamedTuple):
    folder: str
    train: Callable[[int], Labelled]
    """Gives the labelled pairs of an epoch."""
    dev: Labelled


def train_editor(
    run: TrainingRun,
    budget: TrainSettings,
    pairs: Mapping[str, Sequence[Record]],
    corpus: FusionCorpus | None,
) -> dict[str, int | None]:
    """Returns the step of each network's best checkpoint."""
    config, manifest = run.config, run.manifest()
    model_config = manifest.model_config(FelixConfig.from_json)
    labeller = Labeller(stored_vocabulary(run), config.edit, model_config.max_length)
    phases, counts = _phases(config, labeller, pairs, corpus)
    run.once(lambda: run.write_files({_COUNTS: json.dumps(counts, indent=2) + "\n"}))
    # Both networks start from one commit, however long a run pauses between them.
    pinned = config.override({"model.revision": manifest.model_revision})
    initial = functools.cache(lambda: initial_felix(pinned))

    def first_weights(name: str, phase: _Phase) -> Weights:
        if phase is phases[0]:
            return initial().weights(name)
        shapes = STAGES[name].graphdef(model_config).shapes
        return run.best_weights(shapes, f"{_PRETRAINING}/{name}")

    def train(name: str, phase: _Phase) -> int | None:
        dev = spread(phase.dev.of_stage(name), budget.eval_size)
        task = STAGES[name](
            config, model_config, lambda epoch: phase.train(epoch).of_stage(name), dev
        )
        stage, count = posixpath.join(phase.folder, name), len(phase.train(0).of_stage(name))
        _logger.info("Training the %s on %s pairs an epoch, into %s.", name, f"{count:,}", stage)
        return run.fit(task, lambda: first_weights(name, phase), stage, budget).best_step

    return {name: train(name, phase) for phase in phases for name in STAGES}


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
    """Returns the phases of training, and the counts of the pairs that were labelled."""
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
