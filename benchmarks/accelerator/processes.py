"""Child processes that have a deadline, and that leave their output in one log."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

_POLL_SECONDS = 0.02
_LOGGED_CHARACTERS = 100_000


class Failure(Exception):
    """A part did not work. The message says what went wrong."""


def expect(condition: object, message: str) -> None:
    if not condition:
        raise Failure(message)


class Process:
    """A Python process in a group of its own. Deadlines are on `time.monotonic`'s clock."""

    def __init__(
        self, arguments: list[str], environment: Mapping[str, str], log: Callable[[str], None]
    ) -> None:
        self._command, self._log = f"python {shlex.join(arguments)}", log
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name) / name for name in ("out", "err"))
        self._closing, self._started = threading.Lock(), time.time()
        self._texts: tuple[str, str] | None = None
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self._child = subprocess.Popen(
                [sys.executable, *arguments],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                env=environment,
                process_group=0,
            )

    @property
    def stderr(self) -> str:
        with self._closing:
            return self._texts[1] if self._texts else _read(self._err)

    def send(self, text: str) -> None:
        """Gives the process its whole standard input, which must fit a pipe's buffer."""
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError, ValueError), self._child.stdin as pipe:
            pipe.write(text.encode())  # If the process has ended, `output` says why.

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait_until(self, condition: Callable[[], object], deadline: float) -> None:
        """Fails if the process ends, or the deadline passes, before `condition` holds."""
        while not condition():
            if self._child.poll() is not None or time.monotonic() > deadline:
                self.output(deadline)
                raise Failure(f"`{self._command}` ended earlier than it should have.")
            time.sleep(_POLL_SECONDS)

    def output(self, deadline: float, status: int = 0) -> str:
        """Waits for the end, and returns the standard output. Any other `status` is a failure."""
        try:
            ended = self._child.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise Failure(f"`{self._command}` ran past its time limit, and was killed.") from None
        finally:
            out, err = self.close()
        last_words = " ".join(err.strip().splitlines()[-1:])[:1000]
        expect(ended == status, f"`{self._command}` ended with status {ended}: {last_words}")
        return out

    def result(self, deadline: float) -> dict[str, Any]:
        """Waits for a process that prints one JSON object."""
        return json.loads(self.output(deadline))

    def close(self) -> tuple[str, str]:
        """Kills what is left of the process and its children, and logs what it printed."""
        with self._closing:
            if self._texts is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._child.pid, signal.SIGKILL)
                self.send("")
                status = self._child.wait()
                seconds = max(x.stat().st_mtime for x in (self._out, self._err)) - self._started
                self._texts = out, err = _read(self._out), _read(self._err)
                self._folder.cleanup()
                printed = (err + out)[-_LOGGED_CHARACTERS:]
                ending = f"[status {status}, last output after {seconds:.0f} s]"
                self._log(f"$ {self._command}\n{printed}{ending}\n\n")
            return self._texts


class Launcher:
    """Starts processes from any thread, and on `close` kills those that are still running."""

    def __init__(self, log: Path, environment: Mapping[str, str]) -> None:
        self._path, self._environment = log, {**os.environ, **environment}
        self._started: list[Process] = []
        self._lock, self._is_closed = threading.Lock(), False

    def start(self, *arguments: object, **environment: str) -> Process:
        """`arguments` are those of `python`."""
        with self._lock:
            expect(not self._is_closed, "The benchmark was stopped.")
            process = Process([*map(str, arguments)], self._environment | environment, self.log)
            self._started.append(process)
        return process

    def log(self, text: str) -> None:
        with self._lock, self._path.open("a", encoding="utf-8") as file:
            file.write(text)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for process in self._started:
            process.close()


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
