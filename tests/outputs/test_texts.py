import csv
import json
import re

import openpyxl
import pytest

import d2t_jax
from d2t_jax.data.readers import FileOptions, InputFile, read_records
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.guard import guarded
from d2t_jax.matching.profile import DataProfile
from d2t_jax.metrics.predictions import read_predictions
from d2t_jax.outputs import texts
from d2t_jax.outputs.output_file import open_output
from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.systems.copy import CopySystem
from tests import tiny


def generate(source, output, system=None, **options):
    file = InputFile(source, FileOptions(**options).for_generating())
    system = guarded(system or CopySystem(), "off", DataProfile(), always_check=True)
    with open_output(str(output), str(source), overwrite=True) as opened:
        texts.write(texts.Author(system), file, opened)
    return output


def saved(path, text):
    path.write_bytes(text.encode())
    return path


def test_records_name_the_values_that_the_best_text_misses(tmp_path):
    record = Record((Fact("Ada_King", "born", "1815-12-10"), Fact("Ada_King", "poet", "no")))
    whole = Candidate("Ada King, born on 10 December 1815, was not a poet.", -1.0, False)
    wrong = Candidate("Ada King, born in 1816, was a poet.", -2.0, False)

    class Scripted(System):
        def write(self, records, places):
            return (Output(record, [[whole, wrong], [wrong, whole]][place]) for place in places)

    source = tiny.write_records(tmp_path / "in.jsonl", [record, record])
    path = generate(source, tmp_path / "out.jsonl", Scripted())
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert [line["missing"] for line in lines] == [[], ["1815-12-10", "poet: no"]]
    assert [line.get("invented") for line in lines] == [None, ["1816"]]
    assert list(read_records(path)) == [record, record]


def test_a_table_comes_back_as_it_was_with_one_more_column(tmp_path):
    source = saved(
        tmp_path / "a.csv", "\ufeffStock\nItem;Text;n\nMug;Old.;007\n\nMug;;007\nJug;;-2\n"
    )
    expected = (
        "\ufeffStock\r\nItem;Text;n;generated_text\r\nMug;Old.;007;Mug n 007\r\n\r\n"
        "Mug;;007;Mug n 007\r\nJug;;-2;Jug n -2\r\n"
    )
    output = generate(source, tmp_path / "b.csv")
    assert output.read_bytes().decode() == expected
    assert list(read_records(output)) == list(read_records(source))
    assert "generated_text;generated_text_2" in generate(output, tmp_path / "c.csv").read_text()


@pytest.mark.parametrize("suffix", [".txt", ".jsonl", ".csv", ".tsv", ".xlsx"])
def test_a_skipped_row_keeps_its_line_and_every_output_can_be_scored(tmp_path, suffix):
    source = saved(tmp_path / "a.csv", 'item,n,ref\nA,"1\n2",a\n,2,b\n=C,3,c\n')
    output = generate(source, tmp_path / f"b{suffix}", skip_invalid=True)
    options = FileOptions(skip_invalid=True)
    found = read_predictions(output, list(read_records(source, options)), options, skipped={1})
    assert found == ["A n 1 2", "=C n 3"]


