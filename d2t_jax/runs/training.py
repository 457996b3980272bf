"""A run from its config to its scores."""

import json
import logging
import time
from pathlib import Path

import jax

from d2t_jax.config import Config
from d2t_jax.data import splits
from d2t_jax.metrics import scoring
from d2t_jax.systems.base import predict
from d2t_jax.systems.run_folder import SPEED_FILE, predictions_file, scores_file
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.training_run import TrainingRun

_logger = logging.getLogger(__name__)


def train_run(
    config: Config, workdir: str | Path, final_test: bool = True
) -> scoring.Scores | None:
    """Trains or resumes, and returns the best checkpoint's scores if there is a test split."""
    run = TrainingRun(config, workdir, final_test)
    recipe = run.config.recipe()
    if not run.exists():  # A wrong name should leave no folder behind, and a resume needs no hub.
        recipe.prepare()
    with run.locked():
        step = recipe.train(run)
        return _final_test(run, step) if run.test else None


def _final_test(run: TrainingRun, step: object) -> scoring.Scores:
    data, records = run.config.data, run.test
    _logger.info("Decoding the %s inputs of %s.", f"{len(records):,}", data.test_split)
    started = time.perf_counter()
    texts, methods = predict(SavedModel.open(str(run.path)).load(), records)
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
