"""GPT-2, which scores texts, and its names on the hub."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from d2t_jax.errors import require
from d2t_jax.models import hub
from d2t_jax.models.packed import Packed
from d2t_jax.nn.attention import mask_bias
from d2t_jax.nn.block import Block, BlockConfig
from d2t_jax.nn.compute import Compute, by_rows, product_dtype
from d2t_jax.nn.dropout import NO_DROPOUT
from d2t_jax.nn.layers import normal, project
from d2t_jax.nn.positions import within_segments
from d2t_jax.nn.weights import GraphDef, Weights

_ASSUMED = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}
_TABLES = {"embedding": "wte.weight", "positions": "wpe.weight"}
_FUSED = ("query", "key", "value")
_IN_BLOCK = {
    "self_norm": "ln_1",
    **{f"self_attention.{part}": f"attn.c_attn.{part}" for part in _FUSED},
    "self_attention.output": "attn.c_proj",
    "feed_forward_norm": "ln_2",
    "feed_forward.up": "mlp.c_fc",
    "feed_forward.down": "mlp.c_proj",
}


@dataclasses.dataclass(frozen=True)
class GPT2Config:
    vocabulary: int
    block: BlockConfig
    layers: int
    max_length: int


class GPT2(nnx.Module):
    """Rows may be packed. A token sees the earlier ones of its segment."""

    def __init__(self, config: GPT2Config, compute: Compute, rngs: nnx.Rngs) -> None:
        self.embedding = normal(rngs, (config.vocabulary, config.block.width), 0.02)
        self.positions = normal(rngs, (config.max_length, config.block.width), 0.02)
        self.blocks = nnx.List(
            Block(config.block, False, compute, rngs) for _ in range(config.layers)
        )
        self.final_norm = config.block.new_norm()
        self.config, self.compute = config, compute

    def __call__(
        self, tokens: Int[Array, "batch length"], segments: Int[Array, "batch length"]
    ) -> Float[Array, "batch length width"]:
        require(
            tokens.shape[1] <= self.config.max_length,
            f"The model reads at most {self.config.max_length} tokens, not {tokens.shape[1]}. "
            "Shorten the text.",
        )

        @jax.jit  # Under jit, the block is traced once for all layers.
        def layer(block: Block, x: Array) -> Array:
            return block(x, bias, NO_DROPOUT)[0]

        bias = mask_bias(jnp.tril(segments[:, :, None] == segments[:, None, :]))
        x = self.embedding[...][tokens] + self.positions[...][within_segments(segments)]
        x = by_rows(x.astype(jnp.float32))
        for block in self.blocks:
            x = layer(block, x)
        return self.final_norm(x)

    def logits(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch vocab"]:
        """Returns the logits of the token that follows each state."""
        return project(states, self.embedding, self.compute.dtype)


@functools.cache
def graphdef(config: GPT2Config, compute: Compute | None = None) -> GraphDef[GPT2]:
    return GraphDef(functools.partial(GPT2, config, compute or Compute()))


class LanguageModel(Packed):
    """A pretrained GPT-2 with its tokenizer, which says how likely texts are."""

    def __init__(self, name: str, revision: str | None = None, precision: str = "float32") -> None:
        files = hub.locate(name, revision, check=lambda x: read_config(x.json("config.json")))
        stored = files.json("config.json")
        config, dtype = read_config(stored), product_dtype(precision)
        super().__init__(config.max_length)
        self.tokenizer = hub.read_tokenizer(files, config.vocabulary)
        self.tokenizer.encode_special_tokens = True
        self._start = stored.get("bos_token_id", config.vocabulary - 1)
        weights = read_weights(config, hub.Tensors(files))
        self._gpt2 = graphdef(config, Compute(dtype)).bind(self.place(weights, dtype))

    def mean_log_probabilities(self, texts: Sequence[str]) -> list[float]:
        """Averages the log-probabilities of each text's tokens. No text may be empty."""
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


def read_config(stored: Mapping[str, Any]) -> GPT2Config:
    for key, assumed in _ASSUMED.items():
        require(
            stored.get(key, assumed) == assumed,
            f"The model's {key} is {stored.get(key)!r}, not {assumed!r}. Choose a GPT-2, such as "
            "openai-community/gpt2.",
        )
    block = BlockConfig(
        width=stored["n_embd"],
        heads=stored["n_head"],
        head_width=stored["n_embd"] // stored["n_head"],
        hidden_width=stored.get("n_inner") or 4 * stored["n_embd"],
        activation="gelu_tanh",
        norm_epsilon=stored.get("layer_norm_epsilon", 1e-5),
        norm="layer",
        biased=True,
        scaled_scores=True,
    )
    return GPT2Config(stored["vocab_size"], block, stored["n_layer"], stored["n_positions"])


def read_weights(config: GPT2Config, tensors: Mapping[str, np.ndarray]) -> Weights:
    return hub.read_weights(graphdef(config).shapes, _as_linear_maps(tensors), _hub_name)


def _as_linear_maps(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """GPT-2 stores its maps as [inputs, outputs], with those of `_FUSED` side by side."""
    apart = {}
    for key, tensor in tensors.items():
        module, _, leaf = key.removeprefix("transformer.").rpartition(".")
        if module.endswith(".c_attn"):
            for part, third in zip(_FUSED, np.array_split(tensor.T, 3), strict=True):
                apart[f"{module}.{part}.{leaf}"] = third
        else:
            apart[f"{module}.{leaf}"] = tensor.T if ".c_" in module else tensor
    return apart


def _hub_name(name: str) -> str:
    if name in _TABLES:
        return _TABLES[name]
    module, leaf = name.rsplit(".", 1)
    leaf = "bias" if leaf == "bias" else "weight"
    if module == "final_norm":
        return f"ln_f.{leaf}"
    _, index, part = module.split(".", 2)
    return f"h.{index}.{_IN_BLOCK[part]}.{leaf}"
