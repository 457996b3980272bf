import pytest
from etils import epath
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.augmentation import preview
from d2t_jax.augmentation.mixing import mix_in
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.strategies import Augmentation, Augmenter
from d2t_jax.data.records import Fact, Record
from tests import tiny

PEOPLE = [
    ("Nora_Quill", "Lisbon", "61"),
    ("Tom_Reed", "Quito", "74"),
    ("Ida_Marsh", "Perth", "58"),
    ("Omar_Vance", "Oslo", "90"),
]


def person(name, city, weight, wording="{} of {} weighs {} kg."):
    facts = (Fact(name, "city", city), Fact(name, "weight", weight))
    return Record(facts, (wording.format(name.replace("_", " "), city, weight),))


def swapped(records, **keys):
    return Augmenter(records, tiny.CODEC, AugmentSettings("swap", **keys)).augment({}, 4)


@given(st.integers(0, 2**31 - 1))
def test_a_copy_is_the_text_that_its_new_facts_would_have_had(seed):
    records = [person(*each) for each in PEOPLE]
    copies, report = swapped(records, seed=seed, copies=3)
    assert report["swap"].made + report["swap"].skipped == 12
    assert copies
    for copy in copies:
        new = copy.as_record(records)
        (name, _, city), (same_name, _, weight) = new.facts
        assert name == same_name
        assert new.facts != records[copy.record].facts
        assert new == person(name, city, weight)
        assert all(
            value in column
            for value, column in zip((name, city, weight), zip(*PEOPLE, strict=True), strict=True)
        )


def test_a_value_stays_if_part_of_it_would_be_left_behind_or_it_is_in_other_words():
    odd = person("Nora_Quill", "Lisbon", "6", "{} of {} is light. Quill weighs six kg.")
    records = [odd, *(person(*each) for each in PEOPLE[1:])]
    copies = [copy for copy in swapped(records, copies=8).copies if copy.record == 0]
    assert copies
    for copy in copies:
        city = copy.facts[0][2]
        assert copy.as_record(records) == person(
            "Nora_Quill", city, "6", "{} of {} is light. Quill weighs six kg."
        )


def test_a_value_that_takes_an_article_is_swapped_only_for_another_such():
    records = [
        person("Nora_Quill", "Hague", "61", "{} of the {} weighs {} kg."),
        *(person(*each) for each in PEOPLE[1:]),
    ]
    for copy in swapped(records, copies=8).copies:
        assert ("Hague" in copy.text) == (copy.record == 0)


def test_a_stored_copy_is_trained_on_and_shown_with_its_own_input(tmp_path):
    records, settings = [person(*each) for each in PEOPLE], AugmentSettings("swap")
    swapped(records).write(epath.Path(tmp_path))
    copies = Augmentation.read(epath.Path(tmp_path)).copies
    own = [copy.as_record(records) for copy in copies]
    examples = mix_in(records, copies, tiny.CODEC, settings.erase_side).examples
    assert own
    assert list(examples) == [tiny.CODEC.example(each) for each in (*records, *own)]

    original, family = records[copies[0].record], [(copies[0], own[0])]
    assert preview.merged(original, family) == [original, own[0]]
    shown = [*preview.lines(original, family, tiny.CODEC.settings, colour=False)]
    assert [line[:12].strip() for line in shown if "{+" in line] == ["swap input", "swap"]


@pytest.mark.parametrize(
    ("facts", "text"),
    [
        ([("Jet_Li", "city", "Rome")], "Jet Li is from Rome. Li acts."),
        ([("Ada", "city", "Indonesia")], "Ada, an Indonesian, is from Indonesia."),
        ([("Ada", "city", "Ohio"), ("Ada", "home", '"Ohio"')], "Ada of Ohio lives in Ohio."),
        ([("Ada", "city", "Rome")], "Ada of Rome is a Rome native."),
    ],
)
def test_a_value_that_cannot_be_swapped_cleanly_stays(facts, text):
    own = (*(Fact(*x) for x in facts), Fact(facts[0][0], "weight", "9"))
    kept = "Jet Li" if "Jet" in text else facts[0][2]
    records = [Record(own, (f"{text} Weight 9.",)), *(person(*x) for x in PEOPLE)]
    copies = [copy for copy in swapped(records, copies=8).copies if copy.record == 0]
    assert copies
    assert {copy.text.count(kept) for copy in copies} == {text.count(kept)}
