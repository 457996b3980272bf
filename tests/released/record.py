"""Stores tiny runs in today's format. At a release: python -m tests.released.record FOLDER"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import d2t_jax
from d2t_jax.config import from_sections
from d2t_jax.models.t5 import T5Config
from d2t_jax.nn.block import BlockConfig
from d2t_jax.runs.lifecycle import export_named, load_system, train_run
from tests import tiny

RUNS = {
    "t5": {
        "model__name": "./model",
        "augment__strategy": "erase,swap",
        "decode__length_factor": 0,
        "decode__length_margin": 6,
    },
    "felix": {
        "model__kind": "felix",
        "model__name": "./bert-base-model",
        "edit__language_model": None,
        "edit__window": 32,
        "train__pack": False,
        "edit__keep_words": False,
    },
    "lora": {"model__name": "./model", "model__lora_rank": 2, "train__learning_rate": 1.0},
    "ordering": {
        "model__kind": "templates",
        "edit__language_model": None,
        "order__by": "predicted",
        "order__model": "./model",
    },
}
SWEEP_FLAGS = ("--sweep=sweep.py", "--workdir=sweep")
TYPED_FILES = [
    Path(__file__).parent / "440145b" / x for x in ("sweep.py", "shop.patterns", "shop.csv")
]


def generated(model):
    outputs = load_system(model, guard="off").stream(d2t_jax.read("data/test.jsonl"))
    return [(output.text, output.candidates[0].score) for output in outputs]


def resumed(run):
    """The losses of each stage, after two more steps."""
    stored = json.loads(Path(run, "config.json").read_text())["config"]
    train_run(from_sections(stored).override({"train.max_steps": 4}), run)
    files = sorted(Path(run).rglob("metrics.jsonl"))
    return [loss for file in files for loss in tiny.losses(file.parent)]


def swept():
    """The losses of each run, once the sweep is finished."""
    tiny.call("sweep", *SWEEP_FLAGS)
    return {run.name: tiny.losses(run) for run in sorted(Path("sweep/runs").iterdir())}


def record(folder):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for seed, (split, count) in enumerate([("train", 40), ("dev", 4), ("test", 4)]):
            tiny.write_records(Path(f"data/{split}.jsonl"), tiny.records(count, seed))
        tiny.write_model(Path("model"), T5Config(128, BlockConfig(8, 2, 4, 16), 1, 1))
        tiny.write_bert(Path("bert-base-model"), ["[unused1]", "[unused2]"], width=8)
        for name, keys in RUNS.items():
            common = {"data__path": "data", "train__max_steps": 2, "train__batch_size": 4}
            train_run(tiny.config(**common, **keys), name)
        for path in TYPED_FILES:
            shutil.copy(path, ".")
        tiny.call("sweep", *SWEEP_FLAGS, "--index=0", "--of=2")
        for stored in Path().rglob("config.json"):
            stored.write_text(stored.read_text().replace(f"{Path.cwd()}/", ""))
        export_named("t5", "hf", Path("export"))
        # The events are named after the machine, and nothing reads them back.
        left_out = shutil.ignore_patterns(
            "bert-base-model",
            "tensorboard",
            ".lock",
            "linearization.py",
            "stand_ins.py",
            "README.md",
        )
        shutil.copytree(".", folder, ignore=left_out)
        for marker in folder.rglob("commit_success.txt"):
            marker.write_text("")  # Orbax notes the scratch folder in it.
        texts = {name: generated(name) for name in (*RUNS, "export")}
        expected = {
            "outputs": texts,
            "losses": {name: resumed(name) for name in RUNS},
            "sweep": swept(),
            "patterns": d2t_jax.load("shop.patterns").generate(Path("shop.csv")),
        }
        (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
