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
from d2t_jax.data.readers import FileOptions
from d2t_jax.systems.patterns.drafting import reading
from d2t_jax.systems.patterns.drafting.mining import MinedLines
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


TEAMS = ["Orla", "Lomma", "Velde", "Alsby", "Norra", "Ister", "Sund", "Borum"]


def report(host, visitor, ours, theirs):
    (most, winner), (least, loser) = sorted([(ours, host), (theirs, visitor)], reverse=True)
    return f"{winner} {'defeated' if least else 'swept'} {loser} {most}-{least}."


@pytest.mark.parametrize("seed", range(5))
def test_the_side_with_more_sets_wins_and_only_a_clean_win_is_a_sweep(tmp_path, seed):
    choose = random.Random(seed)
    scores = [(3, 0), (3, 1), (3, 2), (0, 3), (1, 3), (2, 3)] * 6
    games = [(*choose.sample(TEAMS, 2), *score) for score in scores]
    names = ["host", "visitor", "host sets", "visitor sets"]
    rows = [
        {**dict(zip(names, game, strict=True)), "text": report(*game) * (place < 12)}
        for place, game in enumerate(games)
    ]
    draft(tmp_path, rows)
    texts = d2t_jax.load(tmp_path / "a.patterns").generate(tmp_path / "table.csv")
    assert texts == [report(*game) for game in games]


def test_an_outcome_that_no_example_shows_gets_its_own_sentence(tmp_path):
    lines = """host;visitor;host sets;visitor sets;text
Orla;Sund;3;1;Orla beat Sund 3-1.
Sund;Velde;3;2;Sund beat Velde 3-2.
Velde;Orla;3;0;Velde beat Orla 3-0.
Lomma;Sund;1;3;
Borum;Orla;2;2;
Norra;Orla;3;2;"""
    _, texts = from_lines(tmp_path, lines)
    assert texts["Norra"] == "Norra beat Orla 3-2."
    assert texts["Lomma"] == "Sund beat Lomma 3-1."
    assert texts["Borum"] == "Borum drew with Orla 2-2."


def described(rows, write, examples=12):
    return [row | {"text": write(row) * (place < examples)} for place, row in enumerate(rows)]


def animals(seed):
    choose = random.Random(seed)
    names = [f"{start}{end}" for start in ("Mil", "Tor", "Zan", "Rub", "Pal") for end in "aoiuey"]
    weights = choose.sample(range(20, 90), len(names))
    return [
        {"nom": name, "sexe": "mf"[place % 2], "âge": choose.randint(1, 9), "poids": weight}
        for place, (name, weight) in enumerate(zip(names, weights, strict=True))
    ]


@pytest.mark.parametrize("seed", range(3))
def test_words_follow_the_sex_and_a_noun_its_number(tmp_path, seed):
    def write(row):
        noun, pronoun = ("La chienne", "Elle") if row["sexe"] == "f" else ("Le chien", "Il")
        age = "1 an" if row["âge"] == 1 else f"{row['âge']} ans"
        return f"{noun} {row['nom']} a {age}. {pronoun} pèse {row['poids']} kg."

    rows = animals(seed)
    rows[0]["âge"] = 1
    _, texts = draft(tmp_path, described(rows, write))
    assert list(texts.values()) == list(map(write, rows))


def test_a_pronoun_that_no_column_explains_gives_way_to_the_name(tmp_path):
    rows = [{"name": x["nom"], "age": x["âge"] + 10, "weight": x["poids"]} for x in animals(0)]
    pronouns = iter(["He", "She"] * 15)
    said = "{name} is {age} years old. {0} weighs {weight} kg."
    _, texts = draft(tmp_path, described(rows, lambda row: said.format(next(pronouns), **row)))
    joined = "{name} is {age} years old and weighs {weight} kg."
    assert list(texts.values()) == [joined.format(**row) for row in rows]


