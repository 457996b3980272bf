"""Compares what a device computes with the CPU's result in float32, and prints the errors.

    python -m benchmarks.accelerator.agreement gradients --platform=gpu

The CPU takes another route to each result, so a check can also fail on a machine with no
accelerator. The models are small and random, and the texts are the bundled quickstart data.
"""

import argparse
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tokenizers
from scipy.special import log_softmax

from benchmarks import harness
from benchmarks.accelerator.workloads import learn_tokenizer
from d2t_jax import runtime
from d2t_jax.augmentation.erasing import PieceEraser
from d2t_jax.augmentation.strategies import AugmentedExample
from d2t_jax.config import Config, DataSettings, TextSettings
from d2t_jax.data.records import Record
from d2t_jax.data.splits import load_split, spread
from d2t_jax.decoding.engine import Engine, Request
from d2t_jax.decoding.programs import decode_batch
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.inputs.batches import Share
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.tokenizer import EOS, PAD
from d2t_jax.models import bert, felix, hub
from d2t_jax.models.t5 import T5Config
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.weights import GraphDef, Weights
from d2t_jax.systems.felix.editor import Editor, Felix
from d2t_jax.systems.felix.labels import Labeller
from d2t_jax.systems.felix.tagging import end_rules, tag_and_point
from d2t_jax.systems.felix.tasks import STAGES
from d2t_jax.systems.felix.token_edits import Vocabulary
from d2t_jax.systems.seq2seq.finetuning import Seq2SeqTask
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.step import Clock, Task

_FLOAT32, _BFLOAT16 = 1e-4, 0.1
"""The relative errors that rounding may cause. TensorFloat-32 would exceed the first."""
_NEAR_TIES = 0.1
"""The share of texts in which rounding may tip a choice between two tokens."""
_RECORDS, _EMPTY_ROWS = 24, 2
_ADAM_DECAY = 0.9
_KEYS = {"model.dropout": 0, "train.precision": "float32", "train.clip_norm": None}
_UNPACKED = {"train.pack": False}


class Comparison(NamedTuple):
    subject: str
    reference: str
    error: float
    tolerance: float

    @property
    def agrees(self) -> bool:
        return bool(self.error <= self.tolerance)  # NaN never does.


class Gradients(NamedTuple):
    """A loss and its gradients, both summed over all texts."""

    loss: Any
    weights: Weights


def gradients() -> Iterator[Comparison]:
    weights = _random_weights(_t5().graphdef())
    expected = _on_cpu(_t5_task(_UNPACKED)[0], weights)
    for fused in (False, True):
        found = _through_steps(*_t5_task({"model.fused_attention": fused}), weights)
        subject = f"T5 {'with' if fused else 'without'} fused attention, float32, packed"
        yield from _compare(subject, found, "CPU, one text a row", expected, _FLOAT32)


def bfloat16() -> Iterator[Comparison]:
    """On a GPU this is the only check that reaches cuDNN, which takes no float32."""
    weights, keys = _random_weights(_t5().graphdef()), {"train.precision": "bfloat16"}
    expected = _on_cpu(_t5_task(_UNPACKED)[0], weights)
    plain = _through_steps(*_t5_task(keys), weights)
    subject = "T5 without fused attention, bfloat16, packed"
    yield from _compare(subject, plain, "CPU, float32, one text a row", expected, _BFLOAT16)
    fused = _through_steps(*_t5_task(keys | {"model.fused_attention": True}), weights)
    kernel = "cuDNN's" if jax.default_backend() == "gpu" else "JAX's portable"
    subject = f"T5 with {kernel} fused attention, bfloat16, packed"
    yield from _compare(subject, fused, "the same device without it", plain, _BFLOAT16)


