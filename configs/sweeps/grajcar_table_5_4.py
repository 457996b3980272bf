"""BART templates."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (*theses.GRAJCAR_BASELINES, "generated_inference", "generated")
    return theses.grajcar("Table 5.4: BART templates", settings)
