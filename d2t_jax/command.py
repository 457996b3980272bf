"""What all commands share: flags, logging, and one message for a user's mistake."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from absl import app
from absl import flags as absl_flags
from absl.flags import argparse_flags

from d2t_jax import plugins
from d2t_jax.errors import PluginError, Stopped, UserError

_OVERRIDE_PREFIX = "--config."
_FILE_FLAGS = {
    "subject_column": ("NAME", "what a row is about (default: the first column)"),
    "text_column": ("NAME", "the column of texts (default: text, ref, reference or target)"),
    "columns": ("NAME[,NAME]", "the columns to state (default: all others)"),
    "missing": ("TEXT[,TEXT]", "what a cell holds when it has no value, such as NA,-"),
    "group_by": (
        "NAME[,NAME]",
        "one record for the rows that share it, with their numbers summed up",
    ),
    "records": ("PATH", "where a JSON file has its records, or . if it is one (default: found)"),
    "header_row": ("N[,M]", "the header's row, or its two rows (default: below any title)"),
    "sheet": ("NAME", "the sheet of an XLSX file that has several"),
    "encoding": ("NAME", "of a file that is not UTF-8, such as cp1252"),
    "language": (
        "CODE",
        "of the texts, such as de (default: detected), and to read from XML or RDF",
    ),
}
FORMATS = "CSV, TSV, XLSX, Parquet, JSON Lines, DART .json, WebNLG .xml, N-Triples or Turtle"


class Parser(argparse_flags.ArgumentParser):
    """One command's own flags. `description` is the command's docstring, with its example."""

    def __init__(self, verb: str, description: str | None) -> None:
        super().__init__(
            prog=f"python -m d2t_jax.{verb}",
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            inherited_absl_flags=None,
        )
        self._takes_overrides = False
        self.add_argument(
            "--plugin",
            action="extend",
            type=names,
            default=[],
            metavar="FILE|MODULE",
            help="Python that registers a linearization, loss, metric, check... May be repeated",
        )

    def add_overrides(self) -> None:
        """Gathers every --config.SECTION.KEY=VALUE in `overrides`."""
        self._takes_overrides = True

    def add_config(self) -> None:
        self.add_overrides()
        self.add_argument(
            "--config",
            required=True,
            metavar="NAME|FILE",
            help="a bundled config or a Python file; --config.SECTION.KEY=VALUE changes one key",
        )

    def add_file_flags(self) -> None:
        """`file_keys` gives them as the keys of `data` that they stand for."""
        files = self.add_argument_group("for your own files")
        for name, (metavar, meaning) in _FILE_FLAGS.items():
            files.add_argument(f"--{name}", metavar=metavar, help=meaning)
        files.add_argument("--skip_invalid", action="store_true", help="go on past a bad record")
        files.add_argument(
            "--verbatim", action="store_true", help="keep notes, totals and cells such as NA"
        )

    def add_model_name(self) -> None:
        self.add_argument(
            "--model_name",
            metavar="NAME",
            help="for a --model that is the URL of an OpenAI-compatible server: which of its "
            "models (default: its only one). Rows are sent there, with any key in OPENAI_API_KEY",
        )

    def add_platform(self) -> None:
        """A command that computes passes `platform` on to `runtime.start`."""
        self.add_argument(
            "--platform",
            choices=("gpu", "tpu", "cpu"),
            help="compute on this hardware, or stop if it is absent (default: the best there is)",
        )

    def parse(self, argv: list[str]) -> argparse.Namespace:
        overrides, others = {}, []
        remaining = iter(argv[1:])
        for argument in remaining:
            if self._takes_overrides and argument.startswith(_OVERRIDE_PREFIX):
                key, equals, value = argument.removeprefix(_OVERRIDE_PREFIX).partition("=")
                if not equals and (value := next(remaining, "--")).startswith("--"):
                    self.error(f"{argument} needs a value, as in {argument}=VALUE")
                overrides[key] = value
            else:
                others.append(argument)
        # Our libraries read absl's own flags, which must therefore count as parsed.
        absl_flags.FLAGS(argv[:1])
        return self.parse_args(others, argparse.Namespace(overrides=overrides))

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See {self.prog} --help.\n")


def names(value: str) -> list[str]:
    """The items of a flag that takes several."""
    return [name.strip() for name in value.split(",") if name.strip()]


def file_keys(flags: argparse.Namespace) -> dict[str, object]:
    given = {name: getattr(flags, name) for name in _FILE_FLAGS}
    keys = {f"data.{name}": value for name, value in given.items() if value is not None}
    return keys | {f"data.{x}": True for x in ("skip_invalid", "verbatim") if getattr(flags, x)}


def run(parser: Parser, command: Callable[[argparse.Namespace], None]) -> None:
    """Runs `command` as an absl program."""

    def main(flags: argparse.Namespace) -> None:
        _log_to_stderr()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        try:
            for origin in flags.plugin:
                plugins.load(origin)
            command(flags)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has had enough, as with `| head`. Python would flush again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(128 + signal.SIGPIPE)
        except (UserError, PluginError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except Stopped as stop:
            print(stop, file=sys.stderr)
            sys.exit(128 + stop.signal)

    app.run(main, flags_parser=parser.parse)


def _log_to_stderr() -> None:
    """Shows our own progress plainly, and only the errors of the libraries below."""
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    logging.getLogger().setLevel(logging.ERROR)
    # Orbax logs a failure with a traceback from each of its threads, and then raises it.
    for name in ("absl", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    sys.unraisablehook = _unless_loop_is_closed
    # JAX's bridge warns when the machine has an accelerator that JAX cannot use.
    for name, level in (("d2t_jax", logging.INFO), ("jax._src.xla_bridge", logging.WARNING)):
        logger = logging.getLogger(name)
        logger.handlers = [logging.StreamHandler()]
        logger.setLevel(level)
        logger.propagate = False


def _unless_loop_is_closed(unraisable: "sys.UnraisableHookArgs") -> None:
    """After a failed save or restore, Orbax's other transfers report to a loop that is gone."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)
