"""Continuous batching: a finished input's slot goes to the next request, on all local devices.

For a batch, `engine.decode(weights, requests)` reads an iterator and yields results in its order.
A server opens a `Scheduler`, and calls `submit` and `poll` as requests come.

A cache costs its full size at every step, and most outputs are about as long as their input. So
an input is first searched in a small cache. The rare one that outgrows it is searched again in
the next size, which gives the result that it would have had there from the start.
"""

import collections
import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool

from d2t_jax import memory
from d2t_jax.decoding import search
from d2t_jax.decoding.constraints import Constraints
from d2t_jax.decoding.programs import PROMPT, Arrivals, Capacity, DecodeState, Program
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.models.registry import TextModel
from d2t_jax.nn.weights import Weights

_FEW_SLOTS = 4
_MOST_WORKERS = 4
_ONLINE_BUCKET = 128
_LOOKAHEAD = 2048
"""For each device, a request may overtake this many earlier ones that wait in other buckets."""


class Request(NamedTuple):
    tokens: Sequence[int]
    draw: int = 0
    """Requests with the same tokens and the same draw get the same sample."""
    constraints: Constraints | None = None
    own_tokens: Sequence[int] = ()
    """Its additions to the shortlist. Only as many are used as it has tokens."""


class Hypothesis(NamedTuple):
    tokens: list[int]
    """The tokens lack the end token if the length limit cut them short."""
    score: float


class Tuning(NamedTuple):
    """The sizes that suit one kind of device. Inputs are put in buckets that double in length."""

    slots: int
    """The default of `decode.batch_size`."""
    smallest_bucket: int
    usual_length: int
    """Longer inputs get fewer slots, so that their cache takes no more memory."""
    short_queue: int
    """A queue up to this long is searched in a few slots, since idle slots cost as much."""


# An accelerator takes longer to compile a program than to decode a test set with it, so one
# program serves all usual inputs. A CPU pays for every padded position and every idle slot.
_ACCELERATOR = Tuning(slots=128, smallest_bucket=160, usual_length=160, short_queue=0)
_CPU = Tuning(slots=32, smallest_bucket=32, usual_length=64, short_queue=24)


