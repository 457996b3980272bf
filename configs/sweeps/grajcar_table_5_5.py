"""The systems to rate with `d2t rate`."""

from d2t_jax.studies.sweeps import grajcar
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (*grajcar.SELECTED, "bart_webnlg")
    return grajcar.sweep("Table 5.5: the systems to rate with `d2t rate`", settings, ("length",))
