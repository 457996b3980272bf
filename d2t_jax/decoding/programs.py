"""The functions that run on a device: the search of one batch, and the turns of the engine."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from d2t_jax.decoding import search
from d2t_jax.decoding.policy import Capacity, Intake, Turn
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.decoding.shortlist import Shortlist
from d2t_jax.models.registry import HEAD, PackedInputs, TextModel
from d2t_jax.nn import target
from d2t_jax.nn.weights import Weights

PROMPT = "prompt"
"""The key under which the result of `read_prompt` travels with the weights."""
_OPTIONS: dict[str, dict[str, Any]] = {
    # The workers keep a CPU's cores busy, and threads within a step would only hinder them.
    "cpu": {"xla_cpu_multi_thread_eigen": False},
    "gpu": target.GPU_OPTIONS,
}
_COPIES_OF_LOGITS = 3
"""Sampling holds the most: the logits, their shares, and the noise."""


class Sources(NamedTuple):
    """What the steps read of each slot's input."""

    encoded: Any
    own_tokens: Int[Any, "slots source"]


class DecodeState(NamedTuple):
    """What stays on the devices between turns. Every array has one row for each slot."""

    sources: Sources
    cache: Any
    searches: search.Search


class Arrivals(NamedTuple):
    """New inputs, and the slot that each takes. A row whose slot is past the end is ignored."""

    slots: Int[Any, " inputs"]
    tokens: Int[Any, "inputs source"]
    lengths: Int[Any, " inputs"]
    starts: Int[Any, " inputs"]
    """Where each input begins in the encoder's rows, whose positions are numbered in one run."""
    draws: Int[Any, " inputs"]
    own_tokens: Int[Any, "inputs source"]
    """Each input's additions to the shortlist, if there is one."""

    @classmethod
    def blank(cls, rows: int, capacity: Capacity) -> "Arrivals":
        return cls(
            slots=np.full(rows, capacity.slots, np.int32),
            tokens=np.zeros((rows, capacity.source), np.int32),
            lengths=np.zeros(rows, np.int32),
            starts=np.zeros(rows, np.int32),
            draws=np.zeros(rows, np.int32),
            own_tokens=np.full((rows, capacity.source), search.NO_TOKEN, np.int32),
        )


class TurnReport(NamedTuple):
    """What the host reads of each slot after a turn."""

    done: Bool[np.ndarray, " slots"]
    overflowed: Bool[np.ndarray, " slots"]
    finished: search.Hypotheses


class LoweredSearch(NamedTuple):
    """The programs of one capacity, before they are compiled."""

    capacity: Capacity
    turn: Turn
    admit: jax.stages.Lowered
    """Encodes one intake of inputs, and puts each in its slot."""
    advance: jax.stages.Lowered
    """Takes one turn's steps in all slots."""
    state: DecodeState
    """The shapes of one worker's arrays, over all devices."""

    def compile(self, platform: str) -> "Program":
        options = _OPTIONS.get(platform, {})
        with futures.ThreadPoolExecutor(1) as beside:  # XLA compiles without Python's lock.
            admit = beside.submit(self.admit.compile, options)
            advance = self.advance.compile(options)
        return Program(admit.result(), advance)


def decode_batch(
    model: TextModel, tokens: Int[Array, "rows source"], settings: DecodeSettings
) -> search.Hypotheses:
    """Searches one batch to its end. Inputs and outputs are padded with the model's padding id."""
    model, (pad, eos) = model.after(None), model.config.special_ids
    rows, length = tokens.shape[0], settings.length_limit(tokens.shape[1])
    # An input may hold the padding id, if that is the end id too, so only the tail is padding.
    lengths = jnp.max(jnp.where(tokens != pad, jnp.arange(tokens.shape[1]) + 1, 0), axis=1)
    lengths = jnp.minimum(lengths + (pad == eos), tokens.shape[1])
    inputs = Arrivals(None, tokens, lengths, None, draws=jnp.arange(rows), own_tokens=None)
    step = functools.partial(model.step, model.prefill(tokens, _mask(inputs)))
    cache = model.empty_cache(rows, length * settings.beams)
    extend = functools.partial(search.extend, settings, eos)
    searches = _start(inputs, settings, length, length * settings.beams)
    found = search.run(step, cache, searches, extend, rows)[1].finished
    return found._replace(tokens=jnp.where(found.tokens == search.NO_TOKEN, pad, found.tokens))


