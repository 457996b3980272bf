"""Jinja over a record's lists of objects and a group's rows, and the examples that use them."""

import json
from pathlib import Path

import pytest

import d2t_jax
from d2t_jax.errors import UserError
from tests import tiny

EXAMPLES = Path(__file__).parents[2] / "examples"
VIK = {
    "town": "Vik",
    "days": [
        {"day": "Mon", "rain": 2, "wind": {"top speed": 9}, "sky": [{"look": "grey"}]},
        {"day": "Tue", "wind": {"top speed": 10}, "sky": [{"look": "blue"}, {"look": "red"}]},
        {"day": "Wed", "rain": 0.5, "wind": {"top speed": 4}, "note": "{{ 7 * 7 }}"},
    ],
}


def fill(folder, lines, data):
    (folder / "a.patterns").write_text(f"# --language=en\n{lines}")
    return d2t_jax.load(folder / "a.patterns").generate_details(data)


@pytest.mark.parametrize(
    ("jinja", "words"),
    [
        ("{% for x in days if x.rain %}{{ x.day }} {{ x.rain }};{% endfor %}", "Mon 2;Wed 0.5;"),
        (
            "{% for x in days %}{% for y in x.sky %}{{ y.look }}-{% endfor %}{% endfor %}",
            "grey-blue-red-",
        ),
        ("{{ days | length }} {{ days[-1].day }} {{ (days | first).wind.top_speed }}", "3 Wed 9"),
        ('{% set wind = days[1].wind %}{{ wind["top speed"] }}', "10"),
        (
            '{{ days | map(attribute="sky") | map(attribute="look") | list_of }}',
            "grey, blue, and red",
        ),
        ('{{ days | sum(attribute="rain") }} {{ (days | min(attribute="rain")).day }}', "2.5 Wed"),
        ('{{ (days | sort(attribute="wind.top speed", reverse=true))[0].day }}', "Tue"),
        ('{{ days | selectattr("rain", "gt", 1) | length }}', "1"),
        ('{{ (days | rejectattr("rain"))[0].day }}', "Tue"),
        ("{{ days[2].note }}", "{{ 7 * 7 }}"),
        ("{days.rain.highest} on {days.rain.highest.at}", "2 on Mon"),
    ],
)
def test_a_line_reads_a_list(tmp_path, jinja, words):
    [found] = fill(tmp_path, f"{{town}}: {jinja}", [VIK])
    assert (found.text, found.review) == (f"Vik: {words}", "")


def test_a_loop_without_words_leaves_nothing_out_and_an_object_has_none(tmp_path):
    loop = "{town} is fine.\n{% for x in days if x.snow %}Snow on {{ x.day }}.{% endfor %}"
    assert [(x.text, x.review) for x in fill(tmp_path, loop, [VIK])] == [("Vik is fine.", "")]
    assert "has no words" in fill(tmp_path, "{town}.\nIt is {{ days[0] }}.", [VIK])[0].review


def test_a_name_that_no_object_has_is_reported(tmp_path, caplog):
    fill(tmp_path, '{town}.\n{{ days[0].rain }} {{ days | sum(attribute="rian") }}', [VIK, VIK])
    assert "line 3: no row has an object with rian" in caplog.text
    assert "with rain" not in caplog.text


def test_the_work_on_a_group_may_grow_with_its_rows_but_no_faster(tmp_path):
    rows = [{"shop": "Vik", "step": n, "sales": n % 2} for n in range(5000)]
    head = "# --group_by=shop\n{shop}: "
    loop = "{% for x in rows if x.sales and x.step > 4998 %}{{ x.step }}{% endfor %}"
    assert fill(tmp_path, head + loop, rows)[0].text == "Vik: 4999"
    with pytest.raises(UserError, match="too many steps"):
        fill(
            tmp_path, head + "{% for x in rows %}{% for y in rows %}{% endfor %}{% endfor %}", rows
        )


def test_a_draft_for_groups_remembers_them(tmp_path):
    table, draft = EXAMPLES / "series.csv", tmp_path / "a.patterns"
    tiny.call(
        "patterns",
        f"--input={table}",
        f"--output={draft}",
        "--group_by=country",
        "--nli_model=none",
    )
    assert len(d2t_jax.load(draft).generate(table)) == 4


def test_a_draft_says_rose_only_of_a_series_that_rose(tmp_path):
    rows, towns = (
        ["town,year,visitors,text"],
        ["Vik", "Ness", "Sund", "Dale", "Hov", "Rye", "Moss", "Alta"],
    )
    for n, town in enumerate(towns):
        first, last = 300 + 7 * n, 100 if town == "Alta" else 500 + 9 * n
        text = f"Visitors to {town} rose from {first} in {2010 + n} to {last} in {2020 + n}."
        rows += [f"{town},{2010 + n},{first},{text * (last > first)}", f"{town},{2020 + n},{last},"]
        rows += [f"{town},2018,{20 + n},", f"{town},2019,{900 + n},"]
    (table := tmp_path / "a.csv").write_text("\n".join(rows))
    draft = tmp_path / "a.patterns"
    tiny.call(
        "patterns", f"--input={table}", f"--output={draft}", "--group_by=town", "--nli_model=none"
    )
    assert ["rose" in text for text in d2t_jax.load(draft).generate(table)] == [True] * 7 + [False]


def test_the_series_example():
    found = d2t_jax.load(EXAMPLES / "series.patterns").generate_details(EXAMPLES / "series.csv")
    assert {(x.method, x.review) for x in found} == {("pattern", "")}
    assert "fell by 1.3, from 80.2 in 2019 to 78.9 in 2022" in found[1].text
    assert "highest was 83.5, first in 2020" in found[1].text
    assert "rose by 215, from 1,515 on 2 March 2025" in found[2].text


def test_the_weather_example():
    towns = json.loads((EXAMPLES / "weather.json").read_text())["forecasts"]
    found = d2t_jax.load(EXAMPLES / "weather.patterns").generate_details(EXAMPLES / "weather.json")
    assert {(x.method, x.review) for x in found} == {("pattern", "")}
    for town, output in zip(towns, found, strict=True):
        degrees = [entry["main"]["temp"] for entry in town["list"]]
        assert f"between {min(degrees)} and {max(degrees)} °C" in output.text
        assert ("No rain" in output.text) == all("rain" not in entry for entry in town["list"])
