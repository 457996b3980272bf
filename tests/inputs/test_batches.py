import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d2t_jax.augmentation.mixing import MixedBatches
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs import batches, tokenized
from d2t_jax.inputs.batch_plan import Batching, Planner
from d2t_jax.inputs.batches import Batch, Batches, Share
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.settings import TextSettings
from d2t_jax.inputs.tokenized import ErasableWords, number_words, tokenize, tokenize_once
from d2t_jax.inputs.tokenizer import learn_words
from d2t_jax.studies import speed
from d2t_jax.systems.felix.tasks import TokenBatches
from d2t_jax.systems.seq2seq.finetuning import Seq2SeqTask
from d2t_jax.training import meter
from tests import tiny
from tests.inputs.test_batch_plan import spelled_out

RECORDS = tiny.records(40)
EXAMPLES = [tiny.CODEC.example(record) for record in RECORDS]
TEXTS = [(i, j) for i, example in enumerate(EXAMPLES) for j in range(len(example.targets))]


def filled_token_by_token(shape, rows, erasable):
    """The oracle: one batch of a plan, from the texts themselves and with plain lists."""
    fields = set(Batch._fields) - {"number", "source_pools", "target_pools"}
    made = {name: [[] for _ in range(shape.rows)] for name in fields}

    def add(row, side, text, place, **columns):
        marked = erasable.indices.get(place, []) if erasable and erasable.side == side else []
        start = len(made[f"{side}_words"][row])
        numbers = number_words(tiny.TOKENIZER, text, marked).tolist()
        made[f"{side}_words"][row] += [number and number + start for number in numbers]
        for name, values in columns.items():
            made[name][row] += values if isinstance(values, list) else [values] * len(numbers)

    for row, groups in enumerate(rows):
        written = 0
        for segment, (example, texts) in enumerate(groups, 1):
            text = EXAMPLES[example].source
            tokens = tiny.TOKENIZER.encode(text)
            add(row, "source", text, (example, 0), source=tokens, source_segments=segment)
            for place in map(TEXTS.__getitem__, texts):
                text, written = EXAMPLES[example].targets[place[1]], written + 1
                tokens = tiny.TOKENIZER.encode(text)
                columns = {"targets": tokens, "inputs": [0, *tokens[:-1]]}
                add(
                    row,
                    "target",
                    text,
                    place,
                    **columns,
                    target_segments=written,
                    target_sources=segment,
                )
    padded = {}
    for name, lists in made.items():
        width = shape.source if name.startswith("source") else shape.target
        if not name.endswith("_words") or (erasable and name == f"{erasable.side}_words"):
            padded[name] = np.array([row + [0] * (width - len(row)) for row in lists], np.int32)
    return Batch(**padded)


def assert_same(found, expected):
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), found, expected)


