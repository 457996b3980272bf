"""Finds the runs that a report or a rating is about, and reads the texts that they wrote."""

import collections
import contextlib
import dataclasses
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from d2t_jax.config import Config, DataSettings
from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, require
from d2t_jax.matching.profile import DataProfile
from d2t_jax.runs import pattern_scores
from d2t_jax.studies.sweeps.result_tables import POINTS
from d2t_jax.systems import migrate
from d2t_jax.systems.patterns import is_patterns_file
from d2t_jax.systems.run_folder import SPEED_FILE, RunFolder, predictions_file, scores_file
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.training.metrics_writer import METRICS_FILE, parse_metrics


@dataclasses.dataclass(frozen=True)
class NamedRun:
    """A run under the name that a report gives it. A point of a sweep has several seeds."""

    name: str
    folders: list[RunFolder]
    """The folder of each seed."""
    config: Config
    """The config of the first seed."""

    @property
    def is_scored(self) -> bool:
        file = predictions_file(self.config.data.test_split)
        return all((run.path / file).exists() for run in self.folders)

    @property
    def title(self) -> str:
        """Names the inputs that it is scored on."""
        return f"{splits.label(self.config.data)}, {self.config.data.test_split}"

    def inputs(self, load_test: Callable[[DataSettings], list[Record]]) -> list[Record]:
        return load_test(self.config.data)

    def texts(self, records: Sequence[Record]) -> list[list[str]]:
        """The texts of each seed."""
        return [stored_texts(folder, records) for folder in self.folders]

    def profile(self) -> DataProfile:
        return SavedModel.open(str(self.folders[0].path)).profile

    def speed(self) -> dict[str, Any] | None:
        run = self.folders[0]
        return run.read(SPEED_FILE, json.loads) if (run.path / SPEED_FILE).exists() else None

    def batch_size(self, stage: str) -> int:
        """The batch size of a stage, which may be a run of its own."""
        nested = RunFolder(self.folders[0].path / stage)
        return (nested.manifest().config if nested.exists() else self.config).train.batch_size

    def metrics(self) -> dict[str, list[dict[str, Any]]]:
        """The first seed's rows of metrics.jsonl, by stage. A lone model's stage has no name."""
        run = self.folders[0]
        paths = [x for depth in range(3) for x in run.path.glob("*/" * depth + METRICS_FILE)]
        names = sorted(str(path.relative_to(run.path)) for path in paths)
        return {
            name.removesuffix(METRICS_FILE).rstrip("/"): run.read(name, parse_metrics)
            for name in names
        }


@dataclasses.dataclass(frozen=True)
class NamedPatterns(NamedRun):
    """A patterns file stores no texts, and writes them when asked."""

    rows: list[Record] | None = None
    """Without these, it is scored on the inputs of the run whose `data` its config has."""

    @property
    def is_scored(self) -> bool:
        return True

    @property
    def title(self) -> str:
        return splits.label(self.config.data) if self.rows else super().title

    def inputs(self, load_test: Callable[[DataSettings], list[Record]]) -> list[Record]:
        return self.rows or super().inputs(load_test)

    def texts(self, records: Sequence[Record]) -> list[list[str]]:
        return [pattern_scores.texts_for(SavedModel.open(self.config.model.name), records)]

    def speed(self) -> None:
        return None

    def metrics(self) -> dict[str, list[dict[str, Any]]]:
        return {}


def find_runs(names: Sequence[str], data_path: str | None) -> list[NamedRun]:
    """Opens runs, sweeps and then patterns files, which get the inputs of the first run."""
    files = [x for x in dict.fromkeys(names) if is_patterns_file(x) and not Path(x).is_dir()]
    found = _trained([name for name in names if name not in files], data_path)
    data = found[0].config.data if found else None
    for name in files:
        model = SavedModel.open(name)
        rows = None if data else pattern_scores.scored_rows(model, data_path, {})
        own = data or DataSettings(path=data_path or model.config.data.path)
        config = dataclasses.replace(model.config, data=own)
        found.append(NamedPatterns(name, [model.folder], config, rows))
    return found


def _trained(names: Sequence[str], data_path: str | None) -> list[NamedRun]:
    found: list[tuple[str, list[RunFolder]]] = []
    short = collections.Counter(RunFolder(name).path.name for name in set(names))
    for name in dict.fromkeys(names):
        folder = RunFolder(name)
        if folder.exists():
            found.append((folder.path.name if short[folder.path.name] == 1 else name, [folder]))
        else:
            found += _of_a_sweep(folder)
    counts = collections.Counter(label for label, _ in found)
    return [
        NamedRun(
            label if counts[label] == 1 else f"{label} ({runs[0].path.name})",
            runs,
            config_as_trained(runs[0], data_path),
        )
        for label, runs in found
    ]


def config_as_trained(run: RunFolder, data_path: str | None) -> Config:
    """The run's config, set to read its data from `data_path` and as it was read in training."""
    manifest = run.manifest()
    config = manifest.config.override({"data.path": data_path or manifest.config.data.path})
    with contextlib.suppress(UserError):  # Whoever needs the data says that it is missing.
        if splits.is_own(config.data):
            data, _ = migrate.open_data(config.data, manifest, with_test=False)
            return dataclasses.replace(config, data=data)
    return config


def _of_a_sweep(folder: RunFolder) -> list[tuple[str, list[RunFolder]]]:
    """`folder` is the --workdir of one sweep or more, or the results of one."""
    is_results = (folder.path / POINTS).exists()
    workdir = folder.path.parent.parent if is_results else folder.path
    lists = [folder.path / POINTS] if is_results else sorted(workdir.glob(f"results/*/{POINTS}"))
    points: dict[tuple[str, ...], str] = {}
    for path in lists:
        for label, names in RunFolder(path.parent).read(POINTS, json.loads).items():
            points.setdefault(tuple(Path(name).name for name in names), label)
    if not is_results:  # A sweep that is under way has no list yet.
        listed = {name for names in points for name in names}
        started = sorted(path.parent.name for path in workdir.glob("runs/*/config.json"))
        points |= {(name,): name for name in started if name not in listed}
    require(bool(points), f"{folder.path} is no run and no sweep. Give a --workdir of either.")
    return [
        (label, [RunFolder(workdir / "runs" / x) for x in names]) for names, label in points.items()
    ]


def stored_predictions(
    names: Sequence[str], data_path: str | None
) -> tuple[list[Record], dict[str, list[str]]]:
    """The inputs, which all the runs must share, and each run's texts."""
    records: list[Record] = []
    texts = {}
    for name in names:
        data = config_as_trained(run := RunFolder(name), data_path).data
        texts[name] = stored_texts(run, own := splits.load_test(data))
        require(
            not records or splits.fingerprint(own) == splits.fingerprint(records),
            f"{names[0]} and {name} were scored on different inputs. Give runs that share theirs.",
        )
        records = own
    return records, texts


def stored_texts(run: RunFolder, records: Sequence[Record]) -> list[str]:
    split = run.manifest().config.data.test_split
    file = predictions_file(split)
    require(
        (run.path / file).exists(),
        f"{run.path} has no {file}. Run its train command again, without --nofinal_test.",
    )
    texts = run.read(file, lambda text: text.split("\n")[:-1])
    inputs = run.read(scores_file(split), json.loads)["fingerprint"]
    require(
        len(records) == len(texts) and inputs == splits.fingerprint(records),
        f"{run.path} was scored on other inputs than its data has now. Give the data that it was "
        "scored on as --data_path.",
    )
    return texts
