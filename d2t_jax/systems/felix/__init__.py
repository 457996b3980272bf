"""Iterative text editing: a template sentence for each fact, which FELIX fuses into one text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from d2t_jax.errors import require
from d2t_jax.models.settings import NEW_TRANSFORMER_KEYS
from d2t_jax.systems.registry import Recipe

if TYPE_CHECKING:
    from pathlib import Path

    from matplotlib.figure import Figure

    from d2t_jax.data.records import Record
    from d2t_jax.systems.base import System
    from d2t_jax.systems.run_folder import RunFolder
    from d2t_jax.systems.saved_model import SavedModel
    from d2t_jax.systems.training_run import TrainingRun
    from d2t_jax.training.meter import Decoded, Meter, Stage


class _EditingRecipe(Recipe):
    reads: tuple[str, ...] = (
        *("model.", "train.", "edit.", "mix.", "order."),
        *("decode.precision", "decode.guard"),
    )
    refuses: tuple[str, ...] = (
        *("model.freeze_encoder", "train.curriculum", "train.label_smoothing", "augment.strategy"),
        "model.lora_",
    )

    def idle_keys(self) -> tuple[str, ...]:
        order = self.config.order
        of_orderer = [f"order.{key}" for key in vars(order) if key != "by"]
        of_mending = [] if self.config.edit.mend else ["edit.wording"]
        return ("augment.", *of_mending, *([] if order.by == "predicted" else of_orderer))

    def check(self) -> None:
        require(
            self.config.train.best_by in ("loss", "exact_match"),
            "FELIX's networks are trained apart, so train.best_by must be loss or exact_match.",
        )

    def prepare(self) -> None:
        from d2t_jax.systems.felix.stages import prepare

        prepare(self.config)

    def train(self, run: TrainingRun) -> dict[str, int | None]:
        from d2t_jax.systems.felix.stages import train_stages

        return train_stages(run)

    def load(self, model: SavedModel) -> System:
        from d2t_jax.systems.felix.stored import load_editing

        return load_editing(model)

    def statistics(self, records: Sequence[Record], methods: Sequence[str]) -> dict[str, Any]:
        from d2t_jax.systems.felix.fusing import unedited_share

        return {"unedited": unedited_share(records, methods)}

    def time_generation(
        self, model: SavedModel | None, records: Sequence[Record], meter: Meter
    ) -> Decoded:
        from d2t_jax.systems.felix.stored import load_editing

        if model is None:
            return super().time_generation(model, records, meter)
        system = load_editing(model, cached=False)  # Looked-up sentences would flatter it.
        return meter.time_system(system.generate, records, model.config.decode.precision)


class BaselineRecipe(_EditingRecipe):
    """`templates` and `rule`, which have no FELIX. They take its config, so that all compare."""

    def idle_keys(self) -> tuple[str, ...]:
        is_trained = self.config.order.by == "predicted" or self.config.edit.sentence_model
        return (*super().idle_keys(), "mix.", *([] if is_trained else ["train."]))


class FelixRecipe(_EditingRecipe):
    refuses = (*_EditingRecipe.refuses, *NEW_TRANSFORMER_KEYS)

    def idle_keys(self) -> tuple[str, ...]:
        config = self.config
        is_untrained = config.data.train_size == 0 and config.model.pretrained
        return (
            *super().idle_keys(),
            *([] if config.mix.is_used else ["mix."]),
            *(["train.seed"] if is_untrained else []),
        )

    def export(self, model: SavedModel, file_format: str, folder: Path, with_data: bool) -> None:
        from d2t_jax.systems.felix.stored import export_felix, load_felix

        require(file_format == "stablehlo", "transformers has no FELIX. Use --format=stablehlo.")
        export_felix(load_felix(model.folder), model.config.edit, folder)

    def report_section(self, run: RunFolder) -> tuple[str, dict[str, Figure]]:
        from d2t_jax.systems.felix.analysis import report_section

        return report_section(run, self.config.data.path)

    def benchmark_stages(self, model: str | None) -> list[Stage]:
        from d2t_jax.systems.felix.stages import benchmark_stages

        config = self.config.override({"model.name": model or self.config.model.name})
        return benchmark_stages(config)
