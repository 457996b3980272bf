"""Trains an editing system: its templates, its sentence model, FELIX, and its ordering model."""

import dataclasses
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from d2t_jax.config import Config, TrainSettings, bundled_configs, load_config
from d2t_jax.data.corpora.fusion import open_corpus
from d2t_jax.data.records import Record
from d2t_jax.errors import blaming, require
from d2t_jax.inputs.templates import Templates
from d2t_jax.models import gpt2, hub
from d2t_jax.runs.loading import load_model
from d2t_jax.systems.felix import sentence_model
from d2t_jax.systems.felix import stored as editing_folder
from d2t_jax.systems.felix.editor_training import train_editor
from d2t_jax.systems.felix.felix_origin import FelixOrigin
from d2t_jax.systems.felix.lexicalizer import Lexicalizer, Writer
from d2t_jax.systems.felix.mining import mine
from d2t_jax.systems.felix.order_training import train_orderer
from d2t_jax.systems.felix.orderer import ORDERER, orderer_origin
from d2t_jax.systems.felix.pairs import text_pairs
from d2t_jax.systems.felix.parsing import parser
from d2t_jax.systems.felix.tasks import STAGES
from d2t_jax.systems.run_folder import Manifest, RunFolder
from d2t_jax.training import hosts

_logger = logging.getLogger(__name__)
_PAIRS = "pairs.json"

Splits = Mapping[str, Sequence[Record]]


def train_editing(
    asked: Manifest,
    run: RunFolder,
    data: Splits,
    start: Callable[[], FelixOrigin],
    train_other: Callable[[Config, str], object],
) -> dict[str, int | None]:
    """Returns the step of each stage's best checkpoint. `train_other` trains a whole run."""
    config = asked.config
    steps: dict[str, int | None] = {}
    corpus = open_corpus(config.mix.name, config.mix.path) if _mixes(config) else None
    if corpus:
        fingerprints = asked.data_fingerprints | {"mix": corpus.digest}
        asked = dataclasses.replace(asked, data_fingerprints=fingerprints)
    _open(asked, run, data, start)
    budget = _budget_of_a_stage(config)
    if config.edit.sentence_model and not all(hosts.gather(sentence_model.has_sentence_model(run))):
        _add_sentence_model(config, budget, run, train_other)
    if config.model.kind == "felix":
        # The run keeps its pairs, since models on another device might give other sentences.
        if not all(hosts.gather((run.path / _PAIRS).exists())):
            hosts.on_first(lambda: _write_pairs(config, run, data))
        steps |= train_editor(config, budget, run, stored_pairs(run), corpus, start)
    if config.order.by == "predicted":
        steps[ORDERER] = train_orderer(config, budget, run, data, lexicalizer_of(config, run))
    return steps


def fetch_needs(config: Config) -> None:
    """Fetches and checks all but FELIX's BERT, so that a mistake costs no training time."""
    edit = config.edit
    _pinned_models(config)
    templates_for(config, [])
    if edit.split_clauses or edit.clause_pairs or edit.synthetic_pairs:
        parser()
    if config.order.by == "predicted":
        orderer_origin(config)
    with blaming("edit.sentence_model"):
        if trained := _sentence_config(config, config.train):
            if trained.model.kind == "hub":
                hub.locate(trained.model.name, trained.model.revision, trained.model.pretrained)
        elif edit.sentence_model:
            load_model(edit.sentence_model)
    if _mixes(config):
        open_corpus(config.mix.name, config.mix.path)


def templates_for(config: Config, train: Sequence[Record]) -> Templates:
    return Templates.read(config.edit.templates) if config.edit.templates else mine(train)


def lexicalizer_of(config: Config, run: RunFolder, for_pairs: bool = False) -> Lexicalizer:
    edit = config.edit
    writer: Writer | None = None
    if edit.sentence_model and (edit.train_on_generated or not for_pairs):
        writer = sentence_model.sentence_writer(run, config.decode.precision)
    fluency = editing_folder.fluency(config, run.manifest().pinned.get(str(edit.language_model)))
    return Lexicalizer(editing_folder.stored_templates(run), fluency, edit, writer)


