import os
import shutil

import pyarrow.parquet as pq
import pytest

import d2t_jax
from d2t_jax.systems.patterns.system import PatternSystem
from tests.outputs.catalogue import (
    CUP,
    JUG,
    MUG,
    column,
    edit,
    forget,
    generate,
    load,
    marks,
    replaced,
    reword,
    save,
    snapshot,
    text_of,
)

TABLES = [".csv", ".tsv", ".xlsx", ".parquet"]


@pytest.fixture
def files(tmp_path):
    """An input of three rows, and its output."""
    source, output = save(tmp_path / "a.csv", [MUG, JUG, CUP]), tmp_path / "b.csv"
    generate(source, output, update=False)
    return source, output


@pytest.fixture
def asked(monkeypatch):
    subjects, write = [], PatternSystem.write

    def spy(self, records, places):
        subjects.extend(record.facts[0].subject for record in records)
        return write(self, records, places)

    monkeypatch.setattr(PatternSystem, "write", spy)
    return subjects


@pytest.mark.parametrize(
    ("given", "suffix"),
    [
        *((".csv", suffix) for suffix in [*TABLES, ".jsonl"]),
        *((suffix, suffix) for suffix in (".xlsx", ".parquet", ".jsonl")),
        (".jsonl", ".csv"),
    ],
)
def test_only_new_and_changed_rows_are_written(tmp_path, asked, given, suffix):
    pot, pan, urn = (MUG | {"item": item} for item in ("Pot", "Pan", "Urn"))
    source, output = (
        save(tmp_path / f"a{given}", [MUG, JUG, CUP, pot, urn]),
        tmp_path / f"b{suffix}",
    )
    assert generate(source, output)[0] == (5, 0, 0, 0)
    ours = "My mug,\nwith 2 lines." if suffix == ".xlsx" else "=My mug,\nwith 2 lines."
    edit(
        output,
        *({"text": ours, "note": "mug"}, {"text": "My jug.", "note": "jug"}),
        *({"text": "My cup.", "note": "cup"}, {"text": ""}),
    )
    save(source, rows := [pan, JUG | {"price": "13"}, urn, pot, MUG])
    asked.clear()
    counts, err = generate(source, output)
    assert (counts, asked) == ((2, 1, 2, 1), ["Pan", "Jug", "Pot"])
    expected = list(zip([*map(text_of, rows[:4]), ours], ["", "jug", "", "", "mug"], strict=True))
    if suffix == ".xlsx":
        expected = [expected[place] for place in (4, 1, 3, 2, 0)]
    texts = [text.removeprefix("'") for text in column(output)]
    assert list(zip(texts, column(output, "note"), strict=True)) == expected
    saved = [line for line in replaced(output).splitlines() if line and line[0].isalpha()]
    assert saved == ["text: My jug.", "note: cup", "text: My cup."]
    assert "Jug, Cup." in err
    before = snapshot(tmp_path)
    assert (generate(source, output)[0], snapshot(tmp_path)) == ((0, 0, 5, 0), before)


@pytest.mark.parametrize("suffix", TABLES)
def test_cells_may_be_changed_in_the_output_itself(tmp_path, suffix):
    rows = [MUG, JUG, CUP, MUG | {"item": "Pot"}, MUG | {"item": "Urn"}]
    generate(save(tmp_path / "a.csv", rows), output := tmp_path / f"b{suffix}", update=False)
    changes = [{"text": "Mine.", "note": "x"}, {"price": "13"}, {"text": ""}]
    edit(output, *changes, {"text": "A red Pot for 4.50.", "colour": "grey"})
    assert generate(output, output)[0] == (1, 2, 2, 0)
    rows[1], rows[3] = JUG | {"price": "13"}, rows[3] | {"colour": "grey"}
    assert column(output) == ["Mine.", *map(text_of, rows[1:])]
    assert load(output)[0] == MUG | {"text": "Mine.", "review": "", "note": "x"}
    assert ("A red Pot" in replaced(output), "Jug" in replaced(output)) == (True, False)
    save(output, load(output)[1:])
    assert generate(output, output)[0] == (0, 0, 4, 1)


