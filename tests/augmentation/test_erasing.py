import random

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.augmentation.erasing import PieceEraser, erase_letters
from d2t_jax.augmentation.mixing import MixedBatches
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.strategies import Copier
from d2t_jax.inputs.batch_plan import Batching
from d2t_jax.inputs.batches import Share
from d2t_jax.inputs.tokenized import number_words
from d2t_jax.inputs.tokenizer import learn_words
from tests import tiny

RECORDS = tiny.records(120)
WORDS = st.lists(st.sampled_from([*tiny.WORDS, "tea,", "1,5", "x<y", "Ada."]), min_size=1)
BY_WORDS = learn_words(["Ada. tea, 1,5 x<y " + " ".join(tiny.WORDS)])


def mixed(**keys):
    settings = AugmentSettings("erase", **keys)
    copies = Copier(RECORDS, tiny.CODEC, settings).augment({}, 32).copies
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


def test_letters_are_fresh_each_epoch_and_the_same_on_a_resume():
    def epoch(batches, number):
        found = [texts(x.targets, x.target_segments) for x in batches.epoch(number, Share())]
        return sorted(text for some in found for text in some)

    batches = mixed(erase_form="letters", erase_rate=0.5)
    assert len(epoch(batches, 0)) == len(epoch(batches, 1)) == 2 * 270
    assert epoch(batches, 0) != epoch(batches, 1)
    assert epoch(batches, 1) == epoch(mixed(erase_form="letters", erase_rate=0.5), 1)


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
