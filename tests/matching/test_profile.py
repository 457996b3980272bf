"""What a run learns from a table's examples. Each table is made up, from a seed."""

import random

import pytest

from d2t_jax.data.records import Fact, Record
from d2t_jax.guard.modes import guarded
from d2t_jax.matching.profile import DataProfile, warn_of_unstated
from d2t_jax.systems.base import Candidate, Output, System

# A language is its sentence frames, and for each column the ways to say each of its values.
GERMAN = (
    [
        "{name} ist eine {farbe}e Tasse und {wasserdicht}. Sie {henkel} und wiegt {mass} Gramm.",
        "Der {farbe}e Becher {name} {henkel}. Er wiegt {mass} g und {wasserdicht}.",
        "{name} ist ein {farbe}er Krug von {mass} g. Er {wasserdicht}, und er {henkel}.",
    ],
    {
        "farbe": {x: [x] for x in ("rot", "blau", "grün", "gelb", "weiß")},
        "wasserdicht": {"ja": ["ist wasserdicht"], "nein": ["ist nicht wasserdicht"]},
        "henkel": {"Ja": ["hat einen Henkel"], "Nein": ["hat keinen Henkel", "kommt ohne Henkel"]},
    },
)
SPANISH = (
    ["{name} pesa {mass} g y {waterproof}.", "{name} {waterproof}. Su peso es de {mass} g."],
    {"waterproof": {"yes": ["es impermeable"], "no": ["no es impermeable"]}},
)
FINNISH = (
    ["{name} painaa {mass} g ja {tiivis}.", "{name} {tiivis}. Sen paino on {mass} g."],
    {"tiivis": {"kyllä": ["on vedenpitävä"], "ei": ["ei ole vedenpitävä"]}},
)
JAPANESE = (
    ["{name}は{mass}グラムで、{防水}。", "{name}は{防水}。重さは{mass}グラムです。"],
    {"防水": {"はい": ["防水です"], "いいえ": ["防水ではありません"]}},
)
CODES = (
    ["{name} is {colour} and weighs {mass} g. {dry}.", "{dry}: {name}, {colour}, has {mass} g."],
    {
        "colour": {"GRY": ["grey"], "BLK": ["black"], "NVY": ["navy blue"], "BLU": ["blue"]},
        "dry": {"1": ["Take it swimming"], "0": ["Keep it out of the rain"]},
    },
)


def rows(language, count, seed):
    """Yields a record with a true text, and the texts that are false in one column."""
    (frames, columns), rng = language, random.Random(seed)
    for number in range(count):
        name, mass = f"Vela{'XYZ'[number % 3]}{number}", rng.randrange(900, 3000)
        cells = {column: rng.choice(list(ways)) for column, ways in columns.items()}
        said = {column: rng.choice(columns[column][cell]) for column, cell in cells.items()}
        grouped = f"{mass:,}".replace(",", "." if language in (GERMAN, SPANISH) else ",")
        frame, said = rng.choice(frames), said | {"name": name, "mass": grouped}
        facts = tuple(Fact(name, *cell) for cell in {**cells, "mass": str(mass)}.items())
        false = [
            frame.format(**said | {column: words})
            for column, ways in columns.items()
            for cell in ways.keys() - {cells[column]}
            for words in ways[cell]
        ]
        yield Record(facts, (frame.format(**said),), rows=(number + 2,)), false