@pytest.mark.parametrize("seed", range(5))
def test_a_judgement_keeps_to_its_threshold_and_a_lone_claim_is_not_used(tmp_path, seed):
    def write(row):
        kind = "un gros chien" if row["poids"] > limit else "un chien"
        praise = " Il a gagné un concours." * (row["nom"] == "Milo")
        return f"{row['nom']} est {kind} qui pèse {row['poids']} kg.{praise}"

    rows = [{"nom": row["nom"], "poids": row["poids"]} for row in animals(seed)]
    limit = sorted(row["poids"] for row in rows[:12])[7]
    file, texts = draft(tmp_path, described(rows, write))
    assert all(row["poids"] > limit for row in rows if "gros" in texts[row["nom"]])
    assert any("gros" in text for text in texts.values())
    assert all(" qui pèse " in text and "concours" not in text for text in texts.values())
    assert re.search(r"DOUBT: only one example.*\n# Il a gagné un concours", file)


def test_a_line_that_an_example_denies_is_doubted(tmp_path):
    rows = [{"name": name, "town": f"{name[::-1].title()}by"} for name in TEAMS]
    denials, said = iter(["", "not "] * 4), "{name} of {town} is {0}available."
    file, texts = draft(tmp_path, described(rows, lambda x: said.format(next(denials), **x), 6))
    assert 'DOUBT: no column says for which rows "not" is true' in file
    assert "available" not in texts["Sund"]


def test_a_word_of_two_examples_keeps_to_all_that_they_share(tmp_path):
    fuels = ["electric"] * 3 + ["petrol", "diesel"] * 5
    years = [2022, 2021, *range(2010, 2020), 2023]
    rows = [
        {"car": animal["nom"], "fuel": fuel, "year": year}
        for animal, fuel, year in zip(animals(0), fuels, years, strict=False)
    ]
    rows[-1]["fuel"] = "petrol"

    def write(row):
        praise = " with zero emissions" * (row["year"] > 2020)
        return f"{row['car']} is a {row['fuel']} car of {row['year']}{praise}."

    assert "emissions" not in draft(tmp_path, described(rows, write))[1][rows[-1]["car"]]


def test_rounded_numbers_lists_and_parts_of_dates_are_slots(tmp_path):
    lines = """boat;price;extras;launched;text
Gull;48900;Sonar, Oven;1998-03-04;Gull of March 1998 costs about 49,000 and has sonar and oven.
Auk;61200;Radar;2004-07-15;Auk of July 2004 costs about 61,000 and has radar.
Tern;23700;Radar, Sonar;1974-05-20;Tern of May 1974 costs about 24,000 and has radar and sonar.
Rook;780400;Oven, Radar;1979-10-01;
Dove;450;Sonar;2011-01-30;"""
    _, texts = from_lines(tmp_path, lines)
    assert texts["Rook"] == "Rook of October 1979 costs about 780,000 and has oven and radar."
    assert "450" in texts["Dove"]


def test_a_rise_is_no_fall_and_a_bound_gives_way_to_the_number(tmp_path):
    lines = """firm;change;staff;text
Orla;2.5;1240;Orla rose by 2.5%. It employs over 1,200 staff.
Sund;-1.5;3310;Sund fell by 1.5%. It employs over 3,300 staff.
Velde;0.4;5620;Velde rose by 0.4%. It employs over 5,600 staff.
Lomma;-3.5;7430;Lomma fell by 3.5%. It employs over 7,400 staff.
Borum;-2.1;2490;
Norra;1.7;4810;"""
    _, texts = from_lines(tmp_path, lines)
    assert re.fullmatch(r"Norra rose by 1.7%.* employs 4,810 staff.", texts["Norra"])
    assert re.fullmatch(r"Borum fell by 2.1%.* employs 2,490 staff.", texts["Borum"])


def test_a_cell_with_a_line_break_leaves_nothing_in_the_line(tmp_path):
    streets = ["Mill Lane\nLeeds", "High Street", "Park Road", "Kings Way"]
    rows = [{"shop": x, "address": y} for x, y in zip(TEAMS, streets, strict=False)]
    _, texts = draft(tmp_path, described(rows, lambda x: f"{x['shop']} is at {x['address']}."))
    assert texts["Lomma"] == "Lomma is at High Street."


