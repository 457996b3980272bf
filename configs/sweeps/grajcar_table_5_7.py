"""Perplexity."""

from d2t_jax.studies.sweeps import grajcar
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (*grajcar.BASELINES, *grajcar.SELECTED)
    return grajcar.sweep("Table 5.7: perplexity", settings, ("perplexity",))
