"""What training reports: metrics.jsonl, TensorBoard events, progress, and where its time goes."""

import collections
import contextlib
import json
import logging
import math
import threading
import time
from collections.abc import Iterator
from typing import Any

import jax
from etils import epath
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar
from tensorboardX.summary import text as text_summary
from tqdm import tqdm

from d2t_jax.files import is_remote, write_whole
from d2t_jax.training import hosts
from d2t_jax.training.callbacks import Audience
from d2t_jax.training.progress import Progress
from d2t_jax.training.settings import TrainSettings

METRICS_FILE = "metrics.jsonl"
_SECONDS_BETWEEN_LINES = 30
_logger = logging.getLogger(__name__)
TIMINGS_FILE = "timings.json"


def parse_metrics(text: str) -> list[dict[str, Any]]:
    """The rows of a metrics.jsonl."""
    *whole_lines, _ = text.split("\n")  # A run may be writing the last one.
    return list(map(json.loads, whole_lines))


class MetricsWriter:
    """One row for each logged step. On all hosts but the first it does nothing."""

    def __init__(self, folder: epath.Path, step: int, audience: Audience) -> None:
        """Forgets what was logged after `step`, as those steps will be run again."""
        self._path, self._audience = folder / METRICS_FILE, audience
        self._rows: dict[int, dict[str, float]] = {}
        if not hosts.is_first():
            return
        if self._path.exists():
            rows = parse_metrics(self._path.read_text())
            self._rows = {row["step"]: row for row in rows if row["step"] <= step}
        self._events = _new_events(folder)
        self._events.write_event(Event(step=step + 1, session_log=SessionLog(status="START")))
        if audience.config:
            # TensorBoard reads text as Markdown, which leaves indented lines as they are.
            lines = "\n".join(f"    {key} = {value!r}" for key, value in audience.config.items())
            summary = text_summary("config", lines)
            self._events.write_event(Event(wall_time=time.time(), step=step, summary=summary))
        self.flush()

    def write(self, step: int, values: dict[str, float]) -> None:
        if not hosts.is_first():
            return
        logged = self._rows.get(step, {})
        new = {name: value for name, value in values.items() if logged.get(name) != value}
        _write_scalars(self._events, step, new)
        self._audience.tell(step, new)
        if step in self._rows:
            self._rows[step] |= values  # The next `flush` writes it.
            return
        self._rows[step] = {"step": step, **values}
        if not is_remote(self._path):  # A bucket takes no appends, and is brought up by `flush`.
            self._events.flush()
            with self._path.open("a") as file:
                file.write(json.dumps(self._rows[step]) + "\n")

    def flush(self) -> None:
        """Call before a checkpoint, which must never be ahead of its rows."""
        if hosts.is_first():
            write_whole(self._path, "".join(json.dumps(row) + "\n" for row in self._rows.values()))
            self._events.flush()

    def close(self) -> None:
        if hosts.is_first():
            self._events.close()


def write_test_scores(
    folder: epath.Path, step: int, scores: dict[str, float], audience: Audience
) -> None:
    """Shows the scores to TensorBoard and to the callbacks, at the step of their checkpoint."""
    values = {f"test_{name}": value for name, value in scores.items()}
    with contextlib.closing(_new_events(folder)) as events:
        _write_scalars(events, step, values)
    audience.tell(step, values)


def _new_events(folder: epath.Path) -> EventsWriter:
    """TensorBoard reads files in the order of their names, of which two may have one second."""
    (folder / "tensorboard").mkdir(parents=True, exist_ok=True)
    return EventsWriter(str(folder / "tensorboard/events"), f".{time.time_ns()}")


def _write_scalars(events: EventsWriter, step: int, values: dict[str, float]) -> None:
    for name, value in values.items():
        events.write_event(Event(wall_time=time.time(), step=step, summary=scalar(name, value)))


class Display:
    """A progress bar on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        disable = None if hosts.is_first() else True
        self._bar = tqdm(total=1.0, bar_format="{desc} |{bar}|", disable=disable)
        self._logged_at = -math.inf

    def show(
        self, progress: Progress, spent: float, loss: float | None, settings: TrainSettings
    ) -> None:
        if loss is None:
            return
        # Until minutes have become steps, `spent` does not know of them.
        if settings.max_minutes and progress.planned_steps(settings) is None:
            spent = min(1, max(spent, progress.seconds / (60 * settings.max_minutes)))
        left = tqdm.format_interval(progress.seconds * (1 - spent) / spent) if spent else "?"
        place = f"step {progress.step}, epoch {progress.epoch + 1}"
        line = f"{place}, loss {loss:.3f}, {spent:.0%} done, {left} left"
        if not self._bar.disable:
            self._bar.set_description_str(line, refresh=False)
            self._bar.update(spent - self._bar.n)
        elif time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_LINES:
            self._logged_at = time.monotonic()
            _logger.info(line)

    def show_scores(self, progress: Progress, scores: dict[str, float]) -> None:
        if scores:
            figures = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
            best = " (best)" if progress.best_step == progress.step else ""
            with tqdm.external_write_mode():
                _logger.info("step %d, dev %s%s", progress.step, figures, best)

    def close(self) -> None:
        self._bar.close()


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
