"""Child processes that may have a deadline, and that leave their output in one log."""

import contextlib
import json
import math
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

from benchmarks.harness import Figures, peak_bytes
from d2t_jax.errors import UserError

_POLL_SECONDS = 0.02
_LOGGED_CHARACTERS = 100_000


class Failure(UserError):
    """A part of a benchmark did not work. The message says what went wrong."""


def expect(condition: object, message: str) -> None:
    if not condition:
        raise Failure(message)


class Process:
    """A Python process in a group of its own. Deadlines are on `time.monotonic`'s clock."""

    def __init__(
        self, arguments: list[str], environment: Mapping[str, str], folder: Path, log: Path
    ) -> None:
        self._command, self._log = f"python {shlex.join(arguments)}", log
        self._out, self._err = folder / "out", folder / "err"
        self._closing, self._is_closed, self._started = threading.Lock(), False, time.time()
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
    def stdout(self) -> str:
        return self._out.read_text(encoding="utf-8", errors="replace")

    @property
    def stderr(self) -> str:
        return self._err.read_text(encoding="utf-8", errors="replace")

    def send(self, text: str) -> None:
        """Gives the process its whole standard input, which must fit a pipe's buffer."""
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError, ValueError), self._child.stdin as pipe:
            pipe.write(text.encode())  # If the process has ended, `output` says why.

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait_until(self, holds: Callable[["Process"], object], deadline: float = math.inf) -> float:
        """Returns the seconds since the start. Fails if the end or the deadline comes first."""
        while not holds(self):
            if self._child.poll() is not None or time.monotonic() > deadline:
                self.output(deadline)
                expect(holds(self), f"`{self._command}` ended earlier than it should have.")
            time.sleep(_POLL_SECONDS)
        return time.time() - self._started

    def output(self, deadline: float = math.inf, status: int = 0) -> str:
        """Waits for the end, and returns the standard output. Any other `status` is a failure."""
        try:
            ended = self._child.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise Failure(f"`{self._command}` ran past its time limit, and was killed.") from None
        finally:
            self.close()
        last_words = " ".join(self.stderr.strip().splitlines()[-1:])[:1000]
        expect(ended == status, f"`{self._command}` ended with status {ended}: {last_words}")
        return self.stdout

    def result(self, deadline: float = math.inf) -> Figures:
        """Waits for a process that prints one JSON object."""
        return json.loads(self.output(deadline))

    def cost(self) -> Figures:
        """Waits for the end, and returns the time and the peak memory that the process took."""
        _, status, usage = os.wait4(self._child.pid, 0)
        seconds = time.time() - self._started
        self._child.returncode = os.waitstatus_to_exitcode(status)
        self.output()
        return {
            "seconds": round(seconds, 1),
            "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
            "peak_mib": peak_bytes(usage) // 2**20,
        }

    def close(self) -> None:
        """Kills what is left of the process and its children, and logs what it printed."""
        with self._closing:
            if self._is_closed:
                return
            self._is_closed = True
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self.send("")
            status = self._child.wait()
            seconds = max(self._out.stat().st_mtime, self._err.stat().st_mtime) - self._started
            printed = (self.stderr + self.stdout)[-_LOGGED_CHARACTERS:]
            ending = f"[status {status}, last output after {seconds:.0f} s]"
            with self._log.open("a", encoding="utf-8") as log:
                log.write(f"$ {self._command}\n{printed}{ending}\n\n")


class Launcher(contextlib.ExitStack):
    """Starts processes from any thread. Leaving its context kills those that still run."""

    def __init__(self, log: Path = Path(os.devnull)) -> None:
        super().__init__()
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.environment = dict(os.environ)
        self._log, self._lock, self._is_closed = log, threading.Lock(), False

    def start(self, *arguments: object, **environment: str) -> Process:
        """`arguments` are those of `python`."""
        with self._lock:
            expect(not self._is_closed, "The benchmark was stopped.")
            folder, words = Path(tempfile.mkdtemp(dir=self.scratch)), list(map(str, arguments))
            process = Process(words, self.environment | environment, folder, self._log)
            self.callback(process.close)
        return process

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            self._is_closed = True
        super().__exit__(*error)
