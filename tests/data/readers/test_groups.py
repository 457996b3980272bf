"""--group_by, and the summary of a series."""

import datetime
import itertools
import json
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2t_jax
from d2t_jax.errors import UserError

SALES = """shop,year,sales,staff,manager,text
Vik,2022,0.3,4,Ann,
Ness,2020,7,2,Cy,
Vik,2020,0.1,4,Ann,Vik did well.
Vik,2023,,4,Bo,
Vik,2021,0.3,4,Ann,
"""


def said(record):
    found = {}
    for _, predicate, value in record.facts_to_state:
        found[predicate] = f"{found[predicate]}, {value}" if predicate in found else value
    return found


@pytest.fixture
def read(tmp_path):
    def read(text, group_by="shop", **reading):
        (tmp_path / "a.csv").write_text(text)
        return d2t_jax.read(tmp_path / "a.csv", group_by=group_by, **reading)

    return read


def test_a_group_is_one_record(read, tmp_path):
    vik, ness = read(SALES)
    assert said(vik) == {
        "staff": "4",
        "manager": "Ann, Bo",
        "rows.count": "4",
        "sales.first": "0.1",
        "sales.first.at": "2020",
        "sales.last": "0.3",
        "sales.last.at": "2022",
        "sales.lowest": "0.1",
        "sales.lowest.at": "2020",
        "sales.highest": "0.3",
        "sales.highest.at": "2021",
        "sales.highest.times": "2",
        "sales.change": "0.2",
    }
    assert vik.references == ("Vik did well.",)
    assert [row["year"] for row in vik.lists["rows"]] == ["2020", "2021", "2022", "2023"]
    assert "sales.change" not in said(ness)
    frame = pd.read_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.json", orient="records")
    for source in (frame, frame.to_dict("records"), tmp_path / "a.parquet", tmp_path / "a.json"):
        assert said(d2t_jax.read(source, group_by="shop")[0]) == said(vik)


@given(st.data(), st.lists(st.none() | st.decimals(-9, 9, places=1), min_size=2, max_size=8))
def test_the_summary_is_exact_in_any_order_of_rows(data, numbers):
    days = [str(datetime.date(2024, 12, 28) + datetime.timedelta(n)) for n in range(len(numbers))]
    rows = [{"k": "A", "date": day, "v": x} for day, x in zip(days, numbers, strict=True)]
    [record] = d2t_jax.read(data.draw(st.permutations(rows)), group_by="k")
    facts = said(record)
    assert facts == said(d2t_jax.read(rows, group_by="k")[0])
    if len(present := [x for x in numbers if x is not None]) > 1:
        assert Decimal(facts["v.change"]) == present[-1] - present[0]
        assert facts["v.lowest.at"] == days[numbers.index(min(present))]
        assert int(facts.get("v.highest.times", 1)) == present.count(max(present))


@pytest.mark.parametrize(
    "times",
    [
        "31/12/2024|02/01/2025|01/02/2025",
        "12/31/24|1/2/25|2/1/25",
        "9.1.2025|10.1.2025|1.2.2025",
        "9 March 2025|2025-03-10|Apr 1 2025",
        "2025-03-01T23:00:00+02:00|2025-03-01T22:00:00Z|2025-03-01T18:00:00-05:00",
        "3/13/2025 12:30 AM|3/13/2025 9:00 AM|3/13/2025 1:00 PM",
        "Dec 2024|Jan 2025|February 2025",
        "Dec-24|Jan-25|Feb-25",
        "Q4 2024|Q1 2025|Q2 2025",
        "2024-W52|2025-W01|2025-W10",
        "2010-12|2011-11|2011-12",
        "1999/00|2000/01|2001/02",
        "20241231|20250101|20250102",
        "March|April|May",
        "Wed|Thu|Fri",
        "9:00|10:30|14:00",
        "Week 2|Week 9|Week 10",
    ],
)
def test_times_as_people_spell_them(read, times):
    first, second, last = times.split("|")
    facts = said(read(f"shop,date,v\nA,{second},5\nA,{last},3\nA,{first},1\n")[0])
    assert (facts["v.first.at"], facts["v.last.at"], facts["v.change"]) == (first, last, "2")


