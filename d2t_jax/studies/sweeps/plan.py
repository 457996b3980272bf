"""The runs that a sweep asks for. A run is named by what decides its results, and so is shared."""

import dataclasses
import functools
import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from d2t_jax.checking.registered import registered_digests
from d2t_jax.config import DECISIVE_CHOICES, Config, DataSettings
from d2t_jax.data.cache import digest_files
from d2t_jax.data.datasets import GivenData, TfdsData
from d2t_jax.data.sources import SingleFile, SplitFiles, find_source
from d2t_jax.errors import UserError, require
from d2t_jax.studies.sweeps.base_configs import BaseConfig, resolve
from d2t_jax.studies.sweeps.definition import Sweep
from d2t_jax.systems import migrate
from d2t_jax.systems.leakage import MODEL_KEYS
from d2t_jax.systems.registry import Recipe, find_recipe, recipe_for

# These change no result. A run that failed for lack of memory resumes with other values of them.
_UNNAMED_KEYS = {
    *("train.log_every", "train.checkpoint_every", "decode.batch_size", "mix.path"),
    *("train.parallelism", "train.accumulation", "train.remat", "decode.guard"),
    "train.callbacks",
}


@dataclasses.dataclass(frozen=True)
class PlannedRun:
    config: Config
    folder: Path

    @property
    def finished_file(self) -> Path:
        """This file is written last, once the predictions are there."""
        return self.folder / "finished.json"

    def is_finished(self) -> bool:
        return self.finished_file.exists()


@dataclasses.dataclass(frozen=True)
class Point:
    """One row of the tables."""

    labels: dict[str, str]
    """The point's value on each axis."""
    runs: dict[str, PlannedRun]
    """The run of each seed. If seeds have no effect, as in the copy baseline, there is one run."""
    base: BaseConfig

    def __str__(self) -> str:
        return spelled(self.labels)


class _Labelled(Protocol):
    @property
    def labels(self) -> dict[str, str]: ...


_Item = TypeVar("_Item", bound=_Labelled)


def plan(sweep: Sweep, workdir: Path) -> list[Point]:
    """Lists the points of the grid, the last axis changing fastest, and checks each config."""
    grid = list(_grid(sweep, functools.cache(lambda name: _base(name, sweep, workdir))))
    own_data, own_model = functools.cache(_own_data), functools.cache(_own_model)
    points = []
    for labels, base, variant, recipe in grid:
        # A key for all runs skips a system that has no use for it, if another system has.
        keys = {
            key: value
            for key, value in sweep.keys.items()
            if recipe.accepts(key) or not any(other.recipe.accepts(key) for other in grid)
        }
        runs: dict[str, PlannedRun] = {}
        for seed in sweep.seeds:
            try:
                config = _seeded(base.config.override({**keys, **variant}), sweep.seed_keys, seed)
            except UserError as error:
                raise UserError(f"At {spelled(labels)}: {error}") from error
            config = _without_idle_keys(config)
            values = config.keys()
            contents = {key: own_model(values[key]) for key in MODEL_KEYS if values[key]}
            for key in filter(values.get, ("edit.templates", "data.extra")):
                contents[key] = ",".join(map(own_model, values[key]))
            # A plugin counts by its source, so an edit to it gives new runs.
            if plugins := config.plugins(DECISIVE_CHOICES):
                contents["plugins"] = ",".join(plugin.digest for plugin in plugins)
            if _is_shaped_by_checks(config) and (checks := registered_digests()):
                contents["checks"] = ",".join(checks)
            name = _name(config, contents | {"data.path": own_data(config.data)})
            run = PlannedRun(config, workdir / "runs" / name)
            if run not in runs.values():
                runs[str(seed)] = run
        points.append(Point(labels, runs, base))
    return points


def distinct_runs(points: Iterable[Point]) -> list[PlannedRun]:
    return list({run.folder: run for point in points for run in point.runs.values()}.values())


def share(runs: Sequence[PlannedRun], index: int | None, of: int | None) -> list[PlannedRun]:
    """Returns one task's runs. They are dealt in turn, so each task gets small and large ones."""
    if index is None and of is None:
        return list(runs)
    if index is None or of is None:
        raise UserError("Give both --index and --of, as in --index=0 --of=4.")
    require(0 <= index < of, f"--index counts from 0 and must be below --of, not {index} of {of}.")
    return list(runs[index::of])