def stored_pairs(run: RunFolder) -> dict[str, list[Record]]:
    return {
        split: [Record((), (target,), source=source) for source, target in each]
        for split, each in run.read(_PAIRS, json.loads).items()
    }


def _mixes(config: Config) -> bool:
    return config.model.kind == "felix" and config.mix.is_used


def _open(asked: Manifest, run: RunFolder, data: Splits, start: Callable[[], FelixOrigin]) -> None:
    """Begins the folder, or checks that it goes with what is asked."""
    config = asked.config
    if any(hosts.gather(not (run.path / editing_folder.TEMPLATES).exists())):
        hosts.on_first(lambda: _begin(asked, run, data, start))
    run.check_shared()
    stored = run.manifest()
    run.check_data(asked)
    require(
        not config.edit.templates
        or templates_for(config, []).table == editing_folder.stored_templates(run).table,
        f"{run.path} was trained with other templates. Give the same ones, or another --workdir.",
    )
    hosts.gather(None)  # Every host has read the folder before the first one writes to it.
    hosts.on_first(lambda: run.write(dataclasses.replace(stored, config=config), {}))


def _begin(asked: Manifest, run: RunFolder, data: Splits, start: Callable[[], FelixOrigin]) -> None:
    config, files = asked.config, {}
    manifest = dataclasses.replace(asked, pinned=_pinned_models(config))
    if config.model.kind == "felix":
        shape, vocabulary, _, revision = start()
        manifest = dataclasses.replace(manifest, shape=shape, model_revision=revision)
        files[editing_folder.TOKENIZER] = vocabulary.tokenizer.to_str()
    table = templates_for(config, data["train"]).table
    files[editing_folder.TEMPLATES] = json.dumps(table, indent=2, ensure_ascii=False)
    run.write(manifest, files)


def _pinned_models(config: Config) -> dict[str, str]:
    if (name := config.edit.language_model) is None:
        return {}
    files = hub.locate(name)
    gpt2.read_config(files.json("config.json"))
    return {name: files.revision} if files.revision else {}


def _write_pairs(config: Config, run: RunFolder, data: Splits) -> None:
    _logger.info("Making pairs of texts, once.")
    lexicalizer = lexicalizer_of(config, run, for_pairs=True)
    texts = {
        split: [[x.source, *x.references] for x in text_pairs(records, lexicalizer, config.edit)]
        for split, records in data.items()
    }
    run.write_files({_PAIRS: json.dumps(texts, indent=1, ensure_ascii=False)})


def _budget_of_a_stage(config: Config) -> TrainSettings:
    """The networks share `max_minutes` equally."""
    stages = len(STAGES) * (config.model.kind == "felix") * (1 + config.mix.pretrain)
    stages += (config.order.by == "predicted") + _names_a_config(config.edit.sentence_model)
    minutes = config.train.max_minutes
    return dataclasses.replace(config.train, max_minutes=minutes and minutes / max(1, stages))


def _add_sentence_model(
    config: Config, budget: TrainSettings, run: RunFolder, train: Callable[[Config, str], object]
) -> None:
    name = str(config.edit.sentence_model)
    with blaming("edit.sentence_model"):
        if trained := _sentence_config(config, budget):
            train(trained, name := str(run.path / "sentence_training"))
        model = load_model(name)  # Orbax restores on all hosts together.
        hosts.on_first(lambda: sentence_model.store_sentence_model(model, run))


def _names_a_config(name: str | None) -> bool:
    return name is not None and (Path(name).suffix == ".py" or name in bundled_configs())


def _sentence_config(config: Config, budget: TrainSettings) -> Config | None:
    """It learns from the run's own data, within the run's bounds."""
    if not _names_a_config(name := config.edit.sentence_model):
        return None
    own = load_config(str(name))
    require(
        own.model.kind in ("hub", "transformer"),
        f"{name} is no sequence-to-sequence config. Choose one like sentences_webnlg.",
    )
    data = dataclasses.replace(config.data, max_facts=own.data.max_facts)
    keys = ["seed", "precision", "parallelism"]
    keys += [key for key in ("max_steps", "max_minutes") if getattr(budget, key) is not None]
    train = dataclasses.replace(own.train, **{key: getattr(budget, key) for key in keys})
    return dataclasses.replace(own, data=data, train=train)
