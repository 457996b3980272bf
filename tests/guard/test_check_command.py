"""`d2t check` and `d2t_jax.check`, with a tiny model that doubts only the word "hates"."""

import csv
import importlib
import json

import openpyxl
import pytest

import d2t_jax
from benchmarks import checker
from tests import tiny

TABLE = """name,likes,text
Ada,tea,Ada likes tea.
Bo,jazz,Bo likes jazz and hates rain.
Ada,tea,
"""


@pytest.fixture(scope="module")
def doubter(tmp_path_factory):
    return tiny.write_doubter(tmp_path_factory.mktemp("doubter"))


@pytest.fixture
def check(doubter, tmp_path):
    def call(name, content, *flags, status=1):
        if content is not None:
            (tmp_path / name).write_text(content)
        flags = (f"--input={name}", f"--nli_model={doubter}", *flags)
        return tiny.call("check", *flags, status=status, cwd=tmp_path)

    return call


def rows(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def test_each_text_gets_a_line_and_the_status_says_whether_all_are_ok(check):
    out, err = check("in.csv", TABLE)
    good, false, empty = out.splitlines()
    assert good.startswith("line 2: ok, score 0.")
    assert false.startswith("line 3: not ok")
    assert false.endswith('claim: "hates rain"')
    assert empty.endswith('missing: "Ada"; missing: "tea" (likes: tea)')
    assert "1 of 3 texts are ok." in err
    check("in.csv", "name,likes,text\nAda,tea,Ada likes tea.\n", status=0)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_table_gains_three_columns_which_a_second_check_fills_anew(check, tmp_path, suffix):
    def read(name):
        if suffix == "csv":
            return rows(tmp_path / name)
        sheet = openpyxl.load_workbook(tmp_path / name).active
        return [["" if x is None else str(x) for x in row] for row in sheet.values]

    out, _ = check("in.csv", TABLE, f"--output=once.{suffix}", "--json")
    assert json.loads(out).items() >= {"texts": 3, "ok": 1}.items()
    once = read(f"once.{suffix}")
    assert [row[:3] for row in once] == [line.split(",") for line in TABLE.splitlines()]
    assert [row[3] for row in once] == ["ok", "true", "false", "false"]
    assert once[0][4:] == ["score", "faults"]
    check(f"once.{suffix}", None, f"--output=twice.{suffix}")
    assert read(f"twice.{suffix}") == once


def test_a_users_own_score_is_a_fact_and_is_kept(check, tmp_path):
    check("in.csv", "name,score,text\nAda,7,Ada has a score of 7.\n", "--output=out.csv", status=0)
    header, row = rows(tmp_path / "out.csv")
    assert header[3:] == ["check_ok", "check_score", "check_faults"]
    assert row[:4] == ["Ada", "7", "Ada has a score of 7.", "true"]


def test_json_lines_stay_as_they_were_typed(check, tmp_path):
    line = '{"name": "Ada", "height": 1.50, "text": "Ada has a height of 1.50, \\"or\\" 2."}'
    check("in.jsonl", line + "\n", "--output=once.jsonl")
    once = (tmp_path / "once.jsonl").read_text()
    assert once.startswith(line[:-1] + ', "ok": false, "score": 0.')
    assert json.loads(once)["faults"] == [{"kind": "number", "words": "2", "fact": None}]
    assert check("once.jsonl", None, "--json")[0] == once


def test_what_generate_wrote_is_checked_and_not_the_reference(check, tmp_path):
    record = {"triples": [["Ada", "likes", "tea"]], "references": ["Ada likes tea."], "by": "me"}
    out, _ = check("in.jsonl", json.dumps(record | {"text": "Ada likes."}), "--json")
    assert json.loads(out).items() > record.items()
    assert json.loads(out)["faults"][0]["fact"] == ["Ada", "likes", "tea"]

    table = "name,likes,text,generated_text\nAda,tea,Ada likes tea.,Ada likes.\n"
    assert 'missing: "tea"' in check("in.csv", table)[0]
    check("in.csv", table, "--text_column=text", status=0)


def test_every_text_of_a_record_is_checked(check, tmp_path):
    record = {"triples": [["Ada", "likes", "tea"]], "references": ["Ada likes tea.", "Ada likes."]}
    check("in.jsonl", json.dumps(record), "--output=out.csv")
    found = [row[2:4] for row in rows(tmp_path / "out.csv")]
    assert found == [["text", "ok"], ["Ada likes tea.", "true"], ["Ada likes.", "false"]]


def test_an_omission_may_be_allowed_and_is_still_listed(check, doubter):
    table = "name,likes,age,text\nAda,tea,36,Ada likes tea.\n"
    check("in.csv", table)
    assert check("in.csv", table, "--allow_missing", status=0)[0].endswith('"36" (age: 36)\n')
    row, texts = {"name": "Ada", "likes": "tea", "age": 36}, ["Ada likes tea.", "Ada is 63."]
    verdicts = d2t_jax.check(texts, [row, row], nli_model=doubter, allow_missing=True)
    assert [(x.ok, bool(x.words("missing"))) for x in verdicts] == [(True, True), (False, True)]


def test_every_format_says_that_a_text_was_not_fully_checked(check, tmp_path):
    line = json.dumps({"Name": "Ada", "Alter": 36, "text": "Ada ist 36 Jahre alt."}) + "\n"
    out, err = check("in.jsonl", line, "--language=de", status=0)
    assert "not fully checked: not English" in out
    assert "Not fully checked: not English 1" in err
    for name in ("out.csv", "out.jsonl"):
        out, _ = check("in.jsonl", None, "--language=de", f"--output={name}", "--json", status=0)
        assert json.loads(out)["unchecked"] == {"not English": 1}
        assert "not English" in (tmp_path / name).read_text()
    again, _ = check("out.jsonl", None, "--language=de", "--json", status=0)
    assert again == (tmp_path / "out.jsonl").read_text()


def test_a_skipped_record_keeps_its_place(check):
    good = '{"triples": [["Ada", "likes", "tea"]], "text": "Ada likes tea."}\n'
    out, _ = check("in.jsonl", good + "{oops\n" + good, "--json", "--skip_invalid", status=0)
    assert [json.loads(line).get("ok") for line in out.splitlines()] == [True, None, True]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", "name,likes,blurb\nAda,tea,Ada likes tea.\n", "--text_column"),
        ("in.jsonl", '{"source": "Ada. Tea.", "text": "Ada likes tea."}', "no facts"),
    ],
)
def test_a_file_with_nothing_to_check_is_refused(check, name, content, message):
    out, err = check(name, content, status=2)
    assert not out
    assert message in err.splitlines()[-1]


