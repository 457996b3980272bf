"""The sequence-to-sequence system: a T5, a BART or a language model, or a new Transformer."""

from __future__ import annotations

import abc
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from d2t_jax.config import DistillSettings
from d2t_jax.errors import UserError, blaming, require
from d2t_jax.language import Language
from d2t_jax.matching.profile import DataProfile
from d2t_jax.models.settings import NEW_TRANSFORMER_KEYS
from d2t_jax.systems.registry import OPT_IN_KEYS, Recipe, recipe_for

if TYPE_CHECKING:
    from pathlib import Path

    from d2t_jax.config import Config
    from d2t_jax.data.records import Record
    from d2t_jax.systems.base import System
    from d2t_jax.systems.saved_model import SavedModel
    from d2t_jax.systems.seq2seq.initial_checkpoint import InitialCheckpoint
    from d2t_jax.systems.training_run import TrainingRun
    from d2t_jax.training.meter import Decoded, Meter, Stage

_NOTHING_TO_ADAPT = (
    "LoRA adapts pretrained weights and leaves them frozen, but with {} they are random. Leave out "
    "model.lora_rank."
)


class Seq2SeqRecipe(Recipe):
    reads: tuple[str, ...] = ("text.", "model.", "train.", "decode.", "augment.", *OPT_IN_KEYS)

    @abc.abstractmethod
    def initial_checkpoint(self, train: Sequence[Record]) -> InitialCheckpoint: ...

    def idle_keys(self) -> tuple[str, ...]:
        of_lora = () if self.config.model.lora_rank else ("model.lora_alpha", "model.lora_targets")
        # A plugin's loss may need every logit, and the true ids of the targets.
        of_loss = () if self.config.train.loss == "cross_entropy" else ("train.sampled_softmax",)
        decode = self.config.decode
        candidates = decode.n_best if decode.samples else decode.beam_size
        of_choice = () if candidates > 1 else ("decode.mbr",)
        return (*self._idle_augmentation_keys(), *of_lora, *of_loss, *of_choice)

    def _idle_augmentation_keys(self) -> tuple[str, ...]:
        config = self.config
        if config.data.train_size == 0:
            return ("augment.", "train.seed") if config.model.pretrained else ("augment.",)
        if not config.augment.strategies:
            return ("augment.",)
        unused = {"erase", "substitute", "paraphrase"} - set(config.augment.strategies)
        return tuple(f"augment.{strategy}_" for strategy in unused)

    def prepare(self) -> None:
        from d2t_jax.systems.mbr import utility_of
        from d2t_jax.systems.seq2seq.augmenting import fetch_models

        fetch_models(self.config.augment)
        if metric := self.config.decode.mbr:  # A wrong name must not wait for the end of training.
            utility_of(metric, DataProfile())

    def train(self, run: TrainingRun) -> int | None:
        from d2t_jax.systems.seq2seq.finetuning import finetune

        return finetune(self, run)

    def load(self, model: SavedModel) -> System:
        from d2t_jax.systems.mbr import Mbr, utility_of
        from d2t_jax.systems.seq2seq.system import Seq2Seq

        if not (metric := self.config.decode.mbr):
            return Seq2Seq.load(model)
        utility = utility_of(metric, model.profile)  # A wrong name is refused before the wait.
        return Mbr(Seq2Seq.load(model), utility)

    def search_signature(self) -> str:
        from d2t_jax.systems import mbr

        metric = self.uses("decode.mbr") and self.config.decode.mbr
        return super().search_signature() + (f"|mbr:{mbr.signature(metric)}" if metric else "")

    def export(self, model: SavedModel, file_format: str, folder: Path, with_data: bool) -> None:
        from d2t_jax.systems.seq2seq import adapters, exports, sharing

        shared = sharing.to_share(model, file_format, with_data)
        if file_format == "peft":
            adapters.write_peft(model, shared.model_config, folder)
        exports.export(shared, file_format, folder)

    def benchmark_stages(self, model: str | None) -> list[Stage]:
        from d2t_jax.systems.seq2seq.finetuning import benchmark_stage

        return [benchmark_stage(self, model)]

    def time_generation(
        self, model: SavedModel | None, records: Sequence[Record], meter: Meter
    ) -> Decoded:
        from d2t_jax.data.splits import open_training_data
        from d2t_jax.systems.seq2seq.system import Seq2SeqModel, time_generation

        if model:
            return time_generation(Seq2SeqModel.load(model), records, meter)
        config = self.config
        train = open_training_data(config.data, with_test=False).train
        model_config, codec, weights, _ = self.initial_checkpoint(train)
        untrained = Seq2SeqModel(model_config, weights(), codec, config.decode)
        return time_generation(untrained, records, meter)


