"""What a model family provides, and how one is found by its name.

A family is one file with a `ModelConfig` and a `TextModel`, and one line in `_BUILT_IN`. Another
package adds a family with an entry point in the group `d2t_jax.families`:

    [project.entry-points."d2t_jax.families"]
    mamba = "my_package.mamba:MambaConfig"
"""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from d2t_jax.errors import UserError, require
from d2t_jax.inputs.batches import Batch
from d2t_jax.inputs.tokenizer import SpecialIds, Tokenizer
from d2t_jax.models import hub
from d2t_jax.nn.compute import Compute
from d2t_jax.nn.dropout import Dropout
from d2t_jax.nn.loss import WeightedSum, token_loss
from d2t_jax.nn.weights import GraphDef, Weights
from d2t_jax.plugins import Registry

_BUILT_IN = {
    **dict.fromkeys(("t5", "mt5"), "d2t_jax.models.t5:T5Config"),
    "bart": "d2t_jax.models.transformer:TransformerConfig",
    "transformer": "d2t_jax.models.transformer:TransformerConfig",
    **dict.fromkeys(("llama", "qwen2", "qwen3"), "d2t_jax.models.llama:LlamaConfig"),
    "gemma3_text": "d2t_jax.models.gemma:GemmaConfig",
}
FAMILIES: Registry[type["ModelConfig"]] = Registry("family", _BUILT_IN, lambda plugin: plugin.value)
"""Each name is the `family` of a run's config.json, and the `model_type` of a hub model's."""
HEAD = "untied_head"


@dataclasses.dataclass(frozen=True)
class ModelConfig(abc.ABC):
    """A model's sizes. A run stores the fields as JSON, so a new field needs a default."""

    vocabulary: int

    takes_shortlist: ClassVar[bool] = False
    """Whether `step` returns the logits of `untied_head` as they are, whatever their number."""

    @property
    @abc.abstractmethod
    def family(self) -> str:
        """The name under which `find_family` finds this class."""

    @property
    @abc.abstractmethod
    def special_ids(self) -> SpecialIds: ...

    @abc.abstractmethod
    def build(self, compute: Compute, rngs: nnx.Rngs) -> "TextModel": ...

    @classmethod
    @abc.abstractmethod
    def from_hub(
        cls, stored: Mapping[str, Any], tensors: Mapping[str, np.ndarray], tokens: int
    ) -> tuple["ModelConfig", Callable[[], Weights]]:
        """Reads a hub model's config.json, and returns a function that reads its weights.

        The tokenizer has `tokens` ids. `tensors` is empty when a run starts from random weights.
        """

    @classmethod
    def read_tokenizer(cls, folder: Path) -> Tokenizer:
        """Reads a hub model's tokenizer, which must end every text with `special_ids.eos`."""
        return Tokenizer.from_pretrained(folder)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "ModelConfig":
        return cls(**fields)

    def prompted_by(self, tokenizer: Tokenizer) -> "ModelConfig":
        """A language model takes the tokens around each input from its tokenizer's chat."""
        return self

    def to_hub(self, weights: Weights) -> hub.HubModel:
        """Returns the model in the form that transformers loads."""
        raise UserError(f"transformers has no {self.family!r} model. Use --format=stablehlo.")

    def hub_name(self, weight: str) -> str:
        """What transformers calls the kernel at this path. A PEFT adapter names its layers so."""
        raise UserError(f"PEFT has no {self.family!r} model. Choose another --format.")

    @property
    def max_tokens(self) -> int | None:
        """The longest text that the model has positions for, or None if there is no limit."""
        return None

    def untied(self) -> "ModelConfig":
        """The same model with an `untied_head`, if it can have one, so that search can round it."""
        return self

    def encoder_weights(self) -> set[str]:
        """The paths of the weights that `model.freeze_encoder` freezes."""
        raise UserError(f"A {self.family!r} model has no encoder. Turn model.freeze_encoder off.")

    def matrix_sides(self) -> dict[str, str]:
        """Says of each weight matrix whether `source_tokens` or `target_tokens` pass through it.

        For both, it says `all_tokens`. `d2t benchmark` counts FLOPs from this.
        """
        return {x: "target_tokens" for x in self.graphdef().shapes if x.endswith(".kernel")}

    def graphdef(self, compute: Compute | None = None) -> GraphDef[Any]:
        return _graphdef(self, compute or Compute())


