"""A run's whole configuration: its sections, the files that build one, and its JSON form.

A config is plain data. Whether its keys suit its system is for that system's recipe to say.
"""

import dataclasses
import functools
import math
import operator
import re
import runpy
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.config.distilling import DistillSettings
from d2t_jax.config.editing import EditSettings, MixSettings, OrderSettings
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.transforms import TRANSFORMS
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.errors import UserError, blaming, require, unknown
from d2t_jax.inputs.settings import LINEARIZATIONS, PromptSettings, TextSettings
from d2t_jax.metrics.catalog import METRICS
from d2t_jax.metrics.metric import PROTOCOLS
from d2t_jax.models.settings import ModelSettings
from d2t_jax.plugins import Plugin, Registry
from d2t_jax.training.settings import CALLBACKS, LOSSES, OPTIMIZERS, TrainSettings

__all__ = [
    "AugmentSettings",
    "Config",
    "DataSettings",
    "DecodeSettings",
    "DistillSettings",
    "EditSettings",
    "MixSettings",
    "ModelSettings",
    "OrderSettings",
    "PromptSettings",
    "TextSettings",
    "TrainSettings",
    "load_config",
]

_PACKAGE = Path(__file__).parents[1]
# A wheel has the configs inside the package, and a checkout beside it.
CONFIGS = next(x for x in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if x.is_dir())

CHOICES: dict[str, Registry[Any]] = {
    "data.transform": TRANSFORMS,
    "text.linearization": LINEARIZATIONS,
    "train.transforms": TRANSFORMS,
    "train.loss": LOSSES,
    "train.optimizer": OPTIMIZERS,
    "train.best_by": METRICS,
    "train.callbacks": CALLBACKS,
    "decode.mbr": METRICS,
}
"""The keys whose values may be the names of plugins."""
_NO_METRICS = {("train.best_by", "loss"), ("decode.mbr", "checker")}
DECISIVE_CHOICES = tuple(key for key in CHOICES if key != "train.callbacks")
"""Those that a run's results depend on."""

Defined = TypeVar("Defined")


@dataclasses.dataclass(frozen=True)
class Config:
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    text: TextSettings = dataclasses.field(default_factory=TextSettings)
    model: ModelSettings = dataclasses.field(default_factory=ModelSettings)
    train: TrainSettings = dataclasses.field(default_factory=TrainSettings)
    decode: DecodeSettings = dataclasses.field(default_factory=DecodeSettings)
    augment: AugmentSettings = dataclasses.field(default_factory=AugmentSettings)
    edit: EditSettings = dataclasses.field(default_factory=EditSettings)
    mix: MixSettings = dataclasses.field(default_factory=MixSettings)
    order: OrderSettings = dataclasses.field(default_factory=OrderSettings)
    prompt: PromptSettings = dataclasses.field(default_factory=PromptSettings)
    distill: DistillSettings = dataclasses.field(default_factory=DistillSettings)

    def __post_init__(self) -> None:
        for section, kind in _types(Config).items():
            object.__setattr__(self, section, _typed(section, getattr(self, section), kind))
        if self.data.protocol not in (None, *PROTOCOLS):
            raise unknown("data.protocol", str(self.data.protocol), PROTOCOLS)

    def choices(self, keys: Iterable[str] = CHOICES) -> Iterator[tuple[str, Registry[Any], str]]:
        """The key, the registry and the name of each choice that these keys make."""
        for key in keys:
            value = operator.attrgetter(key)(self)
            for name in value if isinstance(value, tuple) else [value]:
                if name is not None and (key, name) not in _NO_METRICS:
                    yield key, CHOICES[key], name

    def plugins(self, keys: Iterable[str] = CHOICES) -> list[Plugin]:
        """The plugins that these keys name. An unknown name is refused only here and when used."""
        found = []
        for key, registry, name in self.choices(keys):
            with blaming(key):
                found.append(registry.plugin(name))
        return [plugin for plugin in found if plugin]

    def changed_keys(self) -> list[str]:
        """The keys whose values are not the defaults."""
        return [
            f"{section}.{key}"
            for section, settings in vars(self).items()
            for key, value in vars(settings).items()
            if value != getattr(type(settings), key)
        ]

    def keys(self) -> dict[str, Any]:
        """Every value by its key, such as `train.seed`."""
        sections = dataclasses.asdict(self).items()
        return {f"{name}.{key}": value for name, keys in sections for key, value in keys.items()}

    def override(self, changes: Mapping[str, object]) -> "Config":
        """A copy with other values for some keys. A value may be spelled as on a command line."""
        known = self.keys()
        sections: dict[str, dict[str, Any]] = {}
        for key, value in changes.items():
            if key not in known:
                elsewhere = [k for k in known if k.partition(".")[2] == key.rpartition(".")[2]]
                in_use = tuple(f"{k.partition('.')[0]}." for k in self.changed_keys())
                usual = [k for k in elsewhere if k.startswith(in_use or "train.")]
                raise unknown("config key", key, usual or elsewhere or known)
            section, name = key.split(".")
            kind = _types(type(getattr(self, section)))[name]
            sections.setdefault(section, {})[name] = _convert(key, value, kind)
        changed = {s: dataclasses.replace(getattr(self, s), **keys) for s, keys in sections.items()}
        return dataclasses.replace(self, **changed)


