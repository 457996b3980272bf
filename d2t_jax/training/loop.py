"""The training loop, which every model and stage shares."""

import collections
import contextlib
import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
from etils import epath
from tqdm import tqdm

from d2t_jax import runtime
from d2t_jax.errors import Stopped, UserError
from d2t_jax.inputs.batches import prefetch
from d2t_jax.nn.weights import Weights
from d2t_jax.training import hosts
from d2t_jax.training.callbacks import Audience
from d2t_jax.training.checkpoints import Checkpoints, CheckpointWriter
from d2t_jax.training.metrics_writer import TIMINGS_FILE, Display, MetricsWriter, Stopwatch
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.progress import Pacer, Progress
from d2t_jax.training.settings import TrainSettings
from d2t_jax.training.step import Clock, Report, Rows, State, Task, learning_rate

_STEPS_AHEAD = 4
_logger = logging.getLogger(__name__)


def train(
    task: Task,
    settings: TrainSettings,
    folder: epath.Path,
    initial_weights: Callable[[], Weights],
    saves_frozen: bool = True,
    audience: Audience | None = None,
) -> Progress:
    """Trains to the end of the budget, from the latest checkpoint in `folder` if it has one.

    Without `saves_frozen`, checkpoints hold only the trained weights, and a resume takes the frozen
    ones from `initial_weights`.
    """
    with Stopwatch("start", runtime.take_start_time()) as watch:
        loop = _Loop(task, settings, folder, initial_weights, saves_frozen, watch, audience)
        with hosts.StopRequest() as stop, contextlib.closing(loop), watch.phase("steps"):
            loop.run(stop)
    return loop.progress


class _InFlight(NamedTuple):
    step: int
    learning_rate: float
    report: Report