class Searcher:
    """One model with one kind of search, as functions of the weights and of one device's slots."""

    def __init__(self, bind: Callable[[Weights], TextModel], settings: DecodeSettings) -> None:
        self.bind, self.settings = bind, settings
        self._slots: dict[tuple[int, int, int], DecodeState] = {}

    def slot_shapes(self, weights: Weights, capacity: Capacity) -> DecodeState:
        """The shapes of a state with a single slot."""

        def one_slot(weights: Weights, inputs: Arrivals) -> DecodeState:
            model = self._model(weights)
            return DecodeState(
                Sources(model.prefill(inputs.tokens, _mask(inputs)), inputs.own_tokens),
                model.empty_cache(1, capacity.entries),
                _start(inputs, self.settings, capacity.target, capacity.entries),
            )

        sizes = (capacity.source, capacity.target, capacity.entries)
        if sizes not in self._slots:
            self._slots[sizes] = jax.eval_shape(one_slot, weights, Arrivals.blank(1, capacity))
        return self._slots[sizes]

    def slot_bytes(self, weights: Weights, capacity: Capacity) -> int:
        logits = self.settings.beams * self.bind(weights).config.vocabulary * 4
        return size_in_bytes(self.slot_shapes(weights, capacity)) + _COPIES_OF_LOGITS * logits

    def admit(
        self,
        capacity: Capacity,
        weights: Weights,
        seated: tuple[Sources, search.Search],
        arrivals: Arrivals,
    ) -> tuple[Sources, search.Search]:
        encoded = _prefill(self._model(weights), arrivals, capacity.intake)
        searches = _start(arrivals, self.settings, capacity.target, capacity.entries)
        return jax.tree.map(
            lambda old, new: old.at[arrivals.slots].set(new, mode="drop"),
            seated,
            (Sources(encoded, arrivals.own_tokens), searches),
        )

    def advance(
        self,
        turn: Turn,
        weights: Weights,
        running: tuple[Any, search.Search],
        sources: Sources,
        until_done: Int[Array, " 1"],
    ) -> tuple[Any, search.Search]:
        shortlist = None
        if isinstance(weights.get(HEAD), Shortlist):
            shortlist = weights[HEAD]._replace(own=sources.own_tokens)
            weights = {**weights, HEAD: shortlist}
        model = self._model(weights)
        eos = model.config.special_ids.eos
        extend = functools.partial(search.extend, self.settings, eos, vocabulary=shortlist)
        step = functools.partial(model.step, sources.encoded)
        enough = until_done[0] if turn.repeats else None
        return search.run(step, *running, extend, enough, turn.steps)

    def lower(
        self,
        weights: Weights,
        capacity: Capacity,
        turn: Turn,
        mesh: jax.sharding.Mesh,
        platform: str | None = None,
    ) -> LoweredSearch:
        """Each device has slots of its own, and never waits for another device within a turn."""
        split = jax.P(mesh.axis_names)
        by_device = jax.NamedSharding(mesh, split)

        def lowered(function: Callable, *arguments: Any) -> jax.stages.Lowered:
            specs = (jax.P(), *(split for _ in arguments))
            on_each = jax.shard_map(
                function, mesh=mesh, in_specs=specs, out_specs=split, check_vma=False
            )
            traced = jax.jit(on_each, donate_argnums=1).trace(weights, *arguments)
            return traced.lower(lowering_platforms=(platform,) if platform else None)

        def with_rows(rows: int, tree: Any) -> Any:
            def shape(x: Any) -> jax.ShapeDtypeStruct:
                sizes = (mesh.size * rows, *x.shape[1:])
                return jax.ShapeDtypeStruct(sizes, x.dtype, sharding=by_device)

            return jax.tree.map(shape, tree)

        state = with_rows(capacity.slots, self.slot_shapes(weights, capacity))
        sources, cache, searches = state
        arrivals = with_rows(capacity.intake.inputs, Arrivals.blank(1, capacity))
        until_done = with_rows(1, np.zeros(1, np.int32))
        admit = lowered(functools.partial(self.admit, capacity), (sources, searches), arrivals)
        advance = lowered(
            functools.partial(self.advance, turn), (cache, searches), sources, until_done
        )
        return LoweredSearch(capacity, turn, admit, advance, state)

    def _model(self, weights: Weights) -> TextModel:
        return self.bind(weights).after(weights.get(PROMPT))