def test_the_check_may_refuse_a_line_whose_words_are_rare(tmp_path, monkeypatch):
    monkeypatch.setattr(
        entailment, "load", lambda _: lambda x: [9 - 18 * ("prize" in y) for _, y in x]
    )
    weights = [50, 20, 80, 30, 70, 40, 60, 10]
    rows = [{"name": x, "weight": y} for x, y in zip(TEAMS, weights, strict=True)]
    rows = described(rows, lambda x: f"{x['name']} takes a prize at {x['weight']} grams.", 3)
    rows[3:7] = described(rows[3:7], lambda x: f"{x['name']} is here.")
    assert "prize" in draft(tmp_path, rows)[1]["Sund"]
    assert "prize" not in draft(tmp_path, rows, "--overwrite", "--nli_model=stub")[1]["Sund"]


def test_a_comparison_in_braces_confines_a_line_but_states_nothing(tmp_path):
    lines = "{boat} is large.{if length >= 14}\n{boat} is small.{if length < 14}\n"
    (tmp_path / "a.patterns").write_text(lines + "She is {length} m long.{if band=a > b}\n")
    rows = [{"boat": "Auk", "length": size, "band": "a > b"} for size in (9, 14)]
    assert d2t_jax.load(tmp_path / "a.patterns").generate(rows) == [
        "Auk is small. She is 9 m long.",
        "Auk is large. She is 14 m long.",
    ]


def test_a_verb_between_two_unlike_columns_keeps_their_order(tmp_path):
    prices = [(20, 31), (75, 52), (44, 68), (90, 83), (12, 15), (37, 26), (58, 49), (63, 97)]
    rows = [{"firm": x, "open": y, "close": z} for x, (y, z) in zip(TEAMS, prices, strict=True)]

    def write(row):
        verb = "rose" if row["close"] > row["open"] else "fell"
        return f"{row['firm']} {verb} from {row['open']} to {row['close']} euros."

    assert list(draft(tmp_path, described(rows, write, 6))[1].values()) == list(map(write, rows))


@pytest.mark.parametrize("day", ["June 2", "Jun 2", "the 2nd of June", "June 2nd"])
def test_a_day_is_no_other_columns_number(tmp_path, day):
    rows = [{"show": x, "acts": 2, "opens": "2031-06-02"} for x in TEAMS[:3]]
    rows = described(rows, lambda x: f"{x['show']} has 2 acts. It opens on {day}.")
    rows.append({"show": "Sund", "acts": 5, "opens": "2031-09-17", "text": ""})
    text = draft(tmp_path, rows)[1]["Sund"]
    assert text.count("5") == 1
    assert "Jun" not in text


def test_a_rounded_measure_is_no_other_columns_number(tmp_path):
    lines = """boat;berths;beam (m);text
Gull;3;2.9;Gull is about 3 m wide.
Auk;4;4.1;Auk is about 4 m wide.
Tern;2;1.9;Tern is about 2 m wide.
Rook;8;3.2;"""
    assert "8 m" not in from_lines(tmp_path, lines)[1]["Rook"]


def test_a_value_that_two_columns_have_in_every_example_is_doubted(tmp_path):
    rows = [{"inn": x, "stars": n, "rooms": n} for n, x in enumerate(TEAMS[:4], 2)]
    file, texts = draft(tmp_path, described(rows, lambda x: f"{x['inn']} lets {x['rooms']}."))
    assert "does not show whose value" in file
    assert "lets" not in texts["Orla"]


def test_a_price_without_its_zeros_is_a_slot(tmp_path):
    rows = [{"inn": x, "price": f"${n}0.00"} for n, x in enumerate(TEAMS, 2)]
    rows = described(rows, lambda x: f"{x['inn']} charges {x['price'][:3]}.", 4)
    assert draft(tmp_path, rows)[1]["Borum"] == "Borum charges $90.00."


