"""Where a run stands, and how much of its budget that is."""

import dataclasses
import statistics

from d2t_jax.training import hosts
from d2t_jax.training.settings import TrainSettings

_TIMINGS, _FEWEST_TIMINGS = 45, 9


@dataclasses.dataclass
class Progress:
    """Saved with each checkpoint. It has no device axis."""

    step: int = 0
    epoch: int = 0
    position: int = 0
    """The next batch of the epoch's plan."""
    seconds: float = 0.0
    """Time in training steps, without compiling, evaluating and saving."""
    budget_minutes: float | None = None
    budget_steps: int | None = None
    """What `budget_minutes` came to."""
    evaluation_due: bool = False
    """A step is saved first and evaluated then, and a run may stop between the two."""
    evaluated_step: int | None = None
    best_step: int | None = None
    best_value: float | None = None
    evaluations_since_best: int = 0

    def spent(self, settings: TrainSettings, epoch_batches: int) -> float:
        """The share of the tightest budget that is used. Training ends at 1."""
        if not epoch_batches or self.evaluations_since_best >= (settings.patience or float("inf")):
            return 1.0
        timed_steps = self.budget_steps if self.budget_minutes == settings.max_minutes else None
        shares = [
            used / budget if budget else 1.0
            for used, budget in (
                (self.epoch + self.position / epoch_batches, settings.epochs),
                (self.step, settings.max_steps),
                (self.step, timed_steps),
            )
            if budget is not None
        ]
        return min(1.0, max(shares, default=0.0))

    def calibrate(self, settings: TrainSettings, step_seconds: list[float]) -> bool:
        """Turns `max_minutes` into steps, once, so that the schedule does not follow the clock.

        Returns whether it did so now.
        """
        if settings.max_minutes is None or self.budget_minutes == settings.max_minutes:
            return False
        budget = 60 * settings.max_minutes
        seconds, timings = hosts.gather([self.seconds, step_seconds])[0]
        if not timings and self.step >= _FEWEST_TIMINGS:  # A resumed run knows its pace.
            timings = [seconds / self.step] * _TIMINGS
        needed = _FEWEST_TIMINGS if sum(timings) >= budget / 5 else _TIMINGS
        if len(timings) >= needed or seconds >= budget:
            # The first steps are slow while memory is touched for the first time.
            pace = statistics.fmean(timings[len(timings) // 3 :] or [1.0])
            self.budget_minutes = settings.max_minutes
            self.budget_steps = self.step + max(0, int((budget - seconds) / pace))
        return self.budget_minutes == settings.max_minutes

    def record_evaluation(self, value: float | None, higher_is_better: bool) -> None:
        """With no dev set there is no `value`, and the latest checkpoint is the best."""
        self.evaluated_step, self.evaluation_due = self.step, False
        if (
            value is None
            or self.best_value is None
            or (value > self.best_value if higher_is_better else value < self.best_value)
        ):
            self.best_step, self.best_value, self.evaluations_since_best = self.step, value, 0
        else:
            self.evaluations_since_best += 1
