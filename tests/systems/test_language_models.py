"""A language model through the commands: with examples and no training, and trained."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import d2t_jax
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import choose_examples
from d2t_jax.errors import UserError
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.systems.base import GUARDS
from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model
from tests import tiny, tiny_llama

ROOT = Path(__file__).parents[2]
LESSONS = [
    Record((Fact(name, "likes", value),), (f"{name} likes {value}.",))
    for name, value in zip(tiny.NAMES, tiny.VALUES, strict=False)
]
SHORT = {"decode.length_factor": 0, "decode.length_margin": 8}
TABLE = "id,blurb,name,likes\n1,Ada likes tea.,Ada,tea\n2,Bo is fond of jazz.,Bo,JZZ\n3,,Cy,red\n"
COLUMNS = ["--subject_column=name", "--text_column=blurb", "--columns=likes"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(tiny_llama.write_model(tmp_path_factory.mktemp("llama")))


def train(folder, model, steps, **keys):
    """The file of examples is gone afterwards, as a run must not need it."""
    folder = Path(folder)
    examples = tiny.write_records(folder.parent / "examples.jsonl", tiny.records(1, 9))
    data = tiny.write_records(folder.parent / "data/train.jsonl", LESSONS * 160).parent
    tiny.write_records(data / "test.jsonl", LESSONS)
    keys |= {"model__name": model, "model__dropout": 0, "data__path": data}
    keys |= {"prompt__instruction": "Be brief.", "prompt__examples": examples}
    keys |= {"train__max_steps": steps, "train__epochs": None, "train__decay": "constant"}
    train_run(tiny.config(**keys), folder, final_test=False)
    examples.unlink()
    return folder


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    return train(tmp_path_factory.mktemp("trained") / "run", model, 80)


def prompt_of(name, overrides=None):
    loaded = load_model(str(name), overrides)
    assert list(loaded.model_config.prompt) == loaded.codec.tokenizer.prompt
    return loaded.codec.tokenizer.decode(loaded.model_config.prompt)


def test_a_run_writes_the_texts_that_it_was_taught(run):
    assert Seq2Seq(load_model(str(run))).generate(LESSONS) == [x.references[0] for x in LESSONS]


@pytest.mark.parametrize("guard", GUARDS)
def test_every_guard_keeps_a_sound_text_and_some_replace_another(run, guard, tmp_path):
    unseen = Record((Fact("Zoë", "likes", "marzipan"),))
    records = tiny.write_records(tmp_path / "records.jsonl", [LESSONS[0], unseen])
    tiny.call(
        *("generate", f"--model={run}", f"--input={records}", f"--guard={guard}"),
        *(f"--output={tmp_path / 'out.jsonl'}", "--precision=float32"),
    )
    sound, other = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    assert (sound["text"], sound["method"]) == (LESSONS[0].references[0], "model")
    replaces = guard in ("strict", "verified")
    assert ("marzipan" in other["text"]) == (not other["missing"]) == replaces


def test_evaluate_and_benchmark_take_a_language_model(run):
    benchmark = ["benchmark", "--config=smollm_table", "--mode=generate", "--peak_tflops=1"]
    for flags in ["evaluate"], [*benchmark, f"--config.data.path={run.parent / 'data'}"]:
        out, _ = tiny.call(*flags, f"--model={run}", "--json")
        assert json.loads(out)["bleu"] == pytest.approx(100)


def test_a_run_and_its_export_keep_their_prompt_until_they_are_given_another(run, tmp_path):
    tiny.call("export", f"--model={run}", "--with_data", f"--output={tmp_path / 'hf'}")
    tiny.call("export", f"--model={run}", f"--output={tmp_path / 'bare'}")
    example = tiny.records(1, 9)[0].references[0]
    assert not any(example.encode() in x.read_bytes() for x in (tmp_path / "bare").iterdir())
    assert prompt_of(tmp_path / "bare").endswith("Be brief.\nuser\n")
    for name in (run, tmp_path / "hf"):
        assert prompt_of(name).endswith(f"\nassistant\n{example}\nuser\n")
        assert "Be brief." in prompt_of(name)
        other = prompt_of(name, {"prompt.instruction": "Rhyme."})
        assert ("Rhyme." in other, "Be brief." in other, example in other) == (True, False, True)
    records = tiny.records(4, seed=6)
    ours, exported = (
        d2t_jax.load(x).generate(records, guard="off") for x in (run, tmp_path / "hf")
    )
    assert ours == exported
    flags = (f"--model={run}", "--format=stablehlo", f"--output={tmp_path / 'other'}")
    assert "Use --format=hf" in tiny.call("export", *flags, status=2)[1]


def test_examples_and_an_instruction_reach_the_model_from_flags_and_from_python(model, tmp_path):
    (table := tmp_path / "table.csv").write_text(TABLE)
    flags = [f"--model={model}", f"--input={table}", *COLUMNS, "--guard=off", "--length_margin=4"]
    flags += ["--precision=float32", "--beam_size=1"]
    bare = tiny.call("generate", *flags)[0]
    shown = tiny.call("generate", *flags, f"--examples={table}", "--instruction=Be brief.")[0]
    assert shown != bare

    keys = {"prompt.examples": table, "prompt.instruction": "Be brief.", "decode.beam_size": 1}
    keys |= {"data.subject_column": "name", "data.text_column": "blurb", "data.columns": "likes"}
    keys |= {"decode.length_margin": 4, "decode.precision": "float32"}
    assert d2t_jax.load(model, keys).generate(table, guard="off") == shown.splitlines()
    assert prompt_of(model, keys).endswith(
        " Be brief.\nuser\nAda | likes: tea.\nassistant\nAda likes tea.\n"
        "user\nBo | likes: JZZ.\nassistant\nBo is fond of jazz.\nuser\n"
    )


def test_a_sample_follows_from_the_seed_and_the_place(model):
    system = Seq2Seq(load_model(model, SHORT | {"decode.temperature": 1}))
    records = tiny.records(1) * 3
    texts = system.generate(records)
    assert len(set(texts)) == 3
    assert [x.text for x in system.stream(records[2:], [2])] == texts[2:]


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("name,likes\nAda,tea\n", {}, "--examples: .* has no texts"),
        ("name,likes,text\nAda,tea," + "so long " * 600, {}, "--examples: .* more than 512 tokens"),
        ("name,likes,text\nAda,tea,Ada likes tea.", {"prompt.shots": 0}, "at least 1"),
        ("name,likes,text\nAda,tea,Ada likes tea.", {"prompt.examples": "-"}, "Name a file"),
        ("", {"prompt.examples": "absent.csv"}, "--examples: absent.csv does not exist"),
    ],
    ids=["no texts", "long", "no shots", "piped", "absent"],
)
def test_bad_examples_are_explained(model, content, keys, message, tmp_path):
    (tmp_path / "examples.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        load_model(model, {"prompt.examples": tmp_path / "examples.csv"} | keys)


def test_a_model_that_takes_no_prompt_refuses_one(tiny_inputs):
    with pytest.raises(UserError, match="are for a language model, and a 't5' model"):
        load_model(tiny_inputs["model__name"], {"prompt.instruction": "Be brief."})


def test_the_examples_that_are_shown_cover_the_attributes_and_the_usual_values():
    def row(name, **cells):
        return Record(tuple(Fact(name, *cell) for cell in cells.items()), (name,))

    rows = [row(f"dry {n}", waterproof="yes", price=str(n)) for n in range(5)]
    rows += [row(f"wet {n}", waterproof="no", price=str(n + 5)) for n in range(3)]
    rows += [row("sized", waterproof="yes", size="XL")]
    assert [x.references[0] for x in choose_examples(rows, 3)] == ["dry 0", "wet 0", "sized"]
    assert choose_examples(rows, 20) == rows


def test_four_devices_under_pmap_and_then_fsdp_equal_one(run, model, tmp_path):
    """The embedding is just large enough to be sharded."""
    train(tmp_path / "one/run", model, 4, model__lora_rank=4)
    script = (
        "from tests.systems.test_language_models import train\n"
        "for name, rank in ('whole', None), ('lora', 4):\n"
        " for n, how in (2, 'pmap'), (4, 'fsdp'):\n"
        f"  train({str(tmp_path)!r} + f'/{{name}}/run', {model!r}, n, "
        "train__parallelism=how, model__lora_rank=rank)"
    )
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=ROOT, check=True)
    for four, one in ("whole", run), ("lora", tmp_path / "one/run"):
        assert tiny.losses(tmp_path / four / "run") == pytest.approx(tiny.losses(one)[:4], rel=1e-3)
