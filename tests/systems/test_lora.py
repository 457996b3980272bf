"""LoRA trains adapters alone, and its run then stands in for any other."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
from flax import nnx
from hypothesis import given, settings
from hypothesis import strategies as st

from d2t_jax.errors import UserError
from d2t_jax.inputs.batches import Share
from d2t_jax.models.downloads import Snapshot
from d2t_jax.models.t5 import T5Config
from d2t_jax.nn.block import BlockConfig
from d2t_jax.nn.layers import Linear
from d2t_jax.nn.lora import Lora, linear_layers
from d2t_jax.nn.weights import GraphDef
from d2t_jax.runs.lifecycle import train_run
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.seq2seq.system import load_model
from d2t_jax.training.parallelism import Parallelism
from tests import tiny

ROOT = Path(__file__).parents[2]
LORA = {"model__lora_rank": 4, "model__lora_alpha": 6, "train__decay": "constant"}


class Foreign(nnx.Module):
    def __init__(self, rngs):
        self.ours = nnx.List([Linear(5, 7, "float32", rngs, biased=True)])
        self.theirs = nnx.Linear(7, 3, rngs=rngs)

    def __call__(self, x):
        return self.theirs(jax.nn.tanh(self.ours[0](x)))


@settings(max_examples=10)
@given(st.sampled_from([1, 3]), st.floats(0.5, 32), st.integers(0, 99))
def test_a_wrapped_model_equals_the_merged_one_and_starts_as_its_base(rank, alpha, seed):
    graphdef, draw = GraphDef(Foreign), np.random.default_rng(seed).standard_normal
    lora = Lora(linear_layers(graphdef), rank, alpha)
    assert lora.layers == {"ours.0": (5, 7), "theirs": (7, 3)}
    x, base = draw((2, 4, 5), np.float32), graphdef.random_weights(seed)
    model = graphdef.bind(base)
    start = lora.wrap(model, lora.initial_weights(seed), "float32")
    np.testing.assert_array_equal(start(x), model(x))
    trained = {name: draw(each.shape, np.float32) / 4 for name, each in lora.shapes.items()}
    merged = graphdef.bind(lora.merge(base | trained))(x)
    np.testing.assert_allclose(lora.wrap(model, trained, "float32")(x), merged, 1e-4, 1e-4)
    assert not np.allclose(merged, model(x), atol=1e-3)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_frozen_weights_get_no_gradient_and_no_optimizer_state(precision):
    def kernel_gradients(**keys):
        config = tiny.config(train__precision=precision, **keys)
        task = tiny.task(config)
        devices = Parallelism(task, config.train)
        batch = task.batches(0, devices.share)[0]
        step = devices.lower(batch).compile(devices.options)
        assert batch.source.size not in (32, 64)
        # The shapes of the feed-forward kernels and of the embedding.
        products = re.findall(r"= f32\[(?:32,64|64,32|384,32)\]\S* dot\(", step.as_text())
        return products, devices.abstract_state

    products, state = kernel_gradients(**LORA)
    assert not products
    assert state.frozen.keys() == tiny.SHAPE.graphdef().shapes.keys()
    assert state.optimizer.mu.keys() == state.trained.keys()
    assert {x.dtype.name for name, x in state.frozen.items() if "kernel" in name} == {precision}
    assert precision == "bfloat16" or kernel_gradients()[0]


def test_targets_and_a_frozen_encoder_choose_the_layers():
    config = tiny.config(**LORA, model__lora_targets="query,down", model__freeze_encoder=True)
    assert set(tiny.task(config).lora.layers) == {
        f"decoder.blocks.{index}.{layer}"
        for index in range(2)
        for layer in ("self_attention.query", "cross_attention.query", "feed_forward.down")
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model__pretrained": False}, "they are random"),
        ({"model__kind": "transformer", "text__tokenizer": "words"}, "they are random"),
        ({"model__kind": "felix"}, "does not apply to model.kind=felix"),
        ({"train__optimizer": "adafactor"}, "train.optimizer=adamw"),
        ({"model__lora_rank": -1}, "at least 0"),
        ({"model__lora_rank": 10**9}, "rank 32 at most"),
        ({"model__lora_alpha": 0}, "above 0"),
        ({"model__lora_targets": "q_proj"}, "Choose from: down, key, output, query, up, value"),
    ],
)
def test_what_makes_no_sense_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        tiny.task(recipe_for(tiny.config(**LORA | keys)).config)


def train(folder, tiny_inputs, steps, **keys):
    keys = tiny_inputs | LORA | {"train__max_steps": steps, "train__epochs": None} | keys
    train_run(tiny.config(**keys), folder, final_test=False)
    return folder


@pytest.fixture(scope="module")
def run(tiny_inputs, tmp_path_factory):
    return train(tmp_path_factory.mktemp("lora") / "run", tiny_inputs, 12)


def dev_loss(folder):
    return [row["dev_loss"] for row in tiny.metrics(folder) if "dev_loss" in row][-1]


def test_a_run_resumes_bit_for_bit_from_a_checkpoint_of_adapters(run, tiny_inputs, tmp_path):
    train(tmp_path, tiny_inputs, 5)
    train(tmp_path, tiny_inputs, 12)
    assert tiny.losses(tmp_path) == tiny.losses(run)
    assert tiny.losses(run)[-1] < tiny.losses(run)[0] - 0.2
    for item in ("weights", "optimizer"):
        stored = json.loads((run / f"checkpoints/12/{item}/_METADATA").read_text())["tree_metadata"]
        assert stored
        assert all("lora_" in name or "count" in name for name in stored)


def test_four_devices_under_pmap_and_then_fsdp_equal_one(tiny_inputs, tmp_path):
    """The model and the rank are just large enough for both kinds of weight to be sharded."""
    model = tiny.write_model(tmp_path / "model", T5Config(384, BlockConfig(128, 1, 8, 128), 1, 1))
    keys = {"model__name": str(model), "model__lora_rank": 128, "model__lora_targets": "up"}
    train(tmp_path / "one", tiny_inputs, 4, **keys)
    script = (
        "from tests.systems.test_lora import train\n"
        "for n, how in (2, 'pmap'), (4, 'fsdp'):\n"
        f" train({str(tmp_path / 'four')!r}, {tiny_inputs}, n, train__parallelism=how, **{keys})"
    )
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=ROOT, check=True)
    np.testing.assert_allclose(tiny.losses(tmp_path / "four"), tiny.losses(tmp_path / "one"), 1e-4)


def test_packing_changes_no_loss():
    def total(pack):
        task = tiny.task(tiny.config(**LORA, train__pack=pack), tiny.records(8))
        draw = np.random.default_rng(0).standard_normal
        weights = tiny.SHAPE.graphdef().random_weights(0)
        weights |= {name: draw(x.shape, np.float32) / 4 for name, x in task.lora.shapes.items()}
        loss = jax.jit(task.loss)
        return sum(float(loss(weights, x, None).total) for x in task.batches(0, Share()))

    assert total(True) == pytest.approx(total(False), rel=1e-5)


@pytest.mark.parametrize("rank", [None, 4])
def test_the_next_run_starts_from_the_merged_weights(run, tiny_inputs, tmp_path, rank):
    """The first run's dev loss came from adapters beside the kernels."""
    train(tmp_path, tiny_inputs, 0, model__name=run, model__lora_rank=rank)
    assert dev_loss(tmp_path) == pytest.approx(dev_loss(run), rel=1e-5)
    jax.tree.map(
        np.testing.assert_array_equal, *(load_model(str(x)).weights for x in (tmp_path, run))
    )
    _, err = tiny.call(
        "export", f"--model={tmp_path}", "--format=peft", f"--output={tmp_path}/out", status=2
    )
    assert ("which PEFT cannot load" if rank else "has no adapter") in err


