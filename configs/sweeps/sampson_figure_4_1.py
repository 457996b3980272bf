"""T5's scores on each category of WebNLG."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    return theses.sampson(
        "Figure 4.1: WebNLG by category", {"data": ("webnlg",)}, figures=("category",)
    )