class _Loop:
    """The host queues a few steps ahead of the devices, and catches up to evaluate or save."""

    def __init__(
        self,
        task: Task,
        settings: TrainSettings,
        folder: epath.Path,
        initial_weights: Callable[[], Weights],
        saves_frozen: bool,
        watch: Stopwatch,
        audience: Audience | None,
    ) -> None:
        self._task, self._settings, self._folder, self._watch = task, settings, folder, watch
        self._devices, self._saves_frozen = Parallelism(task, settings), saves_frozen
        self._checkpoints = Checkpoints(folder / "checkpoints")
        if resumed := self._checkpoints.resume(self._saved_part(self._devices.abstract_state)):
            self._state, self.progress = resumed
            if not saves_frozen:
                self._state = self._state._replace(frozen=self._devices.frozen(initial_weights()))
            _logger.info("Resuming from step %d.", self.progress.step)
        else:
            self._state, self.progress = self._devices.initial_state(initial_weights()), Progress()
        self._first_step = self.progress.step
        self._saver = CheckpointWriter(folder / "checkpoints", resumed and self.progress.step)
        self._metrics = MetricsWriter(folder, self.progress.step, audience or Audience())
        self._display = Display()
        self._pacer = Pacer(settings, self.progress)
        self._in_flight: collections.deque[_InFlight] = collections.deque()
        self._last_row: dict[str, float] = {}
        self._step_seconds = 0.0
        self._earlier_other_seconds = self.progress.other_seconds

    def run(self, stop: hosts.StopRequest) -> None:
        signal = 0
        if self.progress.evaluation_due:
            self._evaluate()
        while not signal and self._run_epoch(stop):
            signal = stop.poll()
        if not signal and self.progress.evaluated_step != self.progress.step:
            self._save(evaluate=True)
            self._evaluate()
        with self._watch.phase("saves"):
            self._saver.wait()
        if hosts.is_first() and self.progress.step > self._first_step:
            steps = {"first_step": self._first_step, "last_step": self.progress.step}
            devices = {"device": jax.devices()[0].device_kind, "devices": jax.device_count()}
            self._watch.append_to(self._folder / TIMINGS_FILE, **steps, **devices)
        if signal := signal or stop.poll():
            raise Stopped(signal, self.progress.step)

    def close(self) -> None:
        self._display.close()
        self._metrics.close()
        self._saver.close()

    def _run_epoch(self, stop: hosts.StopRequest) -> bool:
        """Trains to the end of the epoch, or until a signal. Returns False if the budget ends."""
        settings, progress = self._settings, self.progress
        with self._watch.phase("input"):
            batches = self._task.batches(progress.epoch, self._devices.share)
        if not len(batches):
            return False
        # An earlier release may have cut this epoch into more batches.
        progress.position = min(progress.position, len(batches) - 1)
        with contextlib.closing(iter(prefetch(batches[progress.position :]))) as remaining:
            for _ in range(progress.position, len(batches)):
                if self._pacer.replan():
                    self._save(evaluate=False)
                spent = progress.spent(settings, len(batches))
                if spent >= 1:
                    return False
                with self._watch.phase("input"):
                    rows = self._devices.rows(next(remaining))
                warmup = progress.warmup_steps(settings, len(batches))
                self._step(rows, learning_rate(settings, progress.step, spent, warmup))
                if progress.step == 1 and (
                    advice := self._devices.batch_advice(rows, len(batches))
                ):
                    _logger.warning(advice)
                self._display.show(progress, spent, self._last_row.get("loss"), settings)
                if epoch_ended := progress.position == len(batches):
                    progress.epoch, progress.position = progress.epoch + 1, 0
                evaluate = epoch_ended or progress.step % (settings.eval_every or math.inf) == 0
                signal = stop.poll(progress.step)
                if signal or evaluate or progress.step % settings.checkpoint_every == 0:
                    self._save(evaluate)
                if signal:
                    break
                if evaluate:
                    self._evaluate()
        return True

    def _step(self, rows: Rows, rate: float) -> None:
        clock = Clock.at(self.progress.step, rate, self._settings.seed)
        if not self._devices.is_prepared(rows):
            self._catch_up()
            with self._watch.phase("compiling"):
                self._devices.prepare(self._state, rows, clock)
        self._state, report = self._devices.step(self._state, rows, clock)
        self.progress.step += 1
        self.progress.position += 1
        self._in_flight.append(_InFlight(self.progress.step, rate, jax.copy_to_host_async(report)))
        self._catch_up(ahead=_STEPS_AHEAD)

    def _catch_up(self, ahead: int = 0) -> None:
        """Logs the steps that have finished, and waits until at most `ahead` are in flight."""
        # Several hosts must notice a divergence at the same step, so none of them looks early.
        queue, early = self._in_flight, hosts.is_alone()
        while len(queue) > ahead or (early and queue and queue[0].report.loss.is_ready()):  # type: ignore[attr-defined]
            self._log(*queue.popleft())

    def _log(self, step: int, rate: float, report: Report) -> None:
        loss, norm = map(float, jax.device_get(report))
        if not math.isfinite(loss + norm):
            raise self._diverged(f"The loss or its gradient is not finite at step {step}")
        seconds = self._watch.seconds()
        before, self._step_seconds = self._step_seconds, seconds["steps"] + seconds["input"]
        self._pacer.record_step(self._step_seconds - before)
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
        if evaluate:
            self.progress.evaluation_due = True
            self._metrics.write(self.progress.step, self._last_row)
        self._commit()

    def _commit(self) -> None:
        self._count_other_seconds()
        with self._watch.phase("saves"):
            self._metrics.flush()
            try:
                self._saver.save(self._saved_part(self._state), self.progress)
            except FloatingPointError:
                cause = f"The weights are not finite after step {self.progress.step}"
                raise self._diverged(cause) from None
            if not self._devices.saves_in_background:
                self._saver.wait()
        self._count_other_seconds()

    def _saved_part(self, state: State) -> State:
        return state if self._saves_frozen else state._replace(frozen={})

    def _count_other_seconds(self) -> None:
        seconds = self._watch.seconds()
        here = seconds["saves"] + seconds["evaluation"]
        self.progress.other_seconds = self._earlier_other_seconds + here

    def _evaluate(self) -> None:
        with self._watch.phase("evaluation"):
            scores = self._dev_scores()
        value = scores.get(self._settings.best_by)
        self.progress.record_evaluation(value, self._task.higher_is_better)
        self._display.show_scores(self.progress, scores)
        self._metrics.write(self.progress.step, {f"dev_{name}": x for name, x in scores.items()})
        self._commit()

    def _dev_scores(self) -> dict[str, float]:
        weights, devices = self._state.weights, self._devices
        batches = self._task.dev_batches(devices.share)
        shown = tqdm(batches, "dev", leave=False, disable=None if hosts.is_first() else True)
        sums = jax.device_get([devices.evaluate(weights, devices.rows(x)) for x in shown])
        if not sums:
            return {}
        total, weight = map(math.fsum, zip(*sums, strict=True))
        if not math.isfinite(total):
            raise self._diverged(f"The dev loss is not finite at step {self.progress.step}")
        return {"loss": total / weight, **self._task.dev_metrics(weights)}

    def _diverged(self, cause: str) -> UserError:
        self._saver.wait()
        saved = self._checkpoints.progress()
        kept = f"The checkpoint of step {saved.step} is intact" if saved else "Nothing was saved"
        return UserError(
            f"{cause}, so training stops. {kept}. Start a run in another --workdir, with a lower "
            "train.learning_rate or with train.precision=float32."
        )
