import dataclasses
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d2t_jax import read
from d2t_jax.config import EditSettings, load_config
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.inputs.templates import Templates
from d2t_jax.runs.lifecycle import load_system, train_run
from d2t_jax.systems.felix.editor import Edited
from d2t_jax.systems.felix.entities import TYPES, marks
from d2t_jax.systems.felix.fusing import Editing
from d2t_jax.systems.felix.lexicalizer import Lexicalizer
from d2t_jax.systems.felix.pairs import text_pairs
from d2t_jax.systems.felix.phrasings import phrasings
from d2t_jax.systems.felix.shortest_join import ShortestJoin
from d2t_jax.systems.felix.stages import stored_pairs
from d2t_jax.systems.felix.token_edits import Changes
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.saved_model import SavedModel
from tests import tiny

FACTS = (Fact("Ada", "likes", "tea"), Fact("Ada", "hates", "jazz"), Fact("Ada", "likes", "red"))
TEMPLATES = Templates({verb: [f"<subject> {verb} <object>."] for verb in ("likes", "hates")})


def chained(records):
    return [f"Ada {' and '.join(f'{x.predicate} {x.object}' for x in y.facts)}." for y in records]


def pairs_from(teacher):
    settings = EditSettings(mark_entities=True)
    lexicalizer = Lexicalizer(TEMPLATES, None, settings)
    return text_pairs([Record(FACTS, ("Not used.",))], lexicalizer, settings, teacher)


def test_a_pair_leads_from_the_teachers_text_to_its_text_for_one_more_fact():
    assert [(x.source, *x.references, x.facts) for x in pairs_from(chained)] == [
        ("Ada likes tea. Ada hates jazz.", "Ada likes tea and hates jazz.", FACTS[:2]),
        (
            "Ada likes tea and hates jazz. Ada likes red.",
            "Ada likes tea and hates jazz and likes red.",
            FACTS,
        ),
    ]


@pytest.mark.parametrize("damage", [("jazz", "it"), ("tea", "tea 12"), ("likes", "likes likes")])
def test_a_faulty_text_of_the_teacher_is_never_taught(damage):
    assert not pairs_from(lambda records: [x.replace(*damage) for x in chained(records)])


@given(st.lists(st.sampled_from(["Ada", "Bo", "tea", "jazz", "and", "."]), min_size=1, max_size=12))
def test_tokens_share_a_number_if_and_only_if_they_name_one_value(vocabulary, words):
    text, facts = " ".join(words), [Fact("Ada", "likes", "tea"), Fact("Bo", "likes", "jazz")]
    source = vocabulary.split(text)
    numbers, types = marks(source, facts)
    from_the_end = list(dict.fromkeys(x for x in words[::-1] if x not in ("and", ".")))
    assert numbers[1:-1] == [from_the_end.index(x) + 1 if x in from_the_end else 0 for x in words]
    assert max(types) < TYPES


class Scripted(ShortestJoin):
    def __init__(self, texts):
        self.texts, self.asked = texts, []

    def edit(self, requests, judge):
        for text in self.texts:
            self.asked.append(text)
            if judge(0, Edited(text, Changes([], [], [], []))):
                break


@pytest.mark.parametrize(("sound", "asked"), [(0, 1), (1, 2), (None, 3)])
def test_the_check_takes_the_first_true_edit_or_else_none(sound, asked):
    facts = (Fact("Ada", "height", "170"), Fact("Ada", "weight", "60"))
    true, false = (f"Ada has height {a} and weight {b}." for a, b in [(170, 60), (60, 170)])
    editor = Scripted([true if n == sound else false for n in range(3)])
    settings = EditSettings(keep_words=False, candidates=3, choose_by="check")
    known = {*phrasings(facts, true), *phrasings(facts, false)}
    lexicalizer = Lexicalizer(Templates(), None, settings)
    system = Editing(lexicalizer, editor, None, settings, phrasings=known)
    [output] = system.stream([Record(facts)])
    assert len(editor.asked) == asked
    if sound is None:
        assert output.text == "Ada has a height of 170. Ada has a weight of 60."
        assert output.steps[-1]["refused"].startswith("relation: ")
    else:
        assert output.text == true


@pytest.fixture(scope="module")
def keys(felix_bert, tiny_inputs):
    return {
        **{"data.path": tiny_inputs["data__path"], "model.name": felix_bert, "edit.layers": 1},
        **{"edit.window": 32, "edit.group_facts": False, "train.precision": "float32"},
        **{"train.learning_rate": 0.003, "train.epochs": 8},
    }


def test_felix_learns_its_teachers_way_and_resumes_without_it(keys, trained_run, tmp_path):
    teacher = shutil.copytree(trained_run, tmp_path / "teacher")
    config = load_config("felix_webnlg", keys | {"edit.teacher": teacher})
    train_run(config, run := tmp_path / "run", final_test=False)
    assert all(len(pair.facts) > 1 for pair in stored_pairs(RunFolder(run))["train"])
    [text] = load_system(str(run)).generate([Record(FACTS[:2])])
    assert re.fullmatch(r"Ada likes tea and (Ada )?hates jazz\.", text)
    shutil.rmtree(teacher)
    shutil.rmtree(run / "inserter")
    train_run(config, run, final_test=False)
    assert load_system(str(run)).generate([Record(FACTS[:2])]) == [text]


def test_the_references_make_up_for_a_useless_teacher(keys, tiny_inputs, tmp_path):
    teacher = tmp_path / "teacher.py"
    teacher.write_text(
        "from d2t_jax.config import load_config\n"
        f"get_config = lambda: load_config('teacher_webnlg', {{'train.max_steps': 1, "
        f"'model.name': {str(tiny_inputs['model__name'])!r}, 'decode.length_factor': 0}})"
    )
    config = load_config("felix_webnlg", keys | {"edit.teacher": teacher, "train.max_steps": 2})
    train_run(config, tmp_path / "run", final_test=False)
    targets = {x.references[0] for x in stored_pairs(RunFolder(tmp_path / "run"))["train"]}
    assert targets
    records = read(f"{tiny_inputs['data__path']}/train.jsonl")
    assert targets <= {text for record in records for text in record.references}
    assert len(tiny.losses(tmp_path / "run/teacher_training")) == 1


def test_a_run_without_phrasings_cannot_check(keys, tmp_path):
    plain = {"edit.split_clauses": False, "edit.clause_pairs": False, "edit.language_model": None}
    config = load_config("felix_seams_webnlg", keys | plain | {"model.kind": "rule"})
    train_run(config, tmp_path / "run", final_test=False)
    model = SavedModel.open(str(tmp_path / "run"))
    checking = model.config.override({"edit.choose_by": "check"})
    with pytest.raises(UserError, match="no phrasings"):
        dataclasses.replace(model, config=checking).load()