def test_triples_may_be_changed_in_the_output_itself(tmp_path):
    generate(save(tmp_path / "a.csv", [MUG, JUG, CUP]), output := tmp_path / "b.jsonl")
    lines = output.read_text().splitlines()
    lines[0] = lines[0].replace('"text": "', '"paid": 1.50, "text": "Our ')
    lines[1] = lines[1].replace('"12"]', '"13"]')
    lines[2] = lines[2].replace('"tan"]', '""]').replace("The Cup", "My cup")
    output.write_text("\n".join(lines))
    generate(output, output, "--skip_invalid")
    assert output.read_text().splitlines()[0] == lines[0]
    assert column(output)[1:] == [
        text_of(JUG | {"price": "13"}),
        "My cup is tan. It costs 3 euros.",
    ]
    assert marks(output) == [False, False, True]


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize(
    ("before", "after"), [("2.1", "2.10"), ("0123", "123"), ("1.200", "1,200"), ("15", "1,5")]
)
def test_the_input_is_compared_exactly(tmp_path, before, after, is_edited):
    source, output = save(tmp_path / "a.csv", [MUG | {"price": before}]), tmp_path / "b.csv"
    generate(source, output)
    edit(output, {"text": "Mine."} if is_edited else {})
    assert generate(save(source, [row := MUG | {"price": after}]), output)[0] == (0, 1, 0, 0)
    assert load(output) == [row | {"text": text_of(row), "review": ""}]


@pytest.mark.parametrize(("date", "price"), [("3/1/2020", "1076.5"), ("01.03.20", "1076,5")])
def test_what_a_spreadsheet_does_to_the_output_is_no_change(tmp_path, date, price):
    row = MUG | {"item": "007", "price": "1076.50", "since": "2020-03-01", "ean": "4006381333931"}
    rows = [row | {"new": "true"}, row | {"item": "008", "new": "true"}]
    generate(source := save(tmp_path / "a.csv", rows), output := tmp_path / "b.csv")
    first, second = load(output)
    cells = {"price": price, "since": date, "new": "TRUE", "ean": "4.00638E+12"}
    saved = [second | cells | {"item": "8"}, first | cells | {"item": "7", "text": "Mine."}]
    save(output, saved, delimiter=";", encoding="utf-8-sig")
    before = snapshot(tmp_path)
    assert (generate(source, output)[0], snapshot(tmp_path)) == ((0, 0, 2, 0), before)
    generate(save(source, [*rows, CUP]), output)
    assert load(output)[0] == rows[0] | {"text": "Mine.", "review": ""}
    assert not replaced(output)


def test_a_spreadsheet_that_respells_the_input_costs_no_edit(files):
    _, output = files
    edit(output, {"price": "4.5", "text": "Mine."})
    generate(output, output)
    assert (column(output)[0], marks(output)) == ("Mine.", [True, False, False])


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("code", [["S1", "S2", "S3"], ["1001", "1002", "1003"]])
def test_variants_keep_their_own_texts_and_notes(tmp_path, in_place, code):
    rows = [MUG | {"price": str(price), "code": code[price]} for price in range(3)]
    generate(source := save(tmp_path / "a.csv", rows), output := tmp_path / "b.csv")
    edit(output, *({"text": f"Mine {each}.", "note": each} for each in code))
    edit(source := output if in_place else source, {"price": "1"}, {"price": "0"})
    assert generate(source, output)[0] == (0, 2, 1, 0)
    swapped = [text_of(MUG | {"price": price}) for price in "10"]
    assert (column(output), column(output, "note")) == ([*swapped, f"Mine {code[2]}."], code)
    assert f"Mug {code[0]}\ntext: Mine {code[0]}." in replaced(output)


def test_without_a_key_only_equal_rows_are_paired(tmp_path):
    rows = [MUG, MUG | {"price": "5"}, JUG]
    generate(source := save(tmp_path / "a.csv", rows), output := tmp_path / "b.csv")
    edit(output, *({"note": note} for note in "xyz"))
    counts, err = generate(
        save(source, [rows[1], MUG | {"price": "6"}, JUG | {"price": "1"}]), output
    )
    assert (counts, "No column tells" in err) == ((1, 1, 1, 1), True)
    assert (column(output, "note"), "note: x" in replaced(output)) == (["y", "", "z"], True)


