import functools
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.models import felix
from d2t_jax.models.bert import BertConfig
from d2t_jax.models.transformer import block_config
from d2t_jax.systems.felix.tagging import best_path, tag_and_point

SEGMENTS = np.array([[1] * 9 + [2] * 6 + [0]], np.int32)
TOKENS = np.random.default_rng(0).integers(1, 40, SEGMENTS.shape, np.int32)


@functools.cache
def tagger(autoregressive):
    bert = BertConfig(40, block_config(16, 2, 32, "gelu"), layers=1, max_length=16)
    plan = felix.graphdef(felix.FelixConfig(bert, 3, autoregressive, order_prior=1.0))
    return plan.bind(plan.random_weights(1))


def tagged(autoregressive, segments=SEGMENTS, tokens=TOKENS, keep_bias=0.0):
    run = functools.partial(tag_and_point, tagger(autoregressive), np.float32([keep_bias]))
    return np.asarray(run(segments, tokens, np.zeros_like(tokens)))[0, :, 0]


@given(st.integers(2, 7), st.integers(0, 999))
def test_a_wide_beam_finds_the_best_of_all_paths(stops, seed):
    scores = np.random.default_rng(seed).normal(size=(stops, stops))
    scores += seed % 4 * np.eye(stops, k=1)
    paths = [[0, *middle, stops - 1] for middle in itertools.permutations(range(1, stops - 1))]
    assert best_path(scores, 200) == max(paths, key=lambda path: scores[path[:-1], path[1:]].sum())
    assert best_path(scores, 1) in paths


@pytest.mark.parametrize("autoregressive", [False, True])
def test_cached_tagging_equals_a_full_pass(autoregressive):
    found = tagged(autoregressive)
    tags = found[None, :, 0].astype(np.int32)
    logits, pointers = jax.jit(lambda model: model(TOKENS, SEGMENTS, tags))(tagger(autoregressive))
    assert len(set(tags[0])) > 1
    np.testing.assert_array_equal(logits[..., 1:].argmax(-1) + 1, tags)
    np.testing.assert_allclose(found[9:15, 1:7], pointers[0, 9:15, 9:15], atol=1e-4)


@pytest.mark.parametrize("autoregressive", [False, True])
def test_a_packed_text_is_tagged_as_it_is_alone(autoregressive):
    alone = tagged(autoregressive, np.int32([[1] * 6 + [0] * 10]), np.roll(TOKENS, -9))
    np.testing.assert_allclose(alone[:6, :7], tagged(autoregressive)[9:15, :7], atol=1e-4)


def test_the_keep_bias_decides_how_much_is_edited():
    assert (tagged(True, keep_bias=+99.0)[:, 0] == felix.KEEP).all()
    assert (tagged(True, keep_bias=-99.0)[:, 0] != felix.KEEP).all()