def search() -> Iterator[Comparison]:
    graphdef, codec = _t5().graphdef(), _codec()
    weights = _random_weights(graphdef)
    weights["untied_head"][EOS] *= 3  # Texts then end at many lengths.
    sources = [codec.tokenizer.encode(codec.example(record).source) for record in _records()]
    # With fewer slots than inputs, the engine has to refill them.
    settings = DecodeSettings(length_factor=0, length_margin=16, batch_size=4)
    engine = Engine(graphdef.bind, settings)
    found = [
        x[0] for x in engine.decode(jax.tree.map(engine.place, weights), map(Request, sources))
    ]
    tokens, texts = _padded(sources), _padded([x.tokens for x in found], settings.length_margin)

    @jax.jit
    def without_engine(weights: Weights) -> tuple[jax.Array, jax.Array]:
        model, mask, whole = graphdef.bind(weights), (tokens != PAD) * 1, np.ones_like(texts)
        inputs = np.pad(texts[:, :-1], ((0, 0), (1, 0)))
        states = model.decode(inputs, whole, model.encode(tokens, mask), mask, whole)
        best = decode_batch(model, jnp.asarray(tokens), settings).tokens[:, 0]
        return best, model.logits(states)

    with jax.default_device(_cpu()):
        searched, logits = jax.device_get(without_engine(weights))
    chosen = np.take_along_axis(log_softmax(logits, axis=-1), texts[..., None], axis=-1)[..., 0]
    scores = np.array([row[: len(x.tokens)].mean() for row, x in zip(chosen, found, strict=True)])
    differing = np.mean((searched != texts).any(axis=1))
    error = np.max(np.abs([x.score for x in found] / scores - 1))
    yield Comparison("Beam search: texts that differ", "CPU, one batch", differing, _NEAR_TIES)
    yield Comparison("Beam search: scores", "CPU, a full pass with no cache", error, _FLOAT32)


def erasing() -> Iterator[Comparison]:
    copies = [
        AugmentedExample(index, 0, "erase", text, [*range(0, len(text.split()), 2)])
        for index, text in enumerate(record.references[0] for record in _records())
    ]
    keys = {"augment.strategy": "erase", "augment.erase_rate": 0.5, "model.dropout": 0.1}
    task, config = _t5_task(keys, copies)
    weights, erase = _random_weights(_t5().graphdef()), jax.jit(_eraser(config))
    batch = _with_empty_rows(task.batches(0, Share())[0], _EMPTY_ROWS)
    rows = [jax.tree.map(lambda x, at=at: x[at, None], batch) for at in range(len(batch.source))]
    loss = jax.jit(lambda weights, batch, seeds: task.loss(weights, batch, _row_keys(seeds)).total)
    seeds = np.arange(len(rows))
    erased, found = np.array(erase(batch, seeds)), float(loss(weights, batch, seeds))
    with jax.default_device(_cpu()):
        by_row = np.concatenate([erase(row, seeds[at, None]) for at, row in enumerate(rows)])
        expected = sum(float(loss(weights, row, seeds[at, None])) for at, row in enumerate(rows))
    reference, changed = "CPU, one row at a time", erased != batch.targets
    yield Comparison("Erasing: tokens that differ", reference, np.sum(erased != by_row), 0)
    unmarked = np.mean(batch.target_words[changed] == 0) if changed.any() else np.nan
    yield Comparison("Erasing: changes outside the marked words", "the marks", unmarked, 0)
    yield Comparison("Erasing and dropout: loss", reference, abs(found / expected - 1), _FLOAT32)


