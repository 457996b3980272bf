"""The Transformer, T5 from random weights, and pretrained T5."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return theses.sampson(
        "Table 4.3: models",
        {"model": ("transformer", "t5_random", "t5")},
        config="sampson_{model}_{data}",
        metrics=theses.SAMPSON_METRICS_WITH_ALL_OF_ROUGE,
    )
