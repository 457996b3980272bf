"""Measures d2t_jax and its peers on the CPU with pretrained t5-small, and prints a table.

    python -m benchmarks.compare --data_path=data/webnlg_2020
    python -m benchmarks.compare --only=generate,start --model=runs/small

Each result is kept in --output, and reused while its command stays the same. Delete its file
to measure it again, as you must after changing the code or the weights.
"""

import argparse
import dataclasses
import functools
import json
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from d2t_jax.config import load_config
from d2t_jax.data.readers.json_records import record_to_json
from d2t_jax.data.records import Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split
from d2t_jax.errors import UserError
from d2t_jax.metrics.scoring import score

Command = list[str]
"""What follows `python -m`."""
Result = dict[str, Any]
Results = Mapping[str, Result]

_CONFIG = "t5_small_webnlg"
_PARTS = ("train", "quality", "generate", "start")
_SAME_WORK = ["--config.train.batch_size=32", "--config.model.dropout=0.1"]
_TIME_SHARE = 0.4
_START_SECONDS = 6
_TRAINING_PEERS = {
    "stock": ("transformers as it comes, float32", 5),
    "best": ("transformers at its best", 2.5),
}
# The name, the least ratio of speeds, and the most BLEU that ours may lose.
_GENERATION_PEERS = {
    "transformers": ("`transformers.generate`", 5, None),
    "ct2_float32": ("CTranslate2 float32", 1, None),
    "ct2_int8": ("CTranslate2 int8", 1.1, 0.2),
}


@dataclasses.dataclass(frozen=True)
class Row:
    work: str
    peer: str
    theirs: str
    ours: str
    ratio: float | None
    target: str
    met: bool

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}×"
        cells = [self.work, self.peer, self.theirs, self.ours, ratio, self.target]
        return f"| {' | '.join(cells)} | {'yes' if self.met else 'no'} |"


class Comparison:
    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags = flags
        self._output: Path = flags.output
        self._our_run = self._output / "ours_run"
        self._model = flags.model or self._our_run
        self._our_data = [f"--config={_CONFIG}", "--platform=cpu"]
        self._our_data += shlex.split(flags.our_flags)
        self._peer_data = []
        if flags.data_path:
            self._our_data.append(f"--config.data.path={flags.data_path}")
            self._peer_data.append(f"--data_path={flags.data_path}")

    def train(self) -> list[Row]:
        steps = f"--steps={self._flags.steps}"
        commands = {
            "ours": ["d2t_jax.benchmark", *self._our_data, *_SAME_WORK, steps, "--json"],
            "stock": ["benchmarks.torch_train", "--variant=stock", *self._peer_data, steps],
            "best": [*self._best_peer(), steps],
        }
        return _train_rows(
            {side: self._kept(f"train_{side}", command) for side, command in commands.items()}
        )

    def quality(self) -> list[Row]:
        minutes, peer_run = self._flags.minutes, self._output / "best_run"
        theirs = [*self._best_peer(), f"--minutes={minutes}", f"--save={peer_run}"]
        ours = ["d2t_jax.train", *self._our_data, f"--workdir={self._our_run}", "--nofinal_test"]
        ours.append(f"--config.train.max_minutes={minutes * _TIME_SHARE}")
        trained = {
            "ours": (self._our_run, self._kept("quality_ours", ours, self._train_ours)),
            "best": (peer_run, self._kept("quality_best", theirs)),
        }
        results = {}
        for side, (run, training) in trained.items():
            command = ["d2t_jax.generate", f"--model={run}", f"--input={self._inputs('dev')}"]
            decoded = self._kept(f"quality_{side}_dev", command, self._dev_bleu, training)
            results[side] = {"seconds": training["seconds"], "bleu": decoded["bleu"]}
        return _quality_rows(results)

    def generate(self) -> list[Row]:
        model = f"--model={self._model}"
        ours = ["d2t_jax.benchmark", *self._our_data, "--mode=generate", model, "--json"]
        results = {"ours": self._kept("generate_ours", ours, made_from=self._weights())}
        for engine in ("transformers", "ct2_float32", "ct2_int8"):
            command = ["benchmarks.peer_generate", f"--engine={engine}", *self._peer_data]
            command += shlex.split(getattr(self._flags, f"{engine}_flags"))
            results[engine] = self._kept(
                f"generate_{engine}", command, self._on_export, self._weights()
            )
        return _generate_rows(results)

    def start(self) -> list[Row]:
        command = ["d2t_jax.generate", f"--model={self._model}", f"--input={self._inputs('test')}"]
        command.append("--platform=cpu")
        return _start_rows({"ours": self._kept("start_ours", command, _second_start)})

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
        # Our config's rate is tuned and the peer's default is not, so it starts from ours.
        rate = f"--learning_rate={load_config(_CONFIG).train.learning_rate}"
        tuning = [rate, *shlex.split(self._flags.best_flags)]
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


