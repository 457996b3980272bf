"""The hand-written gradients equal those of autodiff."""

import jax
import numpy as np
import optax
import pytest

from d2t_jax.nn.compute import matmul
from d2t_jax.nn.loss import token_loss

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.15)])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("batch", [(), (2, 3)])
@pytest.mark.parametrize(("rows", "columns"), [(5, 9), (1, 64)])
def test_matmul(dtype, tolerance, transpose, batch, rows, columns):
    left, right, weights = (
        RANDOM.standard_normal((*batch, *shape), np.float32)
        for shape in ((rows, 7), (7, columns), (rows, columns))
    )

    def ours(a, b):
        return (matmul(a, b.mT if transpose else b, dtype, transpose) * weights).sum()

    expected = jax.grad(lambda a, b: (a @ b * weights).sum(), (0, 1))(left, right)
    for got, wanted in zip(jax.jit(jax.grad(ours, (0, 1)))(left, right), expected, strict=True):
        assert got.dtype == np.float32
        np.testing.assert_allclose(got, wanted, atol=tolerance)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_token_loss(smoothing):
    logits = RANDOM.standard_normal((2, 6, 11), np.float32) * 4
    targets, mask = RANDOM.integers(11, size=(2, 6)), RANDOM.random((2, 6)) < 0.7

    def reference(logits):
        labels = optax.smooth_labels(jax.nn.one_hot(targets, 11), smoothing)
        return (optax.softmax_cross_entropy(logits, labels) * mask).sum()

    ours = jax.value_and_grad(lambda x: token_loss(x, targets, mask, smoothing).total)(logits)
    for got, wanted in zip(ours, jax.value_and_grad(reference)(logits), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6)
    assert token_loss(logits, targets, mask).weight == mask.sum()
