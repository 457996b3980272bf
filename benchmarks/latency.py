"""The time of one record through a loaded `Generator`, and whether any call compiles again.

    python -m benchmarks.latency --model=runs/a --data_path=data/webnlg_2020

The inputs are those of `peer_generate --limit`, which with --batch_size=1 times a peer alike.
"""

import argparse
import json
import statistics
import time

import jax

import d2t_jax
from d2t_jax.data.records import Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split, spread

_COMPILING = "/jax/core/compile/backend_compile_duration"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data_path", help="a local copy of WebNLG 2020")
    parser.add_argument("--limit", type=int, default=40)
    parser.add_argument("--guard", default="off")
    flags = parser.parse_args()
    records = spread(load_split(DataSettings(path=flags.data_path), "test"), flags.limit)
    generator, events = d2t_jax.load(flags.model), list[str]()

    def seconds(record: Record) -> float:
        started = time.perf_counter()
        generator.generate(record, guard=flags.guard)
        return time.perf_counter() - started

    def note(event: str, duration_secs: float, **_: object) -> None:
        events.append(event)

    first = seconds(records[0])
    jax.monitoring.register_event_duration_secs_listener(note)
    times = list(map(seconds, records))
    large = seconds(Record(tuple(fact for x in records for fact in x.facts)[:20]))
    figures = {
        "first_call_seconds": first,
        "mean_seconds": statistics.mean(times),
        "median_seconds": statistics.median(times),
        "seconds_for_20_facts": large,
        "later_compilations": events.count(_COMPILING),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
