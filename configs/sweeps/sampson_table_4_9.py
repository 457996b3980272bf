"""Paraphrasing on 1 to 25,000 pairs."""

from d2t_jax.studies.sweeps import sampson
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return sampson.by_size("Table 4.9: paraphrasing on less data", "paraphrase")
