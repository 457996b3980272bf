"""The three strategies on all the data."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return theses.sampson(
        "Table 4.6: augmentation",
        {"augment.strategy": theses.SAMPSON_STRATEGIES},
        metrics=(*theses.SAMPSON_METRICS, "bertscore"),
    )
