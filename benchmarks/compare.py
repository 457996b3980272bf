"""Measures d2t_jax and its peers on the CPU with pretrained t5-small, and prints a table.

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
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import Figures
from benchmarks.processes import Launcher, Process
from d2t_jax.command import names
from d2t_jax.config import DataSettings, load_config
from d2t_jax.data.records import Record
from d2t_jax.data.splits import load_split
from d2t_jax.errors import require

Command = list[str]
"""What follows `python -m`."""
Row = tuple[str, str, str, str, str, str, str]

_HEADER = ("Work", "Peer", "Theirs", "Ours", "Ours / theirs", "Target", "Met")
_CONFIG = "t5_small_webnlg"
_PARTS = ("train", "quality", "generate", "start")
_SAME_WORK = ["--config.train.batch_size=32", "--config.model.dropout=0.1"]
_TIME_SHARE, _START_SECONDS, _MOST_BLEU_LOST = 0.4, 6, 0.2
_BEST = "transformers at its best"
# Each peer's name, and the least ratio of our speed to its.
_TRAINERS = {"stock": ("transformers as it comes, float32", 5), "best": (_BEST, 2.5)}
_DECODERS = {
    "transformers": ("`transformers.generate`", 5),
    "ct2_float32": ("CTranslate2 float32", 1),
    "ct2_int8": ("CTranslate2 int8", 1.1),
}


class Comparison:
    """Each part measures its sides one at a time, and yields its rows of the table."""

    def __init__(self, flags: argparse.Namespace, launcher: Launcher) -> None:
        self._flags, self._launcher, self._output = flags, launcher, flags.output
        self._our_run = self._output / "ours_run"
        self._model = f"--model={flags.model or self._our_run}"
        self._ours = [f"--config={_CONFIG}", "--platform=cpu", *shlex.split(flags.our_flags)]
        self._peer_data = []
        if flags.data_path:
            self._ours.append(f"--config.data.path={flags.data_path}")
            self._peer_data.append(f"--data_path={flags.data_path}")
        # Our config's rate is tuned and the peer's default is not, so it starts from ours.
        rate = f"--learning_rate={load_config(_CONFIG).train.learning_rate}"
        peer = ["benchmarks.torch_train", *self._peer_data]
        self._trainers = {
            "stock": [*peer, "--variant=stock"],
            "best": [*peer, "--variant=best", rate, *shlex.split(flags.best_flags)],
        }

    def train(self) -> Iterator[Row]:
        steps = f"--steps={self._flags.steps}"
        ours = ["d2t_jax.benchmark", *self._ours, *_SAME_WORK, "--json"]
        sides = {"ours": ours, **self._trainers}
        results = {side: self._kept(f"train_{side}", [*sides[side], steps]) for side in sides}
        for variant, (peer, least) in _TRAINERS.items():
            theirs, own = (results[side]["examples_per_second"] for side in (variant, "ours"))
            cells = f"{theirs:.1f}", f"{own:.1f}", f"{own / theirs:.2f}×"
            yield "Training, examples/s", peer, *cells, f"{least}×", _met(own >= least * theirs)
        theirs, own = (results[side]["peak_memory_bytes"] / 2**30 for side in ("best", "ours"))
        cells = f"{theirs:.2f}", f"{own:.2f}", f"{own / theirs:.2f}×"
        yield "Peak memory in training, GiB", _BEST, *cells, "no higher", _met(own <= theirs)

    def quality(self) -> Iterator[Row]:
        minutes, peer_run = self._flags.minutes, self._output / "best_run"
        command = ["d2t_jax.train", *self._ours, f"--workdir={self._our_run}", "--nofinal_test"]
        command.append(f"--config.train.max_minutes={minutes * _TIME_SHARE}")
        ours = self._kept("quality_ours", command, self._train_ours)
        command = [*self._trainers["best"], f"--minutes={minutes}", f"--save={peer_run}"]
        theirs = self._kept("quality_best", command)
        for side, run, trained in (("ours", self._our_run, ours), ("best", peer_run, theirs)):
            # The guard and the shortcuts would know more of our run than of the peer's.
            command = ["d2t_jax.generate", f"--model={run}", "--guard=off", "--precision=float32"]
            trained |= self._kept(f"quality_{side}_dev", command, self._dev_bleu, trained)
        ratio = ours["seconds"] / theirs["seconds"]
        cell = "{seconds:.0f} s, BLEU {bleu:.2f}".format_map
        cells = cell(theirs), cell(ours), f"{ratio:.2f}×"
        target = f"their BLEU in {_TIME_SHARE} of the time"
        met = ours["bleu"] >= theirs["bleu"] and ratio <= _TIME_SHARE
        yield "Training time, and dev BLEU after it", _BEST, *cells, target, _met(met)

    def generate(self) -> Iterator[Row]:
        # What tells these weights from others: the user's path, or how our own run ended.
        weights = self._flags.model or self._last_metrics()
        command = ["d2t_jax.benchmark", *self._ours, "--mode=generate", self._model, "--json"]
        ours, results = self._kept("generate_ours", command, made_from=weights), {}
        cell = "{inputs_per_second:.1f}, BLEU {bleu:.2f}".format_map
        for engine, (peer, least) in _DECODERS.items():
            command = ["benchmarks.peer_generate", f"--engine={engine}", *self._peer_data]
            command += shlex.split(getattr(self._flags, f"{engine}_flags"))
            results[engine] = self._kept(f"generate_{engine}", command, self._on_export, weights)
            ratio = ours["inputs_per_second"] / results[engine]["inputs_per_second"]
            target, met = f"{least}×", ratio >= least
            if engine == "ct2_int8":
                # The loss is counted from full precision, which int8 itself falls short of.
                target += f", at most {_MOST_BLEU_LOST} BLEU below float32"
                met = met and ours["bleu"] >= results["ct2_float32"]["bleu"] - _MOST_BLEU_LOST
            cells = cell(results[engine]), cell(ours), f"{ratio:.2f}×"
            yield "Beam-4 generation, inputs/s", peer, *cells, target, _met(met)

    def start(self) -> Iterator[Row]:
        inputs = f"--input={self._inputs('test')}"
        command = ["d2t_jax.generate", self._model, inputs, "--platform=cpu"]
        seconds = self._kept("start_ours", command, self._second_start)["seconds"]
        work, met = "From a second start of `generate` to its first text", seconds <= _START_SECONDS
        yield work, "", "", f"{seconds:.1f} s", "", f"{_START_SECONDS} s", _met(met)

    def _kept(
        self,
        name: str,
        command: Command,
        measure: Callable[[Command], Figures] | None = None,
        made_from: Any = None,
    ) -> Figures:
        """The stored result of this command on these inputs, or else a new one."""
        path, origin = self._output / f"{name}.json", {"command": command, "made_from": made_from}
        if path.exists() and origin.items() <= (stored := json.loads(path.read_text())).items():
            print(f"Reusing {path}", file=sys.stderr)
            return stored["result"]
        path.unlink(missing_ok=True)
        result = measure(command) if measure else self._start(*command).result()
        path.write_text(json.dumps({**origin, "result": result}, indent=2) + "\n")
        return result

    def _start(self, *command: str) -> Process:
        print(f"$ python -m {shlex.join(command)}", file=sys.stderr)
        return self._launcher.start("-m", *command)

    def _train_ours(self, command: Command) -> Figures:
        # An earlier run in the folder would be resumed, and get a head start.
        shutil.rmtree(self._our_run, ignore_errors=True)
        self._start(*command).output()
        return self._last_metrics()

    def _last_metrics(self) -> Figures:
        return json.loads((self._our_run / "metrics.jsonl").read_text().splitlines()[-1])

    def _dev_bleu(self, command: Command) -> Figures:
        texts = self._start(*command, f"--input={self._inputs('dev')}").output().splitlines()
        return {"bleu": harness.bleu(texts, self._records("dev"))}

    def _on_export(self, command: Command) -> Figures:
        return self._start(*command, f"--model={self._export}").result()

    @functools.cached_property
    def _export(self) -> Path:
        """It holds the tokens of the training texts, from which a peer may take our shortlist."""
        folder = self._output / "export"
        shutil.rmtree(folder, ignore_errors=True)
        flags = [self._model, "--format=hf", "--with_data", f"--output={folder}"]
        self._start("d2t_jax.export", *flags).output()
        return folder

    def _second_start(self, command: Command) -> Figures:
        """The first start fills the caches of files and of compiled code."""
        figures = {}
        for name in ("first_start_seconds", "seconds"):
            process = self._start(*command)
            figures[name] = process.wait_until(lambda started: started.stdout)
            process.close()
        return figures

    def _records(self, split: str) -> list[Record]:
        return load_split(DataSettings(path=self._flags.data_path), split)

    def _inputs(self, split: str) -> Path:
        return harness.write_records(self._output / f"{split}.jsonl", self._records(split))


def _met(met: bool) -> str:
    return "yes" if met else "no"


def _compare(flags: argparse.Namespace) -> None:
    only = set(flags.only)
    require(only <= set(_PARTS), f"--only takes {', '.join(_PARTS)}, not {','.join(flags.only)}.")
    trained = "quality" in only or (flags.output / "quality_ours.json").exists()
    require(
        bool(flags.model or trained or only.isdisjoint({"generate", "start"})),
        "Decoding needs fine-tuned weights. Give --model, or add quality to --only.",
    )
    flags.output.mkdir(parents=True, exist_ok=True)
    print(f"Results and log.txt are kept in {flags.output}.", file=sys.stderr)
    with Launcher(flags.output / "log.txt") as launcher:
        comparison = Comparison(flags, launcher)
        rows = [row for part in _PARTS if part in only for row in getattr(comparison, part)()]
    print(harness.table(_HEADER, rows))


if __name__ == "__main__":
    parser = harness.parser("compare", __doc__)
    add = parser.add_argument
    add("--model", help="a fine-tuned run to decode with (default: the one that quality trains)")
    add("--only", type=names, default=",".join(_PARTS), help="the parts (default: %(default)s)")
    add("--output", type=Path, default=Path("runs/compare"), help="(default: %(default)s)")
    add("--steps", type=int, default=20, help="timed training steps of each side")
    add("--minutes", type=float, default=15.0, help="the best peer's training time")
    for side in ("our", "best", *_DECODERS):
        add(f"--{side}_flags", default="", help="more flags for this side, as one string")
    harness.run(parser, _compare)
