"""The training tasks of an editing system, whose examples have one label for each token."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import grain
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Int, Key

from d2t_jax.config import Config
from d2t_jax.inputs.batch_plan import Batching, BatchShape, Lengths, Plan, Planner
from d2t_jax.inputs.batches import Placement, Share, bounds_of, prefetch, read_plan
from d2t_jax.models import bert, felix, ordering
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import NO_DROPOUT, Dropout
from d2t_jax.nn.loss import WeightedSum, token_loss
from d2t_jax.nn.positions import within_segments
from d2t_jax.nn.weights import GraphDef, Weights
from d2t_jax.training import hosts
from d2t_jax.training.meter import Work

TokenArrays = dict[str, Any]
"""Arrays by name, with an entry for each token: of one example, or of packed rows."""
ByEpoch = Callable[[int], Sequence[TokenArrays]]
Wrong = Bool[Array, "rows length"]
NetworkConfig = TypeVar("NetworkConfig", bound=felix.FelixConfig | ordering.OrdererConfig)


class TokenBatches:
    """Adds `segments` to a batch, and to the inserter's batch the places of its `masks`."""

    def __init__(
        self, examples: ByEpoch, batching: Batching, seed: int, max_length: int | None = None
    ) -> None:
        """No packed row is longer than `max_length`, the positions that the model has."""
        self._examples = functools.lru_cache(1)(examples)
        self._batching, self._seed, self._max_length = batching, seed, max_length

    def epoch(self, epoch: int, share: Share) -> grain.MapDataset:
        # The first epoch sets the shapes, so that no later one compiles. Longer examples drop out.
        if not self._batching.shapes:
            shapes = tuple(
                shape._replace(source=min(shape.source, self._max_length or shape.source))
                for shape in Planner(_lengths(self._examples(0)), self._batching).shapes
            )
            self._batching = dataclasses.replace(self._batching, shapes=shapes)
        _, source, target = self._batching.shapes[-1] if self._batching.shapes else (0, 0, 0)
        examples = [
            each
            for each in self._examples(epoch)
            if len(each["tokens"]) <= source and _scored(each) <= target
        ]
        lengths = _lengths(examples)
        columns = {
            name: np.concatenate([each[name] for each in examples], dtype=column.dtype)
            for name, column in (examples[0] if examples else {}).items()
        }
        plan = Planner(lengths, self._batching).plan(self._seed, epoch)
        return read_plan(plan, share, functools.partial(_fill, columns, bounds_of(lengths.sources)))


def _scored(example: TokenArrays) -> int:
    return int(np.count_nonzero(example["wanted" if "wanted" in example else "tokens"]))


def _lengths(examples: Sequence[TokenArrays]) -> Lengths:
    """Each example's lengths for the batch plan, whose targets are the tokens with a loss."""
    tokens = np.array([len(each["tokens"]) for each in examples], int)
    scored = np.fromiter(map(_scored, examples), int)
    return Lengths(tokens, scored, np.ones_like(tokens), np.zeros_like(tokens))


def _fill(columns: TokenArrays, bounds: np.ndarray, plan: Plan) -> list[TokenArrays]:
    placed = Placement.of_sources(plan, bounds)
    arrays = {name: placed.arrays(placed.take(x), x.dtype) for name, x in columns.items()}
    arrays["segments"] = placed.arrays(placed.per_token(placed.segments))
    if "wanted" in arrays:
        arrays["masks"] = list(map(_masks, arrays["wanted"], plan.shapes))
    return [dict(zip(arrays, batch, strict=True)) for batch in zip(*arrays.values(), strict=True)]