def test_a_key_may_have_two_columns_and_is_remembered(tmp_path):
    rows = [MUG, MUG | {"colour": "blue"}, JUG]
    generate(source := save(tmp_path / "a.csv", rows), output := tmp_path / "b.csv")
    edit(output, *({"note": note} for note in "xyz"))
    assert "lines 2 and 3" in generate(source, output, "--key=item", status=2)[1]
    assert "Did you mean 'colour'" in generate(source, output, "--key=color", status=2)[1]
    generate(source, output, "--key=Item,colour")
    save(source, [row | {"price": "1"} for row in rows[::-1]])
    assert (generate(source, output)[0], column(output, "note")) == ((0, 3, 0, 0), list("zyx"))


def test_two_possible_keys_that_disagree_need_a_choice(tmp_path):
    rows = [MUG | {"shelf": "A", "code": "x"}, MUG | {"shelf": "B", "code": "y"}]
    generate(source := save(tmp_path / "a.csv", rows), output := tmp_path / "b.csv")
    edit(source, {"shelf": "B"}, {"shelf": "A"})
    assert "'shelf' and 'code'" in generate(source, output, status=2)[1]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_new_patterns_rewrite_our_texts_and_mark_the_edits_that_they_touch(tmp_path, suffix):
    rows = [MUG, JUG, CUP | {"price": ""}]
    generate(source := save(tmp_path / "a.csv", rows), output := tmp_path / f"b{suffix}")
    edit(output, {"text": "Mine, in euros."}, {}, {"text": "Mine."})
    reword(tmp_path, "pounds")
    for counts in [(0, 1, 2, 0), (0, 0, 3, 0)]:
        assert generate(source, output)[0] == counts
        assert column(output) == ["Mine, in euros.", text_of(JUG, "pounds"), "Mine."]
        assert marks(output) == [True, False, False]
    edit(output, {"review": ""})
    generate(source, output)
    assert not any(marks(output))


@pytest.mark.parametrize("suffix", [".csv", ".txt"])
def test_overwriting_saves_edits_and_replaces_no_backup(tmp_path, suffix):
    source, output = save(tmp_path / "a.csv", [MUG]), tmp_path / f"b{suffix}"
    for word in ("The", "The", "My", "Our"):
        generate(source, output, "--overwrite", update=False)
        output.write_bytes(output.read_bytes().replace(b"The", word.encode()))
    generate(source, output, "--overwrite", update=False)
    backups = {path.name: path.read_text() for path in tmp_path.glob("*.bak")}
    assert backups.keys() == {f"b{suffix}.bak", f"b{suffix}.2.bak"}
    assert ("My Mug" in backups[f"b{suffix}.bak"], "Our Mug" in str(backups)) == (True, True)


def test_overwriting_in_an_update_keeps_the_notes(files):
    edit(files[1], {"text": "Mine.", "note": "x"})
    generate(*files, "--overwrite")
    assert load(files[1])[0] == MUG | {"text": text_of(MUG), "review": "", "note": "x"}
    assert "Mine." in replaced(files[1])


@pytest.mark.parametrize("in_place", [False, True])
def test_without_a_ledger_only_what_the_model_would_write_passes(files, in_place):
    source, output = files
    forget(output)
    edit(output, {"text": "Mine."})
    edit(source := output if in_place else source, {}, {"price": "1"})
    generate(source, output)
    jug = text_of(JUG if in_place else JUG | {"price": "1"})
    assert (column(output), marks(output)) == (
        ["Mine.", jug, text_of(CUP)],
        [True, in_place, False],
    )


def test_an_edit_in_an_older_copy_does_not_bring_back_the_old_price(files):
    source, output = files
    older = output.read_bytes().replace(b"The Mug", b"Our Mug")
    edit(source, {"price": "9"})
    generate(source, output)
    output.write_bytes(older)
    assert generate(source, output)[0] == (0, 1, 2, 0)
    assert "Our Mug" in replaced(output)


