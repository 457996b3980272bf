import datetime
import zipfile

import openpyxl
import pytest
from openpyxl.styles.numbers import BUILTIN_FORMATS

from d2t_jax.data.readers import FileOptions, read_records, workbook
from d2t_jax.data.readers.cells import cell_text
from d2t_jax.errors import UserError


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def values(book, folder, **options):
    book.save(folder / "a.xlsx")
    records = read_records(folder / "a.xlsx", FileOptions(**options))
    return [[fact.object for fact in record.facts] for record in records]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (5.0, "General", "5"),
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (12345678901234567, "General", "12345678901234567"),
        (7, "000", "007"),
        (1.5, "0.00", "1.50"),
        (2.675, "#,##0.00", "2.68"),
        (0.155, "0.0%", "15.5%"),
        (-3, '"$"#,##0.00_);\\("$"#,##0.00\\)', "-$3.00"),
        (3, "#,##0.00\\ [$€-407]", "3.00 €"),
        (5, "[$R$-416] 0.00", "R$ 5.00"),
        (5, '0.0 "kg"', "5.0 kg"),
        (1234567, "00000\\-0000", "00123-4567"),
        (datetime.datetime(2020, 3, 1), "mmm\\ yyyy", "2020-03"),
        (1500, "0.00E+00", "1500"),
        (500, '[>=1000]0.0,"kg";0" g"', "500 g"),
        (1250, '[>=1000]0.0,"kg";0" g"', "1.3kg"),
        (-5, '[>=1000]0.0,"kg";0" g"', "-5 g"),
        (2_500_000, '#,##0.0,, "M"', "2.5 M"),
        (-3, '0.0"°N";0.0"°S"', "3.0°S"),
        (-3, "0.0;[Red]0.0", "-3.0"),
        (-3, '[<0]0" below";0" above"', "3 below"),
        (-3, "+0;-0;0", "-3"),
        (-0.01, "0.0", "0.0"),
        (0, '"Yes";"Yes";"No"', "No"),
        (2, '[=1]"one";[=2]"two";General', "two"),
        (7, '[=1]"one";[=2]"two";General', "7"),
        (0, BUILTIN_FORMATS[44], "$0.00"),
        (-1234.5, BUILTIN_FORMATS[44], "-$1234.50"),
        (2.5, 'General" kg"', "2.5 kg"),
        ("M", '"Size "@', "Size M"),
        (5, "@", "5"),
        (1.5, "# ?/?", "1 1/2"),
        (0.3125, '# ??/??\\"', '5/16"'),
        (1.26, "# ?/8", "1 2/8"),
        (2, "# ?/?", "2"),
        (1.5, "?/?", "3/2"),
        (5551234, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "555-1234"),
        (datetime.time(0, 3), "mm:ss", "03:00"),
        (datetime.time(0, 3, 7, 250_000), "m:ss.00", "3:07.25"),
        (datetime.time(0, 3), "h:mm:ss", "0:03:00"),
        (datetime.time(12, 5), "h:mm\\ AM/PM", "12:05 PM"),
        (datetime.timedelta(hours=36, minutes=5), "[h]:mm", "36:05"),
        (datetime.timedelta(minutes=90), '[m]" min"', "90 min"),
        (datetime.datetime(2020, 3, 1, 9, 30), "dd/mm/yyyy", "2020-03-01"),
        (datetime.datetime(2020, 3, 1, 9, 30), "hh:mm", "09:30"),
        (datetime.datetime(2020, 3, 1), "d-mmm", "1 March"),
        (datetime.datetime(2020, 3, 1), "dddd", "Sunday"),
        (True, "General", "true"),
        (datetime.datetime(1930, 1, 20), "dd/mm/yyyy", "1930-01-20"),
        (datetime.datetime(1930, 1, 20, 9, 30), "General", "1930-01-20 09:30"),
    ],
)
def test_a_cell_reads_as_it_is_shown(value, number_format, text):
    assert cell_text(value, number_format) == text


def test_a_sheet_with_a_title_a_margin_and_merged_cells(tmp_path):
    book = book_of(
        ["Stock"],
        [],
        [None, "Item", "Maker", "Code", "Since"],
        [None, "Mug", "Orsa", "007", datetime.date(1930, 1, 20)],
        [None, "Lamp", None, 12.0],
    )
    book.active.merge_cells("A1:E1")
    book.active.merge_cells("C4:C5")
    assert values(book, tmp_path) == [["Orsa", "007", "1930-01-20"], ["Orsa", "12"]]


def test_cells_merged_sideways_name_groups_and_fill_their_columns(tmp_path):
    book = book_of(
        ["Stock"],
        [None, "Colour"],
        ["Item", "in", "out", "Grams"],
        ["Kitchen"],
        ["Mug", "red", None, 300],
        ["Total", None, None, 300],
    )
    for area in ("A1:D1", "B2:C2", "A4:D4", "B5:C5", "A6:C6"):
        book.active.merge_cells(area)
    book.save(tmp_path / "a.xlsx")
    [record] = read_records(tmp_path / "a.xlsx")
    expected = [("colour in", "red"), ("colour out", "red"), ("grams", "300")]
    assert [fact[1:] for fact in record.facts] == expected


def test_a_column_that_is_merged_only_to_be_wide_is_one_column(tmp_path):
    book = book_of(["item", "note", None, "n"], ["Mug", "red", None, 3])
    for area in ("B1:C1", "B2:C2"):
        book.active.merge_cells(area)
    assert values(book, tmp_path) == [["red", "3"]]


def test_errors_escapes_and_unknown_formats(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(workbook._logger, "warning", lambda x, *args: warnings.append(x % args))
    book = book_of(["item", "a", "b"], ["Mug", "#N/A", "x_x000D_\ny"], ["Jug", 3, 4])
    book.active["B3"].number_format = book.active["C3"].number_format = "[DBNum1]0"
    assert values(book, tmp_path) == [["x\ny"], ["3", "4"]]
    assert ["'[DBNum1]0' cannot be rendered, so cell B3" in x for x in warnings] == [True]


def test_a_formula_without_a_result_is_not_taken_for_an_empty_cell(tmp_path):
    with pytest.raises(UserError, match=r"row 2: .*B2.*no stored result"):
        values(book_of(["item", "price"], ["Mug", "=1+1"]), tmp_path)


def test_a_fault_in_a_column_that_is_left_out_is_none(tmp_path):
    book = book_of(["item", "price", "margin"], ["Mug", 1, "=1/0"])
    assert values(book, tmp_path, columns=("price",)) == [["1"]]


def test_among_several_tables_one_must_be_named(tmp_path):
    book = book_of(["item", "price"], ["Mug", 1])
    book.create_sheet("Notes").append(["Ask Orsa."])
    assert values(book, tmp_path) == [["1"]]
    for row in (["item", "price"], ["Mug", 2]):
        book["Notes"].append(row)
    with pytest.raises(UserError, match=r"Sheet, Notes.*--sheet"):
        values(book, tmp_path)
    assert values(book, tmp_path, sheet="notes") == [["2"]]


def test_a_file_that_unpacks_too_large_or_is_no_workbook_is_refused(tmp_path, monkeypatch, write):
    monkeypatch.setattr(workbook, "MOST_UNPACKED_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (2 << 20))
    with pytest.raises(UserError, match="unpacks to more than 1 MiB"):
        read_records(tmp_path / "big.xlsx")
    with pytest.raises(UserError, match="cannot be read as XLSX"):
        read_records(write("text.xlsx", "item,price\n"))
