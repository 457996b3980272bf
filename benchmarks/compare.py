"""Measures d2t_jax and its peers, one process at a time, and prints a table in Markdown.

    python -m benchmarks.compare --data_path=data/webnlg_2020
    python -m benchmarks.compare --only=generate,start --model=runs/small

Each result is kept in --output, and reused while its command stays the same. Delete its file
to measure it again, as you must after changing the code or the weights.
"""

import argparse
import functools
import json
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import table
from d2t_jax.data.readers.json_records import record_to_json
from d2t_jax.data.records import Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split
from d2t_jax.errors import UserError
from d2t_jax.metrics.scoring import score

Command = list[str]
"""What follows `python -m`."""
Result = dict[str, Any]

_PARTS = ("train", "quality", "generate", "start")
_SAME_WORK = ["--config.train.batch_size=32", "--config.model.dropout=0.1"]


class Comparison:
    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags = flags
        self._output: Path = flags.output
        self._our_run = self._output / "ours_run"
        self._model = flags.model or self._our_run
        # The config's own rate is tuned, and the peer's is not.
        untuned = ["--config.train.learning_rate=0.001", "--config.train.warmup_steps=30"]
        self._our_data, self._peer_data = ["--config=t5_small_webnlg", *untuned], []
        if flags.data_path:
            self._our_data.append(f"--config.data.path={flags.data_path}")
            self._peer_data.append(f"--data_path={flags.data_path}")

    def train(self) -> list[table.Row]:
        steps = f"--steps={self._flags.steps}"
        commands = {
            "ours": ["d2t_jax.benchmark", *self._our_data, *_SAME_WORK, steps, "--json"],
            "stock": ["benchmarks.torch_train", "--variant=stock", *self._peer_data, steps],
            "best": [*self._best_peer(), steps],
        }
        return table.train_rows(
            {side: self._kept(f"train_{side}", command) for side, command in commands.items()}
        )

    def quality(self) -> list[table.Row]:
        minutes, peer_run = self._flags.minutes, self._output / "best_run"
        theirs = [*self._best_peer(), f"--minutes={minutes}", f"--save={peer_run}"]
        ours = ["d2t_jax.train", *self._our_data, f"--workdir={self._our_run}", "--nofinal_test"]
        ours.append(f"--config.train.max_minutes={minutes / 2}")
        trained = {
            "ours": (self._our_run, self._kept("quality_ours", ours, self._train_ours)),
            "best": (peer_run, self._kept("quality_best", theirs)),
        }
        results = {}
        for side, (run, training) in trained.items():
            command = ["d2t_jax.generate", f"--model={run}", f"--input={self._inputs('dev')}"]
            decoded = self._kept(f"quality_{side}_dev", command, self._dev_bleu, training)
            results[side] = {"seconds": training["seconds"], "bleu": decoded["bleu"]}
        return table.quality_rows(results)

    def generate(self) -> list[table.Row]:
        model = f"--model={self._model}"
        ours = ["d2t_jax.benchmark", *self._our_data, "--mode=generate", model, "--json"]
        results = {"ours": self._kept("generate_ours", ours, made_from=self._weights())}
        for engine in ("transformers", "ct2_float32", "ct2_int8"):
            command = ["benchmarks.peer_generate", f"--engine={engine}", *self._peer_data]
            command += shlex.split(getattr(self._flags, f"{engine}_flags"))
            results[engine] = self._kept(
                f"generate_{engine}", command, self._on_export, self._weights()
            )
        return table.generate_rows(results)

    def start(self) -> list[table.Row]:
        command = ["d2t_jax.generate", f"--model={self._model}", f"--input={self._inputs('test')}"]
        return table.start_rows({"ours": self._kept("start_ours", command, _second_start)})

    def _kept(
        self,
        name: str,
        command: Command,
        measure: Callable[[Command], Result] | None = None,
        made_from: Any = None,
    ) -> Result:
        """The stored result of this command on these inputs, or else a new one."""
        path, origin = self._output / f"{name}.json", {"command": command, "made_from": made_from}
        if path.exists() and origin.items() <= (stored := json.loads(path.read_text())).items():
            print(f"Reusing {path}", file=sys.stderr)
            return stored["result"]
        path.unlink(missing_ok=True)
        result = measure(command) if measure else json.loads(_run(command))
        path.write_text(json.dumps({**origin, "result": result}, indent=2) + "\n")
        return result

    def _best_peer(self) -> Command:
        tuning = shlex.split(self._flags.best_flags)
        return ["benchmarks.torch_train", "--variant=best", *self._peer_data, *tuning]

    def _train_ours(self, command: Command) -> Result:
        # An earlier run in the folder would be resumed, and get a head start.
        shutil.rmtree(self._our_run, ignore_errors=True)
        sys.stderr.write(_run(command))
        return _last_metrics(self._our_run)

    def _dev_bleu(self, command: Command) -> Result:
        texts = _run(command).splitlines()
        return score(texts, self._records("dev"), metrics=["bleu"], breakdowns=False).overall

    def _weights(self) -> Any:
        """What tells these weights from others: the user's path, or how our own run ended."""
        return self._flags.model or _last_metrics(self._our_run)

    def _on_export(self, command: Command) -> Result:
        return json.loads(_run([*command, f"--model={self._export}"]))

    @functools.cached_property
    def _export(self) -> Path:
        folder = self._output / "export"
        shutil.rmtree(folder, ignore_errors=True)
        _run(["d2t_jax.export", f"--model={self._model}", "--format=hf", f"--output={folder}"])
        return folder

    def _records(self, split: str) -> list[Record]:
        return load_split(DataSettings(path=self._flags.data_path), split)

    def _inputs(self, split: str) -> Path:
        path = self._output / f"{split}.jsonl"
        path.write_text("".join(json.dumps(record_to_json(r)) + "\n" for r in self._records(split)))
        return path


