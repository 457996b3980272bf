"""TFDS data sets, from builders of our own and with no network, and data that is given to fit."""

import json
import socket
from pathlib import Path

import grain
import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds
from tensorboardX.record_writer import RecordWriter

import d2t_jax
from d2t_jax import plugins
from d2t_jax.config import Config, DataSettings
from d2t_jax.data import splits
from d2t_jax.data.corpora import builder
from d2t_jax.errors import UserError
from tests import tiny

SPLITS = {"train": tiny.NAMES[:4], "validation": ["Zoë"], "test_all": tiny.NAMES[4:6]}


class ToyRows(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {"said": np.str_, "who": np.str_, "age": np.int32, "size": {"m": np.float32}}
        features["team"] = tfds.features.ClassLabel(names=["red", "blue"])
        return self.dataset_info_from_configs(features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {split: self._generate_examples(names) for split, names in SPLITS.items()}

    def _generate_examples(self, names):
        for name in names:
            for text in (f"{name} is 7.", f"{name}, 7."):
                yield text, self._example(name, text)

    def _example(self, name, text):
        return {"said": text, "who": name, "age": 7, "size": {"m": 1.1}, "team": "blue"}


class ToyTables(ToyRows):
    """It has the features of TFDS's e2e_cleaned."""

    def _info(self):
        cell = {"column_header": np.str_, "row_number": np.int16, "content": np.str_}
        features = {"input_text": {"table": tfds.features.Sequence(cell)}, "target_text": np.str_}
        return self.dataset_info_from_configs(features=tfds.features.FeaturesDict(features))

    def _example(self, name, text):
        cells = {"age": "7", "name": name}.items()
        table = [{"column_header": x, "row_number": 1, "content": y} for x, y in cells]
        return {"input_text": {"table": table}, "target_text": text}


class ToyTriples(ToyRows):
    def _info(self):
        triples = tfds.features.Sequence(dict.fromkeys(("subject", "predicate", "object"), np.str_))
        features = {"triples": triples, "references": tfds.features.Sequence(np.str_)}
        return self.dataset_info_from_configs(features=tfds.features.FeaturesDict(features))

    def _example(self, name, text):
        triples = [{"subject": name, "predicate": x, "object": "7"} for x in ("age", "size")]
        return {"triples": triples, "references": [text]}


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    tried = []

    def refuse(*given, **_):
        tried.append(given)
        raise OSError("No network.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert not tried


ROWS = DataSettings("tfds:toy_rows", "data", subject_column="who", text_column="said")


def test_keys_name_the_fields_and_equal_inputs_become_one_record():
    [record] = splits.load_split(ROWS, "dev")
    assert sorted(record.references) == ["Zoë is 7.", "Zoë, 7."]
    assert sorted(fact.object for fact in record.facts) == ["1.1", "7", "blue"]
    assert {fact.subject for fact in record.facts} == {"Zoë"}
    counts = splits.statistics(ROWS)
    assert {x: y["inputs"] for x, y in counts.items()} == {"train": 4, "dev": 1, "test_all": 2}


def test_a_sequence_of_triples_needs_no_mapping():
    [record] = splits.load_split(DataSettings("tfds:toy_triples", "data"), "dev")
    assert record.facts == (("Zoë", "age", "7"), ("Zoë", "size", "7"))
    assert len(record.references) == 2


def test_one_that_tensorflow_has_prepared_is_read_without_it():
    expected = splits.load_split(ROWS, "train")
    folder = Path("data/toy_rows/1.0.0")
    for split in SPLITS:
        source = builder.raw_source(ToyRows(data_dir="data"), split)
        [path] = folder.glob(f"*-{split}.array_record*")
        writer = RecordWriter(str(path).replace("array_record", "tfrecord"))
        for index in range(len(source)):
            writer.write(source[index])
        writer.close()
        path.unlink()
    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace("array_record", "tfrecord"))
    assert splits.load_split(ROWS, "train") == expected


def test_a_transform_maps_the_fields_and_an_edit_to_it_is_noticed(manual):
    keys = {"model.kind": "copy", "data.name": "tfds:toy_tables", "data.path": "data"}
    keys |= {"data.subject_column": "name", "data.test_split": "test_all"}
    with pytest.raises(UserError, match=r"tfds:toy_tables: .*data\.transform"):
        d2t_jax.fit(Config(), "run", keys)
    keys["data.transform"] = "e2e_records"
    plugins.load(str(manual))
    d2t_jax.fit(Config(), "run", keys)
    texts = Path("run/predictions/test_all.txt").read_text().splitlines()
    assert sorted(text.split()[0] for text in texts) == SPLITS["test_all"]

    manual.write_text(manual.read_text().replace('["target_text"]', '["target_text"].upper()'))
    _, err = tiny.call("evaluate", "--model=run", "--plugin=mine.py", status=2)
    assert "transform 'e2e_records' has changed" in err
    train = splits.open_training_data(Config().override(keys).data).train
    assert train[0].references[0].isupper()


@pytest.mark.parametrize("name", ["absent", "kaggle:absent", ""])
def test_an_unknown_name_is_looked_up_nowhere_else(name):
    with pytest.raises(UserError, match="TFDS"):
        splits.load_split(DataSettings(f"tfds:{name}", "data"), "train")


class Endless:
    """A grain source that never raises an IndexError."""

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return {"likes": b"tea", "who": f"P{index}", "text": f"P{index} likes tea."}


def test_fit_takes_grain_sources_and_resumes_only_on_the_same_data():
    config = Config().override({"model.kind": "copy", "data.subject_column": "who"})
    test = grain.MapDataset.source(tiny.records(9)).filter(lambda x: len(x.facts) == 3)
    dev = pd.DataFrame({"who": ["Bo"], "likes": ["jazz"], "text": ["Bo likes jazz."]})
    for train in (Endless(), grain.MapDataset.source(Endless()).to_iter_dataset()):
        d2t_jax.fit(config, "run", train=train, dev=dev, test=test)
    for split, inputs in {"train": 6, "dev": 1, "test": 3}.items():
        scores, _ = tiny.call("evaluate", "--model=run", f"--split={split}", "--json")
        assert json.loads(scores)["inputs"] == inputs
    with pytest.raises(UserError, match="trained on other data"):
        d2t_jax.fit(config, "run", train=grain.MapDataset.source(Endless())[1:], dev=dev)
    with pytest.raises(UserError, match="repeats without end"):
        d2t_jax.fit(config, "other", train=test.repeat())

    d2t_jax.fit(config, "other", train=Endless(), test=dev)
    _, err = tiny.call("evaluate", "--model=run,other", status=2)
    assert "different records" in err
