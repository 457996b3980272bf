"""Drafts a table's few sentences as a patterns file, to be read, corrected and given to generate.

The sentences come from the table's example texts, from --examples, and from --model. With none of
these, each column gets one plain line.

examples:
  python -m d2t_jax.patterns --input=products.csv --output=shop.patterns
  python -m d2t_jax.patterns --input=birds.xlsx --examples=described.csv --output=birds.patterns
"""

import argparse
import functools
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from d2t_jax import command, runtime
from d2t_jax.checking import entailment
from d2t_jax.config import Config
from d2t_jax.data.readers import check_path
from d2t_jax.errors import UserError, require
from d2t_jax.systems.patterns import SUFFIX, is_patterns_file

if TYPE_CHECKING:
    from d2t_jax.guard.checks import Check
    from d2t_jax.matching.profile import DataProfile

_logger = logging.getLogger("d2t_jax.patterns")


def main() -> None:
    parser = command.Parser("patterns", __doc__)
    add = parser.add_argument
    add("--input", required=True, metavar="FILE", help=f"the table: {command.FORMATS}")
    add("--output", required=True, metavar=f"NAME{SUFFIX}")
    add("--overwrite", action="store_true", help="replace an existing --output, with your edits")
    add("--examples", metavar="FILE", help="rows with a text each, if --input lacks them")
    add("--model", metavar="RUN|EXPORT|HUB_ID", help="add its verified sentences for some rows")
    add("--sample", type=int, default=60, metavar="N", help="rows for --model (default: 60)")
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
    output = Path(flags.output).expanduser()
    require("://" not in flags.output, "Write --output locally, and copy it to the bucket.")
    require(is_patterns_file(output.name), f"Give an --output that ends in {SUFFIX}.")
    require(
        flags.overwrite or not output.exists(),
        f"{output} exists, and may hold your edits. Choose another --output, or add --overwrite.",
    )
    require(flags.sample > 0, "--sample must be at least 1.")
    check_path(Path(flags.input).expanduser())

    from etils import epath

    from d2t_jax.files import write_whole
    from d2t_jax.guard import guarded
    from d2t_jax.systems.patterns.drafting import table as tables
    from d2t_jax.systems.patterns.drafting.draft import Draft, model_examples
    from d2t_jax.systems.saved_model import SavedModel

    keys = command.file_keys(flags)
    start = functools.cache(lambda: runtime.start(flags.platform))
    if flags.model:
        start()
    model = SavedModel.open(flags.model) if flags.model else None
    options = model.file_options(keys) if model else Config().override(keys).data.file_options
    table = tables.read(flags.input, flags.examples, options)
    has_examples = bool(table.examples)
    if model:
        model = model.shown(list(map(table.to_state, table.examples)))
        system = guarded(model.load(), "verified", model.profile)
        table = table.with_examples(model_examples(table, system, flags.sample))

    def make_check(profile: "DataProfile") -> "Check | None":
        if flags.nli_model.lower() == "none":
            return None
        start()
        return _verifier(profile, flags.nli_model)

    draft = Draft(table, make_check)
    examples = Path(flags.examples or flags.input).expanduser().resolve()
    folder = output.resolve().parent
    is_beside = has_examples and examples.is_relative_to(folder)
    settings = {
        "subject_column": table.options.subject_column,
        "text_column": table.options.text_column,
        "missing": ",".join(table.options.missing),
        "data_path": str(examples.relative_to(folder)) if is_beside else None,
    }
    write_whole(epath.Path(output), draft.text(settings))
    _logger.info("%s", draft.summary(output))
    print(output)


def _verifier(profile: "DataProfile", model: str) -> "Check":
    from d2t_jax.checking.verifier import Verifier

    try:
        return Verifier(profile, model)
    except UserError as error:
        raise UserError(f"{error} --nli_model=none drafts without this model.") from error


if __name__ == "__main__":
    main()
