"""What the guard gives and costs, on one split of a run's data.

python -m benchmarks.guard --model=runs/a --split=dev --texts=guarded.jsonl
"""

import argparse
import collections
import json
import time
from pathlib import Path

from d2t_jax import runtime
from d2t_jax.data import splits
from d2t_jax.metrics import scoring


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--size", type=int, help="inputs, evenly spread (default: all)")
    parser.add_argument("--guards", default="off,rerank,strict")
    parser.add_argument("--texts", type=Path, help="a file for each input's texts, to read")
    flags = parser.parse_args()
    runtime.start()

    from d2t_jax.runs.lifecycle import load_system
    from d2t_jax.systems.run_folder import RunFolder
    from d2t_jax.systems.saved_model import SavedModel

    data = RunFolder(flags.model).manifest().config.data
    records = splits.spread(splits.load_test(data, flags.split), flags.size)
    protocol = splits.default_protocol(data)
    matcher = SavedModel.open(flags.model).knowledge.matcher()
    rows: list[dict[str, object]] = [{"facts": record.facts} for record in records]
    for guard in flags.guards.split(","):
        started = time.perf_counter()  # Loading and compiling count, as they do for a user.
        system = load_system(flags.model, guard=guard)
        outputs = list(system.stream(records))
        seconds, texts = time.perf_counter() - started, [output.text for output in outputs]
        metrics, aliases = ["bleu", "chrf", "stated", "invented"], matcher.aliases
        whole = [matcher.match(x.record.facts, x.text).is_whole for x in outputs]
        plain = [x.method == "template" or 1 in x.group_sizes for x in outputs]
        figures = {
            "guard": guard,
            "seconds": seconds,
            **scoring.score(texts, records, protocol, metrics, False, aliases=aliases).overall,
            "stated_literally": scoring.score(texts, records, protocol, ["stated"]).overall[
                "stated"
            ],
            "whole_texts": 100 * sum(whole) / len(whole),
            "with_template_or_lone_fact": 100 * sum(plain) / len(plain),
            "marked": 100 * sum(bool(output.review) for output in outputs) / len(outputs),
            "methods": collections.Counter(output.method for output in outputs),
        }
        print(json.dumps(figures), flush=True)
        if flags.texts:
            for row, output in zip(rows, outputs, strict=True):
                row[guard] = [output.method, output.text, output.review]
            flags.texts.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
