"""Shows the copies that a config's augment.strategy makes of a file's texts, or saves them.

A change is shown as [-removed-]{+added+}.

example:
  python -m d2t_jax.augment --config=quickstart --config.augment.strategy=erase --input=train.jsonl
"""

import argparse
import json
import logging
import os
import sys

from d2t_jax import command, runtime
from d2t_jax.augmentation.settings import STRATEGIES
from d2t_jax.config import load_config
from d2t_jax.data.readers import read_records, record_to_json
from d2t_jax.errors import require
from d2t_jax.outputs.output_file import OutputFile, open_output


def main() -> None:
    parser = command.Parser("augment", __doc__)
    parser.add_config()
    parser.add_argument(
        "--input",
        required=True,
        metavar="FILE",
        help="records with references, in any format that train reads, or - for standard input",
    )
    parser.add_argument(
        "--output",
        metavar="FILE.jsonl",
        help="save each record with its copies among its references, instead of showing them",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing --output")
    parser.add_file_flags()
    parser.add_platform()
    command.run(parser, _run)


def _run(flags: argparse.Namespace) -> None:
    with open_output(flags.output, flags.input, flags.overwrite) as output:
        _augment(flags, output)


def _augment(flags: argparse.Namespace, output: OutputFile) -> None:
    config = load_config(flags.config, flags.overrides | command.file_keys(flags))
    require(
        bool(config.augment.strategies),
        f"This config makes no copies. Set --config.augment.strategy to {', '.join(STRATEGIES)} "
        "or several of them.",
    )
    require(
        flags.output is None or output.holds_records,
        "Copies are saved as records. Give an --output that ends in .jsonl.",
    )
    records = list(read_records(flags.input, config.data.file_options))
    require(
        any(record.references for record in records),
        f"{flags.input} has no texts to copy. Add a column named text, or give --text_column.",
    )
    runtime.start(flags.platform)

    from d2t_jax.augmentation import preview
    from d2t_jax.systems.seq2seq import seq2seq_recipe
    from d2t_jax.systems.seq2seq.augmenting import augment

    # The model's tokenizer says what is too long, and what a piece is. Its weights play no part.
    recipe = seq2seq_recipe(config.override({"model.pretrained": False}))
    codec = recipe.initial_checkpoint(records).codec
    copies = augment(config, records, codec).copies
    on_host = preview.HostAugmenter(codec, config.augment, config.train.seed)
    spelled = on_host.records(records, copies)
    families = preview.by_record(records, zip(copies, spelled, strict=True))
    if flags.output is None:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        for record, made in families:
            for line in preview.lines(record, made, config.text, colour):
                print(line)
        return
    saved = (each for record, made in families for each in preview.merged(record, made))
    lines = (json.dumps(record_to_json(each), ensure_ascii=False) for each in saved)
    output.write_lines(lines)
    logging.getLogger("d2t_jax").info("The records and their copies are in %s.", flags.output)


if __name__ == "__main__":
    main()
