"""The engine gives the texts of a plain batch, whenever and wherever a request is searched."""

import contextlib
import dataclasses
import itertools

import jax
import numpy as np
import pytest

from d2t_jax.decoding.engine import Engine, Request, Scheduler
from d2t_jax.decoding.policy import ACCELERATOR, CPU
from d2t_jax.decoding.programs import decode_batch
from d2t_jax.decoding.settings import DecodeSettings
from tests import tiny, tiny_llama
from tests.plugins.toy_family import ToyConfig

GRAPHDEF = tiny.SHAPE_V11.graphdef()
SETTINGS = DecodeSettings(beam_size=2, batch_size=5, length_margin=4)
_RANDOM = np.random.default_rng(0)
# The first is the only input for the second bucket.
REQUESTS = [
    Request(_RANDOM.integers(3, 99, n).tolist()) for n in (35, *_RANDOM.integers(1, 30, 29))
]


@pytest.fixture(scope="module")
def weights():
    return GRAPHDEF.random_weights(0)


@pytest.fixture(scope="module", params=["cpu", "accelerator"])
def engine(request):
    if request.param == "cpu":
        return Engine(GRAPHDEF.bind, SETTINGS)
    small = ACCELERATOR._replace(smallest_bucket=32, usual_length=32, few_slots=3)
    return Engine(GRAPHDEF.bind, dataclasses.replace(SETTINGS, batch_size=10), policy=small)


@pytest.fixture(scope="module")
def expected(weights):
    padded = np.array([np.pad(x.tokens, (0, 35 - len(x.tokens))) for x in REQUESTS])
    whole = jax.jit(decode_batch, static_argnums=2)(GRAPHDEF.bind(weights), padded, SETTINGS)
    return [np.trim_zeros(row, "b").tolist() for row in np.asarray(whole.tokens[:, 0])]


def test_refilled_slots_and_growing_caches_change_no_result(engine, weights, expected):
    assert [found[0].tokens for found in engine.decode(weights, REQUESTS)] == expected
    smallest = min(capacity.target for capacity in engine.programs)
    assert max(map(len, expected[1:])) > smallest, "no search outgrew the smallest cache"


@pytest.mark.parametrize("seed", range(3))
def test_requests_may_come_at_any_time(engine, weights, expected, seed):
    random, unsent, found = np.random.default_rng(seed), iter(REQUESTS), {}
    with contextlib.closing(Scheduler(engine, weights)) as scheduler:
        assert scheduler.poll() == {}
        while len(found) < len(REQUESTS):
            for request in itertools.islice(unsent, random.choice([0, 1, 2, 27])):
                scheduler.submit(request)
            found |= scheduler.poll()
    assert [found[ticket][0].tokens for ticket in range(len(REQUESTS))] == expected


def test_an_endless_iterator_is_read_only_a_little_ahead(engine, weights, expected, monkeypatch):
    monkeypatch.setattr(engine, "lookahead", 7)
    read = itertools.count()
    endless = (REQUESTS[index % len(REQUESTS)] for index in read)
    results = itertools.islice(engine.decode(weights, endless), len(REQUESTS))
    assert [found[0].tokens for found in results] == expected
    assert next(read) < len(REQUESTS) + 7


def test_a_flood_of_short_inputs_does_not_starve_a_long_one(engine, weights, monkeypatch):
    monkeypatch.setattr(engine, "workers", 1)
    monkeypatch.setattr(engine, "lookahead", 20)
    with contextlib.closing(Scheduler(engine, weights)) as scheduler:
        long, finished = scheduler.submit(REQUESTS[0]), {}
        for _ in range(200):
            scheduler.submit(Request([5, 1]))
        while long not in finished:
            finished |= scheduler.poll()
    assert len(finished) < 50


@pytest.mark.parametrize(
    ("policy", "longest", "waiting", "programs"),
    [
        (ACCELERATOR, 160, [50, 5000], 1),
        (ACCELERATOR, 160, [1, 32], 1),
        (CPU, 64, [25, 50, 5000], 2),
        (CPU, 64, [1, 24], 1),
    ],
)
def test_usual_inputs_need_few_programs(weights, policy, longest, waiting, programs):
    engine = Engine(GRAPHDEF.bind, DecodeSettings(), policy=policy)
    buckets = {engine.bucket(length) for length in range(1, longest + 1)}
    sizes = {engine.capacity(weights, x, count) for x in buckets for count in waiting}
    assert len(sizes) == programs


@pytest.mark.parametrize(
    "shape",
    [
        tiny.SHAPE_BART,
        dataclasses.replace(tiny_llama.QWEN3, prompt=(7, 0, 9), start=3, ends=(1, 2)),
        ToyConfig(100, width=16),
    ],
    ids=["bart", "qwen3", "a family that cannot pack"],
)
def test_inputs_that_share_a_row_do_not_see_each_other(shape):
    graphdef = shape.graphdef()
    weights = graphdef.random_weights(0)
    settings = DecodeSettings(beam_size=2, length_factor=0, length_margin=5)
    packing = ACCELERATOR._replace(slots=128, short_queue=0, smallest_bucket=40)
    found, scores = [], []
    for policy in (packing, packing._replace(packs=False, slots=8)):
        engine = Engine(graphdef.bind, settings, policy=policy)
        results = list(engine.decode(engine.with_prompt(weights), REQUESTS))
        found.append([best.tokens for best, *_ in results])
        scores.append([best.score for best, *_ in results])
    assert found[0] == found[1]
    np.testing.assert_allclose(*scores, rtol=1e-4)
