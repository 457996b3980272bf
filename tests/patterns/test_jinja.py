"""Jinja in a patterns file's lines, through the public interface."""

import json
import logging
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import d2t_jax
from tests import tiny

EXAMPLES = Path(__file__).parents[2] / "examples"


def load(lines):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "a.patterns").write_text(lines, encoding="utf-8")
        return d2t_jax.load(path)


def fill(lines, code="en", **cells):
    [found] = load(f"# --language={code}\n{lines}").generate_details([{"x": "Vela"} | cells])
    return found


def table(folder, text):
    (folder / "t.csv").write_text(text, encoding="utf-8")
    return folder / "t.csv"


@pytest.mark.parametrize(
    ("expression", "a", "words"),
    [
        ("a", "9.50", "9.50"),
        ("a | round(2)", "1.3800000000000001", "1.38"),
        ("a | round(2)", "2.675", "2.68"),
        ("a | round", "-0.2", "0"),
        ("a | round(-3) | number", "48900", "49,000"),
        ("a | round(0, 'floor')", "4.9", "4"),
        ("a | number", "1200.50", "1,200.50"),
        ("a | number(2)", "1200", "1,200.00"),
        ("a + 0.2", "0.1", "0.3"),
        ("(a / 1000000) | number", "1250000", "1.25"),
        ("a // 60 ~ ':' ~ a % 60", "135", "2:15"),
        ("-a | abs", "3", "3"),
        ("'big' if a > 9 else 'small'", "10", "big"),
        ("'big' if a * 1 >= 0.1 else 'small'", "0.1", "big"),
        ("'late' if a > '2024-06-01' else 'early'", "31/12/2024", "late"),
        ("'dry' if a else 'wet'", "No", "wet"),
        ("'dry' if a else 'wet'", "nein", "wet"),
        ("'dry' if a == 'yes' else 'wet'", "TRUE", "dry"),
        ("'here' if a == '12345' else 'away'", "12345", "here"),
        ("'with' if 'radar' in a else 'without'", "Heating, Radar", "with"),
        ("'with' if 'radar' in a else 'without'", ["Heating", "Radar dome"], "without"),
        ("{'m': 'he', 'f': 'she'}[a]", "F", "she"),
        ("a | plural('door', 'doors')", "1", "door"),
        ("a | plural('door', 'doors')", ["front", "back"], "doors"),
        ("a | date('MMMM y')", "2024-12-30", "December 2024"),
        ("a | date", "2025-03-04T23:30:00-05:00", "March 4, 2025"),
        ("a | date('EEEE HH:mm')", "2025-03-04T23:30:00-05:00", "Tuesday 23:30"),
        ("a | lower | list_of", ["Red", "White"], "red and white"),
        ("a | list_of('or')", ["red", "white"], "red or white"),
        ("a | list_of", "Smith, John", "Smith, John"),
        ("a | split('/') | sum", "1/2/3", "6"),
        ("a | max ~ '/' ~ a | min ~ '/' ~ a[-1] ~ '/' ~ a | length", [9, 10, 9], "10/9/9/3"),
        ("a | select('lt', 1) | length", [0], "1"),
        ("a[:2] | sort | join('+')", [10, 9, 1], "9+10"),
        ("b | default('unknown') ~ a", "!", "unknown!"),
        ("row['a']", "in_stock", "in stock"),
        ("a.b + a['c']", {"b": 1, "c": 2}, "3"),
        ("a", "{{ 7 * 7 }} {x} {% if %}", "{{ 7 * 7 }} {x} {% if %}"),
        ("a ~ ''", "{{ x }}{x}", "{{ x }}{x}"),
    ],
)
def test_an_expression(expression, a, words):
    found = fill(f"{{x}}: {{{{ {expression} }}}}", a=a)
    assert (found.text, found.review) == (f"Vela: {words}", "")


