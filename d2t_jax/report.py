"""Writes one HTML page about runs or a sweep: scores, curves, throughput and examples.

example:
  python -m d2t_jax.report --output=report.html runs/a runs/b
"""

import argparse
from pathlib import Path

from d2t_jax import command, runtime
from d2t_jax.errors import require
from d2t_jax.metrics import scoring

_MARK = b"Made by d2t_jax"


def main() -> None:
    parser = command.Parser("report", __doc__)
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="a --workdir of train or sweep, or patterns")
    add("--output", default="report.html", metavar="FILE", help="default: %(default)s")
    add("--metrics", metavar="NAME[,NAME]", help="default: bleu,chrf,stated,invented")
    add("--data_path", metavar="PATH", help="where the runs' data is now, if it has moved")
    add("--overwrite", action="store_true", help="replace an --output that is no earlier report")
    parser.add_platform()
    command.run(parser, _report)


def _report(flags: argparse.Namespace) -> None:
    require("://" not in flags.output, "Write --output locally, and copy it to the bucket.")
    output = Path(flags.output).expanduser().resolve()
    require(output.suffix.lower() in (".html", ".htm"), "Give an --output that ends in .html.")
    require(
        flags.overwrite or not output.exists() or _MARK in output.read_bytes(),
        f"{output} exists and is no report. Choose another --output, or add --overwrite.",
    )
    metrics = flags.metrics and command.names(flags.metrics)
    runtime.start(flags.platform)
    if metrics:
        scoring.check_names(None, metrics)

    from etils import epath

    from d2t_jax.files import write_whole
    from d2t_jax.studies.reports import render
    from d2t_jax.studies.stored_runs import find_runs

    write_whole(epath.Path(output), render(find_runs(flags.runs, flags.data_path), metrics))
    print(output)


if __name__ == "__main__":
    main()
