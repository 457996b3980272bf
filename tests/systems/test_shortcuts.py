"""int8, the shortlist and the sampled softmax give what the whole computation gives."""

import json
import shutil

import jax
import numpy as np
import pytest
import scipy.special

import d2t_jax
from d2t_jax.data.records import Fact, Record
from d2t_jax.decoding import shortlist
from d2t_jax.errors import UserError
from d2t_jax.inputs.batches import Share
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.runs.lifecycle import export_named, train_run
from d2t_jax.systems.seq2seq import sampled_softmax
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model
from tests import tiny

RECORDS = tiny.records(12, seed=7)
TOKENS = "learned_tokens.json"


@pytest.fixture(autouse=True)
def _short_lists(monkeypatch):
    monkeypatch.setattr(shortlist, "_FREQUENT", 3)
    monkeypatch.setattr(shortlist, "_ROUND", 1)
    monkeypatch.setattr(sampled_softmax, "_BANDS", {0: 20, 20: 15, 80: 50})


def system(run, **keys):
    return Seq2Seq(load_model(str(run), {f"decode.{key}": x for key, x in keys.items()}))


@pytest.fixture(scope="module")
def exact(trained_run):
    return system(trained_run).generate(RECORDS)


@pytest.fixture
def without_values(trained_run, tmp_path):
    """The run, as if no name or value had been in its training texts."""
    run = shutil.copytree(trained_run, tmp_path / "run")
    values = {x for word in tiny.NAMES + tiny.VALUES for x in tiny.TOKENIZER.phrase(word)}
    (run / TOKENS).write_text(json.dumps([*set(json.loads((run / TOKENS).read_text())) - values]))
    return run


def test_a_run_and_its_export_list_the_tokens_of_the_training_texts(trained_run, tmp_path):
    texts = [text for record in tiny.records(400) for text in record.references]
    export_named(str(trained_run), "hf", tmp_path / "export", with_data=True)
    for folder in (trained_run, tmp_path / "export"):
        listed = json.loads((folder / TOKENS).read_text())
        assert set(listed) == {token for text in texts for token in tiny.TOKENIZER.encode(text)}


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_values_that_are_not_common_are_copied_from_the_input(without_values, precision):
    # On several facts the toy model has near ties, which any rounding decides.
    records = [record for record in RECORDS if len(record.facts) == 1]
    found = system(without_values, precision=precision).generate(records)
    assert [x.removeprefix("The ").strip(".") for x in found] == [
        " ".join(record.facts[0]) for record in records
    ]


@pytest.mark.parametrize(
    ("keys", "is_whole"),
    [({"precision": "bfloat16"}, False), ({"precision": "auto", "exact": True}, True), ({}, True)],
)
def test_only_an_exact_search_writes_tokens_off_the_list(without_values, keys, is_whole):
    article = tiny.TOKENIZER.vocabulary[" The"]
    listed = set(json.loads((without_values / TOKENS).read_text())) - {article}
    (without_values / TOKENS).write_text(json.dumps([*listed]))
    outputs = system(without_values, n_best=4, **keys).stream(RECORDS)
    assert any("The" in x.text for output in outputs for x in output.candidates) == is_whole


def test_an_input_brings_other_spellings_of_its_words():
    words = ["Bread", "bread", "breads", "music", "musician", "2007", "2007.", "cake"]
    tokenizer = Tokenizer.from_pieces([*tiny.PIECES, *((f"▁{x}", -2.0) for x in words)])
    source = "Bread | music: 2007"
    own = shortlist.OwnTokens(tokenizer, range(len(tiny.PIECES)))(source, tokenizer.encode(source))
    found = [tokenizer.pieces[token].strip() for token in own]
    assert found[:3] == ["Bread", "music", "2007"]
    assert set(found) == set(words) - {"cake"}


@pytest.mark.parametrize("content", ["[1, 99999]", '["a"]', "{"])
def test_a_damaged_list_is_named(without_values, content):
    (without_values / TOKENS).write_text(content)
    with pytest.raises(UserError, match=TOKENS):
        system(without_values, precision="auto")


def test_int8_is_not_exact(trained_run):
    with pytest.raises(UserError, match="not exact"):
        system(trained_run, precision="int8", exact=True)


def test_one_record_of_any_size_never_compiles_again(trained_run, exact, monkeypatch):
    # The listener would not hear a kept program load.
    monkeypatch.setattr("d2t_jax.models.compiled._folder", lambda: None)
    generator, events = d2t_jax.load(trained_run, {"text.max_tokens": 160}), []
    generator.generate(RECORDS[0])

    def note(name, *_, **__):
        events.append(name)

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        odd = [Record((Fact("Ada", "likes", "x" * length),)) for length in (5, 60, 140, 400)]
        wide = Record(tuple(fact for x in tiny.records(40) for fact in x.facts))
        details = [generator.generate_details(x)[0] for x in (*odd, wide)]
        assert not [name for name in events if "compile" in name]
        assert not any(x.missing for x in details)
        assert [generator.generate(x, guard="off")[0] for x in RECORDS] == exact
        generator.generate(RECORDS)
        assert any("compile" in name for name in events), "the listener hears nothing"
    finally:
        jax.monitoring.unregister_event_duration_listener(note)


def test_the_samples_of_successive_batches_add_up_to_the_whole_softmax():
    random, batches = np.random.default_rng(0), tiny.task(tiny.config()).batches(0, Share())
    softmax = sampled_softmax.SampledSoftmax(random.integers(0, 9, 384), "float32")
    table = random.standard_normal((384, 8), np.float32)
    states = random.standard_normal((*batches[0].targets.shape, 8), np.float32)
    whole, totals = states @ table.T, []
    # One band is taken in 4 turns, and one in 7. An epoch has fewer steps than either.
    for batch in (x for epoch in range(14) for x in softmax.numbered(batches[:1].repeat(2), epoch)):
        head, renumbered = softmax(table, batch)
        totals.append(np.exp(logits := np.asarray(head(states))).sum(axis=-1))
        np.testing.assert_allclose(
            np.take_along_axis(logits, np.asarray(renumbered.targets)[..., None], -1),
            np.take_along_axis(whole, batch.targets[..., None], -1),
            atol=1e-5,
        )
    exact = scipy.special.logsumexp(whole, axis=-1)
    assert not np.allclose(np.log(totals[0]), exact, rtol=1e-3)
    np.testing.assert_allclose(np.log(np.mean(totals, axis=0)), exact, rtol=1e-5)


def test_a_row_is_sampled_alike_in_any_micro_batch(tiny_inputs, tmp_path):
    keys = {**tiny_inputs, "train__max_steps": 3, "train__sampled_softmax": True}
    for parts in (1, 2):
        config = tiny.config(**keys, train__accumulation=parts)
        train_run(config, tmp_path / str(parts), final_test=False)
    np.testing.assert_allclose(tiny.losses(tmp_path / "1"), tiny.losses(tmp_path / "2"), rtol=1e-4)


def test_a_model_trained_on_samples_is_right_over_the_whole_vocabulary(
    tiny_inputs, trained_run, tmp_path
):
    keys = {"train__epochs": 8, "model__dropout": 0, "train__sampled_softmax": True}
    train_run(tiny.config(**tiny_inputs, **keys), run := tmp_path / "run", final_test=False)
    assert tiny.losses(run)[0] != tiny.losses(trained_run)[0]
    sampled, whole = (tiny.metrics(x)[-1]["dev_loss"] for x in (run, trained_run))
    assert sampled < whole + 0.3
