import csv
import io
import json

import pytest

from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.studies.ratings import key_file, tally, write_sheet
from tests import tiny

RECORDS = [Record((Fact("=Ada", "likes", f"tea {n}"), Fact("Bo", "é", "x"))) for n in range(4)]
TEXTS = {
    "alpha": ["=good 0", "good, 1", "bad 2", "same 3"],
    "beta": ["bad; 0", "bad 1", 'bad "2" too', "same 3"],
}


@pytest.fixture
def sheet(tmp_path):
    assert write_sheet(tmp_path / "sheet.csv", RECORDS, TEXTS, size=9, seed=0) == 7
    return tmp_path / "sheet.csv"


def fill(sheet, yes="yes", no="no", delimiter=",", edit=lambda rows: rows):
    header, *rows = csv.reader(io.StringIO(sheet.read_text("utf-8-sig"), newline=""))
    rows = [[*row[:3], yes if "bad" in row[2] else no, no, ""] for row in rows]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(edit([header, *rows]))
    return tally(sheet, key_file(sheet))


def test_a_sheet_names_no_system_and_holds_no_formula(sheet):
    text = sheet.read_text("utf-8-sig")
    assert "alpha" not in text
    assert not [x for row in csv.reader(io.StringIO(text)) for x in row if x.startswith("=")]


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"yes": " X", "no": "0", "delimiter": ";"},
        {"yes": "TRUE", "no": "FALSE", "delimiter": "\t"},
        {"edit": lambda x: [["Ratings"], [], [name.title() for name in x[0]], [], *x[:0:-1]]},
        {"edit": lambda rows: [row[::-1] for row in rows]},
    ],
)
def test_the_tally_is_the_same_however_the_sheet_was_saved(sheet, form):
    assert fill(sheet, **form) == {
        "alpha": {"disfluent": (1, 4), "hallucinated": (0, 4)},
        "beta": {"disfluent": (3, 4), "hallucinated": (0, 4)},
    }


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"no": ""}, "only yes and empty cells"),
        ({"yes": "", "no": ""}, "no ratings"),
        ({"yes": "maybe"}, "'maybe' under disfluent"),
        ({"edit": lambda rows: [*rows, rows[1]]}, "twice"),
        ({"edit": lambda rows: [rows[0], ["2", *rows[1][1:]]]}, "sort only whole rows"),
    ],
)
def test_an_ambiguous_sheet_is_refused(sheet, form, message):
    with pytest.raises(UserError, match=message):
        fill(sheet, **form)


def test_the_command_samples_runs_and_never_overwrites_a_sheet(tiny_inputs, trained_run, tmp_path):
    train_run(tiny.config(**tiny_inputs, model__kind="copy"), copy := tmp_path / "copy")
    flags = [f"--model={trained_run},{copy}", f"--output={tmp_path}/sheet.csv", "--size=5"]
    tiny.call("rate", *flags)
    fill(tmp_path / "sheet.csv")
    assert "exists" in tiny.call("rate", *flags, status=2)[1]
    counts = json.loads(tiny.call("rate", f"--tally={tmp_path}/sheet.csv", "--json")[0])
    assert counts[str(copy)]["disfluent"] == {"faulty": 0, "rated": 5}
