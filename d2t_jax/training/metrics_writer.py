"""A run's metrics.jsonl and its TensorBoard events."""

import json
import time
import uuid

from etils import epath
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from d2t_jax.files import is_remote, write_whole
from d2t_jax.training import hosts
from d2t_jax.training.progress import JOURNAL, journal_rows


class MetricsWriter:
    """One row for each logged step. On all hosts but the first it does nothing."""

    def __init__(self, folder: epath.Path, step: int) -> None:
        """Forgets what was logged after `step`, as those steps will be run again."""
        self._path = folder / JOURNAL
        self._rows: dict[int, dict[str, float]] = {}
        if not hosts.is_first():
            return
        if self._path.exists():
            rows = journal_rows(self._path.read_text())
            self._rows = {row["step"]: row for row in rows if row["step"] <= step}
        (folder / "tensorboard").mkdir(parents=True, exist_ok=True)
        self._events = EventsWriter(str(folder / "tensorboard/events"), f".{uuid.uuid4().hex[:8]}")
        self._events.write_event(Event(step=step + 1, session_log=SessionLog(status="START")))
        self.flush()

    def write(self, step: int, values: dict[str, float]) -> None:
        if not hosts.is_first():
            return
        for name, value in values.items():
            summary = scalar(name, value)
            self._events.write_event(Event(wall_time=time.time(), step=step, summary=summary))
        if step in self._rows:
            self._rows[step] |= values
            self.flush()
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
