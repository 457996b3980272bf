"""What the sweeps of Sampson's tables and figures share."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from d2t_jax.studies.sweeps.definition import Axis, Sweep

SIZES = (0, 1, 5, 500, 1_000, 5_000, 15_000, 25_000)
STRATEGIES = ("none", "erase", "substitute", "paraphrase")
METRICS = ("bleu", "rougeL", "meteor")
METRICS_WITH_ALL_OF_ROUGE = ("bleu", "rougeL_precision", "rougeL_recall", "rougeL", "meteor")

_SMALL = {
    "model.name": "google-t5/t5-small",
    "data.train_size": 500,
    "data.test_size": 200,
    "train.eval_size": 64,
    "train.warmup_steps": 0,  # The Transformer's would outlast the run.
    "train.seed": (0, 1),
}


def sweep(title: str, grid: Mapping[str, Axis], **fields: Any) -> Sweep:
    """Unless told otherwise: his T5 on both data sets, with the metrics of most of his tables."""
    sizes = grid.get("data.train_size")
    small_sizes = {"data.train_size": [n for n in SIZES[:4] if n in sizes]} if sizes else {}
    sweep = Sweep(
        title=f"Sampson's {title}",
        config="sampson_t5_{data}",
        grid={"data": ("webnlg", "e2e"), **grid},
        metrics=METRICS,
        keep_checkpoints=False,
        small=_SMALL | small_sizes,
    )
    return dataclasses.replace(sweep, **fields)


def by_size(title: str, strategy: str) -> Sweep:
    """One strategy at each size, tested against the runs of Table 4.4."""
    grid = {"data.train_size": SIZES[1:], "augment.strategy": ("none", strategy)}
    return sweep(title, grid, figures=("train_size",))
