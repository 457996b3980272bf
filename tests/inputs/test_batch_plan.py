import hashlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.inputs.batch_plan import Batching, Lengths, Planner

LENGTHS = st.integers(1, 40) | st.integers(1, 500)


def lengths_of(examples, facts=None):
    """An example is the length of its source and the lengths of its targets."""
    return Lengths(
        np.array([source for source, _ in examples], int),
        np.array([length for _, targets in examples for length in targets], int),
        np.array([len(targets) for _, targets in examples], int),
        np.array(facts or [0] * len(examples), int),
    )


def spelled_out(plan):
    """Each batch's shape and rows. A row lists its groups, each an example and its texts."""
    batches = [(shape, {}) for shape in plan.shapes]
    for batch, row, example, first, count in np.stack(plan[1:-1], axis=1).tolist():
        texts = plan.texts[first : first + count].tolist()
        batches[batch][1].setdefault(row, []).append((example, texts))
    return [(shape, [rows[row] for row in range(len(rows))]) for shape, rows in batches]


def check(examples, batching, plan):
    texts = [(i, length) for i, (_, targets) in enumerate(examples) for length in targets]
    seen = []
    for shape, rows in spelled_out(plan):
        assert 0 < len(rows) <= shape.rows
        for row in rows:
            here = [text for _, group in row for text in group]
            assert sum(examples[example][0] for example, _ in row) <= shape.source
            assert sum(texts[text][1] for text in here) <= shape.target
            assert all(texts[text][0] == example for example, group in row for text in group)
            assert all(len(group) <= batching.share_inputs for _, group in row)
            assert batching.pack or len(here) == 1
            seen += here
    assert sorted(seen) == list(range(len(texts)))


def corpus():
    random = np.random.default_rng(0)
    sizes = random.integers(10, 60, 3000).tolist()
    return [*((n, (n + random.integers(-5, 5, 1 + n % 4)).tolist()) for n in sizes), (500, [400])]


@given(
    st.lists(st.tuples(LENGTHS, st.lists(LENGTHS, max_size=9)), max_size=40),
    st.builds(
        Batching, st.integers(1, 300), st.booleans(), st.integers(1, 6), one_shape=st.booleans()
    ),
)
def test_an_epoch_holds_every_text_once_and_cuts_none(examples, batching):
    check(examples, batching, Planner(lengths_of(examples), batching).plan(0, 0))


@given(st.lists(st.integers(1, 7), min_size=1, max_size=200), st.integers(1, 40), st.booleans())
def test_a_curriculum_goes_from_few_facts_to_many(sizes, batch_size, pack):
    examples = [(8, [5, 6])] * len(sizes)
    batching = Batching(batch_size, pack, 2, curriculum=True)
    plan = Planner(lengths_of(examples, sizes), batching).plan(0, 0)
    check(examples, batching, plan)
    met = [sizes[example] for _, rows in spelled_out(plan) for row in rows for example, _ in row]
    assert met == sorted(met)


def test_a_corpus_packs_tightly_and_one_long_input_pads_no_other():
    lengths, batching = lengths_of(corpus()), Batching(32, True, 4)
    planner = Planner(lengths, batching)
    plan = planner.plan(0, 0)
    check(corpus(), batching, plan)
    assert lengths.targets.sum() / sum(shape.rows * shape.target for shape in plan.shapes) > 0.9
    assert 30 < len(lengths.targets) / len(plan.shapes) < 35
    same, *others = (spelled_out(planner.plan(*draw)) for draw in [(0, 0), (0, 1), (1, 0)])
    assert spelled_out(plan) == same
    assert same[0] not in [other[0] for other in others]


@pytest.mark.parametrize(("one_shape", "count"), [(False, 2), (True, 1)])
def test_one_shape_can_be_asked_for(one_shape, count):
    planner = Planner(lengths_of(corpus()), Batching(32, True, 4, one_shape=one_shape))
    assert len(set(planner.plan(0, 0).shapes)) == count


@pytest.mark.parametrize(
    ("batching", "released"),
    [
        (Batching(32, True, 4), "a17257efd91c"),
        (Batching(16, True, 2, curriculum=True), "f9049dcc7444"),
        (Batching(32, False), "f50d68d1eb16"),
    ],
)
def test_plans_are_those_that_stored_runs_were_trained_with(batching, released):
    """The digests were taken with version 0.1.0. A run resumes only into the same plan."""
    facts = [source // 10 for source, _ in corpus()]
    plan = spelled_out(Planner(lengths_of(corpus(), facts), batching).plan(3, 1))
    assert hashlib.sha256(json.dumps(plan).encode()).hexdigest()[:12] == released
