"""A family that another package adds is found by its name, and trains and decodes like ours."""

import dataclasses
import json

import jax
import numpy as np
import pytest

from d2t_jax import plugins
from d2t_jax.data.records import Fact, Record
from d2t_jax.decoding.programs import decode_batch
from d2t_jax.errors import UserError
from d2t_jax.models import hub, registry
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model
from tests import tiny
from tests.plugins import package, toy_family

# These two names get ids 0 and 1, which are padding and the end in T5.
RECORDS = [
    Record((Fact(name, "likes", value),), (f"{name} likes {value}",))
    for name in tiny.WORDS[:2]
    for value in ("tea", "jazz")
]


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    root = tmp_path_factory.mktemp("toy")
    tiny.write_records(root / "data/train.jsonl", RECORDS * 200)
    for split in ("dev", "test"):
        tiny.write_records(root / f"data/{split}.jsonl", RECORDS)
    config = tiny.config(
        model__name=str(toy_family.write_model(root / "model", tiny.WORDS)),
        data__path=str(root / "data"),
        train__epochs=1,
        train__learning_rate=0.03,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plugins, "_registered", {})  # A family stays known once it is loaded.
        patch.syspath_prepend(package.install(root / "site"))
        train_run(config, root / "run")
        return load_model(str(root / "run"))


def test_it_learns_its_texts_and_ends_them(toy):
    found = [output.candidates[0] for output in Seq2Seq(toy).stream(RECORDS)]
    assert [(x.text, x.hit_limit) for x in found] == [(x.references[0], False) for x in RECORDS]


def test_token_0_is_a_word_in_a_padded_batch(toy):
    tokenizer, bind = toy.codec.tokenizer, toy.model_config.graphdef().bind
    ada = tokenizer.encode(toy.codec.example(RECORDS[0]).source)
    text, end = tokenizer.encode("Ada likes tea"), tokenizer.eos_id
    assert ada[0] == text[0] == 0
    batch = np.array([[*ada, end, end]])
    found = jax.jit(decode_batch, static_argnums=2)(bind(toy.weights), batch, toy.decode)
    assert found.tokens[0, 0].tolist() == text + [end] * (found.tokens.shape[-1] - len(text))


def test_a_family_that_is_not_installed_is_named(tmp_path):
    files = hub.locate(str(toy_family.write_model(tmp_path, tiny.WORDS)))
    with pytest.raises(UserError, match=r"of type 'toy'.*install the package"):
        registry.read_pretrained(files)


@pytest.mark.parametrize("config", [tiny.SHAPE, tiny.SHAPE_V11, tiny.SHAPE_BART])
def test_a_config_comes_back_from_its_json(config):
    stored = json.loads(json.dumps(dataclasses.asdict(config)))
    assert registry.find_family(config.family).from_json(stored) == config
