"""How search is sized for a kind of device: its buckets, its slots, and the length of a turn."""

import os
from typing import NamedTuple

_MOST_CPU_WORKERS = 4
_SLOTS_PER_PACKED_ROW = 64
"""One call of the encoder then refills about a third of the slots that a turn frees."""
_SHORT_INPUT = 16
"""Packed rows can be filled with inputs of this many tokens."""


class Intake(NamedTuple):
    """What one call of the encoder takes: so many inputs, which lie in `rows` rows of `width`."""

    inputs: int
    rows: int
    width: int


class Capacity(NamedTuple):
    """The array sizes on one device. Each capacity has programs of its own to compile."""

    slots: int
    """The inputs that are searched at once."""
    intake: Intake
    source: int
    target: int
    entries: int
    """The tokens that a slot's cache holds, of all its beams together."""


class Turn(NamedTuple):
    """What a device does between two returns to Python."""

    steps: int
    """The tokens that it writes before it looks which searches are done."""
    repeats: bool
    """Whether it goes on until enough are done. A GPU must ask its host that each time."""


class Policy(NamedTuple):
    """The sizes that suit one kind of device. Inputs are put in buckets that double in length."""

    workers: int
    """The sets of slots on a device, each of which has a thread."""
    slots: int
    """The most that a worker has, unless `decode.batch_size` is set."""
    splits_batch: bool
    """Whether the workers share `decode.batch_size`. On a CPU each has a core, and a batch."""
    few_slots: int
    short_queue: int
    """A queue up to this long is searched in `few_slots`, since idle slots cost as much."""
    smallest_bucket: int
    usual_length: int
    """Longer inputs get fewer slots, so that their cache takes no more memory."""
    packs: bool
    """Whether several inputs share a row of the encoder."""
    turn: Turn
    online_turn: Turn
    """For a single request, which should not wait out many steps after its last."""
    window: int
    """For each device, the records that are worth handing to the engine at once."""

    def bucket(self, length: int) -> int:
        smallest = self.smallest_bucket
        return smallest << (max(length - 1, 0) // smallest).bit_length()

    def intake(self, slots: int, source: int) -> Intake:
        """Enough at once to encode efficiently, and few enough that slots are seldom idle."""
        if not self.packs:
            inputs = min(slots, max(self.few_slots, slots // 16))
            return Intake(inputs, rows=inputs, width=source)
        rows = slots // _SLOTS_PER_PACKED_ROW
        # A wider row loses less at its end.
        rows, width = (rows, 2 * source) if rows else (1, source)
        return Intake(min(slots, rows * width // _SHORT_INPUT), rows, width)


# An accelerator takes longer to compile a program than to decode a test set with it, so one
# bucket serves all usual inputs. It runs one worker's turn while the host serves the other.
ACCELERATOR = Policy(
    workers=2,
    slots=256,
    splits_batch=True,
    few_slots=8,
    short_queue=32,
    smallest_bucket=160,
    usual_length=160,
    packs=True,
    turn=Turn(steps=16, repeats=False),
    online_turn=Turn(steps=4, repeats=True),
    window=16384,
)
# A CPU pays for every padded position and every idle slot, and nothing for a return to Python.
# More encoder widths would cut its padding, but double the compiling and gain no measurable time.
CPU = Policy(
    workers=1,
    slots=32,
    splits_batch=False,
    few_slots=4,
    short_queue=24,
    smallest_bucket=32,
    usual_length=64,
    packs=False,
    turn=Turn(steps=1, repeats=True),
    online_turn=Turn(steps=1, repeats=True),
    window=2048,
)


def policy_for(platform: str, devices: int) -> Policy:
    if platform != "cpu":
        return ACCELERATOR
    # A step's operations are too small to share among cores, so each core gets a search.
    return CPU._replace(workers=min(_cores(), _MOST_CPU_WORKERS) if devices == 1 else 1)


def cache_sizes(source: int, beams: int) -> tuple[int, int]:
    """A bucket's `target` and `entries`. Beams share most tokens, so each adds a part of a text."""
    target = source * 9 // 8 + 8
    entries = target + (beams - 1) * max(target // 5, 16)
    return target, -(-entries // 16) * 16


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
