"""A folder that transformers loads."""

import dataclasses
import json
from pathlib import Path

import safetensors.numpy

from d2t_jax.errors import require
from d2t_jax.inputs.tokenizer import EOS, PAD
from d2t_jax.matching import knowledge
from d2t_jax.models import families
from d2t_jax.runs.loading import EXPORT_SETTINGS, EXPORT_VERSION
from d2t_jax.systems.seq2seq.system import Model


def write(model: Model, folder: Path) -> None:
    family = families.family(model.shape)
    require(family != "transformer", "transformers has no such model. Use --format=stablehlo.")
    hub_format = families.hub_format(family)
    shape = hub_format.write_shape(model.shape)
    tensors = hub_format.write_weights(model.shape, model.weights)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    text, decode = model.codec.settings, model.decode
    pieces = {index: piece for piece, index in model.codec.tokenizer.vocabulary.items()}
    files = {
        "config.json": shape,
        "tokenizer_config.json": {
            # The family's own class would rebuild the tokenizer, and lose our changes.
            "tokenizer_class": "PreTrainedTokenizerFast",
            "pad_token": pieces[PAD],
            "eos_token": pieces[EOS],
            "split_special_tokens": True,
            "clean_up_tokenization_spaces": False,
            "model_input_names": ["input_ids", "attention_mask"],
            "model_max_length": text.max_tokens,
        },
        "generation_config.json": {
            "decoder_start_token_id": shape["decoder_start_token_id"],
            "forced_bos_token_id": getattr(model.shape, "first_token", None),
            "pad_token_id": PAD,
            "eos_token_id": EOS,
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
