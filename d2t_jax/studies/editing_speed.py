"""The throughput of FELIX's stages, and of an editing system."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.errors import require
from d2t_jax.nn.compute import product_dtype
from d2t_jax.nn.weights import Weights
from d2t_jax.studies.measuring import scored, time_steps
from d2t_jax.studies.meter import Meter
from d2t_jax.systems.felix.columns import ByEpoch, Columns
from d2t_jax.systems.felix.editor_training import label_own
from d2t_jax.systems.felix.felix_origin import felix_origin
from d2t_jax.systems.felix.labels import Labeller
from d2t_jax.systems.felix.lexicalizer import Lexicalizer
from d2t_jax.systems.felix.pairs import text_pairs
from d2t_jax.systems.felix.stages import templates_for
from d2t_jax.systems.felix.stored import fluency, load_editing
from d2t_jax.systems.felix.tasks import STAGES
from d2t_jax.systems.run_folder import RunFolder


def training(config: Config, model_name: str | None, steps: int, meter: Meter) -> dict[str, Any]:
    """Times `steps` of each stage. An example counts once it has passed through both."""
    require(config.model.kind == "felix", "Templates are not trained. Use --mode=generate.")
    start = felix_origin(config.override({"model.name": model_name or config.model.name}))
    records, edit = splits.load_split(config.data, "train"), config.edit
    lexicalizer = Lexicalizer(templates_for(config, records), fluency(config, None), edit)
    labeller = Labeller(start.vocabulary, edit, start.shape.bert.max_length)
    labelled = label_own(labeller, text_pairs(records, lexicalizer, edit))
    rates, flops, tokens, positions, waited = {}, 0, 0, 0, 0.0
    for name, stage in STAGES.items():
        if examples := labelled.of_stage(name):
            task, before = stage(config, start.shape, _every_epoch(examples)), meter.seconds
            counts, wait = time_steps(
                task, start.weights(name), config.train, steps, meter, _counts
            )
            rates[name] = counts["examples"] / (meter.seconds - before)
            flops += 6 * counts["tokens"] * _matrix_weights(task.weight_shapes)
            tokens, positions = tokens + counts["tokens"], positions + counts["positions"]
            waited += wait
    return {
        "examples_per_second": round(1 / sum(1 / rate for rate in rates.values()), 2),
        **{f"{name}_per_second": round(rate, 2) for name, rate in rates.items()},
        "tokens_per_second": round(tokens / meter.seconds, 1),
        "padding_share": round(1 - tokens / positions, 3),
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
    require(
        model_name is not None,
        "An editor's speed depends on the edits that it has learned. Give a run as --model.",
    )
    system = load_editing(RunFolder(str(model_name)), overrides, cached=False)
    records = splits.spread(splits.load_test(config.data), inputs)
    with meter.compiling():
        system.generate(splits.spread(records, 16))
    with meter.timing():
        texts = system.generate(records)
    return {
        "inputs_per_second": round(len(records) / meter.seconds, 2),
        "inputs": len(records),
        **meter.figures(None, product_dtype(config.decode.precision)),
        **scored(texts, records, config),
    }


def _every_epoch(examples: list[Columns]) -> ByEpoch:
    return lambda _: examples


def _counts(batch: Columns) -> dict[str, int]:
    segments = batch["segments"]
    return {
        "examples": int(segments.max(axis=1).sum()),
        "tokens": int(np.count_nonzero(segments)),
        "positions": segments.size,
    }


def _matrix_weights(shapes: Weights) -> int:
    return sum(x.size for name, x in shapes.items() if name.endswith(".kernel"))
