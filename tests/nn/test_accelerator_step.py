"""An accelerator's step, run on the CPU, has the loss and the gradients of the plain one."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from d2t_jax.inputs.batches import Share
from d2t_jax.nn import interleaving, narrow
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.loss import token_loss
from tests import tiny, tiny_llama

RANDOM = np.random.default_rng(0)
FAMILIES = pytest.mark.parametrize(
    "config", [tiny.SHAPE_V11, tiny.SHAPE_BART, tiny_llama.QWEN3], ids=["t5", "bart", "qwen3"]
)


def loss_and_gradients(config, compute, rate):
    batch = tiny.task(tiny.config(), tiny.records(40)).batches(0, Share(multiple=4))[0]
    assert batch.source[1].any()
    dropout = Dropout(jnp.arange(len(batch.source), dtype="uint32"), rate)

    def loss(weights):
        return config.graphdef(compute).bind(weights).loss(batch, dropout, 0.1).total

    return jax.jit(jax.value_and_grad(loss))(config.graphdef().random_weights(0))


def distance(found, expected):
    return optax.tree.norm(optax.tree.sub(found, expected)) / optax.tree.norm(expected)


@FAMILIES
def test_interleaving_changes_nothing_even_with_dropout(config, monkeypatch):
    monkeypatch.setattr(interleaving, "row_shards", lambda: 2)
    loss, gradients = loss_and_gradients(config, Compute(interleaved=True), 0.2)
    plain_loss, plain_gradients = loss_and_gradients(config, Compute(), 0.2)
    assert loss == pytest.approx(float(plain_loss), rel=1e-5)
    assert distance(gradients, plain_gradients) < 1e-4


@FAMILIES
def test_narrow_activations_are_close_to_float32(config):
    compute = Compute("bfloat16", remat=True, activations="bfloat16", interleaved=True)
    loss, gradients = loss_and_gradients(config, compute, 0.0)
    exact_loss, exact_gradients = loss_and_gradients(config, Compute(), 0.0)
    assert loss == pytest.approx(float(exact_loss), rel=5e-3)
    assert 0 < distance(gradients, exact_gradients) < 0.04
    assert {gradient.dtype for gradient in gradients.values()} == {np.dtype("float32")}


def test_large_biases_of_queries_and_keys_do_not_swamp_the_scores():
    config = tiny_llama.QWEN2
    weights = config.graphdef().random_weights(0)
    # At one position nothing turns, so each head's last feature adds about 600 to all its scores.
    for name in ("query", "key"):
        layer = f"decoder.blocks.0.self_attention.{name}"
        weights[f"{layer}.bias"] = weights[f"{layer}.bias"].at[7::8].set(40)
        weights[f"{layer}.kernel"] = weights[f"{layer}.kernel"].at[:, 7::8].set(0)
    tokens, visible = RANDOM.integers(512, size=(2, 8)), np.ones((1, 8, 8), bool)
    exact, rounded = (
        config.graphdef(compute).bind(weights)(tokens, np.zeros((1, 8), int), visible)
        for compute in (Compute(), Compute("bfloat16", activations="bfloat16"))
    )
    assert distance(rounded, exact) < 0.03


def assert_same_gradients(ours, reference, *arguments):
    """The arguments are in float32, so that nothing is rounded and the two must be equal."""
    value, backward = jax.vjp(ours, *arguments)
    expected, expected_backward = jax.vjp(reference, *arguments)
    cotangent = RANDOM.standard_normal(value.shape, np.float32)
    pairs = zip(backward(cotangent), expected_backward(cotangent), strict=True)
    for found, wanted in [(value, expected), *pairs]:
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("bias_shape", [(2, 3, 5, 7), (1, 3, 5, 7), (2, 1, 1, 7)])
def test_the_softmax_has_the_gradients_of_autodiff(bias_shape):
    dropout = Dropout(jnp.arange(2, dtype="uint32"), 0.3)
    assert_same_gradients(
        lambda scores, bias: narrow.dropped_softmax(scores, bias, dropout),
        lambda scores, bias: dropout.of_pairs(jax.nn.softmax(scores + bias)),
        RANDOM.standard_normal((2, 3, 5, 7), np.float32),
        RANDOM.standard_normal(bias_shape, np.float32),
    )


def test_the_norm_has_the_gradients_of_autodiff():
    assert_same_gradients(
        lambda x, scale: narrow.rms_norm(x, scale, 0.1, "float32"),
        lambda x, scale: x / jnp.sqrt(jnp.mean(x**2, axis=-1, keepdims=True) + 0.1) * scale,
        RANDOM.standard_normal((2, 5, 8), np.float32),
        RANDOM.standard_normal(8, np.float32),
    )


@pytest.mark.parametrize("shift", [0, -300, 300])
def test_the_loss_of_narrow_logits_is_summed_in_float32(shift):
    logits = jnp.asarray(RANDOM.standard_normal((2, 6, 999)) * 30 + shift, "bfloat16")
    logits = logits.at[..., :2].set(-jnp.inf)
    targets, mask = RANDOM.integers(2, 999, size=(2, 6)), np.ones((2, 6), bool)
    expected = optax.softmax_cross_entropy_with_integer_labels(logits.astype("float32"), targets)
    np.testing.assert_allclose(token_loss(logits, targets, mask).total, expected.sum(), rtol=1e-5)
