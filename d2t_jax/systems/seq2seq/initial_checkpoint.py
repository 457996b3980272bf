"""What a run starts from: a model on the hub or in a folder, another run, or a new Transformer."""

import functools
import importlib.metadata
import json
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from d2t_jax.config import Config, TextSettings
from d2t_jax.data.cache import derived_value
from d2t_jax.data.records import Record
from d2t_jax.errors import UserError, require
from d2t_jax.inputs import chat
from d2t_jax.inputs.examples import TextCodec, linearized_digest, source_text
from d2t_jax.inputs.tokenizer import Tokenizer, learn_pieces, learn_words
from d2t_jax.models import hub, registry, transformer
from d2t_jax.models.hub import table_rows
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.run_folder import Manifest, RunFolder
from d2t_jax.systems.seq2seq import adapters, seq2seq_recipe

TOKENS_FILE = "learned_tokens.json"
BASE_FOLDER = "base"
"""Where in a LoRA run's folder a user may put its base model."""


class InitialCheckpoint(NamedTuple):
    model_config: registry.ModelConfig
    codec: TextCodec
    weights: Callable[[], Weights]
    revision: str | None = None


def stored_model_config(manifest: Manifest) -> registry.ModelConfig:
    return manifest.model_config(registry.find_family(manifest.family).from_json)


def stored_codec(folder: RunFolder, text: TextSettings) -> TextCodec:
    """Reads back what `TextCodec.files` gave."""
    if (folder.path / chat.FILE).exists():
        stored = folder.read(chat.FILE, chat.Chat.from_json)
        tokenizer = folder.read("tokenizer.json", lambda x: chat.ChatTokenizer(x, stored))
        return chat.ChatCodec(tokenizer, text)
    source = folder.read("source_tokenizer.json", Tokenizer) if text.tokenizer == "words" else None
    return TextCodec(folder.read("tokenizer.json", Tokenizer), text, source)


def learned_tokens(folder: RunFolder) -> list[int]:
    """The tokens of a model's training texts. Hub models and released runs do not list them."""
    if not (folder.path / TOKENS_FILE).exists():
        return []
    return folder.read(TOKENS_FILE, lambda text: list(map(operator.index, json.loads(text))))


def stored_weights(folder: RunFolder, manifest: Manifest) -> Weights:
    """The weights of a run's best checkpoint. LoRA adapters are merged into their base."""
    model_config = stored_model_config(manifest)
    if lora := adapters.choose_adapters(manifest.config.model, model_config):
        weights = folder.best_weights(lora.shapes)
        weights.update(base_weights(folder, manifest))
        return lora.merge(weights)
    return folder.best_weights(model_config.graphdef().shapes)


def base_weights(folder: RunFolder, manifest: Manifest) -> Weights:
    """Reads exactly the weights that a LoRA run has adapted, or refuses."""
    base, beside = manifest.base or {}, folder.path / BASE_FOLDER
    require(
        base.keys() >= {"name", "sha256"},
        f"{folder.path / 'config.json'} is damaged: it does not name the run's base model.",
    )
    if kept := adapters.kept_base(folder, base["sha256"]):
        return kept
    name = str(beside) if beside.exists() else base["name"]
    keys = {"model.name": name, "model.revision": manifest.model_revision}
    try:
        require(not Path(name).is_absolute() or Path(name).is_dir(), f"{name} is gone.")
        require(RunFolder(name).path != folder.path, f"{name} is now the LoRA run itself.")
        weights = from_hub(manifest.config.override(keys), ignore_adapter=True).weights()
        require(adapters.digest(weights) == base["sha256"], f"{name} holds other weights.")
    except UserError as error:
        at = f" at commit {manifest.model_revision}" if manifest.model_revision else ""
        raise UserError(
            f"{folder.path} holds only LoRA adapters, and needs the weights that {base['name']} had"
            f"{at} when they were trained. {error} If you have that model elsewhere, copy or link "
            f"its folder to {beside}."
        ) from error
    return weights


def _from_run(config: Config, run: RunFolder) -> InitialCheckpoint:
    manifest = run.manifest()
    seq2seq_recipe(manifest.config)
    require(
        manifest.config.text.tokenizer != "words",
        f"{run.path} knows only the words of its own data, so no other run can start from it. "
        "Choose another model.name.",
    )
    model_config = stored_model_config(manifest)
    weights = functools.partial(stored_weights, run, manifest)
    if not config.model.pretrained:
        weights = functools.partial(_random, model_config, config)
    return InitialCheckpoint(model_config, stored_codec(run, config.text), weights)


def from_hub(config: Config, ignore_adapter: bool = False) -> InitialCheckpoint:
    settings = config.model
    if (run := RunFolder(settings.name)).exists():
        return _from_run(config, run)
    files = hub.locate(
        settings.name,
        settings.revision,
        weights=settings.pretrained,
        check=registry.check_supported,
        ignore_adapter=ignore_adapter,
    )
    model_config, tokenizer, read = registry.read_pretrained(files, settings.pretrained)
    weights = read if settings.pretrained else functools.partial(_random, model_config, config)
    if isinstance(tokenizer, chat.ChatTokenizer):
        codec: TextCodec = chat.ChatCodec(tokenizer, config.text)
    else:
        codec = TextCodec(tokenizer, config.text)
    return InitialCheckpoint(model_config, codec, weights, files.revision)


def new_transformer(config: Config, train: Sequence[Record]) -> InitialCheckpoint:
    model, text = config.model, config.text
    versions = [importlib.metadata.version(name) for name in ("sentencepiece", "tokenizers")]
    key = [linearized_digest(train, text), repr(text), versions]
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
