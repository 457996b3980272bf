"""Trains T5 on WebNLG 2020 with transformers, on the CPU or a GPU, and reports its speed.

    python -m benchmarks.torch_train --variant=best --steps=20
    python -m benchmarks.torch_train --device=cuda --batch_size=512 --pad_to=8 --compile
    python -m benchmarks.torch_train --variant=best --minutes=15 --save=runs/peer

A variant is a set of defaults, and any flag overrides them.
"""

import argparse
import itertools
import math
import random
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import torch.fx.experimental._config
import transformers
from tqdm import tqdm

from benchmarks import harness
from d2t_jax import command, memory
from d2t_jax.data.records import Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.settings import TextSettings
from d2t_jax.inputs.tokenizer import PAD, Tokenizer
from d2t_jax.models.hub import locate

# Both use fused AdamW, which is the default of transformers' Trainer. A pool of 1,200 batches
# holds a whole epoch, and cuts padding from 55% of the tokens to 3%.
VARIANTS = {
    "stock": {"bfloat16": False, "pool": 1, "keep_memory": False},
    "best": {"bfloat16": True, "pool": 1200, "keep_memory": True},
}
NO_LABEL = -100
_ROW_MULTIPLE = 128
_STEPS_TO_RELEASE = 100
"""Batches of ever new shapes leave holes in the memory that is kept: 24 GB in 15 minutes."""


class Pair(NamedTuple):
    source: list[int]
    target: list[int]


class Batch(NamedTuple):
    """Padded rows on the device, and the number of real tokens on each side."""

    sources: torch.Tensor
    labels: torch.Tensor
    source_tokens: int
    target_tokens: int
    positions: int
    """The tokens and the padding."""