def examples(language, seed=0):
    return [record for record, _ in rows(language, 30, seed)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("language", [GERMAN, SPANISH, FINNISH, JAPANESE, CODES])
def test_thirty_examples_tell_true_texts_from_false_ones(language, seed):
    stored = DataProfile.learn(examples(language, seed)).to_json()
    matcher = DataProfile.from_json(stored).matcher()
    for record, false in rows(language, 20, seed + 100):
        texts = [*record.references, *false]
        assert [x for x in texts if matcher.match(record.facts, x).is_whole] == texts[:1], stored


@pytest.mark.parametrize(
    ("cell", "text", "is_whole"),
    [
        ("ja", "Vela ist ein wasserdichter Krug.", True),
        ("ja", "Vela ist nicht ganz wasserdicht.", False),
        ("ja", "Wasserdicht ist Vela nicht.", False),
        ("ja", "Vela ist kein wasserdichter Krug.", False),
        ("ja", "Vela ist wasserdicht. Vela ist nicht wasserdicht.", False),
        ("ja", "The wasserdicht of Vela is nein.", False),
        ("nein", "The wasserdicht of Vela is nein.", True),
        ("nein", "Vela ist weder groß noch wasserdicht.", True),
        ("nein", "Vela ist auch noch wasserdicht.", False),
    ],
)
def test_a_learned_phrase_is_read_in_its_context(cell, text, is_whole):
    matcher = DataProfile.learn(examples(GERMAN)).matcher()
    assert matcher.match([Fact("Vela", "wasserdicht", cell)], text).is_whole == is_whole


def test_a_decimal_comma_is_learned_and_a_copied_number_still_counts():
    german, english = (DataProfile.learn(examples(x)).matcher() for x in (GERMAN, CODES))
    for value, written, verdicts in [
        ("1500", "1.500", [True, False]),
        ("1500", "1,500", [False, True]),
        ("1.5", "1,500", [True, False]),
        ("1.125", "1.125", [True, True]),
    ]:
        facts, text = [Fact("Vela", "mass", value)], f"Vela: {written} g."
        assert [x.match(facts, text).is_whole for x in (german, english)] == verdicts


@pytest.mark.parametrize("seed", range(10))
def test_a_column_that_no_text_says_gets_no_phrases(seed):
    rng = random.Random(seed)
    records = [
        Record((*x.facts, Fact(x.facts[0].subject, "shelf", rng.choice(cells))), x.references)
        for cells in [["top", "low", "mid", "end", "back", "side"][: 2 + seed % 5]]
        for x in examples(GERMAN, seed)
    ]
    assert "shelf" not in DataProfile.learn(records).phrases


def test_a_file_with_only_the_first_fields_opens():
    known = DataProfile.from_json('{"most_facts": 3, "aliases": {"Oslo": ["Christiania"]}}')
    assert known.matcher().match([Fact("Ada", "town", "Oslo")], "Ada of Christiania").is_whole


class Copying(System):
    """Writes each cell as it is typed."""

    def write(self, records, places):
        for record in records:
            text = " ".join(f"The {p} of {s} is {o}." for s, p, o in record.facts)
            yield Output(record, [Candidate(text, 0.0, False)])


def test_the_guard_says_a_flag_in_words():
    facts = (Fact("Mug", "waterproof", "0"), Fact("Mug", "dishwasherSafe", "N"))
    record = Record(facts, flags=("waterproof", "dishwasherSafe"))
    [text] = guarded(Copying(), "strict", DataProfile()).generate([record])
    assert "not waterproof" in text
    assert "not waterproof or dishwasher" in text


def test_the_training_texts_settle_what_is_a_count_and_what_a_flag():
    def house(name, garage, quiet, floor, *texts, flags=("garage", "quiet")):
        cells = {"garage": garage, "quiet": quiet, "storey": floor}
        return Record(tuple(Fact(name, x, str(y)) for x, y in cells.items()), texts, flags=flags)

    known = DataProfile.learn(
        [
            house("Elm", 1, 0, 3, "Elm, on storey 3, has 1 garage and is not quiet."),
            house("Oak", 0, 1, 2, "Oak, on storey 2, has 0 garages and is quiet."),
            house("Ash", 1, 1, 4, "Ash, on storey 4, has one garage and is quiet."),
        ]
    )
    assert known.flags == {"garage": False, "quiet": True, "storey": False}
    guessed = house("Fir", 0, 1, 0, flags=("garage", "storey"))
    [text] = guarded(Copying(), "strict", known).generate([guessed])
    assert ("is quiet" in text, text.count("0")) == (True, 2)


def test_texts_that_pass_get_no_warning(caplog):
    warn_of_unstated(examples(GERMAN))
    assert not caplog.text


def test_a_rejected_text_is_shown_with_its_row_and_its_fault(caplog):
    wrong = Record(
        (Fact("Rex", "wasserdicht", "nein"),), ("Rex ist 7 Tage wasserdicht.",), rows=(40,)
    )
    warn_of_unstated([*examples(GERMAN), wrong])
    assert "rejects 1 of the 31 training texts" in caplog.text
    assert (
        "Row 40 does not state 'wasserdicht: nein' and has '7', which is not in its data: "
        "'Rex ist 7 Tage wasserdicht.'"
    ) in caplog.text


def test_a_column_that_no_text_states_is_named_once(caplog):
    facts = [(Fact("Mug", "shelf", f"B{n}"), Fact("Mug", "colour", "red")) for n in range(6)]
    warn_of_unstated([Record(each, ("A red Mug.",)) for each in facts])
    assert "never state 'shelf'," in caplog.text
    assert "rejects" not in caplog.text
