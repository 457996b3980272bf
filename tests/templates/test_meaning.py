"""The built-in wording keeps the meaning of any name, and words the rows of a table alike."""

import random
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import d2t_jax
from d2t_jax.data.records import Fact, Header
from d2t_jax.language.words import GRAMMAR, word_set
from d2t_jax.templates import lexicon
from d2t_jax.templates.wording import describe, template_for

NAMES = lexicon.built_in().names()
WORDS = sorted(
    word_set(
        """cup blue former keep spare door rival nearby expected last free trial flag status holder
        open detected remaining contact platform launch ready paid owner city"""
    )
)
CELLS = {
    "yes": "",
    "no": "",
    "317": "317",
    "1450": "1,?450",
    "2.5": r"2\.5",
    "12 kg": "12",
    "Zorvan": "zorvan",
    "2001-02-03": "3 february 2001|2001-02-03",
    "14:35": "14:35",
    "B7": "b7",
}


def written(tmp_path, table):
    (tmp_path / "table.csv").write_text(table)
    return d2t_jax.load().generate(tmp_path / "table.csv")


def test_each_value_and_each_word_of_an_unlisted_name_is_in_the_text():
    known, shuffler = lexicon.built_in(), random.Random(0)
    plain = [name for name in NAMES if re.fullmatch(r"[a-z]{4,}( [a-z]{4,})?", name)]
    faults = []
    for _ in range(1200):
        name = " ".join(shuffler.sample([shuffler.choice(WORDS), shuffler.choice(plain)], 2))
        if known.knows(name) or known.rewritten(name) != name:
            continue
        cell, value = shuffler.choice(list(CELLS.items()))
        key = shuffler.choice([None, "name", "employee", "product", "hotel", "date"])
        subject = "1999-05-06" if key == "date" else "Arlo"
        text = describe([Fact(subject, name, cell)], key and Header(key, (key, name), True)).lower()
        stems = [word[:3] for word in name.split() if word not in {*GRAMMAR, "count", "date", key}]
        is_denied = re.search(r"\b(?:no|not|cannot)\b", text)
        is_whole = re.search(value, text) and all(stem in text for stem in stems)
        if not is_whole or bool(is_denied) != (cell == "no"):
            faults.append((name, cell, text))
    assert not faults, faults


ODD_NAMES = [" ", *sorted(word_set("min no of per % # is by id date 2020 (kg) a.b _ ? home away"))]
ODD_NAMES += [f"x.{part}" for part in ("lowest", "highest", "first", "last", "change", "last.at")]
ODD_CELLS = [" ", *sorted(word_set("0 1 yes None -5 2020 01/02/2020 [] a|b ; The $5 ² _(x) 10+"))]
names = st.lists(st.sampled_from(NAMES) | st.sampled_from(ODD_NAMES) | st.text(), max_size=3)
cells = st.lists(st.sampled_from(ODD_CELLS) | st.text(), min_size=1, max_size=2).map(" ".join)


@example([("name", " "), ("name", " ")], True)
@example([("id", "7"), ("is", "yes"), ("married", "yes")], True)
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(names.map(" ".join), cells), min_size=2, max_size=6), st.booleans())
def test_any_row_has_a_text(row, is_table):
    (key, subject), *others = row
    header = Header(key, tuple(name for name, _ in row), True) if is_table else None
    assert describe([Fact(subject, *each) for each in others], header).strip()
    template_for(key, [cell for _, cell in row if cell.strip()] or ["1"])


@pytest.mark.parametrize(
    ("name", "cell", "text"),
    [
        ("cup holder", "yes", "Arlo has a cup holder."),
        ("black_flag", "yes", "Arlo has a black flag."),
        ("Keep Warm?", "yes", 'Arlo is marked as "keep warm".'),
        ("No. of Bids", "14", "Arlo has 14 bids."),
        ("registered", "1994", "Arlo was registered in 1994."),
        ("enrolled", "1994", """Arlo's figure for "enrolled" is 1,994."""),
        ("played", "1200", """Arlo's figure for "played" is 1,200."""),
        ("last guess", "1450", "The last guess of Arlo is 1450."),
        ("stock_min", "3", "The stock min of Arlo is 3."),
        ("days remaining", "5", "Arlo has 5 days remaining."),
        ("estimated time", "14:30", "The estimated time of Arlo is 14:30."),
        ("days open", "6", "Arlo has 6 days open."),
        ("on loan to", "Bo", "Arlo is on loan to Bo."),
        ("fuel", "45 L", "The fuel of Arlo is 45 L."),
        ("length", "412 metre", "Arlo is 412 metres long."),
        ("length", "1 metre", "Arlo is 1 metre long."),
        ("area", "42 square kilometre", "Arlo has an area of 42 square kilometres."),
        (
            "budget",
            "5000 United States dollar",
            "Arlo has a budget of 5,000 United States dollars.",
        ),
        ("located in or next to body of water", "Lake Orr", "Arlo lies in or beside Lake Orr."),
        ("located in/on physical feature", "Tarra", "Arlo lies in or on Tarra."),
        ("number of points/goals scored", "9", "Arlo's number of points or goals is 9."),
        ("languages spoken, written or signed", "Latin", "Arlo knows Latin."),
        ("part of", "St Mark's Church", "Arlo is part of St Mark's Church."),
        ("part of", "Lloyd's Register", "Arlo is part of Lloyd's Register."),
        ("part of", "People's Party", "Arlo is part of the People's Party."),
        ("DATE_RINGED", "2001-02-03", "Arlo was ringed on 3 February 2001."),
        ("best_lap_s", "41.2", "Arlo has a best lap of 41.2 seconds."),
        ("release date", "2001", "Arlo was released in 2001."),
        ("release date", "2090", "The release date of Arlo is 2090."),
    ],
)
def test_a_name_and_a_value_keep_their_sense(name, cell, text):
    assert describe([Fact("Arlo", name, cell)]) == text


def test_only_two_sides_that_have_finished_have_a_result(tmp_path):
    [record] = written(tmp_path, "team,home,away\nSund,18-3,12-8")
    [match] = written(tmp_path, "home,away,home goals,away goals,status\nSund,Lomma,2,1,Paused")
    assert "at home to" not in record
    assert "won" not in match


@pytest.mark.parametrize(
    "columns",
    [
        "Full Name,City,Languages,Specialism,Hourly rate",
        "Product Name,Brand,Finish,Lid,Price",
        "Name,Nook,Badge,Tint,Knack",
        "Keeper,City,Badge,Tint,Knack",
    ],
)
def test_a_text_does_not_depend_on_the_look_of_its_name(tmp_path, columns):
    subjects = ("Anna Hall", "Lin Weshu", "Pico", "Heritage Dome", "Aria 2")
    texts = written(tmp_path, columns + "".join(f"\n{x},Leeds,Manx,law,$5" for x in subjects))
    assert len({text.replace(x, "X") for text, x in zip(texts, subjects, strict=True)}) == 1
    assert texts[0].count("Hall") == 1


def test_an_empty_cell_leaves_the_pronoun_as_it_is(tmp_path):
    texts = written(tmp_path, "name,employer,lockers,nook\nArlo,Acme,2,4\nBo,,2,4")
    assert all("Their nook" in text for text in texts)
