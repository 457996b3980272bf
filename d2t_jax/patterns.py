"""Drafts a table's few sentences as a patterns file, to be read, corrected and given to generate.

The sentences come from the table's example texts, from --examples, and from --model. With none of
these, each column gets one plain line. A chat server's model writes the lines itself, and they are
tried on every row.

examples:
  python -m d2t_jax.patterns --input=products.csv --output=shop.patterns
  python -m d2t_jax.patterns --input=birds.xlsx --examples=described.csv --output=birds.patterns
  python -m d2t_jax.patterns --input=birds.xlsx --model=http://localhost:8080/v1 --output=b.patterns
"""

import argparse
import dataclasses
import functools

from d2t_jax import command, runtime
from d2t_jax.checking import entailment
from d2t_jax.systems.patterns import SUFFIX


def main() -> None:
    parser = command.Parser("patterns", __doc__)
    add = parser.add_argument
    add("--input", required=True, metavar="FILE", help=f"the table: {command.FORMATS}")
    add("--output", required=True, metavar=f"NAME{SUFFIX}")
    add("--overwrite", action="store_true", help="replace an existing --output, with your edits")
    add("--examples", metavar="FILE", help="rows with a text each, if --input lacks them")
    add(
        "--model",
        metavar="URL|RUN|EXPORT|HUB_ID",
        help="a chat server writes the lines. Any other model adds its sentences for some rows",
    )
    parser.add_model_name()
    add("--instruction", metavar="TEXT", help="for a chat server: the tone or language you want")
    add("--sample", type=int, default=60, metavar="N", help="rows for a local model (default: 60)")
    add(
        "--nli_model",
        default=entailment.MODEL,
        metavar="HUB_ID|FOLDER|none",
        help=f"the entailment model that checks rare wordings (default: {entailment.MODEL})",
    )
    parser.add_file_flags()
    parser.add_platform()
    command.run(parser, _run)


def _run(flags: argparse.Namespace) -> None:
    from d2t_jax.runs.drafting import DraftJob

    job = DraftJob(
        **{each.name: getattr(flags, each.name) for each in dataclasses.fields(DraftJob)}
    )
    print(job.run(command.file_keys(flags), functools.cache(lambda: runtime.start(flags.platform))))


if __name__ == "__main__":
    main()
