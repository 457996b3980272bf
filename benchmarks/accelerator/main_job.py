"""The main job: `transformer_webnlg` is trained, stopped, killed, resumed, scored and exported."""

import dataclasses
import json
import operator
import re
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.accelerator.schedule import Attempt
from benchmarks.processes import Launcher, Process, expect
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split, spread

_KEPT_FILES = {"metrics.jsonl": "metrics.jsonl", "predictions/test.txt": "predictions.txt"}
_SCORE_TOLERANCE = 0.5
_EXPORT_INPUTS = 8


@dataclasses.dataclass
class MainJob:
    """Every step is one of the public commands, in a process of its own."""

    launcher: Launcher
    keys: Mapping[str, object]
    least_bleu: float
    platform: str
    folder: Path
    output: Path

    @property
    def _run(self) -> Path:
        return self.folder / "run"

    def __call__(self, attempt: Attempt) -> None:
        try:
            self._interrupt(attempt, signal.SIGTERM, status=128 + signal.SIGTERM)
            self._interrupt(attempt, signal.SIGKILL, status=-signal.SIGKILL)
            scores = self._finish(attempt)
        finally:
            self._keep_files(attempt)
        scoring = self._command("evaluate", f"--model={self._run}", "--json")
        self._export(attempt)
        again = scoring.result(attempt.deadline)
        attempt.record(evaluated_bleu=again["bleu"])
        for metric in ("bleu", "chrf"):
            expect(
                abs(again[metric] - scores[metric]) <= _SCORE_TOLERANCE,
                f"train gave {metric} {scores[metric]}, and evaluate {again[metric]}.",
            )
        expect(scores["bleu"] >= self.least_bleu, f"The test BLEU is below {self.least_bleu}.")

    def _interrupt(self, attempt: Attempt, stop: signal.Signals, status: int) -> None:
        """Starts or resumes training, and sends `stop` once it has saved a new checkpoint."""
        before, training = self._saved_step(), self._train()
        training.wait_until(lambda _: self._saved_step() > before, attempt.deadline)
        training.signal(stop)
        training.output(attempt.deadline, status)
        _expect_resume(training, before)
        attempt.record(**{f"step_saved_at_{stop.name}": self._saved_step()})

    def _finish(self, attempt: Attempt) -> dict[str, Any]:
        before, training = self._saved_step(), self._train()
        scores = training.result(attempt.deadline)
        _expect_resume(training, before)
        rows = [json.loads(x) for x in (self._run / "metrics.jsonl").read_text().splitlines()]
        steps = [row["step"] for row in rows]
        first, *_, last = (row["dev_loss"] for row in rows if "dev_loss" in row)
        attempt.record(steps=steps[-1], dev_losses=[first, last], bleu=scores["bleu"])
        attempt.record(final_test=json.loads((self._run / "scores/speed.json").read_text()))
        expect(steps[-1] > before, "Training had ended before it was killed, so nothing resumed.")
        expect(steps == sorted(set(steps)), "metrics.jsonl repeats steps after a resume.")
        expect(last < first, f"The dev loss went from {first} to {last}: nothing was learned.")
        return scores

    def _export(self, attempt: Attempt) -> None:
        """The export's own script must write what `generate` writes, but for one near tie."""
        singles = load_split(DataSettings("quickstart", max_facts=1), "test")
        records, export = spread(singles, _EXPORT_INPUTS), self.folder / "export"
        inputs = harness.write_records(self.folder / "inputs.jsonl", records)
        model = f"--model={self._run}"
        exporting = self._command("export", model, "--format=stablehlo", f"--output={export}")
        generating = self._command(
            "generate", model, f"--input={inputs}", "--guard=off", "--precision=float32"
        )
        exporting.output(attempt.deadline)
        backend = {"gpu": "cuda", "cpu": "cpu"}[self.platform]
        script = self.launcher.start(export / "run.py", JAX_PLATFORMS=backend)
        script.send(inputs.read_text(encoding="utf-8"))
        texts, expected = (x.output(attempt.deadline).splitlines() for x in (script, generating))
        equal = sum(map(operator.eq, texts, expected))
        attempt.record(export_inputs=len(records), export_texts_equal=equal)
        expect(equal >= len(records) - 1, f"The export wrote {texts}, and generate {expected}.")

    def _keep_files(self, attempt: Attempt) -> None:
        """A start that is killed leaves no timings, so they are those of the first and the last."""
        if (timings := self._run / "timings.json").exists():
            attempt.record(starts=json.loads(timings.read_text()))
        for name, kept in _KEPT_FILES.items():
            if (self._run / name).exists():
                shutil.copyfile(self._run / name, self.output / kept)

    def _train(self) -> Process:
        keys = (f"--config.{key}={value}" for key, value in self.keys.items())
        workdir = f"--workdir={self._run}"
        return self._command("train", "--config=transformer_webnlg", *keys, workdir, "--json")

    def _command(self, verb: str, *flags: str) -> Process:
        return self.launcher.start("-m", f"d2t_jax.{verb}", *flags, f"--platform={self.platform}")

    def _saved_step(self) -> int:
        """A checkpoint's folder gets the name of its step only when it is complete."""
        names = (path.name for path in self._run.glob("checkpoints/*"))
        return max(map(int, filter(str.isdigit, names)), default=0)


def _expect_resume(training: Process, saved: int) -> None:
    found = re.search(r"Resuming from step (\d+)", training.stderr)
    resumed = int(found[1]) if found else 0
    expect(resumed == saved, f"Step {saved} was saved, but training went on from step {resumed}.")
