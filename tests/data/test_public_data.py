import json
import subprocess
import sys

import pytest

from d2t_jax.data.corpora import builder
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.sources import find_source
from d2t_jax.data.splits import (
    default_protocol,
    fingerprint,
    load_split,
    open_training_data,
)
from d2t_jax.errors import UserError

pytestmark = pytest.mark.usefixtures("cache")

TYPES = "test/rdf-to-text-generation-test-instance-types.json"


def webnlg(*names):
    entries = [
        f'<entry eid="Id{number}" category="Food"><lex>{name} is good.</lex>'
        f"<modifiedtripleset><mtriple>{name} | is | good</mtriple></modifiedtripleset></entry>"
        for number, name in enumerate(names, 1)
    ]
    return f"<benchmark><entries>{''.join(entries)}</entries></benchmark>"


COPY_2020 = {
    "train/2triples/Food.xml": webnlg("Rye"),
    "train/2triples/._Food.xml": "left by macOS",
    "train/1triples/Food_allSolutions.xml": webnlg("Oats", "Rice"),
    "test/rdf-to-text-generation-test-data-with-refs-en.xml": webnlg("Kale", "Leek"),
    "test/semantic-parsing-test-data-with-refs-en.xml": webnlg("Plum"),
    TYPES: '{"Id1": "type3", "Id2": "type1"}',
}
COPY_2017 = {"train/1triples/1triple_Food_train_challenge.xml": webnlg("Figs")}


@pytest.fixture
def copy(tmp_path, write):
    def copy(files, folder=""):
        for name, text in files.items():
            write(f"copy/{folder}/{name}", text)
        return str(tmp_path / "copy")

    return copy


def subjects(settings, split):
    return [record.facts[0].subject for record in load_split(settings, split)]


def test_the_builder_keeps_records_and_their_order(tmp_path, capsys):
    records = [
        Record((Fact("東京", "n", str(n)),) * (n % 3 + 1), ("é\n", "\0")[: n % 3], id=str(n))
        for n in range(30)
    ]
    builder.write(tmp_path, {"train": records})
    assert builder.read(tmp_path, "train") == records
    assert capsys.readouterr().out == ""


def test_a_prepared_copy_of_dart_has_no_placeholder_and_the_fingerprint_of_its_file(copy):
    triples = [["[TABLECONTEXT]", "[TITLE]", "Mill"], ["[TABLECONTEXT]", "OPENED", "1930"]]
    path = copy({"dart-v1.1.1-full-dev.json": json.dumps([{"tripleset": triples}])})
    records = load_split(DataSettings("dart", path), "dev")
    assert records == [Record((Fact("Mill", "OPENED", "1930"),))]
    assert fingerprint(records) == fingerprint([Record(tuple(map(Fact._make, triples)))])


def test_a_local_copy_offers_the_splits_that_it_has(copy, caplog):
    settings = DataSettings(path=copy(COPY_2020))
    assert {split: subjects(settings, split) for split in find_source(settings).split_names()} == {
        "train": ["Oats", "Rice", "Rye"],
        "test": ["Kale", "Leek"],
        "test_sampson": ["Kale", "Leek", "Plum"],
        "test_seen": ["Leek"],
        "test_unseen_categories": ["Kale"],
    }
    assert len({record.id for record in load_split(settings, "train")}) == 3
    assert "train has 3 inputs and 3 references, not the published 13,211" in caplog.text
    with pytest.raises(UserError, match="no 'dev' split"):
        load_split(settings, "dev")


def test_a_copy_is_prepared_once_and_again_after_any_change(copy, cache):
    settings = DataSettings(path=copy(COPY_2020))
    assert subjects(settings, "test_seen") == ["Leek"]
    copy(COPY_2020)
    assert subjects(settings, "train") == ["Oats", "Rice", "Rye"]
    assert len(list(cache.glob("webnlg_2020-*"))) == 1

    copy({"train/2triples/Food.xml": webnlg("Soy")})
    assert subjects(settings, "train") == ["Oats", "Rice", "Soy"]
    copy({TYPES: '{"Id1": "type1", "Id2": "type3"}'})
    assert subjects(settings, "test_seen") == ["Kale"]


@pytest.mark.parametrize("top", ["", "webnlg-dataset-587fa69/"])
def test_each_release_is_found_in_the_publishers_archive(copy, top):
    copy(COPY_2020, f"{top}release_v3.0/en")
    path = copy(COPY_2017, f"{top}webnlg_challenge_2017")
    assert subjects(DataSettings("webnlg_2020", path), "train") == ["Oats", "Rice", "Rye"]
    assert subjects(DataSettings("webnlg_2017", path), "train") == ["Figs"]


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("webnlg_2020", COPY_2017, "holds webnlg_2017, but data.name is webnlg_2020"),
        ("webnlg_2017", COPY_2020, "--config.data.name=webnlg_2020"),
        ("webnlg_2020", {"trainset.csv": "mr"}, "--config.data.name=e2e"),
        ("quickstart", {"trainset.csv": "mr"}, "--config.data.name=e2e"),
        ("webnlg_2020", COPY_2020 | COPY_2017, "mixes files"),
        ("webnlg_2020", {"train/1triples/Food.xml": webnlg("Enriched")}, "holds no data"),
        ("e2e", {"trainset.csv": "mr\nMill"}, r"trainset\.csv, line 2"),
    ],
)
def test_a_wrong_copy_is_refused(copy, name, files, cause):
    with pytest.raises(UserError, match=cause):
        load_split(DataSettings(name, copy(files)), "train")


def test_the_protocol_is_known_without_a_download(cache):
    names = ["webnlg_2020", "webnlg_2017", "e2e", "dart"]
    protocols = [default_protocol(DataSettings(name)) for name in names]
    assert protocols == ["webnlg2020", "webnlg2017", "e2e", "webnlg2020"]
    assert not cache.exists()


def test_two_processes_prepare_at_once_without_network_jax_or_tensorflow(copy):
    program = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(3))
from d2t_jax.data import settings, splits
print(len(splits.load_split(settings.DataSettings(path=sys.argv[1]), "train")))
print({"jax", "tensorflow"} & set(sys.modules))
"""
    command = [sys.executable, "-c", program, copy(COPY_2020)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == ["3\nset()\n"] * 2


def test_an_official_split_stays_whole_but_extra_records_do_not(copy, write, caplog):
    path = copy(COPY_2020 | {"train/2triples/Food.xml": webnlg("Kale")})
    extra = write("extra.xml", webnlg("Leek", "Bean"))
    data = open_training_data(DataSettings(path=path, extra=(str(extra),)))
    assert [record.facts[0].subject for record in data.train] == ["Oats", "Rice", "Kale", "Bean"]
    assert data.left_out == 1
    assert "1 of the 2 inputs of test are also in train" in caplog.text
