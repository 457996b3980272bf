"""Decodes the WebNLG 2020 test set with a peer, and reports its speed and BLEU.

    python -m d2t_jax.export --model=runs/small --format=hf --output=runs/small_hf
    python -m benchmarks.peer_generate --engine=ct2_int8 --model=runs/small_hf

The time covers tokenising, searching and detokenising, after loading and one small batch.
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from benchmarks import engines, peer
from d2t_jax.data.records import Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.settings import TextSettings
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.metrics.scoring import score

_SEARCH = DecodeSettings(beam_size=4, length_penalty=1.0, length_factor=2, length_margin=32)


def measure(flags: argparse.Namespace) -> dict[str, Any]:
    records = load_split(DataSettings(path=flags.data_path), "test")
    if flags.limit:
        records = records[:: max(1, len(records) // flags.limit)][: flags.limit]
    codec = TextCodec(Tokenizer.from_pretrained(flags.model), _text_settings(flags.model))
    engine = _engine(flags)
    generate(engine, codec, records[:1], flags.batch_size)

    start = time.perf_counter()
    texts = generate(engine, codec, records, flags.batch_size)
    seconds = time.perf_counter() - start
    return {
        "inputs_per_second": len(records) / seconds,
        "inputs": len(records),
        "seconds": seconds,
        "bleu": score(texts, records, metrics=["bleu"], breakdowns=False).overall["bleu"],
    }


def generate(
    engine: engines.Engine, codec: TextCodec, records: Sequence[Record], batch_size: int
) -> list[str]:
    examples = [codec.example(record, with_targets=False) for record in records]
    # Longest first, so that parallel workers finish together.
    order = sorted(range(len(examples)), key=lambda i: -examples[i].source_length)
    sources = [codec.tokenizer.encode(examples[i].source) for i in order]
    requests = [
        engines.SourceBatch(sources[i : i + batch_size], _SEARCH.length_limit(len(sources[i])))
        for i in range(0, len(sources), batch_size)
    ]
    outputs = tqdm(engine.search(requests), total=len(order), unit="input", mininterval=10)
    texts = [""] * len(examples)
    for i, tokens in zip(order, outputs, strict=True):
        limit = _SEARCH.length_limit(examples[i].source_length)
        texts[i] = codec.text(tokens[:limit], examples[i])
    return texts


def _text_settings(export: Path) -> TextSettings:
    """Those that the model was trained with, where the export records them."""
    path = export / "d2t.json"
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    return TextSettings(**stored.get("text", {}))


def _engine(flags: argparse.Namespace) -> engines.Engine:
    if flags.engine == "transformers":
        threads = flags.intra_threads or peer.CORES
        return engines.Transformers(flags.model, _SEARCH, flags.torch_dtype, threads)
    threads = flags.intra_threads or max(1, peer.CORES // flags.inter_threads)
    dtype = flags.engine.removeprefix("ct2_")
    return engines.CTranslate2(flags.model, _SEARCH, dtype, flags.inter_threads, threads)


def _flags() -> argparse.Namespace:
    parser = peer.parser(__doc__)
    add = parser.add_argument
    add("--engine", choices=["transformers", "ct2_float32", "ct2_int8"], required=True)
    add("--model", type=Path, required=True, help="a folder from `export --format=hf`")
    add("--limit", type=int, help="decode only this many inputs, evenly spaced")
    add("--batch_size", type=int, default=32)
    add("--inter_threads", type=int, default=1, help="CTranslate2's batches in parallel")
    add("--intra_threads", type=int, help="threads for each batch (default: its share of cores)")
    add("--torch_dtype", choices=["float32", "bfloat16"], default="float32")
    return parser.parse_args()


if __name__ == "__main__":
    peer.run(_flags(), measure)
