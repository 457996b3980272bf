"""What a run starts from: a model on the hub or in a folder, or a new Transformer."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from d2t_jax.config import Config
from d2t_jax.data.records import Record
from d2t_jax.errors import require
from d2t_jax.inputs import vocabularies
from d2t_jax.inputs.examples import TextCodec, source_text
from d2t_jax.models import hub, registry, transformer
from d2t_jax.models.hub import table_rows
from d2t_jax.nn.weights import Weights


class Origin(NamedTuple):
    shape: registry.ModelConfig
    codec: TextCodec
    weights: Callable[[], Weights]
    revision: str | None = None


def origin(config: Config, train: Sequence[Record] = ()) -> Origin:
    """`train` gives a new Transformer its vocabulary."""
    require(config.model.kind != "copy", "The copy baseline has no weights. Choose another config.")
    require(
        not config.model.edits, "This needs a sequence-to-sequence model. Choose another config."
    )
    return _from_hub(config) if config.model.kind == "hub" else _new_transformer(config, train)


def _from_hub(config: Config) -> Origin:
    settings = config.model
    files = hub.locate(settings.name, settings.revision, weights=settings.pretrained)
    shape, tokenizer, read = registry.read_pretrained(files, settings.pretrained)
    weights = read if settings.pretrained else functools.partial(_random, shape, config)
    return Origin(shape, TextCodec(tokenizer, config.text), weights, files.revision)


def _new_transformer(config: Config, train: Sequence[Record]) -> Origin:
    model, text = config.model, config.text
    sources = [source_text(record, text) for record in train]
    targets = [" ".join(each.split()) for record in train for each in record.references]
    require(
        bool(targets), "A new Transformer learns its vocabulary from texts, and there are none."
    )
    if text.tokenizer == "words":
        codec = TextCodec(vocabularies.words(targets), text, vocabularies.words(sources))
    else:
        codec = TextCodec(vocabularies.sentencepiece(sources + targets, text.vocabulary_size), text)
    shape = transformer.TransformerConfig(
        vocabulary=table_rows(codec.tokenizer.size),
        source_vocabulary=table_rows(codec.source_tokenizer.size) if codec.is_split else None,
        block=transformer.block_config(
            model.width, model.heads, model.hidden_width, norm_first=model.norm_first
        ),
        encoder_layers=model.layers,
        decoder_layers=model.layers,
    )
    return Origin(shape, codec, functools.partial(_random, shape, config))


def _random(shape: registry.ModelConfig, config: Config) -> Weights:
    return shape.graphdef().random_weights(config.train.seed)
