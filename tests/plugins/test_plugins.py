"""A system and a family from another package work with every command, as WORKSPACE.md says."""

import json
from pathlib import Path

import pytest

from d2t_jax.data.records import Fact, Record
from tests import tiny
from tests.plugins import package, toy_family

RECORDS = [
    Record((Fact(name, "likes", value),), (f"{name} likes {value} and {value}",))
    for name in tiny.NAMES[:2]
    for value in ("tea", "jazz")
]
KEYS = {
    "system": {"model.kind": "retrieval", "data.path": "data", "data.keep_overlap": True},
    "family": tiny.config(
        model__name="./model", data__path="data", train__epochs=1, train__learning_rate=0.03
    ).keys(),
}


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(package.install(tmp_path / "site"))
    monkeypatch.chdir(tmp_path)
    toy_family.write_model(Path("model"), tiny.WORDS)
    for split, times in (("train", 300), ("dev", 1), ("test", 1)):
        tiny.write_records(Path(f"data/{split}.jsonl"), RECORDS * times)
    for name, keys in KEYS.items():
        Path(f"{name}.py").write_text(
            f"from d2t_jax.config import Config\nget_config = lambda: Config().override({keys})"
        )


@pytest.mark.parametrize("name", KEYS)
def test_train_generate_and_evaluate(name):
    trained, _ = tiny.call("train", f"--config={name}.py", "--workdir=run", "--json")
    texts, _ = tiny.call("generate", "--model=run", "--input=data/test.jsonl", "--guard=strict")
    scores, _ = tiny.call("evaluate", "--model=run", "--json")
    assert texts.splitlines() == [record.references[0] for record in RECORDS]
    assert json.loads(scores)["bleu"] == json.loads(trained)["bleu"] == pytest.approx(100)


def test_a_family_gets_lora_with_no_code_of_its_own():
    flags = ["--config.model.lora_rank=16", "--config.train.epochs=3"]
    tiny.call("train", "--config=family.py", *flags, "--workdir=run")
    texts, _ = tiny.call("generate", "--model=run", "--input=data/test.jsonl", "--guard=off")
    assert texts.splitlines() == [record.references[0] for record in RECORDS]
    _, err = tiny.call("export", "--model=run", "--format=peft", "--output=adapter", status=2)
    assert "PEFT has no 'toy' model" in err


def test_one_sweep_compares_both_and_gives_each_only_its_own_keys():
    Path("both.py").write_text(
        "from d2t_jax.sweep import Sweep\n"
        "get_sweep = lambda: Sweep(config='{kind}.py', grid={'kind': {'system': {}, 'family': {}}},"
        " keys={'train.max_steps': 1}, seeds=(0, 1))"
    )
    table, _ = tiny.call("sweep", "--sweep=both.py", "--workdir=study")
    rows = {line.split("|")[1].strip(): line for line in table.splitlines()[::-1] if "|" in line}
    assert "100.00" in rows["system"]
    assert "100.00" not in rows["family"]
    assert len(list(Path("study/runs").glob("*/finished.json"))) == 3


def test_a_key_that_the_system_does_not_read_is_refused():
    _, err = tiny.call("train", "--config=system.py", "--config.train.epochs=1", status=2)
    assert "train.epochs does not apply to model.kind=retrieval" in err
