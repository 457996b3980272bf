"""What code decides of a text: rounding, bounds, units, dates, changes, comparisons and scores."""

import random
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import constants

import d2t_jax
from d2t_jax.checking.arithmetic import reckon
from d2t_jax.data.records import Fact
from d2t_jax.matching import align

CASES = Path(__file__).with_name("cases.txt")


def read_cases(path):
    facts = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if line[:1] in ("+", "-"):
            yield pytest.param(facts, line[2:], line[0] == "+", id=line)
        elif line and not line.startswith("#"):
            facts = []
            for subject, *rest in (map(str.strip, x.split("|")) for x in line.split(";")):
                facts.append(Fact(subject or facts[-1].subject, *rest))


def reckoned(text, **row):
    return reckon(align([Fact("Arlo", name, str(value)) for name, value in row.items()], text))


@pytest.mark.parametrize(("facts", "text", "is_true"), list(read_cases(CASES)))
def test_a_true_text_has_no_fault_and_a_false_one_has(facts, text, is_true):
    faults = reckon(align(facts, text)).faults
    assert (not faults) == is_true, faults
    assert all(fault.words in text for fault in faults)


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        ("Arlo is 140 mm wide.", "unit", "140 mm"),
        ("Arlo is over 140 cm wide.", "unit", "over 140 cm"),
        ("Arlo is just over 141 cm wide.", "unit", "just over 141 cm"),
        ("Arlo is 1.6 m wide.", "number", "1.6 m"),
    ],
)
def test_a_fault_has_its_kind_and_quotes_the_whole_figure(text, kind, words):
    assert [fault[:2] for fault in reckoned(text, width="140 cm").faults] == [(kind, words)]


def test_a_rounded_number_states_its_value_only_for_the_check():
    text = "Arlo costs nearly €49,000."
    exact = align([Fact("Arlo", "price", "48900 EUR")], text)
    alignment = reckon(exact).alignment
    assert (alignment.lacking, alignment.spelling("48900 EUR")) == ([], "nearly €49,000")
    assert (exact.lacking, exact.invented_numbers) == (["48900 EUR"], ["49,000"])


def test_a_difference_is_true_and_states_neither_value():
    found = reckoned("Arlo's sales rose by 15.", sales_2023=40, sales_2024=55)
    assert (found.faults, found.alignment.lacking) == ((), ["40", "55"])


def test_indifference_is_stated_by_words_about_its_column():
    for text in ("Arlo comes in any colour.", "Take Arlo, if the colour doesn't matter."):
        assert reckoned(text, colour="dontcare").alignment.lacking == []
    assert reckoned("Arlo suits any room.", colour="dontcare").alignment.lacking == ["dontcare"]


def rounded(number, digits):
    """To so many significant digits, by other means than those under test."""
    exact = Decimal(str(number))
    return exact.quantize(Decimal(1).scaleb(exact.adjusted() + 1 - digits), ROUND_HALF_UP)


@pytest.mark.parametrize("seed", range(40))
def test_a_true_rounding_passes_and_one_that_is_off_fails(seed):
    rng = random.Random(seed)
    value = round(rng.uniform(1, 10) * 10 ** rng.randint(0, 10), 3) + 0.0001
    near = rounded(value, digits := rng.randint(2, 4))
    off = near + rng.choice([-2, 2, 3]) * Decimal(1).scaleb(near.adjusted() + 1 - digits)
    power, word = max(x for x in [(0, ""), (6, " million"), (9, "bn")] if 10 ** x[0] <= value)

    def faults(number, hedge=""):
        return reckoned(f"Arlo has {hedge}{number.scaleb(-power):,f}{word}.", sales=value).faults

    assert not faults(near)
    assert not faults(near, "about ")
    assert not faults(near, "just over " if value > near else "nearly ")
    assert faults(near, "nearly " if value > near else "just over ")
    assert faults(off) or str(off.scaleb(-off.as_tuple().exponent))[-1] == "0"
    assert faults(rounded(value * 1.4, digits), "about ")


SIZES = [
    {"cm": 0.01, "km": 1e3, "miles": constants.mile, "feet": constants.foot, "yd": constants.yard},
    {"g": 1e-3, "tonnes": 1e3, "lb": constants.pound, "ounces": constants.ounce},
    {"m²": 1, "hectares": constants.hectare, "acres": constants.acre, "sq ft": constants.foot**2},
    {"litres": 1e-3, "ml": 1e-6, "gallons": constants.gallon, "fl oz": constants.fluid_ounce},
    {"m/s": 1, "km/h": constants.kmh, "mph": constants.mph, "knots": constants.knot},
    {"seconds": 1, "min": constants.minute, "hours": constants.hour, "weeks": constants.week},
    {"kW": 1e3, "W": 1, "hp": constants.hp},
    {"hPa": 100, "bar": constants.bar, "psi": constants.psi, "mmHg": constants.mmHg},
    {"kJ": 1e3, "kcal": 1e3 * constants.calorie, "kWh": 3.6e6},
]


