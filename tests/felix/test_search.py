import functools
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.models import bert, felix
from d2t_jax.models.transformer import block_config
from d2t_jax.systems.felix.editor import _best_tokens
from d2t_jax.systems.felix.tagging import (
    Tagging,
    TokenRule,
    best_path,
    encode,
    retag,
    tag_and_point,
)

SEGMENTS = np.array([[1] * 9 + [2] * 6 + [0]], np.int32)
BERT = bert.BertConfig(40, block_config(16, 2, 32, "gelu"), layers=1, max_length=16)
TOKENS = np.random.default_rng(0).integers(1, 40, SEGMENTS.shape, np.int32)


def with_biases(plan):
    random = np.random.default_rng(1)
    weights = {name: random.normal(0, 0.4, x.shape) for name, x in plan.shapes.items()}
    return plan.bind({name: np.float32(x + name.endswith("scale")) for name, x in weights.items()})


@functools.cache
def tagger(autoregressive):
    plan = felix.graphdef(felix.FelixConfig(BERT, 3, autoregressive, order_prior=1.0))
    return with_biases(plan)


def tagged(autoregressive, segments=SEGMENTS, tokens=TOKENS, keep_bias=0.0):
    found = tag_and_point(tagger(autoregressive), keep_bias, segments, tokens, 0 * tokens)
    return [np.asarray(each)[0, :15] for each in found]


@jax.jit
def full_pass(model, tags):
    return model(TOKENS, SEGMENTS, tags)


def token_by_token(model, rules, keep_bias):
    tags = np.zeros_like(TOKENS)
    for place, rule in enumerate(map(TokenRule, rules[0, :15].tolist())):
        logits = np.array(full_pass(model, tags)[0])[0, place]
        logits[felix.KEEP] += keep_bias
        is_tied = TokenRule.TIED in rule and place not in (0, 9)
        allowed = [felix.KEEP]
        if not (TokenRule.KEPT in rule or is_tied):
            allowed.append(felix.DELETE)
        if TokenRule.CLOSED not in rule:
            allowed += range(felix.KEEP + 1, len(logits))
        if is_tied and tags[0, place - 1] == felix.DELETE:
            allowed = [felix.DELETE]
        tags[0, place] = max(allowed, key=logits.__getitem__)
    return tags


@given(st.integers(2, 7), st.integers(0, 999))
def test_a_wide_beam_finds_the_best_of_all_paths(stops, seed):
    scores = np.random.default_rng(seed).normal(size=(stops, stops))
    scores += seed % 4 * np.eye(stops, k=1)
    paths = [[0, *middle, stops - 1] for middle in itertools.permutations(range(1, stops - 1))]
    assert best_path(scores, 200) == max(paths, key=lambda path: scores[path[:-1], path[1:]].sum())
    assert best_path(scores, 1) in paths


@pytest.mark.parametrize("autoregressive", [False, True])
def test_tags_equal_those_of_one_token_at_a_time_whatever_came_before(autoregressive):
    model, random, seen = tagger(autoregressive), np.random.default_rng(0), set()
    states = encode(model, SEGMENTS, TOKENS)
    for _ in range(12):
        rules = np.int32(random.integers(8, size=TOKENS.shape) * (random.random(16) < 0.5))
        tagging = Tagging.blank(TOKENS.shape, 6)
        for keep_bias in random.normal(0, 2, 4).tolist():
            tagging, pointers = retag(model, SEGMENTS, states, rules, keep_bias, *tagging)
            tags = token_by_token(model, rules, keep_bias)
            np.testing.assert_array_equal(tagging.tags[0, :15], tags[0, :15])
            seen |= set(tags[0, :15].tolist())
        expected = full_pass(model, tags)[1]
        np.testing.assert_allclose(pointers[0, 9:15, :6], expected[0, 9:15, 9:15], atol=1e-3)
    assert {felix.DELETE, felix.KEEP} < seen


@pytest.mark.parametrize("autoregressive", [False, True])
def test_a_packed_text_is_tagged_as_it_is_alone(autoregressive):
    alone = tagged(autoregressive, np.int32([[1] * 6 + [0] * 10]), np.roll(TOKENS, -9))
    tags, pointers = tagged(autoregressive)
    np.testing.assert_array_equal(alone[0][:6], tags[9:])
    np.testing.assert_allclose(alone[1][:6, :6], pointers[9:, :6], atol=1e-3)


def test_the_keep_bias_decides_how_much_is_edited():
    assert (tagged(True, keep_bias=+99.0)[0] == felix.KEEP).all()
    assert (tagged(True, keep_bias=-99.0)[0] != felix.KEEP).all()


def test_the_inserter_scores_its_masks_as_a_full_pass_does():
    model = with_biases(bert.graphdef(BERT))
    wanted = (SEGMENTS > 0) & (np.arange(16) % 4 > 0)
    assert wanted.sum() > felix.PLACES_AT_ONCE
    found = _best_tokens(model, model, SEGMENTS, TOKENS, 0 * TOKENS, np.int32(wanted))
    expected = jax.jit(lambda x: x.logits(x(TOKENS, SEGMENTS).states[-1]))(model)
    for ours, theirs in zip(found, jax.lax.top_k(expected, 6), strict=True):
        np.testing.assert_allclose(ours[wanted], theirs[wanted], atol=1e-3)