def test_a_year_and_a_month_together(read):
    facts = said(read("shop,month,year,v\nA,1,2025,3\nA,12,2024,1\nA,2,2025,2\n")[0])
    assert (facts["v.first.at"], facts["v.last.at"]) == ("2024-12", "2025-02")


def test_a_date_and_a_time_of_day_together(read):
    rows = "A,2025-01-02,9:00,3\nA,2025-01-01,10:00,2\nA,2025-01-01,9:00,1\n"
    assert said(read(f"shop,date,time,v\n{rows}")[0])["v.first.at"] == "2025-01-01 9:00"


def test_letter_case_parts_ids_but_no_names(read):
    records = read("shop,report_year,v\nVik,2020,1\nVIK,2021,2\na7X,2020,1\na7x,2020,1\n")
    assert [said(x).get("v.change") for x in records] == ["1", None, None]


def test_the_dates_of_named_rows_make_no_series(read):
    facts = said(read("shop,clerk,hired,pay\nA,Bo,2020-01-01,1\nA,Cy,2021-01-01,3\n")[0])
    assert (facts["pay.highest.at"], facts.get("pay.change")) == ("Cy", None)


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("shop;year;v\nA;2020;1.200,5\nA;2021;900,25\n", "-300,25"),
        ('shop,year,v\nA,2020,"$1,200"\nA,2021,$900.50\n', "-$299.50"),
        ("shop,year,v\nA,2020,1.5 kg\nA,2021,closed\nA,2019,#DIV/0!\nA,2022,2 kg\n", "0.5 kg"),
        ("shop,year,v\nA,2020,1e-3\nA,2021,0.30000000000000004\n", "0.299"),
        ("shop,year,v\nA,2020,0\nA,2021,0\n", "0"),
    ],
)
def test_the_change_is_written_as_the_cells_are(read, text, change):
    assert said(read(text)[0])["v.change"] == change


def test_a_constant_is_a_series_for_whoever_asks_for_its_change(read):
    assert said(read(SALES, columns="staff.change")[0]) == {"staff.change": "0"}


def test_a_point_that_nothing_settles_is_refused(read):
    text = "shop;year;v\nA;2020;900\nA;2021;1.200\n"
    with pytest.raises(UserError, match=r"'1\.200' under 'v' may have thousands or decimals"):
        read(text)
    assert said(read(text, language="de")[0])["v.change"] == "300"


@pytest.mark.parametrize(
    ("header", "times", "first"),
    [
        ("year,period", "2023,P12|2024,P01|2024,P02", "2023 P12"),
        ("season,round", "2023,30|2024,1|2024,2", "2023 round 30"),
        ("date,hour", "2024-01-01,23|2024-01-02,1|2024-01-02,2", "2024-01-01 hour 23"),
        ("day,month", "30,3|1,4|2,4", "month 3 day 30"),
        ("report_year,month", "2023,Dec|2024,Jan|2024,Feb", "2023 Dec"),
        ("birth_year,month", "1990,Mar|1990,Apr|1990,May", "Mar"),
        ("year,quarter,month", "2023,4,12|2024,1,1|2024,1,2", "2023-12"),
        (
            "year,day,date",
            "2023,Sun,2023-12-31|2024,Mon,2024-01-01|2024,Tue,2024-01-02",
            "2023-12-31",
        ),
        ("month", "1|2|36", "1"),
    ],
)
def test_a_short_time_counts_within_a_longer_one(read, header, times, first):
    rows = [f"A,{time},{value}\n" for value, time in enumerate(times.split("|"))]
    for order in itertools.permutations(rows):
        facts = said(read(f"shop,{header},v\n{''.join(order)}")[0])
        assert (facts["v.first.at"], facts["v.change"]) == (first, "2")


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("month", "Oct|Nov|Feb|Mar"),
        ("month", "11|12|1"),
        ("week", "51|52|1|2"),
        ("day", "Fri|Sat|Mon|Tue"),
        ("time", "22:00|23:00|01:00"),
        ("hour", "22|23|0|1"),
        ("fiscal_year,month", "2024,Nov|2024,Dec|2024,Jan"),
    ],
)
def test_times_that_may_begin_again_are_refused(read, header, times):
    rows = "".join(f"A,{time},{value}\n" for value, time in enumerate(times.split("|")))
    with pytest.raises(UserError, match="may run on into the next"):
        read(f"shop,{header},v\n{rows}")


