"""Says how far a command has come, and how long the rest will take."""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Iterator

from tqdm import tqdm

from d2t_jax.data.records import Record

_logger = logging.getLogger(__name__)
_FIRST_SECONDS, _LATER_SECONDS = 10.0, 30.0
"""When a log gets its lines. A terminal has one line, which changes every second."""


class ProgressMeter:
    """Counts the rows of a table, or else records. `total` is None if it is not known."""

    def __init__(self, total: int | None) -> None:
        self._total, self._done = total, 0
        self._first: float | None = None
        self._pace = (0, 0.0)
        """The rows since the first one, which waits for compiling, and when the latest came."""

    def add(self, record: Record, took_time: bool = True) -> None:
        rows = len(record.rows) or 1
        self._done += rows
        if took_time and self._first is None:
            self._first = time.monotonic()
        elif took_time:
            self._pace = (self._pace[0] + rows, time.monotonic())

    def __str__(self) -> str:
        done, (timed, latest) = self._done, self._pace
        if self._total is None:
            return f"{done:,} done."
        said = f"{done:,} of {max(done, self._total):,} done"
        if not timed or self._first is None:
            return f"{said}."
        # Texts come in bursts, so the time since the last burst went into the next one.
        left = (self._total - done) * (latest - self._first) / timed - (time.monotonic() - latest)
        return f"{said}, about {_duration(left)} left."


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


@contextlib.contextmanager
def shown(total: int | None, to_file: bool) -> Iterator[ProgressMeter]:
    """Shows nothing if the results themselves go to a terminal."""
    progress, finished = ProgressMeter(total), threading.Event()

    def show() -> None:
        if not sys.stderr.isatty():
            wait = _FIRST_SECONDS
            while not finished.wait(wait):
                _logger.info("%s", progress)
                wait = _LATER_SECONDS
        elif not finished.wait(1):
            with tqdm(desc=str(progress), bar_format="{desc}", leave=False) as line:
                while not finished.wait(1):
                    line.set_description_str(str(progress))

    if not to_file and sys.stdout.isatty():
        yield progress
        return
    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield progress
    finally:
        finished.set()
        thread.join()
