"""Exports a model for transformers, or its whole search as StableHLO with a script to run it."""

import dataclasses
import inspect
import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import jinja2
import numpy as np
import safetensors.numpy
from jaxtyping import Array, Int

from d2t_jax.data.records import Fact
from d2t_jax.decoding.programs import decode_batch
from d2t_jax.inputs import linearization, stand_ins
from d2t_jax.matching import knowledge
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.saved_model import EXPORT_SETTINGS, EXPORT_VERSION
from d2t_jax.systems.seq2seq.system import Model

_SHORTEST_SOURCE = 64
_EXAMPLE = (
    Fact("Ada_Lovelace", "birthPlace", "London"),
    Fact("Ada_Lovelace", "field", "Mathematics"),
    Fact("London", "country", "England"),
)


def export(model: Model, kind: str, folder: Path) -> None:
    """An export searches, and never samples."""
    model = dataclasses.replace(model, decode=model.decode.searching())
    folder.mkdir(parents=True, exist_ok=True)
    {"hf": _write_hf, "stablehlo": _write_stablehlo}[kind](model, folder)
    texts = {
        **model.codec.files(),
        "linearization.py": inspect.getsource(linearization),
        "stand_ins.py": inspect.getsource(stand_ins),
        "README.md": _model_card(model, kind),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def _write_hf(model: Model, folder: Path) -> None:
    stored, tensors, generation = model.shape.to_hub(model.weights)
    pad, eos = model.shape.special_ids
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    text, decode = model.codec.settings, model.decode
    pieces = {index: piece for piece, index in model.codec.tokenizer.vocabulary.items()}
    files = {
        "config.json": stored,
        "tokenizer_config.json": {
            # The family's own class would rebuild the tokenizer, and lose our changes.
            "tokenizer_class": "PreTrainedTokenizerFast",
            "pad_token": pieces[pad],
            "eos_token": pieces[eos],
            "split_special_tokens": True,
            "clean_up_tokenization_spaces": False,
            "model_input_names": ["input_ids", "attention_mask"],
            "model_max_length": text.max_tokens,
        },
        "generation_config.json": {
            **generation,
            "pad_token_id": pad,
            "eos_token_id": eos,
            "num_beams": decode.beam_size,
            "max_new_tokens": decode.length_limit(text.max_tokens),
            # transformers refuses a length penalty without beams.
            **({"length_penalty": decode.length_penalty} if decode.beam_size > 1 else {}),
        },
        EXPORT_SETTINGS: {
            "format_version": EXPORT_VERSION,
            "model": {"name": model.base},
            "data": dict(model.columns),
            "text": dataclasses.asdict(text),
            "decode": dataclasses.asdict(decode),
        },
    }
    (folder / knowledge.FILE).write_text(model.knowledge.to_json(), encoding="utf-8")
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


def _write_stablehlo(model: Model, folder: Path) -> None:
    """One program for each input length, with any batch size. Weights are its first argument."""
    plan = model.shape.graphdef()

    @jax.jit
    def decode(weights: Weights, tokens: Int[Array, "batch source"]) -> Int[Array, "batch target"]:
        return decode_batch(plan.bind(weights), tokens, model.decode).tokens[:, 0]

    longest = model.codec.settings.max_tokens
    lengths = sorted({min(longest, _SHORTEST_SOURCE << n) for n in range(longest.bit_length())})
    for length in lengths:
        tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, {length}"), jnp.int32)
        exported = jax.export.export(decode, platforms=("cpu", "cuda", "tpu"))(plan.shapes, tokens)
        (folder / f"decode_{length}.stablehlo").write_bytes(exported.serialize())
    weights = {name: np.asarray(weight) for name, weight in model.weights.items()}
    safetensors.numpy.save_file(weights, folder / "weights.safetensors")
    settings = {
        "format_version": EXPORT_VERSION,
        "lengths": lengths,
        "text": dataclasses.asdict(model.codec.settings),
    }
    (folder / "stablehlo.json").write_text(json.dumps(settings, indent=2) + "\n")
    shutil.copyfile(Path(__file__).with_name("run_stablehlo.py"), folder / "run.py")


def _model_card(model: Model, kind: str) -> str:
    text = model.codec.settings
    template = Path(__file__).with_name("model_card.md.jinja").read_text(encoding="utf-8")
    return jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True).render(
        kind=kind,
        family=model.shape.family,
        base=None if Path(model.base).exists() or model.base == "transformer" else model.base,
        facts=[list(fact) for fact in _EXAMPLE],
        source=text.prefix + linearization.linearize(_EXAMPLE, text.linearization),
        text=text,
        decode=model.decode,
    )
