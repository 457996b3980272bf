"""Writes a text for each record of a file: one line each, in the file's order.

examples:
  python -m d2t_jax.generate --input=products.csv
  python -m d2t_jax.generate --model=runs/a --input=records.jsonl --output=texts.txt
  python -m d2t_jax.generate --model=runs/a --input=products.xlsx --output=described.xlsx
  python -m d2t_jax.generate --model=runs/a --input=products.csv --output=described.csv --update

A command with an --output that was stopped goes on where it was when you run it again.
"""

import argparse
import contextlib
import dataclasses
import logging
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from d2t_jax import command, memory, runtime
from d2t_jax.data.readers import InputFile, check_path
from d2t_jax.errors import require
from d2t_jax.metrics import learned
from d2t_jax.outputs import resuming, texts, updating
from d2t_jax.outputs.output_file import OutputFile, open_output
from d2t_jax.systems import chat
from d2t_jax.systems.base import GUARDS
from d2t_jax.systems.patterns import is_patterns_file
from d2t_jax.systems.wording import BUILT_IN, is_wording

_logger = logging.getLogger("d2t_jax")
_SETTINGS = {
    "decode.beam_size": "1 is greedy search",
    "decode.length_penalty": "higher favours longer texts",
    "decode.n_best": "texts for each input, in the `candidates` of a .jsonl output",
    "decode.temperature": "above 0, sample instead of searching",
    "decode.top_k": "sample among this many tokens",
    "decode.top_p": "sample among the tokens that hold this much probability",
    "decode.seed": "the seed of sampling",
    "decode.mbr": "choose among the beams, or the --n_best samples, by their expected score on "
    "this metric, such as chrf, or by the `checker`",
    "decode.length_margin": "tokens that a text may have beyond twice its input's",
    "decode.batch_size": "inputs in flight on each device, or requests to a chat server",
    "decode.precision": "auto, float32, bfloat16 or int8",
    "decode.exact": "search without int8, a shortlist or an early stop, as float32 does",
    "text.max_tokens": "the longest input that is accepted",
    "prompt.examples": "for a language model: a file of records with texts, to show it",
    "prompt.shots": "how many of those it is shown",
    "prompt.instruction": "for a language model: the tone, length or language that you want",
}
_EDITING = {
    "edit.templates": "files of templates, instead of the run's own",
    "edit.language_model": "the GPT-2 that picks templates and edits, or none",
    "edit.force_keep": "off, tags or whole",
    "edit.discard": "drop an edit that loses a value",
    "edit.mend": "drop an edit that breaks the text",
    "edit.keep_words": "add and delete only linking words and repeats",
    "edit.group_facts": "false keeps the input's order of facts",
    "edit.split_clauses": "split a text into clauses before it is edited",
    "order.by": "none, gold (as the first reference) or predicted (by the run's ordering model)",
    "edit.boldness": "above 0 edits more, below 0 less",
    "edit.candidates": "choose among this many edits and the unedited text",
    "edit.choose_by": "fluency (GPT-2 chooses) or check (the first edit that passes it)",
    "edit.pointer_beam": "the width of the search for the order of words",
}


