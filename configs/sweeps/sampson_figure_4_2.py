"""The dev loss after each epoch, for each strategy."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return theses.sampson(
        "Figure 4.2: dev loss by epoch",
        {"augment.strategy": theses.SAMPSON_STRATEGIES},
        figures=("dev_loss",),
    )
