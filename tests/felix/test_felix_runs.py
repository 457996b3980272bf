import dataclasses
import json
import re
import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy

from d2t_jax.data import splits
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import UserError
from d2t_jax.models.felix import DELETE, KEEP
from d2t_jax.runs.lifecycle import evaluate_run, export_named, load_system, train_run
from d2t_jax.studies import speed
from d2t_jax.studies.reports import render
from d2t_jax.studies.stored_runs import find_runs
from d2t_jax.studies.sweeps.outcomes import Dataset, read_outcome
from d2t_jax.studies.sweeps.plan import PlannedRun
from d2t_jax.sweep import Sweep
from d2t_jax.systems.felix.analysis import Analysis
from d2t_jax.systems.felix.stored import load_felix
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.training.meter import Meter
from tests import tiny

FACTS = (Fact("Ada", "likes", "tea"), Fact("Ada", "hates", "jazz"), Fact("Ada", "likes", "red"))


def records(count, seed):
    some = [
        x for x in tiny.records(count, seed) if len({f.object for f in x.facts}) == len(x.facts)
    ]
    return [dataclasses.replace(x, references=x.references[:1]) for x in some]


@pytest.fixture(scope="module")
def keys(felix_bert, tmp_path_factory):
    root = tmp_path_factory.mktemp("felix")
    for seed, (split, count) in enumerate([("train", 400), ("dev", 20), ("test", 20)]):
        tiny.write_records(root / f"data/{split}.jsonl", records(count, seed))
    return {
        "model__kind": "felix",
        "model__name": str(felix_bert),
        "model__dropout": 0,
        "data__path": str(root / "data"),
        "edit__window": 32,
        # The toy texts chain any number of clauses, in the input's order.
        "edit__keep_words": False,
        "edit__group_facts": False,
        "edit__language_model": str(tiny.write_gpt2(root / "gpt2")),
        "train__best_by": "exact_match",
        "train__learning_rate": 0.003,
        "train__epochs": 5,
    }


@pytest.fixture(scope="module")
def run(keys, tmp_path_factory):
    folder = tmp_path_factory.mktemp("felix_run") / "run"
    train_run(tiny.config(**keys), folder)
    return folder


def test_felix_learns_to_fuse_and_beats_its_templates(run, keys, tmp_path):
    assert json.loads((run / "scores/test.json").read_text())["bleu"] == 100
    for stage in ("tagger", "inserter"):
        assert tiny.metrics(run / stage)[-1]["dev_exact_match"] == 100
    assert json.loads((run / "labels.json").read_text())["train"]["long_insertion"] == 0
    copied = train_run(tiny.config(**keys | {"model__kind": "templates"}), tmp_path / "copy")
    assert copied.overall["bleu"] < 60
    one_step = evaluate_run(str(run), "train_fusion", None, ["stated", "sari"], {}, None)
    assert one_step.overall["stated"] == 100


def test_by_default_a_joined_sentence_takes_no_further_clause(run):
    system = load_system(str(run), {"edit.keep_words": True})
    (text,) = system.generate([Record(FACTS)])
    assert re.fullmatch(r"Ada likes tea and hates jazz\. (Ada|It|He|She) likes red\.", text)


def test_generate_explains_each_step(run, tmp_path):
    given = [Record(FACTS), Record(FACTS[:1]), Record(FACTS[:2], text_so_far="Bo. Ada likes tea.")]
    path = tiny.write_records(tmp_path / "in.jsonl", given)
    flags = [f"--model={run}", f"--input={path}", "--explain", "--guard=strict"]
    tiny.run("generate", *flags, f"--output={tmp_path}/out.jsonl", devices=2)
    fused, lone, continued = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert (fused["text"], fused["method"]) == (
        "Ada likes tea and hates jazz and likes red.",
        "model",
    )
    assert fused["steps"][1] == {
        "template": "<subject> hates <object>.",
        "sentence": "Ada hates jazz.",
        "text": "Ada likes tea and hates jazz.",
        "kept": ["Ada likes tea", "hates jazz."],
        "deleted": [". Ada"],
        "moved": [],
        "inserted": ["and"],
    }
    assert (lone["text"], lone["method"]) == ("Ada likes tea.", "template")
    assert [step["sentence"] for step in continued["steps"]] == ["Ada hates jazz."]


