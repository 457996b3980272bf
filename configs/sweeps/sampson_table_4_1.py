"""The copy baseline on each split."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    # He scored train and dev pair by pair. Each data set's config names its own test split.
    splits = {name: {"data.test_split": f"{name}_pairs"} for name in ("train", "dev")}
    return theses.sampson(
        "Table 4.1: the copy baseline",
        {"split": splits | {"test": {}}},
        config="sampson_copy_{data}",
        metrics=theses.SAMPSON_METRICS_WITH_ALL_OF_ROUGE,
        baselines=(),
    )
