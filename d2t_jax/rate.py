"""Writes a blind sample of runs' texts for people to rate, or tallies a filled one.

example:
  python -m d2t_jax.rate --model=runs/a,runs/b --output=sheet.csv
  python -m d2t_jax.rate --tally=sheet.csv
"""

import argparse
import json
import logging
from pathlib import Path

from d2t_jax import command
from d2t_jax.errors import require
from d2t_jax.studies import ratings


def main() -> None:
    parser = command.Parser("rate", __doc__)
    add = parser.add_argument_group("to make a sheet").add_argument
    add("--model", metavar="RUN[,RUN]", help="runs that were scored on the same inputs")
    add("--output", metavar="FILE.csv", help="its key is written beside it, as FILE.key.json")
    add("--size", type=int, default=100, metavar="N", help="inputs to sample (default: 100)")
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--data_path", metavar="PATH", help="where the runs' data is now, if it has moved")
    add = parser.add_argument_group("to tally one").add_argument
    add("--tally", metavar="FILE", help="a sheet with yes or no in its columns")
    add("--key", metavar="FILE", help="default: the one beside the sheet")
    add("--encoding", metavar="NAME", help="of a CSV file that is not UTF-8, such as cp1252")
    add("--json", action="store_true", help="print one JSON object")
    command.run(parser, _rate)


def _rate(flags: argparse.Namespace) -> None:
    require(
        bool(flags.model) == bool(flags.output) != bool(flags.tally),
        "Give --model and --output to make a sheet, or --tally to count a filled one.",
    )
    (_tally if flags.tally else _sample)(flags)


def _sample(flags: argparse.Namespace) -> None:
    require(flags.size >= 1, "--size must be at least 1.")
    ratings.check_free(sheet := Path(flags.output).expanduser())

    from d2t_jax.studies.stored_runs import stored_predictions

    records, texts = stored_predictions(command.names(flags.model), flags.data_path)
    rows = ratings.write_sheet(sheet, records, texts, flags.size, flags.seed)
    logging.getLogger("d2t_jax").info(
        "%s has %d texts. Write yes or no under %s. Keep %s from the raters.",
        *(sheet, rows, " and ".join(ratings.QUESTIONS), ratings.key_file(sheet)),
    )


def _tally(flags: argparse.Namespace) -> None:
    from d2t_jax.metrics.scoring import aligned

    sheet = Path(flags.tally).expanduser()
    require(sheet.is_file(), f"There is no sheet at {sheet}. Check the path.")
    found = ratings.tally(
        sheet, Path(flags.key or ratings.key_file(sheet)).expanduser(), flags.encoding
    )
    if flags.json:
        print(json.dumps({x: {q: n._asdict() for q, n in its.items()} for x, its in found.items()}))
    else:
        rows = [
            [x, *(f"{n.faulty} of {n.rated}" for n in its.values())] for x, its in found.items()
        ]
        print(aligned([["system", *ratings.QUESTIONS], *rows]))


if __name__ == "__main__":
    main()
