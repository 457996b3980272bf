"""How far a run has come, and how a budget in minutes becomes a number of steps."""

import dataclasses
import logging
import math
import statistics

from d2t_jax.training import hosts
from d2t_jax.training.settings import TrainSettings

_TIMINGS, _FEWEST_TIMINGS = 45, 9
_REVIEWS = 20
_TOLERANCE = 0.02
_logger = logging.getLogger(__name__)


@dataclasses.dataclass
class Progress:
    """What a run must remember besides its arrays. Each checkpoint stores it."""

    step: int = 0
    epoch: int = 0
    position: int = 0
    """The next batch of the epoch's plan."""
    seconds: float = 0.0
    """Time in training steps, without compiling, evaluating and saving."""
    other_seconds: float = 0.0
    """Time in evaluations and in waiting for saves, without compiling."""
    budget_minutes: float | None = None
    budget_steps: int | None = None
    """The step at which `budget_minutes` are expected to be over."""
    evaluation_due: bool = False
    """A step is saved first and evaluated then, and a run may stop between the two."""
    evaluated_step: int | None = None
    best_step: int | None = None
    best_value: float | None = None
    evaluations_since_best: int = 0
    checksums: dict[str, int] = dataclasses.field(default_factory=dict)
    """The checksums of the weights and the optimiser's state in the latest checkpoint."""

    def spent(self, settings: TrainSettings, epoch_batches: int) -> float:
        """The share of the tightest budget that is used. Training ends at 1."""
        if not epoch_batches or self.evaluations_since_best >= (settings.patience or float("inf")):
            return 1.0
        shares = [
            used / budget if budget else 1.0
            for used, budget in (
                (self.epoch + self.position / epoch_batches, settings.epochs),
                (self.step, settings.max_steps),
                (self.step, self.planned_steps(settings)),
            )
            if budget is not None
        ]
        return min(1.0, max(shares, default=0.0))

    def warmup_steps(self, settings: TrainSettings, epoch_batches: int) -> int:
        """`settings.warmup_steps`, or fewer if the warm-up would take too much of the run."""
        by_epochs = None if settings.epochs is None else settings.epochs * epoch_batches
        budgets = (by_epochs, settings.max_steps, self.planned_steps(settings))
        if (share := settings.max_warmup_share) is None:
            return settings.warmup_steps
        limits = [math.ceil(share * steps) for steps in budgets if steps is not None]
        return min([settings.warmup_steps, *limits])

    def planned_steps(self, settings: TrainSettings) -> int | None:
        """What `max_minutes` comes to, or None while the pace is still being measured."""
        return self.budget_steps if self.budget_minutes == settings.max_minutes else None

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


class Pacer:
    """Turns `max_minutes` into a number of steps, and corrects it when the pace changes.

    The learning rate follows the planned steps and never the clock. The loop saves each new plan,
    so a run that resumes goes on with the schedule that it had.
    """

    def __init__(self, settings: TrainSettings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self._timings: list[float] = []
        self._timed = 0.0

    def record_step(self, seconds: float) -> None:
        self._progress.seconds += seconds
        if self._settings.max_minutes:
            self._timings.append(seconds)
            self._timed += seconds

    def replan(self) -> bool:
        """Returns whether the plan changed. All hosts call this together, before each step."""
        progress, minutes = self._progress, self._settings.max_minutes
        planned = progress.planned_steps(self._settings)
        if minutes is None or (
            planned is not None and (planned <= progress.step or not hosts.confer(progress.step))
        ):
            return False
        budget = 60 * minutes
        left = budget - progress.seconds - progress.other_seconds
        if planned is None:
            steps_left = self._first_plan(budget, left)
        else:
            steps_left = self._review(budget, left, planned)
        # The hosts' clocks differ, so the first host decides.
        if (steps_left := hosts.gather(steps_left)[0]) is None:
            return False
        self._timings, self._timed = [], 0.0
        progress.budget_minutes = minutes
        progress.budget_steps = progress.step + max(0, steps_left)
        _logger.info("At this pace, %g minutes come to %d steps.", minutes, progress.budget_steps)
        return True

    def _first_plan(self, budget: float, left: float) -> int | None:
        progress, timings = self._progress, self._timings
        if left <= 0:
            return 0
        if not timings and progress.step >= _FEWEST_TIMINGS:  # A resumed run knows its pace.
            return int(left / (progress.seconds / progress.step))
        if len(timings) < (_FEWEST_TIMINGS if self._timed >= budget / 5 else _TIMINGS):
            return None
        # The first steps are slow while memory is touched for the first time.
        return int(left / statistics.fmean(timings[len(timings) // 3 :]))

    def _review(self, budget: float, left: float, planned: int) -> int | None:
        if left < -_TOLERANCE * budget:
            return 0
        share = max(self._timed / budget, len(self._timings) / planned)
        if share < 1 / _REVIEWS or len(self._timings) < _FEWEST_TIMINGS:
            return None
        pace = self._timed / len(self._timings)
        self._timings, self._timed = [], 0.0
        # A small error early in the run may be noise, and a later review can still correct it.
        error = abs((planned - self._progress.step) * pace - left)
        return int(left / pace) if error > max(_TOLERANCE * budget, left / 10) else None
