"""How a model is trained."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal

from d2t_jax.errors import require
from d2t_jax.plugins import Plugin, Registry

OPTIMIZERS: Registry[Callable[..., Any]] = Registry(
    "optimizer", {name: f"d2t_jax.training.optimizers:{name}" for name in ("adamw", "adafactor")}
)
LOSSES: Registry[Plugin | None] = Registry("loss", {"cross_entropy": None})
"""Cross-entropy is each model's own `loss`."""
CALLBACKS: Registry[Plugin] = Registry("callback")

MAY_CHANGE_ON_RESUME = frozenset(
    {"epochs", "max_steps", "max_minutes", "patience"}
    | {"log_every", "eval_every", "checkpoint_every", "callbacks"}
    | {"parallelism", "accumulation", "remat", "deterministic"}
)


@dataclasses.dataclass(frozen=True)
class TrainSettings:
    epochs: float | None = 3.0
    """Training ends at the first of `epochs`, `max_steps` and `max_minutes`."""
    max_steps: int | None = None
    """See `epochs`."""
    max_minutes: float | None = None
    """Time in steps, dev evaluations and saves, across restarts. Compiling comes on top."""
    batch_size: int = 32
    """Texts a step over all devices: an average when packing."""
    pack: bool = True
    """Put several texts in a row. False gives each a padded row of its own."""
    share_inputs: int = 4
    """When packing, encode an input once for up to this many of its references."""
    curriculum: bool = False
    """Order each epoch by the number of facts, fewest first, and shuffle only within a size."""
    transforms: tuple[str, ...] = ()
    """Plugins' grain transforms, which the training records pass through in every epoch."""
    loss: str = "cross_entropy"
    """Or a plugin's. The dev loss is always cross-entropy, so that runs compare."""
    optimizer: str = "adamw"
    """`adamw` keeps two copies of the weights, and `adafactor` almost no state. Or a plugin's."""
    learning_rate: float = 1e-3
    """The peak, reached after `warmup_steps`."""
    warmup_steps: int = 30
    """The learning rate rises linearly over these."""
    max_warmup_share: float | None = 0.25
    """In a short run, the warm-up ends after this share of the steps. None sets no limit."""
    decay: Literal["linear", "cosine", "inverse_sqrt", "constant"] = "linear"
    """`linear` and `cosine` reach zero at the end of the budget."""
    weight_decay: float = 0.0
    """Decoupled, and for matrices only."""
    clip_norm: float | None = 1.0
    """The largest global norm of a gradient."""
    label_smoothing: float = 0.0
    """The share of each target's probability that is spread over the vocabulary."""
    sampled_softmax: bool = False
    """For T5, score the common tokens and a sample of the others, and not the whole vocabulary."""
    best_by: str = "loss"
    """What chooses the best checkpoint on dev: `loss`, or a metric such as `bleu`."""
    patience: int | None = None
    """Stop after this many evaluations in a row without a new best."""
    eval_every: int | None = None
    """Steps between evaluations, besides those at the end of each epoch and of the run."""
    eval_size: int | None = None
    """Evaluate on this many dev inputs, evenly spread. By default on all."""
    checkpoint_every: int = 500
    """Steps between checkpoints, besides the one at each evaluation."""
    log_every: int = 10
    """Steps between rows of metrics.jsonl."""
    callbacks: tuple[str, ...] = ()
    """Plugins' functions that are told what is logged."""
    seed: int = 0
    """The seed of the order, of dropout and of random weights."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of matrix products. Weights stay in float32. `auto` is bfloat16 where that is faster."""
    parallelism: Literal["pmap", "fsdp"] = "pmap"
    """`pmap` copies the weights to each device. `fsdp` shards them and the optimiser's state."""
    accumulation: int = 1
    """Run each step as this many micro-batches: less memory, the same result."""
    remat: bool = False
    """Recompute activations on the way back: less memory, the same result."""
    deterministic: bool = False
    """On a GPU, use only kernels that give the same bits in every run. Steps are slower."""

    def __post_init__(self) -> None:
        budgets = (self.epochs, self.max_steps, self.max_minutes)
        require(budgets != (None,) * 3, "Set train.epochs, train.max_steps or train.max_minutes.")
        for name in ("epochs", "max_steps", "warmup_steps", "weight_decay", "seed"):
            require((getattr(self, name) or 0) >= 0, f"train.{name} must be at least 0.")
        for name in (
            *("max_minutes", "batch_size", "share_inputs", "learning_rate", "clip_norm"),
            *("patience", "eval_every", "eval_size", "checkpoint_every", "log_every"),
            "accumulation",
        ):
            value = getattr(self, name)
            require(value is None or value > 0, f"train.{name} must be above 0.")
        require(
            0 <= (self.max_warmup_share or 0) <= 1, "train.max_warmup_share must be from 0 to 1."
        )
        require(
            self.loss == "cross_entropy" or not self.label_smoothing,
            f"train.label_smoothing is part of cross-entropy. Smooth within {self.loss!r} instead.",
        )
        require(self.seed < 2**31, "train.seed must be below 2**31.")
        require(0 <= self.label_smoothing < 1, "train.label_smoothing must be from 0 to below 1.")
