"""Trains an editing system: templates, sentence model, teacher, FELIX and ordering model."""

import dataclasses
import functools
import itertools
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from d2t_jax.config import Config, MixSettings, TrainSettings, bundled_names, load_config
from d2t_jax.data import splits
from d2t_jax.data.corpora.fusion import open_corpus
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import blaming, require
from d2t_jax.inputs.templates import Templates
from d2t_jax.models import gpt2, hub
from d2t_jax.systems.felix import stored
from d2t_jax.systems.felix.editor_training import initial_felix, label_own, train_editor
from d2t_jax.systems.felix.labels import Labeller
from d2t_jax.systems.felix.lexicalizer import Lexicalizer, Writer, mine
from d2t_jax.systems.felix.orderer import ORDERER, initial_orderer, train_orderer
from d2t_jax.systems.felix.pairs import text_pairs
from d2t_jax.systems.felix.parsing import parser
from d2t_jax.systems.felix.phrasings import learn_phrasings, unheard
from d2t_jax.systems.felix.tasks import STAGES
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.seq2seq import PretrainedRecipe, seq2seq_recipe
from d2t_jax.systems.seq2seq.distilling import teachers_texts
from d2t_jax.systems.seq2seq.system import Seq2SeqModel
from d2t_jax.systems.training_run import TrainingRun
from d2t_jax.training.meter import Stage

_logger = logging.getLogger(__name__)
_PAIRS = "pairs.json"
_SENTENCE_MODEL, _TEACHER = "edit.sentence_model", "edit.teacher"


def prepare(config: Config) -> None:
    """Fetches and checks all that training needs, so that a mistake costs no training time."""
    require(
        config.mix.is_used or config.mix == MixSettings(),
        "The keys of mix have no effect while mix.share is 0. Set that, or mix.pretrain.",
    )
    edit = config.edit
    _pinned_models(config)
    templates_for(config, [])
    if edit.split_clauses or edit.clause_pairs or edit.synthetic_pairs:
        parser()
    if _has_editor(config):
        initial_felix(config)
        if config.mix.is_used:
            open_corpus(config.mix.name, config.mix.path)


def train_stages(run: TrainingRun) -> dict[str, int | None]:
    """Returns the step of each stage's best checkpoint."""
    config, corpus = run.config, None
    if _has_editor(config) and config.mix.is_used:
        corpus = open_corpus(config.mix.name, config.mix.path)
        run.add_data("mix", corpus.digest)
    _begin(run)
    budget = _budget_of_a_stage(config)
    steps: dict[str, int | None] = {}
    if config.edit.sentence_model and not run.has(stored.SENTENCE_SETTINGS):
        with blaming(_SENTENCE_MODEL):
            _add_sentence_model(run, budget)
    if _has_editor(config):
        # The run keeps its pairs, since models on another device might give other sentences.
        if not run.has(_PAIRS):
            _store_pairs(run, budget)
        steps |= train_editor(run, budget, stored_pairs(run), corpus)
    if config.order.by == "predicted":
        steps[ORDERER] = train_orderer(run, budget, lexicalizer_of(config, run))
    return steps


def benchmark_stages(config: Config) -> list[Stage]:
    initial = initial_felix(config)
    records, edit = splits.load_split(config.data, "train"), config.edit
    lexicalizer = Lexicalizer(templates_for(config, records), stored.fluency(config, None), edit)
    labeller = Labeller(initial.vocabulary, edit, initial.config.max_length)
    labelled = label_own(labeller, text_pairs(records, lexicalizer, edit))

    def stage(name: str) -> Stage:
        task = STAGES[name](config, initial.config, lambda _: labelled.of_stage(name))
        return Stage(name, task, lambda: initial.weights(name), task.work)

    return [stage(name) for name in STAGES if labelled.of_stage(name)]


def templates_for(config: Config, train: Sequence[Record]) -> Templates:
    edit = config.edit
    return Templates.read(edit.templates) if edit.templates else mine(train, edit.has_wording)


def lexicalizer_of(config: Config, run: RunFolder, for_pairs: bool = False) -> Lexicalizer:
    edit = config.edit
    writer: Writer | None = None
    if edit.sentence_model and (edit.train_on_generated or not for_pairs):
        writer = stored.sentence_writer(run, config.decode.precision)
    fluency = stored.fluency(config, run.manifest().pinned.get(str(edit.language_model)))
    return Lexicalizer(stored.stored_templates(run), fluency, edit, writer)


def stored_pairs(run: RunFolder) -> dict[str, list[Record]]:
    return {
        split: [Record(tuple(Fact(*x) for x in facts), (b,), source=a) for a, b, *facts in each]
        for split, each in run.read(_PAIRS, json.loads).items()
    }


def _has_editor(config: Config) -> bool:
    return config.model.kind == "felix"


def _begin(run: TrainingRun) -> None:
    config = run.config
    if run.has(stored.TEMPLATES):
        require(
            not config.edit.templates
            or templates_for(config, []).table == stored.stored_templates(run).table,
            f"{run.path} was trained with other templates. Give the same ones, or another "
            "--workdir.",
        )
        run.begin()
        return
    files, fields = {}, {}
    if _has_editor(config):
        model_config, vocabulary, _, revision = initial_felix(config)
        fields = {
            "family": "felix",
            "shape": dataclasses.asdict(model_config),
            "model_revision": revision,
        }
        files[stored.TOKENIZER] = vocabulary.tokenizer.to_str()
    table = templates_for(config, run.train).table
    files[stored.TEMPLATES] = json.dumps(table, indent=2, ensure_ascii=False)
    run.begin(files, pinned=_pinned_models(config), **fields)


