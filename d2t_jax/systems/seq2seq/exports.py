"""Exports a model for transformers or CTranslate2, or its whole search as StableHLO."""

import dataclasses
import inspect
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jinja2
import numpy as np
from jaxtyping import Array, Int

from d2t_jax.data.records import Fact, Record
from d2t_jax.decoding.programs import decode_batch
from d2t_jax.errors import require
from d2t_jax.files import is_remote
from d2t_jax.inputs import linearization, stand_ins
from d2t_jax.inputs.chat import ChatCodec, ChatTokenizer
from d2t_jax.inputs.examples import source_text
from d2t_jax.inputs.settings import LINEARIZATIONS
from d2t_jax.matching import profile
from d2t_jax.models import hub
from d2t_jax.nn.weights import Weights
from d2t_jax.systems import stored_plugins
from d2t_jax.systems.saved_model import EXPORT_SETTINGS, EXPORT_VERSION
from d2t_jax.systems.seq2seq import for_ctranslate2
from d2t_jax.systems.seq2seq.exported_plugin import write_linearization
from d2t_jax.systems.seq2seq.initial_checkpoint import TOKENS_FILE
from d2t_jax.systems.seq2seq.system import Seq2SeqModel

_SHORTEST_SOURCE = 64
_CT2_MODEL = "model"
_EXAMPLE = (
    Fact("Ada_Lovelace", "birthPlace", "London"),
    Fact("Ada_Lovelace", "field", "Mathematics"),
    Fact("London", "country", "England"),
)


def export(model: Seq2SeqModel, kind: str, folder: Path) -> None:
    """Writes the files into `folder`. An export always searches, even if the model samples."""
    model = dataclasses.replace(model, decode=model.decode.searching())
    folder.mkdir(parents=True, exist_ok=True)
    if plugin := LINEARIZATIONS.plugin(model.codec.settings.linearization):
        write_linearization(plugin, folder, _EXAMPLE)
        require(
            kind != "peft" or not _needs_bytes(model),
            "An adapter for PEFT goes with T5's own tokenizer, which cannot spell the marks of "
            f"the {plugin}. Use --format=hf.",
        )
    tokenizers = {}
    if kind != "peft":  # An adapter goes with its base model's weights and tokenizer.
        writers = {"hf": _write_hf, "ctranslate2": _write_ct2, "stablehlo": _write_stablehlo}
        writers[kind](model, folder)
        tokenizers = model.codec.files()
    texts = {
        **tokenizers,
        "stand_ins.py": inspect.getsource(stand_ins),
        "README.md": _model_card(model, kind, folder),
    }
    if plugin:
        texts |= stored_plugins.files([plugin])
    else:
        texts["linearization.py"] = inspect.getsource(linearization)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def _needs_bytes(model: Seq2SeqModel) -> bool:
    """Whether the format of an input has characters for which we have added byte tokens."""
    vocabulary, tokens = model.codec.tokenizer.vocabulary, model.codec.encoded(Record(_EXAMPLE))[1]
    is_added = model.codec.tokenizer.is_unigram and not isinstance(model.codec, ChatCodec)
    return is_added and any(x.startswith("<0x") and vocabulary[x] in tokens for x in vocabulary)


def _write_hf(model: Seq2SeqModel, folder: Path) -> None:
    stored, tensors, generation = model.model_config.to_hub(model.weights)
    pad, eos = model.model_config.special_ids
    hub.save_tensors(folder / "model.safetensors", tensors)
    text, decode = model.codec.settings, model.decode
    files = {
        "config.json": stored,
        "tokenizer_config.json": _tokenizer_config(model),
        "generation_config.json": {
            "pad_token_id": pad,
            "eos_token_id": eos,
            **generation,
            "num_beams": decode.beam_size,
            "max_new_tokens": decode.length_limit(text.max_tokens),
            # transformers refuses a length penalty without beams.
            **({"length_penalty": decode.length_penalty} if decode.beam_size > 1 else {}),
        },
        EXPORT_SETTINGS: {
            "format_version": EXPORT_VERSION,
            "model": {"name": _hub_id(model) or model.model_config.family},
            "data": dict(model.columns),
            "text": dataclasses.asdict(text),
            "decode": dataclasses.asdict(decode),
        },
    }
    (folder / profile.FILE).write_text(model.profile.to_json(), encoding="utf-8")
    if model.learned_tokens:
        (folder / TOKENS_FILE).write_text(json.dumps(model.learned_tokens))
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


