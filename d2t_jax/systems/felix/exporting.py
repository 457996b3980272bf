"""FELIX's two networks as StableHLO."""

import functools
import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from d2t_jax.models import bert, felix, hub
from d2t_jax.models.felix import Ids
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.felix.editor import Felix
from d2t_jax.systems.felix.settings import EditSettings
from d2t_jax.systems.felix.tagging import tag_and_point
from d2t_jax.systems.saved_model import EXPORT_VERSION


def write(model: Felix, settings: EditSettings, folder: Path) -> None:
    shape, vocabulary = model.shape, model.vocabulary
    tagger, inserter = felix.graphdef(shape), bert.graphdef(shape.bert)

    def tag(weights: Weights, tokens: Ids, rules: Ids) -> tuple[Ids, Float[Array, "rows n n"]]:
        boldness = jnp.array([settings.boldness], jnp.float32)
        found = tag_and_point(tagger.bind(weights), boldness, _segments(tokens), tokens, rules)
        return found[:, :, 0, 0].astype(jnp.int32), found[:, :, 0, 1:]

    def insert(weights: Weights, tokens: Ids, types: Ids) -> Float[Array, "rows n vocab"]:
        network = inserter.bind(weights)
        return network.logits(network(tokens, _segments(tokens), types).states[-1])

    lengths = {
        "tagger": settings.window,
        "inserter": min(2 * settings.window, shape.bert.max_length),
    }
    lower = functools.partial(jax.export.export, platforms=("cpu", "cuda", "tpu"))
    for name, run, plan in (("tagger", tag, tagger), ("inserter", insert, inserter)):
        ids = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, {lengths[name]}"), jnp.int32)
        exported = lower(jax.jit(run))(plan.shapes, ids, ids)
        (folder / f"{name}.stablehlo").write_bytes(exported.serialize())
        hub.save_tensors(folder / f"{name}.safetensors", getattr(model, name))
    stored = {"format_version": EXPORT_VERSION, "system": "editing", "lengths": lengths}
    (folder / "stablehlo.json").write_text(json.dumps(stored, indent=2) + "\n")
    vocabulary.tokenizer.save(str(folder / "tokenizer.json"))
    shutil.copyfile(Path(__file__).with_name("felix_card.md"), folder / "README.md")


def _segments(tokens: Ids) -> Ids:
    return (tokens > 0).astype(jnp.int32)
