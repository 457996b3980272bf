"""Stores, loads and exports the parts of an editing run: templates, FELIX and a sentence model."""

import dataclasses
import functools
import hashlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
import tokenizers
from jaxtyping import Array, Float

from d2t_jax.config import Config, DecodeSettings, EditSettings, TextSettings
from d2t_jax.data.cache import LookUp
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError, require
from d2t_jax.inputs.templates import Templates
from d2t_jax.models import bert, felix, hub, registry
from d2t_jax.models.felix import FelixConfig, Ids
from d2t_jax.models.gpt2 import LanguageModel
from d2t_jax.nn.compute import product_dtype
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix.content_ordering import ContentOrdering
from d2t_jax.systems.felix.editor import Editor, Felix
from d2t_jax.systems.felix.fusing import AnyEditor, Editing
from d2t_jax.systems.felix.lexicalizer import Fluency, Lexicalizer, Writer
from d2t_jax.systems.felix.shortest_join import ShortestJoin
from d2t_jax.systems.felix.tagging import tag_and_point
from d2t_jax.systems.felix.tasks import STAGES
from d2t_jax.systems.felix.token_edits import Vocabulary
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.saved_model import EXPORT_VERSION, SavedModel
from d2t_jax.systems.seq2seq.initial_checkpoint import stored_codec
from d2t_jax.systems.seq2seq.system import Seq2Seq, Seq2SeqModel

TEMPLATES, TOKENIZER, PHRASINGS = "templates.json", "tokenizer.json", "phrasings.json"
# What the baselines without FELIX can change when they generate.
_OF_TEMPLATES = {
    "edit.templates",
    "edit.language_model",
    "edit.start",
    "edit.force_keep",
    "edit.mend",
    "edit.group_facts",
    "edit.split_clauses",
    "order.by",
    "decode.precision",
}
_SENTENCE_MODEL, _SETTINGS, _WEIGHTS = "sentence_model", "model.json", "weights.safetensors"
SENTENCE_SETTINGS = f"{_SENTENCE_MODEL}/{_SETTINGS}"
"""The run keeps a copy of its sentence model. This file is written last, and marks it whole."""
_CHUNK = 1024


def load_editing(model: SavedModel, cached: bool = True) -> Editing:
    """Builds a run's system. With `cached`, its sentence model reuses earlier sentences."""
    run, config, overrides = model.folder, model.config, model.overrides
    manifest = model.manifest or run.manifest()
    settings, kind, replaced = config.edit, config.model.kind, "edit.templates" in overrides
    for key in overrides.keys() - _OF_TEMPLATES if kind != "felix" else ():
        raise UserError(f"{key} does not apply to model.kind={kind}. Leave it out.")
    require(
        bool(settings.templates) or not replaced,
        "Templates are mined in training only. Name a file of them, or leave the run's own.",
    )
    require(
        config.order.by != "predicted" or manifest.config.order.by == "predicted",
        f"{run.path} has no ordering model. Train a run with order.by=predicted.",
    )
    require(
        settings.choose_by != "check" or manifest.config.edit.choose_by == "check",
        f"{run.path} has learned no phrasings to check by. Train a run with edit.choose_by=check.",
    )
    templates = Templates.read(settings.templates) if replaced else stored_templates(run)
    editor: AnyEditor | None = None
    dtype = product_dtype(config.decode.precision)
    if kind == "felix":
        editor = Editor(load_felix(run), settings, config.decode.precision)
    elif kind == "rule":
        editor = ShortestJoin()
        settings = dataclasses.replace(settings, keep_words=True, candidates=1, choose_by="fluency")
    scorer = fluency(config, manifest.pinned.get(str(settings.language_model)))
    # Templates that the user names take the place of all the run's sentences.
    writes = settings.sentence_model and not replaced
    writer = sentence_writer(run, config.decode.precision, cached) if writes else None
    content_ordering = None
    if settings.split_clauses or config.order.by != "none":
        from d2t_jax.systems.felix.orderer import load_predictor  # It imports all of training.

        predictor = load_predictor(run, dtype) if config.order.by == "predicted" else None
        content_ordering = ContentOrdering(settings.split_clauses, settings.mend, predictor)
    lexicalizer = Lexicalizer(templates, scorer, settings, writer)
    checks = kind == "felix" and settings.choose_by == "check"
    phrasings = frozenset(run.read(PHRASINGS, json.loads) if checks else ())
    is_gold = config.order.by == "gold"
    return Editing(lexicalizer, editor, scorer, settings, content_ordering, is_gold, phrasings)


def load_felix(run: RunFolder) -> Felix:
    manifest = run.manifest()
    require(
        manifest.family == "felix", f"{run.path} holds no FELIX. Give a run with model.kind=felix."
    )
    model_config = manifest.model_config(FelixConfig.from_json)
    weights = {
        name: run.best_weights(stage.graphdef(model_config).shapes, name)
        for name, stage in STAGES.items()
    }
    return Felix(model_config, stored_vocabulary(run), **weights)


def stored_vocabulary(run: RunFolder) -> Vocabulary:
    return Vocabulary(run.read(TOKENIZER, tokenizers.Tokenizer.from_str))


def stored_templates(run: RunFolder) -> Templates:
    return run.read(TEMPLATES, lambda text: Templates(json.loads(text)))


