"""The fused call stays within what cuDNN's kernel can do."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from d2t_jax.nn.attention import Attention, mask_bias
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import NO_DROPOUT


def strict_kernel(query, key, value, bias, scale, implementation):
    """Has cuDNN's limits: a bias for each pair, even lengths, and NaN for a query with no key."""
    (batch, queries, heads, _), keys = query.shape, key.shape[1]
    assert bias.shape in [(batch, each, queries, keys) for each in (1, heads)]
    assert queries % 2 == keys % 2 == 0
    scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) * scale
    weights = jax.nn.softmax(scores + jnp.where(bias < -1e6, -jnp.inf, bias))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, value)


@pytest.mark.parametrize("keys", [[1, 1, 2, 2], [1, 2, 2]])
def test_padding_that_sees_no_key_changes_no_gradient(keys, monkeypatch):
    monkeypatch.setattr(jax.nn, "dot_product_attention", strict_kernel)
    # The first row's source is full, so its padding query sees nothing. The second row is empty.
    queries, keys = np.array([[1, 2, 0], [0, 0, 0]]), np.array([keys, [-1] * len(keys)])
    random = np.random.default_rng(0)
    x, source = (random.standard_normal((*each.shape, 8), np.float32) for each in (queries, keys))
    learned = random.standard_normal((2, 3, keys.shape[1]), np.float32)

    @jax.jit
    @jax.value_and_grad
    def loss(trained):
        attention, x, learned = trained
        bias = learned + mask_bias(queries[:, :, None] == keys[:, None])
        y = attention(x, attention.key_values(source), bias, NO_DROPOUT)
        return jnp.sum(y**2, where=queries[..., None] > 0)

    fused, plain = (
        jax.tree.leaves(loss((Attention(8, 2, 4, compute, nnx.Rngs(0)), x, learned)))
        for compute in (Compute(fused_attention=True), Compute())
    )
    for found, expected in zip(fused, plain, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4, equal_nan=False)
