"""What an export holds of the user's training data. By default, that is only the weights."""

import dataclasses
import logging

from d2t_jax.data import splits
from d2t_jax.errors import UserError, require
from d2t_jax.inputs.chat import ChatCodec
from d2t_jax.language.detection import base_of
from d2t_jax.matching.profile import DataProfile
from d2t_jax.matching.schema import Column
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.seq2seq.system import Seq2SeqModel

_logger = logging.getLogger(__name__)


def to_share(saved: SavedModel, file_format: str, with_data: bool) -> Seq2SeqModel:
    """Loads the model as it is to be exported, and tells the user what of their data that holds."""
    model = Seq2SeqModel.load(saved)
    if file_format == "peft":
        _check_base_can_spell(model)
    bare = _without_examples(model)
    if file_format in ("hf", "ctranslate2") and not _has_public_data(saved):
        profile = _without_cells(bare.profile) if file_format == "hf" else bare.profile
        bare = dataclasses.replace(bare, profile=profile, learned_tokens=())
    if parts := "".join(f"\n  {part}" for part in _differences(model, bare)):
        if with_data:
            _logger.warning("The export holds this of your data:%s", parts)
        else:
            _logger.info(
                "The export leaves out this of your data, so some of its texts may differ from the "
                "run's. --with_data puts it in.%s",
                parts,
            )
    if model.codec.settings.tokenizer != "model":
        _logger.warning("This model's vocabulary, which it needs, holds words of your data.")
    return model if with_data else bare


def _check_base_can_spell(model: Seq2SeqModel) -> None:
    """An adapter goes with T5's own tokenizer, which lacks our byte tokens."""
    tokenizer = model.codec.tokenizer
    if not tokenizer.is_unigram or isinstance(model.codec, ChatCodec):
        return
    loses = "An adapter for PEFT would lose the characters that T5's own tokenizer cannot spell"
    require(
        model.codec.settings.stand_ins, f"{loses}, since text.stand_ins is off. Use --format=hf."
    )
    # Stand-ins cover the values, which is enough in English.
    byte_ids = {index for piece, index in tokenizer.vocabulary.items() if piece.startswith("<0x")}
    require(
        base_of(model.profile.language or "en") == "en"
        or byte_ids.isdisjoint(model.learned_tokens),
        f"{loses}, and the language of this run's texts has some. Use --format=hf.",
    )


def _has_public_data(saved: SavedModel) -> bool:
    """Whether it is a hub model that was trained on public corpora alone, and by no other run."""
    config, is_from_hub = saved.config, saved.manifest and saved.manifest.model_revision
    if not is_from_hub or config.distill.teacher or config.data.extra:
        return False
    try:
        return not splits.is_own(config.data)
    except UserError:  # The data is gone, so nothing shows that it was public.
        return False


def _without_examples(model: Seq2SeqModel) -> Seq2SeqModel:
    if not isinstance(model.codec, ChatCodec):
        return model
    chat = dataclasses.replace(model.codec.tokenizer.chat, examples=())
    tokenizer = model.codec.tokenizer.with_chat(chat)
    return dataclasses.replace(
        model,
        model_config=model.model_config.prompted_by(tokenizer),
        codec=ChatCodec(tokenizer, model.codec.settings),
    )


def _without_cells(known: DataProfile) -> DataProfile:
    """Names what stays, so that a field that is added later cannot leak."""
    return DataProfile(
        most_facts=known.most_facts,
        inflected=known.inflected,
        decimal_comma=known.decimal_comma,
        flags=known.flags,
        columns=dict.fromkeys(known.columns, Column()),
        language=known.language,
        predicates=known.predicates,
    )


def _differences(whole: Seq2SeqModel, bare: Seq2SeqModel) -> list[str]:
    parts = []
    if whole.profile != bare.profile:
        parts.append("guard.json: cells, and the texts' words for them and around them")
    if len(whole.learned_tokens) > len(bare.learned_tokens):
        parts.append(f"learned_tokens.json: {len(whole.learned_tokens):,} tokens of the texts")
    if isinstance(whole.codec, ChatCodec) and (examples := whole.codec.tokenizer.chat.examples):
        parts.append(f"the prompt, also in README.md: {len(examples)} example(s), with their texts")
    return parts
