"""The engine gives the texts of a plain batch, whenever and wherever a request is searched."""

import contextlib
import dataclasses
import itertools

import jax
import numpy as np
import pytest

from d2t_jax.decoding.engine import Engine, OnlineEngine, Request, Scheduler
from d2t_jax.decoding.policy import ACCELERATOR, CPU
from d2t_jax.decoding.programs import Program, decode_batch, size_in_bytes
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


def test_an_accelerator_takes_few_turns_and_encodes_little_padding(weights, monkeypatch):
    turns, turn = itertools.count(), Program.turn
    monkeypatch.setattr(Program, "turn", lambda *given: (next(turns), turn(*given))[1])
    settings = DecodeSettings(beam_size=1, length_factor=0, length_margin=30)
    engine = Engine(GRAPHDEF.bind, settings, policy=ACCELERATOR._replace(slots=64, workers=1))
    lengths = np.random.default_rng(0).integers(10, 80, 110)
    list(engine.decode(weights, (Request([5] * length) for length in lengths)))
    assert next(turns) == 4, "64 slots are filled twice, and 30 tokens take two turns"
    assert lengths.sum() / engine.encoded_positions > 0.7


def test_a_turn_on_an_accelerator_has_no_branch_and_no_loop_of_unknown_length():
    settings = DecodeSettings(temperature=1.0, top_p=0.9)
    engine = Engine(GRAPHDEF.bind, settings, policy=ACCELERATOR._replace(slots=16))
    lowered = engine.lower(GRAPHDEF.shapes, source_length=30)
    programs = lowered.admit.compile().as_text() + lowered.advance.compile().as_text()
    assert " conditional(" not in programs
    loops = [line for line in programs.splitlines() if " while(" in line]
    assert any('"known_trip_count":{"n":"16"}' in loop for loop in loops)
    assert all("known_trip_count" in loop for loop in loops)


@pytest.mark.parametrize("length", [20, 500])
def test_slots_fill_a_share_of_the_memory_that_the_weights_leave(length):
    shapes, counts = GRAPHDEF.shapes, []
    for spare in (0, 2**23, 2**25, 2**40):
        memory = size_in_bytes(shapes) + spare
        engine = Engine(GRAPHDEF.bind, DecodeSettings(), memory_bytes=memory, policy=ACCELERATOR)
        counts.append(engine.capacity(shapes, engine.bucket(length), waiting=5000).slots)
        if spare == 2**25:
            taken = engine.workers * size_in_bytes(engine.lower(shapes, length).state)
            assert spare / 8 < taken <= spare / 2
    assert counts[0] == 1
    assert counts == sorted(set(counts))
    assert engine.capacity(shapes, engine.bucket(length), waiting=1).slots == ACCELERATOR.few_slots


def test_batch_size_counts_the_slots_of_an_accelerators_workers_together():
    engine = Engine(GRAPHDEF.bind, DecodeSettings(batch_size=600), policy=ACCELERATOR)
    assert engine.workers * engine.capacity(GRAPHDEF.shapes, 160, waiting=5000).slots == 600


@pytest.mark.parametrize("policy", [CPU, ACCELERATOR], ids=["cpu", "accelerator"])
def test_one_request_at_a_time_gives_the_same_texts(weights, expected, policy):
    engine = OnlineEngine(GRAPHDEF.bind, SETTINGS, policy=policy)
    engine.compile(weights, longest=35)
    assert [next(engine.decode(weights, [x]))[0].tokens for x in REQUESTS[:4]] == expected[:4]