class Engine:
    """Holds the compiled programs of one model and one kind of search."""

    def __init__(
        self,
        bind: Callable[[Weights], TextModel],
        settings: DecodeSettings,
        within_word: Bool[np.ndarray, " pieces"] | None = None,
    ) -> None:
        """With `within_word`, which marks the tokens that begin no word, search is constrained."""
        self._bind, self._settings, self._within_word = bind, settings, within_word
        self._mesh = jax.sharding.Mesh(jax.local_devices(), "devices")
        on_cpu = jax.default_backend() == "cpu"
        self._tuning = _CPU if on_cpu else _ACCELERATOR
        # A step's operations are too small to share among cores, so each core gets a search.
        self.workers = min(_cores(), _MOST_WORKERS) if on_cpu and self._mesh.size == 1 else 1
        self.lookahead = _LOOKAHEAD * self._mesh.size
        self.programs: dict[Capacity, Program] = {}
        self.compile_seconds = 0.0
        self.encoded_positions = 0
        """Source positions that went through the encoder, padding included."""

    def place(self, weight: Any) -> Any:
        return jax.device_put(weight, jax.NamedSharding(self._mesh, jax.P()))

    def with_prompt(self, weights: Weights) -> Weights:
        """Adds what all inputs share to weights that were placed, so that no turn computes it."""
        prompt = self._bind(weights).read_prompt()
        return weights if prompt is None else {**weights, PROMPT: self.place(prompt)}

    def decode(self, weights: Weights, requests: Iterable[Request]) -> Iterator[list[Hypothesis]]:
        """Yields each request's hypotheses in order, and reads at most `lookahead` ahead."""
        unread, results = iter(requests), dict[int, list[Hypothesis]]()
        with contextlib.closing(Scheduler(self, weights)) as scheduler:
            for ticket in itertools.count():
                room = ticket + self.lookahead - scheduler.submitted
                for request in itertools.islice(unread, room):
                    scheduler.submit(request)
                if ticket == scheduler.submitted:
                    return
                while ticket not in results:
                    results.update(scheduler.poll())
                yield results.pop(ticket)

    def bucket(self, length: int) -> int:
        smallest = self._tuning.smallest_bucket
        return smallest << (max(length - 1, 0) // smallest).bit_length()

    def capacity(self, bucket: int, waiting: int) -> Capacity:
        """Returns the bucket's own capacity, or on a CPU a small one if few requests wait."""
        tuning = self._tuning
        most = self._settings.batch_size or tuning.slots
        slots = most // max(1, bucket // tuning.usual_length)
        if slots <= _FEW_SLOTS or waiting <= tuning.short_queue * self._mesh.size:
            # So few slots cost little padding, and all usual lengths can share one program.
            slots, bucket = min(most, _FEW_SLOTS), max(bucket, tuning.usual_length)
        # Enough at once to encode efficiently, and few enough that slots are seldom idle.
        intake = min(slots, max(_FEW_SLOTS, slots // 16))
        return self._usual_capacity(slots, intake, bucket)

    def _usual_capacity(self, slots: int, intake: int, source: int) -> Capacity:
        """Beams share most of their tokens, so each further one adds only a part of a text."""
        target, beams = source * 9 // 8 + 8, self._settings.beams
        entries = target + (beams - 1) * max(target // 5, 16)
        return Capacity(slots, intake, source, target, entries=-(-entries // 16) * 16)

    def program(self, capacity: Capacity, weights: Weights) -> Program:
        if capacity not in self.programs:
            started = time.perf_counter()
            program = Program(self._bind, self._settings, capacity, self._mesh, self._within_word)
            program.compile(weights)
            self.programs[capacity] = program
            self.compile_seconds += time.perf_counter() - started
        return self.programs[capacity]


class OnlineEngine(Engine):
    """Searches one request at a time, with two programs that serve every length from the start."""

    def compile(self, weights: Weights, longest: int) -> None:
        """`longest` is the most tokens of a request."""
        limit = self._settings.length_limit(longest)
        self._sizes = [Capacity(1, 1, longest, limit, limit * self._settings.beams)]
        if longest > _ONLINE_BUCKET:
            self._sizes.insert(0, self._usual_capacity(1, 1, _ONLINE_BUCKET))
        for capacity in self._sizes:
            self.program(capacity, weights).idle_state()  # Making its zeros compiles too.

    def bucket(self, length: int) -> int:
        return self.capacity(length, waiting=1).source

    def capacity(self, bucket: int, waiting: int) -> Capacity:
        return next(size for size in self._sizes if size.source >= bucket)


class _Job(NamedTuple):
    ticket: int
    request: Request


class Scheduler:
    """Takes requests at any time, and shares them among the workers. One thread must drive it."""

    def __init__(self, engine: Engine, weights: Weights) -> None:
        self._engine, self._weights = engine, weights
        self._inbox = collections.deque[_Job]()
        self._queues = collections.defaultdict[int, collections.deque[_Job]](collections.deque)
        self._threads = futures.ThreadPoolExecutor(engine.workers)
        self._running: dict[futures.Future, _Worker] = {}
        self.submitted = 0

    def submit(self, request: Request) -> int:
        """Returns the request's ticket. Tickets count from 0."""
        self._inbox.append(_Job(self.submitted, request))
        self.submitted += 1
        return self.submitted - 1

    def poll(self) -> dict[int, list[Hypothesis]]:
        """Waits for one turn of a worker, and returns the results that it finished, by ticket."""
        self._sort_inbox()
        while len(self._running) < self._engine.workers and (bucket := self._bucket_to_serve()):
            capacity = self._engine.capacity(bucket, len(self._queues[bucket]))
            if capacity not in self._engine.programs:
                futures.wait(self._running)  # So that `compile_seconds` hides no decoding.
            self._start_turn(_Worker(self._engine.program(capacity, self._weights), bucket))
        if not self._running:
            return {}
        turn = next(futures.as_completed(self._running))
        worker, finished = self._running.pop(turn), {}
        for job, found in worker.collect(*turn.result()):
            if found is None:
                self._queues[self._engine.bucket(worker.capacity.source + 1)].appendleft(job)
            else:
                finished[job.ticket] = found
        self._start_turn(worker)
        return finished

    def close(self) -> None:
        """Waits for the turns that are under way, and drops the unfinished requests."""
        self._threads.shutdown()
        memory.release_freed_memory()  # The next search may have caches of other sizes.

    def _sort_inbox(self) -> None:
        """Holds new requests back while an old one waits, so that no bucket starves."""
        while self._inbox:
            job = self._inbox[0]
            oldest = min((x[0].ticket for x in self._queues.values() if x), default=job.ticket)
            if job.ticket >= oldest + self._engine.lookahead:
                return
            self._queues[self._engine.bucket(len(job.request.tokens))].append(self._inbox.popleft())

    def _bucket_to_serve(self) -> int | None:
        """Returns the largest bucket that has no worker, or else one with more jobs than slots.

        Long inputs go first, since the last ones are searched with most slots and cores idle.
        """
        free = collections.Counter[int]()
        for worker in self._running.values():
            free[worker.bucket] += worker.size - len(worker.jobs)
        wanted = [x for x, queue in self._queues.items() if len(queue) > free[x]]
        return max(wanted, key=lambda bucket: (bucket not in free, bucket), default=None)

    def _start_turn(self, worker: "_Worker") -> None:
        """A worker that is left without a job ends here, which frees its cache."""
        queue = self._queues[worker.bucket]
        # A small worker whose queue has grown long finishes its jobs, and makes way for a big one.
        if self._engine.capacity(worker.bucket, len(queue)).slots > worker.capacity.slots:
            queue = collections.deque()
        arrivals, until_done = worker.seat(queue)
        if worker.jobs:
            self._engine.encoded_positions += arrivals.tokens.size * bool(arrivals.lengths.any())
            turn = self._threads.submit(worker.turn, self._weights, arrivals, until_done)
            self._running[turn] = worker


class _Worker:
    """One set of slots on every device, and the job that is in each slot."""

    def __init__(self, program: Program, bucket: int) -> None:
        self._program, self.capacity, self.bucket = program, program.capacity, bucket
        self.size = program.devices * program.capacity.slots
        self.jobs: dict[int, _Job] = {}
        """The job in each slot. The slots of all devices are numbered in one row."""
        self._state: DecodeState | None = None

    def seat(self, queue: collections.deque[_Job]) -> tuple[Arrivals, np.ndarray]:
        """Moves jobs into free slots. Returns them, and the idle slots that end a device's turn."""
        arrivals, (slots, intake, *_) = self._program.no_arrivals(), self.capacity
        is_free = np.ones((self._program.devices, slots), bool)
        is_free.flat[list(self.jobs)] = False
        for place, device in np.ndindex(intake, self._program.devices):
            if queue and is_free[device].any():
                row, slot = device * intake + place, int(is_free[device].argmax())
                job = self.jobs[device * slots + slot] = queue.popleft()
                is_free[device, slot] = False
                tokens, draw, rules, own = job.request
                own = own[: len(tokens)]
                arrivals.own_tokens[row, : len(own)] = own
                arrivals.slots[row], arrivals.draws[row] = slot, draw
                arrivals.tokens[row, : len(tokens)], arrivals.lengths[row] = tokens, len(tokens)
                for rows, rule in zip(arrivals.constraints or (), rules or (), strict=True):
                    rows[row] = rule
        # With nobody waiting, the turn ends at the next result, so that new requests can join.
        wanted = np.full(len(is_free), intake) if queue else is_free.sum(axis=1) + 1
        return arrivals, np.minimum(wanted, slots).astype(np.int32)

    def turn(
        self, weights: Weights, arrivals: Arrivals, until_done: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, search.Hypotheses]:
        state = self._state or self._program.idle_state()
        self._state = state = self._program.turn(weights, state, arrivals, until_done)
        found = state.searches
        # A copy, since the next turn reuses the device's memory.
        return jax.tree.map(np.array, (found.done, found.overflowed, found.finished))

    def collect(
        self, done: np.ndarray, overflowed: np.ndarray, finished: search.Hypotheses
    ) -> Iterator[tuple[_Job, list[Hypothesis] | None]]:
        """Frees the slots that are done. None stands for a search that outgrew this cache."""
        for slot in [slot for slot in self.jobs if done[slot]]:
            yield self.jobs.pop(slot), None if overflowed[slot] else _hypotheses(finished, slot)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _hypotheses(finished: search.Hypotheses, slot: int) -> list[Hypothesis]:
    return [
        Hypothesis(tokens[tokens != search.NO_TOKEN].tolist(), float(score))
        for tokens, score in zip(finished.tokens[slot], finished.scores[slot], strict=True)
        if score > search.IMPOSSIBLE
    ]
