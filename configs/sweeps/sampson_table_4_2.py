"""The Transformer and T5, with and without a curriculum."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return theses.sampson(
        "Table 4.2: curriculum learning",
        {"model": ("transformer", "t5"), "train.curriculum": (False, True)},
        config="sampson_{model}_{data}",
    )
