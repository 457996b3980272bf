"""Data-to-text generation in JAX and Flax. docs/api.md describes these names."""

import importlib
import sys
import types
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from d2t_jax.api import (
        Generator,
        Score,
        Text,
        check,
        draft,
        fit,
        load,
        read,
        score,
        score_details,
    )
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

_HOMES = {"Fact": "data.records", "Record": "data.records", "UserError": "errors"}
_HOMES |= {"Fault": "checking.verdicts", "Verdict": "checking.verdicts", "register": "plugins"}


class _Package(types.ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing the command `d2t_jax.check` must not hide the function of that name."""
        if not (name in __all__ and isinstance(value, types.ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'd2t_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"d2t_jax.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
