import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Record
from d2t_jax.models.felix import DELETE, KEEP
from d2t_jax.systems.felix.labels import Labeller, align
from d2t_jax.systems.felix.surface import new_fault
from d2t_jax.systems.felix.token_edits import Edit, InserterInput, changes, spell

WORDS = ["Ada", "Bo", "likes", "and", "the", "tea", ".", ",", "abc", "a-b", "12", "東", "[MASK]"]
texts = st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join)
methods = st.sampled_from(["nearest", "runs"])


def edit_between(vocabulary, source, target, method="runs"):
    pieces = vocabulary.split(source)
    return pieces, align(pieces, vocabulary.split(target), method, vocabulary), vocabulary


@given(texts, texts, methods, st.integers(1, 4))
def test_labels_rebuild_the_target_of_any_accepted_pair(vocabulary, source, target, method, most):
    settings = EditSettings(alignment=method, max_insertion=most, mend=False)
    found = Labeller(vocabulary, settings, 128).label_all([Record((), (target,), source=source)])
    assert len(found.examples) + sum(found.counts.values()) == 2
    for labels in found.of_stage("tagger"):
        inserted = iter([x for each in found.of_stage("inserter") for x in each["wanted"] if x])
        place, rebuilt, visited = 0, [], []
        while True:
            visited.append(place)
            rebuilt.append(labels["tokens"][place])
            rebuilt += [next(inserted) for _ in range(labels["tags"][place] - KEEP)]
            if not (place := labels["pointers"][place]):
                break
        assert rebuilt == vocabulary.split(target).ids
        assert sorted(visited) == list(np.flatnonzero(labels["tags"] != DELETE))
        assert labels["tags"].max() <= KEEP + most


@given(st.text(max_size=30), methods)
def test_a_text_that_is_kept_keeps_every_character(vocabulary, text, method):
    assert spell(*edit_between(vocabulary, text, text, method)) == text


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("Łódź  under–17 is in Bo. Bo likes tea.", "Łódź  under–17 is in Bo, which likes tea."),
        ("Ada likes 'Bo'. Bo is in (a) 1,2.", "Ada likes 'Bo' which is in (a) 1,2."),
        ('Bo likes "tea". Ada likes Bo.', 'Ada likes Bo which likes "tea".'),
        ("Ada likes 12 €. Ada likes A-. Ada is Bo.", "Ada likes 12 € and likes A- and is Bo."),
        ("Ada likes tea. Ada likes .NET", "Ada likes tea and .NET"),
        ("東 likes tea. 京 likes 東.", "京 likes 東, which likes tea."),
    ],
)
def test_an_edit_is_spelled_as_its_source_is(vocabulary, source, target):
    assert spell(*edit_between(vocabulary, source, target)) == target


def test_changes_are_named_in_words(vocabulary):
    source, target = "Bo likes tea and jazz. Ada hates Cy.", "Ada hates Cy, Bo likes tea and jazz."
    found = changes(*edit_between(vocabulary, source, target))
    assert found == (["Bo likes tea and jazz."], ["."], ["Ada hates Cy"], [","])


def test_the_inserter_sees_masks_and_then_what_was_deleted(vocabulary):
    source = vocabulary.split("Ada likes tea. Ada hates jazz")
    edit = Edit([0, 1, 2, 3, 6, 7, 8], [[], [], [], [7], [], [], []])
    gaps = InserterInput.of(source.ids, edit, vocabulary)
    shown = " ".join(vocabulary.tokens[token] for token in gaps.tokens)
    assert shown == "[CLS] Ada likes tea [MASK] [unused1] . Ada [unused2] hates jazz [SEP]"
    assert (gaps.masks, gaps.types) == ([4], [0] * 5 + [1] * 4 + [0] * 3)


def test_balanced_tags_weigh_the_same_in_sum(vocabulary):
    pair = Record((), ("Ada likes tea and jazz.",), source="Ada likes tea. Ada likes jazz.")
    found = Labeller(vocabulary, EditSettings(balance_tags=True), 64).label(pair).tagger
    sums = np.bincount(found["tags"], found["weights"])[DELETE:]
    np.testing.assert_allclose(sums, [len(found["tags"]) / 3] * 3, rtol=1e-6)


def test_plain_words_hold_no_name_number_piece_or_contrast(vocabulary):
    plain = {
        token
        for token, is_plain in zip(vocabulary.tokens, vocabulary.plain, strict=True)
        if is_plain
    }
    assert plain >= {"and", "which", "It", ","}
    assert not plain & {"Ada", "1", "##a", "but", "[MASK]", "[unused1]"}


@pytest.mark.parametrize(
    ("edited", "fault"),
    [
        ("Bora Bora is in Oz, which is far.", None),
        ("Bora Bora is in Oz and and is far.", "a doubled word"),
        ("Bora Bora is in Oz,. Oz is far.", "broken punctuation"),
        ("Bora Bora is in Oz and is far", "broken punctuation"),
        ("Bora Bora is in Oz. which is far.", "a sentence in lower case"),
        ("Bora Bora is in far Oz which is.", "an unfinished phrase"),
        ("Bora Bora is in Oz and the is far.", "words that do not join"),
        ("Bora Bora is in Oz, It is far.", "a capital within a sentence"),
        ("Bora Bora is in (Oz, which is far.", "an open bracket or quote"),
    ],
)
def test_only_a_new_fault_counts(edited, fault):
    assert new_fault("Bora Bora is in Oz. Oz is far.", edited) == fault
