"""Turns a trained model's weights into those that search uses, which are quicker to multiply."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from d2t_jax.decoding.engine import Engine
from d2t_jax.decoding.policy import policy_for
from d2t_jax.decoding.programs import LoweredSearch
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.decoding.shortlist import Shortlist, common_tokens
from d2t_jax.errors import require
from d2t_jax.models.compiled import compiled_once, name_of
from d2t_jax.models.prepared import prepared
from d2t_jax.models.registry import HEAD, ModelConfig
from d2t_jax.nn.compute import Compute, product_dtype
from d2t_jax.nn.int8 import Int8Matrix, has_int8_products
from d2t_jax.nn.layers import Linear
from d2t_jax.nn.lora import linear_layers
from d2t_jax.nn.weights import Weights
from d2t_jax.training import hosts

_LEAST_INT8_WEIGHTS = 30_000_000
"""In a smaller model, rounding the activations costs about what the products save."""


class Shortcuts:
    def __init__(
        self, config: ModelConfig, settings: DecodeSettings, learned_tokens: Sequence[int] = ()
    ) -> None:
        self._compute = Compute.for_search(product_dtype(settings.precision))
        pays = settings.takes_shortcuts and has_int8_products() and self._is_large(config)
        self.int8 = settings.precision == "int8" or (settings.precision == "auto" and pays)
        self.common = None
        """The tokens that are on every input's shortlist, or None if all tokens are scored."""
        # A sample should be able to take any token.
        if (
            learned_tokens
            and config.takes_shortlist
            and settings.takes_shortcuts
            and not settings.samples
        ):
            require(
                all(0 <= token < config.vocabulary for token in learned_tokens),
                "The model's learned_tokens.json is that of another model. Delete it.",
            )
            self.common = common_tokens(learned_tokens, config.vocabulary)
        config = config.untied() if self.int8 or self.common is not None else config
        self.graphdef, self.name = config.graphdef(self._compute), name_of(config, self._compute)

    def rounded(self, weights: Weights) -> Iterator[tuple[str, Any]]:
        """Yields one weight at a time, so that a large model is never held a second time."""
        kernels = {f"{path}.kernel" for path in linear_layers(self.graphdef, Linear)}
        for name in self.graphdef.shapes:
            is_tied_head = name == HEAD and name not in weights
            array = np.asarray(hosts.whole(weights["embedding" if is_tied_head else name]))
            if name == HEAD:
                yield name, self._head(array)
            elif name in kernels and self.int8:
                yield name, Int8Matrix.round(array)
            elif name == "embedding" and HEAD in self.graphdef.shapes:
                yield name, self._for_looking_up(array)
            else:
                is_multiplied = array.ndim > 1 and "position" not in name
                yield name, array.astype(self._compute.dtype) if is_multiplied else array

    def rounded_once(self, folder: Path, read: Callable[[], Weights]) -> Iterator[tuple[str, Any]]:
        """As `rounded` in int8, through the cache. `read` gives the weights of that folder."""
        how = [repr(self._compute), None if self.common is None else self.common.tolist()]
        for name, parts in prepared(folder, how, lambda: self.rounded(read())).items():
            if "" in parts:
                yield name, parts[""]
            elif "table" in parts:
                yield name, Shortlist(parts.pop("table"), parts.pop("common"), Int8Matrix(**parts))
            else:
                yield name, Int8Matrix(**parts)

    def _is_large(self, config: ModelConfig) -> bool:
        """Counts in the module that search is likely to need, since building one takes time."""

        def count() -> int:
            shapes = config.untied().graphdef(self._compute).shapes
            added = 0 if config.untied() == config else shapes[HEAD].size
            return sum(shape.size for shape in shapes.values()) - added

        return compiled_once(name_of(config), "weights", count) >= _LEAST_INT8_WEIGHTS

    def _head(self, table: np.ndarray) -> Shortlist | Int8Matrix | np.ndarray:
        scored = slice(None) if self.common is None else self.common
        if self.int8:
            # What all tokens share has no effect on a softmax, but would be most of the error.
            table = table - table[scored].mean(axis=0, dtype=np.float32)
            matrix: Any = Int8Matrix.round_evenly(table[scored].T)
        elif self.common is None:
            return table.astype(self._compute.dtype)
        else:
            matrix = table[scored].T.astype(self._compute.dtype, "C")
        if self.common is None:
            return matrix
        return Shortlist(self._for_looking_up(table), self.common, matrix)

    def _for_looking_up(self, table: np.ndarray) -> np.ndarray:
        """A table is read a few rows at a time, so it has the type of a cache."""
        return table.astype(self._compute.attention_dtype, copy=False)


def lower_search(
    config: ModelConfig,
    settings: DecodeSettings,
    source_length: int,
    devices: Sequence[jax.Device],
    memory_bytes: int,
    learned_tokens: Sequence[int] = (),
    platform: str | None = None,
) -> LoweredSearch:
    """The programs that would search a long file on these devices, which need not be at hand.

    `memory_bytes` is what JAX may use of each. No weights are read: zeros take their place.
    With a `platform`, such as "tpu", the devices only stand in for that kind.
    """
    shortcuts = Shortcuts(config, settings, learned_tokens)
    shapes = config.graphdef().shapes
    zeros = {name: np.broadcast_to(np.zeros((), x.dtype), x.shape) for name, x in shapes.items()}
    weights = {name: jax.eval_shape(lambda x: x, x) for name, x in shortcuts.rounded(zeros)}
    bind, policy = (
        shortcuts.graphdef.bind,
        policy_for(platform or devices[0].platform, len(devices)),
    )
    engine = Engine(bind, settings, devices=devices, memory_bytes=memory_bytes, policy=policy)
    return engine.lower(weights, source_length, platform)
