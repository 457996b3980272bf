"""Time, compile time, memory and the devices' peak, around a stretch of work."""

import contextlib
import itertools
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import require
from d2t_jax.inputs.batches import Share, prefetch
from d2t_jax.memory import device_stat
from d2t_jax.nn.compute import matmul, product_dtype
from d2t_jax.nn.weights import Weights
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.peaks import data_sheet_tflops
from d2t_jax.training.settings import TrainSettings
from d2t_jax.training.step import Clock, Task

_WARM_UP_STEPS, _WARM_UP_RECORDS = 3, 16
_INPUT_SECONDS = 2


class Work(NamedTuple):
    """What a training step does with one batch."""

    examples: int
    tokens: int
    positions: int
    """The tokens and the padding."""
    flops: int

    @classmethod
    def total(cls, works: Iterable["Work"]) -> "Work":
        return cls(*map(sum, zip(*works, strict=True)))


class Stage(NamedTuple):
    """One network of a system, ready to have its training timed."""

    name: str
    """Empty if the system has one network only."""
    task: Task
    initial_weights: Callable[[], Weights]
    work: Callable[[Any], Work]


class Decoded(NamedTuple):
    texts: list[str]
    figures: dict[str, Any]


class Meter:
    def __init__(self, profile: str | None = None, peak_tflops: float | None = None) -> None:
        self._profile, self._peak_tflops = profile, peak_tflops
        self.compile_seconds = self.seconds = 0.0

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.compile_seconds += time.perf_counter() - started

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Leaves out what is added to `compile_seconds` meanwhile."""
        with jax.profiler.trace(self._profile) if self._profile else contextlib.nullcontext():
            started, compiled = time.perf_counter(), self.compile_seconds
            yield
            self.seconds += time.perf_counter() - started - (self.compile_seconds - compiled)

    def time_steps(self, stage: Stage, settings: TrainSettings, steps: int) -> tuple[Work, float]:
        """Returns the work of `steps` steps, and the seconds that they waited for batches."""
        devices = Parallelism(stage.task, settings)
        state = devices.initial_state(stage.initial_weights())
        epoch = stage.task.batches(0, devices.share)
        require(len(epoch) > 0, "The training data has no texts, so there is no step to time.")
        batches = epoch.repeat()[:steps]

        def clock(step: int) -> Clock:
            return Clock.at(step, settings.learning_rate / 10, settings.seed)

        for batch in batches:
            if not devices.is_prepared(rows := devices.rows(batch)):
                with self.compiling():
                    devices.prepare(state, rows, clock(0))
                for _ in range(_WARM_UP_STEPS):
                    state, report = jax.block_until_ready(devices.step(state, rows, clock(0)))

        work, waited = [], 0.0
        with self.timing(), contextlib.closing(iter(prefetch(batches))) as ready:
            for step in range(steps):
                asked = time.perf_counter()
                batch = next(ready)
                waited += time.perf_counter() - asked
                previous = report
                state, report = devices.step(state, devices.rows(batch), clock(step))
                jax.block_until_ready(previous)
                work.append(stage.work(batch))
            jax.block_until_ready(report)
        return Work.total(work), waited

    def time_batches(self, stage: Stage) -> Work:
        """Reads whole epochs for a few seconds, and returns the work that their batches hold."""
        total = Work(0, 0, 0, 0)
        with self.timing():
            started = time.perf_counter()
            for epoch in itertools.count():
                batches = stage.task.batches(epoch, Share())
                require(len(batches) > 0, "The training data has no texts, so it gives no batch.")
                total = Work.total([total, *map(stage.work, prefetch(batches))])
                if time.perf_counter() - started > _INPUT_SECONDS:
                    break
        return total

    def time_system(
        self,
        generate: Callable[[Sequence[Record]], list[str]],
        records: Sequence[Record],
        precision: str,
    ) -> Decoded:
        """Times `generate`, after a few records have made it load and compile what it needs."""
        with self.compiling():
            generate(spread(records, _WARM_UP_RECORDS))
        with self.timing():
            texts = generate(records)
        return Decoded(texts, self.figures(None, precision))

    def figures(self, flops: float | None, precision: str) -> dict[str, Any]:
        """Without `flops`, there is no figure of utilisation."""
        device, memory = jax.local_devices()[0], _peak_memory()
        dtype, usage = product_dtype(precision), {}
        if flops is not None:
            peak, source = self._peak(device, dtype)
            share = flops / self.seconds / (peak * 1e12 * jax.device_count())
            usage = {
                "flop_utilization": round(share, 3),
                "peak_tflops": round(peak, 3),
                "peak_source": source,
            }
        return {
            "seconds": round(self.seconds, 2),
            "compile_seconds": round(self.compile_seconds, 2),
            "peak_memory_bytes": memory,
            **usage,
            "precision": dtype,
            "devices": f"{jax.device_count()} x {device.device_kind}",
        }

    def _peak(self, device: jax.Device, dtype: str) -> tuple[float, str]:
        if self._peak_tflops:
            return self._peak_tflops, "given"
        if dtype == "bfloat16" and (tflops := data_sheet_tflops(device.device_kind)):
            return tflops, "data sheet"
        size = 1024 if device.platform == "cpu" else 8192
        square, multiply = jnp.ones((size, size), dtype), jax.jit(lambda x: matmul(x, x, dtype))
        timings = []
        for _ in range(30):
            started = time.perf_counter()
            multiply(square).block_until_ready()
            timings.append(time.perf_counter() - started)
        return 2 * size**3 / min(timings) / 1e12, "fastest matrix product"


def _peak_memory() -> int:
    """The peak bytes of the fullest accelerator, or on the CPU those of the whole process."""
    peaks = (device_stat(device, "peak_bytes_in_use") for device in jax.local_devices())
    return max(peaks) or peak_host_memory()


def peak_host_memory() -> int:
    """The most bytes that this process has had resident."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
