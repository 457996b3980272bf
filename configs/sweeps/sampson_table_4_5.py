"""Random erasing of the source, against that of the target."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return theses.sampson(
        "Table 4.5: erasing the source or the target",
        {"augment.erase_side": ("source", "target")},
        keys={"augment.strategy": "erase"},
    )