def _tokenizer_config(model: Seq2SeqModel) -> dict[str, Any]:
    tokenizer, (pad, eos) = model.codec.tokenizer, model.model_config.special_ids
    pieces = {index: piece for piece, index in tokenizer.vocabulary.items()}
    if isinstance(tokenizer, ChatTokenizer):
        return {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "chat_template": tokenizer.chat.template,
            **{role: piece for role, piece in tokenizer.chat.named_tokens.items() if piece},
            "pad_token": pieces[eos],
            "padding_side": "left",
            "clean_up_tokenization_spaces": False,
            "model_input_names": ["input_ids", "attention_mask"],
        }
    usual = {"unk_token": "<unk>", "bos_token": "<s>"}
    return {
        "tokenizer_class": "PreTrainedTokenizerFast",
        # T5Tokenizer ignores most of tokenizer.json, and would give other ids without a warning.
        # It alone reads this key, and fails on anything but a number.
        "extra_ids": "Load this tokenizer with AutoTokenizer. T5Tokenizer would give wrong ids.",
        "pad_token": pieces[pad],
        "eos_token": pieces[eos],
        **{role: piece for role, piece in usual.items() if piece in tokenizer.vocabulary},
        # CTranslate2 knows tokens by name, so each spare row of the embedding needs its own.
        "additional_special_tokens": [
            f"<spare_{row}>" for row in range(tokenizer.size, model.model_config.vocabulary)
        ],
        "split_special_tokens": True,
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": model.codec.settings.max_tokens,
    }


def _write_ct2(model: Seq2SeqModel, folder: Path) -> None:
    require(
        model.model_config.family in ("t5", "bart"),
        "Only a T5 or a BART is exported for CTranslate2. Choose another --format.",
    )
    for_ctranslate2.require_converter()
    if not model.model_config.takes_shortlist:
        model = dataclasses.replace(model, learned_tokens=())
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        export(model, "hf", Path(scratch))
        for_ctranslate2.convert(Path(scratch), folder / _CT2_MODEL)


def _write_stablehlo(model: Seq2SeqModel, folder: Path) -> None:
    """One program for each input length, with any batch size. Weights are its first argument."""
    require(
        not isinstance(model.codec.tokenizer, ChatTokenizer),
        "A language model cannot be exported as StableHLO. Use --format=hf.",
    )
    graphdef, search = (
        model.model_config.graphdef(),
        dataclasses.replace(model.decode, precision="float32"),
    )

    @jax.jit
    def decode(weights: Weights, tokens: Int[Array, "batch source"]) -> Int[Array, "batch target"]:
        return decode_batch(graphdef.bind(weights), tokens, search).tokens[:, 0]

    longest = model.codec.settings.max_tokens
    lengths = sorted({min(longest, _SHORTEST_SOURCE << n) for n in range(longest.bit_length())})
    for length in lengths:
        tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, {length}"), jnp.int32)
        exported = jax.export.export(decode, platforms=("cpu", "cuda", "tpu"))(
            graphdef.shapes, tokens
        )
        (folder / f"decode_{length}.stablehlo").write_bytes(exported.serialize())
    weights = {name: np.asarray(weight) for name, weight in model.weights.items()}
    hub.save_tensors(folder / "weights.safetensors", weights)
    settings = {
        "format_version": EXPORT_VERSION,
        "lengths": lengths,
        "special_ids": model.model_config.special_ids._asdict(),
        "text": dataclasses.asdict(model.codec.settings),
    }
    (folder / "stablehlo.json").write_text(json.dumps(settings, indent=2) + "\n")
    shutil.copyfile(Path(__file__).with_name("run_stablehlo.py"), folder / "run.py")


def _hub_id(model: Seq2SeqModel) -> str | None:
    """The base model's name, unless it is a path, which means nothing to an export's readers."""
    is_path = model.base.startswith(("/", ".", "~")) or is_remote(model.base)
    is_named = model.base != model.model_config.family
    return model.base if is_named and not is_path and not Path(model.base).exists() else None


def _model_card(model: Seq2SeqModel, kind: str, folder: Path) -> str:
    text = model.codec.settings
    template = Path(__file__).with_name("model_card.md.jinja").read_text(encoding="utf-8")
    return jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True).render(
        kind=kind,
        has_shortlist=(folder / _CT2_MODEL / for_ctranslate2.MAP_FILE).exists(),
        chat=model.codec.tokenizer if isinstance(model.codec.tokenizer, ChatTokenizer) else None,
        family=model.model_config.family,
        base=_hub_id(model),
        facts=[list(fact) for fact in _EXAMPLE],
        source=source_text(Record(_EXAMPLE), text),
        is_built_in=text.linearization in LINEARIZATIONS.built_in,
        text=text,
        ids=model.model_config.special_ids,
        decode=model.decode,
    )