@pytest.mark.parametrize("seed", range(60))
def test_a_true_conversion_passes_and_one_that_is_off_fails(seed):
    rng = random.Random(seed)
    sizes = rng.choice(SIZES)
    own, other = rng.sample([unit for unit in sizes if unit != "bar"], 2)
    value = round(rng.uniform(20, 900), 1)
    for factor, is_true in ((1, True), (rng.choice([0.8, 1.25, 10]), False)):
        written = rounded(factor * value * sizes[own] / sizes[other], 3)
        found = reckoned(f"Arlo has {written:,f} {other}.", amount=f"{value} {own}")
        assert (not found.faults, not found.alignment.lacking) == (is_true, is_true)


@pytest.mark.parametrize("celsius", [-40, -12.5, 0, 21.6, 180])
def test_temperatures_have_their_own_zeros(celsius):
    fahrenheit = round(constants.convert_temperature(celsius, "C", "F"))
    assert not reckoned(f"Arlo has {fahrenheit}°F.", heat=f"{celsius} °C").faults
    assert reckoned(f"Arlo has {fahrenheit + 3}°F.", heat=f"{celsius} °C").faults


@pytest.mark.parametrize("seed", range(10))
def test_no_number_passes_because_two_cells_happen_to_give_it(seed):
    rng = random.Random(seed)
    row = dict(zip(["doors", "seats", "lamps"], rng.sample(range(11, 99), 3), strict=True))
    one, other, _ = row.values()
    for number in {one + other, abs(one - other), one * other} - {*row.values(), 1}:
        assert reckoned(f"Arlo has {number} wheels.", **row).faults


@pytest.mark.parametrize("seed", range(10))
def test_any_point_the_extremes_and_the_direction_of_a_series_are_verified(seed):
    rng = random.Random(seed)
    years = range(1960, 2020)
    values = dict(zip(years, (x + 0.27 for x in rng.sample(range(100, 900, 3), 60)), strict=True))
    rows = [{"town": "Alsby", "year": year, "rain (mm)": value} for year, value in values.items()]
    [record] = d2t_jax.read(rows, group_by="town")

    def is_true(text):
        found = reckon(align(record.facts, text), record.series)
        assert set(found.alignment.lacking) <= {"Alsby"}
        return not found.faults

    first, last = sorted(rng.sample(years, 2))
    assert is_true(f"Alsby had {values[first]:.0f} mm in {first}.")
    assert not is_true(f"Alsby had {values[last]:.0f} mm in {first}.")
    right, wrong = ("rose", "fell") if values[last] > values[first] else ("fell", "rose")
    change = f"by {abs(values[last] - values[first]):.0f} mm between {first} and {last}"
    assert is_true(f"Rain {right} {change}.")
    assert not is_true(f"Rain {wrong} {change}.")
    *_, second, top = sorted(values, key=values.get)
    assert is_true(f"Rain was highest in {top}, at {values[top]:.1f} mm.")
    assert not is_true(f"Rain was highest in {second}, at {values[second]:.1f} mm.")


WORDS = sorted({word for case in read_cases(CASES) for word in case.values[1].split()})
RECORDS = list({tuple(case.values[0]): None for case in read_cases(CASES)})


@given(st.sampled_from(RECORDS), st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join))
def test_any_words_get_a_reckoning_that_quotes_them(facts, text):
    found = reckon(align(facts, text))
    assert all(fault.words and fault.words in text for fault in found.faults)
    assert all(0 <= start < end <= len(text) for (start, end), _ in found.proofs)


@pytest.mark.parametrize(
    ("text", "open_words"),
    [
        ("Arlo's sales jumped by 15 in 2024.", ""),
        ("Arlo's sales rose by 15 after a fine summer.", "fine summer"),
        ("Arlo's staff rose by 15.", "arlo s staff rose by 15"),
        ("Arlo has a staff of about 80.", "arlo has a staff of about 80"),
    ],
)
def test_only_the_words_of_what_was_worked_out_are_settled(text, open_words):
    found = reckoned(text, sales_2023=40, sales_2024=55, staff=81)
    words = (
        word.key for word in found.alignment.words if word.place not in found.alignment.settled
    )
    assert " ".join(words) == open_words
