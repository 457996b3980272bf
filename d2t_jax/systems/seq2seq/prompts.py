"""Gives a language model the user's instruction and examples."""

import dataclasses
import logging
from collections.abc import Sequence

from d2t_jax.config import Config
from d2t_jax.data.records import Record
from d2t_jax.data.splits import choose_examples
from d2t_jax.errors import blaming, require
from d2t_jax.inputs.chat import ChatCodec
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.models.registry import ModelConfig

_logger = logging.getLogger(__name__)


def prompted(
    model_config: ModelConfig, codec: TextCodec, config: Config, examples: Sequence[Record]
) -> tuple[ModelConfig, TextCodec]:
    """A run or an export keeps its own instruction and examples, unless others are given."""
    settings = config.prompt
    if not isinstance(codec, ChatCodec):
        require(
            not (settings.examples or settings.instruction),
            f"--examples and --instruction are for a language model, and a {model_config.family!r} "
            "model learns only by training. Choose one such as "
            "HuggingFaceTB/SmolLM2-360M-Instruct, or train this one on your examples.",
        )
        return model_config, codec
    chat = codec.tokenizer.chat
    if instruction := settings.instruction.strip():
        chat = dataclasses.replace(chat, instruction=instruction)
    if examples:
        with blaming("--examples"):
            shown = [codec.example(record) for record in choose_examples(examples, settings.shots)]
        chat = dataclasses.replace(chat, examples=[(x.source, x.targets[0]) for x in shown])
        if len(shown) < len(examples):
            said = "The model is shown %d of the %s examples. --shots changes that."
            _logger.info(said, len(shown), f"{len(examples):,}")
    tokenizer = codec.tokenizer.with_chat(chat)
    return model_config.prompted_by(tokenizer), ChatCodec(tokenizer, codec.settings)
