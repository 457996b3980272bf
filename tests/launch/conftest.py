"""A machine whose PATH has only stand-ins and basic tools, so no test can reach a real service."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

LAUNCH = Path(__file__).parents[2] / "launch"
TOOLS = "basename bash chmod cp dirname env flock gzip id mkdir mktemp rm sed sleep tail tar true"

# Ends as $TRAINING says: with that status, or with 143 once it has "saved" after a SIGTERM.
TRAIN = """
# On a pod, only the worker with JAX's first process speaks.
[[ $HOME == */worker0 ]] || echo "GPUs ${CUDA_VISIBLE_DEVICES-${JAX_LOCAL_DEVICE_IDS-all}}"
[[ ${TRAINING-0} == until_stopped ]] || exit "${TRAINING-0}"
trap 'sleep 0.2; : >"$CALLS/saved.$$"; exit 143' TERM
: >"$CALLS/training.$$"
while ((SECONDS < 30)); do sleep 0.05; done
"""


class Machine:
    def __init__(self, root):
        self.root = root
        self.bin, self.home, self._calls = (root / name for name in ("bin", "my home", "calls"))
        for folder in (self.bin, self.home, self._calls):
            folder.mkdir()
        for tool in TOOLS.split():
            if path := shutil.which(tool):
                (self.bin / tool).symlink_to(path)
        self.environment = {"PATH": self.bin, "HOME": self.home, "CALLS": self._calls, "ROOT": root}
        self.stand_in("python", TRAIN)

    def stand_in(self, name, body=""):
        """Puts a program on PATH that records its arguments, then runs `body`."""
        record = f"""printf '%s\\0' "$#" "$@" >>"$CALLS/{name}" """
        (self.bin / name).write_text(f"#!{shutil.which('bash')}\n{record}\n{body}\n")
        (self.bin / name).chmod(0o755)

    def calls(self, name):
        """The arguments of each call of a stand-in."""
        log = self._calls / name
        words = iter(log.read_text().split("\0")[:-1] if log.exists() else [])
        return [[next(words) for _ in range(int(count))] for count in words]

    def start(self, script, *arguments, **environment):
        return subprocess.Popen(
            [LAUNCH / script, *arguments],
            cwd=self.home,
            env=self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, script, *arguments, **environment):
        with self.start(script, *arguments, **environment) as process:
            output = process.communicate(timeout=60)
        return subprocess.CompletedProcess(process.args, process.returncode, *output)

    def pids(self, event):
        """The training processes that have got to "training" or to "saved"."""
        return {int(path.suffix[1:]) for path in self._calls.glob(f"{event}.*")}

    def wait_for_training(self, processes):
        deadline = time.monotonic() + 20
        while len(pids := self.pids("training")) < processes:
            assert time.monotonic() < deadline, "Training did not start."
            time.sleep(0.02)
        return pids


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def flags():
    """Training flags that any shell would change if it got the chance."""
    return [
        "--config=my config.py",
        "--workdir=gs://bucket/it's a run",
        '--config.text.prefix="$(echo ran)" `echo ran` $HOME; * \\ São\nPaulo ',
        "",
        "~",
        "--",
        "--dry_run",
    ]
