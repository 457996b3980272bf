"""What the benchmarks of all systems share: timing steps, and scoring what was written."""

import collections
import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.inputs.batches import prefetch
from d2t_jax.metrics.scoring import score
from d2t_jax.nn.weights import Weights
from d2t_jax.studies.meter import Meter
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.settings import TrainSettings
from d2t_jax.training.step import Clock, Task

_WARM_UP_STEPS = 3


def time_steps(
    task: Task,
    weights: Weights,
    settings: TrainSettings,
    steps: int,
    meter: Meter,
    count: Callable[[Any], Mapping[str, int]],
) -> tuple[collections.Counter[str], float]:
    """Returns the sums of `count` over the batches, and the time spent waiting for them."""
    devices = Parallelism(task, settings)
    state = devices.initial_state(weights)
    epoch = task.batches(0, devices.share)
    require(len(epoch) > 0, "The training data has no texts, so there is no step to time.")
    batches = epoch.repeat()[:steps]

    def clock(step: int) -> Clock:
        return Clock.at(step, settings.learning_rate / 10, settings.seed)

    for batch in batches:
        if not devices.is_prepared(rows := devices.rows(batch)):
            with meter.compiling():
                devices.prepare(state, rows, clock(0))
            for _ in range(_WARM_UP_STEPS):
                state, report = jax.block_until_ready(devices.step(state, rows, clock(0)))

    counts: collections.Counter[str] = collections.Counter()
    waited = 0.0
    with meter.timing(), contextlib.closing(iter(prefetch(batches))) as ready:
        for step in range(steps):
            asked = time.perf_counter()
            batch = next(ready)
            waited += time.perf_counter() - asked
            previous, (state, report) = (
                report,
                devices.step(state, devices.rows(batch), clock(step)),
            )
            jax.block_until_ready(previous)
            counts.update(count(batch))
        jax.block_until_ready(report)
    return counts, waited


def scored(texts: Sequence[str], records: Sequence[Record], config: Config) -> dict[str, float]:
    if not all(record.references for record in records):
        return {}
    scores = score(texts, records, splits.default_protocol(config.data), ["bleu"], False)
    return {"bleu": round(scores.overall["bleu"], 2)}
