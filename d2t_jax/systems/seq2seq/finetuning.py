"""Trains a sequence-to-sequence model: its task for the training loop, and its run folder."""

import dataclasses
import functools
import json
import logging
from collections.abc import Iterable, Sequence

import grain
import jax
from jaxtyping import Array, Key

from d2t_jax.augmentation.mixing import MixedBatches
from d2t_jax.augmentation.strategies import Augmentation, AugmentedExample
from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.data.cache import derived_value
from d2t_jax.data.records import Record
from d2t_jax.data.splits import default_protocol, spread
from d2t_jax.data.stored import content_digest, count_texts
from d2t_jax.inputs.batch_plan import Batching
from d2t_jax.inputs.batches import Batch, Batches, Share, prefetch
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.tokenized import count_each, tokenize
from d2t_jax.matching import profile
from d2t_jax.metrics.catalog import METRICS
from d2t_jax.metrics.scoring import check_names, check_references, score
from d2t_jax.models.registry import HEAD, ModelConfig
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.lora import linear_layers
from d2t_jax.nn.loss import WeightedSum
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.base import predict
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.seq2seq import Seq2SeqRecipe, adapters
from d2t_jax.systems.seq2seq.augmenting import augment
from d2t_jax.systems.seq2seq.distilling import students_records
from d2t_jax.systems.seq2seq.initial_checkpoint import (
    TOKENS_FILE,
    base_weights,
    learned_tokens,
    stored_codec,
    stored_model_config,
)
from d2t_jax.systems.seq2seq.losses import plugin_loss
from d2t_jax.systems.seq2seq.preferences import preference_loss, tokenize_pairs
from d2t_jax.systems.seq2seq.sampled_softmax import SampledSoftmax
from d2t_jax.systems.seq2seq.system import Seq2Seq, Seq2SeqModel, check_length, load_model
from d2t_jax.systems.training_run import TrainingRun
from d2t_jax.training import hosts
from d2t_jax.training.meter import Stage, Work
from d2t_jax.training.settings import LOSSES

_logger = logging.getLogger(__name__)


