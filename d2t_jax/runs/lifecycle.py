"""What the commands do with a run of any system: train it, load it, score it and export it."""

import dataclasses
import functools
import json
import logging
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax

from d2t_jax import memory
from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.errors import require
from d2t_jax.guard import guarded
from d2t_jax.metrics import scoring
from d2t_jax.systems.base import System, predict
from d2t_jax.systems.run_folder import SPEED_FILE, RunFolder, predictions_file, scores_file
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.training_run import TrainingRun

_logger = logging.getLogger(__name__)


def train_run(
    config: Config, workdir: str | Path, final_test: bool = True
) -> scoring.Scores | None:
    """Trains or resumes, and returns the best checkpoint's scores if there is a test split."""
    run = TrainingRun(config, workdir, final_test)
    run.load_system, recipe = functools.partial(load_system, whole=True), run.config.recipe()
    if not run.exists():  # A wrong name should leave no folder behind, and a resume needs no hub.
        recipe.prepare()
    with run.locked():
        step = recipe.train(run)
        return _final_test(run, step) if run.test else None


def _final_test(run: TrainingRun, step: object) -> scoring.Scores:
    data, records = run.config.data, run.test
    _logger.info("Decoding the %s inputs of %s.", f"{len(records):,}", data.test_split)
    started = time.perf_counter()
    texts, methods = predict(load_system(str(run.path)), records)
    speed = {
        "inputs": len(records),
        "seconds": time.perf_counter() - started,
        "device": jax.devices()[0].device_kind,
    }
    scores = scoring.score(texts, records, splits.default_protocol(data))
    stored = scores.to_json() | {"step": step, "fingerprint": splits.fingerprint(records)}
    stored |= run.config.recipe().statistics(records, methods)
    files = {
        scores_file(data.test_split): json.dumps(stored, indent=2) + "\n",
        SPEED_FILE: json.dumps(speed) + "\n",
        predictions_file(data.test_split): "".join(f"{text}\n" for text in texts),
    }
    run.once(lambda: run.write_files(files))
    return scores


def load_system(
    name: str,
    overrides: Mapping[str, object] | None = None,
    guard: str = "off",
    whole: bool = False,
) -> System:
    """With `whole`, the guard splits a record only when every search for it has failed."""
    model = SavedModel.open(name, overrides)
    knowledge = (
        dataclasses.replace(model.knowledge, knows_parts=False) if whole else model.knowledge
    )
    with memory.explain_out_of_memory(memory.DECODING_CURE):
        return guarded(model.load(), guard, knowledge)


def evaluate_run(
    name: str,
    split: str | None,
    protocol: str | None,
    metrics: Sequence[str],
    overrides: Mapping[str, object],
    data_path: str | None,
    guard: str = "off",
    **options: object,
) -> scoring.Scores:
    """Scores a run on one split of its own data. `options` are those of the metrics."""
    manifest = RunFolder(name).manifest()
    data = dataclasses.replace(manifest.config.data, path=data_path or manifest.config.data.path)
    if data.path and Path(data.path).expanduser().is_file():
        stored = manifest.data_fingerprints
        data, found = splits.open_as_trained(data, stored, with_test=False)
        require(
            found.fingerprints["train"] == stored["train"],
            f"{data.path} is not the file that the run was trained on, so its splits would mix "
            "training records in. To score other data, run generate and score its output. "
            + splits.IF_UNCHANGED,
        )
    records = splits.load_test(data, split)
    scoring.check_references(records, metrics)
    texts, _ = predict(load_system(name, overrides, guard), records)
    protocol = protocol or splits.default_protocol(data)
    return scoring.score(texts, records, protocol, metrics, True, **options)


def export_named(name: str, file_format: str, output: Path, with_data: bool = False) -> None:
    """Exports what --model names. `output` appears whole or not at all."""
    model = SavedModel.open(name)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        folder = Path(scratch) / "export"
        folder.mkdir()
        model.config.recipe().export(model, file_format, folder, with_data)
        folder.replace(output)
