"""The systems to rate with `d2t rate`."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (*theses.GRAJCAR_SELECTED, "bart_webnlg")
    return theses.grajcar("Table 5.5: the systems to rate with `d2t rate`", settings, ("length",))
