"""Nested records and groups, from the command line to every kind of output and back."""

import copy
import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import d2t_jax
from d2t_jax.data.readers import FileOptions, read_records
from d2t_jax.errors import UserError

SUFFIXES = [".csv", ".xlsx", ".parquet", ".jsonl"]
TOWNS = [
    {
        "id": number,
        "town": {"name": name, "coastal": True, "mayor": None},
        "tags": ["north", "small"],
        "days": [{"date": f"2025-03-0{day}", "rain": rain} for day, rain in enumerate(rains, 1)],
    }
    for number, (name, rains) in enumerate([("Vik", [1, 2, 3.5]), ("Ness", [4, 2, 0])])
]
SALES = "shop,year,sales\nVik,2020,1\nNess,2020,7\nVik,2021,2\nVik,2022,5\nNess,2021,6\n"


def counts(new=0, changed=0, kept=0, removed=0):
    return {"new": new, "changed": changed, "kept": kept, "removed": removed}


def to_check(path, **options):
    return list(read_records(path, FileOptions(**options).for_checking()))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_nested_records_are_updated_and_read_back_whole(tmp_path, suffix):
    source, output, towns = tmp_path / "a.json", tmp_path / f"b{suffix}", copy.deepcopy(TOWNS)
    reading, model = {"subject_column": "town.name"}, d2t_jax.load()
    source.write_text(json.dumps({"data": towns}))
    assert model.update(source, output, key="id", **reading) == counts(new=2)
    assert model.update(source, output, **reading) == counts(kept=2)
    towns[1]["days"][2]["rain"] = 9
    source.write_text(json.dumps({"data": towns[::-1]}))
    assert model.update(source, output, **reading) == counts(changed=1, kept=1)
    pairs = zip(to_check(output, **reading), d2t_jax.read(source, **reading), strict=True)
    for back, given in pairs:
        assert (back.facts, back.series, back.lists) == (given.facts, given.series, given.lists)
        assert back.references
    if suffix == ".jsonl":
        assert [json.loads(x)["data"] for x in output.read_text().splitlines()] == towns[::-1]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_group_has_one_row_which_follows_its_rows(tmp_path, suffix):
    source, output, model = tmp_path / "a.csv", tmp_path / f"b{suffix}", d2t_jax.load()
    source.write_text(SALES)
    assert model.update(source, output, group_by="shop") == counts(new=2)
    assert model.update(source, output, group_by="shop", key="shop") == counts(kept=2)
    source.write_text(SALES + "Ness,2022,1\n")
    assert model.update(source, output, group_by="shop") == counts(changed=1, kept=1)
    for options in ({}, {"group_by": ("shop",)}):
        assert [x.series[0].change for x in to_check(output, **options)] == [4, -6]


def test_the_structs_of_parquet_are_read_back_from_a_csv(tmp_path):
    source, output = tmp_path / "a.parquet", tmp_path / "b.csv"
    pq.write_table(pa.Table.from_pylist(TOWNS), source)
    d2t_jax.load().update(source, output, subject_column="town.name")
    given = d2t_jax.read(source, subject_column="town.name")
    back = to_check(output, subject_column="town.name")
    assert [x.facts for x in back] == [x.facts for x in given]


def test_an_edit_stays_until_a_point_of_its_series_changes(tmp_path):
    source, output, model = tmp_path / "a.csv", tmp_path / "b.csv", d2t_jax.load()
    source.write_text(SALES)
    model.update(source, output, group_by="shop")
    rows = list(csv.DictReader(output.read_text().splitlines()))
    rows[0]["text"] = edit = "Vik sold 2 in 2021."
    with output.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    model.update(source, output, group_by="shop")
    assert edit in output.read_text()
    source.write_text(SALES.replace("Vik,2021,2", "Vik,2021,3"))
    model.update(source, output, group_by="shop")
    assert edit not in output.read_text()
    assert edit in (tmp_path / "b.csv.replaced.txt").read_text()


def test_a_group_of_two_columns_goes_by_both(tmp_path):
    source, output, model = tmp_path / "a.csv", tmp_path / "b.csv", d2t_jax.load()
    for last, expected in ((1, counts(new=3)), (2, counts(changed=1, kept=2))):
        source.write_text(f"shop,kind,v\nA,x,1\nB,x,1\nA,y,{last}\n")
        assert model.update(source, output, group_by="shop,kind", columns="v") == expected


def test_a_lowest_value_of_zero_reads_back_as_a_number(tmp_path):
    source, output = tmp_path / "a.csv", tmp_path / "b.csv"
    source.write_text("shop,year,v\nA,2020,1\nA,2021,0\n")
    d2t_jax.load().update(source, output, group_by="shop")
    assert ("A", "v.lowest", "0") in to_check(output)[0].facts_to_state


def test_groups_never_replace_their_rows(tmp_path):
    (source := tmp_path / "a.csv").write_text(SALES)
    with pytest.raises(UserError, match="cannot be the input"):
        d2t_jax.load().update(source, source, group_by="shop")
    assert source.read_text() == SALES
