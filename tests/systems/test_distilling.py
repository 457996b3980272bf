import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2t_jax
from d2t_jax.augmentation.recombining import recombine
from d2t_jax.data.readers import read_records
from d2t_jax.data.records import Fact, Record
from d2t_jax.runs.lifecycle import export_named
from d2t_jax.systems.seq2seq.system import load_model
from tests import tiny

KEYS = {
    **{"distill.real": 300, "distill.recombined": 40, "distill.decoder_layers": 1},
    **{"train.epochs": 30, "train.batch_size": 16, "train.learning_rate": 0.01},
    **{"train.precision": "float32", "train.best_by": "loss", "train.eval_size": 24},
    "data.keep_overlap": True,
}


def train(folder, status=0, **keys):
    flags = [f"--config.{key}={x}" for key, x in (KEYS | keys).items()]
    return tiny.call(
        "train", "--config=t5_small_fast", f"--workdir={folder}", *flags, status=status
    )


@pytest.fixture(scope="module")
def teacher(trained_run, tmp_path_factory):
    return shutil.copytree(trained_run, tmp_path_factory.mktemp("teacher") / "run")


@pytest.fixture(scope="module")
def student(teacher, tmp_path_factory):
    train(folder := tmp_path_factory.mktemp("student") / "run", **{"distill.teacher": teacher})
    return folder


def test_a_student_trains_on_its_teachers_data_with_the_guarded_texts(student, trained_run):
    taught = list(read_records(student / "distilled.jsonl"))
    real = {record.facts for record in tiny.records(400)}
    assert len([x for x in taught if x.facts in real]) > 100
    assert [x for x in taught if x.facts not in real]
    some = taught[::10]
    assert [x.references[0] for x in some] == d2t_jax.load(trained_run).generate(
        some, guard="strict"
    )


def test_a_student_has_the_teachers_encoder_and_states_new_records(student, trained_run, tmp_path):
    export_named(str(student), "hf", export := tmp_path / "export")
    small, large = load_model(str(export)), load_model(str(trained_run))
    assert (small.model_config.decoder_layers, small.decode.beam_size) == (1, 1)
    for name in large.model_config.encoder_weights():
        np.testing.assert_array_equal(small.weights[name], large.weights[name])
    texts = d2t_jax.load(export).generate_details(tiny.records(90, seed=9)[::3], guard="off")
    # A guess would state one of the 30. The toy's own count varies with the CPU's rounding.
    assert sum(not text.missing for text in texts) >= 10


def test_a_student_resumes_without_its_teacher(student, teacher, tmp_path):
    copy, hidden = shutil.copytree(student, tmp_path / "run"), teacher.rename(tmp_path / "hidden")
    try:
        train(copy, **{"distill.teacher": teacher, "train.epochs": 31})
    finally:
        hidden.rename(teacher)
    assert len(tiny.losses(copy)) > len(tiny.losses(student))
    assert json.loads((copy / "config.json").read_text())["shape"]["decoder_layers"] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"distill.teacher": "none"}, "Name a trained run with --config.distill.teacher"),
        ({"distill.teacher": "/no/such/run"}, "distill.teacher: "),
        ({"distill.decoder_layers": 3}, "The teacher has 2 decoder layers"),
        ({"model.lora_rank": 4}, "not with LoRA"),
        ({"distill.contrast": True, "train.loss": "focal"}, "Leave out train.loss"),
        ({"distill.contrast": True, "train.label_smoothing": 0.1}, "a loss of its own"),
    ],
)
def test_a_mistake_is_named_before_any_work(trained_run, tmp_path, keys, message):
    _, error = train(tmp_path / "run", status=2, **{"distill.teacher": trained_run} | keys)
    assert message in error
    assert not (tmp_path / "run").exists()


@given(st.integers(0, 2**20))
def test_recombined_records_stay_linked_and_no_larger(seed):
    records = [
        Record((Fact(name, "bornIn", city), Fact(city, "size", "1200"), Fact(name, "alive", "yes")))
        for name, city in [("Ada_Lovelace", "London"), ("Bob", "Paris"), ("Cyd", "Rome")]
    ]
    words = ["Kent", "Oslo", "colour", "owner"]
    made = list(recombine(records, 30, words, seed))
    assert made == list(recombine(records, 30, words, seed))
    assert {x.facts for x in made} - {x.facts for x in records}
    for record in made:
        person, _, city = record.facts[0]
        assert len(record.facts) <= 3
        assert person != city
        assert all(x.subject == (person if x.object == "yes" else city) for x in record.facts[1:])