class Trainer:
    """Trains all weights of a T5."""

    def __init__(self, folder: Path, flags: argparse.Namespace) -> None:
        self.flags = flags
        self.forward = self.model = self.load(folder).train().to(flags.device)
        if flags.compile:
            # Two sizes that are equal by chance in the first batch must not share one symbol.
            torch.fx.experimental._config.use_duck_shape = False
            self.forward = torch.compile(self.model, dynamic=True, backend=flags.compile)
        self._trained = [weight for weight in self.model.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.AdamW(
            self._trained, weight_decay=flags.weight_decay, fused=True
        )

    def load(self, folder: Path) -> torch.nn.Module:
        self.tokenizer = Tokenizer.from_pretrained(folder)
        model = transformers.T5ForConditionalGeneration.from_pretrained(
            folder, dropout_rate=self.flags.dropout, attn_implementation=self.flags.attention
        )
        if self.tokenizer.size > model.config.vocab_size:
            model.resize_token_embeddings(self.tokenizer.size, pad_to_multiple_of=_ROW_MULTIPLE)
        return model

    def records(self) -> Sequence[Record]:
        return load_split(DataSettings(path=self.flags.data_path), "train")

    def pairs(self) -> list[Pair]:
        codec, encode = TextCodec(self.tokenizer, TextSettings()), self.tokenizer.encode_by_words
        return [
            Pair(encode(example.source), encode(target))
            for example in map(codec.example, self.records())
            for target in example.targets
        ]

    def collate(self, pairs: Sequence[Pair]) -> Batch:
        sources, targets = zip(*pairs, strict=True)
        padded = self.padded(sources, PAD), self.padded(targets, NO_LABEL)
        positions = sum(rows.numel() for rows in padded)
        return Batch(*padded, sum(map(len, sources)), sum(map(len, targets)), positions)

    def loss(self, batch: Batch) -> torch.Tensor:
        return self.forward(
            input_ids=batch.sources,
            attention_mask=batch.sources != PAD,
            labels=batch.labels,
            use_cache=False,
        ).loss

    def step(self, batch: Batch, learning_rate: float) -> torch.Tensor:
        """Returns the loss as a tensor, since reading it would make the host wait for a GPU."""
        with torch.autocast(self.flags.device, torch.bfloat16, enabled=self.flags.bfloat16):
            loss = self.loss(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._trained, 1.0)
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss.detach()

    def flops(self, source_tokens: int, target_tokens: int) -> int:
        """Counts the products of real tokens with weights, as `d2t benchmark` does."""
        on_source = ("encoder.", "EncDecAttention.k", "EncDecAttention.v")
        products = 0
        for name, layer in self.model.named_modules():
            if isinstance(layer, torch.nn.Linear):
                tokens = source_tokens if any(x in name for x in on_source) else target_tokens
                products += tokens * layer.weight.numel()
        return 6 * products

    def padded(self, rows: Sequence[list[int]], filler: int) -> torch.Tensor:
        width = max(map(len, rows))
        width += -width % self.flags.pad_to
        padded = [row + [filler] * (width - len(row)) for row in rows]
        return torch.tensor(padded, device=self.flags.device)


def measure(flags: argparse.Namespace, kind: type[Trainer] = Trainer) -> harness.Figures:
    torch.set_num_threads(flags.threads)
    torch.manual_seed(flags.seed)
    rng = random.Random(flags.seed)
    trainer = kind(locate(flags.model).folder, flags)
    pairs = trainer.pairs()
    first_epoch = epoch(pairs, flags.batch_size, flags.pool, rng)

    def sample(count: int) -> list[Batch]:
        """These are collated ahead of the clock, as a data loader's workers would do it."""
        return [trainer.collate(batch) for batch in representative(first_epoch, count, rng)]

    # Untimed steps take the compilation and the first allocations. At rate 0 they move no weight.
    warm_up, started = sample(flags.warmup_steps), time.perf_counter()
    for batch in warm_up if flags.compile else ():
        trainer.step(batch, 0.0)
        torch.cuda.empty_cache()  # Other processes may use the GPU until this one has its turn.
    compile_seconds = time.perf_counter() - started
    harness.wait_for_turn(flags)
    for batch in warm_up:
        trainer.step(batch, 0.0).item()

    work: Iterable[tuple[Batch, float]]
    if flags.minutes:
        epochs = (epoch(pairs, flags.batch_size, flags.pool, rng) for _ in itertools.count())
        rates = _rates(flags.learning_rate, flags.warmup_share, 60 * flags.minutes)
        work = zip(map(trainer.collate, itertools.chain.from_iterable(epochs)), rates, strict=False)
    else:
        work = [(batch, flags.learning_rate) for batch in sample(flags.steps)]
    result = _train(trainer, work) | {"compile_seconds": round(compile_seconds, 1)}
    if flags.device == "cuda":
        result["peak_memory_bytes"] = torch.cuda.max_memory_allocated()

    if flags.save:
        trainer.model.save_pretrained(flags.save)
        (flags.save / "tokenizer.json").write_text(trainer.tokenizer.serialized, encoding="utf-8")
    return result


def epoch(pairs: Sequence[Pair], size: int, pool: int, rng: random.Random) -> list[list[Pair]]:
    """Returns every pair once. Lengths are matched within `pool` batches, so 1 is random order."""
    batches = []
    for pooled in _chunks(rng.sample(pairs, len(pairs)), pool * size):
        # Sorting in two levels cuts the padding of sources and of targets alike.
        pooled.sort(key=lambda pair: len(pair.source))
        for band in _chunks(pooled, math.isqrt(-(-len(pooled) // size)) * size):
            batches += _chunks(sorted(band, key=lambda pair: len(pair.target)), size)
    rng.shuffle(batches)
    return batches


def representative(batches: list[list[Pair]], count: int, rng: random.Random) -> list[list[Pair]]:
    """Chooses batches at even quantiles of size. Random ones could all be short, or all long."""
    ordered = sorted(batches, key=_positions)
    chosen = [ordered[(2 * i + 1) * len(ordered) // (2 * count)] for i in range(count)]
    rng.shuffle(chosen)
    return chosen


def _positions(batch: list[Pair]) -> int:
    return len(batch) * sum(max(map(len, side)) for side in zip(*batch, strict=True))


def _chunks(pairs: list[Pair], size: int) -> list[list[Pair]]:
    return [pairs[start : start + size] for start in range(0, len(pairs), size)]


def _rates(peak: float, warmup_share: float, seconds: float) -> Iterator[float]:
    """Yields learning rates by the clock: up to `peak`, then down to zero, where they end."""
    start = time.perf_counter()
    while (done := (time.perf_counter() - start) / seconds) < 1:
        yield peak * (
            done / warmup_share if done < warmup_share else (1 - done) / (1 - warmup_share)
        )


def _train(trainer: Trainer, work: Iterable[tuple[Batch, float]]) -> harness.Figures:
    examples = source_tokens = target_tokens = positions = 0
    losses, start = [], time.perf_counter()
    for batch, learning_rate in tqdm(work, unit="step", mininterval=10):
        losses.append(trainer.step(batch, learning_rate))
        examples += len(batch.sources)
        source_tokens += batch.source_tokens
        target_tokens += batch.target_tokens
        positions += batch.positions
        if len(losses) % _STEPS_TO_RELEASE == 0:
            memory.release_freed_memory()
    losses = torch.stack(losses).tolist()  # This waits for the last step.
    seconds = time.perf_counter() - start
    return {
        "examples_per_second": examples / seconds,
        "tflops": trainer.flops(source_tokens, target_tokens) / seconds / 1e12,
        "padding_share": round(1 - (source_tokens + target_tokens) / positions, 3),
        "examples": examples,
        "seconds": seconds,
        "losses": [round(loss, 4) for loss in losses],
    }


def parser(name: str, description: str | None, model: str) -> command.Parser:
    """The flags that every trainer takes."""
    flags = harness.peer_parser(name, description)
    add = flags.add_argument
    add("--model", default=model, help="a hub id or a folder")
    add("--batch_size", type=int, default=32)
    add("--seed", type=int, default=0)
    add("--steps", type=int, default=20, help="timed steps, spread over the range of lengths")
    add("--warmup_steps", type=int, default=2, help="untimed steps; --steps of them see each shape")
    add("--learning_rate", type=float, default=1e-3)
    add("--weight_decay", type=float, default=0.0)
    add("--bfloat16", action=argparse.BooleanOptionalAction, help="autocast the products")
    add("--pool", type=int, help="group by length within this many batches; 1 is random order")
    add("--pad_to", type=int, default=1, help="a multiple for lengths, which makes fewer shapes")
    add("--attention", choices=["sdpa", "eager"], default="sdpa")
    add("--compile", nargs="?", const="inductor", metavar="BACKEND", help="use torch.compile")
    add("--threads", type=int, default=harness.CORES)
    return flags


if __name__ == "__main__":
    flags = parser("torch_train", __doc__, "google-t5/t5-small")
    add = flags.add_argument
    add("--variant", choices=VARIANTS, default="best")
    add("--dropout", type=float, default=0.1)
    add("--minutes", type=float, help="train this long, in place of --steps")
    add("--warmup_share", type=float, default=0.05, help="of --minutes, with a rising rate")
    add("--save", type=Path, help="a folder for the trained model")
    flags.set_defaults(**VARIANTS[flags.parse_args().variant])
    harness.run_peer(flags, measure)
