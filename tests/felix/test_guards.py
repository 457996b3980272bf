"""An editor with random weights tries everything, so what survives it is guaranteed."""

import functools
import itertools
import re

import numpy as np
import pytest

from d2t_jax.config import EditSettings
from d2t_jax.data.records import Fact, Record
from d2t_jax.inputs.templates import Templates
from d2t_jax.matching import Matcher
from d2t_jax.systems.felix.content_ordering import ContentOrdering
from d2t_jax.systems.felix.editor import Editor, Felix
from d2t_jax.systems.felix.editor_training import initial_felix
from d2t_jax.systems.felix.fusing import Editing
from d2t_jax.systems.felix.lexicalizer import Lexicalizer
from d2t_jax.systems.felix.surface import content_words
from d2t_jax.systems.felix.tagging import EditInput
from tests import tiny

VALUES = ["Ada Harper-Parker", "1,231.2 (abc)", "Łódź 東京", "red tea Inc.", "blue and green"]
FACTS = [
    (Fact(subject, "likes", first), Fact(subject, "hates", second))
    for subject in VALUES
    for first, second in itertools.pairwise(VALUES)
    if subject not in (first, second)
]
TEMPLATES = Templates({verb: [f"<subject> {verb} <object>."] for verb in ("likes", "hates")})
TEXTS = [" ".join(map(TEMPLATES.first, facts)) for facts in FACTS]
REQUESTS = list(map(EditInput, TEXTS, FACTS))
unguarded = functools.partial(EditSettings, mend=False, keep_words=False)


@pytest.fixture(scope="module")
def editor(felix_bert):
    keys = {"model__kind": "felix", "model__name": felix_bert, "edit__window": 64}
    start = initial_felix(tiny.config(**keys, edit__max_insertion=1, edit__order_prior=0))
    model = Felix(
        start.config, start.vocabulary, start.weights("tagger"), start.weights("inserter")
    )
    # Evens out the tags, of which random weights prefer one.
    model.tagger["output.kernel"] *= 0.1
    model.tagger["output.kernel"] = model.tagger["output.kernel"].at[:4].set(np.eye(4) * 3)
    return functools.partial(Editor, model, precision="float32")


def all_edits(editor, requests=REQUESTS):
    found = [[] for _ in requests]
    editor.edit(requests, lambda position, edit: found[position].append(edit))
    return found


def system_of(editor, settings, fluency=None, **more):
    lexicalizer = Lexicalizer(TEMPLATES, fluency, settings)
    return Editing(lexicalizer, editor(settings), fluency, settings, **more)


def test_the_candidates_are_the_distinct_edits_of_each_boldness_in_turn(editor):
    alone = [all_edits(editor(unguarded(boldness=x))) for x in (0, 1.5, -1.5, 3, -3)]
    found = all_edits(editor(unguarded(candidates=5)))
    assert len(REQUESTS) < sum(map(len, found)) < 5 * len(REQUESTS)
    for edits, *others in zip(found, *alone, strict=True):
        expected = [edit.text for some in others for edit in some]
        assert [*dict.fromkeys(edit.text for edit in edits)] == [*dict.fromkeys(expected)]


def test_texts_that_threads_share_get_the_edits_that_they_get_in_one(editor):
    each = editor(unguarded(candidates=3))
    assert all_edits(each, REQUESTS[:11] * 3) == all_edits(each, REQUESTS[:11]) * 3


def test_an_error_in_one_thread_is_raised_and_leaves_the_editor_whole(editor):
    each = editor(unguarded(candidates=3))
    before = all_edits(each, REQUESTS * 2)
    with pytest.raises(ZeroDivisionError):
        each.edit(REQUESTS * 2, lambda position, edit: 0 / position)
    assert all_edits(each, REQUESTS * 2) == before


def test_a_text_gets_no_edit_after_the_one_that_is_taken(editor):
    judged = []

    def takes_odd(position, edit):
        judged.append(position)
        return position % 2 == 1

    editor(unguarded(candidates=5)).edit(REQUESTS, takes_odd)
    assert sorted(x for x in judged if x % 2) == list(range(1, len(REQUESTS), 2))
    assert len(judged) > len(REQUESTS)