class PretrainedRecipe(Seq2SeqRecipe):
    reads = (*Seq2SeqRecipe.reads, "prompt.", "distill.")
    refuses = NEW_TRANSFORMER_KEYS

    def idle_keys(self) -> tuple[str, ...]:
        return (
            *super().idle_keys(),
            *(() if self.config.prompt.examples else ("prompt.shots",)),
            *(("model.name", "model.revision") if self.config.distill.teacher else ()),
        )

    def check(self) -> None:
        require(
            self.config.text.tokenizer == "model",
            "A hub model has its own tokenizer. Leave out text.tokenizer, or set "
            "model.kind=transformer.",
        )
        train = self.config.train
        is_plain = train.loss == "cross_entropy" and not train.label_smoothing
        require(
            is_plain or not self.config.distill.contrast,
            "distill.contrast has a loss of its own. Leave out train.loss and "
            "train.label_smoothing.",
        )
        if self.config.model.lora_rank:
            require(
                self.config.distill == DistillSettings(),
                "A student is trained whole, and not with LoRA. Leave out model.lora_rank.",
            )
            require(
                self.config.model.pretrained, _NOTHING_TO_ADAPT.format("model.pretrained=false")
            )
            require(
                self.config.train.optimizer != "adafactor",
                "Adafactor scales each update by the size of its weight, and a LoRA adapter starts "
                "at zero, so it would hardly move. Set train.optimizer=adamw.",
            )

    def completed(self, stored: Config | None) -> Config:
        """A student reads and writes as its teacher does, and by default has the same data."""
        from d2t_jax.systems.saved_model import SavedModel

        config = self.config
        if not (teacher := config.distill.teacher):
            require(
                config.distill == DistillSettings(),
                "This config trains a student. Name a trained run with --config.distill.teacher.",
            )
            return config
        with blaming("distill.teacher"):
            source = (stored or SavedModel.open(teacher).config).keys()
        own, defaults = config.keys(), type(config)().keys()
        has_own_data = any(own[key] != defaults[key] for key in ("data.name", "data.path"))
        sections = ("text.", "data.")
        unset = [key for key in own if key.startswith(sections) and own[key] == defaults[key]]
        unset = [x for x in unset if not (has_own_data and x in ("data.path", "data.extra"))]
        return config.override({x: source[x] for x in unset if x != "data.keep_overlap"})

    def prepare(self) -> None:
        from d2t_jax.systems.saved_model import SavedModel

        self.initial_checkpoint(())
        if (distill := self.config.distill).contrast:
            profile = SavedModel.open(str(distill.teacher)).profile
            require(
                Language(profile.language or "en").is_english,
                "distill.contrast needs the checker, which reads only English, and "
                "distill.teacher writes another language.",
            )
        super().prepare()

    def initial_checkpoint(self, train: Sequence[Record]) -> InitialCheckpoint:
        return self._from_hub

    @functools.cached_property
    def _from_hub(self) -> InitialCheckpoint:
        from d2t_jax.systems.saved_model import read_examples
        from d2t_jax.systems.seq2seq.distilling import shallow
        from d2t_jax.systems.seq2seq.initial_checkpoint import from_hub
        from d2t_jax.systems.seq2seq.prompts import prompted

        if (distill := self.config.distill) != DistillSettings():
            keys = (
                {"model.name": distill.teacher, "model.revision": None} if distill.teacher else {}
            )
            return shallow(from_hub(self.config.override(keys)), distill.decoder_layers)
        start, examples = from_hub(self.config), read_examples(self.config)
        model_config, codec = prompted(start.model_config, start.codec, self.config, examples)
        return start._replace(model_config=model_config, codec=codec)


class TransformerRecipe(Seq2SeqRecipe):
    def idle_keys(self) -> tuple[str, ...]:
        return (*super().idle_keys(), "model.name")

    def check(self) -> None:
        require(
            self.config.text.tokenizer != "model",
            "model.kind=transformer learns its vocabulary. Set text.tokenizer=words or "
            "sentencepiece.",
        )
        require(not self.config.model.lora_rank, _NOTHING_TO_ADAPT.format("model.kind=transformer"))

    def initial_checkpoint(self, train: Sequence[Record]) -> InitialCheckpoint:
        from d2t_jax.systems.seq2seq.initial_checkpoint import new_transformer

        return new_transformer(self.config, train)


def seq2seq_recipe(config: Config) -> Seq2SeqRecipe:
    """The config's recipe, for a job that only a sequence-to-sequence model can do."""
    if not isinstance(recipe := recipe_for(config), Seq2SeqRecipe):
        raise UserError(
            f"model.kind={config.model.kind} is no sequence-to-sequence model, and this job needs "
            "one. Choose a T5, a BART or a Transformer."
        )
    return recipe
