"""The copy baseline on each split."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    # Each data set has its own test split, which its config names.
    splits = {"train": {"data.test_split": "train"}, "dev": {"data.test_split": "dev"}, "test": {}}
    return theses.sampson(
        "Table 4.1: the copy baseline",
        {"split": splits},
        config="sampson_copy_{data}",
        metrics=theses.SAMPSON_METRICS_WITH_ALL_OF_ROUGE,
        baselines=(),
    )