@pytest.mark.parametrize("was_seen", [False, True])
def test_an_edit_in_a_copy_from_before_the_new_patterns_is_marked(files, tmp_path, was_seen):
    source, output = files
    older = output.read_bytes().replace(b"The Mug", b"Our Mug")
    if was_seen:
        output.write_bytes(older)
    reword(tmp_path, "pounds")
    generate(source, output)
    output.write_bytes(older)
    assert (generate(source, output)[0], marks(output)) == ((0, 2, 1, 0), [True, False, False])


def test_a_mark_survives_a_kill_between_the_ledger_and_the_output(files, tmp_path, monkeypatch):
    source, output = files
    edit(output, *({"text": f"Mine {number}."} for number in range(3)))
    reword(tmp_path, "pounds")
    replace = os.replace

    def stopping(old, new):
        if new == output:
            raise KeyboardInterrupt
        replace(old, new)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", stopping)
        generate(source, output, status=130)
    generate(source, output)
    assert all(marks(output))


def test_a_replaced_edit_may_be_pasted_back(files):
    source, output = files
    for file, change in [(output, {"text": "Mine."}), (source, {"price": "9"})]:
        edit(file, change)
    generate(source, output)
    edit(output, {"text": "Mine."})
    generate(source, output)
    assert (column(output)[0], marks(output)[0]) == ("Mine.", True)


def test_texts_that_were_sorted_without_their_rows_do_not_stay(files):
    source, output = files
    edit(output, {"text": text_of(CUP)}, {"text": "My Jug."}, {"text": "My Mug."})
    generate(source, output)
    assert column(output) == [text_of(MUG), "My Jug.", text_of(CUP)]
    assert (marks(output)[1], "My Mug." in replaced(output)) == (True, True)


def test_whatever_a_person_typed_is_kept_or_saved(files):
    source, output = files
    edit(
        output,
        {"colour": "red (ask Bob)", "status": "approved"},
        {"review": "Ann has read this"},
        {"review": "Fine. To check: says Cy"},
    )
    save(output, [*load(output), {"item": "Chair", "price": "30"}])
    rows = [MUG, CUP | {"price": "1"}]
    generate(save(source, [row | {"status": "active"} for row in rows]), output)
    assert column(output, "review") == ["", "Fine."]
    for typed in ("ask Bob", "approved", "Ann has", "says Cy", "item: Chair\nprice: 30"):
        assert typed in replaced(output)
    assert "price: 3\n" not in replaced(output)


def test_a_column_that_the_input_lost_is_told_from_one_of_notes(tmp_path):
    source, output = save(tmp_path / "a.csv", [MUG | {"shelf": "A"}]), tmp_path / "b.csv"
    generate(source, output)
    save(output, [{"by": "Ann", **row} for row in load(output)])
    assert generate(save(source, [MUG]), output)[0] == (0, 0, 1, 0)
    assert load(output) == [MUG | {"text": text_of(MUG), "review": "", "by": "Ann"}]


def test_example_texts_stay_beside_the_generated_ones(tmp_path):
    rows = [MUG | {"text": "An example."}, JUG | {"text": ""}]
    source = save(tmp_path / "a.csv", rows)
    generate(source, plain := tmp_path / "plain.csv", update=False)
    generate(source, output := tmp_path / "b.csv")
    assert output.read_bytes() == plain.read_bytes()
    edit(output, {"generated_text": "Mine."})
    rows[0]["text"] = "Another."
    assert generate(save(source, rows), output)[0] == (0, 0, 2, 0)
    assert load(output)[0] == rows[0] | {"generated_text": "Mine.", "review": ""}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_a_system_without_reviews_gets_their_column_with_its_first_mark(
    tmp_path, monkeypatch, suffix
):
    monkeypatch.setattr(PatternSystem, "reviews", False)
    generate(source := save(tmp_path / "a.csv", [MUG, JUG]), output := tmp_path / f"b{suffix}")
    assert "review" not in load(output)[0]
    edit(output, {"text": "Mine."})
    reword(tmp_path, "pounds")
    generate(source, output)
    assert marks(output) == [True, False]


