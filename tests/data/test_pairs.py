import pytest

from d2t_jax.data.readers import read_records
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import fingerprint, load_split, load_test
from d2t_jax.errors import UserError
from tests import tiny


def test_a_split_of_pairs_has_each_reference_as_an_input(tmp_path):
    records = tiny.records(6)
    tiny.write_records(tmp_path / "dev.jsonl", records)
    pairs = load_test(DataSettings(path=str(tmp_path), test_split="dev_pairs"))
    assert [(x.facts, *x.references) for x in pairs] == [
        (x.facts, text) for x in records for text in x.references
    ]


def test_text_pairs_are_records_and_a_source_beside_facts_is_no_input(tmp_path):
    path = tmp_path / "pairs.jsonl"
    path.write_text(
        '{"Source": "A cat.", "target": "One cat."}\n'
        '{"triples": [["a", "b", "c"]], "source": "an encyclopedia"}\n'
    )
    pair, facts = read_records(path)
    assert (pair.source, pair.references, facts.source) == ("A cat.", ("One cat.",), "")
    assert next(read_records(tiny.write_records(path, [pair]))) == pair
    assert fingerprint([pair]) != fingerprint([Record((), pair.references, source="A dog.")])


def test_paraphrases_pair_different_references_of_one_input(tmp_path):
    fact = (Fact("a", "b", "c"),)
    tiny.write_records(
        tmp_path / "train.jsonl", [Record(fact, tuple("xyxz")), Record(fact, ("w",))]
    )
    tiny.write_records(tmp_path / "dev.jsonl", [Record(fact, ("w",))])
    settings = DataSettings(path=str(tmp_path), paraphrases=True, keep_overlap=True)
    pairs = {each.source: each.references for each in load_split(settings, "train")}
    assert pairs == {"x": ("y", "z"), "y": ("z", "x"), "z": ("x", "y")}
    with pytest.raises(UserError, match="several references"):
        load_split(settings, "dev")


def test_a_test_size_never_shrinks_the_training_data():
    settings = DataSettings("quickstart", test_split="train", test_size=5)
    assert (len(load_test(settings)), len(load_split(settings, "train"))) == (5, 320)