def test_the_commands_take_the_run_and_its_merged_export(run, tiny_inputs, tiny_flags, tmp_path):
    inputs = f"--input={tiny_inputs['data__path']}/test.jsonl"
    for kind in ("hf", "peft"):
        tiny.call("export", f"--model={run}", f"--format={kind}", f"--output={tmp_path / kind}")
    texts, merged, base = (
        tiny.call("generate", f"--model={model}", inputs, "--guard=off", "--precision=float32")[0]
        for model in (run, tmp_path / "hf", tiny_inputs["model__name"])
    )
    assert texts == merged != base
    assert "PEFT adapter" in tiny.call("generate", f"--model={tmp_path}/peft", inputs, status=2)[1]
    flags = [*tiny_flags, "--config.model.lora_rank=4", "--config.model.lora_alpha=6"]
    out, _ = tiny.call(
        "benchmark", *flags, f"--model={run}", "--steps=2", "--peak_tflops=1", "--json"
    )
    assert json.loads(out)["examples_per_second"] > 0


def test_a_stored_run_opens_though_its_base_has_an_adapter_beside_it(run, tiny_inputs, tmp_path):
    shutil.copytree(run, tmp_path / "run")
    shutil.copytree(tiny_inputs["model__name"], tmp_path / "run/base")
    (tmp_path / "run/base/adapter_config.json").write_text("{}")
    expected = load_model(str(run)).weights
    jax.tree.map(np.testing.assert_array_equal, load_model(f"{tmp_path}/run").weights, expected)


