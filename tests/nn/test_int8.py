import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d2t_jax.nn import int8
from d2t_jax.nn.int8 import Int8Matrix


def operands(seed):
    random = np.random.default_rng(seed)
    x = random.standard_normal((2, 3, 64), np.float32) * 10 ** random.uniform(-3, 4, (2, 3, 1))
    matrix = random.standard_normal((64, 40), np.float32) * 10 ** random.uniform(-3, 2, 40)
    return x.astype(np.float32), matrix.astype(np.float32)


@pytest.mark.parametrize("mixed", [True, False])
@settings(max_examples=20)
@given(seed=st.integers(0, 2**20))
def test_each_row_and_column_is_right_on_its_own_scale(mixed, seed):
    x, matrix = operands(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(int8, "_has_mixed_products", lambda: mixed)
        found = Int8Matrix.round(matrix)(jax.numpy.asarray(x))
    usual_size = np.linalg.norm(x, axis=-1, keepdims=True) * np.linalg.norm(matrix, axis=0) / 8
    assert (np.abs(found - x @ matrix) < 0.05 * usual_size).all()


def test_a_row_does_not_depend_on_its_neighbours():
    x, matrix = operands(0)
    multiply = jax.jit(Int8Matrix.__call__)
    rounded = Int8Matrix.round(matrix)
    np.testing.assert_allclose(multiply(rounded, x)[1, 2], multiply(rounded, x[1, 2]), rtol=1e-4)


@pytest.mark.parametrize("rounded", [Int8Matrix.round, Int8Matrix.round_evenly])
def test_zeros_and_constant_rows_give_no_nan(rounded):
    matrix = np.array([[1, 0], [0, 0], [-1, 0], [1, 0]], np.float32)
    x = jax.numpy.array([[0.0] * 4, [3.0] * 4])
    np.testing.assert_allclose(rounded(matrix)(x), [[0, 0], [3, 0]], atol=0.02)


def test_rounding_evenly_copes_with_a_large_feature_that_meets_small_weights():
    random = np.random.default_rng(0)
    x, matrix = random.standard_normal((8, 64), np.float32), random.standard_normal((64, 40))
    x[:, 0] *= 300
    matrix[0] /= 300
    plain, even = (
        np.abs(rounded(matrix)(jax.numpy.asarray(x)) - x @ matrix).mean()
        for rounded in (Int8Matrix.round, Int8Matrix.round_evenly)
    )
    assert even < 0.1 < 1 < plain