class Lineage(NamedTuple):
    """Where each beam's tokens lie in its row of the cache. Beams share their common past."""

    written: Int[Array, "rows beams"]
    """The entry for this step's keys and values."""
    visible: Bool[Array, "rows beams entries"]
    """The entries of the beam's own tokens, this step's among them."""
    positions: Int[Array, "rows entries"]
    """The position of the token in each entry."""


class PackedInputs(NamedTuple):
    """Inputs that share rows, and where each one's tokens lie."""

    tokens: Int[Array, "rows width"]
    segments: Int[Array, "rows width"]
    """Each input has a number of its own, and padding has 0."""
    places: tuple[Int[Array, "inputs source"], Int[Array, "inputs source"]]
    """The row and the column of each token."""
    mask: Bool[Array, "inputs source"]


class TextModel(nnx.Module):
    """What training and search need of a model that writes a text for an input.

    Every array that `prefill` and `empty_cache` return has one row for each input.
    """

    config: ModelConfig

    def target_logits(self, batch: Batch, dropout: Dropout) -> Float[Array, "rows target vocab"]:
        """Returns the logits of each target token, given its source and the tokens before it."""
        raise NotImplementedError

    def loss(self, batch: Batch, dropout: Dropout, smoothing: float) -> WeightedSum:
        """Returns the cross-entropy of the batch's target tokens."""
        logits = self.target_logits(batch, dropout)
        return token_loss(logits, batch.targets, batch.target_segments > 0, smoothing)

    def read_prompt(self) -> Any:
        """Returns what all inputs share, if anything. It is computed once for a set of weights."""
        return None

    def after(self, prompt: Any) -> "TextModel":
        """Returns the model that search calls. `prompt` is from `read_prompt`, or else None."""
        return self

    def prefill(self, tokens: Int[Array, "rows source"], mask: Bool[Array, "rows source"]) -> Any:
        """Reads the inputs once, and returns what each step needs of them."""
        raise NotImplementedError

    def prefill_packed(self, inputs: PackedInputs) -> Any:
        """Equals `prefill`. A family that reads the rows as they are packed spares the padding."""
        return self.prefill(inputs.tokens[inputs.places], inputs.mask)

    def empty_cache(self, rows: int, entries: int) -> Any:
        """Returns room for the keys and values of `entries` generated tokens in each row."""
        raise NotImplementedError

    def step(
        self,
        source: Any,
        cache: Any,
        tokens: Int[Array, "rows beams"],
        positions: Int[Array, " rows"],
        lineage: Lineage,
    ) -> tuple[Float[Array, "rows beams vocab"], Any]:
        """Takes each beam's last token, and returns the next token's logits and the new cache.

        At position 0 there is no last token, and `tokens` holds 0. Search never reorders the
        cache, and says in `lineage` which entries each beam reads and writes.
        """
        raise NotImplementedError


class Pretrained(NamedTuple):
    config: ModelConfig
    tokenizer: Tokenizer
    read_weights: Callable[[], Weights]


def find_family(name: object) -> type[ModelConfig]:
    if isinstance(name, str) and name in FAMILIES:
        return FAMILIES[name]
    raise UserError(
        f"The model is of type {name!r}. Choose a T5, an mT5, a BART, a Llama 3, a SmolLM2, a "
        "Qwen2.5, a Qwen3 or a Gemma 3 for text alone, such as google-t5/t5-small, or install the "
        "package that adds this family."
    )


def read_pretrained(files: hub.ModelFiles, with_weights: bool = True) -> Pretrained:
    stored = files.json("config.json")
    family = find_family(stored.get("model_type"))
    if (files.folder / "generation_config.json").exists():
        stored.update(files.json("generation_config.json") | stored)
    tensors = hub.Tensors(files) if with_weights else {}
    tokenizer = family.read_tokenizer(files.folder)
    config, read_weights = family.from_hub(stored, tensors, tokenizer.size)
    config = config.prompted_by(tokenizer)
    require(
        tokenizer.eos_id == config.special_ids.eos,
        f"The tokenizer in {files.folder} ends a text with token {tokenizer.eos_id}, and the "
        f"model with {config.special_ids.eos}. Add the model's own tokenizer.",
    )
    return Pretrained(config, tokenizer, read_weights)


def check_supported(files: hub.ModelFiles) -> None:
    """Refuses a model by its config and tokenizer, so that its weights need not be downloaded."""
    read_pretrained(files, with_weights=False)


@functools.cache
def _graphdef(config: ModelConfig, compute: Compute) -> GraphDef[Any]:
    return GraphDef(functools.partial(config.build, compute))
