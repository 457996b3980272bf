"""Makes the augmented copies that a config asks for, and loads the models that write them."""

import dataclasses
import functools
import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from d2t_jax import memory
from d2t_jax.augmentation.preview import HostAugmenter
from d2t_jax.augmentation.settings import AugmentSettings
from d2t_jax.augmentation.strategies import (
    Augmentation,
    AugmentedExample,
    Augmenter,
    Rewriter,
    TextToTexts,
    paraphrase,
)
from d2t_jax.augmentation.substitution import Substituter, spacy_tagger
from d2t_jax.config import Config
from d2t_jax.data.cache import Answer, Answerer, LookUp, digest_files
from d2t_jax.data.records import Record
from d2t_jax.errors import blaming
from d2t_jax.files import is_remote
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.inputs.settings import LINEARIZATIONS
from d2t_jax.models import bert, hub, registry
from d2t_jax.nn.compute import product_dtype
from d2t_jax.systems.seq2seq.system import Seq2Seq, Seq2SeqModel, load_model
from d2t_jax.training import hosts

_MEMORY_CURE = "Set augment.precision=bfloat16, or choose a smaller model or fewer candidates."
_logger = logging.getLogger(__name__)


def augment(config: Config, records: Sequence[Record], codec: TextCodec) -> Augmentation:
    """All hosts must call this together. They share the work, and get the same copies."""
    settings = config.augment
    if not settings.strategies:
        return Augmentation([], {})
    records = list(records)
    for record in records:  # A text that is too long, or a wrong model, should be refused at once.
        codec.example(record)
    rewriters = {name: _REWRITERS[name](settings) for name in _modelled(settings)}
    with memory.explain_out_of_memory(_MEMORY_CURE):
        made = Augmenter(records, codec, settings).augment(rewriters, config.train.batch_size)
    if erased := [copy for copy in made.copies if copy.erasable]:
        made.report["erase"].seconds_per_batch += _erasing_seconds(config, records, codec, erased)
    for strategy, tally in made.report.items():
        _logger.info(
            "%s: %s copies made, %s skipped and %s rejected, in %.3g s a batch.",
            strategy,
            *(f"{count:,}" for count in (tally.made, tally.skipped, tally.rejected)),
            tally.seconds_per_batch,
        )
    return made


def fetch_models(settings: AugmentSettings) -> None:
    """Puts the strategies' hub models in the cache, and checks that all else is installed."""
    if "substitute" in settings.strategies:
        spacy_tagger()
    checks = {"paraphrase": registry.check_supported, "substitute": _check_encoder}
    for strategy in _modelled(settings):
        with blaming(f"augment.{strategy}_model"):
            if not is_remote(name := getattr(settings, f"{strategy}_model")):
                hub.locate(name, check=checks[strategy]).json("config.json")


def _check_encoder(files: hub.ModelFiles) -> None:
    bert.read_config(files.json("config.json"), with_head=True)


def load_paraphraser(settings: AugmentSettings) -> Seq2SeqModel:
    beams = max(settings.paraphrase_candidates, settings.copies)
    search: dict[str, object] = {"beam_size": beams, "n_best": beams}
    search |= {"temperature": 0, "top_k": 0, "top_p": 1, "exact": True}
    search["precision"] = product_dtype(settings.precision)
    with blaming("augment.paraphrase_model"):
        return load_model(settings.paraphrase_model, {f"decode.{k}": x for k, x in search.items()})


def text_to_texts(model: Seq2SeqModel) -> TextToTexts:
    system = functools.cache(lambda: Seq2Seq(model))
    return lambda texts: system().finished_texts([Record((), source=text) for text in texts])


def _paraphraser(settings: AugmentSettings) -> Rewriter:
    model = load_paraphraser(settings)
    search = dataclasses.asdict(dataclasses.replace(model.decode, batch_size=None, seed=0))
    identity = {
        "model": content_of(model),
        "text": dataclasses.asdict(model.codec.settings),
        "search": search,
    }
    answer = functools.partial(paraphrase, text_to_texts(model))
    return shared_look_up(LookUp("paraphrase", identity), answer, cpu_chunk=1024)


def _substituter(settings: AugmentSettings) -> Rewriter:
    with blaming("augment.substitute_model"):
        files = hub.locate(settings.substitute_model)
    options = {
        "by": settings.substitute_by,
        "dropout": settings.substitute_dropout,
        "threshold": settings.substitute_threshold,
        "precision": product_dtype(settings.precision),
    }

    pinned = dataclasses.replace(settings, substitute_model=str(files.folder))
    substituter = functools.cache(lambda: Substituter(pinned))  # A full cache needs no model.

    def answer(questions: list[Any]) -> list[list[str]]:
        texts, spans, seeds = map(list, zip(*questions, strict=True))
        return [[text] for text in substituter().rewrite(texts, spans, seeds)]

    model = files.revision or digest_files(
        files.folder, (path for path in files.folder.iterdir() if path.is_file())
    )
    return shared_look_up(LookUp("substitute", {"model": model, **options}), answer, cpu_chunk=256)


_REWRITERS: dict[str, Callable[[AugmentSettings], Rewriter]] = {
    "substitute": _substituter,
    "paraphrase": _paraphraser,
}


def _modelled(settings: AugmentSettings) -> list[str]:
    return [name for name in settings.strategies if name in _REWRITERS]


def shared_look_up(look_up: LookUp, answer: Answerer, cpu_chunk: int) -> Rewriter:
    """Each host looks up its share of the questions, in its own cache or in a common one."""
    chunk = cpu_chunk * (1 if jax.default_backend() == "cpu" else 8)

    def rewrite(questions: Sequence[Any]) -> list[Answer]:
        found = hosts.dealt(questions, lambda mine: look_up.get(mine, answer, chunk))
        return [Answer(*each) for each in found]

    return rewrite


def content_of(model: Seq2SeqModel) -> str:
    """Digests the weights, since they change as a run trains on and its folder keeps its name."""
    digest = hashlib.sha256(repr((model.model_config, model.codec.files())).encode())
    if plugin := LINEARIZATIONS.plugin(model.codec.settings.linearization):
        digest.update(plugin.digest.encode())
    for name in sorted(model.weights):
        digest.update(np.ascontiguousarray(model.weights[name]).view(np.uint8).data)
    return digest.hexdigest()


def _erasing_seconds(
    config: Config, records: Sequence[Record], codec: TextCodec, copies: Sequence[AugmentedExample]
) -> float:
    """Times the erasing of one batch, outside the training step and after compiling."""
    on_host = HostAugmenter(codec, config.augment, config.train.seed)
    sample = copies[: config.train.batch_size]
    for _ in range(2):
        started = time.perf_counter()
        list(on_host.records(records, sample))
    each = (time.perf_counter() - started) / len(sample)
    return each * config.train.batch_size * config.augment.copies
