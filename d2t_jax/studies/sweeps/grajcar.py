"""What the sweeps of Grajcar's tables share."""

from collections.abc import Sequence

from d2t_jax.metrics.nlgi import CLASSES
from d2t_jax.studies.sweeps.definition import Sweep

METRICS = (*CLASSES, "bleurt", "length")
BASELINES = ("copy_webnlg", "bart_webnlg")
SELECTED = (
    "felix_discofuse_webnlg",
    "decoder_filtered_webnlg",
    "clauses_filtered_webnlg",
    "generated",
)
"""His basic setup, Transformer decoder, clause extraction and BART templates, in section 5.5."""

_SMALL = {
    "mix.name": "wikisplit",
    "mix.size": 1000,
    "data.test_size": 50,
    "edit.layers": 2,
    "order.layers": 2,
    "train.max_steps": 200,
    "train.warmup_steps": 10,
    "train.eval_size": 64,
}


def sweep(title: str, settings: Sequence[str], metrics: Sequence[str] = METRICS) -> Sweep:
    """Each setting names a config, less its `grajcar_`. They are tested against the first."""
    return Sweep(
        title=f"Grajcar's {title}",
        config="grajcar_{setting}",
        grid={"setting": tuple(settings)},
        seeds=(0,),
        metrics=metrics,
        metric_options={"templates": ("kasner:webnlg",)},
        small=_SMALL,
    )
