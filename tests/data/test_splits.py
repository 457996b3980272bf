import dataclasses
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.records import Fact, Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.sources import find_source
from d2t_jax.data.splits import (
    default_protocol,
    fingerprint,
    load_split,
    open_training_data,
    statistics,
)
from d2t_jax.errors import UserError


def items(count, categories="A"):
    return [
        {
            "id": number,
            "category": categories[number % len(categories)],
            "triples": [[f"item {number}", "size", "big"], [f"item {number}", "colour", "red"]],
            "references": [f"first {number}", f"second {number}"],
        }
        for number in range(count)
    ]


def pairs(records):
    return [(record.facts, text) for record in records for text in record.references]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for name, lines in {"train": items(12, "ABC"), "Valid": items(4, "AB")}.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (folder / "test.txt").write_text("Not records.")
    return DataSettings(name="e2e", path=str(folder), keep_overlap=True)


def test_a_folder_is_own_data_whatever_the_name_says(folder):
    assert statistics(folder) == {
        "train": {"inputs": 12, "references": 24},
        "dev": {"inputs": 4, "references": 8},
    }
    assert default_protocol(folder) == "webnlg2020"
    with pytest.raises(UserError, match=r"no 'test' split.*\(train, dev\)"):
        load_split(folder, "test")


@given(sizes=st.lists(st.integers(0, 30), min_size=2, max_size=2), seed=st.integers(0, 99))
def test_train_sizes_are_exact_nested_and_in_order(folder, sizes, seed):
    small, large = (
        pairs(load_split(dataclasses.replace(folder, train_size=size, seed=seed), "train"))
        for size in sorted(sizes)
    )
    assert [len(small), len(large)] == [min(size, 24) for size in sorted(sizes)]
    assert set(small) <= set(large)
    assert large == [pair for pair in pairs(load_split(folder, "train")) if pair in large]


def test_train_size_follows_the_seed_and_leaves_dev_alone(folder):
    first, second = (dataclasses.replace(folder, train_size=3, seed=seed) for seed in (0, 1))
    assert load_split(first, "train") != load_split(second, "train")
    assert load_split(first, "dev") == load_split(folder, "dev")


def test_held_out_categories_leave_train_and_become_dev(folder):
    settings = dataclasses.replace(folder, held_out_categories=("B",), train_size=16)
    train = load_split(settings, "train")
    assert {record.category for record in train} == {"A", "C"}
    assert len(pairs(train)) == 16
    assert [record.id for record in load_split(settings, "dev")] == ["1", "3"]


@pytest.mark.parametrize(
    ("held_out", "split", "cause"),
    [
        ("AD", "train", "Unknown held-out category 'D'"),
        ("AD", "dev", "Unknown held-out category 'D'"),
        ("ABC", "train", "nothing to train on"),
        ("C", "dev", "no record of C"),
    ],
)
def test_useless_held_out_categories_are_refused(folder, held_out, split, cause):
    with pytest.raises(UserError, match=cause):
        load_split(dataclasses.replace(folder, held_out_categories=tuple(held_out)), split)


@pytest.mark.parametrize(
    ("count", "sizes"),
    [(1, [1]), (2, [2]), (3, [1, 1, 1]), (100, [80, 10, 10]), (10_100, [8_100, 1_000, 1_000])],
)
def test_one_file_is_split_with_a_cap(write, count, sizes):
    counts = statistics(DataSettings(path=str(write("all.jsonl", items(count)))))
    assert [split["inputs"] for split in counts.values()] == sizes


def test_no_input_of_one_file_is_on_two_sides(write):
    reordered = [{"triples": line["triples"][::-1], "text": "third"} for line in items(30)]
    settings = DataSettings(path=str(write("all.jsonl", items(30) + reordered)))
    records = [
        record
        for name in find_source(settings).split_names()
        for record in load_split(settings, name)
    ]
    assert sorted(int(record.id) for record in records) == list(range(30))
    assert {len(record.references) for record in records} == {3}
    assert load_split(settings, "dev") != load_split(dataclasses.replace(settings, seed=1), "dev")


def test_inputs_without_a_text_are_left_out_of_one_file(write, caplog):
    path = write("all.jsonl", [*items(2), {"slots": {"name": "Mill"}}])
    assert statistics(DataSettings(path=str(path))) == {"train": {"inputs": 2, "references": 4}}
    assert "have no text (1)" in caplog.text


