import pytest

from d2t_jax.language import Language
from d2t_jax.templates import Kind, Slot, Template
from d2t_jax.templates.shortening import shortenings

KINDS = {"x": Kind.SUBJECT, "n": Kind.FIGURE, "m": Kind.FIGURE}


def shorter(text, code="en"):
    template = Template.parse(text)
    slots = (Slot(slot.name, kind=KINDS.get(slot.name, Kind.WORD)) for slot in template.slots)
    return set(map(str, shortenings(template.with_slots(slots), Language(code))))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<x> is a <a> <b> made of <c>.", {"<x> is a <b> made of <c>.", "<x> is a <a> <b>."}),
        ("It weighs <n> g and costs <m> euros.", {"It weighs <n> g.", "It costs <m> euros."}),
        ("<x> is <a>. It weighs <n> g.", {"<x> is <a>.", "<x> weighs <n> g."}),
        ("At <n> g, it costs <m> euros.", {"It costs <m> euros."}),
        ("The <a> <x> costs <m> euros.", {"<x> costs <m> euros."}),
    ],
)
def test_one_cut_leaves_whole_sentences(text, expected):
    assert shorter(text) == expected


@pytest.mark.parametrize(
    ("text", "false"),
    [
        ("Without its <a>, it weighs <n> g.", "It weighs <n> g."),
        ("It costs <m> euros, but only in summer.", "It costs <m> euros."),
        ("It has no <a> lid and straps of <b>.", "It has straps of <b>."),
    ],
)
def test_no_cut_drops_words_that_restrict_the_rest(text, false):
    assert false not in shorter(text)


@pytest.mark.parametrize(
    ("text", "broken", "code"),
    [
        ("<x> is a <a> lamp, listed at <n>.", "<x> listed at <n>.", "en"),
        ("<x> is made of <a> and painted <b>.", "<x> painted <b>.", "en"),
        (
            "You can visit <x>, a port in <a>, from <n>.",
            "You can visit <x> and a port in <a>.",
            "en",
        ),
        ("<x> lies in <a>, <b>, near <c>.", "<x> lies in <a> and <b>.", "en"),
        ("<a> and <b> met in <c>.", "<a>.", "en"),
        ("<a> and <b> met in <c>.", "<b> met in <c>.", "en"),
        ("<x> is a <a>, soft <b>.", "<x> is a <a>.", "en"),
        ("<a> und <b> spielten in <c>.", "<a>.", "de"),
    ],
)
def test_no_cut_leaves_a_fragment_or_makes_a_list(text, broken, code):
    assert broken not in shorter(text, code)


def test_a_list_that_loses_its_end_gets_its_and_back():
    assert "<x> has a lid of <a> and a strap of <b>." in shorter(
        "<x> has a lid of <a>, a strap of <b> and a base of <c>."
    )


def test_german():
    assert shorter("<x> ist ein <a>er <b> aus <c>.", "de") == {
        "<x> ist ein <b> aus <c>.",
        "<x> ist ein <a>er <b>.",
    }
    assert shorter("Er wiegt <n> kg und kostet <m> Euro.", "de") == {
        "Er wiegt <n> kg.",
        "Er kostet <m> Euro.",
    }
