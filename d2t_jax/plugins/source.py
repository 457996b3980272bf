"""The source of a plugin: its function, and the helpers and constants that the function uses.

The rest of its file does not count. So a file may gain a metric, or a script a longer budget,
and its linearisation is still the one that a run was trained with.
"""

import dis
import functools
import hashlib
import inspect
import re
import sys
import sysconfig
import textwrap
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

RUN_AS = "d2t_plugin_"
"""How the name of the module begins that a plugin's file is run as."""
_LITERALS = (type(None), bool, int, float, complex, str, bytes, range)
_DEFINED = (types.FunctionType, types.BuiltinFunctionType, type)
_FROM_LIBRARY = "__import__('pkgutil').resolve_name"
_LONGEST_SHOWN = 200


def definitions(value: Any, origin: str) -> dict[str, str]:
    """For each name that `value` depends on, the Python statement that defines it.

    The last defines `plugin`, which is `value` itself. A library's code counts by its name only.
    """
    walk = _Walk(origin)
    walk.define("plugin", value)
    return walk.found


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
    def __init__(self, origin: str) -> None:
        self.found: dict[str, str] = {}
        self._origin = origin
        self._named: dict[str, Any] = {}
        self._open: set[int] = set()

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
        names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
        if defaults := [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]:
            self.define(f"{function.__name__}_defaults", defaults)
            given = re.findall(r"= ?(\w+)", text)
            names += [x for x in given if x in known and id(known[x]) in map(id, defaults)]
        used = {name: known[name] for name in names if name in known}
        for name, value in (used | dict(inspect.getclosurevars(function).nonlocals)).items():
            self.define(name, value)
            if isinstance(value, types.ModuleType) and self._is_own(value):
                for member in sorted({x for code in codes for x in code.co_names} & {*vars(value)}):
                    self.define(member, getattr(value, member))
        return text

    def _expression(self, value: Any) -> str:
        """Python for plain data. Anything else is spelled so that it changes with its content."""
        if type(value) in _LITERALS:
            return repr(value)
        if isinstance(value, re.Pattern):
            return f"{self._expression(re.compile)}({value.pattern!r}, {value.flags})"
        if isinstance(value, types.ModuleType):
            return f"{_FROM_LIBRARY}('{value.__name__}')"
        if type(owner := getattr(value, "__self__", ())) is str or inspect.ismethod(value):
            return f"{self._expression(owner)}.{value.__name__}"
        if isinstance(inner := self._unwrapped(value), _DEFINED):
            if self._is_own(inner):
                return self.define(inner.__name__, value)
            return f"{_FROM_LIBRARY}('{inner.__module__}:{inner.__qualname__}')"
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
            text = "{" + ", ".join(f"{spell(key)}: {spell(x)}" for key, x in value.items()) + "}"
        elif isinstance(value, set | frozenset):
            text = f"frozenset([{', '.join(sorted(map(spell, value)))}])"
        elif isinstance(value, list | tuple):
            items = "".join(f"{spell(item)}, " for item in value)
            text = f"[{items}]" if isinstance(value, list) else f"({items})"
        elif hasattr(kind, "tobytes"):
            text = hashlib.sha256(value.tobytes()).hexdigest()
        else:
            # A library's object may hold caches or the environment. Its own strings are settings.
            state = getattr(value, "__dict__", {}).items()
            settings = {key: x for key, x in state if key[0] != "_" and isinstance(x, str)}
            text = spell(dict(state) if self._is_own(kind) else settings)
        return text if kind in (dict, set, frozenset, list, tuple) else f"<{spell(kind)} {text}>"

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
        file = isinstance(value, types.ModuleType) and getattr(value, "__file__", None)
        return bool(file) and is_own_file(str(file), self._origin)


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
