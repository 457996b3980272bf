"""The variety of words that T5 writes, with and without lexical substitution."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return theses.sampson(
        "Table 4.10: unique tokens",
        {"augment.strategy": ("none", "substitute")},
        metrics=("unique_tokens_summed", "unique_tokens"),
    )
