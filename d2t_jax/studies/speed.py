"""The throughput of any system, on the paths that `train` and `generate` run."""

import time
from collections.abc import Mapping
from typing import Any

from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.metrics.scoring import score
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.training.meter import Meter, Work, peak_host_memory


def training(config: Config, model_name: str | None, steps: int, meter: Meter) -> dict[str, Any]:
    """Times `steps` of each stage. An example counts once it has passed through all stages."""
    rates, works, waited = {}, [], 0.0
    for stage in recipe_for(config).benchmark_stages(model_name):
        before = meter.seconds
        work, wait = meter.time_steps(stage, config.train, steps)
        rates[stage.name] = work.examples / (meter.seconds - before)
        works.append(work)
        waited += wait
    total = Work.total(works)
    return {
        **_rates(rates, total, meter),
        "examples_per_step": round(total.examples / steps / len(works), 1),
        "input_wait_seconds": round(waited, 3),
        **meter.figures(total.flops, config.train.precision),
    }


def input_pipeline(config: Config, model_name: str | None, meter: Meter) -> dict[str, Any]:
    """Plans, fills and reads whole epochs as the training loop does, but takes no step."""
    started = time.perf_counter()
    stages = recipe_for(config).benchmark_stages(model_name)
    prepared = time.perf_counter() - started
    rates, works = {}, []
    for stage in stages:
        before = meter.seconds
        works.append(meter.time_batches(stage))
        rates[stage.name] = works[-1].examples / (meter.seconds - before)
    total = Work.total(works)
    return {
        **_rates(rates, total, meter),
        "examples": total.examples,
        "seconds": round(meter.seconds, 3),
        "preparation_seconds": round(prepared, 2),
        "peak_memory_bytes": peak_host_memory(),
    }


def generation(
    config: Config,
    model_name: str | None,
    overrides: Mapping[str, object],
    inputs: int | None,
    meter: Meter,
) -> dict[str, Any]:
    """Decodes the config's test split, with `model_name` or else with the untrained model."""
    model = SavedModel.open(model_name, overrides) if model_name else None
    asked = time.perf_counter()
    records = splits.spread(splits.load_test(config.data), inputs)
    waited = time.perf_counter() - asked
    recipe = recipe_for(model.config if model else config)
    texts, figures = recipe.time_generation(model, records, meter)
    if all(record.references for record in records):
        scores = score(texts, records, splits.default_protocol(config.data), ["bleu"], False)
        figures["bleu"] = round(scores.overall["bleu"], 2)
    return {
        "inputs_per_second": round(len(records) / meter.seconds, 2),
        "inputs": len(records),
        "input_wait_seconds": round(waited, 3),
        **figures,
    }


def _rates(by_stage: Mapping[str, float], total: Work, meter: Meter) -> dict[str, float]:
    return {
        "examples_per_second": round(1 / sum(1 / rate for rate in by_stage.values()), 2),
        **{f"{name}_per_second": round(rate, 2) for name, rate in by_stage.items() if name},
        "tokens_per_second": round(total.tokens / meter.seconds, 1),
        "padding_share": round(1 - total.tokens / total.positions, 3),
    }