def test_an_edit_in_one_row_of_a_long_table_counts_for_its_record(tmp_path):
    names = ("id", "subject", "predicate", "object")
    cells = [
        ("1", "Mug", "colour", "red"),
        ("2", "Jug", "colour", "tan"),
        ("1", "Mug", "price", "4"),
    ]
    rows = [dict(zip(names, row, strict=True)) for row in cells]
    generate(source := save(tmp_path / "a.csv", rows), output := tmp_path / "b.csv")
    edit(output, {}, {}, {"text": "Mine."})
    rows[1]["object"] = "blue"
    assert generate(save(source, rows[::-1]), output)[0] == (0, 1, 1, 0)
    assert column(output) == ["Mine.", "The Jug is blue.", "Mine."]


def test_titles_units_and_totals_stay(tmp_path):
    table = "Stock list\n\nitem,colour,price\n,,(€)\nMug,red,4\nJug,tan,{}\nTotal,,9\n"
    (source := tmp_path / "a.csv").write_text(table.format(5))
    generate(source, output := tmp_path / "b.csv")
    output.write_text(output.read_text().replace("The Mug", "Our Mug").replace("list", "list, May"))
    source.write_text(table.format(6))
    assert generate(source, output)[0] == (0, 1, 1, 0)
    assert ("May" in replaced(output), "Our Mug" in output.read_text()) == (True, True)
    expected = output.read_text().replace("6", "7")
    output.write_text(output.read_text().replace("tan,6", "tan,7"))
    assert (generate(output, output)[0], output.read_text()) == ((0, 1, 1, 0), expected)


def test_notes_in_parquet_keep_their_type(tmp_path):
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
        ("b.xlsx", b"Mine.", "cannot be read as XLSX"),
        ("b.jsonl", b'{"triples": [["a", "b", "c"]], "text": "A "b"."}\n', "line 1: this is not"),
        ("b.jsonl", b'{"item": "Mug", "text": "Mine."}\n', "line 1: --update needs"),
        ("a.csv", b"item,colour\nMug,red\n", "no column of generated texts"),
    ],
)
def test_an_output_that_cannot_be_read_back_is_left_alone(tmp_path, name, content, message):
    source = save(tmp_path / "a.csv", [MUG])
    (output := tmp_path / name).write_bytes(content)
    reword(tmp_path, "euros")
    before = snapshot(tmp_path)
    assert message in generate(source, output, status=2)[1]
    assert snapshot(tmp_path) == before


def test_a_copy_of_the_output_is_refused_as_its_input(files, tmp_path):
    copy = shutil.copy(files[1], tmp_path / "c.csv")
    assert "give one file as both" in generate(copy, files[1], status=2)[1]


def test_a_table_that_was_made_from_records_is_refused_as_its_own_input(tmp_path):
    source = save(tmp_path / "a.jsonl", [{"id": "1", "triples": [["Mug", "colour", "red"]]}])
    generate(source, output := tmp_path / "b.csv")
    assert "made from records" in generate(output, output, status=2)[1]


def test_a_damaged_ledger_counts_as_none_and_a_newer_one_is_refused(files):
    source, output = files
    ledger = output.with_name(".b.csv.d2t")
    edit(output, {"text": "Mine."})
    ledger.write_bytes(ledger.read_bytes()[:200] + b"\xff")
    assert ("is damaged" in generate(source, output)[1], marks(output)[0]) == (True, True)
    ledger.write_text(ledger.read_text().replace('"version": 2', '"version": 3'))
    assert "Upgrade" in generate(source, output, status=2)[1]


