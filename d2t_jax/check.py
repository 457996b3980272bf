"""Says whether each text of a file is true to its data, whoever wrote it.

The exit status is 1 if any text is not ok.

examples:
  python -m d2t_jax.check --input=texts.jsonl
  python -m d2t_jax.check --input=products.xlsx --text_column=blurb --output=checked.xlsx
"""

import argparse
import json
import logging
import sys
from pathlib import Path

from d2t_jax import command, memory, runtime
from d2t_jax.checking import entailment, verifier
from d2t_jax.checking.registered import with_registered
from d2t_jax.data.readers import InputFile, check_path
from d2t_jax.outputs import checked_files, progress
from d2t_jax.outputs.output_file import open_output
from d2t_jax.systems import chat

_logger = logging.getLogger("d2t_jax.check")


def main() -> None:
    parser = command.Parser("check", __doc__)
    parser.add_argument(
        "--input", required=True, metavar="FILE", help=f"{command.FORMATS}; - for standard input"
    )
    parser.add_argument(
        "--output",
        metavar="FILE",
        help="a .jsonl, .csv, .tsv, .xlsx or .parquet gets each record with ok, score and faults "
        "added (default: a line for each text on standard output)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing --output")
    parser.add_argument(
        "--model",
        metavar="RUN|EXPORT|NAME.patterns|URL",
        help="also accept the wordings that this model has, and read tables as it does. "
        "A chat server is asked as a second judge",
    )
    parser.add_model_name()
    parser.add_argument(
        "--allow_missing",
        action="store_true",
        help="a text that only leaves values out is ok; they are still listed",
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="print each record as a line of JSON, or with --output, print the counts as JSON",
    )
    parser.add_argument(
        "--nli_model",
        default=entailment.MODEL,
        metavar="HUB_ID|FOLDER",
        help=f"the entailment model (default: {entailment.MODEL})",
    )
    parser.add_file_flags()
    parser.add_platform()
    command.run(parser, _run)


def _run(flags: argparse.Namespace) -> None:
    memory.collect_garbage_seldom()
    check_path(Path(flags.input).expanduser())
    server = chat.server_at(flags.model, flags.model_name)
    with open_output(flags.output, flags.input, flags.overwrite) as output:
        runtime.start(flags.platform)
        model = None if server else flags.model
        profile, options = checked_files.settings(model, command.file_keys(flags))
        source = InputFile(flags.input, options.for_checking())
        size = source.size()
        own = verifier.Verifier(profile, flags.nli_model, flags.allow_missing)
        check = with_registered(chat.with_second_judge(own, server))
        tally = checked_files.VerdictCounts()
        with progress.shown(size, to_file=bool(output.path)) as shown:
            results = tally.counting(checked_files.results(check, source), shown)
            checked_files.write(results, output, source, flags.json)
    if server:
        server.log_usage()
    _logger.info("%s", tally)
    if flags.json and output.path:
        print(json.dumps(tally.as_json()))
    if tally.ok < tally.texts:
        sys.stdout.flush()
        sys.exit(1)


if __name__ == "__main__":
    main()
