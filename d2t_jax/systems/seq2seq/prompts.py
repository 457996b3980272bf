"""Gives a language model the user's instruction and examples."""

import collections
import dataclasses
import logging
from collections.abc import Sequence

from d2t_jax.config import Config
from d2t_jax.data.records import Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import blaming, require
from d2t_jax.inputs.chat import ChatCodec
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.models.registry import ModelConfig

_logger = logging.getLogger(__name__)
_MOST_CANDIDATES = 1000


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


def choose_examples(records: Sequence[Record], count: int) -> list[Record]:
    """Those that together show most of the attributes and of the usual values, in their order.

    A model that has seen only "waterproof: yes" tends to call everything waterproof.
    """
    records = spread(records, max(count, _MOST_CANDIDATES))
    shows = [
        {each for fact in record.facts for each in (fact[1:2], fact[1:])} for record in records
    ]
    repeats = collections.Counter(each for shown in shows for each in shown)
    worth = {each: times - 1 if len(each) == 2 else times for each, times in repeats.items()}
    left, chosen = list(range(len(records))), list[int]()
    while left and len(chosen) < count:
        chosen.append(
            best := max(left, key=lambda index: sum(map(worth.__getitem__, shows[index])))
        )
        left.remove(best)
        worth |= dict.fromkeys(shows[best], 0)
    return [records[index] for index in sorted(chosen)]
