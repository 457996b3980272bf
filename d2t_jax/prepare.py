"""Fetches a config's data and models for use without a network, and counts the data.

example:
  python -m d2t_jax.prepare --config=t5_small_webnlg
"""

import argparse
import json
import logging

from d2t_jax import command
from d2t_jax.config import load_config
from d2t_jax.errors import UserError
from d2t_jax.systems.registry import recipe_for

_logger = logging.getLogger("d2t_jax")


def main() -> None:
    parser = command.Parser("prepare", __doc__)
    parser.add_config()
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    command.run(parser, _prepare)


def _prepare(flags: argparse.Namespace) -> None:
    config = load_config(flags.config, flags.overrides)

    from d2t_jax.data.splits import statistics

    counts = statistics(config.data)
    if flags.json:
        print(json.dumps(counts))
    else:
        print(f"{'split':<24}{'inputs':>10}{'references':>12}")
        for split, count in counts.items():
            print(f"{split:<24}{count['inputs']:>10,}{count['references']:>12,}")
    recipe_for(config).prepare()
    if recipe_for(config).guard == "verified":
        _fetch_verifier()
    _logger.info("The data and the models are ready.")


def _fetch_verifier() -> None:
    """Training does not need it, so a machine that cannot reach the hub is only warned."""
    from d2t_jax.checking import entailment
    from d2t_jax.models import hub

    try:
        hub.locate(entailment.MODEL)
    except UserError:
        _logger.warning("Cannot get %s. Without it, use --guard=strict.", entailment.MODEL)


if __name__ == "__main__":
    main()
