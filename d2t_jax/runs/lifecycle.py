"""What the commands do with a run of any system: train it, load it, score it and export it."""

import dataclasses
import json
import logging
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax

from d2t_jax import memory
from d2t_jax.config import Config, DataSettings
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.guard import guarded
from d2t_jax.metrics import scoring
from d2t_jax.systems import leakage, migrate, stored_plugins
from d2t_jax.systems.base import System, predict
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.run_folder import SPEED_FILE, RunFolder, predictions_file, scores_file
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.training_run import TrainingRun
from d2t_jax.training import callbacks
from d2t_jax.training.metrics_writer import write_test_scores

_logger = logging.getLogger(__name__)


def train_run(
    config: Config, workdir: str | Path, final_test: bool = True
) -> scoring.Scores | None:
    """Trains or resumes, and returns the best checkpoint's scores if there is a test split."""
    run = TrainingRun(config, workdir, final_test)
    run.load_system, recipe = load_system, recipe_for(run.config)
    if not run.exists():  # A wrong name should leave no folder behind, and a resume needs no hub.
        recipe.prepare()
    listening = callbacks.started(config.train.callbacks, str(run.path), run.config.keys())
    with run.locked(), listening as run.audience:
        step = recipe.train(run)
        return _final_test(run, step) if run.test else None


def _final_test(run: TrainingRun, step: object) -> scoring.Scores:
    data, records = run.config.data, run.test
    _logger.info("Decoding the %s inputs of %s.", f"{len(records):,}", data.test_split)
    overrides, search = _exact_search(run.config, {})
    started = time.perf_counter()
    texts, methods = predict(load_system(str(run.path), overrides), records)
    speed = {
        "inputs": len(records),
        "seconds": time.perf_counter() - started,
        "device": jax.devices()[0].device_kind,
    }
    scores = scoring.score(texts, records, splits.default_protocol(data))
    scores = _of_run(scores, search, leakage.count(run.seen, records))
    stored = scores.to_json() | {
        "dev_seen_in_training": leakage.count(run.seen, run.dev),
        "left_out_of_training": run.left_out,
        "search": search,
        "step": step,
        "fingerprint": splits.fingerprint(records),
        **recipe_for(run.config).statistics(records, methods),
    }
    files = {
        scores_file(data.test_split): json.dumps(stored, indent=2) + "\n",
        SPEED_FILE: json.dumps(speed) + "\n",
        predictions_file(data.test_split): "".join(f"{text}\n" for text in texts),
    }
    run.once(lambda: run.write_files(files))
    if step:
        overall = scoring.by_reported_name(scores.overall)
        last = step if isinstance(step, int) else 0  # Each stage of an editor counts its own.
        run.once(lambda: write_test_scores(run.path, last, overall, run.audience))
    return scores


def _exact_search(config: Config, given: Mapping[str, object]) -> tuple[dict[str, object], str]:
    """The overrides with which a run is scored, and the signature of that search."""
    # A stored `exact` must not stand in the way of a score that asks for int8.
    config = dataclasses.replace(config, decode=dataclasses.replace(config.decode, exact=False))
    overrides = {**given, **recipe_for(config.override(given)).exact_search_keys()}
    return overrides, recipe_for(config.override(overrides)).search_signature()


def _of_run(scores: scoring.Scores, search: str, seen: Mapping[str, int | None]) -> scoring.Scores:
    signatures = {name: scoring.joined(x, search) for name, x in scores.signatures.items()}
    return dataclasses.replace(scores, signatures=signatures, seen=seen)


def load_system(
    name: str,
    overrides: Mapping[str, object] | None = None,
    guard: str = "off",
) -> System:
    model = SavedModel.open(name, overrides)
    with memory.explain_out_of_memory(memory.DECODING_CURE):
        return guarded(model.load(), guard, model.profile)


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
    run = RunFolder(name)
    data, records = _scored_data(run, split, data_path)
    scoring.check_references(records, metrics)
    overrides, search = _exact_search(run.manifest().config, overrides)
    texts, _ = predict(load_system(name, overrides, guard), records)
    protocol = protocol or splits.default_protocol(data)
    scores = scoring.score(texts, records, protocol, metrics, True, **options)
    search = scoring.joined(search, "" if guard == "off" else f"guard:{guard}")
    return _of_run(scores, search, leakage.count(leakage.of_run(run, data), records))


def check_comparable(
    names: Sequence[str], split: str | None, protocol: str | None, data_path: str | None
) -> None:
    """Refuses, before any decoding, runs whose scores a paired test cannot compare."""
    runs = list(map(RunFolder, names))
    require(len({run.path for run in runs}) == len(runs), "--model names one run twice.")
    tests = []
    for run in runs:
        stored_plugins.check(run, run.manifest().config, ["text.linearization"])
        data, records = _scored_data(run, split, data_path)
        tests.append((splits.fingerprint(records), protocol or splits.default_protocol(data)))
    for name, (inputs, own_protocol) in zip(names, tests, strict=True):
        require(
            inputs == tests[0][0],
            f"{names[0]} and {name} are scored on different records, so they do not compare. Give "
            "a --split that both have, or generate from one file and give both as --predictions.",
        )
        require(
            own_protocol == tests[0][1],
            f"{names[0]} and {name} have different protocols. Choose one with --protocol.",
        )


def _scored_data(
    run: RunFolder, split: str | None, data_path: str | None
) -> tuple[DataSettings, list[Record]]:
    manifest = run.manifest()
    stored_plugins.check(run, manifest.config, ["data.transform"])
    data = dataclasses.replace(manifest.config.data, path=data_path or manifest.config.data.path)
    if data.path and Path(data.path).expanduser().is_file():
        data, found = migrate.open_data(data, manifest, with_test=False)
        require(
            found.fingerprints["train"] == manifest.data_fingerprints["train"],
            f"{data.path} is not the file that the run was trained on, so its splits would mix "
            "training records in. To score other data, run generate and score its output. "
            + migrate.OTHER_READING,
        )
    return data, splits.load_test(data, split)


def export_named(name: str, file_format: str, output: Path, with_data: bool = False) -> None:
    """Exports what --model names. `output` appears whole or not at all."""
    model = SavedModel.open(name)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        folder = Path(scratch) / "export"
        folder.mkdir()
        recipe_for(model.config).export(model, file_format, folder, with_data)
        folder.replace(output)
