"""What can be done with a saved model of any system: load it, score it and export it."""

import dataclasses
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from d2t_jax import memory
from d2t_jax.data import splits
from d2t_jax.errors import UserError, require
from d2t_jax.guard import guarded
from d2t_jax.metrics import scoring
from d2t_jax.systems.base import System, predict
from d2t_jax.systems.saved_model import SavedModel


def load_system(
    name: str, overrides: Mapping[str, object] | None = None, guard: str = "off"
) -> System:
    model = SavedModel.open(name, overrides)
    return guarded(model.load(), guard, model.knowledge)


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
    model = SavedModel.open(name, overrides)
    if model.manifest is None:
        raise UserError(f"{name} is not a run folder. Give a --workdir of train.")
    data = dataclasses.replace(model.config.data, path=data_path or model.config.data.path)
    if data.path and Path(data.path).expanduser().is_file():
        require(
            splits.fingerprint(splits.load_split(data, "train"))
            == model.manifest.data_fingerprints["train"],
            f"{data.path} is not the file that the run was trained on, so its splits would mix "
            "training records in. To score other data, run generate and score its output.",
        )
    records = splits.load_test(data, split)
    scoring.check_references(records, metrics)
    with memory.explain_out_of_memory(memory.DECODING_CURE):
        texts, _ = predict(guarded(model.load(), guard, model.knowledge), records)
    protocol = protocol or splits.default_protocol(data)
    return scoring.score(texts, records, protocol, metrics, True, **options)


def export_named(name: str, file_format: str, output: Path) -> None:
    """Exports what --model names. `output` appears whole or not at all."""
    model = SavedModel.open(name)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        folder = Path(scratch) / "export"
        folder.mkdir()
        model.config.recipe().export(model, file_format, folder)
        folder.replace(output)
