"""The source of a plugin: its function, and the helpers and constants that the function uses.

The rest of its file does not count. So a file may gain a metric, or a script a longer budget,
and its linearisation is still the one that a run was trained with.
"""

import dis
import functools
import hashlib
import inspect
import re
import sysconfig
import textwrap
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_LITERALS = (type(None), bool, int, float, complex, str, bytes, range, Path)
_DEFINED = (types.FunctionType, types.BuiltinFunctionType, type)
_PYTHONS_OWN = ("__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "_abc_impl")


def definitions(value: Any, origin: str) -> dict[str, str]:
    """For each name that `value` depends on, the Python statement that defines it.

    The last defines `plugin`, which is `value` itself. A library's code counts by its name only.
    """
    walk = _Walk(origin)
    walk.define("plugin", value)
    return walk.found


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
            name += "'"
        if name not in self._named:
            self._named[name] = value
            self.found[name] = self._statement(name, value)
        return name

    def _statement(self, name: str, value: Any) -> str:
        if isinstance(value, types.ModuleType):
            return f"import {value.__name__} as {name}"
        inner = self._unwrapped(value)
        if not isinstance(inner, _DEFINED) or inner.__name__ != name or not self._is_own(inner):
            return f"{name} = {self._expression(value)}"
        if isinstance(inner, type):
            members = {key: x for key, x in vars(inner).items() if key not in _PYTHONS_OWN}
            return f"class {name}{self._expression(inner.__bases__)}: {self._expression(members)}"
        assert isinstance(inner, types.FunctionType)
        return self._function(inner)

    def _function(self, function: types.FunctionType) -> str:
        codes = list(_nested(function.__code__))
        steps = [step for code in codes for step in dis.get_instructions(code)]
        names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        used |= inspect.getclosurevars(function).nonlocals
        for name, value in used.items():
            self.define(name, value)
            if isinstance(value, types.ModuleType) and self._is_own(value):
                for member in sorted({x for code in codes for x in code.co_names} & {*vars(value)}):
                    self.define(member, getattr(value, member))
        try:
            text = textwrap.dedent(inspect.getsource(function))
        except OSError:  # It was typed at a prompt.
            text = repr([(x.opname, x.argval) for x in steps if not inspect.iscode(x.argval)])
        defaults = {key: getattr(function, key) for key in ("__defaults__", "__kwdefaults__")}
        given = [f"# {key} = {self._expression(x)}\n" for key, x in defaults.items() if x]
        return "".join([*given, text])

    def _expression(self, value: Any) -> str:
        """Python for plain data. Anything else is spelled so that it changes with its content."""
        if isinstance(value, _LITERALS):
            return repr(value)
        if isinstance(value, re.Pattern):
            return f"__import__('re').compile({value.pattern!r}, {value.flags})"
        inner = self._unwrapped(value)
        if isinstance(inner, _DEFINED):
            if self._is_own(inner):
                return self.define(inner.__name__, value)
            module = getattr(inner, "__module__", None) or "builtins"
            return f"__import__('pkgutil').resolve_name('{module}:{inner.__qualname__}')"
        if id(value) in self._open:
            return "<itself>"
        self._open.add(id(value))
        text = self._content(value)
        self._open.remove(id(value))
        return text

    def _content(self, value: Any) -> str:
        spell, kind = self._expression, type(value)
        if isinstance(value, Mapping):
            text = "{" + ", ".join(f"{spell(key)}: {spell(x)}" for key, x in value.items()) + "}"
        elif isinstance(value, set | frozenset):
            text = f"frozenset([{', '.join(sorted(map(spell, value)))}])"
        elif isinstance(value, list | tuple):
            items = "".join(f"{spell(item)}, " for item in value)
            text = f"[{items}]" if isinstance(value, list) else f"({items})"
        elif isinstance(value, functools.partial):
            text = spell([value.func, value.args, value.keywords])
        elif inspect.ismethod(value):
            text = spell([value.__func__, value.__self__])
        elif hasattr(value, "tobytes"):
            text = hashlib.sha256(value.tobytes()).hexdigest()
        else:
            text = spell(getattr(value, "__dict__", None)) if self._is_own(kind) else ""
        return text if kind in (dict, set, frozenset, list, tuple) else f"<{spell(kind)} {text}>"

    def _unwrapped(self, value: Any) -> Any:
        """The user's function within a library's wrapper, such as `jax.jit` or a cache."""
        if isinstance(value, property):
            return value.fget
        is_wrapper = isinstance(value, classmethod) or (
            callable(value) and not inspect.isclass(value)
        )
        return inspect.unwrap(value, stop=self._is_own) if is_wrapper else value

    def _is_own(self, value: Any) -> bool:
        if isinstance(value, types.FunctionType):
            return is_own_file(value.__code__.co_filename, self._origin)
        if isinstance(value, type):  # The module of a plugin's file is gone once it has run.
            members = map(self._unwrapped, vars(value).values())
            return any(self._is_own(x) for x in members if inspect.isfunction(x))
        file = isinstance(value, types.ModuleType) and getattr(value, "__file__", None)
        return bool(file) and is_own_file(str(file), self._origin)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _nested(constant)
