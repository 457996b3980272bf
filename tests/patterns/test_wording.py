"""How a line words its values: dates, numbers, lists, capitals and articles, by language."""

import pytest

import d2t_jax


@pytest.fixture
def fill(tmp_path):
    """Returns the texts for some rows, or for a CSV file's lines parted by slashes and spaces."""

    def filled(lines, data, **reading):
        (tmp_path / "a.patterns").write_text(lines, encoding="utf-8")
        if isinstance(data, str):
            (tmp_path / "a.csv").write_text(data.replace(" / ", "\n"), encoding="utf-8")
            data = tmp_path / "a.csv"
        return d2t_jax.load(tmp_path / "a.patterns").generate_details(data, **reading)

    return filled


@pytest.mark.parametrize(
    ("line", "value", "text"),
    [
        ("{x}: {a:Saturday, 3 February 2001}", "2025-03-04", "Vela: Tuesday, 4 March 2025"),
        ("{x}: {a:SAT 3 FEB 2001}", "2025-03-04", "Vela: TUE 4 MAR 2025"),
        ("{x}: {a:Samstag, 3. Februar 2001}", "2025-03-04", "Vela: Dienstag, 4. März 2025"),
        ("{x} ist seit {a:3. Feb. 2001}", "2025-10-04", "Vela ist seit 4. Okt. 2025"),
        ("{x} åbner først {a:3. februar 2001}", "2025-03-04", "Vela åbner først 4. marts 2025"),
        ("{x}: {a:3 февраля 2001}", "2025-03-04", "Vela: 4 марта 2025"),
        ("{x}: {a:3 Feb 2001}", "2025-03-06 23:30:00-05:00", "Vela: 6 Mar 2025"),
        ("{x}: {a:3 Feb 2001}", "31/12/2024", "Vela: 31 Dec 2024"),
        ("{x}: {a:February 2001}", "2025-01", "Vela: January 2025"),
        ("{x}: {a:,}", "1.299,5 kg", "Vela: 1,299.5 kg"),
        ("{x}: {a:,}", "1200.0", "Vela: 1,200"),
        ("{x}: {a:,}", "1.25E+04", "Vela: 12,500"),
        ("{x} weighs {a:,} grams.", "1200 g", "Vela weighs 1,200 grams."),
        ("{x} costs {a} euros.", "€9.50", "Vela costs 9.50 euros."),
        ("{x} is {a} in all.", "9 cm", "Vela is 9 cm in all."),
        ("{x}: {a:1.234,5}", "12.500", "Vela: 12,500"),
        ("{x} comes in {a}.", ["red", "white"], "Vela comes in red and white."),
        ("{x} comes in {a:upper}.\n{a=w} -> snow", ["r", "w"], "Vela comes in R and snow."),
        ("Den {x} gibt es in {a}.", ["A", "B", "C"], "Den Vela gibt es in A, B und C."),
        ("{x} existe en {a}.", ["A", "B"], "Vela existe en A, B."),
        ("# --language=fr\n{x} existe en {a}.", ["A", "B"], "Vela existe en A et B."),
        ("{x} is both.{a=A, B}", ["A", "B"], "Vela is both."),
        ("{x} se vende a {a} euros.", "8", "Vela se vende a 8 euros."),
        ("{x} si trova a {a}.", "Orvieto", "Vela si trova a Orvieto."),
        ("{x} est la boutique de {a}.", "Évry", "Vela est la boutique d'Évry."),
        ("{x} est la boutique de {a}.", "Lyon", "Vela est la boutique de Lyon."),
        ("{x} es la tienda más grande de {a}.", "Ávila", "Vela es la tienda más grande de Ávila."),
        ("{a} is van staal en het heet {x}.", "ijs", "IJs is van staal en het heet Vela."),
        ("# --language=tr\n{x}: {a:upper}", "izmir", "Vela: İZMİR"),
        ("{x} is by {a}.", "Hurra!", "Vela is by Hurra!"),
        ("{x} is {a}.", "in_stock", "Vela is in stock."),
        ("{x} is {a:lower}.", "OUT_OF_STOCK", "Vela is out of stock."),
        ("{x} is {a}.", "ab_12", "Vela is ab_12."),
        ("{x} is {a:raw}.", "ada_king", "Vela is ada_king."),
    ],
)
def test_a_value_is_worded_as_its_language_has_it(fill, line, value, text):
    [found] = fill(line, [{"x": "Vela", "a": value}])
    assert (found.text, found.review) == (text, "")


def test_a_value_in_another_unit_than_its_lines_is_noted(fill):
    [found] = fill("{x} weighs {a} grams.", [{"x": "Vela", "a": "1.2 kg"}])
    assert found.review == "a is '1.2 kg', which is not in grams"


def test_the_flag_outweighs_the_files_language(fill):
    lines, rows = "# --language=en\n{x}: {a}", [{"x": "Vela", "a": ["A", "B"]}]
    assert fill(lines, rows, language="de")[0].text == "Vela: A und B"


@pytest.mark.parametrize(
    ("table", "text", "is_doubted"),
    [
        ("x;a;b / Vela;12.500;1.299,00", "12.500", False),
        ("x;a;b / Vela;12.500;9.50", "12,500", False),
        ('x,a,b / Vela,"12,500",9.50', "12.500", False),
        ("x;a;b / Vela;12.500;9", "12.500", True),
        ("x,a,b / Vela,12.500,9", "12,500", True),
        ("x,a,b / Vela,1.5-2.5,9", "1.5-2.5", True),
    ],
)
def test_the_table_says_whether_a_point_groups_thousands(fill, table, text, is_doubted):
    [found] = fill("{x} {a:1.234,5}", table)
    assert (found.text, bool(found.review)) == (f"Vela {text}", is_doubted)


@pytest.mark.parametrize(
    ("other", "text"), [("31/12/2024", "3 Apr 2025"), ("12/31/2024", "4 Mar 2025"), ("x", None)]
)
def test_the_table_says_whether_the_day_comes_first(fill, other, text):
    found, _ = fill("{x} {a:3 Feb 2001}", f"x,a / Vela,03/04/2025 / Orsa,{other}")
    assert found.text == f"Vela {text or '03/04/2025'}"
    assert ("the day or the month" in found.review) == (text is None)


@pytest.mark.parametrize("value", ["1998", "2025-01", "31/12/24"])
def test_a_date_that_its_format_cannot_write_is_noted(fill, value):
    assert fill("{x} {a:3 Feb 2001}", [{"x": "Vela", "a": value}])[0].review


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("{x} {a:3 Febuary 2001}", "line 1: .* has no month that is known"),
        ("# --language=German\n{x} {a}", "line 1: 'German' is not the code of a language"),
    ],
)
def test_a_wrong_month_or_language_is_named(fill, lines, message):
    with pytest.raises(d2t_jax.UserError, match=message):
        fill(lines, [{"x": "Vela", "a": "2025-03-04"}])


def test_a_plain_sentence_says_a_quality_as_the_guard_does(fill):
    [found] = fill("Meet {x}.\nIt has no meat.{vegan=no}", [{"x": "Arlo", "vegan": "yes"}])
    assert found.text == "Meet Arlo. Arlo is vegan."
