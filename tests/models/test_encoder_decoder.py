import functools

import jax
import numpy as np
import pytest

from d2t_jax.decoding.programs import decode_batch
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.inputs.batches import Share
from d2t_jax.models.t5 import T5Config
from d2t_jax.nn.block import BlockConfig
from tests import tiny

CONFIGS = pytest.mark.parametrize(
    "config", [tiny.SHAPE, tiny.SHAPE_V11, tiny.SHAPE_BART], ids=["v1.0", "v1.1", "bart"]
)


@functools.cache
def epoch_sums(config=tiny.SHAPE, **keys):
    task = tiny.task(tiny.config(**keys), tiny.records(20), shape=config)
    weights = config.graphdef().random_weights(0)
    loss = jax.jit(jax.value_and_grad(lambda w, batch: task.loss(w, batch, None).total))
    return jax.tree.map(lambda *x: sum(x), *(loss(weights, x) for x in task.batches(0, Share())))


@pytest.mark.parametrize(
    ("config", "keys"),
    [
        (tiny.SHAPE, {}),
        (tiny.SHAPE_V11, {"train__remat": True}),
        (tiny.SHAPE, {"model__fused_attention": True}),
        (tiny.SHAPE_BART, {}),
    ],
    ids=["plain", "remat", "fused", "positions"],
)
def test_packed_rows_with_shared_inputs_equal_padded_ones(config, keys):
    packed, padded = epoch_sums(config, **keys), epoch_sums(config, train__pack=False)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3), packed, padded
    )


def test_bfloat16_is_close_to_float32():
    (rounded, _), (exact, _) = epoch_sums(train__precision="bfloat16"), epoch_sums(tiny.SHAPE)
    assert rounded != exact
    np.testing.assert_allclose(rounded, exact, rtol=5e-3)


@CONFIGS
def test_cached_beams_have_the_scores_of_a_full_pass(config):
    model = config.graphdef().bind(config.graphdef().random_weights(0))
    source = np.array([[5, 9, 7, 1, 0, 0]])
    settings = DecodeSettings(
        beam_size=3, length_penalty=0, length_factor=0, length_margin=20, n_best=3
    )
    found = jax.jit(decode_batch, static_argnums=2)(model, source, settings)
    texts = np.asarray(found.tokens[0])
    sources, ones = np.repeat(source[:, :4], 3, axis=0), np.ones_like(texts)
    encoded = model.encode(sources, ones[:, :4])
    states = model.decode(np.pad(texts, ((0, 0), (1, 0)))[:, :-1], ones, encoded, ones[:, :4], ones)
    chosen = np.take_along_axis(jax.nn.log_softmax(model.logits(states)), texts[..., None], -1)
    before_end = np.cumsum(texts == 1, axis=1) - (texts == 1) == 0
    np.testing.assert_allclose(found.scores[0], (chosen[..., 0] * before_end).sum(1), rtol=1e-4)


def test_t5_base_has_its_published_size():
    config = T5Config(32128, BlockConfig(768, 12, 64, 3072), 12, 12)
    assert sum(x.size for x in config.graphdef().shapes.values()) == 222_903_552
