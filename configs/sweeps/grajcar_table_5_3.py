"""Clause extraction and ordering."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (
        *theses.GRAJCAR_BASELINES,
        "clauses_webnlg",
        "clauses_filtered",
        "clauses_gold",
        "clauses_predicted",
        "clauses_filtered_webnlg",
    )
    return theses.grajcar("Table 5.3: clause extraction and ordering", settings)
