"""The functions that run on a device: the search of one batch, and one turn of the engine."""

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
from d2t_jax.decoding.shortlist import Shortlist
from d2t_jax.models.registry import HEAD, TextModel
from d2t_jax.nn.weights import Weights

PROMPT = "prompt"
"""The key under which the result of `read_prompt` travels with the weights."""


class Capacity(NamedTuple):
    """The array sizes on one device. Each capacity is a program to compile."""

    slots: int
    """The inputs that are searched at once."""
    intake: int
    """The inputs that are encoded at once."""
    source: int
    target: int
    entries: int
    """The tokens that a slot's cache holds, of all its beams together."""


class DecodeState(NamedTuple):
    """What stays on the devices between turns. Every array has one row for each slot."""

    source: Any
    cache: Any
    searches: search.Search
    own_tokens: Int[Any, "slots source"]


class Arrivals(NamedTuple):
    """New inputs, and the slot that each takes. A row whose slot is past the end is ignored."""

    slots: Int[Any, " intake"]
    tokens: Int[Any, "intake source"]
    lengths: Int[Any, " intake"]
    draws: Int[Any, " intake"]
    own_tokens: Int[Any, "intake source"]
    """Each input's additions to the shortlist, if there is one."""
    constraints: Constraints | None = None

    @classmethod
    def blank(cls, rows: int, capacity: Capacity, constrained: bool) -> "Arrivals":
        return cls(
            slots=np.full(rows, capacity.slots, np.int32),
            tokens=np.zeros((rows, capacity.source), np.int32),
            lengths=np.zeros(rows, np.int32),
            draws=np.zeros(rows, np.int32),
            own_tokens=np.full((rows, capacity.source), search.NO_TOKEN, np.int32),
            constraints=Constraints.none(rows) if constrained else None,
        )


def decode_batch(
    model: TextModel, tokens: Int[Array, "rows source"], settings: DecodeSettings
) -> search.Hypotheses:
    """Searches one batch to its end. Inputs and outputs are padded with the model's padding id."""
    model, (pad, eos) = model.after(None), model.config.special_ids
    rows, length = tokens.shape[0], settings.length_limit(tokens.shape[1])
    # An input may hold the padding id, if that is the end id too, so only the tail is padding.
    lengths = jnp.max(jnp.where(tokens != pad, jnp.arange(tokens.shape[1]) + 1, 0), axis=1)
    lengths = jnp.minimum(lengths + (pad == eos), tokens.shape[1])
    inputs = Arrivals(jnp.arange(rows), tokens, lengths, jnp.arange(rows), own_tokens=None)
    step = functools.partial(model.step, _prefill(model, inputs))
    cache = model.empty_cache(rows, length * settings.beams)
    extend = functools.partial(search.extend, settings, eos)
    searches = _start(inputs, settings, length, length * settings.beams)
    found = search.run(step, cache, searches, extend, rows)[1].finished
    return found._replace(tokens=jnp.where(found.tokens == search.NO_TOKEN, pad, found.tokens))