def test_german_keeps_its_decimal_comma_its_cases_and_its_irregular_words(tmp_path):
    lines = """See;Tiefe;Wasser;text
Aasee;4,0;klar;Der Aasee ist ein klarer See. Auf dem Aasee misst man 4 Meter.
Elbsee;6,5;warm;Der Elbsee ist ein warmer See. Auf dem Elbsee misst man 6,5 Meter.
Ilmsee;3,2;kalt;Der Ilmsee ist ein kalter See. Auf dem Ilmsee misst man 3,2 Meter.
Ohmsee;7,1;rosa;Der Ohmsee ist ein rosafarbener See. Auf dem Ohmsee misst man 7,1 Meter.
Ursee;5,8;klar;
Emssee;2,4;rosa;"""
    _, texts = from_lines(tmp_path, lines, "--language=de")
    assert texts["Ursee"] == "Der Ursee ist ein klarer See. Auf dem Ursee misst man 5,8 Meter."
    assert "ein rosafarbener See" in texts["Emssee"]


def test_a_name_keeps_its_capital_where_other_values_lose_theirs(tmp_path):
    topics = ["Cooking", "Geology", "Chess", "Dance", "Korean", "Urdu", "Arabic", "Pottery"]
    rows = [{"club": x, "topic": y} for x, y in zip(TEAMS, topics, strict=True)]
    rows = described(rows, lambda x: f"{x['club']} is for {x['topic'].lower()}.", 4)
    texts = list(draft(tmp_path, rows)[1].values())
    assert [text.split()[-1] for text in texts[4:]] == ["Korean.", "Urdu.", "Arabic.", "pottery."]


def test_a_day_in_the_first_column_is_not_what_a_plain_line_describes(tmp_path):
    _, texts = from_lines(tmp_path, "day;referee\n2031-06-02;Ada Orr\n2031-06-09;Bo Lind")
    assert texts["2031-06-02"].startswith("On 2031-06-02, the referee")


def test_colour_goes_with_its_phrase_and_the_rest_is_joined_again(tmp_path):
    lines = """bike;frame;gears;weight (kg);price;text
Vento;carbon;22;7.9;2899;Light and fast, the Vento is a carbon bike with 22 gears. It costs €2,899.
Metro;steel;7;14.5;549;The Metro is a sturdy steel bike for the daily commute. It costs only €549.
Ridge;alloy;12;13.1;1499;The Ridge is an alloy bike with 12 gears and a bell. It weighs 13.1 kg.
Tour;steel;27;15.6;1199;The Tour is a steel bike, ideal for long days. It weighs just over 15 kg.
Lark;titanium;1;9.4;3100;"""
    assert from_lines(tmp_path, lines)[1]["Lark"] == (
        "The Lark is a titanium bike with 1 gear. It costs €3,100 and weighs 9.4 kg."
    )


FURNITURE = """Artikel;Art;Breite (cm);Lieferzeit;text
Lund;Tisch;180;14;Lund ist ein massiver Tisch. Er ist 180 cm breit und kommt in 14 Tagen.
Mira;Kommode;90;5;Die schöne Kommode Mira ist 90 cm breit. Sie kommt in 5 Tagen.
Oslo;Sofa;220;28;Das Sofa Oslo ist 220 cm breit und lädt zum Lesen ein. Es kommt in 28 Tagen.
Elm;Tisch;110;7;Der Tisch Elm ist 110 cm breit. Er kommt in 7 Tagen.
Bea;Kommode;75;1;
Cato;Sofa;160;9;
Dara;Hocker;40;3;"""


def test_articles_and_pronouns_follow_the_noun_and_an_unknown_gender_is_marked(tmp_path):
    (tmp_path / "table.csv").write_text(FURNITURE, encoding="utf-8")
    flags = ("--input=table.csv", "--output=a.patterns", "--language=de")
    tiny.call("patterns", *flags, cwd=tmp_path)
    *_, chest, sofa, stool = d2t_jax.load(tmp_path / "a.patterns").generate_details(
        tmp_path / "table.csv"
    )
    assert chest.text == "Die Kommode Bea ist 75 cm breit. Sie kommt in 1 Tag."
    assert sofa.text == "Das Sofa Cato ist 160 cm breit. Es kommt in 9 Tagen."
    assert [bool(each.review) for each in (chest, sofa, stool)] == [False, False, True]


