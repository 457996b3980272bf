"""The sizes of the work, and the models with random weights that both sides are timed on.

python -m benchmarks.accelerator.workloads machine --platform=gpu
python -m benchmarks.accelerator.workloads models --data=DIR --output=DIR t5-small t5-base
"""

import argparse
import importlib
import importlib.metadata
import json
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers

from benchmarks import harness
from d2t_jax import runtime
from d2t_jax.config import DataSettings, TextSettings
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError
from d2t_jax.inputs.examples import source_text
from d2t_jax.inputs.tokenizer import EOS, Tokenizer, learn_pieces


class Model(NamedTuple):
    width: int
    heads: int
    layers: int
    vocabulary: int
    batch_size: int
    """The texts of a training step, on both sides."""


MODELS = {
    "t5-small": Model(512, 8, 6, 32128, batch_size=512),
    "t5-base": Model(768, 12, 12, 32128, batch_size=256),
    "t5-tiny": Model(64, 1, 1, 2816, batch_size=16),
    "smollm-135m": Model(576, 9, 30, 49152, batch_size=128),
    "smollm-tiny": Model(192, 3, 1, 2816, batch_size=8),
}


class Workload(NamedTuple):
    models: tuple[str, ...]
    language_model: str
    main_job: Mapping[str, object]
    """The keys in which the main job differs from `transformer_webnlg`."""
    our_steps: int
    peer_steps: int
    compiler: str
    """The backend of `torch.compile`."""
    decoded_inputs: int
    output_tokens: int
    decode_batch: int
    """The inputs that each side searches at once. Our default would vary with the free memory."""


FULL = Workload(
    models=("t5-small", "t5-base"),
    language_model="smollm-135m",
    main_job={"train.batch_size": 256},
    our_steps=100,
    peer_steps=20,
    compiler="inductor",
    decoded_inputs=2048,
    output_tokens=32,
    decode_batch=512,
)
SMALL = Workload(
    models=("t5-tiny",),
    language_model="smollm-tiny",
    main_job={
        **{"data.train_size": 256, "data.max_facts": 3, "data.test_size": 16},
        **{"model.layers": 1, "model.width": 64, "model.hidden_width": 128},
        **{"train.epochs": 6, "train.batch_size": 32, "train.eval_size": 16},
        **{"train.learning_rate": 0.005, "train.warmup_steps": 8},
        **{"text.vocabulary_size": 500, "text.max_tokens": 256},
    },
    our_steps=10,
    peer_steps=4,
    compiler="aot_eager",  # It traces as inductor does, and spares minutes of compiling C++.
    decoded_inputs=32,
    output_tokens=8,
    decode_batch=16,
)

_HEAD_WIDTH = 64
_PIECES, _RECORDS_FOR_PIECES = 2500, 2000
_LIBRARIES = {"jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "torch", "transformers"}


def describe_machine(asked: str) -> dict[str, Any]:
    """Refuses a machine that lacks the device or a package, before any time is spent on it."""
    runtime.start(asked)
    try:
        importlib.import_module("d2t_jax.systems.seq2seq.finetuning")
    except ImportError as error:
        raise UserError(
            f"Training cannot start: {error}. Install d2t_jax's dependencies."
        ) from None
    import jax

    installed = {x.name.replace("_", "-"): x.version for x in importlib.metadata.distributions()}
    return {
        "device": jax.devices()[0].device_kind,
        "cores": harness.CORES,
        "versions": {
            "python": platform.python_version(),
            **{name: installed.get(name, "absent") for name in sorted(_LIBRARIES)},
        },
    }


def learn_tokenizer(records: Sequence[Record]) -> Tokenizer:
    """It has few pieces, so that texts take about as many tokens as with T5's own."""
    return learn_pieces(_sample_texts(records), _PIECES)


def _sample_texts(records: Sequence[Record]) -> list[str]:
    sample = splits.spread(records, _RECORDS_FOR_PIECES)
    sources = [source_text(record, TextSettings()) for record in sample]
    return sources + [text for record in sample for text in record.references]


def _write_byte_tokenizer(records: Sequence[Record], folder: Path) -> None:
    """A language model's kind of tokenizer, whose end token has the id of T5's."""
    tokenizer, special = tokenizers.ByteLevelBPETokenizer(), ["<pad>", "</s>"]
    texts = _sample_texts(records)
    tokenizer.train_from_iterator(texts, _PIECES, show_progress=False, special_tokens=special)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": special[EOS]}))


def write_models(data: str, output: Path, names: Sequence[str]) -> dict[str, Any]:
    """Writes each model in the hub's layout, and describes the data."""
    runtime.start("cpu")
    import numpy as np
    import safetensors.numpy

    from d2t_jax.models.llama import LlamaConfig
    from d2t_jax.models.t5 import T5Config
    from d2t_jax.nn.block import BlockConfig

    settings = DataSettings(path=data)
    records = splits.load_split(settings, "train")
    tokenizer = learn_tokenizer(records)
    for name in names:
        width, heads, layers, vocabulary, _ = MODELS[name]
        (folder := output / name).mkdir(parents=True, exist_ok=True)
        config: T5Config | LlamaConfig
        if name.startswith("t5"):
            block = BlockConfig(width, heads, _HEAD_WIDTH, 4 * width)
            config = T5Config(vocabulary, block, layers, layers)
            (folder / "tokenizer.json").write_text(tokenizer.serialized, encoding="utf-8")
        else:
            sizes = (width, heads, _HEAD_WIDTH, 8 * width // 3)
            block = BlockConfig(
                *sizes, "silu", gated=True, scaled_scores=True, key_heads=heads // 3
            )
            config = LlamaConfig(vocabulary, block, layers, ends=(EOS,))
            _write_byte_tokenizer(records, folder)
        weights = {key: np.array(x) for key, x in config.graphdef().random_weights(0).items()}
        # The end token's logit is then 0, which never ranks among the best of thousands of random
        # ones. Every search runs to its length limit, so both sides write equally many tokens.
        weights["embedding"][EOS] = 0
        stored, tensors, _ = config.to_hub(weights)
        safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        (folder / "config.json").write_text(json.dumps(stored))
    texts = [text for record in records for text in record.references]
    return {
        "data": splits.label(settings),
        "training_texts": len(texts),
        "tokens_per_text": round(sum(map(tokenizer.count, texts)) / len(texts), 1),
    }


if __name__ == "__main__":
    parser = harness.parser("accelerator.workloads", __doc__, with_data=False)
    verbs = parser.add_subparsers(required=True, parser_class=argparse.ArgumentParser)
    machine, models = verbs.add_parser("machine"), verbs.add_parser("models")
    machine.set_defaults(work=lambda flags: describe_machine(flags.platform))
    machine.add_argument("--platform", required=True)
    models.set_defaults(work=lambda flags: write_models(flags.data, flags.output, flags.names))
    models.add_argument("--data", required=True)
    models.add_argument("--output", type=Path, required=True)
    models.add_argument("names", nargs="+", choices=MODELS)
    harness.run(parser, lambda flags: harness.show(flags.work(flags)))
