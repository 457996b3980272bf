"""Trains the model behind `d2t check`. A run of it writes no texts: --nli_model names it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from d2t_jax.errors import UserError, require
from d2t_jax.models.settings import NEW_TRANSFORMER_KEYS
from d2t_jax.systems.registry import Recipe

if TYPE_CHECKING:
    from pathlib import Path

    from d2t_jax.systems.base import System
    from d2t_jax.systems.saved_model import SavedModel
    from d2t_jax.systems.training_run import TrainingRun

_NO_WRITER = "This run is a checker, which writes no texts. Give it to d2t check as --nli_model."


class CheckerRecipe(Recipe):
    reads = ("model.", "train.")
    refuses = (
        *NEW_TRANSFORMER_KEYS,
        "model.pretrained",
        "model.freeze_encoder",
        "model.lora_targets",
        "train.best_by",
        "train.curriculum",
        "train.label_smoothing",
        "train.sampled_softmax",
    )

    def check(self) -> None:
        require(
            bool(self.config.model.lora_rank), "The checker is an adapter: set model.lora_rank."
        )

    def prepare(self) -> None:
        from d2t_jax.metrics.learned import entailment_class

        entailment_class(self.config.model.name)

    def train(self, run: TrainingRun) -> None:
        from d2t_jax.systems.checker.training import train_checker

        run.test = ()  # Only a system that writes texts can be scored on references.
        train_checker(run)

    def load(self, model: SavedModel) -> System:
        raise UserError(_NO_WRITER)

    def export(self, model: SavedModel, file_format: str, folder: Path, with_data: bool) -> None:
        raise UserError(_NO_WRITER)
