"""A T5 small enough to train in a test, and data for it."""

import contextlib
import importlib
import io
import json
import logging
import os
import random
import string
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import tokenizers

from d2t_jax.checking import entailment
from d2t_jax.config import Config
from d2t_jax.data.readers import record_to_json
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.settings import TextSettings
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.models import bert, hub
from d2t_jax.models.t5 import T5Config
from d2t_jax.models.transformer import TransformerConfig, block_config
from d2t_jax.nn.block import BlockConfig
from d2t_jax.systems.seq2seq.finetuning import Seq2SeqTask

NAMES = ["Ada", "Bo", "Cy", "Dee", "Eli", "Fay", "Harper", "Parker"]
VALUES = ["red", "blue", "green", "tea", "jazz", "chess"]
WORDS = [*NAMES, *VALUES, "likes", "hates", "and", "The", "|"]
PIECES = [
    *((special, 0.0) for special in ("<pad>", "</s>", "<unk>")),
    *((f"▁{word}", -3.0) for word in WORDS),
    *((letter, -8.0) for letter in "▁" + string.ascii_letters + string.digits + ".,:;|-'\"()/>é"),
    ("<extra_id_0>", 0.0),
]
TOKENIZER = Tokenizer.from_pieces(PIECES)
CODEC = TextCodec(TOKENIZER, TextSettings())
SHAPE = T5Config(384, BlockConfig(32, 2, 16, 64), encoder_layers=1, decoder_layers=2)
SHAPE_V11 = T5Config(
    384,
    BlockConfig(32, 3, 8, 48, "gelu_tanh", gated=True),
    2,
    1,
    tied_head=False,
    scaled_output=False,
)
SHAPE_BART = TransformerConfig(384, block_config(32, 2, 64, "gelu"), 1, 1, learned_positions=512)


def records(count, seed=0):
    choose = random.Random(seed)
    made = []
    for index in range(count):
        name = choose.choice(NAMES)
        said = [
            (choose.choice(["likes", "hates"]), choose.choice(VALUES)) for _ in range(1 + index % 3)
        ]
        text = f"{name} " + " and ".join(" ".join(pair) for pair in said)
        references = (f"{text}.", f"The {text}.", text)[: 1 + index % 4]
        made.append(Record(tuple(Fact(name, *pair) for pair in said), references, str(index)))
    return made


def write_records(path, some):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record_to_json(each)) + "\n" for each in some))
    return path


def write_model(folder, shape=SHAPE):
    folder.mkdir(parents=True, exist_ok=True)
    stored, tensors, _ = shape.to_hub(shape.graphdef().random_weights(0))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(stored))
    (folder / "tokenizer.json").write_text(TOKENIZER.serialized, encoding="utf-8")
    return folder


def write_gpt2(folder, positions=128):
    pieces = ["<end>", *tokenizers.pre_tokenizers.ByteLevel.alphabet()]
    stored = {"model_type": "gpt2", "vocab_size": len(pieces), "bos_token_id": 0}
    stored |= {"n_embd": 8, "n_head": 2, "n_layer": 2, "n_positions": positions}
    shapes = {"wte.weight": (len(pieces), 8), "wpe.weight": (positions, 8)}
    block = {"ln_1": (8,), "attn.c_attn": (8, 24), "attn.c_proj": (8, 8)}
    block |= {"ln_2": (8,), "mlp.c_fc": (8, 32), "mlp.c_proj": (32, 8)}
    layers = {f"h.{index}.{name}": shape for index in range(2) for name, shape in block.items()}
    for name, shape in (layers | {"ln_f": (8,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    draw = np.random.default_rng(0).standard_normal
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {name: draw(shape, np.float32) / 2 for name, shape in shapes.items()}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(stored))
    ids = {piece: index for index, piece in enumerate([pieces[0], *sorted(pieces[1:])])}
    tokenizers.ByteLevelBPETokenizer(ids, []).save(str(folder / "tokenizer.json"))
    return folder


def write_bert(folder, more_words=(), width=16):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *WORDS, *more_words]
    stored = {"model_type": "bert", "vocab_size": len(words), "type_vocab_size": 2}
    stored |= {"hidden_size": width, "intermediate_size": 32, "num_attention_heads": 2}
    stored |= {"num_hidden_layers": 1, "max_position_embeddings": 64}
    weights = bert.graphdef(bert.read_config(stored, with_head=True)).random_weights(0)
    folder.mkdir(parents=True, exist_ok=True)
    tensors = hub.write_weights(weights, lambda name: bert.hub_names(name)[0])
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(stored))
    ids = {word: index for index, word in enumerate(words)}
    tokenizers.BertWordPieceTokenizer(ids, lowercase=False).save(str(folder / "tokenizer.json"))
    return folder


