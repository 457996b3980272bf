"""Continuous batching: a finished input's slot goes to the next request, on all local devices.

For a batch, `engine.decode(weights, requests)` reads an iterator and yields results in its order.
A server opens a `Scheduler`, and calls `submit` and `poll` as requests come.

A cache costs its full size at every step, and most outputs are about as long as their input. So
an input is first searched in a small cache. The rare one that outgrows it is searched again in
the next size, which gives the result that it would have had there from the start.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from typing import Any

import jax

from d2t_jax import memory
from d2t_jax.decoding.policy import Capacity, Intake, Policy, Turn, cache_sizes, policy_for
from d2t_jax.decoding.programs import (
    PROMPT,
    LoweredSearch,
    Program,
    Searcher,
    TurnReport,
    size_in_bytes,
)
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.decoding.workers import Hypothesis, Job, Request, Worker
from d2t_jax.models.compiled import compiled_once
from d2t_jax.models.registry import TextModel
from d2t_jax.nn.weights import Weights

_ONLINE_BUCKET = 128
_LOOKAHEAD = 2048
"""For each device, a request may overtake this many earlier ones that wait in other buckets."""
_SHARE_FOR_SLOTS = 0.5
"""Of a device's free memory. The rest is for a step's scratch space, and for fragmentation."""


class Engine:
    """Holds the compiled programs of one model and one kind of search."""

    def __init__(
        self,
        bind: Callable[[Weights], TextModel],
        settings: DecodeSettings,
        *,
        name: str | None = None,
        devices: Sequence[jax.Device] | None = None,
        memory_bytes: int | None = None,
        policy: Policy | None = None,
    ) -> None:
        """By default the engine uses all local devices, and the policy for their kind.

        `memory_bytes` is what each has for the weights and for search. By default they are asked.
        The programs of a model with a `name`, from `compiled.name_of`, are kept for later starts.
        """
        # No program reads these, and its settings are part of the key under which it is kept.
        settings = dataclasses.replace(settings, guard="auto", mbr=None)
        self._searcher, self._settings = Searcher(bind, settings), settings
        self._name = name
        self.devices = list(devices or jax.local_devices())
        self._mesh = jax.sharding.Mesh(self.devices, "devices")
        self.policy = policy or policy_for(self.devices[0].platform, len(self.devices))
        self._memory_bytes = memory_bytes
        self.workers = self.policy.workers
        self.lookahead = _LOOKAHEAD * len(self.devices)
        self.window = self.policy.window * len(self.devices)
        self.programs: dict[Capacity, Program] = {}
        self._slot_bytes: dict[Capacity, int] = {}
        self._compiling: dict[Capacity, threading.Lock] = {}
        self.compile_seconds = 0.0
        """Summed over the workers, so it is time on the clock only with `pauses_to_compile`."""
        self.pauses_to_compile = self.devices[0].platform != "cpu"
        """Whether other workers wait meanwhile. A GPU's compiler times kernels on the device."""
        self.encoded_positions = 0
        """Source positions that went through the encoder, padding included."""

    @property
    def turn(self) -> Turn:
        return self.policy.turn

    def place(self, weight: Any) -> Any:
        return jax.device_put(weight, jax.NamedSharding(self._mesh, jax.P()))

    def with_prompt(self, weights: Weights) -> Weights:
        """Adds what all inputs share to weights that were placed, so that no turn computes it."""

        def read() -> Any:
            return self._searcher.bind(weights).read_prompt()

        has_prompt = compiled_once(self._name, "prompt", lambda: jax.eval_shape(read) is not None)
        return {**weights, PROMPT: self.place(read())} if has_prompt else weights

    def decode(self, weights: Weights, requests: Iterable[Request]) -> Iterator[list[Hypothesis]]:
        """Yields each request's hypotheses in order, and reads at most `lookahead` ahead."""
        unread, is_read, results = iter(requests), False, dict[int, list[Hypothesis]]()
        with contextlib.closing(Scheduler(self, weights)) as scheduler:
            for ticket in itertools.count():
                room = ticket + self.lookahead - scheduler.submitted
                for request in itertools.islice(unread, room):
                    scheduler.submit(request)
                if not is_read and scheduler.submitted < ticket + self.lookahead:
                    is_read = True
                    scheduler.take_longest_first()
                if ticket == scheduler.submitted:
                    return
                # A worker whose turn is over must not stand idle while the caller reads results.
                while ticket not in results or scheduler.has_results():
                    results.update(scheduler.poll())
                yield results.pop(ticket)

    def lower(
        self, weights: Weights, source_length: int, platform: str | None = None
    ) -> LoweredSearch:
        """The programs for a long queue of inputs of this length. It needs only weights' shapes."""
        prompt = jax.eval_shape(lambda x: self._searcher.bind(x).read_prompt(), weights)
        everywhere = jax.NamedSharding(self._mesh, jax.P())
        shapes = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=everywhere),
            weights if prompt is None else {**weights, PROMPT: prompt},
        )
        capacity = self.capacity(shapes, self.bucket(source_length), waiting=self.window)
        return self._searcher.lower(shapes, capacity, self.turn, self._mesh, platform)

    def bucket(self, length: int) -> int:
        return self.policy.bucket(length)

    def is_short(self, waiting: int) -> bool:
        """Whether so few requests wait that most of a bucket's own slots would be idle."""
        return waiting <= self.policy.short_queue * len(self.devices)

    def capacity(self, weights: Weights, bucket: int, waiting: int) -> Capacity:
        """Returns the bucket's own capacity, or a small one if few requests wait."""
        policy, asked = self.policy, self._settings.batch_size
        most = asked or policy.slots
        if asked and policy.splits_batch:
            most = -(-asked // self.workers)
        slots = most // max(1, bucket // policy.usual_length)
        if slots <= policy.few_slots or self.is_short(waiting):
            # So few slots cost little padding, and all usual lengths can share one program.
            slots, bucket = min(most, policy.few_slots), max(bucket, policy.usual_length)
        sizes = cache_sizes(bucket, self._settings.beams)
        if not asked:
            slots = min(slots, self._fitting(weights, _single(bucket, *sizes)))
        return Capacity(slots, policy.intake(slots, bucket), bucket, *sizes)

    def program(self, capacity: Capacity, weights: Weights) -> Program:
        def compile_both() -> Program:
            lowered = self._searcher.lower(weights, capacity, self.turn, self._mesh)
            return lowered.compile(self.devices[0].platform)

        with self._compiling.setdefault(capacity, threading.Lock()):
            if capacity not in self.programs:
                started = time.perf_counter()
                inputs = (weights, self._settings, capacity, self.turn)
                self.programs[capacity] = compiled_once(self._name, inputs, compile_both)
                self.compile_seconds += time.perf_counter() - started
        return self.programs[capacity]

    def _fitting(self, weights: Weights, capacity: Capacity) -> int:
        """The slots that each worker has room for: a power of two, so that programs are reused."""
        started = time.perf_counter()
        if self._memory_bytes is None:
            self._memory_bytes = self._usable_memory(weights)
        room = (self._memory_bytes - size_in_bytes(weights)) * _SHARE_FOR_SLOTS / self.workers
        if capacity not in self._slot_bytes:
            measure = functools.partial(self._searcher.slot_bytes, weights, capacity)
            inputs = (weights, self._settings, capacity)
            self._slot_bytes[capacity] = compiled_once(self._name, inputs, measure)
        slots = max(int(room / self._slot_bytes[capacity]), 1)
        self.compile_seconds += time.perf_counter() - started  # It traced the model.
        return 1 << (slots.bit_length() - 1)

    def _usable_memory(self, weights: Weights) -> int:
        """A device may hold more than these weights, such as a run's state during its training."""
        devices, stat = self.devices, memory.device_stat
        if not all(map(stat, devices)):
            return memory.physical_memory() // len(devices)
        return min(stat(x) - stat(x, "bytes_in_use") for x in devices) + size_in_bytes(weights)


class OnlineEngine(Engine):
    """Searches one request at a time, with two sizes that serve every length from the start."""

    @property
    def turn(self) -> Turn:
        return self.policy.online_turn

    def compile(self, weights: Weights, longest: int) -> None:
        """`longest` is the most tokens of a request."""
        limit, beams = self._settings.length_limit(longest), self._settings.beams
        self._sizes = [_single(longest, limit, limit * beams)]
        if longest > _ONLINE_BUCKET:
            self._sizes.insert(0, _single(_ONLINE_BUCKET, *cache_sizes(_ONLINE_BUCKET, beams)))
        for capacity in self._sizes:
            self.program(capacity, weights).idle_state()  # Making its zeros compiles too.

    def bucket(self, length: int) -> int:
        return next(size.source for size in self._sizes if size.source >= length)

    def capacity(self, weights: Weights, bucket: int, waiting: int) -> Capacity:
        return next(size for size in self._sizes if size.source >= bucket)


def _single(source: int, target: int, entries: int) -> Capacity:
    return Capacity(1, Intake(inputs=1, rows=1, width=source), source, target, entries)


class Scheduler:
    """Takes requests at any time, and shares them among the workers. One thread must drive it."""

    def __init__(self, engine: Engine, weights: Weights) -> None:
        self._engine, self._weights = engine, weights
        self._inbox = collections.deque[Job]()
        self._queues = collections.defaultdict[int, collections.deque[Job]](collections.deque)
        self._threads = futures.ThreadPoolExecutor(engine.workers)
        self._running: dict[futures.Future, Worker] = {}
        self.submitted = 0

    def submit(self, request: Request) -> int:
        """Returns the request's ticket. Tickets count from 0."""
        self._inbox.append(Job(self.submitted, request))
        self.submitted += 1
        return self.submitted - 1

    def take_longest_first(self) -> None:
        """Call after the last request, so that no long text is left to run in idle slots."""
        self._sort_inbox()
        for bucket, queue in self._queues.items():
            by_length = sorted(queue, key=lambda job: -len(job.request.tokens))
            self._queues[bucket] = collections.deque(by_length)

    def has_results(self) -> bool:
        """Whether `poll` would return without waiting for a turn."""
        return any(turn.done() for turn in self._running)

    def poll(self) -> dict[int, list[Hypothesis]]:
        """Waits for one turn of a worker, and returns the results that it finished, by ticket."""
        self._sort_inbox()
        while len(self._running) < self._engine.workers and (bucket := self._bucket_to_serve()):
            self._start_turn(self._new_worker(bucket))
        if not self._running:
            return {}
        turn = next(futures.as_completed(self._running))
        worker, finished = self._running.pop(turn), {}
        for job, found in worker.collect(turn.result()):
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
        if not self._inbox:
            return
        waiting = [queue[0] for queue in self._queues.values() if queue] or [self._inbox[0]]
        end = min(job.ticket for job in waiting) + self._engine.lookahead
        while self._inbox and self._inbox[0].ticket < end:
            job = self._inbox.popleft()
            self._queues[self._engine.bucket(len(job.request.tokens))].append(job)

    def _bucket_to_serve(self) -> int | None:
        """Returns the largest bucket that has no worker, or else one with more jobs than slots.

        Long inputs go first, since the last ones are searched with most slots and cores idle.
        """
        free = collections.Counter[int]()
        for worker in self._running.values():
            free[worker.bucket] += worker.size - len(worker.jobs)
        wanted = [x for x, queue in self._queues.items() if len(queue) > free[x]]
        return max(wanted, key=lambda bucket: (bucket not in free, bucket), default=None)

    def _new_worker(self, bucket: int) -> Worker:
        engine = self._engine
        capacity = engine.capacity(self._weights, bucket, len(self._queues[bucket]))
        if engine.pauses_to_compile and capacity not in engine.programs:
            futures.wait(self._running)
            engine.program(capacity, self._weights)
        return Worker(capacity, bucket, len(engine.devices), engine.turn.repeats)

    def _start_turn(self, worker: Worker) -> None:
        """A worker that is left without a job ends here, which frees its cache."""
        queue = (
            collections.deque[Job]() if self._is_outgrown(worker) else self._queues[worker.bucket]
        )
        intakes = worker.seat(queue)
        if worker.jobs:
            _, rows, width = worker.capacity.intake
            devices = len(self._engine.devices)
            self._engine.encoded_positions += len(intakes) * devices * rows * width
            until_done = worker.until_done(jobs_wait=bool(queue))

            def turn() -> TurnReport:
                program = self._engine.program(worker.capacity, self._weights)
                return worker.turn(program, self._weights, intakes, until_done)

            self._running[self._threads.submit(turn)] = worker

    def _is_outgrown(self, worker: Worker) -> bool:
        """A small worker whose queue has grown long finishes its jobs, and makes way."""
        waiting = len(self._queues[worker.bucket])
        if self._engine.is_short(waiting) or worker.capacity.slots > self._engine.policy.few_slots:
            return False
        wanted = self._engine.capacity(self._weights, worker.bucket, waiting)
        return wanted.slots > worker.capacity.slots
