"""Measures the speed of a config's training step, its input pipeline, or its generation.

With --compile_for, it estimates instead what a GPU would need and give, with no GPU and no weights.

examples:
  python -m d2t_jax.benchmark --config=t5_small_webnlg --steps=30
  python -m d2t_jax.benchmark --config=t5_base_webnlg --compile_for=h100
"""

import argparse
import json
from pathlib import Path
from typing import Any

from d2t_jax import command, memory, runtime
from d2t_jax.config import Config, load_config
from d2t_jax.errors import require
from d2t_jax.studies.estimates.gpus import MACHINES


def main() -> None:
    parser = command.Parser("benchmark", __doc__)
    parser.add_config()
    parser.add_argument("--mode", choices=["train", "generate", "input"], default="train")
    parser.add_argument("--model", metavar="RUN|EXPORT|HUB_ID", help="default: the config's")
    parser.add_argument("--steps", type=int, default=30, metavar="N", help="training steps to time")
    parser.add_argument("--inputs", type=int, metavar="N", help="inputs to decode (default: all)")
    parser.add_argument(
        "--peak_tflops",
        type=float,
        metavar="X",
        help="one device's peak (default: its data sheet's, or a measured matrix product's)",
    )
    parser.add_argument(
        "--profile", nargs="?", const="profile", metavar="DIR", help="write a trace"
    )
    parser.add_argument("--compile_for", choices=MACHINES, help="estimate for this machine")
    parser.add_argument("--hlo", metavar="FILE", help="save the program that --compile_for made")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_platform()
    command.run(parser, _benchmark)


def _benchmark(flags: argparse.Namespace) -> None:
    config = load_config(flags.config, flags.overrides)
    for name in ("steps", "inputs", "peak_tflops"):
        value = getattr(flags, name)
        require(value is None or value > 0, f"--{name} must be above 0.")
    require(bool(flags.compile_for) or not flags.hlo, "--hlo needs --compile_for.")
    figures = _estimate(config, flags) if flags.compile_for else _measure(config, flags)
    lines = (f"{name:<26}{value}" for name, value in figures.items())
    print(json.dumps(figures) if flags.json else "\n".join(lines))


def _estimate(config: Config, flags: argparse.Namespace) -> dict[str, Any]:
    require(flags.mode != "input", "--mode=input runs on the host. Leave out --compile_for.")
    for name in ("inputs", "peak_tflops", "profile", "platform"):
        require(not getattr(flags, name), f"--compile_for runs nothing. Leave out --{name}.")
    saved = flags.hlo and Path(flags.hlo).expanduser()
    require(
        not saved or (saved.parent.is_dir() and not saved.is_dir()),
        f"--hlo must name a file in a folder that exists, and not {flags.hlo}.",
    )
    if flags.model:
        config = config.override({"model.name": flags.model})
    runtime.start("cpu")

    import jax

    from d2t_jax.studies.estimates import compiling

    # A cached program can be read back only by its device.
    jax.config.update("jax_enable_compilation_cache", False)
    estimate = compiling.training if flags.mode == "train" else compiling.generation
    figures, program = estimate(config, MACHINES[flags.compile_for])
    if saved:
        saved.write_text(program, encoding="utf-8")
    return figures


def _measure(config: Config, flags: argparse.Namespace) -> dict[str, Any]:
    runtime.start(flags.platform)

    from d2t_jax.studies import speed
    from d2t_jax.training.meter import Meter

    meter = Meter(flags.profile, flags.peak_tflops)
    if flags.mode == "train":
        with memory.explain_out_of_memory(memory.TRAINING_CURE):
            return speed.training(config, flags.model, flags.steps, meter)
    if flags.mode == "input":
        return speed.input_pipeline(config, flags.model, meter)
    sections = ("decode.", "text.", "edit.", "prompt.")
    overrides = {k: v for k, v in flags.overrides.items() if k.startswith(sections)}
    with memory.explain_out_of_memory(memory.DECODING_CURE):
        return speed.generation(config, flags.model, overrides, flags.inputs, meter)


if __name__ == "__main__":
    main()
