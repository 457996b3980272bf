"""Decodes many inputs on all local devices, replacing finished inputs by waiting ones."""

import collections
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool

from d2t_jax.decoding import search
from d2t_jax.decoding.constraints import Constraints
from d2t_jax.decoding.programs import Arrivals, Size, Slots, slot_programs
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.models.registry import TextModel
from d2t_jax.nn.weights import Weights

_SMALLEST_BUCKET = 32
_FEW_SLOTS = 4
_FREE = -1


class Request(NamedTuple):
    tokens: Sequence[int]
    draw: int = 0
    """Requests with the same tokens and the same draw get the same sample."""
    constraints: Constraints | None = None


class Hypothesis(NamedTuple):
    tokens: list[int]
    """They lack the end token if the length limit cut them short."""
    score: float


Queue = collections.deque[tuple[int, Request]]


class Engine:
    """Most outputs are about as long as their input, and a cache costs its full size each step.

    So an input is first searched in a small cache. The rare one that outgrows it is searched
    again in the next size, with the result that it would have had there from the start.
    """

    def __init__(
        self,
        bind: Callable[[Weights], TextModel],
        settings: DecodeSettings,
        within_word: Bool[np.ndarray, " pieces"] | None = None,
    ) -> None:
        """With `within_word`, which marks the tokens that begin no word, all are constrained."""
        self._bind, self._settings, self._within_word = bind, settings, within_word
        self._mesh = jax.sharding.Mesh(jax.local_devices(), "devices")
        on_cpu = jax.default_backend() == "cpu"
        self._slots = settings.batch_size or (64 if on_cpu else 256)
        # A step's operations are too small to keep several cores busy, and two searches are not.
        self._lanes = 2 if on_cpu and self._mesh.size == 1 else 1
        self._compiled: dict[Size, tuple[Callable, Callable]] = {}
        self.compile_seconds = 0.0
        self.encoded_positions = 0
        """Source positions that went through the encoder, padding included."""

    def place(self, weight: np.ndarray) -> Array:
        return jax.device_put(weight, jax.NamedSharding(self._mesh, jax.P()))

    def decode(self, weights: Weights, requests: Sequence[Request]) -> Iterator[list[Hypothesis]]:
        """Each request's hypotheses, in order, as soon as those before it are done."""
        queues: dict[int, Queue] = collections.defaultdict(collections.deque)
        for index, request in enumerate(requests):
            queues[_bucket(len(request.tokens))].append((index, request))
        results: dict[int, list[Hypothesis]] = {}
        given = 0
        running: dict[futures.Future, _Lane] = {}
        with futures.ThreadPoolExecutor(self._lanes) as threads:

            def advance(lane: _Lane) -> None:
                arrivals, until_done = lane.seat(queues[lane.size.source], self._nobody(lane.size))
                self.encoded_positions += arrivals.tokens.size
                running[threads.submit(lane.advance, weights, arrivals, until_done)] = lane

            while given < len(requests):
                while len(running) < self._lanes and (size := self._next_size(queues, running)):
                    advance(_Lane(size, self._mesh.size, *self._programs(weights, size, running)))
                done = next(futures.as_completed(running))
                lane = running.pop(done)
                for index, found in lane.collect(done.result()):
                    if found is None:
                        queues[_bucket(lane.size.source + 1)].append((index, requests[index]))
                    else:
                        results[index] = found
                if lane.is_occupied() or queues[lane.size.source]:
                    advance(lane)
                while given in results:
                    yield results.pop(given)
                    given += 1

    def _next_size(
        self, queues: Mapping[int, Queue], running: Mapping[futures.Future, "_Lane"]
    ) -> Size | None:
        """For the smallest bucket that no lane serves, or else one with work enough for two."""
        served = {lane.size.source for lane in running.values()}
        each = {bucket: len(queue) / self._mesh.size for bucket, queue in queues.items() if queue}
        wanted = [bucket for bucket in each if bucket not in served or each[bucket] > self._slots]
        if not wanted:
            return None
        bucket = min(wanted, key=lambda bucket: (bucket in served, bucket))
        # The last inputs leave most slots idle, so a short queue gets few. So do long inputs,
        # which keeps the cache within one size.
        share = 1 if each[bucket] >= 2 * self._slots else 4
        slots = self._slots // max(share, bucket // (2 * _SMALLEST_BUCKET))
        if each[bucket] <= 2 * _FEW_SLOTS or slots < _FEW_SLOTS:
            slots = min(self._slots, _FEW_SLOTS)
        # Enough at once to encode efficiently, and few enough that slots are seldom idle.
        intake = min(slots, max(_FEW_SLOTS, slots // 16))
        return Size(slots, intake, bucket, bucket * 9 // 8 + 8)

    def _nobody(self, size: Size) -> Arrivals:
        return Arrivals.nobody(size, self._mesh.size, constrained=self._within_word is not None)

    def _programs(
        self, weights: Weights, size: Size, running: Iterable[futures.Future]
    ) -> tuple[Callable, Callable]:
        if size not in self._compiled:
            futures.wait(running)  # So that `compile_seconds` hides no decoding.
            started = time.perf_counter()
            empty, advance = slot_programs(
                self._bind, self._settings, size, self._mesh, self._within_word
            )
            empty = empty.lower(weights).compile()
            nobody = self._nobody(size)
            advance = advance.lower(weights, empty.out_info, nobody, np.int32(0)).compile()
            self._compiled[size] = empty, advance
            self.compile_seconds += time.perf_counter() - started
        return self._compiled[size]


class _Lane:
    """One set of slots on every device, and the request that is in each."""

    def __init__(self, size: Size, devices: int, empty: Callable, advance: Callable) -> None:
        self.size, self._empty, self._advance = size, empty, advance
        self._occupants = np.full((devices, size.slots), _FREE)
        self._slots: Slots | None = None

    def is_occupied(self) -> bool:
        return bool((self._occupants != _FREE).any())

    def seat(self, waiting: Queue, arrivals: Arrivals) -> tuple[Arrivals, int]:
        """Moves requests into free slots. Returns them, and how many done slots to wait for."""
        devices, intake = len(self._occupants), self.size.intake
        free = [np.flatnonzero(row == _FREE) for row in self._occupants]
        for place, device in np.ndindex(intake, devices):
            if waiting and place < len(free[device]):
                row, slot = device * intake + place, free[device][place]
                self._occupants[device, slot], request = waiting.popleft()
                arrivals.slots[row], arrivals.draws[row] = slot, request.draw
                arrivals.tokens[row, : len(request.tokens)] = request.tokens
                for rows, own in zip(
                    arrivals.constraints or (), request.constraints or (), strict=True
                ):
                    rows[row] = own
        return arrivals, intake if waiting else self.size.slots

    def advance(self, weights: Weights, arrivals: Arrivals, until_done: int) -> search.Search:
        slots = self._slots or self._empty(weights)
        self._slots = slots = self._advance(weights, slots, arrivals, np.int32(until_done))
        # A copy, since the next call reuses the device's memory.
        return jax.tree.map(np.array, slots.searches._replace(guide=None))

    def collect(self, found: search.Search) -> Iterator[tuple[int, list[Hypothesis] | None]]:
        """Frees the slots that are done. None stands for a search that outgrew this size."""
        for slot in np.flatnonzero(found.done & (self._occupants.ravel() != _FREE)).tolist():
            index, self._occupants.flat[slot] = int(self._occupants.flat[slot]), _FREE
            yield index, None if found.overflowed[slot] else _hypotheses(found.finished, slot)


def _bucket(length: int) -> int:
    return max(_SMALLEST_BUCKET, 1 << (length - 1).bit_length())


def _hypotheses(finished: search.Hypotheses, slot: int) -> list[Hypothesis]:
    return [
        Hypothesis(np.trim_zeros(np.asarray(tokens), "b").tolist(), float(score))
        for tokens, score in zip(finished.tokens[slot], finished.scores[slot], strict=True)
        if score > search.IMPOSSIBLE
    ]
