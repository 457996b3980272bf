"""Saves a run's best checkpoint for use without this package.

example:
  python -m d2t_jax.export --model=runs/a --format=hf --output=exports/a
"""

import argparse
from pathlib import Path

from d2t_jax import command, runtime
from d2t_jax.errors import require


def main() -> None:
    parser = command.Parser("export", __doc__)
    parser.add_argument("--model", required=True, metavar="RUN", help="a run, or an hf export")
    parser.add_argument(
        "--format",
        choices=["hf", "peft", "ctranslate2", "stablehlo"],
        default="hf",
        help="hf loads in transformers (default); peft is a LoRA run's adapter alone; "
        "ctranslate2 serves in int8 without JAX; stablehlo is the whole decode, compiled by JAX",
    )
    parser.add_argument("--output", required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--with_data",
        action="store_true",
        help="include the cells, words and examples of your data that the guard and the prompt use",
    )
    parser.add_platform()
    command.run(parser, _export)


def _export(flags: argparse.Namespace) -> None:
    require("://" not in flags.output, "Export to a local folder, and copy that to the bucket.")
    output = Path(flags.output).expanduser().resolve()
    require(
        not output.exists() or (output.is_dir() and not any(output.iterdir())),
        f"{output} exists and is not an empty folder. Choose another --output.",
    )
    runtime.start(flags.platform)

    from d2t_jax.runs.lifecycle import export_named

    export_named(flags.model, flags.format, output, flags.with_data)
    print(output)


if __name__ == "__main__":
    main()
