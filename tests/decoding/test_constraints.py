"""Constrained search on a Markov chain, where every answer can be worked out."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.decoding import constraints, search
from d2t_jax.decoding.constraints import Constraints, Goal, Guide, holds
from d2t_jax.inputs.tokenizer import SpecialIds

PAD, EOS = 1, 0
WORDS = range(2, 6)
SUFFIX = 5
WITHIN_WORD = np.arange(6) == SUFFIX


def chain(seed, never_last=()):
    logits = np.random.default_rng(seed).standard_normal((6, 6), np.float32)
    logits[:, EOS] = np.median(logits[:, 1:], axis=1) + 0.01  # Four beams always propose it.
    logits[list(never_last), EOS] = logits.min() - 0.01
    return np.asarray(jax.nn.log_softmax(logits))


@functools.partial(jax.jit, static_argnums=(2, 3))
def _decode(table, rules, beams, length):
    state = search.start(jnp.full(1, length), jnp.arange(1), beams, length, beams * length)
    state = state._replace(guide=Guide.start(jax.tree.map(lambda x: x[None], rules), beams))
    extend = functools.partial(constraints.extend, WITHIN_WORD, SpecialIds(PAD, EOS))
    return search.run(lambda _, last, *__: (table[last], None), None, state, extend, 1)[1].finished


def decode(table, goals, forbidden=(), floor=-1e3, beams=4, length=24):
    found = _decode(table, Constraints.of(goals, forbidden, floor), beams, length)
    return [
        ([x for x in tokens.tolist() if x != search.NO_TOKEN], float(score))
        for tokens, score in zip(found.tokens[0], found.scores[0], strict=True)
        if score > search.IMPOSSIBLE
    ]


def count(text, phrase):
    """As whole words."""
    places = range(len(text) - len(phrase))
    return sum(
        text[x : x + len(phrase)] == phrase and text[x + len(phrase)] != SUFFIX for x in places
    )


@given(st.integers(0, 2**20))
def test_every_text_meets_its_goals_and_has_its_true_score(seed):
    table = chain(seed)
    found = decode(table, [Goal([[2, 3], [4, 2]]), Goal([[4]], 2, [[4, 3]])], [[3, 3]])
    assert found
    for text, score in found:
        assert text[-1] == EOS
        assert count(text, [2, 3]) + count(text, [4, 2]) >= 1
        assert count(text, [4]) - count(text, [4, 3]) >= 2
        np.testing.assert_allclose(score, table[[0, *text[:-1]], text].sum(), rtol=1e-5)


@given(st.integers(0, 2**20))
def test_a_wide_beam_finds_the_likeliest_text_that_obeys(seed):
    table = chain(seed)
    texts = [[*x, EOS] for size in range(3) for x in itertools.product(WORDS, repeat=size)]
    allowed = [text for text in texts if count(text, [3]) and not count(text, [2])]
    best = max(allowed, key=lambda text: table[[0, *text[:-1]], text].sum())
    assert decode(table, [Goal([[3]])], [[2]], beams=16, length=3)[0][0] == best


def test_no_text_is_broken_off_where_the_model_would_go_on():
    searches = [decode(chain(seed, never_last=[3]), [Goal([[2, 3]])]) for seed in range(50)]
    # A chain can hold every beam in a loop through 3, and then nothing is found.
    assert sum(map(bool, searches)) >= 45
    assert all(text[-2] != 3 for found in searches for text, _ in found)


def test_a_text_that_costs_too_much_is_given_up():
    [(_, score), *_] = decode(chain(0), [Goal([[2, 3, 4]])])
    assert decode(chain(0), [Goal([[2, 3, 4]])], floor=score - 0.01)
    assert not decode(chain(0), [Goal([[2, 3, 4]])], floor=-0.5)


def test_what_does_not_fit_is_not_attempted():
    assert Constraints.of([Goal([[2] * 64])], [], 0) is None
    assert Constraints.of([Goal([[2]])] * 9, [], 0) is None
    assert holds([1, 2, 3], [2, 3])