def main() -> None:
    parser = command.Parser("generate", __doc__)
    parser.add_argument(
        "--model",
        default=BUILT_IN,
        metavar="RUN|EXPORT|HUB_ID|NAME.patterns|NAME.lexicon|URL",
        help="default: the built-in wording, which is English and needs no model",
    )
    parser.add_model_name()
    parser.add_argument(
        "--input",
        required=True,
        metavar="FILE",
        help=f"{command.FORMATS}; - for standard input",
    )
    parser.add_argument(
        "--output",
        metavar="FILE",
        help="default: standard output. A .jsonl gets each record with its text, and a .csv, .tsv, "
        ".xlsx or .parquet the table with a column added",
    )
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace an existing --output, after saving any edits",
    )
    parser.add_argument(
        "--update",
        action="store_true",
        help="write texts only for the rows that are new or have changed since --output was "
        "written, and keep the others with their edits. --input may be that same file",
    )
    parser.add_argument(
        "--key",
        type=command.names,
        default=(),
        metavar="COLUMN[,COLUMN]",
        help="what tells --update which row is which (default: the subject if it is unique, or "
        "else a column that is)",
    )
    parser.add_argument(
        "--guard",
        choices=GUARDS,
        help="verified delivers a model's text only if it passes d2t check, and else the built-in "
        "wording. strict checks only values. default: verified, unless the run has a decode.guard",
    )
    parser.add_argument(
        "--nlgi",
        nargs="?",
        const=learned.NLI_MODEL,
        metavar="MODEL",
        help="also name the texts that an entailment model doubts",
    )
    parser.add_file_flags()
    settings = parser.add_argument_group("settings (by default the model's own)")
    for key, meaning in _SETTINGS.items():
        settings.add_argument(f"--{key.partition('.')[2]}", dest=key, metavar="X", help=meaning)
    editing = parser.add_argument_group("for an editing system")
    editing.add_argument(
        "--explain", action="store_true", help="show each step, or add `steps` to a .jsonl output"
    )
    for key, meaning in _EDITING.items():
        flag = key.removeprefix("edit.").replace(".", "_")
        editing.add_argument(f"--{flag}", dest=key, metavar="X", help=meaning)
    parser.add_platform()
    command.run(parser, _run)


def _run(flags: argparse.Namespace) -> None:
    memory.collect_garbage_seldom()
    check_path(Path(flags.input).expanduser())
    with open_output(flags.output, flags.input, flags.overwrite, flags.update) as output:
        if flags.update:
            updating.check_output(output)
        _generate(flags, output)


def _generate(flags: argparse.Namespace, output: OutputFile) -> None:
    overrides = {
        key: value for key in _SETTINGS | _EDITING if (value := getattr(flags, key)) is not None
    }
    if "prompt.examples" in overrides:  # Its columns are named by the same flags as the input's.
        overrides |= command.file_keys(flags)
    server = chat.server_at(flags.model, flags.model_name)
    is_neural = not (is_patterns_file(flags.model) or is_wording(flags.model))
    is_neural &= not (server and flags.guard)  # Of a server's guards, only `verified` computes.
    if is_neural or flags.guard == "verified" or flags.nlgi:
        runtime.start(flags.platform)

    from d2t_jax.guard import guarded
    from d2t_jax.systems.saved_model import SavedModel

    model = (
        SavedModel.served(server, overrides) if server else SavedModel.open(flags.model, overrides)
    )
    options = model.file_options(command.file_keys(flags))
    source = (
        updating.open_input(flags.input, options)
        if flags.update
        else InputFile(flags.input, options)
    )
    guard = flags.guard or model.guard
    language = options.language or model.profile.language
    profile = dataclasses.replace(model.profile, language=language)
    with memory.explain_out_of_memory(memory.DECODING_CURE):
        system = guarded(
            model.load(),
            guard,
            profile,
            flags.nlgi,
            always_check=output.holds_records,
        )
        require(
            overrides.get("decode.n_best", "1") == "1"
            or output.holds_records
            or model.config.decode.mbr is not None,
            "Plain output has one line for each input. For --n_best, give an --output that ends "
            "in .jsonl.",
        )
        require(
            system.explains or not flags.explain,
            "Only an editing system has steps to show. Leave out --explain.",
        )
        author = texts.Author(
            system, resuming.model_digest(model), guard, flags.nlgi, flags.explain
        )
        with _told_if_stopped() if output.final else contextlib.nullcontext():
            if flags.update:
                updating.update(author, source, output, flags.key, flags.overwrite)
            else:
                if flags.key and (output.holds_table or output.holds_records):
                    updating.check_key(author, source, output, flags.key)
                texts.write(author, source, output, flags.key)


@contextlib.contextmanager
def _told_if_stopped() -> Iterator[None]:
    """All finished windows are on the disk at any moment, so SIGTERM has nothing to wait for."""
    message = "Stopped. The texts so far are saved, and the same command goes on from there."

    def stop(number: int, _: object) -> None:
        with contextlib.suppress(OSError):
            os.write(2, f"{message}\n".encode())
        os._exit(128 + number)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except KeyboardInterrupt:
        _logger.warning(message)
        raise
    finally:
        signal.signal(signal.SIGTERM, before)


if __name__ == "__main__":
    main()
