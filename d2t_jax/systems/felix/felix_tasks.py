"""Training FELIX's two networks. Each is a stage of its own."""

import jax
import jax.numpy as jnp
import optax

from d2t_jax.models import bert, felix
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.loss import WeightedSum, token_loss
from d2t_jax.nn.positions import within_segments
from d2t_jax.nn.weights import GraphDef, Weights
from d2t_jax.systems.felix.batches import Columns
from d2t_jax.systems.felix.column_task import ColumnTask, Wrong

Stage = ColumnTask[felix.FelixConfig]


class TaggerTask(Stage):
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


class InserterTask(Stage):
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


STAGES: dict[str, type[Stage]] = {"tagger": TaggerTask, "inserter": InserterTask}
