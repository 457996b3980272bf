"""Search on a Markov chain, where every answer can be worked out."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.decoding import search
from d2t_jax.decoding.settings import DecodeSettings

EOS = 2
SEEDS = st.integers(0, 2**20)


def chain(seed, states):
    logits = np.random.default_rng(seed).standard_normal((states, states), np.float32) * 2
    return np.asarray(jax.nn.log_softmax(logits))


@functools.partial(jax.jit, static_argnums=(1, 2, 3))
def decode(table, settings, length, rows=1):
    def step(cache, tokens, positions, lineage):
        return table[tokens], cache

    state = search.start(
        jnp.full(rows, length), jnp.arange(rows), settings.beams, length, settings.beams * length
    )
    return search.run(step, None, state, functools.partial(search.extend, settings, EOS), rows)[
        1
    ].finished


@given(SEEDS)
def test_a_wide_beam_equals_exhaustive_search(seed):
    table, length = chain(seed, 3), 4
    texts = {
        tokens[: tokens.index(EOS) + 1] if EOS in tokens else tokens
        for tokens in itertools.product(range(3), repeat=length)
    }
    scores = [table[(0, *text[:-1]), text].sum() / len(text) ** 0.6 for text in texts]
    found = decode(table, DecodeSettings(beam_size=32, length_penalty=0.6, exact=True), length)
    np.testing.assert_allclose(found.scores[0, : len(texts)], sorted(scores)[::-1], rtol=1e-5)
    assert (found.scores[0, len(texts) :] == search.IMPOSSIBLE).all()


@given(SEEDS, st.sampled_from([6, 512]))
def test_a_beam_of_one_is_greedy(seed, states):
    table, expected = chain(seed, states), [0]
    while len(expected) <= 8 and expected[-1] != EOS:
        expected.append(table[expected[-1]].argmax())
    found = decode(table, DecodeSettings(beam_size=1), 8)
    assert found.tokens[0, 0].tolist() == expected[1:] + [search.NO_TOKEN] * (9 - len(expected))


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"temperature": 1.0}, [0.1, 0.2, 0.3, 0.4]),
        ({"temperature": 0.5}, [0.01, 0.04, 0.09, 0.16]),
        ({"temperature": 1.0, "top_k": 3}, [0, 0.2, 0.3, 0.4]),
        ({"temperature": 1.0, "top_p": 0.6}, [0, 0, 0.3, 0.4]),
    ],
)
def test_samples_follow_the_distribution(options, weights):
    table = np.log(np.float32([[0.1, 0.2, 0.3, 0.4]] * 4))
    tokens = decode(table, DecodeSettings(**options), 1, 4000).tokens.ravel()
    shares = np.bincount(tokens, minlength=4) / 4000
    np.testing.assert_allclose(shares, np.divide(weights, sum(weights)), atol=0.025)


@given(SEEDS, st.sampled_from([1e-9, 0.3, 0.9, 0.999]), st.sampled_from([0.0, 0.5, 3.0, 60.0]))
def test_the_nucleus_is_the_one_that_a_sort_gives(seed, top_p, spread):
    # Rounding makes ties, and a wide spread makes shares of 0 and of 1.
    logits = np.random.default_rng(seed).standard_normal((4, 201), np.float32).round(1) * spread
    shares = np.asarray(jax.nn.softmax(logits))
    found = jax.jit(search.nucleus)(shares, top_p)
    for row, kept in zip(shares.astype(np.float64), found, strict=True):
        ranked = np.sort(row)[::-1]
        before = np.cumsum(ranked) - ranked
        fewest, most = (row >= ranked[before < top_p * x].min() for x in (1 - 1e-6, 1 + 1e-6))
        assert (fewest <= kept).all()
        assert (kept <= most).all()


@functools.partial(jax.jit, static_argnums=1)
def decode_with_memory(table, entries, length=12):
    """The model's logits depend on every token in the cache that a beam sees, and on its place."""

    def step(cache, tokens, positions, lineage):
        cache = cache.at[0, lineage.written[0]].set(tokens[0])
        past = jnp.sum(lineage.visible * (cache * (lineage.positions + 1))[:, None], axis=-1)
        return table[past % len(table)], cache

    settings = DecodeSettings(beam_size=3, exact=True)
    state = search.start(jnp.full(1, length), jnp.arange(1), 3, length, entries)
    extend = functools.partial(search.extend, settings, EOS)
    return search.run(step, jnp.zeros((1, entries), int), state, extend, 1)[1]


@given(SEEDS)
def test_a_cache_whose_entries_are_reused_keeps_every_living_past(seed):
    table = chain(seed, 9)
    roomy, tight = (decode_with_memory(table, entries) for entries in (36, 14))
    assert not roomy.overflowed[0]
    tokens = [x for x in roomy.finished.tokens[0, 0].tolist() if x != search.NO_TOKEN]
    states = np.cumsum(np.array([0, *tokens[:-1]]) * np.arange(1, len(tokens) + 1)) % 9
    assert roomy.finished.scores[0, 0] == pytest.approx(table[states, tokens].mean(), rel=1e-4)
    assert tight.overflowed[0] or (tight.finished.tokens == roomy.finished.tokens).all()


@given(SEEDS)
def test_an_early_stop_still_gives_n_best_texts_with_their_true_scores(seed):
    table = chain(seed, 6)
    found = decode(table, DecodeSettings(n_best=2), 8)
    for row, score in zip(found.tokens[0, :2].tolist(), found.scores[0, :2], strict=True):
        tokens = [token for token in row if token != search.NO_TOKEN]
        assert score == pytest.approx(table[[0, *tokens[:-1]], tokens].mean(), rel=1e-4)
