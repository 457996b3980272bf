import functools
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.metrics.edits import order_scores, random_order_scores
from d2t_jax.models import ordering
from d2t_jax.systems.felix.clauses import Passage
from d2t_jax.systems.felix.content_ordering import (
    ContentOrdering,
    OrderPredictor,
    gold_order,
    order_example,
)
from tests import tiny

UNITS = ["Ada was born in London.", "London is in England.", "Ada likes tea.", "Ada knows Bo."]
TEXTS = [UNITS[:count][::step] for count in (1, 2, 3, 4) for step in (1, -1)]


@given(st.permutations(range(4)), st.booleans())
def test_the_gold_order_is_that_of_the_text(order, as_one):
    parts = [UNITS[index] for index in order]
    found = gold_order(UNITS, [" ".join(parts)] if as_one else parts)
    assert found == order


def test_a_unit_that_the_text_lacks_stays_behind_its_neighbour():
    assert gold_order(["Tea.", "Jazz.", "Chess."], ["Chess, then tea."]) == [2, 0, 1]


def test_a_sentence_that_refers_back_is_not_parted_from_the_one_before():
    passage, model = Passage("Ada likes tea. It is green. Bo sings."), "Green. Bo sings. Tea, Ada."
    arranged = [
        ContentOrdering(False, mend).arranged([passage], [model])[0] for mend in (False, True)
    ]
    assert arranged[0] == "It is green. Bo sings. Ada likes tea."
    assert "Ada likes tea. It is green." in arranged[1]


def test_the_scores_of_a_random_order_are_the_mean_over_all():
    every = list(itertools.permutations(range(4)))
    gold = [[2, 0, 3, 1]] * len(every)
    assert order_scores(every, gold) == pytest.approx(random_order_scores(gold))
    assert order_scores([[1, 0, 2]], [[0, 1, 2]]) == pytest.approx(
        {"accuracy": 1 / 3, "exact": 0, "kendall_tau": 1 / 3}
    )


@functools.cache
def model(base, pooled):
    shape = ordering.OrdererConfig(base, order_prior=0.0, pooled=pooled)
    weights = ordering.graphdef(shape).random_weights(1)
    return ordering.graphdef(shape).bind(weights), OrderPredictor(
        shape, weights, tiny.TOKENIZER, "float32"
    )


@pytest.mark.parametrize(("base", "pooled"), [(tiny.SHAPE, True), (tiny.SHAPE_BART, False)])
def test_packed_greedy_search_takes_the_likeliest_pointer_at_each_turn(base, pooled):
    network, predict = model(base, pooled)
    orders = predict(TEXTS)
    assert any(order != sorted(order) for order in orders)
    for units, order in zip(TEXTS, orders, strict=True):
        example = order_example([tiny.TOKENIZER.encode(unit) for unit in units], order)
        tokens, turns = (np.pad(x, (0, 128 - len(x)))[None] for x in example.values())
        logits, asked = jax.jit(type(network).__call__)(network, tokens, np.sign(turns), turns)
        pointed = turns[0, logits[0].argmax(-1)[asked[0] > 0]]
        assert pointed.tolist() == list(range(1, len(units) + 1))


def test_any_text_gets_each_unit_once():
    _, predict = model(tiny.SHAPE_BART, False)
    texts = [[], UNITS * 12, [UNITS[0], "x" * 400, *UNITS[1:]]]
    assert [sorted(order) for order in predict(texts)] == [list(range(len(x))) for x in texts]
