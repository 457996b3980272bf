"""The training losses of a sequence-to-sequence model: cross-entropy, or a plugin's."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from d2t_jax.inputs.batches import Batch
from d2t_jax.models.registry import TextModel
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.loss import WeightedSum
from d2t_jax.plugins import Plugin


def plugin_loss(plugin: Plugin, model: TextModel, batch: Batch, dropout: Dropout) -> WeightedSum:
    """The plugin sees one row at a time, and gives each of its tokens a loss.

    We leave out the padding and do the sums. So whatever the plugin computes, micro-batches and
    devices add up to the loss of the whole batch.
    """

    def of_row(logits: Float[Array, "target vocab"], row: Batch) -> Float[Array, " target"]:
        losses = plugin(logits, row)
        plugin.require(
            getattr(losses, "shape", None) == row.targets.shape,
            "return one loss for each token of `row.targets`, and not their sum or mean",
        )
        return losses

    is_text = batch.target_segments > 0
    logits = model.target_logits(batch, dropout).astype(jnp.float32)
    # A loss that is not finite on padding would otherwise spoil the gradient.
    logits = jnp.where(is_text[..., None], logits, 0)
    losses = jax.vmap(of_row)(logits, batch).astype(jnp.float32)
    return WeightedSum(jnp.sum(losses, where=is_text), jnp.sum(is_text, dtype=jnp.float32))
