"""d2t patterns, judged by the texts that its file gives."""

import csv
import random
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2t_jax
from d2t_jax.checking import entailment
from d2t_jax.systems.seq2seq import PretrainedRecipe
from tests import tiny
from tests.systems.test_guard import Scripted

PRODUCTS = Path(__file__).parents[2] / "examples/products.csv"


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def draft(folder, rows, *flags):
    """Returns the file, and the text of each row under the row's first cell."""
    path = write(folder / "table.csv", rows)
    flags = ("--input=table.csv", "--output=a.patterns", "--nli_model=none", *flags)
    tiny.call("patterns", *flags, cwd=folder)
    found = d2t_jax.load(folder / "a.patterns").generate_details(path)
    assert {(x.method, x.review) for x in found} == {("pattern", "")}
    texts = {next(iter(row.values())): x.text for row, x in zip(rows, found, strict=True)}
    return (folder / "a.patterns").read_text(encoding="utf-8"), texts


def from_lines(folder, lines, *flags):
    return draft(folder, list(csv.DictReader(lines.splitlines(), delimiter=";")), *flags)


CLAUSES = {
    "maker": ["comes from {}", "is made by {}"],
    "town": ["ships from {}", "is stocked in {}"],
    "weight": ["weighs {} grams", "has a weight of {} grams"],
    "price": ["costs {} euros", "sells for {} euros"],
    "waterproof": ["is {}waterproof"],
}


def random_rows(seed, count, examples, gaps):
    """No two cells are alike, so a text's words show whose values it has."""
    choose = random.Random(seed)
    words = [
        f"{a}{b}{c}" for a in "BDGKLMNPRTVZ" for b in ("al", "or", "un") for c in ("ix", "ova")
    ]
    names = iter(choose.sample([x + end for x in words for end in ("k", "nd")], 3 * count))
    numbers = iter(map(str, choose.sample(range(100, 999), 2 * count)))
    for number in range(count):
        cells = {"maker": next(names), "town": next(names), "weight": next(numbers)}
        cells |= {"price": next(numbers), "waterproof": choose.choice(["yes", "yes", "no"])}
        kept = [key for key in cells if choose.random() >= gaps] or ["price"]
        name, text = next(names), ""
        said = cells | {"waterproof": "not " * (cells["waterproof"] == "no")}
        clauses = [choose.choice(CLAUSES[key]).format(said[key]) for key in kept]
        while clauses and number < examples:
            size = choose.randint(1, 2)
            text += f"{'It' if text else name} {' and '.join(clauses[:size])}. "
            del clauses[:size]
        yield {"name": name, **{x: cells[x] * (x in kept) for x in cells}, "text": text.strip()}


@given(
    st.integers(0, 10**6), st.integers(1, 30), st.integers(0, 20), st.sampled_from([0, 0.2, 0.5])
)
def test_every_row_states_each_of_its_values_once_and_no_other(seed, count, examples, gaps):
    rows = list(random_rows(seed, count, examples, gaps))
    with tempfile.TemporaryDirectory() as folder:
        _, texts = draft(Path(folder), rows)
    for row in rows:
        text = texts[row["name"]]
        assert row["name"] in text.partition(". ")[0]
        values = [x for x in re.findall(r"\d+|[A-Z]\w+(?:k|nd)\b", text) if x != row["name"]]
        assert sorted(values) == sorted(filter(None, (row[x] for x in list(CLAUSES)[:4])))
        answers = ["no" if x else "yes" for x in re.findall(r"(not )?waterproof", text)]
        assert answers == [row["waterproof"]] * bool(row["waterproof"])


def test_the_products_come_down_to_a_few_of_their_own_sentences(tmp_path):
    rows = read(PRODUCTS)
    file, texts = draft(tmp_path, rows)
    assert len(re.findall(r"^[^#\n]", file, re.M)) <= 17
    assert "DOUBT" not in file
    assert ", plain" not in file
    assert "No line states these columns: shelf" in file
    for row in rows:
        assert f"{int(row['weight in grams']):,} grams" in texts[row["product"]]
        assert f"{row['price in euros']} euros" in texts[row["product"]]
        assert row["shelf"] not in texts[row["product"]]
    counted = re.findall(r"^# (\d+) rows?.*: (.*)\n(?!#)", file, re.M)
    assert sum(int(count) for count, _ in counted) == sum(x.count(". ") + 1 for x in texts.values())
    assert all(any(example in text for text in texts.values()) for _, example in counted)


def test_without_examples_each_column_gets_a_plain_line(tmp_path):
    _, texts = from_lines(tmp_path, "name;colour;waterproof\nVela;red;yes\nOra;;no")
    assert texts["Vela"] == "The colour of Vela is red. Vela is waterproof."
    assert texts["Ora"] == "Ora is not waterproof."


def test_plain_lines_of_another_language_have_no_english_words(tmp_path):
    _, texts = from_lines(tmp_path, "Name;Farbe;dicht\nVela;rot;ja\nOra;;nein")
    assert texts == {"Vela": "Vela – Farbe: rot. Vela – dicht: ja.", "Ora": "Ora – dicht: nein."}


def test_a_models_sentences_are_taken_only_if_they_are_verified(tmp_path, monkeypatch):
    def write(facts):
        (name, _, price), *_ = facts
        return [f"{name} sells for {price} euros{' and won a prize' * (int(price) % 2)}."]

    monkeypatch.setattr(
        entailment, "load", lambda _: lambda x: [9 - 18 * ("prize" in y) for _, y in x]
    )
    monkeypatch.setattr(PretrainedRecipe, "load", lambda *_: Scripted(write))
    rows = [{"name": name, "price": 20 + n} for n, name in enumerate(tiny.NAMES)]
    file, texts = draft(tmp_path, rows, f"--model={tiny.write_model(tmp_path / 'model')}")
    assert "prize" not in file
    assert list(texts.values()) == [f"{x['name']} sells for {x['price']} euros." for x in rows]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output=old.patterns"], "may hold your edits"),
        (["--output=new.txt"], "ends in .patterns"),
        (["--output=new.patterns", "--examples=bare.csv"], "has no texts"),
        (["--output=new.patterns", "--input=absent.csv"], "absent.csv"),
    ],
)
def test_a_mistake_gives_a_message_and_writes_nothing(tmp_path, flags, message):
    (tmp_path / "old.patterns").write_text("mine")
    write(tmp_path / "bare.csv", [{"product": "Vela", "type": "mug"}])
    assert (
        message in tiny.call("patterns", f"--input={PRODUCTS}", *flags, status=2, cwd=tmp_path)[1]
    )
    assert {x.name for x in tmp_path.iterdir()} == {"old.patterns", "bare.csv"}
    assert (tmp_path / "old.patterns").read_text() == "mine"


def test_a_weekday_belongs_to_its_dates_format_and_the_language_is_written_down(tmp_path):
    lines = """event;day;text
Tonfest;2025-03-04;Das Tonfest findet am Dienstag, 4. März 2025 statt.
Wollfest;2025-06-12;Das Wollfest findet am Donnerstag, 12. Juni 2025 statt.
Holzfest;2025-10-17;"""
    file, texts = from_lines(tmp_path, lines)
    assert texts["Holzfest"] == "Das Holzfest findet am Freitag, 17. Oktober 2025 statt."
    assert "# --language=de" in file
