"""Turns structured data into text.

usage: d2t COMMAND [FLAGS]

  train      fine-tune a model and score it
  patterns   draft a table's few sentences, to read and edit
  generate   write a text for each record of a file
  check      say whether texts are true to their data
  evaluate   score texts against references
  export     save a run for transformers, or as StableHLO
  prepare    fetch a config's data and models, and count the data
  benchmark  measure the speed of training or generation
  augment    show or save augmented copies of texts
  sweep      train a grid of configs, and compare them
  analyze    show what an editor learned from, how it tags and what it writes
  rate       sample texts for people to rate, or tally their ratings
  report     write one HTML page about runs or a sweep

`d2t COMMAND --help` shows a command's flags.
"""

import importlib
import sys

import d2t_jax
from d2t_jax.errors import unknown

_COMMANDS = (
    *("train", "patterns", "generate", "check", "evaluate", "export", "prepare"),
    *("benchmark", "augment", "sweep", "analyze", "rate", "report"),
)


def main() -> None:
    verb = sys.argv.pop(1) if len(sys.argv) > 1 else "--help"
    if verb in ("-h", "--help"):
        print(__doc__, end="")
    elif verb == "--version":
        print(d2t_jax.__version__)
    elif verb in _COMMANDS:
        importlib.import_module(f"d2t_jax.{verb}").main()
    else:
        print(f"error: {unknown('command', verb, _COMMANDS)}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
