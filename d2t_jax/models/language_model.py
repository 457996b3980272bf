"""A pretrained GPT-2 with its tokenizer, which says how likely texts are."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from d2t_jax.models import gpt2_hub, hub
from d2t_jax.models.encoder import read_tokenizer
from d2t_jax.models.gpt2 import GPT2, graphdef
from d2t_jax.models.packed import Packed
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.precision import product_dtype


class LanguageModel(Packed):
    def __init__(self, name: str, revision: str | None = None, precision: str = "float32") -> None:
        files = hub.locate(name, revision)
        stored = files.json("config.json")
        shape, dtype = gpt2_hub.read_shape(stored), product_dtype(precision)
        super().__init__(shape.max_length)
        self.tokenizer = read_tokenizer(files, shape.vocabulary)
        self.tokenizer.encode_special_tokens = True
        self._start = stored.get("bos_token_id", shape.vocabulary - 1)
        weights = gpt2_hub.read_weights(shape, hub.Tensors(files))
        self._gpt2 = graphdef(shape, Compute(dtype)).bind(self.place(weights, dtype))

    def mean_log_probabilities(self, texts: Sequence[str]) -> list[float]:
        """Of each text's tokens after the start token. No text may be empty."""
        encodings = self.tokenizer.encode_batch(list(texts), add_special_tokens=False)
        for text, encoding in zip(texts, encodings, strict=True):
            self.check_length(text, encoding)
        targets = [encoding.ids for encoding in encodings]
        inputs = [[self._start, *tokens[:-1]] for tokens in targets]
        found = self.map(functools.partial(_log_probabilities, self._gpt2), inputs, targets)
        return [float(np.mean(each)) for each in found]


@jax.jit
def _log_probabilities(
    gpt2: GPT2,
    segments: Int[Array, "rows length"],
    inputs: Int[Array, "rows length"],
    targets: Int[Array, "rows length"],
) -> Float[Array, "rows length"]:
    logits = gpt2.logits(gpt2(inputs, segments))
    wanted = jnp.take_along_axis(logits, targets[..., None], axis=-1)[..., 0]
    return wanted - jax.nn.logsumexp(logits, axis=-1)
