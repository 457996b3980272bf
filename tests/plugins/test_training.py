"""Losses, optimisers, transforms and callbacks, with the examples of docs/plugins.md."""

import dataclasses
import json
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import grain
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import d2t_jax
from d2t_jax import plugins
from d2t_jax.config import load_config
from d2t_jax.errors import PluginError, UserError
from d2t_jax.inputs.batches import Share
from d2t_jax.studies.sweeps import plan
from d2t_jax.sweep import Sweep
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.seq2seq import sampled_softmax
from d2t_jax.systems.training_run import TrainingRun
from d2t_jax.training import callbacks
from tests import tiny
from tests.training import toy
from tests.training.test_processes import start_hosts

KEYS = {
    "text.linearization": "hrt",
    "train.loss": "focal",
    "train.optimizer": "lion",
    "train.transforms": "shuffle_facts",
    "train.best_by": "words_per_fact",
    "train.decay": "constant",
    "train.learning_rate": 0.003,
    "text.max_tokens": 100,
    "data.train_size": 40,
    "decode.length_factor": 0,
    "decode.length_margin": 8,
}


def loss_of(**keys):
    task = tiny.task(tiny.config(model__dropout=0, **keys))
    weights = tiny.SHAPE.graphdef().random_weights(0)
    batch = task.batches(0, Share(multiple=4))[0]
    rows = jax.random.split(jax.random.key(0), len(batch.source))
    summed = jax.value_and_grad(lambda x: tuple(task.loss(x, batch, rows)), has_aux=True)
    return jax.jit(summed)(weights)


def test_cross_entropy_as_a_plugin_is_ours_whatever_it_gives_for_padding(monkeypatch):
    @d2t_jax.register("loss", "mine")
    def mine(logits, row):
        assert logits.shape[-1] == tiny.SHAPE.vocabulary
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, row.targets)
        return losses / (row.target_segments > 0)

    expected = loss_of()
    monkeypatch.setattr(sampled_softmax, "_BANDS", {0: 8, 8: 8})
    found = loss_of(train__loss="mine", train__sampled_softmax=True)
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-4)


def test_a_loss_sums_to_the_same_in_any_packing(manual):
    plugins.load(str(manual))
    weights, sums = tiny.SHAPE.graphdef().random_weights(0), []
    for pack in (True, False):
        config = tiny.config(train__loss="focal", train__pack=pack, model__dropout=0)
        task = tiny.task(config, tiny.records(12))
        loss, keys = jax.jit(task.loss), jax.random.split(jax.random.key(0), 16)
        batches = task.batches(0, Share())
        sums.append(np.sum([loss(weights, x, keys[: len(x.source)]) for x in batches], axis=0))
    np.testing.assert_allclose(*sums, rtol=1e-5)


def test_a_loss_that_takes_its_own_mean_is_refused_and_may_be_mended_in_place(tiny_inputs):
    config = tiny.config(**tiny_inputs, train__loss="mine", data__train_size=8)
    d2t_jax.register("loss", "mine")(lambda logits, row: jnp.mean(logits))
    with pytest.raises(PluginError, match="one loss for each token"):
        d2t_jax.fit(config, "run")
    d2t_jax.register("loss", "mine")(lambda logits, row: logits[:, 0])
    TrainingRun(config, "run").begin()
    assert "logits[:, 0]" in Path("run/plugins.json").read_text()


@pytest.mark.parametrize("key", ["train.loss", "train.transforms"])
def test_an_editor_refuses_what_it_would_ignore(key):
    with pytest.raises(UserError, match=f"{key} does not apply"):
        recipe_for(load_config("felix_webnlg", {key: "mine"}))


OPTIMIZERS = {
    "stateless": optax.sgd,
    "with_a_key": lambda rate: optax.noisy_sgd(rate, eta=1e-6, key=0),
    "not_linear_in_the_rate": optax.contrib.schedule_free_adamw,
    "reads_the_loss": optax.polyak_sgd,
    "masked": optax.contrib.muon,
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_any_optimizer_steps_as_optax_alone_does_and_resumes_bit_for_bit(name, tmp_path):
    d2t_jax.register("optimizer", name)(OPTIMIZERS[name])
    keys = {"optimizer": name, "decay": "constant", "warmup_steps": 0, "clip_norm": None}
    toy.train(tmp_path / "whole", max_steps=4, **keys)
    toy.train(tmp_path / "parts", max_steps=2, **keys)
    toy.train(tmp_path / "parts", max_steps=4, **keys)
    assert tiny.losses(Path("parts")) == tiny.losses(Path("whole"))

    task, weights = toy.Regression(), toy.initial()
    optimizer = optax.with_extra_args_support(OPTIMIZERS[name](1e-3))

    @jax.jit
    def step(weights, state, batch, number):
        key = jax.random.fold_in(jax.random.key(0), number)
        rows = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(len(batch)))
        loss, slope = jax.value_and_grad(lambda x: jnp.divide(*task.loss(x, batch, rows)))(weights)
        updates, state = optimizer.update(slope, state, weights, value=loss)
        return optax.apply_updates(weights, updates), state

    state = optimizer.init(weights)
    for number in range(4):
        weights, state = step(weights, state, task.batches(0, None)[number], number)
    for path, found in toy.checkpoints(tmp_path / "whole").weights(4, toy.SHAPES).items():
        start = toy.initial()[path]
        np.testing.assert_allclose(found - start, weights[path] - start, rtol=0.02, atol=1e-6)


