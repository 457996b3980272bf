"""Parquet as an input and an output, and batches of columns in the API."""

import datetime
import decimal
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2t_jax
from tests import tiny

TYPED = pa.table(
    {
        "item": pa.array(["Mug", "Jug"]).dictionary_encode(),
        "code": ["007", None],
        "grams": [300, None],
        "litres": pa.array([0.1, float("nan")], pa.float32()),
        "price": pa.array([decimal.Decimal("4.50"), decimal.Decimal("12.00")]),
        "since": [datetime.date(2020, 3, 1), None],
        "new": [True, False],
    }
)
AS_TEXT = """item,code,grams,litres,price,since,new
Mug,007,300,0.1,4.50,2020-03-01,true
Jug,,,,12.00,,false
"""


def facts(data):
    return [record.facts for record in d2t_jax.read(data)]


def test_typed_cells_read_as_a_person_would_type_them(tmp_path):
    pq.write_table(TYPED, tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text(AS_TEXT)
    assert facts(tmp_path / "a.parquet") == facts(TYPED) == facts(tmp_path / "a.csv")


def test_the_index_that_pandas_stores_last_is_the_subject(tmp_path):
    frame = pd.DataFrame({"grams": [300, 9], "item": ["Mug", "Jug"]})
    frame.set_index("item").to_parquet(tmp_path / "named.parquet")
    frame[["item", "grams"]].set_axis([5, 2]).to_parquet(tmp_path / "numbered.parquet")
    expected = [(("Mug", "grams", "300"),), (("Jug", "grams", "9"),)]
    assert facts(tmp_path / "named.parquet") == facts(tmp_path / "numbered.parquet") == expected


@pytest.mark.parametrize("is_registered", [True, False])
def test_periods_and_intervals_read_as_pandas_shows_them(tmp_path, is_registered):
    cells = {x: [pd.Period("2025-01-15", x), None] for x in "DMQY"}
    frame = pd.DataFrame({"item": ["Mug", "Jug"], **cells, "size": pd.cut([3, 99], [0, 10])})
    frame.astype({"size": "interval[float64]"}).to_parquet(tmp_path / "a.parquet")
    program = "import d2t_jax, sys; print(*(x.object for x in d2t_jax.read(sys.argv[1])[0].facts))"
    if is_registered:
        found = " ".join(fact.object for fact in facts(tmp_path / "a.parquet")[0])
    else:
        command = [sys.executable, "-c", program, tmp_path / "a.parquet"]
        found = subprocess.check_output(command, text=True).strip()
    assert found == "2025-01-15 2025-01 2025Q1 2025 (0.0, 10.0]"


def test_a_class_label_of_hugging_face_reads_as_its_name():
    features = {"tone": {"names": ["red", "blue"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"item": ["Mug"], "tone": [1]}, metadata=metadata)
    assert facts(table) == [(("Mug", "tone", "blue"),)]


def test_the_values_of_a_struct_are_named_by_their_path(tmp_path):
    rows = [{"item": "Jug", "size": None}, {"item": "Mug", "size": {"depth": 8, "height": 10}}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    expected = (("Mug", "size.depth", "8"), ("Mug", "size.height", "10"))
    assert facts(tmp_path / "a.parquet")[1] == facts(rows)[1] == expected


def test_a_folder_of_parts_is_one_table(tmp_path):
    parts = {
        "shop=007/part-10.parquet": {"item": ["Jug"], "grams": [2.5], "tone": ["red"]},
        "shop=007/part-2.parquet": {"item": ["Mug"], "grams": [3]},
        "shop=a%2Fb/part-0.parquet": {"item": ["Cup"], "grams": [None]},
        "shop=007/_temporary/part-0.parquet": {"item": ["Unfinished"]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name)
    assert facts(tmp_path) == [
        (("Mug", "grams", "3"), ("Mug", "shop", "007")),
        (("Jug", "grams", "2.5"), ("Jug", "tone", "red"), ("Jug", "shop", "007")),
        (("Cup", "shop", "a/b"),),
    ]
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(d2t_jax.UserError, match="Delta table"):
        facts(tmp_path)


def test_triples_and_references_may_be_lists(tmp_path):
    rows = [{"triples": [["Ada", "born", "1815"]], "references": ["Ada was born in 1815."]}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    [record] = d2t_jax.read(tmp_path / "a.parquet")
    assert record.facts == (("Ada", "born", "1815"),)
    assert record.references == ("Ada was born in 1815.",)


def test_an_output_keeps_the_types_and_rows_of_its_input(tmp_path):
    many = pa.concat_tables([TYPED.drop_columns("litres")] * 9000)
    pq.write_table(many, tmp_path / "in.parquet", row_group_size=7001)
    (tmp_path / "a.patterns").write_text("{item} costs {price} euros.\n")
    tiny.call(
        "generate", "--model=a.patterns", "--input=in.parquet", "--output=o.parquet", cwd=tmp_path
    )
    output = pq.read_table(tmp_path / "o.parquet")
    assert output.select(many.column_names).schema == many.schema
    assert output.select(many.column_names).to_pylist() == many.to_pylist()
    assert output["text"].to_pylist() == ["Mug costs 4.50 euros.", "Jug costs 12.00 euros."] * 9000


def test_a_damaged_file_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    pq.write_table(TYPED, path := tmp_path / "a.parquet")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(d2t_jax.UserError, match="cannot be read as Parquet"):
        d2t_jax.read(path)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(d2t_jax.UserError, match=r"d2t_jax\[parquet\]"):
        d2t_jax.read(path)


@given(
    st.lists(st.tuples(st.sampled_from(tiny.NAMES), st.integers(2, 999)), min_size=1, max_size=5)
)
def test_a_batch_of_columns_reads_as_its_rows(cells):
    rows = [{"name": name, "size": size} for name, size in cells]
    lists = {key: [row[key] for row in rows] for key in rows[0]}
    arrays = {key: np.array(column) for key, column in lists.items()}
    expected = [((name, "size", str(size)),) for name, size in cells]
    assert facts(lists) == facts(arrays) == facts(pa.table(lists)) == expected


def test_an_arrow_batch_is_read_as_its_file_is(tmp_path):
    batch = pa.table({"item": ["Mug"], "photo": [b"\xff\xd8"], "colour": ["red"]})
    pq.write_table(batch, path := tmp_path / "a.parquet")
    assert d2t_jax.read(batch) == d2t_jax.read(path)
    assert d2t_jax.read(batch)[0].facts == (("Mug", "colour", "red"),)
    with pytest.raises(d2t_jax.UserError, match="'since' cannot be read"):
        d2t_jax.read(batch.append_column("since", pa.array([2**31 - 1], pa.date32())))