@pytest.mark.parametrize("scale", ["unit,g,kg", "currency,JPY,EUR", "indicator,rain,heat"])
def test_numbers_that_measure_different_things_are_not_compared(read, scale):
    name, one, other = scale.split(",")
    text = f"shop,year,v,{name}\nA,2020,900,{one}\nA,2021,2,{other}\n"
    with pytest.raises(UserError, match=f"differ in '{name}'"):
        read(text)
    assert len(read(text, f"shop,{name}")) == 2
    rows = [{"year": 2020, "v": 900, name: one}, {"year": 2021, "v": 2, name: other}]
    assert not d2t_jax.read([{"name": "A", "rows": rows}])[0].series


def test_a_unit_of_a_hospital_names_its_row(read):
    assert said(read("shop,unit,beds\nA,Surgery,9\nA,ICU,4\n")[0])["beds.lowest.at"] == "ICU"


def test_a_column_named_data_holds_no_times(read):
    assert said(read("shop,item,data\nA,Mug,9\nA,Jug,12\n")[0])["data.highest.at"] == "Jug"


def test_without_times_there_is_no_first_or_last(read):
    facts = said(read("shop,product,price\nA,Mug,9\nA,Jug,12\nA,Cup,10\n")[0])
    assert (facts["price.highest.at"], facts["product"]) == ("Jug", "Cup, Jug, Mug")
    assert not {"price.first", "price.last", "price.change"} & facts.keys()


def test_two_series_in_a_group_have_no_change_until_they_are_parted(read, caplog):
    text = "shop,kind,year,v\nA,x,2020,1\nA,y,2020,5\nA,x,2021,2\nA,y,2021,3\n"
    assert "v.change" not in said(read(text)[0])
    assert "add the column that parts them" in caplog.text
    assert [said(x)["v.change"] for x in read(text, "shop,kind")] == ["1", "-2"]


def test_comments_above_the_header_hold_for_every_row(read):
    [record] = read("# shop: Vik\n# note: Tea, per 1,000 people\ndate,v\n1950,1\n1951,3\n")
    assert record.facts[0] == ("Vik", "note", "Tea, per 1,000 people")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("A,01/02/2025,1\nA,02/01/2025,2", "'01/02/2025' may begin with the day or the month"),
        ("A,Nov,1\nA,Dec,2\nA,Jan,3", "run on into the next"),
        ("A,2020,1\nA,2021,2\nA,soon,3", "line 4: 'soon' is no time"),
        ("A,2020,1 kg\nA,2021,2 kg\nA,2022,300 g", "'300 g', which cannot be compared"),
        ("A,2020,1\nA,2021,2\nA,2022,>100", "'>100', which cannot be compared"),
        ("A,2020,1\nA,2021,2\nA,2022,inf", "'inf', which cannot be compared"),
        ("A,2020,1\n,2021,2", "line 3: the row needs one value under 'shop'"),
    ],
)
def test_what_would_make_a_summary_wrong_is_refused(read, rows, cause):
    with pytest.raises(UserError, match=cause):
        read(f"shop,date,v\n{rows}\n")


def test_an_unknown_column_and_facts_without_columns_are_refused(read, tmp_path):
    with pytest.raises(UserError, match=r"no column 'store'\. Set --group_by"):
        read(SALES, "store")
    (tmp_path / "a.jsonl").write_text(json.dumps({"triples": [["a", "b", "c"]]}))
    with pytest.raises(UserError, match="group_by does not apply"):
        d2t_jax.read(tmp_path / "a.jsonl", group_by="a")
