"""The source of a plugin: its function, and the helpers and constants that the function uses.

The rest of its file does not count. So a file may gain a metric, or a script a longer budget,
and its linearisation is still the one that a run was trained with.
"""

import argparse
import contextlib
import dis
import functools
import hashlib
import importlib.util
import inspect
import logging
import re
import sys
import sysconfig
import textwrap
import types
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

RUN_AS = "d2t_plugin_"
"""How the name of the module begins that a plugin's file is run as."""
_LITERALS = (type(None), bool, int, float, complex, str, bytes, range)
_DEFINED = (types.FunctionType, types.BuiltinFunctionType, type)
_METHODS = (types.MethodType, types.BuiltinMethodType)
_HELD_BY_CLOSURES = (*_LITERALS, tuple, types.FunctionType)
_FROM_LIBRARY = "__import__('pkgutil').resolve_name"
_LONGEST_SHOWN = 200
_ASSIGNING = ("STORE_GLOBAL", "STORE_ATTR")

_Binding = tuple[Mapping[Any, Any], Any, Any]
"""A scope or a dict, a name in it, and the value that the name had."""


class Source:
    """Is read once, before a plugin's first call, so that what the plugin memoises does not count.

    It is read again if a name that it uses has another value, as happens in a loop or a notebook.
    """

    def __init__(self, value: Any, origin: str) -> None:
        self._value, self._origin = value, origin
        self._walk = self._read()

    @property
    def definitions(self) -> dict[str, str]:
        """For each name that the value depends on, the Python statement that defines it.

        The last defines `plugin`, which is the value itself. A library's code counts by name only.
        """
        if self._walk.is_outdated():
            self._walk = self._read()
        return self._walk.found

    def _read(self) -> "_Walk":
        """The code decides which members of a module count, and they may bring more code."""
        mentioned: set[str] = set()
        while True:
            walk = _Walk(self._origin, mentioned)
            walk.define("plugin", self._value)
            if walk.mentioned == mentioned:
                return walk
            mentioned = walk.mentioned


def without_data(definitions: Mapping[str, str]) -> dict[str, str]:
    """Code and short numbers stay. Other constants become digests, as one may hold a password."""
    shown = {}
    for name, statement in definitions.items():
        is_constant = statement.startswith((f"{name} = ", f"class {name}"))
        own = re.sub(rf"{re.escape(_FROM_LIBRARY)}\('(.*?)'\)", r"\1", statement)
        if is_constant and (len(own) > _LONGEST_SHOWN or {"'", '"'} & set(own)):
            own = f"sha256:{hashlib.sha256(statement.encode()).hexdigest()}"
        shown[name] = own
    return shown


def is_own_file(file: str, origin: str) -> bool:
    """Whether a file is the user's code, and not that of a library which the plugin calls."""
    parts = Path(file.removesuffix(".py")).parts
    for installed in {"site-packages", "dist-packages"}.intersection(parts):
        return file == origin or parts[parts.index(installed) + 1] == origin.partition(".")[0]
    return not file.startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return "<frozen", f"{sysconfig.get_path('stdlib')}/", f"{Path(__file__).parents[1]}/"


