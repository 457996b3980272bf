import dataclasses
import itertools

import pytest

from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.systems import base
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model
from tests import tiny

RECORDS = tiny.records(12, seed=5)


@pytest.fixture(scope="module")
def system(trained_run):
    return Seq2Seq(load_model(str(trained_run), {"decode.n_best": 3}))


def variant(trained_run, **keys):
    return Seq2Seq(load_model(str(trained_run), {f"decode.{key}": x for key, x in keys.items()}))


def test_a_trained_run_writes_its_task_and_ranks_its_candidates(system):
    outputs = list(system.stream(RECORDS))
    for output in outputs[::3]:
        (fact,) = output.record.facts
        assert " ".join(fact) in output.text
    for output in outputs:
        assert len({candidate.text for candidate in output.candidates}) == 3
        assert output.candidates == sorted(output.candidates, key=lambda each: -each.score)


def test_a_script_that_training_never_showed_is_copied(system):
    (text,) = system.generate([Record((Fact("東京", "likes", "tea"),))])
    assert "東京 likes" in text


def test_bfloat16_gives_nearly_the_same_scores(system, trained_run):
    rounded = variant(trained_run, precision="bfloat16").stream(RECORDS)
    for ours, exact in zip(rounded, system.stream(RECORDS), strict=True):
        assert ours.candidates[0].score == pytest.approx(exact.candidates[0].score, abs=0.02)


def test_it_reads_no_further_than_a_window(system, monkeypatch):
    expected = system.generate(RECORDS)
    monkeypatch.setattr(system, "window", 5)
    endless = system.stream(itertools.cycle(RECORDS))
    assert [output.text for output in itertools.islice(endless, 12)] == expected


def test_texts_before_a_bad_record_come_out(system):
    stream = system.stream([*RECORDS[:2], Record((Fact("Ada", "says", "x" * 600),))])
    assert [next(stream).record for _ in range(2)] == RECORDS[:2]
    with pytest.raises(UserError, match="never cut"):
        next(stream)


def test_an_output_at_its_length_limit_is_reported(trained_run, caplog):
    (output,) = variant(trained_run, length_factor=0, length_margin=2).stream(RECORDS[2:3])
    assert output.candidates[0].hit_limit
    assert "1 of the outputs hit the length limit" in caplog.text


def test_samples_follow_the_seed_and_not_the_batch_size(trained_run):
    def sample(**keys):
        outputs = variant(trained_run, temperature=2, n_best=2, **keys).stream(RECORDS[:5])
        return [[candidate.text for candidate in output.candidates] for output in outputs]

    first = sample(batch_size=2)
    assert first == sample(batch_size=7) != sample(batch_size=2, seed=1)
    assert any(a != b for a, b in first)


def test_samples_do_not_depend_on_the_number_of_hosts(trained_run, monkeypatch):
    def on_three_hosts(items, action):
        shares = [action(items[host::3]) for host in range(3)]
        return [shares[index % 3][index // 3] for index in range(len(items))]

    sampler, same = variant(trained_run, temperature=2), RECORDS[2:3] * 6
    alone, _ = base.predict(sampler, same)
    monkeypatch.setattr("d2t_jax.training.hosts.dealt", on_three_hosts)
    assert base.predict(sampler, same)[0] == alone
    assert len(set(alone)) > 2


def test_damaged_weights_give_a_message(trained_run):
    model = load_model(str(trained_run))
    broken = {name: weight * float("nan") for name, weight in model.weights.items()}
    with pytest.raises(UserError, match="no finite scores"):
        Seq2Seq(dataclasses.replace(model, weights=broken)).generate(RECORDS[:1])
