"""Analyses an editing run: edits in its data, predicted and gold tags, and connectives.

example:
  python -m d2t_jax.analyze --model=runs/felix
"""

import argparse
import dataclasses
import json
import logging
from pathlib import Path

from d2t_jax import command, runtime
from d2t_jax.errors import require


def main() -> None:
    parser = command.Parser("analyze", __doc__)
    add = parser.add_argument
    add("--model", required=True, metavar="RUN", help="a run with model.kind=felix")
    add("--split", metavar="NAME", help="default: the one that the run is scored on")
    add("--size", type=int, default=2000, metavar="N", help="texts of each set (default: 2000)")
    add("--output", metavar="DIR", help="for the tables and plots (default: RUN/analysis)")
    add("--data_path", metavar="PATH", help="where the run's data is now, if it has moved")
    add("--mix_path", metavar="DIR", help="the same for the corpus that was mixed in")
    add("--json", action="store_true", help="print one JSON object")
    parser.add_platform()
    command.run(parser, _analyze)


def _analyze(flags: argparse.Namespace) -> None:
    require(flags.size >= 1, "--size must be at least 1.")
    output = flags.output or f"{flags.model}/analysis"
    require("://" not in output, "Give an --output on a local disk.")
    runtime.start(flags.platform)

    import matplotlib

    from d2t_jax.studies.sweeps.figures import STYLE
    from d2t_jax.systems.felix.analysis import analyze, save, summary
    from d2t_jax.systems.run_folder import RunFolder

    paths = {"data.path": flags.data_path, "mix.path": flags.mix_path}
    moved = {key: path for key, path in paths.items() if path}
    analysis = analyze(RunFolder(flags.model), flags.split, flags.size, moved)
    with matplotlib.rc_context(STYLE):
        save(analysis, Path(output).expanduser())
    print(json.dumps(dataclasses.asdict(analysis)) if flags.json else summary(analysis))
    logging.getLogger("d2t_jax").info("The tables and plots are in %s.", output)


if __name__ == "__main__":
    main()
