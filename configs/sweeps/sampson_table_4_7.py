"""Random erasing on 1 to 25,000 pairs."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return theses.sampson_by_size("Table 4.7: random erasing on less data", "erase")
