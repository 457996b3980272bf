"""What the hosts of one run tell each other. On one host these cost nothing."""

import json
import signal
import threading
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from d2t_jax.errors import UserError

_STEPS_BETWEEN_CONFERRING = 10


def is_first() -> bool:
    """The first host alone writes logs and results."""
    return jax.process_index() == 0


def is_alone() -> bool:
    return jax.process_count() == 1


def confer(step: int) -> bool:
    """Whether the hosts exchange signals and plans at this step, which empties device queues."""
    return is_alone() or step % _STEPS_BETWEEN_CONFERRING == 0


def gather(value: Any) -> list[Any]:
    """Returns each host's JSON value, in the hosts' order. All hosts must call this together."""
    if jax.process_count() == 1:
        return [value]
    encoded = np.frombuffer(json.dumps(value).encode(), np.uint8)
    sizes = multihost_utils.process_allgather(np.int32(len(encoded)))
    # A power of two, since each size is a program to compile.
    padded = np.pad(encoded, (0, (1 << int(sizes.max()).bit_length()) - len(encoded)))
    rows = multihost_utils.process_allgather(padded)
    return [json.loads(row[:size].tobytes()) for row, size in zip(rows, sizes, strict=True)]


def from_each(action: Callable[[], Any]) -> list[Any]:
    """Returns each host's JSON result. If one host fails, all fail, and none is left waiting."""
    try:
        outcome = {"result": action()}
    except (UserError, OSError) as error:
        outcome = {"error": str(error)}
    outcomes = gather(outcome)
    if errors := [each["error"] for each in outcomes if "error" in each]:
        raise UserError(errors[0])
    return [each["result"] for each in outcomes]


def dealt(items: Sequence[Any], action: Callable[[Sequence[Any]], list[Any]]) -> list[Any]:
    """Each host acts on its share of the items. All get every JSON result, in the items' order."""
    count = jax.process_count()
    shares = from_each(lambda: action(items[jax.process_index() :: count]))
    return [shares[index % count][index // count] for index in range(len(items))]


def on_first(action: Callable[[], object]) -> None:
    """All hosts wait while the first one acts, and fail if it fails."""

    def act() -> None:
        if is_first():
            action()

    from_each(act)


def whole(array: Any) -> np.ndarray:
    """An array in this host's memory, however it was sharded."""
    if getattr(array, "is_fully_addressable", True) or array.is_fully_replicated:
        return np.asarray(array)
    return multihost_utils.process_allgather(array, tiled=True)


class StopRequest:
    """Turns SIGTERM and Ctrl-C on any host into a request that all stop at the same step."""

    def __enter__(self) -> "StopRequest":
        self._signal = 0
        in_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGTERM, signal.SIGINT) if in_main_thread else ()
        self._previous = {number: signal.signal(number, self._note) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def poll(self, step: int = 0) -> int:
        """The signal that any host got, or 0. All hosts must call this together."""
        return max(gather(self._signal)) if confer(step) else 0

    def _note(self, number: int, _: FrameType | None) -> None:
        if self._signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self._signal = number