def test_an_edit_that_is_saved_during_the_update_survives(files, monkeypatch):
    source, output = files
    write, pot = PatternSystem.write, MUG | {"item": "Pot"}
    with monkeypatch.context() as patch:
        patch.setattr(
            PatternSystem, "write", lambda *x: edit(output, {"text": "Mine."}) or write(*x)
        )
        assert "saved meanwhile" in generate(save(source, [MUG, pot]), output, status=2)[1]
    assert generate(source, output)[0] == (1, 0, 1, 2)
    assert column(output) == ["Mine.", text_of(pot)]


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
@pytest.mark.parametrize(
    "name",
    [
        ".b.csv.d2t",
        ".b.csv.d2t~",
        *(f"b.csv.{x}" for x in ("partial", "progress", "replaced.txt", "bak")),
    ],
)
def test_side_files_follow_no_links(files, tmp_path_factory, name, link):
    source, output = files
    (outside := tmp_path_factory.mktemp("outside") / "file").write_text("precious")
    edit(source, {"price": "9"})
    for flags in ([], ["--overwrite"]):
        edit(output, {"text": "Mine.", "price": "1"})
        output.with_name(name).unlink(missing_ok=True)
        getattr(output.with_name(name), link)(outside)
        is_replaced = name.endswith(("~", "bak")) or (name, link) == (".b.csv.d2t", "hardlink_to")
        status = 0 if is_replaced or (flags and name.endswith("txt")) else 2
        generate(source, output, *flags, update=not flags, status=status)
        assert outside.read_text() == "precious"


def test_python_updates_as_the_command_does(files, tmp_path):
    source, output = files
    edit(output, {"text": "Mine."})
    edit(source, {"item": "Beaker"}, {"price": "1"})
    model = d2t_jax.load(tmp_path / "shop.patterns")
    counts = model.update(source, output, key="colour")
    assert (counts, "Mine." in replaced(output)) == (
        {"new": 0, "changed": 2, "kept": 1, "removed": 0},
        True,
    )
    before = snapshot(tmp_path)
    assert (generate(source, output)[0], snapshot(tmp_path)) == ((0, 0, 3, 0), before)


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("10:30", "10:30:00 AM"),
        ("0:05", "12:05:00 AM"),
        ("2020-03-01 13:05", "03/01/20 01:05 PM"),
        ("12345678901234567890", "1.23456789012346E+019"),
    ],
)
def test_times_and_long_numbers_as_libreoffice_saves_them_are_no_change(tmp_path, typed, shown):
    source, output = save(tmp_path / "a.csv", [MUG | {"price": typed}]), tmp_path / "b.csv"
    generate(source, output)
    edit(output, {"price": shown, "text": "Mine."})
    before = output.read_bytes()
    assert (generate(source, output)[0], output.read_bytes()) == ((0, 0, 1, 0), before)


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("in_place", [False, True])
def test_the_inputs_encoding_does_not_garble_the_output(tmp_path, saved_as, in_place):
    rows, flag = [MUG | {"colour": "rosé"}, JUG], "--encoding=cp1252"
    source, output = save(tmp_path / "a.csv", rows, encoding="cp1252"), tmp_path / "b.csv"
    generate(source, output, flag)
    first, second = load(output)
    save(output, [first | {"text": "Très rosé."}, second | {"text": ""}], encoding=saved_as)
    for counts in (1, 0, 1, 0), (0, 0, 2, 0):
        assert generate(output if in_place else source, output, flag)[0] == counts
    assert load(output)[0] == rows[0] | {"text": "Très rosé.", "review": ""}


def test_the_cure_for_an_outputs_encoding_does_not_garble_the_input(tmp_path):
    source, output = save(tmp_path / "a.csv", [MUG | {"colour": "rosé"}]), tmp_path / "b.csv"
    generate(source, output)
    save(output, load(output), encoding="cp1252")
    _, said = generate(source, output, status=2)
    assert "Save it as CSV UTF-8" in said
    assert "--encoding" not in said


def test_a_record_with_a_list_is_known_by_its_subject(tmp_path):
    rows = [MUG, JUG | {"colour": ["blue", "white"]}]
    generate(source := save(tmp_path / "a.jsonl", rows), output := tmp_path / "b.jsonl")
    edit(output, {}, {"note": "Ask Ann"})
    assert generate(save(source, [MUG, rows[1] | {"price": "1"}]), output)[0] == (0, 1, 1, 0)
    assert column(output, "note") == ["", "Ask Ann"]