def fluency(config: Config, revision: str | None) -> Fluency | None:
    """A function that scores texts under GPT-2, which it loads at its first call."""
    if (name := config.edit.language_model) is None:
        return None
    # The working directory may have changed by then.
    place = str(Path(name).resolve()) if Path(name).is_dir() else name
    load = functools.cache(lambda: LanguageModel(place, revision, config.decode.precision))

    def scores(texts: Sequence[str]) -> list[float]:
        # A text that is too long for it is never preferred.
        encodings = load().tokenizer.encode_batch(list(texts))
        fits = [0 < len(encoding) <= load().max_length for encoding in encodings]
        some = [text for text, fit in zip(texts, fits, strict=True) if fit]
        found = iter(load().mean_log_probabilities(some))
        return [next(found) if fit else float("-inf") for fit in fits]

    return scores


def store_sentence_model(model: Seq2SeqModel, run: RunFolder) -> None:
    folder = RunFolder(run.path / _SENTENCE_MODEL)
    folder.write_files(model.codec.files())
    weights = safetensors.numpy.save({k: np.ascontiguousarray(x) for k, x in model.weights.items()})
    (folder.path / _WEIGHTS).write_bytes(weights)
    search = model.decode.searching()
    stored = {
        "family": model.model_config.family,
        "shape": dataclasses.asdict(model.model_config),
        "text": dataclasses.asdict(model.codec.settings),
        "decode": dataclasses.asdict(search),
        "digest": hashlib.sha256(weights + repr(model.codec.files()).encode()).hexdigest(),
    }
    folder.write_files({_SETTINGS: json.dumps(stored, indent=2) + "\n"})


def sentence_writer(run: RunFolder, precision: str, cached: bool = True) -> Writer:
    """The run's sentence model. With `cached`, it looks up the sentences that it has written."""
    require(
        (run.path / SENTENCE_SETTINGS).exists(),
        f"{run.path} has no sentence model yet. Let its training run.",
    )
    folder = RunFolder(run.path / _SENTENCE_MODEL)
    stored = folder.read(_SETTINGS, json.loads)
    stored["decode"]["precision"] = product_dtype(precision)
    system = Seq2Seq(_load_sentence_model(folder, stored))

    def answer(facts: Sequence[Fact]) -> list[list[str]]:
        return system.finished_texts([Record((fact,)) for fact in facts])

    def write(facts: Sequence[Fact]) -> list[list[str]]:
        return [entry.texts for entry in LookUp("sentences", stored).get(facts, answer, _CHUNK)]

    return write if cached else answer


def _load_sentence_model(folder: RunFolder, stored: dict[str, Any]) -> Seq2SeqModel:
    text, decode = (
        TextSettings(**stored["text"]),
        DecodeSettings(**stored["decode"] | {"exact": True}),
    )
    try:
        weights = safetensors.numpy.load((folder.path / _WEIGHTS).read_bytes())
    except safetensors.SafetensorError as error:
        raise UserError(f"Cannot read {folder.path / _WEIGHTS}: {error}") from error
    model_config = registry.find_family(stored["family"]).from_json(stored["shape"])
    return Seq2SeqModel(model_config, weights, stored_codec(folder, text), decode)


def export_felix(model: Felix, settings: EditSettings, folder: Path) -> None:
    model_config, vocabulary = model.config, model.vocabulary
    tagger, inserter = felix.graphdef(model_config), bert.graphdef(model_config.bert)

    def tag(
        weights: Weights, tokens: Ids, rules: Ids, types: Ids | int = 0
    ) -> tuple[Ids, Float[Array, "rows n n"]]:
        network, keep_bias = tagger.bind(weights), -settings.boldness
        return tag_and_point(network, keep_bias, _segments(tokens), tokens, rules, types)

    def insert(weights: Weights, tokens: Ids, types: Ids) -> Float[Array, "rows n vocab"]:
        network = inserter.bind(weights)
        return network.logits(network(tokens, _segments(tokens), types).states[-1])

    lengths = {
        "tagger": settings.window,
        "inserter": min(2 * settings.window, model_config.max_length),
    }
    lower = functools.partial(jax.export.export, platforms=("cpu", "cuda", "tpu"))
    for name, run, plan in (("tagger", tag, tagger), ("inserter", insert, inserter)):
        ids = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, {lengths[name]}"), jnp.int32)
        inputs = 3 if name == "tagger" and settings.mark_entities else 2
        exported = lower(jax.jit(run))(plan.shapes, *[ids] * inputs)
        (folder / f"{name}.stablehlo").write_bytes(exported.serialize())
        hub.save_tensors(folder / f"{name}.safetensors", getattr(model, name))
    stored = {"format_version": EXPORT_VERSION, "system": "editing", "lengths": lengths}
    stored |= {"mark_entities": settings.mark_entities, "fill_in_turn": settings.fill_in_turn}
    (folder / "stablehlo.json").write_text(json.dumps(stored, indent=2) + "\n")
    vocabulary.tokenizer.save(str(folder / "tokenizer.json"))
    shutil.copyfile(Path(__file__).with_name("felix_card.md"), folder / "README.md")


def _segments(tokens: Ids) -> Ids:
    return (tokens > 0).astype(jnp.int32)
