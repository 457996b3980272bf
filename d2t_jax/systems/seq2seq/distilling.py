"""Sequence-level distillation (Kim and Rush 2016): a shallow decoder learns a teacher's texts.

A teacher words a fact in fewer ways than people do, so its student needs less depth and no beam.
A student of the references alone was 5 BLEU behind its teacher.
"""

import dataclasses
import functools
import json
import logging
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from d2t_jax.augmentation.recombining import recombine
from d2t_jax.checking.registered import registered_digests
from d2t_jax.data.cache import LookUp, code_digest
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import spread
from d2t_jax.errors import UserError, blaming, require
from d2t_jax.inputs.examples import TextCodec
from d2t_jax.models.encoder_decoder import EncoderDecoderConfig
from d2t_jax.nn.weights import Weights
from d2t_jax.systems import mbr
from d2t_jax.systems.seq2seq.augmenting import content_of, shared_look_up
from d2t_jax.systems.seq2seq.initial_checkpoint import InitialCheckpoint
from d2t_jax.systems.seq2seq.system import load_model
from d2t_jax.systems.training_run import TrainingRun

FILE = "distilled.jsonl"
_ONE_BEST = {"decode.n_best": 1, "decode.temperature": 0, "decode.top_k": 0, "decode.top_p": 1}
_logger = logging.getLogger(__name__)


def shallow(teacher: InitialCheckpoint, layers: int | None) -> InitialCheckpoint:
    """Keeps the decoder's first and last layers, and evenly spread ones between them."""
    config = teacher.model_config
    if not isinstance(config, EncoderDecoderConfig):
        raise UserError("Only a T5 or a BART can be distilled. Choose another distill.teacher.")
    layers = layers or config.decoder_layers
    require(
        layers <= config.decoder_layers,
        f"The teacher has {config.decoder_layers} decoder layers. Lower distill.decoder_layers.",
    )
    student = dataclasses.replace(config, decoder_layers=layers)
    kept = np.linspace(0, config.decoder_layers - 1, layers).round().astype(int)

    def weights() -> Weights:
        whole, layer = teacher.weights(), re.compile(r"(?<=^decoder\.blocks\.)\d+")
        names = student.graphdef().shapes
        return {x: whole[layer.sub(lambda index: str(kept[int(index[0])]), x)] for x in names}

    return teacher._replace(model_config=student, weights=weights)


def students_records(run: TrainingRun, codec: TextCodec) -> list[Record]:
    settings = run.config.distill
    taught = _teachers_records(run, codec) if settings.real or settings.recombined else []
    return [*(run.train if settings.references else ()), *taught]


def _teachers_records(run: TrainingRun, codec: TextCodec) -> list[Record]:
    """The run keeps them, so that a resume needs no teacher."""
    if not run.has(FILE):
        inputs = _inputs(run, codec)
        with blaming("distill.teacher"):
            texts = teachers_texts(run, str(run.config.distill.teacher), inputs, "strict")
        made = [Record(x.facts, (text,)) for x, text in zip(inputs, texts, strict=True)]
        taught = [x for x in made if x.references[0] and _fits(x, codec)]
        require(
            bool(taught),
            "No text of distill.teacher passes the guard. Give a run trained on such data.",
        )
        _logger.info("The teacher's guard passed %d of %d texts.", len(taught), len(made))
        rows = ({"triples": x.facts, "text": x.references[0]} for x in taught)
        run.write_once(FILE, lambda: "".join(f"{json.dumps(row)}\n" for row in rows))
    return run.read(FILE, lambda text: list(map(_record, text.splitlines())))


def _record(line: str) -> Record:
    row = json.loads(line)
    return Record(tuple(Fact(*fact) for fact in row["triples"]), (row["text"],))


def _inputs(run: TrainingRun, codec: TextCodec) -> list[Record]:
    settings = run.config.distill
    records = list({x.facts: x for x in run.train if x.facts}.values())
    require(bool(records), "Distilling needs training inputs with facts, and the data has none.")
    words = [x[1:] for x in codec.tokenizer.pieces if re.fullmatch(" [A-Za-z][a-z]{3,}", x)]
    made = recombine(records, settings.recombined, words, run.config.data.seed)
    return [*(spread(records, settings.real) if settings.real else ()), *made]


def teachers_texts(run: TrainingRun, name: str, inputs: Sequence[Record], guard: str) -> list[str]:
    """A text is empty if the model cannot take its input, or if the guard has replaced it."""
    model = load_model(name, _ONE_BEST)
    search = dataclasses.replace(model.decode, batch_size=None)
    identity: dict[str, Any] = {
        "model": content_of(model),
        "settings": repr((model.codec.settings, search)),
        "guard": guard,
    }
    if guard != "off" or search.mbr:  # Then more than the model decides which text is kept.
        utility = search.mbr and mbr.signature(search.mbr)
        identity["choice"] = [model.profile.to_json(), code_digest(), utility, registered_digests()]
    del model
    teacher = functools.cache(lambda: run.load_system(name, _ONE_BEST, guard))

    def answer(questions: list[Any]) -> list[list[str]]:
        records = [Record(facts, flags=flags) for facts, flags in questions]
        outputs = teacher().outputs(list(filter(teacher().accepts, records)))
        whole = {x.record.facts: x.text for x in outputs if x.method == "model"}
        return [[whole.get(record.facts, "")] for record in records]

    _logger.info("The teacher writes texts for %s inputs.", f"{len(inputs):,}")
    ask = shared_look_up(LookUp("distill", identity), answer, cpu_chunk=2048)
    return [found.texts[0] for found in ask([(x.facts, x.flags) for x in inputs])]


def _fits(record: Record, codec: TextCodec) -> bool:
    try:
        codec.example(record)
    except UserError:
        return False
    return True
