"""Search over an encoder-decoder, as functions to compile."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from d2t_jax.decoding import constraints, search
from d2t_jax.decoding.constraints import Constraints
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.models.registry import TextModel
from d2t_jax.nn.weights import Weights


class Size(NamedTuple):
    """The static shape of one device's slots."""

    slots: int
    intake: int
    """Inputs encoded at once."""
    source: int
    target: int


class Slots(NamedTuple):
    source: Any
    history: Any
    searches: search.Search


class Arrivals(NamedTuple):
    """New inputs, and the slot that each takes. A row whose slot is past the end is ignored."""

    slots: Int[Any, " intake"]
    tokens: Int[Any, "intake source"]
    draws: Int[Any, " intake"]
    constraints: Constraints | None = None

    @classmethod
    def nobody(cls, size: Size, devices: int, constrained: bool = False) -> "Arrivals":
        rows = np.zeros(devices * size.intake, np.int32)
        tokens = np.zeros((len(rows), size.source), np.int32)
        return cls(
            rows + size.slots, tokens, rows, Constraints.none(len(rows)) if constrained else None
        )


def decode_batch(
    model: TextModel, tokens: Int[Array, "rows source"], settings: DecodeSettings
) -> search.Hypotheses:
    """The whole decode of one padded batch."""
    rows, length = tokens.shape[0], settings.length_limit(tokens.shape[1])
    step = functools.partial(model.step, model.prefill(tokens, tokens != 0))
    history = model.empty_cache(rows, length * settings.beams)
    searches = _start(tokens, jnp.arange(rows), settings, length)
    extend = functools.partial(search.extend, settings)
    return search.run(step, history, searches, extend, rows)[1].finished


def slot_programs(
    bind: Callable[[Weights], TextModel],
    settings: DecodeSettings,
    size: Size,
    mesh: jax.sharding.Mesh,
    within_word: Bool[np.ndarray, " pieces"] | None = None,
) -> tuple[Any, Any]:
    """One makes empty slots. The other admits inputs and searches until enough slots are done.

    Each device has slots of its own and never waits for another within a call. With
    `within_word`, each input comes with constraints.
    """
    extend: search.Extend = functools.partial(search.extend, settings)
    idle = None
    if within_word is not None:
        extend = functools.partial(constraints.extend, within_word)
        idle = Constraints.none(size.slots)

    def empty(weights: Weights) -> Slots:
        model, tokens = bind(weights), jnp.zeros((size.slots, size.source), jnp.int32)
        return Slots(
            jax.tree.map(jnp.zeros_like, jax.eval_shape(model.prefill, tokens, tokens != 0)),
            model.empty_cache(size.slots, size.target * settings.beams),
            _start(tokens, tokens[:, 0], settings, size.target, idle),
        )

    def advance(weights: Weights, slots: Slots, arrivals: Arrivals, until_done: Array) -> Slots:
        def admit(old: Any, new: Any) -> Any:
            return jax.tree.map(lambda a, b: a.at[arrivals.slots].set(b, mode="drop"), old, new)

        model = bind(weights)
        source = admit(slots.source, model.prefill(arrivals.tokens, arrivals.tokens != 0))
        new = _start(arrivals.tokens, arrivals.draws, settings, size.target, arrivals.constraints)
        searches = admit(slots.searches, new)
        step = functools.partial(model.step, source)
        return Slots(source, *search.run(step, slots.history, searches, extend, until_done))

    whole, split = jax.P(), jax.P(mesh.axis_names)
    on_each = functools.partial(jax.shard_map, mesh=mesh, out_specs=split, check_vma=False)
    return (
        jax.jit(on_each(empty, in_specs=whole)),
        jax.jit(on_each(advance, in_specs=(whole, split, split, whole)), donate_argnums=1),
    )


def _start(
    tokens: Array,
    draws: Array,
    settings: DecodeSettings,
    length: int,
    rules: Constraints | None = None,
) -> search.Search:
    lengths: Any = jnp.count_nonzero(tokens, axis=1)
    limits = jnp.where(lengths > 0, settings.length_limit(lengths), 0)
    guide = None if rules is None else constraints.Guide.start(rules, settings.beams)
    return search.start(limits, draws, settings.beams, length)._replace(guide=guide)
