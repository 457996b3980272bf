import dataclasses
import functools
import random

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d2t_jax import plugins
from d2t_jax.augmentation.erasing import PieceEraser, erase_letters
from d2t_jax.augmentation.mixing import MixedBatches
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.splicing import Pool, Splicer
from d2t_jax.augmentation.strategies import Augmenter
from d2t_jax.data.cache import Answer
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.batch_plan import Batching
from d2t_jax.inputs.batches import Batch, Share
from d2t_jax.inputs.tokenized import number_words
from d2t_jax.inputs.tokenizer import learn_words
from tests import tiny

RECORDS = tiny.records(120)
WORDS = st.lists(st.sampled_from([*tiny.WORDS, "tea,", "1,5", "x<y", "Ada."]), min_size=1)
BY_WORDS = learn_words(["Ada. tea, 1,5 x<y " + " ".join(tiny.WORDS)])


def mixed(**keys):
    settings = AugmentSettings("erase", **keys)
    copies = Augmenter(RECORDS, tiny.CODEC, settings).augment({}, 32).copies
    return MixedBatches(RECORDS, copies, tiny.CODEC, settings, Batching(1000, True, 4), seed=0)


def erased(batches, seed=0):
    batch = batches.epoch(0, Share())[0]
    keys = jax.random.split(jax.random.key(seed), len(batch.source))
    return batch, jax.device_get(jax.jit(batches.in_step)(batch, keys))


def texts(tokens, segments):
    return [
        tiny.TOKENIZER.decode(row[ids == segment].tolist())
        for row, ids in zip(tokens, segments, strict=True)
        for segment in range(1, ids.max() + 1)
    ]


@pytest.mark.parametrize("tokenizer", [tiny.TOKENIZER, BY_WORDS])
@given(words=WORDS, data=st.data())
def test_a_words_number_covers_exactly_its_tokens(tokenizer, words, data):
    text, chosen = " ".join(words), data.draw(st.integers(0, len(words) - 1))
    tokens, numbers = np.array(tokenizer.encode(text)), number_words(tokenizer, text, [chosen])
    assert tokenizer.decode(tokens[numbers > 0].tolist()) == words[chosen]


def test_erasing_keeps_shapes_lengths_and_the_teachers_inputs():
    before, after = erased(mixed(protect_values=False, erase_rate=0.5))
    changed = before.targets != after.targets
    assert 0.3 < changed[before.target_words > 0].mean() < 0.55
    assert not changed[before.target_words == 0].any()
    np.testing.assert_array_equal(after.source, before.source)
    pieces = tiny.TOKENIZER.pieces
    for old, new in zip(before.targets[changed], after.targets[changed], strict=True):
        assert len(pieces[new]) == len(pieces[old])
        assert pieces[new].strip().islower()
    follows = (before.target_segments[:, 1:] == before.target_segments[:, :-1]) * 1
    np.testing.assert_array_equal(after.inputs[:, 1:], after.targets[:, :-1] * follows)


@pytest.mark.parametrize(("protect", "written"), [(True, {0, 1}), (False, {0, 1, 2, 3})])
def test_protected_erasing_writes_no_negation_and_no_number(protect, written):
    settings = AugmentSettings(erase_rate=1, protect_values=protect)
    eraser = PieceEraser([" was", " cat", " not", " two"], settings)
    keys = jax.random.split(jax.random.key(0), 1)
    tokens = eraser.erase(np.zeros((1, 64), np.int32), np.arange(1, 65)[None], keys)
    assert set(tokens[0].tolist()) == written