@pytest.mark.parametrize(
    ("code", "expression", "a", "words"),
    [
        ("de", "a | number(2)", "1234.5", "1.234,50"),
        ("de", "a / 2", "3", "1,5"),
        ("hi", "a | number", "1234567", "12,34,567"),
        ("de", "a | date('EEEE, d. MMMM y')", "2025-03-04", "Dienstag, 4. März 2025"),
        ("fr", "a | list_of", ["A", "B"], "A et B"),
        ("fr", "a | plural('porte', 'portes')", "0", "porte"),
        ("pl", "a | plural('dom', 'domów', few='domy')", "22", "domy"),
    ],
)
def test_filters_follow_the_files_language(code, expression, a, words):
    assert fill(f"{{x}}: {{{{ {expression} }}}}", code, a=a).text == f"Vela: {words}"


@pytest.mark.parametrize(
    ("lines", "cells", "text"),
    [
        ("{x} is a yacht {% if a %}with {a}{% endif %}.", {"a": ""}, "Vela is a yacht."),
        ("{x} is a {% if a %}old {% endif %}boat.", {"a": "yes"}, "Vela is an old boat."),
        ("{x} is an {% if a %}old {% endif %}boat.", {"a": "no"}, "Vela is a boat."),
        ("{x} is {% if a %}a {a}{% endif %}. A {a}!", {"a": "owl"}, "Vela is an owl. An owl!"),
        ("{x} is a {{ a }}. {{ b }} too.", {"a": "owl", "b": "ink"}, "Vela is an owl. Ink too."),
        ("{{ x }} is by {{ a }}.", {"a": "Acme Inc."}, "Vela is by Acme Inc."),
        ("{x} is {{ a }}.\n{a=GRY} -> grey", {"a": "GRY"}, "Vela is grey."),
        ("{x} is new.\nIt is {{ a + 1 }}.", {"a": ""}, "Vela is new."),
        (
            "{x} is new.\n{% if not a %}It is bare.{% endif %}",
            {"a": ""},
            "Vela is new. It is bare.",
        ),
        ('{x}:{% for y in a %}{{ "\\n" }}- {{ y }}{% endfor %}', {"a": ["p"]}, "Vela:\n- p"),
        ("{x}: {% for y in a %}{{ y }}{{ ';' if not loop.last }}{% endfor %}", {"a": [1, 2]}, None),
        ("{% set y = a * 2 %}{x} has {{ y }}. # {{ a note", {"a": "2"}, "Vela has 4."),
        ("{x} has {{ '#' ~ a ~ '}}' }} \\{{a}\\}.", {"a": "2"}, "Vela has #2}} {2}."),
        ("{x} has {% fat} and {salt %}.", {"% fat": "3", "salt %": "1"}, "Vela has 3 and 1."),
    ],
)
def test_a_line(lines, cells, text):
    found = fill(lines, **cells, c="other")
    assert (found.text, found.review) == (text or "Vela: 1;2", "")


def test_a_line_states_what_it_reads_and_is_not_for_rows_that_leave_it_empty(tmp_path):
    model = load(
        "{% if host_sets > row['visitor sets'] %}{host} beat {visitor}.{% endif %}\n"
        "{% if host_sets < visitor_sets %}{visitor} beat {host}.{% endif %}"
    )
    rows = table(tmp_path, "host,visitor,Host sets,Visitor sets\nA,B,10,9\nC,D,1,3\nE,F,2,2")
    won, lost, drawn = model.generate_details(rows)
    assert [(x.text, x.review) for x in (won, lost)] == [("A beat B.", ""), ("D beat C.", "")]
    assert "no line states" in drawn.review
    assert "beat" not in drawn.text


def test_cells_are_read_as_their_table_writes_them(tmp_path):
    model = load(
        "{x} is {{ 'dry' if waterproof else 'wet' }} and costs {{ (a * 2) | number }} euros with "
        "{{ b | lower | list_of }}."
    )
    rows = 'x;a;b;waterproof\nVela;1.200,5;"Oars, Radar";N\nOra;3;Oars;Y'
    assert model.generate(table(tmp_path, rows)) == [
        "Vela is wet and costs 2,401 euros with oars and radar.",
        "Ora is dry and costs 6 euros with oars.",
    ]