def _pinned_models(config: Config) -> dict[str, str]:
    """Fetches and checks the other hub models. A stage that starts later uses these commits."""
    revisions: dict[str, str | None] = {}
    if (name := config.edit.language_model) is not None:
        gpt2.read_config(hub.locate(name, weights=False).json("config.json"))
        revisions[name] = hub.locate(name).revision
    if config.order.by == "predicted":
        revisions["order.model"] = initial_orderer(config).revision
    for key, writer in _writers(config).items():
        with blaming(key):
            if trained := _own_config(writer, config, config.train):
                if isinstance(recipe := seq2seq_recipe(trained), PretrainedRecipe):
                    revisions[key] = recipe.initial_checkpoint(()).revision
            else:
                saved = SavedModel.open(writer)
                Seq2SeqModel.load(saved)
                revisions[key] = saved.revision
    return {key: revision for key, revision in revisions.items() if revision}


def _writers(config: Config) -> dict[str, str]:
    """The sequence-to-sequence models that a run needs, by the keys that name them."""
    teacher = config.edit.teacher if _has_editor(config) else None
    named = {_SENTENCE_MODEL: config.edit.sentence_model, _TEACHER: teacher}
    return {key: name for key, name in named.items() if name}


def _store_pairs(run: TrainingRun, budget: TrainSettings) -> None:
    edit, teacher = run.config.edit, None
    if edit.teacher and any(len(record.facts) > 1 for record in run.train):
        with blaming(_TEACHER):
            name = _trained(run, _TEACHER, "teacher_training", budget)
        teacher = functools.partial(teachers_texts, run, name, guard="off")
    _logger.info("Making pairs of texts, once.")
    lexicalizer = lexicalizer_of(run.config, run, for_pairs=True)
    for_dev = dataclasses.replace(edit, teacher_records=budget.eval_size or edit.teacher_records)
    pairs = {
        "train": text_pairs(run.train, lexicalizer, edit, teacher),
        "dev": text_pairs(run.dev, lexicalizer, for_dev, teacher),
    }
    if edit.choose_by == "check":
        known = learn_phrasings(itertools.chain(run.train, pairs["train"]))
        run.once(lambda: run.write_files({stored.PHRASINGS: json.dumps(sorted(known), indent=0)}))
        pairs = {split: _passing(each, known) or each for split, each in pairs.items()}
    rows = {split: [[x.source, *x.references, *x.facts] for x in pairs[split]] for split in pairs}
    run.write_once(_PAIRS, lambda: json.dumps(rows, indent=1, ensure_ascii=False))


def _passing(pairs: Sequence[Record], known: set[str]) -> list[Record]:
    """The pairs whose edit the check would accept. The others are not worth learning."""
    return [x for x in pairs if not unheard(known, x.facts, x.source, x.references[0])]


def _budget_of_a_stage(config: Config) -> TrainSettings:
    """The settings of one network's training, with an equal share of `max_minutes`."""
    stages = len(STAGES) * _has_editor(config) * (1 + config.mix.pretrain)
    stages += (config.order.by == "predicted") + sum(
        map(_names_a_config, _writers(config).values())
    )
    minutes = config.train.max_minutes
    return dataclasses.replace(config.train, max_minutes=minutes and minutes / max(1, stages))


def _add_sentence_model(run: TrainingRun, budget: TrainSettings) -> None:
    name = _trained(run, _SENTENCE_MODEL, "sentence_training", budget)
    revision = run.manifest().pinned.get(_SENTENCE_MODEL)
    # All hosts restore together, and only the first one stores the copy.
    model = Seq2SeqModel.load(SavedModel.open(name, revision=revision))
    run.once(lambda: stored.store_sentence_model(model, run))


def _trained(run: TrainingRun, key: str, folder: str, budget: TrainSettings) -> str:
    """Returns the name of the model of `key`. If that names a config, it is trained in `folder`."""
    name = _writers(run.config)[key]
    if not (config := _own_config(name, run.config, budget)):
        return name
    revision = run.manifest().pinned.get(key, config.model.revision)
    config = config.override({"model.revision": revision})
    stage = TrainingRun(config, run.path / folder, final_test=False)
    recipe_for(stage.config).train(stage)
    return str(stage.path)


def _names_a_config(name: str) -> bool:
    return Path(name).suffix == ".py" or name in bundled_names()


def _own_config(name: str, config: Config, budget: TrainSettings) -> Config | None:
    """The config of a model to train, on the run's own data and within its budget."""
    if not _names_a_config(name):
        return None
    own = load_config(name)
    if name == config.edit.teacher and own.train.max_steps and budget.max_steps:
        # Its steps cost several times the editor's.
        budget = dataclasses.replace(budget, max_steps=min(own.train.max_steps, budget.max_steps))
    seq2seq_recipe(own)
    data = dataclasses.replace(config.data, max_facts=own.data.max_facts)
    keys = ["seed", "precision", "parallelism"]
    keys += [key for key in ("max_steps", "max_minutes") if getattr(budget, key) is not None]
    train = dataclasses.replace(own.train, **{key: getattr(budget, key) for key in keys})
    return dataclasses.replace(own, data=data, train=train)
