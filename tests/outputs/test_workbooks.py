"""A workbook is changed in place. openpyxl only makes and reads the files of these tests."""

import datetime
import re
import zipfile

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.worksheet.table import Table

from tests.outputs.catalogue import (
    CUP,
    JUG,
    MUG,
    column,
    generate,
    marks,
    replaced,
    reword,
    save,
    snapshot,
    text_of,
)

SHEET = "xl/worksheets/sheet1.xml"
POT = MUG | {"item": "Pot"}


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, changed):
    kept = parts(path)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (kept | changed).items():
            archive.writestr(name, content)


def change(path, function=lambda _: None, **cells):
    book = openpyxl.load_workbook(path)
    function(book.active)
    for name, value in cells.items():
        book.active[name] = value
    book.save(path)


def with_table(ref, **options):
    return lambda sheet: sheet.add_table(Table(displayName="Products", ref=ref, **options))


@pytest.fixture
def files(tmp_path):
    source, output = save(tmp_path / "a.xlsx", [MUG, JUG, CUP]), tmp_path / "b.xlsx"
    change(source, with_table("A1:C4"))
    generate(source, output, update=False)
    return source, output


def test_new_columns_and_rows_join_the_table_and_its_filter(files):
    source, output = files
    table = openpyxl.load_workbook(output).active.tables["Products"]
    assert (table.ref, table.autoFilter.ref) == ("A1:E4", "A1:E4")
    assert table.column_names == [*MUG, "text", "review"]
    change(output, D4="Mine.")
    rows = [row | {"shelf": "A"} for row in (POT, CUP, JUG, POT | {"item": "Urn"})]
    assert generate(save(source, rows), output)[0] == (2, 0, 2, 1)
    table = openpyxl.load_workbook(output).active.tables["Products"]
    assert (table.ref, table.autoFilter.ref, table.column_names[-1]) == ("A1:F5", "A1:F5", "shelf")
    assert column(output) == [text_of(JUG), "Mine.", text_of(POT), text_of(rows[3])]


def test_a_plain_filter_takes_in_the_new_columns(tmp_path):
    change(
        source := save(tmp_path / "a.xlsx", [MUG]), lambda x: setattr(x.auto_filter, "ref", "A1:C2")
    )
    generate(source, output := tmp_path / "b.xlsx")
    assert openpyxl.load_workbook(output).active.auto_filter.ref == "A1:E2"
    assert b"!$A$1:$E$2<" in parts(output)["xl/workbook.xml"]


def test_every_other_part_stays_and_backups_are_never_replaced(files, tmp_path):
    source, output = files
    extension = b'<extLst><ext xmlns:x14="urn:x14" uri="{1}"><x14:list ref="B2:B9"/></ext></extLst>'
    for backup, price in [("b.xlsx.bak", "5"), ("b.xlsx.2.bak", "6")]:
        change(output, lambda sheet: sheet.parent.create_sheet().append(["Mug", "Tasse"]))
        change(
            output, lambda sheet: setattr(sheet["D2"], "comment", Comment("Ann", "")), F2="=LEN(D2)"
        )
        markup = parts(output)[SHEET].replace(b"</worksheet>", extension + b"</worksheet>")
        repack(output, {SHEET: markup, "xl/media/image1.png": b"picture"})
        before = parts(output)
        generate(save(source, [MUG | {"price": price}, JUG, CUP]), output)
        after = parts(output)
        assert after | {SHEET: b""} == before | {SHEET: b""}
        assert all(kept in after[SHEET] for kept in (extension, b"LEN(D2)", b'fullCalcOnLoad="1"'))
        assert parts(tmp_path / backup) == before
    generate(save(source, [MUG, JUG, CUP]), output)
    assert len(list(tmp_path.glob("*.bak"))) == 2


def test_where_rows_cannot_move_a_removed_one_is_marked(files, tmp_path):
    source, output = files
    change(output, F4="=C4*2", A5="Ask Ann")
    assert generate(save(source, [MUG, CUP, POT]), output)[0] == (1, 0, 2, 1)
    assert column(output, "item") == ["Mug", "Jug", "Cup", "Ask Ann", "Pot"]
    assert (marks(output), replaced(output)) == ([False, True, False, False, False], "")
    before = snapshot(tmp_path)
    assert (generate(source, output)[0], snapshot(tmp_path)) == ((0, 0, 3, 0), before)
    generate(save(source, [MUG, JUG, CUP, POT]), output)
    assert not any(marks(output))


def test_a_formula_is_never_replaced(files):
    source, output = files
    change(output, C2="=2*2", D3='=A3&" for sale"')
    generate(save(source, [MUG, JUG | {"price": "1"}, CUP]), output)
    sheet = openpyxl.load_workbook(output).active
    assert (sheet["C2"].value, sheet["D3"].value) == ("=2*2", '=A3&" for sale"')
    assert marks(output) == [True, True, False]


