"""Measures the share of a training step that erasing pieces takes.

    python -m benchmarks.erasing --config=t5_small_webnlg --data_path=webnlg_2020

The step is compiled with erasing and without, and the two take turns on the same batches, copies
included. Their difference can drown in a step's noise, so erasing is also timed alone, as is the
marking of words on the host, which runs ahead of the step.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax

from benchmarks import peer
from d2t_jax import runtime
from d2t_jax.augmentation.erasing import PieceEraser
from d2t_jax.config import load_config
from d2t_jax.data.splits import load_split
from d2t_jax.systems.seq2seq import seq2seq_recipe
from d2t_jax.systems.seq2seq.augmenting import augment
from d2t_jax.systems.seq2seq.finetuning import Seq2SeqTask
from d2t_jax.training.parallelism import Parallelism
from d2t_jax.training.step import Clock


def measure(flags: argparse.Namespace) -> dict[str, Any]:
    runtime.start()
    keys: dict[str, object] = {"augment.strategy": "erase", "augment.erase_form": "pieces"}
    keys |= {"augment.erase_side": flags.side, "data.train_size": flags.train_size}
    keys |= {"data.path": flags.data_path} if flags.data_path else {}
    config = load_config(flags.config, keys)
    records = load_split(config.data, "train")
    shape, codec, weights, _ = seq2seq_recipe(config).initial_checkpoint(records)
    task = Seq2SeqTask(config, shape, codec, records, copies=augment(config, records, codec).copies)
    devices = Parallelism(task, config.train)
    state = devices.initial_state(weights())
    clock = Clock.at(0, config.train.learning_rate / 10)
    epoch = task.batches(0, devices.share)
    tokenizer = codec.source_tokenizer if flags.side == "source" else codec.tokenizer
    erase = jax.jit(PieceEraser(tokenizer.pieces, config.augment).__call__)

    def step(batch: Any) -> Any:
        nonlocal state
        if not devices.is_prepared(rows := devices.rows(batch)):
            devices.prepare(state, rows, clock)
        state, report = devices.step(state, rows, clock)
        return report

    timings: dict[str, list[float]] = {name: [] for name in ("with", "without", "alone", "fill")}
    for index in range(flags.steps):
        timings["fill"].append(_seconds(epoch.__getitem__, index % len(epoch)))
        marked = epoch[index % len(epoch)]
        turns = [
            ("with", marked),
            ("without", marked._replace(source_words=None, target_words=None)),
        ]
        for name, batch in turns[:: 1 if index % 2 else -1]:
            if not devices.is_prepared(devices.rows(batch)):
                _seconds(step, batch)
            timings[name].append(_seconds(step, batch))
        row_keys = jax.random.split(jax.random.key(index), len(marked.source))
        timings["alone"].append(min(_seconds(erase, marked, row_keys) for _ in range(2)))

    ratios = [a / b for a, b in zip(timings["with"], timings["without"], strict=True)]
    median = {name: statistics.median(values) for name, values in timings.items()}
    return {
        "step_seconds": median["with"],
        "step_seconds_without_erasing": median["without"],
        "share_by_difference": statistics.median(ratios) - 1,
        "share_by_difference_standard_error": statistics.stdev(ratios) / len(ratios) ** 0.5,
        "erasing_seconds": median["alone"],
        "share_alone": median["alone"] / median["with"],
        "host_seconds_to_fill_a_batch": median["fill"],
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
    }


def _seconds(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    jax.block_until_ready(work(*arguments))
    return time.perf_counter() - started


def _flags() -> argparse.Namespace:
    parser = peer.parser(__doc__)
    add = parser.add_argument
    add("--config", default="t5_small_webnlg")
    add("--side", choices=["target", "source"], default="target")
    add("--train_size", type=int, default=2000, help="pairs that the batches are drawn from")
    add("--steps", type=int, default=20, help="of each kind")
    flags = parser.parse_args()
    if flags.steps < 2:
        parser.error("--steps must be at least 2")
    return flags


if __name__ == "__main__":
    peer.run(_flags(), measure)
