"""Scores a file of predictions against references, or trained runs on one of their splits.

examples:
  python -m d2t_jax.evaluate --predictions=outputs.txt --references=test.jsonl
  python -m d2t_jax.evaluate --predictions=old.txt,new.txt --references=test.jsonl --metrics=bleu
  python -m d2t_jax.evaluate --model=runs/a,runs/b --split=dev --json
  python -m d2t_jax.evaluate --model=shop.patterns --references=products.csv
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from d2t_jax import command, runtime
from d2t_jax.config import Config
from d2t_jax.errors import UserError, require
from d2t_jax.metrics import learned, printing, scoring, significance
from d2t_jax.metrics.metric import PROTOCOLS
from d2t_jax.metrics.predictions import read_predictions, read_references
from d2t_jax.systems import chat
from d2t_jax.systems.base import GUARDS
from d2t_jax.systems.patterns import is_patterns_file

_DECODING_FLAGS = ("beam_size", "length_penalty", "batch_size", "precision", "mbr")
_MODEL_FLAGS = {
    "bertscore_model": f"a BERT or RoBERTa, as NAME[:LAYER] (default: {learned.BERTSCORE_MODEL})",
    "bleurt_model": f"default: {learned.BLEURT_MODEL}",
    "nli_model": f"for nlgi (default: {learned.NLI_MODEL})",
    "language_model": f"for perplexity (default: {learned.LANGUAGE_MODEL})",
}
_OPTIONS = (*_MODEL_FLAGS, "templates", "aliases")


def main() -> None:
    parser = command.Parser("evaluate", __doc__)
    files = parser.add_argument_group("to score files")
    files.add_argument(
        "--predictions",
        type=_paths,
        metavar="FILE[,FILE]",
        help="one file for each system, tested against the first: lines of text "
        "(- for standard input), the E2E challenge's .tsv, or a .jsonl or table from generate",
    )
    files.add_argument(
        "--references",
        type=_paths,
        metavar="FILE[,FILE]",
        help=f"records ({command.FORMATS}), or parallel text files",
    )
    parser.add_file_flags()
    run = parser.add_argument_group("to score a run")
    run.add_argument(
        "--model",
        metavar="RUN[,RUN]|NAME.patterns",
        help="folders that train wrote, tested against the first; or patterns, to be scored on a "
        "table of --references",
    )
    run.add_argument(
        "--split", metavar="NAME", help="a split of the run's data (default: data.test_split)"
    )
    run.add_argument("--data_path", metavar="PATH", help="where that data is now, if it has moved")
    run.add_argument("--guard", choices=GUARDS, help="as in generate (default: off)")
    run.add_argument(
        "--precision", help="float32 (the default), bfloat16, or int8 with all shortcuts"
    )
    run.add_argument("--beam_size", type=int, metavar="N", help="default: the run's own")
    run.add_argument("--length_penalty", type=float, metavar="X", help="default: the run's own")
    run.add_argument("--mbr", metavar="METRIC", help="as in generate")
    run.add_argument("--batch_size", type=int, metavar="N", help="inputs in flight on each device")
    parser.add_argument(
        "--protocol",
        metavar="NAME",
        help=f"one of {', '.join(PROTOCOLS)} (default: the run's own; for files, that of the "
        f"challenge whose references they are, else {scoring.DEFAULT_PROTOCOL})",
    )
    parser.add_argument(
        "--metrics",
        type=command.names,
        default=",".join(scoring.DEFAULT_METRICS),
        metavar="NAME[,NAME]",
        help=f"any of {', '.join(scoring.METRICS)} (default: %(default)s)",
    )
    for name, meaning in _MODEL_FLAGS.items():
        parser.add_argument(f"--{name}", metavar="HUB_ID|DIR", help=meaning)
    parser.add_argument(
        "--templates",
        type=command.names,
        metavar="FILE[,FILE]",
        help="how nlgi and sari say a fact: files, or kasner:webnlg (default: one plain sentence)",
    )
    parser.add_argument(
        "--aliases",
        metavar="RUN",
        help="stated and invented accept what this run's training texts call a value "
        "(default: none, or with --guard those of --model)",
    )
    parser.add_argument(
        "--resamples",
        type=int,
        default=significance.DEFAULT_RESAMPLES,
        metavar="N",
        help="of the bootstrap that compares several systems (default: %(default)s)",
    )
    parser.add_argument("--per_example", action="store_true", help="add each input's scores")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_platform()
    command.run(parser, _evaluate)


def _evaluate(flags: argparse.Namespace) -> None:
    _check_mode(flags)
    require(not chat.is_url(flags.model or ""), chat.NOT_FROM_A_FILE)
    is_run = flags.model and not is_patterns_file(flags.model)
    if is_run or flags.platform or _taken(flags) & _MODEL_FLAGS.keys():
        runtime.start(flags.platform)
    scoring.check_names(flags.protocol, flags.metrics, **_given(flags, _OPTIONS))
    results = (_score_runs if is_run else _score_patterns if flags.model else _score_files)(flags)
    show = printing.as_json if flags.json else printing.as_text
    print(show(results, flags.resamples, flags.per_example))


def _score_files(flags: argparse.Namespace) -> dict[str, scoring.Scores]:
    reading = Config().override(command.file_keys(flags)).data.file_options
    records, usual, skipped = read_references(flags.references, reading)
    scoring.check_references(records, flags.metrics)
    protocol = scoring.choose_protocol(flags.protocol, records, flags.references, usual)
    # Every file is read before any is scored, so that a fault in the last one shows at once.
    systems = {
        str(path): read_predictions(path, records, reading, skipped) for path in flags.predictions
    }
    options = _options(flags, None)
    return {
        name: scoring.score(texts, records, protocol, flags.metrics, True, **options)
        for name, texts in systems.items()
    }


def _score_runs(flags: argparse.Namespace) -> dict[str, scoring.Scores]:
    from d2t_jax.runs.lifecycle import check_comparable, evaluate_run

    # The name of one run may have a comma in it.
    names = [] if Path(flags.model).exists() else command.names(flags.model)
    names = names or [flags.model]
    if len(names) > 1:
        check_comparable(names, flags.split, flags.protocol, flags.data_path)
    decoding = {f"decode.{name}": x for name, x in _given(flags, _DECODING_FLAGS).items()}
    # Every run's values are matched alike, or its aliases would decide the comparison.
    guard, options = flags.guard or "off", _options(flags, names[0])
    return {
        name: evaluate_run(
            name,
            flags.split,
            flags.protocol,
            flags.metrics,
            decoding,
            flags.data_path,
            guard,
            **options,
        )
        for name in names
    }


def _score_patterns(flags: argparse.Namespace) -> dict[str, scoring.Scores]:
    from d2t_jax.runs import pattern_scores
    from d2t_jax.systems.saved_model import SavedModel

    model = SavedModel.open(flags.model)
    path = str(flags.references[0]) if flags.references else flags.data_path
    records = pattern_scores.scored_rows(model, path, command.file_keys(flags))
    scoring.check_references(records, flags.metrics)
    texts = pattern_scores.texts_for(model, records, flags.guard or "off")
    protocol = scoring.choose_protocol(flags.protocol, records)
    options = {"aliases": model.profile.matcher()} | _options(flags, flags.model)
    return {flags.model: scoring.score(texts, records, protocol, flags.metrics, True, **options)}


def _options(flags: argparse.Namespace, model: str | None) -> dict[str, object]:
    options = _given(flags, _OPTIONS)
    if name := flags.aliases or (flags.guard not in (None, "off") and model):
        from d2t_jax.systems.saved_model import SavedModel

        options["aliases"] = SavedModel.open(name).profile.matcher()
    return options


def _check_mode(flags: argparse.Namespace) -> None:
    """Refuses a flag that would have no effect."""
    models = [] if Path(flags.model or "").exists() else command.names(flags.model)
    if len(models) > 1 and any(map(is_patterns_file, models)):
        raise UserError("Only runs are compared. For patterns, generate and give --predictions.")
    if flags.model and is_patterns_file(flags.model):
        for name in _given(flags, ("predictions", "split", *_DECODING_FLAGS)):
            raise UserError(f"--{name} does not apply to a patterns file. Remove it.")
        if len(flags.references or ()) + bool(flags.data_path) > 1:
            raise UserError("Patterns are scored on one table. Give one file as --references.")
    elif flags.model and (flags.predictions or flags.references):
        raise UserError(
            "--model is scored on its own data, and takes no --predictions or --references. "
            "For other data, run generate and score its output."
        )
    elif flags.model and (keys := command.file_keys(flags)):
        flag = min(keys).removeprefix("data.")
        raise UserError(f"--model reads its data as it did in training. Remove --{flag}.")
    if not flags.model and not (flags.predictions and flags.references):
        raise UserError("Give both --predictions and --references, or else --model.")
    if not flags.model and (
        idle := _given(flags, ("split", "data_path", "guard", *_DECODING_FLAGS))
    ):
        raise UserError(f"--{min(idle)} applies only to --model. Remove it to score files.")
    for name in _given(flags, _OPTIONS).keys() - _taken(flags):
        takers = [key for key, metric in scoring.METRICS.items() if name in metric.options]
        raise UserError(f"--{name} has no effect unless --metrics includes {takers[0]}.")
    if flags.resamples < 2:
        raise UserError("--resamples must be at least 2.")


def _taken(flags: argparse.Namespace) -> set[str]:
    known = [scoring.METRICS[name] for name in flags.metrics if name in scoring.METRICS]
    return {option for metric in known for option in metric.options}


def _given(flags: argparse.Namespace, names: Sequence[str]) -> dict[str, object]:
    return {name: value for name in names if (value := getattr(flags, name)) is not None}


def _paths(value: str) -> list[Path]:
    # A shell expands no ~ after = or a comma.
    return [Path(name).expanduser() for name in command.names(value)]


if __name__ == "__main__":
    main()
