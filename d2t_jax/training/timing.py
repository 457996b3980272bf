"""Where the wall clock goes, and how many programs are compiled meanwhile."""

import collections
import contextlib
import json
import threading
import time
from collections.abc import Iterator

import jax
from etils import epath

from d2t_jax.files import write_whole

TIMINGS_FILE = "timings.json"


class Stopwatch:
    """Divides time among phases. Compiling counts as a phase of its own, wherever it happens.

    with Stopwatch("start") as watch:
        with watch.phase("steps"):
            ...
    watch.seconds()  # {"start": 0.1, "steps": 2.0, "compiling": 5.0}
    """

    def __init__(self, phase: str, since: float | None = None) -> None:
        """`phase` gets the time outside all others, from `since` on `time.monotonic`'s clock."""
        self._phases, self._since = [phase], time.monotonic() if since is None else since
        self._seconds: dict[str, float] = collections.defaultdict(float)
        self._compile_spans: list[tuple[float, float]] = []
        self._lock = threading.Lock()  # Decoding compiles on a thread for each device.
        self.programs: collections.Counter[str] = collections.Counter()
        """How many programs each phase needed, whether compiled or read from the cache."""
        self.cache_hits = 0

    def __enter__(self) -> "Stopwatch":
        jax.monitoring.register_event_time_span_listener(self._on_span)
        jax.monitoring.register_event_listener(self._on_event)
        return self

    def __exit__(self, *_: object) -> None:
        jax.monitoring.unregister_event_time_span_listener(self._on_span)
        jax.monitoring.unregister_event_listener(self._on_event)

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._book()
        self._phases.append(name)
        try:
            yield
        finally:
            self._book()
            self._phases.pop()

    def seconds(self) -> collections.defaultdict[str, float]:
        """The time of each phase so far."""
        self._book()
        return collections.defaultdict(float, self._seconds)

    def append_to(self, path: epath.Path, **facts: object) -> None:
        """Adds the figures to a file that holds a JSON list."""
        try:
            earlier = json.loads(path.read_text())
        except (FileNotFoundError, ValueError):  # These figures are never worth failing a run for.
            earlier = []
        seconds = {name: round(value, 3) for name, value in self.seconds().items()}
        figures = {"seconds": seconds, "programs": self.programs, "cache_hits": self.cache_hits}
        write_whole(path, json.dumps([*earlier, facts | figures], indent=2) + "\n")

    def _book(self) -> None:
        now = time.monotonic()
        with self._lock:
            spans, self._compile_spans = self._compile_spans, []
        compiling = min(now - self._since, sum(end - start for start, end in spans))
        self._seconds[self._phases[-1]] += now - self._since - compiling
        self._seconds["compiling"] += compiling
        self._since = now

    def _on_span(self, event: str, start_time: float, end_time: float, **_: object) -> None:
        if not event.startswith("/jax/core/compile/"):
            return
        with self._lock:
            # Spans overlap when one traced function calls another, or threads compile at once.
            while self._compile_spans and self._compile_spans[-1][1] >= start_time:
                start_time = min(start_time, self._compile_spans.pop()[0])
            self._compile_spans.append((start_time, end_time))
            if event.endswith("backend_compile_duration"):
                self.programs[next(x for x in self._phases[::-1] if x != "compiling")] += 1

    def _on_event(self, event: str, **_: object) -> None:
        self.cache_hits += event == "/jax/compilation_cache/cache_hits"
