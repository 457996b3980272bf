import json
import subprocess
import sys

import pytest

import d2t_jax
from d2t_jax.data.readers import record_to_json
from d2t_jax.data.records import Fact, Record
from d2t_jax.runs.lifecycle import train_run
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


@pytest.fixture(scope="module")
def private_run(tiny_inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    rows = [
        f"{name}{n},{supplier},{90417 + n},{name}{n} from {supplier} costs {90417 + n}. Hushhush."
        for n, supplier in enumerate(["Zorbex", "Quillon", "Zorbex"])
        for name in tiny.NAMES
    ]
    (folder / "secret.csv").write_text("\n".join(["item,supplier,price,text", *rows]))
    keys = tiny_inputs | {"data__path": folder / "secret.csv", "train__max_steps": 0}
    train_run(tiny.config(**keys), folder / "run", final_test=False)
    return folder / "run"


@pytest.mark.parametrize("with_data", [False, True])
def test_an_export_holds_the_users_data_only_if_asked(private_run, tmp_path, with_data):
    flags = ["--with_data"] if with_data else []
    _, err = tiny.call("export", f"--model={private_run}", f"--output={tmp_path}/hf", *flags)
    held = b"".join(path.read_bytes() for path in (tmp_path / "hf").iterdir()).lower()
    for secret in (b"zorbex", b"quillon", b"90417", b"hushhush"):
        assert (secret in held) == with_data
    assert (tmp_path / "hf/learned_tokens.json").exists() == with_data
    assert bytes(tmp_path.parent).lower() not in held
    assert ("export holds" if with_data else "export leaves out") in err
    assert "guard.json: cells" in err
    row = {"item": "Ada", "supplier": "Bo", "price": 3}
    assert d2t_jax.load(tmp_path / "hf").generate_details(row)[0].missing == []