def test_int8_changes_few_edits(editor, monkeypatch):
    for module in ("models.packed", "systems.felix.editor"):
        monkeypatch.setattr(f"d2t_jax.{module}.LEAST_INT8_WIDTH", 32)
    rounded = editor(unguarded(), precision="int8")
    assert callable(rounded._tagger.pointer.dense.kernel.get_value())
    assert not callable(rounded._tagger.output.kernel.get_value())
    pairs = zip(all_edits(rounded), all_edits(editor(unguarded())), strict=True)
    assert np.mean([a == b for a, b in pairs]) > 0.5


def test_force_keep_keeps_each_value_whole(editor):
    def lost(force_keep):
        found = all_edits(editor(unguarded(force_keep=force_keep)))
        assert any(edit.changes.moved for edits in found for edit in edits)
        return [
            value
            for facts, edits in zip(FACTS, found, strict=True)
            for value in (facts[0].subject, *(fact.object for fact in facts))
            for edit in edits
            if value not in edit.text
        ]

    assert lost("off")
    assert not lost("whole")


def test_force_keep_by_tags_deletes_no_token_of_a_value(editor):
    found = all_edits(editor(unguarded(force_keep="tags")))
    deleted = " ".join(run for edits in found for edit in edits for run in edit.changes.deleted)
    assert deleted
    assert set(deleted.replace(".", " ").split()) <= {"likes", "hates"}


def test_only_linking_words_come_and_go(editor):
    def changed(keep_words):
        found = all_edits(editor(EditSettings(force_keep="off", keep_words=keep_words)))
        edits = [(text, x.text) for text, some in zip(TEXTS, found, strict=True) for x in some]
        assert any(before != after for before, after in edits)
        return [x for x in edits if content_words(x[0]).keys() != content_words(x[1]).keys()]

    assert changed(keep_words=False)
    assert not changed(keep_words=True)


def test_at_a_seam_nothing_moves_and_only_a_known_link_comes(editor):
    settings = EditSettings()
    outputs = list(system_of(editor, settings).stream(map(Record, FACTS)))
    assert any({"refused", "kept"} & x.steps[1].keys() for x in outputs)
    for output, (first, second) in zip(outputs, FACTS, strict=True):
        start = re.escape(f"{first.subject} likes {first.object.removesuffix('.')}")
        link = rf"\.?,? (and|(and )?(?i:it|he|she)|{re.escape(first.subject)})"
        assert re.fullmatch(rf"{start}{link} hates {re.escape(second.object)}\.?", output.text)


@pytest.mark.parametrize("guard", [{"force_keep": "whole"}, {"force_keep": "off", "discard": True}])
def test_a_guarded_text_states_every_value_however_long(editor, guard):
    settings = unguarded(**guard, window=40, group_facts=False)
    many = tuple(Fact(f"Bo {n}", "likes", f"tea {n + 100}") for n in range(25))
    huge = (FACTS[0][0], Fact("Cy", "likes", "jazz " * 80), FACTS[0][1])
    records = [Record(facts) for facts in (*FACTS, many, huge)]
    outputs = list(system_of(editor, settings).stream(records))
    assert [Matcher().match(x.record.facts, x.text).missing for x in outputs] == [[]] * len(records)
    assert len(outputs[-2].steps[-1]["text"]) < len(outputs[-2].text) / 2
    assert outputs[-1].steps[1]["refused"] == "the text exceeds edit.window"


def test_the_most_fluent_candidate_may_be_the_unedited_text(editor):
    settings = unguarded(candidates=3)

    def texts(sign):
        def fluency(some):
            return [sign * (text in TEXTS) for text in some]

        system = system_of(editor, settings, fluency)
        return system.generate(map(Record, FACTS))

    assert texts(+1) == TEXTS
    assert texts(-1) != TEXTS


@pytest.mark.parametrize("keep_words", [True, False])
def test_a_reordered_text_states_every_value(editor, keep_words):
    def backwards(texts):
        return [list(range(len(units)))[::-1] for units in texts]

    settings = EditSettings(keep_words=keep_words, boldness=-100)
    system = system_of(editor, settings, content_ordering=ContentOrdering(False, True, backwards))
    steps = [Record(facts, text_so_far=TEMPLATES.first(facts[0])) for facts in FACTS]
    outputs = list(system.stream([*map(Record, FACTS), *steps]))
    assert not any(Matcher().match(x.record.facts, x.text).missing for x in outputs)
    assert any(x.text.index("hates") < x.text.index("likes") for x in outputs)
