"""What each mode of the guard gives and costs, on one split of a run's data.

python -m benchmarks.guard --model=runs/a --split=dev --texts=guarded.jsonl
"""

import argparse
import collections
import json
import time
from pathlib import Path

from benchmarks import harness
from d2t_jax import command, runtime
from d2t_jax.data import splits
from d2t_jax.metrics.scoring import score
from d2t_jax.runs.lifecycle import load_system
from d2t_jax.systems.run_folder import RunFolder


def _measure(flags: argparse.Namespace) -> None:
    runtime.start()
    data = RunFolder(flags.model).manifest().config.data
    records = splits.spread(splits.load_test(data, flags.split), flags.size)
    protocol, metrics = splits.default_protocol(data), ["bleu", "chrf", "stated", "invented"]
    rows: list[harness.Figures] = [{"facts": record.facts} for record in records]
    for guard in flags.guards:
        started = time.perf_counter()  # Loading and compiling count, as they do for a user.
        outputs = list(load_system(flags.model, guard=guard).stream(records))
        seconds, texts = time.perf_counter() - started, [output.text for output in outputs]
        figures = {
            **score(texts, records, protocol, metrics, breakdowns=False).overall,
            "marked": sum(bool(output.review) for output in outputs),
            "methods": collections.Counter(output.method for output in outputs),
            "fallbacks": collections.Counter(x.fallback.partition(":")[0] for x in outputs),
        }
        harness.show({"guard": guard, "seconds": seconds, **figures})
        for row, output in zip(rows, outputs, strict=True):
            row[guard] = [output.method, output.text, output.review, output.fallback]
    if flags.texts:
        flags.texts.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    parser = harness.parser("guard", __doc__, with_data=False)
    parser.add_argument("--model", required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--size", type=int, help="inputs, evenly spread (default: all)")
    parser.add_argument("--guards", type=command.names, default="off,strict,verified")
    parser.add_argument("--texts", type=Path, help="a file for each input's texts, to read")
    harness.run(parser, _measure)