def epoch_of(task, epoch):
    """The pairs of an input and a text."""
    pairs = []
    for batch in task.batches(epoch, Share()):
        for row in (jax.tree.map(lambda x, n=n: x[n], batch) for n in range(len(batch.source))):
            for segment in range(1, row.target_segments.max() + 1):
                own = row.target_segments == segment
                source = row.source[row.source_segments == row.target_sources[own][0]]
                pairs.append(tuple(map(tiny.TOKENIZER.decode, (source, row.targets[own]))))
    return sorted(pairs)


def test_a_transform_draws_anew_in_each_epoch_from_the_seed(manual):
    plugins.load(str(manual))
    first, again = (tiny.task(tiny.config(train__transforms="shuffle_facts")) for _ in range(2))
    plain = epoch_of(tiny.task(tiny.config()), 0)
    assert epoch_of(first, 0) != epoch_of(first, 1) == epoch_of(again, 1) != plain

    def unordered(pairs):
        return sorted((sorted(source), text) for source, text in pairs)

    assert unordered(epoch_of(first, 1)) == unordered(plain)


def test_grains_own_transforms_chain_and_may_outgrow_the_first_epoch():
    @d2t_jax.register("transform", "short")
    class Short(grain.transforms.Filter):
        def filter(self, record):
            return len(record.facts) == 1

    @d2t_jax.register("transform", "longer")
    class Longer(grain.transforms.RandomMap):
        def random_map(self, record, rng):
            return dataclasses.replace(record, references=("tea " * rng.integers(1, 200),))

    task = tiny.task(tiny.config(train__transforms="short,longer"), tiny.records(3))
    epochs = [epoch_of(task, epoch) for epoch in range(6)]
    assert [len(pairs) for pairs in epochs] == [1] * 6
    assert max(len(text) for [(_, text)] in epochs) > len(epochs[0][0][1]) + 40


def test_a_run_with_every_kind_resumes_exactly_and_knows_its_plugins(manual, tiny_inputs):
    told = []
    plugins.load(str(manual))
    d2t_jax.register("callback", "told")(lambda *_: lambda *row: told.append(row))
    config = tiny.config(**tiny_inputs).override(KEYS)
    model = d2t_jax.fit(config, "whole", {"train.max_steps": 7, "train.callbacks": "told"})
    d2t_jax.fit(config, "parts", {"train.max_steps": 4})
    d2t_jax.fit(config, "parts", {"train.max_steps": 7, "train.callbacks": "told"})
    assert tiny.losses(Path("parts")) == tiny.losses(Path("whole"))

    logged = {(x["step"], *pair) for x in tiny.metrics(Path("whole")) for pair in x.items()}
    heard = [(step, *pair) for step, values in told for pair in values.items()]
    assert {x for x in logged if x[1] != "step"} <= set(heard)
    assert [name for _, name, _ in heard].count("loss") == 7 + 3
    scores = json.loads(Path("parts/scores/test.json").read_text())
    assert heard[-1] == (scores["step"], "test_chrf", pytest.approx(scores["chrf"], abs=0.01))
    events = b"".join(path.read_bytes() for path in Path("whole/tensorboard").iterdir())
    assert b"train.loss = 'focal'" in events
    assert b"test_bleu" in events

    flags = ["--model=whole,parts", "--metrics=words_per_fact", "--json"]
    compared = json.loads(tiny.call("evaluate", *flags)[0])
    assert "difference_interval" in compared["parts"]["bootstrap"]["words_per_fact"]

    records = tiny.records(2)
    program = "import pickle, sys; model, records = pickle.load(sys.stdin.buffer)\n"
    program += "print(model.generate(records, guard='off'))"
    sent = pickle.dumps((model, records))
    printed = subprocess.check_output([sys.executable, "-c", program], input=sent)
    assert printed.decode().strip() == str(texts := model.generate(records, guard="off"))

    tiny.call("export", "--model=whole", "--output=hf")
    assert "<H> Ada Lovelace <R> birthPlace <T> London" in Path("hf/README.md").read_text()
    assert d2t_jax.load("hf").generate(records, guard="off") == texts

    tiny.call("export", "--model=whole", "--format=stablehlo", "--output=hlo")
    lines = tiny.write_records(Path("records.jsonl"), records).read_text()
    alone = subprocess.check_output([sys.executable, "hlo/run.py"], input=lines, text=True)
    assert alone.splitlines() == texts

    source = manual.read_text()
    manual.write_text(source.replace("** 2", "** 3"))
    plugins.load(str(manual))
    assert d2t_jax.load("whole").generate(records, guard="off") == texts
    with pytest.raises(UserError, match=r"loss 'focal' has changed since .*whole"):
        d2t_jax.fit(config, "whole")
    manual.write_text(source.replace("<H>", "<S>"))
    plugins.load(str(manual))
    for name in ("whole", "hf"):
        with pytest.raises(UserError, match="linearization 'hrt' has changed"):
            d2t_jax.load(name)
    d2t_jax.fit(config, "other", {"train.max_steps": 1, "data.test_size": 1})
    assert tiny.losses(Path("other"))[0] != tiny.losses(Path("whole"))[0]

    plugins._registered.clear()
    for attempt in (lambda: d2t_jax.load("whole"), lambda: d2t_jax.fit(config, "whole")):
        with pytest.raises(UserError, match=r"needs the linearization 'hrt', .* from mine\.py"):
            attempt()
    tiny.call("report", "whole", "--output=report.html")
    assert not plugins._registered


