"""The Transformer decoder."""

from d2t_jax.studies.sweeps import theses
from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    settings = (
        *theses.GRAJCAR_BASELINES,
        "decoder_webnlg",
        "decoder_discofuse",
        "decoder_filtered_webnlg",
        "keep_filtered",
    )
    return theses.grajcar("Table 5.2: the Transformer decoder", settings)
