"""The optimisers. Each is a function of the learning rate, as those of optax are.

The step builds its optimiser anew from the rate that it is given, since a budget can change.
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import ArrayLike, Float

from d2t_jax.plugins import Plugin
from d2t_jax.training.settings import OPTIMIZERS, TrainSettings

Rate = Float[ArrayLike, ""]


def adamw(learning_rate: Rate) -> optax.GradientTransformation:
    return _descending(optax.scale_by_adam(), learning_rate)


def adafactor(learning_rate: Rate) -> optax.GradientTransformation:
    direction = optax.chain(
        optax.scale_by_factored_rms(),
        optax.clip_by_block_rms(1.0),
        optax.scale_by_param_block_rms(),
    )
    return _descending(direction, learning_rate)


def optimizer(settings: TrainSettings, rate: Rate) -> optax.GradientTransformationExtraArgs:
    """The one that `settings` name, followed by their weight decay."""
    plugin = OPTIMIZERS.plugin(settings.optimizer)
    chosen = _of_plugin(plugin, rate) if plugin else OPTIMIZERS[settings.optimizer](rate)
    chosen = optax.with_extra_args_support(chosen)
    if not settings.weight_decay:
        return chosen
    decay = optax.add_decayed_weights(
        -rate * settings.weight_decay,  # type: ignore[operator]
        mask=lambda weights: jax.tree.map(lambda x: x.ndim > 1, weights),
    )
    return optax.chain(chosen, decay)


def _of_plugin(plugin: Plugin, rate: Rate) -> optax.GradientTransformationExtraArgs:
    made = plugin(rate) if callable(plugin.value) else None
    plugin.require(
        isinstance(made, optax.GradientTransformation),
        "be a function that takes the learning rate and returns an optax optimiser",
    )
    init, update = optax.with_extra_args_support(made)
    return optax.GradientTransformationExtraArgs(
        lambda weights: plugin.run(lambda: init(weights)),
        lambda *given, **extra: plugin.run(lambda: update(*given, **extra)),
    )


def _descending(direction: optax.GradientTransformation, rate: Rate) -> Any:
    """Unlike `optax.chain`, this adds nothing to the state, whose paths checkpoints store."""

    def update(gradients: Any, state: Any, weights: Any = None) -> tuple[Any, Any]:
        updates, state = direction.update(gradients, state, weights)
        return optax.tree.scale(jnp.negative(rate), updates), state

    return optax.GradientTransformation(direction.init, update)
