"""A model family from outside the package, which shares no layer and no special id with T5.

Token 0 is a word, and the last token both ends a text and pads it, as in many language models.
"""

import dataclasses
import json

import jax
import jax.numpy as jnp
import safetensors.numpy
import tokenizers

from d2t_jax.inputs.tokenizer import SpecialIds, Tokenizer
from d2t_jax.models import hub
from d2t_jax.models.registry import ModelConfig, TextModel
from d2t_jax.nn.layers import Linear, normal
from d2t_jax.nn.positions import sinusoids, within_segments

ENTRY_POINTS = "[d2t_jax.families]\ntoy = tests.plugins.toy_family:ToyConfig\n"


@dataclasses.dataclass(frozen=True)
class ToyConfig(ModelConfig):
    width: int

    family = "toy"

    @property
    def special_ids(self):
        return SpecialIds(pad=self.vocabulary - 1, eos=self.vocabulary - 1)

    def build(self, compute, rngs):
        return Toy(self, compute, rngs)

    @classmethod
    def from_hub(cls, stored, tensors, tokens):
        config = cls(tokens, stored["width"])
        return config, lambda: hub.read_weights(config.graphdef().shapes, tensors, str)

    @classmethod
    def read_tokenizer(cls, folder):
        return Tokenizer((folder / "tokenizer.json").read_text(encoding="utf-8"))


class Toy(TextModel):
    """Predicts a token from the one before it, its position, and the sum of the input's words."""

    def __init__(self, config, compute, rngs):
        self.source = normal(rngs, (config.vocabulary, config.width), 0.3)
        self.target = normal(rngs, (config.vocabulary, config.width), 1.0)
        self.output = Linear(config.width, config.vocabulary, compute.dtype, rngs)
        self.config = config

    def target_logits(self, batch, dropout):
        own = batch.target_sources[:, :, None] == batch.source_segments[:, None, :]
        summary = own @ self.source[...][batch.source]
        return self._logits(summary, batch.inputs, within_segments(batch.target_segments))

    def prefill(self, tokens, mask):
        return mask[:, None] @ self.source[...][tokens]

    def empty_cache(self, rows, entries):
        return None

    def step(self, source, cache, tokens, positions, lineage):
        return self._logits(source, tokens, positions[:, None]), cache

    def _logits(self, summary, tokens, positions):
        x = summary + self.target[...][tokens] + sinusoids(positions, self.config.width)
        return self.output(jax.nn.relu(x.astype(jnp.float32)))


def write_model(folder, words):
    """Writes a model with random weights in the hub's layout. It knows `words` and no others."""
    ids = {word: index for index, word in enumerate([*words, "<unk>", "<end>"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, unk_token="<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A <end>", special_tokens=[("<end>", ids["<end>"])]
    )
    tokenizer.add_special_tokens(["<end>"])
    config = ToyConfig(len(ids), width=64)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    tensors = hub.write_weights(config.graphdef().random_weights(0), str)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"model_type": "toy", "width": config.width}))
    return folder