@pytest.mark.parametrize(
    ("line", "a", "note"),
    [
        ("{{ a | number }}", "on request", "a is 'on request', which is no number"),
        ("{{ 'big' if a > 1000 else 'small' }}", "300 g", "a is '300 g', which is no number"),
        ("{{ a | date }}", "03/04/2025", "may begin with the day or the month"),
        ("{{ a | date('d MMMM') }}", "2025-01", "has no day"),
        ("{{ a | date('HH:mm') }}", "2025-01-02", "has no time"),
        ("{{ 1 / a }}", "0", "divides by zero"),
        ("{{ 9 ** 9 ** 9 ** a }}", "9", "too large"),
        ("{{ 'a' * a }}", "9", "where a number is needed"),
        ("{{ {'m': 'he'}[a] }}", "u", "has no words for 'u'"),
        ("{% if a == 'm' %}he{% elif a == 'f' %}she{% endif %}", "u", "no branch"),
        ("{a:,}", "1200-1500", "is no number"),
    ],
)
def test_a_value_that_does_not_fit_is_noted(line, a, note):
    assert note in fill(f"{{x}}: {line}", a=a).review


DOUBLING = "{% set y = 'ab' %}" + "{% set y = y ~ y %}" * 40


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{{ colur }}", "Unknown column 'colur'. Did you mean 'colour'?"),
        ("{{ colour | numbr }}", "Unknown filter 'numbr'. Did you mean 'number'?"),
        ("{{ colour | plural }}", "wrong arguments"),
        ("{{ colour | date('%Y') }}", "no pattern for a date"),
        ("{% if colour %}red", "not valid Jinja"),
        ("{{ colour }", "braces do not pair up"),
        ("{{ colour.__class__ }}", "Unknown column"),
        ("{{ ''.__class__ }}", "has no attributes"),
        ("{{ self }}{{ lipsum }}", "Unknown column 'self'"),
        ("{{ row[colour] }}", "in quotes"),
        ("{{ colour | attr('text') }}", "Unknown filter"),
        ("{{ range(9) }}", "can call nothing"),
        ("{% include 'a.patterns' %}", "not allowed"),
        ("{% macro f() %}{% endmacro %}", "not allowed"),
        ("{% set y = [1] %}{{ [y, y] }}", "holds another list"),
        ("{% for y in [1, 2, 3, 4, 5, 6, 7, 8] %}" * 12 + "{% endfor %}" * 12, "too many steps"),
        (DOUBLING, "too many steps"),
        ("{{ colour" + " | replace('', 'abcdefghij')" * 12 + " }}", "too many steps"),
        ("{{ " + "(" * 900 + "1" + ")" * 900 + " }}", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_line_that_is_wrong_or_unbounded_is_refused(tmp_path, line, message):
    with pytest.raises(d2t_jax.UserError, match="line 2: ") as caught:
        load(f"{{x}} is here.\n{line}").generate(table(tmp_path, "x,colour\nVela,red"))
    assert message in str(caught.value)


def test_slips_that_no_single_text_shows_are_reported_once(caplog):
    model = load(
        "{x} is {a}.\nHe is here.{if b=m}\nShe is here.{if b=fem}\n{a=r} -> red\n"
        "{% if c > 1 %}Some.{% elif c > 5 %}Many.{% else %}One.{% endif %}{{ z | default('') }}"
    )
    rows = [{"x": "A", "a": "r", "b": "m", "c": 1}, {"x": "B", "a": "g", "b": "f", "c": 9}]
    with caplog.at_level(logging.WARNING):
        model.generate(rows)
        model.generate(rows)
    assert caplog.text.count("after 2 texts") == 1
    assert [line.strip() for line in caplog.text.splitlines() if line.startswith("  ")] == [
        "line 3: no row meets {if b=fem}.",
        "line 5: no row has a value for z.",
        "line 5: no row meets its Jinja's test number 2.",
        "the file lists values of a, but no line knows 'g'.",
        "the file lists values of b, but no line knows 'f'.",
    ]


def test_a_line_break_never_shifts_the_rows_of_a_plain_output(tmp_path):
    (tmp_path / "a.patterns").write_text('{x}:{{ "\\n" }}{a}', encoding="utf-8")
    rows = table(tmp_path, "x,a\nVela,red\nOra,blue")
    printed, _ = tiny.call("generate", "--model=a.patterns", f"--input={rows}", cwd=tmp_path)
    assert printed.splitlines() == ["Vela: Red", "Ora: Blue"]


ATOMS = st.sampled_from(
    [
        "a",
        "b",
        "c",
        "d",
        "e",
        "x",
        "row['a']",
        "a.b",
        "loop",
        "loop.index",
        "y",
        "0",
        "2",
        "-1",
        "0.5",
        "1e90",
        "'a'",
        "''",
        "'y'",
        "'HH'",
        "none",
        "true",
    ]
)
FILTERS = st.sampled_from(
    [
        "number",
        "date",
        "list_of",
        "plural",
        "round",
        "int",
        "float",
        "abs",
        "sum",
        "min",
        "max",
        "length",
        "first",
        "last",
        "list",
        "sort",
        "reverse",
        "unique",
        "select",
        "split",
        "join",
        "replace",
        "lower",
        "upper",
        "title",
        "capitalize",
        "default",
    ]
)
OPERATORS = st.sampled_from(
    ["+", "-", "*", "/", "//", "%", "**", "~", "==", "!=", "<", ">=", "in", "and", "or"]
)
TESTS = st.sampled_from(["defined", "number", "odd", "divisibleby(0)", "gt(1)"])


def compounds(inner):
    return st.one_of(
        st.builds("({} {} {})".format, inner, OPERATORS, inner),
        st.builds("{} | {}({})".format, inner, FILTERS, st.lists(inner, max_size=2).map(", ".join)),
        st.builds("({} is {})".format, inner, TESTS),
        st.builds("({} if {})".format, inner, inner),
        st.builds(str.format, st.sampled_from(["({})[{}]", "({})[:{}]", "[{}, {}]"]), inner, inner),
        st.builds("{{{}: {}}} ".format, inner, inner),
    )


EXPRESSIONS = st.recursive(ATOMS, compounds, max_leaves=6)
TAGS = st.sampled_from(
    [
        "{{ ? }}",
        "{% if ? %}a {a}{% else %}{b:,}{% endif %}",
        "{% for y in ? %}{{ y }}{{ loop.last }}{% endfor %}",
        "{% set y = ? %}{{ y }}",
    ]
)
SCRAPS = st.sampled_from([*"{}%#|\\:=\"' .\n", "{{", "}}", "{%", "%}", "{a}", "{b=1}", "->", "if"])
PIECES = st.builds(str.replace, TAGS, st.just("?"), EXPRESSIONS)
ROW = {"x": "Vela", "a": "12.5", "b": "red", "c": [1, "two"], "d": "2025-03-04"}


@settings(max_examples=300)
@given(st.lists(PIECES, max_size=2) | st.lists(PIECES | SCRAPS | st.text(max_size=3), max_size=8))
def test_any_file_gives_texts_or_a_user_error(pieces):
    try:
        texts = load("# --language=en\n{x} is here.\n" + "".join(pieces)).generate([ROW])
    except d2t_jax.UserError:
        return
    assert "Vela" in texts[0]
    assert " object at 0x" not in texts[0]


@given(st.text(st.sampled_from("{}%#<>|x7*\\\"'"), min_size=1, max_size=12).map("a{}".format))
def test_a_cell_is_never_read_as_a_template(cell):
    line = "{x}: {% if a %}{a} {{ a }} {{ a ~ '' }}{% endif %}"
    assert fill(line, a=cell).text == f"Vela: {cell} {cell} {cell}"


def test_the_hockey_example_names_the_winner_and_its_score_first():
    games = json.loads((EXAMPLES / "hockey.json").read_text(encoding="utf-8"))
    found = d2t_jax.load(EXAMPLES / "hockey.patterns").generate_details(EXAMPLES / "hockey.json")
    assert {(x.method, x.review) for x in found} == {("pattern", "")}
    for game, output in zip(games, found, strict=True):
        sides = [(game[f"{x}Score"]["current"], game[f"{x}Team"]["name"]) for x in ("home", "away")]
        (fewer, loser), (more, winner) = sorted(sides)
        assert output.text.startswith(winner)
        assert f"{loser} {more}–{fewer}" in output.text
