"""The whole decode as StableHLO, with a script that runs it."""

import dataclasses
import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from jaxtyping import Array, Int

from d2t_jax.decoding.programs import decode_batch
from d2t_jax.models.families import graphdef
from d2t_jax.nn.weights import Weights
from d2t_jax.runs.loading import EXPORT_VERSION
from d2t_jax.systems.seq2seq.system import Model

_SHORTEST_SOURCE = 64


def write(model: Model, folder: Path) -> None:
    """One program for each input length, with any batch size. Weights are its first argument."""
    plan = graphdef(model.shape)

    @jax.jit
    def decode(weights: Weights, tokens: Int[Array, "batch source"]) -> Int[Array, "batch target"]:
        return decode_batch(plan.bind(weights), tokens, model.decode).tokens[:, 0]

    longest = model.codec.settings.max_tokens
    lengths = sorted({min(longest, _SHORTEST_SOURCE << n) for n in range(longest.bit_length())})
    for length in lengths:
        tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, {length}"), jnp.int32)
        exported = jax.export.export(decode, platforms=("cpu", "cuda", "tpu"))(plan.shapes, tokens)
        (folder / f"decode_{length}.stablehlo").write_bytes(exported.serialize())
    weights = {name: np.asarray(weight) for name, weight in model.weights.items()}
    safetensors.numpy.save_file(weights, folder / "weights.safetensors")
    settings = {
        "format_version": EXPORT_VERSION,
        "lengths": lengths,
        "text": dataclasses.asdict(model.codec.settings),
    }
    (folder / "stablehlo.json").write_text(json.dumps(settings, indent=2) + "\n")
    shutil.copyfile(Path(__file__).with_name("run_stablehlo.py"), folder / "run.py")
