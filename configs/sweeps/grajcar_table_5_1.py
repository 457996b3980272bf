"""The basic setup on each data set."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (
        *theses.GRAJCAR_BASELINES,
        "felix_webnlg",
        "felix_finetuned",
        "felix_discofuse",
        "felix_filtered",
    )
    return theses.grajcar("Table 5.1: the basic setup on each data set", settings)
