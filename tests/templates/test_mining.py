import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.data.records import Fact
from d2t_jax.language import ENGLISH, Language
from d2t_jax.matching import Matcher
from d2t_jax.templates import Kind, Slot, Template
from d2t_jax.templates.mining import mine, other_answer

CELLS = {"maker": "Acme Inc.", "weight": "1200", "town": "New York", "waterproof": "no"}
FACTS = [Fact("Vela", *cell) for cell in CELLS.items()]
PIECES = ["Vela", "Acme Inc.", "1,200", "New York", "York", "not waterproof", "is", "It", ",", "."]


def test_each_value_gets_a_slot_of_its_kind():
    text = "Vela, which Acme Inc. makes, weighs 1,200 g and is not waterproof."
    template = mine(Matcher().match(FACTS, text))
    assert [(slot.words, slot.kind) for slot in template.slots] == [
        ("Vela", Kind.SUBJECT),
        ("Acme Inc.", Kind.WORD),
        ("1,200", Kind.FIGURE),
        ("not waterproof", Kind.ANSWER),
    ]
    assert template.fill({"Vela": "Ora", "Acme Inc.": "Bo"}).startswith("Ora, which Bo makes,")


def test_a_stop_that_ends_the_sentence_stays_when_its_value_goes():
    template = mine(Matcher().match(FACTS, "Vela is by Acme Inc. It is new."))
    assert template.fill({"Acme Inc.": "Bo"}) == "Vela is by Bo. It is new."


@given(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join))
def test_a_mined_template_gives_its_text_back(text):
    assert mine(Matcher().match(FACTS, text)).fill({}) == text


@pytest.mark.parametrize(
    ("before", "words", "after", "language", "text"),
    [
        ("It is ", "foldable", ".", ENGLISH, "It is not foldable"),
        ("It is ", "not foldable", " and weighs 2 kg.", ENGLISH, "It is foldable"),
        ("It has a ", "lid", ".", ENGLISH, "It has no lid"),
        ("Er ist ", "klappbar", " und wiegt 2 kg.", Language("de"), "Er ist nicht klappbar"),
        ("It is red and ", "foldable", ".", ENGLISH, ""),
        ("It is a ", "foldable", " chair for two.", ENGLISH, ""),
        ("It is a ", "foldable", ", light chair.", ENGLISH, ""),
        ("It is ", "washable", " at 40 degrees.", ENGLISH, ""),
        ("Er ist ", "klappbar", " im Stehen.", Language("de"), ""),
    ],
)
def test_an_answer_is_turned_only_where_one_word_denies_it_alone(
    before, words, after, language, text
):
    template = Template.of(before, Slot("a", words=words, kind=Kind.ANSWER), after)
    assert "".join(other_answer(template, 0, language) or ()) == text
