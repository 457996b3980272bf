import jax.numpy as jnp
import numpy as np
import pytest

from d2t_jax.nn.dropout import Dropout

ONES = jnp.ones((8, 128, 128))
SEEDS = jnp.arange(8, dtype="uint32")


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_drops_its_rate_and_keeps_the_mean(rate):
    dropped = Dropout(SEEDS, rate)(ONES)
    assert np.mean(dropped == 0) == pytest.approx(rate, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_masks_are_uncorrelated_across_places_rows_and_neighbours():
    first, second = (np.asarray(each(ONES)) for each in Dropout(SEEDS, 0.1).split(2))
    pairs = [(first, second), *((first, np.roll(first, 1, axis)) for axis in range(3))]
    for a, b in pairs:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01


def test_a_rows_mask_follows_its_seed_and_not_its_place():
    whole = Dropout(SEEDS, 0.3).split(3)[2](ONES)
    np.testing.assert_array_equal(Dropout(SEEDS[5:], 0.3).split(3)[2](ONES[5:]), whole[5:])


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_masks_of_pairs_are_as_good_as_independent(rate):
    kept = np.asarray(Dropout(SEEDS, rate).of_pairs(jnp.ones((8, 4, 128, 128)))) > 0
    assert kept.mean() == pytest.approx(1 - rate, abs=0.005)
    # Each query loses as many keys, and each key as many queries, as by separate draws.
    for axis in (2, 3):
        assert kept.sum(axis).var() == pytest.approx(128 * rate * (1 - rate), rel=0.1)
    centred = (kept - kept.mean()) / kept.std()
    for axis in range(4):
        assert abs(np.mean(centred * np.roll(centred, 1, axis))) < 0.01
    # The corners of a rectangle share their hashes two by two.
    sides = centred * np.roll(centred, 1, 2)
    assert abs(np.mean(sides * np.roll(sides, 1, 3))) < 0.02


def test_bfloat16_is_scaled_without_bias():
    x = jnp.asarray(np.random.default_rng(0).uniform(1, 2, (8, 4096)), "bfloat16")
    dropped = np.asarray(Dropout(SEEDS, 0.1)(x), np.float64)
    factors = (dropped / np.asarray(x, np.float64))[dropped > 0]
    assert factors.mean() == pytest.approx(1 / 0.9, rel=2e-4)
