"""Decodes the WebNLG 2020 test set with a peer, and reports its speed and BLEU.

    python -m d2t_jax.export --model=runs/small --format=hf --with_data --output=runs/small_hf
    python -m benchmarks.peer_generate --engine=ct2_int8 --model=runs/small_hf

A language model is shown the same --examples as ours. The time covers tokenising, searching and
detokenising, after loading and one small batch.
"""

import argparse
import dataclasses
import functools
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from tqdm import tqdm

from benchmarks import engines, harness
from benchmarks.llama_cpp import LlamaCpp
from d2t_jax.data.readers import read_records
from d2t_jax.data.records import Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import choose_examples, load_split, spread
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.errors import require
from d2t_jax.inputs.chat import ChatCodec, ChatTokenizer
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.settings import PromptSettings, TextSettings
from d2t_jax.inputs.tokenizer import Tokenizer


def measure(flags: argparse.Namespace) -> harness.Figures:
    records = spread(load_split(DataSettings(path=flags.data_path), flags.split), flags.limit)
    codec = _codec(flags)
    search = DecodeSettings(
        flags.beam_size, length_factor=flags.length_factor, length_margin=flags.length_margin
    )
    engine = _engine(flags, search, codec)
    decode = functools.partial(generate, engine, search, codec, flags.batch_size)
    decode(records[:1])
    harness.wait_for_turn(flags)
    if flags.warm_up:
        decode(records)

    start = time.perf_counter()
    texts, tokens = decode(records)
    seconds = time.perf_counter() - start
    return {
        "inputs_per_second": len(records) / seconds,
        "inputs": len(records),
        "output_tokens": tokens,
        "seconds": seconds,
        "bleu": harness.bleu(texts, records),
    }


def generate(
    engine: engines.Engine,
    search: DecodeSettings,
    codec: TextCodec,
    batch_size: int,
    records: Sequence[Record],
) -> tuple[list[str], int]:
    """Returns the texts, and the number of their tokens without the end tokens."""
    examples = [codec.example(record, with_targets=False) for record in records]
    # Longest first, so that parallel workers finish together.
    order = sorted(range(len(examples)), key=lambda i: -examples[i].source_length)
    sources = [codec.source_tokenizer.encode(examples[i].source) for i in order]
    batches = [
        engines.SourceBatch(sources[i : i + batch_size], search.length_limit(len(sources[i])))
        for i in range(0, len(sources), batch_size)
    ]
    outputs = tqdm(engine.search(batches), total=len(order), unit="input", mininterval=10)
    texts, count = [""] * len(examples), 0
    for i, output in zip(order, outputs, strict=True):
        tokens = output[: search.length_limit(examples[i].source_length)]
        length = [*tokens, codec.tokenizer.eos_id].index(codec.tokenizer.eos_id)
        texts[i], count = codec.text(tokens[:length], examples[i]), count + length
    return texts, count


def _codec(flags: argparse.Namespace) -> TextCodec:
    path = flags.model / "d2t.json"  # An export records the settings that it was trained with.
    settings = TextSettings(**json.loads(path.read_bytes())["text"] if path.exists() else {})
    if json.loads((flags.model / "config.json").read_bytes())["model_type"] == "t5":
        return TextCodec(Tokenizer.from_pretrained(flags.model), settings)
    codec = ChatCodec(ChatTokenizer.from_pretrained(flags.model), settings)
    if not flags.examples:
        return codec
    shown = choose_examples(list(read_records(flags.examples)), PromptSettings.shots)
    pairs = [(x.source, x.targets[0]) for x in map(codec.example, shown)]
    chat = dataclasses.replace(codec.tokenizer.chat, examples=pairs)
    return ChatCodec(codec.tokenizer.with_chat(chat), settings)


def _engine(flags: argparse.Namespace, search: DecodeSettings, codec: TextCodec) -> engines.Engine:
    threads = flags.intra_threads or max(1, harness.CORES // flags.inter_threads)
    if flags.engine == "transformers":
        torch.set_num_threads(threads)
        if isinstance(codec, ChatCodec):
            model = _load(transformers.AutoModelForCausalLM, flags)
            return engines.PromptedTransformers(model, search, codec.tokenizer)
        return engines.Transformers(_load(transformers.T5ForConditionalGeneration, flags), search)
    require(flags.device == "cpu", "Only --engine=transformers takes --device=cuda.")
    if flags.engine == "llama_cpp":
        require(isinstance(codec, ChatCodec), "llama.cpp needs a language model.")
        require(search.beam_size == 1, "llama.cpp has no beam search. Give --beam_size=1.")
        assert isinstance(codec.tokenizer, ChatTokenizer)
        return LlamaCpp(flags.model, flags.batch_size, threads, codec.tokenizer)
    dtype = flags.engine.removeprefix("ct2_")
    return engines.CTranslate2(
        flags.model, search, dtype, flags.inter_threads, threads, flags.shortlist
    )


def _load(kind: Any, flags: argparse.Namespace) -> torch.nn.Module:
    return kind.from_pretrained(flags.model, dtype=flags.torch_dtype).to(flags.device)


if __name__ == "__main__":
    parser = harness.peer_parser("peer_generate", __doc__)
    add = parser.add_argument
    add("--engine", choices=["transformers", "ct2_float32", "ct2_int8", "llama_cpp"], required=True)
    add("--model", type=Path, required=True, help="a folder from `export --format=hf`")
    add("--split", default="test")
    add("--limit", type=int, help="decode only this many inputs, evenly spaced")
    add("--batch_size", type=int, default=32)
    add("--beam_size", type=int, default=DecodeSettings.beam_size)
    add("--examples", metavar="FILE", help="records with texts, for a language model")
    add("--inter_threads", type=int, default=1, help="CTranslate2's batches in parallel")
    add("--intra_threads", type=int, help="threads for each batch (default: its share of cores)")
    add("--shortlist", action="store_true", help="give CTranslate2 our list of tokens")
    add("--torch_dtype", choices=["float32", "bfloat16"], default="float32")
    add("--length_factor", type=int, default=DecodeSettings.length_factor, help="as in decode.*")
    add("--length_margin", type=int, default=DecodeSettings.length_margin, help="as in decode.*")
    add("--warm_up", action="store_true", help="decode all inputs once before the clock starts")
    harness.run_peer(parser, measure)
