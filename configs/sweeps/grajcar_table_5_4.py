"""BART templates."""

from d2t_jax.studies.sweeps import grajcar
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (*grajcar.BASELINES, "generated_inference", "generated")
    return grajcar.sweep("Table 5.4: BART templates", settings)
