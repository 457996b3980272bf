import dataclasses
import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from d2t_jax.errors import UserError
from d2t_jax.systems.seq2seq.initial_checkpoint import from_hub
from tests import tiny


def load(folder):
    start = from_hub(tiny.config(model__name=folder))
    return start.model_config, start.weights()


@pytest.mark.parametrize("config", [tiny.SHAPE, tiny.SHAPE_V11])
def test_sharded_bfloat16_weights_load(tmp_path, config):
    whole = tiny.write_model(tmp_path, config) / "model.safetensors"
    tensors = safetensors.numpy.load_file(whole)
    whole.unlink()
    index = {key: f"model-{number % 2}.safetensors" for number, key in enumerate(tensors)}
    for name in set(index.values()):
        shard = {
            key: x.astype(ml_dtypes.bfloat16) for key, x in tensors.items() if index[key] == name
        }
        safetensors.numpy.save_file(shard, tmp_path / name)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    loaded, weights = load(tmp_path)
    assert loaded == config
    for name, expected in config.graphdef().random_weights(0).items():
        np.testing.assert_array_equal(weights[name], expected.astype("bfloat16").astype("float32"))


def test_tables_grow_to_hold_the_byte_tokens(tmp_path):
    small = dataclasses.replace(tiny.SHAPE_V11, vocabulary=len(tiny.PIECES))
    config, weights = load(tiny.write_model(tmp_path, small))
    assert config == tiny.SHAPE_V11
    for name in ("embedding", "untied_head"):
        assert len(np.unique(weights[name], axis=0)) == config.vocabulary
        np.testing.assert_array_equal(
            weights[name][: small.vocabulary], small.graphdef().random_weights(0)[name]
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", "{", "Cannot read the model's config.json"),
        ("config.json", '{"model_type": "bert"}', "of type 'bert'"),
        ("config.json", {"d_ff": 8}, "the size that"),
        ("config.json", {"num_layers": 2}, "lack"),
        ("config.json", '{"model_type": "t5"}', "config.json lacks 'd_model'"),
        ("model.safetensors", "cut off", "damaged"),
        ("tokenizer.json", "[]", "not a tokenizer of T5 or BART"),
    ],
    ids=range(7),
)
def test_a_bad_model_folder_names_its_fault(tmp_path, name, content, message):
    path = tiny.write_model(tmp_path) / name
    if isinstance(content, dict):
        content = json.dumps(json.loads(path.read_text()) | content)
    path.write_text(content)
    with pytest.raises(UserError, match=message):
        load(tmp_path)