def test_two_hosts_with_micro_batches_equal_one_device(manual, tiny_inputs):
    keys = tiny.config(**tiny_inputs).override(KEYS | {"train.best_by": "loss"}).keys()
    keys |= {"train.max_steps": 5, "train.optimizer": "adamw"}
    flags = ["--config=quickstart", "--plugin=mine.py", "--nofinal_test"]
    flags += [f"--config.{key}={value}" for key, value in keys.items()]
    tiny.call("train", *flags, "--workdir=one")
    started = start_hosts(*flags, "--workdir=two", "--config.train.accumulation=2", devices=2)
    try:
        errors = [process.communicate(timeout=600)[1] for process in started]
    finally:
        for process in started:
            process.kill()
    assert [process.returncode for process in started] == [0, 0], errors
    np.testing.assert_allclose(tiny.losses(Path("two")), tiny.losses(Path("one")), rtol=1e-3)


@pytest.mark.parametrize(
    ("grid", "edit"),
    [
        ({"train.loss": ("cross_entropy", "focal")}, ("** 2", "** 3")),
        ({"decode.mbr": ("checker", "words_per_fact")}, ("text.split()", "text")),
        ({"decode.mbr": ("chrf", "checker")}, ("award-winning", "prize-winning")),
    ],
)
def test_a_sweep_trains_anew_only_the_runs_whose_plugin_has_changed(grid, edit, manual):
    sweep = Sweep(config="quickstart", grid=grid, seeds=(0,))

    def folders():
        plugins.load(str(manual))
        return [run.folder for run in plan.distinct_runs(plan.plan(sweep, Path("study")))]

    before = folders()
    manual.write_text(manual.read_text().replace(*edit))
    assert [folder in before for folder in folders()] == [True, False]


def test_a_signature_tells_two_versions_of_a_metric_that_chose_the_texts_apart():
    recipe, signatures = recipe_for(tiny.config(decode__mbr="mine")), set()
    for metric in (len, max):
        d2t_jax.register("metric", "mine")(metric)
        signatures.add(recipe.search_signature())
    assert len(signatures) == 2


@pytest.mark.parity
def test_the_manuals_callback_logs_to_mlflow(manual, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    tried = []
    for owner, name in ((socket.socket, "connect"), (socket, "getaddrinfo")):
        monkeypatch.setattr(owner, name, lambda *given, **_: tried.append(given))
    import mlflow

    plugins.load(str(manual))
    with callbacks.started(["mlflow"], "runs/a", tiny.config().keys()) as audience:
        audience.tell(10, {"loss": 2.5})
        audience._replace(stage="tagger").tell(20, {"dev_loss": 1.5})
    run = mlflow.last_active_run()
    assert run.data.metrics == {"loss": 2.5, "tagger/dev_loss": 1.5}
    assert (run.data.params["train.batch_size"], run.info.status) == ("16", "FINISHED")
    assert not tried
