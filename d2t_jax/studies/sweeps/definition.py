"""What a sweep is, and the files that define one."""

import dataclasses
import string
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from d2t_jax.config import CONFIGS, load_definition
from d2t_jax.errors import UserError, require, unknown
from d2t_jax.metrics import scoring

SWEEPS = CONFIGS / "sweeps"

Keys = Mapping[str, object]
Axis = Sequence[object] | Mapping[str, Keys]
FigureName = Literal["category", "dev_loss", "train_size"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sweep:
    config: str
    """The config that runs start from: a name or a file. `{AXIS}` stands for that axis's value."""
    grid: Mapping[str, Axis]
    """Each axis is a config key with its values, or any name with variants that set keys."""
    keys: Keys = dataclasses.field(default_factory=dict)
    """Config keys of all runs."""
    seeds: Sequence[object] = (0, 1, 2)
    """Each point of the grid runs once with each seed."""
    seed_keys: Sequence[str] = ("train.seed",)
    """The keys that take the seed."""
    baselines: Sequence[object] | None = None
    """The values of the last axis that its others are tested against. By default its first."""
    metrics: Sequence[str] = scoring.DEFAULT_METRICS
    """The scores in the tables."""
    bertscore_model: str | None = None
    """As `evaluate --bertscore_model`."""
    metric_options: Keys = dataclasses.field(default_factory=dict)
    """Other flags of `evaluate`: nli_model, bleurt_model, language_model and templates."""
    figures: Sequence[FigureName] = ()
    """Scores by `category`, `dev_loss` by epoch, or scores against the axis data.`train_size`."""
    keep_checkpoints: bool = True
    """False deletes a run's checkpoints once its predictions are written."""
    small: Keys = dataclasses.field(default_factory=dict)
    """The keys and axes that --small overrides."""
    title: str = ""
    """The heading of the tables."""

    def __post_init__(self) -> None:
        require(
            isinstance(self.config, str), "A sweep's config is the name or the path of a config."
        )
        require(
            isinstance(self.grid, Mapping) and bool(self.grid),
            'A sweep needs a grid, such as {"train.learning_rate": (1e-3, 3e-4)}.',
        )
        for field in ("seeds", "seed_keys", "metrics"):
            _check_values(f"The sweep's {field}", getattr(self, field))
        for field in ("baselines", "figures"):
            if values := getattr(self, field):
                _check_values(f"The sweep's {field}", values)
        for name in self._placeholders - self.grid.keys():
            raise unknown("axis", name, self.grid)
        self._check_axes()
        for metric in self.metrics:
            if metric not in scoring.METRICS:
                raise unknown("metric", metric, scoring.METRICS)
        known = {option for metric in scoring.METRICS.values() for option in metric.options}
        for option in self.metric_options.keys() - known:
            raise unknown("option of a metric", option, known)
        labels = list(self.variants(self.last_axis))
        for baseline in self.baseline_labels:
            if baseline not in labels:
                raise unknown(f"baseline on the last axis, {self.last_axis},", baseline, labels)
        for figure in self.figures:
            if figure not in typing.get_args(FigureName):
                raise unknown("figure", figure, typing.get_args(FigureName))
        require(
            "train_size" not in self.figures or "data.train_size" in self.grid,
            "The figure train_size needs an axis data.train_size in the grid.",
        )

    @property
    def options(self) -> dict[str, object]:
        """The options that are passed to the metrics."""
        return {"bertscore_model": self.bertscore_model, **self.metric_options}

    @property
    def last_axis(self) -> str:
        return list(self.grid)[-1]

    @property
    def baseline_labels(self) -> list[str]:
        if self.baselines is None:
            return list(self.variants(self.last_axis))[:1]
        return [_label(baseline) for baseline in self.baselines]

    def variants(self, name: str) -> dict[str, Keys]:
        """Returns each label of an axis with the keys that it sets."""
        axis = self.grid[name]
        if isinstance(axis, Mapping):
            return {_label(label): keys for label, keys in axis.items()}
        return {_label(x): {} if name in self._placeholders else {name: x} for x in axis}

    def override(self, changes: Keys) -> "Sweep":
        """Other keys for all runs. An axis or the seed takes its values, as a list or as "a,b"."""
        grid, keys, seeds = dict(self.grid), dict(self.keys), self.seeds
        for key, value in changes.items():
            if key in self.seed_keys:
                seeds = _values(value)
            elif isinstance(grid.get(key), Mapping):
                variants, labels = self.variants(key), list(map(_label, _values(value)))
                for label in set(labels) - variants.keys():
                    raise unknown(f"variant of the axis {key!r},", label, variants)
                grid[key] = {label: variants[label] for label in labels}
            elif key in grid:
                grid[key] = _values(value)
            else:
                for name in grid:
                    require(
                        not all(key in variant for variant in self.variants(name).values()),
                        f"Each variant of the sweep's axis {name!r} sets {key} itself. "
                        "To change that, copy the sweep's file and edit it.",
                    )
                keys[key] = value
        left = set(map(_label, grid[self.last_axis]))
        baselines = self.baselines and ([x for x in self.baselines if _label(x) in left] or None)
        return dataclasses.replace(self, grid=grid, keys=keys, seeds=seeds, baselines=baselines)

    @property
    def _placeholders(self) -> set[str]:
        return {name for _, name, _, _ in string.Formatter().parse(self.config) if name}

    def _check_axes(self) -> None:
        setters = dict.fromkeys(self.seed_keys, "the seeds")
        for name, axis in self.grid.items():
            named = isinstance(axis, Mapping)
            _check_values(f"The axis {name!r}", list(axis) if named else axis)
            variants = self.variants(name).values()
            require(
                all(isinstance(keys, Mapping) for keys in variants),
                f'Each variant of the axis {name!r} needs its keys, as in {{"train.epochs": 5}}.',
            )
            for key in {key for keys in variants for key in keys}:
                require(
                    key not in setters,
                    f"Both {setters.get(key)} and the axis {name!r} set {key}. Keep one.",
                )
                setters[key] = f"the axis {name!r}"
        for key in self.keys.keys() & set(self.seed_keys):
            raise UserError(f"The sweep's seeds set {key}. Take it out of its keys.")


def load_sweep(name: str | Path, overrides: Keys | None = None, small: bool = False) -> Sweep:
    """A bundled sweep by name, or a Python file whose `get_sweep()` returns a `Sweep`."""
    sweep = load_definition(Sweep, name, SWEEPS)
    if small:
        require(bool(sweep.small), f"{name} has no small form. Give it `small`, or drop --small.")
        sweep = sweep.override(sweep.small)
    return sweep.override(overrides or {})


def _label(value: object) -> str:
    return "+".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


def _values(value: object) -> tuple[object, ...]:
    if isinstance(value, str):
        return tuple(part.strip() for part in value.split(","))
    return tuple(value) if isinstance(value, Sequence) else (value,)


def _check_values(owner: str, values: object) -> None:
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise UserError(f"{owner} must be a tuple of one value or more, not {values!r}.")
    require(
        len(set(map(_label, values))) == len(values),
        f"{owner} must not hold a value twice, as {values!r} does.",
    )