@pytest.mark.parametrize(
    ("name", "slot", "before", "after"),
    [
        ("a.csv", "size", "8", "N/A"),
        ("a.jsonl", "size", ["8", "9"], ["8", "10"]),
        ("a.parquet", "size.width", {"width": "8"}, {"width": "9"}),
    ],
)
def test_an_edit_in_an_older_copy_is_stale_whatever_holds_the_value(
    tmp_path, name, slot, before, after
):
    (tmp_path / "shop.patterns").write_text(f"The {{item}} is {{colour}}.\nIt is {{{slot}}} wide.")
    source = save(tmp_path / name, [MUG | {"size": before}])
    generate(source, output := tmp_path / ("b.jsonl" if name == "a.jsonl" else "b.csv"))
    older = output.read_bytes().replace(b"The Mug", b"Our Mug")
    generate(save(source, [MUG | {"size": after}]), output)
    output.write_bytes(older)
    generate(source, output)
    assert "Our Mug" in replaced(output)
    assert "Our Mug" not in output.read_text()


def test_a_parquet_input_is_written_to_its_end(tmp_path):
    source, output = save(tmp_path / "a.parquet", [MUG, JUG]), tmp_path / "b.parquet"
    assert "Patterns: 2 texts" in generate(source, output, update=False)[1]
    assert not list(tmp_path.glob("*.progress"))


@pytest.mark.parametrize("suffix", [*TABLES, ".jsonl"])
def test_a_line_break_is_an_edit_and_a_change_of_wording(tmp_path, suffix):
    source, output = save(tmp_path / "a.csv", [MUG, JUG]), tmp_path / f"b{suffix}"
    generate(source, output)
    edit(output, {"text": (mine := text_of(MUG).replace(". ", ".\n\n"))})
    patterns = 'The {item} is {colour}.{{ "\\n" }}It costs {price} euros.'
    (tmp_path / "shop.patterns").write_text(patterns)
    for counts in (0, 1, 1, 0), (0, 0, 2, 0):
        assert generate(source, output)[0] == counts
    assert column(output) == [mine, text_of(JUG).replace(". ", ".\n")]
    assert marks(output) == [True, False]


def test_numbers_in_notes_stay_as_they_were_typed(tmp_path):
    generate(source := save(tmp_path / "a.csv", [MUG]), output := tmp_path / "b.jsonl")
    notes = ', "version": 1.10, "more": {"é": [1e2, 7, null, "1.0"]}}\n'
    output.write_text(output.read_text()[:-2] + notes)
    assert generate(save(source, [MUG | {"price": "9"}]), output)[0] == (0, 1, 0, 0)
    assert output.read_text().endswith(notes)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("update", [False, True])
def test_json_lines_keep_a_key_that_no_text_states(tmp_path, suffix, update):
    rows = [MUG | {"sku": "a"}, MUG | {"price": "5", "sku": "b"}]
    source, output = save(tmp_path / f"a{suffix}", rows), tmp_path / "b.jsonl"
    generate(source, output, "--key=SKU", update=update)
    edit(output, {"note": "x"}, {"note": "y"})
    save(source, [row | {"colour": "tan"} for row in rows[::-1]])
    assert generate(source, output)[0] == (0, 2, 0, 0)
    assert (column(output, "id"), column(output, "note")) == (["b", "a"], ["y", "x"])


@pytest.mark.parametrize(("key", "problem"), [("color", "Did you mean"), ("item", "rows apart")])
def test_a_wrong_key_is_refused_before_any_update(tmp_path, key, problem):
    source, output = save(tmp_path / "a.csv", [MUG, MUG | {"price": "5"}]), tmp_path / "b.csv"
    assert problem in generate(source, output, f"--key={key}", update=False, status=2)[1]
    assert not output.exists()


def test_a_triple_that_states_nothing_stays_in_its_own_file(tmp_path):
    triples = [["Mug", "colour", "red"], ["Mug", "price", "N/A"]]
    path = save(tmp_path / "a.jsonl", [{"triples": triples}])
    assert [generate(path, path)[0] for _ in range(2)] == [(1, 0, 0, 0), (0, 0, 1, 0)]
    assert (column(path, "triples"), column(path)) == ([triples], ["The Mug is red."])