def test_dev_metrics_score_the_merged_model(tiny_inputs, trained_run, tmp_path):
    train(
        tmp_path,
        tiny_inputs,
        3,
        model__name=trained_run,
        train__best_by="bleu",
        train__learning_rate=0.04,
    )
    scores = [
        json.loads(tiny.call("evaluate", f"--model={x}", "--split=dev", "--json")[0])["bleu"]
        for x in (tmp_path, trained_run)
    ]
    assert tiny.metrics(tmp_path)[-1]["dev_bleu"] == pytest.approx(scores[0], abs=0.01)
    assert abs(scores[0] - scores[1]) > 1


def test_a_run_outlives_the_run_that_it_adapts(tiny_inputs, trained_run, tmp_path):
    earlier = shutil.copytree(trained_run, tmp_path / "earlier")
    run = train(tmp_path / "run", tiny_inputs, 1, model__name=earlier)
    expected = load_model(str(run)).weights
    shutil.rmtree(earlier / "checkpoints")
    jax.tree.map(np.testing.assert_array_equal, load_model(str(run)).weights, expected)
    train(run, tiny_inputs, 2, model__name=earlier)
    assert tiny.metrics(run)[-1]["step"] == 2
    (run / "base.safetensors").write_bytes(b"cut off")
    with pytest.raises(UserError, match="only LoRA adapters"):
        load_model(str(run))


def test_only_the_very_same_base_opens_or_resumes_a_run(tiny_inputs, tmp_path, monkeypatch):
    base = shutil.copytree(tiny_inputs["model__name"], tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    run = train(tmp_path / "run", tiny_inputs, 1, model__name="model")
    monkeypatch.chdir(run)
    expected, log = load_model(str(run)).weights, tiny.metrics(run)

    def assert_refused(cause):
        for use in (load_model, lambda x: train(x, tiny_inputs, 2, model__name="model")):
            with pytest.raises(UserError, match=f"only LoRA adapters.*{cause}.*{run}/base"):
                use(str(run))
        assert tiny.metrics(run) == log

    base.rename(tmp_path / "moved")
    assert_refused("is gone")
    shutil.copytree(tmp_path / "moved", base)
    tensors = safetensors.numpy.load_file(base / "model.safetensors")
    tensors["shared.weight"].view(np.uint32)[7, 3] ^= 1
    safetensors.numpy.save_file(tensors, base / "model.safetensors")
    assert_refused("holds other weights")
    (run / "base").symlink_to(tmp_path / "moved")
    jax.tree.map(np.testing.assert_array_equal, load_model(str(run)).weights, expected)


def test_a_base_from_the_hub_is_read_at_the_runs_commit(tiny_inputs, tmp_path, monkeypatch):
    commits = {None: shutil.copytree(tiny_inputs["model__name"], tmp_path / "abc123")}
    monkeypatch.setattr(Snapshot, "open", lambda name, at, _: Snapshot(name, commits[at]))
    run = train(tmp_path / "run", tiny_inputs, 1, model__name="someone/tiny")
    commits = {"abc123": commits[None], None: tiny.write_model(tmp_path / "new", tiny.SHAPE_V11)}
    tiny.call("export", f"--model={run}", "--format=peft", f"--output={tmp_path}/out")
    stored = json.loads((tmp_path / "out/adapter_config.json").read_text())
    assert (stored["base_model_name_or_path"], stored["revision"]) == ("someone/tiny", "abc123")


@pytest.mark.parametrize("cause", ["stand_ins", "language"])
def test_an_adapter_that_would_lose_characters_is_not_exported(run, tmp_path, cause):
    copy = shutil.copytree(run, tmp_path / "run")
    if cause == "stand_ins":
        stored = json.loads((copy / "config.json").read_text())
        stored["config"]["text"]["stand_ins"] = False
        (copy / "config.json").write_text(json.dumps(stored))
    else:
        letter = load_model(str(run)).codec.tokenizer.encode("ř")
        (copy / "learned_tokens.json").write_text(json.dumps(letter))
        (copy / "guard.json").write_text('{"language": "cs"}')
    flags = [f"--model={copy}", "--format=peft", f"--output={tmp_path}/out"]
    assert cause in tiny.call("export", *flags, status=2)[1]
