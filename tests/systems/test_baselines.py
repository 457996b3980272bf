import json
import subprocess
import sys

import pytest

from d2t_jax.data.readers import record_to_json
from d2t_jax.errors import UserError
from d2t_jax.runs.lifecycle import evaluate_run, load_system, train_run
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.seq2seq.exports import export
from d2t_jax.systems.seq2seq.initial_checkpoint import new_transformer
from d2t_jax.systems.seq2seq.system import load_model
from tests import tiny

TRANSFORMER = {"model__kind": "transformer", "model__layers": 1, "model__width": 32}


def test_a_transformer_learns_from_nothing_and_exports_both_vocabularies(tiny_inputs, tmp_path):
    config = tiny.config(
        **TRANSFORMER,
        data__path=tiny_inputs["data__path"],
        text__tokenizer="words",
        text__max_tokens=32,
        train__epochs=6,
        model__dropout=0,
    )
    assert train_run(config, tmp_path / "run").overall["bleu"] > 60
    model = load_model(str(tmp_path / "run"))
    assert " |" in model.codec.source_tokenizer.vocabulary.keys() - model.codec.tokenizer.vocabulary
    with pytest.raises(UserError, match="--format=stablehlo"):
        export(model, "hf", tmp_path / "out")
    export(model, "stablehlo", tmp_path / "out")
    ran = subprocess.run(
        [sys.executable, tmp_path / "out/run.py"],
        input="".join(json.dumps(record_to_json(x)) + "\n" for x in tiny.records(8, seed=2)),
        capture_output=True,
        encoding="utf-8",
    )
    assert ran.stdout == (tmp_path / "run/predictions/test.txt").read_text(), ran.stderr


@pytest.mark.parametrize(("tokenizer", "shared"), [("words", False), ("sentencepiece", True)])
def test_freezing_takes_the_embedding_that_the_encoder_reads(tokenizer, shared):
    start = new_transformer(tiny.config(**TRANSFORMER, text__tokenizer=tokenizer), tiny.records(30))
    frozen = start.model_config.encoder_weights()
    assert ("embedding" in frozen, "encoder_embedding" in frozen) == (shared, not shared)


def test_the_copy_baseline_leaves_a_run_like_any_other(tiny_inputs, tmp_path):
    config = tiny.config(
        model__kind="copy", data__path=tiny_inputs["data__path"], data__test_size=4
    )
    scores = train_run(config, tmp_path)
    assert scores.inputs == 4
    assert evaluate_run(str(tmp_path), None, None, ["bleu", "chrf"], {}, None) == scores
    (record,) = tiny.records(1)
    assert load_system(str(tmp_path)).generate([record]) == [" ".join(record.facts[0])]
    with pytest.raises(UserError, match="no sequence-to-sequence model"):
        load_model(str(tmp_path))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"text__tokenizer": "words"}, "has its own tokenizer"),
        ({"model__kind": "transformer"}, "learns its vocabulary"),
        ({"model__layers": 2}, "does not apply to model.kind=hub"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        recipe_for(tiny.config(**keys))
