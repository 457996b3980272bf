"""Sentences, stems, negations, units, dates and the detection of a language."""

import datetime
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.language import ENGLISH, Language, dates, numbers, units
from d2t_jax.language.column_names import name_and_unit, name_words
from d2t_jax.language.detection import COMMON
from d2t_jax.language.grammar import takes_an
from d2t_jax.language.negation import is_negation
from d2t_jax.language.notation import Notation, notations
from d2t_jax.language.sentences import followed_by, split_sentences
from d2t_jax.language.stems import stem


@pytest.mark.parametrize(
    "parted",
    [
        "Dr. Ada met Alan B. Miller.|They spoke.",
        "It weighs 9 g.|Ada has it.",
        "He lives in Washington D.C.|It is large.",
        "Yahoo! is a firm.|Is it?|Yes!",
        'It is called "Vela."|Ada made it.',
        "Acme Corp. makes it for approx. 5 euros.",
        "all is small.|so is this.",
        "Velaは赤です。|重さは5です。",
    ],
)
def test_sentences(parted):
    assert split_sentences(parted.replace("。|", "。").replace("|", " ")) == parted.split("|")


@given(st.text("aB .!?\n”5", max_size=30))
def test_splitting_loses_nothing_but_space(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("value", "rest", "whole"),
    [
        ("Hurra!", ".", "Hurra!"),
        ("Why?", ". It is new.", "Why? It is new."),
        ("Acme Inc.", ".", "Acme Inc."),
        ("Hurra!", ".com", "Hurra!.com"),
        ("Hurra!", "?", "Hurra!?"),
    ],
)
def test_a_sentence_gets_one_end_mark(value, rest, whole):
    assert followed_by(value, rest) == whole


def test_a_and_an():
    an = ["hour", "owl", "8 kg", "11-inch", "18,000", "1800s", "LED", "HDMI", "XL", "umber", "écru"]
    a = ["unit", "one-way", "European", "USB", "110", "1,800", "hat", "MALE", "RED", "yew", "UK"]
    assert [x for x in an + a if takes_an(x)] == an


def test_the_forms_of_a_word_have_one_stem():
    groups = ["directed director direction", "departs departure", "completed completion", "red"]
    stems = [{stem(word) for word in group.split()} for group in groups]
    assert len(set().union(*stems)) == len(groups)


def test_negations():
    denying = ["Not", "isn't", "don’t", "keine", "não", "hardly"]
    assert list(filter(is_negation, [*denying, "note", "know", "it's"])) == denying


@pytest.mark.parametrize(
    "spellings",
    [
        "GB|gb|gigabytes|Gigabyte",
        "m²|sq. m|square metres|sq meters|m^2|Quadratmeter",
        "km/h|km / h|kilometres an hour|kph",
        "°C|° c|deg C|degrees Celsius",
        "€|EUR|euros",
    ],
)
def test_the_spellings_of_a_unit_name_it_alone(spellings):
    [named] = set(map(units.named, spellings.split("|")))
    assert len(named) == 1


def test_a_spelling_may_have_two_meanings_and_case_may_tell_them_apart():
    assert {unit.measure for unit in units.named("pounds")} == {"mass", "money"}
    assert units.named("mW").isdisjoint(units.named("MW"))
    assert not units.named("m a")


@given(
    st.integers(0, 10**12), st.text("0123456789", max_size=4), st.sampled_from([",.", ".,", " ,"])
)
def test_a_number_is_read_back_under_its_decimal_mark(whole, decimals, marks):
    written = f"{whole:,}".replace(",", marks[0]) + (decimals and marks[1] + decimals)
    assert numbers.readings(f"€{written} net")[marks[1]] == ("€", str(whole), decimals, " net")


def test_a_column_has_its_own_notation_or_else_that_of_the_others():
    columns = [["12.500"], ["89,90"], ["03/04/2025"], ["31/12/2024"], ["12/31/2024"], ["1.2.3"]]
    found = notations(columns, ",")
    assert {(x.decimal_mark, x.is_guessed) for x in found} == {(",", False)}
    assert [x.day_first for x in found[2:5]] == [None, True, False]
    assert notations([["12.500"]], ";") == [Notation(",", is_guessed=True)]
    assert notations([["12.500"]], None) == [Notation(".")]


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-03-14", "2025/3/14", "14.03.2025", "14/03/2025", "3/14/2025 9:30 PM"),
        *("2025-03-14T23:30:00-08:00", "14-Mar-2025", "Friday, March 14th, 2025", "14. März 2025"),
    ],
)
def test_a_date_is_read_in_any_usual_spelling(cell):
    assert dates.date_of(cell) == datetime.date(2025, 3, 14)


@pytest.mark.parametrize("cell", ["03/04/2025", "2025-02-30", "Mars 3 1971", "2025", "1.2.3"])
def test_what_is_not_one_day_is_no_date(cell):
    assert dates.date_of(cell) is None


@given(st.dates(datetime.date(1000, 1, 1)), st.sampled_from(sorted(set(COMMON) - {"th"})))
def test_the_example_day_gives_any_day_as_cldr_writes_it(day, code):
    from babel.dates import format_date

    layout = dates.layout_of(format_date(dates.EXAMPLE_DAY, "full", code), Language(code))
    assert layout.write(day) == format_date(day, "full", code)


@pytest.mark.parametrize(
    ("written", "example"),
    [
        ("Friday, 14 March 2025", "Saturday, 3 February 2001"),
        ("Mar 14th, 2025", "Feb 3rd, 2001"),
        ("14.03.2025", "03.02.2001"),
        ("14 de marzo de 2025", "3 de febrero de 2001"),
    ],
)
def test_a_written_date_gives_its_example(written, example):
    assert dates.example_of(datetime.date(2025, 3, 14), written, ENGLISH) == example


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("red, euros. Dishwasher-safe, award-winning, handmade.", "en"),
        ("is a", "en"),
        ("12: 5.", "en"),
        ("Der kostet Euro und wiegt Gramm.", "de"),
        ("is van staal en het weegt gram.", "nl"),
        ("existe en", "und"),
    ],
)
def test_a_language_is_detected_or_left_open(text, code):
    assert Language(None, [text]).code == code


def test_a_named_language_loads_no_detector():
    program = """
import sys
from d2t_jax.language import Language, grammar
assert "babel" not in sys.modules
assert grammar.listed(["a", "b"], Language("pt-BR", ["This is English."])) == "a e b"
assert "py3langid" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("column", "name", "unit"),
    [
        ("Body Mass (g)", "body mass", "g"),
        ("weightKg", "weight", "kg"),
        ("power_mW", "power", "mW"),
        ("power_MW", "power", "MW"),
        ("Revenue (Millions)", "revenue", "million"),
        ("sales (thousands of units)", "sales", "thousand units"),
        ("price_cny", "price", "CNY"),
        ("birthYear", "birth year", ""),
        ("Model T", "model T", ""),
    ],
)
def test_a_columns_name_gives_its_unit(column, name, unit):
    assert name_and_unit(name_words(column)) == (name, unit)