def grouped(items: Iterable[_Item], *varying: str) -> dict[tuple[str, ...], list[_Item]]:
    """Groups the items that differ only on the axes in `varying`."""
    groups: dict[tuple[str, ...], list[_Item]] = {}
    for item in items:
        fixed = tuple(label for axis, label in item.labels.items() if axis not in varying)
        groups.setdefault(fixed, []).append(item)
    return groups


def spelled(labels: dict[str, str]) -> str:
    return ", ".join(f"{axis}={label}" for axis, label in labels.items())


class _Combination(NamedTuple):
    labels: dict[str, str]
    base: BaseConfig
    variant: dict[str, object]
    """The keys that the axes set."""
    recipe: Recipe


def _base(name: str, sweep: Sweep, workdir: Path) -> BaseConfig:
    variants = (keys for axis in sweep.grid for keys in sweep.variants(axis).values())
    # A run stores its paths in full.
    varied = _UNNAMED_KEYS.union(
        sweep.keys, sweep.seed_keys, *variants, ["data.path", "data.extra"]
    )
    return resolve(name, workdir, varied)


def _grid(sweep: Sweep, load: Callable[[str], BaseConfig]) -> Iterator[_Combination]:
    for chosen in itertools.product(*(sweep.variants(axis).items() for axis in sweep.grid)):
        name, labels, variant = sweep.config, {}, dict[str, object]()
        for axis, (label, keys) in zip(sweep.grid, chosen, strict=True):
            name, labels[axis] = name.replace(f"{{{axis}}}", label), label
            variant |= keys
        base = load(name)
        kind = {**sweep.keys, **variant}.get("model.kind", base.config.model.kind)
        yield _Combination(labels, base, variant, find_recipe(str(kind))(base.config))


def _seeded(config: Config, keys: Sequence[str], seed: object) -> Config:
    """A system that draws no random numbers keeps its config, and so runs once for all seeds."""
    unread = set(itertools.filterfalse(recipe_for(config).accepts, config.keys()))
    return config.override({key: seed for key in keys if key not in unread})


def _without_idle_keys(config: Config) -> Config:
    """Resets the keys that this run never reads, so that runs which differ only there are one."""
    idle = recipe_for(config).idle_keys()
    return config.override({key: x for key, x in Config().keys().items() if key.startswith(idle)})


def _is_shaped_by_checks(config: Config) -> bool:
    """Checks filter a teacher's texts, and may choose among a run's candidates."""
    return bool(config.distill.teacher or config.edit.teacher) or config.decode.mbr == "checker"


def _name(config: Config, contents: Mapping[str, str | None]) -> str:
    """A run's folder, named by its keys that are not defaults, so a new key renames no run."""
    defaults = migrate.unnamed_values(config)
    keys: dict[str, Any] = {**config.keys(), **contents}
    identity = {k: x for k, x in keys.items() if x != defaults.get(k) and k not in _UNNAMED_KEYS}
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    parts = [
        "data" if contents["data.path"] and config.data.path else config.data.name,
        Path(config.model.label).name,
        *config.augment.strategies,
        *([] if config.data.train_size is None else [f"n{config.data.train_size}"]),
        f"s{config.train.seed}",
        digest[:10],
    ]
    return re.sub(r"[^\w.-]", "_", "-".join(part[:40] for part in parts))


def _own_model(name: str) -> str:
    """A hub id, or a digest of a file or folder, since that may be made anew under its name."""
    if (folder := Path(name).expanduser()).is_file():
        return digest_files(folder.parent, [folder])
    if not folder.is_dir():
        return name
    # A run's other files, such as its scores, do not change what it writes.
    files = list(folder.glob("**/checkpoints/**/*")) or folder.iterdir()
    return digest_files(folder, (path for path in files if path.is_file()))


def _own_data(settings: DataSettings) -> str | None:
    """A digest of a user's data, or None for a public data set, which its name identifies."""
    source = find_source(settings)
    if isinstance(source, TfdsData | GivenData):
        return source.digest()
    if not isinstance(source, SingleFile | SplitFiles):
        return None
    files = [source.path] if isinstance(source, SingleFile) else list(source.files.values())
    return digest_files(files[0].parent, files)
