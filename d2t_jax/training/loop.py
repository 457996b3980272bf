"""The one training loop."""

import contextlib
import logging
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from etils import epath
from tqdm import tqdm

from d2t_jax.errors import Stopped, UserError
from d2t_jax.inputs.batches import prefetch
from d2t_jax.nn.weights import Weights
from d2t_jax.training import hosts
from d2t_jax.training.checkpoints import Checkpoints
from d2t_jax.training.hosts import StopRequest
from d2t_jax.training.metrics_writer import Display, MetricsWriter
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.progress import Progress
from d2t_jax.training.settings import TrainSettings
from d2t_jax.training.step import Clock, Report, Task, learning_rate

_logger = logging.getLogger(__name__)


def train(
    task: Task, settings: TrainSettings, folder: epath.Path, initial_weights: Callable[[], Weights]
) -> Progress:
    """Trains to the end of the budget, from the latest checkpoint in `folder` if it has one."""
    loop = _Loop(task, settings, folder, initial_weights)
    with StopRequest() as stop, contextlib.closing(loop):
        loop.run(stop)
    return loop.progress


class _InFlight(NamedTuple):
    step: int
    learning_rate: float
    report: Report


class _Loop:
    """The host stays one step ahead of the devices, and catches up before it evaluates or saves."""

    def __init__(
        self,
        task: Task,
        settings: TrainSettings,
        folder: epath.Path,
        initial_weights: Callable[[], Weights],
    ) -> None:
        self._task, self._settings = task, settings
        self._devices = Parallelism(task, settings)
        self._checkpoints = Checkpoints(folder / "checkpoints")
        saved = self._checkpoints.progress()
        if saved:
            _logger.info("Resuming from step %d.", saved.step)
            self._state = self._checkpoints.restore(saved.step, self._devices.abstract_state)
        else:
            self._state = self._devices.initial_state(initial_weights())
        self._checkpoints.prune(saved)
        self.progress = saved or Progress()
        self._metrics = MetricsWriter(folder, self.progress.step)
        self._display = Display()
        self._in_flight: _InFlight | None = None
        self._last_row: dict[str, float] = {}
        self._step_seconds: list[float] = []
        self._timed_from = time.perf_counter()

    def run(self, stop: StopRequest) -> None:
        if self.progress.evaluation_due:
            self._evaluate()
        while self._run_epoch(stop):
            pass
        if self.progress.evaluated_step != self.progress.step:
            self._save(evaluate=True)
            self._evaluate()
        if signal := stop.poll():
            raise Stopped(signal, self.progress.step)

    def close(self) -> None:
        self._display.close()
        self._metrics.close()

    def _run_epoch(self, stop: StopRequest) -> bool:
        """The rest of the current epoch. Returns whether the budget outlasted it."""
        settings, progress = self._settings, self.progress
        batches = self._task.batches(progress.epoch, self._devices.share)
        if not len(batches):
            return False
        with contextlib.closing(iter(prefetch(batches[progress.position :]))) as remaining:
            for batch in remaining:
                if progress.calibrate(settings, self._step_seconds):
                    self._save(evaluate=False)
                spent = progress.spent(settings, len(batches))
                if spent >= 1:
                    return False
                self._step(batch, learning_rate(settings, progress.step, spent))
                self._display.show(progress, spent, self._last_row.get("loss"), settings)
                if epoch_ended := progress.position == len(batches):
                    progress.epoch, progress.position = progress.epoch + 1, 0
                evaluate = epoch_ended or progress.step % (settings.eval_every or math.inf) == 0
                saves = evaluate or progress.step % settings.checkpoint_every == 0
                signal = stop.poll(progress.step)
                if saves or signal:
                    self._save(evaluate)
                if signal:
                    raise Stopped(signal, progress.step)
                if evaluate:
                    self._evaluate()
        return True

    def _step(self, batch: Any, rate: float) -> None:
        rows = self._devices.rows(batch)
        clock = Clock.at(self.progress.step, rate, self._settings.seed)
        if not self._devices.is_prepared(rows):
            self._catch_up()
            self._devices.prepare(self._state, rows, clock)
            self._timed_from = time.perf_counter()
        self._state, report = self._devices.step(self._state, rows, clock)
        self._catch_up()
        self.progress.step += 1
        self.progress.position += 1
        self._in_flight = _InFlight(self.progress.step, rate, report)
        if report.loss.is_ready():  # type: ignore[attr-defined]
            self._catch_up()

    def _catch_up(self) -> None:
        """Waits for the step in flight, then checks, times and logs it."""
        if self._in_flight is None:
            return
        (step, rate, report), self._in_flight = self._in_flight, None
        loss, norm = map(float, jax.device_get(report))
        if not math.isfinite(loss + norm):
            raise self._diverged(f"The loss or its gradient is not finite at step {step}")
        started, self._timed_from = self._timed_from, time.perf_counter()
        self._step_seconds.append(self._timed_from - started)
        self.progress.seconds += self._timed_from - started
        self._last_row = {
            "loss": loss,
            "gradient_norm": norm,
            "learning_rate": rate,
            "seconds": round(self.progress.seconds, 2),
        }
        if step == 1 or step % self._settings.log_every == 0:
            self._metrics.write(step, self._last_row)

    def _save(self, evaluate: bool) -> None:
        self._catch_up()
        if not _all_finite(self._state.trained):
            raise self._diverged(f"The weights are not finite after step {self.progress.step}")
        if evaluate:
            self.progress.evaluation_due = True
            self._metrics.write(self.progress.step, self._last_row)
        self._commit()

    def _commit(self) -> None:
        self._metrics.flush()
        self._checkpoints.save(self._state, self.progress)
        self._timed_from = time.perf_counter()

    def _evaluate(self) -> None:
        weights, devices = self._state.weights, self._devices
        batches = self._task.dev_batches(devices.share)
        shown = tqdm(batches, "dev", leave=False, disable=None if hosts.is_first() else True)
        sums = jax.device_get([devices.eval_step(weights, devices.rows(x)) for x in shown])
        scores = {}
        if sums:
            total, weight = map(math.fsum, zip(*sums, strict=True))
            if not math.isfinite(total):
                raise self._diverged(f"The dev loss is not finite at step {self.progress.step}")
            scores = {"loss": total / weight, **self._task.dev_metrics(weights)}
        value = scores.get(self._settings.best_by)
        self.progress.record_evaluation(value, self._task.higher_is_better)
        self._display.show_scores(self.progress, scores)
        self._metrics.write(self.progress.step, {f"dev_{name}": x for name, x in scores.items()})
        self._commit()

    def _diverged(self, cause: str) -> UserError:
        saved = self._checkpoints.progress()
        kept = f"The checkpoint of step {saved.step} is intact" if saved else "Nothing was saved"
        return UserError(
            f"{cause}, so training stops. {kept}. Start a run in another --workdir, with a lower "
            "train.learning_rate or with train.precision=float32."
        )


@jax.jit
def _all_finite(arrays: Any) -> jax.Array:
    return jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves(arrays)]).all()
