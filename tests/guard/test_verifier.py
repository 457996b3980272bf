"""The rules of `d2t check`, with a stand-in for the entailment model."""

import functools
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2t_jax
from d2t_jax.checking import entailment
from d2t_jax.checking.verifier import Verifier, check_rules
from d2t_jax.data.records import Fact, Record
from d2t_jax.guard import Guard
from d2t_jax.guard.checks import default_checks
from d2t_jax.matching import Matcher
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.templates.wording import describe

DESK = {
    "product": "Arlo",
    "material": "oak",
    "maker": "Norvik",
    "width (cm)": "140",
    "height (cm)": "75",
    "weight_kg": "28.5",
    "price in euros": "349",
}
TRUE = "Arlo is made of oak by Norvik. It is 140 cm wide and 75 cm high, weighs 28.5 kg and "
TRUE += "costs €349."


def verifier(judge=lambda premise, hypothesis: 5.0, profile=None):
    """By default the model believes everything, so that only the rules find faults."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(entailment, "load", lambda _: lambda asked: [judge(*x) for x in asked])
        return Verifier(profile or DataProfile())


def verdict(row, text, check=None):
    return (check or verifier())(d2t_jax.read(row), [text])[0]


def faults(row, text, check=None):
    return [fault[:2] for fault in verdict(row, text, check).faults]


@pytest.mark.parametrize(
    "text",
    [
        TRUE,
        "The oak Arlo is made by Norvik. Its width is 140cm, its height 75 centimetres, its weight "
        "28.5 kilograms and its price 349 EUR.",
        "Norvik makes Arlo from oak. At 349 euros, it stands about 75 cm tall, is 140 wide and "
        "weighs 28.5 kg.",
    ],
    ids=range(3),
)
def test_a_true_text_passes(text):
    assert faults(DESK, text) == []


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        (" by Norvik", "", ("missing", "Norvik")),
        ("oak by", "oak in 1999 by", ("number", "1999")),
        ("140 cm", "140 mm", ("unit", "140 mm")),
        ("140 cm", "140 square centimetres", ("unit", "140 square centimetres")),
        ("28.5 kg", "28.5 pounds", ("unit", "28.5 pounds")),
        ("€349", "$349", ("unit", "$349")),
        ("€349", "less than €349", ("unit", "less than €349")),
        ("made of", "made of made of", ("repetition", "made of made of")),
        ("€349.", "€349. It is 140 cm wide.", ("repetition", "It is 140 cm wide")),
    ],
)
def test_one_change_gives_its_fault_and_a_lower_score(right, wrong, fault):
    found = verdict(DESK, TRUE.replace(right, wrong))
    assert fault in [each[:2] for each in found.faults]
    assert {each.kind for each in found.faults} == {fault[0]}
    assert not found.ok
    assert found.score < verdict(DESK, TRUE).score


@pytest.mark.parametrize(
    ("predicate", "value", "true", "false"),
    [
        ("max load (kg)", "90", "It takes up to 90 kg", "It takes over 90 kg"),
        ("weight", "90", "It weighs 90 lbs", "It weighs 90 mm"),
        ("speed (km/h)", "90", "It does 90 kilometres per hour", "It does 90 km"),
        ("budget ($ million)", "14", "It had $14 million", "It had $14"),
        ("budget ($ million)", "14", "It had $14 million", "It had €14 million"),
        ("grade", "B+", "Its grade is B+", "Its grade is B"),
        ("opened", "2013-11-04", "It opened on 2013-11-04", "It opened on 2013-04-11"),
        ("pets allowed", "no", "It does not allow pets", "It allows pets"),
    ],
)
def test_the_fact_decides_what_may_be_said(predicate, value, true, false):
    row = {"name": "Arlo", predicate: value}
    assert faults(row, f"This is Arlo. {true}.") == []
    assert faults(row, f"This is Arlo. {false}.") != []


def test_words_that_the_data_has_twice_are_no_repetition():
    row = {"name": "Bora Bora", "width": "5", "depth": "5", "type": "mug"}
    assert faults(row, "Bora Bora is a mug. The mug is 5 wide and 5 deep.") == []


COLUMNS = {
    "width (cm)": "has a width of {} cm",
    "depth (cm)": "has a depth of {} cm",
    "mass": "has a mass of {}",
    "price": "is priced at {}",
    "screws": "needs {} screws",
}


@pytest.mark.parametrize("seed", range(20))
def test_without_the_model_a_swap_of_two_named_numbers_is_blamed_on_those_two(seed):
    rng = random.Random(seed)
    names = rng.sample(list(COLUMNS), rng.randint(2, len(COLUMNS)))
    row = dict(zip(names, rng.sample(range(2, 900), len(names)), strict=True))

    def written(values):
        return "Arlo " + ", and it ".join(COLUMNS[name].format(values[name]) for name in names)

    one, other = rng.sample(names, 2)
    check = functools.partial(check_rules, DataProfile())
    assert faults({"name": "Arlo"} | row, written(row), check) == []
    swapped = written(row | {one: row[other], other: row[one]})
    found = verdict({"name": "Arlo"} | row, swapped, check)
    assert {x.fact.predicate for x in found.faults if x.kind == "relation"} == {one, other}


def test_the_built_in_wording_passes_without_the_model():
    row = DESK | {"revenue (millions)": "14", "part of": "Tessin", "foldable": "no", "depth": "75"}
    [record], check = d2t_jax.read(row), verifier(lambda *pair: pytest.fail(str(pair)))
    assert faults(row, describe(record.facts_to_state, record.header), check) == []
    first = describe(record.facts[:1], record.header)
    assert {kind for kind, _ in faults(row, first, check)} == {"missing"}


def doubting(words="", fact="\0"):
    """A model that doubts these words of a sentence, and finds that fact misstated."""

    def marked(text, part):
        start = text.find(part)
        return [-5.0 if 0 <= start <= at < start + len(part) else 5.0 for at in range(len(text))]

    def judge(premise, hypothesis):
        doubted = marked(hypothesis, words)
        return entailment.Answer(min(doubted), marked(premise, fact), doubted)

    return verifier(judge)


def test_doubted_words_are_a_claim_unless_they_misstate_a_fact():
    text = TRUE.replace("Arlo is", "The award-winning Arlo is")
    assert faults(DESK, text, doubting("award-winning")) == [("claim", "award-winning")]
    text = TRUE.replace("weighs", "carries")
    [fault] = verdict(DESK, text, doubting("carries", "weight kg: 28.5")).faults
    assert fault == ("relation", "carries 28.5 kg", Fact("Arlo", "weight_kg", "28.5"))


def test_the_model_may_find_a_value_in_other_words_but_no_number():
    row = {"name": "Arlo", "price range": "low", "legs": "4"}
    assert faults(row, "Arlo is cheap.", doubting()) == [("missing", "4")]
    assert ("missing", "low") in faults(row, "Arlo is dear.", doubting(fact="price range: low"))


def test_a_tables_examples_vouch_for_their_own_wording_only():
    rows = [{"name": f"Lamp{n}", "price": 20 + n} for n in range(12)]
    taught = [x | {"text": f"{x['name']} delights for {x['price']} coins."} for x in rows]
    check = verifier(lambda *_: -5.0, DataProfile.learn(d2t_jax.read(taught)))
    assert faults(rows[0], "Lamp0 delights for 20 coins.", check) == []
    assert faults(rows[0], "Lamp0 never delights for 20 coins.", check)
    assert faults(rows[0], "Lamp0 delights for 20 coins, and glows.", check) == [("claim", "glows")]


def test_a_value_that_is_there_only_as_a_subject_does_not_state_its_fact():
    facts = (Fact("Ada", "nationality", "France"), Fact("France", "capital", "Paris"))
    check = doubting(fact="nationality: France")
    [found] = check([Record(facts)], ["Meet Ada. Paris rules France."])
    assert found.faults == (("missing", "France", facts[0]),)


def test_a_pair_that_was_cut_is_said_to_be():
    check = verifier(lambda *_: entailment.Answer(5.0, is_cut=True))
    assert verdict(DESK, TRUE, check).unchecked == "too long"


def asked(facts, text):
    pairs = []
    verifier(lambda *pair: pairs.append(pair) or 5.0)(
        [Record(tuple(map(Fact._make, facts)))], [text]
    )
    return pairs


def test_a_sentence_is_shown_only_the_facts_that_bear_on_it():
    facts = [("Arlo", f"part{n}.code", f"Z{n}Q") for n in range(100, 400)]
    facts += [
        ("Arlo", "battery.type", "Li-Ion 820 mAh, removable"),
        ("Arlo", "launched", "2007-10-03"),
    ]
    [(first, _), (second, _)] = asked(facts, "Arlo came on 3 October 2007. Its battery comes out.")
    assert first == "Arlo | launched: 3 October 2007"
    assert second == "Arlo | battery type: Li-Ion 820 mAh, removable"


def test_a_pronoun_is_given_the_subject_that_it_follows():
    facts = [("Ada", "birthPlace", "Leeds"), ("Ada", "job", "poet"), ("Leeds", "river", "Aire")]
    pairs = asked(facts, "Ada hails from Leeds. She wrote as a poet. Leeds sits by the Aire.")
    assert [x for _, x in pairs][1:] == ["(Ada) She wrote as a poet.", "Leeds sits by the Aire."]


@pytest.mark.parametrize(
    ("column", "true", "false"),
    [("battery_mAh", "14 mAh", "14 Ah"), ("cases (per million)", "14 per million", "14 million")],
)
def test_the_unit_in_a_columns_name_is_read_whole(column, true, false):
    row = {"name": "Arlo", column: "14"}
    assert faults(row, f"Arlo has {true}.") == []
    assert faults(row, f"Arlo has {false}.")


def test_another_language_is_named_and_never_shown_to_the_model(caplog):
    check = verifier(lambda *question: pytest.fail(str(question)))
    row = {"Name": "Arlo", "Breite (cm)": "140", "Höhe (cm)": "75"}
    text = "Der schöne Arlo hat eine Breite von {} und eine Höhe von {}."
    assert faults(row, text.format("140 cm", "75 cm"), check) == []
    assert faults(row, text.format("140 mm", "75 cm"), check) == [("unit", "140 mm")]
    assert faults(row, text.format("75 cm", "140 cm"), check)[0][0] == "relation"
    assert verdict(row, text.format("140 cm", "75 cm"), check).unchecked == "not English"
    assert caplog.text.count("are not in English") == 1


def test_terse_texts_are_english_and_the_language_is_decided_once():
    check, row = verifier(lambda *question: -9.0), {"product": "Mug", "colour": "red", "price": "9"}
    for text in ("Mug: red, 9 euros. Dishwasher-safe, handmade.", "Mug: red, 9. Très chic!"):
        assert faults(row, text, check)[-1][0] == "claim"
        assert not verdict(row, text, check).unchecked
    assert check(d2t_jax.read(row, language="fr"), ["Mug: red, 9."])[0].unchecked


def test_it_accepts_what_a_run_has_learned():
    row, text = {"name": "Arlo", "colour": "GRY"}, "Arlo is grey."
    taught = DataProfile(phrases={"colour": {"GRY": ["grey"]}})
    assert faults(row, text) == [("missing", "GRY")]
    assert faults(row, text, verifier(profile=taught)) == []


def test_it_can_join_the_checks_of_a_guard():
    class Muddled(System):
        def write(self, records, places):
            best, spare = (Candidate(x, 0, False) for x in (TRUE.replace("kg", "g"), TRUE))
            return (Output(record, [best], spares=[spare]) for record in records)

    checks = default_checks(DataProfile())
    for added, is_mended in (([], False), ([verifier()], True)):
        guard = Guard(Muddled(), [*checks, *added], reranks=True)
        assert (guard.generate(d2t_jax.read(DESK)) == [TRUE]) == is_mended


PIECES = [*TRUE.split(), *"(),.;%$5É北_\n", "not", "the", "yes", "no", "1st"]
PHRASES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map(" ".join).filter(str.strip)


@given(
    st.lists(st.builds(Fact, PHRASES, PHRASES, PHRASES), min_size=1, max_size=4),
    st.lists(st.sampled_from(PIECES), max_size=30),
    st.randoms(use_true_random=True),
)
def test_any_text_gets_a_verdict_that_quotes_it_or_its_data(facts, words, rng):
    for part in (part for fact in facts for part in fact):
        words.insert(rng.randint(0, len(words)), part)
    text = " ".join(words)
    [found] = verifier(lambda *_: rng.uniform(-7, 5))([Record(tuple(facts))], [text])
    assert 0 <= found.score <= 1
    json.dumps([fault._asdict() for fault in found.faults])
    for kind, quoted, _ in found.faults:
        assert kind in ("missing", "number", "unit", "relation", "claim", "repetition")
        assert kind == "missing" or all(part in text for part in quoted.split(", "))


def test_one_alignment_serves_the_guards_check_the_rules_and_the_verifier(monkeypatch):
    searched, search = [], Matcher._search
    monkeypatch.setattr(Matcher, "_search", lambda *x: searched.append(x[2]) or search(*x))
    profile, records = DataProfile(), d2t_jax.read(DESK)
    checks = [*default_checks(profile), verifier(profile=profile)]
    for check in [*checks, functools.partial(check_rules, profile)]:
        assert check(records, [TRUE])[0].ok
    assert searched == [TRUE]
