"""What a run starts from: a model on the hub or in a folder, or a new Transformer."""

import functools
import importlib.metadata
from collections.abc import Callable, Sequence
from typing import NamedTuple

from d2t_jax.config import Config, TextSettings
from d2t_jax.data.cache import derived_value
from d2t_jax.data.records import Record
from d2t_jax.data.splits import content_digest
from d2t_jax.errors import require
from d2t_jax.inputs.examples import TextCodec, source_text
from d2t_jax.inputs.tokenizer import Tokenizer, learn_pieces, learn_words
from d2t_jax.models import hub, registry, transformer
from d2t_jax.models.hub import table_rows
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.run_folder import Manifest, RunFolder


class InitialCheckpoint(NamedTuple):
    model_config: registry.ModelConfig
    codec: TextCodec
    weights: Callable[[], Weights]
    revision: str | None = None


def stored_model_config(manifest: Manifest) -> registry.ModelConfig:
    return manifest.model_config(registry.find_family(manifest.family).from_json)


def stored_codec(folder: RunFolder, text: TextSettings) -> TextCodec:
    """Reads back what `TextCodec.files` gave."""
    source = folder.read("source_tokenizer.json", Tokenizer) if text.tokenizer == "words" else None
    return TextCodec(folder.read("tokenizer.json", Tokenizer), text, source)


def from_hub(config: Config) -> InitialCheckpoint:
    settings = config.model
    files = hub.locate(settings.name, settings.revision, weights=settings.pretrained)
    model_config, tokenizer, read = registry.read_pretrained(files, settings.pretrained)
    weights = read if settings.pretrained else functools.partial(_random, model_config, config)
    return InitialCheckpoint(
        model_config, TextCodec(tokenizer, config.text), weights, files.revision
    )


def new_transformer(config: Config, train: Sequence[Record]) -> InitialCheckpoint:
    model, text = config.model, config.text
    versions = [importlib.metadata.version(name) for name in ("sentencepiece", "tokenizers")]
    key = [content_digest(train), repr(text), versions]
    learned = derived_value("vocabularies", key, lambda: _learn_tokenizers(train, text))
    for_targets, *for_sources = map(Tokenizer, learned)
    codec = TextCodec(for_targets, text, *for_sources)
    model_config = transformer.TransformerConfig(
        vocabulary=table_rows(codec.tokenizer.size),
        source_vocabulary=table_rows(codec.source_tokenizer.size) if codec.is_split else None,
        block=transformer.block_config(
            model.width, model.heads, model.hidden_width, norm_first=model.norm_first
        ),
        encoder_layers=model.layers,
        decoder_layers=model.layers,
    )
    return InitialCheckpoint(model_config, codec, functools.partial(_random, model_config, config))


def _learn_tokenizers(train: Sequence[Record], text: TextSettings) -> list[str]:
    """Returns the serialized tokenizer of the targets, then that of the sources if it differs."""
    sources = [source_text(record, text) for record in train]
    targets = [" ".join(each.split()) for record in train for each in record.references]
    require(
        bool(targets), "A new Transformer learns its vocabulary from texts, and there are none."
    )
    if text.tokenizer == "words":
        return [learn_words(texts).serialized for texts in (targets, sources)]
    return [learn_pieces(sources + targets, text.vocabulary_size).serialized]


def _random(model_config: registry.ModelConfig, config: Config) -> Weights:
    return model_config.graphdef().random_weights(config.train.seed)