class Seq2SeqTask:
    def __init__(
        self,
        config: Config,
        model_config: ModelConfig,
        codec: TextCodec,
        train: Sequence[Record],
        dev: Sequence[Record] = (),
        copies: Sequence[AugmentedExample] = (),
        pairs: Sequence[Record] = (),
    ) -> None:
        """`pairs` each have a chosen and a rejected text."""
        check_length(model_config, codec)
        self._config, self._model_config, self._codec = config, model_config, codec
        compute = Compute.for_training(
            config.train.precision, config.train.remat, config.model.fused_attention
        )
        self._graphdef, self._dtype = model_config.graphdef(compute), compute.dtype
        self._frozen = model_config.encoder_weights() if config.model.freeze_encoder else set()
        self.lora = adapters.choose_adapters(config.model, model_config)
        self.weight_shapes = self._graphdef.shapes
        if self.lora:
            # A product rounds its kernel anyway, so a frozen one is kept rounded, at half the size.
            kernels = {f"{path}.kernel" for path in linear_layers(self._graphdef)}
            self.weight_shapes = self.lora.shapes | {
                name: x.update(dtype=compute.dtype) if name in kernels else x
                for name, x in self._graphdef.shapes.items()
            }
        self._metric = None if config.train.best_by == "loss" else METRICS[config.train.best_by]
        self.higher_is_better = self._metric is not None and self._metric.higher_is_better
        self._dev = spread([record for record in dev if record.references], config.train.eval_size)
        if self._metric and self._dev:  # Refused now, and not after the first epoch.
            check_names(None, [config.train.best_by])
            check_references(self._dev, [config.train.best_by])
        settings = config.train
        batching = Batching(
            settings.batch_size, settings.pack, settings.share_inputs, settings.curriculum
        )
        self._pairs = tokenize_pairs(pairs, codec) if pairs else None
        self._train_batches = MixedBatches(
            train,
            copies,
            codec,
            config.augment,
            batching,
            settings.seed,
            settings.transforms,
            others=self._pairs,
        )
        counts = count_each(self._train_batches.corpus.targets, model_config.vocabulary)
        self.learned_tokens: list[int] = counts.nonzero()[0].tolist()
        softmax = SampledSoftmax(counts, compute.dtype)
        # Smoothing aims at all tokens, and a small vocabulary costs little more than a sample.
        pays = model_config.takes_shortlist and softmax.share < 0.5 and not settings.label_smoothing
        self._plugin_loss = LOSSES[settings.loss]
        is_sampled = settings.sampled_softmax and pays and not self._plugin_loss
        self._softmax = softmax if is_sampled else None
        self._untied = model_config.untied().graphdef(compute)
        tokens = tokenize(list(map(codec.example, self._dev)), codec)
        self._dev_batches = Batches(tokens, dataclasses.replace(batching, one_shape=True), seed=0)
        self._system: Seq2Seq | None = None

    def is_frozen(self, weight: str) -> bool:
        return weight in (self._graphdef.shapes if self.lora else self._frozen)

    def initial_weights(self, model: Weights) -> Weights:
        """Adds any new adapters to `model` itself, which training empties as it places them."""
        if self.lora:
            model.update(self.lora.initial_weights(self._config.train.seed))
        return model

    def work(self, batch: Batch) -> Work:
        counts = batch.counts()
        counts["all_tokens"] = tokens = counts["source_tokens"] + counts["target_tokens"]
        flops = sum(counts[side] * each for side, each in self._flops_per_token.items())
        return Work(counts["examples"], tokens, counts["positions"], flops)

    @functools.cached_property
    def _flops_per_token(self) -> dict[str, int]:
        """A matrix has a product forward, one back to its input, and one for its own gradient."""
        flops = {"source_tokens": 0, "target_tokens": 0, "all_tokens": 0}
        for name, side in self._model_config.matrix_sides().items():
            # No gradient passes through a frozen encoder, but one passes through a frozen head.
            is_passed = name not in self._frozen or side != "source_tokens"
            products = 1 + is_passed + (not self.is_frozen(name))
            share = self._softmax.share if self._softmax and name in ("embedding", HEAD) else 1
            flops[side] += round(2 * products * self.weight_shapes[name].size * share)
            if self.lora and (sizes := self.lora.layers.get(name.removesuffix(".kernel"))):
                flops[side] += 2 * 3 * self.lora.rank * sum(sizes)
        return flops

    def batches(self, epoch: int, share: Share) -> grain.MapDataset:
        batches = self._train_batches.epoch(epoch, share)
        return self._softmax.numbered(batches, epoch) if self._softmax else batches

    def dev_batches(self, share: Share) -> Iterable[Batch]:
        return prefetch(self._dev_batches.epoch(0, share))

    def loss(self, weights: Weights, batch: Batch, keys: Key[Array, " rows"] | None) -> WeightedSum:
        if keys is not None:
            batch = self._train_batches.in_step(batch, keys)
        if keys is not None and self._softmax:
            head, batch = self._softmax(weights[HEAD if HEAD in weights else "embedding"], batch)
            model = self._untied.bind({**weights, HEAD: jax.tree_util.Partial(head)})
        else:
            model = self._graphdef.bind(weights)
        if self.lora:
            model = self.lora.wrap(model, weights, self._dtype)
        seeds = None if keys is None else jax.vmap(jax.random.bits)(keys)
        smoothing = 0.0 if keys is None else self._config.train.label_smoothing
        dropout = Dropout(seeds, self._config.model.dropout)
        if keys is not None and self._plugin_loss:
            return plugin_loss(self._plugin_loss, model, batch, dropout)
        if keys is not None and self._pairs:
            return preference_loss(model, batch, dropout)
        return model.loss(batch, dropout, smoothing)

    def dev_metrics(self, weights: Weights) -> dict[str, float]:
        if self._metric is None:
            return {}
        config = self._config.override(recipe_for(self._config).exact_search_keys())
        if self.lora:
            weights = self.lora.merge({name: hosts.whole(x) for name, x in weights.items()})
        if self._system is None:
            self._system = Seq2Seq(
                Seq2SeqModel(self._model_config, weights, self._codec, config.decode)
            )
        else:
            self._system.load_weights(weights)
        texts, _ = predict(self._system, self._dev)
        protocol = default_protocol(config.data)
        return score(texts, self._dev, protocol, [config.train.best_by], breakdowns=False).overall


