import dataclasses
import itertools
import json
import shutil

import numpy as np
import pytest

from d2t_jax.checking.verdicts import Fault, Verdict
from d2t_jax.data.records import Fact, Record
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.inputs.batches import Share
from d2t_jax.nn.dropout import NO_DROPOUT
from d2t_jax.systems.checker.drafts import made_up_records
from d2t_jax.systems.seq2seq import preferences
from d2t_jax.systems.seq2seq.finetuning import Seq2SeqTask
from d2t_jax.systems.seq2seq.likelihood import Likelihood
from d2t_jax.systems.seq2seq.system import Seq2SeqModel, load_model
from tests import tiny


@pytest.mark.parametrize(("shape", "pack"), [(tiny.SHAPE, True), (tiny.SHAPE_BART, False)])
def test_the_loss_is_that_of_each_text_scored_alone(shape, pack):
    plain, others = tiny.records(7, seed=1), tiny.records(9, seed=2)
    pairs = [
        dataclasses.replace(own, references=(own.references[0], other.references[0]))
        for own, other in zip(tiny.records(9, seed=3), reversed(others), strict=True)
    ]
    config = tiny.config(train__pack=pack, train__batch_size=32)
    task = Seq2SeqTask(config, shape, tiny.CODEC, plain, pairs=pairs)
    weights = shape.graphdef().random_weights(0)
    model = shape.graphdef().bind(weights)
    sums = [preferences.preference_loss(model, x, NO_DROPOUT) for x in task.batches(0, Share())]

    alone = Likelihood(Seq2SeqModel(shape, weights, tiny.CODEC, DecodeSettings()))
    wanted = [(x, text) for x in plain for text in x.references]
    wanted += [(x, x.references[0]) for x in pairs]
    chosen, rejected = (np.array(alone(pairs, [x.references[at] for x in pairs])) for at in (0, 1))
    contrasts = np.logaddexp(0, -preferences.BETA * (chosen - rejected)) / preferences.BETA
    expected = contrasts.sum() - sum(alone(*zip(*wanted, strict=True)))
    assert sum(x.total for x in sums) == pytest.approx(expected, rel=1e-4)
    assert sum(x.weight for x in sums) == sum(tiny.TOKENIZER.count(text) for _, text in wanted)


def test_a_failed_text_is_paired_with_the_truest_that_passes():
    def check(_, texts):
        faults = {"true": (), "false": (Fault("claim", "x"),)}
        return [Verdict(faults[kind], float(score)) for kind, score in map(str.split, texts)]

    new = Record((Fact("Ada", "birthPlace", "London"),))
    real = dataclasses.replace(new, references=("Ada comes from London.",))
    flagged = Record((Fact("Mug", "waterproof", "0"),), flags=frozenset({"waterproof"}))
    cases = [
        (flagged, ["false 0.1"], ["Mug is not waterproof.", "false 0.1"]),
        (new, ["true 0.6", "true 0.9"], ["true 0.6"]),
        (new, ["false 0.1", "true 0.6", "false 0.9", "true 0.8"], ["true 0.8", "false 0.1"]),
        (new, ["false 0.1", "false 0.2"], ["Ada was born in London.", "false 0.1"]),
        (real, ["true 0.6", "false 0.1"], []),
        (real, ["false 0.1", "true 0.6"], ["true 0.6", "false 0.1"]),
        (real, ["false 0.1", "false 0.2"], []),
    ]
    found = preferences.contrasted(check, [(record, texts) for record, texts, _ in cases])
    assert found == [expected for _, _, expected in cases]


def test_made_up_records_follow_the_seed_and_keep_off_held_out_categories():
    def predicates(*arguments):
        records = itertools.islice(made_up_records(*arguments), 300)
        return [fact.predicate.lower() for record in records for fact in record.facts]

    assert predicates(1) == predicates(1) != predicates(2)
    assert any("runway" in name for name in predicates(1))
    assert not any("runway" in name for name in predicates(1, ["InternationalAirport"]))


def test_a_run_learns_to_prefer_its_chosen_texts_and_resumes_alone(trained_run, tmp_path):
    teacher, run = shutil.copytree(trained_run, tmp_path / "teacher"), tmp_path / "run"
    keys = {"distill.teacher": teacher, "distill.real": 20, "distill.made_up": 8}
    keys |= {"train.learning_rate": 0.01, "train.precision": "float32", "data.keep_overlap": True}
    flags = ["--config=t5_small_faithful", f"--workdir={run}", "--nofinal_test"]
    flags += [f"--config.{key}={value}" for key, value in keys.items()]
    tiny.call("train", *flags, "--config.train.epochs=4")

    rows = map(json.loads, (run / "distilled.jsonl").read_text().splitlines())
    pairs = [row for row in rows if "rejected" in row]
    records = [Record(tuple(Fact(*fact) for fact in row["triples"])) for row in pairs]

    def log_odds(folder):
        likelihood = Likelihood(load_model(str(folder)))
        chosen, rejected = (
            likelihood(records, [x[key] for x in pairs]) for key in ("text", "rejected")
        )
        return np.mean(chosen) - np.mean(rejected)

    assert len(pairs) >= 8
    assert log_odds(run) > log_odds(teacher)
    own, taught = (json.loads((x / "learned_tokens.json").read_text()) for x in (run, teacher))
    assert set(own) > set(taught)
    steps = len(tiny.losses(run))
    shutil.rmtree(teacher)
    tiny.call("train", *flags, "--config.train.epochs=15")
    assert len(tiny.losses(run)) > steps


def test_a_teacher_of_another_language_is_refused_before_any_work(trained_run, tmp_path):
    teacher, run = shutil.copytree(trained_run, tmp_path / "teacher"), tmp_path / "run"
    profile = json.loads((teacher / "guard.json").read_text())
    (teacher / "guard.json").write_text(json.dumps(profile | {"language": "de"}))
    flags = f"--workdir={run}", f"--config.distill.teacher={teacher}"
    flags += ("--config.data.keep_overlap=true",)
    _, error = tiny.call("train", "--config=t5_small_faithful", *flags, status=2)
    assert "reads only English" in error
    assert not run.exists()
