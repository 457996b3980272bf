import dataclasses
import json
import re
from pathlib import Path

import pytest

from d2t_jax.config import Config, TrainSettings, bundled_names, from_sections, load_config
from d2t_jax.errors import UserError
from d2t_jax.systems.registry import recipe_for


@pytest.mark.parametrize("name", bundled_names())
def test_a_bundled_config_survives_json(name):
    config = load_config(name, {"data.held_out_categories": "Food, Artist"})
    assert recipe_for(config).config.data.held_out_categories == ("Food", "Artist")
    assert from_sections(json.loads(json.dumps(dataclasses.asdict(config)))) == config


def test_values_are_read_by_their_keys_type():
    changes = {"train.max_minutes": "1.5", "train.clip_norm": "None", "train.pack": "False"}
    config = Config().override(changes | {"data.path": "007", "train.max_steps": "1_000"})
    assert (config.train.max_minutes, config.train.clip_norm, config.train.pack) == (
        1.5,
        None,
        False,
    )
    assert (config.data.path, config.train.max_steps) == ("007", 1000)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train.max_minute", "1", "Did you mean 'train.max_minutes'"),
        ("model.learning_rate", "1", "Did you mean 'train.learning_rate'"),
        ("train.batch_size", "1.5", "whole number"),
        ("train.batch_size", "0", "above 0"),
        ("train.learning_rate", "nan", "a number"),
        ("train.pack", "maybe", "true or false"),
        ("train.parallelism", "fsdq", "Did you mean 'fsdp'"),
        ("decode.n_best", "5", "must not exceed beam_size"),
        ("decode.top_k", "5", "Set temperature"),
    ],
)
def test_a_bad_override_names_its_cure(key, value, message):
    with pytest.raises(UserError, match=message):
        Config().override({key: value})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "needs a get_config"),
        ("def get_config(:", "SyntaxError"),
        (
            "from d2t_jax.config import *\n"
            "get_config = lambda: Config(train=TrainSettings(decay='liner'))",
            "Did you mean 'linear'",
        ),
    ],
)
def test_a_bad_config_file_is_explained(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "mine.py")


def test_the_manual_gives_every_key_with_its_default():
    manual = (Path(__file__).parents[1] / "docs/config.md").read_text(encoding="utf-8")
    documented = dict(re.findall(r"^\| `(\w+\.\w+)` \| `(.*?)` \|", manual, re.MULTILINE))
    assert documented == {key: repr(value) for key, value in Config().keys().items()}


@pytest.mark.parametrize("key", Config().keys())
def test_python_and_the_command_line_refuse_and_read_the_same_values(key):
    def outcome(make):
        try:
            return make()
        except (UserError, TypeError, AttributeError):
            return "refused"

    section, name = key.split(".")
    kind = type(getattr(Config(), section))
    for value in ("adam", 2.5, float("nan"), True):
        built = outcome(lambda x=value: Config(**{section: kind(**{name: x})}))
        assert built in ("refused", outcome(lambda x=value: Config().override({key: str(x)})))


def test_a_config_from_python_names_a_wrong_value():
    with pytest.raises(UserError, match="Did you mean 'cosine'"):
        Config(train=TrainSettings(decay="cosin"))
    with pytest.raises(UserError, match="train must be a TrainSettings"):
        Config(train={"epochs": 1})
    assert Config(train=TrainSettings(pack="false")).train.pack is False
