"""The dev loss after each epoch, for each strategy."""

from d2t_jax.studies.sweeps import sampson
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return sampson.sweep(
        "Figure 4.2: dev loss by epoch",
        {"augment.strategy": sampson.STRATEGIES},
        figures=("dev_loss",),
    )