def load_config(name: str | Path, overrides: Mapping[str, object] | None = None) -> Config:
    """A bundled config by name, or a Python file whose `get_config()` returns a `Config`."""
    return load_definition(Config, name, CONFIGS).override(overrides or {})


def bundled_names(folder: Path = CONFIGS) -> list[str]:
    return sorted(path.stem for path in folder.glob("[!_]*.py"))


def load_definition(kind: type[Defined], name: str | Path, bundled: Path) -> Defined:
    """Runs a bundled file or a user's, and calls its `get_config()` or `get_sweep()`."""
    noun, path = kind.__name__.lower(), Path(name).expanduser()
    if path.suffix != ".py":
        if str(name) not in bundled_names(bundled):
            raise unknown(noun, str(name), bundled_names(bundled))
        path = bundled / f"{name}.py"
    require(path.is_file(), f"There is no {noun} file {path}.")
    try:
        defined = runpy.run_path(str(path)).get(f"get_{noun}", lambda: None)()
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"The {noun} {path} failed: {type(error).__name__}: {error}") from error
    if not isinstance(defined, kind):
        raise UserError(f"{path} needs a get_{noun}() that returns a {kind.__name__}.")
    return defined


def from_sections(sections: Mapping[str, Mapping[str, object]]) -> Config:
    """The inverse of `dataclasses.asdict`. A key that is absent takes its default."""
    return Config().override(
        {f"{name}.{key}": value for name, keys in sections.items() for key, value in keys.items()}
    )


_types: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


def _typed(section: str, settings: Any, kind: type) -> Any:
    """A section whose values from Python have passed the same checks as a command's flags."""
    require(isinstance(settings, kind), f"A config's {section} must be a {kind.__name__}.")
    values = {
        name: _convert(f"{section}.{name}", value, _types(kind)[name])
        for name, value in vars(settings).items()
    }
    return dataclasses.replace(settings, **values)


def _convert(key: str, value: object, kind: Any) -> Any:
    options = typing.get_args(kind)
    if isinstance(kind, types.UnionType):
        if value is None or str(value).lower() in ("none", "null"):
            return None
        return _convert(key, value, options[0])
    if typing.get_origin(kind) is Literal:
        if value not in options:
            raise unknown(key, str(value), options)
        return value
    if typing.get_origin(kind) is tuple:
        listed = re.sub(r"^[(\[](.*)[)\]]$", r"\1", str(value))
        parts = value if isinstance(value, list | tuple) else listed.split(",")
        return tuple(name for part in parts if (name := str(part).strip(" '\"")))
    if kind is str:
        require(value is not None, f"{key} needs a value, and cannot be None.")
        return str(value)
    try:
        if kind is bool:
            return {"true": True, "1": True, "false": False, "0": False}[str(value).lower()]
        number = kind(str(value))
        if math.isfinite(number):
            return number
    except (KeyError, ValueError):
        pass
    wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
    raise UserError(f"{key} must be {wanted}, not {value!r}.")