class _Walk:
    def __init__(self, origin: str, mentioned: set[str]) -> None:
        self.found: dict[str, str] = {}
        self.mentioned = set(mentioned)
        """The names, attributes and strings in the user's code."""
        self._origin = origin
        self._named: dict[str, Any] = {}
        self._open: set[int] = set()
        self._bindings: list[_Binding] = []
        self._items: list[_Binding] = []
        self._assigned: set[str] = set()
        """The names that the plugin sets itself, such as a count or a model that it loads."""
        self._sets_items = False
        """Whether the plugin writes to any dict, so that a changed item may be its own doing."""

    def is_outdated(self) -> bool:
        return any(
            scope.get(name) is not value and name not in self._assigned
            for scope, name, value in self._bindings + ([] if self._sets_items else self._items)
        )

    def define(self, name: str, value: Any) -> str:
        """Returns the name under which `value` is defined. Two modules may use the same one."""
        while name in self._named and self._named[name] is not value:
            name += "*"
        if name not in self._named:
            self._named[name] = value
            self.found[name] = self._statement(name, value)
        return name

    def _statement(self, name: str, value: Any) -> str:
        if isinstance(value, types.ModuleType):
            if self._is_own(value):
                for member, each in self._look_up(vars(value), sorted(self.mentioned)).items():
                    self.define(member, each)
            return f"import {value.__name__} as {name}"
        inner = self._unwrapped(value)
        if not (self._is_own(inner) and inner.__name__ == name.rstrip("*")):
            return f"{name} = {self._expression(value)}"
        if isinstance(inner, type):
            return f"class {name}{self._expression(inner.__bases__)}: {self._members(inner)}"
        # Two functions of one name cannot share a file, which the mark makes plain to Python.
        return self._function(inner) + "*" * name.endswith("*")

    def _members(self, kind: type) -> str:
        """What Python adds to a class, as to a dataclass, differs between its versions."""
        members = {
            name: member
            for name, member in vars(kind).items()
            if not (name[0] == name[-1] == "_") or _source(self._unwrapped(member), self._origin)
        }
        return self._expression(members | dict(getattr(kind, "__members__", {})))

    def _function(self, function: types.FunctionType) -> str:
        codes, known = list(_nested(function.__code__)), function.__globals__
        steps = [step for code in codes for step in dis.get_instructions(code)]
        # A function that was typed at a prompt has no source.
        text = _source(function, self._origin) or repr(
            [(step.opname, step.argval) for step in steps if not inspect.iscode(step.argval)]
        )
        strings = {x for code in codes for x in code.co_consts if isinstance(x, str)}
        self.mentioned.update(strings, *(code.co_names for code in codes))
        if function.__name__ != "__init__":
            self._assigned.update(step.argval for step in steps if step.opname in _ASSIGNING)
        self._sets_items |= any(step.opname == "STORE_SUBSCR" for step in steps)
        names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
        if defaults := [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]:
            self.define(f"{function.__name__}_defaults", defaults)
            given = re.findall(r"= ?(\w+)", text)
            names += [x for x in given if x in known and id(known[x]) in map(id, defaults)]
        used = self._look_up(known, names) | dict(inspect.getclosurevars(function).nonlocals)
        for name, value in (used | self._own_imports(steps, known.get("__package__"))).items():
            self.define(name, value)
        return text

    def _look_up(self, scope: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
        """The values of those names that `scope` has. `is_outdated` looks at them again."""
        # `__name__` and `__file__` tell only how the plugin was loaded.
        values = {x: scope[x] for x in names if x in scope and x not in ("__name__", "__file__")}
        self._bindings += [(scope, name, value) for name, value in values.items()]
        return values

    def _own_imports(self, steps: list[dis.Instruction], package: str | None) -> dict[str, Any]:
        """The user's modules that a function imports when it is called. No library is imported."""
        modules = {}
        for at, step in enumerate(steps):
            if step.opname != "IMPORT_NAME":
                continue
            level, members = [x.argval for x in steps[:at] if x.opname != "EXTENDED_ARG"][-2:]
            # A failing import is reported when the plugin is called.
            with contextlib.suppress(Exception):
                name = importlib.util.resolve_name("." * level + step.argval, package)
                if self._is_own_package(importlib.util.find_spec(name.partition(".")[0])):
                    module = __import__(name, fromlist=members)
                    modules[module.__name__.replace(".", "_")] = module
        return modules

    def _expression(self, value: Any) -> str:
        """Python for plain data. Anything else is spelled so that it changes with its content."""
        if type(value) in _LITERALS:
            return repr(value)
        if isinstance(value, re.Pattern):
            return f"{self._expression(re.compile)}({value.pattern!r}, {value.flags})"
        if isinstance(value, types.ModuleType):
            if self._is_own(value):
                return self.define(value.__name__.replace(".", "_"), value)
            return f"{_FROM_LIBRARY}('{value.__name__}')"
        if isinstance(value, _METHODS) and not isinstance(value.__self__, types.ModuleType | None):
            return f"{self._expression(value.__self__)}.{value.__name__}"
        if isinstance(inner := self._unwrapped(value), _DEFINED):
            if self._is_own(inner):
                return self.define(inner.__name__, value)
            if not getattr(inner, "__closure__", None):
                return f"{_FROM_LIBRARY}('{inner.__module__}:{inner.__qualname__}')"
            value = inner
        if id(value) in self._open:
            return "<itself>"
        self._open.add(id(value))
        text = self._content(value)
        self._open.remove(id(value))
        return text

    def _content(self, value: Any) -> str:
        spell, kind = self._expression, type(value)
        if kind is functools.partial:
            function, given, named = map(spell, (value.func, value.args, value.keywords))
            return f"{spell(kind)}({function}, *{given}, **{named})"
        if isinstance(value, dict):
            self._items += [(value, *item) for item in value.items()]
            text = "{" + ", ".join(f"{spell(key)}: {spell(x)}" for key, x in value.items()) + "}"
        elif isinstance(value, set | frozenset):
            text = f"frozenset([{', '.join(sorted(map(spell, value)))}])"
        elif isinstance(value, list | tuple):
            items = "".join(f"{spell(item)}, " for item in value)
            text = f"[{items}]" if isinstance(value, list) else f"({items})"
        elif hasattr(kind, "tobytes"):
            holds_pointers = getattr(value, "dtype", None) == "O"
            content = spell(value.tolist()).encode() if holds_pointers else value.tobytes()
            text = hashlib.sha256(content).hexdigest()
        elif self._is_own(kind):
            state = getattr(value, "__dict__", {})
            self._look_up(state, state)
            text = spell(object.__getstate__(value))
        else:
            text = spell(self._settings(value))
        return text if kind in (dict, set, frozenset, list, tuple) else f"<{spell(kind)} {text}>"

    def _settings(self, value: Any) -> Any:
        """What a library's object was made with. Its caches and the environment do not count."""
        kind = type(value)
        if kind is types.FunctionType:  # A closure, such as a schedule of optax.
            held = inspect.getclosurevars(value).nonlocals.values()
            return value.__qualname__, [x for x in held if isinstance(x, _HELD_BY_CLOSURES)]
        if kind in (argparse.Namespace, types.SimpleNamespace):
            return self._look_up(vars(value), sorted(self.mentioned))
        if kind.__name__ == "FlagValues":  # By name, as the Python interface imports no absl.
            return {name: value[name].value for name in sorted(self.mentioned) if name in value}
        if hasattr(kind, "to_dict"):  # A DataFrame or a ConfigDict.
            return value.to_dict()
        if not hasattr(value, "__dict__"):  # A date, a path or a fraction.
            return "" if " at 0x" in repr(value) else repr(value)
        # A logger is named after its module, and so after how the plugin was loaded.
        state = {} if isinstance(value, logging.Logger) else vars(value)
        return {key: x for key, x in state.items() if key[0] != "_" and type(x) in _LITERALS}

    def _unwrapped(self, value: Any) -> Any:
        """The user's function within a library's wrapper, such as `jax.jit` or a cache."""
        if isinstance(value, property):
            return value.fget
        if isinstance(value, classmethod) or (callable(value) and not inspect.isclass(value)):
            return inspect.unwrap(value, stop=self._is_own)  # type: ignore[arg-type]
        return value

    def _is_own(self, value: Any) -> bool:
        if isinstance(value, types.FunctionType):
            return is_own_file(value.__code__.co_filename, self._origin)
        if isinstance(value, type):
            # The module of a plugin's file is gone once it has run, and a notebook's has no file.
            name = value.__module__
            is_script = name.startswith((RUN_AS, "<run_path>", "__main__"))
            return is_script or self._is_own(sys.modules.get(name))
        return isinstance(value, types.ModuleType) and self._is_own_package(value.__spec__)

    def _is_own_package(self, spec: ModuleSpec | None) -> bool:
        """A module has a file, and a folder without an __init__.py has only its path."""
        if spec is None:
            return False
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
        return any(is_own_file(str(place), self._origin) for place in places)


def _source(function: Any, origin: str) -> str:
    """The text of a function of the user's, or else nothing."""
    if not (inspect.isfunction(function) and is_own_file(function.__code__.co_filename, origin)):
        return ""
    try:
        return textwrap.dedent(inspect.getsource(function.__code__))
    except OSError:
        return ""


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _nested(constant)