def test_the_draw_follows_the_key():
    batches = mixed(protect_values=False)
    first, again, other = (erased(batches, seed)[1].targets for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("protect", [True, False])
def test_values_are_erased_only_if_protection_is_off(side, protect):
    before, after = erased(mixed(erase_rate=1, erase_side=side, protect_values=protect))
    tokens = after.source if side == "source" else after.targets
    originals = before.source if side == "source" else before.targets
    is_value = np.isin(
        originals, [tiny.TOKENIZER.vocabulary[f" {x}"] for x in tiny.NAMES + tiny.VALUES]
    )
    assert (tokens != originals).any()
    assert (tokens[is_value] == originals[is_value]).all() == protect


def words(batch, side):
    tokens = batch.source if side == "source" else batch.targets
    return [text.split(" ") for text in texts(tokens, getattr(batch, f"{side}_segments"))]


@pytest.mark.parametrize("side", ["source", "target"])
def test_the_step_turns_a_share_of_the_words_into_as_many_letters(side):
    batches = mixed(erase_form="letters", erase_side=side, protect_values=False)
    (before, after), (_, again), (_, other) = (erased(batches, seed) for seed in (0, 0, 1))
    assert words(after, side) == words(again, side) != words(other, side)
    pairs = [
        pair
        for old, new in zip(words(before, side), words(after, side), strict=True)
        for pair in zip(old, new, strict=True)
    ]
    changed = [(old, new) for old, new in pairs if old != new]
    assert all(len(old) == len(new) and new.isalpha() and new.islower() for old, new in changed)
    erasable = np.count_nonzero(getattr(before, f"{side}_pools") > 1)
    assert len(changed) / erasable == pytest.approx(0.15, abs=0.03)


def test_spliced_texts_keep_their_inputs_and_are_taught_token_by_token():
    before, after = erased(mixed(erase_form="letters", erase_rate=1, protect_values=False))
    assert np.count_nonzero(after.target_segments) > np.count_nonzero(before.target_segments)
    old, new = (x.target_sources[x.targets == tiny.TOKENIZER.eos_id] for x in (before, after))
    np.testing.assert_array_equal(old, new)
    segments = after.target_segments
    follows = (segments[:, 1:] == segments[:, :-1]) * 1
    np.testing.assert_array_equal(after.inputs[:, 1:], after.targets[:, :-1] * follows)


@given(WORDS, st.integers(0, 12), st.integers(0, 2**20))
@settings(max_examples=10)
def test_no_spliced_text_outgrows_the_models_limit_or_loses_a_word(some, spare, seed):
    text = " ".join(some[:6])
    tokens, pool = tiny.TOKENIZER.encode(text), Pool(("qzqzqz", "a"))
    pools = dict.fromkeys(range(len(some[:6])), pool)
    splicer = Splicer("source", [(text, pools)], tiny.TOKENIZER, len(tokens) + spare, 0)
    row = functools.partial(np.pad, pad_width=((0, 0), (0, 64 - len(tokens))))
    batch = Batch(row([tokens]), row([[1] * len(tokens)]), *[None] * 4)
    keys = jax.random.split(jax.random.key(seed), 1)
    after = jax.device_get(splicer(batch._replace(source_pools=row([splicer.marks])), keys))
    assert np.count_nonzero(after.source_segments) <= len(tokens) + spare
    [found] = words(after, "source")
    assert all(new in (old, *pool.words) for old, new in zip(some[:6], found, strict=True))


def test_the_step_takes_each_word_from_any_of_a_substitutions_draws():
    record = dataclasses.replace(RECORDS[0], references=("Ada likes tea and jazz",))
    drawn = [["Ada loves tea and jazz"], ["Ada likes tea or jazz"], ["Ada adores tea and jazz"]]
    keys = AugmentSettings("substitute", substitute_draws=3, protect_values=False)
    rewriters = {"substitute": lambda asked: [Answer(x, 0.0) for x in drawn[: len(asked)]]}
    copies = Augmenter([record], tiny.CODEC, keys).augment(rewriters, 1).copies
    batches = MixedBatches([record], copies, tiny.CODEC, keys, Batching(2, True, 4), seed=0)
    batch, step = batches.epoch(0, Share())[0], jax.jit(batches.in_step)
    seen = set()
    for seed in range(100):
        after = jax.device_get(
            step(batch, jax.random.split(jax.random.key(seed), len(batch.source)))
        )
        found = texts(after.targets, after.target_segments)
        assert len(found) == 2
        assert record.references[0] in found
        seen.update(found)
    verbs = ("likes", "loves", "adores")
    assert seen == {f"Ada {verb} tea {link} jazz" for verb in verbs for link in ("and", "or")}


@pytest.mark.parametrize("transforms", [(), ("same",)])
def test_the_step_takes_any_true_paraphrase_whole(transforms, monkeypatch):
    monkeypatch.setattr(plugins, "_registered", {})
    plugins.register("transform", "same")(lambda dataset: dataset)
    facts = (Fact("Łuków", "likes", "tea"),)
    records = [Record(facts, ("Łuków likes tea.",)), Record(facts[:1] * 2, ("Łuków, tea",))]
    true = ["tea likes Łuków and likes Łuków.", "Łuków tea.", "Łuków likes, likes tea."]
    answers = [Answer([true[0], "Łuków likes 7.", *true[1:]], 0.0), Answer([], 0.0)]
    keys = AugmentSettings("paraphrase")
    copies = Augmenter(records, tiny.CODEC, keys).augment({"paraphrase": lambda _: answers}, 1)[0]
    batches = MixedBatches(records, copies, tiny.CODEC, keys, Batching(8, True, 4), 0, transforms)
    [batch], step, seen = batches.epoch(1, Share()), jax.jit(batches.in_step), set()
    for seed in range(30):
        rows = jax.random.split(jax.random.key(seed), len(batch.source))
        after = jax.device_get(step(batch, rows))
        [copy] = {*texts(after.targets, after.target_segments)} - {"Lukow likes tea.", "Lukow, tea"}
        assert after.target_segments.max(axis=1).sum() == 3
        seen.add(copy)
    assert seen == {text.replace("Łuków", "Lukow") for text in true}


@given(WORDS, st.integers())
def test_letters_replace_whole_words_at_their_length(words, seed):
    chosen = range(0, len(words), 2)
    found = erase_letters(" ".join(words), chosen, 1, random.Random(seed)).split(" ")
    assert list(map(len, found)) == list(map(len, words))
    assert found[1::2] == words[1::2]
    assert all(word.isalpha() and word.islower() for word in found[::2])


def test_the_thesis_rate_is_the_share_erased_and_not_the_share_kept():
    rate = AugmentSettings().erase_rate
    found = erase_letters(" ".join("X" * 4000), range(4000), rate, random.Random(0))
    assert found.count("X") / 4000 == pytest.approx(0.85, abs=0.02)
