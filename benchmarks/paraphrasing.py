"""Paraphrasing of WebNLG's texts, by our BART and by transformers in batches sorted by length.

    python -m benchmarks.paraphrasing --model=runs/paraphraser --data_path=data/webnlg_2020

Both sides search with three beams and rank them alike. Compiling is timed apart.
"""

import argparse
import dataclasses
import functools
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import transformers

from benchmarks import peer
from d2t_jax import runtime
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.strategies import paraphrase
from d2t_jax.data.records import Record
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split, spread
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.systems.seq2seq.augmenting import load_paraphraser
from d2t_jax.systems.seq2seq.exports import export
from d2t_jax.systems.seq2seq.system import Seq2Seq


@dataclasses.dataclass
class _Transformers:
    model: Any
    tokenizer: Any
    search: DecodeSettings
    batch_size: int

    def __call__(self, texts: Sequence[str]) -> list[list[str]]:
        ordered = sorted(texts, key=lambda x: len(self.tokenizer.encode(x)))
        beams = self.search.beams
        found: dict[str, list[str]] = {}
        for start in range(0, len(ordered), self.batch_size):
            some = ordered[start : start + self.batch_size]
            sources = self.tokenizer(some, padding=True, return_tensors="pt")
            outputs = self.model.generate(
                **sources,
                num_beams=beams,
                num_return_sequences=beams,
                max_new_tokens=self.search.length_limit(sources.input_ids.shape[1]),
            )
            written = self.tokenizer.batch_decode(outputs, skip_special_tokens=True)
            found |= {text: written[i * beams : (i + 1) * beams] for i, text in enumerate(some)}
        return [found[text] for text in texts]


def _ours(system: Seq2Seq, texts: Sequence[str]) -> list[list[str]]:
    outputs = system.stream(Record((), source=text) for text in texts)
    return [[candidate.text for candidate in output.candidates] for output in outputs]


def measure(flags: argparse.Namespace) -> dict[str, Any]:
    runtime.start()
    records = spread(load_split(DataSettings(path=flags.data_path), "train"), flags.texts)
    texts = [" ".join(record.references[0].split()) for record in records]
    model = load_paraphraser(AugmentSettings(paraphrase_model=flags.model))
    system = Seq2Seq(model)
    started = time.perf_counter()
    ours = paraphrase(functools.partial(_ours, system), texts)
    compiling = system.engine.compile_seconds
    rate = len(texts) / (time.perf_counter() - started - compiling)
    results = {"ours": {"texts_per_second": rate, "compile_seconds": compiling}}
    with tempfile.TemporaryDirectory() as folder:
        export(model, "hf", Path(folder))
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        for dtype in flags.torch_dtypes:
            bart = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=dtype)
            engine = _Transformers(bart, tokenizer, model.decode, flags.batch_size)
            engine(texts[:1])
            started = time.perf_counter()
            theirs = paraphrase(engine, texts)
            results[dtype] = {
                "texts_per_second": len(texts) / (time.perf_counter() - started),
                "copies_equal_to_ours": sum(
                    a[0] == b[0] for a, b in zip(ours, theirs, strict=True)
                ),
            }
    return results


if __name__ == "__main__":
    parser = peer.parser(__doc__)
    parser.add_argument("--model", required=True, help="a run of the config paraphraser_webnlg")
    parser.add_argument("--texts", type=int, default=256)
    parser.add_argument("--batch_size", type=int, default=32, help="of transformers")
    parser.add_argument("--torch_dtypes", nargs="*", default=["float32", "bfloat16"])
    peer.run(parser.parse_args(), measure)
