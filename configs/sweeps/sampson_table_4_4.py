"""T5 on 0 to 25,000 pairs."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return theses.sampson(
        "Table 4.4: the amount of training data",
        {"data.train_size": theses.SAMPSON_SIZES},
        figures=("train_size",),
        baselines=(),
    )
