"""Training the sequence-to-sequence system."""

import dataclasses
from collections.abc import Iterable, Sequence

import grain
import jax
from jaxtyping import Array, Key

from d2t_jax.augmentation.mixing import MixedBatches
from d2t_jax.augmentation.strategies import AugmentedExample
from d2t_jax.config import Config
from d2t_jax.data.records import Record
from d2t_jax.data.splits import default_protocol, spread
from d2t_jax.inputs.batch_plan import Batching
from d2t_jax.inputs.batches import Batch, Batches, Share, prefetch
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.tokenized import tokenize
from d2t_jax.metrics.scoring import METRICS, check_names, check_references, score
from d2t_jax.models.registry import ModelConfig
from d2t_jax.nn.compute import Compute, product_dtype
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.loss import WeightedSum
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.base import predict
from d2t_jax.systems.seq2seq.system import Model, Seq2Seq, check_length


class Seq2SeqTask:
    def __init__(
        self,
        config: Config,
        model_config: ModelConfig,
        codec: TextCodec,
        train: Sequence[Record],
        dev: Sequence[Record] = (),
        copies: Sequence[AugmentedExample] = (),
    ) -> None:
        check_length(model_config, codec)
        self._config, self._model_config, self._codec = config, model_config, codec
        compute = Compute(
            product_dtype(config.train.precision), config.train.remat, config.model.fused_attention
        )
        self._graphdef = model_config.graphdef(compute)
        self.weight_shapes = self._graphdef.shapes
        self._frozen = model_config.encoder_weights() if config.model.freeze_encoder else set()
        self._metric = METRICS.get(config.train.best_by)
        self.higher_is_better = self._metric is not None and self._metric.higher_is_better
        self._dev = spread([record for record in dev if record.references], config.train.eval_size)
        if self._metric and self._dev:  # Refused now, and not after the first epoch.
            check_names(None, [config.train.best_by])
            check_references(self._dev, [config.train.best_by])
        settings = config.train
        batching = Batching(
            settings.batch_size, settings.pack, settings.share_inputs, settings.curriculum
        )
        self._train_batches = MixedBatches(
            train, copies, codec, config.augment, batching, settings.seed
        )
        tokens = tokenize(list(map(codec.example, self._dev)), codec)
        self._dev_batches = Batches(tokens, dataclasses.replace(batching, one_shape=True), seed=0)
        self._system: Seq2Seq | None = None

    def is_frozen(self, weight: str) -> bool:
        return weight in self._frozen

    def batches(self, epoch: int, share: Share) -> grain.MapDataset:
        return self._train_batches.epoch(epoch, share)

    def dev_batches(self, share: Share) -> Iterable[Batch]:
        return prefetch(self._dev_batches.epoch(0, share))

    def loss(self, weights: Weights, batch: Batch, keys: Key[Array, " rows"] | None) -> WeightedSum:
        if keys is not None:
            batch = self._train_batches.in_step(batch, keys)
        model = self._graphdef.bind(weights)
        seeds = None if keys is None else jax.vmap(jax.random.bits)(keys)
        smoothing = 0.0 if keys is None else self._config.train.label_smoothing
        return model.loss(batch, Dropout(seeds, self._config.model.dropout), smoothing)

    def dev_metrics(self, weights: Weights) -> dict[str, float]:
        if self._metric is None:
            return {}
        config = self._config
        if self._system is None:
            model = Model(
                self._model_config, weights, self._codec, config.decode, config.model.label
            )
            self._system = Seq2Seq(model)
        else:
            self._system.load_weights(weights)
        texts, _ = predict(self._system, self._dev)
        protocol = default_protocol(config.data)
        return score(texts, self._dev, protocol, [config.train.best_by], breakdowns=False).overall
