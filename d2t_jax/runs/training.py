"""A run from its config to its scores."""

import contextlib
import dataclasses
import functools
import json
import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax

from d2t_jax import memory
from d2t_jax.config import Config, MixSettings
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.metrics import scoring
from d2t_jax.runs.loading import load_system
from d2t_jax.systems.felix.felix_origin import felix_origin
from d2t_jax.systems.felix.fusing import unedited_share
from d2t_jax.systems.felix.stages import fetch_needs, train_editing
from d2t_jax.systems.predictions import Predictions, predict
from d2t_jax.systems.run_folder import (
    SPEED_FILE,
    Manifest,
    RunFolder,
    predictions_file,
    scores_file,
)
from d2t_jax.systems.seq2seq.checkpoints import origin
from d2t_jax.systems.seq2seq.finetuning import train_seq2seq
from d2t_jax.training import hosts

_logger = logging.getLogger(__name__)


def train_run(
    config: Config, workdir: str | Path, final_test: bool = True
) -> scoring.Scores | None:
    """Trains or resumes, and returns the best checkpoint's scores if there is a test split."""
    run = RunFolder(workdir)
    run.check_usable(config)
    require(
        config.mix.is_used or config.mix == MixSettings(),
        "The keys of mix have no effect while mix.share is 0. Set that, or mix.pretrain.",
    )
    data = _load_data(config)
    test = _test_records(config) if final_test else []
    # A resumed run does not need the hub.
    start = functools.cache(lambda: origin(config, data["train"]))
    # Both stages start from one commit, however long a run pauses between them.
    revision = run.manifest().model_revision if run.exists() else config.model.revision
    felix_start = functools.cache(
        lambda: felix_origin(config.override({"model.revision": revision}))
    )
    if not run.exists():  # A mistake in a model's name should leave no folder behind.
        if config.model.edits:
            fetch_needs(config)
        if config.model.kind == "felix":
            felix_start()
        elif config.model.kind in ("hub", "transformer"):
            start()
    with contextlib.ExitStack() as held:
        hosts.on_first(lambda: held.enter_context(run.locked()))
        run.check_usable(config)  # Again, now that no other process can start a run here.
        manifest = Manifest(
            _with_absolute_paths(config),
            shape=None,
            model_revision=None,
            data_fingerprints={name: splits.fingerprint(records) for name, records in data.items()},
        )
        if not config.model.edits and run.exists():
            run.check_data(manifest)
        hosts.gather(None)  # Every host has read the folder before the first one writes to it.
        step: object = None
        if config.model.edits:
            step = train_editing(
                manifest, run, data, felix_start, functools.partial(train_run, final_test=False)
            )
        elif config.model.kind == "copy":
            hosts.on_first(lambda: run.write(manifest, {}))
        else:
            step = train_seq2seq(manifest, run, data, test, start)
        if not test:
            return None
        split = config.data.test_split
        _logger.info("Decoding the %s inputs of %s.", f"{len(test):,}", split)
        started = time.perf_counter()
        texts, methods = _predict(str(run.path), test, {})
        speed = {"inputs": len(test), "seconds": time.perf_counter() - started}
        more = {"step": step, "fingerprint": splits.fingerprint(test)}
        more |= {"unedited": unedited_share(test, methods)} if config.model.edits else {}
        scores = scoring.score(texts, test, splits.default_protocol(config.data))
        if hosts.is_first():
            files = {
                scores_file(split): json.dumps(scores.to_json() | more, indent=2) + "\n",
                SPEED_FILE: json.dumps(speed | {"device": jax.devices()[0].device_kind}) + "\n",
                predictions_file(split): "".join(f"{text}\n" for text in texts),
            }
            run.write_files(files)
        return scores


def evaluate_run(
    model: str,
    split: str | None,
    protocol: str | None,
    metrics: Sequence[str],
    overrides: Mapping[str, object],
    data_path: str | None,
    guard: str = "off",
    **options: object,
) -> scoring.Scores:
    manifest = RunFolder(model).manifest()
    data = dataclasses.replace(manifest.config.data, path=data_path or manifest.config.data.path)
    if data.path and Path(data.path).expanduser().is_file():
        require(
            splits.fingerprint(splits.load_split(data, "train"))
            == manifest.data_fingerprints["train"],
            f"{data.path} is not the file that the run was trained on, so its splits would mix "
            "training records in. To score other data, run generate and score its output.",
        )
    records = splits.load_test(data, split)
    scoring.check_references(records, metrics)
    texts, _ = _predict(model, records, overrides, guard)
    protocol = protocol or splits.default_protocol(data)
    return scoring.score(texts, records, protocol, metrics, True, **options)


def _load_data(config: Config) -> dict[str, list[Record]]:
    """The train and dev splits. Dev may be empty."""
    has_dev = "dev" in splits.split_names(config.data)
    data = {
        "train": splits.load_split(config.data, "train"),
        "dev": splits.load_split(config.data, "dev") if has_dev else [],
    }
    require(
        config.data.train_size == 0 or any(record.references for record in data["train"]),
        "The training data has no texts. Give each record its `references`.",
    )
    return data


def _test_records(config: Config) -> list[Record]:
    split = config.data.test_split
    if split == "test" and split not in splits.split_names(config.data):
        _logger.warning("The data has no test split, so the run will not be scored.")
        return []
    records = splits.load_test(config.data)
    scoring.check_references(records)
    return records


def _with_absolute_paths(config: Config) -> Config:
    paths = {"data.path": config.data.path, "mix.path": config.mix.path}
    return config.override({key: Path(x).expanduser().resolve() for key, x in paths.items() if x})


def _predict(
    model: str, records: Sequence[Record], overrides: Mapping[str, object], guard: str = "off"
) -> Predictions:
    with memory.explain_out_of_memory(memory.DECODING_CURE):
        return predict(load_system(model, overrides, guard), records)