def test_a_word_that_stands_for_a_first_place_is_not_said_of_others(tmp_path):
    def write(row):
        verb = "won" if row["place"] == 1 else f"took place {row['place']} in"
        return f"{row['runner']} {verb} the {row['race']}."

    places = [1, 4, 7, 1, 12, 3, 9, 1]
    rows = [
        {"runner": name, "race": ("mile", "relay")[n % 2], "place": place}
        for n, (name, place) in enumerate(zip(TEAMS, places, strict=True))
    ]
    texts = draft(tmp_path, described(rows, write, 6))[1]
    assert ["won" in text for text in texts.values()] == [place == 1 for place in places]


def test_a_line_marked_for_review_is_the_last_choice_and_leaves_a_note(tmp_path):
    lines = "{inn}: {rooms}.{to review}\n"
    lines += "{inn} has {{ rooms | spelled }} rooms.{if rooms > 1}{if needed}"
    (tmp_path / "a.patterns").write_text(lines)
    rows = [{"inn": "Orla", "rooms": count} for count in (1, 3, 30)]
    found = d2t_jax.load(tmp_path / "a.patterns").generate_details(rows)
    assert [(each.text, each.review) for each in found] == [
        ("Orla: 1.", "line 1 is marked for review"),
        ("Orla has three rooms.", ""),
        ("Orla has 30 rooms.", ""),
    ]


def test_a_pronoun_is_not_taken_for_the_first_column_if_the_texts_are_about_another(tmp_path):
    rows = [
        {"cup": ("Oslo Cup", "Kent Cup")[n % 2], "winner": name, "aces": 11 + n}
        for n, name in enumerate(TEAMS)
    ]
    said = "{winner} won the {cup}. She hit {aces} aces."
    draft(tmp_path, described(rows, lambda row: said.format(**row), 6))
    text = d2t_jax.load(tmp_path / "a.patterns").generate(tmp_path / "table.csv")[-1]
    assert re.fullmatch(r"Borum won the Kent Cup(. She| and) hit 18 aces.", text)


def test_a_second_verb_is_not_struck_and_a_minus_stands_before_the_currency(tmp_path):
    lines = """firm;sales;change;income;text
Orla;412;6.1;31;Orla said sales rose 6.1% to $412. Its income was $31.
Sund;980;-3.4;12;Sund said sales slipped 3.4% to $980. Its income was $12.
Velde;88;42;9;Velde said sales surged 42% to $88. Its income was $9.
Lomma;655;-18;44;Lomma said sales plunged 18% to $655. Its income was $44.
Borum;240;0.2;-58;
Norra;130;-0.5;7;"""
    _, texts = from_lines(tmp_path, lines)
    assert re.fullmatch(r"Borum said sales rose 0.2% to \$240.* -\$58\.", texts["Borum"])
    assert texts["Norra"].startswith("Norra said sales fell 0.5% to $130")


def test_times_and_plurals_are_slots_and_a_verb_agrees_with_its_count(tmp_path):
    lines = """class;day;start;places;text
Chess;Monday;19:00;6;Chess meets on Mondays at 7pm. Six places remain.
Salsa;Tuesday;18:30;2;Salsa meets on Tuesdays at 6.30pm. Two places remain.
Yoga;Monday;09:15;4;Yoga meets on Mondays at 9.15am. Four places remain.
Latin;Tuesday;20:00;3;Latin meets on Tuesdays at 8pm. Three places remain.
Choir;Friday;00:05;1;
Drama;Monday;12:00;5;"""
    _, texts = from_lines(tmp_path, lines)
    assert texts["Drama"] == "Drama meets on Mondays at 12pm. Five places remain."
    assert texts["Choir"].startswith("Choir meets on Fridays at 12.05am")
    assert "remain" not in texts["Choir"]


