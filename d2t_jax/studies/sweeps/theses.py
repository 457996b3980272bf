"""What the sweeps of Sampson's and of Grajcar's tables share."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from d2t_jax.metrics.learned import NLGI_CLASSES
from d2t_jax.studies.sweeps.definition import Axis, Sweep

SAMPSON_SIZES = (0, 1, 5, 500, 1_000, 5_000, 15_000, 25_000)
SAMPSON_STRATEGIES = ("none", "erase", "substitute", "paraphrase")
SAMPSON_METRICS = ("bleu", "rougeL", "meteor")
SAMPSON_METRICS_WITH_ALL_OF_ROUGE = (
    "bleu",
    "rougeL_precision",
    "rougeL_recall",
    "rougeL",
    "meteor",
)

_SAMPSON_SMALL = {
    "model.name": "google-t5/t5-small",
    "data.train_size": 500,
    "data.test_size": 200,
    "train.eval_size": 64,
    "train.warmup_steps": 0,  # The Transformer's would outlast the run.
    "train.seed": (0, 1),
}

GRAJCAR_METRICS = (*NLGI_CLASSES, "bleurt", "length")
GRAJCAR_BASELINES = ("copy_webnlg", "bart_webnlg")
GRAJCAR_SELECTED = (
    "felix_discofuse_webnlg",
    "decoder_filtered_webnlg",
    "clauses_filtered_webnlg",
    "generated",
)
"""His basic setup, Transformer decoder, clause extraction and BART templates, in section 5.5."""

_GRAJCAR_SMALL = {
    "mix.name": "wikisplit",
    "mix.size": 1000,
    "data.test_size": 50,
    "edit.layers": 2,
    "order.layers": 2,
    "train.max_steps": 200,
    "train.warmup_steps": 10,
    "train.eval_size": 64,
}


def sampson(title: str, grid: Mapping[str, Axis], **fields: Any) -> Sweep:
    """By default, a sweep trains his T5 on both data sets, and uses his usual metrics."""
    sizes = grid.get("data.train_size")
    small_sizes = {"data.train_size": [n for n in SAMPSON_SIZES[:4] if n in sizes]} if sizes else {}
    sweep = Sweep(
        title=f"Sampson's {title}",
        config="sampson_t5_{data}",
        grid={"data": ("webnlg", "e2e"), **grid},
        metrics=SAMPSON_METRICS,
        keep_checkpoints=False,
        small=_SAMPSON_SMALL | small_sizes,
    )
    return dataclasses.replace(sweep, **fields)


def sampson_by_size(title: str, strategy: str) -> Sweep:
    """One strategy at each size, tested against the runs of Table 4.4."""
    grid = {"data.train_size": SAMPSON_SIZES[1:], "augment.strategy": ("none", strategy)}
    return sampson(title, grid, figures=("train_size",))


def grajcar(title: str, settings: Sequence[str], metrics: Sequence[str] = GRAJCAR_METRICS) -> Sweep:
    """A setting is a config's name without `grajcar_`. All are tested against the first."""
    return Sweep(
        title=f"Grajcar's {title}",
        config="grajcar_{setting}",
        grid={"setting": tuple(settings)},
        seeds=(0,),
        metrics=metrics,
        metric_options={"templates": ("nlgi:webnlg",)},
        small=_GRAJCAR_SMALL,
    )