@dataclasses.dataclass
class Program:
    """The compiled programs of one capacity."""

    admit: jax.stages.Compiled
    advance: jax.stages.Compiled

    def idle_state(self) -> DecodeState:
        """An idle slot is all zeros and done, so the model need not be compiled to make one."""
        (encoded, own_tokens), searches = self.admit.out_info
        cache, _ = self.advance.out_info
        by_device = own_tokens.sharding
        small = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), (own_tokens, searches))
        small[1].done[:] = True
        own_tokens, searches = jax.device_put(small, by_device)

        def zeros(x: jax.ShapeDtypeStruct) -> Array:
            """Gigabytes should not travel to a device. A CPU saves a program for each shape."""
            if by_device.mesh.devices.flat[0].platform == "cpu":
                return jax.device_put(np.zeros(x.shape, x.dtype), by_device, may_alias=False)
            return jnp.zeros(x.shape, x.dtype, device=by_device)

        encoded, cache = jax.tree.map(zeros, (encoded, cache))
        return DecodeState(Sources(encoded, own_tokens), cache, searches)

    def turn(
        self,
        weights: Weights,
        state: DecodeState,
        intakes: Sequence[Arrivals],
        until_done: Int[np.ndarray, " devices"],
    ) -> tuple[DecodeState, TurnReport]:
        """Queues all of a turn's work on the devices, and then waits once, for its report."""
        sources, cache, searches = state
        for arrivals in intakes:
            sources, searches = self.admit(weights, (sources, searches), arrivals)
        cache, searches = self.advance(weights, (cache, searches), sources, until_done)
        report = jax.device_get(TurnReport(searches.done, searches.overflowed, searches.finished))
        # On a CPU those are views of memory that the next turn reuses.
        return DecodeState(sources, cache, searches), jax.tree.map(np.array, report)


def size_in_bytes(arrays: Any) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(arrays))


def _mask(inputs: Arrivals) -> Bool[Array, "inputs source"]:
    return jnp.arange(inputs.tokens.shape[1]) < inputs.lengths[:, None]


def _prefill(model: TextModel, inputs: Arrivals, intake: Intake) -> Any:
    mask = _mask(inputs)
    if intake.rows == intake.inputs:
        return model.prefill(inputs.tokens, mask)
    rows, starts = jnp.divmod(inputs.starts[:, None], intake.width)
    columns = starts + jnp.arange(mask.shape[1])

    def packed(values: Int[Array, "inputs #source"]) -> Int[Array, "rows width"]:
        empty = jnp.zeros((intake.rows, intake.width), jnp.int32)
        return empty.at[rows, jnp.where(mask, columns, intake.width)].set(values, mode="drop")

    segments = packed(jnp.arange(1, intake.inputs + 1)[:, None])
    places = (jnp.broadcast_to(rows, mask.shape), jnp.where(mask, columns, starts))
    return model.prefill_packed(PackedInputs(packed(inputs.tokens), segments, places, mask))


def _start(inputs: Arrivals, settings: DecodeSettings, length: int, entries: int) -> search.Search:
    limits = jnp.where(inputs.lengths > 0, settings.length_limit(inputs.lengths), 0)
    return search.start(limits, inputs.draws, settings.beams, length, entries)