class Program:
    """One turn of the engine: it admits new inputs, and searches until enough slots are done.

    Each device has slots of its own, and never waits for another device within a turn. With
    `within_word`, which marks the tokens that begin no word, each input comes with constraints.
    """

    def __init__(
        self,
        bind: Callable[[Weights], TextModel],
        settings: DecodeSettings,
        capacity: Capacity,
        mesh: jax.sharding.Mesh,
        within_word: Bool[np.ndarray, " pieces"] | None = None,
    ) -> None:
        self.capacity, self.devices = capacity, mesh.size
        self._bind, self._settings, self._within_word = bind, settings, within_word
        self._by_device = jax.NamedSharding(mesh, split := jax.P(mesh.axis_names))
        specs = (jax.P(), split, split, split)
        on_each = jax.shard_map(
            self._turn, mesh=mesh, in_specs=specs, out_specs=split, check_vma=False
        )
        self._jitted = jax.jit(on_each, donate_argnums=1)

    def lower(self, weights: Weights, platform: str | None = None) -> jax.stages.Lowered:
        """Lowers `turn`, by default for the devices of the mesh."""
        self._state_shapes = jax.tree.map(
            lambda x: x.update(sharding=self._by_device), jax.eval_shape(self._idle, weights)
        )
        until_done = np.zeros(self.devices, np.int32)
        traced = self._jitted.trace(weights, self._state_shapes, self.no_arrivals(), until_done)
        return traced.lower(lowering_platforms=(platform,) if platform else None)

    def compile(self, weights: Weights) -> None:
        # The workers keep a CPU's cores busy, and threads within a step would only hinder them.
        on_cpu = jax.default_backend() == "cpu"
        self.turn = self.lower(weights).compile(
            {"xla_cpu_multi_thread_eigen": False} if on_cpu else None
        )

    def no_arrivals(self, rows: int | None = None) -> Arrivals:
        rows = rows or self.devices * self.capacity.intake
        return Arrivals.blank(rows, self.capacity, constrained=self._within_word is not None)

    def idle_state(self) -> DecodeState:
        """An idle slot is all zeros and done, so the model need not be compiled to make one."""
        source, cache, *small = self._state_shapes
        searches, own_tokens = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), small)
        searches.done[:] = True
        # These take gigabytes, which should not travel from the host.
        source, cache = jax.tree.map(
            lambda x: jnp.zeros(x.shape, x.dtype, device=self._by_device), (source, cache)
        )
        return DecodeState(source, cache, *jax.device_put((searches, own_tokens), self._by_device))

    def _model(self, weights: Weights) -> TextModel:
        return self._bind(weights).after(weights.get(PROMPT))

    def _idle(self, weights: Weights) -> DecodeState:
        model, rows = self._model(weights), self.devices * self.capacity.slots
        inputs = jax.tree.map(jnp.asarray, self.no_arrivals(rows))
        return DecodeState(
            _prefill(model, inputs),
            model.empty_cache(rows, self.capacity.entries),
            self._start(inputs),
            inputs.own_tokens,
        )

    def _start(self, inputs: Arrivals) -> search.Search:
        return _start(inputs, self._settings, self.capacity.target, self.capacity.entries)

    def _turn(
        self, weights: Weights, state: DecodeState, arrivals: Arrivals, until_done: Int[Array, " 1"]
    ) -> DecodeState:
        def admit(old: Any, new: Any) -> Any:
            return jax.tree.map(lambda a, b: a.at[arrivals.slots].set(b, mode="drop"), old, new)

        own_tokens, shortlist = admit(state.own_tokens, arrivals.own_tokens), None
        if isinstance(weights.get(HEAD), Shortlist):
            shortlist = weights[HEAD]._replace(own=own_tokens)
            weights = {**weights, HEAD: shortlist}
        model, settings = self._model(weights), self._settings
        # When the queue is empty, turns go on without paying for the encoder.
        source = jax.lax.cond(
            arrivals.lengths.any(),
            lambda source: admit(source, _prefill(model, arrivals)),
            lambda source: source,
            state.source,
        )
        searches = admit(state.searches, self._start(arrivals))
        ids = model.config.special_ids
        if self._within_word is None:
            extend = functools.partial(search.extend, settings, ids.eos, vocabulary=shortlist)
        else:
            extend = functools.partial(
                constraints.extend, self._within_word, ids, vocabulary=shortlist
            )
        step = functools.partial(model.step, source)
        cache, searches = search.run(step, state.cache, searches, extend, until_done[0])
        return DecodeState(source, cache, searches, own_tokens)


def _prefill(model: TextModel, inputs: Arrivals) -> Any:
    mask = jnp.arange(inputs.tokens.shape[1]) < inputs.lengths[:, None]
    return model.prefill(inputs.tokens, mask)


def _start(inputs: Arrivals, settings: DecodeSettings, length: int, entries: int) -> search.Search:
    limits = jnp.where(inputs.lengths > 0, settings.length_limit(inputs.lengths), 0)
    guide = inputs.constraints and constraints.Guide.start(inputs.constraints, settings.beams)
    return search.start(limits, inputs.draws, settings.beams, length, entries)._replace(guide=guide)