def _markdown(rows: list[Row]) -> str:
    header = "| Work | Peer | Theirs | Ours | Ours / theirs | Target | Met |"
    return "\n".join([header, "|---|---|--:|--:|--:|---|---|", *map(str, rows)])


def _train_rows(results: Results) -> list[Row]:
    rows = []
    ours = results["ours"]["examples_per_second"]
    for variant, (peer, least) in _TRAINING_PEERS.items():
        theirs = results[variant]["examples_per_second"]
        figures = f"{theirs:.1f}", f"{ours:.1f}", ours / theirs
        rows.append(
            Row("Training, examples/s", peer, *figures, f"{least}×", ours >= least * theirs)
        )
    ours, theirs = (results[side]["peak_memory_bytes"] / 2**30 for side in ("ours", "best"))
    figures = f"{theirs:.2f}", f"{ours:.2f}", ours / theirs
    peer, _ = _TRAINING_PEERS["best"]
    return [*rows, Row("Peak memory in training, GiB", peer, *figures, "no higher", ours <= theirs)]


def _quality_rows(results: Results) -> list[Row]:
    ours, theirs = results["ours"], results["best"]
    ratio = ours["seconds"] / theirs["seconds"]
    return [
        Row(
            "Training time, and dev BLEU after it",
            _TRAINING_PEERS["best"][0],
            f"{theirs['seconds']:.0f} s, BLEU {theirs['bleu']:.2f}",
            f"{ours['seconds']:.0f} s, BLEU {ours['bleu']:.2f}",
            ratio,
            f"their BLEU in {_TIME_SHARE} of the time",
            ours["bleu"] >= theirs["bleu"] and ratio <= _TIME_SHARE,
        )
    ]


def _generate_rows(results: Results) -> list[Row]:
    def cell(result: Mapping[str, Any]) -> str:
        return f"{result['inputs_per_second']:.1f}, BLEU {result['bleu']:.2f}"

    rows = []
    for engine, (peer, least, most_lost) in _GENERATION_PEERS.items():
        ours, theirs = results["ours"], results[engine]
        ratio = ours["inputs_per_second"] / theirs["inputs_per_second"]
        target, met = f"{least}×", ratio >= least
        if most_lost is not None:
            # The loss is counted from full precision, which int8 itself falls short of.
            exact = results["ct2_float32"]["bleu"]
            target += f", at most {most_lost} BLEU below float32"
            met = met and ours["bleu"] >= exact - most_lost
        work = "Beam-4 generation, inputs/s"
        rows.append(Row(work, peer, cell(theirs), cell(ours), ratio, target, met))
    return rows


def _start_rows(results: Results) -> list[Row]:
    seconds = results["ours"]["seconds"]
    work, met = "From a second start of `generate` to its first text", seconds <= _START_SECONDS
    return [Row(work, "", "", f"{seconds:.1f} s", None, f"{_START_SECONDS} s", met)]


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
    add("--minutes", type=float, default=15.0, help="the best peer's training time")
    add("--our_flags", default="", help="more flags for our own config, as one string")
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
    print(_markdown(rows))


if __name__ == "__main__":
    main()