def test_a_run_says_how_its_tables_are_read(check, tmp_path):
    lines = "".join(f"{n},{x},tea,{x} likes tea.\n" for n, x in enumerate(tiny.NAMES))
    (tmp_path / "own.csv").write_text("number,name,likes,blurb\n" + lines)
    keys = {"data.subject_column": "name", "data.text_column": "blurb", "data.columns": "likes"}
    config = tiny.config(model__kind="copy", data__path=str(tmp_path / "own.csv"))
    d2t_jax.fit(config, tmp_path / "run", keys)
    check("own.csv", None, "--model=run", status=0)


def test_the_function_agrees_with_the_command_which_does_not_hide_it(check, doubter, tmp_path):
    printed = [json.loads(line) for line in check("in.csv", TABLE, "--json")[0].splitlines()]
    importlib.import_module("d2t_jax.check")
    found = d2t_jax.check([x["text"] for x in printed], tmp_path / "in.csv", nli_model=doubter)
    assert [(x.ok, round(x.score, 3)) for x in found] == [(x["ok"], x["score"]) for x in printed]
    assert found[1].faults == (d2t_jax.Fault("claim", "hates rain"),)
    with pytest.raises(d2t_jax.UserError, match="1 texts for 3 records"):
        d2t_jax.check("Ada likes tea.", tmp_path / "in.csv", nli_model=doubter)


def test_a_text_longer_than_the_model_reads_is_checked_to_its_end(doubter):
    row = {"name": "Ada"} | {f"code {n}": f"x{n}y" for n in range(100, 160)}
    text = " ".join(f"Ada keeps {row[name]} as {name}." for name in list(row)[1:])
    texts = [text, f"{text} Ada hates rain."]
    whole, false = d2t_jax.check(texts, [row, row], nli_model=doubter)
    assert (whole.faults, false.words("claim")) == ((), ["hates rain"])


@pytest.mark.parity
def test_the_pretrained_model_tells_the_made_up_texts_apart():
    cases = checker.made_up("tuning") + checker.made_up("held_out")
    cases += checker.swapped(cases, 2)
    verdicts = d2t_jax.check([x.text for x in cases], [x.record for x in cases])
    for is_true in (True, False):
        own = [y.ok for x, y in zip(cases, verdicts, strict=True) if (x.label == "true") == is_true]
        assert own.count(is_true) / len(own) > (0.9 if is_true else 0.75)
