"""generate --update, on files that are read and edited without the package's own readers."""

import csv
import json
import re
import shutil

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d2t_jax.runs.lifecycle import train_run
from d2t_jax.systems.copy import CopySystem
from tests import tiny

TABLES = [".csv", ".tsv", ".xlsx", ".parquet"]
MUG, JUG, CUP = (
    {"item": item, "colour": colour, "price": price}
    for item, colour, price in [("Mug", "red", "4.50"), ("Jug", "blue", "12"), ("Cup", "tan", "3")]
)


@pytest.fixture(scope="module")
def model(tiny_inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy") / "run"
    config = tiny.config(model__kind="copy", data__path=tiny_inputs["data__path"])
    train_run(config, folder, final_test=False)
    return folder


@pytest.fixture(scope="module")
def generate(model):
    """Returns the counts, the subjects that the system was asked for, and the messages."""

    def run(source, output, *flags, status=0, update=True):
        asked, write = [], CopySystem.write

        def spy(self, records, places):
            asked.extend(record.facts[0].subject for record in records)
            return write(self, records, places)

        files = [f"--model={model}", f"--input={source}", f"--output={output}", "--guard=off"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(CopySystem, "write", spy)
            _, err = tiny.call("generate", *files, *["--update"] * update, *flags, status=status)
        counts = re.search(r"(\d+) new, (\d+) changed, (\d+) kept, (\d+) removed", err)
        return counts and tuple(map(int, counts.groups())), asked, err

    return run


def text_of(row, columns=("colour", "price")):
    return " ".join(f"{row['item']} {name} {row[name]}" for name in columns if row.get(name))


def save(path, rows, **dialect):
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[row.get(name, "") for name in names] for row in rows]
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif path.suffix == ".parquet":
        pq.write_table(pa.table({x: [row.get(x) for row in rows] for x in names}), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in (names, *cells):
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding=dialect.pop("encoding", "utf-8")) as file:
            dialect.setdefault("delimiter", "\t" if path.suffix == ".tsv" else ",")
            csv.writer(file, **dialect).writerows([names, *cells])
    return path


def load(path):
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text().splitlines()]
    if path.suffix == ".parquet":
        rows = pq.read_table(path).to_pylist()
    elif path.suffix == ".xlsx":
        names, *cells = openpyxl.load_workbook(path).active.values
        rows = [dict(zip(names, row, strict=True)) for row in cells]
    else:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))
    return [{name: "" if x is None else x for name, x in row.items()} for row in rows]


def edit(path, *changes):
    rows = load(path)
    save(path, [row | (changes[n] if n < len(changes) else {}) for n, row in enumerate(rows)])


def column(path, name="text"):
    return [row.get(name, "") for row in load(path)]


def replaced(output):
    path = output.with_name(f"{output.name}.replaced.txt")
    return path.read_text() if path.exists() else ""


def forget(output):
    """As version 0.1.0 left it."""
    output.with_name(f".{output.name}.d2t").unlink()


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize(
    ("given", "suffix"),
    [
        *((".csv", suffix) for suffix in [*TABLES, ".jsonl"]),
        *((suffix, suffix) for suffix in (".xlsx", ".parquet", ".jsonl")),
        (".jsonl", ".csv"),
    ],
)
def test_only_new_and_changed_rows_are_written(generate, tmp_path, given, suffix, released):
    pot, pan, urn = (MUG | {"item": item} for item in ("Pot", "Pan", "Urn"))
    source, output = (
        save(tmp_path / f"a{given}", [MUG, JUG, CUP, pot, urn]),
        tmp_path / f"b{suffix}",
    )
    assert generate(source, output)[0] == (5, 0, 0, 0)
    if released:
        forget(output)
    ours = "=My mug,\nwith 2 lines."
    ours = ours.lstrip("=") if suffix == ".xlsx" else ours
    edit(
        output,
        *({"text": ours, "note": "mug"}, {"text": "My jug.", "note": "jug"}),
        *({"text": "My cup.", "note": "cup"}, {"text": ""}),
    )
    jug = JUG | {"price": "13"}
    save(source, rows := [pan, jug, urn, pot, MUG])
    counts, asked, err = generate(source, output)
    assert (counts, asked) == ((2, 1, 2, 1), ["Pan", "Jug", "Pot"])
    assert [x.removeprefix("'") for x in column(output)] == [*map(text_of, rows[:4]), ours]
    assert column(output, "note") == ["", "jug", "", "", "mug"]
    assert re.findall(r"My \w+|note: \w+", replaced(output)) == [
        *("My jug", "note: jug", "My cup", "note: cup")
    ]
    assert re.search(r"Jug, Cup\..*replaced\.txt", err)
    before, log = load(output), replaced(output)
    assert generate(source, output)[:2] == ((0, 0, 5, 0), [])
    assert (load(output), replaced(output)) == (before, log)