@settings(max_examples=20)
@given(
    st.builds(Batching, st.integers(1, 40), st.booleans(), st.integers(1, 4), st.booleans()),
    st.sampled_from([None, "source", "target"]),
    st.integers(1, 4000),
)
def test_batches_equal_those_of_a_simple_filler(batching, side, at_once):
    erasable = side and ErasableWords(side, dict.fromkeys(TEXTS[::2], (0, 2)))
    corpus = tokenize(EXAMPLES, tiny.CODEC, erasable)
    plan = spelled_out(Planner(corpus.lengths, batching).plan(5, 2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_POSITIONS_AT_ONCE", at_once)
        found = list(Batches(corpus, batching, seed=5).epoch(2, Share()))
    assert_same(found, [filled_token_by_token(*batch, erasable) for batch in plan])


@given(st.integers(1, 4), st.integers(1, 4), st.sampled_from([2, 32]))
def test_the_hosts_shares_make_up_the_global_batch(hosts, multiple, batch_size):
    made = Batches(tokenize(EXAMPLES, tiny.CODEC), Batching(batch_size, True, 4), seed=0)
    whole = made.epoch(0, Share())[-1]
    shares = [made.epoch(0, Share(host, hosts, multiple))[-1] for host in range(hosts)]
    assert all(len(share.source) % multiple == 0 for share in shares)
    for expected, *parts in zip(*map(jax.tree.leaves, [whole, *shares]), strict=True):
        joined = np.concatenate(parts)
        np.testing.assert_array_equal(joined[: len(expected)], expected)
        assert not joined[len(expected) :].any()


@pytest.mark.parametrize("count", [0, 14, 40])
def test_the_cache_gives_the_same_tokens_and_asks_for_the_texts_once(count, monkeypatch):
    monkeypatch.setattr(tokenized, "_EXAMPLES_AT_ONCE", 7)
    erasable = ErasableWords("target", dict.fromkeys(TEXTS[::3], (1,)))
    once = iter([(EXAMPLES[:count], erasable)])
    for _ in range(2):
        found = tokenize_once(["some examples", count], lambda: next(once), tiny.CODEC)
        assert_same(found, tokenize(EXAMPLES[:count], tiny.CODEC, erasable))


def test_other_records_settings_or_tokenizers_never_meet_cached_tokens():
    by_words = learn_words([" ".join(tiny.WORDS)])
    reworded = [dataclasses.replace(RECORDS[0], references=("Bo hates tea.",)), *RECORDS[1:]]
    for records, codec in [
        (RECORDS, tiny.CODEC),
        (reworded, tiny.CODEC),
        (RECORDS, TextCodec(tiny.TOKENIZER, TextSettings(prefix="The "))),
        (RECORDS, TextCodec(by_words, TextSettings(stand_ins=False))),
        (RECORDS, TextCodec(tiny.TOKENIZER, TextSettings(), by_words)),
    ]:
        cached = MixedBatches(records, [], codec, AugmentSettings(), Batching(64), seed=0)
        fresh = Batches(tokenize(list(map(codec.example, records)), codec), Batching(64), seed=0)
        assert_same(list(cached.epoch(0, Share())), list(fresh.epoch(0, Share())))


@given(st.lists(st.integers(2, 30), min_size=1, max_size=40), st.integers(1, 12), st.integers(1, 3))
def test_columns_stay_whole_and_aligned_and_masks_name_the_wanted_places(sizes, batch_size, hosts):
    random = np.random.default_rng(sizes)
    examples = [
        {
            "tokens": np.full(size, number, np.int32),
            "weights": random.random(size, np.float32),
            "wanted": np.array([0, *random.integers(0, 3, size - 2), 1]),
        }
        for number, size in enumerate(sizes, 1)
    ]
    made, found = TokenBatches(lambda _: examples, Batching(batch_size), seed=0), []
    for batch in (x for host in range(hosts) for x in made.epoch(0, Share(host, hosts))):
        for row, (segments, masks) in enumerate(
            zip(batch["segments"], batch["masks"], strict=True)
        ):
            assert masks[masks > 0].tolist() == np.flatnonzero(batch["wanted"][row]).tolist()
            for segment in range(1, segments.max() + 1):
                found.append({name: batch[name][row, segments == segment] for name in examples[0]})
    assert_same(sorted(found, key=lambda example: example["tokens"][0]), examples)


def test_dev_batches_have_one_shape_where_training_has_two():
    long = Record((Fact("Ada", "likes", "tea " * 200),), ("Ada likes " + "tea " * 200,))
    records = [*tiny.records(300), long]
    config = tiny.config(train__eval_size=None, train__batch_size=16)
    task = Seq2SeqTask(config, tiny.SHAPE, tiny.CODEC, records, records)
    train, dev = list(task.batches(0, Share())), list(task.dev_batches(Share()))
    assert [len({batch.targets.shape for batch in each}) for each in (train, dev)] == [2, 1]
    assert sum(x.targets.sum() for x in train) == sum(x.targets.sum() for x in dev)


def test_the_input_benchmark_counts_the_texts_of_whole_epochs(tiny_inputs, monkeypatch):
    monkeypatch.setattr(meter, "_INPUT_SECONDS", 0)
    figures = speed.input_pipeline(tiny.config(**tiny_inputs), None, timed := meter.Meter())
    texts = sum(len(record.references) for record in tiny.records(400))
    assert figures["examples"] == texts
    assert figures["examples_per_second"] == round(texts / timed.seconds, 2)