@pytest.mark.parametrize("suffix", [".txt", ".jsonl"])
@pytest.mark.parametrize("bad_row", ["", ",9,x\n"])
def test_rows_with_the_same_data_each_get_a_text_and_are_scored_as_one(tmp_path, suffix, bad_row):
    source = saved(tmp_path / "a.csv", f"item,n,ref\nA,1,a\nB,2,b\n{bad_row}A,1,c\n")
    output = generate(source, tmp_path / f"b{suffix}", skip_invalid=True)
    assert len(output.read_text().splitlines()) == 3 + bool(bad_row)
    records = list(read_records(source, FileOptions(skip_invalid=True)))
    assert read_predictions(output, records, skipped={2} if bad_row else ()) == ["A n 1", "B n 2"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_two_header_rows_and_notes_come_back_and_read_the_same(tmp_path, suffix):
    source = saved(tmp_path / "a.csv", "item,size,\n,a,b\nKitchen,,\nMug,8,9\nTotal,8,9\n")
    [record] = read_records(output := generate(source, tmp_path / f"b{suffix}"))
    assert record.facts == (("Mug", "size a", "8"), ("Mug", "size b", "9"))
    assert record.references == ("Mug size a 8 Mug size b 9",)
    assert [row.label for row in InputFile(output, FileOptions()).table.rows] == [
        "Kitchen",
        "Mug",
        "Total",
    ]


def test_a_formula_in_a_text_stays_text(tmp_path):
    source = saved(tmp_path / "a.csv", "item,n\n=SUM(A1),@x\n")
    rows = list(csv.reader(generate(source, tmp_path / "b.csv").read_text().splitlines()))
    assert rows == [["item", "n", "text"], ["'=SUM(A1)", "'@x", "'=SUM(A1) n @x"]]
    output = source
    for name in ("b.xlsx", "c.xlsx"):
        output = generate(output, tmp_path / name)
        cells = [cell for row in openpyxl.load_workbook(output).active for cell in row]
        assert {cell.data_type for cell in cells} == {"s"}
        assert cells[-1].value == "=SUM(A1) n @x"


def test_a_workbook_keeps_its_types_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    for row in (["item", "n"], ["Mug", 7]):
        book.active.append(row)
    book.active["B2"].number_format = "000"
    book.create_sheet("Notes")["A1"] = "=1+1"
    book.save(tmp_path / "a.xlsx")
    back = openpyxl.load_workbook(generate(tmp_path / "a.xlsx", tmp_path / "b.xlsx"))
    assert list(back.active.values) == [("item", "n", "text"), ("Mug", 7, "Mug n 007")]
    assert back["Notes"]["A1"].value == "=1+1"


def test_a_bad_row_costs_no_text_of_a_table(tmp_path):
    source = saved(tmp_path / "a.csv", "item,n\nA,1\n,2\nC,3\n")
    with pytest.raises(UserError, match=r"line 3: .*--skip_invalid.*b\.csv\.partial"):
        generate(source, tmp_path / "b.csv")
    assert (tmp_path / "b.csv.partial").read_text() == "item,n,text\nA,1,A n 1\n,2,\nC,3,\n"
    assert not (tmp_path / "b.csv").exists()


def test_a_cell_too_long_for_a_workbook_is_refused_before_any_text(tmp_path):
    source = saved(tmp_path / "a.csv", f"item,n,note\nA,1,{'x' * 40_000}\n")
    earlier = saved(tmp_path / "b.xlsx.partial", "kept")
    with pytest.raises(UserError, match=r"line 2: .*\.csv\.$"):
        generate(source, tmp_path / "b.xlsx", columns=("n",))
    assert earlier.read_text() == "kept"


def test_records_from_no_table_become_one(tmp_path):
    source = saved(tmp_path / "a.jsonl", '{"item": "A", "n": 1}\n{"item": "B", "m": 2}\n')
    text = generate(source, tmp_path / "b.csv").read_text()
    assert text == "subject,n,m,text\nA,1,,A n 1\nB,,2,B m 2\n"


def test_a_csv_made_from_a_workbook_tells_excel_its_encoding(tmp_path):
    book = openpyxl.Workbook()
    for row in (["item", "price"], ["Café", "4 €"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    output = generate(tmp_path / "a.xlsx", tmp_path / "b.csv")
    assert output.read_bytes().decode() == "\ufeffitem,price,text\r\nCafé,4 €,Café price 4 €\r\n"


@pytest.mark.parametrize(
    ("rows", "subjects"),
    [
        ("Mug,red,3 / Lamp,, / Cup,blue,4", ["Mug", "", "Cup"]),
        ("Lamp,, / Mug,red,3 / Desk / Cup,blue,4 / Jug,,", ["", "Mug", "", "Cup", ""]),
        ('Mug,"dark / red",3 / Lamp,,', ["Mug", ""]),
        ("Mug,red,3 /  / Lamp,, / Cup,blue,4 /  / No VAT,, / Ask Ann,,", ["Mug", "", "Cup"]),
    ],
)
def test_a_row_of_one_cell_keeps_its_line(tmp_path, rows, subjects):
    source = saved(tmp_path / "a.csv", f"product,colour,size / {rows}".replace(" / ", "\n"))
    lines = tiny.call("generate", f"--input={source}")[0].splitlines()
    assert ["".join(re.findall("Mug|Cup", line)[:1]) or line for line in lines] == subjects
    assert d2t_jax.load().generate(source) == lines
    for flags in ([], ["--update"]):
        tiny.call("generate", f"--input={source}", f"--output={tmp_path}/b.jsonl", *flags)
        written = (tmp_path / "b.jsonl").read_text().splitlines()
        assert [json.loads(line)["text"] for line in written] == lines


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("flags", [[], ["--update"]])
@pytest.mark.parametrize("name", ["platform", "has platform", "organic", "number of platform"])
def test_the_built_in_wording_marks_a_flag_that_could_be_a_count(tmp_path, suffix, flags, name):
    source, output = (
        saved(tmp_path / "a.csv", f"stop,{name}\nElm,1\nOak,0\n"),
        tmp_path / f"b{suffix}",
    )
    tiny.call("generate", f"--input={source}", f"--output={output}", *flags)
    assert output.read_text().count("read as no and yes") == 2 * (name == "platform")
