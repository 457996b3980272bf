"""Clause extraction and ordering."""

from d2t_jax.studies.sweeps import grajcar
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (
        *grajcar.BASELINES,
        "clauses_webnlg",
        "clauses_filtered",
        "clauses_gold",
        "clauses_predicted",
        "clauses_filtered_webnlg",
    )
    return grajcar.sweep("Table 5.3: clause extraction and ordering", settings)
