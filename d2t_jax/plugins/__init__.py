"""The choices that a config makes by name: the package's own, and those that plugins add.

A plugin is a file or a module that calls `register`, or an installed package with an entry point:

    [project.entry-points."d2t_jax.losses"]
    focal = "my_package.losses:focal"

A name is looked up when it is needed, so a stored config can be read without its plugins.
"""

import dataclasses
import functools
import hashlib
import importlib
import json
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from d2t_jax.errors import PluginError, UserError, require, unknown
from d2t_jax.plugins import source

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

GROUPS = {
    "linearization": "d2t_jax.linearizations",
    "loss": "d2t_jax.losses",
    "optimizer": "d2t_jax.optimizers",
    "transform": "d2t_jax.transforms",
    "metric": "d2t_jax.metrics",
    "check": "d2t_jax.checks",
    "callback": "d2t_jax.callbacks",
    "system": "d2t_jax.systems",
    "family": "d2t_jax.families",
}
"""Each kind of plugin, with the group of its entry points."""

Choice = TypeVar("Choice")
Registered = TypeVar("Registered")


@dataclasses.dataclass(frozen=True)
class Plugin:
    kind: str
    name: str
    value: Any
    """What was registered, which is a function in most cases."""
    origin: str
    """The file or module that registered it, as --plugin would name it."""
    higher_is_better: bool = True

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r}"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.run(lambda: self.value(*arguments, **keywords))

    def run(self, action: Callable[[], Choice]) -> Choice:
        """Runs the user's code, and says in one message where it failed."""
        try:
            return action()
        except MemoryError:
            raise
        except Exception as error:
            raise PluginError(f"The {self} failed{_cause(error, self.origin)}") from error

    def require(self, condition: bool, contract: str) -> None:
        if not condition:
            raise PluginError(f"The {self} of {self.origin} must {contract}.")

    @functools.cached_property
    def _source(self) -> source.Source:
        return source.Source(self.value, self.origin)

    @property
    def definitions(self) -> dict[str, str]:
        return self._source.definitions

    @property
    def digest(self) -> str:
        text = json.dumps(self.definitions, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]


_registered: dict[tuple[str, str], Plugin] = {}


def register(
    kind: str, name: str, *, higher_is_better: bool = True
) -> Callable[[Registered], Registered]:
    """A decorator that gives a function a name, by which a config or a flag can choose it.

    `higher_is_better` is for a metric. docs/plugins.md says what each kind takes and returns.
    """
    if kind not in GROUPS:
        raise unknown("kind of plugin", str(kind), GROUPS)
    require(
        isinstance(name, str) and name.replace("-", "_").isidentifier(),
        f"{name!r} cannot name a {kind}. Use letters, digits and underscores.",
    )
    caller = sys._getframe(1).f_globals
    is_imported = getattr(caller.get("__spec__"), "parent", "")
    origin = caller["__name__"] if is_imported else caller.get("__file__", "__main__")

    def add(value: Registered) -> Registered:
        # One file may register a name again, as a notebook does when a cell runs twice.
        if (earlier := _registered.get((kind, name))) and earlier.origin != origin:
            raise UserError(f"{earlier.origin} and {origin} both have a {earlier}. Rename one.")
        _registered[kind, name] = Plugin(kind, name, value, origin, higher_is_better)
        return value

    return add


def load(origin: str) -> None:
    """Runs a Python file or imports a module, so that it registers what it has."""
    path = Path(origin).expanduser().resolve()
    is_file = path.suffix == ".py" or "/" in origin
    require(not is_file or path.is_file(), f"There is no plugin file {path}.")
    # As for a script, the modules beside a plugin can be imported. They hide no installed one.
    if (folder := str(path.parent)) not in sys.path:
        sys.path.append(folder)
    try:
        if is_file:
            runpy.run_path(str(path), run_name=source.RUN_AS + path.stem)
        else:
            importlib.import_module(origin)
    except UserError:
        raise
    except Exception as error:
        raise PluginError(f"The plugin {origin} failed{_cause(error, str(path))}") from error


def origins(names: Container[object] | None = None) -> set[str]:
    """What another process must `load` for all plugins, or for these names and every check.

    The main script is left out, since loading it would run it again.
    """
    script = getattr(sys.modules["__main__"], "__file__", "__main__")
    wanted = (x for x in _registered.values() if not names or x.name in names or x.kind == "check")
    return {plugin.origin for plugin in wanted} - {script}


class Registry(Mapping[str, Choice]):
    """The choices of one kind. An unknown name is a UserError that offers the nearest."""

    def __init__(
        self,
        kind: str,
        built_in: Mapping[str, Choice | str] | None = None,
        adapt: Callable[[Plugin], Any] = lambda plugin: plugin,
    ) -> None:
        """A built-in choice may be given as "module:name", which is imported when it is chosen.

        `adapt` gives a plugin the form that the built-in choices have.
        """
        self.kind, self.built_in, self._adapt = kind, dict(built_in or {}), adapt

    def plugin(self, name: str) -> Plugin | None:
        """The plugin that has this name, or None if the choice is built in."""
        key = self.kind, name
        if name in self.built_in:
            if key in _registered:
                raise UserError(f"The {_registered[key]} is built in. Give yours another name.")
            return None
        if key not in _registered:
            if name not in (installed := self._installed()).names:
                none = f"Unknown {self.kind} {name!r}."
                error = unknown(self.kind, name, self) if len(self) else none
                raise UserError(f"{error} If a plugin adds {name!r}, pass --plugin=FILE.")
            entry = installed[name]
            found = Plugin(self.kind, name, None, entry.module)
            # Its module may register it too, and so say more about it.
            _registered.setdefault(key, dataclasses.replace(found, value=found.run(entry.load)))
        return _registered[key]

    def __getitem__(self, name: str) -> Choice:
        if plugin := self.plugin(name):
            return self._adapt(plugin)
        choice = self.built_in[name]
        return pkgutil.resolve_name(choice) if isinstance(choice, str) else choice

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or (self.kind, name) in _registered or name in list(self)

    def __iter__(self) -> Iterator[str]:
        added = {name for kind, name in _registered if kind == self.kind} | self._installed().names
        return iter(dict.fromkeys([*self.built_in, *sorted(added)]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _installed(self) -> "EntryPoints":
        return _entry_points(tuple(sys.path)).select(group=GROUPS[self.kind])


@functools.lru_cache(maxsize=1)
def _entry_points(_path: tuple[str, ...]) -> Any:
    """Reading them opens a file of every installed package, so it is done once for a path."""
    from importlib.metadata import entry_points

    return entry_points()


def _cause(error: Exception, origin: str) -> str:
    """The error, with the last line of the user's own code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if source.is_own_file(frame.filename, origin)]
    place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
    return f"{place}: {type(error).__name__}: {error}"