def test_a_formula_of_the_input_gets_its_new_result(tmp_path):
    def with_result(price):
        change(save(source, [MUG | {"price": "=D2*2", "net": price // 2}]))
        markup = re.sub(rb"</f><v ?/>|</f><v></v>", b"</f><v>%d</v>" % price, parts(source)[SHEET])
        repack(source, {SHEET: markup})

    source, output = tmp_path / "a.xlsx", tmp_path / "b.xlsx"
    with_result(4)
    generate(source, output)
    repack(output, {"docProps/custom.xml": b"<saved/>"})
    with_result(6)
    generate(source, output)
    assert list(openpyxl.load_workbook(output, data_only=True).active.values)[1] == (
        *("Mug", "red", 6, 3, text_of(MUG | {"price": 6}), None),
    )
    assert openpyxl.load_workbook(output).active["C2"].value == "=D2*2"


def test_new_rows_are_refused_above_a_tables_totals(files, tmp_path):
    source, output = files

    def add_totals(sheet):
        sheet.tables["Products"].ref, sheet.tables["Products"].totalsRowCount = "A1:E5", 1

    change(output, add_totals, A5="Total", C5="=SUM(C2:C4)")
    before = output.read_bytes()
    assert "Total Row" in generate(save(source, [MUG, JUG, CUP, POT]), output, status=2)[1]
    assert output.read_bytes() == before


def test_numbers_and_dates_keep_their_types_and_the_outputs_formats(tmp_path):
    day = datetime.datetime(2020, 3, 1)
    rows = [row | {"price": 4.5, "since": day} for row in (MUG, JUG)]
    generate(source := save(tmp_path / "a.xlsx", rows), output := tmp_path / "b.xlsx")

    def as_money(sheet):
        sheet["C2"].number_format = sheet["C3"].number_format = '0.00 "EUR"'

    change(output, as_money, E2="Mine.")
    later = {"price": 7, "since": day.replace(year=2021)}
    generate(save(source, [rows[0], JUG | later, CUP | later]), output)
    sheet = openpyxl.load_workbook(output).active
    assert [row[2:4] for row in sheet.values][1:] == [(4.5, day), *[tuple(later.values())] * 2]
    assert (sheet["C4"].number_format, sheet["E2"].value) == ('0.00 "EUR"', "Mine.")
    assert not any(marks(output))


def test_a_sheet_with_prefixes_and_without_positions_is_filled(tmp_path):
    source = save(tmp_path / "a.xlsx", [MUG, JUG])
    markup = re.sub(rb' r="\w+"', b"", parts(source)[SHEET]).replace(b"xmlns=", b"xmlns:x=")
    repack(source, {SHEET: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", markup)})
    generate(source, output := tmp_path / "b.xlsx")
    assert column(output) == [text_of(MUG), text_of(JUG)]


def test_new_rows_take_empty_lines_above_a_note(files):
    source, output = files
    change(output, F4="=C4*2", A7="Ask Ann")
    generate(save(source, [MUG, JUG, CUP, POT]), output)
    assert column(output, "item") == ["Mug", "Jug", "Cup", "Pot", "", "Ask Ann"]
    assert openpyxl.load_workbook(output).active.tables["Products"].ref == "A1:E5"


def test_a_renamed_sheet_is_found_among_added_ones(tmp_path):
    def rename_and_add(sheet):
        sheet.title = "Catalogue"
        other = sheet.parent.create_sheet("Suppliers", 0)
        other.append(["supplier", "town"])
        other.append(["Ann", "Leeds"])

    generate(source := save(tmp_path / "a.csv", [MUG, JUG]), output := tmp_path / "b.xlsx")
    change(output, rename_and_add)
    assert generate(save(source, [MUG, row := JUG | {"price": "1"}]), output)[0] == (0, 1, 1, 0)
    book = openpyxl.load_workbook(output)
    assert (book["Catalogue"]["D3"].value, book["Suppliers"]["B2"].value) == (text_of(row), "Leeds")
    book.copy_worksheet(book["Catalogue"])
    book["Catalogue"].title = "Spring"
    book.save(output)
    assert "Name that sheet 'Catalogue' again" in generate(source, output, status=2)[1]


@pytest.mark.parametrize("in_place", [False, True])
def test_formulas_that_may_be_stale_lose_their_results(files, in_place):
    source, output = files

    def add_sheets(sheet):
        for title, formula in [("Far", "=Near!A1"), ("Near", "=Sheet!F2"), ("Own", "=1+1")]:
            sheet.parent.create_sheet(title)["A1"] = formula

    change(output, add_sheets, F1="length", F2="=LEN(D2)")
    repack(
        output, {x: re.sub(rb"<v ?/>|<v></v>", b"<v>2</v>", y) for x, y in parts(output).items()}
    )
    for currency in ("pounds", "francs"):
        reword(output.parent, currency)
        assert generate(output if in_place else source, output)[0] == (0, 3, 0, 0)
        book = openpyxl.load_workbook(output, data_only=True)
        results = [book["Sheet"]["F2"].value, *(x["A1"].value for x in book.worksheets[1:])]
        assert results == [None, None, None, 2]
    assert openpyxl.load_workbook(output)["Far"]["A1"].value == "=Near!A1"
