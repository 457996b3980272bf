import dataclasses
import hashlib
import json
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data import sources, splits
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split, load_test, open_training_data
from d2t_jax.data.stored import StoredRecords, content_digest, count_texts, fingerprint
from d2t_jax.errors import UserError
from d2t_jax.inputs.batches import Share
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.systems.training_run import TrainingRun
from d2t_jax.training.progress import Progress
from tests import tiny

TEXT = st.text(max_size=4) | st.sampled_from(["a\nb", "\u2028", "\ud800", '"'])
FACTS = st.lists(st.builds(Fact, TEXT, TEXT, TEXT), max_size=3).map(tuple)
RECORDS = st.builds(
    Record,
    FACTS,
    st.lists(TEXT, max_size=3).map(tuple),
    *[TEXT] * 5,
    rows=st.lists(st.integers(1, 9), max_size=2).map(tuple),
    as_written=FACTS,
    flags=st.lists(TEXT, max_size=2).map(tuple),
)


@given(st.lists(RECORDS, max_size=5))
def test_stored_records_are_the_records(tmp_path_factory, records):
    path = tmp_path_factory.mktemp("stored") / "split"
    StoredRecords.write(path, iter(records))
    stored = StoredRecords(path)
    shutil.rmtree(path.parent)
    assert list(map(dataclasses.astuple, stored)) == list(map(dataclasses.astuple, records))
    assert (stored[::-2], stored[-1:]) == (records[::-2], records[-1:])
    assert count_texts(stored) == sum(len(record.references) for record in records)
    assert content_digest(stored) == content_digest(records)
    as_released = json.dumps(
        [(x.source or x.as_written or x.facts, x.references) for x in records]
    ).encode()
    assert fingerprint(stored) == hashlib.sha256(as_released).hexdigest()[:16]


@pytest.mark.parametrize("name", ["", "train.jsonl"], ids=["folder", "one file"])
def test_a_second_opening_parses_nothing_and_warns_alike(name, tmp_path, monkeypatch, caplog):
    for seed, split in enumerate(("train", "dev", "test")):
        with tiny.write_records(tmp_path / f"{split}.jsonl", tiny.records(40, seed)).open(
            "a"
        ) as file:
            file.write("not a record\n")
    settings = DataSettings(path=str(tmp_path / name), skip_invalid=True, test_size=2)
    open_training_data(settings)
    warnings = caplog.messages
    assert "skipped" in caplog.text
    expected = [load_split(settings, "train"), load_split(settings, "dev"), load_test(settings)]
    caplog.clear()
    monkeypatch.setattr(splits, "_Splits", None)
    monkeypatch.setattr(sources, "_split_file", None)
    assert list(map(list, open_training_data(settings)[:3])) == expected
    assert caplog.messages == warnings


def test_a_changed_file_or_setting_is_read_again(tmp_path):
    path = tiny.write_records(tmp_path / "train.jsonl", tiny.records(9))
    settings, before = DataSettings(path=str(tmp_path)), path.stat()
    first = list(open_training_data(settings).train)
    path.write_text(path.read_text().replace("likes", "loves"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first != list(open_training_data(settings).train) == load_split(settings, "train")
    assert open_training_data(dataclasses.replace(settings, train_size=3)).train.text_count == 3


def test_a_file_that_changes_while_it_is_read_is_not_cached(tmp_path, monkeypatch):
    path, read = tiny.write_records(tmp_path / "train.jsonl", tiny.records(9)), sources.read_records
    settings = DataSettings(path=str(tmp_path))
    with monkeypatch.context() as patch:
        shorter = tiny.records(3)
        patch.setattr(sources, "read_records", lambda *_: read(tiny.write_records(path, shorter)))
        with pytest.raises(UserError, match="changed while"):
            open_training_data(settings)
    tiny.write_records(path, tiny.records(9))
    assert len(open_training_data(settings).train) == 9


@pytest.mark.parametrize("kind", ["hub", "transformer"])
def test_a_second_start_of_training_reads_no_training_record(
    kind, tiny_inputs, tmp_path, monkeypatch
):
    keys = tiny_inputs | (
        {"model__kind": kind, "text__tokenizer": "words"} if kind != "hub" else {}
    )
    read, get = [], StoredRecords.__getitem__

    def first_batch(run, task, initial_weights, **_):
        task.batches(0, Share())[0]
        return Progress(best_step=0)

    monkeypatch.setattr(TrainingRun, "fit", first_batch)
    train_run(tiny.config(**keys), tmp_path / "first", final_test=False)
    monkeypatch.setattr(splits, "_Splits", None)
    monkeypatch.setattr(
        StoredRecords, "__getitem__", lambda x, at: read.append(len(x)) or get(x, at)
    )
    train_run(tiny.config(**keys), tmp_path / "second", final_test=False)
    assert read
    assert len(open_training_data(tiny.config(**keys).data, False).train) not in read
    for name in ("guard.json", "tokenizer.json", "config.json"):
        assert (tmp_path / "first" / name).read_text() == (tmp_path / "second" / name).read_text()