@pytest.mark.parametrize("suffix", TABLES)
@pytest.mark.parametrize("way", ["itself", "renamed", "released"])
def test_cells_may_be_changed_in_the_output_itself(generate, tmp_path, suffix, way):
    rows = [MUG, JUG, CUP, MUG | {"item": "Pot"}, MUG | {"item": "Urn"}]
    generate(save(tmp_path / "a.csv", rows), output := tmp_path / f"b{suffix}", update=False)
    source = shutil.copy(output, tmp_path / f"c{suffix}") if way == "renamed" else output
    if way == "released":
        forget(output)
    changes = [{"text": "Mine.", "note": "x"}, {"price": "13"}, {"text": ""}]
    edit(source, *changes, {"text": "A red Pot for 4.50.", "colour": "grey"})
    counts, asked, _ = generate(source, output)
    assert (counts, asked) == ((1, 2, 2, 0), ["Jug", "Cup", "Pot"])
    expected = ["Mine.", "Jug colour blue Jug price 13", text_of(CUP)]
    assert column(output) == [*expected, "Pot colour grey Pot price 4.50", text_of(rows[4])]
    assert list(load(output)[0].items()) == [*MUG.items(), ("text", "Mine."), ("note", "x")]
    assert "A red Pot" in replaced(output)
    assert ("Jug" in replaced(output)) == (way == "released")
    save(output, load(output)[1:])
    assert generate(output, output)[:2] == ((0, 0, 4, 1), [])


def test_triples_may_be_changed_in_the_output_itself(generate, tmp_path):
    generate(save(tmp_path / "a.csv", [MUG, JUG, CUP]), output := tmp_path / "b.jsonl")
    lines = output.read_text().splitlines()
    lines[0] = lines[0].replace('"text": "', '"paid": 1.50, "text": "Our ')
    lines[1] = lines[1].replace('"12"]', '"13"]')
    lines[2] = lines[2].replace('"tan"]', '""]')
    output.write_text("\n".join(lines))
    assert generate(output, output, "--skip_invalid")[1] == ["Jug"]
    assert output.read_text().splitlines()[::2] == lines[::2]
    assert column(output)[1] == "Jug colour blue Jug price 13"


def test_a_stale_text_that_comes_back_with_an_older_copy_is_not_taken_for_an_edit(
    generate, tmp_path
):
    generate(save(tmp_path / "a.csv", [MUG, JUG]), output := tmp_path / "b.csv")
    edit(output, {"price": "9"})
    still_open = output.read_bytes()
    for _ in range(2):
        output.write_bytes(still_open)
        assert generate(output, output)[:2] == ((0, 1, 1, 0), ["Mug"])


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("date", "price"), [("3/1/2020", "1076.5"), ("01.03.2020", "1076,5")])
def test_what_a_spreadsheet_does_to_cells_is_no_change(generate, tmp_path, date, price, in_place):
    row = {"item": "007", "price": "1076.50", "since": "2020-03-01", "new": "true"}
    source, output = save(tmp_path / "a.csv", [row, row | {"item": "008"}]), tmp_path / "b.csv"
    generate(source, output)
    first, second = load(output)
    cells = {"price": price, "since": date, "new": "TRUE"}
    saved = [second | cells | {"item": "8"}, first | cells | {"item": "7", "text": "Mine."}]
    save(output, saved, delimiter=";", encoding="utf-8-sig")
    assert generate(output if in_place else source, output)[:2] == ((0, 0, 2, 0), [])
    assert "Mine." in output.read_text()
    save(source, [row | {"since": "2020-01-03"}])
    assert generate(source, output)[0] == (0, 1, 0, 1)


def test_a_cell_that_differs_only_in_the_output_is_named(generate, tmp_path):
    generate(source := save(tmp_path / "a.csv", [MUG, JUG]), output := tmp_path / "b.csv")
    edit(output, {"price": "1.2E+12", "text": "Mine."})
    counts, _, err = generate(source, output)
    assert (counts, load(output)[0]) == ((0, 0, 2, 0), MUG | {"text": "Mine."})
    assert "now have the input's: Mug." in err


