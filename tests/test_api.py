import concurrent.futures
import datetime
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import d2t_jax
from tests import tiny


def test_importing_reads_no_flags_and_starts_nothing():
    program = """
import sys, d2t_jax
print([name for name in sys.modules if name.startswith("d2t_jax.")])
d2t_jax.score(["a b c d"], [{"name": "a", "is": "b", "text": "a b c d"}])
print({"jax", "absl", "pandas"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", program, "--bogus"], text=True)
    assert output.splitlines() == ["[]", "set()"]


@pytest.mark.parametrize("name", d2t_jax.__all__)
def test_every_public_name_can_be_imported(name):
    assert getattr(d2t_jax, name).__name__ == name


def test_a_dataframe_keeps_its_values_as_a_person_would_write_them():
    frame = pd.DataFrame(
        {
            "item": ["Mug", "Jug"],
            "grams": [600, None],
            "ratio": np.float32([0.1, 2]),
            "since": [datetime.datetime(1930, 1, 20), None],
            "new": [True, False],
            "stock": pd.array([None, 3], dtype="Int64"),
        }
    )
    saved = frame.reset_index(names="Unnamed: 0")
    expected = [["600", "0.1", "1930-01-20", "true"], ["2", "false", "3"]]
    for data in (frame, frame.set_index("item"), frame.set_index("item", drop=False), saved):
        records = d2t_jax.read(data)
        assert [[fact.object for fact in record.facts] for record in records] == expected
        assert records[1].facts[0].subject == "Jug"


def test_a_dataframe_is_read_as_its_file_would_be():
    long = pd.DataFrame({"id": [1, 1], "subject": "A", "predicate": ["p", "q"], "object": [5, 6]})
    for data in (
        long,
        pd.DataFrame({"mr": ["name[A], p[5], q[6]"]}),
        {"mr": "name[A], p[5], q[6]"},
    ):
        assert [x.facts for x in d2t_jax.read(data)] == [(("A", "p", "5"), ("A", "q", "6"))]
    with pytest.raises(d2t_jax.UserError, match="no column 'weight'"):
        d2t_jax.read(pd.DataFrame({"item": ["Mug"], "price": [1]}), columns=["weight"])


def test_every_kind_of_data_gives_the_same_texts(trained_run, tmp_path):
    rows = [{"who": "Ada", "likes": "tea"}, {"who": "Bo", "likes": "jazz"}]
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv")
    model = d2t_jax.load(trained_run)
    expected = model.generate(rows)
    records = [d2t_jax.Record((d2t_jax.Fact(x["who"], "likes", x["likes"]),)) for x in rows]
    triples = [{"triples": record.facts} for record in records]
    for data in (rows, iter(rows), records, triples, pd.DataFrame(rows), tmp_path / "a.csv"):
        assert model.generate(data) == expected
    assert model.generate([]) == []
    strange = {"shelf": "B4", "who": "Ada", "height": 172}
    [plain] = model.generate_details(strange, guard="off", subject_column="who", columns=["height"])
    [guarded] = model.generate_details(strange, subject_column="who", columns=["height"])
    assert "172" in plain.missing
    assert (guarded.missing, guarded.method != "model", "B4" in guarded.text) == ([], True, False)
    scores = d2t_jax.score(expected, rows, ["stated", "invented"])
    assert scores == {"stated": 100, "invented": 0}


def test_a_fitted_model_reads_tables_as_it_was_trained(tiny_inputs, tmp_path):
    rows = [{"blurb": f"{x} likes tea.", "likes": "tea", "who": x} for x in tiny.NAMES]
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", index=False)
    keys = {"data.path": tmp_path / "a.xlsx", "data.subject_column": "who"}
    keys |= {"data.text_column": "blurb", "train.epochs": 1}
    model = d2t_jax.fit(tiny.config(**tiny_inputs), tmp_path / "run", keys)
    tiny.call("export", f"--model={tmp_path / 'run'}", f"--output={tmp_path / 'hf'}")
    unseen = [{"blurb": "Old.", "height": 172, "who": "Zed"}, {"height": 172, "who": "Zed"}]
    for opened in (model, d2t_jax.load(tmp_path / "hf")):
        first, second = opened.generate_details(unseen)
        assert first == second
        assert (first.missing, "Old" in first.text) == ([], False)
        assert "Zed" in first.text


@pytest.mark.parametrize(
    ("data", "cause"),
    [(["Ada"], "Item 0 .*is not a record"), ([{"a": 1, "b": 2}, {"b": 3}], "Item 1 .*its subject")],
)
def test_a_bad_item_is_named(data, cause):
    with pytest.raises(d2t_jax.UserError, match=cause):
        d2t_jax.read(data)


def test_threads_and_another_process_get_the_same_texts(trained_run, tmp_path):
    model, records = d2t_jax.load(trained_run), tiny.records(8, seed=3)
    expected = model.generate(records, guard="off")
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda record: model.generate(record, guard="off")[0], records)
    assert list(found) == expected
    sent = pickle.dumps((model, records))
    assert len(sent) < 10_000
    program = "import pickle, sys; model, records = pickle.load(sys.stdin.buffer)\n"
    program += "print(*model.generate(records, guard='off'), sep='\\n')"
    printed = subprocess.check_output([sys.executable, "-c", program], input=sent)
    assert printed.decode().splitlines() == expected


def test_the_probability_of_each_candidate_is_its_score_in_search(trained_run):
    model = d2t_jax.load(trained_run, {"decode.n_best": 3, "decode.length_penalty": 0})
    records = tiny.records(4, seed=5)
    details = model.generate_details(records, guard="off")
    assert all(x.candidates[0].text == x.text and len(x.candidates) == 3 for x in details)
    pairs = [(x, y) for x, text in zip(records, details, strict=True) for y in text.candidates]
    long = "Ada likes tea " * 20
    *found, of_long = model.log_probability(
        [*(y.text for _, y in pairs), long], [*(x for x, _ in pairs), records[0]]
    )
    assert found == pytest.approx([y.score for _, y in pairs], abs=1e-3)
    assert of_long < min(found)


def test_a_pickle_refuses_a_model_that_has_changed(tmp_path):
    (path := tmp_path / "a.patterns").write_text("{item} costs {price}.")
    sent = pickle.dumps(d2t_jax.load(path))
    path.write_text("{item} weighs {price}.")
    with pytest.raises(d2t_jax.UserError, match="Load it again"):
        pickle.loads(sent).generate({"item": "Mug", "price": 4})


def test_only_a_path_object_makes_a_generator_or_a_check_open_a_file(tmp_path):
    (table := tmp_path / "private.csv").write_text("item,price\nMug,4\n")
    (patterns := tmp_path / "a.patterns").write_text("{item} costs {price}.")
    model = d2t_jax.load(patterns)
    assert model.generate(table) == model.generate(d2t_jax.read(str(table))) == ["Mug costs 4."]
    for call in (model.generate, model.generate_details, lambda data: d2t_jax.check(["A."], data)):
        with pytest.raises(d2t_jax.UserError, match="A string is no data"):
            call(str(table))
