"""The timed parts: our `benchmark` command and the PyTorch peer, on the same weights and data.

Compiling all of them in turn would take longer than the whole benchmark may. So `prepare` compiles
them at the same time, and each is then timed alone: our command from the compilation cache that a
rehearsal has filled, and a peer in a process that has been waiting since it was ready.
"""

import functools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.accelerator.schedule import Attempt, Stage
from benchmarks.accelerator.workloads import MODELS, Workload
from benchmarks.harness import READY, Figures
from benchmarks.processes import Failure, Launcher, Process, expect

_REHEARSED_STEPS = 10
_PEER_SECONDS = 6
_LORA_RANK = 16
# A rehearsal hands its memory back after each step, since others share the GPU with it.
_REHEARSAL = {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}
# A peer shares the cores while it compiles, so its threads are few and do not spin when idle.
_PEER = {"JAX_PLATFORMS": "cpu", "TORCHINDUCTOR_COMPILE_THREADS": "4", "OMP_WAIT_POLICY": "passive"}


class Timing(NamedTuple):
    name: str
    model: str
    seconds: float
    """Its time limit, which assumes that nothing is left to compile."""
    command: list[str]
    """What follows `python -m`."""
    check: Callable[[Figures, Process], None] | None = None

    @property
    def is_peer(self) -> bool:
        return "--wait" in self.command


def timings(
    workload: Workload, platform: str, data: str, models: Path, train_flags: Sequence[str] = ()
) -> list[Timing]:
    """Returns all timings, most important first. `train_flags` are added to our training's."""
    length = workload.output_tokens

    def ours(model: str, *flags: str) -> list[str]:
        return [
            *("d2t_jax.benchmark", "--config=t5_small_webnlg", f"--platform={platform}", "--json"),
            *(f"--config.model.name={models / model}", f"--config.data.path={data}"),
            *(f"--config.train.batch_size={MODELS[model].batch_size}", *flags),
        ]

    def theirs(script: str, model: str, *flags: str) -> list[str]:
        return [
            *(f"benchmarks.{script}", f"--device={'cuda' if platform == 'gpu' else 'cpu'}"),
            *(f"--model={models / model}", f"--data_path={data}", "--wait", *flags),
        ]

    def training(model: str) -> list[Timing]:
        steps = [f"--steps={workload.peer_steps}", f"--warmup_steps={workload.peer_steps}"]
        batches = [f"--batch_size={MODELS[model].batch_size}", "--pad_to=8"]
        own = ["--config.train.precision=bfloat16", *train_flags, f"--steps={workload.our_steps}"]
        if model == workload.language_model:
            eager = theirs("peft_train", model, f"--lora_rank={_LORA_RANK}", *steps, *batches)
            own += [f"--config.model.lora_rank={_LORA_RANK}", "--config.model.dropout=0"]
        else:
            eager = theirs("torch_train", model, "--variant=best", *steps, *batches)
        compiled = [*eager, f"--compile={workload.compiler}"]
        seconds = 22 + MODELS[model].layers
        return [
            Timing(f"{model}.train.ours", model, seconds, ours(model, *own)),
            Timing(f"{model}.train.eager", model, _PEER_SECONDS, eager, _check_losses),
            Timing(f"{model}.train.compiled", model, _PEER_SECONDS, compiled, _check_losses),
        ]

    def decoding(model: str) -> list[Timing]:
        own = ours(
            model,
            *("--mode=generate", f"--inputs={workload.decoded_inputs}"),
            *("--config.decode.length_factor=0", f"--config.decode.length_margin={length}"),
            f"--config.decode.batch_size={workload.decode_batch}",
            "--config.decode.precision=bfloat16",
        )
        other = theirs(
            "peer_generate",
            model,
            *("--engine=transformers", f"--limit={workload.decoded_inputs}", "--warm_up"),
            *("--length_factor=0", f"--length_margin={length}"),
            *(f"--batch_size={workload.decode_batch}", "--torch_dtype=bfloat16"),
        )
        check = functools.partial(_check_their_lengths, length)
        return [
            Timing(f"{model}.decode.ours", model, 22, own, _check_our_lengths),
            Timing(f"{model}.decode.transformers", model, _PEER_SECONDS + 2, other, check),
        ]

    first, last = workload.models[0], workload.language_model
    return [
        *(timing for model in workload.models for timing in training(model)),
        *(timing for model in workload.models for timing in decoding(model)),
        Timing("input", first, 12, ours(first, "--mode=input")),
        # These live on the time that the parts before them have left over.
        *(timing._replace(seconds=1) for timing in (*training(last), *decoding(last))),
    ]


class Timer:
    """Prepares some timings together, and then takes them one at a time."""

    def __init__(
        self, launcher: Launcher, chosen: Sequence[Timing], data: str, models: Path
    ) -> None:
        self._launcher, self._timings = launcher, chosen
        self._data, self._models = data, models
        self._peers: dict[str, Process] = {}
        self._unready = {timing.name: "The models were not written." for timing in chosen}

    def stages(self) -> list[Stage]:
        return [Stage(x.seconds, {x.name: functools.partial(self._take, x)}) for x in self._timings]

    def prepare(self, attempt: Attempt) -> None:
        """Whatever still compiles at the deadline is killed, so that it disturbs no timing."""
        writing = self._launcher.start(
            *("-m", "benchmarks.accelerator.workloads", "models"),
            *(f"--data={self._data}", f"--output={self._models}"),
            *dict.fromkeys(timing.model for timing in self._timings),
        )
        attempt.record(**writing.result(attempt.deadline))
        self._unready, rehearsals = {}, {}
        for timing in self._timings:
            if timing.is_peer:
                self._peers[timing.name] = self._launcher.start("-m", *timing.command, **_PEER)
            elif timing.name != "input":
                command = [*timing.command, f"--steps={_REHEARSED_STEPS}"]
                rehearsals[timing.name] = self._launcher.start("-m", *command, **_REHEARSAL)
        for name, process in self._peers.items():
            try:
                process.wait_until(lambda peer: READY in peer.stderr, attempt.deadline)
            except Failure as failure:
                self._unready[name] = f"It did not get ready. {failure}"
        for name, process in rehearsals.items():
            try:
                seconds = process.result(attempt.deadline)["compile_seconds"]
                attempt.results.add(name, first_compile_seconds=seconds)
            except Failure as failure:  # The timed command then compiles for itself.
                attempt.results.add(name, rehearsal_error=str(failure))

    def _take(self, timing: Timing, attempt: Attempt) -> None:
        expect(timing.name not in self._unready, self._unready.get(timing.name, ""))
        process = self._peers.get(timing.name) or self._launcher.start("-m", *timing.command)
        process.send("\n")
        attempt.record(**(figures := process.result(attempt.deadline)))
        if timing.check:
            timing.check(figures, process)


def _check_losses(figures: Figures, _: Process) -> None:
    expect(all(map(math.isfinite, figures["losses"])), "The peer's loss is not finite.")


def _check_our_lengths(figures: Figures, process: Process) -> None:
    found = re.search(r"(\d+) of the outputs hit the length limit", process.stderr)
    cut, inputs = int(found[1]) if found else 0, figures["inputs"]
    expect(cut == inputs, f"Only {cut} of {inputs} outputs have the length of the peer's.")


def _check_their_lengths(length: int, figures: Figures, _: Process) -> None:
    mean = figures["output_tokens"] / figures["inputs"]
    expect(mean == length, f"The peer's outputs have {mean} tokens on average, and ours {length}.")
