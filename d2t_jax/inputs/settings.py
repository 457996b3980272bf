"""How a record becomes the text that a model reads."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Literal

from d2t_jax.data.records import Fact
from d2t_jax.errors import require
from d2t_jax.inputs.linearization import linearize
from d2t_jax.plugins import Plugin, Registry


def _linearize_by(plugin: Plugin, facts: Sequence[Fact]) -> str:
    text = plugin(facts)
    plugin.require(isinstance(text, str) and bool(text), "return a string that is not empty")
    return text


LINEARIZATIONS: Registry[Callable[[Sequence[Fact]], str]] = Registry(
    "linearization",
    {
        name: functools.partial(linearize, style=name)
        for name in ("grouped", "triples", "sentences")
    },
    adapt=lambda plugin: functools.partial(_linearize_by, plugin),
)


@dataclasses.dataclass(frozen=True)
class TextSettings:
    linearization: str = "grouped"
    """`grouped` names each subject once, `triples` and `sentences` for each fact. Or a plugin's."""
    prefix: str = ""
    """Put before every input."""
    stand_ins: bool = True
    """Swap words that the vocabulary cannot spell for ones that the model can copy, and back."""
    max_tokens: int = 512
    """The longest input or reference. A longer one is refused, never cut."""
    tokenizer: Literal["model", "words", "sentencepiece"] = "model"
    """`model` is a hub model's own. A new Transformer learns one of the others from the data."""
    vocabulary_size: int = 4000
    """The most pieces of a `sentencepiece` tokenizer."""

    def __post_init__(self) -> None:
        require(self.vocabulary_size >= 1, "text.vocabulary_size must be at least 1.")
        require(self.max_tokens >= 1, "text.max_tokens must be at least 1.")


@dataclasses.dataclass(frozen=True)
class PromptSettings:
    """What a language model reads before each input."""

    examples: str | None = None
    """A file of records with texts, some of which the model is shown."""
    shots: int = 3
    """The most examples that it is shown."""
    instruction: str = ""
    """Added to the statement of the task, for tone, length or language."""

    def __post_init__(self) -> None:
        require(self.shots >= 1, "prompt.shots must be at least 1. For none, give no examples.")
        require(self.examples != "", "prompt.examples is empty. Name a file, or leave it out.")
