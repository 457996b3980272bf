"""The model that says single facts for an editing run. The run keeps a copy, and so can move."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.numpy

from d2t_jax.config import DecodeSettings, TextSettings
from d2t_jax.data.cache import LookUp
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError, require
from d2t_jax.models import registry
from d2t_jax.nn.compute import product_dtype
from d2t_jax.systems.felix.lexicalizer import Writer
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.seq2seq.initial_checkpoint import stored_codec
from d2t_jax.systems.seq2seq.system import Model, Seq2Seq

_FOLDER, _SETTINGS, _WEIGHTS = "sentence_model", "model.json", "weights.safetensors"
SETTINGS_FILE = f"{_FOLDER}/{_SETTINGS}"
"""It is written last, and so marks a whole copy."""
_CHUNK = 1024


def store_sentence_model(model: Model, run: RunFolder) -> None:
    folder = RunFolder(run.path / _FOLDER)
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
    """`cached` lets it look up the sentences that this model has written before."""
    require(
        (run.path / SETTINGS_FILE).exists(),
        f"{run.path} has no sentence model yet. Let its training run.",
    )
    folder = RunFolder(run.path / _FOLDER)
    stored = folder.read(_SETTINGS, json.loads)
    stored["decode"]["precision"] = product_dtype(precision)
    system = Seq2Seq(_load(folder, stored))

    def answer(facts: Sequence[Fact]) -> list[list[str]]:
        return system.finished_texts([Record((fact,)) for fact in facts])

    def write(facts: Sequence[Fact]) -> list[list[str]]:
        return [entry.texts for entry in LookUp("sentences", stored).get(facts, answer, _CHUNK)]

    return write if cached else answer


def _load(folder: RunFolder, stored: dict[str, Any]) -> Model:
    text, decode = TextSettings(**stored["text"]), DecodeSettings(**stored["decode"])
    try:
        weights = safetensors.numpy.load((folder.path / _WEIGHTS).read_bytes())
    except safetensors.SafetensorError as error:
        raise UserError(f"Cannot read {folder.path / _WEIGHTS}: {error}") from error
    shape = registry.config_from_json(stored["family"], stored["shape"])
    return Model(shape, weights, stored_codec(folder, text), decode, base="")
