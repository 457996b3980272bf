import json
import shutil

import pytest

from d2t_jax.data.readers import read_records
from d2t_jax.errors import UserError
from d2t_jax.runs.lifecycle import train_run
from tests import tiny


def test_a_resume_keeps_its_copies_and_its_losses(tiny_inputs, trained_run, tmp_path):
    keys = tiny_inputs | {"data__train_size": 24, "train__decay": "constant"}
    keys |= {"augment__strategy": "erase,paraphrase", "augment__protect_values": False}
    keys |= {"augment__paraphrase_model": shutil.copytree(trained_run, tmp_path / "paraphraser")}
    config = tiny.config(**keys, train__curriculum=True)
    train_run(config, tmp_path / "whole", final_test=False)
    train_run(config.override({"train.max_steps": 2}), tmp_path / "resumed", final_test=False)
    shutil.rmtree(tmp_path / "paraphraser")
    train_run(config, tmp_path / "resumed", final_test=False)

    assert tiny.losses(tmp_path / "resumed") == tiny.losses(tmp_path / "whole")
    report = json.loads((tmp_path / "whole/augmentation.json").read_text())
    assert report["erase"]["made"] == 24
    assert report["paraphrase"]["made"] > 0


def test_an_absent_model_is_named_by_its_key(tiny_inputs, tmp_path):
    keys = {"augment__strategy": "paraphrase", "augment__paraphrase_model": tmp_path / "absent"}
    with pytest.raises(UserError, match=r"augment\.paraphrase_model: There is no folder"):
        train_run(tiny.config(**tiny_inputs, **keys), tmp_path / "run")


def test_the_command_shows_and_saves_the_same_copies(tiny_flags, tmp_path):
    source = tiny.write_records(tmp_path / "in.jsonl", tiny.records(1))
    flags = [*tiny_flags, f"--input={source}", "--config.augment.strategy=erase"]
    flags += ["--config.augment.erase_rate=1"]
    shown, _ = tiny.call("augment", *flags)
    tiny.call("augment", *flags, f"--output={tmp_path / 'out.jsonl'}")
    (record,) = read_records(tmp_path / "out.jsonl")
    (name, verb, value), (_, erased, _) = map(str.split, record.references)
    assert record.references[1] == f"{name} {erased} {value}"
    assert shown.splitlines()[2] == f"erase       {name} [-{verb}-]{{+{erased}+}} {value}"
