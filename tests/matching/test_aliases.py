import json

import pytest

from d2t_jax.data.records import Fact, Record
from d2t_jax.matching import Matcher

PEOPLE = ["Ada", "Bo", "Cyril", "Dora"]


def taught(predicate, value, *templates):
    return [
        Record((Fact(name, predicate, value),), tuple(each.format(name) for each in templates))
        for name in PEOPLE
    ]


RECORDS = [
    *taught("nation", "United_States", "{} is an American citizen.", "{} is in the United States."),
    *taught("nation", "France", "{} loves wine.", "{} is a citizen of France."),
    *taught("city", "Albany,_Georgia", "{} lives in Albany."),
    *taught("eats", "bread, jam, eggs", "{} eats bread."),
    *taught("born", "1930", "{} was born in 1931."),
    *taught("familyFriendly", "yes", "{} is kid friendly."),
    *taught("familyFriendly", "no", "{} is adult friendly."),
]


@pytest.fixture(scope="module")
def matcher():
    return Matcher.learn(RECORDS)


def test_names_variants_and_rewordings_are_learned_and_nothing_else(matcher):
    assert matcher.aliases == {
        "Albany, Georgia": ["Albany"],
        "United States": ["American"],
        "familyFriendly: yes/no": ["kid friendly"],
    }


def test_aliases_survive_json(matcher):
    facts, text = [Fact("Eve", "nation", "United_States")], "Eve is American."
    restored = Matcher(json.loads(json.dumps(matcher.aliases)))
    assert restored.match(facts, text).stated["United_States"] == [(7, 15)]
    assert Matcher().match(facts, text).missing == ["United_States"]


@pytest.mark.parametrize(
    ("predicate", "value", "text", "stated"),
    [
        ("nation", "United_States", "Eve is South American.", False),
        ("city", "Albany,_Georgia", "Eve lives in Albany, Oregon.", False),
        ("city", "Albany,_Georgia", "In Albany, Eve lives.", True),
        ("familyFriendly", "no", "Eve is not kid-friendly.", True),
        ("familyFriendly", "yes", "Eve is not kid-friendly.", False),
    ],
)
def test_an_alias_is_read_in_its_context(matcher, predicate, value, text, stated):
    assert (not matcher.match([Fact("Eve", predicate, value)], text).missing) == stated


def test_an_alias_takes_no_literal_mention_from_another_value(matcher):
    facts = [Fact("Eve", "nation", "United_States"), Fact("Eve", "food", "American")]
    assert matcher.match(facts, "Eve cooks American food.").missing == ["United_States"]


def test_a_name_that_comes_with_other_values_too_is_no_alias():
    others = taught("nation", "Brazil", "{} is an American in Brazil.")
    assert "United States" not in Matcher.learn([*RECORDS, *others]).aliases


def test_an_alias_does_not_excuse_a_copy_that_damages_the_value(matcher):
    facts = [Fact("Eve", "nation", "United_States")]
    assert matcher.keeps(facts, "Eve is American.", "Eve is from the United States.")
    assert not matcher.keeps(facts, "Eve is American.", "Eve is tall.")
    assert not matcher.keeps(
        facts, "Eve, of the United States.", "American Eve, of the United Slates."
    )


def test_part_of_a_common_phrase_is_no_alias():
    records = [Record((Fact(x, "colour", "light blue"),), (f"{x} is light.",)) for x in "WXYZ"]
    assert Matcher.learn(records).aliases == {}
