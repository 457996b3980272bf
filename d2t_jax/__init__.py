"""Data-to-text generation in JAX and Flax. docs/api.md describes these names."""

import importlib
import sys
import types
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from d2t_jax.api.arguments import read
    from d2t_jax.api.generator import Generator, Text, draft, fit, load
    from d2t_jax.api.judging import Score, check, score, score_details
    from d2t_jax.checking.verdicts import Fault, Verdict
    from d2t_jax.data.records import Fact, Record
    from d2t_jax.errors import UserError
    from d2t_jax.plugins import register

__all__ = [
    "Fact",
    "Fault",
    "Generator",
    "Record",
    "Score",
    "Text",
    "UserError",
    "Verdict",
    "check",
    "draft",
    "fit",
    "load",
    "read",
    "register",
    "score",
    "score_details",
]
__version__ = "0.2.0"

_HOMES = {
    "api.arguments": ("read",),
    "api.generator": ("Generator", "Text", "draft", "fit", "load"),
    "api.judging": ("Score", "check", "score", "score_details"),
    "checking.verdicts": ("Fault", "Verdict"),
    "data.records": ("Fact", "Record"),
    "errors": ("UserError",),
    "plugins": ("register",),
}


class _Package(types.ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing the command `d2t_jax.check` must not hide the function of that name."""
        if not (name in __all__ and isinstance(value, types.ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"d2t_jax.{module}"), name)
    raise AttributeError(f"module 'd2t_jax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