def test_a_finished_stage_is_skipped_and_a_lost_one_comes_out_the_same(run, keys, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    shutil.rmtree(moved / "inserter")
    train_run(tiny.config(**keys), moved, final_test=False)
    assert tiny.metrics(moved / "tagger") == tiny.metrics(run / "tagger")
    assert tiny.losses(moved / "inserter") == tiny.losses(run / "inserter")


def test_it_trains_on_text_pairs_from_an_earlier_run(run, keys, tmp_path):
    pair = Record((), ("Bo likes red and hates tea.",), source="Bo likes red. Bo hates tea.")
    tiny.write_records(tmp_path / "pairs/train.jsonl", [pair])
    keys = keys | {"model__name": run, "data__path": tmp_path / "pairs", "train__epochs": 0}
    with pytest.raises(UserError, match="another shape"):
        train_run(tiny.config(**keys, edit__tagger="feed_forward"), tmp_path / "other")
    assert not (tmp_path / "other").exists()
    train_run(tiny.config(**keys), tmp_path / "next")
    assert load_system(str(tmp_path / "next")).generate([pair]) == list(pair.references)


def test_a_report_shows_the_stored_analysis_of_a_felix_run(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    tags, shares = ["DELETE", "KEEP"], {"outputs": {"and": 50.0}}
    stored = Analysis("dev", {"own pairs": [1, 2]}, tags, [[3, 1], [0, 9]], 12.5, shares)
    (copy / "analysis").mkdir()
    (copy / "analysis/analysis.json").write_text(json.dumps(dataclasses.asdict(stored)))
    page = render(find_runs([str(copy)], None), ["bleu"])
    assert "12.5% of its texts on dev are unedited." in page
    assert page.count('alt="Analysis of ') == 4
    assert re.findall(r'alt="Loss (\w+)"', page) == ["inserter", "tagger"]


def test_a_sweep_counts_the_taggers_steps_and_the_unedited_texts(run, keys):
    config, sweep = tiny.config(**keys), Sweep(config="quickstart", grid={"train.epochs": (5,)})
    test = splits.load_test(config.data)
    protocol = splits.default_protocol(config.data)
    dataset = Dataset(config.data, test, protocol, 0, frozenset(), {"test": ""})
    outcome = read_outcome(PlannedRun(config, run), dataset, sweep)
    assert outcome.counts == {"steps": len(tiny.losses(run / "tagger")), "unedited": 0}


def test_the_exported_networks_tag_and_insert(run, tmp_path):
    with pytest.raises(UserError, match="stablehlo"):
        export_named(str(run), "hf", tmp_path / "out")
    export_named(str(run), "stablehlo", tmp_path / "out")
    vocabulary = load_felix(RunFolder(run)).vocabulary
    lengths = json.loads((tmp_path / "out/stablehlo.json").read_text())["lengths"]

    def call(name, *rows):
        program = jax.export.deserialize(
            bytearray((tmp_path / f"out/{name}.stablehlo").read_bytes())
        )
        weights = safetensors.numpy.load_file(tmp_path / f"out/{name}.safetensors")
        padded = (np.int32([[*row, *[0] * (lengths[name] - len(row))]]) for row in rows)
        return program.call(weights, *padded)

    tokens = vocabulary.split("Ada likes tea. Ada hates jazz.").ids
    tags, pointers = call("tagger", tokens, [1, *[0] * 8, 3])
    assert tags[0, :10].tolist() == [KEEP] * 3 + [KEEP + 1, DELETE, DELETE] + [KEEP] * 4
    assert pointers[0, 3].argmax() == 6
    gap = [vocabulary.mask, vocabulary.deletion_start, *tokens[4:6], vocabulary.deletion_end]
    logits = call("inserter", [*tokens[:4], *gap, *tokens[6:]], [0] * 5 + [1] * 4)
    assert vocabulary.tokens[logits[0, 4].argmax()] == "and"


def test_every_mode_is_benchmarked(run, keys):
    config = tiny.config(**keys)
    trained = speed.training(config, None, 2, Meter(peak_tflops=1))
    assert trained["examples_per_second"] < trained["tagger_per_second"]
    read = speed.input_pipeline(config, None, Meter())
    assert 0 < read["examples_per_second"] < read["tagger_per_second"]
    assert speed.generation(config, str(run), {}, None, Meter())["bleu"] == 100


def test_a_key_that_the_system_would_not_read_is_refused(run, trained_run):
    with pytest.raises(UserError, match=r"decode\.beam_size does not apply"):
        load_system(str(run), {"decode.beam_size": 2})
    with pytest.raises(UserError, match=r"edit\.candidates does not apply"):
        load_system(str(trained_run), {"edit.candidates": 2})


def test_a_mended_file_of_templates_is_read_again(keys, tmp_path):
    path = tmp_path / "mine.json"
    path.write_text('{"likes": ["<subject> likes <object>."]}')
    config = tiny.config(**keys | {"model__kind": "templates", "edit__templates": str(path)})
    train_run(config, tmp_path / "run", final_test=False)
    path.write_text('{"likes": ["<subject> loves <object>."]}')
    for overrides, text in [({}, "Ada likes tea."), ({"edit.templates": path}, "Ada loves tea.")]:
        assert load_system(str(tmp_path / "run"), overrides).generate([Record(FACTS[:1])]) == [text]
    with pytest.raises(UserError, match="other templates"):
        train_run(config, tmp_path / "run")
