"""Perplexity."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (*theses.GRAJCAR_BASELINES, *theses.GRAJCAR_SELECTED)
    return theses.grajcar("Table 5.7: perplexity", settings, ("perplexity",))
