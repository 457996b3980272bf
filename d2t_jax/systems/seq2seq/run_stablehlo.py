"""Runs the export that this file lies in. Needs jax, flatbuffers, safetensors and tokenizers.

echo '{"triples": [["Ada_Lovelace", "birthPlace", "London"]]}' | python run.py
"""

import functools
import json
import sys
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
import tokenizers
from linearization import linearize
from stand_ins import StandIns, restore

FOLDER = Path(__file__).parent


@functools.cache
def program(length: int) -> jax.stages.Wrapped:
    stored = (FOLDER / f"decode_{length}.stablehlo").read_bytes()
    return jax.jit(jax.export.deserialize(bytearray(stored)).call)


def main() -> None:
    settings = json.loads((FOLDER / "stablehlo.json").read_bytes())
    ids = settings["special_ids"]
    weights = jax.device_put(safetensors.numpy.load_file(FOLDER / "weights.safetensors"))
    tokenizer = tokenizers.Tokenizer.from_file(str(FOLDER / "tokenizer.json"))
    own = FOLDER / "source_tokenizer.json"
    source_tokenizer = tokenizers.Tokenizer.from_file(str(own)) if own.exists() else tokenizer
    source_tokenizer.encode_special_tokens = True
    stand_ins = StandIns(tokenizer.get_vocab())
    for line in filter(bytes.strip, sys.stdin.buffer):
        record = json.loads(line, parse_int=str, parse_float=str)
        if "triples" in record:
            source = linearize(record["triples"], settings["text"]["linearization"])
        else:
            source = " ".join(record["source"].split())
        source = settings["text"]["prefix"] + source
        facts = record.get("triples") if (FOLDER / "plugins.json").exists() else None
        source, originals = (
            stand_ins.hide(source, facts) if settings["text"]["stand_ins"] else (source, {})
        )
        tokens = source_tokenizer.encode(source).ids
        fitting = [length for length in settings["lengths"] if length >= len(tokens)]
        if not fitting:
            sys.exit(
                f"An input has {len(tokens)} tokens, and the limit is {settings['lengths'][-1]}."
            )
        padded = np.array([tokens + [ids["pad"]] * (fitting[0] - len(tokens))], np.int32)
        written = program(fitting[0])(weights, padded)[0].tolist()
        if ids["eos"] not in written:
            print("The next text hit the length limit, and may be unfinished.", file=sys.stderr)
        print(" ".join(restore(tokenizer.decode(written), originals).splitlines()))


if __name__ == "__main__":
    main()
