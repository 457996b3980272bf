import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.inputs.batch_plan import Batching, Planner
from d2t_jax.inputs.batches import Batches, Share
from d2t_jax.inputs.examples import Example
from tests import tiny

LENGTHS = st.integers(1, 40) | st.integers(1, 500)


def example(source, targets):
    return Example("", ("",) * len(targets), source, tuple(targets), {})


def spelled_out(plan):
    return [plan[position] for position in range(len(plan))]


def check(examples, batching, plan):
    seen = []
    for shape, rows in spelled_out(plan):
        assert 0 < len(rows) <= shape.rows
        for row in rows:
            texts = [(group.example, index) for group in row for index in group.targets]
            assert sum(examples[group.example].source_length for group in row) <= shape.source
            assert sum(examples[i].target_lengths[j] for i, j in texts) <= shape.target
            assert all(len(group.targets) <= batching.share_inputs for group in row)
            assert batching.pack or len(texts) == 1
            seen += texts
    assert sorted(seen) == [(i, j) for i, x in enumerate(examples) for j in range(len(x.targets))]


@given(
    st.lists(st.builds(example, LENGTHS, st.lists(LENGTHS, max_size=9)), max_size=40),
    st.builds(Batching, st.integers(1, 300), st.booleans(), st.integers(1, 6)),
)
def test_an_epoch_holds_every_text_once_and_cuts_none(examples, batching):
    check(examples, batching, Planner(examples, batching).plan(0, 0))


@given(st.lists(st.integers(1, 7), min_size=1, max_size=200), st.integers(1, 40), st.booleans())
def test_a_curriculum_goes_from_few_facts_to_many(sizes, batch_size, pack):
    examples = [example(8, [5, 6])._replace(facts=size) for size in sizes]
    batching = Batching(batch_size, pack, 2, curriculum=True)
    plan = Planner(examples, batching).plan(0, 0)
    check(examples, batching, plan)
    met = [sizes[group.example] for _, rows in spelled_out(plan) for row in rows for group in row]
    assert met == sorted(met)


def test_a_corpus_packs_tightly_and_one_long_input_pads_no_other():
    random = np.random.default_rng(0)
    sizes = random.integers(10, 60, 3000).tolist()
    examples = [example(n, (n + random.integers(-5, 5, 1 + n % 4)).tolist()) for n in sizes]
    examples.append(example(500, [400]))
    planner, batching = Planner(examples, Batching(32, True, 4)), Batching(32, True, 4)
    plan = planner.plan(0, 0)
    check(examples, batching, plan)
    room = sum(shape.rows * shape.target for shape, _ in plan.batches)
    assert sum(sum(x.target_lengths) for x in examples) / room > 0.9
    assert 30 < sum(len(x.targets) for x in examples) / len(plan) < 35
    assert spelled_out(plan) == spelled_out(planner.plan(0, 0))
    assert plan[0] not in (planner.plan(0, 1)[0], planner.plan(1, 0)[0])


@given(st.integers(1, 4), st.integers(1, 4))
def test_the_hosts_shares_make_up_the_global_batch(hosts, multiple):
    examples = [tiny.CODEC.example(record) for record in tiny.records(30)]
    batches = Batches(examples, tiny.CODEC, Batching(32, True, 4), seed=0)
    whole = batches.epoch(0, Share())[0]
    shares = [batches.epoch(0, Share(host, hosts, multiple))[0] for host in range(hosts)]
    assert all(len(share.source) % multiple == 0 for share in shares)
    for expected, *parts in zip(*map(jax.tree.leaves, [whole, *shares]), strict=True):
        joined = np.concatenate(parts)
        np.testing.assert_array_equal(joined[: len(expected)], expected)
        assert not joined[len(expected) :].any()
