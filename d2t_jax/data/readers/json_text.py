"""Parses and writes JSON without changing a value: 1.50 stays 1.50, and a long id stays whole."""

import json
import re
from typing import Any

from d2t_jax.data.readers.cells import cell_text
from d2t_jax.data.readers.reading import TOO_DEEP, Malformed

Object = dict[str, Any]

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_TOKEN = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false", re.ASCII)


class Token(str):
    """A number, true or false, as it was typed. It is written without quotes."""

    __slots__ = ()


def as_token(text: str) -> Token | str | None:
    """For the text of a value whose type is a number or a truth value."""
    return Token(text) if _TOKEN.fullmatch(text) else text or None


def _object(pairs: list[tuple[str, Any]]) -> Object:
    result = dict(pairs)
    if len(result) < len(pairs):
        keys = [key for key, _ in pairs]
        repeated = next(
            key for key, after in zip(keys, [*result, None], strict=False) if key != after
        )
        raise Malformed(f"the key {repeated!r} appears twice. Give its values as one list.")
    return result


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=Token,
    parse_float=Token,
    # NaN is how Python writes a table's empty cell.
    parse_constant=lambda name: None if name == "NaN" else name,
)
_encode = json.JSONEncoder(ensure_ascii=False, default=cell_text).encode


def parse(text: str) -> Any:
    """The value of `text`, with numbers as Tokens. Bad syntax raises JSONDecodeError."""
    try:
        value = _DECODER.decode(text)
        if _SURROGATE_ESCAPE.search(text):
            _encode(value).encode()
    except RecursionError:
        raise Malformed(TOO_DEEP) from None
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise Malformed(
            f"{half} is a lone surrogate, half of a character. Complete or remove it."
        ) from None
    return value


def to_json(value: Any) -> str:
    """As `json.dumps`, with Tokens as they were typed."""
    if isinstance(value, str):
        return str(value) if isinstance(value, Token) else _encode(value)
    if isinstance(value, dict):
        members = [f"{_encode(key)}: {to_json(each)}" for key, each in value.items()]
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(to_json, value))}]"
    return _encode(value)


def as_text(value: Any, what: str = "the value") -> str:
    """A parsed scalar as it was typed. Null is the empty string."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None:
        return ""
    raise Malformed(f"{what} must be a string or a number, not {excerpt(value)}.")


def as_list(value: Any) -> list[Any]:
    """Lets one value stand for a list of one, and null for a list of none."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def excerpt(value: Any) -> str:
    text = _encode(value)
    return text if len(text) <= 60 else text[:60] + "..."