def test_a_yes_or_no_is_stated_in_every_text_if_the_examples_speak_of_it(tmp_path):
    said = {"yes": "is good with cats", "no": "does not like cats"}
    rows = [{"dog": x["nom"], "good with cats": list(said)[x["sexe"] == "f"]} for x in animals(0)]
    rows = described(rows, lambda x: f"{x['dog']} {said[x['good with cats']]}.")
    rows[-1]["good with cats"] = "unknown"
    path = write(tmp_path / "table.csv", rows)
    tiny.call(
        "patterns", "--input=table.csv", "--output=a.patterns", "--nli_model=none", cwd=tmp_path
    )
    *known, unknown = d2t_jax.load(tmp_path / "a.patterns").generate_details(path)
    assert [x.text for x in known] == [
        f"{x['dog']} {said[x['good with cats']]}." for x in rows[:-1]
    ]
    assert unknown.review


def test_a_verb_that_is_a_columns_value_keeps_to_that_value(tmp_path):
    results = ["gain", "hold", "gain", "gain", "hold", "gain", "hold", "hold"]
    rows = [
        {"winner": name, "votes": 900 + 7 * n, "result": result}
        for n, (name, result) in enumerate(zip(TEAMS, results, strict=True))
    ]

    def write(row):
        verb = "gained" if row["result"] == "gain" else "held"
        return f"{row['winner']} {verb} the seat with {row['votes']} votes."

    assert list(draft(tmp_path, described(rows, write, 4))[1].values()) == list(map(write, rows))


def test_up_and_down_follow_the_two_numbers_although_a_comma_parts_them(tmp_path):
    scores = [(82, 74), (63, 70), (77, 61), (55, 49), (88, 80), (47, 44), (51, 95), (60, 60)]
    rows = [{"pupil": x, "score": y, "before": z} for x, (y, z) in zip(TEAMS, scores, strict=True)]

    def write(row):
        word = "up" if row["score"] > row["before"] else "down"
        return f"{row['pupil']} scored {row['score']}, {word} from {row['before']}."

    texts = draft(tmp_path, described(rows, write, 6))[1]
    assert [" up " in x for x in texts.values()] == [x > y for x, y in scores]
    assert " down " not in texts["Borum"]


def fires(write):
    """Each cause goes with one building, whose name must not be taken for its word."""
    causes = ("lightning", "arson", "welding")
    rows = [
        {
            "street": f"{name} Road",
            "building": ("shed", "barn", "house")[n % 3],
            "cause": causes[n % len(causes)],
            "engines": (3, 2, 5, 4, 7, 6, 8, 1)[n],
        }
        for n, name in enumerate(TEAMS)
    ]
    return described(rows, write, 6)


def test_a_plain_line_gives_nothing_to_a_name_that_the_examples_never_make_their_subject(tmp_path):
    rows = fires(lambda x: f"A fire damaged a {x['street']} {x['building']}.")
    _, texts = draft(tmp_path, rows, "--columns=building,cause,engines")
    assert texts["Borum Road"] == (
        "A fire damaged a Borum Road barn. The cause is arson. The number of engines is 1."
    )


@pytest.mark.parametrize(
    ("sentence", "stranded"),
    [
        ("Take the waterproof {name} {use}.", r"the waterproof \{use"),
        ("A {mood} {day} awaits {name}.", r"A \{day"),
        ("{use} caused a fire at a {name} shed.", r"a fire\."),
    ],
)
def test_no_cut_leaves_a_phrase_without_the_words_that_it_is_there_for(
    tmp_path, sentence, stranded
):
    uses, days = ("hiking", "skiing", "camping"), ("Monday", "Friday")
    rows = [
        {"name": name, "use": uses[n % 3], "day": days[n % 2], "waterproof": "yes", "price": 20 + n}
        for n, name in enumerate(TEAMS)
    ]
    moods = ("hot", "cold", "grim", "calm", "wild", "mild")
    for row, mood in zip(rows, moods, strict=False):
        row["text"] = sentence.format(**row, mood=mood) + " {name} costs ${price}.".format(**row)
    write(tmp_path / "table.csv", rows)
    table = reading.read(str(tmp_path / "table.csv"), None, FileOptions())
    lines = [line.typed(table) for line in MinedLines(table).lines]
    assert lines
    assert not [line for line in lines if re.search(stranded, line)]