def felix_stages() -> Iterator[Comparison]:
    texts = [record.references[0] for record in _records()]
    vocabulary = _word_pieces(texts)
    stored = {"model_type": "bert", "vocab_size": len(vocabulary.tokens), "type_vocab_size": 2}
    stored |= {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    stored |= {"num_hidden_layers": 1, "max_position_embeddings": 256}
    model_config = felix.FelixConfig(bert.read_config(stored, with_head=True), 10, True, 5.0)
    keys = {"model.kind": "felix", "train.batch_size": _RECORDS}
    config = Config().override(_KEYS | keys | {"edit.keep_words": False, "edit.mend": False})
    pairs = [Record((), (text,), source=_damaged(text)) for text in texts]
    labelled = Labeller(vocabulary, config.edit, model_config.bert.max_length).label_all(pairs)
    weights = {name: _random_weights(x.graphdef(model_config)) for name, x in STAGES.items()}
    for name, task in STAGES.items():
        examples = functools.partial(lambda name, _: labelled.of_stage(name), name)
        expected = _on_cpu(task(config.override(_UNPACKED), model_config, examples), weights[name])
        found = _through_steps(task(config, model_config, examples), config, weights[name])
        subject = f"FELIX's {name}, float32, packed"
        yield from _compare(subject, found, "CPU, one text a row", expected, _FLOAT32)

    sources = [example["tokens"].tolist() for example in labelled.of_stage("tagger")]
    editor = Editor(Felix(model_config, vocabulary, **weights), config.edit, "float32")
    tags = editor.free_tags(labelled.of_stage("tagger"))
    with jax.default_device(_cpu()):
        tagger = felix.graphdef(model_config).bind(weights["tagger"])
        segments = _padded([[1] * len(source) for source in sources])
        rules = _padded([end_rules(len(source)) for source in sources])
        rows = np.array(tag_and_point(tagger, 0.0, segments, _padded(sources), rules)[0])
    differing = np.mean([(row[: len(x)] != x).any() for row, x in zip(rows, tags, strict=True)])
    subject = "FELIX's decoding: texts whose tags differ"
    yield Comparison(subject, "CPU, one text a row", differing, _NEAR_TIES)


CHECKS: dict[str, Callable[[], Iterator[Comparison]]] = {
    "gradients": gradients,
    "bfloat16": bfloat16,
    "search": search,
    "erasing": erasing,
    "felix": felix_stages,
}


def _through_steps(task: Task, config: Config, weights: Weights) -> Gradients:
    """Runs the real training step on each batch, after adding empty rows to it."""
    devices, clock, sums = Parallelism(task, config.train), Clock.at(0, 0), []
    for batch in task.batches(0, devices.share):
        rows = devices.rows(_with_empty_rows(batch, _EMPTY_ROWS * devices.mesh.size))
        state = devices.initial_state(jax.tree.map(np.copy, weights))
        if not devices.is_prepared(rows):
            devices.prepare(state, rows, clock)
        state, report = jax.device_get(devices.step(state, rows, clock))
        # After one step, Adam's first moment is a fixed share of the mean gradient.
        moment, count = optax.tree.get(state.optimizer, "mu"), _scored_tokens(batch)
        total = jax.tree.map(lambda x, count=count: x * count / (1 - _ADAM_DECAY), moment)
        sums.append(Gradients(report.loss * count, total))
    return jax.tree.map(lambda *parts: sum(parts), *sums)


def _on_cpu(task: Task, weights: Weights) -> Gradients:
    """Differentiates the loss directly, with no training step around it."""
    differentiate = jax.jit(jax.value_and_grad(lambda w, batch: task.loss(w, batch, None).total))
    with jax.default_device(_cpu()):
        sums = [jax.device_get(differentiate(weights, x)) for x in task.batches(0, Share())]
    return Gradients(*jax.tree.map(lambda *parts: sum(parts), *sums))


def _compare(
    subject: str, found: Gradients, reference: str, expected: Gradients, tolerance: float
) -> Iterator[Comparison]:
    norms = {name: np.linalg.norm(x) for name, x in expected.weights.items()}
    # Some gradients, as that of a key's bias, are zero but for rounding.
    floor = 0.01 * np.median(list(norms.values()))
    errors = [
        np.linalg.norm(found.weights[name] - x) / max(norms[name], floor)
        for name, x in expected.weights.items()
    ]
    yield Comparison(f"{subject}: loss", reference, abs(found.loss / expected.loss - 1), tolerance)
    yield Comparison(f"{subject}: worst gradient", reference, np.max(errors), tolerance)


def _scored_tokens(batch: Any) -> int:
    if isinstance(batch, dict):
        return int(np.count_nonzero(batch["masks" if "masks" in batch else "segments"]))
    return int(np.count_nonzero(batch.target_segments))


def _with_empty_rows(batch: Any, count: int) -> Any:
    return jax.tree.map(lambda x: np.pad(x, ((0, count), (0, 0))), batch)


def _padded(rows: Sequence[Sequence[int]], width: int = 0) -> np.ndarray:
    width = width or max(map(len, rows))
    return np.array([[*row, *[0] * (width - len(row))] for row in rows], np.int32)


def _cpu() -> jax.Device:
    return jax.devices("cpu")[0]


def _random_weights(graphdef: GraphDef) -> Weights:
    """Draws with NumPy, so that both sides get the same weights and nothing is compiled."""
    draw = np.random.default_rng(0).standard_normal
    weights = {}
    for name, x in graphdef.shapes.items():
        # Large queries would make attention so sharp that bfloat16 changed its choice.
        deviation = 0.015 if ".query." in name else 0.08
        weights[name] = draw(x.shape, np.float32) * deviation + name.endswith(".scale")
    return weights


@functools.cache
def _records() -> Sequence[Record]:
    return spread(load_split(DataSettings("quickstart"), "train"), _RECORDS)


@functools.cache
def _codec() -> TextCodec:
    return TextCodec(learn_tokenizer(_records()), TextSettings())


def _t5() -> T5Config:
    """It has GELU, since at ReLU's kink the last bit of a sum can change a gradient."""
    block = BlockConfig(128, 2, 64, 256, "gelu_tanh", gated=True)
    rows = hub.table_rows(_codec().tokenizer.size)
    return T5Config(rows, block, 1, 1, tied_head=False, scaled_output=False)


def _t5_task(keys: dict[str, Any], copies: Sequence[AugmentedExample] = ()) -> tuple[Task, Config]:
    # Every other input gets a second text, so that packed texts also share their input.
    records = [
        dataclasses.replace(x, references=(*x.references, *[_damaged(x.references[0])] * (i % 2)))
        for i, x in enumerate(_records())
    ]
    config = Config().override(_KEYS | {"train.batch_size": 64} | keys)
    return Seq2SeqTask(config, _t5(), _codec(), records, copies=copies), config


def _eraser(config: Config) -> Callable[[Any, np.ndarray], jax.Array]:
    eraser = PieceEraser(_codec().tokenizer.pieces, config.augment)
    return lambda batch, seeds: eraser(batch, _row_keys(seeds)).targets


def _row_keys(seeds: np.ndarray) -> jax.Array:
    return jax.vmap(jax.random.key)(seeds)


def _damaged(text: str) -> str:
    """To mend the result, an editor must move words, insert some and delete one."""
    words = [word for index, word in enumerate(text.split()) if index % 5 != 2]
    return " ".join([*words[len(words) // 2 :], "perhaps", *words[: len(words) // 2]])


def _word_pieces(texts: Sequence[str]) -> Vocabulary:
    splitter = tokenizers.pre_tokenizers.BertPreTokenizer()
    words = {word for text in texts for word, _ in splitter.pre_tokenize_str(text)} | {"perhaps"}
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[unused1]", "[unused2]"]
    ids = {word: index for index, word in enumerate([*special, *sorted(words)])}
    stored = tokenizers.BertWordPieceTokenizer(ids, lowercase=False).to_str()
    return Vocabulary(tokenizers.Tokenizer.from_str(stored))


def _check(flags: argparse.Namespace) -> None:
    runtime.start(flags.platform)
    for each in CHECKS[flags.check]():
        error = float(each.error) if np.isfinite(each.error) else None
        harness.show(each._asdict() | {"error": error, "agrees": each.agrees})


if __name__ == "__main__":
    parser = harness.parser("accelerator.agreement", __doc__, with_data=False)
    parser.add_argument("check", choices=CHECKS)
    parser.add_platform()
    harness.run(parser, _check)
