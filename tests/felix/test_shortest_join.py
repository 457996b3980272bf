import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.config import EditSettings
from d2t_jax.data.corpora.fusion import fusion_steps
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.templates import Templates
from d2t_jax.runs.lifecycle import load_system, train_run
from d2t_jax.systems.felix.fusing import Editing
from d2t_jax.systems.felix.lexicalizer import Lexicalizer
from d2t_jax.systems.felix.shortest_join import ShortestJoin
from tests import tiny

TEMPLATES = {
    "born": ["<subject> was born in <object>."],
    "died": ["<subject> died in <object>."],
    "country": ["<subject> is located in <object>."],
    "mayor": ["The mayor of <subject> is <object>."],
    "likes": ["<subject> likes <object>."],
}
BORN = Fact("Ada", "born", "London")


def written(facts):
    settings = EditSettings()
    lexicalizer = Lexicalizer(Templates(TEMPLATES), None, settings)
    [output] = Editing(lexicalizer, ShortestJoin(), None, settings).stream([Record(tuple(facts))])
    return output


@pytest.mark.parametrize(
    ("fact", "ending"),
    [
        (Fact("Ada", "died", "1852"), " and died in 1852."),
        (Fact("London", "country", "England"), ", England."),
        (Fact("London", "mayor", "Khan"), ", whose mayor is Khan."),
        (Fact("London", "likes", "tea"), ", which likes tea."),
        (Fact("Bo", "likes", "tea"), ". Bo likes tea."),
    ],
)
def test_the_shortest_join_is_taken(fact, ending):
    assert written([BORN, fact]).text == f"Ada was born in London{ending}"


def test_a_step_says_what_changed():
    step = written([BORN, Fact("Ada", "died", "1852")]).steps[-1]
    assert step["kept"] == ["Ada was born in London", "died in 1852."]
    assert (step["deleted"], step["inserted"]) == ([". Ada"], ["and"])


NAMES = st.sampled_from(["Ada", "London", "Acme Inc.", "Łódź", "St. Ives"])


@given(st.lists(st.builds(Fact, NAMES, st.sampled_from(list(TEMPLATES)), NAMES), min_size=1))
def test_no_value_is_lost_and_no_pronoun_is_guessed(facts):
    text = written(facts).text
    assert all(fact.subject in text and fact.object in text for fact in facts)
    assert not re.search(r"(?i)\b(it|its|he|his|she|her|they|their|who)\b", text)


def test_a_run_fuses_by_the_rule_under_the_config_of_a_free_editor(tiny_inputs, tmp_path):
    keys = {"model__kind": "rule", "edit__language_model": None, "edit__keep_words": False}
    train_run(tiny.config(data__path=tiny_inputs["data__path"], **keys), tmp_path, final_test=False)
    record = Record((Fact("Ada", "likes", "tea"), Fact("Ada", "likes", "jam")))
    assert load_system(str(tmp_path)).generate([record]) == ["Ada likes tea and likes jam."]


@pytest.mark.parametrize(
    ("start", "opening"), [("first", "Ada hails from London."), ("fluent", "Ada is from London.")]
)
def test_a_fusion_step_goes_on_from_the_chosen_text(start, opening):
    smaller = Record((BORN,), ("Ada hails from London.", "Ada is from London."))
    larger = Record((BORN, Fact("Ada", "likes", "tea")), ("Ada, of London, likes tea.",))
    settings = EditSettings(start=start)

    def brevity(texts):
        return [-len(text) for text in texts]

    system = Editing(Lexicalizer(Templates(TEMPLATES), None, settings), None, brevity, settings)
    assert system.generate(fusion_steps([smaller, larger])) == [f"{opening} Ada likes tea."]