def finetune(recipe: Seq2SeqRecipe, run: TrainingRun) -> int | None:
    """Returns the best checkpoint's step. Only a LoRA run needs its base model to resume."""
    config, initial = run.config, functools.cache(lambda: recipe.initial_checkpoint(run.train))
    if resumes := run.has_checkpoint():
        stored, codec = run.manifest(), stored_codec(run, config.text)
        model_config, revision = stored_model_config(stored), stored.model_revision
    else:
        model_config, codec, _, revision = initial()

    for record in run.test:  # An input that is too long is refused now, and not after training.
        codec.example(record, with_targets=False)
    begin = functools.partial(
        run.begin,
        codec.files(),
        family=model_config.family,
        shape=dataclasses.asdict(model_config),
        model_revision=revision,
    )
    train, pairs = run.train, list[Record]()
    if config.distill.teacher:
        begin()
        train, pairs = students_records(run, codec)
    # The run keeps its copies, since a model on another device might make others.
    has_copies = resumes and config.augment.strategies
    made = Augmentation.read(run.path) if has_copies else augment(config, train, codec)
    task = Seq2SeqTask(config, model_config, codec, train, run.dev, made.copies, pairs)

    weights = functools.cache(lambda: base_weights(run, stored) if resumes else initial().weights())
    base = (
        adapters.describe_base(config.model.name, weights()) if task.lora and not resumes else None
    )

    begin(base=stored.base if resumes else base)
    if base:
        run.once(lambda: adapters.keep_base(run, config.model.name, weights()))
    run.write_once(profile.FILE, lambda: _profile(run.train))
    if task.learned_tokens and model_config.takes_shortlist and not resumes:
        run.once(lambda: run.write_files({TOKENS_FILE: json.dumps(_learned_tokens(config, task))}))
    if splits.is_own(config.data):
        run.once(lambda: profile.warn_of_unstated(run.train))
    if made.report and not resumes:
        run.once(lambda: made.write(run.path))
    _logger.info(
        "Training %s on %s texts, in %s on %d %s device(s), into %s.",
        config.model.label,
        f"{count_texts(train) + len(made.copies):,}",
        *(config.train.precision, jax.device_count(), jax.default_backend(), run.path),
    )
    progress = run.fit(task, lambda: task.initial_weights(weights()), saves_frozen=not task.lora)
    _logger.info(
        "Trained %d steps in %.1f minutes. The best checkpoint is that of step %d.",
        *(progress.step, progress.seconds / 60, progress.best_step),
    )
    return progress.best_step


def benchmark_stage(recipe: Seq2SeqRecipe, model_name: str | None) -> Stage:
    """Builds the task that `finetune` would train, without a run folder or a dev set."""
    config = recipe.config
    records = splits.open_training_data(config.data, with_test=False).train
    if model_name:
        model = load_model(model_name)
        model_config, codec, weights = model.model_config, model.codec, lambda: model.weights
    else:
        model_config, codec, weights, _ = recipe.initial_checkpoint(records)
    copies = augment(config, records, codec).copies
    task = Seq2SeqTask(config, model_config, codec, records, copies=copies)
    return Stage("", task, lambda: task.initial_weights(weights()), task.work)


def _learned_tokens(config: Config, task: Seq2SeqTask) -> list[int]:
    """A student's texts also hold made-up names, which it needs only when its input has them."""
    earlier = learned_tokens(RunFolder(config.distill.teacher or config.model.name))
    # With `contrast`, it also learns words of the built-in wording that its teacher never wrote.
    if earlier and config.distill.teacher and not config.distill.contrast:
        return earlier
    return sorted({*earlier, *task.learned_tokens})


def _profile(train: Sequence[Record]) -> str:
    return derived_value(
        "knowledge", content_digest(train), lambda: profile.DataProfile.learn(train).to_json()
    )
