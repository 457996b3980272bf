"""The host's side of a set of slots: which request sits in each, and what a turn has found."""

import collections
import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from d2t_jax.decoding import search
from d2t_jax.decoding.policy import Capacity
from d2t_jax.decoding.programs import Arrivals, DecodeState, Program, TurnReport
from d2t_jax.nn.weights import Weights


class Request(NamedTuple):
    tokens: Sequence[int]
    draw: int = 0
    """Requests with the same tokens and the same draw get the same sample."""
    own_tokens: Sequence[int] = ()
    """Its additions to the shortlist. Only as many are used as it has tokens."""


class Hypothesis(NamedTuple):
    tokens: list[int]
    """The tokens lack the end token if the length limit cut them short."""
    score: float


class Job(NamedTuple):
    ticket: int
    request: Request


class Worker:
    """One set of slots on every device, and the job that is in each slot."""

    def __init__(self, capacity: Capacity, bucket: int, devices: int, repeats: bool) -> None:
        self.capacity, self.bucket = capacity, bucket
        self._devices, self._repeats = devices, repeats
        self.size = devices * capacity.slots
        self.jobs: dict[int, Job] = {}
        """The job in each slot. The slots of all devices are numbered in one row."""
        self._free = [list(range(self.capacity.slots)) for _ in range(devices)]
        self._state: DecodeState | None = None

    def seat(self, queue: collections.deque[Job]) -> list[Arrivals]:
        """Moves jobs into free slots, and returns them as calls of the encoder."""
        if self._repeats:  # Such a turn ends as soon as there is room for the next intake.
            return [self._intake(queue)] if queue and self.size > len(self.jobs) else []
        # A call for fewer inputs would be mostly padding, so they wait for the next turn.
        least, intakes = self._devices * max(self.capacity.intake.inputs // 4, 1), []
        while queue and self.size - len(self.jobs) >= min(len(queue), least):
            intakes.append(self._intake(queue))
        return intakes

    def until_done(self, jobs_wait: bool) -> Int[np.ndarray, " devices"]:
        """The idle slots that end each device's turn, if turns repeat their steps."""
        # With nobody waiting, the turn ends at the next result, so that new requests can join.
        wanted = [self.capacity.intake.inputs if jobs_wait else len(x) + 1 for x in self._free]
        return np.minimum(wanted, self.capacity.slots).astype(np.int32)

    def turn(
        self,
        program: Program,
        weights: Weights,
        intakes: list[Arrivals],
        until_done: Int[np.ndarray, " devices"],
    ) -> TurnReport:
        state = self._state or program.idle_state()
        self._state, report = program.turn(weights, state, intakes, until_done)
        return report

    def collect(self, report: TurnReport) -> Iterator[tuple[Job, list[Hypothesis] | None]]:
        """Frees the slots that are done. None stands for a search that outgrew this cache."""
        slots = [slot for slot in np.flatnonzero(report.done).tolist() if slot in self.jobs]
        tokens, scores = (x[slots] for x in report.finished)
        lengths = np.sum(tokens != search.NO_TOKEN, axis=-1).tolist()
        for slot, *beams in zip(slots, tokens, lengths, scores.tolist(), strict=True):
            device, own_slot = divmod(slot, self.capacity.slots)
            self._free[device].append(own_slot)
            found = [
                Hypothesis(text[:length].tolist(), score)
                for text, length, score in zip(*beams, strict=True)
                if score > search.IMPOSSIBLE
            ]
            yield self.jobs.pop(slot), None if report.overflowed[slot] else found

    def _intake(self, queue: collections.deque[Job]) -> Arrivals:
        """Gives each job the emptiest of all devices' rows, until the next job does not fit."""
        devices, intake = self._devices, self.capacity.intake
        arrivals = Arrivals.blank(devices * intake.inputs, self.capacity)
        rows = [(0, row, device) for row in range(intake.rows) for device in range(devices)]
        seated = [0] * devices
        while queue and rows:
            used, row, device = heapq.heappop(rows)
            if not self._free[device] or seated[device] == intake.inputs:
                continue
            length = len(queue[0].request.tokens)
            if used + length > intake.width:
                break
            slot = self._free[device].pop()
            job = self.jobs[device * self.capacity.slots + slot] = queue.popleft()
            place = device * intake.inputs + seated[device]
            _enter(arrivals, place, job.request, slot, start=row * intake.width + used)
            seated[device] += 1
            heapq.heappush(rows, (used + length, row, device))
        return arrivals


def _enter(arrivals: Arrivals, place: int, request: Request, slot: int, start: int) -> None:
    tokens, own_tokens = request.tokens, request.own_tokens[: len(request.tokens)]
    arrivals.tokens[place, : len(tokens)], arrivals.lengths[place] = tokens, len(tokens)
    arrivals.own_tokens[place, : len(own_tokens)] = own_tokens
    arrivals.slots[place], arrivals.starts[place], arrivals.draws[place] = slot, start, request.draw
