"""What a model must provide to be trained, and one training step as a pure function."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import grain
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, Int, Key

from d2t_jax.inputs.batches import Share
from d2t_jax.nn import target
from d2t_jax.nn.loss import WeightedSum
from d2t_jax.nn.weights import Weights
from d2t_jax.training.optimizers import optimizer
from d2t_jax.training.settings import TrainSettings

Total = Callable[[Any], Any]
"""Adds up a tree over the devices that each hold a part of the batch."""


class Task(Protocol):
    """A batch is a tree of arrays with one row each for `keys`. A row of zeros weighs nothing."""

    @property
    def weight_shapes(self) -> Weights: ...

    def is_frozen(self, weight: str) -> bool: ...

    def batches(self, epoch: int, share: Share) -> grain.MapDataset: ...

    def dev_batches(self, share: Share) -> Iterable[Any]: ...

    def loss(self, weights: Weights, batch: Any, keys: Key[Array, " rows"] | None) -> WeightedSum:
        """`keys` is None in evaluation."""

    def dev_metrics(self, weights: Weights) -> dict[str, float]:
        """Returns the dev scores other than the loss."""

    @property
    def higher_is_better(self) -> bool:
        """Whether a higher value of `train.best_by` is better."""


class State(NamedTuple):
    trained: Weights
    frozen: Weights
    optimizer: Any

    @property
    def weights(self) -> Weights:
        return self.trained | self.frozen


class Rows(NamedTuple):
    """A batch, and each row's place in the global batch, which its random key follows."""

    batch: Any
    places: Int[Array, " rows"]


class Clock(NamedTuple):
    step: Int[ArrayLike, ""]
    learning_rate: Float[ArrayLike, ""]
    seed: Int[ArrayLike, ""]
    """An argument and not a constant, so that the seeds of a sweep share one compiled step."""

    @classmethod
    def at(cls, step: int, learning_rate: float, seed: int = 0) -> "Clock":
        return cls(np.int32(step), np.float32(learning_rate), np.int32(seed))


class Report(NamedTuple):
    loss: Float[Array, ""]
    gradient_norm: Float[Array, ""]


def learning_rate(settings: TrainSettings, step: int, spent: float, warmup_steps: int) -> float:
    """The rate for the step after `step` steps, which have used the share `spent` of the budget."""
    warmup = max(warmup_steps, 1)
    decay = {
        "linear": 1 - spent,
        "cosine": (1 + math.cos(math.pi * spent)) / 2,
        "inverse_sqrt": math.sqrt(warmup / max(step + 1, warmup)),
        "constant": 1.0,
    }[settings.decay]
    return settings.learning_rate * min(1, (step + 1) / warmup) * decay


def abstract_state(task: Task, settings: TrainSettings) -> State:
    frozen = {name: x for name, x in task.weight_shapes.items() if task.is_frozen(name)}
    trained = {name: x for name, x in task.weight_shapes.items() if name not in frozen}
    start = optimizer(settings, settings.learning_rate).init
    return State(trained, frozen, jax.eval_shape(start, trained))


def train_step(
    task: Task, settings: TrainSettings, total: Total, state: State, rows: Rows, clock: Clock
) -> tuple[State, Report]:
    def loss_and_gradients(rows: Rows) -> tuple[tuple[Array, Array], Weights]:
        key = jax.random.fold_in(jax.random.key(clock.seed), clock.step)
        keys = jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, rows.places)
        return jax.value_and_grad(
            lambda trained: tuple(task.loss(trained | state.frozen, rows.batch, keys)), has_aux=True
        )(state.trained)

    (loss, weight), gradients = total(_accumulate(loss_and_gradients, rows, settings.accumulation))
    norm = _global_norm(gradients) / weight
    clipping = 1 if settings.clip_norm is None else jnp.minimum(1, settings.clip_norm / norm)
    gradients = optax.tree.scale(clipping / weight, gradients)
    report = Report(loss / weight, norm)
    updates, moments = optimizer(settings, clock.learning_rate).update(
        gradients, state.optimizer, state.trained, value=report.loss
    )
    return State(optax.apply_updates(state.trained, updates), state.frozen, moments), report


def _global_norm(gradients: Weights) -> Float[Array, ""]:
    """Arrays of one shape share a reduction. A GPU would launch two kernels for each of them."""
    if target.platform() == "cpu":  # It would write the sums of squares to memory.
        return optax.tree.norm(gradients)
    squares: dict[tuple[int, ...], Array] = {}
    for gradient in gradients.values():
        squares[gradient.shape] = squares.get(gradient.shape, 0) + jnp.square(gradient)
    return jnp.sqrt(sum(map(jnp.sum, squares.values())))


def eval_step(
    task: Task, settings: TrainSettings, total: Total, weights: Weights, rows: Rows
) -> WeightedSum:
    def loss(rows: Rows) -> WeightedSum:
        return task.loss(weights, rows.batch, None)

    return total(_accumulate(loss, rows, settings.accumulation))


def _accumulate(compute: Callable[[Rows], Any], rows: Rows, parts: int) -> Any:
    if parts == 1:
        return compute(rows)
    # Every n-th row, so that each micro-batch lies on all devices as the batch does.
    micro = jax.tree.map(lambda x: x.reshape(-1, parts, *x.shape[1:]).swapaxes(0, 1), rows)
    compute = jax.jit(compute)
    zeros = optax.tree.zeros_like(jax.eval_shape(compute, jax.tree.map(lambda x: x[0], micro)))
    return jax.lax.scan(
        lambda sums, part: (optax.tree.add(sums, compute(part)), None), zeros, micro
    )[0]