def test_a_changed_file_is_read_again_even_with_the_same_size_and_time(write):
    path = write("all.jsonl", items(1))
    settings, before = DataSettings(path=str(path)), path.stat()
    load_split(settings, "train")
    path.write_text(path.read_text().replace("first", "FIRST"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_split(settings, "train")[0].references[0] == "FIRST 0"


@pytest.mark.parametrize(
    ("names", "path", "cause"),
    [
        ([], "absent", "does not exist"),
        (["pubs.jsonl"], "", "holds no data"),
        (["pubs.jsonl"], "pubs.jsonl", "no texts to learn from"),
        (["train.jsonl"], "", "no texts to learn from"),
        (["train.jsonl", "train.csv"], "", "several files for the train split"),
    ],
)
def test_a_path_that_cannot_train_is_refused(tmp_path, write, names, path, cause):
    for name in names:
        write(name, [{"slots": {"name": "Mill"}}])
    with pytest.raises(UserError, match=cause):
        load_split(DataSettings(path=str(tmp_path / path)), "train")


def test_the_quickstart_data_is_found_in_the_package():
    assert find_source(DataSettings(name="quickstart")).split_names() == ["train", "dev", "test"]


def test_the_fingerprint_follows_content_alone():
    facts = (Fact("a", "b", "c"),)
    first, second = Record(facts, ("x", "y")), Record(facts, ("xy",))
    moved = Record((Fact("ab", "", "c"),), ("x", "y"))
    lists = [[first], [second], [moved], [first, second], [second, first]]
    assert len(set(map(fingerprint, lists))) == len(lists)
    assert fingerprint([dataclasses.replace(first, id="7")]) == fingerprint([first])


def test_inputs_that_are_also_in_train_draw_a_warning(write, caplog):
    red, big, old = ["Mug", "colour", "red"], ["Mug", "size", "big"], ["Mug", "age", "old"]
    rows = {"train": [[red, big]], "dev": [[red]], "test": [[old], [big, red]]}
    for name, inputs in rows.items():
        path = write(f"{name}.jsonl", [{"triples": x, "text": name} for x in inputs])
    statistics(DataSettings(path=str(path.parent), keep_overlap=True))
    [message] = caplog.messages
    assert message.startswith("1 of the 2 inputs of test are also in train, first its input 2.")


def test_own_records_that_dev_or_test_has_are_left_out_in_any_order_and_spelling(write):
    red, big, old = (["Big Mug", name, "yes"] for name in ("isRed", "isBig", "isOld"))
    train = [[red, big], [["big_mug", "IS_RED", "yes"]], [big], [old, big]]
    for name, inputs in {"train": train, "dev": [[red]], "test": [[old], [big, red]]}.items():
        path = write(f"{name}.jsonl", [{"triples": x, "text": name} for x in inputs])
    settings = DataSettings(path=str(path.parent))
    kept = load_split(settings, "train")
    assert [list(map(list, record.facts)) for record in kept] == train[2:]
    # What is trained on must not depend on what is scored.
    for scored in ({"test_split": "dev"}, {"test_size": 1}):
        data = open_training_data(dataclasses.replace(settings, **scored), with_test=False)
        assert (list(data.train), data.left_out) == (kept, 2)
    write("train.jsonl", [{"triples": [red], "text": "train"}])
    with pytest.raises(UserError, match="Every training text is for an input that dev or test"):
        open_training_data(settings)


def test_extra_records_join_the_training_split_alone(tmp_path):
    for name, count in (("data/train", 4), ("data/dev", 2), ("more", 7)):
        (path := tmp_path / f"{name}.jsonl").parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{json.dumps(item)}\n" for item in items(count)))
    settings = DataSettings(path=str(tmp_path / "data"), extra=(str(path),))
    assert len(open_training_data(dataclasses.replace(settings, keep_overlap=True)).train) == 11
    train, dev, test, left_out = open_training_data(settings)
    assert (len(train), len(dev), len(test), left_out) == (7, 2, 0, 4)
    path.write_text(json.dumps(items(1)[0]))
    assert len(open_training_data(settings).train) == 2
    with pytest.raises(UserError, match=r"data\.extra has rel3text"):
        load_split(dataclasses.replace(settings, extra=("rel3text",)), "train")
