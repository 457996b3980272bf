"""Measures the speed of a config's training step, its input pipeline, or its generation.

example:
  python -m d2t_jax.benchmark --config=t5_small_webnlg --steps=30
"""

import argparse
import json

from d2t_jax import command, memory, runtime
from d2t_jax.config import load_config
from d2t_jax.errors import require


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
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_platform()
    command.run(parser, _benchmark)


def _benchmark(flags: argparse.Namespace) -> None:
    config = load_config(flags.config, flags.overrides)
    for name in ("steps", "inputs", "peak_tflops"):
        value = getattr(flags, name)
        require(value is None or value > 0, f"--{name} must be above 0.")
    runtime.start(flags.platform)

    from d2t_jax.studies import speed
    from d2t_jax.training.meter import Meter

    meter = Meter(flags.profile, flags.peak_tflops)
    if flags.mode == "train":
        with memory.explain_out_of_memory(memory.TRAINING_CURE):
            figures = speed.training(config, flags.model, flags.steps, meter)
    elif flags.mode == "input":
        figures = speed.input_pipeline(config, flags.model, meter)
    else:
        sections = ("decode.", "text.", "edit.", "prompt.")
        overrides = {k: v for k, v in flags.overrides.items() if k.startswith(sections)}
        with memory.explain_out_of_memory(memory.DECODING_CURE):
            figures = speed.generation(config, flags.model, overrides, flags.inputs, meter)
    lines = (f"{name:<26}{value}" for name, value in figures.items())
    print(json.dumps(figures) if flags.json else "\n".join(lines))


if __name__ == "__main__":
    main()
