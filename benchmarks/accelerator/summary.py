"""Turns the content of results.json into a page of Markdown, with each goal beside its figure."""

from collections.abc import Iterable, Mapping
from typing import Any

from benchmarks.harness import table

Parts = Mapping[str, Mapping[str, Any]]

_TIMES_PYTORCH, _SHARE_OF_PEAK, _INPUT_RATE = 3, 0.4, 100_000
_PHASES = ("start", "compiling", "input", "steps", "saves", "evaluation")


def markdown(results: Mapping[str, Any]) -> str:
    parts = results["parts"]
    # A figure counts only if its part's own checks have passed.
    passed = {name: part for name, part in parts.items() if part["status"] == "passed"}
    is_judged = results["platform"] == "gpu" and not results["small"]
    sections = {
        "Parts": _outcomes(parts),
        "Main job": _main_job(parts.get("main_job", {})),
        "Agreement with the CPU": _agreement(parts),
        "Training": _training(passed, is_judged),
        "Decoding": _decoding(passed),
        "Input": _input(passed, is_judged),
    }
    blocks = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([f"# d2t_jax on {results['device']}", _setting(results), *blocks]) + "\n"


def _setting(results: Mapping[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    lines = [f"The host has {results['cores']} cores, and runs {versions}."]
    if results["data"]:
        lines.append(f"The data is {results['data']}.")
    else:
        lines.append(
            "**No --data was given, so the bundled quickstart data stands in for WebNLG.**"
        )
    if results["small"]:
        lines.append("**The sizes are those of --small, so the speeds say nothing of real work.**")
    if results["train_flags"]:
        lines.append(f"Our timed training has the extra flags `{results['train_flags']}`.")
    return "\n".join(lines)


def _outcomes(parts: Parts) -> str:
    rows = [[name, part["status"], part.get("wall_seconds", "")] for name, part in parts.items()]
    errors = [
        f"**{name}** ({key.replace('_', ' ')}):\n\n    " + part[key].strip().replace("\n", "\n    ")
        for name, part in parts.items()
        for key in ("rehearsal_error", "error")
        if key in part
    ]
    return "\n\n".join([table(["Part", "Status", "Seconds"], rows), *errors])


def _main_job(job: Mapping[str, Any]) -> str:
    sentences = {
        "step_saved_at_SIGTERM": "SIGTERM stopped training at step {step_saved_at_SIGTERM}.",
        "step_saved_at_SIGKILL": "SIGKILL left the checkpoint of step {step_saved_at_SIGKILL}.",
        "bleu": "Training ended at step {steps} with test BLEU {bleu}. The dev loss went from "
        "{dev_losses[0]:.3f} to {dev_losses[1]:.3f}.",
        "final_test": "Decoding the {final_test[inputs]} test inputs took "
        "{final_test[seconds]:.1f} s, with loading and compiling.",
        "evaluated_bleu": "`evaluate` gave BLEU {evaluated_bleu}.",
        "export_inputs": "The export wrote what `generate` writes for {export_texts_equal} of "
        "{export_inputs} inputs.",
    }
    text = "\n".join(sentence.format_map(job) for key, sentence in sentences.items() if key in job)
    rows = [
        [
            f"{start['first_step']} to {start['last_step']}",
            *(f"{start['seconds'].get(phase, 0):.1f}" for phase in _PHASES),
            f"{sum(start['programs'].values())} ({start['cache_hits']} from the cache)",
        ]
        for start in job.get("starts", ())
    ]
    if not rows:
        return text
    return (
        f"{text}\n\nThe table gives the seconds of each start but the killed one. Other parts ran "
        "at the same time, unless `--only=main_job` was given.\n\n"
        + table(["Steps", *map(str.capitalize, _PHASES), "Programs"], rows)
    )


def _agreement(parts: Parts) -> str:
    rows = [
        [
            *(each["subject"], each["reference"]),
            "not finite" if each["error"] is None else f"{each['error']:.2g}",
            *(f"{each['tolerance']:g}", "yes" if each["agrees"] else "**no**"),
        ]
        for part in parts.values()
        for each in part.get("comparisons", ())
    ]
    return table(["What", "Compared with", "Error", "Tolerance", "Agrees"], rows)


def _training(parts: Parts, is_judged: bool) -> str:
    rows, goals = [], []
    for model in _models(parts, "train"):
        sides = {side: parts.get(f"{model}.train.{side}") for side in ("ours", "eager", "compiled")}
        ours, *peers = sides.values()
        for side, part in sides.items():
            if part:
                name = "d2t_jax" if side == "ours" else f"PyTorch, {side}"
                rows.append([model, name, *_training_cells(part, ours)])
        # One of the peer's two forms alone might be the slower one.
        ratio = None
        if ours and all(peers):
            ratio = ours["examples_per_second"] / max(x["examples_per_second"] for x in peers if x)
        goal = f"{_TIMES_PYTORCH}× the faster PyTorch"
        goals.append([model, goal, *_verdict(ratio, "{:.2f}×", _TIMES_PYTORCH, is_judged)])
        peak = f" ({ours['peak_tflops']:g} TFLOP/s, {ours['peak_source']})" if ours else ""
        share = ours["flop_utilization"] if ours else None
        goal = f"{_SHARE_OF_PEAK:.0%} of peak{peak}"
        goals.append([model, goal, *_verdict(share, "{:.1%}", _SHARE_OF_PEAK, is_judged)])
    header = ["Model", "Side", "Examples/s", "Share of peak", "Padding", "Peak GiB", "Compiling, s"]
    tables = table(header, rows), table(["Model", "Goal", "Figure", "Met"], goals)
    return "\n\n".join(filter(None, tables))


def _training_cells(part: Mapping[str, Any], ours: Mapping[str, Any] | None) -> list[str]:
    share = part.get("flop_utilization")
    if share is None and ours:
        share = part["tflops"] / ours["peak_tflops"]
    return [
        f"{part['examples_per_second']:,.0f}",
        "" if share is None else f"{share:.1%}",
        f"{part['padding_share']:.1%}",
        f"{part['peak_memory_bytes'] / 2**30:.1f}",
        f"{part.get('first_compile_seconds', part['compile_seconds']):.0f}",
    ]


def _decoding(parts: Parts) -> str:
    rows = []
    for model in _models(parts, "decode"):
        sides = (parts.get(f"{model}.decode.{side}", {}) for side in ("ours", "transformers"))
        ours, theirs = (side.get("inputs_per_second") for side in sides)
        cells = (f"{rate:,.0f}" if rate else "" for rate in (ours, theirs))
        rows.append([model, *cells, f"{ours / theirs:.2f}×" if ours and theirs else ""])
    rates = table(["Model", "d2t_jax, inputs/s", "transformers, inputs/s", "Ratio"], rows)
    return rates and f"Both sides use 4 beams, bfloat16 and one output length.\n\n{rates}"


def _input(parts: Parts, is_judged: bool) -> str:
    if "input" not in parts:
        return ""
    cells = _verdict(parts["input"]["examples_per_second"], "{:,.0f}", _INPUT_RATE, is_judged)
    return table(["Goal", "Figure", "Met"], [[f"{_INPUT_RATE:,} examples/s", *cells]])


def _verdict(figure: float | None, form: str, goal: float, is_judged: bool) -> list[str]:
    if figure is None:
        return ["missing", "unknown"]
    met = "yes" if figure >= goal else "**no**"
    return [form.format(figure), met if is_judged else "not judged"]


def _models(parts: Parts, work: str) -> Iterable[str]:
    return dict.fromkeys(name.partition(".")[0] for name in parts if f".{work}." in name)