def test_variants_of_one_subject_keep_their_own_texts_and_notes(generate, tmp_path):
    rows = [MUG | {"sku": "a"}, MUG | {"sku": "b"}, MUG | {"sku": "c", "colour": "tan"}]
    source, output, flag = (
        save(tmp_path / "a.csv", rows),
        tmp_path / "b.csv",
        "--columns=colour,price",
    )
    generate(source, output, flag)
    edit(output, *({"text": f"Mine {x}.", "note": x} for x in "abc"))
    rows = [MUG | {"sku": "d", "colour": "grey"}, rows[2] | {"price": "5"}, rows[1], rows[0]]
    assert generate(save(source, rows), output, flag)[0] == (1, 1, 2, 0)
    assert column(output) == [*map(text_of, rows[:2]), "Mine b.", "Mine a."]
    assert column(output, "note") == ["", "c", "b", "a"]


@pytest.mark.parametrize("released", [False, True])
def test_a_column_that_the_input_lost_is_told_from_one_of_notes(generate, tmp_path, released):
    source, output = save(tmp_path / "a.csv", [MUG, JUG | {"price": ""}]), tmp_path / "b.csv"
    generate(source, output)
    if released:
        forget(output)
    save(output, [{"by": "Ann", **row} for row in load(output)])
    rows = [{"item": x["item"], "colour": x["colour"]} for x in (MUG, JUG)]
    assert generate(save(source, rows), output)[:2] == ((0, 1, 1, 0), ["Mug"])
    assert load(output) == [row | {"text": text_of(row), "by": "Ann"} for row in rows]


def test_example_texts_stay_beside_the_generated_ones(generate, tmp_path):
    rows = [MUG | {"text": "An example."}, JUG | {"text": ""}]
    generate(
        source := save(tmp_path / "a.csv", rows), plain := tmp_path / "plain.csv", update=False
    )
    generate(source, output := tmp_path / "b.csv")
    assert output.read_bytes() == plain.read_bytes()
    edit(output, {"generated_text": "Mine."})
    rows[0]["text"] = "Another."
    assert generate(save(source, rows), output)[:2] == ((0, 0, 2, 0), [])
    assert load(output)[0] == rows[0] | {"generated_text": "Mine."}


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_review_goes_with_its_text(generate, tmp_path, monkeypatch, suffix):
    source, output = save(tmp_path / "a.csv", [MUG, JUG, CUP]), tmp_path / f"b{suffix}"
    write = CopySystem.write

    def doubting(self, records, places):
        for each in write(self, records, places):
            yield each._replace(review="" if "tan" in each.text else each.text[-2:])

    monkeypatch.setattr(CopySystem, "write", doubting)
    monkeypatch.setattr("d2t_jax.guard.guarded", reviewing())
    generate(source, output)
    generate(save(source, [MUG, JUG | {"colour": "tan"}, CUP | {"colour": "red"}]), output)
    reviews = [x.removeprefix("To check: ").strip() for x in column(output, "review")]
    assert reviews == ["50", "", "3"]
    assert generate(output, output)[0] == (0, 0, 3, 0)
    assert [name for name in load(output)[0] if "review" in name] == ["review"]


def reviewing():
    from d2t_jax.guard import guarded

    def guard(*arguments, **keywords):
        system = guarded(*arguments, **keywords)
        system.reviews = True
        return system

    return guard


def test_an_edit_in_one_row_of_a_long_table_counts_for_its_record(generate, tmp_path):
    names = ("id", "subject", "predicate", "object")
    cells = [("1", "Ada", "born", "1815"), ("2", "Bo", "born", "1900"), ("1", "Ada", "is", "poet")]
    rows = [dict(zip(names, row, strict=True)) for row in cells]
    generate(source := save(tmp_path / "a.csv", rows), output := tmp_path / "b.csv")
    edit(output, {}, {}, {"text": "Mine."})
    rows[1]["object"] = "1901"
    assert generate(save(source, rows[::-1]), output)[0] == (0, 1, 1, 0)
    assert column(output) == ["Mine.", "Bo born 1901", "Mine."]


