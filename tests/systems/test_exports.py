import json
import subprocess
import sys

import pytest

from d2t_jax.data.readers import record_to_json
from d2t_jax.data.records import Fact, Record
from d2t_jax.systems.seq2seq.exports import export
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model
from tests import tiny

RECORDS = [*tiny.records(3, seed=7), Record((Fact("東京", "likes", "tea"),))]


@pytest.fixture(scope="module")
def model(trained_run):
    return load_model(str(trained_run), {"text.max_tokens": 64, "decode.length_penalty": 0.7})


def modes(folder):
    return {path.stat().st_mode for path in folder.iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hf")
    export(model, "hf", folder)
    return folder


def test_the_weights_are_as_readable_as_the_other_files(exported):
    assert len(modes(exported)) == 1


def test_a_tokenizer_class_gives_our_ids_or_fails(model, exported):
    import transformers

    theirs, text = transformers.AutoTokenizer.from_pretrained(exported), "Ada  {東京} <spare_383>"
    assert theirs.encode(text) == model.codec.tokenizer.encode(text)
    assert sorted(theirs.get_vocab().values()) == list(range(model.model_config.vocabulary))
    with pytest.raises(TypeError):
        transformers.T5Tokenizer.from_pretrained(exported)


def test_an_hf_export_loads_back_with_its_settings(model, exported):
    loaded = load_model(str(exported))
    assert (loaded.decode, loaded.codec.settings) == (model.decode, model.codec.settings)
    assert list(Seq2Seq(loaded).stream(RECORDS)) == list(Seq2Seq(model).stream(RECORDS))
    card = (exported / "README.md").read_text(encoding="utf-8")
    assert "Ada Lovelace | birth place: London; field: Mathematics." in card


def test_stablehlo_runs_without_this_package(model, tmp_path):
    export(model, "stablehlo", tmp_path)
    assert len(modes(tmp_path)) == 1
    script = (
        "import runpy, sys; sys.modules['d2t_jax'] = sys.modules['flax'] = None;"
        "runpy.run_path('run.py', run_name='__main__')"
    )
    lines = "".join(json.dumps(record_to_json(record)) + "\n" for record in RECORDS)
    ran = subprocess.run(
        [sys.executable, "-c", script],
        input=lines,
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
    )
    assert ran.stdout.splitlines() == Seq2Seq(model).generate(RECORDS), ran.stderr