def test_a_slot_takes_no_unknown_value_unless_an_example_has_one_there(tmp_path):
    rows = fires(
        lambda x: f"A fire damaged a {x['street']} {x['building']}. Officials blamed {x['cause']}."
    )
    rows[-1]["cause"] = "unknown"
    _, texts = draft(tmp_path, rows)
    assert texts["Sund Road"] == "A fire damaged a Sund Road shed. Officials blamed lightning."
    assert "blamed" not in texts["Borum Road"]
    assert "The cause is unknown." in texts["Borum Road"]


@pytest.fixture(scope="module")
def sailors(tmp_path_factory):
    rows = [
        {"name": name, "town": TEAMS[-n], "boat": ("sloop", "ketch")[n % 2], "wins": 40 + n}
        | {"crew": ("Ida, Bo", "Al, Cy, Jo")[n % 2]}
        for n, name in enumerate(f"Eva {team}" for team in TEAMS)
    ]

    def write(row):
        crew = " and ".join(row["crew"].rsplit(", ", 1))
        said = "{name} was born in {town}. {name} sails a {boat}. {name} has {wins} wins."
        return f"{said.format(**row)} {row['name']} races with {crew}."

    draft(folder := tmp_path_factory.mktemp("sailors"), described(rows, write, 6))
    return d2t_jax.load(folder / "a.patterns")


SAILOR = {"name": "Eva Holm", "town": "Oslo", "boat": "yawl", "wins": "7", "crew": "Mo, Li"}


@pytest.mark.parametrize("column", ["town", "boat", "wins", "crew"])
@pytest.mark.parametrize(
    "cell",
    ["unknown", "Unknown", "TBC", "not recorded", "No Data", "Pending", "withheld", "on request"],
)
def test_a_later_cell_of_another_kind_is_marked(sailors, column, cell):
    [found] = sailors.generate_details([SAILOR | {column: cell}])
    assert column in found.review


@pytest.mark.parametrize(
    "cells",
    [{}, {"town": "Reading"}, {"town": "Nice"}, {"town": "Ealing"}, {"boat": "Folkboat"}],
)
def test_a_later_value_of_the_same_kind_is_not(sailors, cells):
    [found] = sailors.generate_details([SAILOR | cells])
    assert (found.method, found.review) == ("pattern", "")


@pytest.mark.parametrize(
    ("lines", "cell", "is_marked"),
    [
        ("{name} was born in {town}.", "unknown", True),
        ("{name} was born in {{ town | title }}.", "unknown", True),
        ("{name} is {town}.", "not stated", True),
        ("{name} was born in {town}.", "???", True),
        ("{name} lives in a {town} hotel.", "★★★", False),
        ("{name} lives in a {town} hotel.", "$$", False),
        ("{name} was born in {town}.\n# {town} holds anything", "unknown", False),
        ("{name} was born in {town}.\n# {town} holds names|Unknown", "unknown", False),
        ("{name} was born in {town}.\n{town=unknown} -> parts unknown", "unknown", False),
        ("The town of {name} is {town}.", "unknown", False),
        ('{name} is from {{ "afar" if town == "unknown" else town }}.', "unknown", False),
        ("# --language=fr\n{name} vit à {town}.", "Inconnue", True),
        ("# --language=es\n{name} vive en {town}.", "sin datos", True),
        ("# --language=fr\n{name} vit à {town}.", "Sans Souci", False),
    ],
)
def test_any_file_marks_a_cell_that_denies_having_a_value(tmp_path, lines, cell, is_marked):
    (path := tmp_path / "a.patterns").write_text(lines, encoding="utf-8")
    [found] = d2t_jax.load(path).generate_details([{"name": "Eva", "town": cell}])
    assert bool(found.review) == is_marked


def test_an_expression_is_not_taken_for_a_cell_that_its_line_does_not_write(tmp_path):
    lines = '{name} has {{ stock or "none" }} left.\nThe defect is {defect}.'
    (path := tmp_path / "a.patterns").write_text(lines)
    [found] = d2t_jax.load(path).generate_details([{"name": "Eva", "stock": 0, "defect": "none"}])
    assert (found.text, found.review) == ("Eva has none left. The defect is none.", "")
