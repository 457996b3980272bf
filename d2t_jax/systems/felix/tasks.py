"""What the tasks of an editing system share: examples in columns, and labels right or wrong."""

import abc
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

import grain
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Key

from d2t_jax.config import Config
from d2t_jax.inputs.batch_plan import Batching
from d2t_jax.inputs.batches import Share, prefetch
from d2t_jax.models import bert, felix
from d2t_jax.nn.compute import Compute, product_dtype
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.loss import WeightedSum, token_loss
from d2t_jax.nn.positions import within_segments
from d2t_jax.nn.weights import GraphDef, Weights
from d2t_jax.systems.felix.column_batches import ByEpoch, ColumnBatches, Columns
from d2t_jax.training import hosts
from d2t_jax.training.meter import Work

Wrong = Bool[Array, "rows length"]
Sizes = TypeVar("Sizes")


class ColumnTask(abc.ABC, Generic[Sizes]):
    def __init__(
        self,
        config: Config,
        shape: Sizes,
        train: ByEpoch,
        dev: Sequence[Columns] = (),
    ) -> None:
        settings, self._config = config.train, config
        dtype = product_dtype(settings.precision)
        self._graphdef = self.graphdef(
            shape, Compute(dtype, settings.remat, config.model.fused_attention)
        )
        self.weight_shapes = self._graphdef.shapes
        self.higher_is_better = settings.best_by == "exact_match"
        batching = Batching(settings.batch_size, settings.pack)
        self._train = ColumnBatches(train, batching, settings.seed)
        for_dev = Batching(settings.batch_size, settings.pack, one_shape=True)
        self._dev, self._dev_count = ColumnBatches(lambda _: dev, for_dev, seed=0), len(dev)
        self._find_wrong = jax.jit(lambda weights, x: self._judge(weights, x, NO_DROPOUT)[1])

    @staticmethod
    @abc.abstractmethod
    def graphdef(shape: Sizes, compute: Compute | None = None) -> GraphDef: ...

    @abc.abstractmethod
    def _judge(
        self, weights: Weights, batch: Columns, dropout: Dropout
    ) -> tuple[WeightedSum, Wrong]:
        """The loss, and the tokens whose likeliest label is not theirs."""

    def is_frozen(self, weight: str) -> bool:
        return self._config.edit.freeze_vocabulary and weight in ("embedding", "bert.embedding")

    def work(self, batch: Columns) -> Work:
        segments = batch["segments"]
        tokens = int(np.count_nonzero(segments))
        matrices = sum(x.size for name, x in self.weight_shapes.items() if name.endswith(".kernel"))
        return Work(int(segments.max(axis=1).sum()), tokens, segments.size, 6 * tokens * matrices)

    def batches(self, epoch: int, share: Share) -> grain.MapDataset:
        return self._train.epoch(epoch, share)

    def dev_batches(self, share: Share) -> Iterable[Columns]:
        return prefetch(self._dev.epoch(0, share))

    def loss(
        self, weights: Weights, batch: Columns, keys: Key[Array, " rows"] | None
    ) -> WeightedSum:
        seeds = None if keys is None else jax.vmap(jax.random.bits)(keys)
        return self._judge(weights, batch, Dropout(seeds, self._config.model.dropout))[0]

    def dev_metrics(self, weights: Weights) -> dict[str, float]:
        """Greedy decoding gives an example's labels just when each is right after the true ones."""
        if not self.higher_is_better:
            return {}
        local, missed = jax.device_put(jax.tree.map(hosts.whole, weights)), 0
        for batch in self.dev_batches(Share(jax.process_index(), jax.process_count())):
            rows, places = np.argwhere(np.asarray(self._find_wrong(local, batch))).T
            missed += len(set(zip(rows, batch["segments"][rows, places], strict=True)))
        return {"exact_match": 100 * (1 - sum(hosts.gather(missed)) / self._dev_count)}


class TaggerTask(ColumnTask[felix.FelixConfig]):
    @staticmethod
    def graphdef(shape: felix.FelixConfig, compute: Compute | None = None) -> GraphDef:
        return felix.graphdef(shape, compute)

    def _judge(
        self, weights: Weights, batch: Columns, dropout: Dropout
    ) -> tuple[WeightedSum, Wrong]:
        segments, tags = batch["segments"], batch["tags"]
        for_tags, for_pointers = self._graphdef.bind(weights)(
            batch["tokens"], segments, tags, dropout
        )
        real, points = segments > 0, batch["pointers"] > 0
        pointers = batch["pointers"] + jnp.arange(segments.shape[1]) - within_segments(segments)
        cross_entropy = optax.softmax_cross_entropy_with_integer_labels
        total = jnp.sum(cross_entropy(for_tags, tags) * batch["weights"])
        total += jnp.sum(cross_entropy(for_pointers, pointers), where=points)
        wrong = real & (for_tags.argmax(-1) != tags)
        wrong |= points & (for_pointers.argmax(-1) != pointers)
        return WeightedSum(total, jnp.sum(real, dtype=jnp.float32)), wrong


class InserterTask(ColumnTask[felix.FelixConfig]):
    @staticmethod
    def graphdef(shape: felix.FelixConfig, compute: Compute | None = None) -> GraphDef:
        return bert.graphdef(shape.bert, compute)

    def _judge(
        self, weights: Weights, batch: Columns, dropout: Dropout
    ) -> tuple[WeightedSum, Wrong]:
        model, masks = self._graphdef.bind(weights), batch["masks"]
        states = model(batch["tokens"], batch["segments"], batch["types"], dropout).states[-1]
        logits = model.logits(jnp.take_along_axis(states, masks[..., None], axis=1))
        wanted = jnp.take_along_axis(batch["wanted"], masks, axis=1)
        missed = (masks > 0) & (logits.argmax(-1) != wanted)
        wrong = (jax.nn.one_hot(masks, states.shape[1], dtype=bool) & missed[..., None]).any(axis=1)
        return token_loss(logits, wanted, masks > 0), wrong


STAGES: dict[str, type[ColumnTask[felix.FelixConfig]]] = {
    "tagger": TaggerTask,
    "inserter": InserterTask,
}
