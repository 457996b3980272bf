import pytest

from d2t_jax.language import ENGLISH, Language
from d2t_jax.templates import Slot, Template


@pytest.mark.parametrize(
    ("typed", "value", "language", "text"),
    [
        ("It is a <x>.", "owl", ENGLISH, "It is an owl."),
        ("It is an <x>.", "unit", ENGLISH, "It is a unit."),
        ("It is a <x>.", "owl", None, "It is a owl."),
        ("Se vende a <x> euros.", "8", Language("es"), "Se vende a 8 euros."),
        ("Il vient de <x>.", "Orléans", Language("fr"), "Il vient d'Orléans."),
        ("<x> is here. <x> stays.", "oak", ENGLISH, "Oak is here. Oak stays."),
        ("It is made by <x>.", "Acme Inc.", None, "It is made by Acme Inc."),
        ("<x> and <x>", "<x>", ENGLISH, "<x> and <x>"),
    ],
)
def test_a_value_agrees_with_its_neighbours(typed, value, language, text):
    assert Template.parse(typed).fill({"x": value}, language) == text


def test_parts_and_notation_give_the_same_template():
    template = Template.of(Slot("subject"), " was", " born in ", Slot("object"), ".")
    assert template == Template.parse(str(template)) == Template.of(*template.parts)
    assert Template.of("<subject>").slots == ()
