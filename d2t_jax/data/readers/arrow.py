"""Arrow's typed values as the JSON reader would give them: strings, lists and dicts."""

import functools
import json
from collections.abc import Callable
from typing import Any

from d2t_jax.data.readers.cells import cell_text
from d2t_jax.data.readers.json_text import as_token
from d2t_jax.data.readers.reading import Malformed
from d2t_jax.errors import UserError


def values(array: Any, schema: Any, place: int, warn: Callable[[str], object]) -> list[Any]:
    """The values of a column. Its schema may say what their numbers stand for."""
    field = schema.field(place)
    if _pandas_type(field)[0]:
        array = array.cast(getattr(field.type, "storage_type", field.type))
    features = _features(schema.metadata.get(b"huggingface", b"{}") if schema.metadata else b"{}")
    try:
        return list(map(_shower(field, features.get(field.name)), array.to_pylist()))
    except UnicodeDecodeError:
        warn(f"the column {field.name!r} holds bytes that are no text, and states nothing.")
        return [""] * len(array)
    except (ValueError, OverflowError) as error:  # Such as a date after the year 9999.
        raise Malformed(f"{field.name!r} cannot be read ({error}). Store it as strings.") from error


def is_nested(field: Any) -> bool:
    kind = getattr(field.type, "storage_type", field.type)
    return bool(kind.num_fields) and not _pandas_type(field)[0]


def is_bare(field: Any) -> bool:
    """Whether JSON writes its values without quotes."""
    from pyarrow import types

    kinds = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
    return any(is_kind(field.type) for is_kind in kinds)


@functools.lru_cache(maxsize=1)
def _features(metadata: bytes) -> dict[str, Any]:
    """Hugging Face's description of each column."""
    return json.loads(metadata).get("info", {}).get("features", {})


def _pandas_type(field: Any) -> tuple[str, dict[str, Any]]:
    """The name and settings of a type of pandas. Arrow knows it only once pandas has told it."""
    if hasattr(field.type, "__arrow_ext_serialize__"):
        name, settings = field.type.extension_name, field.type.__arrow_ext_serialize__()
    else:
        metadata = field.metadata or {}
        name = metadata.get(b"ARROW:extension:name", b"").decode()
        settings = metadata.get(b"ARROW:extension:metadata")
    return (name, json.loads(settings)) if name.startswith("pandas.") else ("", {})


def _member_shower(field: Any, feature: Any = None) -> Callable[[Any], Any]:
    """Inside a struct, a value keeps its type and a null stays one, for an output in JSON."""
    show = _shower(field, feature, is_member=True)
    typed = as_token if is_bare(field) else lambda shown: shown
    return lambda value: None if value is None else typed(show(value))


def _shower(field: Any, feature: Any = None, is_member: bool = False) -> Callable[[Any], Any]:
    import numpy as np
    from pyarrow import types

    kind, feature = field.type, feature if isinstance(feature, dict) else {}
    if _pandas_type(field)[0]:
        return _pandas_shower(field)
    if feature.get("_type") == "ClassLabel":  # It stores the number of each name, or -1.
        names = dict(enumerate(feature["names"]))
        return lambda value: names.get(value, "")
    if types.is_dictionary(kind):
        return _shower(field.with_type(kind.value_type))
    if types.is_float32(kind) or types.is_float16(kind):
        # Widened to 64 bits, 0.1 would be 0.100000001490116.
        narrow = np.dtype(f"f{kind.bit_width // 8}").type
        return lambda value: "" if value is None else cell_text(float(str(narrow(value))))
    if not is_nested(field):
        return lambda value: value.decode() if isinstance(value, bytes) else cell_text(value)
    kind = getattr(kind, "storage_type", kind)
    if types.is_struct(kind):
        shows = {inner.name: _member_shower(inner, feature.get(inner.name)) for inner in kind}
        return lambda value: {name: shows[name](x) for name, x in (value or {}).items()}
    if types.is_map(kind):
        show_item = _member_shower(kind.item_field)
        return lambda value: {cell_text(key): show_item(x) for key, x in value or ()}
    show = (_member_shower if is_member else _shower)(kind.value_field, feature.get("feature"))
    return lambda value: [show(each) for each in value or ()]


def _pandas_shower(field: Any) -> Callable[[Any], str]:
    """A period is stored as a count, so that January 2025 is 660, and an interval as its ends."""
    try:
        import pandas as pd
    except ImportError:
        raise UserError(
            f"The column {field.name!r} has a type of pandas. Run: pip install pandas"
        ) from None
    name, settings = _pandas_type(field)

    def show(value: Any) -> str:
        if value is None:
            return ""
        if name == "pandas.period":
            return str(pd.Period(ordinal=value, freq=settings["freq"]))
        return str(pd.Interval(value["left"], value["right"], settings["closed"]))

    return show