def _masks(wanted: Int[np.ndarray, "rows length"], shape: BatchShape) -> np.ndarray:
    """The places in each row that have a wanted token, followed by zeros."""
    rows, places = np.nonzero(wanted)
    masks = np.zeros((shape.rows, shape.target), np.int32)
    masks[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = places
    return masks


class TokenTask(abc.ABC, Generic[NetworkConfig]):
    def __init__(
        self,
        config: Config,
        model_config: NetworkConfig,
        train: ByEpoch,
        dev: Sequence[TokenArrays] = (),
    ) -> None:
        settings, self._config = config.train, config
        compute = Compute.for_training(
            settings.precision, settings.remat, config.model.fused_attention
        )
        self._graphdef = self.graphdef(model_config, compute)
        self.weight_shapes = self._graphdef.shapes
        self.higher_is_better = settings.best_by == "exact_match"
        batching = Batching(settings.batch_size, settings.pack)
        self._train = TokenBatches(train, batching, settings.seed, model_config.max_length)
        for_dev = Batching(settings.batch_size, settings.pack, one_shape=True)
        self._dev = TokenBatches(lambda _: dev, for_dev, 0, model_config.max_length)
        self._dev_count = len(dev)
        self._find_wrong = jax.jit(lambda weights, x: self._judge(weights, x, NO_DROPOUT)[1])

    @staticmethod
    @abc.abstractmethod
    def graphdef(model_config: NetworkConfig, compute: Compute | None = None) -> GraphDef: ...

    @abc.abstractmethod
    def _judge(
        self, weights: Weights, batch: TokenArrays, dropout: Dropout
    ) -> tuple[WeightedSum, Wrong]:
        """Returns the loss, and marks the tokens whose likeliest label is wrong."""

    def is_frozen(self, weight: str) -> bool:
        return self._config.edit.freeze_vocabulary and weight in ("embedding", "bert.embedding")

    def work(self, batch: TokenArrays) -> Work:
        segments = batch["segments"]
        tokens = int(np.count_nonzero(segments))
        matrices = sum(x.size for name, x in self.weight_shapes.items() if name.endswith(".kernel"))
        return Work(int(segments.max(axis=1).sum()), tokens, segments.size, 6 * tokens * matrices)

    def batches(self, epoch: int, share: Share) -> grain.MapDataset:
        return self._train.epoch(epoch, share)

    def dev_batches(self, share: Share) -> Iterable[TokenArrays]:
        return prefetch(self._dev.epoch(0, share))

    def loss(
        self, weights: Weights, batch: TokenArrays, keys: Key[Array, " rows"] | None
    ) -> WeightedSum:
        seeds = None if keys is None else jax.vmap(jax.random.bits)(keys)
        return self._judge(weights, batch, Dropout(seeds, self._config.model.dropout))[0]

    def dev_metrics(self, weights: Weights) -> dict[str, float]:
        """Scores the dev set without decoding.

        Greedy decoding gives the target if and only if every label is right under teacher forcing.
        """
        if not self.higher_is_better:
            return {}
        local, missed = jax.device_put(jax.tree.map(hosts.whole, weights)), 0
        for batch in self.dev_batches(Share(jax.process_index(), jax.process_count())):
            rows, places = np.argwhere(np.asarray(self._find_wrong(local, batch))).T
            missed += len(set(zip(rows, batch["segments"][rows, places], strict=True)))
        return {"exact_match": 100 * (1 - sum(hosts.gather(missed)) / self._dev_count)}


class TaggerTask(TokenTask[felix.FelixConfig]):
    @staticmethod
    def graphdef(model_config: felix.FelixConfig, compute: Compute | None = None) -> GraphDef:
        return felix.graphdef(model_config, compute)

    def _judge(
        self, weights: Weights, batch: TokenArrays, dropout: Dropout
    ) -> tuple[WeightedSum, Wrong]:
        segments, tags = batch["segments"], batch["tags"]
        for_tags, for_pointers = self._graphdef.bind(weights)(
            batch["tokens"], segments, tags, dropout, batch["types"]
        )
        real, points = segments > 0, batch["pointers"] > 0
        pointers = batch["pointers"] + jnp.arange(segments.shape[1]) - within_segments(segments)
        cross_entropy = optax.softmax_cross_entropy_with_integer_labels
        total = jnp.sum(cross_entropy(for_tags, tags) * batch["weights"])
        total += jnp.sum(cross_entropy(for_pointers, pointers), where=points)
        wrong = real & (for_tags.argmax(-1) != tags)
        wrong |= points & (for_pointers.argmax(-1) != pointers)
        return WeightedSum(total, jnp.sum(real, dtype=jnp.float32)), wrong


class InserterTask(TokenTask[felix.FelixConfig]):
    def __init__(
        self,
        config: Config,
        model_config: felix.FelixConfig,
        train: ByEpoch,
        dev: Sequence[TokenArrays] = (),
    ) -> None:
        def partly_filled(epoch: int) -> list[TokenArrays]:
            random = np.random.default_rng([config.train.seed, epoch])
            return [_filled(each, int(random.integers(_scored(each)))) for each in train(epoch)]

        in_turn = config.edit.fill_in_turn
        super().__init__(config, model_config, partly_filled if in_turn else train, dev)

    @staticmethod
    def graphdef(model_config: felix.FelixConfig, compute: Compute | None = None) -> GraphDef:
        return bert.graphdef(model_config.bert, compute)

    def _judge(
        self, weights: Weights, batch: TokenArrays, dropout: Dropout
    ) -> tuple[WeightedSum, Wrong]:
        model, masks = self._graphdef.bind(weights), batch["masks"]
        states = model(batch["tokens"], batch["segments"], batch["types"], dropout).states[-1]
        logits = model.logits(jnp.take_along_axis(states, masks[..., None], axis=1))
        wanted = jnp.take_along_axis(batch["wanted"], masks, axis=1)
        missed = (masks > 0) & (logits.argmax(-1) != wanted)
        wrong = (jax.nn.one_hot(masks, states.shape[1], dtype=bool) & missed[..., None]).any(axis=1)
        return token_loss(logits, wanted, masks > 0), wrong


def _filled(example: TokenArrays, count: int) -> TokenArrays:
    """The inserter's example as it stands once its first `count` masks are filled."""
    wanted = example["wanted"]
    is_filled = (wanted > 0) & (np.cumsum(wanted > 0) <= count)
    tokens = np.where(is_filled, wanted, example["tokens"])
    return example | {"tokens": tokens, "wanted": np.where(is_filled, 0, wanted)}


STAGES: dict[str, type[TokenTask[felix.FelixConfig]]] = {
    "tagger": TaggerTask,
    "inserter": InserterTask,
}
