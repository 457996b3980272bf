"""The throughput of training and of generation, on the paths that `train` and `generate` run."""

import time
from collections.abc import Mapping
from typing import Any

from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.inputs.batches import Batch
from d2t_jax.models.registry import ModelConfig
from d2t_jax.nn.compute import product_dtype
from d2t_jax.runs.loading import load_model
from d2t_jax.studies.measuring import scored, time_steps
from d2t_jax.studies.meter import Meter
from d2t_jax.systems.seq2seq.augmenting import augment
from d2t_jax.systems.seq2seq.checkpoints import origin
from d2t_jax.systems.seq2seq.system import Model, Seq2Seq
from d2t_jax.systems.seq2seq.task import Seq2SeqTask


def training(config: Config, model_name: str | None, steps: int, meter: Meter) -> dict[str, Any]:
    model = load_model(model_name) if model_name else _initial_model(config)
    records = splits.load_split(config.data, "train")
    copies = augment(config, records, model.codec).copies
    task = Seq2SeqTask(config, model.shape, model.codec, records, copies=copies)
    counts, waited = time_steps(task, model.weights, config.train, steps, meter, Batch.counts)
    tokens = counts["source_tokens"] + counts["target_tokens"]
    flops = sum(
        2 * size * counts[side] * _products(name, task.is_frozen(name))
        for name, side, size in _multiplied_weights(model.shape)
    )
    return {
        "examples_per_second": round(counts["examples"] / meter.seconds, 2),
        "tokens_per_second": round(tokens / meter.seconds, 1),
        "examples_per_step": round(counts["examples"] / steps, 1),
        "padding_share": round(1 - tokens / counts["positions"], 3),
        "input_wait_seconds": round(waited, 3),
        **meter.figures(flops, product_dtype(config.train.precision)),
    }


def generation(
    config: Config,
    model_name: str | None,
    overrides: Mapping[str, object],
    inputs: int | None,
    meter: Meter,
) -> dict[str, Any]:
    model = load_model(model_name, overrides) if model_name else _initial_model(config)
    asked = time.perf_counter()
    records = splits.spread(splits.load_test(config.data), inputs)
    waited = time.perf_counter() - asked
    system = Seq2Seq(model)
    with meter.timing():
        texts = system.generate(records)
        meter.compile_seconds += system.pool.compile_seconds

    lengths = [model.codec.example(record, with_targets=False).source_length for record in records]
    written = sum(map(model.codec.tokenizer.count, texts))
    counts = {"source_tokens": sum(lengths), "target_tokens": written * model.decode.beams}
    flops = sum(2 * size * counts[side] for _, side, size in _multiplied_weights(model.shape))
    return {
        "inputs_per_second": round(len(records) / meter.seconds, 2),
        "tokens_per_second": round(written / meter.seconds, 1),
        "inputs": len(records),
        "padding_share": round(1 - sum(lengths) / system.pool.encoded_positions, 3),
        "input_wait_seconds": round(waited, 3),
        **meter.figures(flops, product_dtype(model.decode.precision)),
        **scored(texts, records, config),
    }


def _initial_model(config: Config) -> Model:
    train = splits.load_split(config.data, "train") if config.model.kind == "transformer" else []
    start = origin(config, train)
    return Model(start.shape, start.weights(), start.codec, config.decode, config.model.label)


def _multiplied_weights(shape: ModelConfig) -> list[tuple[str, str, int]]:
    """Each matrix, the tokens that pass through it, and its size."""
    head = "embedding" if getattr(shape, "tied_head", True) else "untied_head"
    on_source = ("encoder.", "cross_attention.key", "cross_attention.value")
    return [
        (
            name,
            "source_tokens" if any(part in name for part in on_source) else "target_tokens",
            x.size,
        )
        for name, x in shape.graphdef().shapes.items()
        if name.endswith(".kernel") or name == head
    ]


def _products(name: str, frozen: bool) -> int:
    """One forward, one back to the input if a gradient passes, and one to a trained weight."""
    return 3 if not frozen else 1 if name.startswith("encoder.") else 2
