"""The three strategies on all the data."""

from d2t_jax.studies.sweeps import sampson
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return sampson.sweep(
        "Table 4.6: augmentation",
        {"augment.strategy": sampson.STRATEGIES},
        metrics=(*sampson.METRICS, "bertscore"),
    )
