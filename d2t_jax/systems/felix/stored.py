"""What an editing run stores besides its config, and the system that it makes."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

import tokenizers

from d2t_jax.config import Config
from d2t_jax.errors import UserError, require
from d2t_jax.inputs.templates import Templates
from d2t_jax.models.felix import FelixConfig
from d2t_jax.models.gpt2 import LanguageModel
from d2t_jax.nn.compute import product_dtype
from d2t_jax.systems.felix.arranging import Arranger
from d2t_jax.systems.felix.editor import Editor, Felix
from d2t_jax.systems.felix.fusing import Editing
from d2t_jax.systems.felix.lexicalizer import Fluency, Lexicalizer
from d2t_jax.systems.felix.orderer import load_predictor
from d2t_jax.systems.felix.sentence_model import sentence_writer
from d2t_jax.systems.felix.tasks import STAGES
from d2t_jax.systems.felix.token_edits import Vocabulary
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.saved_model import SavedModel

TEMPLATES, TOKENIZER = "templates.json", "tokenizer.json"
# What the baseline without an editor can change when it generates.
_OF_TEMPLATES = {
    "edit.templates",
    "edit.language_model",
    "edit.force_keep",
    "edit.mend",
    "edit.group_facts",
    "edit.split_clauses",
    "order.by",
    "decode.precision",
}


def load_editing(model: SavedModel, cached: bool = True) -> Editing:
    """`cached` lets it look up the sentences that its model has written before."""
    run, config, overrides = model.folder, model.config, model.overrides
    manifest = model.manifest or run.manifest()
    settings, replaced = config.edit, "edit.templates" in overrides
    for key in overrides.keys() - _OF_TEMPLATES if config.model.kind == "templates" else ():
        raise UserError(f"{key} does not apply to model.kind=templates. Leave it out.")
    require(
        bool(settings.templates) or not replaced,
        "Templates are mined in training only. Name a file of them, or leave the run's own.",
    )
    require(
        config.order.by != "predicted" or manifest.config.order.by == "predicted",
        f"{run.path} has no ordering model. Train a run with order.by=predicted.",
    )
    templates = Templates.read(settings.templates) if replaced else stored_templates(run)
    editor, dtype = None, product_dtype(config.decode.precision)
    if config.model.kind == "felix":
        editor = Editor(load_felix(run), settings, dtype)
    scorer = fluency(config, manifest.pinned.get(str(settings.language_model)))
    # Templates that the user names take the place of all the run's sentences.
    writes = settings.sentence_model and not replaced
    writer = sentence_writer(run, config.decode.precision, cached) if writes else None
    arranger = None
    if settings.split_clauses or config.order.by != "none":
        predictor = load_predictor(run, dtype) if config.order.by == "predicted" else None
        arranger = Arranger(settings.split_clauses, settings.mend, predictor)
    lexicalizer = Lexicalizer(templates, scorer, settings, writer)
    return Editing(lexicalizer, editor, scorer, settings, arranger, config.order.by == "gold")


def load_felix(run: RunFolder) -> Felix:
    manifest = run.manifest()
    require(
        manifest.family == "felix", f"{run.path} holds no FELIX. Give a run with model.kind=felix."
    )
    shape = manifest.model_config(FelixConfig.from_json)
    weights = {
        name: run.best_weights(stage.graphdef(shape).shapes, name) for name, stage in STAGES.items()
    }
    return Felix(shape, stored_vocabulary(run), **weights)


def stored_vocabulary(run: RunFolder) -> Vocabulary:
    return Vocabulary(run.read(TOKENIZER, tokenizers.Tokenizer.from_str))


def stored_templates(run: RunFolder) -> Templates:
    return run.read(TEMPLATES, lambda text: Templates(json.loads(text)))


def fluency(config: Config, revision: str | None) -> Fluency | None:
    """The language model is loaded when it is first asked."""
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
