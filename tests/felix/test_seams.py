import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.records import Fact
from d2t_jax.inputs.templates import by_subject
from d2t_jax.systems.felix.tagging import EditInput

FACTS = [
    Fact("Ada", "birthPlace", "London"),
    Fact("Ada", "field", "Logic"),
    Fact("London", "country", "England"),
]
BORN, WORKS, LIES = "Ada was born in London.", "Ada works in Logic.", "London is in England."
FIELD, LAND = "The field of Ada is Logic.", "The country of London is England."
HOME = "The home of Ada is London."


@pytest.mark.parametrize(
    ("text", "sentence", "edited", "is_true"),
    [
        (BORN, WORKS, "Ada was born in London and works in Logic.", True),
        (BORN, WORKS, "Ada was born in London. She works in Logic.", True),
        (BORN, WORKS, "Ada was born in London, which works in Logic.", False),
        (BORN, LIES, "Ada was born in London, which is in England.", True),
        (BORN, LIES, "Ada was born in London, England.", True),
        (BORN, LIES, "Ada was born in London, in England.", True),
        (BORN, LIES, "Ada was born in London which in England.", False),
        (BORN, WORKS, "Ada was born in London. They works in Logic.", False),
        (BORN, FIELD, "Ada was born in London and her field is Logic.", True),
        (BORN, FIELD, "Ada was born in London, whose field is Logic.", False),
        (BORN, FIELD, "Ada was born in London and field is Logic.", False),
        (BORN, LAND, "Ada was born in London, whose country is England.", True),
        (BORN, LAND, "Ada was born in London and its country is England.", False),
        (HOME, WORKS, f"{HOME} It works in Logic.", False),
        (BORN, LIES, "Ada was born in London and is in England.", False),
        (BORN, LIES, "Ada was born in London. It is in England.", False),
        (BORN, WORKS, "Ada works in Logic and was born in London.", False),
        (
            HOME,
            WORKS,
            "The home of Ada is London and works in Logic.",
            False,
        ),
        (f"{BORN} {LIES}", WORKS, f"{BORN} London is in England and works in Logic.", False),
    ],
)
def test_a_name_goes_only_where_the_reader_can_supply_it(text, sentence, edited, is_true):
    assert (edited in EditInput(f"{text} {sentence}", FACTS, len(text) + 1).seam.texts) == is_true


def test_a_value_that_holds_a_link_or_a_full_stop_is_one_name():
    facts = [
        Fact("St. Kitts and Nevis", "owner", "Acme Inc."),
        Fact("St. Kitts and Nevis", "size", "9"),
    ]
    text = "St. Kitts and Nevis belongs to Acme Inc."
    seam = EditInput(f"{text} St. Kitts and Nevis measures 9.", facts, len(text) + 1).seam
    assert f"{text} and measures 9." in seam.texts


def test_a_text_without_a_full_stop_loses_no_character():
    seam = EditInput(f"Ada was born in London! {WORKS}", FACTS, len(BORN) + 1).seam
    assert all(text.startswith("Ada was born in London! ") for text in seam.texts)


@pytest.mark.parametrize(
    ("facts", "text", "sentence", "false"),
    [
        (
            "Ada|born|Washington, D.C.;Bob|born|Paris;Ada|died|1852",
            "Ada was born in Washington, D.C. Bob was born in Paris.",
            "Ada died in 1852.",
            "Paris and died",
        ),
        (
            "Ada|born|Rome;It Follows|made|Paris;Ada|died|1852",
            "Ada was born in Rome. It Follows was made in Paris.",
            "Ada died in 1852.",
            "Paris and died",
        ),
        (
            "Ada|born|Rome;Rome|country|Italy;Ada|died|1852",
            "Ada was born in Rome. It is in Italy.",
            "Ada died in 1852.",
            "Italy and died",
        ),
        (
            "Aromi|hasParking|no;Aromi|hasWifi|yes",
            "Aromi has no parking.",
            "Aromi has wifi.",
            "and wifi",
        ),
        (
            "Ada|born|Rome;Bob|teacher|Ada",
            "Ada was born in Rome.",
            "Bob is a student of Ada.",
            "student.",
        ),
        (
            "Ada|spouse|Bob;Bob|home|Paris",
            "Ada married Bob.",
            "Bob is located in Paris.",
            "Bob in Paris",
        ),
        (
            "Ada|born|Rome;Rome|isInDebt|yes",
            "Ada was born in Rome.",
            "Rome is in debt.",
            "Rome, debt",
        ),
        ("Ada|born|Rome;Ada|died|1852", "Ada was born in Rome", "Ada died in 1852.", "Rome It"),
        ("Ada|home|US;Ada|died|1852", "Ada lives in the U.S.", "Ada died in 1852.", "U.S and"),
    ],
)
def test_no_join_changes_the_meaning(facts, text, sentence, false):
    facts = [Fact(*fact.split("|")) for fact in facts.split(";")]
    texts = EditInput(f"{text} {sentence}", facts, len(text) + 1).seam.texts
    assert [each for each in texts if false in each] == []


def test_a_pronoun_carries_its_topic_on():
    text = f"{BORN} She works in Logic."
    facts = [*FACTS, Fact("Ada", "died", "1852")]
    texts = EditInput(f"{text} Ada died in 1852.", facts, len(text) + 1).seam.texts
    assert f"{BORN} She works in Logic and died in 1852." in texts


def test_a_fact_leads_to_the_facts_of_its_object():
    assert by_subject(FACTS[::-1]) == (FACTS[1], FACTS[0], FACTS[2])


NAMES = st.sampled_from("abcde")


@given(st.lists(st.builds(Fact, NAMES, st.sampled_from("pq"), NAMES)))
def test_grouping_keeps_every_fact_and_parts_no_subject(facts):
    ordered = by_subject(facts)
    assert sorted(ordered) == sorted(facts)
    subjects = [fact.subject for fact in ordered]
    assert subjects == sorted(subjects, key=subjects.index)