def test_titles_units_and_totals_stay(generate, tmp_path):
    table = "Stock list\n\nitem,weight,price\n,(kg),(€)\nMug,1,4\nJug,2,{}\nTotal,3,9\n"
    (source := tmp_path / "a.csv").write_text(table.format(5))
    generate(source, output := tmp_path / "b.csv")
    output.write_text(output.read_text().replace("Mug weight", "Our Mug weighs"))
    source.write_text(table.format(6))
    assert generate(source, output)[0] == (0, 1, 1, 0)
    expected = output.read_text().replace("Jug,2,6", "Jug,2,7").replace("price 6", "price 7")
    output.write_text(output.read_text().replace("Jug,2,6", "Jug,2,7"))
    assert generate(output, output)[0] == (0, 1, 1, 0)
    assert output.read_text() == expected
    assert "Our Mug weighs 1 kg" in expected


def test_notes_in_parquet_keep_their_type(generate, tmp_path):
    generate(source := save(tmp_path / "a.parquet", [MUG, JUG]), output := tmp_path / "b.parquet")
    edit(output, {"read": True}, {"read": False})
    generate(save(source, [CUP, JUG, MUG]), output)
    assert pq.read_table(output)["read"].to_pylist() == [None, False, True]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.txt", b"Mine.\n", "plain lines do not"),
        ("b.csv", b"item,colour,blurb\nMug,red,Mine.\n", "no column of generated texts"),
        ("b.csv", b"item,colour,text\nMug,red,Mine, really.\n", "line 2: the row has more cells"),
        ("b.csv", b"item,colour,text\nMug,red,Caf\xe9.\n", "Save it as CSV UTF-8"),
        ("b.jsonl", b'{"triples": [["a", "b", "c"]], "text": "A "b"."}\n', "line 1: this is not"),
        ("b.jsonl", b'{"item": "Mug", "text": "Mine."}\n', "line 1: --update needs"),
        ("a.csv", b"item,colour\nMug,red\n", "no column of generated texts"),
    ],
)
def test_an_output_that_cannot_be_read_back_is_left_alone(
    generate, tmp_path, name, content, message
):
    source = save(tmp_path / "a.csv", [MUG])
    (output := tmp_path / name).write_bytes(content)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in generate(source, output, status=2)[2]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_edits_in_two_files_need_a_choice(generate, tmp_path):
    generate(save(tmp_path / "a.csv", [MUG, JUG]), output := tmp_path / "b.csv")
    edit(copy := shutil.copy(output, tmp_path / "c.csv"), {"text": "Here."})
    edit(output, {"text": "There."})
    assert "--overwrite" in generate(copy, output, status=2)[2]
    assert column(output)[0] == "There."
    generate(copy, output, "--overwrite")
    assert column(output)[0] == "Here."


def test_an_edit_that_is_saved_during_the_update_survives(generate, tmp_path, monkeypatch):
    generate(source := save(tmp_path / "a.csv", [MUG]), output := tmp_path / "b.csv")
    write = CopySystem.write
    with monkeypatch.context() as patch:
        patch.setattr(CopySystem, "write", lambda *x: edit(output, {"text": "Mine."}) or write(*x))
        assert "saved meanwhile" in generate(save(source, [MUG, JUG]), output, status=2)[2]
    assert generate(source, output)[:2] == ((1, 0, 1, 0), [])
    assert column(output) == ["Mine.", text_of(JUG)]


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["Mug", "Jug", "Café"]),
        st.sampled_from(["red", "tan"]),
        st.sampled_from(["", "1", "2.5"]),
    ).map(lambda cells: dict(zip(MUG, cells, strict=True))),
    min_size=1,
    max_size=6,
)


@settings(max_examples=30)
@given(ROWS, ROWS, st.sets(st.integers(0, 5)), st.sampled_from([".csv", ".jsonl"]), st.booleans())
def test_no_text_is_stale_and_no_edit_is_lost(
    generate, tmp_path_factory, before, after, edited, suffix, released
):
    folder = tmp_path_factory.mktemp("update")
    generate(source := save(folder / "a.csv", before), output := folder / f"b{suffix}")
    if released:
        forget(output)
    edits = {f"Edit {n}.": row for n, row in enumerate(before) if n in edited}
    edit(output, *({"text": f"Edit {n}."} if n in edited else {} for n in range(6)))
    (new, changed, kept, removed), asked, _ = generate(save(source, after), output)
    for row, text in zip(after, texts := column(output), strict=True):
        assert text == text_of(row) or edits[text] == row
    assert all((text in texts) != (text in replaced(output)) for text in edits)
    unchanged = sum(min(before.count(x), after.count(x)) / after.count(x) for x in after)
    assert (kept, len(asked)) == (round(unchanged), new + changed)
    assert (new + changed + kept, changed + kept + removed) == (len(after), len(before))
