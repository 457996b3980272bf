"""Nested data, in the shapes that APIs give it."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2t_jax
from d2t_jax.data.splits import fingerprint
from d2t_jax.errors import UserError

MUG = {
    "id": 7,
    "title": "Mug",
    "size": {"width": 8.5, "stackable": True},
    "options": [{"id": 1, "name": "Colour", "position": 1, "values": ["red", "blue"]}],
    "variants": [
        {"id": 11, "title": "Small", "price": "9.50"},
        {"id": 12, "title": "Large", "price": "12.00"},
    ],
}
MUG_FACTS = {
    "id": ["7"],
    "size.width": ["8.5"],
    "size.stackable": ["true"],
    "options.colour": ["red", "blue"],
    "variants.title": ["Large", "Small"],
    "variants.count": ["2"],
    "variants.price.lowest": ["9.50"],
    "variants.price.lowest.at": ["Small"],
    "variants.price.highest": ["12.00"],
    "variants.price.highest.at": ["Large"],
}


def said(record):
    found = {}
    for _, predicate, value in record.facts_to_state:
        found.setdefault(predicate, []).append(value)
    return found


@pytest.fixture
def read(tmp_path):
    def read(value, **reading):
        (tmp_path / "a.json").write_text(json.dumps(value))
        return d2t_jax.read(tmp_path / "a.json", **reading)

    return read


def test_every_source_gives_the_same_record(tmp_path, read):
    (tmp_path / "a.jsonl").write_text(json.dumps(MUG))
    pq.write_table(pa.Table.from_pylist([MUG]), tmp_path / "a.parquet")
    sources = [tmp_path / "a.jsonl", tmp_path / "a.parquet", MUG, [MUG], {"data": [MUG]}]
    sources += [pd.DataFrame([MUG]), pa.Table.from_pylist([MUG])]
    for [record] in [read([MUG]), *map(d2t_jax.read, sources)]:
        assert (record.facts[0].subject, said(record)) == ("Mug", MUG_FACTS)
        assert [item["title"] for item in record.lists["variants"]] == ["Small", "Large"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([["port", "Vik"], ["port", "Ness"]], {"x.port": ["Vik", "Ness"]}),
        ([{"Key": "team", "Value": "Ops"}], {"x.team": ["Ops"]}),
        ([{"trait_type": "RAM", "value": 8, "unit": "GB"}], {"x.ram": ["8 GB"]}),
        ([{"name": "salt", "amount": 300, "unit": "mg"}], {"x.salt": ["300 mg"]}),
        (
            [
                {
                    "part": "Body",
                    "specs": [{"name": "Mass ", "value": "9 g"}, {"name": "", "value": "Tin"}],
                }
            ],
            {"x.body.mass": ["9 g"], "x.body.value": ["Tin"]},
        ),
        ({"a.b": 1, "c d": {"e": None, "f": {}, "g": []}}, {"x.a.b": ["1"]}),
        ({"y": [1, None, "two", False]}, {"x.y": ["1", "two", "false"]}),
        ([None, {"tone": "red"}, {}], {"x.tone": ["red"], "x.count": ["1"]}),
        ({"stock": 0, "isNew": 0}, {"x.stock": ["0"], "x.isNew": ["no"]}),
        ({"type": "Line", "at": [[1.5, 2], [3, 4.5]]}, {"x.type": ["Line"]}),
    ],
)
def test_shapes(read, value, expected):
    assert said(read([{"name": "A", "x": value}])[0]) == expected


@pytest.mark.parametrize(
    "value",
    [
        [{"day": "2025-03-02", "value": 7}, {"day": "2025-03-01", "value": 4.5}],
        [["2025-03-01", 4.5], ["2025-03-02", 7]],
        {"2025-03-02": 7, "2025-03-01": 4.5},
        {"time": ["2025-03-01", "2025-03-02"], "value": [4.5, 7]},
    ],
)
def test_each_layout_of_a_series_gives_its_summary(read, value):
    facts = said(read([{"name": "A", "rain": value}])[0])
    assert facts["rain.value.change"] == ["2.5"]
    assert facts["rain.value.highest.at"] == facts["rain.value.last.at"] == ["2025-03-02"]


def test_named_things_with_dates_are_no_time_series(read):
    for number, variant in enumerate((mug := json.loads(json.dumps(MUG)))["variants"], 1):
        variant["created_at"] = f"2025-01-0{number}T10:00:00Z"
    assert said(read([mug])[0]) == MUG_FACTS


@pytest.mark.parametrize(
    ("value", "subject"),
    [
        ({"type": "Feature", "geometry": {"x": 1}, "properties": {"name": "Vik"}}, "Vik"),
        ({"type": "books", "id": "1", "attributes": {"title": "Ice"}}, "Ice"),
        ({"id": 1001, "customer": {"name": "Ann"}}, "1001"),
        ({"product": "Mug", "brand": {"name": "Orva"}}, "Mug"),
        ({"cursor": "abc", "node": {"id": "1", "title": "Mug"}}, "Mug"),
        ({"cod": "200", "city": {"id": 4, "name": "Vik"}}, "Vik"),
    ],
)
def test_the_default_subject(read, value, subject):
    assert read([value])[0].facts[0].subject == subject


def test_a_path_chooses_all_that_is_below_it(read):
    [record] = read([MUG], columns=("variants.price", "size"), subject_column="id")
    assert record.facts[0] == ("7", "variants.price.lowest", "9.50")
    assert said(record).keys() == {x for x in MUG_FACTS if x.startswith(("variants.p", "size"))}
    assert not record.lists
    with pytest.raises(UserError, match=r"no column 'size.widht'"):
        read([MUG], columns=("size.widht",))


@pytest.mark.parametrize(
    "answer",
    [
        {"meta": {"page": 1}, "data": [MUG], "included": [{"id": 2, "name": "Orva"}]},
        {"products": [MUG]},
        {"data": {"shop": {"products": [MUG]}}},
        {"data": MUG},
        {"product": MUG},
        [{"page": 1}, [MUG]],
    ],
)
def test_an_envelope_gives_its_records(read, answer):
    assert list(map(said, read(answer))) == [MUG_FACTS]


def test_a_title_of_the_answer_makes_it_no_record(read):
    rows = [{"year": 2020, "sales": 1}, {"year": 2021, "sales": 2}]
    assert len(read({"meta": {"title": "Sales"}, "data": rows})) == 2


@pytest.mark.parametrize("entry", [{"triples": [["A", "b", "C"]]}, {"price": 3, "product": "Mug"}])
def test_a_named_list_of_records_is_no_record(read, entry):
    assert read({"title": "My set", "data": [entry, entry]}) == read([entry, entry])


def test_a_list_of_hours_or_months_keeps_its_order(read):
    hours = [{"hour": hour, "t": n} for n, hour in enumerate([22, 23, 0, 1])]
    months = [(2023, "Nov"), (2023, "Dec"), (2024, "Jan"), (2024, "Nov")]
    months = [{"year": year, "month": month, "t": n} for n, (year, month) in enumerate(months)]
    for rows in (hours, months):
        assert said(read([{"town": "Vik", "x": rows}])[0])["x.t.change"] == ["3"]


def test_a_table_with_lists_in_json_still_skips_its_notes(tmp_path):
    rows = 'item,tones,price\nKitchen\nMug,"[""red"", ""blue""]",3\nJug,[],4\nTotal,,7\n'
    (tmp_path / "a.csv").write_text(rows)
    heading, mug, jug = d2t_jax.load().generate(tmp_path / "a.csv")
    assert (heading, "red and blue" in mug, "[" in jug) == ("", True, False)


def test_an_unclear_envelope_is_named_with_its_cure(read):
    answer = {"mugs": [MUG], "shops": [{"town": "Vik", "staff": 3}]}
    with pytest.raises(UserError, match=r"'mugs' and 'shops' both .* --records=mugs"):
        read(answer)
    assert read(answer, records="shops") == read(answer, subject_column="town")
    assert said(read(MUG, records=".")[0]) == MUG_FACTS
    with pytest.raises(UserError, match="no records under 'cups'"):
        read(answer, records="cups")


def test_one_forecast_is_one_record(read):
    days = [{"dt": 1_700_000_000 + 86_400 * n, "main": {"temp": n}} for n in range(3)]
    [record] = read({"cod": "200", "list": days, "city": {"name": "Vik"}})
    assert said(record)["list.main.temp.first.at"] == ["2023-11-14T22:13:20Z"]


def test_a_list_of_weekdays_begins_where_it_does(read):
    days = [{"day": day, "high": n} for n, day in enumerate(["Sat", "Sun", "Mon", "Tue"])]
    assert said(read([{"town": "Vik", "days": days}])[0])["days.high.change"] == ["3"]


def test_an_order_is_no_envelope_and_a_store_of_objects_is(read):
    assert len(d2t_jax.read({"customer": {"name": "Ann"}, "items": [MUG, MUG]})) == 1
    users = {f"u{n}": {"name": name, "age": n} for n, name in enumerate(["Ann", "Bo", "Cy"])}
    assert [x.facts[0] for x in read(users)][1] == ("Bo", "age", "1")


def test_limits_and_clashes_are_refused(read):
    deep = "x"
    for _ in range(40):
        deep = {"a": deep}
    for value, cause in [
        (deep, "32 levels"),
        ({"y": [0] * 1_000_001}, "1,000,000 values"),
        ({"a.b": 1, "a": {"b": 2}}, "two values have the path 'x.a.b'"),
    ]:
        with pytest.raises(UserError, match=cause):
            read([{"name": "A", "x": value}])


def test_a_float_is_short_and_its_fingerprint_stays(tmp_path):
    cells = [
        "1.3800000000000001",
        "2.6749999999999998",
        "0.3333333333333333",
        "1.000000000000000000001",
    ]
    (tmp_path / "a.csv").write_text("name,x\n" + "".join(f"A,{cell}\n" for cell in cells))
    records = d2t_jax.read(tmp_path / "a.csv")
    assert [x.facts[0].object for x in records] == ["1.38", "2.675", *cells[2:]]
    assert fingerprint(records) == fingerprint(d2t_jax.read(tmp_path / "a.csv", verbatim=True))


KEYS = st.sampled_from(["name", "value", "date", "a", "a.b", "", "id", "data", "text", "unit"])
SCALARS = st.sampled_from([None, True, 0, 1.5, "", "x", "2025-01-02", "2025", "5 kg", "1e400"])
VALUES = st.recursive(SCALARS, lambda x: st.lists(x, max_size=3) | st.dictionaries(KEYS, x))


@given(st.lists(st.dictionaries(KEYS, VALUES), max_size=3), st.sampled_from([(), ("name",)]))
def test_any_objects_give_records_or_a_message(objects, group_by):
    try:
        records = d2t_jax.read(objects, group_by=group_by)
    except UserError:
        return
    assert all(type(part) is str and part for x in records for fact in x.facts for part in fact)