def _last_metrics(run: Path) -> Result:
    return json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])


def _announced(command: Command) -> list[str]:
    print(f"$ python -m {shlex.join(command)}", file=sys.stderr)
    return [sys.executable, "-m", *command]


def _run(command: Command) -> str:
    return subprocess.check_output(_announced(command), encoding="utf-8")


def _second_start(command: Command) -> Result:
    """The first start fills the caches of files and of compiled code."""
    first, second = (_seconds_to_first_line(command) for _ in range(2))
    return {"seconds": second, "first_start_seconds": first}


def _seconds_to_first_line(command: Command) -> float:
    start = time.perf_counter()
    with subprocess.Popen(_announced(command), stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        if not process.stdout.readline():
            raise subprocess.CalledProcessError(process.wait(), process.args)
        seconds = time.perf_counter() - start
        process.terminate()
    return seconds


def _flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--data_path", help="a local copy of WebNLG 2020")
    add("--model", help="a fine-tuned run to decode with (default: the one that quality trains)")
    add("--only", default=",".join(_PARTS), help="the parts to run (default: %(default)s)")
    add("--output", type=Path, default=Path("runs/compare"), help="(default: %(default)s)")
    add("--steps", type=int, default=20, help="timed training steps of each side")
    add("--minutes", type=float, default=15.0, help="the best peer's training time; ours has half")
    add("--best_flags", default="", help="more flags for the best training peer, as one string")
    for engine in ("transformers", "ct2_float32", "ct2_int8"):
        add(f"--{engine}_flags", default="", help="more flags for this engine, as one string")
    flags = parser.parse_args()

    flags.only = set(flags.only.split(","))
    if unknown := flags.only - set(_PARTS):
        parser.error(f"--only takes {', '.join(_PARTS)}, not {', '.join(sorted(unknown))}.")
    trained = "quality" in flags.only or (flags.output / "quality_ours.json").exists()
    if flags.only & {"generate", "start"} and not (flags.model or trained):
        parser.error("Decoding needs fine-tuned weights. Give --model, or add quality to --only.")
    return flags


def main() -> None:
    flags = _flags()
    flags.output.mkdir(parents=True, exist_ok=True)
    comparison = Comparison(flags)
    try:
        rows = [row for part in _PARTS if part in flags.only for row in getattr(comparison, part)()]
    except (UserError, subprocess.CalledProcessError) as error:
        print(f"error: {error} Finished results are kept in {flags.output}.", file=sys.stderr)
        sys.exit(2)
    print(table.markdown(rows))


if __name__ == "__main__":
    main()