def write_doubter(folder, doubts=True):
    """A real BERT classifier that finds entailment in every pair without the word "hates".

    Only that word has an embedding, and uniform attention carries it to the first token.
    Without `doubts`, it finds entailment in every pair.
    """
    write_bert(folder)
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    word = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).token_to_id("hates")
    for name, tensor in tensors.items():
        tensors[name] = tensor = np.full_like(tensor, name.endswith("LayerNorm.weight"))
        if name.endswith(("value.weight", "attention.output.dense.weight")):
            np.fill_diagonal(tensor, 1)
        elif name.endswith("word_embeddings.weight"):
            tensor[word, 0] = doubts
    for layer, size in (("bert.pooler.dense", 16), ("classifier", 2)):
        tensors[f"{layer}.weight"] = np.eye(size, 16, dtype=np.float32)
        tensors[f"{layer}.bias"] = np.zeros(size, np.float32)
    tensors["classifier.weight"] *= 20
    tensors["classifier.bias"][1] = 10
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    stored = json.loads((folder / "config.json").read_text())
    labels = {"id2label": {0: "neutral", 1: "entailment"}}
    (folder / "config.json").write_text(json.dumps(stored | labels))
    return folder


def write_hub_cache(folder):
    """A Hugging Face cache that holds a trusting classifier under the entailment model's name."""
    repository = folder / f"models--{entailment.MODEL.replace('/', '--')}"
    write_doubter(repository / "snapshots" / hub._PINNED[entailment.MODEL], doubts=False)
    return folder


def config(**keys):
    """Keys are written with two underscores, as in train__seed."""
    base = {"train.batch_size": 16, "train.precision": "float32", "decode.precision": "float32"}
    base |= {"train.log_every": 1, "train.warmup_steps": 2, "train.learning_rate": 0.01}
    base["train.max_warmup_share"] = None  # Tests compare runs of different lengths.
    base["data.keep_overlap"] = True  # So few names and values give the splits equal inputs.
    return Config().override(base | {key.replace("__", "."): x for key, x in keys.items()})


def task(settings, train=None, dev=(), shape=SHAPE):
    return Seq2SeqTask(settings, shape, CODEC, records(60) if train is None else train, dev)


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def losses(folder):
    return [row["loss"] for row in metrics(folder) if "loss" in row]


def start(verb, *flags, devices=1, wrapper=(), **options):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    return subprocess.Popen(
        [*wrapper, sys.executable, "-m", f"d2t_jax.{verb}", *map(str, flags)],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment} | options,
        encoding="utf-8",
    )


def run(verb, *flags, status=0, **options):
    """Runs a command as a user would, and returns its standard output and error."""
    process = start(verb, *flags, **options)
    out, err = process.communicate(timeout=600)
    assert process.returncode == status, err
    assert "Traceback" not in err, err
    return out, err


def call(verb, *flags, status=0, cwd="."):
    """As `run`, but in this process, which spares importing and compiling everything again."""
    out, err = io.StringIO(), io.StringIO()
    logger = logging.getLogger("d2t_jax")
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        # These two set up a whole process, and would outlive the test.
        patch.setattr("d2t_jax.command._log_to_stderr", lambda: None)
        patch.setattr("d2t_jax.runtime.start", lambda *_: None)
        patch.setattr(logger, "handlers", [logging.StreamHandler(err)])
        patch.setattr(sys, "argv", [verb, *map(str, flags)])
        patch.chdir(cwd)
        level = logger.level
        logger.setLevel(logging.INFO)
        try:
            with pytest.raises(SystemExit) as stop:
                importlib.import_module(f"d2t_jax.{verb}").main()
        finally:
            logger.setLevel(level)
    assert (stop.value.code or 0) == status, err.getvalue()
    return out.getvalue(), err.getvalue()


def write_fusions(folder, count=40):
    """Rows in DiscoFuse's format, one in four with "but" and one in four in reverse."""
    header = [f"{x}coherent_{n}_sentence" for x in ("", "in") for n in ("first", "second")]
    choose, rows = random.Random(0), [[*header, "discourse_type"]]
    for index in range(count):
        name, (liked, hated) = choose.choice(NAMES), choose.sample(VALUES, 2)
        link = ", but" if index % 4 == 1 else "and"
        parts = [f"{name} likes {liked} .", f"{name} hates {hated} ."][
            :: -1 if index % 4 == 2 else 1
        ]
        rows.append([f"{name} likes {liked} {link} hates {hated} .", "", *parts, "SINGLE_VP_COORD"])
    folder.mkdir(parents=True, exist_ok=True)
    for split in ("train", "dev"):
        (folder / f"{split}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    return folder
